"""The map in CONTRIBUTING.md is true."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "helpers" / "online_clustering"
MAP = (
    (ROOT / "CONTRIBUTING.md")
    .read_text("utf-8")
    .partition("## The map")[2]
    .partition("Read the")[0]
)
ROWS = [["__init__", "__main__"]]
ROWS += [re.findall(r"`(\w+)/?`", line) for line in MAP.splitlines() if line.startswith("|")]
DEPTH = {name: depth for depth, row in enumerate(ROWS) for name in row}


@pytest.mark.parametrize("path", sorted(PACKAGE.rglob("*.py")), ids=lambda path: path.stem)
def test_imports_run_one_way_and_take_no_private_name(path):
    parts = path.relative_to(PACKAGE).with_suffix("").parts
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            here = ".".join(["oc", *parts[:-1]])
            module = resolve_name("." * node.level + (node.module or ""), here).split(".")[1:]
            for name in node.names:
                assert DEPTH[(module or [name.name])[0]] >= DEPTH[parts[0]]
                assert not (module and name.name.startswith("_"))
