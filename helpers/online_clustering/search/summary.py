"""A tracker that keeps a summary of the past in place of the past: bounded, fading, or both."""

import math

import numpy as np

from ..checks import Floats, InputError, Ints, positive, whole
from ..numerics.distances import Labels, nearest
from ..numerics.jit import kernel
from . import merging, starts
from .family import Effort, Family
from .points import Points, Weighted
from .pool import Membership
from .rounds import FORGOTTEN, Index
from .schedule import has_moved
from .tracker import Tracker

KEPT = 0.85  # Merging leaves this share of a full memory, so that the pool is seldom rebuilt.
IDLE = 0.01  # A scheduled refit is idle if it gains less than this share of the slope.
MAX_IDLE = 4  # Each idle refit doubles the wait for the next, at most so many times in a row.
BUSY = 3  # While refits do gain they try so many times the restarts, which a summary makes cheap.
CELL = 128  # Each point looks for its partner in a merge among about so many.
LEAST_AGE = 200  # However short the half-life, the schedule runs as if so many rounds counted.


def checked_limits(memory: object, half_life: object) -> tuple[int | None, float | None]:
    return (
        None if memory is None else whole("memory", memory),
        None if half_life is None else positive("half_life", half_life),
    )


class SummaryTracker(Tracker):
    """It keeps at most `memory` weighted points, whose weights halve in `half_life` rounds.

    Once the memory has been full, most rows join their nearest point at once. The farthest become
    points of their own, at a rate that fills the memory again by the next scheduled refit.
    """

    def __init__(
        self,
        family: Family,
        origin: Floats,
        rng: np.random.Generator,
        effort: Effort,
        memory: int | None,
        half_life: float | None,
    ) -> None:
        if memory is not None and memory < family.k:
            raise InputError(f"memory = {memory} cannot hold k = {family.k} clusters: raise it")
        super().__init__(family, origin, rng, effort)
        self.memory = memory or math.inf
        self.forgetting.half_life = half_life or math.inf

    @property
    def age(self) -> float:
        rounds = self.points.count.rounds
        return max(rounds - self.forgetting.forgotten_rounds, min(rounds, LEAST_AGE))

    def scheduled_refit(self, restarts: int, membership: Membership | None = None) -> None:
        state, before = self.merging, self.least_cost
        is_busy = state.squared_radius and self.age > self.memory and not state.idle_refits
        super().scheduled_refit(BUSY * restarts if is_busy else restarts, membership)
        is_idle = state.squared_radius and before - self.least_cost <= IDLE * self.schedule.slope
        state.idle_refits = min(state.idle_refits + 1, MAX_IDLE) if is_idle else 0

    def renew_reference(self) -> None:
        if self._is_crowded:
            self._condense()
        super().renew_reference()
        if self.merging.squared_radius:
            self._index_points()

    def prepare(self, is_refitted: bool) -> None:
        super().prepare(is_refitted)
        self.schedule.stop_size = min(self.schedule.stop_size, self.memory + 1)

    def _plan(self, cost: float) -> None:
        super()._plan(cost)
        if self.merging.idle_refits == MAX_IDLE and not has_moved(self.schedule, cost):
            self.schedule.next_triggered = math.inf  # Over so long a wait, chance looks like order.

    def _is_scheduled(self) -> bool:
        return self._is_crowded or super()._is_scheduled()

    @property
    def _wait(self) -> int:
        return self._period << self.merging.idle_refits

    @property
    def _is_crowded(self) -> bool:
        return self.points.count.points > self.memory or self.forgetting.half_lives >= 1

    def _index_points(self) -> None:
        X, labels = self.points.X, self.reference.labels[0]
        self.index = _indexed(X, labels, self.family.k, self.family.units)
        spare = (1 - KEPT) * self.memory
        self.merging.new_share = min(spare / self._wait, 1)
        self.merging.rate = 1 / (2 + spare)

    def _condense(self) -> None:
        """Scale the weights back, drop what is forgotten, and merge what does not fit."""
        state, count, (X, weights, variances) = (
            self.forgetting,
            self.points.count,
            self.points.arrays,
        )
        factor = 2**-state.half_lives
        state.half_lives = 0.0
        state.forgotten_rounds += (1 - factor) * (count.rounds - state.forgotten_rounds)
        self.schedule.slope *= factor
        least = FORGOTTEN * weights.sum() / self.age if factor < 1 else 0
        (rows,) = (weights > least).nonzero()
        if not len(variances):
            variances = np.zeros((len(X), self.family.moments))
        kept = _taken(Weighted(X, factor * weights, variances), rows)
        if len(rows) > self.memory:
            kept, left = self._merged(kept)
            rows = rows[left]
        points = Points.of(*kept)
        points.count.rounds, points.count.rows = count.rounds, count.rows
        self.move_to(points, rows)

    def _merged(self, points: Weighted) -> tuple[Weighted, Ints]:
        """The points after the cheapest merges, and the places that those came from.

        To save work, only points of one random cell merge. The leader's clusters would not do as
        cells: its cost would stay while every rival's rose, and it would never be overtaken.
        """
        family, n = self.family, len(points.X)
        X, cells = family.in_units(points.X), 1 + n // CELL
        labels = nearest(X, starts.seeds(X, points.weights, cells, self.generator))
        index = _indexed(points.X, labels.astype(np.int16), cells, family.units)
        points, sizes = _taken(points, index.points), np.diff(index.starts)
        ranges = index.starts[:-1].repeat(sizes), index.starts[1:].repeat(sizes)
        merges = n - max(math.ceil(KEPT * self.memory), family.k)
        bridged = merging.merge(points, index.columns, index.metric, *ranges, merges)
        # The radius within which rows join a point begins at the distance of the last merge.
        self.merging.squared_radius = self.merging.squared_radius or bridged
        (left,) = points.weights.nonzero()
        return _taken(points, left), index.points[left]


def _taken(points: Weighted, rows: Ints) -> Weighted:
    return Weighted(*[array.take(rows, 0) for array in points])


def _indexed(X: Floats, labels: Labels, k: int, units: Floats) -> Index:
    index = Index(
        np.empty(len(X), np.int64), np.empty(X.shape[::-1]), np.zeros(k + 1, np.int64), units**-2
    )
    _sort_by_label(X, labels, index.points, index.columns, index.starts)
    return index


@kernel
def _sort_by_label(X: Floats, labels: Labels, order: Ints, columns: Floats, starts: Ints) -> None:
    """A counting sort, which fills the first three arrays of an `Index`."""
    for i in range(len(X)):
        starts[labels[i] + 1] += 1
    for j in range(1, len(starts)):
        starts[j] += starts[j - 1]
    free = starts.copy()
    for i in range(len(X)):
        place = free[labels[i]]
        free[labels[i]], order[place] = place + 1, i
        for c in range(X.shape[1]):
            columns[c, place] = X[i, c]
