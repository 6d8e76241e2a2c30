"""Merging atoms by Ward's cost, which is what a merge adds to the sum of squared deviations."""

import heapq

import numpy as np

from .._plumbing.checks import Floats, Ints
from .jit import inlined, kernel


@inlined
def _offer(
    columns: Floats, counts: Floats, i: int, start: int, stop: int, scratch: Floats
) -> tuple[float, int, int]:
    """The cost of merging atom i with its cheapest partner from `start` to `stop`, and the two."""
    costs, others = scratch[start:stop], counts[start:stop]
    for j in range(len(costs)):
        costs[j] = 0.0
    for c in range(len(columns)):
        column, own = columns[c][start:stop], columns[c, i]
        for j in range(len(costs)):
            costs[j] += (column[j] - own) ** 2
    weight = counts[i]
    for j in range(len(costs)):
        costs[j] = costs[j] * (others[j] / (weight + others[j])) if others[j] else np.inf
    scratch[i] = np.inf
    least, partner = np.inf, 0
    for j in range(len(costs)):
        if costs[j] < least:
            least, partner = costs[j], j
    return weight * least, i, start + partner


@kernel
def clumps(columns: Floats, counts: Floats, starts: Ints, stops: Ints, merges: int) -> Ints:
    """Make so many merges, cheapest first, and return the atom that each atom has become part of.

    `columns` is (d, n), and it and `counts` are overwritten. Atom i may merge with those from
    starts[i] to stops[i]. A merge never makes another cheaper, so offers are renewed lazily.
    """
    n = len(counts)
    scratch = np.empty(n)
    offers = [_offer(columns, counts, i, starts[i], stops[i], scratch) for i in range(n)]
    heapq.heapify(offers)
    heads = np.arange(n)
    offered = np.zeros(n, np.int64)  # the merges that had been made when an atom last offered ...
    changed = np.zeros(n, np.int64)  # ... and changed
    done = 0
    while done < merges:
        _, i, j = heapq.heappop(offers)
        if not counts[i]:
            continue
        if changed[j] <= offered[i]:
            done += 1
            counts[i] += counts[j]
            for c in range(len(columns)):
                columns[c, i] += counts[j] / counts[i] * (columns[c, j] - columns[c, i])
            counts[j] = 0.0
            heads[j] = i
            changed[i] = changed[j] = done
        heapq.heappush(offers, _offer(columns, counts, i, starts[i], stops[i], scratch))
        offered[i] = done
    for i in range(n):
        while heads[i] != heads[heads[i]]:
            heads[i] = heads[heads[i]]
    return heads


@kernel
def means(values: Floats, counts: Floats, groups: Ints, size: int) -> Floats:
    """The weighted mean of each group's rows. A running mean keeps its digits at an offset."""
    out = np.zeros((size, values.shape[1]))
    mass = np.zeros(size)
    for i, group in enumerate(groups):
        mass[group] += counts[i]
        share = counts[i] / mass[group]
        for c in range(values.shape[1]):
            out[group, c] += share * (values[i, c] - out[group, c])
    return out
