import io
import re
import shutil
import sys
from importlib import metadata
from pathlib import Path

import pandas as pd
import pytest

import online_clustering as oc
from online_clustering import notebook
from online_clustering.catalogue import LEARNERS, SOURCES
from online_clustering.cli import main

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def _among_the_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "inputs", tmp_path / "here"))


def last_row(arguments):
    assert main(["run", *arguments.split(), "--out", "out"]) == 0
    return pd.read_csv("out/regret.csv").iloc[-1]


def test_files_as_users_bring_them(example, capsys):
    assert last_row(f"{example} --k 2")[["t", "best_loss", "regret"]].tolist() == [4, 1, 101]
    said = capsys.readouterr().out
    assert said.count("4 rows, 2 columns") == 1
    assert ("species" in said) == (example == "index_and_label.csv")
    assert {path.suffix for path in Path("out").glob("regret.*")} == {
        ".csv",
        ".png",
        ".pdf",
        ".svg",
    }


@pytest.mark.parametrize(
    ("loss", "best"), [("kmeans", 1), ("spherical", 5.6758), ("diagonal", 5.6758)]
)
def test_a_large_offset(loss, best):
    Path("small.csv").write_text("x\n0\n1\n10\n11\n")
    large, small = (
        last_row(f"{name}.csv --k 2 --loss {loss}") for name in ("large_offset", "small")
    )
    assert large.best_loss == pytest.approx(best, abs=1e-4)
    assert large.regret == pytest.approx(small.regret)


def test_a_name_that_the_terminal_cannot_show(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(shown := io.BytesIO(), "cp1252"))
    assert last_row("tiny_utf8.csv --k 1").best_loss == 1
    assert rb"2 columns (\u0394x, y)" in shown.getvalue()


def test_few_distinct_points(capsys):
    assert last_row("few_distinct.csv --k 3").best_loss == 0
    assert "only 2 distinct points" in capsys.readouterr().out


def test_reading_options_reach_the_reader():
    assert last_row(
        "missing_cell.csv --k 1 --drop-incomplete --columns y --scale range"
    ).best_loss == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run missing_cell.csv", r"line 3.*\by\b.*--drop-incomplete"),
        ("run ragged.csv", "line 3"),
        ("run absent.csv", "absent.csv"),
        ("run mnits", "did you mean 'mnist'"),
        ("run mnist --horizon 1e5", "beyond the 10,000 points"),
        ("run mnist --columns a", "for files"),
        ("run clean.csv --k 0", "k must be"),
        ("run clean.csv --variance-floor 1", "no variance floor"),
        ("run clean.csv --learner river --loss diagonal", "k-means only"),
        ("run clean.csv --out clean.csv", "not a writable folder"),
        ("reproduce fig10", "unknown notebook"),
        ("reproduce -p horizn 5", "did you mean 'horizon'"),
        ("reproduce -p horizon many", "whole number"),
        pytest.param("reproduce fig8 -p k 0", "k must be", marks=pytest.mark.slow),
    ],
)
def test_a_mistake_gets_a_short_message_and_status_2(arguments, cause, capsys):
    assert main(arguments.split()) == 2
    message = capsys.readouterr().err
    assert re.search(cause, message, re.DOTALL)
    assert len(message.splitlines()) <= 2
    assert not [*Path().glob("results/*"), *Path().glob("figures/*")]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run clean.csv --k two", "argument --k"),
        ("run clean.csv --seed 42", "unrecognized arguments: --seed"),
        ("reproduce fig8 --qui", "unrecognized arguments: --qui"),
        ("--vers run clean.csv", "unrecognized arguments: --vers"),
    ],
)
def test_a_wrong_option_gets_the_usage_and_status_2(arguments, cause, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_notebooks_are_copied_but_never_over_an_edited_one():
    assert main(["notebooks", "mine"]) == main(["notebooks", "mine"]) == 0
    assert len(list(Path("mine").glob("fig*.ipynb"))) == 9
    Path("mine/start_here.ipynb").write_text("edited")
    assert main(["notebooks", "mine"]) == 2
    assert Path("mine/start_here.ipynb").read_text("utf-8") == "edited"


def test_the_reference_covers_every_public_name_and_flag(capsys):
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    rules = (ROOT / "docs" / "method.md").read_text("utf-8")
    code = " ".join(re.findall(r"`+([^`]+)`+", reference))
    names = {*oc.__all__, *oc.streams.__all__, *oc.adversaries.__all__, *notebook.__all__}
    names |= set(LEARNERS)
    assert set(SOURCES) <= set(re.findall(r"[\w-]+", rules))
    names |= {name for name in vars(oc.Result) | vars(oc.Study) if not name.startswith("_")}
    for command in "run", "reproduce":
        with pytest.raises(SystemExit):
            main([command, "--help"])
        names |= set(re.findall(r"^  (--[a-z-]+)", capsys.readouterr().out, re.MULTILINE))
    assert "--window" in names
    assert names - set(re.findall(r"[\w-]+", code)) == set()


def test_against_and_window(capsys):
    arguments = "drift --learner macqueen --against FTL --horizon 60 --window 25"
    last_row(f"{arguments} --seeds 3")
    result = oc.Result.load("out")
    said = capsys.readouterr().out
    assert result.settings["window"] == 25
    assert f"{result.against('ftl').high['macqueen']:.4g}" in said
    last_row(arguments)
    said = capsys.readouterr().out
    assert "at least 3 seeds" in said
    assert "high" not in said


def test_reproduce_says_that_it_passes_over_a_notebook_of_the_same_name(monkeypatch, capsys):
    monkeypatch.setattr(
        "online_clustering.app.reproduce._execute", lambda _, made, *rest: (made, 0)
    )
    assert main(["reproduce", "your_data"]) == 0
    assert "papermill" not in capsys.readouterr().out
    Path("your_data.ipynb").write_text("edited")
    assert main(["reproduce", "your_data"]) == 0
    assert "papermill your_data.ipynb" in capsys.readouterr().out


def test_the_version_is_the_projects(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    version = capsys.readouterr().out.strip()
    assert f'version = "{version}"' in (ROOT / "pyproject.toml").read_text("utf-8")


def test_large_numbers_are_printed_alike(capsys):
    Path("large.csv").write_text("0\n700\n1400\n3000\n")
    assert main(["run", "large.csv", "--k", "1", "--learner", "ftrl", "--against", "ftl"]) == 0
    assert main(["run", "large.csv", "--k", "1", "--horizon", "2"]) == 0
    said = capsys.readouterr().out
    assert "245,000" in said  # 700² paid, less 2 * 350²
    assert "e+0" not in said


def test_it_runs_from_a_source_folder_that_is_not_installed(monkeypatch):
    def missing(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "distribution", missing)
    assert last_row("three-point --horizon 5").t == 5


def test_the_regret_after_the_opening_stands_beside_the_total(capsys):
    last_row("clean.csv --k 2")
    heading, *_, row = capsys.readouterr().out.splitlines()[-4:-1]
    assert re.search("median regret +5% +95% +median after opening", heading)
    assert row.split()[:5] == ["ftl", "101", "101", "101", "100"]
