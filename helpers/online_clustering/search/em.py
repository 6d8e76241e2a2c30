"""Mixture kernels: fits that take in points one by one and improve by EM steps.

Shapes: m fits, k components, d columns, n atoms, and q = d second moments, or d^2 if they are full.
Losses and costs leave out ln(2 pi floor) / 2 a value, the least possible, so none is negative.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..numerics.jit import kernel, lean_kernel
from ..numerics.spectra import ROUNDING
from ..numerics.ties import TIE, WORTH_MOVING
from .clumps import Clumps, spread

NEGLIGIBLE = 25.0  # nats behind the likeliest component: a responsibility of 1e-11
NARROW = 32  # with fewer columns, vector instructions run along the points and not the columns
BLOCK, WIDE_BLOCK = 256, 32  # points scored at a time, so that they stay in the cache
CLOSE = 1e-7  # nats: a lead or a gain that rounding could explain
SAFE = 1e150  # a product of variance ratios may grow this far before its logarithm is taken

Fitted = tuple[float, float]  # the log of the variances' product over the floor's, and the misfit


class Rules(NamedTuple):
    floors: Floats  # (d,) all the same if spherical
    spherical: bool
    prior_mass: float  # phantom points in each component ...
    prior_variances: Floats  # (d,) ... and their variance about its mean


class Fits(NamedTuple):
    """Kernels change these arrays in place. The last five follow from the others."""

    labels: NDArray[np.int16]  # (m, >= n) each atom's likeliest component
    centres: Floats  # (m, k, d)
    mass: Floats  # (m, k) summed responsibilities
    scatter: Floats  # (m, k, q) summed second moments about the centres
    entropy: Floats  # (m,) of the responsibilities
    precisions: Floats  # (m, k, q)
    axes: Floats  # (m, k, d, d) rows that whiten a full covariance, narrowest first; else (m, k, 0)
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


@lean_kernel
def _score_one(x: Floats, mean: Floats, precisions: Floats, axes: Floats, enough: float) -> float:
    """Half the squared Mahalanobis distance, or anything above `enough` if it is."""
    total = 0.0
    if axes.ndim == 1:
        for c in range(len(x)):
            total += (x[c] - mean[c]) ** 2 * precisions[c]
    else:
        for a in range(len(x)):
            along = 0.0
            for c in range(len(x)):
                along += axes[a, c] * (x[c] - mean[c])
            total += along * along
            if total > 2 * enough:  # the narrowest axes rule most components out
                break
    return total / 2


def log_densities(X: Floats, means: Floats, precisions: Floats, log_peak: Floats) -> Floats:
    """(n, k): the log of each component's weight times its density."""
    out = np.empty((len(means), len(X)))
    _score(X, means, precisions, log_peak, out)
    return out.T


@kernel
def log_sums(scores: Floats) -> Floats:
    """ln of the summed exp(scores) along the middle axis. Most terms are too small to count."""
    m, k, n = scores.shape
    out, totals = np.full((m, n), -np.inf), np.empty(n)
    for p in range(m):
        top = out[p]
        totals[:] = 0
        for j in range(k):
            for i in range(n):
                top[i] = max(top[i], scores[p, j, i])
        for j in range(k):
            for i in range(n):
                if k > BLOCK:  # an average of very many, for which speed matters more than digits
                    totals[i] += odds_of(top[i] - scores[p, j, i])
                elif scores[p, j, i] == top[i]:
                    totals[i] += 1
                elif not scores[p, j, i] < top[i] - 2 * NEGLIGIBLE:  # NaN must show
                    totals[i] += math.exp(scores[p, j, i] - top[i])
        for i in range(n):
            top[i] += math.log(totals[i])
    return out


@lean_kernel
def odds_of(behind: float) -> float:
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
            scores[j, i] = odds = odds_of(behind)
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


