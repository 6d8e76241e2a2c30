"""The notebooks under papermill, and proof that nbval's checks can fail."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from support import run_cells

import online_clustering as oc
from online_clustering import notebook as oc_notebook
from online_clustering.app.parameters import coerce, defaults_of
from online_clustering.cli import main
from online_clustering.notebook import CHECKING, NOT_CHECKING, check_drawn

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
FIG8 = ROOT / "notebooks" / "fig8_staircase.ipynb"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_is_committed_whole_and_clean(path):
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    pictured = [c for c in code if any("image/png" in o.get("data", {}) for o in c.outputs)]
    assert pictured
    assert all(cell.metadata.mystnb.image.alt for cell in pictured)  # the site's captions
    assert not any(o.output_type == "error" or o.get("name") == "stderr" for o in outputs)
    (parameters,) = (cell for cell in code if "parameters" in cell.metadata.get("tags", []))
    assert code[code.index(parameters) + 1].source == "notebook.begin(globals())"
    assert set(notebook.metadata.quick) <= set(defaults_of(parameters.source))
    assert not re.search(r'[" ]/(home|root|tmp|Users|work)/', path.read_text("utf-8"))
    assert "*The paper* is" in notebook.cells[0].source


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_no_claim_can_be_switched_off_in_silence(path):
    """A guard prints its decision, nbval compares that, and the stored decision must be yes."""
    for cell in nbformat.read(path, 4).cells:
        for node in ast.walk(ast.parse(cell.source if cell.cell_type == "code" else "")):
            if isinstance(node, ast.If) and any(isinstance(n, ast.Assert) for n in ast.walk(node)):
                guard = ast.unparse(node.test)
                assert re.fullmatch(r"show_saved|verdict_applies|notebook\.checking\(.*\)", guard)
            if isinstance(node, ast.Assign) and ast.unparse(node).startswith("verdict_applies"):
                assert ast.unparse(node.value).startswith("notebook.checking(")
        if "notebook.checking" in cell.source:
            assert "nbval-ignore-output" not in cell.metadata.get("tags", [])
            assert CHECKING in "".join(output.get("text", "") for output in cell.outputs)
        if "parameters" in cell.metadata.get("tags", []):
            assert defaults_of(cell.source).get("show_saved", True)


@pytest.mark.parametrize("path", [p for p in NOTEBOOKS if "fig" in p.stem], ids=lambda p: p.stem)
def test_each_poster_figure_checks_what_it_draws(path):
    """In a statement that always runs, in a cell that nbval runs, and against some numbers."""
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    run = [cell for cell in cells if "nbval-skip" not in cell.metadata.get("tags", [])]
    lines = [line for cell in run for line in ast.parse(cell.source).body]
    always = [line for line in lines if not isinstance(line, ast.If | ast.FunctionDef | ast.Try)]
    calls = [node for line in always for node in ast.walk(line) if isinstance(node, ast.Call)]
    assert any(ast.unparse(call.func) == "notebook.check_drawn" and call.args[1:] for call in calls)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_runs_at_quick_settings(path):
    run_cells(nbformat.read(path, 4))
    assert plt.get_fignums() or path.stem == "explorer"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_its_tables_show_ordinary_numbers_without_a_power_of_ten(path):
    outputs = [o for cell in nbformat.read(path, 4).cells for o in cell.get("outputs", [])]
    tables = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert re.findall(r"<td>[\d.-]+e(?:\+0|-0[1-5])", tables) == []


def your_data(**parameters):
    return run_cells(nbformat.read(ROOT / "notebooks" / "your_data.ipynb", 4), **parameters)


def test_your_data_saves_what_it_shows_and_says_what_it_did(tmp_path, capsys):
    names = your_data(out=str(tmp_path), against="FTL", scale="standard")
    saved = pd.read_csv(tmp_path / "your_data.csv", index_col=0)
    assert saved.regret.tolist() == pytest.approx(names["counted"].summary().regret.tolist())
    assert set(saved.counted_from_round) == {3}
    said = capsys.readouterr().out
    assert "The baseline is ftl.\n" in said
    assert "Scaled each column to mean 0 and variance 1" in said


def test_your_data_takes_no_other_baseline_than_the_one_asked_for():
    assert your_data(learners="macqueen, minibatch")["paired"].index.tolist() == [
        "macqueen",
        "minibatch",
    ]
    with pytest.raises(oc.InputError, match=r"mixtures only.*another baseline"):
        your_data(learners="macqueen", against="stepwise-em")


@pytest.mark.filterwarnings("error::UserWarning")
def test_your_data_explains_its_dashes_and_takes_its_own_advice(capsys):
    cells = nbformat.read(ROOT / "notebooks" / "your_data.ipynb", 4).cells
    advice = defaults_of("\n".join(re.findall(r"`(\w+ = .*?)`", cells[-1].source)))
    names = your_data(**advice, seeds=3, learners="mine, minibatch", against="macqueen")
    assert set(advice) == {"order", "window"}
    assert "An exponent needs 1,000 rounds" in repr(names["counted"])
    assert re.findall(r"(\S+) has no interval", capsys.readouterr().out) == ["mine"]
    prose = "".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert [column for column in names["paired"] if f"`{column}`" not in prose] == []


def test_your_data_scores_clusters_only_where_there_are_classes(tmp_path):
    names = your_data(seeds=10)
    regret, agreement = (column for _, column in names["agreement"].items())
    iris = load_iris()
    expected = adjusted_rand_score(
        iris.target, KMeans(3, n_init=30, random_state=0).fit_predict(iris.data)
    )
    assert names["score"](names["best"]) == pytest.approx(expected)
    assert agreement[["ftl", "minibatch"]].tolist() == pytest.approx([expected] * 2, abs=0.03)
    assert 1.5 < regret["minibatch"] / regret["ftl"] < 2.5  # as the notebook says
    pd.DataFrame(iris.data[:40], columns=list("abcd")).to_csv(tmp_path / "my.csv")
    assert "agreement" not in your_data(data=str(tmp_path / "my.csv"), learners="ftl")
    (tmp_path / "my.csv").write_text("x;kind\n0,5;a\n;b\n9,5;b\n1,5;a\n8,5;b\n")
    options = {"classes": "kind", "drop_incomplete": True, "k": 2, "learners": "ftl"}
    scores = your_data(data=str(tmp_path / "my.csv"), **options)["agreement"]
    assert scores.loc["ftl", "adjusted Rand index"] == 1


def test_drift_shows_a_learner_that_beats_the_comparator():
    notebook = nbformat.read(ROOT / "notebooks" / "drift.ipynb", 4)
    ax = run_cells(notebook, period=3_000, horizon=1_000, window=1_000)["figure"].axes[0]
    ends = [line.get_ydata()[-1] for line in ax.lines]
    assert ax.get_ylim()[0] < min(ends) < 0 < max(ends) < ax.get_ylim()[1]


def test_links_work_in_the_copied_folder(tmp_path):
    assert main(["notebooks", str(tmp_path)]) == 0
    pages = [*tmp_path.glob("*.ipynb"), *tmp_path.rglob("*.md")]
    links = [
        (page.parent / (target or page.name), anchor)
        for page in pages
        for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8"))
    ]
    assert len(links) > len(pages) > len(NOTEBOOKS)
    for target, anchor in links:
        assert target.exists()
        if anchor:
            assert f'<div id="{anchor}"></div>\n\n#' in target.read_text("utf-8")


@pytest.mark.slow
def test_reproduce_takes_other_parameters(tmp_path, monkeypatch):
    scratch = tmp_path / "{scratch} \xe4"
    scratch.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    (foreign := tmp_path / "kernels" / "python3").mkdir(parents=True)
    (foreign / "kernel.json").write_text('{"argv": ["false"], "language": "python"}')
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setenv("MPLBACKEND", "Agg")
    arguments = "fig8 your_data -p horizon 5e2 -p drop_incomplete false -p seeds 2 -p learners ftl"
    data = tmp_path / "my.csv"
    pd.DataFrame(oc.streams.well_sep_gmm3().sample(600), columns=["x", "y"]).to_csv(data)
    paths = ["-p", "data", str(data), "--out", str(tmp_path)]
    assert main(["reproduce", *arguments.split(), *paths]) == 0
    executed = nbformat.read(tmp_path / "fig8_staircase.ipynb", 4)
    (added,) = (cell for cell in executed.cells if "injected-parameters" in cell.metadata.tags)
    assert defaults_of(added.source)["out"] == str(tmp_path)
    assert "image/png" in str(executed.cells)
    assert executed.metadata.papermill.parameters.out == str(tmp_path)
    assert pd.read_csv(tmp_path / "fig8.csv", index_col=0).measured["jumps"] == 2
    for name in "fig8.png", "fig8.pdf", "fig8_staircase.ipynb", "your_data.svg":
        assert (tmp_path / name).stat().st_size > 5000
    settings = oc.Result.load(tmp_path / "your_data" / "01 result").settings
    assert (settings["stream"], settings["horizon"]) == ("my.csv", 500)


def run_module(tmp_path, *arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    environment = os.environ | {"PYTHONIOENCODING": "utf-8", "JUPYTER_PREFER_ENV_PATH": "1"}
    options = {"capture_output": True, "encoding": "utf-8"}
    return subprocess.run(command, cwd=tmp_path, env=environment, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / 0", r"ZeroDivisionError.*see .*bad\.ipynb\.failed"),
        ("import os; os._exit(1)", "bad stopped: Kernel died"),
    ],
)
def test_a_notebook_that_fails_says_how(code, message, tmp_path, monkeypatch, capsys):
    notebook = nbformat.read(FIG8, 4)
    parameters = nbformat.v4.new_code_cell('out = ""', metadata={"tags": ["parameters"]})
    notebook.cells = [parameters, nbformat.v4.new_code_cell(code)]
    nbformat.write(notebook, tmp_path / "bad.ipynb")
    monkeypatch.setattr("online_clustering.app.reproduce.shipped", lambda _: tmp_path)
    assert main(["reproduce", "bad", "--out", str(tmp_path / "out")]) == 1
    assert re.search(message, capsys.readouterr().err)
    assert os.listdir(tmp_path / "out") == ["bad.ipynb.failed"] * (code == "1 / 0")


@pytest.mark.parametrize(
    ("value", "default", "coerced"),
    [(False, "", "no"), ([1, "y"], "", "1,y"), (None, "a", ""), (3, "", "3"), ("yes", False, True)],
)
def test_yaml_values_take_the_type_of_the_default(value, default, coerced):
    assert coerce("name", value, default) == coerced


def test_begin_coerces_what_papermill_added_and_nothing_else():
    parameters = "horizon = 10\nshow = True"
    begin = "notebook.begin(globals())"
    namespace = {"In": ["", parameters, "# Parameters\nhorizon = 1e2\n", begin], "horizon": 1e2}
    oc_notebook.begin(namespace)
    assert repr(namespace["horizon"]) == "100"
    oc_notebook.begin(by_hand := {"In": ["", "import os", parameters, begin], "horizon": 0.5})
    assert by_hand["horizon"] == 0.5
    with pytest.raises(oc.InputError, match="did you mean 'horizon'"):
        oc_notebook.begin({"In": [parameters, "# Parameters\nhorizn = 5\n", begin]})


@pytest.mark.slow
def test_your_data_takes_yaml(tmp_path):
    (tmp_path / "my.csv").write_text("0,1,2\n5,6,7\n9,3,8\n")
    values = "{data: my.csv, header: no, columns: [1, 2], loss: k-means, k: 2, seeds: 1, out: out,"
    values += " learners: [ftl, macqueen], scale: null}"
    source = ROOT / "notebooks" / "your_data.ipynb"
    run = run_module(tmp_path, "papermill", source, "out.ipynb", "-y", values)
    assert run.returncode == 0, run.stderr
    assert "3 rows, 2 columns (column 1, column 2)" in (tmp_path / "out.ipynb").read_text("utf-8")
    result = oc.Result.load(tmp_path / "out" / "your_data" / "01 result")
    assert (result.settings["loss"]["name"], len(result.learners)) == ("kmeans", 2)


@pytest.mark.slow
def test_plain_papermill_refuses_a_misspelt_parameter(tmp_path):
    run = run_module(tmp_path, "papermill", FIG8, "out.ipynb", "-p", "horizn", "50")
    assert run.returncode != 0
    assert "did you mean 'horizon'" in run.stderr


@pytest.mark.slow
def test_nbval_goes_red(tmp_path):
    fig7 = FIG8.with_name("fig7_counterexample.ipynb")
    faults = {
        "a_stored_number": (FIG8, "25.778", "25.878", "outputs differ"),
        "a_broken_learner": (FIG8, "{name: learner}", "{name: oc.FTRL()}", "AssertionError"),
        "another_default": (FIG8, "horizon = 10_000", "horizon = 500", NOT_CHECKING),
        "a_wrong_line": (fig7, "run.rounds, cost_a", "run.rounds, -50 * cost_a", "AssertionError"),
    }
    for name, (source, old, new, _) in faults.items():
        assert old in source.read_text("utf-8")
        (tmp_path / f"{name}.ipynb").write_text(
            source.read_text("utf-8").replace(old, new), "utf-8"
        )
    shutil.copy(ROOT / "conftest.py", tmp_path)
    run_module(tmp_path, "pytest", "--nbval", "--nbval-current-env", "--junitxml", "report.xml")
    cells = list(ElementTree.parse(tmp_path / "report.xml").iter("testcase"))
    for name, (*_, complaint) in faults.items():
        own = (cell for cell in cells if name in cell.get("classname"))
        assert complaint in "".join(text for cell in own for text in cell.itertext())


def test_a_line_that_is_not_the_results_median_is_caught():
    result = oc.compare("macqueen", "WellSepGMM3", oc.KMeansLoss(3), horizon=20, seeds=3)
    ax = oc.plot_regret(result, Figure().subplots())
    check_drawn(ax, result)
    ax.lines[0].set_ydata(result.curves("macqueen")[1].mean(axis=0))
    with pytest.raises(AssertionError):
        check_drawn(ax, result)
