"""The paper's two multiplicative-weights learners. They play under the k-means loss only."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..checks import Floats, InputError, one_of
from ..game import Game, Learner, Player
from ..models import Centres, Lottery, Model
from ..objectives import KMeansLoss
from .adahedge import chances_of, hedge
from .ftl import Follower
from .tracking import start_tracker

MAX_WORK = 1e10  # horizon^2 x k x d for mwua-ftl; experts x horizon x k x d for grid-mwua
MAX_EXPERTS = 50_000


@dataclass(frozen=True)
class MWUAFTL(Learner):
    """Multiplicative weights over every leader so far, each scored on the whole history.

    The rate is ln T / sqrt T. The work is quadratic, so it refuses T^2 k d above 1e10.

    >>> import online_clustering as oc
    >>> run = oc.record(oc.MWUAFTL(), [0, 2, 4], oc.KMeansLoss(k=1))
    >>> [leader.centres.item() for leader in run.models[-1].models]
    [0.0, 1.0, 2.0]
    """

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        game.require(KMeansLoss, "mwua-ftl")
        if game.horizon**2 * game.k * game.d > MAX_WORK:
            longest = math.isqrt(int(MAX_WORK / game.k / game.d))
            raise InputError(f"mwua-ftl takes quadratic time: here the horizon may be {longest:,}")
        return _PastLeaders(game, Follower(start_tracker(game, rng)))


@dataclass(frozen=True)
class GridMWUA(Learner):
    """Multiplicative weights over all k-subsets of a grid on the box.

    Cells have the side T^(-1/4), so that rounding centres to the grid costs about sqrt T, as
    hedging does. For tiny k x d only: it refuses more than 50,000 subsets, or 1e10 steps in all.

    Parameters
    ----------
    rate
        "fixed" is the paper's, tuned to the horizon and the box. "adahedge" starts as FTL over the
        subsets, and hedges more as following them proves costly.

    Examples
    --------
    >>> import online_clustering as oc
    >>> run = oc.record(oc.GridMWUA(), [0, 1, 4], oc.KMeansLoss(k=1))
    >>> [expert.centres.item() for expert in run.models[-1].models]
    [0.0, 2.0, 4.0]
    """

    rate: str = "fixed"

    def __post_init__(self) -> None:
        object.__setattr__(self, "rate", one_of("rate", self.rate, ["fixed", "adahedge"]))

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        game.require(KMeansLoss, "grid-mwua")
        k, d = game.k, game.d
        side = math.ceil(game.horizon**0.25) + 1
        nodes = side**d if d < 20 else MAX_EXPERTS + 1
        count = math.comb(nodes, min(k, nodes)) if nodes <= MAX_EXPERTS else math.inf
        if count > MAX_EXPERTS or count * game.horizon * k * d > MAX_WORK:
            raise InputError(
                f"grid-mwua is for tiny k x d: k = {k}, d = {d} and T = {game.horizon:,} need over "
                f"{MAX_EXPERTS:,} experts or {MAX_WORK:.0e} steps"
            )
        grid = (
            game.box.lower + np.indices([side] * d).reshape(d, -1).T / (side - 1) * game.box.sides
        )
        experts = grid[list(combinations(range(nodes), min(k, nodes)))]
        if self.rate == "adahedge":
            return _AdaHedge(experts)
        return _Weights(game, experts, min(math.sqrt(8 * math.log(count) / game.horizon), 0.5))


class _Weights(Player):
    """Each expert's weight is the product of 1 - eta x loss, with losses scaled to [0, 1]."""

    def __init__(self, game: Game, experts: Floats, eta: float) -> None:
        self.experts = experts
        self.log_weights = np.zeros(len(experts))
        self.count = len(experts)
        self.rate = eta / (float(game.box.sides @ game.box.sides) or 1.0)

    def predict(self) -> Model:
        log_weights = self.log_weights[: self.count]
        weights = np.exp(log_weights - log_weights.max())
        return Lottery(Centres(self.experts[: self.count]), weights / weights.sum())

    def update(self, x: Floats) -> None:
        losses = Centres(self.experts[: self.count]).loss(x[None])[0]
        self.log_weights[: self.count] += np.log1p(-self.rate * losses)


class _AdaHedge(Player):
    def __init__(self, experts: Floats) -> None:
        self.experts = Centres(experts)
        self.costs = np.zeros(len(experts))
        self.log_experts = math.log(max(len(experts), 2))
        self.temperature = 0.0

    def predict(self) -> Lottery:
        return Lottery(self.experts, chances_of(self.costs, self.temperature))

    def update(self, x: Floats) -> None:
        losses = np.ascontiguousarray(self.experts.loss(x[None]))
        costs, unused = self.costs[None], np.empty_like(losses)
        self.temperature = hedge(costs, losses, self.temperature, self.log_experts, unused)
        self.costs += losses[0]


class _PastLeaders(_Weights):
    def __init__(self, game: Game, follower: Follower) -> None:
        T = game.horizon
        super().__init__(game, np.zeros((T, game.k, game.d)), math.log(T) / math.sqrt(T))
        self.follower = follower
        self.k = game.k
        self.count = 0
        self.history = np.zeros((T, game.d))
        self.t = 0

    def predict(self) -> Model:
        # With room, the game's opening ends before this learner has its first expert.
        return super().predict() if self.count else self.follower.predict()

    def update(self, x: Floats) -> None:
        if self.count:
            super().update(x)
        self.follower.update(x)
        self.history[self.t] = x
        self.t += 1
        if self.t >= self.k:  # FTL has no leader during the opening
            leader = self.follower.predict()
            losses = leader.loss(self.history[: self.t])
            self.experts[self.count] = leader.locations
            self.log_weights[self.count] = np.log1p(-self.rate * losses).sum()
            self.count += 1
