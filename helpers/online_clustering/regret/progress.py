"""A progress bar with the time left, for work that takes a while."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tqdm import tqdm

from ..game import Tick
from ..numerics.notice import is_progress_off

DELAY = 2.0  # the seconds before it appears


@contextmanager
def progress(rounds: int) -> Iterator[Tick]:
    """Show a bar for so many rounds, in Jupyter or on a terminal, and remove it at the end."""
    is_off = is_progress_off()
    # tqdm would otherwise learn from quick rounds to skip updates, and then stall in slow ones.
    style = {"miniters": 0, "unit": " rounds", "unit_scale": True, "delay": DELAY, "leave": False}
    with tqdm(total=rounds, **style, **{"disable": True} if is_off else _place()) as bar:
        # Rounding could take the ticks beyond the total.
        yield float if bar.disable else lambda done: bar.update(min(done, rounds - bar.n))


def _place() -> dict[str, object]:
    """The arguments that make tqdm draw where a person is looking, or nowhere."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None or not hasattr(shell, "get_parent"):  # only a notebook's kernel has that
        return {"disable": not (sys.stderr and sys.stderr.isatty())}
    if shell.get_parent().get("content", {}).get("allow_stdin", True):
        return {"file": sys.stdout, "ncols": 90}  # stderr would leave a pink strip, like an error
    # papermill and nbconvert allow no input and show no cell. Their terminal is the kernel's own.
    with suppress(OSError, ValueError):
        if os.isatty(terminal := sys.stderr.fileno()):
            return {"file": os.fdopen(terminal, "w", closefd=False), "position": 1}
    return {"disable": True}
