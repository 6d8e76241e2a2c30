"""A pool of distinct local optima of one set of points, and the search for better ones."""

import sys
from collections.abc import Callable, Sequence

import numpy as np

from ..checks import Ints
from ..models import Mixture
from ..numerics.distances import least
from ..numerics.ties import NEW_OPTIMUM, TIE
from . import starts
from .descent import Stopping
from .family import Effort, Family, Pool, joined, rows_of
from .kmeans import KMeansFamily
from .points import Points
from .refit import Membership, refit
from .resplit import Resplitter
from .sketch import LEAST, NO_PROJECTION, RANK, Projection, Sketch, review

SAME = 0.96  # Solutions that group this share of many points alike count as one.
FEW_BREADTH = 4  # Few points are cheap to search, so their pool is so many times as large.
SCRAMBLES = 0.3  # On few points, this share of a mixture's restarts begins at random labels.
RESPLITS = 0.9  # This share of the comparator's restarts drops a component and splits another.
SKETCH_BATCH = 8  # So many of the comparator's restarts race in a sketch at a time.
POLISH = 0.002  # A leader that gains no more, in nats a point, is the same fit a little better.
CUT_STEPS = 3  # So many steps tell a good split of one component from a poor one.

NONE = np.zeros(0, np.int64)


def keeping_all(places: int = sys.maxsize) -> Membership:
    """Nobody leaves the pool, and a newcomer joins if it ends among the `places` cheapest."""
    return Membership(places, sys.maxsize, overlap=2.0)


