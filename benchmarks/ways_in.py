"""What users do, timed from a stream's first row, against river's `KMeans` in the same run."""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from measure import LETTER, Rows, points, seconds, timed, warm_up
from river import cluster
from streaming import occupancy

import online_clustering as oc

K, MEMORY, ROWS, SHORT, CHUNK, TURNS = 4, 400, 20_000, 1_000, 1_000, 3


class Case(NamedTuple):
    name: str
    X: np.ndarray
    loss: str
    half_life: float | None = None


class Clusterer(Protocol):
    def predict_one(self, x: dict[int, float]) -> int: ...
    def learn_one(self, x: dict[int, float]) -> None: ...


def standardised(X: np.ndarray) -> np.ndarray:
    return (X - X.mean(axis=0)) / X.std(axis=0)


def cases() -> Iterator[Case]:
    """The schedule was tuned on blobs, ratings and occupancy, and not on the streams after them."""
    rng = np.random.default_rng(0)
    blobs = 4 * rng.normal(size=(K, 4))[rng.integers(K, size=ROWS)] + rng.normal(size=(ROWS, 4))
    ratings = rng.integers(1, 6, (ROWS, 2)).astype(float)
    walk = rng.normal(size=(ROWS, 3)).cumsum(axis=0)
    streams: list[tuple[str, np.ndarray, list[int | None]]] = [
        ("blobs", blobs, [None]),
        (f"the first {SHORT:,} blobs", blobs[:SHORT], [None]),
        ("pairs of ratings", ratings, [None]),
        *((name, standardised(X), [None, 100, 10]) for name, X in occupancy().items()),
        ("zeros", np.zeros((ROWS, 1)), [None]),
        ("a random walk", standardised(walk), [100]),
    ]
    if LETTER.exists():
        streams.append(("letters", points("letter"), [None]))
    for name, X, half_lives in streams:
        for loss in "kmeans", "diagonal":
            yield from (Case(name, X, loss, half_life) for half_life in half_lives)


def row_by_row(model: Clusterer, rows: list[dict[int, float]]) -> None:
    for row in rows:
        model.predict_one(row)
        model.learn_one(row)


def command_line(case: Case) -> float:
    """The processor time of a whole run, with its imports, its reading and its figure."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "points.csv"), case.X, delimiter=",")
        options = ["--no-header", f"--k={K}", f"--memory={MEMORY}", f"--loss={case.loss}"]
        options += [f"--half-life={case.half_life}"] if case.half_life else []
        command = [sys.executable, "-m", "online_clustering", "run", "points.csv", *options]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measured(case: Case) -> dict[str, float]:
    X, is_kmeans = case.X, case.loss == "kmeans"
    make = oc.OnlineKMeans if is_kmeans else oc.OnlineGaussianMixture
    loss = oc.KMeansLoss(K) if is_kmeans else oc.MixtureLoss(K)
    learner = oc.FTL(memory=MEMORY, half_life=case.half_life)
    rows = [dict(enumerate(x)) for x in X.tolist()]
    chunks = np.split(X, range(CHUNK, len(X), CHUNK))
    warm_up(learner, loss)
    row_by_row(make(K, memory=MEMORY, half_life=case.half_life), rows[:SHORT])
    times, paid = [], []
    for seed in range(TURNS):  # The ways take turns, so that a busy moment slows them all.
        by_row, by_chunk = (
            make(K, memory=MEMORY, half_life=case.half_life, random_state=seed) for _ in range(2)
        )
        spent, losses = timed(oc.play, learner, X, loss, seed=seed)
        theirs = seconds(row_by_row, cluster.KMeans(K, seed=seed), rows)
        chunked = seconds(list, map(by_chunk.partial_fit, chunks))
        times.append([theirs, seconds(row_by_row, by_row, rows), chunked, spent])
        paid.append(losses[K:].mean())
    river, *ours = np.median(times, axis=0)
    ours += [seconds(oc.compare, learner, X, loss), command_line(case)]
    ways = "row by row", "`partial_fit`", "`play`", "`compare`", "command line"
    return {
        "river, µs a row": 1e6 * river / len(X),
        **{way: spent / river for way, spent in zip(ways, ours, strict=True)},
        "our loss": float(np.mean(paid)),
        "river's loss": oc.play("river", X, loss)[K:].mean() if is_kmeans else np.nan,
    }


def table() -> Rows:
    rows = {}
    for case in cases():
        label = f"{case.name}, {'k-means' if case.loss == 'kmeans' else 'mixture'}"
        rows[label + f", half-life {case.half_life}" * bool(case.half_life)] = measured(case)
    return rows
