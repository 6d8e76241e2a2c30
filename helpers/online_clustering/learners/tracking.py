"""What the leader-following learners share: a tracker, and a rule for choosing among its pool."""

from abc import abstractmethod

import numpy as np

from ..checks import Floats
from ..game import Game, Player
from ..models import Lottery
from ..search.tracker import Block, Tracker

PRIOR_MASS = 1.0  # the conjugate priors are worth one point in each component


def start_tracker(
    game: Game, rng: np.random.Generator, *, prior_mass: float = 0.0, breadth: int = 1
) -> Tracker:
    family = game.loss.family(game.box, prior_mass)
    effort = family.effort._replace(size=breadth * family.effort.size)
    return Tracker(family, game.box.origin, rng, effort, game.horizon)


class PoolPlayer(Player):
    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker

    @abstractmethod
    def pay(self, block: Block) -> Floats:
        """The loss in each round of the block, learning from it as the rounds go."""

    def update(self, x: Floats) -> None:
        self.play_block(x[None])

    def play_block(self, X: Floats) -> Floats:
        return np.concatenate([self.pay(block) for block in self.tracker.observe(X)])

    def lottery(self, probabilities: Floats) -> Lottery:
        (members,) = probabilities.nonzero()
        return Lottery(self.tracker.model(members), probabilities[members])
