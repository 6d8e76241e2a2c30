"""Runs the study's notebooks through papermill. Outputs appear only once a notebook has passed."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partialmethod
from pathlib import Path
from typing import Any

from .._measure.cache import CACHE_VARIABLE
from .._measure.progress import PROGRESS_VARIABLE
from .._plumbing.checks import InputError, one_of
from .._plumbing.files import shipped, write_whole
from .._report.result import Result
from .._report.storage import check_target
from .parameters import coerce, defaults_of, known

MANUAL = "online-clustering-docs"  # in a user's folder, which may have docs of its own
DATA_PAGE = "shipped-data.md"
NO_CACHE = {CACHE_VARIABLE: "off"}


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
    logging.getLogger("asyncio").disabled = True  # it would report the cell that Ctrl-C cut short
    for number, (path, values) in enumerate(jobs, start=1):
        started = time.perf_counter()
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            _execute(path, values, Path(scratch), out, cache)
        print(f"[{number}/{len(jobs)}] {path.stem}: {time.perf_counter() - started:.0f} s")
    print(f"Notebooks, figures and numbers are in {out}")


def _execute(source: Path, values: dict[str, Any], made: Path, out: Path, cache: bool) -> None:
    """Runs a notebook into the folder `made`, and copies that to `out` once it has passed."""
    import nbformat
    import papermill
    from jupyter_client import AsyncKernelManager, kernelspec

    class Kernel(AsyncKernelManager):
        """This very interpreter, whichever python3 kernel is installed."""

        kernel_spec = kernelspec.KernelSpec(
            argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
            # With a user's MPLBACKEND, the figures would vanish from the notebooks.
            env={"MPLBACKEND": "", PROGRESS_VARIABLE: "off"} | ({} if cache else NO_CACHE),
        )
        start_kernel = partialmethod(AsyncKernelManager.start_kernel, stderr=subprocess.DEVNULL)

    try:
        # papermill takes a path for a template, in which a brace is written twice.
        notebook = papermill.execute_notebook(
            *(re.sub("[{}]", r"\g<0>\g<0>", str(path)) for path in (source, made / source.name)),
            values | {"out": str(made)},
            progress_bar={"desc": source.stem, "leave": False, "disable": None},
            kernel_manager_class=Kernel,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(f"{source.stem}: {error.evalue}") from None
        kept = shutil.copy(made / source.name, out / f"{source.name}.failed")
        raise NotebookError(f"{source.stem}: {error.ename} {error.evalue}; see {kept}") from None
    except RuntimeError as error:  # the kernel died
        raise NotebookError(f"{source.stem} stopped: {error}") from None
    for manifest in made.rglob("manifest.json"):  # through save, which keeps an earlier result
        Result.load(manifest.parent).save(out / manifest.parent.relative_to(made))
    for path in set(made.glob("*.*")) - {made / source.name}:
        write_whole(out / path.name, path.read_bytes())
    notebook = papermill.parameterize.parameterize_notebook(notebook, values | {"out": str(out)})
    write_whole(out / source.name, nbformat.writes(notebook).encode(errors="replace"))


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
