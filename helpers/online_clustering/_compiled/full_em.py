"""Kernels for mixtures with full covariances. Shapes, costs and rules are as in `em`."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._plumbing.checks import Floats
from .em import NEGLIGIBLE, Rules
from .jit import Clumps, Rounds, kernel
from .spectra import ROUNDING
from .ties import TIE

BLOCK = 256  # points at a time, so that no array is (n, k)


class FullFits(NamedTuple):
    """As `em.Fits`, but for `scatter`, and for `variances` and `axes` in place of precisions."""

    labels: NDArray[np.int16]
    centres: Floats
    mass: Floats
    scatter: Floats  # (m, k, d, d) summed outer products of deviations
    entropy: Floats
    variances: Floats  # (m, k, d) along ...
    axes: Floats  # (m, k, d, d) ... these rows
    log_peak: Floats
    energy: Floats
    cost: Floats


@kernel
def _expect(pool: FullFits, m: int, X: Floats, clumps: Floats, shares: Floats) -> Floats:
    """Fill `shares`, (n, k), with responsibilities. Returns the points' log sums and entropies."""
    means, variances, axes = pool.centres[m], pool.variances[m], pool.axes[m]
    k, d = means.shape
    gap, out = np.empty(d), np.empty((2, len(X)))
    precisions = np.zeros((k if len(clumps) else 0, d * d))
    for j in range(len(precisions)):
        for a in range(d):
            for b in range(d):
                pull = axes[j, a, b] / variances[j, a]
                for c in range(d):
                    precisions[j, b * d + c] += pull * axes[j, a, c]
    for i in range(len(X)):
        peak, total, lag = -np.inf, 0.0, 0.0
        for j in range(k):
            for c in range(d):
                gap[c] = X[i, c] - means[j, c]
            score = pool.log_peak[m, j]
            for c in range(d * d if i < len(clumps) else 0):
                score -= clumps[i, c] * precisions[j, c] / 2
            for a in range(d):
                if score < peak - NEGLIGIBLE:  # the narrowest axes come first, and rule most out
                    break
                along = 0.0
                for c in range(d):
                    along += axes[j, a, c] * gap[c]
                score -= along * along / variances[j, a] / 2
            shares[i, j], peak = score, max(peak, score)
        for j in range(k):
            behind = min(peak - shares[i, j], NEGLIGIBLE)
            shares[i, j] = math.exp(-behind) if behind < NEGLIGIBLE else 0.0
            total, lag = total + shares[i, j], lag + shares[i, j] * behind
        for j in range(k):
            shares[i, j] /= total
        out[0, i], out[1, i] = peak + math.log(total), math.log(total) + lag / total
    return out


@kernel
def _maximise(pool: FullFits, m: int, j: int, rules: Rules) -> None:
    """The M step of one component, with eigenvalues clipped as in `spectra.clipped`."""
    mass, moments = pool.mass[m, j] + rules.prior_mass, pool.scatter[m, j].copy()
    d, scale = len(moments), 1 / mass if mass > 0 else 0.0
    for c in range(d):
        moments[c, c] += rules.prior_mass * rules.prior_variances[c]
    spreads, columns = np.linalg.eigh(moments)
    least, log_volume, misfit = rules.floor + ROUNDING * spreads[-1] * scale, 0.0, 0.0
    for a in range(d):
        pool.variances[m, j, a] = variance = max(spreads[a] * scale, least)
        log_volume += math.log(variance / rules.floor)
        misfit += spreads[a] / variance
        for c in range(d):
            pool.axes[m, j, a, c] = columns[c, a]
    pool.log_peak[m, j] = math.log(mass) - log_volume / 2 if mass > 0 else -np.inf
    pool.energy[m, j] = misfit / 2 - mass * pool.log_peak[m, j] if mass > 0 else 0.0


@kernel
def _total_up(pool: FullFits, m: int, rules: Rules) -> float:
    """Set the cost of fit m, and return the log of its whole mass."""
    mass = pool.mass[m].sum() + rules.prior_mass * pool.mass.shape[1]
    pool.cost[m] = max(pool.energy[m].sum() + mass * math.log(mass) - pool.entropy[m], 0.0)
    return math.log(mass)


