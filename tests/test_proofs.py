"""The bounds of paper/proofs.md, held against real runs, and hedged-leaders' targets."""

import math
from functools import cache

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import online_clustering as oc
from online_clustering import plain_average
from online_clustering.catalogue import ADVERSARIES
from online_clustering.learners.adahedge import _soft_min

MIXTURE_LEARNERS = {"ftl": oc.FTL(), "ftrl": oc.FTRL(), "refit": oc.RefitFTL(1, refit_growth=0.3)}


def assert_above(learners, adversary, loss, rate, slack=0.0, horizon=600):
    assert rate > 0
    frame = oc.compare(learners, adversary, loss, horizon=horizon).to_frame()
    frame = frame[frame.t >= loss.k]
    assert (frame.regret >= rate * frame.t - slack).all()


@pytest.mark.parametrize("k", [2, 3, 5])
def test_theorem_1_every_deterministic_learner_has_linear_kmeans_regret(k):
    rate = 2 * math.sqrt(2) - 11 / 4 if k == 2 else (1 - 1 / math.ceil(k / 2)) / 4
    learners = ["ftl", "ftrl", "macqueen", "minibatch", "river"]
    assert_above(learners, oc.adversaries.grid(k + 1), oc.KMeansLoss(k), rate / k**2, horizon=1500)


@pytest.mark.parametrize(
    ("k", "floor", "q"),
    [(2, 1e-6, None), (2, 1e-4, None), (2, 1e-4, 0.22), (2, 1e-3, 0.3), (4, 1e-6, None)],
)
def test_theorem_2_and_linear_mixture_regret(k, floor, q):
    L = math.log(math.e / k**2 / (4 * floor)) / 2
    rate = L / 3 - math.log(3) if k == 2 else (1 - 1 / math.ceil(k / 2)) * L - math.log(k)
    if q:
        g = 1 / 2 - math.log(1 + q) - math.log(4 * q * (1 - q)) / 2
        rate = min(g - q / (2 * (1 - q)), (L - math.log((1 + q) / q) + g - (1 - q) / (2 * q)) / 2)
    loss = oc.MixtureLoss(k, variance_floor=floor)
    assert_above(MIXTURE_LEARNERS, oc.adversaries.grid(k + 1), loss, rate, slack=0.066)


def test_theorem_3_in_the_plane():
    adversary = oc.adversaries.worst_of([[0, 0], [0.5, 0], [1, 0]])
    L = math.log(math.e / 4 / (8 * 1e-5))
    rate = L / 3 - math.log(3) - 2 / 3 * math.log(2)
    slack = 2 * (L + math.log(2e-5 * math.pi) / 2)
    assert_above(MIXTURE_LEARNERS, adversary, oc.MixtureLoss(2, "spherical", 1e-5), rate, slack)


def test_proposition_5_a_large_floor_gives_logarithmic_regret():
    result = oc.compare("ftl", "three-point", oc.MixtureLoss(2, variance_floor=0.25), horizon=1000)
    assert result.summary().regret["ftl"] <= 2 * math.log(1000 / 2)


def test_theorem_6_on_the_papers_points():
    adversary = oc.adversaries.worst_of([-0.1, 0, 1])
    loss = oc.MixtureLoss(2, variance_floor=1e-6)
    assert_above(MIXTURE_LEARNERS, adversary, loss, 0.101)


def test_theorem_7_the_papers_rule_keeps_sending_the_far_point():
    v = 1e-3
    T = 3000
    loss = oc.MixtureLoss(2, variance_floor=v)
    sent = (oc.record("ftl", "counterexample", loss, horizon=T).points == 1).sum()
    regret = oc.compare("ftl", "counterexample", loss, horizon=T).summary().regret["ftl"]
    assert sent >= 0.99 * v * math.log(0.01 * math.e / (16 * v)) * (T - 1) > 1
    assert regret >= (-math.log(2 * math.pi * v) / 2 - math.log(4.1)) * (sent - 1)


