"""The default variance floor does not depend on the data's units."""

import copy

import numpy as np
import pytest
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score

import online_clustering as oc
from online_clustering.floors import spreads

KINDS = ["spherical", "diagonal", "full"]
each_kind = pytest.mark.parametrize("kind", KINDS)
BLOBS, TRUTH = make_blobs(300, centers=[[0, 0], [10, 0], [0, 10]], random_state=0)


def estimator(k, kind="diagonal", **settings):
    return oc.OnlineGaussianMixture(k, covariance_type=kind, **{"random_state": 0} | settings)


def both_ways(X, k, kind="diagonal"):
    return oc.best_fit(X, oc.MixtureLoss(k, kind)).labels(X), estimator(k, kind).fit_predict(X)


def awkward(rng, kind):
    """Overlapping clusters, a constant column and one that wakes up late; then in other units."""
    X = rng.normal(size=(4, 4))[rng.integers(4, size=250)] + 0.7 * rng.normal(size=(250, 4))
    X[:, 2] = 7
    X[:, 3] *= (np.arange(250) > 90) & (rng.random(250) < 0.3)
    return X, X * 10 ** rng.uniform(-9, 9, 1 if kind == "spherical" else 4)


@each_kind
@pytest.mark.parametrize("seed", range(3))
def test_units_change_neither_the_clusters_nor_the_regret(kind, seed):
    loss, learners = oc.MixtureLoss(3, kind), ["ftl", "ftrl", "stepwise-em", oc.FTL(memory=80)]
    X, Y = awkward(np.random.default_rng(seed), kind)
    first, second = (oc.compare(learners, Z, loss).summary().regret for Z in (X, Y))
    assert first.tolist() == pytest.approx(second.tolist(), rel=1e-4)
    assert adjusted_rand_score(oc.best_fit(X, loss).labels(X), oc.best_fit(Y, loss).labels(Y)) == 1


@each_kind
@pytest.mark.parametrize("limits", [{}, {"memory": 40}, {"memory": 80, "half_life": 50}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_nor_an_estimators_clusters_however_it_gets_the_rows(kind, limits, seed):
    X, Y = awkward(np.random.default_rng(seed), kind)
    whole, chunked = estimator(3, kind, **limits).fit(X), estimator(3, kind, **limits)
    for chunk in np.array_split(Y, 37):
        chunked.partial_fit(chunk)
    assert chunked.score(Y) == estimator(3, kind, **limits).fit(Y).score(Y)
    assert chunked.predict_proba(Y) == pytest.approx(whole.predict_proba(X), abs=1e-4)
    ratios = np.full(4, chunked.variance_floor_ / whole.variance_floor_)
    assert np.delete(ratios, 2) == pytest.approx(np.delete(Y.max(0) / X.max(0), 2) ** 2)


def test_refit_ftl_is_free_of_units_too():
    learner, loss = oc.RefitFTL(n_init=1, refit_growth=0.5), oc.MixtureLoss(3)
    first, second = (oc.play(learner, BLOBS * units, loss) for units in ([1, 1], [1e-6, 1e6]))
    assert first == pytest.approx(second, rel=1e-6)


def test_wine():
    X, truth = load_wine(return_X_y=True)
    assert min(adjusted_rand_score(truth, labels) for labels in both_ways(X, 3)) > 0.85


@each_kind
@pytest.mark.parametrize(("scale", "shift"), [(1e-3, 0), (1e-4, [52.5, 13.4]), (1e100, 0)])
def test_clear_blobs_are_found_and_counted_at_any_scale(kind, scale, shift):
    X = scale * BLOBS + shift
    assert [adjusted_rand_score(TRUTH, labels) for labels in both_ways(X, 3, kind)] == [1, 1]
    assert min(range(1, 6), key=lambda k: estimator(k, kind).fit(X).bic(X)) == 3


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_wide_column_of_noise_hides_nothing(kind):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=400)
    X = np.c_[10 * truth + rng.normal(size=400), 10_000 * rng.normal(size=400)]
    assert [adjusted_rand_score(truth, labels) for labels in both_ways(X, 2, kind)] == [1, 1]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("place", [0, 1, 150, 300])
@pytest.mark.parametrize("far", [1e6, 1e30])
def test_one_far_outlier_does_not_blur_the_rest(place, far):
    for labels in both_ways(np.insert(BLOBS, place, far, axis=0), 4):
        assert adjusted_rand_score(TRUTH, np.delete(labels, place)) == 1


@each_kind
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "X",
    [np.ones((50, 2)), np.eye(90, 3), np.eye(2).repeat(40, 0), np.r_[1e-140 * BLOBS, [[1e139, 0]]]],
    ids=["constant", "mostly one value", "repeats", "out of all scale"],
)
def test_degenerate_data_stays_finite(kind, X):
    assert np.isfinite(oc.compare("ftl", X, oc.MixtureLoss(2, kind)).summary().regret).all()
    for limits in {}, {"memory": 20, "half_life": 5}:
        assert np.isfinite(estimator(2, kind, **limits).fit(X).score_samples(X[-1:])).all()


