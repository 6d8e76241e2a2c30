"""The points up to some round, and what a model costs on them."""

from typing import Self

import numpy as np

from ..checks import Floats, Ints
from ..models import Clustering, Model
from ..results.rounds import log_rounds
from ..search.points import Points

# While few points are distinct, regret is measured in every round, so that each jump shows.
EVERY_ROUND_UP_TO = 200_000  # the longest game of which that holds
FIRST_ROUNDS = 10_000  # on a stream it holds only so far, since blocks are far quicker to play
RIVALS = 2  # a lottery's likeliest members, which are offered to the comparator


class Prefix:
    """The points up to round `t`, with repeats merged for as long as few are distinct."""

    def __init__(self, points: Floats) -> None:
        self._points = points
        self._merged = Points(points.shape[1])
        self.t = 0

    @property
    def is_dense(self) -> bool:
        """Whether so few points are distinct that regret can be measured in every round."""
        return self._merged.are_few and len(self._points) <= EVERY_ROUND_UP_TO

    @property
    def distinct(self) -> int:
        """The number of distinct points, or all of them once they are no longer few."""
        return self._merged.n if self._merged.are_few else self.t

    def advance(self, t: int) -> Self:
        self._merged.merge_while_few(self._points[self._merged.rounds : t])
        self.t = t
        return self

    def cost(self, model: Model, k: int) -> float:
        """The least total loss among the model's `rivals`, or infinity if it has none."""
        return min(map(self._total, rivals(model, k)), default=np.inf)

    def _total(self, model: Model) -> float:
        if self._merged.are_few:
            return float(self._merged.weights @ model.loss(self._merged.X))
        return float(model.loss(self._points[: self.t]).sum())


def rivals(model: Model, k: int) -> list[Clustering]:
    """A learner's likeliest clusterings, if they have at most k clusters as the comparator's do."""
    return [member for member, _ in model.likeliest(RIVALS) if len(member.locations) <= k]


def measured_rounds(points: Floats) -> Ints:
    """Ten rounds a decade, and all of a stream's first rounds if few points are distinct."""
    first = min(len(points), FIRST_ROUNDS) if Prefix(points).advance(len(points)).is_dense else 0
    return np.union1d(np.arange(1, first + 1), log_rounds(len(points)))
