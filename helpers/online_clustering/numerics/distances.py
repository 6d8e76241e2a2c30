"""Squared distances between points and centres.

They are sums of squared differences, since the faster expansion x^2 - 2xy + y^2 loses its digits
when the points lie far from zero. Shapes: n points, k centres and d columns.
"""

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats, Ints
from .jit import kernel, lean_kernel
from .ties import WORTH_MOVING

NARROW = 32  # With fewer columns, vector instructions run along the points and not the columns.
BLOCK = 256  # So many points are measured at a time. They stay in the cache, and nothing is (n, k).
GROUP = 16  # So many centres of a large stack of models are measured at a time.
MARGIN = 1 - WORTH_MOVING

Labels = NDArray[np.int16]


@lean_kernel
def distance(x: Floats, y: Floats) -> float:
    total = 0.0
    for c in range(len(x)):
        total += (x[c] - y[c]) ** 2
    return total


@lean_kernel
def least(values: Floats, tie: float = 0.0) -> tuple[float, int]:
    """The least value and its place. A later value must win by the share `tie`."""
    value, place = np.inf, 0
    for j in range(len(values)):
        if values[j] < value * (1 - tie):
            value, place = values[j], j
    return value, place


@kernel
def measure(X: Floats, centres: Floats, scales: Floats | None, out: Floats) -> Floats:
    """Fill out[j, i] with the squared distance from centre j to point i of a block.

    Given `scales`, as (k, d), the square in column c is multiplied by scales[j, c]. It returns the
    transpose of a narrow block, which it needs anyway, and an empty array for a wide one.
    """
    n, d = X.shape
    columns = np.empty((d if d < NARROW else 0, n))
    if d < NARROW:
        for c in range(d):
            for i in range(n):
                columns[c, i] = X[i, c]
        for j in range(len(centres)):
            for i in range(n):
                out[j, i] = 0.0
            for c in range(d):
                centre, scale = centres[j, c], 1.0 if scales is None else scales[j, c]
                for i in range(n):
                    out[j, i] += (columns[c, i] - centre) ** 2 * scale
        return columns
    for first in range(0, n, 4):  # Four points share each load of a centre.
        p, q, r, s = first, min(first + 1, n - 1), min(first + 2, n - 1), min(first + 3, n - 1)
        for j in range(len(centres)):
            to_p = to_q = to_r = to_s = 0.0
            for c in range(d):
                centre, scale = centres[j, c], 1.0 if scales is None else scales[j, c]
                to_p += (X[p, c] - centre) ** 2 * scale
                to_q += (X[q, c] - centre) ** 2 * scale
                to_r += (X[r, c] - centre) ** 2 * scale
                to_s += (X[s, c] - centre) ** 2 * scale
            out[j, p], out[j, q], out[j, r], out[j, s] = to_p, to_q, to_r, to_s
    return columns


def squared_distances(X: Floats, centres: Floats, scales: Floats | None = None) -> Floats:
    """All of them at once, as (n, k). `scales` is as in `measure`."""
    out = np.empty((len(centres), len(X)))
    measure(X, centres, scales, out)
    return out.T


@kernel
def least_distances(X: Floats, centres: Floats, k: int) -> Floats:
    """(m, n): each point's loss under each of m models, whose centres are stacked as (m k, d)."""
    out, group = np.full((len(centres) // k, len(X)), np.inf), min(len(centres), GROUP)
    distances = np.empty((group, min(len(X), BLOCK)))
    for first in range(0, len(X), BLOCK):
        block = X[first : first + BLOCK]
        for start in range(0, len(centres), group):
            measure(block, centres[start : start + group], None, distances)
            for j in range(min(group, len(centres) - start)):
                best = out[(start + j) // k, first : first + BLOCK]
                for i in range(len(block)):
                    best[i] = distances[j, i] if distances[j, i] < best[i] else best[i]
    return out


def nearest(X: Floats, centres: Floats, own: Labels | None = None) -> Ints:
    """Each point's nearest centre. Given the points' `own` clusters, the nearest besides those."""
    n = len(X)
    own = np.full(n, -1, np.int16) if own is None else own
    labels, costs = np.empty(n, np.int16), np.empty((2, n))
    cheapest_other(X, centres, own, np.ones(len(centres)), np.zeros(n), labels, costs)
    return labels.astype(np.int64)


@kernel
def cheapest_other(
    X: Floats,
    centres: Floats,
    own: Labels,
    mass: Floats,
    weights: Floats,
    others: Labels,
    costs: Floats,
) -> None:
    """Fill `others` with the cluster, besides its own, that each point could join most cheaply.

    A point of weight w that joins a cluster of mass m adds m / (m + w) of its squared distance, for
    each unit of weight. That goes into costs[0, i]. The squared distance to its own centre goes
    into costs[1, i], unless own[i] is -1. With weights of 0 the cheapest cluster is the nearest.
    """
    n, k = len(X), len(centres)
    distances, choices = np.empty((k, min(n, BLOCK))), np.empty(min(n, BLOCK))
    for first in range(0, n, BLOCK):
        block = slice(first, first + BLOCK)
        home, weight, prices = own[block], weights[block], costs[0][block]
        measure(X[block], centres, None, distances)
        for i in range(len(home)):
            choices[i], prices[i] = max(home[i], 0), np.inf
            if home[i] >= 0:
                costs[1, first + i], distances[home[i], i] = distances[home[i], i], np.inf
        for j in range(k):
            size = mass[j]
            for i in range(len(home)):
                price = size / (size + weight[i]) * distances[j, i]
                best, chosen = prices[i], choices[i]
                choices[i] = j if price < best * MARGIN else chosen
                prices[i] = price if price < best else best
        for i in range(len(home)):
            others[first + i] = choices[i]
