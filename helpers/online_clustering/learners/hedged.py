"""Our own learner: AdaHedge over a pool of local optima that it finds itself."""

import math
from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from ..game import Game, Learner, Player
from ..models import Lottery
from ..search.tracker import Block
from .adahedge import chances_of, hedge
from .hedged_pool import GrowingTracker
from .tracking import LOTTERY_BREADTH, PRIOR_MASS, PoolPlayer, search_for

MAX_BLOCK = 2_000  # So many rounds are played at once, as a block holds all members' losses.


@dataclass(frozen=True)
class HedgedLeaders(Learner):
    """A lottery over local optima, with odds exp(-cost so far / temperature). For every loss.

    AdaHedge sets the temperature from the price of hedging so far, so there is nothing to tune: it
    follows a clear leader, and spreads its bets once leaders keep trading places. While its regret
    is high, its pool grows. Mixtures carry FTRL's priors. It is a heuristic: paper/proofs.md
    accounts for its regret, but does not bound it.

    >>> import online_clustering as oc
    >>> learners = ["ftl", oc.HedgedLeaders()]
    >>> result = oc.compare(learners, "three-point", oc.KMeansLoss(2), horizon=1000)
    >>> result.summary().regret.round().tolist()
    [24.0, 4.0]
    """

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        return Hedger(game, rng)


class Hedger(PoolPlayer):
    tracker: GrowingTracker

    def __init__(self, game: Game, rng: np.random.Generator) -> None:
        family, effort = search_for(game, prior_mass=PRIOR_MASS, breadth=LOTTERY_BREADTH)
        if effort.thorough_restarts:  # Thorough searches fill a small pool with similar fits.
            effort = effort._replace(size=2 * effort.size)
        super().__init__(GrowingTracker(family, game.box.origin, rng, effort, game.horizon))

    def predict(self) -> Lottery:
        return self.lottery(chances_of(self.tracker.members.cost, self.tracker.temperature))

    def play_block(self, X: Floats) -> Floats:
        return super().play_block(X[:MAX_BLOCK])

    def pay(self, block: Block) -> Floats:
        tracker, (costs, losses, led) = self.tracker, block
        chances = np.empty(costs.shape)
        # Few tracked members contend at a time, so together they count as two experts.
        experts = 2 + costs.shape[1] - len(tracker.pool.cost)
        temperature = hedge(costs, losses, tracker.temperature, math.log(experts), chances)
        if tracker.points.rounds > tracker.family.k:  # The opening is not ours to hedge.
            tracker.report(np.vecdot(chances, losses), led, temperature)
        return self.charge(chances, losses)

    def charge(self, chances: Floats, losses: Floats) -> Floats:
        return np.vecdot(chances, losses)
