"""Mixture kernels: fits that take in points one by one, and improve by EM steps.

Shapes: m fits, k components, d columns, n points, and q = d second moments, or d^2 if they are
full. Losses and costs leave out ln(2 pi floor) / 2 for each value, which is the least that a value
can cost, so that none is negative. A kernel that branches on the argument `axes` having one more
dimension is compiled with only the branch that it needs.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Floats, Ints
from ..numerics.densities import NEGLIGIBLE, odds_of
from ..numerics.distances import BLOCK, NARROW, Labels, measure
from ..numerics.jit import as_index, inlined, kernel, lean_kernel
from ..numerics.spectra import ROUNDING
from ..numerics.ties import TIE, WORTH_MOVING
from .merging import add_moments
from .points import Weighted

WIDE_BLOCK = 32  # So many wide points are scored at a time, so that they stay in the cache.
CLOSE = 1e-7  # Rounding could explain a lead or a gain of so many nats.
SAFE = 1e150  # A product of variance ratios may grow this far before its logarithm is taken.

Fitted = tuple[float, float]  # The log of the variances' product over the floor's, and the misfit.


class Rules(NamedTuple):
    """What an M step must respect."""

    floors: Floats  # (d,) the least variances, all the same if spherical
    spherical: bool
    prior_mass: float  # The prior adds so many imaginary points to each component.
    prior_variances: Floats  # (d,) those points' variances about the component's mean


class Fits(NamedTuple):
    """Kernels change these arrays in place. The last five follow from the others."""

    labels: Labels  # (m, >= n) each point's likeliest component, and -1 for points to come
    centres: Floats  # (m, k, d)
    mass: Floats  # (m, k) summed responsibilities
    scatter: Floats  # (m, k, q) summed second moments about the centres
    entropy: Floats  # (m,) of the responsibilities
    precisions: Floats  # (m, k, q)
    axes: Floats  # (m, k, d, d) rows that whiten a full covariance, narrowest first; else (m, k, 0)
    log_peak: Floats  # (m, k) the log of the mass, with the prior's, times the density at the mean
    energy: Floats  # (m, k) each component's part of the cost
    cost: Floats  # (m,) EM's free energy: at least the fit's loss, and equal to it at convergence


class Sums(NamedTuple):
    """What an E step adds up. Deviations are from the old means, so that no digits cancel."""

    mass: Floats  # (k,)
    deviations: Floats  # (k, d)
    moments: Floats  # (k, q)


# The E step


@lean_kernel
def _misfit(x: Floats, mean: Floats, precisions: Floats, axes: Floats, enough: float) -> float:
    """Half the squared Mahalanobis distance, or any number above `enough` if it is above that."""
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
            if total > 2 * enough:  # The narrowest axes rule most components out.
                break
    return total / 2


@kernel
def _score(pool: Fits, m: int, block: Weighted, axes: Floats, scores: Floats) -> Floats:
    """Fill scores[j, i] with the log of component j's weight times its density at point i, as a
    mean over the rows of a merged point. Returns the block's transpose, if `measure` made one."""
    X, _, variances = block
    means, precisions, log_peak = pool.centres[m], pool.precisions[m], pool.log_peak[m]
    if axes.ndim == 2:
        columns = measure(X, means, precisions, scores)
        for j in range(len(means)):
            for i in range(len(X)):
                scores[j, i] = log_peak[j] - scores[j, i] / 2
            for i in range(len(variances)):
                scores[j, i] -= _dot(variances[i], precisions[j]) / 2
        return columns
    for i in range(len(X)):
        best = -np.inf
        for j in range(len(means)):
            score = log_peak[j] - (_dot(variances[i], precisions[j]) / 2 if len(variances) else 0)
            score -= _misfit(X[i], means[j], precisions[j], axes[j], score - best + NEGLIGIBLE)
            scores[j, i], best = score, max(best, score)
    return np.empty((0, 0))


@lean_kernel
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inlined
def _normalise(scores: Floats, weights: Floats, labels: Labels) -> float:
    """Turn a block's scores into responsibilities times weights. Fills `labels` with the likeliest
    components, and returns the summed entropy."""
    k, n = len(scores), len(weights)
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
        labels[i], scale = top[i], weights[i] / total[i]
        entropy += lag[i] * scale + (weights[i] * math.log(total[i]) if total[i] > 1 else 0.0)
        total[i] = scale
    for j in range(k):
        for i in range(n):
            scores[j, i] *= total[i]
    return entropy


