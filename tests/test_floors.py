"""The default variance floor suits counts, flags and tight clusters, and is free of units."""

import copy
import pickle

import numpy as np
import pytest
from sklearn import datasets
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import online_clustering as oc
from online_clustering.floors import BATCH, SAMPLE, column_floor

KINDS = ["spherical", "diagonal", "full"]
each_kind = pytest.mark.parametrize("kind", KINDS)
BLOBS, TRUTH = make_blobs(300, centers=[[0, 0], [10, 0], [0, 10]], random_state=0)


def estimator(k, kind="diagonal", **settings):
    return oc.OnlineGaussianMixture(k, covariance_type=kind, **{"random_state": 0} | settings)


def both_ways(X, k, kind="diagonal"):
    return oc.best_fit(X, oc.MixtureLoss(k, kind)).labels(X), estimator(k, kind).fit_predict(X)


def floors_of(X):
    return np.array([column_floor(column) for column in X.T])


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


def labelled(name, seed, n=3_000):
    """The rows of a data set in a random order, and their classes."""
    rng = np.random.default_rng(seed)
    if load := getattr(datasets, f"load_{name}", None):
        X, y = load(return_X_y=True)
        order = rng.permutation(len(X))
        return X[order], y[order]
    y = rng.integers(6 if name == "cities" else 3, size=n)
    blobs = rng.normal(np.array([[0, 0], [6, 0], [0, 6]])[y % 3])
    cities = np.array([[52.52, 13.40], [40.71, -74.01], [35.68, 139.69]])
    tastes = np.array([[2, 2, 4, 4, 3, 3], [4, 4, 2, 2, 3, 3], [3, 3, 3, 3, 5, 1]])
    draw = {
        "coin": lambda: np.c_[blobs, rng.integers(2, size=n)],
        "rating": lambda: np.c_[blobs, rng.integers(1, 6, size=n)],
        "rare flag": lambda: np.c_[blobs, rng.random(n) < 0.05],
        "flags": lambda: rng.random((n, 12)) < rng.choice([0.1, 0.9], (3, 12))[y],
        "ratings": lambda: rng.normal(tastes[y], 0.65).round().clip(1, 5),
        "counts": lambda: rng.poisson(np.where(np.arange(10) % 3 == y[:, None], 2, 0.1)),
        "cities": lambda: rng.normal(cities[y // 2] + 0.06 * (y % 2)[:, None], 0.01),
        "wide noise": lambda: np.c_[blobs, 1_000 * rng.normal(size=n)],
        "incomes": lambda: np.c_[rng.lognormal(9 + 1.2 * y, 0.3), rng.normal(30 + 12 * y, 5)],
    }
    return draw[name]().astype(float), y


# Each is an adjusted Rand index that the mean of three seeds must reach, within 0.03.
TARGETS = {
    "coin": 0.99, "rating": 0.99, "rare flag": 0.99, "flags": 0.93, "ratings": 0.96, "counts": 0.97,
    "cities": 1.0, "wide noise": 0.99, "incomes": 0.93,
    "wine": 0.84, "iris": 0.80, "breast_cancer": 0.68, "digits": 0.52,
}  # fmt: skip


@pytest.mark.parametrize("name", TARGETS)
def test_mixtures_find_the_classes_among_flags_counts_and_tight_clusters(name):
    indices = []
    for seed in range(3):
        X, truth = labelled(name, seed)
        k = len(set(truth))
        found = [estimator(k, memory=m, random_state=seed).fit_predict(X) for m in (None, 400)]
        found.append(oc.best_fit(X, oc.MixtureLoss(k)).labels(X))
        indices.append([adjusted_rand_score(truth, labels) for labels in found])
    assert np.mean(indices, axis=0).min() > TARGETS[name] - 0.03


@pytest.mark.parametrize("kind", KINDS[1:])
@pytest.mark.parametrize("constant", [2020, 0, -3e-9, 1.7e12])
def test_a_constant_column_is_sampled_as_constant_and_hides_no_cluster(kind, constant):
    X = np.c_[BLOBS, np.full(len(BLOBS), constant)]
    model = estimator(3, kind).fit(X)
    error = abs(model.sample(1_000)[0][:, 2] - constant).max()
    assert error < max(0.005 * min(abs(constant) or 1, 1), 1e-12 * constant)
    assert oc.best_fit(X, oc.MixtureLoss(3)).variances[:, 2] == pytest.approx(
        model.variance_floor_[2], abs=0
    )
    X[:, 2] += min(abs(constant) or 1, 1)  # A value that was never seen must not drown the rest.
    assert adjusted_rand_score(TRUTH, model.predict(X)) == 1


@each_kind
@pytest.mark.parametrize("offset", [1.7e9, 1.7e12, -1.7e13])
def test_a_large_offset_hides_no_cluster(kind, offset):
    X = BLOBS + offset
    for labels in *both_ways(X, 3, kind), estimator(3, kind, memory=50).fit_predict(X):
        assert adjusted_rand_score(TRUTH, labels) == 1


def test_the_floor_follows_a_half_life_and_its_sample_is_bounded():
    X = np.random.default_rng(0).normal(size=(12_000, 1))
    X[9_000:] /= 100
    fading, lasting = (estimator(1, memory=20, half_life=h).fit(X) for h in (200, None))
    assert 0.5 < fading.variance_floor_[0] / column_floor(X[9_000:, 0]) < 2
    assert 0.3 < lasting.variance_floor_[0] / column_floor(X[:9_000, 0]) < 2
    assert len(pickle.dumps(lasting)) < 16 * (SAMPLE + BATCH) + 10_000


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
    assert abs(np.log10(floors / floors_of(X))).max() < 2


def test_the_floor_by_hand():
    step = 1 / (2 * np.pi)
    X = np.array([[0, 5, 0, 0.3], [1, 5, 0, 0.1 + 0.2], [2, 5, 0, 0.3], [1e9, 5, -3, 1.3]])
    assert floors_of(X) == pytest.approx([step, 0, 9 * step, step])
    assert column_floor(np.arange(1_600.0)) == (80 / 8) ** 2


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
    assert result.loss.variance_floor == pytest.approx(floors_of(X))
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
    "settings", [{"memory": 3, "variance_floor": 1e-3}, {"memory": 3}, {"memory": 30}], ids=str
)
@pytest.mark.parametrize("seed", range(8))
def test_the_least_memory_that_is_accepted_finds_clear_blobs(settings, seed):
    X = np.random.default_rng(seed).permutation(BLOBS)
    labels = estimator(3, random_state=seed, **settings).fit(X).predict(BLOBS)
    assert adjusted_rand_score(TRUTH, labels) == 1
