"""The two model families as the tracker sees them: how to start, feed and improve a solution."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._compiled import em, exact, hartigan
from .._compiled.jit import Rounds
from .._plumbing.checks import Floats, Ints
from ..models import Centres, Clustering, Mixture
from .atoms import Atoms
from .sketch import RANK
from .starts import SAMPLE

WATCHED = 24  # atoms that each k-means partition re-examines in every round
KNOCK_ON = 6  # atoms re-examined for each that wants to move, since moves set off more moves
LEAST_ROUNDS = 2000  # with fewer points, one round's loss would be too coarse a unit of gain
LEAST_COLUMNS = 8  # with fewer, an atom's pull on its own component does not trap EM ...
DILUTE = 10  # ... nor with more atoms than this for each component and column
TABLE = 10**7  # entries that a table of slack may have, or as many as the atoms themselves
# When 1% of a component moves, an atom's slack seldom changes by over 12% of the median slack.
DRIFT = 12


class Pool(Protocol):
    """Solutions, as a named tuple of arrays with one row for each."""

    @property
    def cost(self) -> Floats: ...
    @property
    def centres(self) -> Floats: ...
    @property
    def labels(self) -> NDArray[np.int16]: ...
    def __iter__(self) -> Iterator[Any]: ...
    def _make(self, arrays: Iterable[Any], /) -> Self: ...
    def _replace(self, **arrays: Any) -> Self: ...


P = TypeVar("P", bound=Any)  # a Pool, but mypy cannot see that a named tuple is one


class Effort(NamedTuple):
    size: int  # solutions kept; four times as many while the atoms are few
    growth: float  # search again when t has grown by this share
    challengers: float  # fresh starts per search, on average
    tolerance: float  # a step that gains less than this share of one round's loss is the last
    steps: int  # ... and so is this one
    resplits: float = 0.0  # the share of challengers that drop a component and split another


class Family(ABC, Generic[P]):
    """All that the tracker needs to know of one kind of model, whose pools have the type P."""

    k: int
    effort: Effort  # what a learner can afford
    thorough: Effort  # ... and the comparator, which asks for its own searches
    restart_budget: float  # the comparator's challengers at a round, cubed, times n k d ...
    least_restarts = 3  # ... but never fewer than these
    useful = 3  # ... nor more than k / 2 and these, however cheap they are
    least_loss: float  # left out of the pool's losses and costs
    soft: bool  # whether an optimum's clusters can interleave
    small: int  # clusters of this many points get twice the challengers
    patience: float  # drop a challenger that this many more steps like its last would not save
    crisp = 0.0  # nats an atom: up to this entropy, a solution is nearly a partition
    most_room = math.inf  # the members that a pool under attack may add
    per_atom: tuple[str, ...] = ("labels",)  # the pool's arrays that have a column for each atom

    @abstractmethod
    def start(self, atoms: Atoms, labels: Ints) -> P:
        """A pool of one solution."""

    @abstractmethod
    def absorb(self, pool: P, atoms: Atoms, rounds: Rounds, log: Floats) -> int:
        """Take in the rounds' atoms, until the least cost is below a round's bar.

        log[0, t, m] gets member m's cost before round t, and log[1, t, m] its loss in that round.
        Returns the rounds done.
        """

    @abstractmethod
    def converge(self, pool: P, atoms: Atoms) -> None:
        """Bring a whole pool to local optima. For few atoms."""

    @abstractmethod
    def descend(self, pool: P, m: int, atoms: Atoms) -> Iterator[float]:
        """Improve solution m step by step, and yield each gain in units of one round's loss."""

    @abstractmethod
    def model(self, pool: P, members: int | Ints, origin: Floats | float) -> Clustering:
        """One member as a model, or several as a stack."""

    def regroup(self, pool: P, m: int, atoms: Atoms) -> Iterator[float]:
        """Like `descend`, and run before it: steps that move whole atoms, where those help."""
        return iter(())

    def resume(self, pool: P, m: int, atoms: Atoms) -> P:
        """Solution m as a pool of one, for a longer or shorter prefix of the same stream."""
        member = member_of(pool, m)._replace(labels=padded(np.zeros(atoms.n, np.int64), atoms))
        next(self.descend(member, 0, atoms))  # an EM step needs nothing but the components
        return member

    def rebuild(self, pool: P, atoms: Atoms, heads: Ints, groups: Ints) -> None:
        """Follow atoms that have new weights, or merged: i went to groups[i], heads[j] to j."""
        for m in range(len(pool.cost)):
            next(self.descend(pool, m, atoms))  # as in `resume`

    def moments(self, deviations: Floats) -> Floats:
        """A row for each deviation, whose mean over a clump of points is all that the loss needs
        to know of the clump's shape."""
        return np.zeros((len(deviations), 0))

    def with_k(self, k: int) -> Self:
        family = copy(self)
        family.k = k
        return family

    def is_solvable(self, n: int) -> bool:
        """Whether the tracker is sure to hold the very best solution on n atoms."""
        return self.k == 1

    def solve(self, atoms: Atoms, bound: float) -> Ints | None:
        """The labels of the very best solution, if they can be found and it beats `bound`."""
        return None


