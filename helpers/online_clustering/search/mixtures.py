"""Mixtures of Gaussians as the search sees them."""

import math
from typing import Self

import numpy as np

from ..checks import Floats, Ints
from ..models import Mixture
from ..numerics import spectra
from . import em
from .em import Fits
from .family import CALL_WORK, MOST_ROWS, Effort, Family, padded, rows_of, with_capacity
from .mixture_descent import LEAST_COLUMNS
from .points import Points

POOL_WORK = 10**6  # The added members times d^3 stay below this, if each needs eigenvalues.


class MixtureFamily(Family[Fits]):
    """EM needs many dear steps, and gains late, so there are few members and more patience."""

    effort = Effort(size=2, growth=0.1, restarts=0.34, tolerance=0.02, steps=40)
    thorough = Effort(size=2, growth=1.0, restarts=0, tolerance=0.003, steps=150)
    restart_budget = 8e9
    is_mixture = True
    patience = 8.0
    small = 20

    rules: em.Rules

    def __init__(self, k: int, rules: em.Rules, is_full: bool, has_one_floor: bool) -> None:
        self.k = k
        self.rules = rules
        self.d = len(rules.floors)
        self.is_full = is_full
        self.has_one_floor = has_one_floor  # If so, the columns share their units.
        self.units = np.ones(self.d) if has_one_floor else np.sqrt(rules.floors)
        self.moments = self.d**2 if is_full else self.d
        self.stride = min(1 + CALL_WORK // (self.d**3 if is_full else k * self.d), MOST_ROWS)
        self.most_added = POOL_WORK // self.d**3 if is_full else math.inf
        self.least_loss = float(np.log(2 * math.pi * rules.floors).sum() / 2)
        if self.d < LEAST_COLUMNS:  # Steps are cheap, and a regret of tens of nats shows every one.
            self.effort = self.effort._replace(size=3, restarts=1, tolerance=0.0005)
            self.thorough = self.thorough._replace(tolerance=0.0005)
            self.restart_budget = 5e8
            self.useful_restarts = 6
            self.patience = 100.0  # On points along a curve, a winning restart is slow at first.
        else:  # Local optima are far apart, and a poor one costs regret in every round.
            self.effort = self.effort._replace(thorough_restarts=30)

    def with_floors(self, floors: Floats) -> Self:
        return type(self)(self.k, self.rules._replace(floors=floors), self.is_full, False)

    def in_units(self, X: Floats) -> Floats:
        return X if self.has_one_floor else X / self.units

    def start(self, points: Points, labels: Ints) -> Fits:
        k, d = self.k, self.d
        pool = Fits(
            labels=padded(labels[None], points.capacity),
            centres=np.zeros((1, k, 1)) + points.X[0],
            mass=np.zeros((1, k)),
            scatter=np.zeros((1, k, self.moments)),
            entropy=np.zeros(1),
            precisions=np.zeros((1, k, self.moments)),
            axes=np.zeros((1, k, d, d) if self.is_full else (1, k, 0)),
            log_peak=np.zeros((1, k)),
            energy=np.zeros((1, k)),
            cost=np.zeros(1),
        )
        em.rebuild(pool, 0, points.arrays, self.rules)
        return pool

    def resume(self, pool: Fits, m: int, points: Points) -> Fits:
        return self.moved(rows_of(pool, [m]), points, np.arange(0))

    def moved(self, pool: Fits, points: Points, rows: Ints) -> Fits:
        """An EM step needs nothing but the components, so `rows` plays no part."""
        pool = rows_of(pool._replace(labels=pool.labels[:, :0]), np.arange(len(pool.cost)))
        pool = with_capacity(pool, points.capacity)
        pool.mass[:] = 0  # This makes the step fit every component anew.
        for m in range(len(pool.cost)):
            em.step(pool, m, points.arrays, self.rules)
        return pool

    def model(self, pool: Fits, members: int | Ints, origin: Floats | float) -> Mixture:
        mass = pool.mass[members] + self.rules.prior_mass
        if self.is_full:
            units = np.sqrt(self.rules.floors)
            axes = pool.axes[members] * units
            variances = 1 / np.vecdot(axes, axes)
            variances = spectra.matrices(
                variances, (axes * np.sqrt(variances)[..., None] * units).mT
            )
        else:
            variances = np.maximum(1 / pool.precisions[members], self.rules.floors)
        return Mixture(
            mass / mass.sum(-1, keepdims=True), pool.centres[members] + origin, variances
        )
