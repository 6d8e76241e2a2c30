"""The nine figures follow their parameters."""

from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from support import run_cells

import online_clustering as oc
from online_clustering import notebook
from online_clustering.app.parameters import defaults_of

ROOT = Path(__file__).parents[1]
FIGURES = dict(enumerate(sorted((ROOT / "notebooks").glob("fig*.ipynb")), start=1))
AWKWARD = "_a$b^{$, 2.csv"  # matplotlib fails on this name if it reads it as maths.


def run(number, **parameters):
    return run_cells(nbformat.read(FIGURES[number], 4), **parameters)


def text_of(figure):
    figure.draw_without_rendering()
    return "\n".join(text.get_text() for text in figure.findobj(Text))


@pytest.fixture
def file(tmp_path):
    """A file of 150 rows, in three columns whose units are far from the named streams'."""
    points = oc.named("WellSepGMM3").sample(150) @ [[1, 0, 1], [0, 1, 1]]
    points += np.random.default_rng(0).normal(0, 0.1, points.shape)
    pd.DataFrame(1e-4 * points, columns=list("xyz")).to_csv(tmp_path / AWKWARD, index=False)
    return str(tmp_path / AWKWARD)


@pytest.mark.parametrize("number", range(1, 7))
def test_a_figure_plays_a_file_with_another_k_and_effort(number, file, tmp_path, capsys):
    names = run(number, data=file, k=2, effort=2.0, seeds=2, horizon=10_000, out=str(tmp_path))
    result = next(iter(names["results"].values()))
    settings = result.settings
    assert (settings["stream"], settings["horizon"], settings["order"]) == (AWKWARD, 150, "shuffle")
    assert (result.loss.k, settings["learners"]) == (2, {"FTL at effort 2": "FTL(effort=2.0)"})
    assert np.max(getattr(result.loss, "variance_floor", 0)) < 1e-10  # It has the file's units.
    shown, said = text_of(names["figure"]), capsys.readouterr().out
    assert all(part in shown for part in ["FTL at effort 2", "k = 2", AWKWARD])
    assert notebook.NOT_CHECKING in said
    assert "has only 150 points" in said
    assert (tmp_path / f"fig{number}.png").exists()


@pytest.mark.parametrize(("number", "half"), [(3, 4.5), (4, 6.5)])
def test_the_count_of_parameters_follows_k_and_the_columns(number, half, file):
    assert run(number, data=file, k=2)["table"]["parameters / 2"].item() == half


def test_the_predicted_line_follows_the_data_and_k():
    names = run(1, data="WellSepGMM4", k=4, seeds=1, sample=20_000)
    (t, y), slope = names["right"].lines[-1].get_data(), names["table"].predicted.item()
    assert np.diff(y) / np.diff(np.log(t)) == pytest.approx(slope)
    assert slope == pytest.approx(oc.predicted_slope("WellSepGMM4", oc.KMeansLoss(4)), rel=0.1)


@pytest.mark.parametrize(("k", "lines"), [(3, 2), (4, 1)])
def test_the_paper_is_quoted_only_for_its_own_game(k, lines):
    names = run(2, data="illsepgmm3", k=k)
    assert len(names["figure"].axes[0].lines) == lines
    assert names["table"]["quoted regret"].notna().item() == (k == 3)


@pytest.mark.parametrize("number", [7, 8])
def test_predictions_follow_delta(number, capsys):
    names = run(number, delta=0.4, horizon=1_200)
    columns = names["table"].to_numpy(float).T
    assert columns[0] == pytest.approx(columns[1], rel=0.03)
    assert "= 0.4" in text_of(names["figure"])
    assert notebook.NOT_CHECKING in capsys.readouterr().out


def test_figure_9_follows_delta_k_and_the_leader():
    names = run(9, delta=0.3, k=3, leader="hedged-leaders", horizon=60, refit_horizon=12)
    aimed = names["results"]["aimed at the mixture"]
    assert (aimed.settings["stream"], aimed.loss.k) == ("counterexample (delta 0.3)", 3)
    assert aimed.learners == ["hedged-leaders"]
    assert names["recorded"].min() == -0.3


@pytest.mark.parametrize(("number", "given"), [(3, {"data": "WellSepGMM3", "seeds": 1}), (8, {})])
def test_scikit_learn_can_be_the_leader(number, given):
    names = run(number, leader="refit-ftl", effort=0.1, horizon=25, **given)
    assert names["learner"] == oc.RefitFTL(n_init=1)
    assert "refit-ftl at effort 0.1" in text_of(names["figure"])


@pytest.mark.parametrize(
    ("number", "given", "message"),
    [
        (1, {"leader": "stepwise-em"}, "applies to mixtures only"),
        (5, {"leader": "macqueen"}, "applies to k-means only"),
        (7, {"leader": "flt"}, "unknown leader 'flt'"),
        (8, {"leader": "macqueen", "effort": 3.0}, "macqueen has no effort"),
        (8, {"effort": 0.0}, "effort must be"),
        (9, {"delta": 1.0}, "delta must be"),
        (2, {"data": "three-point"}, "is an adversary"),
        (3, {"data": "minst"}, "did you mean 'mnist'"),
        (6, {"data": "missing.csv"}, "missing.csv"),
    ],
)
def test_a_choice_that_cannot_be_played_is_refused(number, given, message):
    with pytest.raises(oc.InputError, match=message):
        run(number, **given)


@pytest.mark.parametrize("path", FIGURES.values(), ids=lambda path: path.stem)
def test_asserts_and_saving_are_in_the_last_cell_alone(path):
    *cells, last = (cell.source for cell in nbformat.read(path, 4).cells)
    for word in "assert ", "notebook.check_drawn", "notebook.save(":
        assert word in last
        assert not any(word in source for source in cells)


def test_the_list_has_every_notebook_and_says_which_figures_take_a_parameter():
    page = (ROOT / "notebooks" / "README.md").read_text("utf-8")
    assert [p.name for p in (ROOT / "notebooks").glob("*.ipynb") if f"({p.name})" not in page] == []
    offered = {
        number: defaults_of(cell.source)
        for number, path in FIGURES.items()
        for cell in nbformat.read(path, 4).cells
        if "parameters" in cell.metadata.get("tags", [])
    }
    for name in "data", "leader", "effort", "k", "delta":
        figures = ", ".join(str(number) for number in FIGURES if name in offered[number])
        assert f"| `{name}` | {'All' if figures.count(',') == 8 else figures} |" in page
