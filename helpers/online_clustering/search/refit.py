"""A whole refit of a pool in one compiled call: descents, restarts, and the choice of members."""

from typing import Any, NamedTuple

import numpy as np

from ..checks import Floats, Ints
from ..numerics.distances import Labels
from ..numerics.jit import kernel, typed_once
from ..numerics.ties import TIE
from . import em, hartigan, mixture_descent, starts
from .descent import Stopping
from .points import Weighted
from .sketch import Projection


class Membership(NamedTuple):
    """Who may be in the pool."""

    places: int  # A newcomer must end among so many cheapest.
    size: int  # The pool keeps at most so many.
    overlap: float  # Two solutions that group this share of the points alike count as one.
    # No two overlap by more than 1, so a greater `overlap` switches the pruning off.


@typed_once
@kernel
def refit(
    pool: Any,
    members: Ints,
    size: int,
    descents: Ints,
    restarts: starts.Restarts,
    points: Weighted,
    sketch: Projection | None,
    rules: em.Rules | None,
    stopping: Stopping,
    membership: Membership,
) -> int:
    """Descend from the rows `descents`, try the restarts, and return the new number of members.

    The first `size` of `members` are the rows of `pool` that hold members, oldest first, and the
    rest are its spare rows. Both change in place. A descent from the row `size` is a newcomer's.
    k-means has a `sketch` and mixtures have `rules`, and the branch for a None is not compiled.
    """
    k, n = pool.mass.shape[1], len(points.X)
    jobs = len(descents) + restarts.number
    for job in range(jobs):
        is_restart = job >= len(descents)
        m = members[size] if is_restart else descents[job]
        is_newcomer = is_restart or m == size
        ranking = _ranking(pool.cost, members[:size])
        if is_restart:
            leader, is_first = ranking[0], job == len(descents)
            centres, own = pool.centres[leader], pool.labels[leader]
            starts.propose(restarts, points.weights, centres, own, is_first, pool.labels[m])
        is_contested = is_newcomer and size >= membership.places
        bar = pool.cost[ranking[membership.places - 1]] if is_contested else np.inf
        if sketch is not None:
            hartigan.descend(pool, m, points, sketch, stopping, bar, is_restart)
        if rules is not None:
            mixture_descent.descend(pool, m, points, rules, stopping, bar, is_restart)
        has_joined = is_newcomer and pool.cost[m] <= bar
        if has_joined or job == jobs - 1:
            size = _prune(pool.cost, pool.labels, n, k, members, size + has_joined, membership)
    return size


@kernel
def _ranking(cost: Floats, members: Ints) -> Ints:
    """The members from the cheapest on. The older wins a tie, whatever the rounding."""
    ranking = members.copy()
    for i in range(1, len(ranking)):
        while i and cost[ranking[i]] < cost[ranking[i - 1]] * (1 - TIE):
            ranking[i - 1], ranking[i] = ranking[i], ranking[i - 1]
            i -= 1
    return ranking


@kernel
def _prune(
    cost: Floats, labels: Labels, n: int, k: int, members: Ints, size: int, membership: Membership
) -> int:
    """Move the cheapest distinct members to the front, oldest first, and return their number."""
    if membership.overlap > 1:
        return size
    sample = range(0, n, max(n // (starts.SAMPLE + starts.PER_CLUSTER * k), 1))
    together, most = np.zeros((k, k), np.int64), np.zeros((2, k), np.int64)
    is_kept, kept = np.zeros(len(cost), np.int64), 0
    for new in _ranking(cost, members[:size]):
        is_distinct = kept < membership.size
        for old in members[:size]:
            if not (is_distinct and is_kept[old]):
                continue
            for i in sample:
                together[labels[new, i], labels[old, i]] += 1
            for i in sample:  # This touches far fewer cells than k^2, and clears them.
                a, b = labels[new, i], labels[old, i]
                if together[a, b]:
                    most[0, a] = max(most[0, a], together[a, b])
                    most[1, b] = max(most[1, b], together[a, b])
                    together[a, b] = 0
            by_new = by_old = 0  # So many points stay together, whatever the clusters are called.
            for j in range(k):
                by_new, by_old = by_new + most[0, j], by_old + most[1, j]
                most[0, j] = most[1, j] = 0
            is_distinct = min(by_new, by_old) < membership.overlap * len(sample)
        is_kept[new] = is_distinct
        kept += is_distinct
    front = 0
    for place in range(size):
        if is_kept[members[place]]:
            members[front], members[place] = members[place], members[front]
            front += 1
    return kept
