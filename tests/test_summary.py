"""FTL with a bounded memory, and with a half-life."""

import pickle
from itertools import combinations

import numpy as np
import pytest
from support import calls_of

import online_clustering as oc
from online_clustering.cli import main
from online_clustering.objectives import LOSS_NAMES, loss_named
from online_clustering.search import em, hartigan, merging, mixture_descent
from online_clustering.search.points import Points, Weighted
from online_clustering.search.summary import SummaryTracker

X = oc.named("WellSepGMM3").sample(2_000)
each_loss = pytest.mark.parametrize("name", LOSS_NAMES)


@each_loss
@pytest.mark.parametrize("memory", [30, 200])
def test_until_the_memory_is_full_it_is_ftl(name, memory):
    W, loss = oc.streams.drift(300).sample(400), loss_named(name, 3)
    bounded, whole = (oc.play(learner, W, loss) for learner in (oc.FTL(memory=memory), oc.FTL()))
    assert np.array_equal(bounded[: memory + 1], whole[: memory + 1])
    assert not np.array_equal(bounded, whole)


@each_loss
def test_a_tenth_of_the_points_gives_about_the_same_regret(name):
    learners = {"whole": oc.FTL(), "bounded": oc.FTL(memory=200)}
    result = oc.compare(learners, "WellSepGMM3", loss_named(name, 3), horizon=2_000, seeds=3)
    regret = result.after_opening().summary().regret
    assert regret["bounded"] == pytest.approx(regret["whole"], rel=0.15)


