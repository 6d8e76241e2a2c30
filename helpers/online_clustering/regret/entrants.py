"""From whatever a user passes as learners to learners with names."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..catalogue import ALL_LEARNERS, BUILT_IN
from ..checks import InputError, one_of, whole
from ..game import Game, Learner, Player
from ..learners.adapters import ForeignLearner
from ..objectives import MAX_K
from ..results.records import with_room


@dataclass(frozen=True)
class WithRoom(Learner):
    """Let a learner name more centres or components than the comparator, which keeps k.

    Its regret can then fall below 0 without limit, so tables and legends mark it.

    Parameters
    ----------
    learner
        Any learner, as in `compare`. It plays the same opening of k rounds as the others.
    size
        The most that it may name, which is the k that it is told.

    Examples
    --------
    >>> import online_clustering as oc
    >>> oc.play(oc.WithRoom("ftl", 2), [0, 2, 0, 2], oc.KMeansLoss(k=1))
    array([0., 4., 0., 0.])
    """

    learner: Any
    size: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", whole("size", self.size, most=MAX_K))
        if isinstance(as_learner(self.learner), WithRoom):  # a misspelt name is refused here too
            raise InputError(f"{name_of(self.learner)} has its own room: use WithRoom once")

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        if self.size < game.k:
            raise InputError(f"room for {self.size} is less than the comparator's k = {game.k}")
        roomy = replace(game, loss=replace(game.loss, k=self.size))  # type: ignore[type-var]
        player = as_learner(self.learner).start(roomy, rng)
        if player.room:
            raise InputError(f"{name_of(self.learner)} brings its own room: leave out WithRoom")
        player.room = self.size
        return player


def as_learner(thing: Any) -> Learner:
    if isinstance(thing, str):
        return ALL_LEARNERS[one_of("learner", thing, ALL_LEARNERS)]()
    if type(thing) in BUILT_IN or isinstance(thing, WithRoom):
        return thing
    return thing() if isinstance(thing, type) and thing in BUILT_IN else ForeignLearner(thing)


def without_room(learner: Learner) -> Learner:
    return as_learner(learner.learner) if isinstance(learner, WithRoom) else learner


def name_of(thing: Any) -> str:
    if isinstance(thing, WithRoom):
        return with_room(name_of(thing.learner), thing.size)
    return thing if isinstance(thing, str) else getattr(thing, "__name__", type(thing).__name__)


def configuration(learner: Learner) -> str | None:
    """Only a built-in learner's fields are known to say all that its run depends on."""
    if isinstance(learner, WithRoom):
        inner = configuration(without_room(learner))
        return inner and f"WithRoom({inner}, {learner.size})"
    # The usual effort goes unsaid, so that saved results know FTL by the same text as before.
    fields = [field for field in vars(learner).items() if field != ("effort", 1)]
    given = (f"{name}={value!r}" for name, value in fields if value is not None)
    return f"{type(learner).__name__}({', '.join(given)})" if type(learner) in BUILT_IN else None


def by_name(learners: Any) -> dict[str, Learner]:
    if isinstance(learners, Mapping):
        pairs = [(str(name), learner) for name, learner in learners.items()]
    else:
        listed = learners if isinstance(learners, list | tuple) else [learners]
        pairs = [(name_of(learner), learner) for learner in listed]
    if not pairs:
        raise InputError("give at least one learner")
    if (commonest := Counter(name for name, _ in pairs).most_common(1)[0])[1] > 1:
        raise InputError(f'the name {commonest[0]!r} is there twice: pass {{"name": learner, ...}}')
    return {name: as_learner(learner) for name, learner in pairs}
