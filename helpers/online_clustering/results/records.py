"""What a result is made of, and how two results of one game become one."""

from itertools import product
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from ..checks import Floats, InputError, Ints

TRIAL = "the loss in a short trial of learner {!r}"  # also a key in results that are saved


class Run(NamedTuple):
    """One learner under one seed, at the rounds `t`."""

    learner: str
    seed: int
    t: Ints
    cumulative_loss: Floats  # what the learner has paid
    best_loss: Floats  # what the comparator, the best model found for the points so far, would pay
    own_loss: Floats  # what the learner's latest model would have paid on the points so far
    opening_rounds: int
    seconds: float  # of processor time, in the learner's own methods
    cached: bool = False  # if so, `seconds` dates from an earlier call

    @property
    def regret(self) -> Floats:
        """What the learner has paid, less what the best model in hindsight would have paid."""
        return self.cumulative_loss - self.best_loss

    def at(self, rounds: Ints) -> "Run":
        """The run at those of its rounds that are among `rounds`."""
        kept = np.isin(self.t, rounds)
        return Run._make(v[kept] if isinstance(v, np.ndarray) else v for v in self)

    def since(self, first: int) -> "Run":
        """The run from round `first` on, less what was paid and what was best up to there."""
        late = self.at(self.t[self.t >= first])
        return late._replace(
            cumulative_loss=late.cumulative_loss - late.cumulative_loss[0],
            best_loss=late.best_loss - late.best_loss[0],
            own_loss=late.own_loss - late.best_loss[0],
        )


class Settings(TypedDict):
    """All that a result knows besides its runs, as plain JSON."""

    stream: str
    adversary: bool
    order: str | None
    data_hash: str | None  # None for a user's own stream or adversary
    loss: dict[str, object]  # its name and its fields
    horizon: int
    seeds: list[int]
    learners: dict[str, str]  # name -> configuration
    skipped: dict[str, str]  # name -> reason
    exact: bool
    divisor: int
    notes: list[str]
    versions: dict[str, str]
    # These are present only where they differ from the default.
    window: NotRequired[int]
    rounds: NotRequired[list[int]]
    effort: NotRequired[float]
    after_opening: NotRequired[int]  # the round from which regret counts
    room: NotRequired[dict[str, int | None]]  # name -> clusters, if above k; None for any number
    # These are present only for users' own code, so that `merge` can recognise it.
    trials: NotRequired[dict[str, str]]  # name -> the loss in a short run under seed 0
    knobs: NotRequired[dict[str, str]]  # where earlier releases saved those losses
    box_hash: NotRequired[str]
    samples: NotRequired[dict[str, str]]  # seed -> the hash of its points


GAME = {  # the settings that must agree, as users know them
    "stream": "the data's name",
    "adversary": "whether the data is an adversary",
    "loss": "the loss",
    "horizon": "the horizon",
    "order": "the order",
    "data_hash": "the points, whose hash is",
    "box_hash": "the box, whose hash is",
    "window": "the window",
    "rounds": "the extra rounds",
    "effort": "the comparator's effort",
}


def with_room(name: str, size: int | None) -> str:
    """A learner's name with a note of its *room*, the number of clusters that it may name."""
    mark = " (room for more than k)" if size is None else f" (room for {size})"
    return name.removesuffix(mark) + mark


def merged(a: Settings, b: Settings, runs: list[Run]) -> tuple[Settings, list[Run]]:
    """One result, with the comparator that all the learners would have shared."""
    _check_same_game(a, b)
    by_key: dict[tuple[str, int], Run] = {}
    for run in runs:
        first = by_key.setdefault((run.learner, run.seed), run)
        if not np.isclose(first.cumulative_loss[-1], run.cumulative_loss[-1], rtol=1e-9, atol=0):
            raise InputError(f"both results have {run.learner!r}, but it played differently")
    learners = a["learners"] | b["learners"]
    seeds = list(dict.fromkeys(a["seeds"] + b["seeds"]))
    for name, seed in product(learners, seeds):
        if (name, seed) not in by_key:
            raise InputError(
                f"{name!r} has no run under seed {seed}: add either learners or seeds, not both"
            )

    def rivals(name: str, seed: int) -> list[Run]:
        return [r for r in by_seed[seed] if r.learner == name or not a["adversary"]]

    by_seed: dict[int, list[Run]] = {seed: [] for seed in seeds}
    for run in runs:
        by_seed[run.seed].append(run)
    notes = list(dict.fromkeys(a["notes"] + b["notes"]))
    if a["versions"] != b["versions"]:
        notes.append("Merged from results that other versions of the software made.")
    skipped = {n: why for n, why in (a["skipped"] | b["skipped"]).items() if n not in learners}
    settings = a.copy()
    settings.update({"learners": learners, "seeds": seeds, "skipped": skipped, "notes": notes})
    settings["exact"] = a["exact"] and b["exact"]
    if trials := _trials(a) | _trials(b):
        settings["trials"] = trials
    if room := a.get("room", {}) | b.get("room", {}):
        settings["room"] = room
    if "samples" in a:
        settings["samples"] = a["samples"] | b.get("samples", {})
    return settings, [_shared(by_key[key], rivals(*key)) for key in product(learners, seeds)]


def _check_same_game(a: Settings, b: Settings) -> None:
    if "after_opening" in a or "after_opening" in b:
        raise InputError("merge the whole results first, and then call after_opening()")
    pairs = {what: (a.get(key), b.get(key)) for key, what in GAME.items()}
    for name in a["learners"].keys() & b["learners"].keys():
        pairs[f"the learner called {name!r}"] = a["learners"][name], b["learners"][name]
        rooms = [settings.get("room", {}).get(name, "k") for settings in (a, b)]
        pairs[f"the room of {name!r}"] = rooms[0], rooms[1]
    for seed in a.get("samples", {}).keys() & b.get("samples", {}).keys():
        pairs[f"the points of seed {seed}, whose hash is"] = a["samples"][seed], b["samples"][seed]
    for name in _trials(a).keys() & _trials(b).keys():
        pairs[TRIAL.format(name)] = _trials(a)[name], _trials(b)[name]
    for what, (mine, theirs) in pairs.items():
        if mine != theirs:
            raise InputError(f"the results differ in {what}: {mine!r:.90} and {theirs!r:.90}")


def _trials(settings: Settings) -> dict[str, str]:
    old = {n: settings.get("knobs", {}).get(TRIAL.format(n)) for n in settings["learners"]}
    return {name: paid for name, paid in old.items() if paid} | settings.get("trials", {})


def _shared(run: Run, rivals: list[Run]) -> Run:
    """The run at the rounds that all its rivals have, against the best fit that any of them saw."""
    for rival in rivals:
        run = run.at(rival.t)
    return run._replace(best_loss=np.min([rival.at(run.t).best_loss for rival in rivals], axis=0))