class Search:
    """Restarts descend to local optima, and the cheapest distinct ones stay in the pool.

    No method changes the arrays of a pool. Each makes a new one, and then puts it in its place.
    """

    pool: Pool  # It exists once there is a first member.
    sketch: Sketch | None = None  # This is the latest, whether or not it can be trusted.
    is_sketched = False  # The sketch can be trusted.
    _resplitter: tuple[int, float, Resplitter] | None = None  # It is for this round and this cost.

    def __init__(
        self, family: Family, points: Points, rng: np.random.Generator, effort: Effort
    ) -> None:
        self.family = family
        self.points = points
        self.effort = effort
        self.rng = rng  # The restarts of `resplit` draw from this one.
        self.generator = starts.generator_from(rng)  # The compiled restarts draw from this one.

    @property
    def leader(self) -> int:
        return least(self.pool.cost, TIE)[1]

    @property
    def least_cost(self) -> float:
        return min(self.pool.cost.tolist())

    @property
    def is_empty(self) -> bool:
        return not hasattr(self, "pool")

    @property
    def is_settled(self) -> bool:
        """Whether each distinct point can have a cluster, so that there is nothing to search."""
        return self.least_cost == 0 or self.points.apart(self.family.k) is not None

    @property
    def membership(self) -> Membership:
        """The usual rule for who is in the pool."""
        if self.points.are_few:
            return Membership(FEW_BREADTH * self.effort.size, FEW_BREADTH * self.effort.size, 1.0)
        return Membership(self.effort.size, self.effort.size, SAME)

    def refit(
        self,
        members: Sequence[int],
        restarts: int = 0,
        latest: Ints = NONE,
        membership: Membership | None = None,
    ) -> None:
        """Descend from these members, and then try restarts, of which one may aim at `latest`.

        If the points have a sketch, the restarts race there, and only its winners come here.
        """
        if not (restarts and self.is_sketched):
            self._refit(self.pool, members, restarts, latest, membership)
            return
        self._refit(self.pool, members, membership=membership)
        race = self._in_sketch()
        known = race.pool.cost
        race.refit([], restarts, latest, membership)
        for labels in race.pool.labels[~np.isin(race.pool.cost, known)]:
            self.offer(labels, membership)

    def explore(self, restarts: int, tick: Callable[[], object] = lambda: None) -> None:
        """The comparator's restarts, which for mixtures are mostly resplits. Each calls `tick`."""
        batch = min(restarts, SKETCH_BATCH) if self.is_sketched else 1
        share = RESPLITS * (1 - SCRAMBLES * self.points.are_few) if self.family.is_mixture else 0
        for done in range(restarts):
            if self.rng.random() < share:
                self.offer(self.resplit())
            elif done % batch == 0:
                self.refit([], min(batch, restarts - done))
            tick()

    def offer(self, labels: np.ndarray, membership: Membership | None = None) -> None:
        """Descend from these labels, and keep the result if it earns a place."""
        self.admit(self.family.start(self.points, labels), membership)

    def admit(self, newcomer: Pool, membership: Membership | None = None) -> None:
        """Descend from a pool of one solution, and keep the result if it earns a place."""
        if self.is_empty:
            self._refit(newcomer, [0])
        else:
            size = len(self.pool.cost)
            self._refit(joined(self.pool, newcomer), [size], membership=membership, size=size)

    def admit_exact(self, membership: Membership | None = None) -> bool:
        """Take in the very best solution, if it can be found and is new. Returns whether it did."""
        labels = self.family.solve(self.points, self.least_cost * (1 - NEW_OPTIMUM))
        if labels is not None:
            self.offer(labels, membership)
        return labels is not None

    def move_to(self, points: Points, rows: Ints) -> None:
        """Carry all members over to points that have grown from the present points `rows`."""
        self.pool = self.family.moved(self.pool, points, rows)
        self.points, self.sketch, self.is_sketched = points, None, False
        if not self.family.is_mixture:
            self.step_once(range(len(self.pool.cost)))

    def step_once(self, members: Sequence[int]) -> None:
        """One step of a descent for each, in which a partition finds its borderline points."""
        self._refit(self.pool, members, membership=keeping_all(), steps=1)

    def review_sketch(self) -> None:
        """Use a sketch for k-means on wide points, if one shows the leader's clusters."""
        family, points = self.family, self.points
        is_wide = min(points.n, len(family.units)) >= LEAST and family.k > 1
        if is_wide and not (family.is_mixture or points.is_summary):  # A summary changes too often.
            leader = self.pool.centres[self.leader], self.pool.mass[self.leader]
            self.sketch, self.is_sketched = review(self.sketch, points.X, *leader)

    def _refit(
        self,
        pool: Pool,
        descents: Sequence[int],
        restarts: int = 0,
        latest: Ints = NONE,
        membership: Membership | None = None,
        size: int = 0,
        steps: int = 0,
    ) -> None:
        """Run the kernel on a copy of `pool`, whose first `size` rows, or all, are members."""
        family, effort, points = self.family, self.effort, self.points
        arrays, is_few, rows = points.arrays, points.are_few, len(pool.cost)
        membership = membership or self.membership
        members = np.arange(rows + min(restarts, membership.size + 1))
        pool = rows_of(pool, members % rows)  # Spare rows begin as copies, and so are well formed.
        tolerance, patience = (1e-6, 1e6) if is_few else (effort.tolerance, family.patience)
        steps = steps or (50 if is_few else effort.steps)
        stopping = Stopping(tolerance, steps, patience, points.rounds, is_few)
        scrambled = SCRAMBLES if is_few and family.is_mixture else 0.0
        X = family.in_units(arrays.X) if restarts else arrays.X
        drawn = starts.Restarts(
            restarts, X, family.units, latest, family.is_mixture, scrambled, self.generator
        )
        sketch = None if family.is_mixture else self._projection()
        work = members, size or rows, np.array(descents, np.int64), drawn
        key = family.is_mixture, family.is_full
        size = refit(key, pool, *work, arrays, sketch, family.rules, stopping, membership)
        self.pool = rows_of(pool, members[:size])

    def _projection(self) -> Projection:
        if self.sketch and self.is_sketched:
            return self.sketch.of(self.points.X)
        return NO_PROJECTION

    def _in_sketch(self) -> "Search":
        """A search with the same members and the same generator, on the projected points."""
        points = Points.of(self._projection().X, self.points.weights)
        family = KMeansFamily(self.family.k, np.zeros(RANK))
        race = Search(family, points, self.rng, self.effort)
        race.pool, race.generator = family.start_all(points, self.pool.labels), self.generator
        return race

    def resplit(self) -> Ints:
        """Labels near a leading mixture's. What is learnt of its splits holds until it changes."""
        cost, rounds = self.least_cost, self.points.rounds
        known = self._resplitter
        if known is None or known[0] != rounds or abs(known[1] - cost) > POLISH * rounds:
            model = self.family.model(self.pool, self.leader, 0.0)
            assert isinstance(model, Mixture)
            X = self.family.in_units(self.points.X)
            known = self._resplitter = rounds, cost, Resplitter(model, self.points, X, self._cut)
        return known[2].propose(self.rng)

    def _cut(self, part: Points, sides: Ints) -> tuple[float, Ints]:
        """What two components gain over one on these points, and their labels."""
        whole = self.family.with_k(1).start(part, np.zeros(part.n, np.int64))
        pair = Search(self.family.with_k(2), part, self.rng, self.effort._replace(steps=CUT_STEPS))
        pair.offer(sides)
        return whole.cost[0] - pair.pool.cost[0], pair.pool.labels[0].astype(np.int64)
