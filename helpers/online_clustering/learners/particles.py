"""A weighted sample from the posterior over mixtures, which follows a stream.

Between two refreshes the particles stand still, and only their weights change. A plain refresh
would resample by weight, and in time lose a mode that no Gibbs sweep finds again. An adversary
then makes that mode the best. So this one starts newcomers, and resamples within *niches*.
"""

import math

import numpy as np

from ..checks import Floats, Ints
from ..models import Box, Mixture
from ..search.families import joined, rows_of
from ..search.hartigan import squared_distances
from . import gibbs
from .gibbs import Draws, Prior, Tallies

GROWTH = 0.02  # refresh when t has grown by this share ...
PATIENCE = 0.03  # ... and this share of the distinct points, which make a refresh dear
PER_NICHE = 8  # particles, on average
MAX_NICHES = 64  # more would not help on our games, and each takes a pass over the particles
NEWCOMERS = 16  # at each refresh, with ...
BURN_IN = 10  # ... these sweeps each
REDRAWN = 0.6  # the chance that a newcomer starts a component anew, and does not inherit it


def prior_on(box: Box, floors: Floats, is_spherical: bool) -> Prior:
    """Variances reach e times the most that points in the box can have."""
    widest = np.full_like(floors, np.mean(box.sides**2)) if is_spherical else box.sides**2
    spans = 1 + np.log(np.maximum(widest / 4 / floors, 1))
    return Prior(box.sides, floors, spans, len(floors) if is_spherical else 1)


class Particles:
    def __init__(
        self, size: int, k: int, prior: Prior, corner: Floats, rng: np.random.Generator
    ) -> None:
        self.prior = prior
        self.corner = corner
        self.rng = rng
        self.draws = self._from_prior(size, k)
        self.log_weights = np.full(size, -math.log(size))
        self.stack = self._stacked()
        self.seen: list[Floats] = []
        self.t = 0
        self.due = 1  # the round of the next refresh

    def observe(self, X: Floats) -> Floats:
        """What the average pays on each row. X must not go beyond the round that is `due`."""
        paid = gibbs.weigh(self.log_weights, np.ascontiguousarray(self.stack.loss(X)))
        self.seen.append(X - self.corner)
        self.t += len(X)
        if self.t == self.due:
            self._refresh()
        return paid

    def _refresh(self) -> None:
        self.seen = [np.vstack(self.seen)]
        points, counts = np.unique(self.seen[0], axis=0, return_counts=True)
        draws = joined(self.draws, self._newcomers(points, counts))
        tallies, parts = self._label(draws, points, counts)
        lags = parts.sum(axis=1).max() - parts.sum(axis=1)
        parents = self._resample(self._niches(parts, lags), lags)
        self.draws = rows_of(draws, parents)
        gibbs.redraw(self.draws, rows_of(tallies, parents), self.prior, self.rng)
        self.stack = self._stacked()
        self.due += math.ceil(GROWTH * self.t + PATIENCE * len(points))

    def _newcomers(self, points: Floats, counts: Ints) -> Draws:
        size, k = self.draws.weights.shape
        new = self._from_prior(NEWCOMERS, k)
        new.weights[:] = 1 / k
        new.means[:] = self.rng.choice(points, (NEWCOMERS, k), p=counts / self.t)
        old = rows_of(self.draws, self.rng.integers(size, size=NEWCOMERS))
        kept = self.rng.random((NEWCOMERS, k)) > REDRAWN
        new.means[kept], new.variances[kept] = old.means[kept], old.variances[kept]
        for _ in range(BURN_IN):
            gibbs.redraw(new, self._label(new, points, counts)[0], self.prior, self.rng)
        return new

    def _niches(self, parts: Floats, lags: Floats) -> Ints:
        """Each particle joins the nearest founder. The first founder is the likeliest, and each
        next one the least like those before it, at a discount for its lag."""
        parts = parts / (abs(parts).max() or 1.0)  # squares could overflow
        discounts = np.exp(-lags / math.sqrt(self.t))
        niches, gaps = np.zeros(len(lags), np.int64), np.full(len(lags), np.inf)
        founder = lags.argmin()
        for niche in range(min(len(self.log_weights) // PER_NICHE, MAX_NICHES)):
            to_founder = squared_distances(parts, parts[founder : founder + 1])[:, 0]
            niches[to_founder < gaps] = niche
            gaps = np.minimum(gaps, to_founder)
            founder = (gaps * discounts).argmax()
        return niches

    def _resample(self, niches: Ints, lags: Floats) -> Ints:
        """Set the new weights, and return the parents. A niche keeps its weight and a particle."""
        size = len(self.log_weights)
        order = np.lexsort([lags, niches])
        _, bests, niches = np.unique(niches[order], return_index=True, return_inverse=True)
        logs = np.append(self.log_weights, np.full(NEWCOMERS, -np.inf))[order]
        # Chance or a late arrival can leave a niche far lighter than its fit has earned. Then its
        # best particle gets the rest. That is a bias, which fades as the size grows.
        earned = math.log(PER_NICHE / size) - lags[order[bests]]
        held = np.logaddexp.reduceat(logs, bests)
        totals = np.maximum(held, earned)
        shares = np.exp(logs - totals[niches])
        shares[bests] += 1 - np.exp(held - totals)
        roots = np.exp((totals - totals.max()) / 2)  # light niches need particles too
        places = 1 + (size - len(bests)) * roots / roots.sum()
        ends = (places[niches] * shares).cumsum()
        chosen = ends.searchsorted((np.arange(size) + self.rng.random()) * ends[-1] / size)
        logs = totals[niches[chosen]] - np.log(np.bincount(niches[chosen])[niches[chosen]])
        self.log_weights = logs - np.logaddexp.reduce(logs)
        return order[chosen]

    def _label(self, draws: Draws, points: Floats, counts: Ints) -> tuple[Tallies, Floats]:
        tallies = Tallies(*map(np.zeros_like, draws))
        parts = np.zeros((len(draws.weights), gibbs.PARTS))
        gibbs.label(draws, points, counts, tallies, parts, self.rng)
        return tallies, parts

    def _from_prior(self, size: int, k: int) -> Draws:
        sides, floors, spans, width = self.prior
        u = self.rng.uniform(-1, 1, (size, k, len(sides) // width))
        return Draws(
            self.rng.dirichlet([0.5] * k, size) + gibbs.LEAST_WEIGHT,
            sides * self.rng.random((size, k, len(sides))),
            floors * np.exp(spans * np.maximum(u, 0)),
        )

    def _stacked(self) -> Mixture:
        return Mixture(self.draws.weights, self.draws.means + self.corner, self.draws.variances)
