"""The whole study in one file of plain NumPy: slow, short, and true to the definitions.

In each round a learner names a model, sees a point, and pays the model's loss on it. Its *regret*
is what it paid, less what the best fixed model would have paid. *Follow the Leader* (FTL) always
names the best model of the points so far. On shuffled data its regret soon hardly grows:

>>> import numpy as np
>>> from online_clustering.plain import KMeansFTL, regret, replay, three_point
>>> rng = np.random.default_rng(0)
>>> blobs = rng.normal(rng.choice([0.0, 1.0], size=(600, 1)), 0.1)
>>> [round(regret(KMeansFTL(2, rng), replay(blobs), T), 1) for T in (60, 600)]
[1.3, 1.3]

An *adversary* sees each model before it chooses the point, and can make regret grow linearly:

>>> [round(regret(KMeansFTL(2, rng), three_point, T)) for T in (60, 600)]
[2, 13]

The rest of the package plays this game fast, and its tests compare it with this file.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]  # Points have the shape (n, d), and centres (k, d).
Rng = np.random.Generator
Model = TypeVar("Model")  # A model is an array of centres, or a `Mixture`.

RESTARTS = 30  # No method is sure to find the best model, so hindsight tries this many starts.
CONVERGED = 1e-3  # EM stops at a step that gains fewer nats than this, on all the points together.


# k-means


def squared_distances(X: Array, centres: Array) -> Array:
    return ((X[:, None] - centres) ** 2).sum(axis=2)


def kmeans_loss(centres: Array, X: Array) -> Array:
    return squared_distances(X, centres).min(axis=1)


def kmeans_plus_plus(X: Array, k: int, rng: Rng) -> Array:
    """Draw k of the points, each in proportion to its loss under those drawn before."""
    centres = X[[rng.integers(len(X))]]
    while len(centres) < k:
        odds = kmeans_loss(centres, X)
        drawn = rng.choice(len(X), p=odds / odds.sum()) if odds.any() else 0
        centres = np.vstack([centres, X[drawn]])
    return centres


def lloyd(centres: Array, X: Array) -> Array:
    """Move each centre to the mean of the points that are nearest to it, until none moves."""
    cost = np.inf
    while (distances := squared_distances(X, centres)).min(axis=1).sum() < cost:
        cost = distances.min(axis=1).sum()
        labels = distances.argmin(axis=1)
        centres = centres.copy()
        for j in np.unique(labels):
            centres[j] = X[labels == j].mean(axis=0)
    return centres


# Mixtures of Gaussians


class Mixture(NamedTuple):
    weights: Array  # (k,)
    means: Array  # (k, d)
    variances: Array  # (k, d): the covariances are diagonal, and a spherical one has equal entries


def log_densities(mixture: Mixture, X: Array) -> Array:
    """The log of each component's weight times its density, as (n, k)."""
    weights, means, variances = mixture
    misfits = (X[:, None] - means) ** 2 / variances + np.log(2 * np.pi * variances)
    return np.log(weights) - misfits.sum(axis=2) / 2


def mixture_loss(mixture: Mixture, X: Array) -> Array:
    return -np.logaddexp.reduce(log_densities(mixture, X), axis=1)


def maximise(responsibilities: Array, X: Array, floor: float, spherical: bool) -> Mixture:
    """The likeliest mixture, if the share responsibilities[i, j] of point i is in component j.

    No variance is below `floor`, or a component could shrink onto a point to an infinite density.
    """
    r = responsibilities + 1e-300  # With this, a component that has no points still has a mean.
    mass = r.sum(axis=0)
    means = r.T @ X / mass[:, None]
    variances = np.einsum("ij,ijc->jc", r, (X[:, None] - means) ** 2) / mass[:, None]
    if spherical:
        variances[:] = variances.mean(axis=1, keepdims=True)
    return Mixture(mass / len(X), means, np.maximum(variances, floor))


def em(mixture: Mixture, X: Array, floor: float, spherical: bool) -> Mixture:
    """Share the points among the components and refit those, until that gains nothing."""
    cost = np.inf
    while True:
        scores = log_densities(mixture, X)
        totals = np.logaddexp.reduce(scores, axis=1, keepdims=True)
        if -totals.sum() >= cost - CONVERGED:
            return mixture
        cost = -totals.sum()
        mixture = maximise(np.exp(scores - totals), X, floor, spherical)


