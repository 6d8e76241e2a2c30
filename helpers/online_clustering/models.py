"""What a learner can play. Each model is immutable and knows its loss."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .checks import Floats, InputError, Ints, adds_to_one, unmasked
from .numerics import spectra
from .numerics.densities import log_sums
from .numerics.distances import least_distances, nearest, squared_distances

LOG_2PI = math.log(2 * math.pi)


class Model(ABC):
    """What is played in one round: a clustering, a lottery over clusterings, or a box."""

    @abstractmethod
    def loss(self, X: ArrayLike) -> Floats:
        """What each row of `X` would cost."""

    def likeliest(self, count: int) -> list[tuple["Clustering", float]]:
        """Up to `count` of the clusterings that it may draw, with their chances, greatest first."""
        return []

    def chance(self, test: Callable[["Clustering"], ArrayLike]) -> float:
        """The chance that it draws a clustering which passes `test`. `test` must take stacks."""
        return 0.0

    def _freeze(self, **arrays: ArrayLike) -> None:
        for name, values in arrays.items():
            unmasked(values)
            try:
                array = np.array(values, dtype=np.float64, order="C")
            except (TypeError, ValueError):
                raise InputError(
                    f"{name} must be an array of numbers, not {values!r:.60}"
                ) from None
            array.setflags(write=False)
            object.__setattr__(self, name, array)


def _rows(X: ArrayLike, d: int) -> Floats:
    rows = np.asarray(X if type(X) is np.ndarray else unmasked(X), dtype=np.float64)
    if rows.ndim < 2 and d in (1, rows.size):
        rows = rows.reshape(-1, d)
    if rows.ndim != 2 or rows.shape[1] != d:
        raise InputError(f"the model has {d} columns, but the points have the shape {rows.shape}")
    return rows if rows.flags.carray else np.array(rows, order="C")


@dataclass(frozen=True, eq=False, init=False)
class Box(Model):
    """What a learner knows in advance: every point lies between the corners `lower` and `upper`.

    As a model it is the uniform density, which mixtures play in their opening rounds.

    >>> import online_clustering as oc
    >>> oc.Box([0, 0], [2, 1]).sides
    array([2., 1.])
    """

    lower: Floats
    upper: Floats

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        self._freeze(lower=np.atleast_1d(lower), upper=np.atleast_1d(upper))
        is_paired = self.lower.ndim == 1 and self.lower.shape == self.upper.shape
        if not (is_paired and np.isfinite(self.sides).all() and self.sides.min() >= 0):
            raise InputError("a box needs two finite corners of one length, with lower <= upper")

    @property
    def sides(self) -> Floats:
        return self.upper - self.lower

    @property
    def origin(self) -> Floats:
        """The box's point nearest to zero: measuring from it sheds an offset and loses no digit."""
        return np.clip(0.0, self.lower, self.upper)

    def holds(self, X: Floats) -> bool:
        return not np.count_nonzero(~((self.lower <= X) & (self.upper >= X)))

    def loss(self, X: ArrayLike) -> Floats:
        return np.full(len(_rows(X, len(self.lower))), np.log(self.sides).sum())


@dataclass(frozen=True, eq=False, init=False)
class Clustering(Model):
    """k clusters, held in arrays. With one more leading axis on each array it is a stack of
    clusterings, with a column of losses for each. That keeps a lottery over thousands cheap."""

    @property
    @abstractmethod
    def locations(self) -> Floats:
        """Where the clusters are, as (k, d)."""

    @abstractmethod
    def labels(self, X: ArrayLike) -> Ints: ...

    def outlines(self, plane: Floats | None = None) -> list[Floats]:
        """For drawing: each cluster's covariance, if it has one, along the rows of `plane`."""
        return []

    def arrays(self) -> list[Floats]:
        return [getattr(self, field.name) for field in fields(self)]

    def take(self, index: int | Ints) -> Self:
        """The members of a stack at `index`, or else those clusters."""
        return type(self)(*(array[index] for array in self.arrays()))

    def likeliest(self, count: int) -> list[tuple["Clustering", float]]:
        return [(self, 1.0)]

    def chance(self, test: Callable[["Clustering"], ArrayLike]) -> float:
        return float(np.asarray(test(self)))


