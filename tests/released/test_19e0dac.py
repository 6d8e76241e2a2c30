"""The estimators that commit 19e0dac pickled in mid-stream."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

SAVED = Path(__file__).parents[1] / "saved"
FACTS = json.loads((SAVED / "estimators-3" / "facts.json").read_text())
POINTS = dict(np.load(SAVED / "estimators-2" / "points.npz"))


@pytest.mark.parametrize("name", FACTS)
def test_a_pickled_estimator_predicts_as_it_did_and_goes_on_learning(name):
    saved = gzip.decompress((SAVED / "estimators-3" / f"{name}.pickle.gz").read_bytes())
    model, facts = pickle.loads(saved), FACTS[name]
    points = POINTS[facts["data"]]
    assert model.n_samples_seen_ == facts["rows"]
    assert model.score(points) == pytest.approx(facts["score"])
    assert "".join(map(str, model.predict(points[:60]))) == facts["labels"]
    if "inertia" in facts:
        assert model.inertia_ == pytest.approx(facts["inertia"])
    model = pickle.loads(pickle.dumps(model)).partial_fit(points[facts["rows"] :])
    assert model.n_samples_seen_ == len(points)
    # The search draws at random, so a later one may end in a neighbouring optimum.
    assert model.score(points) >= facts["final_score"] - 0.05 * abs(facts["final_score"])
