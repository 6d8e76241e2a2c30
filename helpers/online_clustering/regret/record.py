"""One run or one search alone: `play`, `record` and `best_fit`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy  # which loads its slow `optimize` only on use

from ..catalogue import LearnerLike
from ..checks import MAX_VALUES, Floats, InputError, Ints, checked_effort, one_of
from ..game import Game, Loss
from ..models import Clustering, Model
from ..results.rounds import log_rounds
from ..seeds import generators, same_arithmetic
from . import inputs
from .comparator import best_fits
from .harness import playing
from .inputs import DataLike
from .prefix import measured_rounds, rivals
from .progress import progress


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """One run in full, as `record` makes it.

    Attributes
    ----------
    points
        The points, as (T, d).
    losses
        What the learner paid for each.
    rounds
        The rounds at which a model was kept.
    models
        What the learner named after seeing that many points.
    player
        The copy of your object that played, with whatever it has logged.
    game
        The loss, box and horizon.
    seed
        The run's seed.

    Examples
    --------
    >>> import online_clustering as oc
    >>> oc.record("ftl", [0, 2, 4], oc.KMeansLoss(k=1))
    <Recording of 3 rounds: k-means, k = 1, total loss 13, 3 models kept>
    """

    points: Floats
    losses: Floats
    rounds: Ints
    models: list[Model]
    player: Any
    game: Game
    seed: int

    def to_frame(self) -> pd.DataFrame:
        """Where the learner lost, and how much it changed its clusters, with a row for each round.

        `loss` is what it paid in round `t`, and `best_fit_loss` is what the best model found for
        all the points pays there. Their difference adds up to the final regret.

        `changed` counts the points that the model kept at `t` puts in another cluster than the
        model kept before it did, among those which that one had seen. Clusters are paired so that
        this count is least, so their numbering does not matter. With `rounds="all"` its sum is the
        *recourse*. A lottery counts as its likeliest member. The count is NaN in the opening, and
        where there are no two models to compare. It takes time of the order of T x the models kept.

        >>> import online_clustering as oc
        >>> run = oc.record("ftl", [0, 2, 3, 20], oc.KMeansLoss(k=2), rounds="all")
        >>> run.to_frame().changed.tolist()
        [nan, nan, 0.0, 1.0]
        """
        fits = [_search(self.points, self.game, self.seed, effort=1)]
        fits += rivals(self.models[-1], self.game.k) if self.models else []
        best = min((fit.loss(self.points) for fit in fits), key=np.sum)
        changed = np.full(len(self.points), np.nan)
        before = None
        with progress(len(self.models)) as tick:
            for t, model in zip(self.rounds.tolist(), self.models, strict=True):
                after = _labels(model, self.points[:t]) if t >= self.game.k else None
                if before is not None and after is not None:
                    changed[t - 1] = _changes(before, after[: len(before)])
                before = after
                tick(1)
        columns = {"loss": self.losses, "best_fit_loss": best, "changed": changed}
        return pd.DataFrame({"t": np.arange(1, len(best) + 1)} | columns)

    def __repr__(self) -> str:
        return (
            f"<Recording of {len(self.losses):,} rounds: {self.game.loss.title}, k = {self.game.k},"
            f" total loss {self.losses.sum():,.6g}, {len(self.models):,} models kept>"
        )


def _labels(model: Model, points: Floats) -> Ints | None:
    """The clusters are sorted by place, so that their order cannot decide a tie."""
    for member, _ in model.likeliest(1):
        return member.take(np.lexsort(member.locations.T)).labels(points).astype(np.int64)
    return None


def _changes(before: Ints, after: Ints) -> int:
    """The fewest points that change cluster, over all ways to pair old clusters with new ones."""
    size = 1 + max(before.max(), after.max())
    shared = np.bincount(before * size + after, minlength=size**2).reshape(size, size)
    return len(before) - shared[scipy.optimize.linear_sum_assignment(shared, maximize=True)].sum()


def play(
    learner: LearnerLike,
    data: DataLike,
    loss: Loss,
    *,
    horizon: int | None = None,
    seed: int = 0,
    order: str | None = None,
) -> Floats:
    """The learner's loss in each round of the run that `compare` makes under `seed`.

    `learner`, `data`, `loss`, `horizon` and `order` are as in `compare`. No comparator runs.

    >>> import online_clustering as oc
    >>> oc.play("ftl", [0, 2, 4], oc.KMeansLoss(k=1))
    array([0., 4., 9.])
    """
    return record(learner, data, loss, horizon=horizon, seed=seed, order=order, rounds=[]).losses


def record(
    learner: LearnerLike,
    data: DataLike,
    loss: Loss,
    *,
    horizon: int | None = None,
    seed: int = 0,
    order: str | None = None,
    rounds: Iterable[int] | Literal["all"] | None = None,
) -> Recording:
    """Like `play`, but also keeps the points, the player, and its models at `rounds`.

    `rounds` is a list, "all", or None for ten rounds a decade.
    `learner`, `data`, `loss`, `horizon`, `seed` and `order` are as in `play`.

    >>> import online_clustering as oc
    >>> oc.record("ftl", [0, 2, 4], oc.KMeansLoss(k=1), rounds=[2]).models
    [Centres(centres=array([[1.]]))]
    """
    source, game, _ = inputs.set_up(data, loss, horizon, order)
    [(name, ready)] = inputs.by_name([learner]).items()
    horizon = game.horizon
    if isinstance(rounds, str) and one_of("rounds", rounds, ["all"]):
        if horizon * game.k * game.d > MAX_VALUES:
            raise InputError(f"the models are beyond {MAX_VALUES:,} values: keep fewer")
        rounds = range(1, horizon + 1)
    kept = inputs.checked_rounds(log_rounds(horizon) if rounds is None else rounds, 0, horizon)
    models = []
    with progress(horizon) as tick, playing(name, ready, source, game, seed, tick) as match:
        for t in kept:
            match.advance(t)
            models.append(match.model)
        match.advance(horizon)
    inputs.warn_if_idle(name, match.opening_rounds, game)
    player = getattr(match.player, "wrapped", match.player)
    return Recording(
        match.points, match.losses, np.array(kept, np.int64), models, player, game, seed
    )


def best_fit(data: DataLike, loss: Loss, *, seed: int = 0, effort: float = 1) -> Clustering:
    """The best model in hindsight that the comparator's own search finds for all of `data`.

    `loss` and `effort` are as in `compare`, and `seed` is that of the data and of the search.

    >>> import online_clustering as oc
    >>> oc.best_fit([0, 2, 4], oc.KMeansLoss(k=1))
    Centres(centres=array([[2.]]))
    """
    source, game, _ = inputs.set_up(data, loss, None, None)
    effort = checked_effort(effort)
    if source.is_adaptive:
        raise InputError("an adversary has no points of its own: fit those of a recording")
    return _search(source.supply(game.horizon, seed).points, game, seed, effort)


def _search(points: Floats, game: Game, seed: int, effort: float) -> Clustering:
    rng = generators(seed).comparator
    with same_arithmetic(), progress(game.horizon) as tick:
        return best_fits(points, game, rng, measured_rounds(points), effort, tick).model
