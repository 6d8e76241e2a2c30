"""A pool that grows while its learner's regret is high, and otherwise is a plain tracker's.

An adversary wins by making a model outside the pool the best one, or by pushing the members about.
So under stress this pool tries more restarts, tracks more of them, and freezes what a refit
would discard or overwrite. A frozen member never moves again, and costs one loss a round to keep.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..checks import Floats, Ints
from ..models import Clustering
from ..numerics.distances import nearest, squared_distances
from ..numerics.ties import TIE
from ..search.family import Effort, Family, Pool, joined, rows_of, with_capacity
from ..search.pool import keeping_all
from ..search.refit import Membership
from ..search.starts import draw
from ..search.tracker import Block, Tracker

CALM = 6  # Stress on natural streams seldom passes this, and below it the pool is a plain one.
GROWTH = 8  # Each unit of stress beyond that adds so many tracked members, and as many frozen ones.
MAX_TRACKED = 128  # Every scheduled refit lets each tracked member descend on all the points.
PLACES = 16  # A scheduled refit tries one more restart for so many places to fill.
MAX_RESTARTS = 8  # It tries at most so many more, since each takes a descent.
CORES = 3  # For mixtures it also tries so many with one component inside another.
ALIKE = 0.1  # Members whose losses differ by fewer units count as one.
REACH = 0.25  # A member that is behind by this share of the recent regret still contends.
HOPELESS = 40  # One that is so many times as far behind is unlikely to be driven into the lead.
SENIORITY = 1e-8  # The earlier of two candidates wins a tie, whatever the rounding of their gaps.
PROBES = 256  # Members are compared on so many points, since all would take too long.
SCOUTS = 8  # The disagreement of so many members shows which points are worth comparing on.
WASTEFUL = 1.2  # Hedging is wasteful if it loses over so many times what it saves.


class GrowingTracker(Tracker):
    """Its members are the tracked ones, in `pool`, and after them those in `frozen`.

    *Stress* is the regret of the recent past, in *units* of k times the leader's mean loss. With
    independent points a leader's regret grows by about one unit while t grows by a factor of e, so
    stress stays near 1. Under attack it keeps rising.
    """

    def __init__(
        self, family: Family, origin: Floats, rng: np.random.Generator, effort: Effort, horizon: int
    ) -> None:
        super().__init__(family, origin, rng, effort, horizon)
        self.frozen: Pool | None = None  # These have no labels, since they never move.
        self.stress = self.temperature = 0.0
        # Hedging has saved and lost so much against following the leader, with round s weighing s.
        self._saved = self._lost = 0.0
        self._paid = 0.0  # The learner has paid this since the last scheduled refit.
        self._least_then = self._rounds_then = 0.0  # That refit had this least cost and round.

    @property
    def members(self) -> Pool:
        return (
            self.pool if self.frozen is None else joined(with_capacity(self.pool, 0), self.frozen)
        )

    @property
    def _added(self) -> int:
        """The number of members that the stress allows beyond the usual ones."""
        return int(min(GROWTH * (self.stress - CALM), self.family.most_added))

    def model(self, members: int | Ints) -> Clustering:
        return self.family.model(self.members, members, self.origin)

    def report(self, paid: Floats, led: Floats, temperature: float) -> None:
        """Take note of what the learner paid in the latest block, of what the leader alone would
        have paid, and of how widely the learner bets."""
        rounds = self.points.rounds - np.arange(len(paid))[::-1]
        self._saved += float(np.maximum(led - paid, 0) @ rounds)
        self._lost += float(np.maximum(paid - led, 0) @ rounds)
        self._paid += float((paid - self.family.least_loss).sum())
        self.temperature = temperature

    def observe(self, X: Floats) -> Iterator[Block]:
        for block in super().observe(X):
            rows, X = X[: len(block.costs)], X[len(block.costs) :]
            if self.frozen is None:
                yield block
                continue
            losses = self._losses(self.frozen, rows - self.origin)
            costs = np.vstack([self.frozen.cost, losses - self.family.least_loss]).cumsum(axis=0)
            self.frozen = self.frozen._replace(cost=costs[-1])
            costs, losses = np.hstack([block.costs, costs[:-1]]), np.hstack([block.losses, losses])
            yield Block(costs, losses, losses[np.arange(len(rows)), costs.argmin(axis=1)])

    def scheduled_refit(self, restarts: int, membership: Membership | None = None) -> None:
        unit = self._measure_stress()
        added = self._added
        if added <= 0:
            self.frozen = None
            super().scheduled_refit(restarts)
            return
        earlier = self.members if self.frozen else with_capacity(self.pool, 0)
        # Every restart has a place until `_select` chooses among them.
        super().scheduled_refit(restarts + min(added // PLACES, MAX_RESTARTS), keeping_all())
        for _ in range(CORES if self.family.is_mixture and self.family.k > 1 else 0):
            self.offer(self._with_core(), keeping_all())
        self._select(joined(with_capacity(self.pool, 0), earlier), added, unit)

    def triggered_refit(self, restarts: int, membership: Membership | None = None) -> None:
        """Under stress no member is dropped, and only a clear new leader joins. A near copy of a
        member would double its odds.

        But where a partition slides along with the points, that keeps old leaders, which all lag
        on the same side. It shows in hedging that is wasteful, and then the refit is a plain one.
        Mixtures never take that: they would lose the members that differ on rare points alone.
        """
        is_wasteful = self._lost > WASTEFUL * self._saved and not self.family.is_mixture
        if self._added <= 0 or is_wasteful:
            super().triggered_refit(restarts)
            return
        size = len(self.pool.cost)
        super().triggered_refit(restarts, keeping_all(places=1))
        bar = self.pool.cost[:size].min() * (1 - ALIKE * self.family.k / self.points.rounds)
        if self.least_cost >= bar:
            self.pool = rows_of(self.pool, np.arange(size))

    def _with_core(self) -> Ints:
        """The leader's labels, after one component moves to the surroundings of a costly point.

        Starts from nearest centres never put one component inside another. An adversary that makes
        such a fit the best would otherwise win unnoticed, as stress is measured against the pool.
        """
        points, leader, k = self.points.X, self.leader, self.family.k
        own = self.pool.labels[leader, : len(points)]
        losses = self.family.model(self.pool, leader, 0.0).loss(points)
        points, centres = map(self.family.in_units, (points, self.pool.centres[leader]))
        rivals = nearest(points, centres, own)
        mover = self.rng.integers(k)
        labels = np.where(own == mover, rivals, own)
        target = draw(self.points.weights * (losses - losses.min()), self.rng.random())
        radii = squared_distances(points, points[target : target + 1])[:, 0]
        share = self.rng.random() / 2  # The core takes this share of the target's component.
        labels[radii <= np.quantile(radii[labels == labels[target]], share, method="lower")] = mover
        return labels

    def _measure_stress(self) -> float:
        """Update the stress, in which round s weighs s / t, and return its unit."""
        t = self.points.rounds
        least = float(self.members.cost.min())
        regret = self._paid - (least - self._least_then)
        unit = self.family.k * least / t
        stress = self.stress * self._rounds_then / t + regret / unit if unit > 0 else 0.0
        self.stress = min(max(stress, 0.0), math.sqrt(t))  # The cap lets an outlier fade soon.
        self._paid = 0.0
        self._least_then = least
        self._rounds_then = t
        return unit

    def _select(self, candidates: Pool, added: int, unit: float) -> None:
        """Track the cheapest distinct members of the pool, who are the first candidates. Then
        freeze those who lose most unlike all chosen so far, at a discount for being behind."""
        lags = candidates.cost - candidates.cost.min()
        lags /= max(self.temperature, REACH * self.stress * unit)
        profiles = self._profiles(candidates)
        scale = max(abs(profiles).max(), unit)  # Squared losses could overflow otherwise.
        profiles /= scale
        norms = np.square(profiles).sum(axis=1)
        alike = (ALIKE * unit / scale) ** 2
        gaps = np.full(len(lags), np.inf)  # These are the squared distances to the chosen profiles.

        def choose(m: int) -> int:
            np.minimum(gaps, norms + norms[m] - 2 * (profiles @ profiles[m]), out=gaps)
            gaps[m] = 0.0
            return m

        usual = self.membership.size
        tracked: list[int] = []
        oldest_first = 1 + TIE * np.arange(len(self.pool.cost))
        for m in (self.pool.cost * oldest_first).argsort(kind="stable"):
            places = min(usual + added, MAX_TRACKED) if lags[m] < HOPELESS else usual
            if len(tracked) < places and gaps[m] > alike:
                tracked.append(choose(m))
        frozen: list[int] = []
        discounts = np.exp(-lags / 2 - SENIORITY * np.arange(len(lags)))
        while len(frozen) < added and len(free := np.where((gaps > alike) & (lags < HOPELESS))[0]):
            frozen.append(choose(free[(gaps[free] * discounts[free]).argmax()]))
        self.pool = rows_of(self.pool, np.sort(tracked))
        self.frozen = rows_of(candidates, np.array(frozen)) if frozen else None

    def _profiles(self, candidates: Pool) -> Floats:
        """A row for each candidate. The squared distance between two rows estimates the sum, over
        all rounds so far, of the squared difference between their losses."""
        points, weights = self.points.X, self.points.weights
        if len(points) > PROBES:
            # Members may differ on rare points alone, so look mostly where a few of them disagree.
            scouts = rows_of(candidates, self.rng.permutation(len(candidates.cost))[:SCOUTS])
            spread = np.ptp(self._losses(scouts, points), axis=1)
            odds = weights * np.square(spread / (spread.max() or 1.0))
            odds = 3 * odds / (odds.sum() or 1.0) + weights / weights.sum()
            odds /= odds.sum()
            probes = self.rng.choice(len(points), PROBES, p=odds)
            points = points[probes]
            weights = weights[probes] / (PROBES * odds[probes])
        losses = self._losses(candidates, points).T
        return (losses - losses[candidates.cost.argmin()]) * np.sqrt(weights)

    def _losses(self, pool: Pool, points: Floats) -> Floats:
        return self.family.model(pool, np.arange(len(pool.cost)), 0.0).loss(points)
