"""The default variance floor: the least variance that a mixture's component may have in a column.

Without a floor, a component that sits on one value has an infinite likelihood. Each column gets its
own floor, which scales with its units. `column_floor` is the rule, and `FloorSample` applies it to
a stream whose rows are not kept.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from .checks import Floats
from .numerics.jit import lean_kernel

BITS = 44  # Numbers that agree in so many binary digits (13 decimal ones) differ only by rounding.
LEAST_SHARE = 1e-90  # A floor is at least this share of the squared range, so losses stay finite.
FAR = 1e50  # A row that lies so many of a floor's deviations away must raise that floor first.
SAMPLE = 512  # A stream's floors are measured on at most so many of its rows.
BATCH = 256  # At most so many rows wait to be drawn into that sample.
GOLDEN = (math.sqrt(5) - 1) / 2  # Its multiples, modulo 1, stand in for uniform random numbers.


def rounded(values: Floats) -> Floats:
    """The values without their last binary digits, so that 0.1 + 0.2 equals 0.3."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(fractions * 2.0**BITS), exponents - BITS)


def column_floor(column: Floats) -> float:
    """The greater of step² / 2π and (width / 8)², or 0 if the column is constant.

    The step is the median distance from a row to the nearest other value. It gives no value of a
    flag or a count a probability above 1, so sitting on one value gains a component nothing. The
    width is the median of the positive spans of a twentieth of the sorted rows. It measures how
    wide the clusters are, however far apart they lie. Both are medians, which ignore an outlier.
    """
    ranked = np.sort(rounded(column))
    if ranked[0] == ranked[-1]:
        return 0.0
    padded = np.concatenate([[-np.inf], ranked, [np.inf]])
    below = padded[ranked.searchsorted(ranked, "left")]
    above = padded[ranked.searchsorted(ranked, "right") + 1]
    step = _low_median(np.minimum(ranked - below, above - ranked))
    rows = max(len(ranked) // 20, 1)
    spans = ranked[rows:] - ranked[:-rows]
    return max(step**2 / (2 * math.pi), (_low_median(spans[spans > 0]) / 8) ** 2)


def _low_median(values: Floats) -> float:
    return np.sort(values).item((len(values) - 1) // 2)


def usable_floors(measured: Floats, row: Floats, sides: Floats, is_spherical: bool) -> Floats:
    """Positive floors, from those `measured` on columns with this typical row and these ranges.

    A constant column, measured as 0, costs every model the same. It gets scikit-learn's 1e-6, or
    that share of its square if that is less. A far smaller floor would let a new value in that
    column drown all others. A spherical mixture has one floor, the median of the columns' own.
    """
    size = np.where(row, abs(row), 1.0)
    constant = np.maximum(1e-3 * np.minimum(size, 1), size * 2.0**-BITS) ** 2
    floors = np.where(is_varying := measured > 0, measured, constant)
    if is_spherical:
        floors[:] = _low_median(floors[is_varying] if is_varying.any() else floors)
        sides = sides.max()
    return np.maximum(np.maximum(floors, LEAST_SHARE * sides**2), 1e-300)


class FloorSample(NamedTuple):
    """The floors of a stream, and a bounded sample of its raw rows to measure them on.

    Show it the coming rows with `covers` before learning them. If that returns 0, go on with
    `revised`. Both take `rounds`, the number of rows of positive weight that have been learnt, so
    showing a row twice does no harm. Only `waiting` is ever written to, so copies may share the
    rest. The fields' names are part of the estimators' stored format.
    """

    floors: Floats  # (d,) These are the floors in force.
    measured: Floats  # (d,) Each column's last `column_floor` is 0 only if it has never varied.
    bounds: Floats  # (2, d) The floors will do for the rows between these two.
    sides: Floats  # (d,) The columns' ranges include the rows that the sample has dropped.
    rows: Floats  # (n, d) The sample holds the rows of the highest priority.
    priorities: Floats  # (n,) A priority is log2 of a faded weight over a uniform number.
    waiting: Floats  # (m, d + 1) The rows from round `start` on wait here, each with its weight.
    start: int
    staleness: float  # The stream's relative growth plus its half-lives, since the last measuring.
    half_life: float
    is_spherical: bool

    @classmethod
    def begun(cls, first: Floats, half_life: float | None, is_spherical: bool) -> Self:
        """The sample of a stream that is about to begin with the row `first`."""
        zeros, waiting = np.zeros(len(first)), np.zeros((0, len(first) + 1))
        arrays = zeros, zeros, zeros, zeros, waiting[:, 1:], zeros[:0], waiting
        return cls(*arrays, 0, 0.0, half_life or math.inf, is_spherical).revised(first, 0)

    def resumed(
        self, floors: Floats, row: Floats, is_varying: np.ndarray, points: Floats, rounds: int
    ) -> Self:
        """An empty sample for a stream that has reached these floors, which stand until due."""
        return self._replace(
            floors=floors,
            measured=floors * is_varying,
            bounds=_bounds(row, floors, is_varying),
            sides=np.ptp(points, axis=0),
            waiting=np.zeros((BATCH, len(row) + 1)),
            start=rounds,
        )

    def covers(self, X: Floats, weights: Floats, rounds: int) -> int:
        """Note the first rows of X, for as long as the floors will do, and return how many."""
        return _note(X, weights, self.bounds, self.waiting, rounds - self.start)

    def revised(self, x: Floats, rounds: int) -> Self:
        """A sample that covers the coming row x. Its `floors` is the same object if they stand.

        All floors are measured anew once the stream has grown by about a third, or a quarter of a
        half-life has passed. A constant column is measured as soon as it varies.
        """
        new = self.waiting[: rounds - self.start]
        half_lives = np.minimum(new[:, -1] / self.half_life, 20)  # By then the past is forgotten.
        faded = float(half_lives.sum())
        uniform = np.arange(self.start + 1, rounds + 1) * GOLDEN % 1
        priorities = np.log2(new[:, -1]) - np.log2(uniform) + half_lives.cumsum()
        priorities = np.concatenate([self.priorities, priorities]) - faded
        kept = priorities.argsort(kind="stable")[-SAMPLE:]
        rows = np.concatenate([self.rows, new[:, :-1], [x]])
        ranges = np.ptp(rows.T.copy(), axis=1)
        sample = self._replace(
            sides=np.maximum(self.sides * 2 ** (-faded / 2), ranges),
            rows=rows[kept],
            priorities=priorities[kept],
            waiting=np.zeros((min(1 + rounds // 3, BATCH), len(x) + 1)),
            start=rounds,
            staleness=self.staleness + len(new) / max(rounds, 1) + faded,
        )
        is_due = sample.staleness > 0.25
        if rounds and not is_due and sample.covers(x[None], np.ones(1), rounds):
            return sample
        measured = self.measured.copy()
        for c in np.flatnonzero((ranges > 0) & (is_due | (measured == 0))):
            measured[c] = column_floor(rows[:, c]) or measured[c]
        floors = usable_floors(measured, x, sample.sides, self.is_spherical)
        return sample._replace(
            floors=floors,
            measured=measured,
            bounds=_bounds(x, floors, measured > 0),
            staleness=0.0 if is_due else sample.staleness,
        )


def _bounds(row: Floats, floors: Floats, is_varying: np.ndarray) -> Floats:
    """The least and greatest values that the floors will do for: a constant must stay constant."""
    reach = np.where(is_varying, FAR * np.sqrt(floors), abs(row) * 2.0 ** (2 - BITS))
    return np.array([row - reach, row + reach])


@lean_kernel
def _note(X: Floats, weights: Floats, bounds: Floats, waiting: Floats, place: int) -> int:
    """Copy rows to `waiting[place:]` until it is full or one is out of bounds. Returns how many."""
    for t in range(len(X)):
        if weights[t] == 0:
            continue
        if place == len(waiting):
            return t
        for c in range(X.shape[1]):
            if not bounds[0, c] <= X[t, c] <= bounds[1, c]:
                return t
            waiting[place, c] = X[t, c]
        waiting[place, -1] = weights[t]
        place += 1
    return len(X)
