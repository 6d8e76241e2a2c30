"""Where challengers start, and how to tell whether two of them ended in the same place."""

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats, Ints
from ..numerics.jit import kernel
from ..numerics.ties import TIE, WORTH_MOVING
from . import hartigan
from .atoms import Atoms

SAMPLE = 512  # enough atoms to seed from, or to tell two clusterings apart
PER_CLUSTER = 4  # ... with this many more for each cluster
BLIND = 0.3  # the share of swaps that move any centre, and not one that would be little missed


def draw(odds: Floats, rng: np.random.Generator) -> int:
    """An index, with chances in proportion to `odds`."""
    total = odds.cumsum()
    return min(int(total.searchsorted(rng.random() * total[-1], "right")), len(odds) - 1)


def _odds(atoms: Atoms, rng: np.random.Generator) -> Floats:
    # Half the starts ignore the counts, or a rare point among heavy repeats would never be tried.
    return atoms.counts if rng.random() < 0.5 else np.ones(atoms.n)


def cells(X: Floats, centres: Floats) -> Ints:
    """Each point's nearest centre."""
    return hartigan.closest(X, centres, np.full(len(X), -1, np.int16))[0]


def fresh(atoms: Atoms, k: int, rng: np.random.Generator) -> Ints:
    """The cells of k-means++ seeds."""
    X = atoms.points
    weights = _odds(atoms, rng)
    if atoms.n > (size := SAMPLE + PER_CLUSTER * k):
        sample = rng.integers(atoms.n, size=size)
        X, weights = X[sample], weights[sample]
    return cells(atoms.points, X[hartigan.seeds(X, weights, rng.random(k))])


def swapped(
    atoms: Atoms,
    centres: Floats,
    labels: NDArray[np.int16],
    rng: np.random.Generator,
    targets: Ints | None,
    is_blind: bool,
) -> Ints:
    """The clusters `labels`, after one of their centres jumps to a badly served atom.

    Unless `is_blind`, that is mostly a centre which k-means would miss little.
    """
    X = atoms.points
    k = len(centres)
    labels = labels[: atoms.n]
    rivals, to_rival, gaps = hartigan.closest(X, centres, labels)
    if targets is None:
        target = draw(_odds(atoms, rng) * gaps, rng)
        place = X[target]
    else:
        target = targets[draw(gaps[targets], rng)]
        # Among many columns a single atom wins no other. From part-way, it splits its cluster.
        place = X[target] + max(rng.uniform(-1, 1), 0) * (centres[labels[target]] - X[target])
    to_target = hartigan.least_distances(X, place[None], 1)[0]
    mover = rng.integers(k)
    if (
        k > 3 and not is_blind and rng.random() > BLIND
    ):  # among three centres, a blind pick is as good
        missed = atoms.counts * (np.minimum(to_rival, to_target) - np.minimum(gaps, to_target))
        worth = np.bincount(labels, missed, k) * rng.uniform(1, 2, k)
        worth[labels[target]] = np.inf
        mover = worth.argmin()
    is_left = labels == mover
    is_won = to_target < np.where(is_left, to_rival, gaps) * (1 - WORTH_MOVING)
    return np.where(is_won, mover, np.where(is_left, rivals, labels))


@kernel
def nearest(distances: Floats) -> Ints:
    """Each row's argmin. Ties go to the first, whatever the rounding."""
    labels = np.zeros(len(distances), np.int64)
    for i in range(len(distances)):
        least = np.inf
        for j in range(distances.shape[1]):
            if distances[i, j] < least * (1 - TIE):
                labels[i], least = j, distances[i, j]
    return labels


@kernel
def distinct(labels: NDArray[np.int16], n: int, k: int, order: Ints, overlap: float) -> Ints:
    """Those rows in `order` that agree with no earlier one on a share `overlap` of the n atoms."""
    atoms = range(0, n, max(n // (SAMPLE + PER_CLUSTER * k), 1))
    kept = np.empty_like(order)
    size = 0
    table = np.zeros((k, k), np.int32)
    most = np.zeros((2, k), np.int32)
    for new in order:
        is_new = True
        for old in kept[:size]:
            by_new = by_old = 0  # atoms that stay together, whatever the clusters are called
            for i in atoms:
                a, b = labels[new, i], labels[old, i]
                table[a, b] += 1
                by_new += table[a, b] > most[0, a]
                by_old += table[a, b] > most[1, b]
                most[0, a], most[1, b] = max(most[0, a], table[a, b]), max(most[1, b], table[a, b])
            for i in atoms:  # far fewer cells than k^2
                a, b = labels[new, i], labels[old, i]
                table[a, b] = most[0, a] = most[1, b] = 0
            if min(by_new, by_old) >= overlap * len(atoms):
                is_new = False
                break
        if is_new:
            kept[size] = new
            size += 1
    return kept[:size]
