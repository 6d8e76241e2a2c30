"""Finished runs, kept on disk under a key of everything that they depend on."""

import contextlib
import functools
import hashlib
import io
import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np

from ..checks import Floats, Ints
from ..files import PACKAGE, user_cache, write_whole

CACHE_VARIABLE = "ONLINE_CLUSTERING_CACHE"  # a folder, or "off"


class Output(TypedDict, total=False):
    """What a run returns, and the cache keeps."""

    checksum: int  # of the points
    cached: bool
    # From a learner's run, as in `Run`:
    t: Ints
    cumulative_loss: Floats
    own_loss: Floats
    opening_rounds: int
    seconds: float
    # From a comparator's run:
    search_loss: Floats
    exact: bool
    distinct: int


@functools.cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in "online-clustering", "numpy", "numba", "scipy", "scikit-learn", "river":
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


# The source is hashed on import, so that later edits cannot pass for the code that runs.
_CODE = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))
    + repr(versions()).encode()
).hexdigest()


def entry(*parts: object) -> Path | None:
    """The file of the run that `parts` describe, or None if caching is off or a part is None."""
    setting = os.environ.get(CACHE_VARIABLE, "")
    if setting.lower() in ("off", "0") or None in parts:
        return None
    folder = Path(setting).expanduser() if setting else user_cache() / "runs"
    return folder / f"{hashlib.sha256(repr((_CODE, parts)).encode()).hexdigest()}.run"


def _seal(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).digest()


def load(path: Path | None) -> Output | None:
    """The run that is kept at `path`, or None if that file is missing or damaged."""
    with contextlib.suppress(OSError):
        if path and (content := path.read_bytes())[:32] == _seal(path, content[32:]):
            return cast(Output, dict(np.load(io.BytesIO(content[32:]), allow_pickle=False)))
    return None


def store(path: Path | None, arrays: Output) -> None:
    if path is not None:
        body = io.BytesIO()
        np.savez(body, **cast(dict[str, Any], arrays))
        with contextlib.suppress(OSError):  # a full or read-only disk must not cost the result
            write_whole(path, _seal(path, body.getvalue()) + body.getvalue())
