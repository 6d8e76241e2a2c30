"""From whatever a user passes as data to a source and a game."""

import inspect
import os
import traceback
import warnings
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from ..adversaries import ForeignAdversary
from ..afresh import afresh
from ..catalogue import SOURCES, named
from ..checks import MAX_VALUES, InputError
from ..files import PACKAGE
from ..game import Game, Loss, Source
from ..learners.adapters import ForeignLearner
from ..models import as_box
from ..numerics.spectra import UNRESOLVED
from ..objectives import KMeansLoss
from ..reading import Table, as_table, kmeans_warnings
from ..streams import ForeignStream, Rows, Shuffled

READING = "To set options for reading, pass oc.read(data, ...) as the data."


class Setup(NamedTuple):
    source: Source
    game: Game
    notes: list[str]


def is_file(data: object) -> bool:
    """A stream's name wins over a file's. Anything else with no sign of a path is a misspelling."""
    if not isinstance(data, str):
        return isinstance(data, os.PathLike)
    is_named = data.lower() in map(str.lower, SOURCES)
    return not is_named and (os.path.exists(data) or any(sign in data for sign in "./\\"))


def set_up(data: Any, loss: Loss, horizon: int | None, order: str | None) -> Setup:
    if not isinstance(loss, Loss):
        raise InputError(
            f"the loss must be oc.KMeansLoss(k) or oc.MixtureLoss(k), not {loss!r:.60}"
        )
    data = as_data(data)
    notes = []
    if isinstance(data, Table):
        notes.append(str(data))
        if isinstance(loss, KMeansLoss):
            notes += [warn(note) for note in kmeans_warnings(data)]
        data = Rows(data.name, np.ascontiguousarray(data.points))
    source: Source = data
    if order is not None:
        source = source.in_order(order)
    box = as_box(source.box)
    horizon = source.checked_horizon(horizon)
    if horizon * loss.k > MAX_VALUES:
        raise InputError(f"the horizon times k is beyond the limit of {MAX_VALUES:,}: lower either")
    game = Game(loss.on(box, source), box, horizon)
    return Setup(source, game, notes + ([] if game.loss.resolves(box) else [warn(UNRESOLVED)]))


def warn(note: str) -> str:
    """Warn at the user's own line, and return the note for the result to keep."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    ours = takewhile(lambda frame: frame.f_code.co_filename.startswith(str(PACKAGE)), frames)
    warnings.warn(note, stacklevel=1 + len(list(ours)))
    return note


def warn_if_idle(name: str, opening_rounds: int, game: Game) -> list[str]:
    idle = opening_rounds - game.k
    own = game.horizon - game.k
    if 2 * idle <= own or idle <= 0:
        return []
    note = f"{name} had no model in {idle:,} of its {own:,} rounds, and was charged the opening."
    return [warn(f"{note} Its regret says little: see why `predict` gave None, or play longer.")]


def as_data(data: Any) -> Source | Table:
    if isinstance(data, str) and not is_file(data):
        return named(data)
    if isinstance(data, Iterator) and not hasattr(data, "read"):
        raise InputError("the data must be known in full, for hindsight: pass list(data)")
    if isinstance(data, type):
        data = afresh(data)()
    if isinstance(data, Source | Table):
        return data
    if callable(getattr(data, "send", None)):
        return ForeignAdversary(data)
    is_frame = hasattr(data, "shape")  # which has a method `sample` too
    if not is_frame and (hasattr(data, "draw") or hasattr(data, "sample")):
        return ForeignStream(data)
    try:
        table = as_table(data)
    except InputError as error:
        error.add_note(READING)
        raise
    if table.left_out or table.warnings:
        warn(f"{table}\n{READING}")
    return table


def users_part(party: object) -> Any:
    """The user's own object behind a learner or a source. None for ours, and for anything else."""
    if isinstance(party, Shuffled):
        return users_part(party.stream)
    if isinstance(party, ForeignLearner | ForeignStream | ForeignAdversary):
        return party.thing
    is_ours = type(party).__module__.startswith("online_clustering.")
    return party if isinstance(party, Source) and not is_ours else None
