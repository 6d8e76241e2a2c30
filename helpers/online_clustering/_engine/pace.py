"""How fast the leader moves, and so how soon it must be visited again.

On shuffled data it hardly moves, and an old leader predicts as well as a new one. In ordered data
the latest points all pull one way, and every round of delay costs regret.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .._compiled.ties import WORTH_MOVING
from .._plumbing.checks import Floats, Ints
from ..models import Clustering

# Gains are in units of `Pace.slope`, so one set of numbers serves every loss and scale.
STRIDE = 0.03  # a leader that has gained this much on the anchor is visited at once ...
CHANCE = 3  # ... after allowing for this many times what it would gain on shuffled data
SURGE = 0.5  # the most that one visit adds to the slope, or an outlier would blunt it for good
LAG = 0.001  # what a refit between two visits should find to gain

NOTICEABLE = 0.5  # standard errors of order: above it the visits come closer, below it apart
DOUBT = 2  # more of them while visits are rare, or chance alone would start a chase
LEAST_GAP = 0.009  # times t^(5/6), so that ten times the rounds take 15 times the work, not 100
HURRY = 3  # refits start once visits are this many times as frequent as searches ...
REFITS = 8  # ... and at most so many fit between two visits
RECENT = 128  # rounds that are remembered, to show where the latest points fall


class Pace:
    """Follows the rounds since the last *visit*, whose leader is the *anchor*."""

    anchor: Clustering | None = None  # None while the leader is known to be exact

    def __init__(self) -> None:
        self.slope = 0.0  # of regret against ln t: the regret so far, with round s weighing s / t
        self.visit_due = self.refit_due = math.inf
        self.is_hurried = False
        self.gap = math.inf  # the rounds from the last visit to the one that is planned
        self.visited = self.refitted = 0  # the last rounds in which that happened
        self.restart(None, 0.0, 0.0)

    def restart(self, anchor: Clustering | None, cost: float, mass: float) -> None:
        self.anchor = anchor
        self.anchor_cost = cost
        self.old_mass = mass
        self.new_mass = 0.0
        self.lead = 0.0  # the anchor's losses less the leader's, summed ...
        self.squares = 0.0  # ... and in squares, as shares of `unit`, which cannot overflow
        self.unit = cost or 1.0
        self.rows = np.zeros(0, np.int64)  # the latest rounds' atoms ...
        self.weights = np.zeros(0)  # ... and weights

    def bars(self, anchor_losses: Floats, weights: Floats) -> Floats:
        """For each coming round, the cost below which the leader has moved by a stride."""
        cost = self.anchor_cost + (weights * anchor_losses).cumsum()
        return self._bar(cost, self.new_mass + weights.cumsum())

    def has_moved(self, cost: float) -> bool:
        return self.anchor is not None and bool(cost < self._bar(self.anchor_cost, self.new_mass))

    def _bar(self, cost: Floats | float, new_mass: Floats | float) -> Floats:
        by_chance = CHANCE * new_mass / (self.old_mass + new_mass)
        return np.subtract(cost * (1 - WORTH_MOVING), self.slope * (STRIDE + by_chance))

    def note(self, rows: Ints, weights: Floats, anchor_losses: Floats, paid: Floats) -> None:
        leads = weights * (anchor_losses - paid)
        self.anchor_cost += float(weights @ anchor_losses)
        self.new_mass += weights.sum()
        self.lead += leads.sum()
        self.squares += np.square(np.minimum(abs(leads) / self.unit, 1e100)).sum()
        self.rows = np.append(self.rows, rows[-RECENT:])[-RECENT:]
        self.weights = np.append(self.weights, weights[-RECENT:])[-RECENT:]

    def order(self, labels: NDArray[np.int16], counts: Floats, k: int) -> float:
        """How unlike shuffled data the latest rounds are, in standard errors. Either the leader
        keeps beating the anchor, or some clusters get more than their share of the points."""
        if not len(self.rows):
            return 0.0
        pull = self.lead / self.unit / (math.sqrt(self.squares) + WORTH_MOVING)
        shares = np.bincount(labels, counts, k) / counts.sum()
        weights = self.weights / self.weights.sum()
        gaps = np.bincount(labels[self.rows], weights, k) - shares
        chi_squared = (gaps[shares > 0] ** 2 / shares[shares > 0]).sum() / (weights @ weights)
        return max(pull, (chi_squared - k) / math.sqrt(2 * k))

    def visit(self, t: int, age: float, clock: int, order: float, cost: float) -> None:
        """Plan the next visit. The least cost was `cost` before this one, `age` rounds still
        count, and searches come every `clock` rounds anyway."""
        if mass := self.old_mass + self.new_mass:
            regret = max(self.anchor_cost - self.lead - cost, 0.0)
            regret = min(regret, SURGE * self.slope or math.inf)
            self.slope = self.slope * self.old_mass / mass + regret
        # A search that cuts a gap short says nothing of the pace.
        gap = t - self.visited if self.has_moved(cost) else min(self.gap, clock)
        gap *= 2 ** min(max(NOTICEABLE + DOUBT * gap / clock - order, -2), 1)
        self.gap = max(gap, LEAST_GAP * age ** (5 / 6), 1)
        self.visited = t
        self.visit_due = t + round(self.gap) if 2 * self.gap < clock else math.inf
        self.is_hurried = HURRY * self.gap < clock

    def refit(self, t: int, gain: float) -> None:
        """Plan the next refit. What one gains grows with the square of the rounds before it."""
        scale = math.sqrt(LAG * self.slope / gain) if gain > 0 else math.inf
        gap = max((t - self.refitted) * min(scale, 2), self.gap / REFITS, 1)
        self.refitted = t
        self.refit_due = t + round(gap) if self.is_hurried else math.inf

    def rescale(self, factor: float, cost: float, new_cost: float, groups: Ints) -> None:
        """All weights were multiplied by `factor`, and atom i became atom groups[i], or -1."""
        self.anchor_cost = new_cost + factor * (self.anchor_cost - cost)
        for name in "slope", "old_mass", "new_mass", "lead", "unit":
            setattr(self, name, factor * getattr(self, name))
        rows = groups[self.rows]
        self.rows = rows[rows >= 0]
        self.weights = factor * self.weights[rows >= 0]
