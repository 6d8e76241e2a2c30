"""The rounds between two refits, in one compiled call, for both kinds of pool.

Python sees Ctrl-C only after the call, so no round is ever left half done.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import MAX_MAGNITUDE, Floats, Ints
from ..numerics.distances import least
from ..numerics.jit import Record, as_index, by_type, lean_kernel, record, typed_once
from ..numerics.ties import TIE
from . import em, hartigan
from .family import Pool
from .merging import distances_to_columns, join
from .points import Weighted, find_equal
from .schedule import has_moved

FORGOTTEN = 1e-6  # A point with this share of a new one's weight, after 20 half-lives, is dropped.

loss_of = by_type({hartigan.Partitions: hartigan.loss_of, em.Fits: em.loss_of})
add_row = by_type({hartigan.Partitions: hartigan.add_row, em.Fits: em.add_row})


@record
class Forgetting(Record):
    """Old weights do not shrink in each round. New ones grow, and all are scaled back at times."""

    half_life: float
    half_lives: float  # So many have passed since the weights were last scaled back.
    forgotten_rounds: float  # So many rounds no longer count towards the stream's age.


@record
class Merging(Record):
    """Whether a new row becomes a weighted point of its own, or a part of an earlier one."""

    merges_repeats: bool
    squared_radius: float  # Within it, a row joins its nearest point. It is 0 until memory is full.
    new_share: float  # The radius adapts until this share of the rows becomes points of their own.
    rate: float  # In each round the radius changes by up to this share.
    idle_refits: int  # So many scheduled refits in a row have gained next to nothing.


class Index(NamedTuple):
    """The points that a row may join, sorted by the reference's clusters."""

    points: Ints  # (n,) their places among all the points
    columns: Floats  # (d, n) their coordinates
    starts: Ints  # (k + 1,) where each cluster's points begin
    metric: Floats  # (d,) each column's weight in a squared distance


class State(NamedTuple):
    """What the rounds need besides the pool. The first four are the arrays of records."""

    counts: np.ndarray
    schedule: np.ndarray
    forgetting: np.ndarray
    merging: np.ndarray
    store: Weighted  # This has a free row after the points.
    origin: Floats  # (d,) The points are measured from here.
    latest: Ints  # These are the points of the rounds since the last refit, as a ring.
    scratch: Floats  # This has space for k + 1 numbers, and for one for each point of the index.
    lookup: Index


@lean_kernel
def grown_weight(forgetting: np.ndarray, weight: float) -> float:
    """The weight with which a new row is stored, so that all earlier ones fade beside it."""
    state = forgetting[0]
    if state.half_life == np.inf:
        return weight
    state.half_lives += min(weight / state.half_life, -math.log2(FORGOTTEN))
    # w rounds of one point weigh 1 + q + ... + q^(w - 1), where q is the fading in a round.
    rate = math.log(2) / state.half_life
    return math.expm1(-rate * weight) / math.expm1(-rate) * 2**state.half_lives


@lean_kernel
def _home(state: State, n: int, x: Floats, cluster: int) -> int:
    """The point that the row x becomes a part of, or n if it is a new one."""
    merging, index = state.merging[0], state.lookup
    if merging.merges_repeats:
        return find_equal(state.store.X, n, x)
    if not len(index.points):
        return n
    start, stop = index.starts[cluster], index.starts[cluster + 1]
    gaps = state.scratch[: stop - start]
    distances_to_columns(index.columns, start, x, index.metric, gaps)
    gap, place = least(gaps)
    is_new = gap > merging.squared_radius
    merging.squared_radius *= 1 + merging.rate * (is_new - merging.new_share)
    return n if is_new else index.points[start + place]


@typed_once
@lean_kernel
def play(
    pool: Pool,
    reference: Pool,
    rules: em.Rules | None,
    state: State,
    X: Floats,
    weights: Floats,
    log: Floats,
) -> int:
    """Take in rows of X until work is due or a row is not finite, and return how many.

    If `log` has rows, then log[0, t, m] gets member m's cost before row t, log[1, t, m] gets its
    loss on that row, and log[2, t, 0] gets the leader's loss.
    """
    count, schedule, store, scratch = state.counts[0], state.schedule[0], state.store, state.scratch
    leader = least(pool.cost, TIE)[1]
    for t in range(len(X)):
        n, is_finite = count.points, True
        x = store.X[n]
        for c in range(len(x)):
            x[c] = X[t, c] - state.origin[c]
            is_finite &= abs(X[t, c]) <= MAX_MAGNITUDE
        if not is_finite:
            return t
        count.rows += 1
        if weights[t] == 0:
            continue
        weight = store.weights[n] = grown_weight(state.forgetting, weights[t])
        reference_loss, cluster = loss_of(reference, as_index(0), x, scratch, rules)
        i = _home(state, n, x, cluster)
        if i < n:
            join(store, i, n)
        else:
            n = count.points = n + 1
        state.latest[(count.rounds - schedule.last_refit) % len(state.latest)] = i
        count.rounds += 1

        points = Weighted(store.X[:n], store.weights[:n], store.variances[:n])
        paid = 0.0
        for m in range(len(pool.cost)):
            loss, _ = loss_of(pool, m, x, scratch, rules)
            paid = loss if m == leader else paid
            if len(log):
                log[0, t, m], log[1, t, m], log[2, t, 0] = pool.cost[m], loss, paid
            add_row(pool, m, x, weight, points, i, scratch, rules)
        cost, leader = least(pool.cost, TIE)

        lead = weight * (reference_loss - paid)
        schedule.reference_cost += weight * reference_loss
        schedule.new_weight += weight
        schedule.lead += lead
        schedule.lead_squares += min(abs(lead) / schedule.lead_unit, 1e100) ** 2
        schedule.is_due = (
            count.rounds >= schedule.stop_round
            or n >= schedule.stop_size
            or cost > schedule.stop_cost
            or 0 <= schedule.stop_unless_leader != leader
            or state.forgetting[0].half_lives >= 1
            or (count.rounds >= schedule.next_affordable and has_moved(schedule, cost))
        )
        if schedule.is_due:
            return t + 1
    return len(X)
