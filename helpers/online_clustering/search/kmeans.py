"""k-means as the search sees it."""

import math

import numpy as np

from ..checks import Floats, Ints
from ..models import Centres
from ..numerics.distances import nearest
from . import exact, hartigan
from .family import CALL_WORK, MOST_ROWS, Effort, Family, padded
from .hartigan import Partitions
from .points import Points


class KMeansFamily(Family[Partitions]):
    """A step is cheap and local optima are many, so the pool is wide and refits are frequent."""

    effort = Effort(size=4, growth=0.05, restarts=1, tolerance=0.1, steps=12)
    thorough = Effort(size=4, growth=1.0, restarts=0, tolerance=0.02, steps=25)
    restart_budget = 2e10
    least_loss = 0.0
    moments = 1
    is_mixture = False
    patience = 3.0
    small = 100

    def __init__(self, k: int, parking: Floats) -> None:
        self.k = k
        self.parking = parking  # Centres wait here while there are no points for them.
        self.units = np.ones(len(parking))
        self.stride = min(1 + CALL_WORK // (k * len(parking)), MOST_ROWS)

    def start(self, points: Points, labels: Ints) -> Partitions:
        return self.start_all(points, labels[None])

    def start_all(self, points: Points, labels: np.ndarray) -> Partitions:
        """A pool with a member for each row of labels."""
        size, labels = len(labels), padded(labels, points.capacity)
        pool = Partitions(
            cost=np.zeros(size),
            centres=np.zeros((size, self.k, 1)) + self.parking,
            mass=np.zeros((size, self.k)),
            labels=labels,
            rivals=labels.copy(),
            borderline=np.zeros((size, hartigan.BORDERLINE), np.int64),
        )
        arrays = points.arrays
        for m in range(size):
            hartigan.rebuild(pool, m, arrays)
        return pool

    def resume(self, pool: Partitions, m: int, points: Points) -> Partitions:
        known = pool.labels[m, : points.n]
        return self.start(
            points, np.append(known, nearest(points.X[len(known) :], pool.centres[m]))
        )

    def moved(self, pool: Partitions, points: Points, rows: Ints) -> Partitions:
        return self.start_all(points, pool.labels.take(rows, 1))

    def model(self, pool: Partitions, members: int | Ints, origin: Floats | float) -> Centres:
        return Centres(pool.centres[members] + origin)

    def is_solvable(self, n: int) -> bool:
        return exact.is_solvable(n, len(self.parking), self.k)

    def solve(self, points: Points, bound: float) -> Ints | None:
        if not self.is_solvable(points.n):
            return None
        arrays = points.arrays
        return exact.solve(arrays.X, arrays.weights, self.k, bound - hartigan.scatter(arrays))

    def best_outside(self, pool: Partitions, points: Points) -> float:
        if not (self.is_solvable(points.n) and 1 < self.k < points.n):
            return math.inf
        return exact.best_outside(points.X, points.weights, self.k, pool.labels)
