"""Exact k-means: on a line by dynamic programming, on a handful of points by branch and bound."""

import math

import numpy as np

from ..checks import Floats, Ints
from ..numerics.distances import Labels
from ..numerics.jit import kernel, lean_kernel
from ..numerics.ties import TIE

HANDFUL = 10  # Branch and bound is quick on up to so many points.
TINY = 5  # On so few it is the quicker method even on a line.
TABLE = 10**7  # So many starts of clusters are kept at a time. Further layers are worked out twice.
MARGIN = 1 - TIE

Moments = tuple[float, float, float]  # The mass, the mean and the sum of squared deviations.


def is_solvable(n: int, d: int, k: int) -> bool:
    return d == 1 or k == 1 or n <= max(HANDFUL, k)


def solve(X: Floats, weights: Floats, k: int, bound: float = np.inf) -> Ints | None:
    """The labels of the best partition, or None if it costs `bound` or more."""
    n, d = X.shape
    if k == 1 or n <= k:
        return None if bound < np.inf and (k == 1 or bound <= 0) else np.arange(n) % k
    if d > 1 or n <= TINY:
        labels, none = np.zeros(n, np.int64), np.zeros((0, n), np.int16)
        return labels if _branch_and_bound(X, weights, k, bound, none, labels) < bound else None
    return _solve_line(X[:, 0], weights, k, bound)


def best_outside(X: Floats, weights: Floats, k: int, known: Labels) -> float:
    """A lower bound on the cost of any partition of few points that may become the best one, and
    is not among the rows of `known`. Those must hold the best."""
    if len(X) <= HANDFUL:
        return _branch_and_bound(X, weights, k, np.inf, known, np.zeros(len(X), np.int64))
    order = X[:, 0].argsort()
    return _second_best(_moment_tree(X[order, 0], weights[order]), k)


