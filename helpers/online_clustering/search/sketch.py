"""Wide points in a few dozen directions, where k-means is ten times as cheap to search."""

import numpy as np

from ..checks import Floats
from .hartigan import BLOCK, squared_distances

RANK = 64  # directions kept
LEAST = 3 * RANK  # with fewer columns or points, a sketch saves nothing
SAMPLE = 768  # points that are enough to find them from
MIDDLE = 15  # points whose median is the origin, where a mean would follow an outlier
FAITHFUL = 0.95  # the share of each squared gap between two centres that a sketch must hold
UNUSUAL = 2.5  # times the median: a point with more outside the sketch may be of a new cluster
STALE = 2.0  # make a new one when the points have grown so many times ...
STALE_IF_UNFAITHFUL = 1.25  # ... or so many, since searching without one is dear


class Sketch:
    """The leading principal components of the points so far. It only guides a search: every move
    that is kept, and every cost that is reported, is worked out on the points themselves."""

    def __init__(self, X: Floats) -> None:
        sample = X[:: 1 + len(X) // SAMPLE]
        self.made_from = len(X)
        self.middle = np.median(sample[:MIDDLE], axis=0)
        rows = sample - self.middle
        lengths = np.sqrt(np.vecdot(rows, rows))[:, None]
        rows /= np.where(lengths > 0, lengths, 1)  # or an outlier would drown the other directions
        self.basis = rows[:: len(rows) // RANK][:RANK].T
        for _ in range(2):  # power iterations
            self.basis = np.linalg.qr(rows.T @ (rows @ self.basis))[0].copy()
        self.known = np.empty((0, RANK)), np.empty(0)  # shadows, and the squared rest of each point

    def project(self, X: Floats) -> Floats:
        return (X - self.middle) @ self.basis

    def follow(self, X: Floats) -> Floats:
        """The projection of a growing X. Only new rows cost time."""
        points, missed = ([array] for array in self.known)
        for first in range(len(points[0]), len(X), BLOCK):
            rows = X[first : first + BLOCK] - self.middle
            points.append(shadows := rows @ self.basis)
            missed.append(np.vecdot(rows, rows) - np.vecdot(shadows, shadows))
        if len(points) > 1:
            self.known = np.concatenate(points), np.concatenate(missed)
        return self.known[0][: len(X)]

    def holds(self, X: Floats, centres: Floats, mass: Floats) -> bool:
        """Whether it shows what sets these clusters apart, and hides no points that deserve one.

        It fails on noise, say, and when an outlier or a new cluster comes from a new direction.
        """
        shadows = self.project(centres)
        seen = squared_distances(shadows, shadows)
        gaps = squared_distances(centres, centres)
        if mass.min() == 0 or (seen < FAITHFUL * gaps).any():
            return False
        merging = gaps / (1 / mass + 1 / mass[:, None])  # what freeing a centre would cost
        np.fill_diagonal(merging, np.inf)
        self.follow(X)
        missed = self.known[1][: len(X)]
        return bool(np.maximum(missed - UNUSUAL * np.median(missed), 0).sum() < merging.min())


def review(
    sketch: Sketch | None, X: Floats, centres: Floats, mass: Floats
) -> tuple[Sketch | None, bool]:
    """`sketch`, or a new one if X has outgrown it, and whether it holds these clusters."""
    if min(X.shape) < LEAST or len(centres) == 1:
        return None, False
    if sketch and len(X) < STALE * sketch.made_from:
        is_faithful = sketch.holds(X, centres, mass)
        if is_faithful or len(X) < STALE_IF_UNFAITHFUL * sketch.made_from:
            return sketch, is_faithful
    sketch = Sketch(X)
    return sketch, sketch.holds(X, centres, mass)
