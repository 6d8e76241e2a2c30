"""Every name, argument and flag that commit 862d3a6 offered, and what it saved.

They hold what the manual promises: names, arguments, exact values and saved files. They use public
names alone, and pin no result of a random search.
"""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from support import assert_fits_all_of

import online_clustering as oc
from online_clustering import notebook
from online_clustering.cli import main

SAVED = Path(__file__).parents[1] / "saved"
FACTS = json.loads((SAVED / "estimators-1" / "facts.json").read_text())
X = np.loadtxt(SAVED / "estimators-1" / "points.csv", delimiter=",")
LINE, KMEANS = [0, 1, 10, 11], oc.KMeansLoss(k=2)
MIXTURE = oc.MixtureLoss(k=2, covariance="spherical", variance_floor=0.01)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def scheduler():
    from distributed import LocalCluster

    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=quiet
    ) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("name", FACTS)
def test_a_pickled_estimator_predicts_as_it_did_and_goes_on_learning(name):
    model = pickle.loads((SAVED / "estimators-1" / f"{name}.pickle").read_bytes())
    facts = FACTS[name]
    assert model.n_samples_seen_ == facts["rows"]
    assert model.score(X) == pytest.approx(facts["score"])
    assert "".join(map(str, model.predict(X[:60]))) == facts["labels"]
    model = pickle.loads(pickle.dumps(model)).partial_fit(X[facts["rows"] :])
    assert model.n_samples_seen_ == len(X)
    assert_fits_all_of(X, model)


def test_a_saved_result_opens_whole():
    old = oc.Result.load(folder=SAVED / "format-1")
    manifest = json.loads((SAVED / "format-1" / "manifest.json").read_text())
    assert old.settings.items() >= manifest["settings"].items()
    assert old.learners == ["FTL", "=macqueen"]
    frame = old.to_frame(own_loss=True)
    for name in "regret.csv", "own_loss.csv":
        table = pd.read_csv(SAVED / "format-1" / name, dtype=object).drop(columns="learner")
        assert np.array_equal(frame[table.columns], table.map(float))
    assert len(oc.plot_regret(old).lines) == 2
    assert all("FTL" in text for text in (old.to_latex(), old._repr_html_(), repr(old)))
    assert oc.Result.load(old.save("again")) == old


def test_measuring(scheduler):
    options = {"horizon": 4, "seeds": [0], "order": "given", "cache": False, "skip_unfit": True}
    result = oc.compare(learners={"a": "ftl"}, data=LINE, loss=KMEANS, jobs=1, **options)
    assert result.to_frame().regret.tolist() == [0, 1, 81.5, 82]
    assert oc.compare({"a": "ftl"}, LINE, KMEANS, scheduler=scheduler, **options) == result
    swept = oc.sweep(
        learners={"a": "ftl"},
        games={"game": {"data": LINE}},
        jobs=-1,
        scheduler=scheduler,
        loss=KMEANS,
        **options,
    )
    assert isinstance(swept, dict)
    assert swept == {"game": result}
    run = {"learner": "ftl", "data": LINE, "loss": KMEANS, "horizon": 3, "seed": 1}
    assert oc.play(**run).tolist() == [0, 1, 81]
    recording = oc.record(**run, rounds=[2])
    assert isinstance(recording, oc.Recording)
    assert recording.points.ravel().tolist() == LINE[:3]
    assert (recording.losses.tolist(), recording.rounds.tolist()) == ([0, 1, 81], [2])
    assert sorted(recording.models[0].centres.ravel()) == [0, 1]
    assert oc.best_fit(data=LINE, loss=KMEANS, seed=1).loss(LINE).sum() == 1
    assert issubclass(oc.InputError, ValueError)


def test_every_kind_of_data():
    Path("line.csv").write_text("x\n0\n1\n10\n11\n")
    kinds = np.array(LINE), pd.DataFrame({"x": LINE}), "line.csv", Path("line.csv"), oc.read(LINE)
    assert [oc.play("ftl", data, KMEANS).sum() for data in kinds] == [83] * 5
    shuffled = oc.compare(["ftl"], X[:20], KMEANS, order="shuffle", seeds=2)
    assert shuffled.to_frame().groupby("seed").regret.last().nunique() == 2


