"""The default variance floor: one for each column, which scales with that column's units."""

import copy
from typing import Any, Self

import numpy as np

from .checks import Floats
from .search.families import MixtureFamily
from .search.summary import SummaryTracker

SHARE = 1e-3  # of a column's squared spread
LEAST_SHARE = 1e-90  # of its squared range, so that squared distances over the floor stay finite
ROUNDING = 1e-11  # of a column's size: one that varies less is constant
FAR = 1e50  # standard deviations at the floor, beyond which a row must raise it first
SAMPLE = 1024  # points that a stream's floor is taken from ...
GROWTH = 0.5  # ... whenever t has grown by this share


def spreads(X: Floats, blur: Floats | float = 0.0) -> Floats:
    """Each column's median distance from its median, among the rows further from it than `blur`.

    So one far outlier does not swell it, and only a constant column has none.
    """
    gaps = abs(X - (middle := np.median(X, axis=0)))
    gaps *= (gaps > blur) & (gaps.max(axis=0) > ROUNDING * abs(middle))
    gaps.sort(axis=0)
    return gaps[len(X) - 1 - np.count_nonzero(gaps, axis=0) // 2, np.arange(X.shape[1])]


def floors_of(spread: Floats, middle: Floats, sides: Floats, is_spherical: bool) -> Floats:
    """For columns of these spreads, places and ranges. A constant one costs every model the same,
    so its floor need only drown its rounding."""
    is_varying = spread > 0
    spread = np.where(is_varying, spread, np.where(middle, abs(middle), 1.0))
    if is_spherical:
        ranked = np.sort(spread[is_varying] if is_varying.any() else spread)
        spread, sides = np.full_like(spread, ranked[(len(ranked) - 1) // 2]), sides.max()
    return np.maximum(np.maximum(SHARE * spread**2, LEAST_SHARE * sides**2), 1e-300)


class FloorTracker(SummaryTracker):
    """It finds its floor as the rows come."""

    family: MixtureFamily
    pool: Any
    middle: Floats  # a typical row
    spread: Floats  # 0 while a column has been constant

    def in_scale(self, X: Floats, weights: Floats) -> int:
        """How many of the first rows the floor will do for."""
        is_set = self.spread.any() if self.family.rules.spherical else self.spread > 0
        far = FAR * np.sqrt(self.family.rules.floors)
        is_out = abs(X - self.middle) > np.where(is_set, far, ROUNDING * abs(self.middle))
        return int(np.append(is_out.any(axis=1) & (weights[: len(X)] > 0), True).argmax())

    def stretched(self, x: Floats) -> Self:
        """A copy whose floor will do for x."""
        twin, gaps = copy.copy(self), abs(x - self.middle)
        twin.spread = np.where(
            self.spread > 0, self.spread, gaps * (gaps > ROUNDING * abs(self.middle))
        )
        twin._set_floors(gaps)
        SummaryTracker.restart(twin)
        return twin

    def restart(self) -> None:
        atoms, ledger = self.atoms, self.ledger
        if atoms.few or atoms.rounds >= ledger["floor_due"]:
            ledger["floor_due"] = atoms.rounds + GROWTH * self.age
            points, counts, variances = atoms.arrays
            rows = np.arange(atoms.n)
            if not atoms.few:  # by weight, since a summary keeps every outlier
                ends = counts.cumsum()
                rows = ends.searchsorted((np.arange(SAMPLE) + 0.5) / SAMPLE * ends[-1])
            blur: Floats | float = 0.0
            if atoms.is_summary:  # merging moves a row off the median by less than this
                own = variances[:, :: points.shape[1] + 1] if self.family.is_full else variances
                blur = np.sqrt(own[rows] + np.average(own, axis=0, weights=counts))
            spread = spreads(points[rows], blur)
            self.middle = np.median(points[rows], axis=0)
            self.spread = np.where(spread > 0, spread, self.spread)
            self._set_floors(0 * spread)
        super().restart()

    def _set_floors(self, gaps: Floats) -> None:
        atoms, rules = self.atoms, self.family.rules
        sides = np.maximum(gaps, abs(atoms.points - self.middle).max(axis=0))
        floors = floors_of(self.spread, self.middle, sides, rules.spherical)
        self.family = self.family.with_floors(floors)
        self.pool = self.family.rebuilt(self.pool, atoms, np.arange(atoms.n))
