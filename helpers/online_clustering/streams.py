"""Sequences of points that do not depend on the learner: the paper's, and a user's own."""

import copy
import hashlib
import os
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .afresh import afresh
from .checks import Floats, InputError, as_points, one_of, positive
from .game import Source, Supply
from .models import Box, as_box
from .reading import mnist as mnist_files
from .seeds import generators

__all__ = [
    "Stream", "digits", "drift", "ill_sep_gmm3", "mnist", "mnist_70k", "mnist_drift",
    "spiral", "tied_line", "tied_square", "well_sep_gmm3", "well_sep_gmm4",
]  # fmt: skip

SIGMA = 0.1  # the standard deviation of every Gaussian
WELL_SEPARATED = (0.3, 0.3), (0.4, 0.7), (0.7, 0.3)
ORDERS = ["given", "shuffle"]
MNIST_ORDERS = {"shuffle": "", "given": " (file order)", "sorted": " (sorted)"}
BATCH = 4096  # Gaussians are drawn in whole batches, so that the horizon changes no point
OVERLAP = 3  # mnist-drift shows about this many different digits at a time


class Stream(Source):
    """Points that do not depend on the learner. A subclass needs a `box` and `draw`.

    The `box` is a `Box` that holds all of its points. A subclass may also set a `name`, the `k`
    and the `variance_floor` at which it is studied, a `max_horizon`, and `holds_images` if its
    points are to be drawn as square images. One seed must always give the same points.

    In place of a subclass, `compare` takes any object with a `box` and either `draw` or `sample`.

    >>> import online_clustering as oc
    >>> class Uniform(oc.Stream):
    ...     box = oc.Box([0, 0], [1, 1])
    ...     def draw(self, horizon, rng):
    ...         return rng.random((horizon, 2))
    ...
    >>> Uniform().sample(5, seed=0).shape
    (5, 2)
    """

    is_adaptive = False

    @abstractmethod
    def draw(self, horizon: int, rng: np.random.Generator) -> ArrayLike:
        """Draw `horizon` points of the box, as rows. All randomness must come from `rng`."""

    def sample(self, horizon: int | None = None, seed: int = 0) -> Floats:
        """The `horizon` points that learners see under `seed`: all, or 10,000 if it is endless."""
        horizon = self.checked_horizon(horizon)
        box = as_box(self.box)
        points = as_points(self._drawn(horizon, seed))
        if points.shape != (shape := (horizon, len(box.lower))):
            raise InputError(f"{self.name} gave points of the shape {points.shape}, not {shape}")
        if not box.holds(np.array([points.min(axis=0), points.max(axis=0)])):
            raise InputError(f"{self.name} gave points outside its box: clip them, or widen it")
        return points

    def _drawn(self, horizon: int, seed: int) -> ArrayLike:
        return self.draw(horizon, generators(seed).stream)

    def supply(self, horizon: int, seed: int) -> Supply:
        is_users = type(self).__module__ != __name__  # drawing may change it, so a copy draws
        return Supply((afresh(self) if is_users else self).sample(horizon, seed))

    def in_order(self, order: str) -> "Stream":
        return self if one_of("order", order, ORDERS) == "given" else Shuffled(self)


class Shuffled(Stream):
    """The points that another stream draws, in a random order."""

    def __init__(self, stream: Stream) -> None:
        self.imitate(stream)
        self.stream = stream
        self.row_order = "shuffle"
        self.kmeans_divisor = stream.kmeans_divisor

    def draw(self, horizon: int, rng: np.random.Generator) -> ArrayLike:
        return rng.permutation(self.stream.supply(horizon, int(rng.integers(2**63))).points)

    def fingerprint(self) -> str | None:
        return (known := self.stream.fingerprint()) and f"{known} shuffled"


