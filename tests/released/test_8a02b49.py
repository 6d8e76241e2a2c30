"""Every name, argument and flag that commit 8a02b49 added, and what it saved.

They hold what the manual promises: names, arguments, exact values and saved files. They use public
names alone, and pin no result of a random search.
"""

import gzip
import io
import json
import pickle
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import assert_fits_all_of

import online_clustering as oc
from online_clustering import notebook
from online_clustering.cli import main

SAVED = Path(__file__).parents[1] / "saved"
FACTS = json.loads((SAVED / "estimators-2" / "facts.json").read_text())
POINTS = dict(np.load(SAVED / "estimators-2" / "points.npz"))
X, LINE, KMEANS = POINTS["plane"], [0, 1, 10, 11], oc.KMeansLoss(k=2)
FULL = oc.MixtureLoss(k=2, covariance="full", variance_floor=0.01)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def result():
    return oc.compare(["ftl", "macqueen"], "WellSepGMM3", KMEANS, horizon=1000, seeds=3)


@pytest.mark.parametrize("name", FACTS)
def test_a_pickled_estimator_predicts_as_it_did_and_goes_on_learning(name):
    saved = gzip.decompress((SAVED / "estimators-2" / f"{name}.pickle.gz").read_bytes())
    model, facts = pickle.loads(saved), FACTS[name]
    points = POINTS[facts["data"]]
    assert model.n_samples_seen_ == facts["rows"]
    assert model.score(points) == pytest.approx(facts["score"])
    assert "".join(map(str, model.predict(points[:60]))) == facts["labels"]
    assert model.get_params()["random_state"] == 0
    model = pickle.loads(pickle.dumps(model)).partial_fit(points[facts["rows"] :])
    assert model.n_samples_seen_ == len(points)
    assert_fits_all_of(points, model)


def test_a_saved_study_opens_whole():
    study = oc.Study.load(folder=SAVED / "study-1")
    assert list(study) == ["first", 2, 0.5]
    summary = study.summary()
    assert summary["first"].dropna().tolist() == pytest.approx([1.26575552, 1.67660343])
    assert summary[2].dropna().tolist() == pytest.approx([1.46294920, 1.50504906])
    assert summary[0.5].dropna().tolist() == pytest.approx([23.44248907, 17.71788957])
    for place, result in zip(sorted(SAVED.glob("study-1/0*")), study.values(), strict=True):
        settings = json.loads((place / "manifest.json").read_text())["settings"]
        assert result.learners == list(settings.pop("learners"))
        assert result.settings.items() >= settings.items()
    assert study[0.5].loss == FULL
    assert oc.Study.load(study.save(folder="again")) == study
    earlier = oc.Study.load(SAVED / "study-1" / "study-1.json")
    assert earlier.summary().to_dict() == {"first": {"ftl": pytest.approx(1.33339510)}}


def test_measuring():
    options = {"window": 2, "rounds": [3], "effort": 2}
    result = oc.compare("ftl", LINE, oc.KMeansLoss(1), **options)
    assert result.to_frame().best_loss.iloc[-1] == 1
    assert oc.sweep("ftl", {1: {"data": LINE, **options}}, loss=oc.KMeansLoss(1)) == {1: result}
    played = oc.play("ftl", X[:9], KMEANS, order="shuffle")
    assert np.array_equal(played, oc.record("ftl", X[:9], KMEANS, order="shuffle").losses)
    assert oc.best_fit(LINE, KMEANS, effort=2).loss(LINE).sum() == 1
    for data in sparse.csr_matrix(np.c_[LINE]), io.StringIO("x\n0\n1\n10\n11\n"):
        assert oc.play("ftl", data, KMEANS).sum() == 83
    assert oc.read(LINE).points.shape == (4, 1)


def test_streams_and_adversaries():
    sources = {
        "digits": oc.streams.digits(),
        "drift": oc.streams.drift(period=30_000),
        "mnist-drift": oc.streams.mnist_drift(),
        "grid-501": oc.adversaries.grid(side=501, d=1, k=2),
        "grid-21x21": oc.adversaries.grid(21, d=2, k=6),
        "ballast": oc.adversaries.ballast(),
        "circle": oc.adversaries.circle(),
    }
    assert [source.k for source in sources.values()] == [10, 3, 10, 2, 6, 3, 3]
    for name, source in sources.items():
        by_name, given = (oc.play("macqueen", each, KMEANS, horizon=9) for each in (name, source))
        assert np.array_equal(by_name, given)

    class Own(oc.Stream):
        box, name, k, variance_floor, max_horizon = oc.Box(0, 11), "own", 2, 0.1, 4

        def draw(self, horizon, rng):
            return LINE[:horizon]

    class Drawing:
        box, draw = (0, 11), Own.draw

    class Sampling:
        box = (0, 11)

        def sample(self, horizon, seed):
            return LINE[:horizon]

    for stream in Own(), Own, Drawing(), Sampling():
        assert oc.play("ftl", stream, KMEANS, horizon=4).sum() == 83
    assert sorted(oc.record("ftl", Own(), KMEANS, order="shuffle").points.ravel()) == LINE


