"""Runs tasks here, on joblib workers or on a Dask cluster, with a cache and a progress bar."""

from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..afresh import for_worker, unpacked
from ..checks import InputError, whole
from ..game import Tick
from . import cache
from .cache import Output
from .inputs import users_part
from .progress import progress

Call = partial[tuple[int, Output]]
Finished = Generator[tuple[int, Output], None, None]


class Task(NamedTuple):
    run: partial[Output]  # still wants its `Tick`
    rounds: int  # what its ticks add up to
    entry: Path | None


def execute(tasks: list[Task], jobs: int, scheduler: str | None) -> list[Output]:
    jobs = -1 if jobs == -1 else whole("jobs", jobs)
    done = {i: output for i, task in enumerate(tasks) if (output := cache.load(task.entry))}
    for output in done.values():
        output["cached"] = True
    pending = [i for i in range(len(tasks)) if i not in done]
    is_sent = bool(pending) if scheduler else jobs != 1 and len(pending) > 1
    calls = (_sent(i, tasks[i]) for i in pending)
    with progress(sum(tasks[i].rounds for i in pending)) as tick:
        if is_sent and scheduler:
            finished = _on_dask(calls, scheduler)
        elif is_sent:
            finished = _on_joblib(calls, min(jobs, len(pending)))
        else:
            finished = (_run(i, tasks[i].run, tick) for i in pending)
        with closing(finished):  # stops the workers, whatever interrupts the loop
            for i, output in finished:
                cache.store(tasks[i].entry, output)
                done[i] = output
                tick(is_sent * tasks[i].rounds)  # a worker's rounds count when they end
    return [done[i] for i in range(len(tasks))]


def _run(i: int, run: partial[Output], tick: Tick) -> tuple[int, Output]:
    return i, run.func(*map(unpacked, run.args), tick)


def _sent(i: int, task: Task) -> Call:
    parts = [p if (own := users_part(p)) is None else for_worker(p, own) for p in task.run.args]
    return partial(_run, i, partial(task.run.func, *parts), lambda rounds: None)


def _on_joblib(calls: Iterable[Call], jobs: int) -> Finished:
    from joblib import Parallel, delayed

    parallel = Parallel(jobs, backend="loky", return_as="generator_unordered", batch_size=1)
    yield from parallel(delayed(call)() for call in calls)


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
