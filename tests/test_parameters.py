"""What papermill does to a notebook's parameters is undone, or refused."""

import subprocess
import sys
from pathlib import Path

import pytest

import online_clustering as oc
from online_clustering.app.parameters import coerce
from online_clustering.cli import main

FIG8 = Path(__file__).parents[1] / "notebooks" / "fig8_staircase.ipynb"


@pytest.mark.parametrize("name", ["out", "data"])
@pytest.mark.parametrize("value", [2027.1, 7, True])
def test_a_path_that_has_become_a_number_is_refused(name, value):
    with pytest.raises(oc.InputError, match=f"-r {name} "):
        coerce(name, value, "")
    assert coerce(name, "2027.10", "") == "2027.10"


@pytest.mark.slow
@pytest.mark.parametrize(("option", "written"), [("-p", []), ("-r", ["2027.10"])])
def test_papermill_with_injected_paths_and_a_folder_named_as_a_number(tmp_path, option, written):
    command = [sys.executable, "-m", "papermill", FIG8, "out.ipynb", "--inject-paths"]
    command += ["-p", "horizon", "50", option, "out", "2027.10"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode == 0) if written else ("with -r out" in run.stderr), run.stderr
    assert [path.name for path in tmp_path.glob("2027*")] == written


@pytest.mark.slow
def test_reproduce_keeps_paths_as_they_were_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("1.10").write_text("x,y\n0,0\n0,1\n10,0\n10,1\n")
    parameters = "-p data 1.10 -p k 2 -p seeds 1 -p learners ftl --out 2027.10"
    assert main(["reproduce", "your_data", *parameters.split()]) == 0
    assert oc.Result.load("2027.10/your_data/01 result").settings["stream"] == "1.10"
