"""The points seen so far, as *atoms*: weighted points, which a clustering never splits.

An atom is one row, or all the repeats of a row, or in a summary a clump of nearby rows.
"""

from typing import Self

import numpy as np

from ..checks import Floats, Ints, check_size
from .clumps import Clumps
from .sketch import Sketch

FEW = 64  # up to this many distinct points, the search is thorough in every round


class Atoms:
    """A growing set of atoms. While there are few, a repeat only raises a count."""

    sketch: Sketch | None = None  # set by a search, while there is one that it can trust
    _distinct = 0  # when they were last counted; there may be more by now

    def __init__(self, d: int, expected: int = 0) -> None:
        self.size = np.zeros(2, np.int64)  # atoms and rounds, where a kernel can count them
        self.room = FEW + 1  # a length for per-atom arrays, which seldom has to grow
        length = max(expected + 1, self.room)  # pages cost nothing until used
        self.store = Clumps(np.zeros((length, d)), np.zeros(length), np.zeros((0, 0)))
        self._index: dict[bytes, int] = {}

    @classmethod
    def of(cls, points: Floats, counts: Floats, variances: Floats | None = None) -> Self:
        """The arrays are not copied."""
        atoms = cls(0)
        atoms.store = Clumps(points, counts, np.zeros((0, 0)) if variances is None else variances)
        atoms.size[:] = len(points), counts.sum()
        atoms.room = len(points)
        return atoms

    @property
    def n(self) -> int:
        return self.size.item(0)

    @property
    def rounds(self) -> int:
        return self.size.item(1)

    @property
    def is_summary(self) -> bool:
        """Whether some rows have been merged or forgotten."""
        return len(self.store.variances) > 0

    @property
    def few(self) -> bool:
        return self.n <= FEW and not self.is_summary

    @property
    def points(self) -> Floats:
        return self.store.points[: self.n]

    @property
    def counts(self) -> Floats:
        return self.store.counts[: self.n]

    @property
    def arrays(self) -> Clumps:
        n, (points, counts, variances) = self.n, self.store
        return Clumps(points[:n], counts[:n], variances[:n])

    def apart(self, k: int) -> Ints | None:
        """Labels that give each distinct point a cluster of its own, if k clusters are enough."""
        if self.n <= k:
            return np.arange(self.n)
        if k <= FEW or self._distinct > k:  # up to FEW, repeats are merged
            return None
        distinct, labels = np.unique(self.points, axis=0, return_inverse=True)
        self._distinct = len(distinct)
        return labels.ravel() if len(distinct) <= k else None

    def add(self, x: Floats) -> None:
        i = self._index.setdefault((x + 0.0).tobytes(), self.n)  # + 0.0 turns -0.0 into 0.0
        if i == self.n:
            self.extend(x[None])
        else:
            self.store.counts[i] += 1
            self.size[1] += 1

    def extend(self, X: Floats, weights: Floats | float = 1.0) -> None:
        """Append points as atoms of their own."""
        start, end = self.n, self.n + len(X)
        self.reserve(end)
        self.store.points[start:end] = X
        self.store.counts[start:end] = weights
        self.size += len(X)

    def reserve(self, count: int) -> None:
        if count > self.room:
            check_size(count - 1, self.store.points.shape[1])
            self.room = max(count + count // 2, FEW + 1)
        if count > len(self.store.counts):
            self.store = Clumps(*(_longer(a, self.room) if len(a) else a for a in self.store))


def _longer(array: Floats, length: int) -> Floats:
    longer = np.zeros((length, *array.shape[1:]))
    longer[: len(array)] = array
    return longer
