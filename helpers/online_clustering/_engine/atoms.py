"""The points seen so far, as *atoms*: weighted points, which a clustering never splits.

An atom is one row, or all the repeats of a row, or in a summary a clump of nearby rows.
"""

from itertools import takewhile
from typing import Self

import numpy as np

from .._compiled.jit import Clumps
from .._plumbing.checks import Floats, Ints, check_size
from .sketch import Sketch

FEW = 64  # up to this many distinct points, the search is thorough in every round


class Atoms:
    """A growing set of atoms. While there are few, a repeat only raises a count."""

    sketch: Sketch | None = None  # set by a search, while there is one that it can trust
    is_summary = False  # whether some rows have been merged or forgotten
    # Each clump's variances about its mean, for mixtures. Atoms beyond its end have none.
    variances: Floats = np.zeros((0, 0))
    _distinct = 0  # when they were last counted; there may be more by now

    def __init__(self, d: int, expected: int = 0) -> None:
        self.n = 0
        self.rounds = 0
        self.room = FEW + 1  # a length for per-atom arrays, which seldom has to grow
        self._points = np.zeros((max(expected, FEW + 1), d))  # pages cost nothing until used
        self._counts = np.zeros(len(self._points))
        self._index: dict[bytes, int] = {}

    @classmethod
    def of(cls, points: Floats, counts: Floats) -> Self:
        """Atoms that will not grow. The arrays are not copied."""
        atoms = cls(0)
        atoms._points = points
        atoms._counts = counts
        atoms.n = atoms.room = len(points)
        atoms.rounds = int(counts.sum())
        return atoms

    @property
    def few(self) -> bool:
        return self.n <= FEW and not self.is_summary

    @property
    def points(self) -> Floats:
        return self._points[: self.n]

    @property
    def counts(self) -> Floats:
        return self._counts[: self.n]

    @property
    def arrays(self) -> Clumps:
        return self.points, self.counts, self.variances

    def apart(self, k: int) -> Ints | None:
        """Labels that give each distinct point a cluster of its own, if k clusters are enough."""
        if self.n <= k:
            return np.arange(self.n)
        if k <= FEW or self._distinct > k:  # up to FEW, repeats are merged
            return None
        distinct, labels = np.unique(self.points, axis=0, return_inverse=True)
        self._distinct = len(distinct)
        return labels.ravel() if len(distinct) <= k else None

    def find(self, X: Floats) -> Ints:
        """The atoms that the first rows of X repeat, up to a new point. For few atoms."""
        keys = takewhile(self._index.__contains__, map(np.ndarray.tobytes, X + 0.0))
        return np.array([self._index[key] for key in keys], np.int64)

    def repeat(self, rows: Ints, weights: Floats) -> None:
        np.add.at(self._counts, rows, weights)
        self.rounds += len(rows)

    def add(self, x: Floats, weight: float = 1.0) -> int:
        """Count one point, and return the index of its atom."""
        i = self._index.setdefault((x + 0.0).tobytes(), self.n)  # + 0.0 turns -0.0 into 0.0
        if i == self.n:
            self.extend(x[None], weight)
        else:
            self._counts[i] += weight
            self.rounds += 1
        return i

    def extend(self, X: Floats, weights: Floats | float = 1.0) -> None:
        """Append points as atoms of their own."""
        end = self.n + len(X)
        if end > len(self._counts):
            check_size(end, X.shape[1])
            self._points = np.pad(self._points, [(0, end), (0, 0)])
            self._counts = np.pad(self._counts, (0, end))
        if end > self.room:
            self.room = end + end // 2
        self._points[self.n : end] = X
        self._counts[self.n : end] = weights
        self.rounds += len(X)
        self.n = end

    def retract(self, count: int) -> None:
        """Take back the last `count` points of `extend`."""
        self.n -= count
        self.rounds -= count

    def summarise(self, points: Floats, counts: Floats, variances: Floats) -> None:
        """Put these clumps in place of all atoms, which are more."""
        self.n = len(points)
        self._points[: self.n] = points
        self._counts[: self.n] = counts
        self.variances = variances
        self.is_summary = True
        self.sketch = None
        self._index = {}
        self._distinct = 0
