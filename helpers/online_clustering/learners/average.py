"""The Bayes average over mixtures, by sampling. It names far more than k components."""

import math
from dataclasses import dataclass

import numpy as np

from ..checks import Floats, InputError, whole
from ..game import Game, Learner, Player
from ..models import Mixture
from ..objectives import MixtureLoss
from .hedged import Hedger
from .particles import PER_NICHE, Particles, prior_on

MAX_WORK = 1e10  # size x horizon x k x d, which takes several minutes
MAX_PARAMETERS = 1e7  # size x k x d
MAX_BLOCK = 10**6  # densities at once


@dataclass(frozen=True, kw_only=True)  # or BayesAverage(3) would pass for k = 3
class BayesAverage(Learner):
    """Play the posterior's average density. For spherical and diagonal mixtures.

    That average has more than k components, so this learner brings its own room. The exact average
    has regret (m/2) ln T + C on every sequence, for m parameters. This one is a sampler, which the
    theorem does not cover. So it is averaged in turn with the mixtures of `HedgedLeaders`, and pays
    at most ln 2 more than that learner would on the same points. Where that learner is the better
    one, as on easy streams, its averaged mixtures do the playing. They can pay far less than any k
    components, so a lower regret is no sign of a better sample.

    Parameters
    ----------
    size
        The mixtures in the sample. Time grows with size x T x k x d, which is at most 1e10.

    Examples
    --------
    >>> import online_clustering as oc
    >>> run = oc.record(oc.BayesAverage(), "three-point", oc.MixtureLoss(2), horizon=20)
    >>> len(run.models[-1].weights) > 2 * 512
    True
    """

    size: int = 512

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", whole("size", self.size, least=PER_NICHE))

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        loss = game.require(MixtureLoss, "bayes-average")
        if loss.covariance == "full":
            raise InputError(
                "bayes-average applies to spherical and diagonal covariances only, not to full ones"
            )
        most = int(min(MAX_WORK / game.horizon, MAX_PARAMETERS) / game.k / game.d)
        if self.size > most:
            cure = f"use oc.BayesAverage(size={most})" if most >= PER_NICHE else "use less data"
            raise InputError(
                f"bayes-average would take too long at k = {game.k}, d = {game.d} and "
                f"T = {game.horizon:,}: {cure}, or hedged-leaders"
            )
        prior = prior_on(game.box, loss.floors(game.box), loss.covariance == "spherical")
        particles = Particles(self.size, game.k, prior, game.box.lower, *rng.spawn(1))
        return _Averager(particles, _Fallback(game, rng))


class _Fallback(Hedger):
    """It serves `_Averager` alone, and never meets the game."""

    def charge(self, chances: Floats, losses: Floats) -> Floats:
        """Two columns: the lottery's loss, and that of its average density, which is no more."""
        with np.errstate(divide="ignore"):
            averaged = -np.logaddexp.reduce(np.log(chances) - losses, axis=1)
        return np.column_stack([super().charge(chances, losses), averaged])


class _Averager(Player):
    """The fallback earns its weight by its lottery's loss. So it takes over only where the sampler
    is worse than hedged-leaders, and otherwise this learner is the Bayes average."""

    room = math.inf

    def __init__(self, particles: Particles, fallback: _Fallback) -> None:
        self.particles = particles
        self.fallback = fallback
        self.lead = 0.0  # the sampler's over the lottery, which is the log of its odds

    def predict(self) -> Mixture:
        sample, lottery = self.particles, self.fallback.predict()
        ours = np.exp(sample.log_weights - np.logaddexp(0, -self.lead))
        chances = np.append(ours, lottery.probabilities * np.exp(-np.logaddexp(0, self.lead)))
        pairs = zip(sample.stack.arrays(), lottery.stack.arrays(), strict=True)
        weights, *shapes = map(np.concatenate, pairs)
        means, variances = (array.reshape(weights.size, -1) for array in shapes)
        return Mixture((chances[:, None] * weights).ravel(), means, variances)

    def update(self, x: Floats) -> None:
        self.play_block(x[None])

    def play_block(self, X: Floats) -> Floats:
        sample = self.particles
        is_opening = sample.t < sample.stack.weights.shape[1]
        rounds = min(sample.due - sample.t, 1 + MAX_BLOCK // sample.stack.weights.size)
        drawn, theirs = self.fallback.play_block(X[: 1 if is_opening else rounds]).T
        ours = sample.observe(X[: len(drawn)])
        leads = np.append(self.lead, drawn - ours).cumsum()
        self.lead = 0.0 if is_opening else leads[-1]
        ours += np.logaddexp(0, -leads[:-1])  # less the log of each one's weight
        return -np.logaddexp(-ours, -theirs - np.logaddexp(0, leads[:-1]))
