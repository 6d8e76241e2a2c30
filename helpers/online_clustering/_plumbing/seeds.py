"""One seed, three independent generators: changing the learner never changes the points."""

from typing import NamedTuple

import numpy as np

from .checks import whole


class Generators(NamedTuple):
    stream: np.random.Generator
    learner: np.random.Generator
    comparator: np.random.Generator


def generators(seed: int) -> Generators:
    return Generators(*np.random.default_rng(whole("seed", seed, least=0)).spawn(3))
