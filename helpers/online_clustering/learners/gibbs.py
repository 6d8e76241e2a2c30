"""Gibbs sampling for many mixtures at once: labels given a mixture, then a mixture given labels.

Shapes: m mixtures, k components, d columns and n distinct points, measured from the box's corner.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..checks import Floats, Ints
from ..numerics.jit import kernel, lean_kernel
from ..search.em import BLOCK, odds_of

PARTS = 32  # a likelihood is kept in so many parts, by which mixtures can be told apart
SHRINKS = 100  # after so many, a slice is narrower than rounding
LEAST_WEIGHT = 1e-300  # a draw may round to 0, whose logarithm would spoil every sum


class Prior(NamedTuple):
    """Weights are Dirichlet(1/2), and means uniform on the box. A variance is its floor times
    exp(max(u, 0)), with u uniform on [-span, span]: so it is at the floor with chance 1/2."""

    sides: Floats  # (d,)
    floors: Floats  # (d,)
    spans: Floats  # (d,)
    width: int  # columns that share a variance: 1, or d if spherical


class Draws(NamedTuple):
    weights: Floats  # (m, k)
    means: Floats  # (m, k, d)
    variances: Floats  # (m, k, d)


class Tallies(NamedTuple):
    """Of the points with each label, about that component's mean."""

    mass: Floats  # (m, k)
    sums: Floats  # (m, k, d)
    squares: Floats  # (m, k, d)


@kernel
def label(
    draws: Draws, X: Floats, counts: Ints, tallies: Tallies, parts: Floats, rng: Generator
) -> None:
    """Draw a label for each copy of each point. Adds to `tallies`, and to `parts` (m, PARTS) the
    log likelihoods, less a constant. The inner loops run along the points, and so vectorise."""
    m, k, d = draws.means.shape
    log_peaks = np.log(draws.weights) - np.log(draws.variances).sum(axis=2) / 2
    for first in range(0, len(X), BLOCK):
        columns, copies = X[first : first + BLOCK].T.copy(), counts[first : first + BLOCK]
        n, repeats = len(copies), np.flatnonzero(copies > 1)
        odds, mass, top, total = np.empty((k, n)), np.empty((k, n)), np.empty(n), np.empty(n)
        uniforms = rng.random(n + m)  # each mixture takes another stretch, as drawing is dear
        for p in range(m):
            means = draws.means[p]
            _odds(columns, means, draws.variances[p], log_peaks[p], odds, top, total)
            _add_logs(top, total, copies, repeats, parts[p])
            _choose(odds, total, uniforms[p : p + n], mass, top)
            for repeat in repeats:
                _choose_many(odds, int(repeat), copies[repeat], mass, rng)
            for j in range(k):
                tallies.mass[p, j] += mass[j].sum()
                for c in range(d):
                    sums = squares = 0.0
                    for i in range(n):
                        sums += mass[j, i] * (columns[c, i] - means[j, c])
                        squares += mass[j, i] * (columns[c, i] - means[j, c]) ** 2
                    tallies.sums[p, j, c] += sums
                    tallies.squares[p, j, c] += squares


@lean_kernel
def _odds(
    columns: Floats,
    means: Floats,
    variances: Floats,
    log_peaks: Floats,
    odds: Floats,
    top: Floats,
    total: Floats,
) -> None:
    """Fill in the `odds` against the likeliest component, their `total`, and its score `top`."""
    k, n = odds.shape
    top[:], total[:] = -np.inf, 0.0
    for j in range(k):
        odds[j] = log_peaks[j]
        for c in range(len(columns)):
            mean, half = means[j, c], 0.5 / variances[j, c]
            for i in range(n):
                odds[j, i] -= (columns[c, i] - mean) ** 2 * half
        for i in range(n):
            top[i] = max(top[i], odds[j, i])
    for j in range(k):
        for i in range(n):
            odds[j, i] = odds_of(top[i] - odds[j, i])
            total[i] += odds[j, i]


@lean_kernel
def _add_logs(top: Floats, total: Floats, copies: Ints, repeats: Ints, parts: Floats) -> None:
    for part in range(min(PARTS, len(top))):
        product = 1.0  # one logarithm serves several points
        for i in range(part, len(top), PARTS):
            parts[part] += copies[i] * top[i]
            product *= total[i]
        parts[part] += math.log(product)
    for i in repeats:
        parts[i % PARTS] += (copies[i] - 1) * math.log(total[i])


