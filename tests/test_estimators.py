import pickle

import joblib
import numpy as np
import pytest
from river import datasets
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import online_clustering as oc

ESTIMATORS = [
    oc.OnlineKMeans(3, random_state=0),
    oc.OnlineGaussianMixture(3, random_state=0),
    oc.OnlineGaussianMixture(3, covariance_type="spherical", random_state=0),
    oc.OnlineGaussianMixture(3, covariance_type="full", random_state=0),
]
UNBOUNDED = ESTIMATORS.copy()
ESTIMATORS += [clone(estimator).set_params(memory=100) for estimator in UNBOUNDED]
FADING = [clone(each).set_params(half_life=30) for each in (ESTIMATORS[0], *ESTIMATORS[4::3])]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS + FADING, ids=str)
X, TRUTH = make_blobs(600, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)


def best_overlap(before, after, weights=1.0):
    """The share of rows that could keep their labels."""
    overlap = np.zeros((before.max() + 1, after.max() + 1))
    np.add.at(overlap, (before, after), weights)
    return overlap[linear_sum_assignment(overlap, maximize=True)].sum() / overlap.sum()


def unfair_checks(estimator):
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    why = "it shuffles the rows and expects the same labels, so KMeans is excused from it too"
    excuses = dict.fromkeys(names, why)
    if hasattr(estimator, "predict_proba"):
        names = [f"check_estimator_sparse_{kind}" for kind in ("array", "matrix")]
        why = "it takes whatever has a predict_proba for sparse input to be a classifier"
        excuses |= dict.fromkeys(names, why)
    return excuses


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=unfair_checks)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@each_estimator
def test_chunks_and_a_pickle_in_mid_stream_equal_one_pass(estimator):
    noise = np.random.default_rng(0).random((600, 2))  # where any difference in the search shows
    whole, chunked = clone(estimator).fit(noise), clone(estimator)
    for chunk in np.split(noise, [1, 2, 3, 50, 51, 130, 400]):
        chunked = pickle.loads(pickle.dumps(chunked.partial_fit(chunk)))
    assert chunked.n_samples_seen_ == 600
    assert chunked.score(noise) == whole.score(noise)
    assert clone(estimator).fit(X).fit(noise).score(noise) == whole.score(noise)


@each_estimator
def test_finds_the_clusters_in_a_pipeline(estimator):
    labels = make_pipeline(StandardScaler(), clone(estimator)).fit(X).predict(X)
    assert adjusted_rand_score(TRUTH, labels) == 1


@each_estimator
def test_a_refused_chunk_loses_nothing(estimator):
    model = clone(estimator).partial_fit(X[:100])
    for bad in [[np.nan, 0]], [[1, 2, 3]]:
        with pytest.raises(ValueError, match=r"NaN|features"):
            model.partial_fit(bad)
    assert model.partial_fit(X[100:]).score(X) == clone(estimator).fit(X).score(X)


@each_estimator
def test_clusters_keep_their_labels_from_row_to_row(estimator):
    W = oc.streams.well_sep_gmm3().sample(500)
    model = clone(estimator).fit(W[:100])
    labels = model.predict(W)
    for t in range(100, 500):
        before, labels = labels, model.partial_fit(W[t : t + 1]).predict(W)
        weights, least = np.ones(500), 1
        if estimator.half_life:  # the clusters themselves can jump, and only recent rows count
            weights = np.append(
                0.5 ** (np.arange(t, -1, -1) / estimator.half_life), [0] * (499 - t)
            )
            least = best_overlap(before, labels, weights) - 0.05
        assert np.average(before == labels, weights=weights) > min(least, 0.7)


def test_attributes_mean_what_they_do_in_scikit_learn():
    kmeans, diagonal, spherical, full = (clone(estimator).fit(X) for estimator in UNBOUNDED)
    groups = [X[kmeans.labels_ == j] for j in range(3)]
    assert kmeans.cluster_centers_ == pytest.approx(np.array([g.mean(0) for g in groups]))
    assert kmeans.inertia_ == pytest.approx(-kmeans.score(X))
    variances = np.array([X[diagonal.predict(X) == j].var(0) for j in range(3)])
    assert diagonal.covariances_ == pytest.approx(variances)
    assert diagonal.weights_ == pytest.approx([1 / 3] * 3)
    assert spherical.covariances_.shape == (3,)
    assert full.covariances_ @ full.precisions_ == pytest.approx(np.array([np.eye(2)] * 3))


@each_estimator
@pytest.mark.parametrize("bad", [np.full((5, 7), 1e200), np.full((5, 7), np.nan), np.eye(7)])
def test_a_refused_fit_leaves_the_model_as_it_was(estimator, bad):
    model = clone(estimator).fit(X[:100])
    score, size = model.score(X), "n_clusters" if hasattr(model, "n_clusters") else "n_components"
    with pytest.raises(ValueError, match=r"rescale|NaN|k must"):
        model.set_params(**{size: 0}).fit(bad)
    assert model.score(X) == score
    with pytest.raises(ValueError, match="features"):
        model.predict(np.eye(7))


