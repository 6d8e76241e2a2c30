"""A result on disk: a JSON manifest and two CSV files. docs/reference.md describes the format."""

import hashlib
import io
import json
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import SoftFileLock, Timeout

from ..checks import InputError
from .records import Run, Settings

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
EARLIER = "earlier"
# A save takes the LOCK, writes its files into PENDING, the manifest last, and moves them into
# place. If it is killed, the next save finishes a PENDING that has its manifest, or discards it.
LOCK = ".save.lock"
PENDING = ".result.pending"
PATIENCE = 60  # seconds to wait for the lock
GRACE = 2  # seconds in which a living save would have written its process id into the lock
TABLES = {
    "regret.csv": ["learner", "seed", "t", "cumulative_loss", "best_loss", "regret"],
    "own_loss.csv": ["learner", "seed", "t", "own_loss"],
}


def tidy(runs: list[Run]) -> pd.DataFrame:
    columns = [*TABLES["regret.csv"], "own_loss"]
    parts = [pd.DataFrame({name: getattr(run, name) for name in columns}) for run in runs]
    return pd.concat(parts, ignore_index=True)


def as_csv(table: pd.DataFrame, *, index: bool = True) -> bytes:
    """The table as CSV. Text that a spreadsheet would run as a formula gets a leading quote."""

    def safe(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    table = table.copy()
    for position in np.flatnonzero([dtype.kind == "O" for dtype in table.dtypes]):
        cells = map(safe, table.iloc[:, position].tolist())
        table.isetitem(position, pd.Series(cells, table.index, object))  # or 2 would become 2.0
    table = table.rename(index=safe, columns=safe).rename_axis(index=safe, columns=safe)
    # Python quotes a carriage return only if it is part of the line's end.
    text = table.to_csv(index=index, lineterminator="\r\n").replace("\r\n", "\n")
    return text.encode()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _checksum(manifest: Mapping[str, object]) -> str:
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    return _digest(json.dumps(rest, sort_keys=True).encode())


def save(
    folder: Path, settings: Settings, runs: list[Run], extras: Mapping[str, bytes] | None = None
) -> Path:
    frame = tidy(runs)
    files = {name: as_csv(frame[columns], index=False) for name, columns in TABLES.items()}
    files |= extras or {}
    facts = "learner", "seed", "opening_rounds", "seconds"
    manifest = {
        "format_version": FORMAT_VERSION,
        "settings": settings,
        "runs": [{key: getattr(run, key) for key in facts} | {"rows": len(run.t)} for run in runs],
        "files": {name: _digest(content) for name, content in files.items()},
    }
    text = json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=1) + "\n"
    files[MANIFEST] = text.encode()
    _write(folder, files)
    return folder


@contextmanager
def taking_turns(folder: Path) -> Iterator[None]:
    """Make `folder`, and keep other saves out. The lock is a file, as some disks lack `flock`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # filelock breaks a dead process's lock, unless that was killed before it could sign it.
        with suppress(FileNotFoundError):
            if not (before := (folder / LOCK).stat()).st_size:
                time.sleep(GRACE)
                now = (folder / LOCK).stat()
                if (now.st_size, now.st_mtime) == (0, before.st_mtime):
                    (folder / LOCK).unlink()
        with SoftFileLock(folder / LOCK, timeout=PATIENCE):
            yield
    except Timeout:
        raise InputError(
            f"another save has held {folder} for {PATIENCE} seconds. "
            f"If none is running, delete {folder / LOCK} and save again"
        ) from None
    except OSError as error:
        raise InputError(f"cannot save into {folder}: {error.strerror}") from error


def check_target(folder: Path, names: list[str]) -> list[str]:
    """List the files of any result in `folder`. Refuse if one of `names` is the user's file."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"cannot save into {folder}: {nearest} is not a writable folder")
    # The order of these three looks matters, or a concurrent save's files would seem the user's.
    present = [name for name in names if (folder / name).exists()]
    moved = [name for name in _listed(folder / PENDING) if not (folder / PENDING / name).exists()]
    listed = _listed(folder)
    for name in present:
        if name not in moved + listed and (folder / name).exists():
            raise InputError(
                f"{folder / name} is not part of a saved result: choose another folder"
            )
    return [path.name for path in folder.glob("*") if path.name in listed]


