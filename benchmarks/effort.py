"""Whether a verdict is FTL's or our search's: each game again, at three times the effort."""

from typing import Any

import numpy as np
import pandas as pd
from measure import Rows

import online_clustering as oc

SEEDS, MORE, FLOOR = 10, 3, 1e-2
LATE = 1_000  # The leader's lag is averaged from this round on.


def games() -> dict[str, dict[str, Any]]:
    training = oc.streams.mnist_70k("given").sample(10_000)
    images: dict[str, dict[str, Any]] = {"mnist": {"data": "mnist"}}
    images["mnist-train"] = {"data": training, "order": "shuffle"}
    three, ten = oc.KMeansLoss(3), oc.KMeansLoss(10)
    return {
        "IllSepGMM3, k-means": {"data": "IllSepGMM3", "loss": three},
        "mnist, k-means": {"data": "mnist", "loss": ten},
        "sorted mnist, k-means": {"data": oc.streams.mnist("sorted"), "loss": ten},
        **{
            f"{name}, {kind}": data | {"loss": oc.MixtureLoss(10, kind, FLOOR)}
            for name, data in images.items()
            for kind in ("spherical", "diagonal")
        },
        "mnist-70k, k-means": {"data": "mnist-70k", "loss": ten},
        "IllSepGMM3, k-means, a million": {"data": "IllSepGMM3", "loss": three, "horizon": 10**6},
        "mnist, spherical, floor 1e-6": {
            "data": "mnist",
            "loss": oc.MixtureLoss(10, "spherical", 1e-6),
        },
    }


def measured(game: dict[str, Any]) -> dict[str, float]:
    """The usual run, and one in which FTL searches harder, as does the comparator of a mixture.

    Lag, and what the comparator hides, are measured against the best fit that either run saw.
    """
    comparator = MORE if isinstance(game["loss"], oc.MixtureLoss) else 1
    usual = oc.compare("ftl", **game, seeds=SEEDS, jobs=-1)
    harder = oc.compare(oc.FTL(effort=MORE), **game, seeds=SEEDS, effort=comparator, jobs=-1)
    first, second = (
        r.to_frame(own_loss=True).set_index(["t", "seed"]).sort_index() for r in (usual, harder)
    )
    best = pd.concat([first.best_loss, second.best_loss], axis=1).min(axis=1)
    regret, horizon = first.cumulative_loss - best, usual.settings["horizon"]
    row = {
        "regret, harder / usual": second.regret[horizon].mean() / first.regret[horizon].mean(),
        "lag, %": 100 * ((first.own_loss - best) / regret).loc[LATE:].mean(),
        "hidden, worst seed, %": 100 * np.max(((first.best_loss - best) / regret)[horizon]),
    }
    for name, result in ("usual", usual), ("harder", harder):
        growth = result.growth(intervals=True).iloc[0]
        row |= {f"{name} {key}": growth[key] for key in growth.index if "exponent" in key}
    return row


def table() -> Rows:
    return {label: measured(game) for label, game in games().items()}