@pytest.mark.skipif(not hasattr(datasets, "Shuttle"), reason="needs a river that ships it")
def test_labels_survive_outliers_that_move_the_centres():
    rows = [list(x.values()) for x, _ in datasets.Shuttle().take(15_000)]
    W, model = StandardScaler().fit_transform(rows), oc.OnlineKMeans(10, random_state=0)
    model.fit(W[:1000])
    jumps = 0
    # Labels are matched at each update. Over many updates they may drift, so every one is checked.
    for t in range(1000, len(W)):
        past = W[: t : t // 400].copy()
        before = model.predict(past)
        model.learn_one(W[t])
        if (kept := (before == (after := model.predict(past))).mean()) < 0.95:
            jumps += 1
            assert kept > best_overlap(before, after) - 0.05
    assert jumps > 0


@pytest.mark.parametrize("kind", ["diag", "spherical", "full"])
def test_chances_add_up_far_from_the_data_and_no_underflow_is_an_error(kind):
    with np.errstate(under="raise"):
        model = oc.OnlineGaussianMixture(2, covariance_type=kind, variance_floor=1e-3)
        model.fit([[0, 0], [10, 0]])
        assert model.predict_proba([[5, 1e7]]).tolist() == [[0.5, 0.5]]
        assert sorted(model.predict_proba([[1, 0]])[0]) == [0, 1]
        assert model.score([[0, 0]]) == pytest.approx(np.log(0.5 / (2e-3 * np.pi)))


def locations(model):
    found = getattr(model, "means_", None)
    found = model.cluster_centers_ if found is None else found
    return found[np.argsort(found @ [1, 2])]


@each_estimator
def test_a_weight_counts_as_so_many_rows_and_sparse_input_as_dense(estimator):
    weights = np.random.default_rng(0).integers(4, size=len(X))
    weighted = clone(estimator).fit(sparse.csr_array(X), sample_weight=weights)
    repeated = clone(estimator).fit(X.repeat(weights, axis=0))
    assert locations(weighted) == pytest.approx(locations(repeated), abs=1e-6)
    assert locations(weighted) != pytest.approx(locations(clone(estimator).fit(X)), abs=1e-3)
    if hasattr(weighted, "predict_proba"):
        assert np.array_equal(
            weighted.predict_proba(sparse.csr_array(X)), weighted.predict_proba(X)
        )
    for name in {"covariances_", "inertia_"} & set(dir(weighted)):
        mine, theirs = (np.sort(getattr(model, name), None) for model in (weighted, repeated))
        assert mine == pytest.approx(theirs, rel=1e-5)


@each_estimator
def test_chunks_change_nothing_with_weights_on_ordered_data(estimator):
    W, weights = oc.streams.drift(500).sample(700), np.random.default_rng(0).lognormal(size=700)
    chunked = clone(estimator)
    for rows in np.array_split(np.arange(700), 41):
        chunked.partial_fit(W[rows], sample_weight=weights[rows])
    whole = clone(estimator).fit(W, sample_weight=weights)
    assert chunked.score(W) == whole.score(W)
    assert np.array_equal(chunked.predict(W), whole.predict(W))


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_the_scale_of_the_weights_does_not_matter(estimator, scale):
    W = oc.named("WellSepGMM3").sample(500)
    scaled = clone(estimator).fit(W, sample_weight=np.full(500, scale))
    assert scaled.score(W) == pytest.approx(clone(estimator).fit(W).score(W), rel=0.01)


@each_estimator
@pytest.mark.parametrize(
    ("settings", "weights", "cause"),
    [
        ({"memory": 2}, None, "memory = 2 cannot hold k = 3"),
        ({"memory": 2.5}, None, "memory must be a whole number"),
        ({"half_life": 0}, None, "half_life must be"),
        ({"half_life": np.nan}, None, "half_life must be"),
        ({}, [1, -1, 1], "is -1 in row 1"),
        ({}, [1, 1, np.nan], "is nan in row 2"),
        ({}, [1, 1], "there are 3 rows"),
        ({}, ["a"] * 3, "must hold numbers"),
    ],
)
def test_bad_limits_and_weights_are_refused_and_change_nothing(estimator, settings, weights, cause):
    model = clone(estimator).fit(X[:20]).set_params(**settings)
    before = pickle.dumps(model)
    with pytest.raises(oc.InputError, match=cause):
        model.fit(X[:3], sample_weight=weights)
    with pytest.raises(oc.InputError, match=f"{cause}|changed"):
        model.partial_fit(X[:3], sample_weight=weights)
    assert pickle.dumps(model) == before


@each_estimator
@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_memory_mapped_model_learns_on_and_leaves_its_file_alone(estimator, mode, tmp_path):
    model = clone(estimator).fit(X[:300])
    joblib.dump(model, path := tmp_path / "model")
    saved = path.read_bytes()
    mapped = joblib.load(path, mmap_mode=mode)
    assert mapped.score(X) == model.score(X)
    assert mapped.partial_fit(X[300:]).score(X) == model.partial_fit(X[300:]).score(X)
    assert path.read_bytes() == saved


@pytest.mark.parametrize("kind", ["diag", "spherical", "full"])
def test_criteria_equal_scikit_learns_and_samples_follow_the_mixture(kind):
    W = X @ [[1, 0.8], [0, 1]]
    ours = oc.OnlineGaussianMixture(3, covariance_type=kind, random_state=0).fit(W)
    theirs = GaussianMixture(3, covariance_type=kind, random_state=0).fit(W)
    assert (ours.aic(W), ours.bic(W)) == pytest.approx((theirs.aic(W), theirs.bic(W)), abs=0.1)
    points, labels = ours.sample(30_000)
    assert np.bincount(labels) / 30_000 == pytest.approx(ours.weights_, abs=0.01)
    covariance = ours.covariances_[0] if kind == "full" else np.eye(2) * ours.covariances_[0]
    assert points[labels == 0].mean(0) == pytest.approx(ours.means_[0], abs=0.05)
    assert np.cov(points[labels == 0].T) == pytest.approx(covariance, abs=0.07)
