"""The manual's examples run as pasted, each in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    f"{name}-{number}": block
    for name in ("README.md", "docs/start.md", "docs/recipes.md")
    for number, block in enumerate(
        re.findall("```(python|sh)\n(.*?)```", (ROOT / name).read_text("utf-8"), re.DOTALL)
    )
    if not block[1].startswith("make ")  # CI runs those itself
}


@pytest.mark.slow
@pytest.mark.parametrize(("language", "code"), EXAMPLES.values(), ids=EXAMPLES)
def test_an_example_runs_and_writes_what_it_names(language, code, tmp_path):
    (tmp_path / "example").write_text(code, "utf-8")
    command = [sys.executable, "example"] if language == "python" else ["bash", "-e", "example"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout
    assert "Warning" not in run.stderr
    for name in re.findall(r'(?:save\w*|Path)\("(.*?)"\)', code) + re.findall(r"-p out (.*)", code):
        assert (tmp_path / name).exists()
