"""What a cell holds: a number, a gap, a word or a vector."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

import numpy as np

from ..checks import Floats, InputError, check_size

MOST_COLUMNS = 1_000_000  # a column costs a kilobyte of memory, however short it is
GAP = re.compile(
    r"(?i)|--?|[?.]|n/?a|<na>|nat|null|none|[+-]?(nan|inf|infinity)|#n/a|#[a-z/0]+[!?]"
)
_SPACES = " '\u2019\u00a0\u202f"  # these separate thousands, whatever the decimal mark
_THOUSANDS = {".": "," + _SPACES, ",": "." + _SPACES}
_SIGN = "[+\u2212-]?"
NUMBER = {
    mark: re.compile(
        rf"{_SIGN}((\d+|[1-9]\d?\d?([{group}]\d\d\d)+)([{mark}]\d+|\.)?|[{mark}]\d+)([eE][+-]?\d+)?"
    )
    for mark, group in _THOUSANDS.items()
}
_ANY_NUMBER = re.compile("|".join(number.pattern for number in NUMBER.values()))
# A column of cells such as $5, 5%, 5 kg, (5) or 5- is a measurement to mend, and not text.
_AMOUNT = re.compile(rf"\(?{_SIGN}[$€£¥]? ?({_ANY_NUMBER.pattern})( ?[%$€£)-]| [^\d\s]{{1,3}})?")
# A vector is [0.5, 1] or [0.5 1]. NumPy prints a long one on many lines, so a sample may cut it.
# No group is possessive, since Python 3.11.2 matches those wrongly.
VECTOR = re.compile(r"\[\s*+([\d.eEna+-]++[,\s][\d.eEna+,\s-]*[\d.eEna+-])(?:\s*\]|\s*\n\Z)")
_DATE = re.compile(r"\d+([-/.]\d+[-/.]|:\d)\d")
VECTORS = "vectors: choose them with --columns (columns=...)"


def check_shape(rows: int, columns: int) -> None:
    check_size(rows, columns)
    if columns > MOST_COLUMNS:
        raise InputError(f"{columns:,} columns are beyond the limit of {MOST_COLUMNS:,}")


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell))  # under either decimal mark


def is_word(cell: str) -> bool:
    return not (GAP.fullmatch(cell) or is_number(cell))


class Options(NamedTuple):
    """What the user has said about a file. None leaves it to be detected."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    drop_incomplete: bool = False
    comma: bool = False  # whether the decimal mark, stated or detected, is a comma

    def plain(self, text: str) -> str:
        """Prepare `text` for `float`, with a ? wherever `float` would be too lenient."""
        text = text.replace("_", "?").replace("\u2212", "-")
        return text.replace(".", "?").replace(",", ".") if self.comma else text

    def value(self, cell: object) -> float:
        try:
            if isinstance(cell, str):
                return float(self.plain(self._ungrouped(cell.strip())))
            is_quantity = type(cell) not in (bool, np.timedelta64)
            return float(cell) if is_quantity and isinstance(cell, Real | Decimal) else math.nan
        except (ValueError, OverflowError):
            return math.nan

    def _ungrouped(self, cell: str) -> str:
        """`cell` without thousands separators. 1,234 keeps its own until `decimal` is known."""
        mark, other = (",", ".") if self.comma else (".", ",")
        is_unclear = not self.decimal and other in cell and NUMBER[other].fullmatch(cell)
        is_grouped = not is_unclear and NUMBER[mark].fullmatch(cell)
        return re.sub(f"[{_THOUSANDS[mark]}]", "", cell) if is_grouped else cell


def _is_list(cell: object) -> bool:
    return isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim > 0)


def vector_in(cell: object) -> Floats:
    """The numbers in a list, or in a printed one. Any other cell has none."""
    if isinstance(cell, str) and (printed := VECTOR.fullmatch(cell.strip())):
        cell = re.split(r"\s*,\s*|\s+", printed[1])
    with suppress(ValueError, TypeError):
        if _is_list(cell) and (vector := np.asarray(cell, np.float64)).ndim == 1:
            return vector
    return np.empty(0)


class Column:
    """A column's cells. One that is no number has NaN in `values`, and its text in `texts`."""

    def __init__(self, name: str, cells: np.ndarray, options: Options, kind: str = "") -> None:
        self.name = name
        self.cells = cells
        if cells.dtype.kind in "biuf" and cells.ndim == 1:
            self.values = np.ma.filled(cells.astype(np.float64, copy=False), np.nan)
        else:
            self.values = np.array([options.value(cell) for cell in cells])
        self.texts = {row: self.text(row) for row in np.flatnonzero(np.isnan(self.values)).tolist()}
        self.kind = kind or self._kind()  # empty for numbers, else why it is not used

    def text(self, row: int) -> str:
        cell = self.cells[row]
        return "[...]" if _is_list(cell) else str(cell).strip()

    def _kind(self) -> str:
        filled = {row: text for row, text in self.texts.items() if not GAP.fullmatch(text)}
        words = [row for row, text in filled.items() if not _AMOUNT.fullmatch(text)]
        numbers = len(self.values) - len(self.texts) + len(filled) - len(words)
        if len(words) <= numbers:
            return "" if numbers else "empty"
        if any(vector_in(self.cells[row]).size for row in words[:10]):
            return VECTORS
        word = filled[words[0]]
        return f"{'dates or times' if _DATE.match(word) else 'text'}, such as {word[:30]!r}"


class Sheet(NamedTuple):
    """All the columns of a source, before any is left out."""

    columns: list[Column]
    place: Callable[[int], str]  # where the user finds a row, such as "line 7"
    notes: Sequence[str] = ()
    named: bool = True
    may_start_with_names: bool = False  # no header was found, and the user has not said
    skipped: Mapping[str, str] = {}  # the lines of text that are no rows
    row_names: Sequence[Column] = ()  # a frame's index
