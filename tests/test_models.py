"""What a model loses."""

import numpy as np
import pytest
from support import plain_e_step

import online_clustering as oc

X, LOSS = oc.streams.well_sep_gmm3().sample(120), oc.KMeansLoss(3)


def test_extreme_models_have_their_true_loss():
    wide = oc.Mixture([1], [[0.5, 0.5]], [1e308])
    assert wide.loss(X[0])[0] == pytest.approx(np.log(2 * np.pi) + np.log(1e308))
    assert oc.Lottery([[[1]], [[1e200]]], [1, 0]).loss([0]).tolist() == [1]


@pytest.mark.parametrize(("n", "d"), [(1, 1), (6, 3), (41, 50), (600, 2)])
def test_model_losses(n, d):
    rng = np.random.default_rng(n)
    X, means, variances = rng.random((n, d)), rng.random((3, d)), rng.uniform(0.1, 1, (3, d))
    assert oc.Centres(means).loss(X) == pytest.approx(((X[:, None] - means) ** 2).sum(-1).min(1))
    parameters = [0.2, 0.3, 0.5], means, variances
    assert oc.Mixture(*parameters).loss(X) == pytest.approx(plain_e_step(X, *parameters)[1])


def test_a_lottery_averages_losses_and_not_centres():
    lottery = oc.Lottery([[[0.0]], [[2.0]]], [0.25, 0.75])
    assert lottery.loss([1.0, 0.0]).tolist() == [1.0, 3.0]
    assert lottery.models[1].centres.tolist() == [[2.0]]
