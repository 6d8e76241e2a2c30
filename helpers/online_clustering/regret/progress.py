"""A progress bar for work that takes a while."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from ..game import Tick

PROGRESS_VARIABLE = "ONLINE_CLUSTERING_PROGRESS"  # "off" hides the bar
DELAY = 2.0  # seconds


@contextmanager
def progress(rounds: int) -> Iterator[Tick]:
    is_off = os.environ.get(PROGRESS_VARIABLE, "").lower() in ("off", "0")
    is_watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
    style = {"unit": " rounds", "unit_scale": True, "delay": DELAY, "leave": False}
    with tqdm(total=rounds, disable=is_off or not is_watched, **style) as bar:
        yield lambda done: bar.update(min(done, rounds - bar.n))  # rounding can overshoot
