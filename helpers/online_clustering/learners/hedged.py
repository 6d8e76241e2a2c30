"""Our own learner: AdaHedge over a pool of local optima that it finds itself."""

import math
from dataclasses import dataclass

import numpy as np

from .._compiled.jit import kernel
from .._compiled.ties import TIE
from .._engine.growing import GrowingTracker
from .._engine.tracker import Block
from .._plumbing.checks import Floats
from ..game import Game, Learner, Player
from ..models import Lottery
from .pool import PRIOR_MASS, PoolPlayer

BREADTH = 2  # a lottery needs the runners-up too, so it tracks this many times as many as FTL
MAX_BLOCK = 2_000  # rounds at once: a block holds every member's loss in every round


@dataclass(frozen=True)
class HedgedLeaders(Learner):
    """A lottery over local optima, with odds exp(-cost so far / temperature). For every loss.

    AdaHedge sets the temperature from the price of hedging so far, so there is nothing to tune: it
    follows a clear leader, and spreads its bets once leaders keep trading places. While its regret
    is high, its pool grows. Mixtures carry FTRL's priors. It is a heuristic: docs/proofs.md
    accounts for its regret, but does not bound it.

    >>> import online_clustering as oc
    >>> learners = ["ftl", oc.HedgedLeaders()]
    >>> result = oc.compare(learners, "three-point", oc.KMeansLoss(2), horizon=1000)
    >>> result.summary().regret.round().tolist()
    [24.0, 4.0]
    """

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        family = game.loss.family(game.box, PRIOR_MASS)
        effort = family.effort._replace(size=BREADTH * family.effort.size)
        return _Hedger(GrowingTracker(family, game.box.origin, rng, effort, game.horizon))


class _Hedger(PoolPlayer):
    tracker: GrowingTracker

    def predict(self) -> Lottery:
        return self.lottery(_chances(self.tracker.members.cost, self.tracker.temperature))

    def play_block(self, X: Floats) -> Floats:
        return super().play_block(X[:MAX_BLOCK])

    def pay(self, block: Block) -> Floats:
        tracker = self.tracker
        # Few tracked members contend at a time, so together they count as two experts.
        experts = 2 + block.costs.shape[1] - len(tracker.pool.cost)
        paid, temperature = _hedge(*block, tracker.temperature, math.log(experts))
        if tracker.atoms.rounds > tracker.family.k:  # the opening is not ours to hedge
            tracker.report(paid, temperature)
        return paid


@kernel
def _chances(costs: Floats, temperature: float) -> Floats:
    """Odds exp(-cost / temperature). At temperature 0, even odds among the cheapest."""
    chances = np.empty(len(costs))
    least = costs.min()
    for m in range(len(costs)):
        if temperature > 0:
            chances[m] = math.exp((least - costs[m]) / temperature)
        else:
            chances[m] = costs[m] <= least * (1 + TIE)
    chances /= chances.sum()
    return chances


@kernel
def _hedge(
    costs: Floats, losses: Floats, temperature: float, log_experts: float
) -> tuple[Floats, float]:
    """The expected loss in each round, and the temperature after the last."""
    paid = np.zeros(len(costs))
    for t in range(len(costs)):
        chances = _chances(costs[t], temperature)
        for m in range(len(chances)):
            paid[t] += chances[m] * losses[t, m]
        # The mix loss is the rise of a soft minimum of the costs, had each member kept its model.
        mix_loss = _soft_min(costs[t] - costs[t].min() + losses[t], temperature)
        mix_loss -= _soft_min(costs[t] - costs[t].min(), temperature)
        temperature += max(paid[t] - mix_loss, 0.0) / log_experts
    return paid, temperature


@kernel
def _soft_min(values: Floats, temperature: float) -> float:
    least = values.min()
    total = 0.0
    if temperature == 0:
        return least
    for value in values:
        total += math.exp((least - value) / temperature)
    return least - temperature * math.log(total)
