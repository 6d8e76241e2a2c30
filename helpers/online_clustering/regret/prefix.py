"""The rounds at which regret is measured, and the points up to each."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..checks import Floats, InputError, Ints, positive, whole
from ..models import Model
from ..search.atoms import Atoms

EVERY_ROUND_UP_TO = 200_000
MAX_EFFORT = 1_000
RIVALS = 2  # members of a lottery that are offered to the comparator


def log_rounds(horizon: int) -> Ints:
    """Ten rounds a decade, and the last."""
    rounds = np.round(10 ** np.arange(0, np.log10(horizon), 0.1)).astype(np.int64)
    return np.union1d(rounds[rounds < horizon], [horizon])


class Past:
    """The points up to some round, with repeats merged for as long as few are distinct."""

    def __init__(self, points: Floats) -> None:
        self._points = points
        self._atoms = Atoms(points.shape[1])
        self.t = 0

    @property
    def is_dense(self) -> bool:
        """Whether regret is measured in every round, so that each jump shows."""
        return self._atoms.few and len(self._points) <= EVERY_ROUND_UP_TO

    @property
    def distinct(self) -> int:
        """The number of distinct points, or all of them once they are no longer few."""
        return self._atoms.n if self._atoms.few else self.t

    def advance(self, t: int) -> None:
        while self._atoms.few and self._atoms.rounds < t:
            self._atoms.add(self._points[self._atoms.rounds])
        self.t = t

    def cost(self, model: Model, k: int) -> float:
        """The least summed loss among the model's likeliest clusterings. A box has none, and one
        with more than k clusters is not open to the comparator."""
        rivals = [member for member, _ in model.likeliest(RIVALS) if len(member.locations) <= k]
        return min(map(self._total, rivals), default=np.inf)

    def _total(self, model: Model) -> float:
        if self._atoms.few:
            return float(self._atoms.counts @ model.loss(self._atoms.points))
        return float(model.loss(self._points[: self.t]).sum())


def rounds_of(points: Floats) -> Ints:
    """Every round if the points are few, and otherwise the log-spaced ones."""
    past = Past(points)
    past.advance(len(points))
    return np.arange(1, len(points) + 1) if past.is_dense else log_rounds(len(points))


class Yardstick(NamedTuple):
    """When regret is measured, and against what."""

    window: int | None = None  # the comparator chooses anew for each block of this many rounds
    rounds: tuple[int, ...] = ()  # checkpoints that the user asked for
    effort: float = 1.0

    def blocks(self, horizon: int) -> list[tuple[int, int]]:
        """The start and end of each. The last may be short."""
        size = self.window or horizon
        return [(start, min(start + size, horizon)) for start in range(0, horizon, size)]

    def checkpoints(self, horizon: int, k: int) -> Ints:
        """Round k is among them because it ends the opening."""
        ends = [end for _, end in self.blocks(horizon)]
        return np.union1d(log_rounds(horizon), [*ends, *self.rounds, min(k, horizon)])


def checked_yardstick(
    horizon: int, window: int | None, rounds: Iterable[int] | None, effort: float
) -> Yardstick:
    if (effort := positive("effort", effort)) > MAX_EFFORT:
        raise InputError(f"effort = {effort:g} is beyond the limit of {MAX_EFFORT:,}")
    return Yardstick(
        None if window is None else min(whole("window", window), horizon),
        () if rounds is None else tuple(checked_rounds(rounds, 1, horizon)),
        effort,
    )


def checked_rounds(rounds: Iterable[int], first: int, horizon: int) -> list[int]:
    if isinstance(rounds, str) or not isinstance(rounds, Iterable):
        raise InputError(f"rounds must be a list of rounds, such as [{rounds}]")
    kept = set()
    for t in rounds:  # one by one, so that a huge range fails at once
        if whole("a round", t, first) > horizon:
            raise InputError(f"round {t:,} is beyond the horizon {horizon:,}")
        kept.add(int(t))
    return sorted(kept)
