"""Runs tasks here, on joblib workers or on a Dask cluster, with a cache and a progress bar."""

import os
import signal
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from ..afresh import for_worker, unpacked
from ..checks import Floats, InputError, whole
from ..game import Tick
from . import cache
from .cache import Output
from .inputs import users_part
from .progress import progress

POLL = 0.5  # the seconds between two looks at the workers' progress

Call = partial[tuple[int, Output]]
Finished = Generator[tuple[int, Output], None, None]  # each task's position and output


class Task(NamedTuple):
    run: partial[Output]  # its last argument, a `Tick`, is still to be given
    rounds: int  # what its ticks add up to
    entry: Path | None  # its file in the cache


def execute(tasks: list[Task], jobs: int, scheduler: str | None) -> list[Output]:
    jobs = -1 if jobs == -1 else whole("jobs", jobs)
    done = {i: output for i, task in enumerate(tasks) if (output := cache.load(task.entry))}
    for output in done.values():
        output["cached"] = True
    pending = {i: task for i, task in enumerate(tasks) if i not in done}
    with progress(sum(task.rounds for task in pending.values())) as tick:
        if (scheduler and pending) or (jobs != 1 and len(pending) > 1):
            finished = _on_workers(pending, jobs, scheduler, tick)
        else:
            finished = ((i, task.run(tick)) for i, task in pending.items())
        with closing(finished):  # this stops the workers, whatever interrupts the loop
            for i, output in finished:
                cache.store(tasks[i].entry, output)
                done[i] = output
    return [done[i] for i in range(len(tasks))]


def _on_workers(tasks: dict[int, Task], jobs: int, scheduler: str | None, tick: Tick) -> Finished:
    with _counters(max(tasks) + 1, tick) as played:
        calls = (_packed(i, task.run, played[i : i + 1]) for i, task in tasks.items())
        jobs = min(jobs, len(tasks))
        with closing(_on_dask(calls, scheduler) if scheduler else _on_joblib(calls, jobs)) as ended:
            for i, output in ended:
                played[i] = tasks[i].rounds  # Dask's workers count in a copy, which we cannot see
                yield i, output


@contextmanager
def _counters(count: int, tick: Tick) -> Iterator[Floats]:
    """A memory map in which joblib's workers count rounds, while a thread passes them to `tick`."""

    def watch() -> None:
        passed, is_over = 0.0, False
        while not is_over:
            is_over = over.wait(POLL)
            tick((total := float(played.sum())) - passed)
            passed = total

    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        played = np.memmap(Path(folder, "played"), np.float64, "w+", shape=count)
        over, watcher = threading.Event(), threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield played
        finally:
            over.set()
            watcher.join()


def _packed(i: int, run: partial[Output], counter: Floats) -> Call:
    parts = [p if (own := users_part(p)) is None else for_worker(p, own) for p in run.args]
    return partial(_work, i, partial(run.func, *parts), counter)


def _work(i: int, run: partial[Output], counter: Floats) -> tuple[int, Output]:
    def tick(rounds: float) -> None:
        counter[0] += rounds

    return i, run.func(*map(unpacked, run.args), tick)


def _on_joblib(calls: Iterable[Call], jobs: int) -> Finished:
    yield from processes(jobs)(delayed(call)() for call in calls)


def processes(jobs: int) -> Parallel:
    """Workers that give their results as they finish, and that do not outlive this process."""
    watch = {"initializer": end_with, "initargs": (os.getpid(),)}
    return Parallel(jobs, "loky", return_as="generator_unordered", batch_size=1, **watch)


def end_with(parent: int) -> None:
    """End this process once `parent` is gone, since a killed parent cannot stop its children."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        # A kernel leads a process group, which holds its own workers.
        (os.killpg if os.getpgrp() == os.getpid() else os.kill)(os.getpid(), signal.SIGTERM)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _on_dask(calls: Iterable[Call], address: str) -> Finished:
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install distributed") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        futures = [client.submit(call, pure=False) for call in calls]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