@lean_kernel
def _sum_point(points: Weighted, i: int, weight: float, mean: Floats, sums: Sums, j: int) -> None:
    """Add this much of point i to the sums of component j."""
    x, deviations, moments = points.X[i], sums.deviations[j], sums.moments[j]
    sums.mass[j] += weight
    for c in range(len(x)):
        deviations[c] += weight * (x[c] - mean[c])
    add_moments(moments, weight, x, mean)
    if len(points.variances):
        for c in range(len(moments)):
            moments[c] += weight * points.variances[i, c]


@inlined
def _sum_columns(
    columns: Floats, variances: Floats, weights: Floats, mean: Floats, sums: Sums, j: int
) -> None:
    """`_sum_point` for a whole narrow block, along which vector instructions run."""
    d, n = columns.shape
    for c in range(d):
        mass = first = second = 0.0
        for i in range(n):
            gap = columns[c, i] - mean[c]
            mass += weights[i]
            first += weights[i] * gap
            second += weights[i] * gap * gap
        for i in range(len(variances)):
            second += weights[i] * variances[i, c]
        sums.deviations[j, c] += first
        sums.moments[j, c] += second
    sums.mass[j] += mass


# The M step


@lean_kernel
def _fit_columns(scatter: Floats, mass: float, rules: Rules, precisions: Floats) -> Fitted:
    d, scale, pooled = len(scatter), 1 / mass if mass > 0 else 0.0, 0.0
    if rules.spherical:
        for c in range(d):
            pooled += (scatter[c] + rules.prior_mass * rules.prior_variances[c]) / d
    log_volume, volume, misfit = 0.0, 1.0, 0.0
    for c in range(d):
        own = max(scatter[c], 0.0) + rules.prior_mass * rules.prior_variances[c]
        precisions[c] = 1 / max((pooled if rules.spherical else own) * scale, rules.floors[c])
        misfit += own * precisions[c]
    for c in range(d):  # One logarithm serves many columns.
        volume *= min(rules.floors[c] * precisions[c], 1.0)  # In another order it could underflow.
        if volume < 1 / SAFE or c == d - 1:
            log_volume, volume = log_volume - math.log(volume), 1.0
    return log_volume, misfit


@kernel
def _fit_axes(
    scatter: Floats, mass: float, rules: Rules, precisions: Floats, axes: Floats
) -> Fitted:
    """Clip the eigenvalues of a full covariance at the floor, as `spectra.clipped` does."""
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
    """The M step of one component. Clipping at the floor gives the constrained maximum."""
    scatter, precisions = pool.scatter[m, j], pool.precisions[m, j]
    mass = pool.mass[m, j] + rules.prior_mass
    if axes.ndim == 1:
        log_volume, misfit = _fit_columns(scatter, mass, rules, precisions)
    else:
        log_volume, misfit = _fit_axes(scatter, mass, rules, precisions, axes)
    pool.log_peak[m, j] = math.log(mass) - log_volume / 2 if mass > 0 else -np.inf
    pool.energy[m, j] = misfit / 2 - mass * pool.log_peak[m, j] if mass > 0 else 0.0


@lean_kernel
def update_cost(pool: Fits, m: int, rules: Rules) -> None:
    mass, energy = 0.0, 0.0
    for j in range(pool.mass.shape[1]):
        mass += pool.mass[m, j] + rules.prior_mass
        energy += pool.energy[m, j]
    pool.cost[m] = max(energy + mass * math.log(mass) - pool.entropy[m], 0.0)