@pytest.mark.parametrize(
    "loss", [oc.KMeansLoss(3), oc.MixtureLoss(3, variance_floor=1e-3)], ids=str
)
def test_theorem_8_accounts_for_what_hedged_leaders_pays(loss):
    """Steps 1 to 4 are redone here from the members' costs and losses alone."""
    T = 700
    adversary = oc.named("circle")
    player = oc.HedgedLeaders().start(oc.Game(loss, adversary.box, T), np.random.default_rng(0))
    tracker = player.tracker
    for x in adversary.points[::120]:
        player.update(x)
    first = tracker.members.cost.min()
    paid = gap = temperature = refit_gain = 0.0
    ranges, sizes, frozen = [], [], []
    for _ in range(T - 3):
        lottery = player.predict()
        costs = tracker.members.cost.copy()
        x = adversary.send(lottery)
        losses = tracker.model(np.arange(len(costs))).loss(x)[0] - tracker.family.least_loss
        expected = lottery.loss(x)[0] - tracker.family.least_loss
        if temperature:
            assert expected == pytest.approx(softmax(-costs / temperature) @ losses)
        ranges.append(np.ptp(losses))
        sizes.append(len(costs))
        frozen.append(len(costs) - len(tracker.pool.cost))
        player.update(x)
        unrefitted = _soft_min(costs + losses, temperature)
        refit_gain += unrefitted - _soft_min(tracker.members.cost, temperature)
        step = max(expected - (unrefitted - _soft_min(costs, temperature)), 0)
        paid += expected
        gap += step
        assert tracker.temperature == pytest.approx(temperature + step / math.log(2 + frozen[-1]))
        temperature = tracker.temperature
    assert max(frozen) > 0
    assert max(sizes) <= 128 + 8 * math.sqrt(T)
    rise = tracker.members.cost.min() - first
    assert paid <= rise + (1 + math.log2(max(sizes))) * gap + refit_gain
    assert gap <= math.sqrt(math.log(2 + max(frozen)) * np.square(ranges).sum()) / 2 + max(ranges)


class BestFew:
    """line-hedge's lottery, cut down to its likeliest members."""

    def __init__(self, size):
        self.size = size

    def start(self, game, rng):
        self.player = oc.LineHedge().start(game, rng)
        return self

    def predict(self):
        members, chances = zip(*self.player.predict().likeliest(self.size), strict=True)
        return oc.Lottery(members, np.divide(chances, sum(chances)))

    def update(self, x):
        self.player.update(x)


@pytest.mark.parametrize(("k", "size"), [(5, 2), (7, 3)])
def test_theorem_10_a_short_lottery_has_linear_regret_on_a_line(k, size):
    rate = (1 / size - 1 / math.ceil(k / 2)) / (4 * k**2)
    adversary = oc.adversaries.grid(k + 1)
    loss = oc.KMeansLoss(k)
    assert oc.play(BestFew(size), adversary, loss, horizon=100).min() >= 1 / (4 * k**2 * size)
    assert_above(BestFew(size), adversary, loss, rate, horizon=100)


class Stubborn:
    """Plays one model or lottery, whatever it sees."""

    def __init__(self, model):
        self.model = model

    def predict(self):
        return self.model

    def update(self, x):
        pass


def on_circle(angles):
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def evenly_turned(size):
    turns = np.pi * np.arange(size) / size
    models = oc.Centres(2 / np.pi * on_circle(turns[:, None] + [0, np.pi]))
    return oc.Lottery(models, np.full(size, 1 / size))


CIRCLE = on_circle(np.linspace(0, 2 * np.pi, 1536, endpoint=False))
LEAST_MEAN_LOSS = 1 - 4 / np.pi**2


@pytest.mark.parametrize("size", [1, 3, 128])
def test_theorem_10_on_a_circle_certifies_no_more_than_evenly_turned_models_pay(size):
    a = np.pi / (2 * size)
    ceiling = 8 / np.pi**2 * (1 - a / np.tan(a))
    learner = Stubborn(evenly_turned(size))
    paid = oc.play(learner, oc.adversaries.worst_of(CIRCLE), oc.KMeansLoss(2), horizon=5)
    assert paid[2:] - LEAST_MEAN_LOSS == pytest.approx(ceiling, rel=1e-6)
    assert ceiling == pytest.approx(2 / (3 * size**2), rel=0.25 / size**2)


def test_theorem_10_on_a_circle_no_two_centres_do_better_on_average():
    best = oc.best_fit(CIRCLE, oc.KMeansLoss(2))
    assert best.loss(CIRCLE).mean() == pytest.approx(LEAST_MEAN_LOSS, abs=1e-5)


