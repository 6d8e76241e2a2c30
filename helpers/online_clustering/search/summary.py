"""A tracker that keeps a summary of the past in place of the past: bounded, fading, or both."""

import math

import numpy as np

from ..checks import Floats, InputError, Ints, positive, whole
from . import clumps
from .atoms import Atoms
from .families import Family
from .starts import fresh
from .stream import FORGOTTEN, Desk, has_moved
from .tracker import Tracker

KEPT = 0.85  # of a full memory: merging in batches pays for rebuilding the pool
IDLE = 0.01  # slopes: after a search that gains less, the next comes twice as late ...
MAX_DOUBLINGS = 4  # ... up to so many times in a row
BUSY = 3  # times the challengers while searches do gain: on a summary they are cheap
CELL = 128  # atoms, on average, among which each looks for its partner
LEAST_AGE = 200  # however short the half-life, the clock runs as if so many rounds counted


def checked_limits(memory: object, half_life: object) -> tuple[int | None, float | None]:
    return (
        None if memory is None else whole("memory", memory),
        None if half_life is None else positive("half_life", half_life),
    )


class SummaryTracker(Tracker):
    """It keeps at most `memory` atoms, whose weights halve in `half_life` rounds.

    Once the memory has been full, most points join their nearest atom at once. The farthest become
    atoms, at a rate that fills the memory again by the next search.
    """

    def __init__(
        self,
        family: Family,
        origin: Floats,
        rng: np.random.Generator,
        memory: int | None,
        half_life: float | None,
    ) -> None:
        if memory is not None and memory < family.k:
            raise InputError(f"memory = {memory} cannot hold k = {family.k} clusters: raise it")
        super().__init__(family, origin, rng)
        self.memory = memory or math.inf
        self.ledger["half_life"] = half_life or math.inf

    @property
    def age(self) -> float:
        rounds = self.atoms.rounds
        return max(rounds - self.ledger["faded"], min(rounds, LEAST_AGE))

    def search(self, challengers: int) -> None:
        ledger, before = self.ledger, self.pool.cost.min()
        is_busy = ledger["reach"] and self.age > self.memory and not ledger["doublings"]
        super().search(BUSY * challengers if is_busy else challengers)
        is_idle = ledger["reach"] and before - self.pool.cost.min() <= IDLE * ledger["slope"]
        ledger["doublings"] = min(ledger["doublings"] + 1, MAX_DOUBLINGS) if is_idle else 0

    def restart(self) -> None:
        if self._is_crowded:
            self._condense()
        super().restart()
        if self.ledger["reach"]:
            self._list_atoms()

    def prepare(self) -> None:
        super().prepare()
        self.ledger["stop_size"] = min(self.ledger["stop_size"], self.memory + 1)

    def _plan(self, cost: float) -> None:
        super()._plan(cost)
        if self.ledger["doublings"] == MAX_DOUBLINGS and not has_moved(self.ledger, cost):
            self.ledger["chase_due"] = math.inf  # over so long a wait, chance looks like order

    def _is_search_due(self) -> bool:
        return self._is_crowded or super()._is_search_due()

    @property
    def _wait(self) -> int:
        return self._clock << int(self.ledger["doublings"])

    @property
    def _is_crowded(self) -> bool:
        return self.atoms.n > self.memory or bool(self.ledger["half_lives"] >= 1)

    @property
    def _metric(self) -> Floats:
        return self.family.even(np.ones(len(self.origin))) ** 2

    def _list_atoms(self) -> None:
        order, bounds = _sorted(self.pool.labels[self.leader, : self.atoms.n], self.family.k)
        columns = self.atoms.points[order].T.copy()
        scratch = np.zeros(max(len(order), len(bounds)))
        ledger, recent = self.desk[:2]
        self.desk = Desk(ledger, recent, scratch, order, columns, bounds, self._metric)
        spare = (1 - KEPT) * self.memory
        self.ledger["wanted"] = min(spare / self._wait, 1)
        self.ledger["agility"] = 1 / (2 + spare)

    def _condense(self) -> None:
        """Scale the weights back, drop what is forgotten, and merge what does not fit.

        To save work, only atoms of one random cell merge. The leader's clusters would not do: its
        cost would stay as it is while every rival's rose, and it would never be overtaken.
        """
        ledger, t, (points, counts, variances) = self.ledger, self.atoms.rounds, self.atoms.arrays
        factor = 2 ** -ledger["half_lives"]
        ledger["half_lives"] = 0.0
        ledger["faded"] += (1 - factor) * (t - ledger["faded"])
        ledger["slope"] *= factor
        least = FORGOTTEN * counts.sum() / self.age if factor < 1 else 0
        (rows,) = (counts > least).nonzero()
        cells = 1 + len(rows) // CELL
        even = Atoms.of(self.family.even(points[rows]), counts[rows])
        order, bounds = _sorted(fresh(even, cells, self.rng), cells)
        rows = rows[order]
        if not len(variances):
            variances = np.zeros((len(points), self.family.moments))
        kept = clumps.Clumps(points[rows], factor * counts[rows], variances[rows])
        if len(rows) > self.memory:
            merges = len(rows) - max(math.ceil(KEPT * self.memory), self.family.k)
            starts, stops = (ends.repeat(np.diff(bounds)) for ends in (bounds[:-1], bounds[1:]))
            bridged = clumps.merge(kept, kept.points.T.copy(), self._metric, starts, stops, merges)
            ledger["reach"] = ledger["reach"] or bridged
        (left,) = kept.counts.nonzero()
        self.atoms = Atoms.of(*(array[left] for array in kept))
        self.atoms.size[1] = t
        self.sketch = None
        self.pool = self.family.rebuilt(self.pool, self.atoms, rows[left])


def _sorted(labels: np.ndarray, k: int) -> tuple[Ints, Ints]:
    """The order of the atoms by their labels, and where each label starts."""
    order = labels.argsort(kind="stable")
    return order, labels[order].searchsorted(np.arange(k + 1))