def test_learners():
    from river.cluster import DBSTREAM
    from sklearn.cluster import Birch

    on_a_line = ["line-hedge", oc.LineHedge(), oc.MacQueen(step=0.5)]
    on_a_line += [oc.FromSklearn(Birch(n_clusters=2), merge=True)]
    on_a_line += [oc.FromRiver(DBSTREAM(), merge=True)]
    mixtures = ["ftl", "ftrl", "ftpl", "hedged-leaders", oc.RefitFTL(n_init=1, refit_growth=0.5)]
    mixtures += ["stepwise-em", oc.StepwiseEM(decay=0.7, step=0.1)]
    for learners, data, loss in (on_a_line, 20 * X[:30, 0], KMEANS), (mixtures, X[:30], FULL):
        summary = oc.compare(dict(enumerate(learners)), data, loss).summary()
        assert np.isfinite(summary.regret).tolist() == [True] * len(learners)
    full = oc.Mixture([1], [[0, 0]], [[[1, 0], [0, 1]]])
    assert full.loss([[0, 0]]) == pytest.approx(np.log(2 * np.pi))
    model = oc.OnlineGaussianMixture(2, covariance_type="full").fit(X)
    assert model.covariances_.shape == model.precisions_.shape == (2, 2, 2)


def test_every_run_starts_afresh():
    start = np.zeros((1, 1))

    class Mean:
        counts = np.zeros(1)

        def __init__(self, centre=start):
            self.centre = centre

        def predict(self):
            return self.centre

        def update(self, x):
            self.counts += 1
            self.centre += (x - self.centre) / self.counts

    def refusing(game):
        raise oc.InputError("not this game")

    learners = {"class": Mean, "closure": lambda: Mean(start), "instance": Mean(), "no": refusing}
    result = oc.compare(learners, [2, 0, 4], oc.KMeansLoss(1), seeds=2, skip_unfit=True)
    assert result.to_frame().query("t == 3").regret.tolist() == [9] * 6
    assert list(result.skipped) == ["no"]
    assert (start.item(), Mean.counts.item()) == (0, 0)


def test_results(result):
    assert list(result.against(baseline="ftl"))[:5] == ["difference", "low", "high", "wins", "p"]
    growth = result.growth(start=100, intervals=True)
    assert {"slope_low", "slope_high", "exponent_low", "exponent_high"} <= set(growth)
    t, excess = result.curves(learner="macqueen", against="ftl")
    assert excess.shape == (3, len(t))
    assert result.after_opening().curves("ftl")[1][:, 0].tolist() == [0, 0, 0]
    assert result.loss == KMEANS
    assert r"\toprule" in result.to_latex(precision=2, maths=True)
    parts = (oc.compare("ftl", "WellSepGMM3", KMEANS, horizon=9, seeds=[s]) for s in (0, 1))
    assert next(parts).merge(other=next(parts)).settings["seeds"] == [0, 1]
    options = {"against": "ftl", "per_round": True, "maths": True}
    assert oc.plot_regret(result, **options).lines
    named = pd.DataFrame(X, columns=["a", "b"])
    assert oc.plot_model(oc.Centres(X[:2]), named).get_xlabel() == "a"


def test_studies(result):
    study = oc.Study({"game": result})
    assert study.summary(statistic="mean").shape == study.best(statistic="mean").shape == (2, 1)
    assert r"\toprule" in study.to_latex(precision=2, statistic="mean", maths=True)
    assert study.plot(columns=1, xscale="linear").axes[0].get_title() == "game"
    assert study.after_opening() == {"game": result.after_opening()}
    assert "game" in repr(study)
    assert "game" in study._repr_html_()


def test_the_run_command():
    flags = "--loss full --horizon 30 --learner stepwise-em --against ftl --window 10 --effort 2"
    assert main(["run", "drift", *flags.split(), "--out", "out"]) == 0
    assert oc.Result.load("out").settings["window"] == 10


def test_what_notebooks_share(result):
    assert "ftl" in notebook.names(kind="learners")
    assert "drift" in notebook.names("streams")
    assert "circle" in notebook.names("adversaries")
    t = np.arange(100, 10_000, 100)
    assert notebook.exponent(curve=pd.Series(np.sqrt(t), t)) == pytest.approx(0.5, abs=1e-3)
    interval = notebook.mean_and_interval(samples=pd.DataFrame({"a": [1, 2, 3]}))
    assert interval.loc["a"].tolist() == pytest.approx([2, -0.4841, 4.4841], abs=1e-4)
    assert notebook.checking(applies=True)
    notebook.check_drawn(oc.plot_regret(result), result)
    results = notebook.saved("fig3")
    assert notebook.growth_table(results=results).slope.min() > 0
    assert "leader's lag" in notebook.floor_table(results=results)
    assert len(notebook.gain_panels(results=results, title="a", slope=5.5).axes) == 2
    leaders = dict.fromkeys(results, oc.Centres(X[:2]))
    assert notebook.floor_panels(results=results, leaders=leaders, title="a").axes
    for name in "drift", "fig1", "fig4", "fig5", "fig6", "full_covariance", "hedging":
        assert len(notebook.saved(name))
    for name in "fig2", "fig7", "fig8", "fig9", "growth", "regularized_leader":
        assert len(notebook.saved_table(name))