def _solve_line(x: Floats, weights: Floats, k: int, bound: float) -> Ints | None:
    n, order = len(x), x.argsort(kind="stable")
    tree, span = _moment_tree(x[order], weights[order]), min(max(TABLE // n, math.isqrt(k)), k)
    starts = np.zeros((span, n + 1), np.int64)

    def add_clusters(first: int, costs: Floats) -> Floats:
        for j in range(first, min(first + span, k)):  # Ctrl-C gets through between the calls.
            costs = _add_cluster(tree, costs, starts[j - first], n if j == k - 1 else j + 1)
        return costs

    costs, before = np.full(n + 1, np.inf), {}
    costs[0] = 0.0
    for first in range(0, k, span):
        before[first], costs = costs, add_clusters(first, costs)
    if costs[n] >= bound:
        return None
    labels, end = np.empty(n, np.int64), n
    for j in reversed(range(k)):
        if j % span == span - 1 and j < k - 1:
            add_clusters(j + 1 - span, before[j + 1 - span])
        labels[order[starts[j % span, end] : end]] = j
        end = starts[j % span, end]
    return labels


@lean_kernel
def _merge(a: Moments, tree: Floats, node: int) -> Moments:
    """Pooled moments. Unlike differences of prefix sums, they keep their digits near an outlier."""
    mass, gap = a[0] + tree[node, 0], tree[node, 1] - a[1]
    share = tree[node, 0] / mass
    return mass, a[1] + share * gap, a[2] + tree[node, 2] + a[0] * share * gap * gap


@kernel
def _moment_tree(x: Floats, weights: Floats) -> Floats:
    """A segment tree of moments: leaf n + i is point i, and node v pools 2v and 2v + 1."""
    n = len(x)
    tree = np.zeros((2 * n, 3))
    for i in range(n):
        tree[n + i, 0], tree[n + i, 1] = weights[i], x[i]
    for v in range(n - 1, 0, -1):
        left = tree[2 * v, 0], tree[2 * v, 1], tree[2 * v, 2]
        tree[v, 0], tree[v, 1], tree[v, 2] = _merge(left, tree, 2 * v + 1)
    return tree


@lean_kernel
def _moments(tree: Floats, start: int, end: int) -> Moments:
    total = 0.0, 0.0, 0.0
    start, end = start + len(tree) // 2, end + len(tree) // 2
    while start < end:
        if start & 1:
            total = _merge(total, tree, start)
        if end & 1:
            total = _merge(total, tree, end - 1)
        start, end = (start + 1) // 2, end // 2
    return total


@kernel
def _add_cluster(tree: Floats, costs: Floats, starts: Ints, shortest: int) -> Floats:
    """The best cost of each prefix with one cluster more. Fills `starts`, that cluster's start.

    A longer prefix never starts its last cluster earlier, so prefixes are visited by bisection,
    and each looks only between the starts of its two solved neighbours.
    """
    n = len(costs) - 1
    best = np.full(n + 1, np.inf)
    stride = 1
    while stride * 2 <= n - shortest + 1:
        stride *= 2
    while stride:
        for end in range(shortest - 1 + stride, n + 1, 2 * stride):
            low = starts[end - stride] if end - stride >= shortest else 0
            high = min(starts[end + stride], end - 1) if end + stride <= n else end - 1
            cluster, starts[end] = _moments(tree, high + 1, end), 0
            for start in range(high, low - 1, -1):
                cluster = _merge(cluster, tree, n + start)
                if costs[start] + cluster[2] < best[end] * MARGIN:
                    best[end], starts[end] = costs[start] + cluster[2], start
        stride //= 2
    return best


@kernel
def _second_best(tree: Floats, k: int) -> float:
    """The cost of the second best way to cut the tree's points into k intervals."""
    n = len(tree) // 2
    # Entry [end, j] is for the first `end` points in j intervals.
    best, second = np.full((n + 1, k + 1), np.inf), np.full((n + 1, k + 1), np.inf)
    best[0, 0] = 0.0
    for end in range(1, n + 1):
        cluster = 0.0, 0.0, 0.0
        for start in range(end - 1, -1, -1):
            cluster = _merge(cluster, tree, n + start)
            for j in range(1, k + 1):
                cost, dearer = best[start, j - 1] + cluster[2], second[start, j - 1] + cluster[2]
                second[end, j] = min(second[end, j], dearer, max(cost, best[end, j]))
                best[end, j] = min(best[end, j], cost)
    return second[n, k]


@lean_kernel
def _is_known(labels: Ints, known: Labels) -> bool:
    """Whether a row of `known` groups the points as `labels` does."""
    for row in known:
        is_same = True
        for i in range(len(labels)):
            for j in range(i):
                is_same &= (labels[i] == labels[j]) == (row[i] == row[j])
        if is_same:
            return True
    return False


@kernel
def _branch_and_bound(
    X: Floats, weights: Floats, k: int, bound: float, known: Labels, best: Ints
) -> float:
    """The least cost below `bound` of a partition that is not `known`, whose labels go into `best`.

    It goes depth first, and can turn back early because adding a point never lowers the cost.
    """
    n, d = X.shape
    labels, used = np.full(n, -1), np.zeros(n + 1, np.int64)
    # Row i + 1 describes the cluster of point i just after it joined; row 0 is an empty cluster.
    mass, mean, cost = np.zeros(n + 1), np.zeros((n + 1, d)), np.zeros(n + 1)
    i = 0
    while i >= 0:
        labels[i] += 1
        if labels[i] > min(used[i], k - 1):
            labels[i] = -1
            i -= 1
            continue
        row = i
        while row and labels[row - 1] != labels[i]:
            row -= 1
        mass[i + 1] = mass[row] + weights[i]
        share, distance = weights[i] / mass[i + 1], 0.0
        for c in range(d):
            distance += (X[i, c] - mean[row, c]) ** 2
            mean[i + 1, c] = mean[row, c] + share * (X[i, c] - mean[row, c])
        cost[i + 1] = cost[i] + mass[row] * share * distance
        used[i + 1] = max(used[i], labels[i] + 1)
        if cost[i + 1] < bound * MARGIN:
            if i + 1 < n:
                i += 1
            elif not _is_known(labels, known):
                bound = float(cost[n])
                for p in range(n):
                    best[p] = labels[p]
    return bound
