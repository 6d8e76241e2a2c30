"""How good the tracked leader is, with scikit-learn as the reference."""

from itertools import product

import numpy as np
import pytest
from scipy.linalg import null_space
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs
from support import calls_of, restarts_of, ten_starts

import online_clustering as oc
from online_clustering.search import exact
from online_clustering.search.pool import Search
from online_clustering.search.sketch import Sketch
from online_clustering.search.tracker import Tracker


def excess_over_ten_starts(name, seed, rounds):
    stream = oc.named(name)
    run = oc.record(
        "ftl", stream, oc.KMeansLoss(stream.k), seed=seed, horizon=rounds[-1], rounds=rounds
    )
    return [
        leader.loss(run.points[:t]).sum() / ten_starts(run.points[:t], stream.k) - 1
        for t, leader in zip(run.rounds, run.models, strict=True)
    ]


@pytest.mark.parametrize(
    ("name", "seed"), [*product(["WellSepGMM3", "WellSepGMM4"], range(3)), ("mnist", 0)]
)
def test_the_leader_is_within_a_thousandth_of_ten_starts(name, seed):
    assert max(excess_over_ten_starts(name, seed, [100, 1000, 10_000])) <= 0.001


def test_where_optima_are_nearly_tied_it_is_so_nineteen_times_in_twenty():
    """Between two searches, one of them can overtake the tracked ones."""
    rounds = [[100, 1000, 10_000]] * 3 + [[100, 1000]] * 27
    excess = np.hstack([excess_over_ten_starts("IllSepGMM3", *run) for run in enumerate(rounds)])
    assert (excess > 0.001).mean() <= 0.05
    assert excess.max() <= 0.005


def test_fast_ftl_pays_what_a_refit_every_round_pays():
    X, _ = make_blobs(200, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    fast, plain = (oc.play(each, X, oc.KMeansLoss(3)) for each in (oc.FTL(), oc.RefitFTL(tol=0)))
    assert fast == pytest.approx(plain)


@pytest.mark.parametrize("covariance", ["spherical", "diagonal"])
def test_fast_mixture_ftl_pays_what_a_refit_every_round_pays(covariance):
    X, _ = make_blobs(150, centers=[[0, 0], [30, 0]], random_state=0)
    loss = oc.MixtureLoss(2, covariance, 1e-9)  # where adding the floor and clipping at it agree
    fast, plain = (oc.play(each, X, loss) for each in (oc.FTL(), oc.RefitFTL(n_init=1)))
    assert fast[20:] == pytest.approx(plain[20:], rel=1e-6)


def test_the_floor_clips_variances_and_is_not_added():
    model = oc.best_fit([[0, 0], [2, 0.5]], oc.MixtureLoss(1, "diagonal", 0.25))
    assert model.variances.tolist() == [[1.0, 0.25]]


@pytest.mark.parametrize(
    ("adversary", "k"),
    [("counterexample", 2), ("three-point", 2), ("grid-41", 5), (oc.adversaries.grid(3, d=2), 3)],
    ids=str,
)
def test_on_few_distinct_points_the_leader_is_exact_and_regret_never_falls(adversary, k):
    result = oc.compare("ftl", adversary, oc.KMeansLoss(k), horizon=1200)
    frame = result.to_frame(own_loss=True)
    assert result.exact
    assert frame.t.tolist() == list(range(1, 1201))
    assert frame.own_loss[k:].tolist() == pytest.approx(frame.best_loss[k:].tolist(), abs=1e-9)
    assert frame.regret.diff().min() > -1e-9


def test_the_mixture_leader_on_three_points_matches_a_broad_search():
    loss = oc.MixtureLoss(2, variance_floor=1e-3)
    run = oc.record("ftl", "counterexample", loss, horizon=900, rounds=[10, 100, 500, 900])
    rng = np.random.default_rng(0)
    for t, leader in zip(run.rounds, run.models, strict=True):
        x, counts = np.unique(run.points[:t], return_counts=True)
        shares = rng.dirichlet([0.3, 0.3], (200, len(x)))  # plain EM from 200 starts at once
        for _ in range(200):
            mass = counts @ shares + 1e-300
            means = (counts * x) @ shares / mass
            gaps = (x[:, None] - means[:, None]) ** 2
            variances = np.maximum(counts @ (shares * gaps) / mass, 1e-3)[:, None]
            density = (
                mass[:, None] / t * np.exp(-gaps / 2 / variances) / np.sqrt(2 * np.pi * variances)
            )
            shares = density / density.sum(-1, keepdims=True)
        assert leader.loss(run.points[:t]).sum() <= (-np.log(density.sum(-1)) @ counts).min() + 1e-3


DIGITS, DIGITS_LOSS = load_digits().data[:400], oc.MixtureLoss(10, "diagonal", 0.25)


def wide_blobs():
    """Wide enough for a sketch: five clusters, of which the last comes late."""
    rng = np.random.default_rng(0)
    truth = np.append(rng.integers(4, size=400), rng.integers(5, size=200))
    return (rng.normal(size=(5, 200))[truth] + 0.2 * rng.normal(size=(600, 200))).round(3), truth


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("scale", "shift", "far"), [(1, 1e9, 0), (1e-100, 0, 0), (1, 0, 1e30)])
def test_a_sketch_costs_no_digits(monkeypatch, scale, shift, far):
    (X, truth), races = wide_blobs(), calls_of(monkeypatch, Search, "_in_sketch")
    expected = sum(((X[truth == j] - X[truth == j].mean(0)) ** 2).sum() for j in range(5))
    X = np.insert(X, 30, far, axis=0) if far else scale * X + shift
    result = oc.compare("ftl", X, oc.KMeansLoss(5 + bool(far)), cache=False)
    last = result.to_frame(own_loss=True).iloc[-1]
    assert races or far  # beside so far a point, the search does without one
    assert last.own_loss / scale**2 == pytest.approx(expected, rel=1e-6)
    assert last.best_loss / scale**2 == pytest.approx(expected, rel=1e-6)


