"""What a cell holds: a number, a gap, a word or a vector."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from .._plumbing.checks import Floats, InputError, check_size

MOST_COLUMNS = 1_000_000  # each costs a kilobyte, however short it is
GAP = re.compile(r"(?i)|[-?.]|n/?a|<na>|nat|null|none|[+-]?(nan|inf|infinity)|#n/a|#[a-z/0]+[!?]")
_SPACES = " '\u2019\u00a0\u202f"  # these part thousands, whatever the decimal mark
_THOUSANDS = {".": "," + _SPACES, ",": "." + _SPACES}
_SIGN = "[+\u2212-]?"
NUMBER = {
    mark: re.compile(
        rf"{_SIGN}((\d+|[1-9]\d?\d?([{group}]\d\d\d)+)([{mark}]\d+|\.)?|[{mark}]\d+)([eE][+-]?\d+)?"
    )
    for mark, group in _THOUSANDS.items()
}
_ANY_NUMBER = re.compile("|".join(number.pattern for number in NUMBER.values()))
# $5, 5%, 5 kg, (5) or 5-: a column of these is a measurement to mend, not text to leave out.
_AMOUNT = re.compile(rf"\(?{_SIGN}[$€£¥]? ?({_ANY_NUMBER.pattern})( ?[%$€£)-]| [^\d\s]{{1,3}})?")
# [0.5, 1] or [0.5 1]. NumPy prints a long one on many lines, so a sample may end inside it.
VECTOR = re.compile(r"\[\s*+([\d.eEna+-]++(?:[,\s]++[\d.eEna+-]++)++)(?:\s*\]|\s*\n\Z)")
_SUMMARY = re.compile(
    r"(?i)((grand |sub)?totals?|sum(me)?|gesamt|mean|average|avg|mittelwert|median|min(imum)?"
    r"|max(imum)?|count|s\.?d|std?\.? ?(dev)?|standard deviation|variance)[.:]?"
)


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
        """`text` as `float` reads it, spoilt wherever `float` would be too lenient."""
        text = text.replace("_", "?").replace("\u2212", "-")
        return text.replace(".", "?").replace(",", ".") if self.comma else text

    def value(self, cell: str) -> float:
        # Thousands separators are safe to drop only once the user has named the decimal mark.
        if self.decimal and NUMBER[self.decimal].fullmatch(cell):
            cell = re.sub(f"[{_THOUSANDS[self.decimal]}]", "", cell)
        try:
            return float(self.plain(cell))
        except ValueError:
            return math.nan

    def write(self, value: object) -> str:
        """A number among strings must be written as they are."""
        has_comma = self.comma and isinstance(value, float | Decimal)
        return str(value).replace(".", ",") if has_comma else str(value)


@dataclass
class Column:
    """A column's values, and just enough of its text to judge it and to quote a bad cell."""

    name: str
    parts: list[Floats] = field(default_factory=list)  # not finite where a cell is unusable
    kind: str = ""  # why its type rules it out, if a data frame says so
    rows: int = 0
    flaws: Counter[str] = field(default_factory=Counter)  # of gaps, amounts and words
    quotes: dict[str, tuple[int, str]] = field(default_factory=dict)  # the first of each flaw
    summaries: dict[int, str] = field(default_factory=dict)  # words such as "Total", by row
    vectors: dict[int, Floats] = field(default_factory=dict)  # cells that hold a list, by row

    @property
    def values(self) -> Floats:
        if len(self.parts) > 1:
            self.parts = [np.concatenate(self.parts)]
        return self.parts[0]

    def extend(self, cells: Sequence[str], options: Options) -> None:
        start = self.rows
        self.rows += len(cells)
        with suppress(ValueError):  # a clean block converts at once
            float(options.plain("".join(cells[:1])))  # text may be long, so do not join it in vain
            plain = options.plain("\0".join(cells)).split("\0")
            if len(plain) == len(cells):
                self.parts.append(np.fromiter(map(float, plain), np.float64, len(cells)))
                return
        stripped = [cell.strip() for cell in cells]
        known = {cell: options.value(cell) for cell in set(stripped)}
        self.parts.append(np.array([known[cell] for cell in stripped]))
        for row in np.flatnonzero(np.isnan(self.parts[-1])).tolist():
            cell = stripped[row]
            flaw = "gap" if GAP.fullmatch(cell) else "amount" if _AMOUNT.fullmatch(cell) else "word"
            self.flaws[flaw] += 1
            if flaw == "amount" and is_number(cell):
                flaw = "notation"
            elif _SUMMARY.fullmatch(cell):
                self.summaries[start + row] = cell
            elif vector := VECTOR.fullmatch(cell):
                self.keep_vector(start + row, re.split(r"\s*,\s*|\s+", vector[1]))
            self.quotes.setdefault(flaw, (start + row, cell))

    def keep_vector(self, row: int, items: Any) -> None:
        with suppress(ValueError, TypeError):
            if (vector := np.asarray(items, np.float64)).ndim == 1 and vector.size:
                self.vectors[row] = vector


class Sheet(NamedTuple):
    """Every column of a source, before any is judged."""

    columns: list[Column]
    place: Callable[[int], str]  # where the user finds a row, such as "line 7"
    notes: Sequence[str] = ()
    named: bool = True
    may_start_with_names: bool = False  # text with no header found, and no word from the user
