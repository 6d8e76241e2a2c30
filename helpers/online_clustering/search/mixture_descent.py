"""The descent of a mixture: Hartigan's moves where EM would stall, and then EM with momentum.

Among many columns, a point's own pull on its component holds it there, and no EM step frees it.
Hartigan's moves allow for that pull: a point goes wholly to where the refitted cost is least.
"""

import math

import numpy as np

from ..checks import Floats
from ..numerics.jit import allow_interrupt, as_index, inlined, lean_kernel
from . import em
from .descent import Stopping, is_hopeless
from .em import CLOSE, SAFE, Fits, Rules
from .hartigan import smallest
from .points import Weighted

LEAST_COLUMNS = 8  # With fewer columns, a point's pull on its own component does not trap EM.
DILUTE = 10  # Nor does it with more points than these for each component and column.
CRISP = 0.1  # Up to this entropy, in nats a point, a fit is nearly a partition.
TABLE = 10**7  # A table of slack may have so many entries, or as many as the points themselves.
# When 1% of a component moves, a point's slack seldom changes by over 12% of the median slack.
DRIFT = 12
SAMPLE = 512  # So many points are enough to find that median.


@lean_kernel
def _price(
    pool: Fits, m: int, j: int, x: Floats, own: Floats, weight: float, rules: Rules
) -> float:
    """What `em.add` would change component j's energy by."""
    d, floors, prior = len(x), rules.floors, rules.prior_mass
    before = pool.mass[m, j]
    after = em.mass_after(before, weight)
    if after + prior == 0:
        return -pool.energy[m, j]
    means, scatter, precisions = pool.centres[m, j], pool.scatter[m, j], pool.precisions[m, j]
    pull, mass = before * weight / after if after else 0.0, after + prior
    scale, misfit, growth = 1 / mass, 0.0, 1.0  # The product of the variances grows by `growth`.
    if rules.spherical:
        moment = 0.0
        for c in range(d):
            moment += scatter[c] + pull * (x[c] - means[c]) ** 2 + weight * own[c]
            moment += prior * rules.prior_variances[c]
        variance = max(moment, 0.0) * scale / d
        misfit = d * min(variance / floors[0], 1.0)
        log_growth = d * math.log(max(variance, floors[0]) * precisions[0])
    else:
        for c in range(d):
            moment = max(scatter[c] + pull * (x[c] - means[c]) ** 2 + weight * own[c], 0.0)
            variance = (moment + prior * rules.prior_variances[c]) * scale
            misfit += min(variance / floors[c], 1.0)
            growth *= max(variance, floors[c]) * precisions[c]
        log_growth = math.log(growth)
        if not abs(log_growth) < 2 * math.log(SAFE):  # The product has left the range of floats.
            log_growth = 0.0
            for c in range(d):
                moment = max(scatter[c] + pull * (x[c] - means[c]) ** 2 + weight * own[c], 0.0)
                variance = (moment + prior * rules.prior_variances[c]) * scale
                log_growth += math.log(max(variance, floors[c]) * precisions[c])
    # An empty component has its variances at the floor.
    log_height = pool.log_peak[m, j] - math.log(before + prior) if before + prior else 0.0
    log_peak = log_height + math.log(mass) - log_growth / 2
    return mass * (misfit / 2 - log_peak) - pool.energy[m, j]


@inlined
def sweep(
    pool: Fits, m: int, points: Weighted, slack: Floats, drift: Floats, rules: Rules
) -> Floats:
    """Offer each point of a partition a move. Returns the share of each component that moved.

    slack[i, j] is what moving point i to component j would cost. It is lowered by both components'
    `drift`, and measured anew only if it is then negative.
    """
    labels, mass = pool.labels[m], pool.mass[m]
    X, weights, variances = points
    moved, no_variances = np.zeros(len(mass)), np.zeros(X.shape[1])
    for i in range(len(X)):
        x, weight, own = X[i], weights[i], as_index(labels[i])
        width = variances[i] if len(variances) else no_variances
        home, least, refund = own, -CLOSE, np.nan
        for j in range(len(mass)):
            slack[i, j] -= drift[j] + drift[own]
            if j != own and slack[i, j] < 0:
                if math.isnan(refund):
                    refund = -_price(pool, m, own, x, width, -weight, rules)
                slack[i, j] = _price(pool, m, j, x, width, weight, rules) - refund
                if slack[i, j] < least:
                    home, least = j, slack[i, j] - CLOSE
        if home != own:
            for j, change in (own, -weight), (home, weight):
                moved[j] += weight / max(mass[j], mass[j] + change)
                em.add(pool, m, j, x, width, change, rules)
            labels[i], slack[i, own] = home, 0.0
            for j in range(len(mass)):
                slack[i, j] -= least
        slack[i, home] = np.inf
    em.update_cost(pool, m, rules)
    return moved


