"""Checks what a user passes as data, learners, seeds and rounds, and brings each into one form."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import IO, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from ..adversaries import ForeignAdversary
from ..afresh import afresh
from ..catalogue import BUILT_IN, SOURCES, LearnerLike, as_learner, named
from ..checks import InputError, warn, whole
from ..game import Game, Learner, Loss, Source
from ..learners.adapters import ForeignLearner
from ..learners.room import WithRoom
from ..models import Box, as_box
from ..numerics.spectra import UNRESOLVED
from ..objectives import KMeansLoss
from ..reading import Table, as_table, kmeans_warnings
from ..results.records import with_room
from ..streams import ForeignStream, Rows, Shuffled

MAX_SEEDS = 10_000
READING = "To set options for reading, pass oc.read(data, ...) as the data."


class HasBox(Protocol):
    """A user's stream, which also has `draw` or `sample`, or adversary, which has `send`."""

    @property
    def box(self) -> Box | Sequence[ArrayLike]: ...


DataLike = str | os.PathLike[str] | IO | ArrayLike | Table | Source | HasBox | type
Learners = LearnerLike | Sequence[LearnerLike] | Mapping[str, LearnerLike]


def is_file(data: object) -> bool:
    """Whether `data` means a file. A stream's name wins over a file of the same name, and other
    text that neither exists nor looks like a path counts as a misspelt name."""
    if not isinstance(data, str):
        return isinstance(data, os.PathLike)
    is_named = data.lower() in map(str.lower, SOURCES)
    return not is_named and (os.path.exists(data) or any(sign in data for sign in "./\\"))


def set_up(
    data: DataLike, loss: Loss, horizon: int | None, order: str | None
) -> tuple[Source, Game, list[str]]:
    """The source of the points, the game, and the notes that a result should keep."""
    if not isinstance(loss, Loss):
        raise InputError(
            f"the loss must be oc.KMeansLoss(k) or oc.MixtureLoss(k), not {loss!r:.60}"
        )
    source = as_data(data)
    notes = []
    if isinstance(source, Table):
        notes.append(str(source))
        if isinstance(loss, KMeansLoss):
            notes += [warn(note) for note in kmeans_warnings(source)]
        source = Rows(source.name, np.ascontiguousarray(source.points))
    if order is not None:
        source = source.in_order(order)
    box = as_box(source.box)
    horizon = source.checked_horizon(horizon)
    game = Game(loss.on(box, source), box, horizon)
    return source, game, notes + ([] if game.loss.resolves(box) else [warn(UNRESOLVED)])


def warn_if_idle(name: str, opening_rounds: int, game: Game) -> list[str]:
    """Warn if a learner named no model in most rounds, and return the warning as a note."""
    idle = opening_rounds - game.k
    own = game.horizon - game.k
    if 2 * idle <= own or idle <= 0:
        return []
    note = f"{name} had no model in {idle:,} of its {own:,} rounds, and was charged the opening."
    return [warn(f"{note} Its regret says little: see why `predict` gave None, or play longer.")]


def as_data(data: DataLike) -> Source | Table:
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


def by_name(learners: Learners) -> dict[str, Learner]:
    if isinstance(learners, Mapping):
        pairs = [(str(name), learner) for name, learner in learners.items()]
    else:
        is_many = isinstance(learners, Sequence) and not isinstance(learners, str)
        listed = cast(Sequence[LearnerLike], learners if is_many else [learners])
        pairs = [(name_of(learner), learner) for learner in listed]
    if not pairs:
        raise InputError("give at least one learner")
    if (commonest := Counter(name for name, _ in pairs).most_common(1)[0])[1] > 1:
        raise InputError(f'the name {commonest[0]!r} is there twice: pass {{"name": learner, ...}}')
    return {name: x if isinstance(x, WithRoom) else as_learner(x) for name, x in pairs}


def name_of(thing: object) -> str:
    if isinstance(thing, WithRoom):
        return with_room(name_of(thing.learner), thing.size)
    return thing if isinstance(thing, str) else getattr(thing, "__name__", type(thing).__name__)


def configuration(learner: Learner) -> str | None:
    """Text that says all that a built-in learner's run depends on. A user's learner has none."""
    if isinstance(learner, WithRoom):
        inner = configuration(as_learner(learner.learner))
        return inner and f"WithRoom({inner}, {learner.size})"
    # The usual effort goes unsaid, so that saved results know FTL by the same text as before.
    fields = [field for field in vars(learner).items() if field != ("effort", 1)]
    given = (f"{name}={value!r}" for name, value in fields if value is not None)
    return f"{type(learner).__name__}({', '.join(given)})" if type(learner) in BUILT_IN else None


def users_part(party: object) -> object:
    """The user's own object behind a learner or a source, or None if there is no such object."""
    if isinstance(party, Shuffled):
        return users_part(party.stream)
    if isinstance(party, WithRoom):
        return users_part(as_learner(party.learner))
    if isinstance(party, ForeignLearner | ForeignStream | ForeignAdversary):
        return party.thing
    is_ours = type(party).__module__.startswith("online_clustering.")
    return party if isinstance(party, Source) and not is_ours else None


def checked_seeds(seeds: int | Iterable[int]) -> list[int]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        seeds = range(whole("seeds", seeds))
    listed = [whole("a seed", seed, least=0) for seed in islice(seeds, MAX_SEEDS + 1)]
    if not 0 < len(listed) <= MAX_SEEDS or len(set(listed)) < len(listed):
        raise InputError(f"give from 1 to {MAX_SEEDS:,} seeds, and none twice")
    return listed


def checked_rounds(rounds: Iterable[int] | str, first: int, horizon: int) -> list[int]:
    if isinstance(rounds, str) or not isinstance(rounds, Iterable):
        raise InputError(f"rounds must be a list of rounds, such as [{rounds}]")
    kept = set()
    for t in rounds:  # one by one, so that a huge range fails at once
        if whole("a round", t, first) > horizon:
            raise InputError(f"round {t:,} is beyond the horizon {horizon:,}")
        kept.add(int(t))
    return sorted(kept)
