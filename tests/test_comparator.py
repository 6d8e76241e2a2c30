"""How good the best model in hindsight is."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.mixture import GaussianMixture
from support import restarts_of, ten_starts

import online_clustering as oc
from online_clustering.regret import compare
from online_clustering.regret.comparator import Hindsight, best_fits
from online_clustering.results.rounds import log_rounds

RUGGED = {
    "uniform": (np.random.default_rng(0).random((200, 2)), 15),
    "noise": (np.random.default_rng(0).normal(size=(300, 5)), 12),
    "heavy tails": (np.random.default_rng(0).lognormal(sigma=1.5, size=(500, 3)), 8),
    "thirty blobs": (make_blobs(900, centers=30, cluster_std=0.4, random_state=0)[0], 30),
    "iris": (load_iris().data, 7),
    "digits": (load_digits().data[:600], 10),
    "mnist": (oc.streams.mnist().sample(1000), 10),
}


@pytest.mark.parametrize("name", RUGGED)
def test_the_comparator_is_as_good_as_ten_starts_among_many_local_optima(name):
    X, k = RUGGED[name]
    assert oc.best_fit(X, oc.KMeansLoss(k)).loss(X).sum() <= ten_starts(X, k) * (1 + 1e-9)


@pytest.mark.parametrize("name", ["WellSepGMM3", "IllSepGMM3", "WellSepGMM4"])
def test_the_mixture_comparator_is_as_good_as_scikit_learn(name):
    X = oc.named(name).sample(1000)
    fit = GaussianMixture(
        3, covariance_type="diag", n_init=10, tol=1e-5, max_iter=500, random_state=0
    ).fit(X)
    rival = oc.Mixture(fit.weights_, fit.means_, np.maximum(fit.covariances_, 1e-3))
    ours = oc.best_fit(X, oc.MixtureLoss(3, "diagonal", 1e-3))
    assert ours.loss(X).sum() <= rival.loss(X).sum() + 0.002 * 3 * 2  # where its EM stops, in nats


def test_where_the_search_fails_the_comparator_is_the_best_learners_model(monkeypatch):
    class Fixed:
        def __init__(self, *centres):
            self.predict, self.update = lambda: np.array(centres), lambda x: None

    def blind(points, game, rng, rounds, effort, tick):
        return Hindsight(np.full(len(rounds), 1e9), None, False, 4)

    monkeypatch.setattr(compare, "best_fits", blind)
    X, weak = [0, 2, 10, 12] * 5, Fixed(0, 12)
    alone = oc.compare(weak, X, oc.KMeansLoss(2)).to_frame()
    both = oc.compare({"weak": weak, "good": Fixed(1, 11)}, X, oc.KMeansLoss(2)).to_frame()
    assert alone.best_loss.iloc[-1] == 10 * 2**2
    assert both.best_loss[both.t == 20].tolist() == [20 * 1**2] * 2


def hindsight(X, loss, extra=(), effort=1, tick=float):
    game, rounds = oc.Game(loss, oc.Box(X.min(0), X.max(0)), len(X)), log_rounds(len(X))
    rounds = np.union1d(rounds, np.array(extra, np.int64))
    found = best_fits(X, game, np.random.default_rng(0), rounds, effort, tick)
    return dict(zip(rounds.tolist(), found.costs, strict=True))


DIGITS, DIGITS_LOSS = load_digits().data[:400], oc.MixtureLoss(10, "diagonal", 0.25)


def test_the_mixture_comparator_alone_beats_ftl_and_nearly_matches_a_longer_search():
    run = oc.record("ftl", DIGITS, DIGITS_LOSS)
    found, longer = hindsight(DIGITS, DIGITS_LOSS), hindsight(DIGITS, DIGITS_LOSS, effort=4)
    for t, leader in zip(run.rounds, run.models, strict=True):
        if t > 10:
            regret = run.losses[:t].sum() - longer[t]
            assert found[t] - longer[t] <= 0.03 * regret
            assert found[t] - leader.loss(DIGITS[:t]).sum() <= 1e-3 * regret


def test_the_mixture_comparator_finds_thirty_planted_components():
    X, truth = make_blobs(600, centers=30, cluster_std=0.3, center_box=(-30, 30), random_state=0)
    groups = [X[truth == j] for j in range(30)]
    planted = oc.Mixture([1 / 30] * 30, [g.mean(0) for g in groups], [g.var(0) for g in groups])
    found = oc.best_fit(X, oc.MixtureLoss(30, "diagonal", 0.01))
    assert found.loss(X).sum() <= planted.loss(X).sum() + 1e-6


@pytest.mark.parametrize("loss", [oc.KMeansLoss(6), oc.MixtureLoss(4, "diagonal", 1e-3)])
def test_extra_rounds_get_good_fits_and_change_no_other(loss):
    X, ticks = np.random.default_rng(0).random((300, 2)), []
    plain, more = hindsight(X, loss), hindsight(X, loss, [37, 70, 222, 299], tick=ticks.append)
    assert more.items() > plain.items()
    for t in 37, 70, 222, 299:
        alone = hindsight(X[:t], loss)[t]
        assert more[t] <= alone + 0.03 * (oc.play("ftl", X[:t], loss).sum() - alone)
    assert sum(ticks) == pytest.approx(300)
    assert max(ticks) < 0.03 * 300


def test_effort_multiplies_the_restarts(monkeypatch):
    X, restarts = oc.named("WellSepGMM3").sample(100), restarts_of(monkeypatch)
    oc.best_fit(X, oc.KMeansLoss(4))
    usual = sum(restarts)
    oc.best_fit(X, oc.KMeansLoss(4), effort=3)
    assert sum(restarts) - usual == 3 * usual > 0
