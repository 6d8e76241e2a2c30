"""k-means kernels: partitions that take in points one by one and improve by Hartigan's moves.

Shapes: m partitions, k clusters, d columns, n atoms.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats, Ints
from ..numerics.jit import kernel, lean_kernel
from ..numerics.ties import WORTH_MOVING
from .clumps import Clumps, distance, least

MARGIN = 1 - WORTH_MOVING
PASSES = 12  # after this many, a fresh survey is the better use of time
NARROW = 32  # with fewer columns, vector instructions run along the points and not the columns
BLOCK = 256  # points measured at a time: they stay in the cache, and no array is (n, k)
GROUP = 16  # centres measured at a time, likewise

Labels = NDArray[np.int16]
# Filled in, since Ctrl-C becomes a SystemError while a kernel returns a tuple of arrays.
Found = tuple[Ints, Floats, Floats]


class Partitions(NamedTuple):
    """Kernels change these arrays in place. Each centre is always the mean of its cluster."""

    cost: Floats  # (m,) sum of squared distances from points to their atoms' centres
    centres: Floats  # (m, k, d)
    mass: Floats  # (m, k)
    labels: Labels  # (m, >= n) each atom's cluster
    rivals: Labels  # (m, >= n) the cluster that would charge it least, after its own
    watch: Ints  # (m, w) the atoms nearest to changing sides


@kernel
def _measure(X: Floats, centres: Floats, out: Floats) -> None:
    """Fill out[j, i] with the squared distance from centre j to point i of a block."""
    n, d = X.shape
    if d < NARROW:
        columns = np.empty((d, n))
        for c in range(d):
            for i in range(n):
                columns[c, i] = X[i, c]
        for j in range(len(centres)):
            for i in range(n):
                out[j, i] = 0.0
            for c in range(d):
                centre = centres[j, c]
                for i in range(n):
                    out[j, i] += (columns[c, i] - centre) ** 2
        return
    for first in range(0, n, 4):  # four points share each load of a centre
        p, q, r, s = first, min(first + 1, n - 1), min(first + 2, n - 1), min(first + 3, n - 1)
        for j in range(len(centres)):
            to_p = to_q = to_r = to_s = 0.0
            for c in range(d):
                to_p += (X[p, c] - centres[j, c]) ** 2
                to_q += (X[q, c] - centres[j, c]) ** 2
                to_r += (X[r, c] - centres[j, c]) ** 2
                to_s += (X[s, c] - centres[j, c]) ** 2
            out[j, p], out[j, q], out[j, r], out[j, s] = to_p, to_q, to_r, to_s


def squared_distances(X: Floats, centres: Floats) -> Floats:
    """(n, k), all at once."""
    out = np.empty((len(centres), len(X)))
    _measure(X, centres, out)
    return out.T


def closest(X: Floats, centres: Floats, own: Labels) -> Found:
    """Each point's nearest centre besides its own, and the squared distances to both."""
    found = np.empty(len(X), np.int64), np.empty(len(X)), np.empty(len(X))
    _cheapest(X, centres, own, np.ones(len(centres)), np.zeros(len(X)), found)
    return found


@kernel
def _cheapest(
    X: Floats, centres: Floats, own: Labels, mass: Floats, weights: Floats, found: Found
) -> None:
    """Each point's cheapest cluster besides its own, what that charges for each unit of its weight,
    and the squared distance to its own, unless that is -1."""
    n, k = len(X), len(centres)
    choices, charges, gaps = found
    distances = np.empty((k, min(n, BLOCK)))
    for first in range(0, n, BLOCK):
        block = slice(first, first + BLOCK)
        choice, charge, gap, home = choices[block], charges[block], gaps[block], own[block]
        _measure(X[block], centres, distances)
        for i in range(len(home)):
            choice[i], charge[i] = max(home[i], 0), np.inf
            if home[i] >= 0:
                gap[i], distances[home[i], i] = distances[home[i], i], np.inf
        weight = weights[block]
        for j in range(k):
            size = mass[j]
            for i in range(len(home)):
                price = size / (size + weight[i]) * distances[j, i]
                best, chosen = charge[i], choice[i]
                choice[i] = j if price < best * MARGIN else chosen
                charge[i] = price if price < best else best


@kernel
def seeds(X: Floats, weights: Floats, draws: Floats) -> Ints:
    """k-means++, with one uniform draw for each seed."""
    chosen, gaps = np.zeros(len(draws), np.int64), np.empty(len(X))
    for j in range(len(draws)):
        total = 0.0
        for i in range(len(X)):
            gap = distance(X[i], X[chosen[j - 1]]) if j else 1.0
            gaps[i] = min(gaps[i], gap) if j > 1 else gap
            total += weights[i] * gaps[i]
        left = draws[j] * total
        for i in range(len(X)):
            chosen[j], left = i, left - weights[i] * gaps[i]
            if left < 0:
                break
    return chosen


