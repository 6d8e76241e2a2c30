"""Looking inside one run."""

import pickle
from itertools import pairwise, permutations

import numpy as np
import pytest
from river import cluster
from sklearn.cluster import MiniBatchKMeans

import online_clustering as oc

X, LOSS = oc.streams.ill_sep_gmm3().sample(80), oc.KMeansLoss(3)


@pytest.mark.parametrize("loss", [LOSS, oc.MixtureLoss(3, variance_floor=1e-3)], ids=str)
@pytest.mark.parametrize("rounds", ["all", [0, 10, 30, 80]], ids=str)
def test_changed_points_are_the_fewest_over_all_numberings(loss, rounds):
    run = oc.record("ftl", X, loss, rounds=rounds)
    kept = [(t, model) for t, model in zip(run.rounds, run.models, strict=True) if t >= 3]
    expected = {}
    for (seen, old), (t, new) in pairwise(kept):
        before, after = old.labels(X[:seen]), new.labels(X[:seen])
        expected[t] = min((np.array(to)[before] != after).sum() for to in permutations(range(3)))
    assert run.to_frame().set_index("t").changed.dropna().to_dict() == expected
    assert sum(expected.values()) > 0


class Swapping:
    """Names the same two centres in turns of order, and logs the points."""

    def __init__(self):
        self.log = []

    def predict(self):
        return [0, 2] if len(self.log) % 2 else [2, 0]

    def update(self, x):
        self.log.append(x.item())


def test_renumbering_changes_no_point_not_even_one_that_is_tied():
    run = oc.record(Swapping, [0, 1, 2] * 3, oc.KMeansLoss(2), rounds="all")
    assert run.to_frame().changed[2:].tolist() == [0] * 7


@pytest.mark.parametrize("data", [X, "three-point"], ids=["rows", "adversary"])
@pytest.mark.parametrize("learner", ["ftl", "ftpl", oc.WithRoom("macqueen", 4)], ids=str)
def test_the_losses_of_the_frame_add_up_to_the_regret(learner, data):
    game = {"data": data, "loss": oc.KMeansLoss(2), "horizon": 80}
    frame = oc.record(learner, **game).to_frame()
    regret = oc.compare(learner, **game).summary().regret.item()
    assert frame.t.tolist() == list(range(1, 81))
    assert (frame.loss - frame.best_fit_loss).sum() == pytest.approx(regret)


def test_the_player_is_the_users_own_object_as_it_played():
    mine = Swapping()
    for learner in mine, Swapping, oc.WithRoom(mine, 3):
        assert oc.record(learner, [0, 1, 5], oc.KMeansLoss(2)).player.log == [0, 1, 5]
    assert mine.log == []
    for model, centres in (MiniBatchKMeans(3), "cluster_centers_"), (cluster.KMeans(3), "centers"):
        player = oc.record(model, X, LOSS).player
        assert type(player) is type(model)
        assert len(getattr(player, centres)) == 3


def test_a_recording_prints_one_line_and_can_be_pickled():
    run = pickle.loads(pickle.dumps(oc.record("ftl", X, LOSS, rounds="all")))
    assert repr(run).endswith("80 models kept>")
    assert len(repr(run)) < 100


def test_a_recording_without_models_has_no_counts():
    assert oc.record("ftl", X, LOSS, rounds=[]).to_frame().changed.isna().all()


def test_mistakes_in_the_rounds_are_named():
    with pytest.raises(oc.InputError, match="choose from all"):
        oc.record("ftl", X, LOSS, rounds="every")
    with pytest.raises(oc.InputError, match="keep fewer"):
        oc.record("ftl", "WellSepGMM3", oc.KMeansLoss(1000), horizon=400_000, rounds="all")
