"""Many games in one table."""

import json
import re
import shutil
import subprocess

import nbclient
import nbformat
import numpy as np
import pytest
from support import made_up

import online_clustering as oc


@pytest.fixture
def study():
    luck, noise = np.array([0.0, 50, 100, 150]), np.array([1, -1, 2, -1])
    first = {"$a_1$": luck + 1000, "tied <b>": luck + 1001 + noise, "[worse]": luck + 1009 + noise}
    return oc.Study({"one/two: 5%": made_up(first), 7: made_up({"$a_1$": [1], "~x^": [2]})})


def test_a_study_marks_the_best_and_those_not_told_apart(study):
    assert study.summary().iloc[:, 0].tolist()[:3] == [1075, 1076.5, 1084.5]
    assert study.best().to_numpy().tolist() == [[1, 0], [1, 0], [0, 0], [0, 0]]
    latex = study.to_latex(precision=4)
    assert r"\$a\_1\$ & \textbf{\boldmath$1075$} & $1.000$" in latex
    assert "{[}worse] & $1084$ & --" in latex
    assert r"one/two: 5\%" in latex
    assert "\n$a_1$ & " in study.to_latex(maths=True)
    assert "tied &lt;b&gt;" in study._repr_html_()
    assert study._repr_html_().count("<b>") == repr(study).count("*") == 2


@pytest.mark.parametrize("seeds", [3, 5, 10, 60])
def test_a_learner_that_loses_in_every_seed_is_never_best(seeds):
    base = np.arange(seeds) ** 2.0
    wide = base + np.r_[1e4, np.ones(seeds - 1)]
    result = made_up({"base": base, "twin": base * (1 + 1e-13), "wide": wide})
    assert result.against("base").low["wide"] < 0  # so Student's test could not tell
    assert oc.Study(a=result).best().a.tolist() == [True, True, False]


def test_the_best_follow_the_ranks_of_the_paired_differences():
    base = 100.0 * np.arange(10)
    mostly = base + np.r_[-1, 2:10, 1e4]
    mixed = base + np.r_[-9, -8, 1:8, 10]
    result = made_up({"base": base, "mostly": mostly, "mixed": mixed, "behind": mixed + 0.1})
    assert oc.Study(a=result).best().a.tolist() == [True, False, True, False]


@pytest.mark.filterwarnings("ignore:No interval")
def test_a_study_stacks_the_tables_of_its_results(study):
    first, second = study.values()
    study["k", 2] = first
    assert study.against("[worse]").loc["one/two: 5%"].equals(first.against("[worse]"))
    assert study.against("[worse]").index.unique("game").tolist() == ["one/two: 5%", ("k", 2)]
    frame = study.to_frame(own_loss=True)
    part = frame[frame.pop("game") == 7].reset_index(drop=True)
    assert part.equals(second.to_frame(own_loss=True))
    with pytest.raises(oc.InputError, match="in no game did 'nobody' play"):
        study.against("nobody")


def test_ordinary_numbers_have_no_power_of_ten():
    result = made_up({"large": [23_456_789], "small": [0.00005]})
    for text in repr(result), result._repr_html_(), repr(oc.Study(a=result)), result.to_latex():
        assert re.search(r"23\D+4\d\d\D+\d00\b", text)
        assert "0.00005" in text
    assert "1.000e+30" in repr(oc.Study(a=made_up({"huge": [1e30]})))


@pytest.mark.slow
def test_a_notebook_shows_a_studys_figure_once():
    setup = "import matplotlib.pyplot as plt, online_clustering as oc\n"
    setup += "study = oc.Study(a=oc.compare('macqueen', [0, 1], oc.KMeansLoss(1)))"
    cells = setup, "study.plot()", "figure = study.plot()", "study.plot()\nplt.show()"
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    shown = [cell.outputs for cell in nbclient.execute(book).cells[1:]]
    assert [["image/png" in out.data for out in outputs] for outputs in shown] == [[True]] * 3


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_accepts_the_tables(study, tmp_path):
    tables = [study.to_latex(), study.to_latex(maths=True), study[7].to_latex()]
    lines = [r"\documentclass{article}\usepackage{booktabs}\begin{document}", *tables]
    (tmp_path / "a.tex").write_text("\n\n".join([*lines, r"\end{document}"]))
    subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, check=True)


def test_a_study_loads_back_even_after_a_later_save(study, tmp_path):
    assert oc.Study.load(study.save(tmp_path)) == study
    later = oc.Study({label: result.after_opening() for label, result in study.items()})
    assert oc.Study.load(later.save(tmp_path)) == later
    assert oc.Study.load(tmp_path / "study-1.json") == study
    (tmp_path / "study.json").write_text(json.dumps({"mine": 1}))
    for call in study.save, oc.Study.load:
        with pytest.raises(oc.InputError, match=r"study\.json"):
            call(tmp_path)


def test_the_latex_table_shows_the_spread_in_a_results_numbers(study):
    latex = study.to_latex(spread=True)
    assert r"\textbf{\boldmath$1075$} [$1008$, $1142$] & $1.000$ [$1.000$, $1.000$]" in latex
    assert "{[}worse] & $1084$ [$1017$, $1151$] & -- " in latex
    assert "{[}worse] & $1084$ & $1017$ & $1151$" in study["one/two: 5%"].to_latex()


def test_a_merge_equals_one_sweep():
    def sweep(learners, ks, seeds):
        games = {k: {"loss": oc.KMeansLoss(k)} for k in ks}
        return oc.sweep(learners, games, data="WellSepGMM3", horizon=20, seeds=seeds)

    first = sweep("ftl", [1, 2], [0])
    assert first.merge(sweep("ftl", [1, 2], [1])) == sweep("ftl", [1, 2], 2)
    more = first.merge(sweep("macqueen", [3, 2], 1))
    assert list(more) == [1, 2, 3]
    assert more == first | sweep(["ftl", "macqueen"], [2], 1) | sweep("macqueen", [3], 1)
    with pytest.raises(oc.InputError, match="game 1: the results differ in the loss"):
        first.merge(oc.Study({1: first[2]}))
    with pytest.raises(oc.InputError, match="only a Study"):
        first.merge(first[1])
