"""bayes-average against its targets, and hedged-leaders where the points move."""

from pathlib import Path

import hedging
import numpy as np
import pandas as pd
from measure import MORE_EFFORT, Rows, seconds, warm_up

import online_clustering as oc
from online_clustering.game import Learner

SEEDS = 5
OURS, THEIRS = "bayes-average", "hedged-leaders"
SIX_COLUMNS = "20 points in 6 columns"
ATTACKS = ["three-point", "grid-5x5", "circle", "grid-21x21", SIX_COLUMNS]
STREAMS = ["WellSepGMM3", "tied-square", "spiral", "drift", "digits"]
# The mean regret in the same games of release 81557a6, whose bayes-average was a sampler.
SAMPLER = Path(__file__).with_name("sampler.csv")


def compare(learners: dict[str, Learner], name: str) -> oc.Result:
    """One game of the table. Each adversary is aimed at each learner."""
    if name == SIX_COLUMNS:
        source, k = oc.adversaries.worst_of(np.random.default_rng(0).random((20, 6))), 3
    else:
        source = oc.named(name)
        k = source.k
    floor = None if name in STREAMS else 1e-4 if name == "three-point" else 1e-3
    return oc.compare(
        learners,
        source,
        oc.MixtureLoss(k, "diagonal", floor),
        horizon=source.max_horizon or 8_000,
        seeds=SEEDS,
        effort=1 if name in STREAMS else MORE_EFFORT,  # under attack, many fits are nearly tied
    )


def target(name: str, row: dict[str, float]) -> float:
    """The regret that bayes-average should stay below."""
    if name == SIX_COLUMNS:
        return row[THEIRS]
    return row["the sampler"] + (max(10, 0.05 * row["the sampler"]) if name in STREAMS else 0)


def regrets() -> Rows:
    learners = {
        OURS: oc.BayesAverage(),
        "its grid alone": oc.BayesAverage(half="grid"),
        "its leaders alone": oc.BayesAverage(half="leaders"),
        THEIRS: oc.HedgedLeaders(),
    }
    rows, sampler = {}, pd.read_csv(SAMPLER, index_col="game").regret
    for name in [*ATTACKS, *STREAMS]:
        result = compare(learners, name)
        row = {learner: result.curves(learner)[1][:, -1].mean() for learner in learners}
        row["the sampler"] = sampler[name]
        rows[name] = row | {"target": target(name, row)}
    return rows


def times() -> Rows:
    loss, rows = oc.MixtureLoss(3), {}
    warm_up([OURS, "ftl"], loss)
    for name in STREAMS[:2]:
        ftl, short = (
            np.median([seconds(oc.play, learner, name, loss, seed=s) for s in range(SEEDS)])
            for learner in ("ftl", OURS)
        )
        long = seconds(oc.play, OURS, name, loss, horizon=100_000)
        rows[name] = {"10,000 rounds, s": short, "FTL passes": short / ftl}
        rows[name]["100,000 rounds / 10,000"] = long / short
    return rows


def moving() -> Rows:
    games = {
        label: game | {"seeds": min(game.get("seeds", 1), SEEDS)}
        for label, game in hedging.moving().items()
    }
    means = oc.sweep(hedging.PAIR, games).summary("mean")
    means = means.T.groupby(lambda label: label.partition(", ")[2], sort=False).mean()
    return means.assign(ratio=means[THEIRS] / means[["ftl", "grid"]].min(axis=1)).to_dict("index")
