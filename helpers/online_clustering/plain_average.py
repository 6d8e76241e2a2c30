"""The exact Bayes average over mixtures, for a few points: Theorem 16 of paper/proofs.md as code.

The *evidence* Q(X) is the prior's average likelihood of the points X. The average pays
ln Q(X) - ln Q(X and x) for a new point x, so all its losses add up to -ln Q. It is a density:

>>> import numpy as np
>>> from online_clustering.plain_average import Prior, log_evidence
>>> prior, X = Prior(k=2, sides=np.ones(1), floor=0.01), np.array([[0.0], [1.0]])
>>> line = np.linspace(-4, 5, 181)
>>> joint = np.exp([log_evidence(prior, np.vstack([X, x])) for x in line])
>>> print(round(np.trapezoid(joint, line) / np.exp(log_evidence(prior, X)), 4))
1.0
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, ndtr

from .plain import Array

NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(200)  # for the integral over a variance


class Prior(NamedTuple):
    """Weights are Dirichlet(1/2), and means uniform on the box from 0 to `sides`, all above 0.

    A variance is at the floor with chance 1/2. Otherwise its log is uniform over a `span` above.
    """

    k: int
    sides: Array
    floor: float
    is_spherical: bool = False

    @property
    def spans(self) -> Array:
        """One for each variance of a component."""
        squares = np.mean(self.sides**2, keepdims=True) if self.is_spherical else self.sides**2
        return 1 + np.log(np.maximum(squares / 4 / self.floor, 1))


def log_component(prior: Prior, X: Array) -> float:
    """ln of the average likelihood of X under one Gaussian."""
    if not (n := len(X)):
        return 0.0
    heights, chances = np.append(0, (NODES + 1) / 2), np.append(1 / 2, NODE_WEIGHTS / 4)
    variances = prior.floor * np.exp(heights[:, None] * prior.spans)
    mean, error = X.mean(axis=0), np.sqrt(variances / n)
    at_mean = -n / 2 * (np.log(2 * np.pi * variances) + X.var(axis=0) / variances)
    in_box = ndtr((prior.sides - mean) / error) - ndtr(-mean / error)
    with np.errstate(divide="ignore"):  # far outside the box, a narrow Gaussian has no chance
        logs = at_mean + np.log(np.sqrt(2 * np.pi) * error * in_box / prior.sides)
    logs = logs.sum(axis=1, keepdims=True) if prior.is_spherical else logs
    return logsumexp(logs, axis=0, b=chances[:, None]).sum()


def log_labelling(sizes: Array) -> float:
    """ln of the average chance of a labelling that gives the components so many points."""
    half = len(sizes) / 2
    return sum(gammaln(sizes + 0.5) - gammaln(0.5)) + gammaln(half) - gammaln(sum(sizes) + half)


def log_evidence(prior: Prior, X: Array) -> float:
    """ln Q(X), as a sum over all k^n labellings."""
    component = cache(lambda members: log_component(prior, X[list(members)]))
    terms = []
    for labels in product(range(prior.k), repeat=len(X)):
        groups = [tuple(i for i, z in enumerate(labels) if z == j) for j in range(prior.k)]
        terms.append(log_labelling(np.array(list(map(len, groups)))) + sum(map(component, groups)))
    return logsumexp(terms)


def regret_bound(prior: Prior, horizon: int) -> float:
    """The theorem's bound on -ln Q(X) less the best mixture's loss. The opening comes on top."""
    k, sides, floor, is_spherical = prior
    weights = k / 2 + (k - 1) / 2 * np.log(1 + 2 * horizon / k)
    means = (1 + np.log(np.maximum(horizon * sides**2 / (3 * floor), 1))) / 2
    values = horizon * len(sides) if is_spherical else horizon
    variances = 1 / 12 + np.log(2 * prior.spans) + np.log(values) / 2
    return weights + k * (means.sum() + variances.sum())
