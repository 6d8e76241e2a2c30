"""From any source to finite points, with an account of what was done on the way."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._plumbing.checks import Floats, InputError, as_points, one_of
from . import doubts
from .cells import VECTORS, Column, Options, Sheet, check_shape, is_number, vector_in
from .formats import from_file
from .frames import from_memory
from .layout import DECIMAL, ENCODING, HEADER, NO_HEADER, SEPARATOR
from .text import DROP

Columns = dict[str, Column]
COLUMNS = "--columns (columns=...)"
_SCALES = {"standard": "mean 0 and variance 1", "range": "the range 0 to 1"}
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True, eq=False)
class Table:
    """Points, and an account of how they were read. Print it to see that account.

    Attributes
    ----------
    points
        A row for each point.
    columns
        Their names.
    left_out
        The reason for each column that is not used.
    warnings
        What may have been misread.
    name
        The file's, or "data".
    scale
        How the columns were scaled, as in `read`.
    """

    points: Floats
    columns: tuple[str, ...]
    left_out: dict[str, str]
    warnings: tuple[str, ...]
    name: str
    scale: str | None = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.points, dtype) if copy else np.asarray(self.points, dtype)

    def __str__(self) -> str:
        rows, width = self.points.shape
        size = f"{_count(rows, 'row')}, {_count(width, 'column')}"
        lines = [f"Read {self.name}: {size} ({_some(self.columns)})"]
        if self.left_out:
            lines.append(f"Left out: {_with_reasons(self.left_out)}")
        if self.scale:
            lines.append(f"Scaled each column to {_SCALES[self.scale]}; regret is in those units")
        return "\n".join(lines + [f"Warning: {warning}" for warning in self.warnings])


def read(
    source: Any,
    *,
    columns: str | Sequence[str | int] | None = None,
    scale: str | None = None,
    drop_incomplete: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Table:
    """Read points from a file, a data frame, an array or a sparse matrix.

    What stays ambiguous raises an `InputError`, which names the option that settles it.

    Parameters
    ----------
    source
        Data in memory, a path or an open file: delimited text, ARFF, Parquet, xlsx, .npy or .npz,
        compressed or not.
    columns
        Names, positions from 1, or ranges such as "2-5". By default, index, id, date and text
        columns are left out.
    scale
        "standard" (mean 0, variance 1) or "range" (0 to 1), for each column.
    drop_incomplete
        Skip a row with a missing or bad cell, which is otherwise refused.
    separator
        Between the cells of a text file. None detects it, as it does the next three.
    decimal
        "." or ",".
    header
        Whether the first line names the columns.
    encoding
        Such as "utf-8" or "cp1252".

    Examples
    --------
    >>> import online_clustering as oc
    >>> print(oc.read([[1, 2], [3, None], [6, 4]], drop_incomplete=True))
    Read data: 2 rows, 2 columns (column 1, column 2)
    Warning: dropped 1 incomplete row of 3: row 1 (counting from 0)
    """
    scale = scale if scale is None else one_of("scale", scale, _SCALES)
    if separator is not None:
        separator = _SEPARATORS.get(str(separator).lower(), str(separator))
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError(f"{SEPARATOR} must be one character, 'tab' or 'space'")
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal (decimal=) must be '.' or ',', not {decimal!r}")
    if not isinstance(header, bool | None):  # in pandas, header=0 means that there is one
        raise InputError(f"header must be True, False or None, not {header!r}")
    try:
        "".encode(encoding or "ascii")  # refuses codecs that are not for text, too
    except (LookupError, TypeError):
        raise InputError(f"unknown --encoding (encoding=) {encoding!r}: try cp1252") from None

    options = Options(separator, decimal, header, encoding, drop_incomplete, comma=decimal == ",")
    source = Path(os.path.expanduser(source)) if isinstance(source, str | os.PathLike) else source
    is_file = isinstance(source, Path) or callable(getattr(source, "read", None))
    name = (is_file and os.path.basename(str(getattr(source, "name", "")))) or "data"
    sheet = from_file(source, name, options) if is_file else from_memory(source, options)
    if not (sheet.columns and len(sheet.columns[0].values)):
        raise InputError("the data is empty")

    named = _by_unique_name(sheet)
    used, left_out = _choose(named, columns, sheet.named)
    on_columns = _doubts(list(named), used) if columns is None else []
    used = dict(part for name in used for part in _unfolded(name, used[name]).items())
    points, on_rows = _complete_rows(sheet, used, drop_incomplete)
    points = _scaled(points, scale) if scale else points
    warnings = (*sheet.notes, *on_rows, *on_columns, *doubts.swamping(list(used), points))
    return Table(points, tuple(used), left_out, tuple(dict.fromkeys(warnings)), name, scale)


def as_table(data: Any) -> Table:
    """Like `read`, but a plain array is meant as it stands: no column is dropped or copied."""
    is_plain = isinstance(data, list | tuple | np.ndarray) or issparse(data)
    if not is_plain or (isinstance(data, np.ndarray) and data.dtype.names):
        return read(data)
    points = as_points(data)
    names = [f"column {position + 1}" for position in range(points.shape[1])]
    return Table(points, tuple(names), {}, tuple(doubts.swamping(names, points)), "data")


def _by_unique_name(sheet: Sheet) -> Columns:
    named: Columns = {}
    for position, column in enumerate(sheet.columns, 1):
        name = " ".join(column.name.lstrip("#").split()) or f"column {position}"
        while name in named:
            name += f" (column {position})"
        named[name] = column
    return named


def _choose(named: Columns, wanted: Any, has_header: bool) -> tuple[Columns, dict[str, str]]:
    """The columns to use, and the reason for leaving out each of the others."""
    if wanted is None:
        by_name = doubts.ruled_out_by_name if has_header else lambda _: ""
        reasons = {name: column.kind or by_name(column) for name, column in named.items()}
        chosen = [name for name in named if not reasons[name]]
        chosen = chosen or [name for name in named if reasons[name] == VECTORS]
        if not chosen:
            cure = f"Choose numeric ones with {COLUMNS} or, for text, check {SEPARATOR}"
            raise InputError(f"no column is left to use: {_with_reasons(reasons)}.\n{cure}")
    else:
        wanted = wanted.split(",") if isinstance(wanted, str) and wanted not in named else wanted
        keys = [wanted] if np.isscalar(wanted) else wanted
        chosen = [name for key in keys for name in _look_up(key, list(named))]
        if not chosen or len(set(chosen)) < len(chosen):
            raise InputError(f"{COLUMNS} must name at least one column, and each only once")
        reasons = dict.fromkeys(named, "not chosen")
    used = {name: named[name] for name in chosen}
    return used, {name: reason for name, reason in reasons.items() if name not in used}


def _unfolded(name: str, column: Column) -> Columns:
    """A column of vectors as a column for each coordinate. A short vector leaves gaps."""
    if column.kind != VECTORS:
        return {name: column}
    vectors = [vector_in(cell) for cell in column.cells]
    check_shape(len(vectors), width := max(map(len, vectors)))
    points = np.full((len(vectors), width), np.nan)
    for point, vector in zip(points, vectors, strict=True):
        point[: len(vector)] = vector
    return {f"{name}[{i}]": Column(name, values, Options()) for i, values in enumerate(points.T)}


def _look_up(key: object, names: list[str]) -> list[str]:
    text = " ".join(str(key).split())
    if isinstance(key, str) and text in names:
        return [text]
    if span := re.fullmatch(r"(\d+)(?:-(\d+))?", text):
        first, last = int(span[1]), int(span[2] or span[1])
        if 1 <= first <= last <= len(names):
            return names[first - 1 : last]
    elif text.lower() in map(str.lower, names) or (len(names) <= 20 and text.isascii()):
        return [one_of("column", text, names)]
    garbled = "" if text.isascii() else f". If those are garbled, use {ENCODING}"
    choices = f"positions from 1 to {len(names)}, or names ({_some(names)})"
    raise InputError(f"there is no column {key!r}: give {COLUMNS} {choices}{garbled}")


def _doubts(names: list[str], used: Columns) -> list[str]:
    if not (doubtful := doubts.doubtful_columns(used)):
        return []
    note = f"used, but perhaps an index, a time or a label: {_some(doubtful)}"
    # Always as ranges, since a lone 3 would be taken for a name if a column is called 3.
    edges = np.flatnonzero(np.diff([0, *(n in used and n not in doubtful for n in names), 0]))
    rest = ",".join(f"{start + 1}-{end}" for start, end in edges.reshape(-1, 2))
    return [f"{note}; to do without, use --columns {rest} (columns={rest!r})" if rest else note]


def _complete_rows(sheet: Sheet, used: Columns, drop: bool) -> tuple[Floats, list[str]]:
    for name, column in used.items():
        for row, cell in column.texts.items():
            if is_number(cell):  # never dropped, or all the large values would go
                where = f"{sheet.place(row)}, column {name!r}"
                cure = f"Write all numbers one way, and use {DECIMAL}"
                raise InputError(f"{where}: the separators in {cell!r} are unclear.\n{cure}")
    points = np.column_stack([column.values for column in used.values()])
    complete = np.asarray(np.isfinite(points).all(axis=1))
    summaries = doubts.labelled_summaries(sheet, len(points))
    if doubts.has_totals(points, summaries):
        if not drop:
            raise InputError(f"{_summary(sheet, summaries)}, or use {DROP}")
        complete[summaries] = False
    if not (complete.all() or (drop and complete.any())):
        raise InputError(_first_flaw(sheet, used, np.isfinite(points)))

    kept, dropped = np.flatnonzero(complete), np.flatnonzero(~complete)
    notes = []
    points = as_points(points[kept] if dropped.size else points)
    if dropped.size:
        where = (", the first at " if dropped.size > 1 else ": ") + sheet.place(dropped[0])
        rows = _count(dropped.size, "incomplete row")
        notes.append(f"dropped {rows} of {len(complete):,}{where}")
    labelled = [row for row in summaries if complete[row]]
    if summaries := labelled or kept[doubts.unlabelled_summaries(points)].tolist():
        notes.append(f"used, but {_summary(sheet, summaries)}")
    elif sheet.may_start_with_names and complete[0] and doubts.starts_with_heading(points):
        doubt = f"{sheet.place(0)} may be column names or data"
        raise InputError(f"{doubt}: say which with {HEADER} or {NO_HEADER}")
    return points, notes


def _first_flaw(sheet: Sheet, used: Columns, finite: np.ndarray) -> str:
    row, position = divmod(int(finite.argmin()), len(used))
    name = list(used)[position]
    cell = used[name].text(row)
    problem = f"{cell[:40]!r} is not a finite number" if cell else "the cell is empty"
    cure = f"Mend it, drop such rows with {DROP}"
    if not finite.all(1).any():
        cure = "Every row is flawed. Mend them"
    cure += f", or leave the column out with {COLUMNS}"
    if row == 0 and sheet.may_start_with_names:
        cure += f"; if this line names the columns, use {HEADER}"
    return f"{sheet.place(row)}, column {name!r}: {problem}.\n{cure}"


def _summary(sheet: Sheet, rows: list[int]) -> str:
    texts = ((row, column.text(row)) for column in sheet.columns for row in rows)
    words = {row: f" ({text!r})" for row, text in texts if doubts.SUMMARY.fullmatch(text)}
    places = _some([sheet.place(row) + words.get(row, "") for row in rows])
    return f"{places} may summarise the other rows: if so, delete {'them' if rows[1:] else 'it'}"


def _scaled(points: Floats, scale: str) -> Floats:
    # Going through the unit range keeps the variance of tiny values from underflowing.
    spans = np.ptp(points, axis=0)
    points = (points - points.min(axis=0)) / np.where(spans > 0, spans, 1)
    if scale == "standard":
        points = (points - points.mean(axis=0)) / np.where(spans > 0, points.std(axis=0), 1)
    return points


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _some(items: Sequence[str], most: int = 8) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" * (len(items) > most))


def _with_reasons(left_out: dict[str, str]) -> str:
    return _some([f"{name} ({reason})" for name, reason in left_out.items()])
