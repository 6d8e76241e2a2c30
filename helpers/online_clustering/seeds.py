"""What makes a run repeat: its random generators, and arithmetic on a single thread."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from .checks import whole

_GLOBALS_IN_USE = threading.RLock()  # runs on the threads of one worker take turns


class Generators(NamedTuple):
    """They are independent, so that changing the learner never changes a stream's points."""

    stream: np.random.Generator
    learner: np.random.Generator
    comparator: np.random.Generator


def generators(seed: int) -> Generators:
    return Generators(*np.random.default_rng(whole("seed", seed, least=0)).spawn(3))


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seeds NumPy's and Python's global generators, and then puts them back as they were."""
    numpys, pythons = generators(seed).learner.integers(2**32, size=2).tolist()
    with _GLOBALS_IN_USE:
        before = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
        np.random.seed(numpys)  # noqa: NPY002
        random.seed(pythons)
        try:
            yield
        finally:
            np.random.set_state(before[0])  # noqa: NPY002
            random.setstate(before[1])


@contextmanager
def same_arithmetic() -> Iterator[None]:
    """Compute on one thread, as a worker does, and let tiny probabilities round to 0 in silence."""
    # Finding the libraries' thread pools takes longer than a short run. Only an import can add
    # one, so the last search holds for as long as the number of imported modules is the same.
    pools = _thread_pools(imported=len(sys.modules))
    with pools.limit(limits=1), np.errstate(under="ignore"):
        yield


@lru_cache(1)
def _thread_pools(imported: int) -> ThreadpoolController:
    return ThreadpoolController()
