"""Runs the examples on the built site as a reader would: python examples.py build/site

It needs only the standard library, so that it can run where nothing but the served wheel is
installed. A docstring's example is typed at Python's prompt, and any other runs as a script.
"""

import code
import html
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from importlib.util import find_spec
from io import StringIO
from pathlib import Path

BLOCK = re.compile(r'<div class="[^"]*highlight-(python|sh|default)\b.*?<pre>(.*?)</pre>', re.S)
ENTRY = re.compile(r"<section |<dl class=.py (?:class|function)")
EXTRAS = {"online-clustering[river]": "river", "online-clustering[dask]": "distributed"}


def examples(site: Path) -> Iterator[tuple[str, str, str]]:
    """Each example's page, language and code. The notebooks are left to `reproduce`."""
    for page in sorted(site.rglob("*.html")):
        for entry in ENTRY.split(page.read_text("utf-8") * (page.parent.name != "notebooks")):
            if any(name in text_of(entry) and not find_spec(EXTRAS[name]) for name in EXTRAS):
                continue  # its section tells the reader which extra to install first
            for language, block in BLOCK.findall(entry):
                text = text_of(block)
                language = "prompt" if text.startswith(">>>") else language
                if language != "default" and not text.startswith("make "):
                    yield page.name, language, text


def text_of(markup: str) -> str:
    return html.unescape(re.sub("<[^>]*>", "", markup))


def error_at_the_prompt(example: str) -> str:
    """What Python's prompt complains of, where a blank line, and nothing else, ends a block."""
    console = code.InteractiveConsole({"__name__": "__main__"})
    lines = [line[4:] for line in example.splitlines() if re.match(r"(>>>|\.\.\.)( |$)", line)]
    with redirect_stdout(StringIO()), redirect_stderr(said := StringIO()):
        for line in [*lines, ""]:
            console.push(line)
    return said.getvalue() if re.search(r"^[\w.]*Error\b", said.getvalue(), re.M) else ""


def error_in_a_script(language: str, example: str) -> str:
    Path("example").write_text(example, "utf-8")
    command = [sys.executable, "example"] if language == "python" else ["bash", "-e", "example"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    run = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    return (run.stderr or f"exit status {run.returncode}") if run.returncode else ""


def main(site: Path) -> int:
    found = list(examples(site))
    failures = 0
    for page, language, example in found:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            is_typed = language == "prompt"
            error = (
                error_at_the_prompt(example) if is_typed else error_in_a_script(language, example)
            )
        if error:
            failures += 1
            print(f"On {page}, this example fails:\n{example}\n{error}")
    print(f"{len(found) - failures} of {len(found)} examples ran.")
    return int(failures > 0 or not found)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
