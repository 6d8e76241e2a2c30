"""What FTL and its kin share: a tracker of local optima, among which each chooses in its way."""

from abc import abstractmethod

import numpy as np

from ..checks import Floats
from ..game import Game, Player
from ..models import Lottery
from ..search.family import Effort, Family
from ..search.tracker import Block, Tracker

PRIOR_MASS = 1.0  # The conjugate priors of a mixture are worth one point in each component.
LOTTERY_BREADTH = 2  # A lottery needs runners-up, so its pool is so many times as large as FTL's.


def search_for(game: Game, *, prior_mass: float = 0.0, breadth: int = 1) -> tuple[Family, Effort]:
    """The game's family of models, and a learner's effort with `breadth` times the usual pool."""
    family = game.loss.family(game.box, prior_mass)
    return family, family.effort._replace(size=breadth * family.effort.size)


def start_tracker(
    game: Game, rng: np.random.Generator, *, prior_mass: float = 0.0, breadth: int = 1
) -> Tracker:
    family, effort = search_for(game, prior_mass=prior_mass, breadth=breadth)
    return Tracker(family, game.box.origin, rng, effort, game.horizon)


class PoolPlayer(Player):
    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker

    @abstractmethod
    def pay(self, block: Block) -> Floats:
        """The loss in each round of the block, learning from it as the rounds go."""

    def update(self, x: Floats) -> None:
        self.play_block(np.asarray(x)[None])

    def play_block(self, X: Floats) -> Floats:
        return np.concatenate([self.pay(block) for block in self.tracker.observe(X)])

    def lottery(self, probabilities: Floats) -> Lottery:
        (members,) = probabilities.nonzero()
        return Lottery(self.tracker.model(members), probabilities[members])