class ForeignStream(Stream):
    """A user's object with a `box`, and `draw(horizon, rng)` or `sample(horizon, seed)`."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing
        self.imitate(thing)

    def draw(self, horizon: int, rng: np.random.Generator) -> ArrayLike:
        return afresh(self.thing).draw(horizon, rng)

    def _drawn(self, horizon: int, seed: int) -> ArrayLike:
        if hasattr(self.thing, "draw"):
            return super()._drawn(horizon, seed)
        return afresh(self.thing).sample(horizon, seed)


class _Known(Stream):
    """A built-in stream. Its `recipe` says all that its points depend on, so runs can be cached."""

    recipe: str  # saved results hold its hash, and would no longer merge if the text changed

    def __repr__(self) -> str:
        return self.recipe

    def fingerprint(self) -> str:
        return hashlib.sha256(self.recipe.encode()).hexdigest()


class _Gaussians(_Known):
    """Equal Gaussians, cut off at the unit square. With a `period`, they turn about its middle."""

    box = Box([0, 0], [1, 1])
    k = 3
    variance_floor = 1e-3

    def __init__(self, name: str, means: tuple[tuple[float, float], ...], period: float = 0):
        self.name = name
        self.means = means
        self.period = period
        self.recipe = f"drift({period=})" if period else f"_Gaussians({name=}, {means=})"

    def in_order(self, order: str) -> Stream:
        ordered = super().in_order(order)
        return ordered if self.period else self  # independent draws are shuffled already

    def draw(self, horizon: int, rng: np.random.Generator) -> Floats:
        batches = []
        for first in range(0, horizon, BATCH):
            means = rng.choice(self.means, size=BATCH)
            if self.period:
                t = first + np.arange(BATCH)
                turned = ((means - 0.5) @ [1, 1j]) * np.exp(2j * np.pi * t / self.period)
                means = 0.5 + np.column_stack([turned.real, turned.imag])
            points = rng.normal(means, SIGMA)
            while (outside := ((points < 0) | (points > 1)).any(axis=1)).any():
                points[outside] = rng.normal(means[outside], SIGMA)
            batches.append(points)
        return np.concatenate(batches)[:horizon]


class _TiedLine(_Known):
    name = "tied-line"
    recipe = "tied_line()"
    box = Box(0, 1)
    k = 2
    variance_floor = 1e-3

    def draw(self, horizon: int, rng: np.random.Generator) -> Floats:
        return np.floor(3 * rng.random(horizon)) / 2


class _Spiral(_Known):
    name = "spiral"
    recipe = "spiral()"
    box = Box([-1, -1], [1, 1])
    k = 2
    variance_floor = 1e-3

    def draw(self, horizon: int, rng: np.random.Generator) -> Floats:
        angles = 8 * np.log(np.arange(1, horizon + 1))
        return np.column_stack([np.cos(angles), np.sin(angles)])


class _Mnist(_Known):
    box = Box(np.zeros(784), np.ones(784))
    k = 10
    variance_floor = 1e-2
    kmeans_divisor = 784
    holds_images = True

    def __init__(self, full: bool, order: str) -> None:
        self.full = full
        self.row_order = one_of("order", order, MNIST_ORDERS)
        self.name = "mnist-70k" if full else "mnist"
        self.name += MNIST_ORDERS[self.row_order]
        self.recipe = f"mnist(full={full}, order={self.row_order!r})"
        self.max_horizon = 70_000 if full else 10_000
        self._folder = os.environ.get(mnist_files.FOLDER_VARIABLE)  # workers may lack the variable
        mnist_files.load(full, self._folder)  # a missing file should fail here, not in a worker

    def in_order(self, order: str) -> Stream:
        return _Mnist(self.full, order)

    def draw(self, horizon: int, rng: np.random.Generator) -> Floats:
        images, labels = mnist_files.load(self.full, self._folder)
        rows = np.arange(horizon) if self.row_order == "given" else rng.permutation(len(images))
        rows = rows[:horizon]
        if self.row_order == "sorted":
            rows = rows[labels[rows].argsort(kind="stable")]
        return images[rows] / 255


class _MnistDrift(_Mnist):
    in_order = Stream.in_order

    def __init__(self) -> None:
        super().__init__(False, "shuffle")
        self.name = "mnist-drift"
        self.recipe = "mnist_drift()"
        self.row_order = None

    def draw(self, horizon: int, rng: np.random.Generator) -> Floats:
        images, labels = mnist_files.load(False, self._folder)
        arrivals = labels + OVERLAP * rng.random(len(labels))
        return images[arrivals.argsort()[:horizon]] / 255


class Rows(_Known):
    """A table of points, in the given order or shuffled anew for each seed."""

    def __init__(self, name: str, points: Floats, order: str = "given") -> None:
        self.name = self.recipe = name  # its fingerprint comes from the points themselves
        self.points = points
        self.max_horizon = len(points)
        self.row_order = one_of("order", order, ORDERS)
        self.box = Box(points.min(axis=0), points.max(axis=0))

    def in_order(self, order: str) -> Stream:
        ordered = copy.copy(self)
        ordered.row_order = one_of("order", order, ORDERS)
        return ordered

    def draw(self, horizon: int, rng: np.random.Generator) -> Floats:
        if self.row_order == "given":
            return self.points[:horizon].copy()
        return self.points[rng.permutation(len(self.points))[:horizon]]

    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{self.row_order} {self.points.shape}".encode())
        digest.update(self.points.data)
        return digest.hexdigest()


def well_sep_gmm3() -> Stream:
    """Three well separated Gaussians in the unit square."""
    return _Gaussians("WellSepGMM3", WELL_SEPARATED)


def ill_sep_gmm3() -> Stream:
    """Three Gaussians whose means lie within one standard deviation of each other."""
    return _Gaussians("IllSepGMM3", ((0.43, 0.43), (0.5, 0.5), (0.43, 0.5)))


def well_sep_gmm4() -> Stream:
    """Four well separated Gaussians, to be clustered with one centre too few."""
    return _Gaussians("WellSepGMM4", ((0.7, 0.7), (0.4, 0.7), (0.7, 0.3), (0.3, 0.3)))


def tied_line() -> Stream:
    """Independent draws from {0, 1/2, 1}. For k = 2, two clusterings are equally good."""
    return _TiedLine()


def tied_square() -> Stream:
    """Four equal Gaussians at the corners of a square. For k = 3, four clusterings are best."""
    return _Gaussians("tied-square", ((0.3, 0.3), (0.3, 0.7), (0.7, 0.3), (0.7, 0.7)))


def spiral() -> Stream:
    """The points (cos 8 ln t, sin 8 ln t), for k = 2. Nothing in it is random."""
    return _Spiral()


def mnist(order: str = "shuffle") -> Stream:
    """The 10,000 MNIST test images, with pixels in [0, 1].

    `order` is "shuffle", "given" (the file's), or "sorted", which sorts a shuffle by digit.

    >>> import online_clustering as oc
    >>> oc.streams.mnist("sorted").sample(horizon=100, seed=0).shape
    (100, 784)
    """
    return _Mnist(False, order)


def mnist_70k(order: str = "shuffle") -> Stream:
    """All 70,000 images, from the folder in ONLINE_CLUSTERING_MNIST or else downloaded once.

    `order` is as in `mnist`.
    """
    return _Mnist(True, order)


def drift(period: float = 30_000) -> Stream:
    """WellSepGMM3, turning about the middle of the unit square once in `period` rounds.

    >>> import online_clustering as oc
    >>> oc.streams.drift(period=1_000).sample(horizon=500).shape
    (500, 2)
    """
    return _Gaussians("drift", WELL_SEPARATED, positive("period", period))


def mnist_drift() -> Stream:
    """The MNIST test images, in an order in which digits come and go: about three at a time."""
    return _MnistDrift()


def digits() -> Stream:
    """scikit-learn's 1,797 digits of 8 x 8 pixels, shuffled, with pixels in [0, 1]."""
    from sklearn.datasets import load_digits

    stream = Rows("digits", load_digits().data / 16, "shuffle")
    stream.box, stream.k, stream.variance_floor = Box(np.zeros(64), np.ones(64)), 10, 1e-2
    stream.holds_images = True
    return stream
