"""A pool that grows while its learner's regret is high, and otherwise is a plain tracker's.

An adversary wins by making a model outside the pool the best one, or by pushing the members about.
So under stress this pool starts more challengers, tracks more of them, and freezes what a search
would discard or overwrite. A frozen member never moves again, and costs one loss a round to keep.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..checks import Floats, Ints
from ..models import Clustering
from ..numerics.ties import TIE
from ..search.families import Effort, Family, Pool, joined, rows_of, widened
from ..search.hartigan import closest, squared_distances
from ..search.pool import FEW_BREADTH
from ..search.starts import draw
from ..search.tracker import Block, Tracker

CALM = 6  # stress on natural streams seldom passes this, and below it nothing changes
ROOM = 8  # more tracked members, and as many frozen ones, for each unit of stress beyond it
MAX_TRACKED = 128  # each search refits each of them on all the points
PLACES = 16  # a search starts one more challenger for so many places to fill ...
MAX_CHALLENGERS = 8  # ... up to these, since each takes a descent
CORES = 3  # challengers a search with one component inside another, where the family allows it
ALIKE = 0.1  # members whose losses differ by fewer units count as one
REACH = 0.25  # of the recent regret: a member this far behind contends, even at temperature 0
HOPELESS = 40  # reaches behind, beyond which a member is unlikely to be driven back into the lead
SENIORITY = 1e-8  # the earlier of two candidates wins a tie, whatever the rounding of their gaps
PROBES = 256  # points on which members are compared: all would take too long
WASTEFUL = 1.2  # hedging loses over this times what it saves; under attack the two can be even
SCOUTS = 8  # members whose disagreement shows which points are worth a probe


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
        self.frozen: Pool | None = None  # without labels, of which they have no need
        self.stress = self.temperature = 0.0
        self._is_collecting = False
        self._saved = self._lost = 0.0  # by hedging, against following the leader; round s weighs s
        self._paid = self._least_then = self._rounds_then = 0.0  # since, and at, the last search

    @property
    def members(self) -> Pool:
        return self.pool if self.frozen is None else joined(widened(self.pool, 0), self.frozen)

    @property
    def _room(self) -> int:
        return int(min(ROOM * (self.stress - CALM), self.family.most_room))

    def model(self, members: int | Ints) -> Clustering:
        return self.family.model(self.members, members, self.origin)

    def report(self, paid: Floats, led: Floats, temperature: float) -> None:
        """Take note of what the learner paid in the latest block, of what the leader alone would
        have paid, and of how widely the learner bets."""
        rounds = self.atoms.rounds - np.arange(len(paid))[::-1]
        self._saved += float(np.maximum(led - paid, 0) @ rounds)
        self._lost += float(np.maximum(paid - led, 0) @ rounds)
        self._paid += float((paid - self.family.least_loss).sum())
        self.temperature = temperature

    def observe(self, X: Floats, weights: Floats | None = None) -> Iterator[Block]:
        assert weights is None
        for block in super().observe(X):
            points, X = X[: len(block.costs)], X[len(block.costs) :]
            if self.frozen is None:
                yield block
                continue
            losses = self._losses(self.frozen, points - self.origin)
            costs = np.vstack([self.frozen.cost, losses - self.family.least_loss]).cumsum(axis=0)
            self.frozen = self.frozen._replace(cost=costs[-1])
            yield Block(np.hstack([block.costs, costs[:-1]]), np.hstack([block.losses, losses]))

    def search(self, challengers: int) -> None:
        unit = self._measure_stress()
        room = self._room
        if room <= 0:
            self.frozen = None
            super().search(challengers)
            return
        earlier = joined(widened(self.pool, 0), *([] if self.frozen is None else [self.frozen]))
        challengers += min(room // PLACES, MAX_CHALLENGERS)
        cores = CORES if self.family.soft and self.family.k > 1 else 0
        # Until `_select`, all challengers have a place, and so has an exact solution.
        with self._collecting(size=len(self.pool.cost) + challengers + cores + 1):
            super().search(challengers)
            for _ in range(cores):
                self.challenge(self._with_core())
        self._select(joined(widened(self.pool, 0), earlier), room, unit)

    def chase(self, more: int) -> None:
        """Under stress no member is dropped, and only a clear new leader joins. A near copy of a
        member would double its odds.

        But where a partition slides along with the points, that keeps old leaders, which all lag
        on the same side. It shows in hedging that is wasteful, and then the chase is a plain one.
        Mixtures never take that: they would lose the members that differ on rare points alone.
        """
        if self._room <= 0 or (self._lost > WASTEFUL * self._saved and not self.family.soft):
            super().chase(more)
            return
        size = len(self.pool.cost)
        with self._collecting(size=1):
            super().chase(more)
        bar = self.pool.cost[:size].min() * (1 - ALIKE * self.family.k / self.atoms.rounds)
        if self.pool.cost.min() >= bar:
            self.pool = rows_of(self.pool, np.arange(size))

    @contextmanager
    def _collecting(self, size: int) -> Iterator[None]:
        """Meanwhile, a challenger joins if it is among the cheapest `size`, and nobody leaves."""
        effort = self.effort
        self.effort = effort._replace(size=size)
        self._is_collecting = True
        yield
        self.effort = effort
        self._is_collecting = False

    def prune(self) -> None:
        if not self._is_collecting:
            super().prune()

    def _with_core(self) -> Ints:
        """The leader's labels, after one component moves to the surroundings of a costly point.

        Starts from nearest centres never put one component inside another. An adversary that makes
        such a fit the best would otherwise win unnoticed, as stress is measured against the pool.
        """
        points, leader, k = self.atoms.points, self.leader, self.family.k
        own = self.pool.labels[leader, : len(points)]
        losses = self.family.model(self.pool, leader, 0.0).loss(points)
        points, centres = map(self.family.even, (points, self.pool.centres[leader]))
        rivals = closest(points, centres, own)[0]
        mover = self.rng.integers(k)
        labels = np.where(own == mover, rivals, own)
        target = draw(self.atoms.counts * (losses - losses.min()), self.rng)
        radii = squared_distances(points, points[target : target + 1])[:, 0]
        share = self.rng.random() / 2  # of the target's component
        labels[radii <= np.quantile(radii[labels == labels[target]], share, method="lower")] = mover
        return labels

    def _measure_stress(self) -> float:
        """Update the stress, in which round s weighs s / t, and return its unit."""
        t = self.atoms.rounds
        least = float(self.members.cost.min())
        regret = self._paid - (least - self._least_then)
        unit = self.family.k * least / t
        stress = self.stress * self._rounds_then / t + regret / unit if unit > 0 else 0.0
        self.stress = min(max(stress, 0.0), math.sqrt(t))  # so that one outlier is soon forgotten
        self._paid = 0.0
        self._least_then = least
        self._rounds_then = t
        return unit

    def _select(self, candidates: Pool, room: int, unit: float) -> None:
        """Track the cheapest distinct members of the pool, who are the first candidates. Then
        freeze those who lose most unlike all chosen so far, at a discount for being behind."""
        lags = candidates.cost - candidates.cost.min()
        lags /= max(self.temperature, REACH * self.stress * unit)
        profiles = self._profiles(candidates)
        scale = max(abs(profiles).max(), unit)  # squared losses could overflow
        profiles /= scale
        norms = np.square(profiles).sum(axis=1)
        alike = (ALIKE * unit / scale) ** 2
        gaps = np.full(len(lags), np.inf)  # squared, from each profile to the nearest chosen one

        def choose(m: int) -> int:
            np.minimum(gaps, norms + norms[m] - 2 * (profiles @ profiles[m]), out=gaps)
            gaps[m] = 0.0
            return m

        usual = self.effort.size * (FEW_BREADTH if self.atoms.few else 1)
        tracked: list[int] = []
        oldest_first = 1 + TIE * np.arange(len(self.pool.cost))
        for m in (self.pool.cost * oldest_first).argsort(kind="stable"):
            places = min(usual + room, MAX_TRACKED) if lags[m] < HOPELESS else usual
            if len(tracked) < places and gaps[m] > alike:
                tracked.append(choose(m))
        frozen: list[int] = []
        discounts = np.exp(-lags / 2 - SENIORITY * np.arange(len(lags)))
        while len(frozen) < room and len(free := np.where((gaps > alike) & (lags < HOPELESS))[0]):
            frozen.append(choose(free[(gaps[free] * discounts[free]).argmax()]))
        self.pool = rows_of(self.pool, np.sort(tracked))
        self.frozen = rows_of(candidates, np.array(frozen)) if frozen else None

    def _profiles(self, candidates: Pool) -> Floats:
        """A row for each candidate. The squared distance between two rows estimates the sum, over
        all rounds so far, of the squared difference between their losses."""
        points, weights = self.atoms.points, self.atoms.counts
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
