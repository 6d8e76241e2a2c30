"""Learners and adversaries that users bring, other libraries' models, and users' mistakes."""

import linecache
import traceback
from functools import partial

import numpy as np
import pandas as pd
import pytest
from river import cluster
from sklearn.cluster import Birch, KMeans, MiniBatchKMeans

import online_clustering as oc

X = np.random.default_rng(0).random((40, 2))
KMEANS, MIXTURE = oc.KMeansLoss(2), oc.MixtureLoss(2, "spherical", 0.01)


class Last:
    """Plays the last point, or from round 7 on whatever it is told to."""

    def __init__(self, later=None):
        self.seen, self.later = [], later

    def predict(self):
        return self.later if self.later is not None and len(self.seen) >= 6 else self.model()

    def model(self):
        return self.seen[-1:]

    def update(self, x):
        self.seen.append(x)


class LastGaussian(Last):
    def model(self):
        return oc.Mixture([1], self.seen[-1:], [1])


@pytest.mark.parametrize(
    "learner", [Last, Last(), lambda k, d, rng: Last()], ids=["class", "instance", "function"]
)
def test_two_methods_are_enough(learner):
    losses = oc.play(learner, X, KMEANS)
    assert losses[:2] == pytest.approx(((X[:2] - X.min(0)) ** 2).sum(1))
    assert losses[2:] == pytest.approx((np.diff(X, axis=0)[1:] ** 2).sum(1))
    assert not getattr(learner, "seen", [])


class Counting(Last):
    def __init__(self, k=1):
        super().__init__()
        self.k = k

    def model(self):
        return self.seen[-self.k :]


class Starting(Counting):
    def start(self, game, rng):
        self.k = game.k
        return self


@pytest.mark.parametrize(
    ("learner", "k"),
    [(Counting, 2), (Counting(), 1), (partial(Counting, k=1), 1), (Starting, 2), (Starting(), 2)],
)
def test_a_learner_gets_the_games_k_unless_told_otherwise(learner, k):
    assert oc.record(learner, X, KMEANS).models[-1].centres.tolist() == X[-k:].tolist()


def test_a_mixture_learner():
    losses = oc.play(LastGaussian, X, MIXTURE)
    assert losses[:2] == pytest.approx([np.log(np.ptp(X, axis=0)).sum()] * 2)
    assert losses[2:] == pytest.approx(np.log(2 * np.pi) + (np.diff(X, axis=0)[1:] ** 2).sum(1) / 2)


@pytest.mark.parametrize(
    ("learner", "cause"),
    [
        (Last(np.zeros((3, 2))), "3 centres, but k is 2"),
        (Last(np.zeros((2, 5))), "shape"),
        (Last(np.zeros(2)), "shape"),
        (Last(np.zeros((2, 2, 2))), "shape"),
        (Last([[0, np.nan]]), "NaN"),
        (Last([[0, 1], [2]]), "array of numbers"),
        (Last(oc.Mixture([1], [[0, 0]], [1])), "needs an oc.Centres"),
        (LastGaussian(np.zeros((2, 2))), "needs an oc.Mixture"),
        (LastGaussian(oc.Mixture([2], [[0, 0]], [1])), "add up to 1"),
        (LastGaussian(oc.Mixture([1], [[0, 0]], [1e-5])), "below variance_floor"),
        (LastGaussian(oc.Mixture([1], [[0, 0]], [np.nan])), "NaN"),
        (LastGaussian(oc.Mixture([1], [[0, 0]], [[1, 2]])), "single variance"),
    ],
)
def test_an_illegal_model_names_the_learner_and_the_round(learner, cause):
    loss = MIXTURE if isinstance(learner, LastGaussian) else KMEANS
    with pytest.raises(oc.InputError, match=f"learner 'hers', round 7: .*{cause}"):
        oc.compare({"hers": learner}, X, loss)


def overriding(kind):
    """A subclass of a model in which every method and derived attribute gives nonsense."""
    methods = "loss", "labels", "likeliest", "chance", "log_densities", "take", "outlines"
    nonsense = dict.fromkeys(methods, lambda self, *arguments: np.zeros(1))
    if kind is not oc.Lottery:
        nonsense["locations"] = property(lambda self: self.arrays()[kind is oc.Mixture] + np.nan)
    return type("Hers", (kind,), nonsense)


