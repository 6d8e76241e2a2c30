"""Hindsight: the best fit that we can find to the points up to each round."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..checks import Floats, Ints
from ..game import Game, Tick
from ..models import Clustering
from ..results.rounds import log_rounds
from ..search import starts
from ..search.atoms import Atoms
from ..search.pool import Search
from ..search.tracker import Tracker
from .prefix import Prefix

OVERHEAD = 1e5  # the Python in one descent, in the units of n k d
CARRYING = 4  # descents a stage that start from its neighbours' fits, for the progress bar
TRACKING = 3e4  # the work in following one round of few atoms, likewise


class Hindsight(NamedTuple):
    costs: Floats  # of the best fit found, at each round asked for
    model: Clustering  # the best fit of all the points
    is_exact: bool
    distinct: int


def best_fits(
    points: Floats, game: Game, rng: np.random.Generator, rounds: Ints, effort: float, tick: Tick
) -> Hindsight:
    """Search at the log-spaced rounds, the *stages*, and carry good fits both ways between them.

    `rounds` rise, and include `log_rounds(len(points))`. The others start from the fits of their
    two neighbours, and so change none of those. `effort` multiplies the number of challengers.
    The ticks add up to `len(points)`.
    """
    family = game.loss.family(game.box)
    origin = game.box.origin
    horizon = len(points)
    standard = log_rounds(horizon)
    whole = Prefix(points)
    whole.advance(horizon)
    is_tracked = whole.is_dense and len(rounds) > len(standard)
    prefixes = _prefixes(points, origin, standard if is_tracked else rounds)
    extras = {atoms.rounds: Search(family, atoms, rng, family.thorough) for atoms in prefixes}
    stages = [extras.pop(t) for t in standard.tolist()]

    counts = [_challengers(stage, effort) for stage in stages]
    work = sum((2 * n + CARRYING) * _work(stage) for stage, n in zip(stages, counts, strict=True))
    work += sum(2 * _work(extra) for extra in extras.values()) + is_tracked * len(rounds) * TRACKING

    def report(done: float) -> None:
        tick(horizon * done / work)

    _search(stages, counts, report)
    past = Prefix(points)
    costs = []
    tracker = Tracker(family, origin, rng, family.thorough)
    for t in rounds.tolist():
        after = int(standard.searchsorted(t))
        best = stages[after]
        is_standard = standard[after] == t
        if is_tracked:  # a learner's search follows every round, with hints from the stages
            tracker.feed(points[past.t : t])
            for stage in stages[after : after + 2] if is_standard else []:
                _carry(stage, tracker)
            best = tracker
            report(TRACKING)
        elif not is_standard:
            best = extras.pop(t)
            for stage in stages[after - 1 : after + 1]:
                _carry(stage, best)
            report(2 * _work(best))
        past.advance(t)
        costs.append(past.cost(model := family.model(best.pool, best.leader, origin), game.loss.k))
    return Hindsight(np.array(costs), model, family.is_solvable(whole.distinct), whole.distinct)


def _prefixes(points: Floats, origin: Floats, rounds: Ints) -> Iterator[Atoms]:
    """The atoms at each round. They share one array of points."""
    atoms = Atoms(points.shape[1], len(points))
    for t in rounds.tolist():
        while atoms.few and atoms.rounds < t:
            atoms.add(points[atoms.rounds] - origin)
        atoms.extend(points[atoms.rounds : t] - origin)
        yield Atoms.of(atoms.points, atoms.counts.copy() if atoms.few else atoms.counts)


def _search(stages: list[Search], counts: list[int], report: Callable[[float], None]) -> None:
    """Forwards and backwards with challengers, and forwards again with what they found."""
    forwards = list(zip(stages, counts, strict=True))
    offered: dict[tuple[Search, Search], float] = {}  # the cost of the fit last carried across
    stages[0].challenge(np.zeros(1, np.int64))
    for visits in forwards, forwards[::-1], [(stage, 0) for stage in stages]:
        source = visits[0][0]
        for stage, challengers in visits:
            if stage is not source and offered.get((source, stage)) != source.pool.cost.min():
                offered[source, stage] = source.pool.cost.min()
                _carry(source, stage)
            report(CARRYING / 3 * _work(stage))
            if challengers and not stage.is_settled:
                if source.is_settled:  # it may have left clusters empty
                    even = Atoms.of(stage.family.even(stage.atoms.points), stage.atoms.counts)
                    stage.challenge(starts.fresh(even, stage.family.k, stage.rng))
                stage.sketch = stage.sketch or source.sketch
                stage.review_sketch()
                stage.explore(challengers, partial(report, _work(stage)))
                stage.prune()
            else:
                report(challengers * _work(stage))
            source = stage
    for stage in stages:
        if stage.atoms.sketch:  # the last word belongs to the points themselves
            stage.atoms.sketch = None
            stage.improve(stage.pool, stage.leader)


def _carry(source: Search, target: Search) -> None:
    """Offer one round's best fit to another, unless that round's optimum can be worked out."""
    family, atoms = target.family, target.atoms
    if not _is_plain(target):
        target.admit(family.resume(source.pool, source.leader, atoms))
    elif target.is_empty:
        labels = family.solve(atoms, math.inf)
        labels = atoms.apart(family.k) if labels is None else labels
        target.challenge(np.zeros(atoms.n, np.int64) if labels is None else labels)


def _is_plain(stage: Search) -> bool:
    """Whether the best fit needs no search."""
    family, atoms = stage.family, stage.atoms
    return family.is_solvable(atoms.n) or atoms.apart(family.k) is not None


def _work(search: Search) -> float:
    return search.atoms.points.size * search.family.k + OVERHEAD


def _challengers(stage: Search, effort: float) -> int:
    """In each direction. Small problems have the most local optima for their cost, and get most."""
    family = stage.family
    if _is_plain(stage):
        return 0
    affordable = min(math.cbrt(family.restart_budget / _work(stage)), family.k / 2 + family.useful)
    return math.ceil(effort * max(affordable, family.least_restarts))
