"""Exact k-means: on a line by dynamic programming, on a handful of points by branch and bound."""

import math

import numpy as np

from ..checks import Floats, Ints
from ..numerics.jit import kernel, lean_kernel
from ..numerics.ties import TIE

HANDFUL = 10
TINY = 5  # points that branch and bound solves sooner, even on a line
TABLE = 10**7  # cluster starts kept at a time; beyond these, layers are worked out twice
MARGIN = 1 - TIE

Moments = tuple[float, float, float]  # mass, mean and sum of squared deviations


def is_solvable(n: int, d: int, k: int) -> bool:
    return d == 1 or k == 1 or n <= max(HANDFUL, k)


def solve(X: Floats, counts: Floats, k: int, bound: float = np.inf) -> Ints | None:
    """The labels of the best partition, or None if it costs `bound` or more."""
    n, d = X.shape
    if k == 1 or n <= k:
        return None if bound < np.inf and (k == 1 or bound <= 0) else np.arange(n) % k
    if d > 1 or n <= TINY:
        labels = np.zeros(n, np.int64)
        return labels if _branch_and_bound(X, counts, k, bound, labels) < bound else None
    return _solve_line(X[:, 0], counts, k, bound)


def _solve_line(x: Floats, counts: Floats, k: int, bound: float) -> Ints | None:
    n, order = len(x), x.argsort(kind="stable")
    tree, span = _moment_tree(x[order], counts[order]), min(max(TABLE // n, math.isqrt(k)), k)
    starts = np.zeros((span, n + 1), np.int64)

    def add_clusters(first: int, costs: Floats) -> Floats:
        for j in range(first, min(first + span, k)):  # a call each, so that Ctrl-C gets through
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
def _moment_tree(x: Floats, counts: Floats) -> Floats:
    """A segment tree of moments: leaf n + i is point i, and node v pools 2v and 2v + 1."""
    n = len(x)
    tree = np.zeros((2 * n, 3))
    for i in range(n):
        tree[n + i, 0], tree[n + i, 1] = counts[i], x[i]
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
def _branch_and_bound(X: Floats, counts: Floats, k: int, bound: float, best: Ints) -> float:
    """Depth-first over partitions; adding a point never lowers the cost. Fills `best`."""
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
        mass[i + 1] = mass[row] + counts[i]
        share, distance = counts[i] / mass[i + 1], 0.0
        for c in range(d):
            distance += (X[i, c] - mean[row, c]) ** 2
            mean[i + 1, c] = mean[row, c] + share * (X[i, c] - mean[row, c])
        cost[i + 1] = cost[i] + mass[row] * share * distance
        used[i + 1] = max(used[i], labels[i] + 1)
        if cost[i + 1] < bound * MARGIN:
            if i + 1 < n:
                i += 1
            else:
                bound = float(cost[n])
                for p in range(n):
                    best[p] = labels[p]
    return bound
