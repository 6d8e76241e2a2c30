"""Where restarts begin: at k-means++ seeds, or at the leader with one centre moved.

The kernels draw from a generator of their own, whose whole state is one integer in an array. So it
is cheap to copy and to save, and it means the same in every version of NumPy.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats, Ints
from ..numerics.distances import MARGIN, Labels, cheapest_other, distance, least
from ..numerics.jit import inlined, kernel, lean_kernel

SAMPLE = 512  # So many points are enough to seed from, or to tell two clusterings apart.
PER_CLUSTER = 4  # Such a sample takes so many more points for each cluster.
SWAPS = 0.5  # This share of the restarts begins at the leader, with one centre moved.
BLIND = 0.3  # This share of those moves any centre, and not one that would be little missed.
AIMED = 0.7  # With this chance, the first restart of a triggered refit aims at the latest points.

Generator = NDArray[np.uint64]


class Restarts(NamedTuple):
    """How many restarts to try, and what they are drawn from."""

    number: int
    X: Floats  # (n, d) the points, in units in which distances weigh the columns fairly
    units: Floats  # (d,) what the columns were divided by
    latest: Ints  # the points that set off a triggered refit, and none otherwise
    is_mixture: bool
    scrambled: float  # This share begins at random labels, which can find nested components.
    generator: Generator


def generator_from(rng: np.random.Generator) -> Generator:
    return rng.integers(2**64, size=1, dtype=np.uint64)


@lean_kernel
def uniform(generator: Generator) -> float:
    """A draw from [0, 1), by the generator SplitMix64."""
    generator[0] += np.uint64(0x9E3779B97F4A7C15)
    z = generator[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@lean_kernel
def draw(odds: Floats, share: float) -> int:
    """The index at this share of the summed `odds`. A uniform share draws in proportion to them."""
    left = 0.0
    for value in odds:
        left += value
    left *= share
    for i in range(len(odds)):
        left -= odds[i]
        if left < 0:
            return i
    return len(odds) - 1


@kernel
def seeds(X: Floats, weights: Floats, k: int, generator: Generator) -> Floats:
    """k-means++ on a sample of the points."""
    size = min(len(X), SAMPLE + PER_CLUSTER * k)
    # Half the starts ignore the weights, or a rare point among heavy repeats would never be tried.
    is_weighted = uniform(generator) < 0.5
    sample, odds, gaps = np.empty(size, np.int64), np.empty(size), np.empty(size)
    for i in range(size):
        sample[i] = i if size == len(X) else int(uniform(generator) * len(X))
        odds[i], gaps[i] = weights[sample[i]] if is_weighted else 1.0, np.inf
    centres = np.empty((k, X.shape[1]))
    for j in range(k):
        seed = X[sample[draw(odds, uniform(generator))]]
        for c in range(len(seed)):
            centres[j, c] = seed[c]
        for i in range(size):
            gaps[i] = min(gaps[i], distance(X[sample[i]], seed))
            odds[i] = gaps[i] * (weights[sample[i]] if is_weighted else 1.0)
    return centres


@kernel
def propose(
    restarts: Restarts, weights: Floats, centres: Floats, own: Labels, is_first: bool, out: Labels
) -> None:
    """Fill `out` with labels for a restart, given the leader's `centres` and its labels, `own`."""
    X, generator, n, k = restarts.X, restarts.generator, len(restarts.X), len(centres)
    is_aimed = is_first and len(restarts.latest) > 0 and uniform(generator) < AIMED
    choice = uniform(generator)
    if choice > 1 - restarts.scrambled:
        for i in range(n):
            out[i] = int(uniform(generator) * k)
        return
    is_swap = is_aimed or choice < SWAPS
    if is_swap:
        centres = centres.copy()
        for j in range(k):
            for c in range(X.shape[1]):
                centres[j, c] /= restarts.units[c]
    else:
        centres, own = seeds(X, weights, k, generator), np.empty(n, np.int16)
        for i in range(n):
            own[i] = -1
    gaps, mass = np.empty((2, n)), np.zeros(k)
    for j in range(k):
        mass[j] = 1.0
    cheapest_other(X, centres, own[:n], mass, np.zeros(n), out, gaps)
    if is_swap:
        _swap(restarts, weights, centres, own, gaps, is_aimed, out)


@inlined
def _swap(
    restarts: Restarts,
    weights: Floats,
    centres: Floats,
    own: Labels,
    gaps: Floats,
    is_aimed: bool,
    out: Labels,
) -> None:
    """Let one of the leader's centres jump to a badly served point, and relabel the points.

    `out` comes with each point's next nearest centre. gaps[0] has the squared distances to those,
    and gaps[1] the squared distances to the points' own centres.
    """
    X, generator, n, k = restarts.X, restarts.generator, len(restarts.X), len(centres)
    to_next, to_own = gaps[0], gaps[1]
    odds = np.zeros(n)
    if is_aimed:
        for i in restarts.latest:
            odds[i] += to_own[i]
    else:
        is_weighted = uniform(generator) < 0.5
        for i in range(n):
            odds[i] = to_own[i] * (weights[i] if is_weighted else 1.0)
    target = draw(odds, uniform(generator))
    # Among many columns a single point wins no other. From part of the way, it splits its cluster.
    pull = max(2 * uniform(generator) - 1, 0.0) if is_aimed else 0.0
    place = X[target].copy()
    for c in range(len(place)):
        place[c] += pull * (centres[own[target], c] - place[c])
    to_place, missed = odds, np.zeros(k)
    for i in range(n):
        to_place[i] = gap = distance(X[i], place)
        missed[own[i]] += weights[i] * (min(to_next[i], gap) - min(to_own[i], gap))
    for j in range(k):
        missed[j] *= 1 + uniform(generator)
    missed[own[target]] = np.inf
    # Among three centres a blind pick is as good. And to follow the latest points, a mixture must
    # often give up a component that k-means would keep.
    is_blind = k <= 3 or (is_aimed and restarts.is_mixture) or uniform(generator) < BLIND
    mover = int(uniform(generator) * k) if is_blind else least(missed)[1]
    for i in range(n):
        if to_place[i] < (to_next[i] if own[i] == mover else to_own[i]) * MARGIN:
            out[i] = mover
        elif own[i] != mover:
            out[i] = own[i]
