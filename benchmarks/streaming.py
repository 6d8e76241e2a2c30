"""FTL on ordered data, and in bounded memory. Regret is counted after the opening."""

import os
import pickle
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measure import LETTER, Rows, points, seconds, warm_up
from river import cluster
from scipy.stats import sem
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

import online_clustering as oc
from online_clustering import plain
from online_clustering.game import Loss

OCCUPANCY = Path(os.environ.get("ONLINE_CLUSTERING_OCCUPANCY", "occupancy.csv.gz"))
SEEDS, BOUNDED_SEEDS = 3, 5


def occupancy() -> dict[str, np.ndarray]:
    """UCI's office sensors in time order, if the file is there."""
    if not OCCUPANCY.exists():
        print("Skipping occupancy: set ONLINE_CLUSTERING_OCCUPANCY to the path of its CSV file")
        return {}
    X = pd.read_csv(OCCUPANCY)[["Temperature", "Humidity", "Light", "CO2"]].to_numpy()
    return {"occupancy": (X - X.min(axis=0)) / np.ptp(X, axis=0)}


def ordered_games() -> dict[str, tuple[np.ndarray, int]]:
    digits, labels = load_digits(return_X_y=True)
    rng, t = np.random.default_rng, np.arange(3_000)
    wave = np.c_[t / 3000, np.sin(t / 300) / 2] + 0.02 * rng(0).normal(size=(3_000, 2))
    return {
        "shuffled digits": (rng(0).permutation(digits) / 16, 10),
        "sorted digits": (digits[labels.argsort(kind="stable")] / 16, 10),
        **{name: (X[:3_000], 10) for name, X in occupancy().items()},
        "wave": (wave, 5),
        "drift, one turn": (oc.streams.drift(3_000).sample(3_000), 3),
        "spiral": (oc.named("spiral").sample(2_000), 2),
        "random walk": (rng(0).normal(size=(2_000, 3)).cumsum(axis=0) / 50, 6),
    }


def against_plain(kind: str) -> Rows:
    rows = {}
    for name, (X, k) in ordered_games().items():
        floor = 1e-2 if "digits" in name else 1e-3
        is_kmeans = kind == "k-means"
        theirs = plain.KMeansFTL if is_kmeans else partial(plain.MixtureFTL, floor=floor)
        loss = oc.KMeansLoss(k) if is_kmeans else oc.MixtureLoss(k, kind, floor)
        result = oc.compare({"ftl": "ftl", "plain": theirs}, X, loss, seeds=SEEDS).after_opening()
        frame = result.to_frame(own_loss=True)
        mean = frame.groupby(["learner", "t"]).mean()
        regret = mean.regret.groupby("learner").last()
        lag = (mean.own_loss - mean.best_loss).groupby("learner").mean()
        rows[f"{name}, {kind}"] = {**regret, "ratio": regret.ftl / regret.plain}
        rows[f"{name}, {kind}"] |= {f"lag of {who}": lag[who] for who in regret.index}
    return rows


def ordered_times() -> Rows:
    ten, three, ftl = oc.KMeansLoss(10), oc.KMeansLoss(3), partial(oc.play, "ftl")
    warm_up("ftl", ten)
    images = oc.streams.mnist("sorted")
    result = oc.compare("ftl", images, ten, seeds=SEEDS).after_opening()
    fit = seconds(KMeans(10, n_init=10, random_state=0).fit, images.sample().astype("float32"))
    spent = sum(run.seconds for run in result.runs) / SEEDS
    pairs = {"sorted MNIST / one ten-start fit": (spent, fit)}
    mixture = oc.MixtureLoss(10, "diagonal", 1e-2)
    warm_up("ftl", mixture)
    peer = GaussianMixture(10, covariance_type="diag", reg_covar=1e-2, random_state=0)
    pairs["sorted MNIST, diagonal mixture / one `GaussianMixture` fit"] = (
        seconds(ftl, images, mixture),
        seconds(peer.fit, images.sample()),
    )
    for name, X in occupancy().items():
        shuffled = np.median([seconds(ftl, X, ten, seed=s, order="shuffle") for s in range(SEEDS)])
        pairs[f"{name} in time order / shuffled"] = seconds(ftl, X, ten), shuffled
    long, short = (seconds(ftl, "drift", three, horizon=T) for T in (100_000, 10_000))
    pairs["`drift`, T = 100,000 / 10,000"] = long, short
    rows = {
        label: {"pass, s": ours, "the other, s": other, "ratio": ours / other}
        for label, (ours, other) in pairs.items()
    }
    rows[next(iter(rows))]["regret / 784"] = result.curves("ftl")[1][:, -1].mean() / 784
    return rows


