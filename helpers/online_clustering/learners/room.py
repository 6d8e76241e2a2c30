"""A learner with *room*: it may name more clusters than the comparator's k."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from ..catalogue import LearnerLike, as_learner
from ..checks import InputError, whole
from ..game import Game, Learner, Player
from ..objectives import MAX_K


@dataclass(frozen=True)
class WithRoom(Learner):
    """Let a learner name more centres or components than the comparator, which keeps k.

    Its regret can then fall below 0 without limit, so tables and legends mark it.

    Parameters
    ----------
    learner
        Any learner, as in `compare`. It plays the same opening of k rounds as the others.
    size
        The most clusters that it may name. It is told this number as its k.

    Examples
    --------
    >>> import online_clustering as oc
    >>> oc.play(oc.WithRoom("ftl", 2), [0, 2, 0, 2], oc.KMeansLoss(k=1))
    array([0., 4., 0., 0.])
    """

    learner: LearnerLike
    size: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", whole("size", self.size, most=MAX_K))
        as_learner(self.learner)  # which refuses a misspelt name
        if isinstance(self.learner, WithRoom):
            raise InputError("this learner has its own room already: use WithRoom once")

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        if self.size < game.k:
            raise InputError(f"room for {self.size} is less than the comparator's k = {game.k}")
        loss = copy.copy(game.loss)  # `replace` would forget what the loss has measured on the data
        object.__setattr__(loss, "k", self.size)
        player = as_learner(self.learner).start(replace(game, loss=loss), rng)
        if player.room:
            raise InputError("this learner brings its own room: leave out WithRoom")
        player.room = self.size
        return player
