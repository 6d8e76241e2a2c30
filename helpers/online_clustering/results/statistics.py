"""Growth fits and intervals. Seeds are independent, so every interval comes from their spread."""

from typing import NamedTuple

import numpy as np
import scipy  # which loads its slow `stats` only on use

from ..checks import Floats, Ints

LEAST_SEEDS = 3  # Two seeds give an interval too, but it is 25 standard errors wide.
LEAST_ROUNDS = 4  # So many are needed to fit three parameters.
NOISE = 1e-9  # values that differ by less than this share differ by rounding alone
EXPONENTS = np.arange(-100, 201) / 100


class Interval(NamedTuple):
    mean: Floats
    low: Floats
    high: Floats
    p: Floats  # of the hypothesis that the mean is 0


def interval(values: Floats) -> Interval:
    """Student's 95% interval for the mean of each column, with a row for each seed.

    It is NaN where seeds are too few, or agree exactly and so tell nothing of the spread.
    """
    with np.errstate(invalid="ignore"):  # regret can be infinite
        mean = values.mean(axis=0)
        size = abs(values).max(axis=0)
        varies = (np.ptp(values, axis=0) > NOISE * size) & (len(values) >= LEAST_SEEDS)
    low, high, p = np.full((3, len(mean)), np.nan)
    if varies.any():
        # The values are scaled so that their squares stay finite.
        test = scipy.stats.ttest_1samp(values[:, varies] / size[varies], 0)
        low[varies], high[varies] = np.array(test.confidence_interval()) * size[varies]
        p[varies] = test.pvalue
    return Interval(mean, low, high, p)


def differences(mine: Floats, theirs: Floats) -> Floats:
    with np.errstate(invalid="ignore"):  # both may be infinite, which is a tie
        return np.where(np.isclose(mine, theirs, rtol=NOISE, atol=0), 0, mine - theirs)


def not_told_apart(values: Floats, least: int) -> list[bool]:
    """Whether each column may be as low as column `least`. It is not if Wilcoxon's paired test at
    5% finds it higher, or if it is above another in every row, which under 6 rows no test sees."""
    marks = []
    for column in values.T[:, :, None]:
        gaps = differences(column, values)
        untied = gaps[gaps[:, least] != 0, least]
        ranks = np.sign(untied) * scipy.stats.rankdata(abs(untied))  # finite, whatever the gaps
        is_above = (
            len(ranks) > 1 and scipy.stats.wilcoxon(ranks, alternative="greater").pvalue < 0.025
        )
        marks.append(not (is_above or (gaps > 0).all(axis=0).any()))
    return marks


def quantiles(values: Floats, shares: float | list[float]) -> Floats:
    """Each column's quantiles, without interpolation next to infinity, where that gives NaN."""
    with np.errstate(invalid="ignore"):
        between = np.quantile(values, shares, axis=0)
    return np.where(np.isnan(between), np.quantile(values, shares, 0, method="higher"), between)


class Growth(NamedTuple):
    slope: float = np.nan
    exponent: float = np.nan


def fit_growth(t: Ints, regret: Floats) -> Growth:
    """Fit the slope b in a + b ln t, and the exponent p in a + b t^p, by least squares."""
    if len(t) < LEAST_ROUNDS or not np.isfinite(regret).all():
        return Growth()
    rise = regret - regret.mean()
    size = abs(rise).max()
    if size <= NOISE * abs(regret).max():
        return Growth(0.0)
    slope = size * np.polyfit(np.log(t), rise / size, 1)[0]
    if t[-1] < 10 * t[0]:
        return Growth(slope)
    # The Box-Cox transform is (t^p - 1) / p, which becomes ln t at p = 0.
    shapes = scipy.special.boxcox(t / t[-1], EXPONENTS[:, None])
    shapes -= shapes.mean(axis=1, keepdims=True)
    match = shapes @ (rise / size) / np.linalg.norm(shapes, axis=1)
    best = abs(match).argmax()
    if match[best] < 0 or best in (0, len(EXPONENTS) - 1):  # regret falls, or p is off the grid
        return Growth(slope)
    left, peak, right = match[best - 1 : best + 2]  # a parabola finds the peak between grid points
    return Growth(slope, EXPONENTS[best] + (left - right) / (left - 2 * peak + right) / 200)


def growth_intervals(t: Ints, regret: Floats) -> Interval:
    """Jackknife intervals for the slope and exponent of the mean of `regret`, (seeds, rounds).

    For the slope, which is linear in the curve, that is the interval of the seeds' own slopes.
    """
    n = len(regret)
    whole = np.array(fit_growth(t, regret.mean(axis=0)))
    if n < LEAST_SEEDS or not np.isfinite(regret).all():
        return interval(whole[None])
    total = regret.sum(axis=0)
    without = np.array([fit_growth(t, (total - curve) / (n - 1)) for curve in regret])
    return interval(whole + (n - 1) * (without.mean(axis=0) - without))
