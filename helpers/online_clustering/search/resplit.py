"""Moves that suit mixtures: drop one component and split another, or reseed a few neighbours."""

from collections.abc import Callable

import numpy as np

from ..checks import Floats, Ints
from ..models import Mixture
from .atoms import Atoms
from .families import LEAST_COLUMNS
from .starts import draw, fresh

SCORES = 2**18  # held at a time
BY_COLUMN = 0.2  # the share of cuts that take a stripe of one column ...
BY_RADIUS = 0.1  # ... or a ball. The others are across a line
MERGES = 0.15  # the share of moves that split the component which the dropped one joined
GREED = 0.5  # the chance of using the best cut known, and failing that the next, and so on
RESEEDS = 0.6  # the share of moves that start a whole neighbourhood of components afresh ...
NEIGHBOURS = 2, 10  # ... with at least and fewer than so many besides the first
SPECKS = 0.7  # among few columns, the share of moves that give a component to a chance clump ...
LARGEST_SPECK = 0.2  # ... of at most this share of the atoms
SAME_GAP = 1e-6  # on a grid, rounding must not choose among equally near atoms
# Costs in EM steps, of n k d units each. Trying cuts may take about a third of a challenger's time.
CUTS_MAY_COST = 3
CUT_COST = 100  # over k^2, since a cut has two components and a k-th of the atoms
CUT_OVERHEAD = 1e6  # units, for its Python

Trial = Callable[[Atoms, Ints], tuple[float, Ints]]  # what a cut gains once fitted, and its sides


class Resplitter:
    """Proposes labels near one fit, and remembers the best cut found for each component."""

    def __init__(self, model: Mixture, atoms: Atoms, even: Floats, trial: Trial) -> None:
        k = len(model.weights)
        parts = []
        for first in range(0, atoms.n, size := 1 + SCORES // k):
            scores = model.log_densities(atoms.points[first : first + size])
            rows = np.arange(len(scores))
            homes = scores.argmax(axis=1)
            best = scores[rows, homes]
            scores[rows, homes] = -np.inf
            rivals = scores.argmax(axis=1)
            parts.append((homes, rivals, np.logaddexp(0, best - scores[rows, rivals]), best))
        self.homes, self.rivals, missed, self.scores = map(np.concatenate, zip(*parts, strict=True))
        self.least_missed = np.bincount(self.homes, atoms.counts * missed, k).argsort(kind="stable")
        self.atoms = atoms
        self.even = even  # their points, as in `Family.even`
        self.trial = trial
        self.cuts: dict[int, tuple[float, Ints]] = {}  # the gain, and the atoms that leave
        work = atoms.points.size * k
        self.tries = int(CUTS_MAY_COST * work / (CUT_COST * work / k**2 + CUT_OVERHEAD))

    def propose(self, rng: np.random.Generator) -> Ints:
        is_speck = self.atoms.points.shape[1] < LEAST_COLUMNS and rng.random() < SPECKS
        if not is_speck and rng.random() < RESEEDS:
            return self._reseeded(rng)
        # Any component may go, but mostly one that would be little missed.
        freed = int(self.least_missed[int(len(self.least_missed) * rng.random() ** 2)])
        is_orphan = self.homes == freed
        labels = np.where(is_orphan, self.rivals, self.homes)
        if is_speck:
            labels[self._speck(rng)] = freed
            return labels
        for j in self.homes[rng.integers(self.atoms.n, size=self.tries)].tolist():
            (rows,) = (self.homes == j).nonzero()
            part = Atoms.of(self.atoms.points[rows], self.atoms.counts[rows])
            gain, sides = self.trial(part, halves(self.even[rows], rng))
            if j not in self.cuts or gain > self.cuts[j][0]:
                self.cuts[j] = gain, rows[sides == 1]
        known = sorted(self.cuts.keys() - {freed}, key=lambda j: -self.cuts[j][0])
        is_merge = is_orphan.any() and rng.random() < MERGES
        if known and not is_merge:
            leaving = self.cuts[known[min(rng.geometric(GREED), len(known)) - 1]][1]
        else:
            (rows,) = (labels == rng.choice(labels[is_orphan] if is_merge else labels)).nonzero()
            leaving = rows[halves(self.even[rows], rng) == 1]
        labels[leaving] = freed
        return labels

    def _speck(self, rng: np.random.Generator) -> Ints:
        """The atoms nearest to one, often a badly served one, in all columns or in a single one."""
        X = self.even
        odds = np.exp(np.maximum(self.scores.min() - self.scores, -50))
        gaps = (X - X[rng.integers(len(X)) if rng.random() < 0.5 else draw(odds, rng)]) ** 2
        gap = gaps.sum(axis=1) if rng.random() < 0.6 else gaps[:, rng.integers(X.shape[1])]
        size = int((LARGEST_SPECK * len(X)) ** rng.random())  # every scale alike
        return np.flatnonzero(gap <= np.partition(gap, size)[size] * (1 + SAME_GAP))

    def _reseeded(self, rng: np.random.Generator) -> Ints:
        """For the optima that no single split and drop can leave."""
        k = len(self.least_missed)
        first = rng.choice(self.homes)
        ties = np.bincount(self.rivals[self.homes == first], minlength=k)
        size = min(rng.integers(*NEIGHBOURS), k // 3 + 1)
        group = np.union1d([first], (-ties).argsort(kind="stable")[:size])
        (rows,), labels = np.isin(self.homes, group).nonzero(), self.homes.copy()
        part = Atoms.of(self.even[rows], self.atoms.counts[rows])
        labels[rows] = group[fresh(part, len(group), rng)]
        return labels


def halves(X: Floats, rng: np.random.Generator) -> Ints:
    """A random cut of the points in two, as labels."""
    a = X[rng.integers(len(X))]
    gaps = X - a
    kind = rng.random()
    if kind < BY_COLUMN:  # a narrow component can profit from a value that many points share
        side = abs(gaps[:, rng.integers(X.shape[1])])
        return (side <= np.quantile(side, rng.uniform(0.1, 0.5), method="lower")).astype(np.int64)
    radii = np.einsum("ic,ic->i", gaps, gaps)
    if kind < BY_COLUMN + BY_RADIUS:  # a core within a halo
        return (radii <= np.quantile(radii, rng.uniform(0, 0.5), method="lower")).astype(np.int64)
    line = gaps[draw(radii, rng)]
    return (gaps @ line > line @ line / 2).astype(np.int64)
