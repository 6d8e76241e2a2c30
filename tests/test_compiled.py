"""The compiled steps against plain numpy versions of the same steps."""

import tracemalloc
from itertools import combinations, product

import numpy as np
import pytest
from scipy.special import logsumexp
from support import absorbed, plain_e_step, restarts_of

import online_clustering as oc
from online_clustering.learners.adahedge import hedge
from online_clustering.learners.hedged_pool import GrowingTracker
from online_clustering.numerics.distances import nearest
from online_clustering.search import em, exact, hartigan, mixture_descent
from online_clustering.search.points import Points
from online_clustering.search.pool import Search


def started(loss, X, labels, prior_mass=0.0):
    family = loss.family(oc.Box(X.min(0), X.max(0)), prior_mass)
    points = Points(X.shape[1])
    points.reserve(2 * len(X))
    points.extend(X)
    return family, points, family.start(points, labels)


def partition_cost(X, labels, counts=None):
    X, labels = (np.repeat(a, 1 if counts is None else counts, axis=0) for a in (X, labels))
    return sum(((X[labels == j] - X[labels == j].mean(0)) ** 2).sum() for j in set(labels))


def plain_m_step(X, shares, loss, prior_mass, prior_variances):
    mass = shares.sum(0)
    means = shares.T @ X / mass[:, None]
    scatter = np.einsum("ij,ijc->jc", shares, (X[:, None] - means) ** 2)
    variances = (scatter + prior_mass * prior_variances) / (mass + prior_mass)[:, None]
    if loss.covariance == "spherical":
        variances[:] = variances.mean(1, keepdims=True)
    weights = (mass + prior_mass) / (mass + prior_mass).sum()
    return weights, means, np.maximum(variances, loss.variance_floor)


@pytest.mark.parametrize("seed", range(5))
def test_hartigan_makes_the_moves_that_recomputed_costs_ask_for(seed):
    rng = np.random.default_rng(seed)
    X, labels = rng.random((40, 3)), np.arange(40) % 4
    _, points, pool = started(oc.KMeansLoss(4), X, labels)

    def moved(i, j):
        return partition_cost(X, np.where(np.arange(40) == i, j, labels))

    slack = hartigan.find_rivals(pool, 0, X, pool.centres[0], points.weights, points.weights)[0]
    rivals = [min(set(range(4)) - {labels[i]}, key=lambda j: moved(i, j)) for i in range(40)]
    assert pool.rivals[0, :40].tolist() == rivals
    assert slack == pytest.approx([moved(i, rivals[i]) - moved(i, labels[i]) for i in range(40)])

    hartigan.transfer(pool, 0, points.arrays, points.weights, np.arange(40), np.zeros(4))
    for _, i in product(range(hartigan.PASSES), range(40)):
        if moved(i, rivals[i]) < moved(i, labels[i]):
            labels[i], rivals[i] = rivals[i], labels[i]
    assert pool.labels[0, :40].tolist() == labels.tolist()
    assert pool.cost[0] == pytest.approx(partition_cost(X, labels))
    assert pool.centres[0] == pytest.approx(np.array([X[labels == j].mean(0) for j in range(4)]))


def test_a_new_point_joins_the_cluster_that_charges_least():
    X, labels = np.random.default_rng(0).random((50, 2)), np.arange(30) % 3
    family, points, pool = started(oc.KMeansLoss(3), X[:30], labels)
    log = absorbed(family, points, pool, X[30:])
    for t in range(30, 50):
        centres = np.array([X[:t][labels == j].mean(0) for j in range(3)])
        expected = partition_cost(X[:t], labels), ((X[t] - centres) ** 2).sum(1).min()
        assert log[:2, t - 30, 0] == pytest.approx(expected)
        options = [np.append(labels, j) for j in range(3)]
        labels = min(options, key=lambda option: partition_cost(X[: t + 1], option))


@pytest.mark.parametrize("covariance", ["spherical", "diagonal"])
@pytest.mark.parametrize("prior_mass", [0.0, 1.5])
def test_em_steps_and_incremental_em(covariance, prior_mass):
    X = np.random.default_rng(0).normal(size=(60, 3)) * [1, 2, 0.1]  # the last is below the floor
    loss, labels = oc.MixtureLoss(3, covariance, 0.05), np.arange(50) % 3
    family, points, pool = started(loss, X[:50], labels, prior_mass)
    prior = loss, prior_mass, family.rules.prior_variances

    shares = np.eye(3)[labels]
    for _ in range(5):
        em.step(pool, 0, points.arrays, family.rules)
        shares, _ = plain_e_step(X[:50], *plain_m_step(X[:50], shares, *prior))
    log = absorbed(family, points, pool, X[50:])
    for t in range(50, 60):
        new, paid = plain_e_step(X[t : t + 1], *plain_m_step(X[:t], shares, *prior))
        assert log[1, t - 50, 0] + family.least_loss == pytest.approx(paid[0])
        shares = np.vstack([shares, new])

    model, expected = family.model(pool, 0, 0.0), plain_m_step(X, shares, *prior)
    for got, want in zip((model.weights, model.means, model.variances), expected, strict=True):
        assert got == pytest.approx(want, abs=1e-8)
    if not prior_mass:
        for _ in range(2000):
            em.step(pool, 0, points.arrays, family.rules)
        total = family.model(pool, 0, 0.0).loss(X).sum()
        assert pool.cost[0] + 60 * family.least_loss == pytest.approx(total, abs=1e-4)


