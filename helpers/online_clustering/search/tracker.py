"""A pool of distinct local optima that follows a stream."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from ..checks import Floats, Ints
from ..models import Clustering
from . import pace, stream
from .atoms import Atoms
from .families import Effort, Family, Pool, rows_of, widened
from .pool import Search

FEW_GROWTH = 0.05  # few atoms are cheap to search, so whatever the effort, they get this ...
FEW_CHALLENGERS = 3  # ... and these
MAX_BOOST = 6  # tiny clusters get this many times the challengers, and no more
SETTLED = 30_000  # points a cluster, beyond which a restart is dear and seldom wins
REFITS = 100  # on few atoms, a mixture converges this many times while t grows by a factor of e ...
ALWAYS_REFIT = 10  # ... but on this many, where EM is quick, in every round
AIMED = 0.7  # the share of a chase's challengers that aim at the latest points
# While t grows by a factor of e, there are at most so many visits, over the fourth root of the
# number of atoms and parameters. So the work is linear in t.
VISITS = 4000
SHOCK = 30  # slopes: a leader that has gained so much since the last visit, as on an outlier, ...
SHOCK_CHALLENGERS = 6  # ... may be far from the best, and meets so many more challengers
HURRY = 3  # once visits are this many times as frequent as searches ...
FINE = 2.5e-4  # ... a descent goes on until a step gains this share of the slope
SURVEYS = 8  # ... and a partition looks for new atoms to watch so often between two visits,
STALE = 8  # but not in fewer rounds than these

ONE = np.ones(1)


class Block(NamedTuple):
    """Rounds in which the pool kept its members. Both arrays are (rounds, members)."""

    costs: Floats  # on all earlier points, less a constant that is the same for all members
    losses: Floats


class Tracker(Search):
    """Every round updates every member a little. Two kinds of *visit* come on top of that:

    a *search*, whenever t has grown by a few percent, converges all members and starts challengers;
    a *chase*, whenever the leader has moved, converges it and starts one near the latest points.

    Both depend on the points alone, so how a stream is cut into blocks changes nothing.
    """

    anchor: Pool  # the leader of the last visit

    def __init__(
        self,
        family: Family,
        origin: Floats,
        rng: np.random.Generator,
        effort: Effort | None = None,
        expected: int = 0,
    ) -> None:
        super().__init__(family, Atoms(len(origin), expected), rng, effort or family.effort)
        self.origin = origin  # atoms are measured from it
        self.on_regroup: Callable[[], None] | None = None  # called once the members have changed
        ledger, none = np.zeros(1, stream.LEDGER), np.zeros(0, np.int64)
        recent, scratch = np.zeros(pace.RECENT, np.int64), np.zeros(family.k + 1)
        self.desk = stream.Desk(ledger, recent, scratch, none, np.zeros((0, 0)), none, scratch[:0])
        ledger["gap"] = ledger["chase_due"] = ledger["earliest"] = ledger["half_life"] = math.inf

    def __copy__(self) -> Self:
        """One whose `keep_up` leaves this one as it is. They share the points."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.atoms, twin.rng = copy.copy(self.atoms), np.random.default_rng(0)
        twin.rng.bit_generator.state = self.rng.bit_generator.state
        twin.pool = self.pool._make(array.copy() for array in self.pool)
        twin.desk = self.desk._replace(ledger=self.desk.ledger.copy())
        return twin

    @property
    def ledger(self) -> np.void:
        return self.desk.ledger[0]

    @property
    def age(self) -> float:
        """The rounds that count."""
        return self.atoms.rounds

    @property
    def free_rounds(self) -> int:
        """The most that one `step` can take."""
        return int(min(max(self.ledger["stop_round"] - self.atoms.rounds, 1), self.family.stride))

    def model(self, members: int | Ints) -> Clustering:
        return self.family.model(self.pool, members, self.origin)

    def observe(self, X: Floats, weights: Floats | None = None) -> Iterator[Block]:
        """Take in X. Each block is yielded before the members change."""
        weights = np.ones(len(X)) if weights is None else weights
        while len(X):
            costs, losses = self.step(X, weights)
            X, weights = X[len(costs) :], weights[len(costs) :]
            yield Block(costs, losses + self.family.least_loss)
            if self.ledger["is_due"] and self.keep_up() and self.on_regroup:
                self.on_regroup()

    def update(self, x: Floats) -> None:
        """`feed` for one point, with less Python."""
        self.step(x[None], ONE)
        if self.ledger["is_due"]:
            self.keep_up()

    def feed(self, X: Floats, weights: Floats | None = None) -> None:
        for _ in self.observe(X, weights):
            pass

    def step(self, X: Floats, weights: Floats) -> Floats:
        """Take in some rows, at most until work is due. Returns their costs and their losses."""
        if self.is_empty:
            return self._open(X[0] - self.origin, weights[0])
        atoms, pool, family = self.atoms, self.pool, self.family
        X = X[: self.free_rounds] if len(X) > 1 else X
        state = pool, self.anchor, family.rules, atoms.store, atoms.size, self.desk
        X = np.subtract(X, self.origin, order="C")
        weights = np.ascontiguousarray(weights[: len(X)], float)
        log = np.empty((2, len(X), len(pool.cost)))
        return log[:, : stream.play((family.soft, family.is_full), *state, X, weights, log)]

    def keep_up(self) -> bool:
        """Do the work that is due. Returns whether that was a visit."""
        atoms, ledger, t = self.atoms, self.ledger, self.atoms.rounds
        if ledger["is_few"]:
            self.family.converge(self.pool, atoms)
        cost = min(self.pool.cost.tolist())
        is_shock = 0 < SHOCK * ledger["slope"] < ledger["anchor_cost"] - cost
        more = SHOCK_CHALLENGERS if is_shock else 0
        may_chase = t >= ledger["earliest"]
        if self._is_search_due():
            challengers, ledger["credit"] = divmod(ledger["credit"] + self._challengers(), 1)
            self.search(int(challengers) + more)
            ledger["search_due"] = t + self._wait
            is_visit = True
        elif t >= ledger["chase_due"] or (may_chase and stream.has_moved(ledger, cost)):
            self.chase(more)
            is_visit = True
        else:
            is_visit = atoms.few and self.admit_exact()
            if t > ledger["visited"] and (t - ledger["visited"]) % self._survey_gap == 0:
                next(self.family.descend(self.pool, self.leader, atoms))
        if is_visit:
            self._plan(cost)
            self.restart()
        if is_visit or atoms.n >= ledger["room"]:
            self.make_room()
        self.prepare()
        return is_visit

    def search(self, challengers: int) -> None:
        can_gain = self.pool.cost.min() > 0
        if can_gain and (labels := self.atoms.apart(self.family.k)) is not None:
            self.challenge(labels)  # a mixture, whose empty components take in no point
        elif can_gain:
            if not self.atoms.few:  # few atoms have just converged
                self.review_sketch()
                for m in range(len(self.pool.cost)):
                    self.improve(self.pool, m)
            self.admit_exact()
            self.explore(challengers if self.family.k > 1 else 0)
        self.prune()

    def chase(self, more: int) -> None:
        if self.is_settled:
            return
        self.review_sketch()
        # One of the others may be about to take the lead.
        for m in {self.leader, int(self.rng.integers(len(self.pool.cost)))}:
            self.improve(self.pool, m)
        if not self.admit_exact():
            is_aimed = self.rng.random() < AIMED
            self.explore(1, targets=pace.latest(self.desk, self.atoms.rounds) if is_aimed else None)
            self.explore(more)
        self.prune()

    def restart(self) -> None:
        """Make the leader the anchor."""
        self.anchor = widened(rows_of(self.pool, [self.leader]), 0)
        pace.restart(self.ledger, self.atoms.rounds, self.anchor.cost[0], self.atoms.counts.sum())

    def make_room(self) -> None:
        atoms = self.atoms
        atoms.reserve(atoms.n + 1)
        if self.pool.labels.shape[1] != atoms.room:
            self.pool = widened(self.pool, atoms.room)
        self.ledger["room"] = min(atoms.room, len(atoms.store.counts))

    def prepare(self) -> None:
        """Tell the coming rounds when to stop."""
        atoms, ledger = self.atoms, self.ledger
        stop_round, stop_size = min(ledger["search_due"], ledger["chase_due"]), math.inf
        gap = self._survey_gap
        stop_round = min(stop_round, atoms.rounds + gap - (atoms.rounds - ledger["visited"]) % gap)
        if is_few := atoms.few:
            is_slow = self.family.soft and atoms.n > ALWAYS_REFIT
            stop_round = min(stop_round, atoms.rounds + 1 + is_slow * self.age // REFITS)
            stop_size = atoms.n + 1
        ledger["stop_round"], ledger["stop_size"] = stop_round, stop_size
        ledger["is_few"], ledger["is_due"] = is_few, False

    def _open(self, x: Floats, weight: float) -> Floats:
        ledger = self.ledger
        self.atoms.extend(x[None], stream.inflated(ledger, weight))
        self.pool = self.family.start(self.atoms, np.zeros(1, np.int64))
        ledger["seen"] += 1
        ledger["is_due"] = ledger["is_few"] = ledger["unit"] = 1
        ledger["new_mass"] = weight
        return np.zeros((2, 1, 1))  # an opening round: nobody pays this

    def _is_search_due(self) -> bool:
        ledger = self.ledger
        is_new_among_few = ledger["is_few"] and self.atoms.n >= ledger["stop_size"]
        return bool(is_new_among_few or self.atoms.rounds >= ledger["search_due"])

    def _plan(self, cost: float) -> None:
        """After a visit, which found the least cost at `cost`."""
        atoms, ledger, k, clock = self.atoms, self.ledger, self.family.k, self._clock
        if k == 1 or (atoms.few and self.family.is_solvable(atoms.n)):
            return  # the leader is exact in every round
        labels = self.pool.labels[self.leader, : atoms.n]
        order = pace.order(ledger, labels, atoms.counts, pace.latest(self.desk, atoms.rounds), k)
        price = self.age * (atoms.n + 2 * k * self.family.moments) ** 0.25 / VISITS
        pace.plan(ledger, atoms.rounds, price, clock, order, cost)
        self.enough = FINE * ledger["slope"] if HURRY * ledger["gap"] < clock else math.inf

    @property
    def _survey_gap(self) -> float:
        """A partition on the move soon has no watched atom left at its borders, and would stall."""
        if self.enough == math.inf or self.family.soft or self.atoms.few:
            return math.inf
        gap, waited = self.ledger["gap"], int(self.atoms.rounds - self.ledger["visited"])
        # A summary that skips its visits may be at rest, so it looks twice while its wait doubles.
        rested = 2 ** waited.bit_length() // 4 if waited > gap else 0
        return max(gap // SURVEYS, STALE, rested)

    @property
    def _clock(self) -> int:
        """The usual rounds from one search to the next ..."""
        return math.ceil(self.age * (FEW_GROWTH if self.atoms.few else self.effort.growth))

    @property
    def _wait(self) -> int:
        """... and those until the next."""
        return self._clock

    def _challengers(self) -> float:
        if self.atoms.few:
            return FEW_CHALLENGERS
        # Small clusters make for many local optima and cheap restarts; huge ones for neither.
        per_cluster = self.atoms.n / self.family.k
        boost = min(1 + self.family.small / per_cluster, MAX_BOOST)
        return self.effort.challengers * boost / math.sqrt(1 + per_cluster / SETTLED)
