"""What every built-in learner promises."""

from functools import partial

import numpy as np
import pytest

import online_clustering as oc
from online_clustering.catalogue import ADVERSARIES, STREAMS
from online_clustering.catalogue import LEARNERS as NAMED
from online_clustering.cli import main
from online_clustering.objectives import LOSS_NAMES, loss_named

LEARNERS = {name: make() for name, make in NAMED.items()}
LEARNERS |= {"refit": oc.RefitFTL(n_init=1, refit_growth=0.5)}
LEARNERS |= {"bayes-average": oc.BayesAverage(size=16)}
LOSSES = [loss_named(name, 2, None if name == "kmeans" else 1e-3) for name in LOSS_NAMES]


def refusal(name, loss, d):
    try:
        LEARNERS[name].start(oc.Game(loss, ([0] * d, [1] * d), 200), np.random.default_rng(0))
    except oc.InputError as error:
        return str(error)


GAMES = [(name, loss) for name in LEARNERS for loss in LOSSES if not refusal(name, loss, 1)]
each_game = pytest.mark.parametrize(("name", "loss"), GAMES, ids=str)


def points(name, loss, seed=0):
    """Repeats first, then 160 distinct points, then the two that pin the box."""
    rng = np.random.default_rng(seed)
    X = np.vstack([rng.integers(3, size=(30, 2)) / 2, rng.random((160, 2)), [[0, 0], [1, 1]]])
    return X[:, :1] if refusal(name, loss, 2) else X


@each_game
def test_play_equals_a_plain_loop(name, loss):
    X = points(name, loss)
    game = oc.Game(loss, oc.Box(X.min(0), X.max(0)), len(X))
    player = LEARNERS[name].start(game, np.random.default_rng(4).spawn(3)[1])
    admit, expected = partial(game.loss.admit, d=game.d, room=player.room), []
    for t, x in enumerate(X):
        model = player.predict() if t >= 2 else None
        model = game.loss.opening(game.box) if model is None else admit(model)
        expected.append(model.loss(x)[0])
        player.update(x)
    assert oc.play(LEARNERS[name], X, loss, seed=4) == pytest.approx(expected, rel=1e-7, abs=1e-9)


@each_game
@pytest.mark.parametrize("t", [20, 150])
def test_no_learner_sees_the_point_it_is_scored_on(name, loss, t):
    X = points(name, loss)
    Y = np.vstack([X[:t], points(name, loss, seed=1)[t:]])
    Y[t] = 0.123
    first, second = (oc.record(LEARNERS[name], Z, loss, rounds=[t]) for Z in (X, Y))
    assert np.array_equal(first.losses[:t], second.losses[:t])
    assert second.losses[t] == pytest.approx(first.models[0].loss(Y[t])[0])


@each_game
def test_the_same_seed_gives_the_same_numbers(name, loss):
    data = points(name, loss) if refusal(name, loss, 2) else "IllSepGMM3"
    result = oc.compare({name: LEARNERS[name]}, data, loss, horizon=90, seeds=[3])
    losses = oc.play(LEARNERS[name], data, loss, horizon=90, seed=3)
    frame = result.to_frame()
    assert frame.cumulative_loss.tolist() == losses.cumsum()[frame.t - 1].tolist()
    assert np.isfinite(frame.regret).all()


@each_game
def test_plays_an_adversary(name, loss):
    run = oc.record(LEARNERS[name], "three-point", loss, horizon=40, rounds=range(40))
    assert run.losses == pytest.approx([model.loss([0, 0.5, 1]).max() for model in run.models])


@pytest.mark.parametrize(("name", "loss"), [g for g in GAMES if g[0] != "bayes-average"], ids=str)
def test_plays_with_room_from_round_k_on(name, loss):
    X, rounds = points(name, loss)[20:50], range(30)
    roomy = oc.WithRoom(LEARNERS[name], 3)
    run = oc.record(roomy, X, loss, rounds=rounds)
    assert run.losses[:2].tolist() == oc.play("ftl", X, loss)[:2].tolist()
    assert oc.play(roomy, X, loss) == pytest.approx(run.losses)
    assert len(run.models[-1].likeliest(1)[0][0].locations) == 3


@pytest.mark.parametrize("name", LEARNERS)
def test_plays_under_some_loss_and_says_why_not_under_the_others(name):
    reasons = [refusal(name, loss, 1) for loss in LOSSES]
    assert None in reasons
    assert all("only, not to" in reason for reason in reasons if reason)


def test_the_leaders_play_under_every_loss():
    names = ["ftl", "ftrl", "ftpl", "hedged-leaders", "refit"]
    assert not any(refusal(name, loss, 2) for name in names for loss in LOSSES)


@pytest.mark.parametrize("name", STREAMS | ADVERSARIES)
def test_every_source_stays_in_its_box_and_follows_the_seed(name):
    source = oc.named(name)
    first, second = (
        oc.record("macqueen", source, oc.KMeansLoss(source.k), horizon=70) for _ in "12"
    )
    assert source.name == name
    assert source.box.holds(first.points)
    assert np.array_equal(first.points, second.points)


@pytest.mark.parametrize("name", NAMED)
def test_runs_from_the_command_line(name, tmp_path):
    loss = "diagonal" if refusal(name, LOSSES[0], 1) else "kmeans"
    arguments = f"run three-point --learner {name} --loss {loss} --horizon 20 --out"
    assert main([*arguments.split(), str(tmp_path)]) == 0
    assert oc.Result.load(tmp_path).learners == [name]


@pytest.mark.parametrize(("name", "reason"), [("grid-mwua", "tiny"), ("mwua-ftl", "quadratic")])
def test_the_papers_learners_refuse_what_they_cannot_finish(name, reason):
    with pytest.raises(oc.InputError, match=reason):
        oc.compare(name, "mnist", oc.KMeansLoss(10))


def test_an_unfit_learner_can_be_skipped():
    result = oc.compare(["ftl", "macqueen"], [0, 1, 5], oc.MixtureLoss(2), skip_unfit=True)
    assert result.learners == ["ftl"]
    assert "k-means only" in result.skipped["macqueen"]
