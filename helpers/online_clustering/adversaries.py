"""Adversaries: opponents that choose each point after they have seen the learner's model.

An adversary has a `box` that holds its points, and a method `send(model)` that returns the next
one, or `send(model, rng)` if it is random. Every run gets its own copy. A randomised learner names
a *lottery*, which is several models with probabilities. The adversary sees those, but no draw.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from .afresh import afresh
from .checks import Floats, InputError, as_points, check_size, positive, whole
from .game import Source, Supply
from .models import Box, Clustering, Mixture, Model
from .numerics.ties import TIE
from .seeds import generators

__all__ = ["ballast", "circle", "counterexample", "grid", "three_point", "worst_of"]

DELTA = 0.1  # The paper's distance between the two near points of its counter-example.
LEAST_DELTA = 1e-6  # Its square, which the costs are made of, is still well above rounding error.
TRAP_PERIOD = 30  # `ballast` attacks so rarely that sensible clusterings agree on 97% of points.
JITTER = 1e-6  # This makes the harmless points of `ballast` distinct, and adds almost no loss.


class Adversary(Source):
    """A subclass needs a `box`, `send`, and a repr with all its settings, which keys the cache."""

    is_adaptive = True
    send: Callable[..., ArrayLike]

    def supply(self, horizon: int, seed: int) -> Supply:
        send = self.fresh().send
        if "rng" in inspect.signature(send).parameters:
            send = partial(send, rng=generators(seed).stream)
        return Supply(np.zeros((horizon, len(self.box.lower))), send)

    def fresh(self) -> "Adversary":
        return afresh(self)

    def in_order(self, order: str) -> Source:
        if order != "given":
            raise InputError("an adversary chooses its own order, so it cannot be shuffled")
        return self

    def fingerprint(self) -> str | None:
        """The cache knows this package's source, but would miss a change in a user's subclass."""
        return repr(self) if type(self).__module__ == __name__ else None


class ForeignAdversary(Adversary):
    """A user's object with a `box` and `send`."""

    def __init__(self, thing: object) -> None:
        self.thing = thing
        self.imitate(thing)

    def fresh(self) -> Adversary:
        return cast(Adversary, afresh(self.thing))  # Only its `send` is used.

    def fingerprint(self) -> None:
        return None


@dataclass
class _Counterexample(Adversary):
    delta: float

    k = 2
    variance_floor = 1e-3

    def __post_init__(self) -> None:
        self.name = "counterexample" + f" (delta {self.delta})" * (self.delta != DELTA)
        self.box = Box(-self.delta, 1)
        self.sent = [0, 0]  # These count how often -delta was sent, and how often 0.

    def fingerprint(self) -> str:
        # Saved results know the paper's game by the hash of this text, and `merge` compares it.
        return "_Counterexample(sent=[0, 0])" if self.delta == DELTA else repr(self)

    def send(self, model: Model) -> float:
        if sum(self.sent) >= 2 and model.chance(self.holds_far_point) < 0.5:
            return 1.0
        is_zero = self.sent[0] > 0 and self.sent[1] <= self.sent[0]
        self.sent[is_zero] += 1
        return 0.0 if is_zero else -self.delta

    def holds_far_point(self, members: Clustering) -> ArrayLike:
        if isinstance(members, Mixture):
            is_near = members.means[..., 0] > 1 - self.delta / 10
            return (is_near & (members.weights > 0)).any(axis=-1)
        return members.locations.max(axis=(-2, -1)) > 0.5


class _Worst(Adversary):
    def __init__(self, name: str, points: ArrayLike, k: int | None) -> None:
        self.name = name
        self.points = as_points(points).copy()
        self.k = k
        self.box = Box(self.points.min(axis=0), self.points.max(axis=0))

    def __repr__(self) -> str:
        return f"worst_of({self.points.tolist()})"

    def send(self, model: Model) -> Floats:
        losses = model.loss(self.points)
        worst = losses.item(losses.argmax())
        return self.points[(losses >= worst - TIE * abs(worst)).argmax()]


@dataclass
class _Ballast(Adversary):
    rounds: int = 0

    name = "ballast"
    box = Box(0, 2)
    k = 3
    variance_floor = 1e-4

    def send(self, model: Model, rng: np.random.Generator) -> ArrayLike:
        self.rounds += 1
        return 2 - JITTER * rng.random() if self.rounds % TRAP_PERIOD else three_point().send(model)


def counterexample(delta: float = DELTA) -> Adversary:
    """The paper's rule for k = 2: send -`delta` and 0 in turn, and 1 if no cluster is near 1.

    A k-means centre is near 1 if it is above 1/2, and a mixture's mean if it is above
    1 - `delta` / 10. `delta` must be below 1, so that 1 is the farthest point from 0.

    >>> import online_clustering as oc
    >>> oc.record("ftl", oc.adversaries.counterexample(0.2), oc.KMeansLoss(2), horizon=4).points.T
    array([[-0.2,  0. ,  1. ,  0. ]])
    """
    if not LEAST_DELTA <= (delta := positive("delta", delta)) < 1:
        raise InputError(f"delta must be at least {LEAST_DELTA:g} and below 1, not {delta:g}")
    return _Counterexample(delta)


def three_point() -> Adversary:
    """Send the costliest of {0, 1/2, 1}. At k = 2, deterministic learners have linear regret."""
    return _Worst("three-point", [0, 0.5, 1], 2)


def ballast() -> Adversary:
    """For k = 3: play `three_point` in every 30th round, and else send a harmless point near 2.

    >>> import online_clustering as oc
    >>> points = oc.record("ftl", oc.adversaries.ballast(), oc.KMeansLoss(3), horizon=300).points
    >>> int((points <= 1).sum())
    10
    """
    return _Ballast()


def circle() -> Adversary:
    """For k = 3: send the costliest of 360 evenly spaced points on a circle of diameter 1.

    Every rotation of a good model is as good, so a learner cannot track all the good models.

    >>> import online_clustering as oc
    >>> oc.adversaries.circle().box.sides
    array([1., 1.])
    """
    angles = np.radians(np.arange(360))
    return _Worst("circle", (1 + np.c_[np.cos(angles), np.sin(angles)]) / 2, 3)


def grid(side: int = 41, d: int = 1, k: int | None = None) -> Adversary:
    """Send the costliest point of a grid on the unit cube, with `side` points on each of `d` axes.

    `k` is the number of clusters at which it is studied: by default 5 on a line, and otherwise 3.

    >>> import online_clustering as oc
    >>> oc.adversaries.grid(21, d=2, k=6).name
    'grid-21x21'
    """
    side = whole("side", side, least=2)
    d = whole("d", d)
    k = (5 if d == 1 else 3) if k is None else whole("k", k)
    check_size(side ** min(d, 64), d)
    points = np.indices([side] * d).reshape(d, -1).T / (side - 1)
    return _Worst("grid-" + "x".join([str(side)] * d), points, k)


def worst_of(points: ArrayLike, name: str = "worst-of") -> Adversary:
    """Send whichever of `points` has the greatest (expected) loss, the first on a tie.

    `name` is what tables and figures call it.
    """
    return _Worst(name, points, None)