@pytest.mark.parametrize("d", [2, 40])
def test_an_em_step_over_several_blocks(d):
    X, loss = np.random.default_rng(d).normal(size=(601, d)), oc.MixtureLoss(4, "diagonal", 0.1)
    labels = np.arange(601) % 4
    family, points, pool = started(loss, X, labels)
    em.step(pool, 0, points.arrays, family.rules)
    shares, _ = plain_e_step(X, *plain_m_step(X, np.eye(4)[labels], loss, 0, 0))
    assert pool.labels[0, :601].tolist() == shares.argmax(1).tolist()
    assert pool.entropy[0] == pytest.approx(-(shares * np.log(shares)).sum())
    expected = plain_m_step(X, shares, loss, 0, 0)
    for got, want in zip(family.model(pool, 0, 0.0).arrays(), expected, strict=True):
        assert got == pytest.approx(want, abs=1e-9)


def test_momentum_outruns_plain_em_and_the_cost_still_bounds_the_loss():
    X, loss = oc.named("IllSepGMM3").sample(500), oc.MixtureLoss(3, "diagonal", 1e-3)
    (family, points, pool), (*_, plain) = (started(loss, X, nearest(X, X[:3])) for _ in "ab")
    effort = family.effort._replace(tolerance=0.0, steps=40)
    search = Search(family, points, np.random.default_rng(0), effort)
    search.admit(pool)
    for _ in range(80):
        em.step(plain, 0, points.arrays, family.rules)
    assert search.least_cost < plain.cost[0]
    assert (
        family.model(search.pool, 0, 0.0).loss(X).sum()
        <= search.least_cost + 500 * family.least_loss
    )


@pytest.mark.parametrize("covariance", ["spherical", "diagonal"])
@pytest.mark.parametrize(("prior_mass", "floor"), [(0.0, 0.3), (1.5, 0.3), (0.0, 1e-12)])
def test_a_sweep_makes_the_moves_that_refitted_mixtures_ask_for(covariance, prior_mass, floor):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24, 40)) + 2 * rng.normal(size=(3, 40))[rng.integers(3, size=24)]
    loss, labels = oc.MixtureLoss(4, covariance, floor), np.arange(24) % 3  # the last is empty
    family, points, pool = started(loss, X, labels, prior_mass)
    mixture_descent.sweep(pool, 0, points.arrays, np.full((24, 4), -1.0), np.zeros(4), family.rules)
    for i in range(24):
        options = [np.where(np.arange(24) == i, j, labels) for j in range(4)]
        labels = min(options, key=lambda option: family.start(points, option).cost[0])
    assert pool.labels[0, :24].tolist() == labels.tolist() != (np.arange(24) % 3).tolist()
    assert pool.cost[0] == pytest.approx(family.start(points, labels).cost[0], rel=1e-4)


@pytest.mark.parametrize(
    "loss",
    [oc.KMeansLoss(500), *(oc.MixtureLoss(500, form, 1e-4) for form in ("diagonal", "full"))],
)
def test_no_step_of_a_search_holds_a_number_for_each_point_and_cluster(loss):
    def search(X):
        rng = np.random.default_rng(0)
        family, points, pool = started(loss, X, np.arange(len(X)) % 500)
        family.model(pool, 0, 0.0).loss(X)
        tracker = GrowingTracker(family, np.zeros(2), rng, family.effort._replace(steps=1), 0)
        tracker.points, tracker.pool = points, pool
        tracker.refit([0], restarts=4)
        tracker._with_core()

    X = np.random.default_rng(0).random((10_000, 2))
    search(X[:600])  # compiling takes memory too
    tracemalloc.start()
    search(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) * 500 / 4


def test_a_line_too_long_for_one_table_has_the_same_solution(monkeypatch):
    X = np.random.default_rng(0).lognormal(size=(200, 1))
    expected = exact.solve(X, np.ones(200), 23)
    monkeypatch.setattr(exact, "TABLE", 0)
    assert exact.solve(X, np.ones(200), 23).tolist() == expected.tolist()