@pytest.mark.parametrize("kind", KINDS[:2])
def test_many_tiny_columns_give_the_clusters_of_plain_ones(kind):
    X = np.random.default_rng(0).normal(size=(300, 60))
    plain, tiny = (estimator(3, kind).fit(Z).predict_proba(Z) for Z in (X, 1e-100 * X))
    assert tiny == pytest.approx(plain, abs=1e-4)


def three_blobs(n):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=n)
    return rng.normal(np.array([[0, 0], [10, 0], [0, 10]])[truth]), truth, rng


@each_kind
@pytest.mark.parametrize("scale", [1, 1e20])
def test_a_column_that_varies_by_rounding_alone_is_constant(kind, scale):
    X, truth, rng = three_blobs(1_000)
    noise = np.c_[rng.dirichlet([1, 1, 1], 1_000).sum(1), np.diff(0.1 * np.arange(1_001))]
    for labels in both_ways(scale * np.c_[X, noise], 3, kind):
        assert adjusted_rand_score(truth, labels) == 1


@pytest.mark.parametrize("kind", KINDS[1:])
@pytest.mark.parametrize("half_life", [None, 300])
def test_merging_does_not_shrink_the_floor_of_a_stuck_or_sparse_column(kind, half_life):
    X, _, rng = three_blobs(20_000)
    is_live = np.c_[np.arange(20_000) < 2_000, rng.random(20_000) < 0.03]
    X = np.c_[X, is_live * rng.normal(size=X.shape)]
    floors = estimator(3, kind, memory=200, half_life=half_life).fit(X).variance_floor_
    assert abs(np.log10(floors / (1e-3 * spreads(X) ** 2))).max() < 2


def test_the_spread_by_hand():
    X = np.array([[0, 5, 0, 0], [1, 5, 0, 1], [2, 5, 0, 1], [4, 5, 0, 0], [1e9, 5, -3, 1e9]])
    assert spreads(X).tolist() == [2, 0, 3, 1]


def test_learners_read_the_floor_and_results_keep_it(tmp_path):
    class AtTheFloor:
        def __init__(self, game):
            self.model = oc.Mixture([1], [[0, 0]], [game.loss.variance_floor])

        def predict(self):
            return self.model

        def update(self, x):
            pass

    X = BLOBS * [1, 1000]
    result = oc.compare(AtTheFloor, X, oc.MixtureLoss(3))
    assert result.loss.variance_floor == pytest.approx(1e-3 * spreads(X) ** 2)
    assert oc.Result.load(result.save(tmp_path)) == result
    assert oc.compare(AtTheFloor, X, result.loss) == result


def test_a_given_floor_keeps_its_meaning():
    for floor in 4.0, [4.0, 9.0]:
        model = copy.deepcopy(estimator(3, variance_floor=floor).fit(BLOBS[:9]))
        model.partial_fit(BLOBS[9:])
        assert np.array_equal(model.variance_floor_, floor)
        assert model.covariances_ == pytest.approx(np.full((3, 2), floor))
    with pytest.raises(oc.InputError, match="3 numbers, for 2 columns"):
        oc.best_fit(BLOBS, oc.MixtureLoss(3, variance_floor=[1, 1, 1]))


@pytest.mark.parametrize(
    "settings", [{"memory": 3, "variance_floor": 1e-3}, {"memory": 30}], ids=str
)
@pytest.mark.parametrize("seed", range(8))
def test_the_least_memory_that_is_accepted_finds_clear_blobs(settings, seed):
    X = np.random.default_rng(seed).permutation(BLOBS)
    labels = estimator(3, random_state=seed, **settings).fit(X).predict(BLOBS)
    assert adjusted_rand_score(TRUTH, labels) == 1
    with pytest.raises(oc.InputError, match="raise it to 30, or give variance_floor"):
        estimator(3, memory=29).fit(X)