# Follow the Leader


class FTL(Generic[Model]):
    """After each point, refit all points from the last leader and from `restarts` fresh starts.

    `predict` and `update` are all that `online_clustering.compare` asks of a learner.
    """

    loss: Callable[[Model, Array], Array]  # A subclass gives a model's loss on each point,
    fresh: Callable[[Array], Model]  # a random model to start from,
    descend: Callable[[Model, Array], Model]  # and a way down from there to a local optimum.

    def __init__(self, k: int, rng: Rng, restarts: int = 1) -> None:
        self.k = k
        self.rng = rng
        self.restarts = restarts
        self.points: list[Array] = []
        self.leader: Model | None = None

    def predict(self) -> Model:
        assert self.leader is not None, "there is no leader before the first point"
        return self.leader

    def update(self, x: Array) -> None:
        self.points.append(x)
        self.leader = self.best(np.array(self.points), self.restarts)

    def best(self, X: Array, restarts: int) -> Model:
        starts = [] if self.leader is None else [self.leader]
        starts += [self.fresh(X) for _ in range(restarts)]
        fits = [self.descend(start, X) for start in starts]
        return min(fits, key=lambda fit: self.loss(fit, X).sum())


class KMeansFTL(FTL[Array]):
    """FTL whose loss is the squared distance to the nearest of `k` centres."""

    loss = staticmethod(kmeans_loss)
    descend = staticmethod(lloyd)

    def fresh(self, X: Array) -> Array:
        return kmeans_plus_plus(X, self.k, self.rng)


class MixtureFTL(FTL[Mixture]):
    """FTL whose loss is the negative log density of a diagonal or `spherical` mixture, in nats.

    In `compare`, `floor` and `spherical` must match the loss: pass `partial(MixtureFTL, ...)`.
    """

    loss = staticmethod(mixture_loss)

    def __init__(
        self, k: int, rng: Rng, floor: float = 1e-3, spherical: bool = False, restarts: int = 1
    ) -> None:
        super().__init__(k, rng, restarts)
        self.floor = floor
        self.spherical = spherical

    def fresh(self, X: Array) -> Mixture:
        labels = squared_distances(X, kmeans_plus_plus(X, self.k, self.rng)).argmin(axis=1)
        return maximise(np.eye(self.k)[labels], X, self.floor, self.spherical)

    def descend(self, model: Mixture, X: Array) -> Mixture:
        return em(model, X, self.floor, self.spherical)


# The game

Source = Callable[[FTL], Array]  # A source gives the next point, and may look at the learner.


def replay(X: Array) -> Source:
    return lambda learner: X[len(learner.points)]


def three_point(learner: FTL[Model]) -> Array:
    """An adversary. Two centres cannot be near three points, so it sends the one left out."""
    points = np.array([[0.0], [0.5], [1.0]])
    return points[learner.loss(learner.predict(), points).argmax() if learner.points else 0]


def counterexample(delta: float = 0.1) -> Source:
    """The paper's adversary sends -delta and 0 in turn, and 1 whenever no cluster is near 1."""

    def holds_far_point(model: Array | Mixture) -> bool:
        if isinstance(model, Mixture):
            return model.means.max() > 1 - delta / 10
        return model.max() > 1 / 2

    def send(learner: FTL) -> Array:
        sent = [x.item() for x in learner.points]
        if len(sent) >= 2 and not holds_far_point(learner.predict()):
            return np.array([1.0])
        return np.array([0.0 if sent and sent.count(0) <= sent.count(-delta) else -delta])

    return send


def play(learner: FTL[Model], source: Source, horizon: int) -> tuple[Array, Array]:
    """Play `horizon` rounds, and return the points and what the learner paid for each.

    The first k rounds, the *opening*, are free here, since there is nothing to cluster yet.
    """
    paid = np.zeros(horizon)
    for t in range(horizon):
        x = source(learner)
        if t >= learner.k:
            paid[t] = learner.loss(learner.predict(), x[None])[0]
        learner.update(x)
    return np.array(learner.points), paid


def regret(learner: FTL[Model], source: Source, horizon: int) -> float:
    """What the learner paid, less the loss of the best fixed model in hindsight."""
    X, paid = play(learner, source, horizon)
    return float(paid.sum() - learner.loss(learner.best(X, RESTARTS), X).sum())
