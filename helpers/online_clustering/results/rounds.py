"""The rounds at which a result holds regret."""

from collections.abc import Iterable

import numpy as np

from ..checks import Ints


def log_rounds(horizon: int) -> Ints:
    """Ten rounds in each decade, and the last round."""
    rounds = np.round(10 ** np.arange(0, np.log10(horizon), 0.1)).astype(np.int64)
    return np.union1d(rounds[rounds < horizon], [horizon])


def blocks(horizon: int, window: int | None) -> list[tuple[int, int]]:
    """The start and end of each block of rounds for which the comparator chooses one model."""
    size = window or horizon
    return [(start, min(start + size, horizon)) for start in range(0, horizon, size)]


def checkpoints(horizon: int, k: int, window: int | None, extra: Iterable[int]) -> Ints:
    """The rounds that are always measured. Round k is among them because it ends the opening."""
    ends = [end for _, end in blocks(horizon, window)]
    return np.union1d(log_rounds(horizon), [*ends, *extra, min(k, horizon)])