ON_A_LINE = [name for name in ADVERSARIES if len(oc.named(name).box.lower) == 1]


@pytest.mark.parametrize("name", ON_A_LINE)
def test_theorem_11_holds_in_the_tighter_form_that_ftl_breaks(name):
    """On a short run even FTL keeps the stated bound. Its proof passes through this one."""
    T = 2000
    adversary = oc.named(name)
    k = adversary.k
    loss = oc.KMeansLoss(k)
    run = oc.record("line-hedge", adversary, loss, horizon=T)
    player = oc.LineHedge().start(oc.Game(loss, adversary.box, T), None)
    paid = player.play_block(run.points)
    size, gap = len(player.nodes) - 2, player.temperature * player.log_experts
    assert paid[k:] == pytest.approx(run.losses[k:], abs=1e-6)
    regret = paid.sum() - oc.best_fit(run.points, loss).loss(run.points).sum()
    ceiling = adversary.box.sides[0] ** 2 * (2 * gap + T / (4 * (size - 1) ** 2))
    ftl = oc.compare("ftl", adversary, loss, horizon=T).after_opening()
    assert regret <= ceiling < ftl.summary().regret.iloc[0]
    assert size == k + math.ceil(4 * T**0.25)
    assert 2 * gap <= 1 + math.sqrt(1 + T * math.log(math.comb(size, k)))


def test_theorem_11_step_by_step_where_it_is_nearly_tight():
    T = 2000
    adversary = oc.adversaries.worst_of([0, 1])
    player = oc.LineHedge().start(oc.Game(oc.KMeansLoss(1), adversary.box, T), None)
    grid = player.nodes[1:-1]
    paid = 0.0
    sent = []
    for _ in range(T):
        lottery = player.predict()
        sent.append(adversary.send(lottery))
        paid += lottery.loss(sent[-1])[0]
        player.update(sent[-1])
    gap = player.temperature * player.log_experts
    best_expert = np.square(grid - np.array(sent)).sum(axis=0).min()
    assert gap <= paid - best_expert <= 2 * gap
    assert 2 * gap <= 1 + math.sqrt(1 + T * math.log(len(grid)))
    assert best_expert - T * np.var(sent) == pytest.approx(T / (4 * (len(grid) - 1) ** 2))


def luck(k, horizon):
    """E|Z_T| / 2 of Theorem 12, exactly, for k + 1 evenly spaced points of [0, 1]."""
    chances = np.ones(1)
    for _ in range(horizon):
        chances = np.convolve(chances, np.array([1, k - 1, 1]) / (k + 1))
    return chances @ abs(np.arange(-horizon, horizon + 1)) / (8 * k**2)


@pytest.mark.parametrize("k", [2, 3, 7])
def test_corollaries_13_and_15_against_the_exact_distribution(k):
    def bound(T):
        return T / (4 * k**2 * math.sqrt((k + 1) * (k + 6 * T - 5)))

    assert luck(k, 1) == pytest.approx(bound(1))
    for T in k, 10, 100, 3000:
        assert luck(k, T) > bound(T) > math.sqrt(T / (7 * (k + 1))) / (4 * k**2)
    limit = 1 / (4 * k**2 * math.sqrt(math.pi * (k + 1)))
    assert luck(k, 3000) / math.sqrt(3000) == pytest.approx(limit, rel=1e-3)


def test_theorem_12_is_nearly_attained_on_tied_line_by_a_learner_that_knows_the_distribution():
    """The regret is simulated from the counts of the three points, with the exact comparator."""
    T = 3000
    values = np.array([0, 0.5, 1])
    counts = np.random.default_rng(0).multinomial(T, [1 / 3] * 3, size=200_000)
    left, middle, right = counts.T
    rarer = np.minimum(left, right)
    regret = counts @ oc.Centres([[0.25], [1]]).loss(values) - rarer * middle / (rarer + middle) / 4
    error = 3 * regret.std() / math.sqrt(len(regret))
    fitting = 1 / 16  # what the comparator gains by moving its centre: the slope of section 9
    assert regret.mean() == pytest.approx(luck(2, T) + fitting, abs=error)


