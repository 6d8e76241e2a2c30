"""One seed, three independent generators: changing the learner never changes the points."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from .checks import whole

_GLOBALS_IN_USE = threading.RLock()  # runs on the threads of one worker take turns


class Generators(NamedTuple):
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
