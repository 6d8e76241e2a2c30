"""What a pickle holds of a run: numbers, text and arrays, in dicts.

The points, their weights and the model are enough to go on from. With "search" a run resumes
exactly. A version whose search differs must raise VERSION, and drop that part of older pickles.
"""

from typing import Any, cast

import numpy as np

from ..checks import InputError
from ..floors import FloorSample
from ..models import Centres, Mixture
from ..search.atoms import Atoms
from ..search.families import MixtureFamily, widened
from ..search.sketch import Sketch
from ..search.stream import FIELDS
from .run import Numbered, Run, Settings

VERSION = 5  # `released` reads the first three
KEPT = "seen", "half_lives", "faded"  # what the ledger says of the points, and not of the search


def stored(run: Run) -> dict[str, Any]:
    model, (tracker, orders, sample) = run.model, run.state
    atoms = tracker.atoms
    return {
        "version": VERSION,
        "settings": run.settings._asdict(),
        "first": run.first,
        "atoms": atoms.arrays._asdict(),
        "rounds": atoms.rounds,
        **{name: float(tracker.ledger[name]) for name in KEPT},
        "model": model.arrays(),
        "floor_sample": sample and sample._asdict(),
        "search": {
            "ledger": dict(zip(FIELDS, tracker.ledger.item(), strict=True)),
            "desk": dict(zip(tracker.desk._fields[1:], tracker.desk[1:], strict=True)),
            "pool": widened(tracker.pool, atoms.n)._asdict(),
            "anchor": tracker.anchor._asdict(),
            "orders": orders,
            "enough": float(tracker.enough),
            "generator": tracker.rng.bit_generator.state,
            "sketch": tracker.sketch and vars(tracker.sketch),
            "is_sketched": atoms.sketch is not None,
        },
    }


def restored(state: dict[str, Any]) -> Run:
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
    atoms = tracker.atoms = Atoms.of(**state["atoms"])
    atoms.size[1] = state["rounds"]
    run = Run(settings, state["first"], tracker)
    model = (Mixture if tracker.family.soft else Centres)(*state["model"])
    run.latest = atoms.rounds, model
    tracker.pool = tracker.family.start(atoms, model.labels(atoms.points))
    for name in KEPT:
        tracker.ledger[name] = state[name]
    if search := state["search"]:
        tracker.desk.ledger[0] = tuple(search["ledger"][name] for name in FIELDS)
        tracker.desk = tracker.desk._replace(**search["desk"])
        tracker.pool = tracker.pool._replace(**search["pool"])
        tracker.anchor = tracker.pool._replace(**search["anchor"])
        tracker.enough = search["enough"]
        tracker.rng.bit_generator.state = search["generator"]
        if search["sketch"]:
            tracker.sketch = object.__new__(Sketch)
            vars(tracker.sketch).update(search["sketch"])
            atoms.sketch = tracker.sketch if search["is_sketched"] else None
        run.state = Numbered(tracker, search["orders"], sample)
    else:
        run.state = run.state._replace(sample=sample)
        tracker.restart()
        tracker.prepare()
    tracker.make_room()
    return run


def _floor_sample(state: dict[str, Any], settings: Settings) -> FloorSample | None:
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
