"""The plain file is right, and the fast FTL is held to it."""

import ast
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from support import restarts_of

import online_clustering as oc
from online_clustering import plain
from online_clustering.search.tracker import Tracker

T, K, FLOOR, SEEDS = 600, 4, 1e-3, 3
LIMIT = 1.15  # the fast FTL's regret, as a multiple of the plain one's
LOSSES = {"k-means": oc.KMeansLoss(K), "mixture": oc.MixtureLoss(K, "diagonal", FLOOR)}
PLAIN = {"k-means": plain.KMeansFTL, "mixture": partial(plain.MixtureFTL, floor=FLOOR)}
ORDERS = ["shuffled", "sorted", "drifting"]


def points(order):
    """Eight clusters for four centres, each two to three deviations from the next."""
    rng = np.random.default_rng(0)
    labels = np.sort(rng.integers(8, size=T))
    places = np.linspace(0, 7, T) if order == "drifting" else labels
    X = np.c_[places / 8, np.sin(places) / 4] + 0.07 * rng.normal(size=(T, 2))
    return rng.permutation(X) if order == "shuffled" else X


@cache
def hindsight(name, order):
    """The comparator's loss after the opening."""
    best = oc.compare("ftl", points(order), LOSSES[name]).after_opening().to_frame().best_loss
    return best.iloc[-1]


def regret(learner, name, order):
    paid = [oc.play(learner, points(order), LOSSES[name], seed=s)[K:].sum() for s in range(SEEDS)]
    return np.mean(paid) - hindsight(name, order)


@cache
def plain_regret(name, order):
    return regret(PLAIN[name], name, order)


def ratios(name):
    return {order: regret("ftl", name, order) / plain_regret(name, order) for order in ORDERS}


@pytest.mark.parametrize("name", LOSSES)
def test_it_keeps_up_with_the_plain_ftl_and_not_without_restarts(name, monkeypatch):
    """The quick form of the three slow tests below."""
    X, loss = points("sorted")[::3], LOSSES[name]
    result = oc.compare({"plain": PLAIN[name]}, X, loss, seeds=2).after_opening()
    best = result.to_frame().best_loss.iloc[-1]

    def ratio():
        paid = np.mean([oc.play("ftl", X, loss, seed=seed)[K:].sum() for seed in range(2)])
        return (paid - best) / result.summary().regret["plain"]

    assert 0 < ratio() <= LIMIT
    restarts_of(monkeypatch, most=0)
    assert ratio() > LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("name", LOSSES)
def test_the_fast_ftl_has_no_more_regret_than_the_plain_one(name):
    assert all(0 < ratio <= LIMIT for ratio in ratios(name).values()), ratios(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", LOSSES)
def test_that_fails_on_ordered_data_without_restarts(name, monkeypatch):
    [plain_regret(name, order) for order in ORDERS]  # with the comparator still whole
    restarts_of(monkeypatch, most=0)
    found = ratios(name)
    assert min(found["sorted"], found["drifting"]) > LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("name", LOSSES)
def test_that_fails_on_ordered_data_without_triggered_refits(name, monkeypatch):
    [plain_regret(name, order) for order in ORDERS]
    monkeypatch.setattr(Tracker, "_plan", lambda *_: None)
    found = ratios(name)
    assert min(found["sorted"], found["drifting"]) > LIMIT


def test_lloyd_and_em_end_where_scikit_learn_does():
    X = points("shuffled")
    fit = KMeans(K, init=X[:K], n_init=1, tol=0).fit(X)
    assert plain.lloyd(X[:K], X) == pytest.approx(fit.cluster_centers_)
    ours = plain.MixtureFTL(K, np.random.default_rng(0), floor=1e-9).best(X, restarts=1)
    start = {"weights_init": ours.weights, "means_init": ours.means}
    fit = GaussianMixture(K, covariance_type="diag", precisions_init=1 / ours.variances, **start)
    assert plain.mixture_loss(ours, X) == pytest.approx(-fit.fit(X).score_samples(X), abs=0.02)


@pytest.mark.parametrize("name", LOSSES)
def test_the_plain_game_charges_what_the_package_does(name):
    X = points("sorted")[::10]
    learner = PLAIN[name](K, np.random.default_rng(0).spawn(3)[1])
    _, paid = plain.play(learner, plain.replay(X), len(X))
    assert paid[K:] == pytest.approx(oc.play(PLAIN[name], X, LOSSES[name])[K:])


def test_regret_by_hand_and_under_the_adversary():
    rng = np.random.default_rng(0)
    assert plain.regret(plain.KMeansFTL(1, rng), plain.replay(np.c_[[0.0, 2, 4]]), 3) == 5
    ours = oc.compare("ftl", "three-point", oc.KMeansLoss(2), horizon=900).after_opening()
    theirs = plain.regret(plain.KMeansFTL(2, rng), plain.three_point, 900)
    assert theirs == pytest.approx(ours.summary().regret["ftl"], rel=0.1)


@pytest.mark.parametrize("covariance", ["spherical", "diagonal"])
def test_one_component_pays_what_the_fast_ftl_pays(covariance):
    """With k = 1 neither has to search, so they must agree in every round."""
    X = points("shuffled")[:60]
    learner = plain.MixtureFTL(1, np.random.default_rng(0), FLOOR, covariance == "spherical")
    _, paid = plain.play(learner, plain.replay(X), len(X))
    assert paid[1:] == pytest.approx(oc.play("ftl", X, oc.MixtureLoss(1, covariance, FLOOR))[1:])


def test_a_spherical_mixture_has_the_regret_of_the_fast_one():
    X, loss = oc.named("WellSepGMM3").sample(200), oc.MixtureLoss(3, "spherical", FLOOR)
    learners = {"plain": partial(plain.MixtureFTL, floor=FLOOR, spherical=True), "fast": "ftl"}
    regret = oc.compare(learners, X, loss, seeds=2).to_frame().groupby(["t", "learner"]).regret
    late = regret.mean()[200] - regret.mean()[50]
    assert late["plain"] == pytest.approx(late["fast"], rel=0.05)


@pytest.mark.parametrize("delta", [0.25, 0.4])
@pytest.mark.parametrize("loss", [oc.KMeansLoss(2), oc.MixtureLoss(2)], ids=lambda loss: loss.name)
def test_the_counterexample_sends_what_the_fast_one_sends(delta, loss):
    make = plain.KMeansFTL if loss.name == "kmeans" else plain.MixtureFTL
    X, paid = plain.play(make(2, np.random.default_rng(0)), plain.counterexample(delta), 150)
    same_learner = partial(make, rng=np.random.default_rng(0))
    run = oc.record(same_learner, oc.adversaries.counterexample(delta), loss, horizon=150)
    assert (X == 1).sum() > 2
    assert np.array_equal(X, run.points)
    assert paid[2:] == pytest.approx(run.losses[2:])


def test_with_restarts_it_has_the_fast_regret_on_the_counterexample():
    learner = plain.KMeansFTL(2, np.random.default_rng(0), restarts=20)
    fast = oc.compare("ftl", oc.adversaries.counterexample(0.3), oc.KMeansLoss(2), horizon=150)
    expected = fast.after_opening().summary().regret["ftl"]
    assert plain.regret(learner, plain.counterexample(0.3), 150) == pytest.approx(expected)


def test_it_is_short():
    assert len(Path(plain.__file__).read_bytes().splitlines()) < 260


def test_it_imports_nothing_of_ours():
    nodes = ast.walk(ast.parse(Path(plain.__file__).read_bytes()))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert modules == {"collections.abc", "typing", "numpy.typing"}
