"""Kernels that merge weighted points, and keep their means and variances."""

import heapq

import numpy as np

from ..checks import Floats, Ints
from ..numerics.distances import distance, least
from ..numerics.jit import kernel, lean_kernel
from .points import Weighted


@lean_kernel
def add_moments(moments: Floats, weight: float, x: Floats, mean: Floats) -> None:
    """Add what a loss needs of the deviation x - mean: its d squares, their sum, or its d x d
    products. The length of `moments` says which."""
    d = len(x)
    if len(moments) == d:
        for c in range(d):
            moments[c] += weight * (x[c] - mean[c]) ** 2
    elif len(moments) == 1:
        moments[0] += weight * distance(x, mean)
    else:
        for a in range(d):
            row, pull = moments[a * d :], weight * (x[a] - mean[a])
            for c in range(d):
                row[c] += pull * (x[c] - mean[c])


@lean_kernel
def distances_to_columns(
    columns: Floats, start: int, x: Floats, metric: Floats, out: Floats
) -> None:
    """Fill `out` with the squared distances from x to the points from `start` on, which `columns`
    holds as (d, n) so that vector instructions run along them. Column c weighs metric[c]."""
    for j in range(len(out)):
        out[j] = 0.0
    for c in range(len(x)):
        column, own, weight = columns[c][start:], x[c], metric[c]
        for j in range(len(out)):
            out[j] += (column[j] - own) ** 2 * weight


@lean_kernel
def join(points: Weighted, i: int, other: int) -> None:
    """Make point `other` part of point i."""
    X, weights, variances = points
    share = weights[other] / (weights[i] + weights[other])
    rest = weights[i] / (weights[i] + weights[other])
    weights[i] += weights[other]
    if len(variances):
        for c in range(variances.shape[1]):
            variances[i, c] = rest * variances[i, c] + share * variances[other, c]
        add_moments(variances[i], share * rest, X[other], X[i])
        for c in range(X.shape[1]):
            X[i, c] += share * (X[other, c] - X[i, c])


@lean_kernel
def _best_offer(
    points: Weighted,
    columns: Floats,
    metric: Floats,
    i: int,
    start: int,
    stop: int,
    scratch: Floats,
) -> tuple[float, int, int]:
    """The cost of merging point i with its cheapest partner from `start` to `stop`, and the two."""
    costs = scratch[: stop - start]
    distances_to_columns(columns, start, points.X[i], metric, costs)
    weight, others = points.weights[i], points.weights[start:stop]
    for j in range(len(costs)):
        # This form is the same to the last bit from either side, so rounding favours neither.
        costs[j] = costs[j] / (1 / weight + 1 / others[j]) if others[j] else np.inf
    costs[i - start] = np.inf
    cost, partner = least(costs)
    return cost, i, start + partner


@kernel
def merge(
    points: Weighted, columns: Floats, metric: Floats, starts: Ints, stops: Ints, merges: int
) -> float:
    """Make so many merges, cheapest first by Ward's cost: what one adds to the squared deviations.

    Point i may merge with those from starts[i] to stops[i], and one that is gone has no weight.
    `columns` is the points' transpose. Returns the squared distance that the last merge bridged.
    """
    X, weights, _ = points
    n = len(weights)
    scratch = np.empty(n)
    offers = [
        _best_offer(points, columns, metric, i, starts[i], stops[i], scratch) for i in range(n)
    ]
    heapq.heapify(offers)  # No merge makes another cheaper, so offers are renewed lazily.
    offered = np.zeros(n, np.int64)  # So many merges were done at each point's last offer.
    changed = np.zeros(n, np.int64)  # So many were done when each point last changed.
    done, bridged = 0, 0.0
    while done < merges:
        _, i, j = heapq.heappop(offers)
        if not weights[i]:
            continue
        if changed[j] <= offered[i]:
            done += 1
            distances_to_columns(columns, j, X[i], metric, scratch[:1])
            bridged = scratch[0]
            join(points, i, j)
            for c in range(len(columns)):
                columns[c, i] = X[i, c]
            weights[j] = 0.0
            changed[i] = changed[j] = done
        heapq.heappush(
            offers, _best_offer(points, columns, metric, i, starts[i], stops[i], scratch)
        )
        offered[i] = done
    return bridged