@dataclass(frozen=True, eq=False, init=False)
class Centres(Clustering):
    """A k-means model: the array `centres`, of shape (k, d).

    >>> import online_clustering as oc
    >>> oc.Centres([[0, 0], [4, 0]]).loss([[1, 0], [4, 3]])
    array([1., 9.])
    """

    centres: Floats

    def __init__(self, centres: ArrayLike) -> None:
        self._freeze(centres=centres)
        if self.centres.ndim not in (2, 3) or not self.centres.size:
            raise InputError(f"centres must have the shape (k, d), not {self.centres.shape}")

    @property
    def locations(self) -> Floats:
        return self.centres

    def loss(self, X: ArrayLike) -> Floats:
        """The squared distance from each row of `X` to its nearest centre."""
        *stack, k, d = self.centres.shape
        losses = least_distances(_rows(X, d), self.centres.reshape(-1, d).copy(), k)
        return losses.T.reshape(-1, *stack)

    def labels(self, X: ArrayLike) -> Ints:
        """The nearest centre to each row of `X`."""
        return nearest(_rows(X, self.centres.shape[-1]), self.centres.copy())


@dataclass(frozen=True, eq=False, init=False)
class Mixture(Clustering):
    """Gaussians with `weights` (k,) and `means` (k, d). The shape of `variances` is (k,) if they
    are spherical, (k, d) if diagonal, and (k, d, d) if full.

    >>> import online_clustering as oc
    >>> oc.Mixture([1.0], [[0.0]], [1.0]).loss([[0.0]]).round(4)
    array([0.9189])
    """

    weights: Floats
    means: Floats
    variances: Floats

    def __init__(self, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> None:
        self._freeze(weights=weights, means=means, variances=variances)
        shapes = self.weights.shape, self.means.shape, self.variances.shape
        forms = *shapes[:2], (*shapes[1], *shapes[1][-1:])
        is_paired = shapes[0] == shapes[1][:-1] and shapes[2] in forms
        if not (is_paired and self.means.ndim in (2, 3) and self.means.size):
            raise InputError(
                "a mixture needs weights (k,), means (k, d) and variances (k,), (k, d) or "
                f"(k, d, d), not the shapes {shapes}"
            )
        if shapes[2] == shapes[0]:
            self._freeze(variances=np.broadcast_to(self.variances[..., None], shapes[1]))

    @property
    def locations(self) -> Floats:
        return self.means

    @property
    def is_full(self) -> bool:
        return self.variances.ndim > self.means.ndim

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        """For full covariances: matrices that whiten deviations, and the log determinants."""
        own = self.variances.diagonal(0, -2, -1)
        if np.isfinite(self.variances).all() and own.min() > 0:
            correlations = spectra.relative(self.variances, own)  # Units could cost all digits.
            variances, axes = np.linalg.eigh(correlations)
            if variances.min() > 0 and abs(correlations - correlations.mT).max() <= 1e-6:
                whitening = axes / np.sqrt(variances)[..., None, :] / np.sqrt(own)[..., None]
                return whitening, (np.log(variances) + np.log(own)).sum(-1)
        raise InputError("covariances must be finite and symmetric, with every eigenvalue above 0")

    def outlines(self, plane: Floats | None = None) -> list[Floats]:
        plane = np.eye(2, self.means.shape[1])[: self.means.shape[1]] if plane is None else plane
        return [(plane @ v if self.is_full else plane * v) @ plane.T for v in self.variances]

    def log_densities(self, X: ArrayLike) -> Floats:
        """(n, k): the log of each component's weight times its density, for each row of `X`."""
        d = self.means.shape[-1]
        log_volume = self._whitening[1] if self.is_full else np.log(self.variances).sum(-1)
        with np.errstate(divide="ignore"):  # A component may have no weight.
            log_peak = (np.log(self.weights) - (log_volume + d * LOG_2PI) / 2).ravel()
        X, means = _rows(X, d), self.means.reshape(-1, d)
        if self.is_full:
            scores = spectra.distances(X, means, self._whitening[0].reshape(-1, d, d))
        else:
            scores = squared_distances(X, means.copy(), 1 / self.variances.reshape(-1, d))
        scores *= -0.5
        scores += log_peak
        return scores.reshape(-1, *self.weights.shape)

    def labels(self, X: ArrayLike) -> Ints:
        """The likeliest component for each row of `X`."""
        return self.log_densities(X).argmax(axis=-1)

    def responsibilities(self, X: ArrayLike) -> Floats:
        """(n, k): the chance that each row of `X` comes from each component."""
        scores = np.maximum(self.log_densities(X), np.finfo(float).min)
        with np.errstate(under="ignore"):
            odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
            return odds / odds.sum(axis=-1, keepdims=True)

    def loss(self, X: ArrayLike) -> Floats:
        """The negative log density of each row of `X`, in nats."""
        rows = _rows(X, self.means.shape[-1])
        size = 16 + 2**15 // self.weights.size  # Blocks keep any array from being (n, k).
        *stack, k = self.weights.shape
        losses = np.empty((self.weights.size // k, len(rows)))
        for i in range(0, len(rows), size):
            scores = self.log_densities(rows[i : i + size]).reshape(-1, len(losses), k)
            losses[:, i : i + size] = log_sums(np.ascontiguousarray(scores.transpose(1, 2, 0)))
        return -losses.T.reshape(-1, *stack)


@dataclass(frozen=True, eq=False, init=False)
class Lottery(Model):
    """A randomised choice among `models` of one shape, with these `probabilities`.

    It pays their expected loss.

    >>> import online_clustering as oc
    >>> oc.Lottery([oc.Centres([[0.0]]), oc.Centres([[2.0]])], [0.5, 0.5]).loss([[1.0]])
    array([1.])
    """

    stack: Clustering
    probabilities: Floats

    def __init__(
        self, models: Sequence[Clustering | ArrayLike] | Clustering, probabilities: ArrayLike
    ) -> None:
        stack = models if isinstance(models, Clustering) else _stacked(models)
        object.__setattr__(self, "stack", stack)
        self._freeze(probabilities=probabilities)
        p = self.probabilities
        if p.shape != stack.locations.shape[:-2] or not adds_to_one(p):
            raise InputError("a lottery needs one probability per model, adding up to 1")

    @property
    def models(self) -> list[Clustering]:
        return [self.stack.take(m) for m in range(len(self.probabilities))]

    def loss(self, X: ArrayLike) -> Floats:
        losses = self.stack.loss(X)
        losses[:, self.probabilities == 0] = 0  # Such a member's loss may be infinite.
        return losses @ self.probabilities

    def likeliest(self, count: int) -> list[tuple[Clustering, float]]:
        order = (-self.probabilities).argsort(kind="stable")[:count]
        return [(self.stack.take(m), self.probabilities[m]) for m in order]

    def chance(self, test: Callable[[Clustering], ArrayLike]) -> float:
        return float(np.asarray(test(self.stack)) @ self.probabilities)


def _stacked(models: Sequence[Clustering | ArrayLike]) -> Clustering:
    members = [m if isinstance(m, Clustering) else Centres(m) for m in models]
    if len({(type(m), *map(np.shape, m.arrays())) for m in members}) != 1:
        raise InputError("a lottery needs at least one model, and all of one kind and shape")
    return type(members[0])(*zip(*(m.arrays() for m in members), strict=True))


def as_box(box: object) -> Box:
    """A box, from a box or a pair of corners."""
    if isinstance(box, tuple | list) and len(box) == 2:
        return Box(*box)
    if not isinstance(box, Box):
        raise InputError(f"box must be oc.Box(lower, upper) or (lower, upper), not {box!r:.60}")
    return box
