"""Sums of densities that are given by their logarithms."""

import math

import numpy as np

from ..checks import Floats
from .jit import kernel, lean_kernel

NEGLIGIBLE = 25.0  # A component so many nats behind the likeliest has a responsibility of 1e-11.
MANY = 256  # In a sum of more components than these, speed matters more than the last digits.


@lean_kernel
def odds_of(behind: float) -> float:
    """exp(-behind), to within 1e-11. Unlike math.exp, a series and six squarings vectorise."""
    x = -behind / 64
    odds = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(6):
        odds *= odds
    return odds if behind < NEGLIGIBLE else 0.0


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
                if k > MANY:
                    totals[i] += odds_of(top[i] - scores[p, j, i])
                elif scores[p, j, i] == top[i]:
                    totals[i] += 1
                elif not scores[p, j, i] < top[i] - 2 * NEGLIGIBLE:  # A NaN must show in the sum.
                    totals[i] += math.exp(scores[p, j, i] - top[i])
        for i in range(n):
            top[i] += math.log(totals[i])
    return out
