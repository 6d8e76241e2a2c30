"""Opponents that choose each point after seeing the learner's model.

An adversary has a `box` and a method `send(model)` that returns the next point. Every run gets its
own copy. A random one takes `send(model, rng)`. It sees a lottery, never a draw from it.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .afresh import afresh
from .checks import Floats, InputError, as_points, check_size, whole
from .game import Source, Supply
from .models import Box, Clustering, Mixture, Model
from .numerics.ties import TIE
from .seeds import generators

__all__ = ["ballast", "circle", "counterexample", "grid", "three_point", "worst_of"]

DELTA = 0.1
TRAP_PERIOD = 30  # so rare that any two sensible clusterings agree on 97% of the points
JITTER = 1e-6  # makes the ballast's points distinct, at no cost to speak of


class Adversary(Source):
    """A subclass needs a `box`, `send`, and a repr that says all that its rule depends on."""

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
        return repr(self)


class ForeignAdversary(Adversary):
    """A user's object with a `box` and `send`."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing
        self.imitate(thing)

    def fresh(self) -> Adversary:
        return afresh(self.thing)

    def fingerprint(self) -> None:
        return None


@dataclass
class _Counterexample(Adversary):
    sent: list[int] = field(default_factory=lambda: [0, 0])  # how often -DELTA, and how often 0

    name = "counterexample"
    box = Box(-DELTA, 1)
    k = 2
    variance_floor = 1e-3

    def send(self, model: Model) -> float:
        if sum(self.sent) >= 2 and model.chance(_holds_one) < 0.5:
            return 1.0
        is_zero = self.sent[0] > 0 and self.sent[1] <= self.sent[0]
        self.sent[is_zero] += 1
        return 0.0 if is_zero else -DELTA


def _holds_one(members: Clustering) -> ArrayLike:
    if isinstance(members, Mixture):
        return ((members.means[..., 0] > 0.99) & (members.weights > 0)).any(axis=-1)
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


def counterexample() -> Adversary:
    """The paper's rule on {-0.1, 0, 1}, for k = 2: send 1 whenever the learner lets go of it."""
    return _Counterexample()


def three_point() -> Adversary:
    """Send the costliest of {0, 1/2, 1}. For k = 2 it beats every deterministic learner."""
    return _Worst("three-point", [0, 0.5, 1], 2)


def ballast() -> Adversary:
    """For k = 3: `three_point` in every 30th round, hidden among harmless points just below 2.

    >>> import online_clustering as oc
    >>> points = oc.record("ftl", oc.adversaries.ballast(), oc.KMeansLoss(3), horizon=300).points
    >>> int((points <= 1).sum())
    10
    """
    return _Ballast()


def circle() -> Adversary:
    """For k = 3: send the costliest of 360 evenly spaced points on a circle of diameter 1.

    Every rotation of a good model is as good, so no short list holds all the contenders.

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
