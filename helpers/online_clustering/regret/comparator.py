"""The comparator: the best fit in hindsight that we can find to the points up to each round."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..checks import Floats, Ints
from ..game import Game, Tick
from ..models import Clustering
from ..numerics.distances import nearest
from ..results.rounds import log_rounds
from ..search import starts
from ..search.points import Points
from ..search.pool import Search
from ..search.tracker import Tracker
from .prefix import Prefix

LEAST_RESTARTS = 3  # Every stage tries at least so many in each direction.
LAST_STAGE = 3  # For mixtures on wide data, the last stage tries so many times as many.
# Work is counted in the units of n k d, to choose the restarts and to move the progress bar.
OVERHEAD = 1e5  # This is the work of the Python around one descent.
CARRYING = 4  # So many of a stage's descents begin at its neighbours' fits.
TRACKING = 3e4  # This is the work of following one round of few points.


class Hindsight(NamedTuple):
    costs: Floats  # These are the best fits' costs, at the rounds that were asked for.
    model: Clustering  # This is the best fit of all the points.
    is_exact: bool
    distinct: int


def best_fits(
    points: Floats, game: Game, rng: np.random.Generator, rounds: Ints, effort: float, tick: Tick
) -> Hindsight:
    """Search at the log-spaced rounds, the *stages*, and carry good fits both ways between them.

    `rounds` rise, and include `log_rounds(len(points))`. The others start from the fits of their
    two neighbours, and so change none of those. `effort` multiplies the number of restarts.
    The ticks add up to `len(points)`.
    """
    family = game.loss.family(game.box)
    origin = game.box.origin
    horizon = len(points)
    standard = log_rounds(horizon)
    whole = Prefix(points)
    whole.advance(horizon)
    is_tracked = whole.is_dense and len(rounds) > len(standard)
    stages = [Search(family, p, rng, family.thorough) for p in _prefixes(points, origin, standard)]
    others = [] if is_tracked else _prefixes(points, origin, np.setdiff1d(rounds, standard))
    spare = np.random.default_rng(0)  # So the other rounds change no draw of the stages.
    extras = {p.rounds: Search(family, p, spare, family.thorough) for p in others}

    counts = [_restarts(stage, effort) for stage in stages]
    if family.effort.thorough_restarts:  # The last stage has no later one to mend what it misses.
        counts[-1] *= LAST_STAGE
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
        if is_tracked:  # A learner's search follows every round, with hints from the stages.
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


def _prefixes(points: Floats, origin: Floats, rounds: Ints) -> Iterator[Points]:
    """The weighted points up to each of the rounds. They all share one array."""
    prefix = Points(points.shape[1], len(points))
    for t in rounds.tolist():
        prefix.merge_while_few(points[prefix.rounds : t] - origin)
        prefix.extend(points[prefix.rounds : t] - origin)
        yield Points.of(prefix.X, prefix.weights.copy() if prefix.are_few else prefix.weights)


def _search(stages: list[Search], counts: list[int], report: Callable[[float], None]) -> None:
    """Forwards and backwards with restarts, and forwards again with what they found."""
    forwards = list(zip(stages, counts, strict=True))
    offered: dict[tuple[Search, Search], float] = {}  # The fit last carried across had this cost.
    stages[0].offer(np.zeros(1, np.int64))
    for sweep in forwards, forwards[::-1], [(stage, 0) for stage in stages]:
        source = sweep[0][0]
        for stage, restarts in sweep:
            if stage is not source and offered.get((source, stage)) != source.pool.cost.min():
                offered[source, stage] = source.pool.cost.min()
                _carry(source, stage)
            report(CARRYING / 3 * _work(stage))
            if restarts and not stage.is_settled:
                if source.is_settled:  # Its fit may have left clusters empty.
                    X, k = stage.family.in_units(stage.points.X), stage.family.k
                    stage.offer(
                        nearest(X, starts.seeds(X, stage.points.weights, k, stage.generator))
                    )
                stage.sketch = stage.sketch or source.sketch
                stage.review_sketch()
                stage.explore(restarts, partial(report, _work(stage)))
            else:
                report(restarts * _work(stage))
            source = stage
    for stage in stages:
        if stage.is_sketched:  # The last word belongs to the points themselves.
            stage.is_sketched = False
            stage.refit([stage.leader])


def _carry(source: Search, target: Search) -> None:
    """Offer one round's best fit to another, unless that round's optimum can be worked out."""
    family, prefix = target.family, target.points
    if not _is_plain(target):
        target.admit(family.resume(source.pool, source.leader, prefix))
    elif target.is_empty:
        labels = family.solve(prefix, math.inf)
        labels = prefix.apart(family.k) if labels is None else labels
        target.offer(np.zeros(prefix.n, np.int64) if labels is None else labels)


def _is_plain(stage: Search) -> bool:
    """Whether the best fit needs no search."""
    family, prefix = stage.family, stage.points
    return family.is_solvable(prefix.n) or prefix.apart(family.k) is not None


def _work(search: Search) -> float:
    return search.points.X.size * search.family.k + OVERHEAD


def _restarts(stage: Search, effort: float) -> int:
    """The restarts in each direction. Small problems have most local optima for their cost."""
    family = stage.family
    if _is_plain(stage):
        return 0
    affordable = min(
        math.cbrt(family.restart_budget / _work(stage)), family.k / 2 + family.useful_restarts
    )
    return math.ceil(effort * max(affordable, LEAST_RESTARTS))
