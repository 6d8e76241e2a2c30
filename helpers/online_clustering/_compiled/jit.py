"""The one way in which this package compiles a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

from .._plumbing.checks import Floats, Ints

# Rounds to absorb: each one's atom, its weight, and the cost below which to stop after it.
Rounds = tuple[Ints, Floats, Floats]
# Atoms: their means, their weights, and for the first few a row of variances about the mean.
Clumps = tuple[Floats, Floats, Floats]

F = TypeVar("F", bound=Callable[..., Any])


def _compile(function: F, **options: Any) -> F:
    # Sums may be reordered so that they vectorise. Infinities keep their meaning.
    options |= {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
    # Otherwise callers share whichever copy of a callee was loaded first. The copies order their
    # sums differently, so results would depend on what the process had run before.
    options["forceinline"] = True
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(**options)(function)


def kernel(function: F) -> F:
    """Compile on first use. numba's cache watches one file, so a kernel calls only its own file."""
    return _compile(function)


def inlined(function: F) -> F:
    """A kernel's innermost step, which allocates nothing, and so need not count references."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)
