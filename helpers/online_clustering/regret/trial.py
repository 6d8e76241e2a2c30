"""What we can find out about a user's code before it plays: does it repeat, and what is it?"""

import inspect
from functools import partial
from typing import Any

import numpy as np

from ..checks import InputError
from ..game import Learner, Player
from .entrants import name_of, without_room
from .harness import playing
from .inputs import Setup, users_part

ROUNDS = 20  # after the opening
DEPTH = 3  # of the attributes of attributes that count as settings
LONGEST = 20  # a longer list or dict holds data, not settings
PLAIN = int, float, str, type(None), np.number, np.bool_


def try_out(name: str, learner: Learner, setup: Setup) -> dict[str, str]:
    """The knobs that `merge` knows a user's learner by. One that does not repeat is refused.

    It plays twice under seed 0. What differs between the two, such as a time stamp, is no knob.
    """
    first, paid = _play(name, learner, setup)
    second, paid_again = _play(name, learner, setup)
    if not np.isclose(paid, paid_again, rtol=1e-6, atol=0):
        data = "" if users_part(setup.source) is None else f", or else {setup.source.name},"
        raise InputError(
            f"learner {name!r}{data} played differently twice under one seed. Keep its state in "
            "the object, not in a file or a library, and draw random numbers from the rng given"
        )
    knobs = {key: value for key, value in first.items() if second.get(key) == value}
    knobs |= knobs_of(users_part(without_room(learner)))
    return knobs | {"the loss in a short trial": f"{paid:.6g}"}


def _play(name: str, learner: Learner, setup: Setup) -> tuple[dict[str, str], float]:
    source, game, _ = setup
    with playing(name, learner, source, game, seed=0) as match:
        player: Player = getattr(match.player, "wrapped", match.player)
        knobs = {"the class": type(player).__name__} | knobs_of(player)
        match.advance(min(game.k + ROUNDS, game.horizon))
    return knobs, float(match.losses.sum())


def knobs_of(thing: Any, path: str = "") -> dict[str, str]:
    """The numbers and words that an object is set up with, by paths such as `estimator.tol`."""
    if isinstance(thing, PLAIN):
        return {path: str(thing)}
    knobs = {path: name_of(thing)} if path else {}
    if path.count(".") < DEPTH - 1:
        for key, part in _parts(thing).items():
            if isinstance(key, str | int) and not str(key).startswith("__"):
                knobs |= knobs_of(part, f"{path}.{key}" if path else str(key))
    return knobs


def _parts(thing: Any) -> dict[Any, Any]:
    if isinstance(thing, partial):
        return dict(enumerate(thing.args)) | thing.keywords
    if isinstance(thing, list | tuple | dict) and len(thing) <= LONGEST:
        return thing if isinstance(thing, dict) else dict(enumerate(thing))
    if inspect.ismodule(thing) or inspect.isroutine(thing) or inspect.isclass(thing):
        return {}
    on_class = inspect.getmembers_static(type(thing), lambda value: isinstance(value, PLAIN))
    return dict(on_class) | getattr(thing, "__dict__", {})
