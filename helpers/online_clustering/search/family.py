"""What the search needs to know of a kind of model, and the pools in which it holds them."""

import math
from abc import ABC, abstractmethod
from copy import copy
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from ..checks import Floats, Ints
from ..models import Clustering
from . import em, hartigan
from .points import Points

CALL_WORK = 10**7  # One call takes in rows for so many steps a member, so that Ctrl-C gets through.
MOST_ROWS = 4096  # One call takes in at most so many rows, since it writes down all their losses.

# A pool is a named tuple of arrays, each with a row for every member.
Pool = hartigan.Partitions | em.Fits
P = TypeVar("P", hartigan.Partitions, em.Fits)
AnyPool = TypeVar("AnyPool", bound=Pool)


class Effort(NamedTuple):
    """How hard a search works."""

    size: int  # The pool keeps so many members.
    growth: float  # A scheduled refit comes whenever t has grown by this share.
    restarts: float  # It tries so many restarts, on average.
    tolerance: float  # A step that gains less ends a descent. The family's `descend` has the unit.
    steps: int  # A descent takes at most so many.
    thorough_restarts: float = 0.0  # Ten times a decade, it tries up to so many resplits.

    def times(self, factor: float) -> "Effort":
        """The effort with `factor` times as many restarts of both kinds."""
        thorough = factor * self.thorough_restarts
        return self._replace(restarts=factor * self.restarts, thorough_restarts=thorough)


class Family(ABC, Generic[P]):
    """One kind of model with k clusters, whose pools have the type P."""

    k: int
    units: Floats  # Divided by these, the columns weigh fairly in a distance.
    moments: int  # So many numbers describe the shape of a merged point.
    stride: int  # One compiled call takes in so many rows.
    least_loss: float  # The pool's losses and costs leave this out of every round.
    rules: em.Rules | None = None
    is_mixture: bool
    is_full = False  # It has full covariances.
    most_added = math.inf  # A pool under attack may grow by so many members.

    effort: Effort  # This is what a learner can afford.
    thorough: Effort  # This is the comparator's, which chooses its own numbers of restarts.
    patience: float  # A restart is given up if so many more steps like its last would not do.
    small: int  # Clusters of so few points have many local optima, and get twice the restarts.
    # At each round, the comparator tries the cube root of `restart_budget` / (n k d) restarts. It
    # tries at least three, and at most k / 2 + `useful_restarts`.
    restart_budget: float
    useful_restarts = 3

    @abstractmethod
    def start(self, points: Points, labels: Ints) -> P:
        """A pool of the one solution that has these labels."""

    @abstractmethod
    def resume(self, pool: P, m: int, points: Points) -> P:
        """Member m as a pool of one, for a longer or shorter prefix of the same stream."""

    @abstractmethod
    def moved(self, pool: P, points: Points, rows: Ints) -> P:
        """The pool on points that have grown from its points `rows`, or have new weights."""

    @abstractmethod
    def model(self, pool: P, members: int | Ints, origin: Floats | float) -> Clustering:
        """One member as a model, or several as a stack."""

    def with_k(self, k: int) -> Self:
        family = copy(self)
        family.k = k
        return family

    def in_units(self, X: Floats) -> Floats:
        """The points divided by `units`."""
        return X

    def is_solvable(self, n: int) -> bool:
        """Whether the very best solution on n points can be worked out."""
        return self.k == 1

    def solve(self, points: Points, bound: float) -> Ints | None:
        """The labels of the very best solution, if they can be found and it beats `bound`."""
        return None

    def best_outside(self, pool: P, points: Points) -> float:
        """A lower bound on the cost of every solution that is not in a pool which holds the best.

        Costs only rise with new rows, so the leader stays exact until its cost passes this one.
        """
        return math.inf


def rows_of(pool: AnyPool, members: Ints | list[int]) -> AnyPool:
    """A copy of some members."""
    return tuple.__new__(type(pool), [array.take(members, 0) for array in pool])


def joined(*pools: AnyPool) -> AnyPool:
    return tuple.__new__(type(pools[0]), map(np.concatenate, zip(*pools, strict=True)))


def with_capacity(pool: AnyPool, capacity: int) -> AnyPool:
    """The pool with so many columns in the arrays that have one for each point."""
    names = {"labels", "rivals"}.intersection(pool._fields)
    arrays = {name: padded(getattr(pool, name), capacity) for name in names}
    return tuple.__new__(type(pool), (pool._asdict() | arrays).values())


def padded(labels: np.ndarray, capacity: int) -> np.ndarray:
    """Rows of labels, cut to `capacity` or filled up with -1 for the points to come."""
    rows = np.full((len(labels), capacity), -1, np.int16)
    rows[:, : labels.shape[1]] = labels[:, :capacity]
    return rows