def test_reading_and_the_run_command(scheduler):
    Path("a.csv").write_text("größe;y;z\n0,5;1;a\n;2;b\n2,5;3;c\n4,5;7;d\n", "cp1252")
    table = oc.read(
        source="a.csv",
        columns=["größe", 2],
        scale="range",
        drop_incomplete=True,
        separator=";",
        decimal=",",
        header=True,
        encoding="cp1252",
    )
    assert isinstance(table, oc.Table)
    assert table.points[:, 0].tolist() == [0, 0.5, 1]
    assert (table.columns, table.name, list(table.left_out)) == (("größe", "y"), "a.csv", ["z"])
    assert "dropped 1" in table.warnings[0]
    flags = "--k 2 --learner ftl --learner ftrl --loss diagonal --variance-floor 0.1 --horizon 3"
    flags += f" --seeds 2 --order shuffle --jobs 1 --scheduler {scheduler} --no-cache --out out"
    flags += " --columns 1,y --scale standard --drop-incomplete --separator ; --decimal ,"
    assert main(["run", "a.csv", *flags.split(), "--header", "--encoding", "cp1252"]) == 0
    assert oc.Result.load("out").learners == ["ftl", "ftrl"]
    Path("b.csv").write_text("0\n1\n10\n11\n")
    for loss in "kmeans", "spherical":
        assert main(["run", "b.csv", "--no-header", "--order", "given", "--loss", loss]) == 0
    assert oc.Result.load("results/b").settings["loss"]["k"] == 3
    assert main(["run", "absent.csv"]) == 2


def test_the_other_commands():
    arguments = ["reproduce", "fig8", "--quick", "-p", "k", "2", "--no-cache", "--out", "out"]
    subprocess.run([sys.executable, "-m", "online_clustering", *arguments], check=True)
    assert all(Path(f"out/fig8.{suffix}").exists() for suffix in ("png", "pdf", "svg", "csv"))
    assert main(["notebooks", "mine"]) == 0
    assert Path("mine/start_here.ipynb").exists()


def test_the_environment_variables(monkeypatch):
    monkeypatch.setenv("ONLINE_CLUSTERING_PROGRESS", "off")
    monkeypatch.setenv("ONLINE_CLUSTERING_CACHE", "kept")
    oc.compare("ftl", LINE, KMEANS)
    assert list(Path("kept").iterdir())
    monkeypatch.setenv("ONLINE_CLUSTERING_MNIST", "nowhere")
    for make in lambda: oc.streams.mnist_70k(order="given"), lambda: oc.named("mnist-70k"):
        with pytest.raises(oc.InputError, match="nowhere"):
            make()


def test_streams():
    streams = {
        "WellSepGMM3": oc.streams.well_sep_gmm3(),
        "IllSepGMM3": oc.streams.ill_sep_gmm3(),
        "WellSepGMM4": oc.streams.well_sep_gmm4(),
        "mnist": oc.streams.mnist(order="shuffle"),
    }
    for name, stream in streams.items():
        assert isinstance(stream, oc.streams.Stream)
        assert (stream.name, stream.box.upper[0]) == (name, 1)
        assert (stream.k, stream.variance_floor) == ((10, 1e-2) if name == "mnist" else (3, 1e-3))
        assert np.array_equal(stream.sample(horizon=5, seed=1), oc.named(name=name).sample(5, 1))
    assert np.array_equal(streams["WellSepGMM3"].sample(400).round(4), X)
    assert {oc.streams.mnist(o).sample(2).shape for o in ("given", "sorted")} == {(2, 784)}


def test_adversaries():
    adversaries = {
        "counterexample": oc.adversaries.counterexample(),
        "three-point": oc.adversaries.three_point(),
        "grid-41": oc.adversaries.grid(side=41, d=1),
        "grid-5x5": oc.adversaries.grid(5, d=2),
    }
    assert [adversary.k for adversary in adversaries.values()] == [2, 2, 5, 3]
    for name, adversary in adversaries.items():
        by_name, given = (oc.play("ftl", data, KMEANS, horizon=9) for data in (name, adversary))
        assert np.array_equal(by_name, given)
    worst = oc.adversaries.worst_of(points=[0, 3], name="two")
    assert (worst.name, worst.send(oc.Centres([[1]])).tolist()) == ("two", [3])

    class Plain:
        box = (0, 1)

        def send(self, model):
            return 1 if isinstance(model, oc.Box) else 0

    class Random:
        box = oc.Box(lower=0, upper=1)

        def send(self, model, rng):
            return rng.random()

    assert oc.record("ftl", Plain(), MIXTURE, horizon=3).points.ravel().tolist() == [1, 1, 0]
    assert len(np.unique(oc.record("ftl", Random(), KMEANS, horizon=3).points)) == 3


def test_learners():
    from river import cluster
    from sklearn.cluster import MiniBatchKMeans

    oracle = {"n_init": 1, "init": "random", "max_iter": 9, "tol": 0.1, "warm_start": True}
    for_both = ["ftl", "ftrl", "ftpl", "hedged-leaders", oc.FTL(), oc.HedgedLeaders()]
    for_both += [oc.FTRL(strength=2), oc.FTPL(size=4)]
    for_both += [oc.RefitFTL(**oracle, refit_growth=0.5, reg_covar=0.1)]
    for_kmeans = ["mwua-ftl", "grid-mwua", "macqueen", "minibatch", "river", oc.MWUAFTL()]
    for_kmeans += [oc.GridMWUA(), oc.MacQueen(), oc.MiniBatch(batch_size=4), oc.River()]
    for_kmeans += [oc.FromSklearn(estimator=MiniBatchKMeans(2), batch_size=2), MiniBatchKMeans(2)]
    for_kmeans += [oc.FromRiver(model=cluster.KMeans(2)), cluster.KMeans(2)]
    for learners, loss in (for_both, MIXTURE), (for_both + for_kmeans, KMEANS):
        summary = oc.compare(dict(enumerate(learners)), X[:30], loss).summary()
        assert np.isfinite(summary.regret).tolist() == [True] * len(learners)


