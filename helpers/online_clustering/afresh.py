"""Copies of a user's learner, stream or adversary, with all of the user's code that it reaches.

That is its classes, functions, globals and closures, in every module that is not installed and in
the package that defines it. Libraries are shared. So are read-only memory maps, modules that a
function imports while it runs, and globals that have no copy, such as open files. Such a global
makes workers import the user's module anew, without the changes made to it since. What a user's
constructor built is never edited: if it holds a library's array or a read-only one, a copy plays.
"""

import copy
import ctypes
import functools
import inspect
import io
import linecache
import marshal
import operator
import os
import pickle
import pkgutil
import re
import sys
import threading
from abc import ABCMeta
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Protocol, TypeVar

import cloudpickle
import numpy as np

from .checks import InputError

T = TypeVar("T")

LIBRARIES = {"online_clustering", "sklearn", "river", *sys.stdlib_module_names}
LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
FAILURES = TypeError, ValueError, AttributeError, RuntimeError, pickle.PickleError
IMMUTABLE = 1 << 8  # the flag of a class that is written in C
CACHED = type(functools.cache(len))
# These objects must stay unique. A run seeds the global generators, and would miss their copies.
UNIQUE = "dataclasses:MISSING", "random:random.__self__", "numpy.random:random.__self__"
SINGLETONS = {id(pkgutil.resolve_name(name)): name for name in UNIQUE}
# These attributes are not copied: Python makes them anew, or they have had their effect already.
ONCE = re.compile(r"_abc_impl|__(dict|weakref|annotate_func|init_subclass|builtins|loader|spec)__")


def is_maker(thing: object) -> bool:
    return inspect.isclass(thing) or inspect.isroutine(thing) or type(thing) is functools.partial


def afresh(thing: T) -> T:
    """A copy of `thing`. A global that has no copy, such as an open file, is shared with it."""
    try:
        parcel = _Parcel(thing, thing)
        if parcel.uncopied and not is_maker(thing):
            copy.deepcopy(thing)  # this fails if the uncopied part is the thing's own, not a global
        return _unpack(parcel.file, parcel.shared)
    except FAILURES as error:
        raise InputError(
            f"{getattr(thing, '__name__', type(thing).__name__)} cannot be copied for each run "
            f"({error}). Make that part in a learner's constructor and pass the class, or a "
            "function that calls it. A stream or adversary can make it in draw or send"
        ) from error


def unshared(made: T, make_again: Callable[[], T]) -> T:
    """`made`, or a copy of it if it reaches a read-only array or one that a second shares."""
    with suppress(*FAILURES):  # if there is no copy and state leaks, the short trial refuses it
        arrays = _Parcel(made, made).arrays
        is_frozen = not all(array.flags.writeable for array in arrays.values())
        if is_frozen or (arrays and arrays.keys() & _Parcel(make_again(), made).arrays.keys()):
            return afresh(made)
    return made


def for_worker(thing: object, users_part: object) -> object:
    """Pack `thing` for a worker, since importing its module there would lose later changes."""
    with suppress(*FAILURES):
        if not (parcel := _Parcel(thing, users_part)).uncopied:
            cloudpickle.dumps([x for x in parcel.shared.values() if type(x) is not np.memmap])
            return parcel
    try:
        cloudpickle.dumps(thing)  # a worker that imports the module opens its files for itself
    except FAILURES as error:
        raise InputError(
            f"your code cannot be sent to workers ({error}): make that part where it is used, "
            "such as in the learner's constructor, or use jobs=1"
        ) from error
    return thing


def unpacked(part: object) -> object:
    """Undo `for_worker`. Sending does so too, but on a single core joblib sends nothing."""
    return copy.copy(part) if isinstance(part, _Parcel) else part


