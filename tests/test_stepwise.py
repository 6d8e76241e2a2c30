"""Stepwise EM against a plain version of its steps."""

import numpy as np
import pytest
from support import IRIS, clip, densities

import online_clustering as oc


@pytest.mark.parametrize("kind", ["spherical", "diagonal", "full"])
@pytest.mark.parametrize("step", [None, 0.2])
def test_stepwise_em_averages_the_sufficient_statistics(kind, step):
    X, floor = np.random.default_rng(0).permutation(IRIS)[:60], 0.02
    prior = np.diag(np.ptp(X, axis=0) ** 2 / 12 / 2**0.5)
    s0, s1 = np.full(2, 0.5), X[:2] / 2
    s2 = np.array([np.outer(x, x) + prior for x in X[:2]]) / 2
    expected = []
    for t, x in enumerate(X[2:], start=3):
        means = s1 / s0[:, None]
        covariances = s2 / s0[:, None, None] - means[:, None] * means[..., None]
        if kind == "spherical":
            covariances = np.trace(covariances, 0, 1, 2)[:, None, None] / 4 * np.eye(4)
        covariances = covariances if kind == "full" else covariances * np.eye(4)
        odds = densities(x, s0, means, clip(covariances, floor))[0]
        expected.append(-np.log(odds.sum()))
        r, rate = odds / odds.sum(), max((t + 2) ** -0.6, step or 0)
        s0, s1 = s0 + rate * (r - s0), s1 + rate * (np.outer(r, x) - s1)
        s2 = s2 + rate * (r[:, None, None] * np.outer(x, x) - s2)
    paid = oc.play(oc.StepwiseEM(0.6, step), X, oc.MixtureLoss(2, kind, floor))
    assert paid[2:] == pytest.approx(expected)
