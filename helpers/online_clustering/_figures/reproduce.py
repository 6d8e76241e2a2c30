"""Runs the study's notebooks through papermill. Outputs appear only once a notebook has passed."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import psutil
from tqdm import tqdm

from .._measure.cache import CACHE_VARIABLE
from .._measure.progress import PROGRESS_VARIABLE
from .._plumbing.checks import InputError, one_of
from .._plumbing.files import shipped, write_whole
from .._report.result import Result
from .._report.storage import check_target
from .parameters import coerce, defaults_of, known

MANUAL = "online-clustering-docs"  # in a user's folder, which may have docs of its own
DATA_PAGE = "shipped-data.md"
_ALONE: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
}


class NotebookError(Exception):
    """A notebook failed for another reason than a user's mistake."""


def _catalogue() -> dict[str, Path]:
    """The notebooks by name. A figure goes by its number alone, as in fig1."""
    paths = sorted(shipped("notebooks").glob("*.ipynb"))
    return {p.stem.partition("_")[0] if p.stem.startswith("fig") else p.stem: p for p in paths}


def _select(names: list[str]) -> list[Path]:
    catalogue = _catalogue()
    if not names or names == ["all"]:
        return [path for name, path in catalogue.items() if names or name.startswith("fig")]
    aliases = {path.stem: name for name, path in catalogue.items()}
    spelt = (name.removesuffix(".ipynb").replace("-", "_") for name in names)
    chosen = (one_of("notebook", aliases.get(name, name), catalogue) for name in spelt)
    return [catalogue[name] for name in dict.fromkeys(chosen)]


def _parameters(paths: list[Path], quick: bool, given: dict[str, str]) -> list[dict[str, Any]]:
    """For each notebook, those of `given` that it has. One that none of them has is a mistake."""
    if "out" in given:
        raise InputError("name the folder with --out, not with -p out")
    chosen: list[dict[str, Any]] = []
    offered: set[str] = set()
    for path in paths:
        notebook = json.loads(path.read_bytes())
        cell = next(c for c in notebook["cells"] if "parameters" in c["metadata"].get("tags", []))
        defaults = defaults_of("".join(cell["source"]))
        own = {n: coerce(n, value, defaults[n]) for n, value in given.items() if n in defaults}
        chosen.append((notebook["metadata"]["quick"] if quick else {}) | own)
        offered.update(defaults)
    for name in given:
        known(name, sorted(offered))
    return chosen


def reproduce(names: list[str], quick: bool, given: dict[str, str], out: Path, cache: bool) -> None:
    paths = _select(names)
    jobs = list(zip(paths, _parameters(paths, quick, given), strict=True))
    check_target(out, [])
    out.mkdir(parents=True, exist_ok=True)
    for path in paths:
        if os.path.exists(path.name) and not path.samefile(path.name):
            print(
                f"This runs the package's {path.name}, not the one in this folder. "
                f"For yours: papermill {path.name} out.ipynb -p out DIR"
            )
    stop = threading.Event()

    def run(path: Path, values: dict[str, Any]) -> str:
        started = time.perf_counter()
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            target = Path(scratch, "made", path.name)
            target.parent.mkdir()
            if _papermill(path, target, values, _environment(Path(scratch), cache), stop):
                _explain(target, out / f"{path.name}.failed")
            _deliver(target.parent, out)
        return f"{path.stem}: {time.perf_counter() - started:.0f} s"

    # Two at a time, since each spends a while on one core. Not neighbours: they share cached runs.
    with ThreadPoolExecutor(2) as threads:
        futures = [threads.submit(run, *job) for job in jobs[::2] + jobs[1::2]]
        try:
            for number, future in enumerate(as_completed(futures), start=1):
                tqdm.write(f"[{number}/{len(jobs)}] {future.result()}")
        finally:
            stop.set()
            threads.shutdown(cancel_futures=True)
    print(f"Notebooks, figures and numbers are in {out}")


def _environment(scratch: Path, cache: bool) -> dict[str, str]:
    """Puts a python3 kernel that is this very interpreter ahead of any other."""
    kernel = scratch / "kernels" / "python3"
    kernel.mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": command, "display_name": "Python 3", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(spec), "utf-8")
    paths = os.pathsep.join(filter(None, [str(scratch), os.environ.get("JUPYTER_PATH")]))
    environment = os.environ | {"JUPYTER_PATH": paths, PROGRESS_VARIABLE: "off"}
    environment.pop("MPLBACKEND", None)  # or the figures would vanish from the notebooks
    return environment if cache else environment | {CACHE_VARIABLE: "off"}


