"""Single measurements. Each runs in a process of its own, on one thread, already compiled.

Times are CPU seconds, so that other work on the machine matters less.
"""

import os
import resource
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

import online_clustering as oc
from online_clustering.game import Loss

Rows = dict[str, dict[str, float]]

LETTER = Path(os.environ.get("ONLINE_CLUSTERING_LETTER", "letter.csv.gz"))
MORE_EFFORT = 10


def timed(work: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[float, Any]:
    started = time.process_time()
    output = work(*args, **kwargs)
    return time.process_time() - started, output


def seconds(work: Callable[..., Any], *args: Any, **kwargs: Any) -> float:
    return timed(work, *args, **kwargs)[0]


def points(name: str, seed: int = 0) -> np.ndarray:
    """A named stream, UCI's letter data, or the first 10,000 MNIST training images, shuffled."""
    rng = np.random.default_rng(seed)
    if name == "letter":
        return rng.permutation(np.loadtxt(LETTER, delimiter=","))
    if name == "mnist-train":
        return rng.permutation(oc.streams.mnist_70k("given").sample(10_000))
    return oc.named(name).sample(seed=seed)


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def warm_up(learner: Any, loss: Loss) -> None:
    for d in 1, 2, 10:
        oc.compare(learner, np.random.default_rng(0).random((80, d)), loss, effort=0.1)


def compilation() -> float:
    """Needs an empty kernel cache. The second pass does the same work, less the compiling."""

    def everything() -> None:
        for loss in oc.KMeansLoss(3), oc.MixtureLoss(3):
            warm_up(["ftl", "hedged-leaders"], loss)

    return seconds(everything) - seconds(everything)


def against_one_fit(name: str, loss: Loss, dtype: str) -> Rows:
    """A pass and scikit-learn's fit take turns, so that a busy moment slows both."""
    warm_up("ftl", loss)
    times = []
    for seed in range(3 if name.startswith("mnist") else 10):
        X, peer = points(name, seed), KMeans(loss.k, n_init=10, random_state=seed)
        if isinstance(loss, oc.MixtureLoss):
            peer = GaussianMixture(
                loss.k, covariance_type="diag", reg_covar=1e-2, random_state=seed
            )
        peer.fit(X[:100])
        play = seconds(oc.play, oc.FTL(), X, loss, seed=seed)
        times.append([play, seconds(peer.fit, X.astype(dtype))])
    play, fit = 1e3 * np.mean(times, axis=0)
    row = {"pass, ms": play, "fit, ms": fit, "pass / fit": play / fit}
    return {f"{name}, {dtype} {type(peer).__name__}": row}


def corners() -> Rows:
    """Inputs that could be slow, each against a like one that is not. Medians of three turns."""
    rng = np.random.default_rng(0)
    square, line = rng.random((2_000, 2)), rng.random(3_000)
    ratings = rng.integers(1, 6, (10_000, 2))
    jittered = ratings + 1e-6 * rng.random(ratings.shape)
    ftl, three, five = partial(oc.play, "ftl"), oc.KMeansLoss(3), oc.MixtureLoss(5)
    pairs = {
        "k = 1,000 on 2,000 uniform 2-D points / `KMeans(1000, n_init=10)`": (
            partial(ftl, square, oc.KMeansLoss(1_000)),
            partial(KMeans(1_000, n_init=10, random_state=0).fit, square),
        ),
        "Mixture, k = 5, on 10,000 pairs of ratings / with 1e-6 jitter": (
            partial(ftl, ratings, five),
            partial(ftl, jittered, five),
        ),
        "`three-point` / WellSepGMM3, T = 10,000": (
            partial(ftl, "three-point", oc.KMeansLoss(2)),
            partial(ftl, "WellSepGMM3", three),
        ),
        "A million rows of zeros / of WellSepGMM3": (
            partial(ftl, np.zeros((10**6, 2)), three),
            partial(ftl, oc.named("WellSepGMM3").sample(10**6), three),
        ),
        "1.1ᵗ / uniform points, T = 3,000": (
            partial(ftl, 1.1 ** np.arange(3_000), three),
            partial(ftl, line, three),
        ),
    }
    for loss in three, five:
        warm_up("ftl", loss)
    rows = {}
    for label, pair in pairs.items():
        ours, other = np.median([[seconds(work) for work in pair] for _ in range(3)], axis=0)
        rows[label] = {"pass, s": ours, "the other, s": other, "ratio": ours / other}
    return rows


class Idle:
    """A learner that never names a model, so that the comparator's own search stands alone."""

    def start(self, game: oc.Game, rng: np.random.Generator) -> "Idle":
        return self

    def predict(self) -> None:
        return None

    def update(self, x: np.ndarray) -> None:
        pass


def comparator_gap(X: np.ndarray, loss: Loss) -> dict[str, float]:
    """The share of FTL's regret that the comparator hides, on one order of the points.

    It searches with three seeds. The reference is the best of those, of FTL's own models, and of
    one search with ten times the effort.
    """
    warm_up("ftl", loss)
    warnings.filterwarnings("ignore", "Idle had no model")
    run = oc.record("ftl", X, loss)

    def search(seed: int, effort: float) -> tuple[float, np.ndarray]:
        spent, result = timed(oc.compare, Idle(), X, loss, seeds=[seed], effort=effort)
        return spent, result.to_frame().set_index("t").best_loss[run.rounds].to_numpy()

    times, found = zip(*(search(seed, 1) for seed in range(3)), strict=True)
    own = np.array([m.loss(X[:t]).sum() for t, m in zip(run.rounds, run.models, strict=True)])
    best = np.min([*found, own, search(3, MORE_EFFORT)[1]], axis=0)
    is_played = run.rounds > loss.k
    regret = (run.losses.cumsum()[run.rounds - 1] - best)[is_played]
    hidden = 100 * (np.array(found) - best)[:, is_played] / regret
    return {
        "seconds": float(np.median(times) - seconds(oc.play, Idle(), X, loss)),
        "mean, %": hidden.mean(),
        "worst round, median seed, %": np.median(hidden.max(axis=1)),
        "worst round, worst seed, %": hidden.max(),
        "rounds over 3%, %": 100 * np.mean(hidden > 3),
        "rounds lost to FTL, %": 100
        * np.mean(hidden > 100 * (own - best)[is_played] / regret + 0.1),
    }


def leader_quality(name: str, seeds: int) -> Rows:
    """The leader's cost over that of ten starts of scikit-learn, on the same points."""
    stream, rounds = oc.named(name), [100, 1_000, 10_000]
    ratios = np.empty((len(rounds), seeds))
    for seed in range(seeds):
        run = oc.record("ftl", stream, oc.KMeansLoss(stream.k), seed=seed, rounds=rounds)
        for row, t, leader in zip(ratios, rounds, run.models, strict=True):
            X = run.points[:t]
            peer = KMeans(stream.k, n_init=10, random_state=seed).fit(X)
            row[seed] = leader.loss(X).sum() / peer.inertia_
    return {
        f"{name}, {seeds} seeds, t = {t:,}": {
            "median excess, %": 100 * (np.median(row) - 1),
            "worst excess, %": 100 * (row.max() - 1),
            "seeds over 0.1%, %": 100 * np.mean(row > 1.001),
        }
        for t, row in zip(rounds, ratios, strict=True)
    }


def passes(learner: Any, name: str, loss: Loss, horizon: int, seeds: int = 1) -> dict[str, Any]:
    """The median time of a pass, the peak memory, and the loss paid under each seed."""
    warm_up(learner, loss)
    runs = [timed(oc.play, learner, name, loss, horizon=horizon, seed=s) for s in range(seeds)]
    return {
        "seconds": np.median([spent for spent, _ in runs]),
        "peak MB": peak_megabytes(),
        "paid": np.array([losses.sum() for _, losses in runs]),
    }


def refit_every_round(name: str, k: int, warm: bool) -> float:
    """An estimate: the time of the fit at five evenly spread rounds, times 2,000."""
    X, total = oc.named(name).sample(), 0.0
    for t in range(1_000, 10_000, 2_000):
        peer = KMeans(k, n_init=10, random_state=0)
        if warm:
            last = KMeans(k, n_init=1, random_state=0).fit(X[: t - 1])
            peer = KMeans(k, n_init=1, init=last.cluster_centers_)
        total += seconds(peer.fit, X[:t])
    return 2_000 * total


def best_losses(name: str, k: int, seeds: int) -> np.ndarray:
    frame = oc.compare("ftl", name, oc.KMeansLoss(k), seeds=seeds).to_frame()
    return frame.groupby("seed").best_loss.last().to_numpy()


def elapsed(work: Callable[..., Any], *args: Any, **kwargs: Any) -> float:
    """By the clock, for work that other processes do."""
    started = time.perf_counter()
    work(*args, **kwargs)
    return time.perf_counter() - started


def two_jobs() -> dict[str, float]:
    """Starting the workers counts against two jobs."""
    loss = oc.KMeansLoss(3)
    warm_up("ftl", loss)
    one, two = (elapsed(oc.compare, "ftl", "IllSepGMM3", loss, seeds=60, jobs=n) for n in (1, 2))
    return {"one job, s": one, "two jobs, s": two, "speed-up": one / two}