class _Parcel(cloudpickle.Pickler):
    """`thing`, pickled, and the parts that its copies share with it."""

    def __init__(self, thing: object, users_part: object) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file, protocol=4)
        self.shared: dict[int, object] = {}
        self.arrays: dict[int, np.ndarray] = {}  # those that it reaches, by their ids
        self.uncopied = False
        maker = users_part.func if isinstance(users_part, functools.partial) else users_part
        bases = inspect.getmro(maker if isinstance(maker, type) else type(maker))
        makers = maker, *(base for base in bases if hasattr(base, "update"))
        self.homes = {str(getattr(one, "__module__", "")).partition(".")[0] for one in makers}
        self.dump(thing)

    def __reduce__(self) -> tuple[object, ...]:
        return _unpack, (self.file, self.shared)

    def is_users(self, module: str | None) -> bool:
        """Whether a module is to be copied: it is not installed, or defines the user's class."""
        package = str(module).partition(".")[0]
        file = _file(str(module)) or _file(package) or "a cell.py"
        is_installed = _is_installed(file, str(module).count(".")) and package not in self.homes
        is_library = package in LIBRARIES or is_installed or not file.endswith(".py")
        return module == "__main__" or not (is_library or module is None)

    def persistent_id(self, part: object) -> int | None:
        return id(part) if id(part) in self.shared else None

    def reducer_override(self, part: Any) -> object:
        kind = type(part)
        if issubclass(kind, type):
            # An exception must stay catchable, and a library's metaclass (Enum's) may not copy.
            is_plain = kind in (type, ABCMeta, type(Protocol)) or self.is_users(kind.__module__)
            is_fixed = part.__flags__ & IMMUTABLE or BaseException in part.__mro__
            if is_fixed or not (is_plain and self.is_users(part.__module__)):
                return self.share(part)
            first = {k: v for k, v in vars(part).items() if k in ("__module__", "__orig_bases__")}
            return kind, (part.__name__, part.__bases__, first), _own(part), None, None, _fill
        if kind is FunctionType and self.is_users(part.__module__):
            return self._dynamic_function_reduce(part)
        if kind is CodeType:  # cloudpickle would drop the file's name, which a traceback needs
            return _code, (marshal.dumps(part), linecache.getlines(part.co_filename))
        if kind in (ModuleType, _Module) and self.is_users(part.__name__):
            return _Module, (self.globals_ref.setdefault(id(vars(part)), {}),), _own(part)
        if kind is CACHED and self.is_users(part.__module__):
            return _cached, (part.__wrapped__, *part.cache_parameters().values())
        if kind is np.ndarray:
            self.arrays[id(part)] = part
            if (root := _root(part)) is not part:
                offset = part.ctypes.data - root.ctypes.data
                return np.ndarray, (part.shape, part.dtype, root, offset, part.strides)
        if kind in LOCKS:
            return LOCKS[kind], ()
        if id(part) in SINGLETONS:
            return pkgutil.resolve_name, (SINGLETONS[id(part)],)
        if kind in (object, np.ufunc) or (kind is np.memmap and part.mode == "r"):
            return self.share(part)
        if kind is FunctionType:
            return super().reducer_override(part)
        if not issubclass(kind, io.TextIOWrapper | ctypes.CDLL):  # their copies would not work
            with suppress(*FAILURES):
                reduce = self.dispatch_table.get(kind)
                return reduce(part) if reduce else part.__reduce_ex__(self.proto)
        self.uncopied = True
        return self.share(part)

    def share(self, part: object) -> tuple[object, ...]:
        self.shared[id(part)] = part
        return operator.getitem, ([part], 0)  # in the list, `persistent_id` now knows it


class _Module:
    """The copy of a user's module. Its attributes are the globals of its functions' copies."""

    def __init__(self, namespace: dict[str, object]) -> None:
        self.__dict__ = namespace


def _file(module: str) -> str | None:
    return getattr(sys.modules.get(module), "__dict__", {}).get("__file__")


@functools.cache
def _is_installed(file: str, depth: int) -> bool:
    """Whether pip installed the file. A `--target` folder has any name, but holds pip's records."""
    folders = Path(file).parents[: depth + 1 + file.endswith("__init__.py")]
    return "-packages" in file or any(any(folder.glob("*.dist-info")) for folder in folders)


def _own(holder: object) -> dict[str, object]:
    kept = {name: part for name, part in vars(holder).items() if not ONCE.fullmatch(name)}
    return {name: part for name, part in kept.items() if not inspect.ismemberdescriptor(part)}


def _fill(kind: type, attributes: dict[str, object]) -> None:
    for name, part in attributes.items():
        setattr(kind, name, part)


def _code(marshalled: bytes, lines: list[str]) -> CodeType:
    """A notebook's cell is in no file, so a worker is told its lines for the sake of tracebacks."""
    code = marshal.loads(marshalled)
    if lines and not os.path.exists(name := code.co_filename):
        linecache.cache[name] = len(lines), None, lines, name
    return code


def _cached(function: Callable[..., T], maxsize: int | None, typed: bool) -> Callable[..., T]:
    return functools.lru_cache(maxsize, typed)(function)


def _root(view: np.ndarray) -> np.ndarray:
    """The array that `view` is a view of, or else itself. Plain pickling would separate the two."""
    link: object = view
    root = view
    while (link := getattr(link, "base", None)) is not None:
        root = link if isinstance(link, np.ndarray) else root
    is_plain = type(root) is np.ndarray and root.flags.forc and not root.dtype.hasobject
    return root if is_plain and view.size else view


def _unpack(file: io.BytesIO, shared: dict[int, object]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: int) -> object:
            return shared[key]

    file.seek(0)
    return Unpickler(file).load()
