"""k-means on a line with proved low regret: AdaHedge over every choice of k points of a grid."""

import math
from dataclasses import dataclass

import numpy as np

from .._compiled import paths
from .._plumbing.checks import Floats, InputError
from ..game import Game, Learner, Player
from ..models import Centres, Lottery
from ..objectives import KMeansLoss

FINENESS = 4  # grid points per T^(1/4): rounding to the grid then costs at most L^2 sqrt(T) / 64
MAX_PAIRS = 500_000  # k M^2, which bounds the lottery's length and the steps in a round
MAX_WORK = 1e11  # k M^2 T: some minutes on a stream


@dataclass(frozen=True)
class LineHedge(Learner):
    """Exact AdaHedge over all k-subsets of M = k + ceil(4 T^(1/4)) evenly spaced points.

    For k-means in one dimension. It keeps no points and has nothing to tune. On an interval of
    length L its regret is at most about L^2 sqrt(k T ln M) against any adversary: Theorem 11 of
    docs/proofs.md. A round takes about k M^2 steps; it refuses 5e5 of them, or 1e11 in all.

    >>> import online_clustering as oc
    >>> result = oc.compare(["ftl", oc.LineHedge()], "three-point", oc.KMeansLoss(2), horizon=1000)
    >>> result.summary().regret.round().tolist()
    [24.0, 5.0]
    """

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        game.require(KMeansLoss, "line-hedge")
        if game.d > 1:
            raise InputError(
                f"line-hedge is for points on a line, but these have {game.d} columns: "
                "choose one column, or use hedged-leaders"
            )
        size = game.k + math.ceil(FINENESS * game.horizon**0.25)
        pairs = game.k * size**2
        if pairs > MAX_PAIRS or pairs * game.horizon > MAX_WORK:
            raise InputError(
                f"line-hedge would take {pairs:,} steps in each of {game.horizon:,} rounds, but "
                f"allows {MAX_PAIRS:,} a round and {MAX_WORK:.0e} in all: lower k or the horizon"
            )
        return _PathHedger(game, size)


class _PathHedger(Player):
    """Works on the unit interval, so that neither the box's offset nor its scale costs a digit."""

    def __init__(self, game: Game, size: int) -> None:
        self.lower = float(game.box.lower[0])
        self.length = float(game.box.sides[0])
        self.nodes = np.r_[-np.inf, np.linspace(0, 1, size), np.inf]
        self.log_experts = math.log(math.comb(size, game.k))
        self.costs = np.zeros((size + 2, size + 2))
        self.chances = np.zeros((game.k + 1, size + 2, size + 2))
        self.gap = 0.0  # AdaHedge's summed mixability gap
        self.soft_min = paths.weigh(self.costs, 1.0, self.chances)  # even odds, at any temperature

    def predict(self) -> Lottery:
        subsets, probabilities = paths.decompose(self.chances)
        centres = self.lower + self.length * self.nodes[subsets, None]
        return Lottery(Centres(centres), probabilities / probabilities.sum())

    def update(self, x: Floats) -> None:
        self.play_block(x[None])

    def play_block(self, X: Floats) -> Floats:
        places = (X[:, 0] - self.lower) / (self.length or 1.0)
        return self.length**2 * np.array([self._pay(place) for place in places])

    def _pay(self, x: float) -> float:
        paid = paths.charge(self.nodes, x, self.chances, self.costs)
        # Only round 1 has temperature 0. Its mix loss is that of a subset with the nearest node.
        mix_loss = self._weigh() - self.soft_min if self.gap else abs(self.nodes - x).min() ** 2
        self.gap += max(paid - mix_loss, 0.0)
        self.soft_min = self._weigh()
        return paid

    def _weigh(self) -> float:
        return paths.weigh(self.costs, self.gap / self.log_experts, self.chances)
