"""One run or one search alone: `play`, `record` and `best_fit`."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..catalogue import LearnerLike
from ..checks import Floats, InputError, Ints
from ..game import Loss
from ..models import Clustering, Model
from ..results.rounds import log_rounds
from ..seeds import generators, same_arithmetic
from . import inputs
from .comparator import best_fits
from .harness import playing
from .inputs import DataLike
from .prefix import measured_rounds
from .progress import progress


@dataclass(frozen=True, eq=False)
class Recording:
    """One run in full.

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

    Examples
    --------
    >>> import online_clustering as oc
    >>> oc.record("ftl", [0, 2, 4], oc.KMeansLoss(k=1)).rounds
    array([1, 2, 3])
    """

    points: Floats
    losses: Floats
    rounds: Ints
    models: list[Model]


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
    rounds: Iterable[int] | None = None,
) -> Recording:
    """Like `play`, but also keeps the points, and the models at `rounds` (log-spaced if None).

    `learner`, `data`, `loss`, `horizon`, `seed` and `order` are as in `play`.

    >>> import online_clustering as oc
    >>> oc.record("ftl", [0, 2, 4], oc.KMeansLoss(k=1), rounds=[2]).models
    [Centres(centres=array([[1.]]))]
    """
    source, game, _ = inputs.set_up(data, loss, horizon, order)
    name, horizon = inputs.name_of(learner), game.horizon
    kept = inputs.checked_rounds(log_rounds(horizon) if rounds is None else rounds, 0, horizon)
    ready = inputs.checked_learner(learner)
    models = []
    with progress(horizon) as tick, playing(name, ready, source, game, seed, tick) as match:
        for t in kept:
            match.advance(t)
            models.append(match.model)
        match.advance(horizon)
    inputs.warn_if_idle(name, match.opening_rounds, game)
    return Recording(match.points, match.losses, np.array(kept, np.int64), models)


def best_fit(data: DataLike, loss: Loss, *, seed: int = 0, effort: float = 1) -> Clustering:
    """The best model in hindsight that the comparator's own search finds for all of `data`.

    `loss` and `effort` are as in `compare`, and `seed` is that of the data and of the search.

    >>> import online_clustering as oc
    >>> oc.best_fit([0, 2, 4], oc.KMeansLoss(k=1))
    Centres(centres=array([[2.]]))
    """
    source, game, _ = inputs.set_up(data, loss, None, None)
    effort = inputs.checked_effort(effort)
    if source.is_adaptive:
        raise InputError("an adversary has no points of its own: fit those of a recording")
    points = source.supply(game.horizon, seed).points
    rng = generators(seed).comparator
    with same_arithmetic(), progress(game.horizon) as tick:
        return best_fits(points, game, rng, measured_rounds(points), effort, tick).model