@lean_kernel
def _fit_columns(scatter: Floats, mass: float, rules: Rules, precisions: Floats) -> Fitted:
    d, scale, pooled = len(scatter), 1 / mass if mass > 0 else 0.0, 0.0
    for c in range(d if rules.spherical else 0):
        pooled += (scatter[c] + rules.prior_mass * rules.prior_variances[c]) / d
    log_volume, volume, misfit = 0.0, 1.0, 0.0
    for c in range(d):
        own = max(scatter[c], 0.0) + rules.prior_mass * rules.prior_variances[c]
        precisions[c] = 1 / max((pooled if rules.spherical else own) * scale, rules.floors[c])
        misfit += own * precisions[c]
    for c in range(d):  # one logarithm serves many columns
        volume *= min(rules.floors[c] * precisions[c], 1.0)  # reordered, it could underflow
        if volume < 1 / SAFE or c == d - 1:
            log_volume, volume = log_volume - math.log(volume), 1.0
    return log_volume, misfit


@kernel
def _fit_axes(
    scatter: Floats, mass: float, rules: Rules, precisions: Floats, axes: Floats
) -> Fitted:
    """As in `spectra.clipped`."""
    d, scale = len(axes), 1 / mass if mass > 0 else 0.0
    moments, units = scatter.copy().reshape(d, d), np.sqrt(rules.floors)
    for a in range(d):
        moments[a, a] += rules.prior_mass * rules.prior_variances[a]
        for c in range(d):
            moments[a, c] /= units[a] * units[c]
    spreads, columns = np.linalg.eigh(moments)
    least, log_volume, misfit = 1 + ROUNDING * spreads[-1] * scale, 0.0, 0.0
    for a in range(d):
        variance = max(spreads[a] * scale, least)
        log_volume += math.log(variance)
        misfit += spreads[a] / variance
        for c in range(d):
            axes[a, c] = columns[c, a] / math.sqrt(variance) / units[c]
    np.dot(axes.T, axes, precisions.reshape(d, d))
    return log_volume, misfit


@lean_kernel
def _maximise(pool: Fits, m: int, j: int, axes: Floats, rules: Rules) -> None:
    """The M step of one component. Clipping at the floor is the constrained maximum."""
    scatter, precisions = pool.scatter[m, j], pool.precisions[m, j]
    mass = pool.mass[m, j] + rules.prior_mass
    if axes.ndim == 1:  # of an argument, so that only one branch is compiled
        log_volume, misfit = _fit_columns(scatter, mass, rules, precisions)
    else:
        log_volume, misfit = _fit_axes(scatter, mass, rules, precisions, axes)
    pool.log_peak[m, j] = math.log(mass) - log_volume / 2 if mass > 0 else -np.inf
    pool.energy[m, j] = misfit / 2 - mass * pool.log_peak[m, j] if mass > 0 else 0.0


@lean_kernel
def _total_up(pool: Fits, m: int, rules: Rules) -> None:
    mass, energy = 0.0, 0.0
    for j in range(pool.mass.shape[1]):
        mass += pool.mass[m, j] + rules.prior_mass
        energy += pool.energy[m, j]
    pool.cost[m] = max(energy + mass * math.log(mass) - pool.entropy[m], 0.0)


@lean_kernel
def _tally(x: Floats, weight: float, mean: Floats, drift: Floats, moments: Floats) -> None:
    """Sum deviations from a component's old mean, so that no digits cancel."""
    for c in range(len(x)):
        drift[c] += weight * (x[c] - mean[c])
    spread(moments, weight, x, mean)


