"""What the tests of several modules share."""

import shutil
from unittest.mock import patch

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits

import online_clustering as oc
from online_clustering.results.records import Run
from online_clustering.results.rounds import log_rounds
from online_clustering.search import pool
from online_clustering.search.tracker import Tracker

BROWSER = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
T = log_rounds(10_000)


SETTINGS = oc.compare("macqueen", [0, 1], oc.KMeansLoss(1)).settings | {"horizon": 10_000}


def made_up(curves):
    """A result with this regret: for each learner, an array that broadcasts to (seeds, T)."""
    runs = [
        Run(name, seed, T, curve + 0.0 * T, 0.0 * T, 0.0 * T, 1, 0.0)
        for name, seeds in curves.items()
        for seed, curve in enumerate(seeds)
    ]
    return oc.Result(SETTINGS | {"seeds": sorted({run.seed for run in runs})}, runs)


class Uniform(oc.Stream):
    box = oc.Box([0, 0], [1, 1])

    def draw(self, horizon, rng):
        return rng.random((horizon, 2))


def plain_e_step(X, weights, means, variances):
    scores = np.log(weights) + norm.logpdf(X[:, None], means, np.sqrt(variances)).sum(-1)
    losses = -logsumexp(scores, axis=1)
    return np.exp(scores + losses[:, None]), losses


IRIS = load_iris().data


def densities(X, weights, means, covariances):
    components = zip(weights, means, covariances, strict=True)
    return np.column_stack([w * multivariate_normal(m, c).pdf(X) for w, m, c in components])


def clip(covariances, floor):
    values, vectors = np.linalg.eigh(covariances)
    return vectors * np.maximum(values, floor)[..., None, :] @ vectors.mT


def absorbed(family, points, pool, X):
    """Each round's costs and losses, while the pool takes in X with no other work between."""
    tracker = Tracker(family, np.zeros(X.shape[1]), np.random.default_rng(0))
    tracker.points, tracker.pool = points, pool
    tracker.renew_reference()
    tracker.gather_state()
    tracker.schedule.stop_round = tracker.schedule.stop_size = np.inf
    assert len(points.store.weights) > points.n + len(X) <= pool.labels.shape[1]
    log = np.zeros((3, len(X), len(pool.cost)))
    assert tracker.step(X, np.ones(len(X)), log) == len(X)
    return log


def ten_starts(X, k):
    with threadpool_limits(1):
        fit = KMeans(k, n_init=10, random_state=0).fit(X.astype(np.float32))
    return oc.Centres(fit.cluster_centers_).loss(X).sum()


def calls_of(monkeypatch, owner, name):
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: (calls.append(args), method(*args))[1])
    return calls


def restarts_of(monkeypatch, most=None):
    """A list that gets the compiled restarts of every refit, which are cut to `most`."""
    counts, compiled = [], pool.refit

    def counted(key, members, rows, size, descents, restarts, *rest):
        counts.append(restarts.number)
        restarts = restarts if most is None else restarts._replace(number=most)
        return compiled(key, members, rows, size, descents, restarts, *rest)

    monkeypatch.setattr(pool, "refit", counted)
    return counts


def run_cells(notebook, **parameters):
    """In this process, which saves the seconds in which a kernel starts. Returns its names."""
    namespace = {"display": lambda *shown: repr(shown)}
    with patch("matplotlib.pyplot.show"):
        for cell in notebook.cells:
            if cell.cell_type == "code":
                exec(cell.source, namespace)
            if "parameters" in cell.metadata.get("tags", []):
                namespace |= notebook.metadata.quick | parameters
    return namespace


def assert_fits_all_of(points, estimator):
    """What holds wherever the search has ended, if the estimator has lost no point."""
    if isinstance(estimator, oc.OnlineKMeans):
        assert estimator.inertia_ == pytest.approx(-estimator.score(points))
    else:
        assert estimator.weights_ @ estimator.means_ == pytest.approx(points.mean(axis=0))
