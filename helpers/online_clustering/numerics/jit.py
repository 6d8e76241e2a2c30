"""How this package compiles a *kernel*: a function on arrays, which numba makes machine code."""

import ctypes
import zlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, Self, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, cgutils
from numba.extending import intrinsic, overload

from ..files import PACKAGE
from .notice import announce_compiling

F = TypeVar("F", bound=Callable[..., object])

# numba's cache watches a kernel's own file alone, and would miss a change in what it calls.
_FILES = [*PACKAGE.glob("numerics/*.py"), *PACKAGE.glob("search/*.py")]
SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(_FILES)))
OPTIONS: Any = {
    "fastmath": {"reassoc", "contract", "nsz"},  # Sums may vectorise, and infinity keeps its sense.
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Otherwise callers share whichever copy of a callee was loaded first. The copies order their
    # sums differently, so results would depend on what the process had run before.
    "forceinline": True,
}

# numba compiles a kernel anew for each width of integer and each constant. This spares it that.
as_index = cast(Callable[[object], int], np.int64)


class _Cache(caching.FunctionCache):
    """numba's cache on disk, in which a damaged entry counts as a missing one."""

    def load_overload(self, *arguments: object) -> object:
        compiled = None
        try:
            compiled = super().load_overload(*arguments)
        except Exception:  # A truncated pickle can fail in almost any way.
            self.flush()
        if compiled is None:
            announce_compiling()
        return compiled


def _compile(function: F, **options: object) -> F:
    function.__qualname__ += f"_{SOURCES:x}"
    dispatcher: Any = numba.njit(**OPTIONS | options)(function)
    with suppress(RuntimeError):  # Neither the install nor the home folder may be writable.
        dispatcher._cache = _Cache(function)
    return dispatcher


def kernel(function: F) -> F:
    """Compile the function on first use, and keep the result on disk."""
    return _compile(function, _nrt=True)


def lean_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so need not count references."""
    return _compile(function, _nrt=False)


def inlined(function: F) -> F:
    """A kernel with a single caller. Compiling it as a part of that caller saves seconds."""
    return _compile(function, _nrt=True, inline="always")


def typed_once(function: Any) -> Callable[..., int]:
    """A kernel whose new first argument is a key, which must settle the others' types and layouts.

    numba would take five microseconds over the types of two dozen arrays, at every call. Nothing
    checks them here, so a user's array must be converted before it is passed.
    """
    compiled: dict[Hashable, Callable[..., int]] = {}

    def call(key: Hashable, *arguments: object) -> int:
        if key not in compiled:
            compiled[key] = function.compile(tuple(map(numba.typeof, arguments)))
        return compiled[key](*arguments)

    return call


def by_type(versions: dict[type, Any]) -> Callable[..., Any]:
    """Within a kernel, it calls the version that suits its first argument, a named tuple."""

    def chosen(first: tuple, *arguments: object) -> object:
        return versions[type(first)](first, *arguments)

    @overload(chosen, jit_options=OPTIONS | {"_nrt": False}, strict=False)
    def choose(first: Any, *arguments: object) -> object:
        return versions[first.instance_class].py_func

    return chosen


@intrinsic
def _check_signals(typing_context: object) -> tuple[object, object]:
    def generate(context: Any, builder: ir.IRBuilder, *_: object) -> None:
        kind = ir.FunctionType(ir.IntType(32), [])
        check = cgutils.get_or_insert_function(builder.module, kind, "PyErr_CheckSignals")
        with builder.if_then(cgutils.is_not_null(builder, builder.call(check, []))):
            context.call_conv.return_exc(builder)

    return numba.none(), generate


# Within a long kernel, this lets Python handle Ctrl-C, and passes on the exception that it raises.
allow_interrupt = cast(Callable[[], None], _check_signals)


class Record(ctypes.Structure):
    """Named numbers that both Python and kernels read and write. They all start at 0.

    A subclass declares them as annotations, under `@record`. A kernel is given `array`, whose one
    element has the same fields in the same memory.
    """

    array: np.ndarray
    dtype: np.dtype

    @classmethod
    def of(cls, **values: float) -> Self:
        return cls(**values).copy()

    @classmethod
    def viewing(cls, array: np.ndarray) -> Self:
        new = cls.from_buffer(array.view(np.uint8).data)
        new.array = array
        return new

    def copy(self) -> Self:
        memory = bytearray(self)
        new = type(self).from_buffer(memory)
        new.array = np.frombuffer(memory, self.dtype)
        return new

    def __reduce__(self) -> tuple[object, ...]:
        return self.viewing, (self.array,)


R = TypeVar("R", bound=Record)


def record(cls: type[R]) -> type[R]:
    kinds: dict[type, Any] = {float: ctypes.c_double, int: ctypes.c_int64, bool: ctypes.c_bool}
    cls._fields_ = [(name, kinds[kind]) for name, kind in cls.__annotations__.items()]
    cls.dtype = np.dtype(cls._fields_, align=True)
    return cls
