"""Moves that suit mixtures: drop one component and split another, or reseed a few neighbours."""

from collections.abc import Callable

import numpy as np

from ..checks import Floats, Ints
from ..models import Mixture
from ..numerics.distances import nearest
from .mixture_descent import LEAST_COLUMNS
from .points import Points
from .starts import draw, generator_from, seeds

SCORES = 2**18  # So many log densities are held at a time.
BY_COLUMN = 0.2  # This share of the cuts takes a stripe of one column.
BY_RADIUS = 0.1  # This share takes a ball, and the others cut across a line.
MERGES = 0.15  # This share of the moves splits the component that the dropped one joined.
GREED = 0.5  # With this chance the best known cut is used, and failing that the next, and so on.
RESEEDS = 0.6  # This share of the moves starts a whole neighbourhood of components afresh.
NEIGHBOURS = 2, 10  # That has at least, and fewer than, so many components besides the first.
CLUMPS = 0.7  # Among few columns, this share of the moves gives a component to a chance clump.
LARGEST_CLUMP = 0.2  # Such a clump has at most this share of the points.
SAME_GAP = 1e-6  # On a grid, rounding must not choose among equally near points.
# Trying cuts may take about a third of a restart's time, which is so many EM steps of n k d units.
CUTS_MAY_COST = 3
CUT_COST = 100  # A cut takes so many steps over k^2, as it has 2 components and n / k points.
CUT_OVERHEAD = 1e6  # Its Python takes as long as so many units.

Trial = Callable[[Points, Ints], tuple[float, Ints]]  # It gives a fitted cut's gain and sides.


class Resplitter:
    """Proposes labels near one fit, and remembers the best cut found for each component."""

    def __init__(self, model: Mixture, points: Points, scaled: Floats, trial: Trial) -> None:
        k = len(model.weights)
        parts = []
        for first in range(0, points.n, size := 1 + SCORES // k):
            scores = model.log_densities(points.X[first : first + size])
            rows = np.arange(len(scores))
            homes = scores.argmax(axis=1)
            best = scores[rows, homes]
            scores[rows, homes] = -np.inf
            rivals = scores.argmax(axis=1)
            parts.append((homes, rivals, np.logaddexp(0, best - scores[rows, rivals]), best))
        self.homes, self.rivals, missed, self.scores = map(np.concatenate, zip(*parts, strict=True))
        self.least_missed = np.bincount(self.homes, points.weights * missed, k).argsort(
            kind="stable"
        )
        self.points = points
        self.scaled = scaled  # These are the points in the family's units.
        self.trial = trial
        self.cuts: dict[
            int, tuple[float, Ints]
        ] = {}  # Each has its gain, and the points that leave.
        work = points.X.size * k
        self.tries = int(CUTS_MAY_COST * work / (CUT_COST * work / k**2 + CUT_OVERHEAD))

    def propose(self, rng: np.random.Generator) -> Ints:
        is_clump = self.points.X.shape[1] < LEAST_COLUMNS and rng.random() < CLUMPS
        if not is_clump and rng.random() < RESEEDS:
            return self._reseeded(rng)
        # Any component may go, but mostly one that would be little missed.
        freed = int(self.least_missed[int(len(self.least_missed) * rng.random() ** 2)])
        is_orphan = self.homes == freed
        labels = np.where(is_orphan, self.rivals, self.homes)
        if is_clump:
            labels[self._clump(rng)] = freed
            return labels
        for j in self.homes[rng.integers(self.points.n, size=self.tries)].tolist():
            (rows,) = (self.homes == j).nonzero()
            part = Points.of(self.points.X[rows], self.points.weights[rows])
            gain, sides = self.trial(part, halves(self.scaled[rows], rng))
            if j not in self.cuts or gain > self.cuts[j][0]:
                self.cuts[j] = gain, rows[sides == 1]
        known = sorted(self.cuts.keys() - {freed}, key=lambda j: -self.cuts[j][0])
        is_merge = is_orphan.any() and rng.random() < MERGES
        if known and not is_merge:
            leaving = self.cuts[known[min(rng.geometric(GREED), len(known)) - 1]][1]
        else:
            (rows,) = (labels == rng.choice(labels[is_orphan] if is_merge else labels)).nonzero()
            leaving = rows[halves(self.scaled[rows], rng) == 1]
        labels[leaving] = freed
        return labels

    def _clump(self, rng: np.random.Generator) -> Ints:
        """The points nearest to one, often a badly served one, in all columns or in just one."""
        X = self.scaled
        odds = np.exp(np.maximum(self.scores.min() - self.scores, -50))
        gaps = (
            X - X[rng.integers(len(X)) if rng.random() < 0.5 else draw(odds, rng.random())]
        ) ** 2
        gap = gaps.sum(axis=1) if rng.random() < 0.6 else gaps[:, rng.integers(X.shape[1])]
        size = int((LARGEST_CLUMP * len(X)) ** rng.random())  # Every scale is as likely.
        return np.flatnonzero(gap <= np.partition(gap, size)[size] * (1 + SAME_GAP))

    def _reseeded(self, rng: np.random.Generator) -> Ints:
        """Seed a few neighbouring components anew, for optima that no single split can leave."""
        k = len(self.least_missed)
        first = rng.choice(self.homes)
        ties = np.bincount(self.rivals[self.homes == first], minlength=k)
        size = min(rng.integers(*NEIGHBOURS), k // 3 + 1)
        group = np.union1d([first], (-ties).argsort(kind="stable")[:size])
        (rows,), labels = np.isin(self.homes, group).nonzero(), self.homes.copy()
        X, weights = self.scaled[rows], self.points.weights[rows]
        labels[rows] = group[nearest(X, seeds(X, weights, len(group), generator_from(rng)))]
        return labels


def halves(X: Floats, rng: np.random.Generator) -> Ints:
    """A random cut of the points in two, as labels."""
    a = X[rng.integers(len(X))]
    gaps = X - a
    kind = rng.random()
    if kind < BY_COLUMN:  # A narrow component can profit from a value that many points share.
        side = abs(gaps[:, rng.integers(X.shape[1])])
        return (side <= np.quantile(side, rng.uniform(0.1, 0.5), method="lower")).astype(np.int64)
    radii = np.einsum("ic,ic->i", gaps, gaps)
    if kind < BY_COLUMN + BY_RADIUS:  # This finds a core within a halo.
        return (radii <= np.quantile(radii, rng.uniform(0, 0.5), method="lower")).astype(np.int64)
    line = gaps[draw(radii, rng.random())]
    return (gaps @ line > line @ line / 2).astype(np.int64)
