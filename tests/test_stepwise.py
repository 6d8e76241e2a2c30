"""Stepwise EM against a plain version of its steps, and the prior that it shares with FTRL."""

import numpy as np
import pytest
from support import IRIS, clip, densities

import online_clustering as oc


@pytest.mark.parametrize("kind", ["spherical", "diagonal", "full"])
@pytest.mark.parametrize("step", [None, 0.2])
def test_stepwise_em_averages_the_sufficient_statistics(kind, step):
    X, floor = np.random.default_rng(0).permutation(IRIS)[:60], 0.02
    prior = np.diag(np.ptp(np.sort(X, axis=0)[1:-1], axis=0) ** 2 / 12 / 2**0.5)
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


LEARNERS = ["ftrl", "hedged-leaders", "stepwise-em"]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("floor", [None, 1e-3])
def test_a_far_row_at_the_end_leaves_the_earlier_losses_alone(learner, floor):
    rng = np.random.default_rng(0)
    X = rng.normal(np.array([[0, 0], [6, 0], [0, 6]])[rng.integers(3, size=1_000)])
    loss = oc.MixtureLoss(3, variance_floor=floor)
    # The first three rounds play the uniform density on the box, which must hold the far row.
    plain, far = (oc.play(learner, Z, loss)[3:1_000] for Z in (X, np.r_[X, [[9999, 9999]]]))
    assert far.mean() == pytest.approx(plain.mean(), abs=0.01)


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_priors_suit_heavy_tails(learner):
    loss, excess = oc.MixtureLoss(3), []
    for seed in range(5):
        X = np.random.default_rng(seed).lognormal([10, 3], [2.5, 0.5], size=(1_500, 2))
        excess.append((oc.play(learner, X, loss) - oc.best_fit(X, loss).loss(X))[750:].mean())
    assert np.median(excess) < 0.5


@pytest.mark.parametrize("name", ["WellSepGMM3", "digits", "three-point", "counterexample"])
def test_named_sources_take_their_priors_from_the_box(name):
    box = (source := oc.named(name)).box
    variances = oc.MixtureLoss(1).on(box, source).prior_variances(box)
    assert variances == pytest.approx(box.sides**2 / 12)