@inlined
def _median_slack(slack: Floats) -> float:
    """The median, over a sample of the points, of the distance to a move."""
    stride = 1 + len(slack) // SAMPLE
    sample = np.empty(len(slack) // stride)
    for i in range(len(sample)):
        least = np.inf
        for j in range(slack.shape[1]):
            least = min(least, slack[i * stride, j])
        sample[i] = abs(least)
    median = 0.0
    for i in smallest(sample, len(sample) // 2 + 1):
        median = max(median, sample[i])
    return median


@lean_kernel
def _extrapolate(pool: Fits, m: int, last: Floats, momentum: float) -> None:
    """Carry the components of a diagonal fit on along their latest step.

    `last` is (k, 2 d + 1), with each component's mean, precisions and log peak before that step,
    and it moves up. Only `em.step` may follow, which makes the fit consistent again.
    """
    d = pool.centres.shape[2]
    for j in range(len(last)):
        peak = pool.log_peak[m, j]
        is_moving = momentum > 0 and min(peak, last[j, -1]) > -np.inf
        if is_moving:
            pool.log_peak[m, j] += momentum * (peak - last[j, -1])
        last[j, -1] = peak
        for c in range(d):
            mean, precision = pool.centres[m, j, c], pool.precisions[m, j, c]
            if is_moving:
                pool.centres[m, j, c] += momentum * (mean - last[j, c])
                pool.precisions[m, j, c] *= (precision / last[j, d + c]) ** momentum
            last[j, c], last[j, d + c] = mean, precision


@inlined
def descend(
    pool: Fits, m: int, points: Weighted, rules: Rules, stopping: Stopping, bar: float, is_new: bool
) -> None:
    """Bring fit m near a local optimum, unless it shows no sign of getting below `bar`.

    A new fit has nothing but its labels yet. Regret grows with the number of parameters, so the
    tolerance is in nats for each component and column, and it shrinks with weights below 1.
    """
    (n, d), k = points.X.shape, pool.mass.shape[1]
    total = heaviest = 0.0
    for weight in points.weights:
        total, heaviest = total + weight, max(heaviest, weight)
    least_gain = stopping.tolerance * k * d * min(heaviest, 1.0)
    is_full = pool.scatter.shape[2] > d
    is_trapped = d >= LEAST_COLUMNS and 1 < k < n < DILUTE * k * d and not is_full
    is_trapped &= n * k <= max(TABLE, n * d) and (is_new or pool.entropy[m] <= CRISP * total)
    if is_new or is_trapped:
        em.rebuild(pool, m, points, rules)
    # Letting components share the points, afterwards, gains less than CRISP for each.
    leeway = CRISP * total
    if is_trapped and not _move_points(pool, m, points, rules, stopping, bar + leeway, least_gain):
        return
    # Nesterov's momentum builds up while the cost falls, and starts again when it rises.
    has_momentum = not (is_full or stopping.is_exhaustive)
    last, before, run, steps = np.zeros((k, 2 * d + 1)), pool.cost[m], 0, 0
    while steps < stopping.steps:
        allow_interrupt()
        momentum = max(run - 1, 0) / (run + 2) if has_momentum else 0.0
        if has_momentum:
            _extrapolate(pool, m, last, momentum)
        em.step(pool, m, points, rules)
        after = pool.cost[m]
        if momentum and after > before + CLOSE:
            run = 0
            continue
        if abs(before - after) <= least_gain or is_hopeless(before, after, bar, stopping):
            break
        before, run, steps = after, run + 1, steps + 1


@inlined
def _move_points(
    pool: Fits,
    m: int,
    points: Weighted,
    rules: Rules,
    stopping: Stopping,
    bar: float,
    least_gain: float,
) -> bool:
    """Sweep until that gains little. Returns False on giving up hope of getting below `bar`."""
    k = pool.mass.shape[1]
    slack = np.full((len(points.X), k), -1.0)  # It has run out, so the first sweep measures all.
    drift = np.zeros(k)
    for _ in range(stopping.steps):
        allow_interrupt()
        before = pool.cost[m]
        drift = sweep(pool, m, points, slack, drift, rules)
        if is_hopeless(before, pool.cost[m], bar, stopping):
            return False
        if before - pool.cost[m] <= least_gain:
            break
        scale = DRIFT * _median_slack(slack)
        for j in range(k):
            drift[j] *= scale
    return True
