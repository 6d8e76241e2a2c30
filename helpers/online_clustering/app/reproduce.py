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
from contextlib import closing
from functools import partial, partialmethod
from pathlib import Path

from joblib import delayed

from ..checks import InputError, one_of
from ..files import shipped, write_whole
from ..regret.cache import CACHE_VARIABLE
from ..regret.workers import processes
from ..results.result import Result
from ..results.storage import check_target
from .parameters import Scalar, coerce, defaults_of, known

PAGES = "online-clustering-docs"  # the copied pages' folder; the user may have one called docs
KERNEL = "-m", "ipykernel_launcher", "--quiet", "-f", "{connection_file}"
NO_CACHE = {CACHE_VARIABLE: "off"}


class NotebookError(Exception):
    """A notebook failed for another reason than a user's mistake."""


def _short(name: str) -> str:
    """A notebook's name without its suffix. A figure goes by its number alone, as in fig1."""
    stem = name.lower().removesuffix(".ipynb").replace("-", "_")
    return stem.partition("_")[0] if stem.startswith("fig") else stem


def _select(names: list[str]) -> list[Path]:
    paths = {_short(path.name): path for path in sorted(shipped("notebooks").glob("*.ipynb"))}
    if not names or names == ["all"]:
        return [path for name, path in paths.items() if names or name.startswith("fig")]
    return [paths[one_of("notebook", name, paths)] for name in dict.fromkeys(map(_short, names))]


def _parameters(paths: list[Path], quick: bool, given: dict[str, str]) -> list[dict[str, Scalar]]:
    """Give each notebook those `given` parameters that it has. Refuse one that none has."""
    if "out" in given:
        raise InputError("name the folder with --out, not with -p out")
    chosen: list[dict[str, Scalar]] = []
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
    # Two notebooks run at a time, since each spends a while on one core. Neighbours in the list
    # are kept apart, because the later one can reuse the earlier one's cached runs.
    workers = processes(min(len(jobs), 2))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        run = partial(delayed(_execute), len(jobs) == 1, Path(scratch), out, cache)
        # Closing kills the workers at any point, so only this process writes into `out`.
        with closing(workers(run(*job) for job in jobs[::2] + jobs[1::2])) as passed:
            for number, (made, seconds) in enumerate(passed, start=1):
                _deliver(made, out)
                print(f"[{number}/{len(jobs)}] {made.name}: {seconds:.0f} s")
    print(f"Notebooks, figures and numbers are in {out}")


def _execute(
    is_alone: bool, scratch: Path, out: Path, cache: bool, source: Path, values: dict[str, Scalar]
) -> tuple[Path, float]:
    """Run a notebook into a new folder under `scratch`. Return that folder, and the seconds."""
    import nbformat
    import papermill
    from jupyter_client import AsyncKernelManager, kernelspec

    has_bars = is_alone and sys.stderr.isatty()  # two notebooks' bars would overwrite each other
    stderr = None if has_bars else subprocess.DEVNULL  # the kernel shows a cell's time left there
    (made := scratch / source.stem).mkdir()
    watch = f"from {processes.__module__} import end_with; end_with({os.getpid()})"

    class Kernel(AsyncKernelManager):
        """A kernel that runs this interpreter, whichever python3 kernel is installed."""

        kernel_spec = kernelspec.KernelSpec(
            argv=[sys.executable, *KERNEL, f"--IPKernelApp.exec_lines={watch}"],
            # With a user's MPLBACKEND, the figures would vanish from the notebooks.
            env={"MPLBACKEND": ""} | ({} if cache else NO_CACHE),
        )
        connection_file = f"{made}.json"  # it goes with `scratch`, even if the kernel is killed
        # A kernel that is not independent ends with its parent too, but leaves its workers.
        start_kernel = partialmethod(
            AsyncKernelManager.start_kernel, stderr=stderr, independent=os.name != "nt"
        )

    logging.getLogger("asyncio").disabled = True  # it would report the cell that Ctrl-C cut short
    started = time.perf_counter()
    try:
        # papermill takes a path for a template, in which a brace is written twice.
        notebook = papermill.execute_notebook(
            *(re.sub("[{}]", r"\g<0>\g<0>", str(path)) for path in (source, made / source.name)),
            values | {"out": str(made)},
            progress_bar=has_bars and {"desc": source.stem, "leave": False},
            kernel_manager_class=Kernel,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(f"{source.stem}: {error.evalue}") from None
        kept = shutil.copy(made / source.name, out / f"{source.name}.failed")
        raise NotebookError(f"{source.stem}: {error.ename} {error.evalue}; see {kept}") from None
    except RuntimeError as error:  # the kernel died
        raise NotebookError(f"{source.stem} stopped: {error}") from None
    notebook = papermill.parameterize.parameterize_notebook(notebook, values | {"out": str(out)})
    (made / source.name).write_text(nbformat.writes(notebook), "utf-8", "replace", newline="")
    return made, time.perf_counter() - started


def _deliver(made: Path, out: Path) -> None:
    for manifest in made.rglob("manifest.json"):  # `save` keeps any earlier result
        Result.load(manifest.parent).save(out / manifest.parent.relative_to(made))
    # The notebook is written last, so that its presence shows that all outputs are there.
    for path in sorted(made.glob("*.*"), key=lambda path: path.suffix == ".ipynb"):
        write_whole(out / path.name, path.read_bytes())


def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks and the pages that they link to, and mend the links between them."""
    notebooks = _select(["all"])
    copies = {folder / path.name: _relinked(path, "../", f"{PAGES}/") for path in notebooks}
    listing = shipped("notebooks") / "README.md"  # The user's folder may have a README of its own.
    copies[folder / "NOTEBOOKS.md"] = _relinked(listing, "../", f"{PAGES}/")
    for part in map(shipped, ["data", "docs", "paper"]):  # side by side, as in the repository
        for path in [*part.glob("*.md"), *part.rglob("*.png")]:
            mine = folder / PAGES / path.relative_to(part.parent)
            page = _relinked(path, "../notebooks/", "../../")
            copies[mine] = _anchored(page.decode()).encode() if path.suffix == ".md" else page
    for mine, content in copies.items():
        if mine.exists() and mine.read_bytes() != content:
            raise InputError(f"{mine} differs from the package's copy: choose another folder")
    check_target(folder, [])
    for mine, content in copies.items():
        write_whole(mine, content)
    print(f"Copied {len(notebooks)} notebooks to {folder}. Begin with start_here.ipynb.")


def _relinked(path: Path, old: str, new: str) -> bytes:
    return path.read_bytes().replace(f"]({old}".encode(), f"]({new}".encode())


def _anchored(page: str) -> str:
    """Give each section the anchor that it has on GitHub, since JupyterLab names it otherwise."""

    def anchor(heading: re.Match[str]) -> str:
        name = re.sub(r"[^\w -]", "", heading[1].lower()).replace(" ", "-")
        return f'<div id="{name}"></div>\n\n{heading[0]}'

    return re.sub(r"^##+ (.*)", anchor, page, flags=re.MULTILINE)
