"""Follow the Leader, and its regularised and perturbed kin."""

import math
from dataclasses import dataclass

import numpy as np

from ..checks import Floats, checked_effort, positive, whole
from ..game import Game, Learner, Player
from ..models import Centres, Clustering, Lottery
from ..numerics.distances import squared_distances
from ..search.summary import SummaryTracker, checked_limits
from ..search.tracker import Block, Tracker
from .tracking import LOTTERY_BREADTH, PRIOR_MASS, PoolPlayer, start_tracker

MAX_VOTERS = 100_000  # Each of them draws a new weight for every point at every refit.


@dataclass(frozen=True, kw_only=True)  # Otherwise FTL(3) would pass for k = 3.
class FTL(Learner):
    """Follow the Leader: play the best model of the points so far. For both losses.

    It tracks a few local optima and plays the cheapest. For mixtures on eight columns or more, it
    also searches the past thoroughly ten times a decade. `plain.py` has the plain definition.
    Like every learner, it takes k from the loss.

    Parameters
    ----------
    memory
        Keep at most this many weighted points, by merging near ones. None keeps every point.
    half_life
        The rounds in which a point's weight halves. None forgets nothing.
    effort
        How hard it searches for the leader, as a multiple of its usual restarts, up to 1,000.

    Examples
    --------
    >>> import online_clustering as oc
    >>> oc.play(oc.FTL(), [0, 2, 4], oc.KMeansLoss(k=1))
    array([0., 4., 9.])
    >>> oc.play(oc.FTL(memory=1, half_life=1), [0, 3, 4], oc.KMeansLoss(k=1))
    array([0., 9., 4.])
    """

    memory: int | None = None
    half_life: float | None = None
    effort: float = 1.0

    def __post_init__(self) -> None:
        memory, half_life = checked_limits(self.memory, self.half_life)
        object.__setattr__(self, "memory", memory)
        object.__setattr__(self, "half_life", half_life)
        object.__setattr__(self, "effort", checked_effort(self.effort))

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        family, origin = game.loss.family(game.box), game.box.origin
        effort = family.effort.times(self.effort)
        if self.memory or self.half_life:
            return Follower(
                SummaryTracker(family, origin, rng, effort, self.memory, self.half_life)
            )
        return Follower(Tracker(family, origin, rng, effort, game.horizon))


class Follower(PoolPlayer):
    def predict(self) -> Clustering:
        return self.tracker.model(self.tracker.leader)

    def update(self, x: Floats) -> None:
        self.tracker.update(x)  # The game has worked out the loss itself.

    def pay(self, block: Block) -> Floats:
        return block.leaders_losses


@dataclass(frozen=True)
class FTRL(Learner):
    """Follow the Regularized Leader.

    k-means: each centre is pulled to its last place with the weight `strength` x sqrt(t).
    Mixtures: conjugate priors on weights and variances, worth `strength` points a component.

    >>> import online_clustering as oc
    >>> oc.play(oc.FTRL(strength=10), [0, 2, 2], oc.KMeansLoss(k=1)).round(2)
    array([0.  , 4.  , 3.52])
    """

    strength: float = PRIOR_MASS

    def __post_init__(self) -> None:
        object.__setattr__(self, "strength", positive("strength", self.strength))

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        if game.loss.has_priors:
            return Follower(start_tracker(game, rng, prior_mass=self.strength))
        return _Pulled(start_tracker(game, rng), self.strength)


class _Pulled(Player):
    def __init__(self, tracker: Tracker, strength: float) -> None:
        from scipy.optimize import linear_sum_assignment

        self.tracker = tracker
        self.strength = strength
        self.match = linear_sum_assignment
        self.centres = np.empty(0)

    def predict(self) -> Centres:
        return Centres(self.centres + self.tracker.origin)

    def update(self, x: Floats) -> None:
        self.tracker.update(x)
        pool = self.tracker.pool
        t = self.tracker.points.rounds
        if t <= self.tracker.family.k:  # Nothing has been played yet that could pull.
            self.centres = pool.centres[self.tracker.leader].copy()
            return
        pull = self.strength * math.sqrt(t)
        previous = self.centres
        least = math.inf
        for m in pool.cost.argsort(kind="stable"):
            if pool.cost[m] >= least:
                break
            # A cluster of mass n, tied to a place g away, moves n / (n + pull) of the way from it.
            share = (pool.mass[m] / (pool.mass[m] + pull))[:, None]
            penalties = pull * share * squared_distances(pool.centres[m], previous)
            clusters, places = self.match(penalties)
            if (total := pool.cost[m] + penalties[clusters, places].sum()) < least:
                least = total
                self.centres = previous[places] + share * (pool.centres[m] - previous[places])


@dataclass(frozen=True)
class FTPL(Learner):
    """Follow the Perturbed Leader, as a lottery over `size` voters, up to 100,000. For both losses.

    Each voter weights every point by an Exp(1) draw, and picks the tracked optimum that is cheapest
    under its weights. All weights are redrawn after each refit, at least every 5% of growth in t.

    >>> import online_clustering as oc
    >>> run = oc.record(oc.FTPL(size=8), "three-point", oc.KMeansLoss(k=2), horizon=50)
    >>> (8 * run.models[-1].probabilities % 1 == 0).all().item()
    True
    """

    size: int = 64

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", whole("size", self.size, most=MAX_VOTERS))

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        searching, voting = rng.spawn(2)
        return _Perturbed(
            start_tracker(game, searching, breadth=LOTTERY_BREADTH), self.size, voting
        )


class _Perturbed(PoolPlayer):
    def __init__(self, tracker: Tracker, size: int, rng: np.random.Generator) -> None:
        super().__init__(tracker)
        self.size = size
        self.rng = rng
        self.noise = np.zeros((size, 1))  # (voters, members) the perturbed costs less the true
        tracker.on_refit = self.redraw

    def predict(self) -> Lottery:
        votes = (self.tracker.pool.cost + self.noise).argmin(axis=1)
        return self.lottery(np.bincount(votes) / self.size)

    def pay(self, block: Block) -> Floats:
        paid = np.empty(len(block.losses))
        for t, (costs, losses) in enumerate(zip(block.costs, block.losses, strict=True)):
            paid[t] = losses[(costs + self.noise).argmin(axis=1)].sum() / self.size
            self.noise += (self.rng.standard_exponential((self.size, 1)) - 1) * losses
        return paid

    def redraw(self) -> None:
        tracker, counts = self.tracker, self.tracker.points.weights
        members = tracker.family.model(tracker.pool, np.arange(len(tracker.pool.cost)), 0.0)
        losses = members.loss(tracker.points.X)
        # The Exp(1) weights of a point's n copies add up to a Gamma(n) draw.
        self.noise = np.array([(self.rng.gamma(counts) - counts) @ losses for _ in self.noise])
