"""What surrounds a match: a repeatable setting, a trial of users' code, and a stopwatch."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TypeVar

import numpy as np
from numba.core import event
from numpy.typing import ArrayLike

from ..checks import Floats, InputError
from ..game import Game, Learner, Match, Player, Source, Tick
from ..models import Model
from ..seeds import same_arithmetic, seeded_globals
from .inputs import users_part

T = TypeVar("T")

TRIAL_ROUNDS = 20  # after the k opening rounds


@contextmanager
def playing(
    name: str, learner: Learner, source: Source, game: Game, seed: int, tick: Tick = float
) -> Iterator[Match]:
    """A match that goes the same way wherever and whenever it is played. An error within it is
    told the learner's name, the round and the seed."""
    match = None
    try:
        with nullcontext() if users_part(learner) is None else seeded_globals(seed):
            match = Match(learner, source, game, seed, tick)
            with same_arithmetic():  # only now, since starting may load a library with threads
                yield match
    except Exception as error:
        where = f"learner {name!r}" + (f", round {match.t + 1}" if match else "")
        if match and isinstance(error, InputError):
            error.args = (f"{where}: {error}",)
        error.add_note(f"It was raised in the game of {where}, under seed {seed}.")
        raise


def trial_loss(name: str, learner: Learner, source: Source, game: Game) -> str | None:
    """The loss in a short run under seed 0, if the learner or the source is a user's own code.

    `Result.merge` recognises such code by this loss. The run is made twice, and a user's learner
    that does not repeat it is refused, because it keeps state that would leak between runs.
    """
    if users_part(learner) is None and users_part(source) is None:
        return None
    paid = []
    for _ in range(2):
        with playing(name, learner, source, game, seed=0) as match:
            match.advance(min(game.k + TRIAL_ROUNDS, game.horizon))
        paid.append(match.losses.sum())
    if np.isclose(paid[0], paid[1], rtol=1e-6, atol=0):
        return f"{paid[0]:.6g}"
    if users_part(learner) is None:
        return None
    data = "" if users_part(source) is None else f", or else {source.name},"
    raise InputError(
        f"learner {name!r}{data} played differently twice under one seed. Keep its state in "
        "the object, not in a file or a library, and draw random numbers from the rng given"
    )


@contextmanager
def timing(match: Match) -> Iterator["Stopwatch"]:
    match.player = stopwatch = Stopwatch(match.player)
    with event.install_listener("numba:compiler_lock", stopwatch):
        yield stopwatch


class Stopwatch(Player, event.Listener):
    """Stands in for a player, and adds up the processor time that its methods take.

    It listens to numba, so as to leave out the time in which numba compiles.
    """

    def __init__(self, player: Player) -> None:
        self.player = player
        self.seconds = 0.0
        self._compiling = 0.0  # the seconds of compiling within the present move
        self._nested: list[float] = []  # when each compilation that is under way began
        # Reading the clock takes time too, which is taken off every move.
        self._reading = float(np.median(np.diff([time.process_time() for _ in range(32)])))

    def predict(self) -> Model | ArrayLike | None:
        return self._time(self.player.predict)

    def update(self, x: Floats) -> None:
        self._time(self.player.update, x)

    def play_block(self, X: Floats) -> Floats:
        return self._time(self.player.play_block, X)

    def _time(self, move: Callable[..., T], *points: Floats) -> T:
        self._compiling = 0.0
        started = time.process_time()
        answer = move(*points)
        self.seconds += time.process_time() - started - self._reading - self._compiling
        return answer

    def on_start(self, _: event.Event) -> None:
        self._nested.append(time.process_time())

    def on_end(self, _: event.Event) -> None:
        if len(self._nested) == 1:
            self._compiling += time.process_time() - self._nested[0]
        del self._nested[-1:]
