"""k-means kernels: partitions that take in points one by one, and improve by Hartigan's method.

That method moves a point to another cluster whenever the cost falls once both centres have
followed. It leaves many local optima in which Lloyd's algorithm stays.
Shapes: m partitions, k clusters, d columns and n points.
"""

from typing import NamedTuple

import numpy as np

from ..checks import Floats, Ints
from ..numerics.distances import MARGIN, Labels, cheapest_other, distance, least
from ..numerics.jit import allow_interrupt, as_index, inlined, kernel, lean_kernel
from .descent import Stopping, is_hopeless
from .points import Weighted
from .sketch import Projection, project

BORDERLINE = 24  # Each partition looks at so many points again in every round.
KNOCK_ON = 6  # Moves set off more moves, so a step looks at so many points for each that gains.
PASSES = 12  # After so many passes over the same points, finding new ones is a better use of time.
LEAST_ROUNDS = 2000  # With fewer, one round's loss would be too coarse a unit of gain.


class Partitions(NamedTuple):
    """Kernels change these arrays in place. Each centre is always the mean of its cluster."""

    cost: Floats  # (m,) the sum of squared distances from the rows to their centres
    centres: Floats  # (m, k, d)
    mass: Floats  # (m, k) the summed weights
    labels: Labels  # (m, >= n) each point's cluster, and -1 for points to come
    rivals: Labels  # (m, >= n) the other cluster that each point could join most cheaply
    borderline: Ints  # (m, BORDERLINE) the points that are nearest to changing their cluster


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
def scatter(points: Weighted) -> float:
    """The cost within merged points, which no partition can change."""
    total = 0.0
    for i in range(len(points.variances)):
        total += points.weights[i] * points.variances[i, 0]
    return total


@lean_kernel
def rebuild(pool: Partitions, m: int, points: Weighted) -> None:
    """Work out partition m from its labels. Empty clusters stay where they are."""
    centres, mass, labels = pool.centres[m], pool.mass[m], pool.labels[m]
    for j in range(len(mass)):
        mass[j] = 0.0
    cost = scatter(points)
    for i in range(len(points.X)):
        cost += _add(points.X[i], points.weights[i], centres, mass, as_index(labels[i]))
    pool.cost[m] = cost


@inlined
def find_rivals(
    pool: Partitions, m: int, X: Floats, centres: Floats, weights: Floats, pieces: Floats
) -> tuple[Floats, float]:
    """Set each point's rival. Returns the points' *slack*, and their summed loss.

    A point's slack is what moving the weight pieces[i] to its rival would cost, for each unit of
    weight. X and `centres` are the true ones, or else their projections.
    """
    mass, labels, costs = pool.mass[m], pool.labels[m], np.empty((2, len(X)))
    cheapest_other(X, centres, labels[: len(X)], mass, pieces, pool.rivals[m], costs)
    slack, total = costs[0], 0.0
    for i in range(len(X)):
        size = mass[labels[i]]
        is_alone = size * MARGIN <= weights[i]
        slack[i] = np.inf if is_alone else slack[i] - size / (size - pieces[i]) * costs[1, i]
        total += weights[i] * costs[1, i]
    return slack, total


@lean_kernel
def transfer(
    pool: Partitions, m: int, points: Weighted, pieces: Floats, movers: Ints, changed: Floats
) -> None:
    """Move the points `movers` to their rivals, and back again, for as long as that gains.

    changed[j] is the last pass in which cluster j needs a look. It begins as 0 if the cluster has
    changed, and as -1 otherwise. The test is made for the weight pieces[i] of point i. The cost is
    concave in the weight that is moved, so where a piece gains, the whole point does.
    """
    X, weights, _ = points
    centres, mass, labels, rivals = pool.centres[m], pool.mass[m], pool.labels[m], pool.rivals[m]
    cost = pool.cost[m]
    for turn in range(PASSES):
        has_moved = False
        for i in movers:
            own, rival = as_index(labels[i]), as_index(rivals[i])
            is_alone = mass[own] * MARGIN <= weights[i]
            if max(changed[own], changed[rival]) < turn or own == rival or is_alone:
                continue
            refund = mass[own] / (mass[own] - pieces[i]) * distance(X[i], centres[own])
            charge = mass[rival] / (mass[rival] + pieces[i]) * distance(X[i], centres[rival])
            if charge < refund * MARGIN:
                cost += _add(X[i], -weights[i], centres, mass, own)
                cost += _add(X[i], weights[i], centres, mass, rival)
                labels[i], rivals[i] = rival, own
                changed[own] = changed[rival] = turn + 1
                has_moved = True
        if not has_moved:
            break
    if cost < 1e-4 * pool.cost[m]:  # An outlier has left a cluster, and taken its digits along.
        rebuild(pool, m, points)
    else:
        pool.cost[m] = cost


