"""Exponential weights over all k-subsets of a grid on a line, without listing them.

Nodes 1, ..., M are the grid; node 0 lies at -inf and node M + 1 at +inf. A subset is a rising path
of k + 1 edges from the first node to the last. Each point is charged to the one edge that spans it,
so a subset's cost is the sum of `costs[a, b]` over its edges.

Shapes: nodes (M + 2,), costs (M + 2, M + 2), chances (k + 1, M + 2, M + 2).
"""

import math

import numpy as np

from .._plumbing.checks import Floats, Ints
from .jit import kernel

NEGLIGIBLE = 1e-13  # an edge with no greater chance is left out of the list of paths


@kernel
def _backward(costs: Floats, temperature: float, steps: Floats) -> float:
    """The soft minimum of all paths' costs. Sets steps[j, a, b], the chance that a path which has
    come to node a by j edges goes on to node b."""
    k, end = len(steps) - 1, len(costs) - 1
    ahead = costs[:, end].copy()  # the soft minimum over the ways from each node to the end
    steps[k, :end, end] = 1.0
    for j in range(k - 1, -1, -1):
        last = end - (k - j)  # leaves a node for each centre still to come
        for a in range(j, last if j else 1):  # rising, so that `ahead` can be overwritten
            least, total = np.inf, 0.0
            for b in range(a + 1, last + 1):
                least = min(least, costs[a, b] + ahead[b])
            for b in range(a + 1, last + 1):
                steps[j, a, b] = math.exp((least - costs[a, b] - ahead[b]) / temperature)
                total += steps[j, a, b]
            for b in range(a + 1, last + 1):
                steps[j, a, b] /= total
            ahead[a] = least - temperature * math.log(total)
    return float(ahead[0])


@kernel
def weigh(costs: Floats, temperature: float, chances: Floats) -> float:
    """Set chances[j, a, b], the chance that edge j of the path is (a, b), when each path has the
    odds exp(-cost / temperature). Returns the soft minimum of the paths' costs."""
    soft_min = _backward(costs, temperature, chances)
    here = np.zeros(len(costs))
    here[0] = 1.0
    for j in range(len(chances)):
        there = np.zeros(len(costs))
        for a in range(len(costs)):
            for b in range(a + 1, len(costs)):
                chances[j, a, b] *= here[a]
                there[b] += chances[j, a, b]
        here = there
    return soft_min


@kernel
def charge(nodes: Floats, x: float, chances: Floats, costs: Floats) -> float:
    """Add the point x to `costs`, and return its expected loss."""
    above = np.searchsorted(nodes, x)
    expected = 0.0
    for a in range(above):
        for b in range(above, len(nodes)):
            if a > 0 or b < len(nodes) - 1:  # no path goes straight from -inf to +inf
                loss = min(x - nodes[a], nodes[b] - x) ** 2
                costs[a, b] += loss
                for j in range(len(chances)):
                    expected += chances[j, a, b] * loss
    return expected


@kernel
def decompose(chances: Floats) -> tuple[Ints, Floats]:
    """Subsets (m, k) and their probabilities (m,), which give every edge its chance.

    Follow edges that have some chance left, and give that path the least of them. This uses up an
    edge each time, so there are no more paths than edges.
    """
    k, end = len(chances) - 1, chances.shape[1] - 1
    left, most = chances.copy(), np.count_nonzero(chances > NEGLIGIBLE)
    subsets, probabilities = np.empty((most, k), np.int64), np.empty(most)
    exits = np.zeros((k + 1, end + 1), np.int64)  # each node's first edge that is not used up
    path = np.zeros(k + 2, np.int64)
    m = j = 0
    while j >= 0:
        a = path[j]
        while exits[j, a] <= end and left[j, a, exits[j, a]] <= NEGLIGIBLE:
            exits[j, a] += 1
        if exits[j, a] > end:  # a dead end: all that still leads here is negligible
            j -= 1
            if j >= 0:
                left[j, path[j], a] = 0.0
        elif j < k:
            path[j + 1] = exits[j, a]
            j += 1
        else:
            path[k + 1], least = end, np.inf
            for i in range(k + 1):
                least = min(least, left[i, path[i], path[i + 1]])
            for i in range(k + 1):
                left[i, path[i], path[i + 1]] -= least
            for i in range(k):
                subsets[m, i] = path[i + 1]
            probabilities[m] = least
            m, j = m + 1, 0
    return subsets[:m], probabilities[:m]
