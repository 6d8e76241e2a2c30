"""The points seen so far."""

from itertools import takewhile
from typing import Self

import numpy as np

from .._checks import Floats, Ints, check_size
from .sketch import Sketch

FEW = 64  # up to this many distinct points, the search is thorough in every round


class Atoms:
    """A growing set of weighted points. While there are few, a repeat only raises a count."""

    sketch: Sketch | None = None  # set by a search, while there is one that it can trust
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
        atoms._points, atoms._counts = points, counts
        atoms.n = atoms.room = len(points)
        atoms.rounds = int(counts.sum())
        return atoms

    @property
    def few(self) -> bool:
        return self.n <= FEW

    @property
    def points(self) -> Floats:
        return self._points[: self.n]

    @property
    def counts(self) -> Floats:
        return self._counts[: self.n]

    def apart(self, k: int) -> Ints | None:
        """Labels that give each distinct point a cluster of its own, if k clusters are enough."""
        if self.n <= k:
            return np.arange(self.n)
        if k <= FEW or self._distinct > k:  # up to FEW, repeats are merged
            return None
        distinct, labels = np.unique(self.points, axis=0, return_inverse=True)
        self._distinct = len(distinct)
        return labels.ravel() if len(distinct) <= k else None

    def find(self, X: Floats) -> list[int]:
        """The atoms that the first rows of X repeat, up to a new point. For few atoms."""
        keys = takewhile(self._index.__contains__, map(np.ndarray.tobytes, X + 0.0))
        return [self._index[key] for key in keys]

    def repeat(self, indices: list[int]) -> None:
        self._counts[: self.n] += np.bincount(indices, minlength=self.n)
        self.rounds += len(indices)

    def add(self, x: Floats) -> int:
        """Count one point, and return the index of its atom."""
        i = self._index.setdefault((x + 0.0).tobytes(), self.n)  # + 0.0 turns -0.0 into 0.0
        if i == self.n:
            self.extend(x[None])
        else:
            self._counts[i] += 1
            self.rounds += 1
        return i

    def extend(self, X: Floats) -> None:
        """Append points as atoms of their own."""
        end = self.n + len(X)
        if end > len(self._counts):
            check_size(end, X.shape[1])
            self._points = np.pad(self._points, [(0, end), (0, 0)])
            self._counts = np.pad(self._counts, (0, end))
        if end > self.room:
            self.room = end + end // 2
        self._points[self.n : end] = X
        self._counts[self.n : end] = 1
        self.rounds += len(X)
        self.n = end

    def retract(self, count: int) -> None:
        """Take back the last `count` points of `extend`."""
        self.n -= count
        self.rounds -= count
