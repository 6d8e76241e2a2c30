"""The estimators that commit 81557a6 pickled in mid-stream, and a result that it saved."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import online_clustering as oc

SAVED = Path(__file__).parents[1] / "saved"
FACTS = json.loads((SAVED / "estimators-4" / "facts.json").read_text())
POINTS = dict(np.load(SAVED / "estimators-2" / "points.npz"))


def unpickled(name):
    return pickle.loads(
        gzip.decompress((SAVED / "estimators-4" / f"{name}.pickle.gz").read_bytes())
    )


@pytest.mark.parametrize("name", FACTS)
def test_a_pickled_estimator_predicts_as_it_did_and_goes_on_learning(name):
    model, facts = unpickled(name), FACTS[name]
    points = POINTS[facts["data"]]
    assert model.n_samples_seen_ == facts["rows"]
    assert model.score(points) == pytest.approx(facts["score"])
    assert "".join(map(str, model.predict(points[:60]))) == facts["labels"]
    if "inertia" in facts:
        assert model.inertia_ == pytest.approx(facts["inertia"])
    else:
        assert np.asarray(model.variance_floor_).tolist() == facts["floor"]
    model = pickle.loads(pickle.dumps(model)).partial_fit(points[facts["rows"] :])
    assert model.n_samples_seen_ == len(points)
    if model.half_life and not model.memory:
        # These remember about ten rows, so their score on all rows varies widely with the seed.
        # The rows that they remember must be fitted about as well as by an unbroken pass.
        weights = 0.5 ** (np.arange(len(points))[::-1] / model.half_life)
        ours, unbroken = (
            np.average([each.score(x[None]) for x in points], weights=weights)
            for each in (model, clone(model).fit(points))
        )
        assert ours >= unbroken - 0.2 * abs(unbroken)
        return
    # The search draws at random, so a later one may end in a neighbouring optimum.
    assert model.score(points) >= facts["final_score"] - 0.05 * abs(facts["final_score"])


def test_an_estimator_that_learnt_from_dicts_keeps_their_keys():
    model = unpickled("dicts")
    labels = [model.predict_one({"a": a, "b": b}) for a, b in POINTS["plane"][:60]]
    expected = "110011001212112120212100110110022100121210120222101101221212"
    assert "".join(map(str, labels)) == expected


def test_a_result_with_a_users_learner_opens_and_takes_more_seeds():
    class Mean:
        def __init__(self):
            self.rows, self.scale = [], 1.0

        def predict(self):
            return [np.mean(self.rows, axis=0)]

        def update(self, x):
            self.rows.append(x)

    saved = oc.Result.load(SAVED / "result-81557a6")
    assert saved.summary().regret.tolist() == pytest.approx([88.8611, 129.818, 80.75], rel=1e-5)
    learners = {"ftl": "ftl", "mine": Mean, "wide": oc.WithRoom("macqueen", 3)}
    more = oc.compare(learners, [0, 1, 10, 11, 4, 5], oc.KMeansLoss(2), seeds=[2])
    assert saved.merge(more).settings["seeds"] == [0, 1, 2]
