"""Learners with more room than the comparator."""

import inspect

import numpy as np
import pytest
from sklearn.cluster import Birch

import online_clustering as oc

TWO = oc.KMeansLoss(2)
MARKED = "wide (room for 3)"


class Latest:
    """Names the latest distinct points, and `extra` more than it is told."""

    def __init__(self, k, extra=0):
        self.size, self.points = k + extra, []

    def predict(self):
        return self.points[-self.size :]

    def update(self, x):
        self.points = [point for point in self.points if point != x.tolist()] + [x.tolist()]


@pytest.fixture(scope="module")
def result():
    learners = {"ftl": "ftl", "wide": oc.WithRoom(Latest, 3)}
    return oc.compare(learners, "tied-line", TWO, horizon=200, seeds=3)


def test_the_comparator_keeps_k(result):
    alone = oc.compare("ftl", "tied-line", TWO, horizon=200, seeds=3)
    assert [run.best_loss.tolist() for run in result.runs] == 2 * [
        run.best_loss.tolist() for run in alone.runs
    ]
    assert (result.curves("wide")[1][:, -1] < -5).all()


def test_a_learner_with_room_pays_the_opening_of_k_rounds_alone(result):
    assert result.summary().opening_rounds.tolist() == [2, 2]
    birch = oc.WithRoom(Birch(threshold=0.1, n_clusters=None), 50)
    assert oc.play(birch, [1, 2, 3, 1, 2, 3], oc.KMeansLoss(1)).tolist() == [0, 1, 1, 0, 0, 0]


def test_it_is_marked_everywhere_also_after_saving(result, tmp_path):
    study = oc.Study.load(oc.Study({"game": result}).save(tmp_path))
    loaded = study["game"].after_opening()
    assert loaded.room == {"wide": 3}
    assert loaded.summary().room.to_dict() == {"ftl": 2, "wide": 3}
    assert loaded.growth().room.tolist() == [2, 3]
    assert study.against("ftl").room.tolist() == [3]
    for shown in loaded, study:
        for text in repr(shown), shown._repr_html_(), shown.to_latex():
            assert MARKED in text
            assert "ftl (" not in text
    legends = [oc.plot_regret(loaded).get_legend(), oc.plot_regret(study).get_legend()]
    for legend in *legends, *study.plot().legends:
        assert legend.get_texts()[1].get_text().endswith(MARKED)
    assert MARKED in oc.plot_regret(loaded, against="wide").get_ylabel()


def test_merging_keeps_the_mark_and_refuses_another_room(result):
    def more(learners, seeds):
        return oc.compare(learners, "tied-line", TWO, horizon=200, seeds=seeds)

    assert more("macqueen", 3).merge(result).room == {"wide": 3}
    with pytest.raises(oc.InputError, match="the room of 'wide': 3 and 4"):
        result.merge(more({"ftl": "ftl", "wide": oc.WithRoom(Latest, 4)}, [3]))


def test_rooms_differ_in_name_and_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ONLINE_CLUSTERING_CACHE", str(tmp_path))
    learners = ["ftl", oc.WithRoom("ftl", 3), oc.WithRoom(oc.FTL(), 4)]
    first, again = (oc.compare(learners, "tied-square", TWO, horizon=60) for _ in "12")
    assert again.learners == ["ftl", "ftl (room for 3)", "FTL (room for 4)"]
    assert all(run.cached for run in again.runs)
    assert again == first
    assert again.summary().regret.nunique() == 3


def test_a_learner_that_brings_its_room_is_marked_however_it_is_made():
    learners = {"made": lambda: oc.BayesAverage(size=8), "same": oc.WithRoom("ftl", 2)}
    result = oc.compare(learners, "tied-line", oc.MixtureLoss(2), horizon=10)
    assert result.room == {"made": None}
    assert result.summary().room.tolist() == [np.inf, 2]


@pytest.mark.parametrize(
    ("learner", "reason"),
    [
        (lambda: Latest(3), "3 centres, but k is 2.*WithRoom"),
        (oc.WithRoom(lambda k: Latest(k, extra=1), 3), "4 centres, but its room is 3"),
        (oc.WithRoom("ftl", 1), "less than the comparator's k"),
        (lambda: oc.WithRoom(oc.WithRoom("ftl", 3), 4), "its own room"),
    ],
)
def test_the_limit_holds(learner, reason):
    with pytest.raises(oc.InputError, match=reason):
        oc.compare(learner, "tied-square", TWO, horizon=10)


def test_room_keeps_the_scale_of_the_priors_which_the_loss_does_not_show():
    X = np.r_[np.random.default_rng(0).normal(size=300), 9999]
    loss = oc.MixtureLoss(2)
    run = oc.record("stepwise-em", X, loss)
    assert oc.play(oc.WithRoom("stepwise-em", 2), X, loss).tolist() == run.losses.tolist()
    shown = inspect.signature(oc.MixtureLoss), run.game.loss, run.game.loss.settings()
    assert "robust" not in repr(shown)


def test_the_limit_on_horizon_times_k_counts_the_room():
    with pytest.raises(oc.InputError, match="horizon times 1,000 clusters is beyond the limit"):
        oc.compare(oc.WithRoom(oc.FTL(), 1000), "tied-line", TWO, horizon=500_001)