def _papermill(
    source: Path,
    target: Path,
    values: dict[str, Any],
    environment: dict[str, str],
    stop: threading.Event,
) -> int:
    # papermill takes a path for a template, in which a brace is written twice.
    paths = [re.sub("[{}]", r"\g<0>\g<0>", str(path)) for path in (source, target)]
    command = [sys.executable, "-m", "papermill", *paths, "-k", "python3"]
    for name, value in (values | {"out": target.parent}).items():
        command += ["-r", name, str(value)]  # as text: the notebook knows the types
    cells = len(json.loads(source.read_bytes())["cells"]) + 1
    with (
        open(target.with_name("log"), "wb") as log,
        tqdm(desc=source.stem, total=cells, unit=" cells", leave=False, disable=None) as bar,
    ):
        # In a group of its own, so that Ctrl-C reaches us alone and papermill finishes nothing.
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, **_ALONE)
        try:
            while process.poll() is None:
                if stop.wait(0.2):
                    raise CancelledError
                bar.n = target.read_bytes().count(b'"completed"') if target.exists() else 0
                bar.refresh()
        finally:
            if process.poll() is None:
                _kill_tree(process.pid)
                process.wait()
    return process.returncode


def _kill_tree(pid: int) -> None:
    root = psutil.Process(pid)
    for member in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()


def _explain(notebook: Path, keep: Path) -> None:
    cells = json.loads(notebook.read_bytes())["cells"] if notebook.exists() else []
    errors = [o for c in cells for o in c.get("outputs", []) if o["output_type"] == "error"]
    if not errors:
        log = notebook.with_name("log").read_text("locale", errors="replace")
        raise NotebookError(f"{notebook.stem} stopped: {''.join(log.strip().splitlines()[-1:])}")
    if errors[0]["ename"] == InputError.__name__:
        raise InputError(f"{notebook.stem}: {errors[0]['evalue']}")
    shutil.copy(notebook, keep)
    raise NotebookError(f"{notebook.stem}: {errors[0]['ename']} {errors[0]['evalue']}; see {keep}")


def _deliver(made: Path, out: Path) -> None:
    for manifest in made.rglob("manifest.json"):  # through save, which keeps an earlier result
        Result.load(manifest.parent).save(out / manifest.parent.relative_to(made))
    for path in sorted(made.glob("*.*"), key=lambda path: path.suffix == ".ipynb"):
        content = path.read_bytes()
        if path.suffix == ".ipynb":  # its out parameter names a folder that is about to vanish
            content = _renamed(content, made, out)
        write_whole(out / path.name, content)


def _renamed(notebook: bytes, old: Path, new: Path) -> bytes:
    """papermill writes a path as Python code in the cell that it adds, and as it is elsewhere."""
    from papermill.translators import PythonTranslator

    text = notebook.decode()
    for spell in PythonTranslator.translate_str, str:
        before, after = (json.dumps(spell(str(p)), ensure_ascii=False)[1:-1] for p in (old, new))
        text = text.replace(before, after)
    return text.encode(errors="replace")


def copy_notebooks(folder: Path) -> None:
    """The notebooks, and the pages that they link to, with the links between the two mended."""
    notebooks = list(_catalogue().values())
    docs = shipped("docs")
    sources = {folder / path.name: path for path in notebooks}
    for path in [*docs.glob("*.md"), *docs.rglob("*.png")]:
        sources[folder / MANUAL / path.relative_to(docs)] = path
    sources[folder / MANUAL / DATA_PAGE] = shipped("data") / "README.md"
    copies = {mine: _relinked(path.read_bytes()) for mine, path in sources.items()}
    for mine, content in copies.items():
        if mine.exists() and mine.read_bytes() != content:
            raise InputError(f"{mine} differs from the package's copy: choose another folder")
    check_target(folder, [])
    for mine, content in copies.items():
        write_whole(mine, content)
    print(f"Copied {len(notebooks)} notebooks to {folder}. Begin with start_here.ipynb.")


def _relinked(content: bytes) -> bytes:
    moves = {"../docs/": f"{MANUAL}/", "../notebooks/": "../", "../data/README.md": DATA_PAGE}
    for old, new in moves.items():
        content = content.replace(f"]({old}".encode(), f"]({new}".encode())
    return content