@pytest.mark.parametrize(("d", "k"), list(product([1, 2, 5], [2, 3])))
@pytest.mark.parametrize("seed", range(3))
def test_exact_solvers_match_trying_every_partition(d, k, seed):
    rng = np.random.default_rng(seed)
    X, counts = rng.random((6, d)), rng.integers(1, 9, 6)
    best = min(partition_cost(X, np.array(p), counts) for p in product(range(k), repeat=6))
    labels = exact.solve(X, counts.astype(float), k)
    assert partition_cost(X, labels, counts) == pytest.approx(best)
    assert exact.solve(X, counts.astype(float), k, bound=0.999 * best) is None


@pytest.mark.parametrize("k", [1, 2, 7])
def test_the_comparator_on_a_line_equals_the_textbook_dynamic_program(k):
    x = np.random.default_rng(k).lognormal(size=130).round(2)
    result = oc.compare("macqueen", x, oc.KMeansLoss(k))
    assert result.exact
    for t, found in result.to_frame()[["t", "best_loss"]].itertuples(index=False):
        line = np.sort(x[:t])
        cost = {(i, j): (j - i) * line[i:j].var() for j in range(t + 1) for i in range(j)}
        best = [0.0] + [np.inf] * t
        for _ in range(k):
            best = [0.0] + [min(best[i] + cost[i, j] for i in range(j)) for j in range(1, t + 1)]
        assert found == pytest.approx(best[t], abs=1e-10)


def test_hedging_is_adahedge_when_costs_are_cumulative_losses():
    losses = np.random.default_rng(0).random((200, 4))
    costs = losses.cumsum(0) - losses
    gap, expected = losses[0].mean() - losses[0].min(), [losses[0].mean()]
    for cost, loss in zip(costs[1:], losses[1:], strict=True):
        eta = np.log(2) / gap
        p = np.exp(-eta * cost - logsumexp(-eta * cost))
        expected.append(p @ loss)
        gap += p @ loss + np.log(p @ np.exp(-eta * loss)) / eta
    chances = np.empty_like(costs)
    final = hedge(costs, losses, 0.0, np.log(2), chances)
    paid = np.vecdot(chances, losses)
    assert paid == pytest.approx(expected)
    assert final == pytest.approx(gap / np.log(2))


@pytest.mark.parametrize("loss", [oc.KMeansLoss(90), oc.MixtureLoss(90, "diagonal", 1e-6)])
def test_nothing_is_searched_while_each_distinct_point_can_have_a_cluster(loss, monkeypatch):
    """More than 64 distinct points, so that repeats are not merged."""
    places = np.indices([9, 9]).reshape(2, -1).T / 8
    X = places[np.random.default_rng(0).integers(81, size=600)]
    restarts = restarts_of(monkeypatch)
    counts = np.unique(X, axis=0, return_counts=True)[1]
    least = 600 * np.log(2 * np.pi * 1e-6) - counts @ np.log(counts / 600)
    last = oc.compare("ftl", X, loss).to_frame().iloc[-1]
    assert last.best_loss == pytest.approx(least if loss.name == "mixture" else 0, abs=1e-6)
    assert not sum(restarts)


@pytest.mark.parametrize(("n", "d"), [(7, 2), (12, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_the_best_partition_outside_a_pool_matches_trying_every_one(n, d, seed):
    rng = np.random.default_rng(seed)
    X, counts = np.sort(rng.random((n, d)), axis=0), rng.integers(1, 9, n)
    if d == 1:  # Only intervals can become the best.
        options = [np.digitize(range(n), cuts) for cuts in combinations(range(1, n), 2)]
    else:
        options = [np.array(p) for p in product(range(3), repeat=n) if is_in_order(p)]
    options.sort(key=lambda labels: partition_cost(X, labels, counts))
    known = 2 - np.array(options[: 1 if d == 1 else 3], np.int16)  # The numbering must not matter.
    found = exact.best_outside(X, counts.astype(float), 3, known)
    assert found == pytest.approx(partition_cost(X, options[len(known)], counts))


def is_in_order(labels):
    return list(dict.fromkeys(labels)) == sorted(set(labels))


@pytest.mark.parametrize("count", [1, 7, 49, 50, 80])
@pytest.mark.parametrize("distinct", [1, 4, 10**6])
def test_quickselect_finds_what_a_stable_sort_does(count, distinct):
    values = np.random.default_rng(count).integers(distinct, size=50).astype(float)
    values[::9] = np.inf
    expected = np.sort(values.argsort(kind="stable")[:count])
    assert hartigan.smallest(values, count).tolist() == expected.tolist()
