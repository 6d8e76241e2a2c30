import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import online_clustering as oc

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
LOSSES = [oc.KMeansLoss(3), oc.MixtureLoss(3, "spherical"), oc.MixtureLoss(3, "diagonal")]
each_loss = pytest.mark.parametrize("loss", LOSSES, ids=["kmeans", "spherical", "diagonal"])
seeded = settings(max_examples=15, derandomize=True, deadline=None, database=None)


def blobs(seed=0, n=150, d=2):
    rng = np.random.default_rng(seed)
    return 10.0 * rng.integers(3, size=(n, 1)) + rng.normal(size=(n, d)).round(3)


def regret(X, loss, learner="ftl"):
    return oc.compare(learner, X, loss).to_frame().regret.to_numpy()


@each_loss
@seeded
@given(seed=st.integers(0, 999), d=st.integers(1, 3), shift=st.floats(-1e6, 1e6))
def test_a_shift_changes_no_regret(loss, seed, d, shift):
    X = blobs(seed, 90, d)
    assert regret(X + shift, loss) == pytest.approx(regret(X, loss), rel=1e-6, abs=1e-5)


@seeded
@given(seed=st.integers(0, 999), d=st.integers(1, 3), power=st.floats(-100, 100))
def test_scaling_multiplies_kmeans_regret_by_the_square(seed, d, power):
    X = blobs(seed, 90, d)
    s = 10.0**power
    assert regret(s * X, LOSSES[0]) / s**2 == pytest.approx(regret(X, LOSSES[0]), rel=1e-8)


@pytest.mark.parametrize("loss", LOSSES[1:])
@pytest.mark.parametrize("s", [1e-120, 1e-9, 1e9, 1e120])
def test_scaling_changes_no_mixture_regret(loss, s):
    assert regret(s * blobs(), loss) == pytest.approx(regret(blobs(), loss), rel=1e-6)


@each_loss
@pytest.mark.parametrize("learner", ["ftl", "ftrl", "ftpl", "hedged-leaders"])
def test_timestamps_on_a_grid_full_of_ties(loss, learner):
    X = np.random.default_rng(1).integers(6, size=(100, 2))
    far = regret(X + 1_700_000_000, loss, learner)
    assert far == pytest.approx(regret(X, loss, learner), rel=1e-5, abs=1e-4)


@each_loss
@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int64, ">f8"])
def test_the_type_of_the_input_does_not_matter(loss, dtype):
    X = (8 * blobs() + 40).round().clip(0, 255)
    assert np.array_equal(regret(np.asfortranarray(X.astype(dtype)), loss), regret(X, loss))


@pytest.mark.parametrize("loss", [LOSSES[0], LOSSES[2]])
def test_a_constant_column_changes_no_regret(loss):
    X = blobs()
    wider = np.column_stack([X, np.full(len(X), 7.0)])
    assert regret(wider, loss)[-1] == pytest.approx(regret(X, loss)[-1], rel=0.02)


@each_loss
@pytest.mark.parametrize("X", [[5.0] * 9, [[1e18, 0.0]] * 9, [2, 2, 7, 2, 7, 7], [3.0]])
@pytest.mark.parametrize("learner", ["ftl", "ftrl", "ftpl", "hedged-leaders"])
def test_fewer_distinct_points_than_k(loss, X, learner):
    result = oc.compare(learner, X, loss)
    frame = result.to_frame()
    assert np.isfinite(frame.regret).all()
    assert "distinct points" in repr(result)
    if loss is LOSSES[0]:
        assert (frame.best_loss == 0).all()


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("position", [0, 30, 120])
@pytest.mark.parametrize("outlier", [1e12, -1e30])
def test_a_far_outlier_gets_a_centre_and_costs_no_digits(d, position, outlier):
    X = blobs(d=d)
    groups = (X[:, 0] / 10).round()
    expected = sum(((X[groups == g] - X[groups == g].mean(0)) ** 2).sum() for g in range(3))
    X = np.insert(X, position, outlier, axis=0)
    last = oc.compare("ftl", X, oc.KMeansLoss(4)).to_frame(own_loss=True).iloc[-1]
    assert last.best_loss == pytest.approx(expected, rel=1e-9)
    assert last.own_loss == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("covariance", ["spherical", "diagonal"])
@pytest.mark.parametrize("position", [0, 30, 120])
def test_a_far_outlier_gets_a_component(covariance, position):
    X = blobs()
    n = len(X)
    loss = oc.MixtureLoss(3, covariance, 0.5)
    expected = oc.best_fit(X, loss).loss(X).sum()
    expected += n * math.log(1 + 1 / n) + math.log(n + 1) + math.log(2 * math.pi * 0.5)
    X = np.insert(X, position, 1e12, axis=0)
    frame = oc.compare("ftl", X, oc.MixtureLoss(4, covariance, 0.5)).to_frame()
    assert frame.best_loss.iloc[-1] == pytest.approx(expected, rel=1e-6)
    assert np.isfinite(frame.regret).all()


def test_the_size_limit_holds_before_anything_is_allocated():
    huge = np.broadcast_to(0.0, (10**9, 1000))  # 8 TB, were it real
    for data, horizon in (huge, None), ("WellSepGMM3", 10**12), ("three-point", 10**12):
        with pytest.raises(oc.InputError, match="beyond the limit"):
            oc.compare("ftl", data, LOSSES[0], horizon=horizon)
    with pytest.raises(oc.InputError, match="beyond the limit"):
        oc.compare("ftl", "WellSepGMM3", oc.KMeansLoss(1000), horizon=10**7)
