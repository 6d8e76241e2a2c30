"""Measure learners: `play` and `record` one run, `compare` several, `sweep` over games."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np

from ..checks import Floats, InputError, Ints
from ..game import Loss
from ..models import Clustering, Model
from ..results.result import Result
from ..results.study import Study
from ..seeds import generators
from .comparator import best_fits
from .entrants import as_learner, name_of
from .harness import STOPS, playing, same_arithmetic
from .inputs import as_data, set_up, warn_if_idle
from .plan import Plan, carry_out
from .prefix import checked_rounds, checked_yardstick, log_rounds, rounds_of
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


def compare(
    learners: Any,
    data: Any,
    loss: Loss,
    *,
    horizon: int | None = None,
    seeds: int | Iterable[int] = 1,
    order: str | None = None,
    window: int | None = None,
    rounds: Iterable[int] | None = None,
    effort: float = 1,
    jobs: int = 1,
    scheduler: str | None = None,
    cache: bool = True,
    skip_unfit: bool = False,
) -> Result:
    """The regret of each learner against one shared comparator.

    Parameters
    ----------
    learners
        A mapping from names to learners, a list, or a single one.
    data
        A stream, an adversary, the name of either, an array, a sparse matrix, a data frame, a file
        or a `Table`.
    loss
        A `KMeansLoss` or a `MixtureLoss`.
    horizon
        The rounds to play. By default all rows, or 10,000 from an endless source.
    seeds
        A count or a list. Learners of one seed see the same points.
    order
        "given", which is a table's default, or "shuffle" for a new order under each seed.
    window
        Let the comparator choose anew for each block of this many rounds, for data that drifts.
    rounds
        Rounds to measure at, besides ten a decade.
    effort
        How hard the comparator searches, as a multiple of its usual work, up to 1,000.
    jobs
        Processes, or -1 for one a core. The numbers stay the same.
    scheduler
        The address of a Dask scheduler, to run on its workers instead.
    cache
        Whether to keep and reuse finished runs of built-in learners.
    skip_unfit
        List a learner that refuses this game in `Result.skipped`, and go on.

    Notes
    -----
    Each run plays a copy of your learner, stream or adversary, with the globals that it reaches, so
    a global list that it appends to stays empty. Its constructor may run more than once. An
    instance that cannot be copied is refused: pass its class. Other libraries' models start
    unfitted, and NumPy's and Python's global generators are seeded for the run.

    State could still leak through a file or a library. So a learner first plays k + 20 rounds
    twice, and is refused if they differ. You are warned if it had no model in most rounds.

    Examples
    --------
    >>> import online_clustering as oc
    >>> result = oc.compare({"FTL": oc.FTL()}, [0, 1, 10, 11], oc.KMeansLoss(k=2))
    >>> result.to_frame().regret.tolist()
    [0.0, 1.0, 81.5, 82.0]
    """
    return Result(*carry_out([Plan(locals())], jobs, scheduler)[0])


def sweep(
    learners: Any,
    games: Mapping[str, Mapping[str, Any]],
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    **shared: Any,
) -> Study:
    """Several comparisons on one set of workers, all checked before any starts.

    Parameters
    ----------
    learners
        As in `compare`, for the games that name none.
    games
        A mapping from labels to arguments of `compare`, which override those in `shared`.
    jobs
        Processes, or -1 for one a core.
    scheduler
        The address of a Dask scheduler, to run on its workers instead.
    **shared
        Arguments of `compare` for all games.

    Examples
    --------
    >>> import online_clustering as oc
    >>> games = {"near": {"data": [0, 1, 2]}, "far": {"data": [0, 2, 4]}}
    >>> oc.sweep("ftl", games, loss=oc.KMeansLoss(k=1)).summary().loc["ftl"].tolist()
    [1.25, 5.0]
    """
    if not (isinstance(games, Mapping) and all(isinstance(g, Mapping) for g in games.values())):
        raise InputError('games must look like {"label": {"data": ..., "loss": ...}}')
    plans = []
    loaded: dict[object, tuple[Any, Any]] = {}  # games on the same data share one array
    for label, game in games.items():
        try:
            arguments = _arguments({"learners": learners, **shared, **game})
            data = arguments["data"]
            key = data if isinstance(data, str | PurePath) else id(data)
            if key not in loaded:
                loaded[key] = data, as_data(data)  # holding `data` keeps its id its own
            plans.append(Plan(arguments | {"data": loaded[key][1]}))
        except InputError as error:
            raise InputError(f"game {label!r}: {error}") from None
    results = (Result(*found) for found in carry_out(plans, jobs, scheduler))
    return Study(zip(games, results, strict=True))


def _arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    """What `compare` would hand to its `Plan`."""
    if given.keys() & {"jobs", "scheduler"}:
        raise InputError("give jobs and scheduler to the whole sweep")
    try:
        call = inspect.signature(compare).bind(**given)
    except TypeError as error:
        raise InputError(str(error)) from None
    call.apply_defaults()
    return call.arguments


def play(
    learner: Any,
    data: Any,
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
    learner: Any,
    data: Any,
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
    source, game, _ = set_up(data, loss, horizon, order)
    name, horizon = name_of(learner), game.horizon
    rounds = checked_rounds(log_rounds(horizon) if rounds is None else rounds, 0, horizon)
    kept = set(rounds)
    models = []
    with playing(name, as_learner(learner), source, game, seed) as match, progress(horizon) as tick:
        for t in sorted(kept | {*range(0, horizon, 1 + horizon // STOPS), horizon}):
            tick(t - match.t)
            match.advance(t)
            if t in kept:
                models.append(match.model)
    warn_if_idle(name, match.opening_rounds, game)
    return Recording(match.points, match.losses, np.array(rounds, np.int64), models)


def best_fit(data: Any, loss: Loss, *, seed: int = 0, effort: float = 1) -> Clustering:
    """The best model in hindsight that the comparator's own search finds for all of `data`.

    `loss` and `effort` are as in `compare`, and `seed` is that of the data and of the search.

    >>> import online_clustering as oc
    >>> oc.best_fit([0, 2, 4], oc.KMeansLoss(k=1))
    Centres(centres=array([[2.]]))
    """
    source, game, _ = set_up(data, loss, None, None)
    effort = checked_yardstick(game.horizon, None, None, effort).effort
    if source.is_adaptive:
        raise InputError("an adversary has no points of its own: fit those of a recording")
    points = source.supply(game.horizon, seed).points
    rng = generators(seed).comparator
    with same_arithmetic(), progress(game.horizon) as tick:
        return best_fits(points, game, rng, rounds_of(points), effort, tick).model
