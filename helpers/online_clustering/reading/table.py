"""From any source to finite points, with an account of what was done on the way."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import issparse

from ..checks import Floats, InputError, Ints, as_points, one_of
from .cells import VECTORS, Column, Options, Sheet, check_shape, is_number, vector_in
from .formats import from_file
from .frames import from_memory
from .layout import DECIMAL, ENCODING, HEADER, SEPARATOR
from .sifting import sift
from .text import DROP

Columns = dict[str, Column]
COLUMNS = "--columns (columns=...)"
WIDER = 10  # a column with ten times the others' range has a hundred times their squared distances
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
        The names of the points' columns.
    left_out
        The reason for each column or line that is not used.
    warnings
        What may have been misread.
    name
        The file's name, or "data".
    scale
        How the columns were scaled, as in `read`.
    rows
        The source's rows that became points, counted from 0. A file's row 0 is the first under
        its header, and blank lines and comments do not count.
    classes
        Each point's class as text, if `read` was given the column that holds them.
    """

    points: Floats
    columns: tuple[str, ...]
    left_out: dict[str, str]
    warnings: tuple[str, ...]
    name: str
    scale: str | None
    rows: Ints
    classes: list[str] | None = None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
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
    classes: str | int | None = None,
) -> Table:
    """Read points from a file, a data frame, an array or a sparse matrix.

    What stays ambiguous raises an `InputError`, which names the option that settles it.

    Parameters
    ----------
    source
        Data in memory, a path or an open file: delimited text, ARFF, Parquet, xlsx, .npy or .npz,
        compressed or not.
    columns
        Names, positions from 1, or ranges such as "2-5". By default, indexes, ids, labels,
        dates and text are left out.
    scale
        "standard" (mean 0, variance 1) or "range" (0 to 1), for each column.
    drop_incomplete
        Skip a row with a missing or bad cell, which is otherwise refused.
    separator
        The character between the cells of a text file. By default it is detected, as are the
        next three.
    decimal
        The decimal mark: "." or ",".
    header
        Whether the first line names the columns.
    encoding
        The text's encoding, such as "utf-8" or "cp1252".
    classes
        The name or position of a column of known classes. It goes into `Table.classes`, and is
        left out of the points unless `columns` names it.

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
        "".encode(encoding or "ascii")  # this also refuses codecs that are not for text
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
    chosen = None if columns is None else _chosen(columns, list(named))
    labels = None if classes is None else named[_look_up(classes, list(named))[0]]
    if labels:
        labels.kind = "the classes"
    names, rows, left_out, doubtful = sift(sheet, named, chosen)
    if not names:
        cure = f"Choose numeric ones with {COLUMNS} or, for text, check {SEPARATOR}"
        raise InputError(f"no column is left to use: {_with_reasons(left_out)}.\n{cure}")
    used = dict(part for name in names for part in _unfolded(name, named[name]).items())
    points, kept = _complete_rows(sheet, used, rows, drop_incomplete)
    points = _scaled(points, scale) if scale else points
    doubts = _doubts(list(named), names, doubtful)
    warnings = (*sheet.notes, *_dropped(sheet, rows, kept), *doubts)
    left_out |= sheet.skipped
    known = [labels.texts.get(i, f"{labels.values[i]:.15g}") for i in kept] if labels else None
    return Table(points, tuple(used), left_out, warnings, name, scale, kept, known)


def as_table(data: object) -> Table:
    """Like `read`, but a plain array is meant as it stands: no column is dropped or copied."""
    is_plain = isinstance(data, list | tuple | np.ndarray) or issparse(data)
    if not is_plain or (isinstance(data, np.ndarray) and data.dtype.names):
        return read(data)
    points = as_points(data)
    names = [f"column {position + 1}" for position in range(points.shape[1])]
    return Table(points, tuple(names), {}, (), "data", None, np.arange(len(points)))


def kmeans_warnings(table: Table) -> list[str]:
    """A warning if one column is so wide that squared distances ignore the others.

    It is not among the table's own warnings, because a mixture fits each column's scale.
    """
    spans = np.ptp(table.points, axis=0)
    widest = int(spans.argmax())
    others = np.delete(spans, widest).max(initial=0)
    reach = f"spans {spans[widest]:.3g} and no other column more than {others:.3g}"
    cure = "consider --scale standard, or oc.read(data, scale='standard')"
    note = f"{table.columns[widest]!r} {reach}, so it decides what k-means finds: {cure}"
    return [note] if 0 < WIDER * others < spans[widest] else []


def _by_unique_name(sheet: Sheet) -> Columns:
    named: Columns = {}
    for position, column in enumerate(sheet.columns, 1):
        name = " ".join(column.name.lstrip("#").split()) or f"column {position}"
        while name in named:
            name += f" (column {position})"
        named[name] = column
    return named


def _chosen(wanted: str | Sequence[str | int], names: list[str]) -> list[str]:
    wanted = wanted.split(",") if isinstance(wanted, str) and wanted not in names else wanted
    keys = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    chosen = [name for key in keys for name in _look_up(key, names)]
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError(f"{COLUMNS} must name at least one column, and each only once")
    return chosen


def _unfolded(name: str, column: Column) -> Columns:
    """Split a column of vectors into one for each coordinate. A short vector leaves gaps."""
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
    raise InputError(f"there is no column {key!r}: give {choices}{garbled}")


def _doubts(names: list[str], used: list[str], doubtful: list[str]) -> list[str]:
    note = f"used, but perhaps an index, a time, a label, a heading or a summary: {_some(doubtful)}"
    if not (kept := set(used) - set(doubtful)) or len(kept) == len(used):
        return [note] if doubtful else []
    # The advice gives ranges, since a lone 3 would be taken for a name if a column is called 3.
    edges = np.flatnonzero(np.diff([0, *(name in kept for name in names), 0]))
    rest = ",".join(f"{start + 1}-{end}" for start, end in edges.reshape(-1, 2))
    return [f"{note}; to do without, use --columns {rest} (columns={rest!r})"]


def _complete_rows(sheet: Sheet, used: Columns, rows: Ints, drop: bool) -> tuple[Floats, Ints]:
    for name, column in used.items():
        for row, cell in column.texts.items():
            if is_number(cell) and row in rows:  # dropping these would lose all the large values
                where = f"{sheet.place(row)}, column {name!r}"
                cure = f"Write all numbers one way, and use {DECIMAL}"
                raise InputError(f"{where}: the separators in {cell!r} are unclear.\n{cure}")
    points = np.column_stack([column.values[rows] for column in used.values()])
    complete = np.asarray(np.isfinite(points).all(axis=1))
    if not (complete.all() or (drop and complete.any())):
        raise InputError(_flaw(sheet, used, rows[complete.argmin()], bool(complete.any())))
    return as_points(points if complete.all() else points[complete]), rows[complete]


def _dropped(sheet: Sheet, rows: Ints, kept: Ints) -> list[str]:
    if not (dropped := np.setdiff1d(rows, kept, assume_unique=True)).size:
        return []
    where = (", the first at " if dropped.size > 1 else ": ") + sheet.place(dropped[0])
    return [f"dropped {_count(dropped.size, 'incomplete row')} of {len(rows):,}{where}"]


def _flaw(sheet: Sheet, used: Columns, row: int, can_drop: bool) -> str:
    name = next(name for name, column in used.items() if not np.isfinite(column.values[row]))
    cell = used[name].text(row)
    problem = f"{cell[:40]!r} is not a finite number" if cell else "the cell is empty"
    cure = f"Mend it, drop such rows with {DROP}" if can_drop else "Every row is flawed. Mend them"
    cure += f", or leave the column out with {COLUMNS}"
    if row == 0 and sheet.may_start_with_names:
        cure += f"; if this line names the columns, use {HEADER}"
    return f"{sheet.place(row)}, column {name!r}: {problem}.\n{cure}"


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
    """Name all that the reader chose to leave out, and the first few of the rest."""
    is_minor = {name: why.startswith(("not chosen", "a title")) for name, why in left_out.items()}
    texts = [f"{name} ({left_out[name]})" for name in sorted(left_out, key=is_minor.__getitem__)]
    return _some(texts, len(texts) - sum(is_minor.values()) + 8)
