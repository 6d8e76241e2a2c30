"""When a descent stops. The rule is the same for k-means and for mixtures."""

from typing import NamedTuple

from ..numerics.jit import lean_kernel


class Stopping(NamedTuple):
    tolerance: float  # A step that gains less is the last. Each family says in which unit.
    steps: int  # A descent takes at most so many.
    patience: float  # A restart is given up if so many more steps like its last would not do.
    rounds: int  # The points stand for so many.
    is_exhaustive: bool  # The points are few, so every one is looked at in every step.


@lean_kernel
def is_hopeless(before: float, after: float, bar: float, stopping: Stopping) -> bool:
    """Whether a descent whose last step went from `before` to `after` will stay above `bar`."""
    return after - stopping.patience * max(before - after, 0.0) > bar