@kernel
def smallest(values: Floats, count: int) -> Ints:
    """The places of the `count` least values, in rising order of place, by quickselect."""
    pile, low, high = values.copy(), 0, len(values)
    limit, equals = np.inf, len(values)  # The greatest value to take, and how often to take it.
    while count < len(values):
        # Each pass moves the values on one side of the pivot to the front, without a branch.
        pivot, below, up_to = pile[(high - low) // 2], 0, 0
        for i in range(high - low):
            below += pile[i] < pivot
            up_to += pile[i] <= pivot
        if low + below < count <= low + up_to or below == up_to:
            limit, equals = pivot, count - low - below
            break
        is_lower, kept = count <= low + below, 0
        for i in range(high - low):
            pile[kept] = value = pile[i]
            kept += value < pivot if is_lower else value > pivot
        low += 0 if is_lower else up_to
        high = low + kept
    places, found = np.empty(len(values), np.int64), 0
    for i in range(len(values)):
        places[found] = i
        is_equal = values[i] == limit
        found += (values[i] < limit) | (is_equal & (equals > 0))
        equals -= is_equal
    return places[:found]


@inlined
def descend(
    pool: Partitions,
    m: int,
    points: Weighted,
    sketch: Projection,
    stopping: Stopping,
    bar: float,
    is_new: bool,
) -> None:
    """Bring partition m near a local optimum, unless it shows no sign of getting below `bar`.

    A new partition has nothing but its labels yet. Each step lets the points of least slack move,
    and the tolerance is a share of one round's mean loss.
    """
    if is_new:
        rebuild(pool, m, points)
    n, is_sketched = len(points.X), len(sketch.X) > 0
    pieces = points.weights
    if stopping.is_exhaustive:  # Testing a single copy lets merged repeats hide no better optimum.
        pieces = pieces.copy()
        for i in range(n):
            pieces[i] = min(pieces[i], 1.0)
    for _ in range(stopping.steps):
        allow_interrupt()
        X, centres = points.X, pool.centres[m]
        if is_sketched:
            X, centres = sketch.X, project(sketch, centres)
        slack, loss = find_rivals(pool, m, X, centres, points.weights, pieces)
        if not is_sketched:  # This sheds the rounding that running updates gather.
            pool.cost[m] = loss + scatter(points)
        before, gainers = pool.cost[m], 0
        for i in range(n):
            gainers += slack[i] < 0
        count = min(2 * BORDERLINE + KNOCK_ON * gainers, n // 3 + BORDERLINE)
        if gainers:
            movers = smallest(slack, n if stopping.is_exhaustive else count)
            transfer(pool, m, points, pieces, movers, np.zeros(len(centres)))
        least_gain = stopping.tolerance * before / max(stopping.rounds, LEAST_ROUNDS)
        if before - pool.cost[m] <= least_gain or is_hopeless(before, pool.cost[m], bar, stopping):
            break
    if pool.cost[m] <= bar:
        borderline = smallest(slack, BORDERLINE)
        for i in range(BORDERLINE):  # There may be fewer points than places.
            pool.borderline[m, i] = borderline[i % len(borderline)]


@lean_kernel
def loss_of(pool: Partitions, m: int, x: Floats, gaps: Floats, _: None) -> tuple[float, int]:
    """The loss of x, and its cluster. Fills `gaps` with the squared distances to the centres."""
    k = pool.mass.shape[1]
    for j in range(k):
        gaps[j] = distance(x, pool.centres[m, j])
    return least(gaps[:k])


@lean_kernel
def add_row(
    pool: Partitions,
    m: int,
    x: Floats,
    weight: float,
    points: Weighted,
    i: int,
    gaps: Floats,
    _: None,
) -> None:
    """Take in x as a part of point i, just after `loss_of` has filled `gaps`.

    A new point joins the cluster where it costs least, and then the borderline points may move.
    """
    centres, mass, home = pool.centres[m], pool.mass[m], as_index(pool.labels[m, i])
    if home >= 0:
        pool.cost[m] += _add(x, weight, centres, mass, home)
        return
    home, charge = as_index(0), np.inf
    for j in range(len(mass)):
        price = mass[j] / (mass[j] + weight) * gaps[j]
        if price < charge * MARGIN:
            home, charge = j, price
        gaps[j] = -1
    pool.labels[m, i] = pool.rivals[m, i] = home
    pool.cost[m] += _add(x, weight, centres, mass, home)
    gaps[home] = 0
    transfer(pool, m, points, points.weights, pool.borderline[m], gaps)


@lean_kernel
def label_of(pool: Partitions, m: int, x: Floats, clusters: Ints) -> int:
    """The place in `clusters` of the centre that is nearest to x, and the first on a tie."""
    label, best = 0, np.inf
    for place, j in enumerate(clusters):
        gap = distance(x, pool.centres[m, j])
        label, best = place if gap < best * MARGIN else label, min(gap, best)
    return label
