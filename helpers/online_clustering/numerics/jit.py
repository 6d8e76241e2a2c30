"""The one way in which this package compiles a kernel."""

import zlib
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numba
from numba.extending import overload

from ..files import PACKAGE

F = TypeVar("F", bound=Callable[..., Any])

# numba's cache watches a kernel's own file alone, and would miss a change in what it calls.
_FILES = [*PACKAGE.glob("numerics/*.py"), *PACKAGE.glob("search/*.py")]
SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(_FILES)))
OPTIONS: Any = {
    "fastmath": {"reassoc", "contract", "nsz"},  # sums may vectorise; infinities keep their meaning
    "error_model": "numpy",
    # Otherwise callers share whichever copy of a callee was loaded first. The copies order their
    # sums differently, so results would depend on what the process had run before.
    "forceinline": True,
}


def _compile(function: F, **options: Any) -> F:
    function.__qualname__ += f"_{SOURCES:x}"
    try:
        return numba.njit(cache=True, **OPTIONS, **options)(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(**OPTIONS, **options)(function)


def kernel(function: F) -> F:
    """Compile on first use."""
    return _compile(function, _nrt=True)


def lean_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so need not count references."""
    return _compile(function, _nrt=False)


def typed_once(function: Any) -> Callable[..., Any]:
    """A kernel whose new first argument is a key, which must settle the others' types and layouts.

    numba would take five microseconds over the types of two dozen arrays, at every call.
    """
    compiled: dict[Hashable, Callable[..., Any]] = {}

    def call(key: Hashable, *arguments: Any) -> Any:
        if key not in compiled:
            compiled[key] = function.compile(tuple(map(numba.typeof, arguments)))
        return compiled[key](*arguments)

    return call


def by_pool(versions: dict[type, Any]) -> Callable[..., Any]:
    """Within a kernel, it calls the version that suits its first argument, a named tuple."""

    def chosen(pool: Any, *arguments: Any) -> Any:
        return versions[type(pool)](pool, *arguments)

    @overload(chosen, jit_options=OPTIONS | {"_nrt": False}, strict=False)
    def choose(pool: Any, *arguments: Any) -> Any:
        return versions[pool.instance_class].py_func

    return chosen
