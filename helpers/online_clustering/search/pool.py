"""A pool of distinct local optima of one set of atoms, and the search for better ones."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from ..checks import Ints
from ..models import Mixture
from ..numerics.ties import NEW_OPTIMUM, TIE
from . import starts
from .atoms import Atoms
from .families import Effort, Family, KMeansFamily, Pool, joined, rows_of
from .hartigan import Partitions
from .resplit import Resplitter
from .sketch import RANK, Sketch, review

SAME = 0.96  # solutions that group this share of many atoms alike count as one
FEW_BREADTH = 4  # few atoms are cheap to search, so the pool is this many times as large
SWAPS = 0.5  # the share of challengers that start from the leader, with one centre moved
SCRAMBLES = 0.3  # on few atoms, the share that start from random labels, to find nested components
POLISH = 0.002  # nats an atom: a leader that gains no more is the same fit, a little better
CUT_STEPS = 3  # enough to tell a good split of one component from a poor one


class Search:
    """Challengers descend to local optima, and the cheapest distinct ones stay."""

    pool: Pool  # once there is a first member
    sketch: Sketch | None = None  # the latest, whether or not it can be trusted
    _resplitter: tuple[float, Resplitter] | None = None  # for the leader that has this cost
    _resplit_round = 0
    enough = math.inf  # a descent goes on while a step gains more, whatever the effort

    def __init__(
        self, family: Family, atoms: Atoms, rng: np.random.Generator, effort: Effort
    ) -> None:
        self.family = family
        self.atoms = atoms
        self.rng = rng
        self.effort = effort

    @property
    def leader(self) -> int:
        return starts.nearest(self.pool.cost[None])[0]

    @property
    def is_empty(self) -> bool:
        return not hasattr(self, "pool")

    @property
    def is_settled(self) -> bool:
        """Whether each distinct point can have a cluster, so that there is nothing to search."""
        return self.pool.cost.min() == 0 or self.atoms.apart(self.family.k) is not None

    def explore(
        self,
        challengers: int,
        tick: Callable[[], object] = lambda: None,
        targets: Ints | None = None,
    ) -> None:
        """Start challengers, and call `tick` after each. If they can, they race in a sketch."""
        arena = self._rehearsal() if challengers and self.atoms.sketch else self
        known = arena.pool.cost.copy()
        for _ in range(challengers):
            arena.challenge(arena.propose(targets))
            tick()
        if arena is not self:
            for labels in arena.pool.labels[~np.isin(arena.pool.cost, known)]:
                self.challenge(labels)

    def propose(self, targets: Ints | None = None) -> Ints:
        """Labels for a challenger to start from. With `targets`, it gives one of them a centre."""
        atoms, k, rng = self.atoms, self.family.k, self.rng
        choice = rng.random()
        if self.family.soft and atoms.few and choice > 1 - SCRAMBLES:
            return rng.integers(k, size=atoms.n)
        if self.effort.resplits and rng.random() < self.effort.resplits:
            return self._resplit()
        atoms = Atoms.of(self.family.even(atoms.points), atoms.counts)
        leader = self.family.even(self.pool.centres[self.leader]), self.pool.labels[self.leader]
        if choice < SWAPS or targets is not None:
            # In a chase a mixture must often give up a component that k-means would keep.
            is_blind = self.family.soft and targets is not None
            return starts.swapped(atoms, *leader, rng, targets, is_blind)
        return starts.fresh(atoms, k, rng)

    def challenge(self, labels: Ints) -> None:
        self.admit(self.family.start(self.atoms, labels))

    def admit(self, challenger: Pool) -> None:
        """Improve a pool of one solution, and keep it if it earns a place."""
        if self.is_empty:
            self.improve(challenger, 0)
            self.pool = challenger
            return
        is_full = len(self.pool.cost) >= self.effort.size and not self.atoms.few
        bar = np.sort(self.pool.cost)[self.effort.size - 1] if is_full else math.inf
        self.improve(challenger, 0, bar)
        if challenger.cost[0] > bar:
            return
        self.pool = joined(self.pool, challenger)
        if len(self.pool.cost) > FEW_BREADTH * (self.effort.size + 1) or not self.atoms.few:
            self.prune()

    def admit_exact(self) -> bool:
        """Take in the very best solution, if it can be found and is new."""
        labels = self.family.solve(self.atoms, min(self.pool.cost.tolist()) * (1 - NEW_OPTIMUM))
        if labels is not None:
            self.challenge(labels)
            self.prune()
        return labels is not None

    def improve(self, pool: Pool, m: int, bar: float = math.inf) -> None:
        """Bring solution m near a local optimum, unless it shows no sign of getting below `bar`."""
        family, atoms = self.family, self.atoms
        # Sharing atoms among components, afterwards, gains less than this.
        leeway = family.crisp * atoms.counts.sum()
        if not self._follow(family.regroup(pool, m, atoms), pool, m, bar + leeway):
            return
        if atoms.few:
            family.converge(pool, atoms)
        else:
            self._follow(family.descend(pool, m, atoms), pool, m, bar)

    def prune(self) -> None:
        """Keep the cheapest distinct members, oldest first, so that no tie unseats a leader."""
        cost, few = self.pool.cost, self.atoms.few
        order = (cost * (1 + TIE * np.arange(len(cost)))).argsort(kind="stable")
        overlap, size = (1.0, FEW_BREADTH * self.effort.size) if few else (SAME, self.effort.size)
        kept = starts.distinct(self.pool.labels, self.atoms.n, self.family.k, order, overlap)
        kept = np.sort(kept[:size])
        if len(kept) < len(cost):
            self.pool = rows_of(self.pool, kept)

    def review_sketch(self) -> None:
        """Give the atoms a sketch, if there is one that shows the leader's clusters."""
        pool: object = self.pool
        if isinstance(pool, Partitions) and not self.atoms.is_summary:  # which changes too often
            leader = pool.centres[self.leader], pool.mass[self.leader]
            self.sketch, is_faithful = review(self.sketch, self.atoms.points, *leader)
            self.atoms.sketch = self.sketch if is_faithful else None

    def _rehearsal(self) -> "Search":
        """The same pool, on the atoms' sketch."""
        assert self.atoms.sketch
        atoms = Atoms.of(self.atoms.sketch.follow(self.atoms.points), self.atoms.counts)
        family: Family = KMeansFamily(self.family.k, np.zeros(RANK))
        members = [family.start(atoms, labels[: atoms.n]) for labels in self.pool.labels]
        arena = Search(family, atoms, self.rng, self.effort)
        arena.pool = joined(*members)
        return arena

    def _follow(self, gains: Iterator[float], pool: Pool, m: int, bar: float) -> bool:
        """Take steps until they gain little. Returns False on giving up hope of reaching `bar`."""
        before = pool.cost[m]
        for gain in islice(gains, self.effort.steps):
            if pool.cost[m] - self.family.patience * max(before - pool.cost[m], 0) > bar:
                return False
            if gain <= self.effort.tolerance and before - pool.cost[m] <= self.enough:
                break
            before = pool.cost[m]
        return True

    def _resplit(self) -> Ints:
        """The leader's labels, less one component, and with the best of a few splits."""
        cost, rounds = self.pool.cost[self.leader], self.atoms.rounds
        if self._resplit_round != rounds:  # new points need labels too, even if they cost nothing
            self._resplitter = None
            self._resplit_round = rounds
        if self._resplitter is None or abs(self._resplitter[0] - cost) > POLISH * rounds:
            model = self.family.model(self.pool, self.leader, 0.0)
            assert isinstance(model, Mixture)
            even = self.family.even(self.atoms.points)
            self._resplitter = cost, Resplitter(model, self.atoms, even, self._try_cut)
        return self._resplitter[1].propose(self.rng)

    def _try_cut(self, part: Atoms, sides: Ints) -> tuple[float, Ints]:
        """What two components gain over one on these atoms, and their labels."""
        whole = self.family.with_k(1).start(part, np.zeros(part.n, np.int64))
        pair = Search(self.family.with_k(2), part, self.rng, self.effort._replace(steps=CUT_STEPS))
        pair.challenge(sides)
        return whole.cost[0] - pair.pool.cost[0], pair.pool.labels[0].astype(np.int64)
