"""A progress bar that keeps moving while kernels compile and workers run."""

import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from .._plumbing.checks import Floats

PROGRESS_VARIABLE = "ONLINE_CLUSTERING_PROGRESS"  # "off" hides the bar
DELAY, REFRESH = 2.0, 0.25  # seconds
WIDTH = 72
STYLE = {"unit": " rounds", "unit_scale": True}

Watcher = Callable[[str], None]  # shows the bar's text, which is empty once the work has ended
watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)  # in the default's place


@dataclass(frozen=True)
class Counter:
    """Counts one task's rounds. joblib hands a mapped file to its workers without copying it."""

    done: Floats
    task: int

    def __call__(self, rounds: float) -> None:
        self.done[self.task] += rounds


@contextmanager
def progress(rounds: list[int]) -> Iterator[list[Counter]]:
    """A counter for each task. The bar appears only if the work takes a while."""
    if not (rounds and (show := watcher.get() or _default_watcher())):
        yield [Counter(np.zeros(1), 0) for _ in rounds]
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        done = np.memmap(Path(folder, "done"), np.float64, "w+", shape=len(rounds))
        stop = threading.Event()
        started = time.perf_counter()

        def follow() -> None:
            while not stop.wait(REFRESH):
                if (seconds := time.perf_counter() - started) > DELAY:
                    count = np.minimum(done, rounds).sum()
                    show(tqdm.format_meter(count, sum(rounds), seconds, WIDTH, **STYLE))
            if time.perf_counter() - started > DELAY:
                show("")

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield [Counter(done, task) for task in range(len(rounds))]
        finally:
            stop.set()
            follower.join()


def _default_watcher() -> Watcher | None:
    if os.environ.get(PROGRESS_VARIABLE, "").lower() in ("off", "0"):
        return None
    if "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        return _InCell()
    return _in_terminal if sys.stderr and sys.stderr.isatty() else None


def _in_terminal(bar: str) -> None:
    print(f"\r{bar:{WIDTH}}\r", end="", file=sys.stderr, flush=True)


class _InCell:
    """An output that can vanish. Text on stderr would leave an empty pink strip."""

    def __init__(self) -> None:
        self.handle: Any = None

    def __call__(self, bar: str) -> None:
        from IPython.display import display

        if self.handle:
            self.handle.update({"text/plain": bar}, raw=True)
        elif bar:
            self.handle = display({"text/plain": bar}, raw=True, display_id=True)
