"""Wide points in a few dozen directions, where k-means is ten times as cheap to search."""

from typing import NamedTuple

import numpy as np

from ..checks import Floats
from ..numerics.distances import BLOCK, squared_distances
from ..numerics.jit import kernel

RANK = 64  # So many directions are kept.
LEAST = 3 * RANK  # With fewer columns or points, a sketch saves nothing.
SAMPLE = 768  # So many points are enough to find the directions from.
MIDDLE = 15  # The origin is the median of so many points, since a mean would follow an outlier.
FAITHFUL = 0.95  # A sketch must hold this share of each squared distance between two centres.
UNUSUAL = 2.5  # A point with so many times the median outside the sketch may be of a new cluster.
OUTGROWN = 2.0  # A sketch is made anew when the points have grown by this factor.
OUTGROWN_IF_UNFAITHFUL = 1.25  # One that cannot be used goes sooner, as doing without is dear.


class Projection(NamedTuple):
    """A sketch as kernels take it."""

    X: Floats  # (n, RANK) the projected points, or no rows if there is no sketch
    basis: Floats  # (RANK, d)
    middle: Floats  # (d,)


NO_PROJECTION = Projection(np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0))


@kernel
def project(sketch: Projection, centres: Floats) -> Floats:
    projected = np.empty((len(centres), len(sketch.basis)))
    for j in range(len(centres)):
        for r in range(len(sketch.basis)):
            total = 0.0
            for c in range(len(sketch.middle)):
                total += (centres[j, c] - sketch.middle[c]) * sketch.basis[r, c]
            projected[j, r] = total
    return projected


class Sketch:
    """The leading principal components of the points so far. It only guides a search: every move
    that is kept, and every cost that is reported, is worked out on the points themselves."""

    def __init__(self, X: Floats) -> None:
        sample = X[:: 1 + len(X) // SAMPLE]
        self.made_from = len(X)
        self.middle = np.median(sample[:MIDDLE], axis=0)
        rows = sample - self.middle
        lengths = np.sqrt(np.vecdot(rows, rows))[:, None]
        rows /= np.where(lengths > 0, lengths, 1)  # An outlier would drown the other directions.
        self.basis = rows[:: len(rows) // RANK][:RANK]
        for _ in range(2):  # These are power iterations.
            self.basis = np.linalg.qr(rows.T @ (rows @ self.basis.T))[0].T.copy()
        # These are the projected points, and the squared length that each has outside the sketch.
        self.known = np.empty((0, RANK)), np.empty(0)

    def of(self, X: Floats) -> Projection:
        """The projection of a growing X. Only new rows cost time."""
        projected, missed = ([array] for array in self.known)
        for first in range(len(projected[0]), len(X), BLOCK):
            rows = X[first : first + BLOCK] - self.middle
            projected.append(new := rows @ self.basis.T)
            missed.append(np.vecdot(rows, rows) - np.vecdot(new, new))
        if len(projected) > 1:
            self.known = np.concatenate(projected), np.concatenate(missed)
        return Projection(self.known[0][: len(X)], self.basis, self.middle)

    def holds(self, X: Floats, centres: Floats, mass: Floats) -> bool:
        """Whether it shows what sets these clusters apart, and hides no points that deserve one.

        It fails on noise, say, and when an outlier or a new cluster comes from a new direction.
        """
        projected = (centres - self.middle) @ self.basis.T
        gaps = squared_distances(centres, centres)
        if mass.min() == 0 or (squared_distances(projected, projected) < FAITHFUL * gaps).any():
            return False
        merging = gaps / (1 / mass + 1 / mass[:, None])  # Freeing a centre would cost so much.
        np.fill_diagonal(merging, np.inf)
        self.of(X)
        missed = self.known[1][: len(X)]
        return bool(np.maximum(missed - UNUSUAL * np.median(missed), 0).sum() < merging.min())


def review(
    sketch: Sketch | None, X: Floats, centres: Floats, mass: Floats
) -> tuple[Sketch | None, bool]:
    """`sketch`, or a new one if X has outgrown it, and whether it holds these clusters."""
    if sketch and len(X) < OUTGROWN * sketch.made_from:
        is_faithful = sketch.holds(X, centres, mass)
        if is_faithful or len(X) < OUTGROWN_IF_UNFAITHFUL * sketch.made_from:
            return sketch, is_faithful
    sketch = Sketch(X)
    return sketch, sketch.holds(X, centres, mass)