@kernel
def least_distances(X: Floats, centres: Floats, k: int) -> Floats:
    """(m, n): each point's loss under each of m models, whose centres are stacked as (m k, d)."""
    out, group = np.full((len(centres) // k, len(X)), np.inf), min(len(centres), GROUP)
    distances = np.empty((group, min(len(X), BLOCK)))
    for first in range(0, len(X), BLOCK):
        block = X[first : first + BLOCK]
        for start in range(0, len(centres), group):
            _measure(block, centres[start : start + group], distances)
            for j in range(min(group, len(centres) - start)):
                best = out[(start + j) // k, first : first + BLOCK]
                for i in range(len(block)):
                    best[i] = distances[j, i] if distances[j, i] < best[i] else best[i]
    return out


@lean_kernel
def _add(x: Floats, weight: float, centres: Floats, mass: Floats, j: int) -> float:
    """Add x to cluster j, or take it out if weight < 0. Returns the change in cost."""
    before = mass[j]
    mass[j] += weight
    step, squares = weight / mass[j], 0.0
    for c in range(len(x)):
        gap = x[c] - centres[j, c]
        squares += gap * gap
        centres[j, c] = centres[j, c] + step * gap if before else x[c]
    return before * step * squares


@lean_kernel
def scatter(atoms: Clumps) -> float:
    """The cost within the atoms, which no partition can change."""
    total = 0.0
    for i in range(len(atoms.variances)):
        total += atoms.counts[i] * atoms.variances[i, 0]
    return total


@lean_kernel
def recount(pool: Partitions, m: int, atoms: Clumps) -> None:
    """Rebuild partition m from its labels. Empty clusters stay where they are."""
    centres, mass, labels = pool.centres[m], pool.mass[m], pool.labels[m]
    for j in range(len(mass)):
        mass[j] = 0.0
    cost = scatter(atoms)
    for i in range(len(atoms.points)):
        cost += _add(atoms.points[i], atoms.counts[i], centres, mass, labels[i])
    pool.cost[m] = cost


@kernel
def survey(pool: Partitions, m: int, atoms: Clumps, pieces: Floats) -> Floats:
    """Find each atom's rival, and return its slack: the cost of moving there, by unit of weight."""
    X, counts, _ = atoms
    mass, labels, rivals = pool.mass[m], pool.labels[m], pool.rivals[m]
    choices, slack, gaps = np.empty(len(X), np.int64), np.empty(len(X)), np.empty(len(X))
    _cheapest(X, pool.centres[m], labels[: len(X)], mass, pieces, (choices, slack, gaps))
    cost = scatter(atoms)
    for i in range(len(X)):
        rivals[i] = choices[i]
        size = mass[labels[i]]
        is_alone = size * MARGIN <= counts[i]
        slack[i] = np.inf if is_alone else slack[i] - size / (size - pieces[i]) * gaps[i]
        cost += counts[i] * gaps[i]
    pool.cost[m] = cost  # sheds the rounding that running updates gather
    return slack


@lean_kernel
def settle(
    pool: Partitions, m: int, atoms: Clumps, pieces: Floats, watch: Ints, astir: Floats
) -> bool:
    """Move watched atoms to their rivals while that gains. Returns whether any moved.

    astir[j] is the last pass in which cluster j needs a look: 0 if it has changed, else -1.
    The test is made for the weight pieces[i] of atom i. Cost is concave in the weight that is
    moved, so where a piece gains, the whole atom does.
    """
    X, counts, _ = atoms
    centres, mass, labels, rivals = pool.centres[m], pool.mass[m], pool.labels[m], pool.rivals[m]
    cost, moves = pool.cost[m], 0
    for turn in range(PASSES):
        earlier = moves
        for i in watch:
            own, rival = labels[i], rivals[i]
            is_alone = mass[own] * MARGIN <= counts[i]
            if max(astir[own], astir[rival]) < turn or own == rival or is_alone:
                continue
            refund = mass[own] / (mass[own] - pieces[i]) * distance(X[i], centres[own])
            charge = mass[rival] / (mass[rival] + pieces[i]) * distance(X[i], centres[rival])
            if charge < refund * MARGIN:
                cost += _add(X[i], -counts[i], centres, mass, own)
                cost += _add(X[i], counts[i], centres, mass, rival)
                labels[i], rivals[i] = rival, own
                astir[own] = astir[rival] = turn + 1
                moves += 1
        if moves == earlier:
            break
    if cost < 1e-4 * pool.cost[m]:  # an outlier has left a cluster, and taken its digits along
        recount(pool, m, atoms)
    else:
        pool.cost[m] = cost
    return moves > 0


@kernel
def converge(pool: Partitions, atoms: Clumps) -> None:
    """Bring every partition to a local optimum, watching all atoms."""
    everyone = np.arange(len(atoms.points))
    pieces = np.minimum(atoms.counts, 1.0)  # one copy, so that merged repeats hide no optimum
    for m in range(len(pool.cost)):
        for _ in range(100):
            survey(pool, m, atoms, pieces)
            if not settle(pool, m, atoms, pieces, everyone, np.zeros(pool.mass.shape[1])):
                break


@lean_kernel
def judge(pool: Partitions, m: int, x: Floats, gaps: Floats, _: None) -> tuple[float, int]:
    """The loss of x, and its cluster. Fills `gaps` with the squared distances to the centres."""
    k = pool.mass.shape[1]
    for j in range(k):
        gaps[j] = distance(x, pool.centres[m, j])
    return least(gaps[:k])


@lean_kernel
def take(
    pool: Partitions, m: int, x: Floats, weight: float, atoms: Clumps, i: int, gaps: Floats, _: None
) -> None:
    """Take in x, which has just been judged, as part of atom i. A new atom joins the cluster that
    charges least, and the watched atoms settle."""
    centres, mass, home = pool.centres[m], pool.mass[m], pool.labels[m, i] + 0
    if home >= 0:
        pool.cost[m] += _add(x, weight, centres, mass, home)
        return
    home, charge = 0, np.inf
    for j in range(len(mass)):
        price = mass[j] / (mass[j] + weight) * gaps[j]
        if price < charge * MARGIN:
            home, charge = j, price
        gaps[j] = -1
    pool.labels[m, i] = pool.rivals[m, i] = home
    pool.cost[m] += _add(x, weight, centres, mass, home)
    gaps[home] = 0
    settle(pool, m, atoms, atoms.counts, pool.watch[m], gaps)
