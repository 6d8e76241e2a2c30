"""Every example of the README runs as it stands, in an empty folder."""

import re
import shlex
from pathlib import Path

import pytest

from online_clustering.cli import main

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
PROGRAMS = re.findall("```python\n(.*?)```", README, re.DOTALL)
COMMANDS = re.findall("^online-clustering (.*)", README, re.MULTILINE)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_programs(capsys):
    assert PROGRAMS
    for program in PROGRAMS:
        exec(program, {"__name__": "__main__"})
        assert capsys.readouterr().out


def test_the_commands():
    assert {main(shlex.split(command)) for command in COMMANDS} == {0}
