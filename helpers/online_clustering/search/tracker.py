"""A pool of distinct local optima that follows a stream. `schedule` explains when it refits."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from ..checks import Floats, InputError, Ints, as_points
from ..models import Clustering
from . import rounds, schedule
from .family import Effort, Family, Pool, rows_of, with_capacity
from .points import Points
from .pool import NONE, Membership, Search, keeping_all
from .starts import uniform

FEW_GROWTH = 0.05  # Few points are cheap to search, so they are refitted this often at any effort.
FEW_RESTARTS = 3  # Their scheduled refits try so many restarts.
FEW_DESCENTS = 100  # Their members also descend so many times while t grows by a factor of e.
MAX_BOOST = 6  # Tiny clusters get at most so many times the usual restarts.
SETTLED = 30_000  # With more points in each cluster, a restart is dear and seldom wins.
MANY = 30_000  # On more points, a mixture that is far behind gets one EM step, to save time.
FAR_BEHIND = 30  # A member is far behind if it trails the leader by so many times regret's slope.
JUMP_RESTARTS = 6  # After the leader has jumped, a refit tries so many more.
STEPS_BETWEEN = 8  # A moving k-means leader takes so many single steps between two refits.
LEAST_BETWEEN = 8  # Those steps are at least so many rounds apart.
THOROUGH_GROWTH = 10**0.1  # Thorough searches come ten times a decade.
THOROUGH_FULL = 1_300  # Beyond so many points, their restarts fall like 1 / n.

ONE = np.ones(1)
NO_LOG = np.zeros((0, 0, 0))


class Block(NamedTuple):
    """Rounds in which the pool kept its members."""

    costs: Floats  # (rounds, members) on all earlier points, less a constant that all members share
    losses: Floats  # (rounds, members)
    leaders_losses: Floats  # (rounds,)


class Tracker(Search):
    """`step` takes in rows until work is due, and `keep_up` does that work.

    `step` changes the state only in its one compiled call. `keep_up` changes no array that a copy
    shares. So whoever calls `keep_up` on a copy has a sound tracker after any Ctrl-C.
    """

    reference: Pool  # This is a frozen copy of the last refit's leader.
    _state: rounds.State

    def __init__(
        self,
        family: Family,
        origin: Floats,
        rng: np.random.Generator,
        effort: Effort | None = None,
        expected: int = 0,
    ) -> None:
        super().__init__(family, Points(len(origin), expected), rng, effort or family.effort)
        self.origin = np.array(origin, float)  # The points are measured from it.
        self.on_refit: Callable[[], None] | None = None  # `observe` calls it after each refit.
        self.schedule = schedule.new_schedule()
        self.forgetting = rounds.Forgetting.of(half_life=math.inf)
        self.merging = rounds.Merging.of()
        self.index = rounds.Index(NONE, np.zeros((0, 0)), NONE, np.zeros(0))
        self.latest = np.zeros(schedule.LATEST, np.int64)

    def __copy__(self) -> Self:
        twin, points = object.__new__(type(self)), object.__new__(Points)
        twin.__dict__, points.__dict__ = vars(self).copy(), vars(self.points).copy()
        twin.points, twin.generator = points, self.generator.copy()
        twin.schedule, twin.forgetting = self.schedule.copy(), self.forgetting.copy()
        twin.merging = self.merging.copy()
        return twin

    @property
    def age(self) -> float:
        """The number of rounds that have not been forgotten."""
        return self.points.rounds

    @property
    def free_rounds(self) -> int:
        """The most that one `step` can take."""
        return int(min(max(self.schedule.stop_round - self.points.rounds, 1), self.family.stride))

    def model(self, members: int | Ints) -> Clustering:
        return self.family.model(self.pool, members, self.origin)

    def observe(self, X: Floats) -> Iterator[Block]:
        """Take in the rows of X. Each block is yielded before the members change."""
        while len(X):
            rows, members = X[: self.free_rounds], 1 if self.is_empty else len(self.pool.cost)
            log = np.zeros((3, len(rows), members))
            done = self.step(self._checked(rows), np.ones(len(rows)), log)
            X, least_loss = X[done:], self.family.least_loss
            yield Block(log[0, :done], log[1, :done] + least_loss, log[2, :done, 0] + least_loss)
            if self.schedule.is_due and self.keep_up() and self.on_refit:
                self.on_refit()

    def update(self, x: Floats) -> None:
        """Take in one row."""
        self.step(self._checked([x]), ONE)
        if self.schedule.is_due:
            self.keep_up()

    def feed(self, X: Floats) -> None:
        for _ in self.observe(X):
            pass

    def step(self, X: Floats, weights: Floats, log: Floats = NO_LOG) -> int:
        """Take in one row or more, at most until work is due, and return how many.

        Nothing checks the arrays, which must hold float64 in C order. `rounds.play` explains `log`.
        """
        if not self.points.count.points:
            return self._open(as_points(X[:1])[0] - self.origin, weights[0])
        key, rules = (self.family.is_mixture, self.family.is_full), self.family.rules
        done = rounds.play(key, self.pool, self.reference, rules, self._state, X, weights, log)
        if not done:
            as_points(X[:1])  # This raises the error that names the cause.
        return done

    def keep_up(self) -> bool:
        """Do the work that is due. Returns whether that was a refit."""
        is_refitted = self.refit_if_due()
        self.prepare(is_refitted)
        return is_refitted

    def refit_if_due(self) -> bool:
        """The first half of `keep_up`, which leaves the points as they are."""
        due, t = self.schedule, self.points.rounds
        are_few = self.merging.merges_repeats  # They were few before the latest row.
        if are_few:
            self.refit(range(len(self.pool.cost)), membership=keeping_all())
        cost = self.least_cost
        more = JUMP_RESTARTS if schedule.has_jumped(due, cost) else 0
        has_moved = t >= due.next_affordable and schedule.has_moved(due, cost)
        if self._is_scheduled():
            restarts, due.saved_restarts = divmod(due.saved_restarts + self._restarts(), 1)
            self.scheduled_refit(int(restarts) + more)
            due.next_scheduled = t + self._wait
        elif t >= due.next_triggered or has_moved:
            self.triggered_refit(1 + more)
        elif not (are_few and self.admit_exact()):
            if t >= due.next_step:
                self.step_once([self.leader])
                # An idle summary ignores its timer, and then these steps thin out as well.
                waited = t - due.last_refit
                resting = waited // 2 if waited > due.timer else 0
                due.next_step = t + max(due.timer // STEPS_BETWEEN, LEAST_BETWEEN, resting)
            return False
        self._plan(cost)
        return True

    def scheduled_refit(self, restarts: int, membership: Membership | None = None) -> None:
        if self.least_cost == 0:
            return
        if (labels := self.points.apart(self.family.k)) is not None:
            self.offer(labels, membership)  # A mixture's empty components take in no point.
            return
        self.review_sketch()
        restarts *= self.family.k > 1
        members = list(range(len(self.pool.cost)))
        if self.family.is_mixture and self.points.n > MANY:
            is_far = self.pool.cost > self.least_cost + FAR_BEHIND * self.schedule.slope
            self.step_once(np.flatnonzero(is_far).tolist())
            members = np.flatnonzero(~is_far).tolist()
        self.refit(members, restarts, membership=membership)
        self.admit_exact(membership)
        if self.effort.thorough_restarts and self.points.rounds >= self.schedule.next_thorough:
            self._search_thoroughly(membership)

    def triggered_refit(self, restarts: int, membership: Membership | None = None) -> None:
        if self.is_settled:
            return
        self.review_sketch()
        # One of the other members may be about to take the lead.
        leader, other = self.leader, int(uniform(self.generator) * len(self.pool.cost))
        members = [leader] if other == leader else [leader, other]
        self.refit(members, restarts, self._latest_points, membership)
        self.admit_exact(membership)

    def prepare(self, is_refitted: bool) -> None:
        """The second half of `keep_up`, which tells the coming rounds when to stop."""
        if is_refitted:
            self.renew_reference()
        points, due = self.points, self.schedule
        points.reserve(points.n + 1)
        if self.pool.labels.shape[1] != points.capacity:
            self.pool = with_capacity(self.pool, points.capacity)
        due.stop_round = min(due.next_scheduled, due.next_triggered, due.next_step)
        due.stop_cost = math.inf
        due.stop_size = min(points.capacity, len(points.store.weights))
        self.merging.merges_repeats = points.are_few
        if points.are_few:
            due.stop_size = points.n + 1
            due.stop_round = min(due.stop_round, points.rounds + 1 + self.age // FEW_DESCENTS)
            due.stop_cost = self.family.best_outside(self.pool, points)
        due.is_due = False
        self.gather_state()

    def gather_state(self) -> None:
        """Put together what the compiled rounds need, so that a single round need not."""
        self._state = rounds.State(
            self.points.count.array,
            self.schedule.array,
            self.forgetting.array,
            self.merging.array,
            self.points.store,
            self.origin,
            self.latest,
            np.empty(max(self.family.k + 1, len(self.index.points))),
            self.index,
        )

    def renew_reference(self) -> None:
        self.reference = rows_of(self.pool, [self.leader])
        cost, weight = self.reference.cost.item(), float(np.add.reduce(self.points.weights))
        schedule.note_reference(self.schedule, self.points.rounds, cost, weight)

    def _checked(self, rows: object) -> Floats:
        """A user's learner may hand our player anything, and the kernel checks no types."""
        X = np.array(rows, np.float64, order="C")
        if X.shape[1:] != self.origin.shape:
            raise InputError(f"a point must have the shape {self.origin.shape}, not {X.shape[1:]}")
        return X

    def _open(self, x: Floats, weight: float) -> int:
        self.points.extend(x[None], rounds.grown_weight(self.forgetting.array, weight))
        self.points.count.rows += 1
        self.pool = self.family.start(self.points, np.zeros(1, np.int64))
        self.schedule.is_due = self.merging.merges_repeats = True
        self.schedule.new_weight = weight
        return 1

    def _search_thoroughly(self, membership: Membership | None) -> None:
        """Try the comparator's kind of restart, but on the past alone.

        On wide data a mixture can stay for good in a basin that costs more in every round. Quick
        restarts seldom leave it, and the right one is cheapest to find while the points are few.
        """
        self.schedule.next_thorough = self.points.rounds + (THOROUGH_GROWTH - 1) * self.age
        if self.family.k > 1 and not self.points.are_few:
            share = min(THOROUGH_FULL / self.points.n, 1)
            for _ in range(math.ceil(share * self.effort.thorough_restarts)):
                self.offer(self.resplit(), membership)

    def _is_scheduled(self) -> bool:
        """A new distinct point among few counts too, since it can change everything."""
        is_new = self.merging.merges_repeats and self.points.n >= self.schedule.stop_size
        return is_new or self.points.rounds >= self.schedule.next_scheduled

    def _plan(self, cost: float) -> None:
        """Plan the next triggered refit, after a refit before which the leader had this cost."""
        points, family = self.points, self.family
        if family.k == 1 or (points.are_few and family.is_solvable(points.n)):
            return  # The leader is exact in every round.
        labels = self.pool.labels[self.leader]
        imbalance = schedule.imbalance(labels, points.weights, self._latest_points, family.k)
        spacing = self.age * (points.n + 2 * family.k * family.moments) ** 0.25 / schedule.BUDGET
        schedule.plan_triggered(
            self.schedule, points.rounds, cost, imbalance, self._period, spacing
        )
        # Between refits only borderline points can change cluster. A boundary that keeps moving
        # soon passes them all, and would stall unless a step finds new ones.
        due = self.schedule
        may_stall = not (family.is_mixture or points.are_few) and 3 * due.timer < self._period
        wait = max(due.timer // STEPS_BETWEEN, LEAST_BETWEEN) if may_stall else math.inf
        due.next_step = points.rounds + wait

    @property
    def _latest_points(self) -> Ints:
        return self.latest[: self.points.rounds - self.schedule.last_refit]

    @property
    def _period(self) -> int:
        """The usual number of rounds from one scheduled refit to the next."""
        return math.ceil(self.age * (FEW_GROWTH if self.points.are_few else self.effort.growth))

    @property
    def _wait(self) -> int:
        """The number of rounds until the next scheduled refit, which a summary may stretch."""
        return self._period

    def _restarts(self) -> float:
        if self.points.are_few:
            return FEW_RESTARTS * (self.effort.restarts / self.family.effort.restarts or 1)
        # Small clusters make for many local optima and cheap restarts, and huge ones for neither.
        per_cluster = self.points.n / self.family.k
        boost = min(1 + self.family.small / per_cluster, MAX_BOOST)
        return self.effort.restarts * boost / math.sqrt(1 + per_cluster / SETTLED)
