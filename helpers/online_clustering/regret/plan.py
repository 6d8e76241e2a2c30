"""The runs of one comparison, and how their outputs become a result."""

import hashlib
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from ..checks import InputError, whole
from ..results.records import SAME_ORDER, Run, Settings
from ..seeds import seeded_globals
from . import cache
from .entrants import by_name, configuration
from .harness import Output, run_comparator, run_learner
from .inputs import set_up, users_part, warn_if_idle
from .prefix import checked_yardstick
from .trial import knobs_of, try_out
from .workers import Task, execute

MAX_SEEDS = 10_000

Key = tuple[str | None, int]  # a learner, or None for the comparator, and a seed


class Plan:
    """Checks a `call`, which has `compare`'s arguments by name, and lists its tasks."""

    def __init__(self, call: Mapping[str, Any]) -> None:
        self.setup = set_up(call["data"], call["loss"], call["horizon"], call["order"])
        source, game, _ = self.setup
        self.seeds = _seed_list(call["seeds"])
        self.learners = by_name(call["learners"])
        self.yardstick = checked_yardstick(
            game.horizon, call["window"], call["rounds"], call["effort"]
        )
        self.room: dict[str, int | None] = {}
        self.skipped = self._refusals(call["skip_unfit"])
        self.knobs = self._knobs()
        self.fingerprint = source.fingerprint()
        self.box_hash = _hash(repr((game.box.lower.tolist(), game.box.upper.tolist())))
        self.tasks = self._tasks(self.fingerprint if call["cache"] else None)

    def _tasks(self, points: str | None) -> dict[Key, Task]:
        source, game, _ = self.setup
        key = points, self.box_hash, game.loss.settings(), game.horizon, self.yardstick
        rounds = 2 * game.horizon if source.is_adaptive else game.horizon  # with its comparator
        tasks: dict[Key, Task] = {}
        for seed in self.seeds:
            if not source.is_adaptive:
                run = partial(run_comparator, source, game, self.yardstick, seed)
                tasks[None, seed] = Task(run, game.horizon, cache.entry(*key, seed))
            for name, learner in self.learners.items():
                entry = cache.entry(*key, seed, configuration(learner))
                run = partial(run_learner, name, learner, source, game, self.yardstick, seed)
                tasks[name, seed] = Task(run, rounds, entry)
        return tasks

    def _refusals(self, skip: bool) -> dict[str, str]:
        """Start every learner once, so that one that cannot play says so before any long work."""
        reasons = {}
        for name, learner in self.learners.items():
            try:
                with seeded_globals(0):
                    room = learner.start(self.setup.game, np.random.default_rng(0)).room
                if room > self.setup.game.k:
                    self.room[name] = int(room) if room < np.inf else None
            except InputError as error:
                reasons[name] = str(error)
        if reasons and (not skip or len(reasons) == len(self.learners)):
            raise InputError("; ".join(f"learner {n!r}: {why}" for n, why in reasons.items()))
        self.learners = {n: learner for n, learner in self.learners.items() if n not in reasons}
        return reasons

    def _knobs(self) -> dict[str, str]:
        """Those of the user's code. Its trial comes before the runs, whose files must stay."""
        own = users_part(self.setup.source)
        found = {} if own is None else {"data": knobs_of(own)}
        for name, learner in self.learners.items():
            if configuration(learner) is None:
                found[f"learner {name!r}"] = try_out(name, learner, self.setup)
        return {f"{key} of {who}": knob for who in found for key, knob in found[who].items()}

    def gather(self, outputs: Mapping[Key, Output]) -> tuple[Settings, list[Run]]:
        runs = []
        searches = []
        is_shared = not self.setup.source.is_adaptive
        for name in self.learners:
            for seed in self.seeds:
                own = outputs[name, seed]
                search = outputs[None, seed] if is_shared else own
                if own["points"] != search["points"]:
                    raise InputError(
                        f"{self.setup.source.name} gave different points under one seed: "
                        "draw them from the rng that it is given, and from nothing else"
                    )
                rivals = [outputs[other, seed] for other in self.learners] if is_shared else [own]
                best = np.min([search["search_loss"], *(r["own_loss"] for r in rivals)], axis=0)
                curves = own["t"], own["cumulative_loss"], best, own["own_loss"]
                facts = int(own["opening_rounds"]), float(own["seconds"]), "cached" in own
                runs.append(Run(name, seed, *curves, *facts))
                searches.append(search)
        return self._settings(runs, searches), runs

    def _settings(self, runs: list[Run], searches: list[Output]) -> Settings:
        source, game, _ = self.setup
        notes = list(self.setup.notes)
        if (distinct := max(int(search["distinct"]) for search in searches)) < game.k:
            notes.append(f"There are only {distinct} distinct points, fewer than k = {game.k}.")
        for name in self.learners:
            idle = max(run.opening_rounds for run in runs if run.learner == name)
            notes += warn_if_idle(name, idle, game)
        if len(self.seeds) > 1 and source.row_order == "given":
            notes.append(SAME_ORDER)
        settings = Settings(
            stream=str(source.name),
            adversary=source.is_adaptive,
            order=source.row_order,
            data_hash=self.fingerprint and _hash(self.fingerprint),
            loss=game.loss.settings(),
            horizon=game.horizon,
            seeds=self.seeds,
            learners={n: configuration(x) or "the user's own" for n, x in self.learners.items()},
            skipped=self.skipped,
            exact=game.loss.resolves(game.box) and all(bool(s["exact"]) for s in searches),
            divisor=source.kmeans_divisor if game.loss.name == "kmeans" else 1,
            notes=notes,
            versions=cache.versions(),
        )
        window, rounds, effort = self.yardstick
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
            settings["samples"] = {str(seed): f"{int(s['points']):08x}" for seed, s in pairs}
        if self.room:
            settings["room"] = self.room
        if self.knobs:
            settings["knobs"] = self.knobs
        return settings


def carry_out(
    plans: list[Plan], jobs: int, scheduler: str | None
) -> list[tuple[Settings, list[Run]]]:
    """Run all plans on one set of workers."""
    tasks = [task for plan in plans for task in plan.tasks.values()]
    outputs = iter(execute(tasks, -1 if jobs == -1 else whole("jobs", jobs), scheduler))
    return [plan.gather({key: next(outputs) for key in plan.tasks}) for plan in plans]


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _seed_list(seeds: int | Iterable[int]) -> list[int]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        seeds = range(whole("seeds", seeds))
    listed = [whole("a seed", seed, least=0) for seed in islice(seeds, MAX_SEEDS + 1)]
    if not 0 < len(listed) <= MAX_SEEDS or len(set(listed)) < len(listed):
        raise InputError(f"give from 1 to {MAX_SEEDS:,} seeds, and none twice")
    return listed
