"""Other libraries' models are measured as they mean to be used."""

import io
import pickle

import numpy as np
import pytest
from river import cluster
from sklearn.cluster import AgglomerativeClustering, Birch, KMeans, MiniBatchKMeans
from sklearn.utils import all_estimators

import online_clustering as oc
from online_clustering.game import Match
from online_clustering.streams import Rows

CLEAN = oc.streams.well_sep_gmm3().sample(150)


X, LOSS = CLEAN.copy(), oc.KMeansLoss(3)


RIVER = {
    "CluStream": {"n_macro_clusters": 3, "max_micro_clusters": 10, "time_gap": 10},
    "DBSTREAM": {"clustering_threshold": 0.15},
    "DenStream": {"epsilon": 0.1, "n_samples_init": 20},
    "KMeans": {"n_clusters": 3},
    "STREAMKMeans": {"n_clusters": 3},
}


@pytest.mark.parametrize("name", cluster.__all__)
def test_every_river_clusterer_plays_under_the_runs_seed_or_is_refused(name):
    model = getattr(cluster, name)(**RIVER.get(name, {}))
    if name in ("ODAC", "TextClust"):  # they cluster columns and texts
        with pytest.raises(oc.InputError, match="no river clusterer with `centers`"):
            oc.play(model, X, LOSS)
        return
    learner = oc.FromRiver(model, merge=True)
    first, again = (oc.compare(learner, X, LOSS, seeds=2) for _ in range(2))
    assert first == again
    assert first.summary().opening_rounds.max() <= 20
    differ = np.ptp(first.curves("FromRiver")[1][:, -1]) > 0
    assert differ == (name in ("CluStream", "KMeans", "STREAMKMeans"))


def test_denstream_plays_the_centres_of_its_own_prediction():
    model = cluster.DenStream(epsilon=0.1, n_samples_init=20)
    played = oc.record(model, X, oc.KMeansLoss(30), rounds=[150]).models[0]
    for x in X:
        model.learn_one(dict(enumerate(x)))
    model.predict_one({0: 0, 1: 0})
    assert played.centres.tolist() == [[c[0], c[1]] for c in model.centers.values()]


def measured(learner, X):
    match = Match(learner, Rows("X", X), oc.Game(LOSS, (X.min(0), X.max(0)), len(X)), 0)
    match.advance(len(X))
    assert len(match.model.centres) > 1
    return match.player


def state(thing):
    """All that an object holds, through its pickle, but blind to which parts are shared."""
    pickler = pickle.Pickler(file := io.BytesIO())
    pickler.fast = True
    pickler.dump(thing)
    return file.getvalue()


@pytest.mark.parametrize("name", sorted(set(cluster.__all__) - {"ODAC", "TextClust"}))
def test_measuring_does_not_alter_a_river_model(name):
    seed = {"seed": 1} if name in ("CluStream", "KMeans", "STREAMKMeans") else {}
    # From fewer points, river 0.22 finds a single cluster.
    start = {"n_samples_init": 50} if name == "DenStream" else {}
    fed, passed = (getattr(cluster, name)(**RIVER.get(name, {}) | start | seed) for _ in range(2))
    untouched = state(passed)
    for x in X:
        fed.learn_one(dict(enumerate(x.tolist())))
    assert state(measured(oc.FromRiver(passed, merge=True), X).model) == state(fed)
    assert state(passed) == untouched


@pytest.mark.parametrize(
    ("adapter", "model"),
    [
        (oc.FromRiver, cluster.DBSTREAM(clustering_threshold=0.05)),
        (oc.FromSklearn, Birch(threshold=0.05, n_clusters=None)),
    ],
)
def test_the_advice_for_more_than_k_centres_works(adapter, model):
    with pytest.raises(oc.InputError, match=rf"oc.{adapter.__name__}\(model, merge=True\)"):
        oc.play(model, X, LOSS)
    assert len(oc.record(adapter(model, merge=True), X, LOSS).models[-1].centres) == 3


@pytest.mark.parametrize("spacing", [1, 2], ids=["even", "uneven"])
@pytest.mark.parametrize("count", range(2, 7))
def test_merging_leaves_exactly_k_centres(count, spacing):
    learner = oc.FromSklearn(Birch(threshold=0.01, n_clusters=None), merge=True)
    points = np.arange(count) ** spacing
    for k in range(1, count):
        model = oc.record(learner, points, oc.KMeansLoss(k), rounds=[count]).models[0]
        assert len(model.centres) == k