def bounded_regret() -> Rows:
    data = {"MNIST's 20 components": PCA(20, svd_solver="full").fit_transform(points("mnist"))}
    cases: list[tuple[str, Loss, int]] = [
        ("WellSepGMM3", oc.KMeansLoss(3), 300),
        ("IllSepGMM3", oc.KMeansLoss(3), 300),
        ("digits", oc.KMeansLoss(10), 500),
        ("mnist", oc.KMeansLoss(10), 1_000),
        ("MNIST's 20 components", oc.KMeansLoss(8), 800),
        ("WellSepGMM3", oc.MixtureLoss(3), 300),
        ("digits", oc.MixtureLoss(10), 500),
    ]
    if LETTER.exists():
        data |= dict.fromkeys(["10,000 letters", "20,000 letters"], points("letter"))
        cases += [(name, oc.KMeansLoss(26), 1_000) for name in data if "letters" in name]
    rows = {}
    for name, loss, memory in cases:
        options: dict[str, Any] = {"order": "shuffle"} if name in data else {}
        options |= {"horizon": 10_000} if name == "10,000 letters" else {}
        seeds = 4 * BOUNDED_SEEDS if name in data else BOUNDED_SEEDS  # they have many optima
        learners = {"ftl": oc.FTL(), "bounded": oc.FTL(memory=memory)}
        result = oc.compare(learners, data.get(name, name), loss, seeds=seeds, **options)
        ftl, bounded = (result.after_opening().curves(label)[1][:, -1] for label in learners)
        rows[f"{name}, {loss.title}, memory {memory:,}"] = {
            "ftl": ftl.mean(),
            "bounded": bounded.mean(),
            "ratio": bounded.mean() / ftl.mean(),
            "its standard error": sem(bounded - ftl) / ftl.mean(),
        }
    return rows


def forgetting() -> Rows:
    """The mean total loss of each kind of learner, at the best of its settings."""
    kinds: dict[str, list[Any]] = {
        "FTL with a half-life": [oc.FTL(memory=200, half_life=h) for h in (10, 200)],
        "macqueen": [oc.MacQueen(step) for step in (0.003, 0.02, 0.1, 0.3, 1)],
        "river": [oc.River(), oc.River(0.5)],
    }
    rows = {}
    for name, data in ({"drift": "drift", "mnist-drift": "mnist-drift"} | occupancy()).items():
        loss = oc.KMeansLoss(3 if name == "drift" else 10)

        def total(learner: Any, data: Any = data, loss: Loss = loss) -> float:
            runs = (oc.play(learner, data, loss, seed=seed) for seed in range(BOUNDED_SEEDS))
            return float(np.mean([paid[loss.k :].sum() for paid in runs]))

        rows[name] = {kind: min(map(total, learners)) for kind, learners in kinds.items()}
    return rows


def endless() -> Rows:
    """Ten Gaussians in ten columns, in chunks of 1,000. Times are of the last 90,000 points."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(10, 10))[rng.integers(10, size=10**6)]
    noise = rng.normal(size=means.shape)
    cases = {
        "after 100,000 points": (3 * means + noise)[: 10**5],
        "after 1,000,000 points": 3 * means + noise,
        "overlapping clusters, after 1,000,000": means / 2 + noise,
    }
    rows = {label: _rates(X) for label, X in cases.items()}
    return rows | {"half-life 10,000, after 1,000,000": _rates(3 * means + noise, 10_000)}


def _rates(X: np.ndarray, half_life: float | None = None) -> dict[str, float]:
    """The models take turns at each chunk, so that a busy moment slows all of them."""
    settings: dict[str, Any] = {"memory": 1_000, "half_life": half_life, "random_state": 0}
    kmeans, mixture = oc.OnlineKMeans(10, **settings), oc.OnlineGaussianMixture(10, **settings)
    minibatch, theirs = MiniBatchKMeans(10, random_state=0), cluster.KMeans(10, seed=0)
    for model in kmeans, mixture, minibatch:
        model.partial_fit(X[:-90_000])
    times = []
    for chunk in np.split(X[-90_000:], 90):
        dicts = [dict(enumerate(x)) for x in chunk.tolist()]
        times.append([seconds(model.partial_fit, chunk) for model in (kmeans, mixture, minibatch)])
        times[-1].append(seconds(list, map(theirs.learn_one, dicts)))
    ours, mixed, batched, river = np.sum(times, axis=0)
    return {
        "k-means, microseconds a point": 1e6 * ours / 90_000,
        "its rate / river's": river / ours,
        "/ MiniBatchKMeans's": batched / ours,
        "mixture / river's": river / mixed,
        "longest chunk, ms": 1e3 * max(turn[0] for turn in times),
        "pickle, kB": len(pickle.dumps(kmeans)) / 1e3,
    }
