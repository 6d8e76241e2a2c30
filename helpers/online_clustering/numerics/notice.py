"""Tells whoever is waiting that the first run has to compile."""

import os
import sys
from functools import cache

PROGRESS_VARIABLE = "ONLINE_CLUSTERING_PROGRESS"
NOTICE = "Compiling for this machine, which takes some seconds. Later runs will not wait."


def is_progress_off() -> bool:
    """Whether the user has switched off progress bars, and this notice with them."""
    return os.environ.get(PROGRESS_VARIABLE, "").lower() in ("off", "0")


@cache
def announce_compiling() -> None:
    """Say it once, on a terminal or in Jupyter, unless progress is switched off."""
    if is_progress_off():
        return
    if "ipykernel" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        from IPython.display import display

        # nbval ignores an empty output and its updates, and a saved notebook holds only the last.
        output = display({}, raw=True, display_id=True)
        output.update({"text/plain": NOTICE}, raw=True)

        def erase(_: object) -> None:
            shell.events.unregister("post_run_cell", erase)
            output.update({}, raw=True)

        shell.events.register("post_run_cell", erase)
    elif sys.stderr and sys.stderr.isatty():
        print(NOTICE, file=sys.stderr)