def test_merging_joins_the_nearest_centres():
    learner = oc.FromSklearn(Birch(threshold=0.01, n_clusters=None), merge=True)
    model = oc.record(learner, [0, 10, 11, 30], oc.KMeansLoss(3), rounds=[4]).models[0]
    assert sorted(model.centres.ravel()) == [0, 10.5, 30]


SKLEARN = [kind for _, kind in all_estimators("cluster") if hasattr(kind, "partial_fit")]


@pytest.mark.filterwarnings("ignore:Number of subclusters")
@pytest.mark.parametrize("kind", SKLEARN)
def test_measuring_does_not_alter_a_scikit_learn_model(kind):
    fed = kind(n_clusters=3)
    fed.set_params(**{"random_state": 0} if "random_state" in fed.get_params() else {})
    ours = measured(oc.FromSklearn(fed, 5), 10 * X).estimator
    assert not hasattr(fed, "n_features_in_")
    for batch in np.split(10 * X, 30):
        fed.partial_fit(batch)
    assert ours.get_params() == fed.get_params()
    learnt = [name for name in vars(fed) if name.endswith("_") and "_leaf_" not in name]
    for name in set(learnt) - {"root_"}:
        assert np.array_equal(getattr(ours, name), getattr(fed, name)), name


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SKLEARN)
def test_every_scikit_learn_clusterer_with_partial_fit_plays(kind):
    first, again = (oc.compare(kind(n_clusters=3), 10 * X, LOSS) for _ in range(2))
    assert first == again
    assert first.summary().opening_rounds.tolist() == [3]


@pytest.mark.parametrize("grouping", [3, AgglomerativeClustering(3), KMeans(3)], ids=str)
def test_birch_plays_the_means_of_its_clusters(grouping):
    groups = np.array([[0, 0, 0, 1], [20, 21, 21, 21], [40, 40, 41, 42]])
    played = oc.record(Birch(threshold=0.1, n_clusters=grouping), groups.T.ravel(), LOSS).models[-1]
    assert sorted(played.centres.ravel()) == pytest.approx(groups.mean(axis=1))


def test_the_first_batch_is_full_and_nobody_waits_for_it():
    estimator = MiniBatchKMeans(3, batch_size=16, random_state=0)
    learner = oc.FromSklearn(estimator, 16)
    played = oc.record(learner, X, LOSS, rounds=[32]).models[0]
    assert oc.compare([learner, "minibatch"], X, LOSS).summary().opening_rounds.tolist() == [3, 3]
    estimator.partial_fit(X[:16]).partial_fit(X[16:32])
    assert np.array_equal(played.centres, estimator.cluster_centers_)


def test_minibatch_starts_from_ten_points_a_cluster():
    points = np.arange(60.0)
    run = oc.record("minibatch", points, oc.KMeansLoss(1), rounds=[15, 16, 32])
    assert [model.centres.item() for model in run.models] == pytest.approx([3.5, 7.5, 15.5])
    run = oc.record("minibatch", np.r_[[0] * 29, 50, [100] * 30], LOSS, rounds=[29, 30])
    assert [np.ptp(model.centres) for model in run.models] == [0, 50]


@pytest.mark.parametrize(("name", "horizon"), [("WellSepGMM3", 1_000), ("mnist", 250)])
def test_river_starts_at_the_data_with_a_step_that_suits_the_game(name, horizon):
    loss = oc.KMeansLoss(k := oc.named(name).k)
    learners = "river", oc.MacQueen(2 * np.sqrt(k / horizon)), cluster.KMeans(k)
    ours, rule, bare = (oc.play(each, name, loss, horizon=horizon)[k:] for each in learners)
    assert ours == pytest.approx(rule)
    assert ours.sum() < 0.9 * bare.sum()


@pytest.mark.parametrize(
    ("name", "old"),
    [
        ("river", "River(tuned=False)"),
        ("river", "River(tuned=True)"),
        ("minibatch", "MiniBatch(batch_size=16)"),
    ],
)
def test_a_saved_peer_is_not_taken_for_todays(tmp_path, name, old):
    first, second = (oc.compare(name, X, LOSS, seeds=[seed]) for seed in (0, 1))
    oc.Result(first.settings | {"learners": {name: old}}, first.runs).save(tmp_path / "old")
    assert len(first.merge(second).runs) == 2
    with pytest.raises(oc.InputError, match=name):
        oc.Result.load(tmp_path / "old").merge(second)
