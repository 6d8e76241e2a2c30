"""Finished runs, kept on disk under a key of everything that they depend on."""

import contextlib
import hashlib
import io
import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..files import PACKAGE, user_cache, write_whole
from .harness import Output

CACHE_VARIABLE = "ONLINE_CLUSTERING_CACHE"  # a folder, or "off"


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in "online-clustering", "numpy", "numba", "scipy", "scikit-learn", "river":
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


# Read on import, so that it describes the code that runs even if the files are edited later.
_CODE = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))
    + repr(versions()).encode()
).hexdigest()


def entry(*parts: object) -> Path | None:
    """The file for a run described by `parts`. None if caching is off or a part is unknown."""
    setting = os.environ.get(CACHE_VARIABLE, "")
    if setting.lower() in ("off", "0") or None in parts:
        return None
    folder = Path(setting).expanduser() if setting else user_cache() / "runs"
    return folder / f"{hashlib.sha256(repr((_CODE, parts)).encode()).hexdigest()}.run"


def _seal(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).digest()


def load(path: Path | None) -> Output | None:
    """None if the entry is missing or damaged."""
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
