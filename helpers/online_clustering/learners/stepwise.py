"""An online EM for Gaussian mixtures, which keeps running averages and no points."""

from dataclasses import dataclass

import numpy as np

from ..checks import Floats, share
from ..game import Game, Learner, Player
from ..models import Mixture
from ..objectives import MixtureLoss


@dataclass(frozen=True)
class StepwiseEM(Learner):
    """Cappé and Moulines' online EM: running averages of the statistics that an M step needs.

    The first k distinct points are the first means. Each starts with the variances of `FTRL`'s
    prior. Point t then takes the share (t + k)^-`decay` of the averages.

    Parameters
    ----------
    decay
        It lies above 0 and at most at 1. At 1 all points weigh the same, so a bad start lingers.
    step
        If given, the share never falls below it, so that the learner forgets.

    Examples
    --------
    >>> import online_clustering as oc
    >>> run = oc.record(oc.StepwiseEM(decay=1), [0, 3, 3], oc.MixtureLoss(1), rounds=[2])
    >>> run.models[0].means
    array([[1.]])
    """

    decay: float = 0.8
    step: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "decay", share("decay", self.decay))
        if self.step is not None:
            object.__setattr__(self, "step", share("step", self.step))

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        return _Averages(self, game.require(MixtureLoss, "stepwise-em"), game)


class _Averages(Player):
    """The averages, held as weights, means and central moments, since raw moments lose digits."""

    def __init__(self, rule: StepwiseEM, loss: MixtureLoss, game: Game) -> None:
        self.rule = rule
        self.loss = loss
        self.origin = game.box.origin
        self.t = 0
        self.is_full = loss.covariance == "full"
        prior = loss.prior_variances(game.box)
        self.first_moments = np.diag(prior) if self.is_full else prior
        self.weights = np.empty(0)
        self.means = np.empty((0, game.d))
        self.moments = np.empty((0, *self.first_moments.shape))
        self.model: Mixture | None = None

    def predict(self) -> Mixture | None:
        return self.model

    def update(self, x: Floats) -> None:
        self.t += 1
        gaps = x - self.origin - self.means
        count = len(self.weights)
        if self.model is None or (count < self.loss.k and gaps.any(axis=1).all()):
            self.weights = np.append(self.weights * count, 1) / (count + 1)
            self.means = np.vstack([self.means, x - self.origin])
            self.moments = np.concatenate([self.moments, [self.first_moments]])
        else:
            self._learn(gaps, self.model.responsibilities(x[None])[0])
        self.model = self.loss.nearest(self.weights, self.means + self.origin, self.moments)

    def _learn(self, gaps: Floats, responsibilities: Floats) -> None:
        step = max((self.t + self.loss.k) ** -self.rule.decay, self.rule.step or 0)
        self.weights = (1 - step) * self.weights + step * responsibilities
        rate = step * responsibilities / np.maximum(self.weights, np.finfo(float).tiny)
        self.means += rate[:, None] * gaps
        squares = gaps[:, None] * gaps[..., None] if self.is_full else gaps**2
        self.moments = ((1 - rate) * (self.moments.T + rate * squares.T)).T
