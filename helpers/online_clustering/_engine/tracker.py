"""A pool of distinct local optima that follows a stream."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._plumbing.checks import Floats, Ints
from ..models import Clustering
from .atoms import Atoms
from .families import Effort, Family
from .pace import LAG, Pace
from .search import Search
from .starts import nearest

FEW_GROWTH = 0.05  # few atoms are cheap to search, so whatever the effort, they get this ...
FEW_CHALLENGERS = 3  # ... and these
MAX_BOOST = 6  # tiny clusters get this many times the challengers, and no more
SETTLED = 30_000  # points a cluster, beyond which a restart is dear and seldom wins
REFITS = 100  # on few atoms, a mixture converges this many times while t grows by a factor of e ...
ALWAYS_REFIT = 10  # ... but on this many, where EM is quick, in every round
AIMED = 0.7  # the share of a chase's challengers that aim at the latest points
FINE = 0.25  # in a hurry, a descent goes on until a step gains this share of a refit's due
CALL_WORK = 10**8  # steps in one compiled call, so that Ctrl-C gets through


class Block(NamedTuple):
    """Rounds in which the pool kept its members. Both arrays are (rounds, members)."""

    costs: Floats  # on all earlier points, less a constant that is the same for all members
    losses: Floats


class Tracker(Search):
    """Every round updates every member a little. Three kinds of work come on top of that:

    a *search*, whenever t has grown by a few percent, converges all members and starts challengers;
    a *chase*, whenever the leader has moved, converges it and starts one near the latest points;
    a *refit*, while it moves fast, converges it between two chases.

    All depend on the points alone, so how a stream is cut into blocks changes nothing.
    """

    limits: tuple[int | None, float | None] = None, None  # on memory and half-life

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
        self._due = 0  # the round of the next search
        self._credit = 0.0  # a fraction of a challenger, saved up for it

    @cached_property
    def pace(self) -> Pace:
        return Pace()  # not in __init__, since released pickles have none

    @property
    def age(self) -> float:
        """The rounds that count."""
        return self.atoms.rounds

    def model(self, members: int | Ints) -> Clustering:
        return self.family.model(self.pool, members, self.origin)

    def total(self, losses: Floats) -> float:
        """The k-means loss of all the points, from that of each atom."""
        return float(self.atoms.counts @ losses)

    def observe(self, X: Floats, weights: Floats | None = None) -> Iterator[Block]:
        """Take in X, whose weights are above 0. Each block is yielded before the members change."""
        weights = np.ones(len(X)) if weights is None else weights
        while len(X):
            known = self.atoms.n
            was_few = self.atoms.few
            block = self._absorb_few(X, weights) if was_few else self._absorb_many(X, weights)
            X = X[len(block.costs) :]
            weights = weights[len(block.costs) :]
            yield block
            if self._keep_up(was_few and self.atoms.n > known) and self.on_regroup:
                self.on_regroup()

    def feed(self, X: Floats, weights: Floats | None = None) -> None:
        for _ in self.observe(X, weights):
            pass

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

    def chase(self) -> None:
        if self.is_settled:
            return
        self.review_sketch()
        # One of the others may be about to take the lead.
        for m in {self.leader, int(self.rng.integers(len(self.pool.cost)))}:
            self.improve(self.pool, m)
        if not self.admit_exact():
            is_aimed = len(self.pace.rows) and self.rng.random() < AIMED
            self.explore(1, targets=self.pace.rows if is_aimed else None)
        self.prune()

    def _keep_up(self, is_new_among_few: bool) -> bool:
        """Do whatever work is due. Returns whether the members may have changed."""
        t, pace = self.atoms.rounds, self.pace
        cost = self.pool.cost.min()
        if t >= self._due or is_new_among_few:
            self._credit += self._challengers()
            challengers, self._credit = divmod(self._credit, 1)
            self.search(int(challengers))
            self._due = t + self._clock
        elif t >= pace.visit_due or pace.has_moved(cost):
            self.chase()
        elif t >= pace.refit_due:
            self.improve(self.pool, self.leader)
            pace.refit(t, cost - self.pool.cost.min())
            return False
        else:
            return self.atoms.few and self.admit_exact()
        self._plan(cost)
        return True

    def _plan(self, cost: float) -> None:
        """After a search or a chase, which found the least cost at `cost`."""
        atoms, pace, leader = self.atoms, self.pace, self.leader
        if self.family.k == 1 or (atoms.few and self.family.is_solvable(atoms.n)):
            return  # the leader is exact in every round
        labels = self.pool.labels[leader, : atoms.n]
        order = pace.order(labels, atoms.counts, self.family.k)
        pace.visit(atoms.rounds, self.age, self._clock, order, cost)
        pace.refit(atoms.rounds, cost - self.pool.cost[leader])
        anchor = self.family.model(self.pool, leader, 0.0)
        pace.restart(anchor, self.pool.cost[leader], atoms.counts.sum())
        self.enough = FINE * LAG * pace.slope if pace.is_hurried else math.inf

    @property
    def _clock(self) -> int:
        """The rounds from one search to the next."""
        return math.ceil(self.age * (FEW_GROWTH if self.atoms.few else self.effort.growth))

    def _challengers(self) -> float:
        if self.atoms.few:
            return FEW_CHALLENGERS
        # Small clusters make for many local optima and cheap restarts; huge ones for neither.
        per_cluster = self.atoms.n / self.family.k
        boost = min(1 + self.family.small / per_cluster, MAX_BOOST)
        return self.effort.challengers * boost / math.sqrt(1 + per_cluster / SETTLED)

    @property
    def _free_rounds(self) -> int:
        """The rounds until some work is due."""
        return int(min(self._due, self.pace.visit_due, self.pace.refit_due)) - self.atoms.rounds

    def _absorb_few(self, X: Floats, weights: Floats) -> Block:
        """One point, or a run of repeats that a mixture can take in before it must converge."""
        atoms = self.atoms
        if not (self.family.soft and atoms.n > ALWAYS_REFIT):
            return self._absorb_one(X[0], weights[0])
        period = 1 + int(self.age) // REFITS
        run = min(period - atoms.rounds % period, self._free_rounds)
        rows = atoms.find(X[:run] - self.origin)
        if not len(rows):
            return self._absorb_one(X[0], weights[0])
        block = self._absorb(rows, weights[: len(rows)])
        done = len(block.costs)
        atoms.repeat(rows[:done], weights[:done])
        if done == run:
            self.family.converge(self.pool, atoms)
        return block

    def _absorb_one(self, x: Floats, weight: float) -> Block:
        i = self.atoms.add(x - self.origin, weight)
        if self.atoms.rounds == 1:
            self.pool = self.family.start(self.atoms, np.zeros(1, np.int64))
            return Block(np.zeros((1, 1)), np.zeros((1, 1)))  # an opening round: nobody pays this
        block = self._absorb(np.array([i]), np.array([weight]))
        self.family.converge(self.pool, self.atoms)
        return block

    def _absorb_many(self, X: Floats, weights: Floats) -> Block:
        count = min(len(X), self._free_rounds, 1 + CALL_WORK // self.pool.centres.size)
        first = self.atoms.n
        self.atoms.extend(X[:count] - self.origin, weights[:count])
        block = self._absorb(np.arange(first, first + count), weights[:count])
        self.atoms.retract(count - len(block.costs))
        return block

    def _absorb(self, rows: Ints, weights: Floats) -> Block:
        """Update every member with these atoms in turn, but stop once the leader has moved."""
        if (spare := self.atoms.room - self.pool.labels.shape[1]) > 0:
            for name in self.family.per_atom:
                wider = np.pad(getattr(self.pool, name), [(0, 0), (0, spare)], constant_values=-1)
                self.pool = self.pool._replace(**{name: wider})
        log = np.empty((2, len(rows), len(self.pool.cost)))
        if (anchor := self.pace.anchor) is None:
            done = self.family.absorb(self.pool, self.atoms, (rows, weights, 0 * weights), log)
        else:
            anchor_losses = anchor.loss(self.atoms.points[rows]) - self.family.least_loss
            rounds = rows, weights, self.pace.bars(anchor_losses, weights)
            done = self.family.absorb(self.pool, self.atoms, rounds, log)
            paid = log[1, np.arange(done), nearest(log[0, :done])]
            self.pace.note(rows[:done], weights[:done], anchor_losses[:done], paid)
        return Block(log[0, :done], log[1, :done] + self.family.least_loss)
