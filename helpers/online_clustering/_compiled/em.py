"""Mixture kernels: fits that take in points one by one and improve by EM steps.

Shapes: m fits, k components, d columns, n atoms. X is (n, d) and counts is (n,). Losses and costs
here leave out (d / 2) ln(2 pi floor) a point, the least possible loss, so they are never negative.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._plumbing.checks import Floats
from .jit import Clumps, Rounds, inlined, kernel
from .ties import WORTH_MOVING

NEGLIGIBLE = 25.0  # nats behind the likeliest component: a responsibility of 1e-11
NARROW = 32  # with fewer columns, vector instructions run along the points and not the columns
BLOCK, WIDE_BLOCK = 256, 32  # points scored at a time, so that they stay in the cache
CLOSE = 1e-7  # nats: a lead or a gain that rounding could explain
SAFE = 1e150  # a product of variance ratios may grow this far before its logarithm is taken


class Rules(NamedTuple):
    floor: float
    spherical: bool
    prior_mass: float  # phantom points in each component ...
    prior_variances: Floats  # (d,) ... and their variance about its mean


class Fits(NamedTuple):
    """Kernels change these arrays in place. The last four follow from the others."""

    labels: NDArray[np.int16]  # (m, >= n) each atom's likeliest component
    centres: Floats  # (m, k, d)
    mass: Floats  # (m, k) summed responsibilities
    scatter: Floats  # (m, k, d) summed squared deviations
    entropy: Floats  # (m,) of the responsibilities
    precisions: Floats  # (m, k, d)
    log_peak: Floats  # (m, k) log of phantom and real mass times the density at the mean
    energy: Floats  # (m, k) each component's part of the cost
    cost: Floats  # (m,) EM's free energy: at least the fit's loss, and equal to it at convergence


@kernel
def _score(X: Floats, means: Floats, precisions: Floats, log_peak: Floats, out: Floats) -> Floats:
    """Fill out[j, i] with the log of component j's weight times its density at point i of a block.

    Returns a narrow block's columns, as (d, n).
    """
    n, d = X.shape
    columns = np.empty((d if d < NARROW else 0, n))
    if d < NARROW:
        for c in range(d):
            for i in range(n):
                columns[c, i] = X[i, c]
        for j in range(len(means)):
            for i in range(n):
                out[j, i] = log_peak[j]
            for c in range(d):
                mean, half = means[j, c], precisions[j, c] / 2
                for i in range(n):
                    out[j, i] -= (columns[c, i] - mean) ** 2 * half
        return columns
    for first in range(0, n, 4):  # four points share each load of a component
        p, q, r, s = first, min(first + 1, n - 1), min(first + 2, n - 1), min(first + 3, n - 1)
        for j in range(len(means)):
            to_p = to_q = to_r = to_s = 0.0
            for c in range(d):
                to_p += (X[p, c] - means[j, c]) ** 2 * precisions[j, c]
                to_q += (X[q, c] - means[j, c]) ** 2 * precisions[j, c]
                to_r += (X[r, c] - means[j, c]) ** 2 * precisions[j, c]
                to_s += (X[s, c] - means[j, c]) ** 2 * precisions[j, c]
            out[j, p], out[j, q] = log_peak[j] - to_p / 2, log_peak[j] - to_q / 2
            out[j, r], out[j, s] = log_peak[j] - to_r / 2, log_peak[j] - to_s / 2
    return columns


def log_densities(X: Floats, means: Floats, precisions: Floats, log_peak: Floats) -> Floats:
    """(n, k): the log of each component's weight times its density."""
    out = np.empty((len(means), len(X)))
    _score(X, means, precisions, log_peak, out)
    return out.T


@inlined
def _odds(behind: float) -> float:
    """exp(-behind), to within 1e-11. Unlike math.exp, a series and six squarings vectorise."""
    x = -behind / 64
    odds = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(6):
        odds *= odds
    return odds if behind < NEGLIGIBLE else 0.0


