"""The points seen so far, with weights. A clustering never splits a weighted point.

A weighted point stands for one row, for all the repeats of a row, or for nearby rows that a
summary has merged.
"""

from typing import NamedTuple, Self

import numpy as np

from ..checks import Floats, Ints, check_size
from ..numerics.jit import Record, lean_kernel, record

FEW = 64  # Up to so many distinct points, repeats are merged and the search is exhaustive.
NO_VARIANCES = np.zeros((0, 0))


class Weighted(NamedTuple):
    """Weighted points as kernels take them."""

    X: Floats  # (n, d)
    weights: Floats  # (n,)
    variances: Floats  # (n, q) of merged rows about their mean, or no rows if none were merged


@record
class Count(Record):
    points: int
    rounds: int
    rows: int  # These include rows of weight 0, which are no rounds.


class Points:
    """A growing set of weighted points. While there are few, a repeat only raises a weight."""

    _distinct = 0  # There were so many when they were last counted, and there may be more by now.

    def __init__(self, d: int, expected: int = 0) -> None:
        self.count = Count.of()
        self.capacity = FEW + 1  # Arrays with an entry for each point have this length.
        length = max(expected + 1, self.capacity)  # Pages cost no memory until they are used.
        self.store = Weighted(np.zeros((length, d)), np.zeros(length), NO_VARIANCES)

    @classmethod
    def of(cls, X: Floats, weights: Floats, variances: Floats = NO_VARIANCES) -> Self:
        """The arrays are not copied."""
        points = object.__new__(cls)
        points.store = Weighted(*(np.ascontiguousarray(a, float) for a in (X, weights, variances)))
        points.count = Count.of(points=len(X), rounds=int(min(weights.sum(), 1e18)))
        points.capacity = len(X)
        return points

    @property
    def n(self) -> int:
        return self.count.points

    @property
    def rounds(self) -> int:
        return self.count.rounds

    @property
    def is_summary(self) -> bool:
        """Whether some rows have been merged or forgotten."""
        return len(self.store.variances) > 0

    @property
    def are_few(self) -> bool:
        return self.count.points <= FEW and not len(self.store.variances)

    @property
    def X(self) -> Floats:
        return self.store.X[: self.count.points]

    @property
    def weights(self) -> Floats:
        return self.store.weights[: self.count.points]

    @property
    def arrays(self) -> Weighted:
        n, (X, weights, variances) = self.count.points, self.store
        return Weighted(X[:n], weights[:n], variances[:n])

    def apart(self, k: int) -> Ints | None:
        """Labels that give each distinct point a cluster of its own, if k clusters are enough."""
        if self.n <= k:
            return np.arange(self.n)
        if k <= FEW or self._distinct > k:  # Up to FEW, repeats are merged, so all are distinct.
            return None
        distinct, labels = np.unique(self.X, axis=0, return_inverse=True)
        self._distinct = len(distinct)
        return labels.ravel() if len(distinct) <= k else None

    def merge_while_few(self, X: Floats) -> None:
        """Take in the first rows of X, and merge their repeats, until the points are not few."""
        if self.are_few:
            _merge_repeats(self.store.X, self.store.weights, self.count.array, X)

    def extend(self, X: Floats, weights: Floats | float = 1.0) -> None:
        """Append rows as points of their own."""
        start, end = self.n, self.n + len(X)
        self.reserve(end)
        self.store.X[start:end] = X
        self.store.weights[start:end] = weights
        self.count.points += len(X)
        self.count.rounds += len(X)

    def reserve(self, size: int) -> None:
        if size > self.capacity:
            check_size(size - 1, self.store.X.shape[1])
            self.capacity = max(size + size // 2, FEW + 1)
        if size > len(self.store.weights):
            self.store = Weighted(*(_longer(a, self.capacity) if len(a) else a for a in self.store))


@lean_kernel
def find_equal(X: Floats, n: int, x: Floats) -> int:
    """The place of x among the first n rows of X, or n if it is none of them."""
    for i in range(n):
        is_equal = True
        for c in range(len(x)):
            is_equal &= x[c] == X[i, c]
        if is_equal:
            return i
    return n


@lean_kernel
def _merge_repeats(X: Floats, weights: Floats, counts: np.ndarray, rows: Floats) -> None:
    count = counts[0]
    for t in range(len(rows)):
        i = find_equal(X, count.points, rows[t])
        for c in range(X.shape[1]):
            X[i, c] = rows[t, c]
        weights[i] += 1
        count.points, count.rounds = max(count.points, i + 1), count.rounds + 1
        if count.points > FEW:
            return


def _longer(array: Floats, length: int) -> Floats:
    longer = np.zeros((length, *array.shape[1:]))
    longer[: len(array)] = array
    return longer
