"""Where the package's files live, and how it writes one without ever leaving half of it."""

import os
import uuid
from pathlib import Path

import platformdirs
from pathvalidate import sanitize_filename

PACKAGE = Path(__file__).parent
LONGEST_NAME = 100  # in bytes; it is short, since Windows limits a whole path to 260 characters


def shipped(folder: str) -> Path:
    """Find `data`, `docs`, `notebooks` or `paper`, in an installed package or in a checkout."""
    return PACKAGE / folder if (PACKAGE / folder).is_dir() else PACKAGE.parents[1] / folder


def user_cache() -> Path:
    return platformdirs.user_cache_path("online-clustering")


def folder_name(label: object) -> str:
    """Turn `label` into a folder's name that every system allows. Two labels may share one."""
    text = str(label).encode(errors="replace")[:LONGEST_NAME].decode(errors="ignore")
    return sanitize_filename(text.strip(". "), "-") or "unnamed"


def write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        scratch.write_bytes(content)
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)