@kernel
def _share_out(scores: Floats, counts: Floats, labels: NDArray[np.int16]) -> float:
    """Turn a block's scores into responsibilities times counts. Fills `labels` with the likeliest
    components, and returns the summed entropy."""
    k, n = len(scores), len(counts)
    work = np.empty((4, n))
    peak, top, total, lag = work[0], work[1], work[2], work[3]
    for i in range(n):
        peak[i], top[i], total[i], lag[i] = -np.inf, k - 1, 0.0, 0.0
    for j in range(k):
        for i in range(n):
            peak[i] = max(scores[j, i], peak[i])
    for j in range(k):
        for i in range(n):
            behind = min(peak[i] - scores[j, i], NEGLIGIBLE)
            top[i] = min(top[i], j + (k if behind > CLOSE else 0.0))
            scores[j, i] = odds = _odds(behind)
            total[i] += odds
            lag[i] += odds * behind
    entropy = 0.0
    for i in range(n):
        labels[i], scale = top[i], counts[i] / total[i]
        entropy += counts[i] * math.log(total[i]) + lag[i] * scale
        total[i] = scale
    for j in range(k):
        for i in range(n):
            scores[j, i] *= total[i]
    return entropy


@inlined
def _normalise(scores: Floats, i: int) -> tuple[int, float, float]:
    """Turn row i into responsibilities. Returns the likeliest, the log sum and the entropy."""
    top = 0
    for j in range(scores.shape[1]):
        if scores[i, j] > scores[i, top]:
            top = j
    peak, total, lag = scores[i, top], 0.0, 0.0
    for j in range(scores.shape[1]):
        behind = peak - scores[i, j]
        scores[i, j] = 0.0
        if behind < NEGLIGIBLE:
            scores[i, j] = _odds(behind)
            total += scores[i, j]
            lag += scores[i, j] * behind
    log_total, scale = math.log(total), 1 / total
    for j in range(scores.shape[1]):
        scores[i, j] *= scale
    return top, peak + log_total, log_total + lag * scale


@kernel
def _maximise(pool: Fits, m: int, j: int, rules: Rules) -> None:
    """The M step of one component. Clipping at the floor is the constrained maximum."""
    scatter, precisions = pool.scatter[m, j], pool.precisions[m, j]
    mass, d = pool.mass[m, j] + rules.prior_mass, len(scatter)
    pooled = 0.0
    for c in range(d):
        pooled += (scatter[c] + rules.prior_mass * rules.prior_variances[c]) / d
    log_volume, volume, misfit = 0.0, 1.0, 0.0
    for c in range(d):
        own = scatter[c] + rules.prior_mass * rules.prior_variances[c]
        spread = pooled if rules.spherical else own
        variance = max(spread / mass, rules.floor) if mass > 0 else rules.floor
        precisions[c] = 1 / variance
        misfit += own * precisions[c]
    for c in range(d):  # one logarithm serves many columns
        volume *= rules.floor * precisions[c]
        if volume < 1 / SAFE or c == d - 1:
            log_volume, volume = log_volume - math.log(volume), 1.0
    pool.log_peak[m, j] = math.log(mass) - log_volume / 2 if mass > 0 else -np.inf
    pool.energy[m, j] = misfit / 2 - mass * pool.log_peak[m, j] if mass > 0 else 0.0


@kernel
def _total_up(pool: Fits, m: int, rules: Rules) -> float:
    """Set the cost of fit m, and return the log of its whole mass."""
    mass, energy = 0.0, 0.0
    for j in range(pool.mass.shape[1]):
        mass += pool.mass[m, j] + rules.prior_mass
        energy += pool.energy[m, j]
    pool.cost[m] = max(energy + mass * math.log(mass) - pool.entropy[m], 0.0)
    return math.log(mass)


@inlined
def _tally(X: Floats, i: int, weight: float, means: Floats, sums: Floats, j: int) -> None:
    """Add atom i to component j's deviations sums[0, j], and to their squares sums[1, j]."""
    for c in range(X.shape[1]):
        gap = X[i, c] - means[j, c]  # about the old mean, so that no digits cancel
        sums[0, j, c] += weight * gap
        sums[1, j, c] += weight * gap * gap


@kernel
def _refit(pool: Fits, m: int, mass: Floats, sums: Floats, entropy: float, rules: Rules) -> None:
    """The M step of fit m."""
    for j in range(len(mass)):
        pool.mass[m, j] = mass[j]
        for c in range(sums.shape[2]):
            shift = sums[0, j, c] / mass[j] if mass[j] > 0 else 0.0
            pool.centres[m, j, c] += shift
            pool.scatter[m, j, c] = max(sums[1, j, c] - sums[0, j, c] * shift, 0.0)
        _maximise(pool, m, j, rules)
    pool.entropy[m] = entropy
    _total_up(pool, m, rules)


