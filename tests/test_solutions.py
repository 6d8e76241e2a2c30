"""The exercises' checks pass the solutions, and nothing that is wrong."""

import re
from pathlib import Path

import nbformat
import pytest
from support import run_cells

ROOT = Path(__file__).parents[1]
SOLUTIONS = re.findall(
    "```python\n(.*?)```", (ROOT / "docs" / "solutions.md").read_text("utf-8"), re.DOTALL
)
MISTAKES = [
    ("32 - 20", "32"),
    ("/ self.count", "/ (self.count + 1)"),
    ("2**2 + 1**2", "2**2"),
    ("7, 7, 1", "4, 4, 1"),
    ("[0], [0.5], [1]", "[0], [1]"),
    ("-2 *", "0 *"),
    ("0.1 *", "0.0005 *"),
]
WRONG = [code.replace(*slip) for code, slip in zip(SOLUTIONS, MISTAKES, strict=True)]
ALSO_WRONG = ["by_hand = 0", *WRONG[1:3], "odds = [-7, -7, -1]", *WRONG[4:]]


@pytest.mark.parametrize(
    ("answers", "verdict"), [(SOLUTIONS, "Right."), (WRONG, "Not yet."), (ALSO_WRONG, "Not yet.")]
)
def test_every_check_gives_the_verdict(answers, verdict, capsys):
    notebook = nbformat.read(ROOT / "notebooks" / "exercises.ipynb", 4)
    blanks = [cell for cell in notebook.cells if "answer" in cell.metadata.get("tags", [])]
    for cell, answer in zip(blanks, answers, strict=True):
        cell.source = answer
    run_cells(notebook)
    lines = capsys.readouterr().out.splitlines()
    assert [line[: len(verdict)] for line in lines] == [verdict] * len(answers), lines