@lean_kernel
def _choose(odds: Floats, total: Floats, uniforms: Floats, mass: Floats, left: Floats) -> None:
    """Set `mass` to 1 for one component of each point, by its odds. `left` is scratch."""
    for i in range(len(total)):
        left[i] = uniforms[i] * total[i]
    for j in range(len(odds)):
        for i in range(len(total)):
            mass[j, i] = 1.0 if (left[i] >= 0) & (left[i] < odds[j, i]) else 0.0
            left[i] -= odds[j, i]


@kernel
def _choose_many(odds: Floats, i: int, copies: int, mass: Floats, rng: Generator) -> None:
    """Share out the copies of point i, by a multinomial draw."""
    total = 0.0
    for j in range(len(odds)):
        total += odds[j, i]
    for j in range(len(odds)):
        share = odds[j, i] / total if odds[j, i] < total else 1.0
        drawn = copies if share == 1 else rng.binomial(copies, share) if copies * share else 0
        mass[j, i], copies, total = drawn, copies - drawn, total - odds[j, i]


@kernel
def redraw(draws: Draws, tallies: Tallies, prior: Prior, rng: Generator) -> None:
    """Replace `draws`, in a way that keeps their posterior given the labels."""
    m, k, d = draws.means.shape
    for p in range(m):
        for j in range(k):
            n, means, variances = tallies.mass[p, j], draws.means[p, j], draws.variances[p, j]
            draws.weights[p, j] = rng.standard_gamma(n + 0.5) + LEAST_WEIGHT
            for first in range(0, d, prior.width):
                floor, variance, scatter = prior.floors[first], variances[first], 0.0
                for c in range(first, first + prior.width):
                    total = tallies.sums[p, j, c]
                    mean = _mean(means[c] + total / max(n, 1), n / variance, prior.sides[c], rng)
                    shift, means[c] = mean - means[c], mean
                    scatter += max(tallies.squares[p, j, c] + shift * (n * shift - 2 * total), 0.0)
                u, span = math.log(variance / floor), prior.spans[first]
                u = _log_variance(u, n * prior.width, scatter / floor, span, rng)
                for c in range(first, first + prior.width):
                    variances[c] = floor * math.exp(u)
        draws.weights[p] /= draws.weights[p].sum()


@kernel
def _mean(centre: float, precision: float, side: float, rng: Generator) -> float:
    """A Gaussian draw within [0, side]. Either way, a third of the tries or more succeed."""
    centre = min(max(centre, 0.0), side)
    while precision * side**2 > 1:
        mean = centre + rng.standard_normal() / math.sqrt(precision)
        if 0 <= mean <= side:
            return mean
    while True:
        mean = side * rng.random()
        if precision * (mean - centre) ** 2 <= 2 * rng.standard_exponential():
            return mean


@kernel
def _log_variance(now: float, n: float, scatter: float, span: float, rng: Generator) -> float:
    """One step of Neal's slice sampler, for n values whose squares add up to `scatter` floors."""
    level = n * now + scatter * math.exp(-now) + 2 * rng.standard_exponential()
    low, high = -span, span
    start = now if now > 0 else low * rng.random()
    for _ in range(SHRINKS):
        u = low + (high - low) * rng.random()
        if n * max(u, 0.0) + scatter * math.exp(-max(u, 0.0)) <= level:
            return max(u, 0.0)
        low, high = (u, high) if u < start else (low, u)
    return now


@kernel
def weigh(log_weights: Floats, losses: Floats) -> Floats:
    """What a Bayes average pays in each round, if its members pay `losses` (rounds, members).
    It updates `log_weights`, whose weights add up to 1."""
    paid = np.empty(len(losses))
    for t in range(len(losses)):
        least = losses[t].min()  # so that a huge loss of all leaves the weights their digits
        top, total = -np.inf, 0.0
        for p in range(len(log_weights)):
            log_weights[p] -= losses[t, p] - least
            top = max(top, log_weights[p])
        for p in range(len(log_weights)):
            log_weights[p] -= top
            total += math.exp(log_weights[p])
        log_weights -= math.log(total)
        paid[t] = least - top - math.log(total)
    return paid
