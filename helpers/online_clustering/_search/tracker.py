"""A pool of distinct local optima that follows a stream."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._checks import Floats, Ints
from ..models import Clustering
from .atoms import Atoms
from .families import Effort, Family
from .search import Search

FEW_GROWTH, FEW_CHALLENGERS = 0.05, 3  # few atoms are cheap to search, so the effort is fixed
ALARM = 3  # search early if the cost grows this many times faster than t: an outlier has come
ALARM_CHALLENGERS = 2  # ... and then start at least these
ALARMS = 8  # early searches that can be saved up; each search on schedule earns one
MAX_BOOST = 6  # tiny clusters get this many times the challengers, and no more
SETTLED = 30_000  # points a cluster, beyond which a restart is dear and seldom wins
REFITS = 100  # on few atoms, a mixture converges this many times while t grows by a factor of e ...
ALWAYS_REFIT = 10  # ... but on this many, where EM is quick, in every round
CALL_WORK = 10**8  # steps in one compiled call, so that Ctrl-C gets through


class Block(NamedTuple):
    """Rounds in which the pool kept its members. Both arrays are (rounds, members)."""

    costs: Floats  # on all earlier points, less a constant that is the same for all members
    losses: Floats


class Tracker(Search):
    """Every round updates every member. Each time t or the least cost has grown by a few percent,
    a search converges the members, starts challengers, and keeps the cheapest distinct ones.

    Searches depend on the points alone, so how a stream is cut into blocks changes nothing.
    """

    _alarms = ALARMS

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
        self._due, self._alarm, self._credit = 0, math.inf, 0.0

    def model(self, members: int | Ints) -> Clustering:
        return self.family.model(self.pool, members, self.origin)

    def observe(self, X: Floats) -> Iterator[Block]:
        """Take in X. Each block is yielded before the members change."""
        atoms = self.atoms
        while len(X):
            known, was_few = atoms.n, atoms.few
            block = self._absorb_few(X) if was_few else self._absorb_many(X)
            X = X[len(block.costs) :]
            yield block
            is_alarmed = self.pool.cost.min() > self._alarm
            is_due = atoms.rounds >= self._due or (was_few and atoms.n > known)
            if is_due or (is_alarmed and (self._alarms or atoms.few)):
                self._alarms = min(self._alarms + (1 if is_due or atoms.few else -1), ALARMS)
                self._credit += FEW_CHALLENGERS if atoms.few else self._challengers()
                challengers, self._credit = divmod(self._credit, 1)
                self.search(max(int(challengers), ALARM_CHALLENGERS if is_alarmed else 0))
            elif is_alarmed:  # the points keep growing, so a full search would run in every round
                self.improve(self.pool, self.leader)
                self._set_alarm()
            elif not (atoms.few and self.admit_exact()):
                continue
            if self.on_regroup:
                self.on_regroup()

    def feed(self, X: Floats) -> None:
        for _ in self.observe(X):
            pass

    def search(self, challengers: int) -> None:
        atoms, k = self.atoms, self.family.k
        if self.pool.cost.min() > 0 and (labels := atoms.apart(k)) is not None:
            self.challenge(labels)  # a mixture, whose empty components take in no point
        elif self.pool.cost.min() > 0:
            if not atoms.few:  # few atoms have just converged
                self.review_sketch()
                for m in range(len(self.pool.cost)):
                    self.improve(self.pool, m)
            self.admit_exact()
            self.explore(challengers if k > 1 else 0)
        self.prune()
        self._due = math.ceil(atoms.rounds * (1 + self._growth))
        self._set_alarm()

    @property
    def _growth(self) -> float:
        return FEW_GROWTH if self.atoms.few else self.effort.growth

    def _set_alarm(self) -> None:
        self._alarm = self.pool.cost.min() * (1 + ALARM * self._growth) + self.family.least_rise

    def _challengers(self) -> float:
        # Small clusters make for many local optima and cheap restarts; huge ones for neither.
        per_cluster = self.atoms.n / self.family.k
        boost = min(1 + self.family.small / per_cluster, MAX_BOOST)
        return self.effort.challengers * boost / math.sqrt(1 + per_cluster / SETTLED)

    def _absorb_few(self, X: Floats) -> Block:
        """One point, or a run of repeats that a mixture can take in before it must converge."""
        atoms = self.atoms
        if not (self.family.soft and atoms.n > ALWAYS_REFIT):
            return self._absorb_one(X[0])
        ahead = range(atoms.rounds + 1, atoms.rounds + len(X) + 1)
        refit = next((t for t in ahead if t >= self._due or t % (1 + t // REFITS) == 0), ahead.stop)
        if not (repeats := atoms.find(X[: refit - atoms.rounds] - self.origin)):
            return self._absorb_one(X[0])
        log = np.empty((2, len(repeats), len(self.pool.cost)))
        copies = Atoms.of(atoms.points[repeats], np.ones(len(repeats)))
        unlabelled = self.pool._replace(labels=np.empty(log[0].T.shape, np.int16))
        done = self.family.absorb(unlabelled, copies, 0, self._alarm, log)
        atoms.repeat(repeats[:done])
        if atoms.rounds == refit or self.pool.cost.min() > self._alarm:
            self.family.converge(self.pool, atoms)
        return Block(log[0, :done], log[1, :done] + self.family.least_loss)

    def _absorb_one(self, x: Floats) -> Block:
        i = self.atoms.add(x - self.origin)
        if self.atoms.rounds == 1:
            self.pool = self.family.start(self.atoms, np.zeros(1, np.int64))
            return Block(np.zeros((1, 1)), np.zeros((1, 1)))  # an opening round: nobody pays this
        block = self._absorb(i, 1)
        self.family.converge(self.pool, self.atoms)
        return block

    def _absorb_many(self, X: Floats) -> Block:
        # The cap keeps each compiled call short, for the sake of Ctrl-C.
        count = min(len(X), self._due - self.atoms.rounds, 1 + CALL_WORK // self.pool.centres.size)
        first = self.atoms.n
        self.atoms.extend(X[:count] - self.origin)
        block = self._absorb(first, count)
        self.atoms.retract(count - len(block.costs))
        return block

    def _absorb(self, first: int, count: int) -> Block:
        if (spare := self.atoms.room - self.pool.labels.shape[1]) > 0:
            for name in self.family.per_atom:
                wider = np.pad(getattr(self.pool, name), [(0, 0), (0, spare)], constant_values=-1)
                self.pool = self.pool._replace(**{name: wider})
        log = np.empty((2, count, len(self.pool.cost)))
        done = self.family.absorb(self.pool, self.atoms, first, self._alarm, log)
        return Block(log[0, :done], log[1, :done] + self.family.least_loss)