@kernel
def recount(pool: Fits, m: int, atoms: Clumps, rules: Rules) -> None:
    """Rebuild fit m, with each atom wholly in the component of its label."""
    X, counts, variances = atoms
    means, labels = pool.centres[m], pool.labels[m]
    mass, sums = np.zeros(len(means)), np.zeros((2, *means.shape))
    for i in range(len(X)):
        j = labels[i] + 0  # as an int64, so that `_tally` compiles once
        mass[j] += counts[i]
        _tally(X, i, counts[i], means, sums, j)
        for c in range(X.shape[1] if i < len(variances) else 0):
            sums[1, j, c] += counts[i] * variances[i, c]
    _refit(pool, m, mass, sums, 0.0, rules)


@kernel
def step(pool: Fits, m: int, atoms: Clumps, rules: Rules) -> None:
    """One EM iteration of fit m. The points of a clump all have the same responsibilities."""
    X, counts, variances = atoms
    means, (k, d) = pool.centres[m], pool.centres.shape[1:]
    size = BLOCK if d < NARROW else WIDE_BLOCK
    mass, sums, entropy = np.zeros(k), np.zeros((2, k, d)), 0.0
    shares = np.empty((k, min(len(X), size)))
    for first in range(0, len(X), size):
        block = slice(first, first + size)
        columns = _score(X[block], means, pool.precisions[m], pool.log_peak[m], shares)
        clumps = variances[block]
        for i in range(len(clumps)):
            for j in range(k):
                misfit = 0.0
                for c in range(d):
                    misfit += clumps[i, c] * pool.precisions[m, j, c]
                shares[j, i] -= misfit / 2
        entropy += _share_out(shares, counts[block], pool.labels[m][block])
        for j in range(k):
            for i in range(len(clumps)):
                for c in range(d if shares[j, i] > 0 else 0):
                    sums[1, j, c] += shares[j, i] * clumps[i, c]
            total = 0.0
            for i in range(columns.shape[1]):
                total += shares[j, i]
            mass[j] += total
            for c in range(len(columns)):
                drift = scatter = 0.0
                for i in range(columns.shape[1]):
                    gap = columns[c, i] - means[j, c]
                    drift += shares[j, i] * gap
                    scatter += shares[j, i] * gap * gap
                sums[0, j, c] += drift
                sums[1, j, c] += scatter
            for i in range(0 if d < NARROW else columns.shape[1]):
                if shares[j, i] > 0:  # among many columns, most shares are nil
                    _tally(X, first + i, shares[j, i], means, sums, j)
    _refit(pool, m, mass, sums, entropy, rules)


@kernel
def lean(pool: Fits, m: int, last: Fits, momentum: float) -> None:
    """Carry fit m's components on along their latest step, which began at the single fit `last`.

    `last` moves up to where they were. Only `step` may follow, and it makes the fit whole again.
    """
    for j in range(pool.mass.shape[1]):
        peak = pool.log_peak[m, j]
        rate = momentum if min(peak, last.log_peak[0, j]) > -np.inf else 0.0
        pool.log_peak[m, j] += rate * (peak - last.log_peak[0, j]) if rate else 0.0
        last.log_peak[0, j] = peak
        for c in range(pool.centres.shape[2]):
            mean, precision = pool.centres[m, j, c], pool.precisions[m, j, c]
            pool.centres[m, j, c] += rate * (mean - last.centres[0, j, c])
            pool.precisions[m, j, c] *= (precision / last.precisions[0, j, c]) ** rate
            last.centres[0, j, c], last.precisions[0, j, c] = mean, precision


@inlined
def _plus(mass: float, weight: float) -> float:
    """Taking out the last atom must leave nothing, whatever the rounding."""
    return mass + weight if mass + weight > WORTH_MOVING * mass else 0.0


@kernel
def _add(pool: Fits, m: int, j: int, x: Floats, own: Floats, weight: float, rules: Rules) -> None:
    """Add an atom with the variances `own` to component j, or take it out if weight < 0."""
    means, scatter, before = pool.centres[m, j], pool.scatter[m, j], pool.mass[m, j]
    pool.mass[m, j] = _plus(before, weight)
    rate = weight / pool.mass[m, j] if pool.mass[m, j] > 0 else 0.0
    for c in range(len(x)):
        gap = x[c] - means[c]
        means[c] = means[c] + rate * gap if before else x[c]
        scatter[c] = max(scatter[c] + before * rate * gap * gap + weight * own[c], 0.0)
    _maximise(pool, m, j, rules)