@each_loss
@pytest.mark.parametrize(("memory", "half_life"), [(1, None), (7, 50), (None, 3), (90, 0.4)])
def test_one_cluster_has_the_moments_of_the_fading_points(name, memory, half_life):
    W = X[:300] @ [[1, 0.5], [0, 1]]
    weights = 0.5 ** (np.arange(300)[::-1] / (half_life or np.inf))
    loss = loss_named(name, 1, None if name == "kmeans" else 1e-9)
    model = oc.record(oc.FTL(memory=memory, half_life=half_life), W, loss, rounds=[300]).models[0]
    assert model.locations[0] == pytest.approx(np.average(W, 0, weights), rel=1e-5)
    covariance = np.cov(W.T, aweights=weights, bias=True)
    expected = {"full": covariance, "diagonal": covariance.diagonal()}
    expected["spherical"] = [covariance.trace() / 2] * 2
    if name != "kmeans":
        assert model.variances[0] == pytest.approx(np.array(expected[name]), rel=1e-3)
    else:
        fit = oc.OnlineKMeans(1, memory=memory, half_life=half_life).fit(W)
        assert fit.inertia_ == pytest.approx(covariance.trace() * weights.sum(), rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_merges_as_plain_ward_does_within_each_cell(seed):
    rng = np.random.default_rng(seed)
    W, counts, labels = rng.random((30, 3)), rng.lognormal(size=30), np.repeat([0, 1], [12, 18])

    def scatter(rows):
        return counts[rows] @ ((W[rows] - np.average(W[rows], 0, counts[rows])) ** 2).sum(1)

    groups = [[i] for i in range(30)]
    for _ in range(20):
        pairs = [(a, b) for a, b in combinations(groups, 2) if labels[a[0]] == labels[b[0]]]
        a, b = min(pairs, key=lambda p: scatter(p[0] + p[1]) - scatter(p[0]) - scatter(p[1]))
        groups = [group for group in groups if group not in (a, b)] + [a + b]
    bounds = labels.searchsorted(labels), labels.searchsorted(labels, "right")
    points = Weighted(W.copy(), counts.copy(), np.zeros((30, 9)))
    merging.merge(points, W.T.copy(), np.ones(3), *bounds, 20)
    assert np.count_nonzero(points.weights) == len(groups)
    for rows in groups:
        (head,) = [i for i in rows if points.weights[i]]
        assert points.weights[head] == pytest.approx(counts[rows].sum())
        assert points.X[head] == pytest.approx(np.average(W[rows], 0, counts[rows]))
        covariance = np.cov(W[rows].T, aweights=counts[rows], bias=True)
        assert points.variances[head] == pytest.approx(covariance.ravel())


def clumped(covariance, d):
    """Twelve clumps of five points, and a pool of one fit to them."""
    groups = np.random.default_rng(0).normal(size=(12, 5, d))
    family = oc.MixtureLoss(3, covariance, 0.01).family(oc.Box([0] * d, [1] * d))
    moments = [np.cov(g.T, bias=True).ravel() if family.is_full else g.var(0) for g in groups]
    points = Points.of(groups.mean(1), np.full(12, 5.0), np.array(moments))
    return groups, family, points, family.start(points, np.arange(12) % 3)


@pytest.mark.parametrize("covariance", LOSS_NAMES[1:])
def test_an_em_step_shares_a_clump_by_the_mean_log_density_of_its_points(covariance):
    groups, family, points, pool = clumped(covariance, 2)
    W = groups.reshape(60, 2)
    whole = family.start(Points.of(W, np.ones(60)), np.arange(60) // 5 % 3)
    assert pool.cost == pytest.approx(whole.cost)
    odds = np.exp(family.model(pool, 0, 0.0).log_densities(W).reshape(12, 5, 3).mean(1))
    shares = (odds / odds.sum(1, keepdims=True)).repeat(5, axis=0)
    em.step(pool, 0, points.arrays, family.rules)
    moments = np.array([np.cov(W.T, aweights=share, bias=True) for share in shares.T])
    moments = moments if covariance == "full" else moments.diagonal(0, 1, 2)
    means = shares.T @ W / shares.sum(0)[:, None]
    expected = oc.MixtureLoss(3, covariance, 0.01).nearest(shares.mean(0), means, moments)
    for got, want in zip(family.model(pool, 0, 0.0).arrays(), expected.arrays(), strict=True):
        assert got == pytest.approx(want)


@pytest.mark.parametrize("covariance", ["spherical", "diagonal"])
def test_a_sweep_moves_whole_clumps_where_a_refit_costs_least(covariance):
    _, family, points, pool = clumped(covariance, 9)
    labels = np.arange(12) % 3
    mixture_descent.sweep(pool, 0, points.arrays, np.full((12, 3), -1.0), np.zeros(3), family.rules)
    for i in range(12):
        options = [np.where(np.arange(12) == i, j, labels) for j in range(3)]
        labels = min(options, key=lambda option: family.start(points, option).cost[0])
    assert pool.labels[0, :12].tolist() == labels.tolist() != (np.arange(12) % 3).tolist()
    assert pool.cost[0] == pytest.approx(family.start(points, labels).cost[0])


def test_slack_is_the_cost_of_moving_a_weighted_point():
    counts, labels = np.random.default_rng(0).lognormal(sigma=2, size=20), np.arange(20) % 3
    points, family = Points.of(X[:20], counts), oc.KMeansLoss(3).family(oc.Box([0, 0], [1, 1]))
    pool = family.start(points, labels)
    slack = hartigan.find_rivals(pool, 0, points.X, pool.centres[0], counts, counts)[0]
    for i in range(20):
        moves = [np.where(np.arange(20) == i, j, labels) for j in {0, 1, 2} - {labels[i]}]
        least = min(family.start(points, move).cost[0] for move in moves)
        assert counts[i] * slack[i] == pytest.approx(least - pool.cost[0])


@pytest.mark.parametrize("make", [oc.OnlineKMeans, oc.OnlineGaussianMixture])
@pytest.mark.parametrize("memory", [None, 50])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_cluster_that_gets_no_more_points_is_used_elsewhere(make, memory, noise):
    rng = np.random.default_rng(0)
    places = np.append(rng.choice([0, 1e6], 100), rng.choice([0, 1], 500))
    model = make(2, memory=memory, half_life=10, random_state=0)
    model.fit(rng.normal(places, noise)[:, None])
    assert sorted(model.predict([[0], [1]])) == [0, 1]


@pytest.mark.parametrize("make", [oc.OnlineKMeans, oc.OnlineGaussianMixture])
@pytest.mark.parametrize(("half_life", "weight"), [(1e-7, 1), (1e-300, 1), (1, 1e7)])
def test_weights_survive_millions_of_half_lives(make, half_life, weight):
    with np.errstate(all="raise"):
        model = make(1, half_life=half_life).fit(X[:100], sample_weight=np.full(100, weight))
    found = model.cluster_centers_ if make is oc.OnlineKMeans else model.means_
    assert found[0] == pytest.approx(X[99], abs=1e-5)


@pytest.mark.parametrize("settings", [{"memory": 100}, {"half_life": 5}])
def test_the_state_stops_growing(settings):
    model = oc.OnlineKMeans(3, random_state=0, **settings).fit(X[:500])
    size = len(pickle.dumps(model))
    for chunk in np.split(X[500:], 3):
        assert len(pickle.dumps(model.partial_fit(chunk))) < 1.1 * size


@each_loss
def test_a_memory_of_k_is_enough_and_less_is_refused(name):
    assert np.isfinite(oc.play(oc.FTL(memory=3), X[:100], loss_named(name, 3))).all()
    with pytest.raises(oc.InputError, match="memory = 2 cannot hold k = 3"):
        oc.compare(oc.FTL(memory=2), X, loss_named(name, 3))


@each_loss
def test_most_points_of_a_long_stream_join_others_and_no_moment_is_lost(name, monkeypatch):
    W = oc.named("WellSepGMM3").sample(50_000) @ [[1, 0.5], [0, 1]]
    merges = calls_of(monkeypatch, SummaryTracker, "_condense")
    family = loss_named(name, 3).on(box := oc.Box([0, 0], [1, 2])).family(box)
    tracker = SummaryTracker(
        family, np.zeros(2), np.random.default_rng(0), family.effort, 200, None
    )
    tracker.feed(W)
    assert len(merges) < 150  # one for every 30 points, if each became an point
    kept, counts, variances = tracker.points.arrays
    assert len(kept) <= 200
    assert counts.sum() == len(W)
    assert counts @ kept == pytest.approx(W.sum(axis=0))
    within = W.T @ W - (counts * kept.T) @ kept
    expected = {1: within.trace(), 2: within.diagonal(), 4: within.ravel()}[family.moments]
    assert counts @ variances == pytest.approx(expected)
    if name == "kmeans":  # the running costs and centres are those of the summary
        labels = tracker.pool.labels[:, : len(kept)]
        recounted = [family.start(tracker.points, row).cost[0] for row in labels]
        assert tracker.pool.cost == pytest.approx(recounted)


@pytest.mark.parametrize("make", [oc.OnlineKMeans, oc.OnlineGaussianMixture])
@pytest.mark.parametrize("seed", range(3))
def test_a_cluster_that_appears_after_a_long_calm_is_found(make, seed):
    rng = np.random.default_rng(seed)
    places = np.array([[0, 0], [10, 0], [0, 10], [20, 20]])
    truth = np.append(rng.integers(3, size=100_000), rng.integers(4, size=4_000))
    model = make(4, memory=200, random_state=seed).fit(rng.normal(places[truth]))
    found = model.cluster_centers_ if make is oc.OnlineKMeans else model.means_
    assert oc.Centres(found).loss(places).max() < 0.1


def test_a_forgotten_outlier_leaves_no_trace_in_the_inertia():
    W = np.random.default_rng(0).random((6_000, 2))
    model = oc.OnlineKMeans(3, memory=100, half_life=30, random_state=0)
    model.fit(np.insert(W, 300, 1e20, axis=0))
    weights = 0.5 ** (np.arange(6_000)[::-1] / 30)
    assert model.inertia_ == pytest.approx(-model.score(W, sample_weight=weights), rel=0.1)


def test_forgetting_pays_under_drift():
    W, loss = oc.streams.drift(3_000).sample(1_500), oc.KMeansLoss(3)
    fading = oc.play(oc.FTL(memory=100, half_life=40), W, loss)[100:].sum()
    assert fading < 0.75 * oc.play("ftl", W, loss)[100:].sum()


def test_the_command_line_sets_both(tmp_path, capsys):
    run = ["run", "drift", "--horizon", "50", "--out", str(tmp_path), "--half-life", "9"]
    assert main([*run, "--learner", "bounded-ftl", "--memory", "20"]) == 0
    saved = oc.Result.load(tmp_path).settings["learners"]
    assert saved == {"bounded-ftl": "FTL(memory=20, half_life=9.0)"}
    assert main([*run, "--memory", "20"]) == 0
    assert oc.Result.load(tmp_path).settings["learners"] == {"ftl": saved["bounded-ftl"]}
    assert main([*run, "--learner", "bounded-ftl", "--against", "ftl"]) == 0
    saved = oc.Result.load(tmp_path).settings["learners"]
    assert saved == {"bounded-ftl": "FTL(memory=1000, half_life=9.0)", "ftl": "FTL()"}
    assert main([*run, "--learner", "macqueen"]) == 2
    assert "--half-life needs --learner ftl" in capsys.readouterr().err


def test_a_bare_number_is_not_taken_for_a_memory():
    with pytest.raises(TypeError, match="positional"):
        oc.FTL(3)


def test_a_summary_at_rest_takes_long_runs_of_points_without_a_stop(monkeypatch):
    rng = np.random.default_rng(0)
    X = 3 * rng.normal(size=(10, 10))[rng.integers(10, size=200_000)]
    X += rng.normal(size=X.shape)
    model = oc.OnlineKMeans(10, memory=1000, random_state=0).partial_fit(X[:50_000])
    stops = calls_of(monkeypatch, SummaryTracker, "refit_if_due")
    model.partial_fit(X[50_000:])
    assert 0 < len(stops) < 150  # over 7,000 if it keeps looking as often as on the move


def test_a_summary_that_turns_is_not_taken_to_be_at_rest():
    result = oc.compare(oc.FTL(memory=1000), "spiral", oc.KMeansLoss(2), effort=0.1)
    assert result.summary().regret.item() < 120  # near 200 if it stops looking at once
