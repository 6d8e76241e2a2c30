"""The estimators among river's tools. CI also runs this file with the newest river."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import river
from river import evaluate, metrics, preprocessing
from sklearn.datasets import make_blobs

import online_clustering as oc

X, TRUTH = make_blobs(400, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
ROWS = [{"x": x, "y": y} for x, y in X.tolist()]
each_class = pytest.mark.parametrize("make", [oc.OnlineKMeans, oc.OnlineGaussianMixture])
RIVER = tuple(map(int, river.__version__.split(".")[:2]))


@each_class
def test_it_is_the_last_step_of_a_pipeline(make):
    pipeline = preprocessing.StandardScaler() | make(3, random_state=0)
    scaler, scaled = preprocessing.StandardScaler(), []
    for row in ROWS:
        pipeline.predict_one(row)
        pipeline.learn_one(row)
        scaler.learn_one(row)
        scaled.append(scaler.transform_one(row))
    whole = make(3, random_state=0).fit(frame := pd.DataFrame(scaled))
    assert pipeline[-1].score(frame) == whole.score(frame)
    assert pipeline.predict_one(row) == whole.predict(frame)[-1]


@each_class
def test_a_pipeline_can_be_cloned(make):
    pipeline = preprocessing.StandardScaler() | make(3, memory=50)
    pipeline.learn_one(ROWS[0])
    fresh = pipeline.clone({make.__name__: {"memory": 60}})[-1]
    assert (fresh.memory, fresh.centers) == (60, {})
    twin = pipeline.clone(include_attributes=True)
    twin.learn_one(ROWS[1])
    assert (pipeline[-1].n_samples_seen_, twin[-1].n_samples_seen_) == (1, 2)


@each_class
def test_progressive_validation_scores_it_against_the_classes(make):
    for model in make(3, random_state=0), preprocessing.MinMaxScaler() | make(3, random_state=0):
        pairs = list(zip(ROWS, TRUTH.tolist(), strict=True))
        for row in ROWS[:100]:
            model.learn_one(row)
        assert evaluate.progressive_val_score(pairs[100:], model, metrics.AdjustedRand()).get() == 1


@each_class
def test_silhouette_reads_the_centres(make):
    model, metric, distances = make(3, random_state=0), metrics.Silhouette(), []
    for row, x in zip(ROWS, X, strict=True):
        model.learn_one(row)
        metric.update(row, model.predict_one(row), model.centers)
        places = model.cluster_centers_ if make is oc.OnlineKMeans else model.means_
        distances.append(np.sort(np.linalg.norm(places - x, axis=1)))
    assert model.centers == {j: {"x": x, "y": y} for j, (x, y) in enumerate(places)}
    nearest, second, _ = np.sum(distances, axis=0)
    assert metric.get() == pytest.approx(nearest / second, rel=0.05)


@each_class
@pytest.mark.skipif(RIVER < (0, 27), reason="an old river's validation has no clustering metrics")
def test_progressive_validation_takes_silhouette(make):
    model, pairs = preprocessing.StandardScaler() | make(3), [(row, 0) for row in ROWS]
    assert 0 < evaluate.progressive_val_score(pairs, model, metrics.Silhouette()).get() < 0.25


def test_the_mixture_scores_one_row_as_it_does_many():
    model = oc.OnlineGaussianMixture(3, random_state=0)
    assert (model.score_one(ROWS[0]), model.predict_proba_one(ROWS[0])) == (0, {})
    model.fit(pd.DataFrame(ROWS))
    frame = pd.DataFrame([row := {"x": 6.0, "y": 0.0}])
    assert model.score_one(row) == -model.score(frame) > model.score_one(ROWS[0])
    assert model.predict_proba_one(row) == dict(enumerate(model.predict_proba(frame)[0]))


@pytest.mark.parametrize("limits", [{}, {"memory": 30}, {"half_life": 50}], ids=str)
def test_counts_are_the_faded_weights_of_the_clusters(limits):
    model = oc.OnlineKMeans(3, random_state=0, **limits).fit(X)
    weights = 0.5 ** (np.arange(len(X))[::-1] / limits.get("half_life", np.inf))
    assert model.counts_ == pytest.approx(np.bincount(model.labels_, weights))


def test_river_is_not_imported_but_may_come_later():
    script = """
import sys, online_clustering as oc
model = oc.OnlineKMeans(2)
assert not isinstance(model, int) and "river" not in sys.modules
from river import base, preprocessing
assert isinstance((preprocessing.StandardScaler() | model)[-1], base.Clusterer)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
