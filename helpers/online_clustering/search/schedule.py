"""When Follow the Leader refits, and why.

Exact FTL would solve the whole problem again after every point. Here a round only updates each
member of the pool for the new point, by Hartigan's moves or by incremental EM. Two kinds of refit
come on top of that. Both depend on the points alone, so batching the rows changes nothing.

A *scheduled refit* comes whenever t has grown by a few percent. It lets the members descend, and
tries restarts. On shuffled data that is enough, since the best model moves by about 1 / t a round.

A *triggered refit* is for ordered data, where the latest points all pull one way and each round of
delay costs regret. It lets the leader and one other member descend, and tries one restart near the
latest points. It is set off in two ways:

- The leader has moved. That is, it has gained more on the *reference*, a frozen copy of the last
  refit's leader, than it would on shuffled data.
- A timer runs out. Each refit shortens it if the points since the last one looked ordered, and
  lengthens it otherwise, until the scheduled refits alone are enough.

A budget keeps the work of triggered refits about linear in t. Gains are measured against the slope
of regret in ln t, so one set of constants serves every loss and scale.

Two cases add to this. While there are at most 64 distinct points, each new one brings a scheduled
refit. And a summary, which merges or forgets points, also refits when its memory is full and after
each half-life, but waits up to 16 times as long while its refits gain nothing.
"""

import math

import numpy as np
from numba.extending import register_jitable

from ..checks import Floats, Ints
from ..numerics.distances import Labels
from ..numerics.jit import Record, kernel, record
from ..numerics.ties import WORTH_MOVING

MOVED = 0.03  # A leader has moved once it has gained this share of the slope on the reference.
BY_CHANCE = 3  # To that we add so many times what it would gain on shuffled data.
JUMP = 30  # After a gain of so many slopes, as on an outlier, the best fit may be far away.
SURGE = 0.5  # One refit raises the slope by at most this share, or an outlier would blunt it.
ORDERED = 0.5  # Points look ordered if they are so many standard errors from shuffled ones.
DOUBT = 1  # It takes up to so many more while refits are rare, or chance alone would start them.
# While t grows by a factor of e, the budget allows so many refits, over the fourth root of the
# number of points and parameters.
BUDGET = 4000
BURST = 30  # So many refits of the budget can be saved up for a sudden change.
THRIFT = 1.5  # The timer is so many times slower than the budget allows, so that some are saved.
LATEST = 128  # So many rounds since the last refit are remembered, to show where new points fall.


@record
class Schedule(Record):
    """When the next refits are due, and how the leader has moved since the last one."""

    # The compiled rounds stop for Python, and set `is_due`, once one of these is reached.
    is_due: bool
    stop_round: float
    stop_size: float  # This counts weighted points.
    stop_cost: float  # Above this cost, the leader may no longer be the exact optimum.
    stop_unless_leader: int  # The rounds stop when another member leads. -1 switches that off.

    last_refit: int
    next_scheduled: float
    next_thorough: float  # From this round on, a scheduled refit also searches thoroughly.
    saved_restarts: float  # This fraction of a restart is left over for the next scheduled refit.
    timer: float  # So many rounds after the last refit, a triggered one is due.
    next_triggered: float
    next_step: float  # In this round a k-means leader looks for new borderline points.
    next_affordable: float  # The budget allows no triggered refit before this round.

    slope: float  # This estimates b in regret = b ln t, by the regret with round s weighing s / t.
    reference_cost: float  # The reference would have paid this on all the points.
    old_weight: float  # This is the weight of the points up to the last refit.
    new_weight: float  # This is the weight of the points since.
    lead: float  # This sums the reference's losses less the leader's, since the last refit.
    lead_squares: float  # This sums their squares, in units of `lead_unit` lest they overflow.
    lead_unit: float


def new_schedule() -> Schedule:
    never = "stop_cost", "timer", "next_triggered", "next_step", "next_affordable"
    return Schedule.of(stop_unless_leader=-1, lead_unit=1.0, **dict.fromkeys(never, math.inf))


@register_jitable
def has_moved(schedule: Schedule, cost: float) -> bool:
    """Whether a leader of this cost is clearly better than the reference."""
    by_chance = BY_CHANCE * schedule.new_weight / (schedule.old_weight + schedule.new_weight)
    threshold = schedule.slope * (MOVED + by_chance)
    return cost < schedule.reference_cost * (1 - WORTH_MOVING) - threshold


def has_jumped(schedule: Schedule, cost: float) -> bool:
    return 0 < JUMP * schedule.slope < schedule.reference_cost - cost


@kernel
def imbalance(labels: Labels, weights: Floats, latest: Ints, k: int) -> float:
    """How unevenly the latest points fall on the clusters: chi-squared, in standard errors."""
    expected, found, total = np.zeros(k), np.zeros(k), 0.0
    for i in range(len(weights)):
        expected[labels[i]] += weights[i]
        total += weights[i]
    for i in latest:
        found[labels[i]] += 1 / len(latest)
    chi_squared = 0.0
    for j in range(k):
        share = expected[j] / total
        if share > 0:
            chi_squared += (found[j] - share) ** 2 / share * len(latest)
    return (chi_squared - k) / math.sqrt(2 * k)


def plan_triggered(
    schedule: Schedule, t: int, cost: float, imbalance: float, period: int, spacing: float
) -> None:
    """Set the timer after a refit in round t, before which the leader had this `cost`.

    Scheduled refits come every `period` rounds. The budget allows a triggered one in every
    `spacing` rounds, on average.
    """
    s = schedule
    # Since the last refit, the leaders have paid this much more than the least cost has risen.
    regret = max(s.reference_cost - s.lead - cost, 0.0)
    regret = min(regret, SURGE * s.slope) if s.slope else regret
    s.slope = s.slope * s.old_weight / (s.old_weight + s.new_weight) + regret
    # Points look ordered if the leader keeps beating the reference, or if they favour a cluster.
    order = max(s.lead / s.lead_unit / (math.sqrt(s.lead_squares) + WORTH_MOVING), imbalance)
    # A scheduled refit that cuts the wait short says nothing of how fast the leader moves.
    timer = t - s.last_refit if has_moved(s, cost) else min(s.timer, period)
    # The timer shrinks to a quarter at most if the points look ordered, and at most doubles if not.
    timer *= 2 ** min(max(ORDERED + DOUBT * timer / period - order, -2), 1)
    s.timer = timer = max(timer, THRIFT * spacing, 1)
    s.next_triggered = t + round(timer) if 2 * timer < period else math.inf
    s.next_affordable = max(min(s.next_affordable, t), t - BURST * spacing) + spacing


def note_reference(schedule: Schedule, t: int, cost: float, weight: float) -> None:
    """The new reference has this cost in round t, on points of this weight."""
    schedule.last_refit = t
    schedule.reference_cost, schedule.lead_unit = cost, cost or 1.0
    schedule.old_weight = weight
    schedule.new_weight = schedule.lead = schedule.lead_squares = 0.0
