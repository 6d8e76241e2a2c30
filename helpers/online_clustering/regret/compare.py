"""`compare` and `sweep`: play the learners, find the best models in hindsight, and pair the two."""

import hashlib
import inspect
import zlib
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import product
from pathlib import PurePath
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..checks import Floats, InputError, Ints, checked_effort, whole
from ..game import Game, Learner, Loss, Source, Tick
from ..results.records import Run, Settings
from ..results.result import Result
from ..results.rounds import blocks, checkpoints, log_rounds
from ..results.study import Study
from ..seeds import generators, same_arithmetic, seeded_globals
from . import cache, inputs
from .cache import Output
from .comparator import best_fits
from .harness import playing, timing, trial_loss
from .inputs import DataLike, Learners
from .prefix import Prefix, measured_rounds
from .workers import Task, execute

Label = TypeVar("Label")
Key = tuple[str | None, int]  # a learner's name, or None for the comparator, and a seed


def compare(
    learners: Learners,
    data: DataLike,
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
    """The regret of each learner against one shared comparator, the best model in hindsight.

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
        A count or a list. Under one seed, a stream gives every learner the same points.
    order
        "given", which is a table's default, or "shuffle" for a new order under each seed.
    window
        Let the comparator choose anew for each block of this many rounds, for data that drifts.
    rounds
        Rounds to measure at, besides ten a decade. With at most 64 distinct points and 200,000
        rounds, a stream's first 10,000 rounds and all of an adversary's are measured anyway.
    effort
        How hard the comparator searches, as a multiple of its usual work, up to 1,000.
    jobs
        The number of processes, or -1 for one on each core. It changes no result.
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
    comparison = Comparison(
        learners, data, loss, horizon, seeds, order, window, rounds, effort, cache, skip_unfit
    )
    return comparison.result(execute(comparison.tasks, jobs, scheduler))


class ComparatorOptions(NamedTuple):
    """The arguments of `compare` that say against what, and when, regret is measured."""

    window: int | None
    rounds: tuple[int, ...]
    effort: float


class Comparison:
    """Checks the arguments of `compare`, lists the runs as `tasks`, and makes their `result`."""

    def __init__(
        self,
        learners: Learners,
        data: DataLike,
        loss: Loss,
        horizon: int | None,
        seeds: int | Iterable[int],
        order: str | None,
        window: int | None,
        rounds: Iterable[int] | None,
        effort: float,
        cache: bool,
        skip_unfit: bool,
    ) -> None:
        self.source, self.game, self.notes = inputs.set_up(data, loss, horizon, order)
        self.seeds = inputs.checked_seeds(seeds)
        self.learners = inputs.by_name(learners)
        self.options = ComparatorOptions(
            None if window is None else min(whole("window", window), self.game.horizon),
            () if rounds is None else tuple(inputs.checked_rounds(rounds, 1, self.game.horizon)),
            checked_effort(effort),
        )
        self.room: dict[str, int | None] = {}
        self.skipped: dict[str, str] = {}
        self._start_each_learner(skip_unfit)
        # The trials come before the runs, so that they overwrite no file that a run writes.
        self.trials = {
            name: paid
            for name, learner in self.learners.items()
            if (paid := trial_loss(name, learner, self.source, self.game))
        }
        self.fingerprint = self.source.fingerprint()
        self.box_hash = _hash(repr((self.game.box.lower.tolist(), self.game.box.upper.tolist())))
        self._tasks = self._list_tasks(self.fingerprint if cache else None)
        self.tasks = list(self._tasks.values())

    def result(self, outputs: Iterable[Output]) -> Result:
        """Set each learner's loss beside the least loss in hindsight, given the tasks' outputs.

        It takes only as many outputs as it has tasks, so that a sweep can pass one iterator to all.
        """
        found = dict(zip(self._tasks, outputs, strict=False))
        is_shared = not self.source.is_adaptive  # an adversary sends each learner other points
        runs, searches = [], []
        for name, seed in product(self.learners, self.seeds):
            own = found[name, seed]
            search = found[None, seed] if is_shared else own
            if own["checksum"] != search["checksum"]:
                raise InputError(
                    f"{self.source.name} gave different points under one seed: "
                    "draw them from the rng that it is given, and from nothing else"
                )
            # `own_loss` is the loss of a learner's latest model on all the points so far. If that
            # beats the search's, the model becomes everyone's comparator.
            rivals = [found[other, seed] for other in self.learners] if is_shared else [own]
            best = np.min([search["search_loss"], *(r["own_loss"] for r in rivals)], axis=0)
            curves = own["t"], own["cumulative_loss"], best, own["own_loss"]
            facts = int(own["opening_rounds"]), float(own["seconds"]), "cached" in own
            runs.append(Run(name, seed, *curves, *facts))  # `Run.regret` is paid less best
            searches.append(search)
        return Result(self._settings(runs, searches), runs)

    def _start_each_learner(self, skip_unfit: bool) -> None:
        """Start every learner once, so that one that cannot play says so before any long work."""
        for name, learner in self.learners.items():
            try:
                with seeded_globals(0):
                    room = learner.start(self.game, np.random.default_rng(0)).room
                if room > self.game.k:
                    self.room[name] = int(room) if room < np.inf else None
            except InputError as error:
                self.skipped[name] = str(error)
        self.learners = {n: x for n, x in self.learners.items() if n not in self.skipped}
        if self.skipped and not (skip_unfit and self.learners):
            raise InputError("; ".join(f"learner {n!r}: {why}" for n, why in self.skipped.items()))

    def _list_tasks(self, fingerprint: str | None) -> dict[Key, Task]:
        source, game, options = self.source, self.game, self.options
        key = fingerprint, self.box_hash, game.loss.settings(), game.horizon, options
        rounds = 2 * game.horizon if source.is_adaptive else game.horizon  # with its comparator's
        tasks: dict[Key, Task] = {}
        for seed in self.seeds:
            if not source.is_adaptive:
                run = partial(run_comparator, source, game, options, seed)
                tasks[None, seed] = Task(run, game.horizon, cache.entry(*key, seed))
            for name, learner in self.learners.items():
                entry = cache.entry(*key, seed, inputs.configuration(learner))
                run = partial(run_learner, name, learner, source, game, options, seed)
                tasks[name, seed] = Task(run, rounds, entry)
        return tasks

    def _settings(self, runs: list[Run], searches: list[Output]) -> Settings:
        source, game = self.source, self.game
        notes = list(self.notes)
        if (distinct := max(int(search["distinct"]) for search in searches)) < game.k:
            notes.append(f"There are only {distinct} distinct points, fewer than k = {game.k}.")
        for name in self.learners:
            idle = max(run.opening_rounds for run in runs if run.learner == name)
            notes += inputs.warn_if_idle(name, idle, game)
        configurations = {n: inputs.configuration(x) for n, x in self.learners.items()}
        settings = Settings(
            stream=str(source.name),
            adversary=source.is_adaptive,
            order=source.row_order,
            data_hash=self.fingerprint and _hash(self.fingerprint),
            loss=game.loss.settings(),
            horizon=game.horizon,
            seeds=self.seeds,
            learners={name: text or "the user's own" for name, text in configurations.items()},
            skipped=self.skipped,
            exact=game.loss.resolves(game.box) and all(bool(s["exact"]) for s in searches),
            divisor=source.kmeans_divisor if game.loss.name == "kmeans" else 1,
            notes=notes,
            versions=dict(cache.versions()),
        )
        window, rounds, effort = self.options
        if window:
            settings["window"] = window
        if rounds:
            settings["rounds"] = list(rounds)
        if effort != 1:
            settings["effort"] = effort
        if self.fingerprint is None:
            settings["box_hash"] = self.box_hash
        if self.fingerprint is None and not source.is_adaptive:
            pairs = zip(self.seeds, searches, strict=False)
            settings["samples"] = {str(seed): f"{int(s['checksum']):08x}" for seed, s in pairs}
        if self.room:
            settings["room"] = self.room
        if self.trials:
            settings["trials"] = self.trials
        return settings


def run_learner(
    name: str,
    learner: Learner,
    source: Source,
    game: Game,
    options: ComparatorOptions,
    seed: int,
    tick: Tick,
) -> Output:
    """Play one game, and at each measured round score the learner's model on the points so far."""
    stops = checkpoints(game.horizon, game.k, options.window, options.rounds)
    own_loss = {0: 0.0}
    with playing(name, learner, source, game, seed, tick) as match, timing(match) as stopwatch:
        if not source.is_adaptive:
            stops = np.union1d(stops, measured_rounds(match.points))
        seen = Prefix(match.points)
        for start, end in blocks(game.horizon, options.window):
            block = Prefix(match.points[start:end]) if options.window else seen
            while (t := match.t + 1) <= end:
                # An adversary's points are not known ahead, so stop every round while few differ.
                if not (source.is_adaptive and seen.advance(match.t).is_dense):
                    t = int(stops[stops.searchsorted(t)])
                match.advance(t)
                own_loss[t] = own_loss[start] + block.advance(t - start).cost(match.model, game.k)
    is_dense = source.is_adaptive and seen.advance(game.horizon).is_dense
    rounds = np.arange(1, game.horizon + 1) if is_dense else stops
    output = Output(
        t=rounds,
        cumulative_loss=match.losses.cumsum()[rounds - 1],
        own_loss=np.array([own_loss[t] for t in rounds.tolist()]),
        opening_rounds=match.opening_rounds,
        seconds=max(stopwatch.seconds, 0.0),
        checksum=zlib.crc32(match.points.data),
    )
    if source.is_adaptive:  # the points belong to this run alone, and so does their comparator
        output |= _hindsight(match.points, rounds, game, options, seed, tick)
    return output


def run_comparator(
    source: Source, game: Game, options: ComparatorOptions, seed: int, tick: Tick
) -> Output:
    """Search a stream's points, once for all the learners of one seed."""
    points = source.supply(game.horizon, seed).points
    stops = checkpoints(game.horizon, game.k, options.window, options.rounds)
    rounds = np.union1d(measured_rounds(points), stops)
    return _hindsight(points, rounds, game, options, seed, tick)


def _hindsight(
    points: Floats, rounds: Ints, game: Game, options: ComparatorOptions, seed: int, tick: Tick
) -> Output:
    """The loss of the best model found for the points up to each round, summed over the blocks."""
    rng = generators(seed).comparator
    costs = [np.zeros(1)]
    is_exact = True
    with same_arithmetic():
        for start, end in blocks(game.horizon, options.window):
            wanted = rounds[slice(*rounds.searchsorted([start, end], "right"))] - start
            searched = np.union1d(wanted, log_rounds(end - start))
            found = best_fits(points[start:end], game, rng, searched, options.effort, tick)
            costs.append(costs[-1][-1] + found.costs[searched.searchsorted(wanted)])
            is_exact &= found.is_exact
    return Output(
        search_loss=np.concatenate(costs[1:]),
        exact=is_exact,
        distinct=Prefix(points).advance(len(points)).distinct if options.window else found.distinct,
        checksum=zlib.crc32(points.data),
    )


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def sweep(
    learners: Learners,
    games: Mapping[Label, Mapping[str, object]],
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    **shared: object,
) -> Study:
    """Several comparisons on one set of workers, all checked before any starts.

    Parameters
    ----------
    learners
        As in `compare`, for the games that name none.
    games
        A mapping from labels to arguments of `compare`, which override those in `shared`.
    jobs
        The number of processes, or -1 for one on each core.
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
    comparisons = []
    loaded: dict[object, tuple[DataLike, DataLike]] = {}  # games on the same data share one array
    for label, game in games.items():
        try:
            arguments = _with_defaults({"learners": learners, **shared, **game})
            data = arguments["data"]
            key = data if isinstance(data, str | PurePath) else id(data)
            if key not in loaded:
                loaded[key] = data, inputs.as_data(data)  # `data` is kept, so its id is not reused
            arguments["data"] = loaded[key][1]
            comparisons.append(Comparison(**arguments))
        except InputError as error:
            raise InputError(f"game {label!r}: {error}") from None
    outputs = iter(execute([task for each in comparisons for task in each.tasks], jobs, scheduler))
    return Study(zip(games, (each.result(outputs) for each in comparisons), strict=True))


def _with_defaults(given: Mapping[str, object]) -> dict[str, Any]:
    """One game's arguments, checked against the signature of `compare` and filled in from it."""
    if given.keys() & {"jobs", "scheduler"}:
        raise InputError("give jobs and scheduler to the whole sweep")
    try:
        call = inspect.signature(compare).bind(**given)
    except TypeError as error:
        raise InputError(str(error)) from None
    call.apply_defaults()
    return {name: v for name, v in call.arguments.items() if name not in ("jobs", "scheduler")}
