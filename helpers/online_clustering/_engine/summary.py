"""A tracker that keeps a summary of the past in place of the past: bounded, fading, or both."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from .._compiled import ward
from .._plumbing.checks import Floats, InputError, Ints, positive, whole
from .families import Family
from .tracker import Block, Tracker

KEPT = 0.75  # of a full memory: merging in batches pays for rebuilding the pool
FORGOTTEN = 1e-6  # of a new point's weight, after 20 half-lives: a lighter atom is dropped
LEAST_AGE = 200  # however short the half-life, searches come no closer than after so many rounds


def checked_limits(memory: object, half_life: object) -> tuple[int | None, float | None]:
    return (
        None if memory is None else whole("memory", memory),
        None if half_life is None else positive("half_life", half_life),
    )


class SummaryTracker(Tracker):
    """It keeps at most `memory` atoms, whose weights halve in `half_life` rounds.

    A point of weight w counts as w rounds. So that a round need not touch every atom, it is the new
    points that grow heavier, and once they have doubled, all weights are scaled back.
    """

    def __init__(
        self,
        family: Family,
        origin: Floats,
        rng: np.random.Generator,
        memory: int | None,
        half_life: float | None,
        on_merge: Callable[[Ints], None] | None = None,
    ) -> None:
        if memory is not None and memory < family.k:
            raise InputError(f"memory = {memory} cannot hold k = {family.k} clusters: raise it")
        super().__init__(family, origin, rng)
        self.limits = memory, half_life
        self.memory = memory or math.inf
        self.half_life = half_life or math.inf
        self.on_merge = on_merge  # told where the atoms are to go
        self.half_lives = 0.0  # since the weights were scaled back
        self.scatter = 0.0  # the squared deviations within the atoms, summed
        self._faded_rounds = 0.0

    @property
    def age(self) -> float:
        rounds = self.atoms.rounds
        return max(rounds - self._faded_rounds, min(rounds, LEAST_AGE))

    def total(self, losses: Floats) -> float:
        return (super().total(losses) + self.scatter) * 2**-self.half_lives

    def observe(self, X: Floats, weights: Floats | None = None) -> Iterator[Block]:
        weights = np.ones(len(X)) if weights is None else weights
        while len(X):
            count = int(min(len(X), self.memory + 1 - self.atoms.n, self._free_rounds or 1))
            if self.half_life < math.inf:
                inflated = self._inflate(weights[:count])
                count = len(inflated)
            else:
                inflated = weights[:count]
            yield from super().observe(X[:count], inflated)
            X = X[count:]
            weights = weights[count:]
            if self.half_lives >= 1 or self.atoms.n > self.memory:
                self._condense()

    def _inflate(self, weights: Floats) -> Floats:
        """The weights of the coming points, up to the one that completes a half-life."""
        spans = weights / self.half_life
        ends = np.append(self.half_lives, np.minimum(spans, -math.log2(FORGOTTEN))).cumsum()[1:]
        count = min(int(ends.searchsorted(1)) + 1, len(ends))
        self.half_lives = ends[count - 1]
        # w rounds of one point weigh 1 + q + ... + q^(w - 1), where q is the fading in a round.
        rate = math.log(2) / self.half_life
        faded = np.expm1(-rate * weights[:count]) / math.expm1(-rate)
        return faded * 2 ** ends[:count]

    def _condense(self) -> None:
        """Scale the weights back, drop what is forgotten, and merge what does not fit."""
        atoms = self.atoms
        cost = self.pool.cost.min()
        factor = 2**-self.half_lives
        self.half_lives = 0.0
        self._faded_rounds += (1 - factor) * (atoms.rounds - self._faded_rounds)
        self.scatter *= factor
        atoms.counts[:] *= factor
        heads = self._heads()
        is_head = heads == np.arange(atoms.n)
        groups = np.where(heads < 0, -1, is_head.cumsum()[heads] - 1)
        if not is_head.all():
            if self.on_merge:
                self.on_merge(groups)
            self._merge(groups)
        self.family.rebuild(self.pool, atoms, is_head.nonzero()[0], groups)
        self.pace.rescale(factor, cost, self.pool.cost.min(), groups)

    def _heads(self) -> Ints:
        """The atom that each atom is to become part of, or -1 if it is forgotten.

        Only atoms of one of the leader's clusters merge. So it stays as it is, for 1/k of the work.
        """
        atoms = self.atoms
        least = FORGOTTEN * atoms.counts.sum() / self.age if self.half_life < math.inf else 0
        heads = np.where(atoms.counts > least, np.arange(atoms.n), -1)
        rows = heads[heads >= 0]
        if len(rows) > self.memory:
            labels = self.pool.labels[self.leader, rows]
            order = labels.argsort(kind="stable")
            rows, labels = rows[order], labels[order]
            clusters = labels.searchsorted(labels), labels.searchsorted(labels, "right")
            merges = len(rows) - max(math.ceil(KEPT * self.memory), self.family.k)
            columns = atoms.points[rows].T.copy()
            heads[rows] = rows[ward.clumps(columns, atoms.counts[rows], *clusters, merges)]
        return heads

    def _merge(self, groups: Ints) -> None:
        atoms = self.atoms
        (rows,) = (groups >= 0).nonzero()
        places, counts, points = groups[rows], atoms.counts[rows], atoms.points[rows]
        size = places.max() + 1
        means = ward.means(points, counts, places, size)
        deviations = points - means[places]
        self.scatter += np.einsum("i,ic,ic", counts, deviations, deviations)
        moments = self.family.moments(deviations)
        if moments.size and len(earlier := rows[rows < len(atoms.variances)]):
            moments[: len(earlier)] += atoms.variances[earlier]
        variances = ward.means(moments, counts, places, size)
        atoms.summarise(means, np.bincount(places, counts).astype(float), variances)
        self.sketch = None