@pytest.mark.parametrize("form", ["model", "lottery", "members"])
@pytest.mark.parametrize(
    ("kind", "arrays", "loss"),
    [
        (oc.Centres, [[[0.3, 0.6]]], KMEANS),
        (oc.Mixture, [[1], [[0.3, 0.6]], [0.1]], MIXTURE),
    ],
    ids=["k-means", "mixture"],
)
def test_only_the_games_loss_scores_a_subclass_of_a_model(kind, arrays, loss, form):
    def result(change):
        model = (kind if form == "lottery" else change(kind))(*arrays)
        if form != "model":
            model = (change(oc.Lottery) if form == "lottery" else oc.Lottery)([model], [1])
        hers = Last()
        hers.predict = lambda: model
        return oc.compare({"ftl": "ftl", "hers": hers}, X[:9], loss)

    assert result(overriding) == result(lambda kind: kind)


def test_a_subclass_with_plain_distances_is_not_the_comparator_of_the_others():
    class Distances(oc.Centres):
        def loss(self, X):
            return np.sqrt(super().loss(X))

    class Hers(Last):
        def model(self):
            return Distances([np.mean(self.seen, axis=0)])

    result = oc.compare(["ftl", Hers], [0, 2, 4, 100], oc.KMeansLoss(1))
    assert result.summary().regret.tolist() == [2406, 2406]


def test_her_own_exception_keeps_its_type_and_gains_the_round():
    class Failing(Last):
        def model(self):
            return 1 / 0

    with pytest.raises(ZeroDivisionError, match="learner 'Failing', round 3"):
        oc.play(Failing, X, KMEANS)


CELL = """
class Failing:
    def predict(self):
        return {mistake}  # her own line

    def update(self, x):
        self.x = x
"""


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("mistake", ["1 / 0", "oc.Centres(0)"])
def test_a_traceback_shows_her_line_and_the_seed(mistake, jobs, monkeypatch):
    """She wrote in a notebook's cell, which is in no file, and errs only after the trial."""
    source = CELL.format(mistake=f"{mistake} if self.x == 30 else [0]")
    name, cell = f"<cell with {mistake}>", {"__name__": "__main__", "oc": oc}
    monkeypatch.setitem(linecache.cache, name, (0, None, source.splitlines(True), name))
    exec(compile(source, name, "exec"), cell)
    learner, data = oc.WithRoom(cell["Failing"], 3), [0.5] * 30 + [30, 0.5]
    with pytest.raises((ZeroDivisionError, oc.InputError)) as caught:
        oc.compare(learner, data, KMEANS, seeds=[7], jobs=jobs)
    text = "".join(traceback.format_exception(caught.value))
    assert all(words in text for words in ("# her own line", "round 32", "seed 7"))


def test_a_learner_can_neither_alter_the_stream_nor_see_ahead():
    class Vandal(Last):
        def update(self, x):
            assert x.base is None
            super().update(x.copy())
            x[:] = 99

    data = X.copy()
    frame = oc.compare([Vandal, Last], data, KMEANS).to_frame()
    assert np.array_equal(data, X)
    assert frame.regret[:40].tolist() == frame.regret[40:].tolist()


class Mirror:
    box = ([0.0], [1.0])

    def send(self, model):
        return 1 - model.centres.max()


def test_an_adversary_of_her_own():
    run = oc.record("ftl", Mirror(), oc.KMeansLoss(1), horizon=4)
    assert run.points.ravel().tolist() == [1, 0, 0.5, 0.5]
    assert oc.compare("ftl", Mirror, oc.KMeansLoss(1), horizon=4).summary().regret["ftl"] == 1.5


def test_a_random_adversary_follows_the_seed():
    class Dice(Mirror):
        def send(self, model, rng):
            return rng.random()

    a, b, c = (oc.play("ftl", Dice(), KMEANS, horizon=5, seed=seed).tolist() for seed in (0, 0, 1))
    assert a == b != c


