"""The two model families as the tracker sees them: how to start, feed and improve a solution."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats, Ints
from ..models import Centres, Clustering, Mixture
from ..numerics import spectra
from . import em, exact, hartigan
from .atoms import Atoms
from .clumps import Clumps
from .sketch import RANK
from .starts import SAMPLE, cells

WATCHED = 24  # atoms that each k-means partition re-examines in every round
KNOCK_ON = 6  # atoms re-examined for each that wants to move, since moves set off more moves
LEAST_ROUNDS = 2000  # with fewer points, one round's loss would be too coarse a unit of gain
LEAST_COLUMNS = 8  # with fewer, an atom's pull on its own component does not trap EM ...
DILUTE = 10  # ... nor with more atoms than this for each component and column
TABLE = 10**7  # entries that a table of slack may have, or as many as the atoms themselves
# When 1% of a component moves, an atom's slack seldom changes by over 12% of the median slack.
DRIFT = 12
POOL_WORK = 10**6  # added members times d^3, if each needs eigenvalues in every round
CALL_WORK = 10**7  # steps for each member in one compiled call, so that Ctrl-C gets through
MAX_STRIDE = 4096  # rounds in one call, whose costs and losses it writes down


class Pool(Protocol):
    """Solutions, as a named tuple of arrays with one row for each."""

    @property
    def cost(self) -> Floats: ...
    @property
    def centres(self) -> Floats: ...
    @property
    def labels(self) -> NDArray[np.int16]: ...
    def __iter__(self) -> Iterator[Any]: ...
    def _asdict(self) -> dict[str, Any]: ...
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
    rules: em.Rules | None = None
    is_full = False  # whether it has full covariances
    moments: int  # numbers that describe a clump's shape
    stride: int  # rounds in one compiled call

    @abstractmethod
    def start(self, atoms: Atoms, labels: Ints) -> P:
        """A pool of one solution."""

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
        member = widened(rows_of(widened(pool, 0), [m]), atoms.room)
        member.mass[:] = 0  # so that every component is fitted anew
        next(self.descend(member, 0, atoms))  # an EM step needs nothing but the components
        return member

    def rebuilt(self, pool: P, atoms: Atoms, rows: Ints) -> P:
        """The pool on atoms that have grown from its atoms `rows`, or have new weights."""
        return joined(*(self.resume(pool, m, atoms) for m in range(len(pool.cost))))

    def with_k(self, k: int) -> Self:
        family = copy(self)
        family.k = k
        return family

    def even(self, X: Floats) -> Floats:
        """Points in units in which distances weigh the columns fairly."""
        return X

    def is_solvable(self, n: int) -> bool:
        """Whether the tracker is sure to hold the very best solution on n atoms."""
        return self.k == 1

    def solve(self, atoms: Atoms, bound: float) -> Ints | None:
        """The labels of the very best solution, if they can be found and it beats `bound`."""
        return None


def rows_of(pool: P, members: Ints | list[int]) -> P:
    """A copy of some solutions."""
    return pool._make(array[members] for array in pool)


def widened(pool: P, room: int) -> P:
    """With so many columns in the arrays that have one for each atom."""
    wider = {}
    for name in {"labels", "rivals"}.intersection(pool._fields):
        array = getattr(pool, name)[:, :room]
        wider[name] = np.full((len(array), room), -1, np.int16)
        wider[name][:, : array.shape[1]] = array
    return pool._replace(**wider)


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
    moments = 1
    soft = False
    patience = 3.0
    small = 100

    def __init__(self, k: int, spare: Floats) -> None:
        self.k = k
        self.spare = spare  # where centres wait while there are no points for them
        self.stride = min(1 + CALL_WORK // (k * len(spare)), MAX_STRIDE)

    def start(self, atoms: Atoms, labels: Ints) -> hartigan.Partitions:
        pool = hartigan.Partitions(
            cost=np.zeros(1),
            centres=np.zeros((1, self.k, 1)) + self.spare,
            mass=np.zeros((1, self.k)),
            labels=padded(labels, atoms),
            rivals=padded(labels, atoms),
            watch=np.zeros((1, WATCHED), np.int64),
        )
        hartigan.recount(pool, 0, atoms.arrays)
        return pool

    def converge(self, pool: hartigan.Partitions, atoms: Atoms) -> None:
        hartigan.converge(pool, atoms.arrays)

    def descend(self, pool: hartigan.Partitions, m: int, atoms: Atoms) -> Iterator[float]:
        arrays = X, counts, variances = atoms.arrays
        while True:
            if atoms.sketch:  # it picks the atoms to look at, and their rivals
                centres = np.empty((len(pool.cost), self.k, RANK))
                centres[m] = atoms.sketch.project(pool.centres[m])
                shadow = pool._replace(cost=pool.cost.copy(), centres=centres)
                shadows = Clumps(atoms.sketch.follow(X), counts, variances)
                slack = hartigan.survey(shadow, m, shadows, counts)
            else:
                slack = hartigan.survey(pool, m, arrays, counts)
            before = pool.cost[m]
            restless = int(np.count_nonzero(slack < 0))
            reach = min(2 * WATCHED + KNOCK_ON * restless, atoms.n // 3 + WATCHED)
            doubtful = _least(slack, reach)
            watched = doubtful[_least(slack[doubtful], WATCHED)]
            pool.watch[m] = watched[np.arange(WATCHED) % len(watched)]  # a summary may have fewer
            hartigan.settle(pool, m, arrays, counts, np.sort(doubtful), np.zeros(self.k))
            yield max(atoms.rounds, LEAST_ROUNDS) * (1 - pool.cost[m] / before) if before else 0.0

    def rebuilt(self, pool: hartigan.Partitions, atoms: Atoms, rows: Ints) -> hartigan.Partitions:
        pool = joined(*(self.start(atoms, labels[rows]) for labels in pool.labels))
        for m in range(len(pool.cost)):
            next(self.descend(pool, m, atoms))  # finds the atoms to watch
        return pool

    def resume(self, pool: hartigan.Partitions, m: int, atoms: Atoms) -> hartigan.Partitions:
        known = pool.labels[m, : atoms.n]
        return self.start(
            atoms, np.append(known, cells(atoms.points[len(known) :], pool.centres[m]))
        )

    def is_solvable(self, n: int) -> bool:
        return exact.is_solvable(n, len(self.spare), self.k)

    def solve(self, atoms: Atoms, bound: float) -> Ints | None:
        if not self.is_solvable(atoms.n):
            return None
        arrays = atoms.arrays
        return exact.solve(arrays.points, arrays.counts, self.k, bound - hartigan.scatter(arrays))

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

    rules: em.Rules

    def __init__(self, k: int, rules: em.Rules, is_full: bool, is_even: bool) -> None:
        self.k = k
        self.rules = rules
        self.d = len(rules.prior_variances)
        self.is_full = is_full
        self.is_even = is_even  # whether the columns share their units, and so one floor
        self.moments = self.d**2 if is_full else self.d
        self.stride = min(1 + CALL_WORK // (self.d**3 if is_full else k * self.d), MAX_STRIDE)
        self.most_room = POOL_WORK // self.d**3 if is_full else math.inf
        self.least_loss = float(np.log(2 * math.pi * rules.floors).sum() / 2)
        if self.d < LEAST_COLUMNS:  # steps are cheap, and a regret of tens of nats shows every one
            self.thorough = self.thorough._replace(tolerance=0.001)
            self.restart_budget = 5e8
            self.useful = 6
            self.patience = 25.0

    def with_floors(self, floors: Floats) -> Self:
        return type(self)(self.k, self.rules._replace(floors=floors), self.is_full, is_even=False)

    def even(self, X: Floats) -> Floats:
        return X if self.is_even else X / np.sqrt(self.rules.floors)

    def start(self, atoms: Atoms, labels: Ints) -> em.Fits:
        k, d = self.k, self.d
        examples = np.zeros(k, np.int64)  # `recount` measures from these, so each must lie nearby
        examples[labels] = np.arange(atoms.n)
        pool = em.Fits(
            labels=padded(labels, atoms),
            centres=atoms.points[examples][None],
            mass=np.zeros((1, k)),
            scatter=np.zeros((1, k, self.moments)),
            entropy=np.zeros(1),
            precisions=np.zeros((1, k, self.moments)),
            axes=np.zeros((1, k, d, d) if self.is_full else (1, k, 0)),
            log_peak=np.zeros((1, k)),
            energy=np.zeros((1, k)),
            cost=np.zeros(1),
        )
        em.recount(pool, 0, atoms.arrays, self.rules)
        return pool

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
        is_cheap = not self.is_full and n * k <= max(TABLE, X.size)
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
        last = rows_of(pool, [m])
        unit = self.unit(atoms)
        run = 0
        before = pool.cost[m]
        while True:
            momentum = 0.0 if self.is_full else max(run - 1, 0) / (run + 2)
            if not self.is_full:
                em.carry_on(pool, m, last, momentum)
            em.step(pool, m, atoms.arrays, self.rules)
            if momentum and pool.cost[m] > before + em.CLOSE:
                run = 0
                continue
            yield abs(before - pool.cost[m]) / unit
            run += 1
            before = pool.cost[m]

    def model(self, pool: em.Fits, members: int | Ints, origin: Floats | float) -> Mixture:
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