@inlined
def _price(
    pool: Fits, m: int, j: int, x: Floats, own: Floats, weight: float, rules: Rules
) -> float:
    """What `_add` would change component j's energy by."""
    d, floor, prior = len(x), rules.floor, rules.prior_mass
    before = pool.mass[m, j]
    after = _plus(before, weight)
    if after + prior == 0:
        return -pool.energy[m, j]
    means, scatter, precisions = pool.centres[m, j], pool.scatter[m, j], pool.precisions[m, j]
    pull, mass = before * weight / after if after else 0.0, after + prior
    scale, misfit, growth = 1 / mass, 0.0, 1.0  # growth: of the product of the variances
    if rules.spherical:
        spread = 0.0
        for c in range(d):
            spread += scatter[c] + pull * (x[c] - means[c]) ** 2 + weight * own[c]
            spread += prior * rules.prior_variances[c]
        variance = max(spread, 0.0) * scale / d
        misfit = d * min(variance, floor)
        log_growth = d * math.log(max(variance, floor) * precisions[0])
    else:
        for c in range(d):
            spread = max(scatter[c] + pull * (x[c] - means[c]) ** 2 + weight * own[c], 0.0)
            variance = (spread + prior * rules.prior_variances[c]) * scale
            misfit += min(variance, floor)
            growth *= max(variance, floor) * precisions[c]
        log_growth = math.log(growth)
        if not abs(log_growth) < 2 * math.log(SAFE):  # the product has left the range of floats
            log_growth = 0.0
            for c in range(d):
                spread = max(scatter[c] + pull * (x[c] - means[c]) ** 2 + weight * own[c], 0.0)
                variance = (spread + prior * rules.prior_variances[c]) * scale
                log_growth += math.log(max(variance, floor) * precisions[c])
    # An empty component has its variances at the floor.
    log_height = pool.log_peak[m, j] - math.log(before + prior) if before + prior else 0.0
    log_peak = log_height + math.log(mass) - log_growth / 2
    return mass * (misfit / floor / 2 - log_peak) - pool.energy[m, j]


@kernel
def sweep(pool: Fits, m: int, atoms: Clumps, slack: Floats, drift: Floats, rules: Rules) -> Floats:
    """Hartigan's moves on a recounted fit: each atom goes where the refitted cost is least.

    slack[i, j] is what moving atom i to component j would cost. It is lowered by both components'
    `drift`, and measured anew only if then negative. Returns each component's share of mass moved.
    """
    labels, mass = pool.labels[m], pool.mass[m]
    X, counts, variances = atoms
    moved = np.zeros(len(mass))
    none = np.zeros(X.shape[1])
    for i in range(len(X)):
        x = X[i]
        width = variances[i] if i < len(variances) else none
        own, weight = labels[i] + 0, counts[i]  # + 0 widens it, so `_add` compiles once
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
            moved[own] += weight / mass[own]
            _add(pool, m, own, x, width, -weight, rules)
            _add(pool, m, home, x, width, weight, rules)
            moved[home] += weight / mass[home]
            labels[i], slack[i, own] = home, 0.0
            for j in range(len(mass)):
                slack[i, j] -= least
        slack[i, home] = np.inf
    _total_up(pool, m, rules)
    return moved


@kernel
def converge(pool: Fits, atoms: Clumps, rules: Rules) -> None:
    for m in range(len(pool.cost)):
        for _ in range(50):
            before = pool.cost[m]
            step(pool, m, atoms, rules)
            if abs(before - pool.cost[m]) < 1e-5:
                break


@kernel
def absorb(pool: Fits, X: Floats, rounds: Rounds, log: Floats, rules: Rules) -> int:
    """See `Family.absorb`. This is incremental EM: earlier points keep their responsibilities."""
    rows, weights, bars = rounds
    k, d = pool.centres.shape[1:]
    shares = np.empty((1, k))
    none = np.zeros(d)
    for t, i in enumerate(rows):
        least = np.inf
        for m in range(len(pool.cost)):
            means, precisions = pool.centres[m], pool.precisions[m]
            for j in range(k):
                distance = 0.0
                for c in range(d):
                    distance += (X[i, c] - means[j, c]) ** 2 * precisions[j, c]
                shares[0, j] = pool.log_peak[m, j] - distance / 2
            pool.labels[m, i], log_sum, entropy = _normalise(shares, 0)
            log[1, t, m] = _total_up(pool, m, rules) - log_sum
            log[0, t, m] = pool.cost[m]
            pool.entropy[m] += weights[t] * entropy
            for j in range(k):
                if shares[0, j] > 0:
                    _add(pool, m, j, X[i], none, weights[t] * shares[0, j], rules)
            _total_up(pool, m, rules)
            least = min(least, pool.cost[m])
        if least < bars[t]:
            return t + 1
    return len(rows)
