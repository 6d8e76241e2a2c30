"""Finds MNIST's four files, downloads them if need be, and checks them."""

import gzip
import hashlib
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..checks import InputError
from ..files import shipped, user_cache

FOLDER_VARIABLE = "ONLINE_CLUSTERING_MNIST"
MIRROR = "https://storage.googleapis.com/cvdf-datasets/mnist/"
RETRIES = 2
MD5 = {  # of the uncompressed bytes, because mirrors compress differently
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
}


def _verified(path: Path, name: str) -> bytes:
    content = path.read_bytes()
    with suppress(OSError, EOFError, zlib.error):  # it may be unpacked already, or be damaged
        content = gzip.decompress(content)
    if hashlib.md5(content, usedforsecurity=False).hexdigest() != MD5[name]:
        raise InputError(f"{path} is damaged, or is not MNIST's {name}: replace it")
    return content


def _download(name: str) -> bytes:
    import pooch

    packed = f"{name}.gz"  # pooch gets no hash, which would fit only one mirror's compression
    store = pooch.Pooch(user_cache() / "mnist", MIRROR, {packed: None}, retry_if_failed=RETRIES)
    try:
        path = store.fetch(packed, downloader=pooch.HTTPDownloader(timeout=30))
        return _verified(Path(path), name)
    except (OSError, InputError) as error:
        (store.abspath / packed).unlink(missing_ok=True)
        cause = "a damaged or wrong file" if isinstance(error, InputError) else "no file"
        cure = f"Try again, or set the variable {FOLDER_VARIABLE} to a folder with train-*.gz"
        raise InputError(f"downloading {packed} from {MIRROR} gave {cause}. {cure}") from error


def _content(name: str, folder: str | None) -> bytes:
    if name.startswith("t10k"):
        return _verified(shipped("data") / f"{name}.gz", name)
    if not folder:
        return _download(name)
    for path in Path(folder).expanduser() / f"{name}.gz", Path(folder).expanduser() / name:
        if path.is_file():
            return _verified(path, name)
    raise InputError(f"{FOLDER_VARIABLE} names the folder {folder}, which holds no {name}.gz")


@cache
def load(full: bool, folder: str | None = None) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Images (n, 784) and digits (n,): the test set, or the training set and then the test set."""
    parts = ["train", "t10k"] if full else ["t10k"]
    images = b"".join(_content(f"{part}-images-idx3-ubyte", folder)[16:] for part in parts)
    digits = b"".join(_content(f"{part}-labels-idx1-ubyte", folder)[8:] for part in parts)
    return np.frombuffer(images, np.uint8).reshape(-1, 784), np.frombuffer(digits, np.uint8)
