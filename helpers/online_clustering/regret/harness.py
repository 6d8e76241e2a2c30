"""The units of a sweep. Each depends on its arguments alone, so it can run anywhere."""

import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from typing import Any, TypedDict

import numpy as np
from numba.core import event
from threadpoolctl import ThreadpoolController

from ..checks import Floats, Ints
from ..game import Game, Learner, Match, Player, Source
from ..learners.adapters import ForeignLearner
from ..seeds import generators, seeded_globals
from .comparator import Tick, best_fits
from .entrants import without_room
from .prefix import Past, Yardstick, log_rounds, rounds_of

STOPS = 50  # at least, so that the progress bar moves


class Output(TypedDict, total=False):
    """What a task returns and the cache keeps."""

    points: int  # a checksum
    cached: bool
    # From a learner's run:
    t: Ints
    cumulative_loss: Floats
    own_loss: Floats
    opening_rounds: int
    seconds: float
    # From a comparator's:
    search_loss: Floats
    exact: bool
    distinct: int


def run_learner(
    name: str,
    learner: Learner,
    source: Source,
    game: Game,
    yardstick: Yardstick,
    seed: int,
    tick: Tick,
) -> Output:
    checkpoints = yardstick.checkpoints(game.horizon, game.k)
    stops = np.union1d(checkpoints, np.linspace(1, game.horizon, STOPS, dtype=np.int64))
    sparse = set(checkpoints.tolist())
    own_losses = {0: 0.0}
    timed = _Timed()
    with (
        playing(name, learner, source, game, seed) as match,
        event.install_listener("numba:compiler_lock", timed),
    ):
        timed.player, match.player = match.player, timed
        whole = Past(match.points)
        for start, end in yardstick.blocks(game.horizon):
            block = Past(match.points[start:end]) if yardstick.window else whole
            while (before := match.t) < end:
                t = before + 1 if whole.is_dense else int(stops[stops.searchsorted(before + 1)])
                match.advance(t)
                model = match.model
                whole.advance(t)
                block.advance(t - start)
                if whole.is_dense or t in sparse:
                    own_losses[t] = own_losses[start] + block.cost(model, game.k)
                tick(t - before)
    rounds = np.union1d(rounds_of(match.points), checkpoints)
    output = Output(
        t=rounds,
        cumulative_loss=match.losses.cumsum()[rounds - 1],
        own_loss=np.array([own_losses[t] for t in rounds.tolist()]),
        opening_rounds=match.opening_rounds,
        seconds=max(timed.seconds, 0.0),
        points=zlib.crc32(match.points.data),
    )
    if source.is_adaptive:  # the points belong to this run alone, and so does their comparator
        output |= _compare(match.points, game, yardstick, seed, tick)
    return output


def run_comparator(
    source: Source, game: Game, yardstick: Yardstick, seed: int, tick: Tick
) -> Output:
    return _compare(source.supply(game.horizon, seed).points, game, yardstick, seed, tick)


def _compare(points: Floats, game: Game, yardstick: Yardstick, seed: int, tick: Tick) -> Output:
    rounds = np.union1d(rounds_of(points), yardstick.checkpoints(game.horizon, game.k))
    rng = generators(seed).comparator
    costs = [np.zeros(1)]
    is_exact = True
    with same_arithmetic():
        for start, end in yardstick.blocks(game.horizon):
            wanted = rounds[slice(*rounds.searchsorted([start, end], "right"))] - start
            searched = np.union1d(wanted, log_rounds(end - start))
            found = best_fits(points[start:end], game, rng, searched, yardstick.effort, tick)
            costs.append(costs[-1][-1] + found.costs[searched.searchsorted(wanted)])
            is_exact &= found.is_exact
    past = Past(points)
    past.advance(len(points))
    return Output(
        search_loss=np.concatenate(costs[1:]),
        exact=is_exact,
        distinct=past.distinct,
        points=zlib.crc32(points.data),
    )


@contextmanager
def playing(name: str, learner: Learner, source: Source, game: Game, seed: int) -> Iterator[Match]:
    """A match that goes the same way wherever and whenever it is played."""
    is_foreign = isinstance(without_room(learner), ForeignLearner)
    with seeded_globals(seed) if is_foreign else nullcontext():
        match = Match(name, learner, source, game, seed)  # which may load a library with threads
        with same_arithmetic():
            yield match


@contextmanager
def same_arithmetic() -> Iterator[None]:
    """One thread, as on a worker. A chance that rounds to 0 is no error, whatever the user set."""
    # Finding the libraries' thread pools takes longer than a short run. Only an import can add
    # one, so the last search holds for as long as the number of imported modules is the same.
    pools = _thread_pools(imported=len(sys.modules))
    with pools.limit(limits=1), np.errstate(under="ignore"):
        yield


@lru_cache(1)
def _thread_pools(imported: int) -> ThreadpoolController:
    return ThreadpoolController()


class _Timed(Player, event.Listener):
    """Adds up the processor time in a player's methods, less that in which numba compiles."""

    player: Player

    def __init__(self) -> None:
        self.seconds = 0.0
        self._compiling = 0.0
        self._nested: list[float] = []  # when each compilation that is under way began
        self._reading = float(np.median(np.diff([time.process_time() for _ in range(32)])))

    def predict(self) -> Any:
        return self._time(self.player.predict)

    def update(self, x: Floats) -> None:
        self._time(self.player.update, x)

    def play_block(self, X: Floats) -> Floats:
        if type(self.player).play_block is Player.play_block:
            return super().play_block(X)  # being asked for a short cut costs a learner nothing
        return self._time(self.player.play_block, X)

    def _time(self, move: Callable[..., Any], *points: Floats) -> Any:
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
