"""The pool of hedged-leaders: when it grows, whom it keeps, and what that is worth."""

import numpy as np
import pytest

import online_clustering as oc
from online_clustering.learners import hedged_pool as growing
from online_clustering.objectives import LOSS_NAMES, loss_named
from online_clustering.search import mixtures
from online_clustering.search.tracker import Tracker


def regret(learner, adversary, k, horizon):
    frame = oc.compare(learner, adversary, oc.KMeansLoss(k), horizon=horizon).to_frame()
    return frame.set_index("t").regret


@pytest.fixture(scope="module")
def attack():
    """Points that were chosen to stress the pool, though not this run's."""
    return oc.record("ftl", "circle", oc.KMeansLoss(3), horizon=500, rounds=[]).points


@pytest.fixture
def always_stressed(monkeypatch):
    monkeypatch.setattr(growing, "CALM", 0.1)
    monkeypatch.setattr(growing, "GROWTH", 64)


def test_it_tells_apart_members_that_differ_on_rare_points_alone():
    ours, ftl = (regret(learner, "ballast", 3, 3162) for learner in ("hedged-leaders", "ftl"))
    assert ours[3162] - ours[1000] < (ftl[3162] - ftl[1000]) / 4


@pytest.mark.usefixtures("always_stressed")
@pytest.mark.parametrize(("work", "grows"), [(mixtures.POOL_WORK, True), (2**3 - 1, False)])
def test_a_full_covariances_pool_grows_only_if_it_can_afford_to(work, grows, attack, monkeypatch):
    monkeypatch.setattr(mixtures, "POOL_WORK", work)
    loss = oc.MixtureLoss(3, "full", 1e-3)
    run = oc.record("hedged-leaders", attack, loss, horizon=300, rounds=[300])
    assert (len(run.models[0].probabilities) > 6) == grows  # twice the pool of FTL


def test_the_pool_grows_under_attack_and_not_on_natural_data():
    def size(data):
        run = oc.record("hedged-leaders", data, oc.KMeansLoss(3), horizon=2000, rounds=[2000])
        return len(run.models[0].probabilities)

    assert size("circle") > 32
    assert size("WellSepGMM3") <= 8


@pytest.mark.usefixtures("always_stressed")
@pytest.mark.parametrize("name", LOSS_NAMES)
def test_a_grown_pool_pays_the_same_in_blocks_as_round_by_round(attack, name):
    loss, rounds = loss_named(name, 3), range(len(attack))
    run = oc.record("hedged-leaders", attack, loss, rounds=rounds)
    expected = [model.loss(x)[0] for model, x in zip(run.models, attack, strict=True)]
    assert oc.play("hedged-leaders", attack, loss) == pytest.approx(expected)


@pytest.mark.usefixtures("always_stressed")
def test_a_frozen_members_cost_is_its_loss_on_all_the_points(attack):
    game = oc.Game(oc.KMeansLoss(3), oc.Box([0, 0], [1, 1]), len(attack))
    player = oc.HedgedLeaders().start(game, np.random.default_rng(0))
    player.play_block(attack)
    tracker = player.tracker
    members = np.arange(len(tracker.pool.cost), len(tracker.members.cost))
    losses = tracker.model(members).loss(attack).sum(axis=0)
    # A member may have been frozen before each point had moved to its nearest centre.
    assert (losses <= tracker.frozen.cost + 1e-9).all()
    assert np.median(tracker.frozen.cost / losses) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("offset", "scale"), [(0, 2.0**400), (0, 2.0**-400), (2.0**30, 1)])
def test_a_grown_pool_takes_any_scale_and_offset(offset, scale):
    def paid(offset, scale):
        adversary = oc.adversaries.worst_of(offset + scale * np.arange(129) / 128)
        run = oc.record("hedged-leaders", adversary, oc.KMeansLoss(2), horizon=600, rounds=[600])
        assert len(run.models[0].probabilities) > 8
        return run.losses.sum() / scale**2

    assert paid(offset, scale) == pytest.approx(paid(0, 1), rel=0.02)


def test_it_finds_a_component_that_lies_inside_another():
    """Ends 0 and 1 in one wide component, and the middle in a narrow one, among much ballast."""
    loss = oc.MixtureLoss(3)
    run = oc.record("hedged-leaders", "ballast", loss, horizon=4000, rounds=[4000])
    means = np.sort(run.models[0].stack.means[..., 0])
    assert np.isclose(means, [0.5, 0.5, 2], atol=0.1).all(axis=1).any()


@pytest.mark.parametrize("horizon", [30, 40, 50])
def test_the_mixture_comparator_follows_a_ballast_of_new_points(horizon):
    loss = oc.MixtureLoss(3, variance_floor=1e-4)
    frame = oc.compare(["ftl", "hedged-leaders"], "ballast", loss, horizon=horizon).to_frame()
    assert np.isfinite(frame.regret).all()


def test_it_keeps_up_with_ftl_where_the_points_move():
    ours, ftl = (regret(learner, "spiral", 2, 4000)[4000] for learner in ("hedged-leaders", "ftl"))
    assert ours < 1.3 * ftl


@pytest.mark.parametrize(("name", "is_moving"), [("spiral", True), ("grid-501", False)])
def test_an_attack_is_not_taken_for_moving_points(name, is_moving, monkeypatch):
    """Under `grid-501` hedging saves about what it loses, and yet the old leaders are needed."""
    plain, refit = [], Tracker.triggered_refit

    def noting(tracker, restarts, membership=None):
        if tracker.stress > growing.CALM + 1:
            plain.append(membership is None)
        refit(tracker, restarts, membership)

    monkeypatch.setattr(Tracker, "triggered_refit", noting)
    for seed in range(3):
        oc.play("hedged-leaders", name, oc.KMeansLoss(2), horizon=3000, seed=seed)
    assert (np.mean(plain) > 0.2) == is_moving, np.mean(plain)
