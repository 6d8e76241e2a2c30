"""What a pickle holds of a run: numbers, text and arrays, in dicts.

The points, their weights and the model are enough to go on from. With "search" a run resumes
exactly. A version whose search differs must raise VERSION, which drops that part of older pickles.
"""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from ..checks import InputError
from ..floors import FloorSample
from ..models import Centres, Mixture
from ..search.family import with_capacity
from ..search.mixtures import MixtureFamily
from ..search.points import Points
from ..search.sketch import Sketch
from ..search.summary import SummaryTracker
from .run import Run, Settings, State

VERSION = 5  # The module `released` reads the first three.

# The stored name of each field, and its name in the code. A rename changes only the second.
POINTS = {"points": "X", "counts": "weights", "variances": "variances"}
COUNT = {"rounds": "rounds", "seen": "rows"}
FORGETTING = {"half_lives": "half_lives", "faded": "forgotten_rounds"}
SCHEDULE = {
    "stop at round": "stop_round", "stop at size": "stop_size", "stop at cost": "stop_cost",
    "last refit": "last_refit", "scheduled": "next_scheduled", "triggered": "next_triggered",
    "affordable": "next_affordable", "restarts": "saved_restarts", "timer": "timer",
    "slope": "slope", "reference": "reference_cost", "old": "old_weight", "new": "new_weight",
    "lead": "lead", "squares": "lead_squares", "unit": "lead_unit", "step": "next_step",
}  # fmt: skip
MERGING = {
    "repeats": "merges_repeats", "radius": "squared_radius", "share": "new_share", "rate": "rate",
    "idle": "idle_refits",
}  # fmt: skip
INDEX = {"points": "points", "columns": "columns", "starts": "starts", "metric": "metric"}
SKETCH = {"rows": "made_from", "middle": "middle", "basis": "basis", "projected": "known"}
POOL = {  # A pool of partitions has some of these, and a pool of mixtures others.
    "cost": "cost", "centres": "centres", "mass": "mass", "labels": "labels", "rivals": "rivals",
    "borderline": "borderline", "scatter": "scatter", "entropy": "entropy", "axes": "axes",
    "precisions": "precisions", "log peak": "log_peak", "energy": "energy",
}  # fmt: skip

Stored = dict[str, Any]


def _read(thing: object, names: Mapping[str, str]) -> Stored:
    return {key: getattr(thing, name) for key, name in names.items() if hasattr(thing, name)}


def _fields(saved: Stored, names: Mapping[str, str]) -> Stored:
    return {name: saved[key] for key, name in names.items() if key in saved}


def _write(thing: object, saved: Stored, names: Mapping[str, str]) -> None:
    for name, value in _fields(saved, names).items():
        setattr(thing, name, value)


def stored(run: Run) -> Stored:
    model, (tracker, leader, clusters, sample) = run.model, run.state
    points = tracker.points
    return {
        "version": VERSION,
        "settings": run.settings._asdict(),
        "first": run.first,
        "atoms": _read(points.arrays, POINTS),
        **_read(points.count, COUNT),
        **_read(tracker.forgetting, FORGETTING),
        "model": model.arrays(),
        "floor_sample": sample and sample._asdict(),
        "search": {
            "migrated": run.migrated_at,
            "leader": leader,
            "clusters": clusters,
            "pool": _read(with_capacity(tracker.pool, points.n), POOL),
            "reference": _read(with_capacity(tracker.reference, 0), POOL),
            "schedule": _read(tracker.schedule, SCHEDULE),
            "merging": _read(tracker.merging, MERGING),
            "index": _read(tracker.index, INDEX),
            "latest": tracker.latest,
            "generator": tracker.generator,
            "sketch": tracker.sketch and _read(tracker.sketch, SKETCH),
            "is_sketched": tracker.is_sketched,
        },
    }


def restored(state: Stored) -> Run:
    if state["version"] > VERSION:
        raise InputError(
            f"this estimator was saved in format {state['version']}, but this release reads only "
            f"up to {VERSION}: upgrade online-clustering"
        )
    state = _copied(state)
    settings = Settings(**state["settings"])
    tracker = settings.tracker(state["first"], np.random.default_rng(0))
    if sample := _floor_sample(state, settings):
        tracker.family = cast(MixtureFamily, tracker.family).with_floors(sample.floors)
    points = tracker.points = Points.of(**_fields(state["atoms"], POINTS))
    _write(points.count, {key: int(state[key]) for key in COUNT}, COUNT)
    _write(tracker.forgetting, state, FORGETTING)
    model = (Mixture if tracker.family.is_mixture else Centres)(*state["model"])
    tracker.pool = tracker.family.start(points, model.labels(points.X))
    run = Run(settings, state["first"], tracker)
    run.latest = points.rounds, model
    if state["version"] == VERSION:
        search = state["search"]
        _resume(tracker, search)
        run.state = State(tracker, search["leader"], search["clusters"], sample)
        run.migrated_at = search["migrated"]
    else:
        tracker.prepare(is_refitted=True)
        run.state, run.migrated_at = run.state._replace(sample=sample), points.rounds
    tracker.schedule.stop_unless_leader = run.state.leader
    return run


def _resume(tracker: SummaryTracker, search: Stored) -> None:
    tracker.pool = tracker.pool._replace(**_fields(search["pool"], POOL))
    tracker.reference = tracker.pool._replace(**_fields(search["reference"], POOL))
    tracker.index = tracker.index._replace(**_fields(search["index"], INDEX))
    tracker.latest, tracker.generator = search["latest"], search["generator"]
    if search["sketch"]:
        tracker.sketch, tracker.is_sketched = object.__new__(Sketch), search["is_sketched"]
        _write(tracker.sketch, search["sketch"], SKETCH)
    tracker.points.reserve(int(search["schedule"]["stop at size"]))
    tracker.prepare(is_refitted=False)
    _write(tracker.schedule, search["schedule"], SCHEDULE)
    _write(tracker.merging, search["merging"], MERGING)


def _floor_sample(state: Stored, settings: Settings) -> FloorSample | None:
    if saved := state.get("floor_sample"):
        return FloorSample(**saved)
    if not (sample := settings.floor_sample(state["first"])):
        return None
    floors, middle, spread = state["floor"]  # Format 4 kept its floors, but no raw rows.
    return sample.resumed(floors, middle, spread > 0, state["atoms"]["points"], state["rounds"])


def _copied(value: Any) -> Any:
    """joblib may hand over arrays that are maps of its file."""
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_copied, value))
    return np.array(value, order="C") if isinstance(value, np.ndarray) else value