@pytest.mark.parametrize("learner", ["ftl", "line-hedge", "macqueen"])
def test_theorem_12_holds_in_the_game_on_tied_line(learner):
    T = 300
    result = oc.compare(learner, "tied-line", oc.KMeansLoss(2), horizon=T, seeds=30)
    final = result.to_frame().query("t == @T").regret
    assert final.mean() + 3 * final.sem() > 3 / 4 + luck(2, T)


@pytest.mark.parametrize(
    ("adversary", "loss", "target"),
    [
        ("counterexample", oc.KMeansLoss(2), 5),
        ("three-point", oc.KMeansLoss(2), 6),
        ("three-point", oc.MixtureLoss(2, variance_floor=1e-4), 500),
    ],
    ids=str,
)
def test_hedged_leaders_meets_its_targets_under_attack(adversary, loss, target):
    assert oc.compare("hedged-leaders", adversary, loss).summary().regret.iloc[0] <= target


@pytest.mark.parametrize("loss", [oc.KMeansLoss(3), oc.MixtureLoss(3)], ids=str)
def test_hedging_costs_little_on_natural_data(loss):
    result = oc.compare(["ftl", "hedged-leaders"], "WellSepGMM4", loss, horizon=2000, seeds=5)
    ftl, hedged = result.summary().regret
    assert hedged <= 1.1 * ftl


def greedy_evidences(prior, points, horizon):
    """The counts of the points that cost the exact average most, and ln Q, after each round.
    There are two components, and labellings that split each point's copies alike are summed."""

    @cache
    def component(counts):
        return plain_average.log_component(prior, points.repeat(counts, axis=0))

    def evidence(counts):
        terms = [
            plain_average.log_labelling(np.array([sum(split), sum(counts) - sum(split)]))
            + component(split)
            + component(tuple(np.subtract(counts, split)))
            + math.log(math.prod(map(math.comb, counts, split)))
            for split in np.ndindex(*counts + 1)
        ]
        return logsumexp(terms)

    counts = np.zeros(len(points), int)
    for _ in range(horizon):
        options = counts + np.eye(len(points), dtype=int)
        evidences = list(map(evidence, options))
        counts = options[np.argmin(evidences)]
        yield counts, min(evidences)


@pytest.mark.parametrize("floor", [1e-6, 1e-3, 1.0])
def test_theorem_16_against_the_greedy_adversary(floor):
    prior, points = plain_average.Prior(2, np.ones(1), floor), np.array([[0], [0.5], [1]])
    for counts, evidence in list(greedy_evidences(prior, points, 30))[4::5]:
        X = points.repeat(counts, axis=0)
        best = oc.best_fit(X, oc.MixtureLoss(2, variance_floor=floor)).loss(X).sum()
        assert 0 <= -evidence - best <= plain_average.regret_bound(prior, len(X))
        if len(X) <= 10:
            assert evidence == pytest.approx(plain_average.log_evidence(prior, X))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.filterwarnings("ignore:Read data")
def test_theorem_16_on_few_points(seed):
    rng = np.random.default_rng(seed)
    k, d, is_spherical = 1 + seed % 3, rng.integers(1, 4), seed % 2 == 0
    sides, floor = 10 ** rng.uniform(-1, 1, d), 10 ** rng.uniform(-6, 0)
    X = sides * (rng.random((7, d)) if seed < 6 else rng.integers(2, size=(7, d)))
    prior = plain_average.Prior(k, sides, floor, is_spherical)
    loss = oc.MixtureLoss(k, "spherical" if is_spherical else "diagonal", floor)
    regret = -plain_average.log_evidence(prior, X) - oc.best_fit(X, loss).loss(X).sum()
    assert 0 <= regret <= plain_average.regret_bound(prior, len(X))


@pytest.mark.parametrize("horizon", [100, 10_000])
def test_theorem_16_is_nearly_tight_for_one_gaussian_at_the_ends_of_the_box(horizon):
    prior, X = plain_average.Prior(1, np.ones(1), 0.25), np.arange(horizon)[:, None] % 2.0
    best = horizon * (math.log(2 * math.pi * 0.25) + 1) / 2
    slack = plain_average.regret_bound(prior, horizon) + plain_average.log_evidence(prior, X) + best
    assert 0 < slack < math.log(horizon) / 2 + 3  # the variance is at the floor, and costs nothing