def _listed(folder: Path) -> list[str]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return [*manifest["files"], MANIFEST] if "format_version" in manifest else []
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the `files`. An earlier result is always whole, in the folder or under `earlier`."""
    check_target(folder, list(files))  # a refusal before the lock leaves no trace
    with taking_turns(folder):
        _finish_pending(folder)  # a killed save may have left one
        earlier = check_target(folder, list(files))
        if files == {name: (folder / name).read_bytes() for name in earlier}:
            return
        (pending := folder / PENDING).mkdir()
        for name in earlier:
            (pending / EARLIER).mkdir(exist_ok=True)
            shutil.copy2(folder / name, pending / EARLIER)
        for name, content in files.items():
            (pending / name).write_bytes(content)
        _finish_pending(folder)


def _finish_pending(folder: Path) -> None:
    """Move a whole pending result into place. Wherever this is cut short, it can be run again."""
    pending = folder / PENDING
    if names := _listed(pending):
        waiting = [name for name in names if name in os.listdir(pending)]
        earlier = check_target(folder, waiting)
        if (pending / EARLIER).exists():
            (folder / EARLIER).mkdir(exist_ok=True)
            places = (folder / EARLIER / str(n) for n in count(1))
            (pending / EARLIER).rename(next(place for place in places if not place.exists()))
        for name in set(earlier) - set(names):
            (folder / name).unlink()  # the old result's figure would pass for the new one's
        for name in waiting:  # the manifest comes last
            os.replace(pending / name, folder / name)
    shutil.rmtree(pending, ignore_errors=True)


def load(folder: Path) -> tuple[Settings, list[Run]]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} holds no saved result: {MANIFEST} is missing")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        is_newer = manifest["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / MANIFEST} is damaged: it is not a manifest") from None
    if is_newer:
        raise InputError(
            f"{folder} has format version {manifest['format_version']}, newer than this release's "
            f"{FORMAT_VERSION}: upgrade online-clustering"
        )
    if manifest.get("checksum") != _checksum(manifest):
        raise InputError(f"{folder / MANIFEST} is damaged or was edited: its checksum is wrong")
    regret, own = (_read_table(folder, name, manifest["files"][name]) for name in TABLES)
    losses = regret.cumulative_loss, regret.best_loss, own.own_loss
    columns = [regret.t.to_numpy(np.int64), *(loss.to_numpy(np.float64) for loss in losses)]
    ends = np.cumsum([run["rows"] for run in manifest["runs"]])[:-1]
    curves = zip(*(np.split(column, ends) for column in columns), strict=True)
    runs = [
        Run(run["learner"], run["seed"], t, paid, best, fit, run["opening_rounds"], run["seconds"])
        for run, (t, paid, best, fit) in zip(manifest["runs"], curves, strict=True)
    ]
    return _migrated(manifest["settings"]), runs


def _migrated(settings: Settings) -> Settings:
    """Describe the learners as this release does, so that `merge` recognises them."""
    for name, old in settings["learners"].items():
        new = re.sub(r", \w+=None", "", old).replace("GridMWUA()", "GridMWUA(rate='fixed')")
        settings["learners"][name] = new
    return settings


def _read_table(folder: Path, name: str, digest: str) -> pd.DataFrame:
    # In the middle of a save, or after a kill, the old manifest's tables are under `earlier`.
    for path in chain([folder / name], folder.glob(f"{EARLIER}/*/{name}")):
        content = path.read_bytes() if path.is_file() else b""
        # git and editors on Windows change line ends, and nothing else.
        for text in content, content.replace(b"\r\n", b"\n"):
            if _digest(text) == digest:
                # Cells are read as text, since pandas may parse a float's last digit wrongly.
                return pd.read_csv(io.BytesIO(text), dtype=object, lineterminator="\n")
    raise InputError(f"{folder / name} is missing, damaged or edited: its checksum is wrong")
