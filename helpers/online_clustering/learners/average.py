"""An average of two densities by Bayes' rule. It names far more than k components."""

from dataclasses import dataclass

import numpy as np

from ..checks import Floats, one_of, whole
from ..game import Game, Learner, Player
from ..models import Mixture
from ..objectives import MixtureLoss
from .grid import MAX_BLOCK, SoftBayes
from .hedged import Hedger

MAX_LEAD = 300  # no half's weight is below e^-300, since one that underflowed would void the bound


@dataclass(frozen=True, kw_only=True)  # or BayesAverage(3) would pass for k = 3
class BayesAverage(Learner):
    """Average two densities by Bayes' rule. For mixtures with any kind of covariance.

    One half is the average of the mixtures in the lottery of `HedgedLeaders`. The other learns the
    weights of a grid of fixed Gaussians, by Soft-Bayes. On the points played, the whole pays at
    most ln 2 more than the better half. The grid gives it a bound on every sequence (Theorem 21 of
    paper/proofs.md), whose constants are weak, and which is empty with many columns.

    It names more than k components, which the game calls having room. A negative regret is a gain
    from that room, and not from better learning.

    Parameters
    ----------
    size
        The most Gaussians in the grid. It takes fewer if that makes its bound smaller.
    half
        "grid" or "leaders" plays that half alone, as a control.

    Examples
    --------
    >>> import online_clustering as oc
    >>> control = oc.BayesAverage(size=10, half="grid")
    >>> run = oc.record(control, "three-point", oc.MixtureLoss(2), horizon=100)
    >>> len(run.models[-1].weights)
    10
    """

    size: int = 1024
    half: str = "both"

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", whole("size", self.size))
        object.__setattr__(self, "half", one_of("half", self.half, ["both", "grid", "leaders"]))

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        game.require(MixtureLoss, "bayes-average")
        if self.half == "leaders":
            return _AveragedLeaders(game, rng)
        grid = SoftBayes(game, self.size)
        return grid if self.half == "grid" else _Both(grid, _AveragedLeaders(game, rng), game.k)


class _AveragedLeaders(Hedger):
    """It plays the average of the lottery's densities, which loses no more than the lottery."""

    room = np.inf

    def predict(self) -> Mixture:  # type: ignore[override]
        lottery = super().predict()
        weights, *shapes = lottery.stack.arrays()
        means, variances = (array.reshape(weights.size, *array.shape[2:]) for array in shapes)
        return Mixture((lottery.probabilities[:, None] * weights).ravel(), means, variances)

    def charge(self, chances: Floats, losses: Floats) -> Floats:
        with np.errstate(divide="ignore", under="ignore"):  # a member may have no chance
            return -np.logaddexp.reduce(np.log(chances) - losses, axis=1)


class _Both(Player):
    """It weights each half by the likelihood that it has given the points since the opening."""

    room = np.inf

    def __init__(self, grid: SoftBayes, leaders: _AveragedLeaders, opening_rounds: int) -> None:
        self.grid, self.leaders = grid, leaders
        self.opening_rounds = opening_rounds  # still to come
        self.lead = 0.0  # how much less the grid has lost, which is the log of its odds

    def predict(self) -> Mixture:
        grid, leaders = self.grid.predict(), self.leaders.predict()
        shares = np.exp(_log_shares(self.lead))
        weights = np.append(shares[0] * grid.weights, shares[1] * leaders.weights)
        variances = grid.variances
        if leaders.is_full:
            variances = variances[:, None] * np.eye(variances.shape[1])
        means = np.vstack([grid.means, leaders.means])
        return Mixture(weights, means, np.vstack([variances, leaders.variances]))

    def update(self, x: Floats) -> None:
        self.play_block(x[None])

    def play_block(self, X: Floats) -> Floats:
        leaders = self.leaders.play_block(X[: 1 if self.opening_rounds else MAX_BLOCK])
        grid = self.grid.play_block(X[: len(leaders)])
        leads = np.append(self.lead, leaders - grid).cumsum()
        if self.opening_rounds:
            self.opening_rounds -= 1
        else:
            self.lead = leads[-1]
        return -np.logaddexp(*(_log_shares(leads[:-1]) - [grid, leaders]))


def _log_shares(lead: float | Floats) -> Floats:
    """The logs of the grid's weight and of the leaders', when the grid has this lead."""
    lead = np.clip(lead, -MAX_LEAD, MAX_LEAD)
    return -np.logaddexp(0, [-lead, lead])
