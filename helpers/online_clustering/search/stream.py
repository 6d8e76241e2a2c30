"""One round of a stream, for both kinds of pool. A call does whole rounds or nothing, since Python
sees Ctrl-C only after it."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..checks import Floats, Ints
from ..numerics.jit import by_pool, lean_kernel, typed_once
from ..numerics.ties import TIE, WORTH_MOVING
from . import em, hartigan
from .clumps import Clumps, distances, join, least

STRIDE = 0.03  # slopes: a leader that has gained this much on the anchor has moved ...
CHANCE = 3  # ... after allowing for this many times what it would gain on shuffled data
FORGOTTEN = 1e-6  # of a new point's weight, after 20 half-lives: a lighter atom is dropped

# Every number that a tracker keeps. The *anchor* is the leader of the last search or chase.
FIELDS = [
    "seen",  # rows, also those without weight
    "is_due",  # the rounds have stopped, and Python must look ...
    "stop_round",  # ... because this round has come,
    "stop_size",  # ... or there are so many atoms,
    "room",  # ... or their arrays are full,
    "earliest",  # ... or the leader has moved, in this round or later
    "is_few",  # a repeat only raises its atom's count
    "search_due",  # rounds
    "chase_due",
    "visited",
    "gap",  # rounds between the last visit and the one that is planned
    "credit",  # a fraction of a challenger, saved up for the next search
    "slope",  # of regret against ln t: the regret so far, with round s weighing s / t
    "anchor_cost",
    "old_mass",  # weight before ...
    "new_mass",  # ... and since the anchor was set
    "lead",  # the anchor's losses less the leader's, summed ...
    "squares",  # ... and in squares, as shares of ...
    "unit",  # ... this, so that they cannot overflow
    "half_life",
    "half_lives",  # since the weights were scaled back
    "faded",  # rounds that no longer count
    "floor_due",  # the round from which the variance floor is to be found anew
    "doublings",  # of the time between two searches
    "reach",  # the squared distance within which a point joins an atom ...
    "wanted",  # ... which adapts until this share of the points does not,
    "agility",  # ... by this share at a time
]
LEDGER = np.dtype([(name, np.float64) for name in FIELDS])

judge = by_pool({hartigan.Partitions: hartigan.judge, em.Fits: em.judge})
take = by_pool({hartigan.Partitions: hartigan.take, em.Fits: em.take})


class Desk(NamedTuple):
    """What a round needs at hand, besides the atoms and the pool."""

    ledger: np.ndarray  # (1,)
    recent: Ints  # round t's atom is at t modulo its length
    scratch: Floats  # for k + 1 numbers, or one for each atom of the directory
    # A directory of the atoms that a point may join, sorted by the anchor's clusters:
    order: Ints  # the atoms,
    columns: Floats  # their places as (d, n),
    bounds: Ints  # where each cluster starts,
    metric: Floats  # and each column's weight in a squared distance


@lean_kernel
def has_moved(ledger: Any, cost: float) -> bool:
    by_chance = CHANCE * ledger.new_mass / (ledger.old_mass + ledger.new_mass)
    return cost < ledger.anchor_cost * (1 - WORTH_MOVING) - ledger.slope * (STRIDE + by_chance)


@lean_kernel
def inflated(ledger: Any, weight: float) -> float:
    """So that a round need not touch every atom, it is the new points that grow heavier."""
    if ledger.half_life == np.inf:
        return weight
    ledger.half_lives += min(weight / ledger.half_life, -math.log2(FORGOTTEN))
    # w rounds of one point weigh 1 + q + ... + q^(w - 1), where q is the fading in a round.
    rate = math.log(2) / ledger.half_life
    return math.expm1(-rate * weight) / math.expm1(-rate) * 2**ledger.half_lives


@lean_kernel
def _home(points: Floats, n: int, x: Floats, cluster: int, desk: Desk) -> int:
    """The atom that x becomes part of, or n if it is a new one."""
    ledger = desk.ledger[0]
    for i in range(n if ledger.is_few else 0):
        if _equal(x, points[i]):
            return i
    if not len(desk.order):
        return n
    start, stop = desk.bounds[cluster], desk.bounds[cluster + 1]
    gaps = desk.scratch[: stop - start]
    distances(desk.columns, start, x, desk.metric, gaps)
    gap, place = least(gaps)
    is_new = gap > ledger.reach
    ledger.reach *= 1 + ledger.agility * (is_new - ledger.wanted)
    return n if is_new else desk.order[start + place]


@lean_kernel
def _equal(x: Floats, y: Floats) -> bool:
    for c in range(len(x)):  # noqa: SIM110
        if x[c] != y[c]:
            return False
    return True


@typed_once
@lean_kernel
def play(
    pool: Any,
    anchor: Any,
    rules: Any,
    store: Clumps,
    size: Ints,
    desk: Desk,
    X: Floats,
    weights: Floats,
    log: Floats,
) -> int:
    """Take in rows of X until work is due, and return how many. `size` holds atoms and rounds.

    log[0, t, m] gets member m's cost before row t, and log[1, t, m] its loss on that row.
    """
    ledger, scratch = desk.ledger[0], desk.scratch
    points, counts, variances = store
    for t in range(len(X)):
        ledger.seen += 1
        if weights[t] == 0:
            continue
        x, weight, n = X[t], inflated(ledger, weights[t]), size[0]
        anchor_loss, cluster = judge(anchor, 0, x, scratch, rules)
        for c in range(len(x)):
            points[n, c] = x[c]
        counts[n] = weight
        i = _home(points, n, x, cluster, desk)
        if i < n:
            join(store, i, n)
        else:
            n += 1
        desk.recent[size[1] % len(desk.recent)] = i
        size[0], size[1] = n, size[1] + 1

        atoms = Clumps(points[:n], counts[:n], variances[:n])
        paid, before, after = 0.0, np.inf, np.inf
        for m in range(len(pool.cost)):
            log[0, t, m] = pool.cost[m]
            log[1, t, m], _ = judge(pool, m, x, scratch, rules)
            if pool.cost[m] < before * (1 - TIE):
                paid, before = log[1, t, m], pool.cost[m]
            take(pool, m, x, weight, atoms, i, scratch, rules)
            after = min(after, pool.cost[m])

        lead = weight * (anchor_loss - paid)
        ledger.anchor_cost += weight * anchor_loss
        ledger.new_mass += weight
        ledger.lead += lead
        ledger.squares += min(abs(lead) / ledger.unit, 1e100) ** 2
        is_time = size[1] >= ledger.stop_round or ledger.half_lives >= 1
        is_full = n >= min(ledger.stop_size, ledger.room)
        if is_time or is_full or (size[1] >= ledger.earliest and has_moved(ledger, after)):
            ledger.is_due = True
            return t + 1
    return len(X)