@kernel
def _add(
    mean: Floats, scatter: Floats, mass: float, X: Floats, clumps: Floats, weights: Floats
) -> float:
    """Add weighted atoms to one component by Welford's updates, and return its new mass."""
    d = len(mean)
    gap = np.empty(d)
    for i in range(len(X)):
        if weights[i] > 0:
            rate = weights[i] / (mass + weights[i])
            for c in range(d):
                gap[c] = X[i, c] - mean[c]
                mean[c] = mean[c] + rate * gap[c] if mass else X[i, c]
            for a in range(d):
                pull = mass * rate * gap[a]
                for c in range(d):
                    scatter[a, c] += pull * gap[c]
                for c in range(d if i < len(clumps) else 0):
                    scatter[a, c] += weights[i] * clumps[i, a * d + c]
            mass += weights[i]
    return mass


@kernel
def _rebuild(pool: FullFits, m: int, scatters: Floats, masses: Floats, rules: Rules) -> None:
    """Give fit m these moments, and the parameters that follow from them."""
    d = scatters.shape[1]
    for j in range(len(masses)):
        scatter, old = scatters[j], pool.scatter[m, j]
        is_same = masses[j] > 0 and masses[j] == pool.mass[m, j]
        for a in range(d):
            for c in range(d):
                is_same &= abs(scatter[a, c] - old[a, c]) <= TIE * scatter[a, a]
                old[a, c] = scatter[a, c]
        pool.mass[m, j] = masses[j]
        if not is_same:  # eigenvalues are dear, and among many columns few components change
            _maximise(pool, m, j, rules)
    _total_up(pool, m, rules)


@kernel
def recount(pool: FullFits, m: int, atoms: Clumps, rules: Rules) -> None:
    """Rebuild fit m from its labels."""
    X, counts, clumps = atoms
    scatters, masses = np.zeros_like(pool.scatter[m]), np.zeros_like(pool.mass[m])
    for i in range(len(X)):
        j = pool.labels[m, i]
        row = slice(i, i + 1)
        mean = pool.centres[m, j]
        masses[j] = _add(mean, scatters[j], masses[j], X[row], clumps[row], counts[row])
    _rebuild(pool, m, scatters, masses, rules)


@kernel
def step(pool: FullFits, m: int, atoms: Clumps, rules: Rules) -> float:
    """One EM iteration of fit m. Returns its gain."""
    X, counts, variances = atoms
    scatters, masses = np.zeros_like(pool.scatter[m]), np.zeros_like(pool.mass[m])
    means, before, total = pool.centres[m].copy(), pool.cost[m], 0.0
    shares, weights = np.empty((min(len(X), BLOCK), len(masses))), np.empty(BLOCK)
    for first in range(0, len(X), BLOCK):
        block = X[first : first + BLOCK]
        clumps = variances[first : first + BLOCK]
        entropies = _expect(pool, m, block, clumps, shares)[1]
        for i in range(len(block)):
            pool.labels[m, first + i] = shares[i].argmax()
            total += counts[first + i] * entropies[i]
        for j in range(len(masses)):
            for i in range(len(block)):
                weights[i] = counts[first + i] * shares[i, j]
            masses[j] = _add(means[j], scatters[j], masses[j], block, clumps, weights)
    for j, c in np.ndindex(means.shape):
        pool.centres[m, j, c] = means[j, c]
    pool.entropy[m] = total
    _rebuild(pool, m, scatters, masses, rules)
    return abs(before - pool.cost[m])


@kernel
def converge(pool: FullFits, atoms: Clumps, tolerance: float, rules: Rules) -> None:
    for m in range(len(pool.cost)):
        for _ in range(50):
            if step(pool, m, atoms, rules) < tolerance:
                break


@kernel
def absorb(pool: FullFits, X: Floats, rounds: Rounds, log: Floats, rules: Rules) -> int:
    """Incremental EM, as in `em.absorb`."""
    shares = np.empty((1, pool.mass.shape[1]))
    rows, weights, bars = rounds
    for t, i in enumerate(rows):
        x = X[i : i + 1]
        for m in range(len(pool.cost)):
            sums = _expect(pool, m, x, x[:0], shares)
            log[1, t, m] = _total_up(pool, m, rules) - sums[0, 0]
            log[0, t, m] = pool.cost[m]
            pool.labels[m, i] = shares[0].argmax()
            pool.entropy[m] += weights[t] * sums[1, 0]
            for j in range(shares.shape[1]):
                shares[0, j] *= weights[t]
                if shares[0, j] > 0:
                    mean, scatter = pool.centres[m, j], pool.scatter[m, j]
                    share = shares[0, j : j + 1]
                    pool.mass[m, j] = _add(mean, scatter, pool.mass[m, j], x, x[:0], share)
                    _maximise(pool, m, j, rules)
            _total_up(pool, m, rules)
        if pool.cost.min() < bars[t]:
            return t + 1
    return len(rows)
