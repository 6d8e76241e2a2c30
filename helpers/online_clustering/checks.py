"""Checks at the package's boundary, so that the code behind it can trust its arguments."""

import difflib
import inspect
import math
import traceback
import warnings
from collections.abc import Iterable, Sized
from itertools import takewhile
from numbers import Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from .files import PACKAGE

T = TypeVar("T")
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MAX_VALUES = 500_000_000  # Points x columns. As float64 that is 4 GB, or nine times MNIST.
MAX_ROUNDS = 50_000_000
MAX_EFFORT = 1_000
MAX_MAGNITUDE = 1e140  # sums of squares must stay finite


class InputError(ValueError):
    """A mistake in the data, the settings or a user's learner. The message names the cause."""


def warn(note: str) -> str:
    """Warn at the user's own line, and return the note for the result to keep."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    ours = takewhile(lambda frame: frame.f_code.co_filename.startswith(str(PACKAGE)), frames)
    warnings.warn(note, stacklevel=1 + len(list(ours)))
    return note


def whole(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """`value` as an int. 1e5 counts as one, since that is how people type horizons."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and least <= value < math.inf and value == int(value)):
        shown = f"{value:g}" if isinstance(value, float) else repr(value)
        raise InputError(f"{name} must be a whole number of at least {least}, not {shown}")
    if value > most:
        raise InputError(f"{name} is beyond the limit of {most:,}")
    return int(value)


def positive(name: str, value: Any, *, or_zero: bool = False) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and (0 < value < math.inf or (or_zero and value == 0))):
        bound = "0 or more" if or_zero else "above 0"
        raise InputError(f"{name} must be a finite number, {bound}, not {value!r}")
    return float(value)


def checked_effort(effort: float) -> float:
    if (effort := positive("effort", effort)) > MAX_EFFORT:
        raise InputError(f"effort = {effort:g} is beyond the limit of {MAX_EFFORT:,}")
    return effort


def share(name: str, value: float) -> float:
    if positive(name, value) > 1:
        raise InputError(f"{name} must be above 0 and at most 1, not {value!r}")
    return float(value)


def one_of(kind: str, value: object, choices: Iterable[str]) -> str:
    """The choice that `value` spells, in any letter case."""
    by_case = {choice.lower(): choice for choice in choices}
    key = str(value).lower()
    if key in by_case:
        return by_case[key]
    close = difflib.get_close_matches(key, by_case, n=1)
    hint = f"did you mean {by_case[close[0]]!r}? Choose" if close else "choose"
    raise InputError(f"unknown {kind} {value!r}: {hint} from {', '.join(by_case.values())}")


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROUNDS or rows * columns > MAX_VALUES:
        raise InputError(
            f"{rows:,} points of {columns:,} columns are beyond the limit of {MAX_ROUNDS:,} points "
            f"and {MAX_VALUES:,} values: use fewer points or columns"
        )


def _has_mask(data: object) -> bool:
    return any(map(np.ma.isMaskedArray, data if isinstance(data, list | tuple) else [data]))


def unmasked(data: T) -> T:
    """Refuse data with masked values, which NumPy and scikit-learn would silently uncover."""
    if _has_mask(data) and np.ma.is_masked(as_array(data)):
        raise InputError("the data has masked values: drop or fill those rows first")
    return data


def as_array(data: Any) -> np.ndarray:
    """A dense array with one row per point, and any mask kept. A flat array is a single column."""
    if issparse(data):
        check_size(data.shape[0], math.prod(data.shape[1:]))  # before the zeros are filled in
        data = data.toarray()
    elif isinstance(data, list | tuple | range) and data:
        check_size(len(data), len(data[0]) if isinstance(data[0], Sized) else 1)
    try:
        array = np.ma.asarray(data) if _has_mask(data) else np.asarray(data)
    except ValueError:
        raise InputError("the rows of the data differ in length") from None
    if array.size == 0:
        raise InputError("the data is empty")
    if array.ndim not in (1, 2):
        raise InputError(f"the data must have one row per point, not the shape {array.shape}")
    check_size(len(array), array.size // len(array))
    return array.reshape(len(array), -1)


def as_points(data: object) -> Floats:
    """A finite float64 array with one row per point."""
    array = as_array(unmasked(data))
    try:
        if array.dtype.kind not in "biufO":
            raise TypeError
        points = np.ascontiguousarray(array, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"the data must hold real numbers, not {array.dtype} values") from None
    if not -MAX_MAGNITUDE <= points.min() <= points.max() <= MAX_MAGNITUDE:
        row, column = np.argwhere(~(np.abs(points) <= MAX_MAGNITUDE))[0]
        value = points[row, column]
        where = f"in row {row}, column {column} (counting from 0)"
        if np.isfinite(value):
            raise InputError(f"{value:g} {where} is beyond {MAX_MAGNITUDE:g}: rescale the data")
        kind = "NaN" if np.isnan(value) else "infinity"
        raise InputError(f"the data holds {kind} {where}: drop or fill such rows")
    return points


def adds_to_one(chances: Floats) -> bool:
    """Whether each row is a distribution, loosely enough for float32."""
    return bool(chances.min() >= 0 and abs(chances.sum(-1) - 1).max() < 1e-6)
