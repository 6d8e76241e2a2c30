"""Mixtures with full covariances, as the tracker sees them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._compiled import full_em, spectra
from .._compiled.em import Rules
from .._compiled.jit import Rounds
from .._plumbing.checks import Floats, Ints
from ..models import Mixture
from .atoms import Atoms
from .families import MixtureFamily, padded

CONVERGED = 1e-5  # nats gained by a last step on few atoms
POOL_WORK = 10**6  # added members times d^3, since each needs eigenvalues in every round
CALL_WORK = 10**8  # rounds times d^3 in one compiled call, so that Ctrl-C gets through


class FullFamily(MixtureFamily):
    """It spends the effort of other mixtures, but its pools are `FullFits`."""

    def __init__(self, k: int, rules: Rules) -> None:
        super().__init__(k, rules)
        self.most_room = POOL_WORK // self.d**3

    def start(self, atoms: Atoms, labels: Ints) -> Any:
        k, d = self.k, self.d
        shapes = (k, d), (k,), (k, d, d), (), (k, d), (k, d, d), (k,), (k,), ()
        pool = full_em.FullFits(padded(labels, atoms), *(np.zeros((1, *s)) for s in shapes))
        pool.centres[0] = atoms.points[0]  # where a component without points waits
        full_em.recount(pool, 0, atoms.arrays, self.rules)
        return pool

    def absorb(self, pool: Any, atoms: Atoms, rounds: Rounds, log: Floats) -> int:
        rows, weights, bars = rounds
        some = rows[: 1 + CALL_WORK // self.d**3], weights, bars
        return full_em.absorb(pool, atoms.points, some, log, self.rules)

    def moments(self, deviations: Floats) -> Floats:
        return (deviations[:, :, None] * deviations[:, None]).reshape(len(deviations), -1)

    def converge(self, pool: Any, atoms: Atoms) -> None:
        full_em.converge(pool, atoms.arrays, CONVERGED, self.rules)

    def descend(self, pool: Any, m: int, atoms: Atoms) -> Iterator[float]:
        unit = self.unit(atoms)
        while True:
            gain = full_em.step(pool, m, atoms.arrays, self.rules)
            yield gain / unit

    def model(self, pool: Any, members: int | Ints, origin: Floats | float) -> Mixture:
        mass = pool.mass[members] + self.rules.prior_mass
        covariances = spectra.matrices(pool.variances[members], pool.axes[members].mT)
        weights = mass / mass.sum(-1, keepdims=True)
        return Mixture(weights, pool.centres[members] + origin, covariances)