@kernel
def _m_step(pool: Fits, m: int, sums: Sums, rules: Rules) -> None:
    mass, deviations, moments = sums
    d = deviations.shape[1]
    shift, zero = np.zeros(d), np.zeros(d)
    for j in range(len(mass)):
        for c in range(d):
            shift[c] = deviations[j, c] / mass[j] if mass[j] > 0 else 0.0
            pool.centres[m, j, c] += shift[c]
        add_moments(moments[j], -mass[j], shift, zero)
        # Eigenvalues are dear, and among many columns few full components change in a step.
        is_same = moments.shape[1] > d and 0 < mass[j] == pool.mass[m, j]
        pool.mass[m, j] = mass[j]
        for c in range(moments.shape[1]):
            change = abs(pool.scatter[m, j, c] - moments[j, c])
            is_same = is_same and change <= TIE * moments[j, c // d * (d + 1)]
            pool.scatter[m, j, c] = moments[j, c]
        if not is_same:
            _maximise(pool, m, j, pool.axes[m, j], rules)
    update_cost(pool, m, rules)


@inlined
def _no_sums(pool: Fits) -> Sums:
    _, k, d = pool.centres.shape
    return Sums(np.zeros(k), np.zeros((k, d)), np.zeros((k, pool.scatter.shape[2])))


@kernel
def rebuild(pool: Fits, m: int, points: Weighted, rules: Rules) -> None:
    """Work out fit m from its labels, with each point wholly in one component."""
    means, sums = pool.centres[m], _no_sums(pool)
    for i in range(len(points.X)):
        j = as_index(pool.labels[m, i])
        if not sums.mass[j]:  # Deviations are measured from the mean, so it must lie nearby.
            for c in range(means.shape[1]):
                means[j, c] = points.X[i, c]
        _sum_point(points, i, points.weights[i], means[j], sums, j)
    pool.entropy[m] = 0.0
    _m_step(pool, m, sums, rules)


@kernel
def step(pool: Fits, m: int, points: Weighted, rules: Rules) -> None:
    """One EM iteration of fit m. The rows of a merged point share their responsibilities."""
    X, weights, variances = points
    means, sums = pool.centres[m], _no_sums(pool)
    size = BLOCK if X.shape[1] < NARROW else WIDE_BLOCK
    shares, pool.entropy[m] = np.empty((len(means), min(len(X), size))), 0.0
    for first in range(0, len(X), size):
        rows = slice(first, first + size)
        block = Weighted(X[rows], weights[rows], variances[rows])
        columns = _score(pool, m, block, pool.axes[m], shares)
        pool.entropy[m] += _normalise(shares, block.weights, pool.labels[m][rows])
        for j in range(len(means)):
            if len(columns):
                _sum_columns(columns, block.variances, shares[j], means[j], sums, j)
            else:
                for i in range(len(block.X)):
                    if shares[j, i] > 0:  # Among many columns, most responsibilities are nil.
                        _sum_point(block, i, shares[j, i], means[j], sums, j)
    _m_step(pool, m, sums, rules)


# One point at a time


@lean_kernel
def mass_after(mass: float, weight: float) -> float:
    """Taking out the last point must leave nothing, whatever the rounding."""
    return mass + weight if mass + weight > WORTH_MOVING * mass else 0.0


@lean_kernel
def add(pool: Fits, m: int, j: int, x: Floats, own: Floats, weight: float, rules: Rules) -> None:
    """Add a point with the variances `own` to component j, or take it out if weight < 0."""
    mean, scatter, before = pool.centres[m, j], pool.scatter[m, j], pool.mass[m, j]
    pool.mass[m, j] = mass_after(before, weight)
    rate = weight / pool.mass[m, j] if pool.mass[m, j] > 0 else 0.0
    add_moments(scatter, before * rate, x, mean)
    for c in range(len(own)):
        scatter[c] = max(scatter[c] + weight * own[c], 0.0)
    for c in range(len(x)):
        mean[c] = mean[c] + rate * (x[c] - mean[c]) if before else x[c]
    _maximise(pool, m, j, pool.axes[m, j], rules)


@lean_kernel
def loss_of(pool: Fits, m: int, x: Floats, shares: Floats, rules: Rules) -> tuple[float, int]:
    """The loss of x, and its likeliest component. Fills `shares` with the k responsibilities, and
    after them their entropy."""
    k = pool.mass.shape[1]
    top, peak, mass = 0, -np.inf, 0.0
    for j in range(k):
        mean, score = pool.centres[m, j], pool.log_peak[m, j]
        enough = score - peak + NEGLIGIBLE
        shares[j] = score - _misfit(x, mean, pool.precisions[m, j], pool.axes[m, j], enough)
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
def add_row(
    pool: Fits, m: int, x: Floats, weight: float, _: Weighted, i: int, shares: Floats, rules: Rules
) -> None:
    """Take in x as a part of point i, just after `loss_of` has filled `shares`.

    This is incremental EM, in which earlier points keep their responsibilities.
    """
    k, top = pool.mass.shape[1], 0
    for j in range(k):
        if shares[j] > 0:
            add(pool, m, j, x, x[:0], weight * shares[j], rules)
            top = j if shares[j] > shares[top] else top
    if pool.labels[m, i] < 0:
        pool.labels[m, i] = top
    pool.entropy[m] += weight * shares[k]
    update_cost(pool, m, rules)


@lean_kernel
def label_of(pool: Fits, m: int, x: Floats, clusters: Ints) -> int:
    """The place in `clusters` of the likeliest component for x, and the first on a tie."""
    label, best = 0, -np.inf
    for place, j in enumerate(clusters):
        score = pool.log_peak[m, j]
        score -= _misfit(x, pool.centres[m, j], pool.precisions[m, j], pool.axes[m, j], np.inf)
        label, best = place if score > best else label, max(score, best)
    return label
