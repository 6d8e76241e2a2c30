"""Weighted points, and how two of them become one."""

import heapq
from typing import NamedTuple

import numpy as np

from ..checks import Floats, Ints
from ..numerics.jit import kernel, lean_kernel


class Clumps(NamedTuple):
    points: Floats  # (n, d) means
    counts: Floats  # (n,) weights
    variances: Floats  # (n, q) about the means, as in `spread`. No rows if nothing has merged


@lean_kernel
def spread(moments: Floats, weight: float, x: Floats, mean: Floats) -> None:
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
def distance(x: Floats, y: Floats) -> float:
    """Squared, and by differences: the expansion x^2 - 2xy + y^2 loses its digits at an offset."""
    total = 0.0
    for c in range(len(x)):
        total += (x[c] - y[c]) ** 2
    return total


@lean_kernel
def distances(columns: Floats, start: int, x: Floats, metric: Floats, out: Floats) -> None:
    """Squared, from x to points of a (d, n) array, along which vector instructions run. Column c
    weighs metric[c]."""
    for j in range(len(out)):
        out[j] = 0.0
    for c in range(len(x)):
        column, own, weight = columns[c][start:], x[c], metric[c]
        for j in range(len(out)):
            out[j] += (column[j] - own) ** 2 * weight


@lean_kernel
def least(values: Floats) -> tuple[float, int]:
    value, place = np.inf, 0
    for j in range(len(values)):
        if values[j] < value:
            value, place = values[j], j
    return value, place


@lean_kernel
def join(atoms: Clumps, i: int, other: int) -> None:
    """Make atom `other` part of atom i."""
    points, counts, variances = atoms
    share = counts[other] / (counts[i] + counts[other])
    rest = counts[i] / (counts[i] + counts[other])
    counts[i] += counts[other]
    if len(variances):
        for c in range(variances.shape[1]):
            variances[i, c] = rest * variances[i, c] + share * variances[other, c]
        spread(variances[i], share * rest, points[other], points[i])
        for c in range(points.shape[1]):
            points[i, c] += share * (points[other, c] - points[i, c])


@lean_kernel
def _offer(
    atoms: Clumps, columns: Floats, metric: Floats, i: int, start: int, stop: int, scratch: Floats
) -> tuple[float, int, int]:
    """The cost of merging atom i with its cheapest partner from `start` to `stop`, and the two."""
    costs = scratch[: stop - start]
    distances(columns, start, atoms.points[i], metric, costs)
    weight, others = atoms.counts[i], atoms.counts[start:stop]
    for j in range(len(costs)):
        # The same to the last bit from either side, so that rounding does not choose the heir.
        costs[j] = costs[j] / (1 / weight + 1 / others[j]) if others[j] else np.inf
    costs[i - start] = np.inf
    cost, partner = least(costs)
    return cost, i, start + partner


@kernel
def merge(
    atoms: Clumps, columns: Floats, metric: Floats, starts: Ints, stops: Ints, merges: int
) -> float:
    """Make so many merges, cheapest first by Ward's cost: what one adds to the squared deviations.

    Atom i may merge with those from starts[i] to stops[i], and one that is gone has no weight.
    `columns` is the points' transpose. Returns the squared distance that the last merge bridged.
    """
    points, counts, _ = atoms
    n = len(counts)
    scratch = np.empty(n)
    offers = [_offer(atoms, columns, metric, i, starts[i], stops[i], scratch) for i in range(n)]
    heapq.heapify(offers)  # a merge never makes another cheaper, so offers are renewed lazily
    offered = np.zeros(n, np.int64)  # the merges that had been made when an atom last offered ...
    changed = np.zeros(n, np.int64)  # ... and changed
    done, bridged = 0, 0.0
    while done < merges:
        _, i, j = heapq.heappop(offers)
        if not counts[i]:
            continue
        if changed[j] <= offered[i]:
            done += 1
            distances(columns, j, points[i], metric, scratch[:1])
            bridged = scratch[0]
            join(atoms, i, j)
            for c in range(len(columns)):
                columns[c, i] = points[i, c]
            counts[j] = 0.0
            changed[i] = changed[j] = done
        heapq.heappush(offers, _offer(atoms, columns, metric, i, starts[i], stops[i], scratch))
        offered[i] = done
    return bridged
