"""The paper's counter-example at any delta."""

import hashlib

import numpy as np
import pytest

import online_clustering as oc
from online_clustering import notebook
from online_clustering.adversaries import counterexample

LOSS = oc.KMeansLoss(2)


@pytest.mark.parametrize("delta", [0.1, 0.2, 0.5, 0.9])
def test_regret_has_the_rate_that_the_two_costs_predict(delta):
    result = oc.compare("ftl", counterexample(delta), LOSS, horizon=4_000)
    rate = delta**2 * (1 - delta**2 / 2) ** 2 / (4 - delta**2)
    assert result.summary().regret["ftl"] == pytest.approx(4_000 * rate, rel=0.02, abs=1)


@pytest.mark.parametrize("delta", [0, -0.1, 1, 2, 1e-200, np.nan, np.inf, "0.2", None, True])
def test_a_delta_that_makes_no_counterexample_is_refused(delta):
    with pytest.raises(oc.InputError, match="delta must be"):
        counterexample(delta)


@pytest.mark.parametrize(
    ("delta", "mean", "sends_far_point"),
    [(0.1, 0.989, True), (0.1, 0.991, False), (0.5, 0.949, True), (0.5, 0.951, False)],
)
def test_a_mixture_holds_the_far_point_within_a_tenth_of_delta(delta, mean, sends_far_point):
    adversary, model = counterexample(delta), oc.Mixture([0.5, 0.5], [[0], [mean]], [1, 1])
    sent = [adversary.send(model) for _ in range(3)]
    assert sent == [-delta, 0, 1 if sends_far_point else 0]


def test_each_delta_has_its_own_cached_runs_and_name(tmp_path, monkeypatch):
    monkeypatch.setenv("ONLINE_CLUSTERING_CACHE", str(tmp_path))
    sources = "counterexample", counterexample(0.2), counterexample(np.float64(0.1))
    usual, other, again = (oc.compare("ftl", source, LOSS, horizon=200) for source in sources)
    assert [r.runs[0].cached for r in (usual, other, again)] == [False, False, True]
    assert other.settings["stream"] == "counterexample (delta 0.2)"
    assert other.settings["data_hash"] != usual.settings["data_hash"]
    with pytest.raises(oc.InputError, match="the results differ"):
        usual.merge(other)


def test_the_default_merges_with_a_result_of_an_earlier_release():
    released = hashlib.sha256(b"_Counterexample(sent=[0, 0])").hexdigest()
    results = notebook.saved("tournament").values()
    saved = next(result for result in results if result.settings["stream"] == "counterexample")
    game = {key: saved.settings[key] for key in ("horizon", "seeds")}
    fresh = oc.compare({"new": "macqueen"}, counterexample(), saved.loss, **game)
    assert fresh.settings["data_hash"] == released
    assert saved.merge(fresh).learners == [*saved.learners, "new"]


def test_a_users_subclass_is_never_served_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ONLINE_CLUSTERING_CACHE", str(tmp_path))

    def regret(point):
        class Mine(oc.adversaries.Adversary):
            box = oc.Box(0, 1)

            def __repr__(self):
                return "Mine()"

            def send(self, model):
                return point

        return oc.compare("ftl", Mine(), oc.KMeansLoss(1), horizon=5).summary().regret.item()

    assert [regret(0.2), regret(0.9)] == pytest.approx([0.04, 0.81])
