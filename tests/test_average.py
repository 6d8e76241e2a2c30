"""bayes-average against a plain version, and against each step of Theorem 21."""

import math
from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import multivariate_normal, norm

import online_clustering as oc
from online_clustering.learners.grid import best_cuts, grid_bound

COVARIANCES = ["spherical", "diagonal", "full"]
GRID = oc.BayesAverage(half="grid")


def plain_grid(box, floors, cuts, is_spherical):
    """The means and variances of the grid, and its price of rounding, as section 14 has them."""
    widths = box.sides / cuts
    middles = [
        lo + (np.arange(n) + 0.5) * h for lo, n, h in zip(box.lower, cuts, widths, strict=True)
    ]
    variances = np.maximum(floors, (np.mean(widths**2) if is_spherical else widths**2) / 4)
    price = sum(np.log(variances / floors) / 2 + widths**2 / (8 * variances))
    return np.array(list(product(*middles))), variances, price


def densities(X, means, variances):
    return norm.pdf(X[:, None], means, np.sqrt(variances)).prod(axis=2)


def learning_term(n, horizon):
    return math.log(n) + 2 * math.sqrt(horizon * n * math.log(n))


def least_loss_from_below(likelihoods):
    """No fixed weights on the columns lose less. EM nears the best, and duality covers the rest."""
    weights = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1])
    for _ in range(200):
        weights *= (likelihoods.T / (likelihoods @ weights)).mean(axis=1)
    mixed = likelihoods @ weights
    return -np.log(mixed).sum() - len(mixed) * math.log((likelihoods.T / mixed).mean(axis=1).max())


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_it_pays_what_the_plain_definition_does(covariance):
    X = np.random.default_rng(0).random((300, 3)) ** 3 * [1, 5, 0] + [0, -2, 7]
    X[::2] = X[0]  # neither half is far ahead from the start
    floor = 0.02 if covariance == "spherical" else [0.001, 0.3, 0.01]
    loss, box = oc.MixtureLoss(2, covariance, floor), oc.Box(X.min(axis=0), X.max(axis=0))
    cuts = best_cuts(oc.Game(loss, box, len(X)), 30)
    means, variances, _ = plain_grid(box, loss.floors(box), cuts, covariance == "spherical")
    n = len(means)
    beta = math.sqrt(math.log(n) / (n * len(X)))
    rate, weights, grid = beta / (1 + beta), np.full(n, 1 / n), []
    for row in densities(X, means, variances):
        grid.append(weights @ row)
        weights = weights * (1 - rate + rate * row / grid[-1])
    lotteries = oc.record("hedged-leaders", X, loss, rounds=range(2, len(X))).models
    leaders = [
        np.exp(-lottery.stack.loss(x[None])[0]) @ lottery.probabilities
        for lottery, x in zip(lotteries, X[2:], strict=True)
    ]
    halves = -np.log([grid[2:], leaders])
    both = math.log(2) - np.logaddexp(*-halves.cumsum(axis=1))
    expected = {"grid": halves[0].cumsum(), "leaders": halves[1].cumsum(), "both": both}
    for half, total in expected.items():
        paid = oc.play(oc.BayesAverage(size=30, half=half), X, loss)[2:]
        assert paid.cumsum() == pytest.approx(total, abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_step_1_any_legal_gaussian_is_nearly_a_mixture_of_the_grids(seed):
    """A linear program finds the weights, on points that include the corners of the box."""
    rng = np.random.default_rng(seed)
    box, floors = oc.Box([0, 0], [1, rng.choice([0, 2])]), 10 ** rng.uniform(-2.3, -1, 2)
    means, variances, price = plain_grid(box, floors, rng.integers(1, 7, 2), False)
    X = np.array(list(product(*np.linspace(box.lower, box.upper, 13).T)))
    stretch = rng.normal(size=2) * rng.choice([0, 0.3])
    covariance = np.diag(floors) + np.outer(stretch, stretch)
    target = multivariate_normal(rng.uniform(-0.1, 1.1, 2) * box.sides, covariance).pdf(X)
    cover = densities(X, means, variances)
    scale = cover.max(axis=1)
    needed = math.exp(-price) * target / scale
    best = linprog(np.ones(len(means)), -cover / scale[:, None], -needed)
    assert best.success
    assert best.fun <= 1 + 1e-6


def test_step_1_is_attained_at_the_end_of_the_box():
    game = oc.Game(oc.MixtureLoss(1, variance_floor=1e-3), oc.Box(0, 1), 100)
    paid = oc.BayesAverage(size=1, half="grid").start(game, None).play_block(np.zeros((100, 1)))
    spike = oc.Mixture([1], [[0]], [1e-3]).loss([0])
    assert (paid - spike).sum() == pytest.approx(grid_bound(game, np.ones(1, int)))


@pytest.mark.parametrize("size", [2, 5, 16])
@pytest.mark.parametrize("order", ["greedy", "one point", "in turn"])
def test_step_2_soft_bayes_competes_with_the_best_weights(size, order):
    horizon, points = 2_000, np.linspace(0, 1, 33)[:, None]
    game = oc.Game(oc.MixtureLoss(1, variance_floor=1e-4), oc.Box(0, 1), horizon)
    player, sent, paid = oc.BayesAverage(size=size, half="grid").start(game, None), [], 0
    for t in range(horizon):
        index = {"one point": 0, "in turn": 33 * t // horizon}.get(order)
        sent.append(points[player.predict().loss(points).argmax() if index is None else index])
        paid += player.play_block(sent[-1][None]).item()
    grid = player.predict()
    assert len(grid.weights) == size
    least = least_loss_from_below(densities(np.array(sent), grid.means, grid.variances))
    assert paid - least <= learning_term(size, horizon)


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("learner", [GRID, oc.BayesAverage()], ids=["grid", "both"])
def test_the_whole_bound_holds_under_attack_against_any_number_of_components(covariance, learner):
    """The comparator may put a Gaussian at the floor on each point, with the best weights."""
    points = np.array([[0, 0], [1, 1], [0.3, 0.9], [0.5, 0.5]])
    loss, box, horizon = oc.MixtureLoss(2, covariance, 1e-3), oc.Box([0, 0], [1, 1]), 400
    run = oc.record(learner, oc.adversaries.worst_of(points), loss, horizon=horizon)
    game = oc.Game(loss, box, horizon)
    cuts = best_cuts(game, learner.size)
    price = plain_grid(box, loss.floors(box), cuts, covariance == "spherical")[2]
    bound = horizon * price + learning_term(cuts.prod(), horizon)
    assert grid_bound(game, cuts) == pytest.approx(bound)
    opening = 2 * 2 * math.log(1 / math.sqrt(2 * math.pi * 1e-3))
    regret = run.losses.sum() - least_loss_from_below(densities(run.points, points, 1e-3))
    assert 0 < regret <= opening + math.log(2) + bound


@pytest.mark.parametrize(("d", "horizon"), [(1, 8_000), (2, 8_000), (2, 50), (3, 8_000)])
def test_no_even_grid_has_a_smaller_bound_than_the_chosen_one(d, horizon):
    game = oc.Game(oc.MixtureLoss(3, variance_floor=1e-3), oc.Box([0] * d, [1] * d), horizon)
    most = min(horizon, 1024)
    even = [grid_bound(game, np.full(d, n)) for n in range(1, most + 1) if n**d <= most]
    assert grid_bound(game, best_cuts(game, 1024)) <= min(even)


def test_the_sizes_that_the_proofs_quote():
    loss = oc.MixtureLoss(3, variance_floor=1e-3)
    games = {d: oc.Game(loss, oc.Box([0] * d, [1] * d), 8_000) for d in (2, 6, 7)}
    bounds = {d: grid_bound(game, best_cuts(game, 1024)) for d, game in games.items()}
    uniform = 8_000 * math.log(1 / math.sqrt(2 * math.pi * 1e-3))  # for each column
    assert best_cuts(games[2], 1024).tolist() == [20, 20]
    assert [round(bounds[2], -2), round(2 * uniform, -2)] == [13_800, 40_600]
    assert bounds[6] / 6 < uniform < bounds[7] / 7


@pytest.mark.parametrize(
    ("change", "floor"),
    [
        (lambda X: X * [1, 0], None),
        (lambda X: X * 0, None),
        (lambda X: X + 1e12, None),
        (lambda X: X * [1e-60, 1e60], None),
        (lambda X: X.round(), 1e-90),
        (lambda X: X, 1e6),
    ],
)
@pytest.mark.filterwarnings("ignore:Read data")
def test_awkward_numbers_keep_it_within_ln_2_of_the_grid_and_of_the_lottery(change, floor):
    X, loss = change(np.random.default_rng(0).random((40, 2))), oc.MixtureLoss(2, "diagonal", floor)
    ours = oc.record(oc.BayesAverage(), X, loss, rounds=range(40))
    assert ours.losses == pytest.approx([m.loss(x)[0] for m, x in zip(ours.models, X, strict=True)])
    theirs = min(oc.play(learner, X, loss).sum() for learner in (GRID, "hedged-leaders"))
    assert ours.losses.sum() <= theirs + math.log(2) + 1e-9 * abs(theirs)


def test_it_plays_mnist():
    ours, theirs = (
        oc.play(learner, "mnist", oc.MixtureLoss(10), horizon=100).sum()
        for learner in ("bayes-average", "hedged-leaders")
    )
    assert -math.inf < ours <= theirs + math.log(2) + 1e-6


def test_it_says_what_it_cannot_do():
    with pytest.raises(oc.InputError, match="mixtures only"):
        oc.compare("bayes-average", "tied-line", oc.KMeansLoss(2))
    with pytest.raises(oc.InputError, match="half"):
        oc.BayesAverage(half="sampler")


def test_a_half_that_is_far_behind_still_covers_a_point_that_the_other_misses():
    """The grid falls so far behind that its exact weight would underflow to 0."""
    X = np.array([[0.0]] * 400 + [[1.0]])
    loss, rounds = oc.MixtureLoss(1, variance_floor=1e-8), range(len(X))
    ours = oc.record(oc.BayesAverage(), X, loss, rounds=rounds)
    named = [model.loss(x)[0] for model, x in zip(ours.models, X, strict=True)]
    assert ours.losses == pytest.approx(named)
    assert sum(named) <= oc.play(GRID, X, loss).sum() + math.log(2)


def test_on_wide_data_the_lottery_is_varied_enough_for_its_average_to_gain():
    """The sampler of release 81557a6 had about 0.42 of the lottery's regret in this game."""
    result = oc.compare(["hedged-leaders", "bayes-average"], "digits", oc.MixtureLoss(10), seeds=3)
    regret = result.summary().regret
    assert regret["bayes-average"] < 0.42 * regret["hedged-leaders"]