def test_a_sketch_is_not_trusted_on_noise_or_when_it_hides_a_newcomer():
    def holds(sketch, X, labels):
        centres = np.array([X[labels == j].mean(0) for j in range(4)])
        return sketch.holds(X, centres, np.bincount(labels).astype(float))

    X, truth = (array[:400] for array in wide_blobs())
    sketch = Sketch(X)
    assert holds(sketch, X, truth)
    unseen = null_space(sketch.basis)[:, 0]
    newcomers = X[:2] + 200 * np.outer([1, -1], unseen)  # a pair, so that no centre gives them away
    assert not holds(sketch, np.vstack([X, newcomers]), np.append(truth, [0, 0]))
    noise = np.random.default_rng(0).normal(size=X.shape)
    assert not holds(Sketch(noise), noise, truth)


@pytest.mark.parametrize(
    ("estimator", "X"),
    [
        (oc.OnlineKMeans(4, random_state=0), wide_blobs()[0]),
        (oc.OnlineGaussianMixture(5, random_state=0), DIGITS),
        (oc.OnlineGaussianMixture(3, random_state=0), DIGITS[:, [20, 28]].repeat(2, axis=0) // 4),
    ],
    ids=["a sketch", "whole points move", "runs of repeats"],
)
def test_no_shortcut_looks_ahead_within_a_chunk(estimator, X):
    whole = clone(estimator).fit(X)
    for chunk in np.array_split(X, 57):
        estimator.partial_fit(chunk)
    assert estimator.score(X) == whole.score(X)


def test_nothing_is_searched_while_each_distinct_point_has_a_centre(monkeypatch):
    X, restarts = np.random.default_rng(0).random((90, 2)), restarts_of(monkeypatch)
    frame = oc.compare("ftl", np.tile(X, (3, 1)), oc.KMeansLoss(90), cache=False).to_frame()
    oc.compare("ftl", X, oc.MixtureLoss(90), cache=False)
    assert frame.best_loss.max() == 0
    assert not sum(restarts)


def test_points_that_keep_growing_call_few_scheduled_refits_and_keep_a_good_leader(monkeypatch):
    X, searches = 1.1 ** np.arange(1000), calls_of(monkeypatch, Tracker, "scheduled_refit")
    run = oc.record("ftl", X, oc.KMeansLoss(3), rounds=[1000])
    assert len(searches) < 250
    best = oc.best_fit(X, oc.KMeansLoss(3)).loss(X).sum()
    assert run.models[0].loss(X).sum() <= 1.05 * best


def test_a_leader_that_turns_between_two_refits_keeps_turning():
    """The best split of the spiral passes several points in every round."""
    regret = oc.compare("ftl", "spiral", oc.KMeansLoss(2), horizon=20_000, effort=0.1).summary()
    assert regret.regret.item() < 120  # by watching the same points it would be 208


@pytest.mark.parametrize("learner", ["ftl", "hedged-leaders", oc.FTL(memory=90, effort=2)], ids=str)
@pytest.mark.parametrize(
    ("X", "loss"),
    [(DIGITS[:220], oc.MixtureLoss(5, "diagonal", 0.25)), (wide_blobs()[0], oc.KMeansLoss(4))],
    ids=["thorough searches", "a sketch"],
)
def test_changing_the_future_changes_no_earlier_loss(learner, X, loss):
    half = len(X) * 3 // 4
    other = np.vstack([X[:half], np.random.default_rng(0).permuted(X[half:], axis=0)])
    first, second = (oc.play(learner, points, loss) for points in (X, other))  # The box is one.
    assert np.array_equal(first[:half], second[:half])
    assert not np.array_equal(first[half:], second[half:])


def test_effort_multiplies_both_kinds_of_restart_and_estimators_search_quickly(monkeypatch):
    quick, thorough = restarts_of(monkeypatch), calls_of(monkeypatch, Search, "resplit")

    def counted(work):
        quick.clear(), thorough.clear()
        work()
        return np.array([sum(quick), len(thorough)])

    usual = counted(lambda: oc.play(oc.FTL(), DIGITS[:200], DIGITS_LOSS))
    harder = counted(lambda: oc.play(oc.FTL(effort=3), DIGITS[:200], DIGITS_LOSS))
    assert harder / usual == pytest.approx([3, 3], rel=0.2)
    assert counted(lambda: oc.OnlineGaussianMixture(10).fit(DIGITS[:200]))[1] == 0
    with pytest.raises(oc.InputError, match="beyond the limit"):
        oc.FTL(effort=1e4)


def test_thorough_searches_bring_the_mixture_leader_nearer_to_the_best_fit(monkeypatch):
    X = load_digits().data[:900] / 16
    loss = oc.MixtureLoss(10, "diagonal", 1e-2)

    def cost():
        runs = (oc.record("ftl", X, loss, seed=seed, rounds=[900]) for seed in range(3))
        return np.mean([run.models[0].loss(X).sum() for run in runs])

    best, thorough = oc.best_fit(X, loss).loss(X).sum(), cost()
    monkeypatch.setattr(Tracker, "_search_thoroughly", lambda *_: None)
    assert thorough - best < (cost() - best) / 2


@pytest.mark.parametrize("values", [1, 5, 30])
def test_repeats_seldom_stop_the_rounds_and_the_leader_stays_exact(values, monkeypatch):
    x = np.random.default_rng(0).integers(values, size=40_000) ** 1.5
    stops = calls_of(monkeypatch, Tracker, "keep_up")
    rounds = range(1_000, 40_000, 997)
    run = oc.record("ftl", x, oc.KMeansLoss(3), rounds=rounds)
    assert len(stops) < 4_000
    for t, leader in zip(rounds, run.models, strict=True):
        places, counts = np.unique(x[:t], return_counts=True)
        labels = exact.solve(places[:, None], counts.astype(float), 3)
        means = np.bincount(labels, counts * places) / np.bincount(labels, counts)
        assert counts @ leader.loss(places) == pytest.approx(counts @ (places - means[labels]) ** 2)


@pytest.mark.parametrize("name", ["WellSepGMM3", "WellSepGMM4"])
def test_single_steps_for_mixtures_far_behind_cost_the_leader_nothing(name, monkeypatch):
    full = oc.play("ftl", name, oc.MixtureLoss(3), horizon=5_000)
    stepped, step_once = [], Tracker.step_once

    def noted(tracker, members):
        assert tracker.leader not in members
        stepped.extend(members)
        step_once(tracker, members)

    monkeypatch.setattr("online_clustering.search.tracker.MANY", 500)
    monkeypatch.setattr(Tracker, "step_once", noted)
    quick = oc.play("ftl", name, oc.MixtureLoss(3), horizon=5_000)
    assert stepped
    assert quick.sum() == pytest.approx(full.sum(), abs=0.5)


def test_a_mixture_keeps_up_along_a_wave_after_its_crest():
    """After the crest, the best fit moves to another basin, which EM is slow to enter."""
    plain_regret = 116.4  # The benchmark's section `ordered_mixtures` measures it, in minutes.
    t = np.arange(3_000)
    X = np.c_[t / 3000, np.sin(t / 300) / 2] + 0.02 * np.random.default_rng(0).normal(
        size=(3000, 2)
    )
    result = oc.compare("ftl", X, oc.MixtureLoss(5, variance_floor=1e-3), seeds=12)
    assert result.after_opening().curves("ftl")[1][:, -1].mean() < 1.15 * plain_regret