def member_of(pool: P, m: int) -> P:
    """A copy of solution m, as a pool of one."""
    return pool._make(array[m : m + 1].copy() for array in pool)


def joined(*pools: P) -> P:
    return pools[0]._make(map(np.concatenate, zip(*pools, strict=True)))


def padded(labels: Ints, atoms: Atoms) -> NDArray[np.int16]:
    """A pool's row of labels, with room for atoms to come."""
    row = np.full((1, atoms.room), -1, np.int16)
    row[0, : atoms.n] = labels
    return row


def _least(values: Floats, count: int) -> Ints:
    return values.argpartition(count)[:count] if count < len(values) else np.arange(len(values))


class KMeansFamily(Family[hartigan.Partitions]):
    """A step is cheap and local optima are many, so the pool is wide and searches are frequent."""

    effort = Effort(size=4, growth=0.05, challengers=1, tolerance=0.5, steps=12)
    thorough = Effort(size=4, growth=1.0, challengers=0, tolerance=0.02, steps=25)
    restart_budget = 2e10
    least_loss = 0.0
    per_atom = "labels", "rivals"
    soft = False
    patience = 3.0
    small = 100

    def __init__(self, k: int, spare: Floats) -> None:
        self.k = k
        self.spare = spare  # where centres wait while there are no points for them

    def start(self, atoms: Atoms, labels: Ints) -> hartigan.Partitions:
        pool = hartigan.Partitions(
            cost=np.zeros(1),
            centres=np.zeros((1, self.k, 1)) + self.spare,
            mass=np.zeros((1, self.k)),
            labels=padded(labels, atoms),
            rivals=padded(labels, atoms),
            watch=np.zeros((1, WATCHED), np.int64),
        )
        hartigan.recount(pool, 0, atoms.points, atoms.counts)
        return pool

    def absorb(self, pool: hartigan.Partitions, atoms: Atoms, rounds: Rounds, log: Floats) -> int:
        return hartigan.absorb(pool, atoms.points, atoms.counts, rounds, log, not atoms.few)

    def converge(self, pool: hartigan.Partitions, atoms: Atoms) -> None:
        hartigan.converge(pool, atoms.points, atoms.counts)

    def descend(self, pool: hartigan.Partitions, m: int, atoms: Atoms) -> Iterator[float]:
        X, counts = atoms.points, atoms.counts
        while True:
            if atoms.sketch:  # it picks the atoms to look at, and their rivals
                centres = np.empty((len(pool.cost), self.k, RANK))
                centres[m] = atoms.sketch.project(pool.centres[m])
                shadow = pool._replace(cost=pool.cost.copy(), centres=centres)
                slack = hartigan.survey(shadow, m, atoms.sketch.follow(X), counts, counts)
            else:
                slack = hartigan.survey(pool, m, X, counts, counts)
            before = pool.cost[m]
            restless = int(np.count_nonzero(slack < 0))
            reach = min(2 * WATCHED + KNOCK_ON * restless, atoms.n // 3 + WATCHED)
            doubtful = _least(slack, reach)
            watched = doubtful[_least(slack[doubtful], WATCHED)]
            pool.watch[m] = watched[np.arange(WATCHED) % len(watched)]  # a summary may have fewer
            hartigan.settle(pool, m, X, counts, counts, np.sort(doubtful), self.k)
            yield max(atoms.rounds, LEAST_ROUNDS) * (1 - pool.cost[m] / before) if before else 0.0

    def rebuild(self, pool: hartigan.Partitions, atoms: Atoms, heads: Ints, groups: Ints) -> None:
        for array in pool.labels, pool.rivals:
            array[:, : atoms.n] = array[:, heads]
            array[:, atoms.n :] = -1
        pool.watch[:] = np.maximum(groups[pool.watch], 0)
        for m in range(len(pool.cost)):
            hartigan.recount(pool, m, atoms.points, atoms.counts)

    def resume(self, pool: hartigan.Partitions, m: int, atoms: Atoms) -> hartigan.Partitions:
        labels = pool.labels[m, : atoms.n].astype(np.int64)
        known = len(labels)
        member = self.start(Atoms.of(atoms.points[:known], atoms.counts[:known]), labels)
        row = padded(np.append(labels, np.full(atoms.n - known, -1)), atoms)
        member = member._replace(labels=row, rivals=row.copy())
        log = np.empty((2, atoms.n - known, 1))
        rounds = np.arange(known, atoms.n), atoms.counts[known:], np.zeros(atoms.n - known)
        hartigan.absorb(member, atoms.points, atoms.counts, rounds, log, False)
        return member

    def is_solvable(self, n: int) -> bool:
        return exact.is_solvable(n, len(self.spare), self.k)

    def solve(self, atoms: Atoms, bound: float) -> Ints | None:
        if not self.is_solvable(atoms.n):
            return None
        return exact.solve(atoms.points, atoms.counts, self.k, bound)

    def model(
        self, pool: hartigan.Partitions, members: int | Ints, origin: Floats | float
    ) -> Centres:
        return Centres(pool.centres[members] + origin)


class MixtureFamily(Family[em.Fits]):
    """EM needs many dear steps, and gains late, so there are few members and more patience."""

    effort = Effort(size=2, growth=0.1, challengers=0.34, tolerance=0.02, steps=40)
    thorough = Effort(size=2, growth=1.0, challengers=0, tolerance=0.003, steps=150, resplits=0.9)
    restart_budget = 8e9
    crisp = 0.1
    soft = True
    patience = 8.0
    small = 20

    def __init__(self, k: int, rules: em.Rules) -> None:
        self.k = k
        self.rules = rules
        self.d = len(rules.prior_variances)
        self.least_loss = self.d / 2 * math.log(2 * math.pi * rules.floor)
        if self.d < LEAST_COLUMNS:  # steps are cheap, and a regret of tens of nats shows every one
            self.thorough = self.thorough._replace(tolerance=0.001)
            self.restart_budget = 5e8
            self.useful = 6
            self.patience = 25.0

    def start(self, atoms: Atoms, labels: Ints) -> em.Fits:
        k, d = self.k, self.d
        examples = np.zeros(k, np.int64)  # `recount` measures from these, so each must lie nearby
        examples[labels] = np.arange(atoms.n)
        pool = em.Fits(
            labels=padded(labels, atoms),
            centres=atoms.points[examples][None],
            mass=np.zeros((1, k)),
            scatter=np.zeros((1, k, d)),
            entropy=np.zeros(1),
            precisions=np.zeros((1, k, d)),
            log_peak=np.zeros((1, k)),
            energy=np.zeros((1, k)),
            cost=np.zeros(1),
        )
        em.recount(pool, 0, atoms.arrays, self.rules)
        return pool

    def absorb(self, pool: em.Fits, atoms: Atoms, rounds: Rounds, log: Floats) -> int:
        return em.absorb(pool, atoms.points, rounds, log, self.rules)

    def moments(self, deviations: Floats) -> Floats:
        return deviations**2

    def converge(self, pool: em.Fits, atoms: Atoms) -> None:
        em.converge(pool, atoms.arrays, self.rules)

    def unit(self, atoms: Atoms) -> float:
        """Of gain. Regret, too, grows with the parameters, and shrinks with the weights."""
        return self.k * self.d * min(atoms.counts.max(), 1.0)

    def regroup(self, pool: em.Fits, m: int, atoms: Atoms) -> Iterator[float]:
        """Among many columns, an atom's own pull on its component holds it there, and EM stalls.
        Hartigan's moves allow for that pull, and measure only the slack that may have run out."""
        X, counts, n, k, d = atoms.points, atoms.counts, atoms.n, self.k, self.d
        is_trapped = d >= LEAST_COLUMNS and 1 < k < n < DILUTE * k * d
        is_cheap = isinstance(pool, em.Fits) and n * k <= max(TABLE, X.size)  # not if full
        if not (is_trapped and is_cheap and pool.entropy[m] <= self.crisp * counts.sum()):
            return
        whole_mass = np.bincount(pool.labels[m, :n], counts, k)
        if pool.entropy[m] or (pool.mass[m] != whole_mass).any():  # moves need a partition
            em.recount(pool, m, atoms.arrays, self.rules)
        slack = np.full((n, k), -1.0)  # run out, so that the first sweep measures all
        drift = np.zeros(k)
        unit = self.unit(atoms)
        while True:
            before = pool.cost[m]
            moved = em.sweep(pool, m, atoms.arrays, slack, drift, self.rules)
            sample = np.sort(abs(slack[:: 1 + n // SAMPLE].min(axis=1)))
            median_slack = sample[len(sample) // 2]
            drift = DRIFT * moved * median_slack
            yield (before - pool.cost[m]) / unit

    def descend(self, pool: em.Fits, m: int, atoms: Atoms) -> Iterator[float]:
        """EM with Nesterov's momentum, which starts again from nothing when the cost rises."""
        last = member_of(pool, m)
        unit = self.unit(atoms)
        run = 0
        before = pool.cost[m]
        while True:
            momentum = max(run - 1, 0) / (run + 2)
            em.lean(pool, m, last, momentum)
            em.step(pool, m, atoms.arrays, self.rules)
            if momentum and pool.cost[m] > before + em.CLOSE:
                run = 0
                continue
            yield abs(before - pool.cost[m]) / unit
            run += 1
            before = pool.cost[m]

    def model(self, pool: em.Fits, members: int | Ints, origin: Floats | float) -> Mixture:
        mass = pool.mass[members] + self.rules.prior_mass
        variances = np.maximum(1 / pool.precisions[members], self.rules.floor)
        return Mixture(
            mass / mass.sum(-1, keepdims=True), pool.centres[members] + origin, variances
        )