def test_a_users_learner_and_the_models():
    class Fixed:
        def __init__(self, model=None):
            self.model = model

        def predict(self):
            return self.model

        def update(self, x):
            pass

    class Starting:
        def start(self, game, rng):
            assert isinstance(game, oc.Game)
            assert (game.loss, game.box.upper, game.horizon) == (KMEANS, 11, 4)
            return Fixed(np.full((game.k, game.d), 10))

    centres = oc.Centres(centres=[[10]])
    lottery = oc.Lottery(models=[centres, centres], probabilities=[0.5, 0.5])
    for learner in (
        Fixed(centres),
        Fixed(lottery),
        Starting(),
        lambda k, d, rng, game: Fixed([[10]]),
    ):
        assert oc.play(learner, LINE, KMEANS).tolist() == [0, 1, 0, 1]
    assert oc.play(Fixed, LINE, KMEANS).tolist() == [0, 1, 100, 121]
    assert (len(lottery.models), lottery.probabilities.sum(), lottery.loss(X=[9])) == (2, 1, 1)
    for variances in [1], [[1]]:
        mixture = oc.Mixture(weights=[1], means=[[10]], variances=variances)
        assert (mixture.weights, mixture.means, mixture.variances) == (1, 10, 1)
        assert oc.play(Fixed(mixture), LINE, MIXTURE)[2] == pytest.approx(np.log(2 * np.pi) / 2)
    game = oc.Game(loss=MIXTURE, box=oc.Box(0, 1), horizon=5)
    player = oc.FTL().start(game, np.random.default_rng(0))
    player.update(np.ones(1))
    assert player.predict().variances.min() == game.loss.variance_floor == 0.01


def test_estimators():
    kmeans = oc.OnlineKMeans(n_clusters=3, random_state=0)
    mixture = oc.OnlineGaussianMixture(
        n_components=3, covariance_type="diag", variance_floor=1e-3, random_state=0
    )
    for model in kmeans, mixture:
        assert np.array_equal(model.fit_predict(X), model.fit(X[:9]).partial_fit(X[9:]).predict(X))
        assert model.n_samples_seen_ == len(X)
    assert kmeans.score(X) == pytest.approx(-kmeans.inertia_)
    assert np.array_equal(kmeans.transform(X[9:]).argmin(1), kmeans.labels_)
    assert mixture.score(X) == pytest.approx(mixture.score_samples(X).mean())
    assert mixture.predict_proba(X).mean(0) == pytest.approx(mixture.weights_, abs=0.01)
    assert kmeans.cluster_centers_.shape == mixture.means_.shape == (3, 2)
    assert mixture.covariances_ * mixture.precisions_ == pytest.approx(1)


def test_results_and_figures():
    result = oc.compare(["ftl", "macqueen"], X, MIXTURE, skip_unfit=True)
    assert (result.learners, list(result.skipped), result.exact) == (["ftl"], ["macqueen"], False)
    columns = ["regret", "low", "high", "slope", "exponent", "opening_rounds"]
    assert list(result.summary(timing=False))[:6] == columns
    assert (result.summary(timing=True) / 2).microseconds["ftl"] > 0
    assert list(result.growth(start=10)) == ["slope", "exponent"]
    assert list(result.bands()) == ["learner", "t", "low", "median", "high"]
    assert result.thinned().to_frame().t.iloc[-1] == result.settings["horizon"] == 400
    assert r"\toprule" in result.to_latex()
    _, (left, right) = plt.subplots(1, 2)
    options = {"learners": ["ftl"], "xscale": "linear", "yscale": "log", "legend": False}
    assert oc.plot_regret(results={"label": result}, ax=left, **options) is left
    assert oc.plot_model(model=oc.Centres(X[:2]), points=X, ax=right) is right
    explorer = oc.explore(streams={"mine": X}, learners={"mine": oc.FTL()}, k=2, horizon=20)
    assert "image/png" in explorer._repr_mimebundle_()

    notebook.begin(namespace={})
    notebook.save(
        out="out", name="a", figure=left.figure, table=result.summary(), results={"b": result}
    )
    assert oc.Result.load("out/a/01 b") == result
    assert all(Path(f"out/a.{suffix}").exists() for suffix in ("png", "pdf", "svg", "csv"))
    assert result.save(folder="out/c") == Path("out/c")


def test_shipped_data():
    assert notebook.published().mnist[9999] == 6.36
    for name in "disagreement", "long_run", "tournament", "variance_floor":
        assert {type(result) for result in notebook.saved(name=name).values()} == {oc.Result}
        assert len(notebook.saved_table(name=name))