@kernel
def _refit(pool: Fits, m: int, mass: Floats, drift: Floats, moments: Floats, rules: Rules) -> None:
    """The M step of fit m, from tallies."""
    d = drift.shape[1]
    shift, zero = np.zeros((2, d))
    for j in range(len(mass)):
        for c in range(d):
            shift[c] = drift[j, c] / mass[j] if mass[j] > 0 else 0.0
            pool.centres[m, j, c] += shift[c]
        spread(moments[j], -mass[j], shift, zero)
        # Eigenvalues are dear, and among many columns few full components change in a step.
        is_same = moments.shape[1] > d and 0 < mass[j] == pool.mass[m, j]
        pool.mass[m, j] = mass[j]
        for c in range(moments.shape[1]):
            change = abs(pool.scatter[m, j, c] - moments[j, c])
            is_same = is_same and change <= TIE * moments[j, c // d * (d + 1)]
            pool.scatter[m, j, c] = moments[j, c]
        if not is_same:
            _maximise(pool, m, j, pool.axes[m, j], rules)
    _total_up(pool, m, rules)


@kernel
def recount(pool: Fits, m: int, atoms: Clumps, rules: Rules) -> None:
    """Rebuild fit m, with each atom wholly in the component of its label."""
    X, counts, variances = atoms
    means, labels = pool.centres[m], pool.labels[m]
    mass, drift, moments = (
        np.zeros(len(means)),
        np.zeros_like(means),
        np.zeros_like(pool.scatter[m]),
    )
    for i in range(len(X)):
        j = labels[i]
        mass[j] += counts[i]
        _tally(X[i], counts[i], means[j], drift[j], moments[j])
        for c in range(moments.shape[1] if len(variances) else 0):
            moments[j, c] += counts[i] * variances[i, c]
    pool.entropy[m] = 0.0
    _refit(pool, m, mass, drift, moments, rules)


@kernel
def step(pool: Fits, m: int, atoms: Clumps, rules: Rules) -> None:
    """One EM iteration of fit m. The points of a clump all have the same responsibilities."""
    X, counts, variances = atoms
    means, precisions, log_peak = pool.centres[m], pool.precisions[m], pool.log_peak[m]
    (k, d), q = means.shape, precisions.shape[1]
    size = BLOCK if d < NARROW else WIDE_BLOCK
    mass, drift, moments = np.zeros(k), np.zeros((k, d)), np.zeros((k, q))
    shares, columns = np.empty((k, min(len(X), size))), np.empty((0, 0))
    pool.entropy[m] = 0.0
    for first in range(0, len(X), size):
        block = slice(first, first + size)
        points, clumps = X[block], variances[block]
        if q == d:
            columns = _score(points, means, precisions, log_peak, shares)
        for i in range(len(points) if q > d or len(clumps) else 0):
            peak = -np.inf
            for j in range(k):
                score = shares[j, i] if q == d else log_peak[j]
                for c in range(q if len(clumps) else 0):
                    score -= clumps[i, c] * precisions[j, c] / 2
                if q > d:
                    enough = score - peak + NEGLIGIBLE
                    score -= _score_one(points[i], means[j], precisions[j], pool.axes[m, j], enough)
                shares[j, i], peak = score, max(peak, score)
        pool.entropy[m] += _share_out(shares, counts[block], pool.labels[m][block])
        for j in range(k):
            own = shares[j][: len(points)]
            total = 0.0
            for i in range(len(own)):
                total += own[i]
            mass[j] += total
            for i in range(len(clumps)):
                for c in range(q if own[i] > 0 else 0):
                    moments[j, c] += own[i] * clumps[i, c]
            for c in range(len(columns)):
                first_moment = second_moment = 0.0
                for i in range(len(own)):
                    gap = columns[c, i] - means[j, c]
                    first_moment += own[i] * gap
                    second_moment += own[i] * gap * gap
                drift[j, c] += first_moment
                moments[j, c] += second_moment
            for i in range(0 if len(columns) else len(own)):
                if own[i] > 0:  # among many columns, most shares are nil
                    _tally(points[i], own[i], means[j], drift[j], moments[j])
    _refit(pool, m, mass, drift, moments, rules)


@kernel
def carry_on(pool: Fits, m: int, last: Fits, momentum: float) -> None:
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


@lean_kernel
def _plus(mass: float, weight: float) -> float:
    """Taking out the last atom must leave nothing, whatever the rounding."""
    return mass + weight if mass + weight > WORTH_MOVING * mass else 0.0


@lean_kernel
def _add(pool: Fits, m: int, j: int, x: Floats, own: Floats, weight: float, rules: Rules) -> None:
    """Add an atom with the variances `own` to component j, or take it out if weight < 0."""
    mean, scatter, before = pool.centres[m, j], pool.scatter[m, j], pool.mass[m, j]
    pool.mass[m, j] = _plus(before, weight)
    rate = weight / pool.mass[m, j] if pool.mass[m, j] > 0 else 0.0
    spread(scatter, before * rate, x, mean)
    for c in range(len(own)):
        scatter[c] = max(scatter[c] + weight * own[c], 0.0)
    for c in range(len(x)):
        mean[c] = mean[c] + rate * (x[c] - mean[c]) if before else x[c]
    _maximise(pool, m, j, pool.axes[m, j], rules)


@lean_kernel
def _price(
    pool: Fits, m: int, j: int, x: Floats, own: Floats, weight: float, rules: Rules
) -> float:
    """What `_add` would change component j's energy by."""
    d, floors, prior = len(x), rules.floors, rules.prior_mass
    before = pool.mass[m, j]
    after = _plus(before, weight)
    if after + prior == 0:
        return -pool.energy[m, j]
    means, scatter, precisions = pool.centres[m, j], pool.scatter[m, j], pool.precisions[m, j]
    pull, mass = before * weight / after if after else 0.0, after + prior
    scale, misfit, growth = 1 / mass, 0.0, 1.0  # growth: of the product of the variances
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
        if not abs(log_growth) < 2 * math.log(SAFE):  # the product has left the range of floats
            log_growth = 0.0
            for c in range(d):
                moment = max(scatter[c] + pull * (x[c] - means[c]) ** 2 + weight * own[c], 0.0)
                variance = (moment + prior * rules.prior_variances[c]) * scale
                log_growth += math.log(max(variance, floors[c]) * precisions[c])
    # An empty component has its variances at the floor.
    log_height = pool.log_peak[m, j] - math.log(before + prior) if before + prior else 0.0
    log_peak = log_height + math.log(mass) - log_growth / 2
    return mass * (misfit / 2 - log_peak) - pool.energy[m, j]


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
        width = variances[i] if len(variances) else none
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


@lean_kernel
def judge(pool: Fits, m: int, x: Floats, shares: Floats, rules: Rules) -> tuple[float, int]:
    """The loss of x, and its likeliest component. Fills `shares` with the k responsibilities, and
    after them their entropy."""
    k = pool.mass.shape[1]
    top, peak, mass = 0, -np.inf, 0.0
    for j in range(k):
        mean, score = pool.centres[m, j], pool.log_peak[m, j]
        enough = score - peak + NEGLIGIBLE
        shares[j] = score - _score_one(x, mean, pool.precisions[m, j], pool.axes[m, j], enough)
        if shares[j] > peak:
            top, peak = j, shares[j]
        mass += pool.mass[m, j] + rules.prior_mass
    total = lag = 0.0
    for j in range(k):
        behind = min(peak - shares[j], NEGLIGIBLE)
        shares[j] = odds_of(behind)
        total += shares[j]
        lag += shares[j] * behind
    for j in range(k):
        shares[j] /= total
    log_total = math.log(total)
    shares[k] = log_total + lag / total
    return math.log(mass) - peak - log_total, top


@lean_kernel
def take(
    pool: Fits, m: int, x: Floats, weight: float, _: Clumps, i: int, shares: Floats, rules: Rules
) -> None:
    """Take in x, which has just been judged, as part of atom i. This is incremental EM: earlier
    points keep their responsibilities."""
    k, top = pool.mass.shape[1], 0
    for j in range(k):
        if shares[j] > 0:
            _add(pool, m, j, x, x[:0], weight * shares[j], rules)
            top = j if shares[j] > shares[top] else top
    if pool.labels[m, i] < 0:
        pool.labels[m, i] = top
    pool.entropy[m] += weight * shares[k]
    _total_up(pool, m, rules)