def test_an_adversary_must_stay_in_its_box():
    adversary = Mirror()
    adversary.box = ([0.0], [0.5])
    with pytest.raises(oc.InputError, match=r"round 1: the adversary sent .*box"):
        oc.play("ftl", adversary, KMEANS)


def test_scikit_learn_is_scored_before_it_learns():
    model = MiniBatchKMeans(2, random_state=0)
    losses = oc.play(model, X, KMEANS)
    assert not hasattr(model, "cluster_centers_")
    model.partial_fit(X[:2])
    for t in range(2, len(X)):
        assert losses[t] == pytest.approx(-model.score(X[t : t + 1]))
        model.partial_fit(X[t : t + 1])


def test_river_is_scored_before_it_learns():
    model = cluster.KMeans(2, seed=0)
    losses = oc.play(model, X, KMEANS)
    for t, x in enumerate(X):
        if t >= 2:
            centres = [[centre[0], centre[1]] for centre in model.centers.values()]
            assert losses[t] == pytest.approx(((x - centres) ** 2).sum(1).min())
        model.learn_one(dict(enumerate(x)))


def test_rounds_without_centres_play_the_opening_and_are_counted():
    late = cluster.STREAMKMeans(chunk_size=10, n_clusters=2, seed=0)
    summary = oc.compare({"late": late, "ftl": oc.FTL()}, X, KMEANS).summary()
    assert summary.opening_rounds.tolist() == [10, 2]
    assert oc.play(late, X, KMEANS)[:10] == pytest.approx(((X[:10] - X.min(0)) ** 2).sum(1))


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        (Birch(threshold=2, n_clusters=None), KMEANS),
        (oc.OnlineKMeans(2), KMEANS),
        (lambda k: MiniBatchKMeans(k), KMEANS),
        (oc.OnlineGaussianMixture(2, covariance_type="spherical", variance_floor=0.01), MIXTURE),
        (cluster.CluStream(n_macro_clusters=2, max_micro_clusters=5, time_gap=1), KMEANS),
        (cluster.DBSTREAM(clustering_threshold=2), KMEANS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_models_play(model, loss):
    summary = oc.compare(model, X, loss).summary().iloc[0]
    assert np.isfinite(summary.regret)
    assert summary.opening_rounds < len(X)


def test_a_frames_id_column_is_left_out_aloud():
    frame = pd.DataFrame({"id": range(40), "send": X[:, 0], "y": X[:, 1]})
    with pytest.warns(UserWarning, match="id"):
        assert np.array_equal(oc.play("ftl", frame, KMEANS), oc.play("ftl", X, KMEANS))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": [[1.0, np.nan]]}, "NaN in row 0, column 1"),
        ({"data": [[1.0, np.inf]]}, "infinity"),
        ({"data": np.empty((0, 2))}, "empty"),
        ({"data": "WellSepGMM"}, "did you mean"),
        ({"data": "three-point", "order": "shuffle"}, "own order"),
        ({"horizon": 41}, "beyond the 40 points"),
        ({"horizon": 2.5}, "whole number"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": [1, 1]}, "twice"),
        ({"jobs": 0}, "jobs"),
        ({"order": "random"}, "order"),
        ({"loss": 3}, "KMeansLoss"),
        ({"loss": oc.MixtureLoss(2, variance_floor=1e-200)}, "out of all scale"),
        ({"learners": {}}, "at least one"),
        ({"learners": "ftll"}, "did you mean 'ftl'"),
        ({"learners": KMeans(2)}, "no partial_fit.*RefitFTL"),
        ({"learners": 7}, "no learner"),
        ({"data": iter(X)}, "in full"),
        ({"learners": lambda rate: Last()}, "pass an instance"),
    ],
)
def test_mistakes_are_named(changes, cause):
    with pytest.raises(oc.InputError, match=cause):
        oc.compare(**{"learners": "ftl", "data": X, "loss": KMEANS} | changes)


@pytest.mark.parametrize("k", [0, -1, 2.5, "3", True, np.nan, 10**6])
@pytest.mark.parametrize("kind", [oc.KMeansLoss, oc.MixtureLoss])
def test_a_bad_k_is_refused(kind, k):
    with pytest.raises(oc.InputError, match="k "):
        kind(k)
