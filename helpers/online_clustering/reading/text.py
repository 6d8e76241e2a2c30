"""Delimited text as a sheet of columns."""

import re
import sys
from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TextIO

import numpy as np

from ..checks import InputError
from .cells import Column, Options, Sheet, check_shape
from .layout import COMMENT, NO_HEADER, NOT_A_TABLE, SEPARATOR, Layout, Row, find_layout, split

SAMPLE = 32_000  # the encoding and the layout are detected from this many characters
BLOCK = 200  # rows are converted in small blocks, to be freed before the garbage collector runs
LONGEST_LINE = 10_000_000  # in characters; a small compressed file can hold a line of any length
DROP = "--drop-incomplete (drop_incomplete=True)"


def lines_of(file: TextIO) -> Iterator[str]:
    file.seek(0)
    while line := file.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            raise InputError(f"a line is beyond the limit of {LONGEST_LINE:,} characters")
        yield line.removeprefix("\ufeff")


def gather(
    rows: Iterator[Row], width: int, options: Options
) -> tuple["array[int]", list[np.ndarray]]:
    """The line of each row, and the cells of each column. Numbers are not kept as text."""
    lines = array("q")
    blocks = []
    while block := list(islice(rows, BLOCK)):
        lines.extend(row.line for row in block)
        check_shape(len(lines), width)
        blocks.append([_packed(c, options) for c in zip(*(r.cells for r in block), strict=True)])
    if not lines:
        raise InputError("the data is empty")
    return lines, [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def _packed(cells: tuple[str, ...], options: Options) -> np.ndarray:
    with suppress(ValueError):
        if len(plain := options.plain("\0".join(cells)).split("\0")) == len(cells):
            return np.fromiter(map(float, plain), np.float64, len(cells))
    return np.array([sys.intern(cell) for cell in cells], object)  # equal texts share memory


def from_text(file: TextIO, options: Options) -> Sheet:
    layout = find_layout(_sample(file), options)
    notes: list[str] = []
    skipped: dict[str, str] = {}
    heading, names = layout.header or (0, [])
    rows = split(_data_lines(file, layout, heading, skipped), layout.separator, strict=True)
    fitted = (_fitted(row, layout, notes) for row in rows)
    lines, cells = gather(fitted, layout.width, layout.options)
    named = zip(names + [""] * layout.width, cells, strict=False)
    columns = [Column(name, part, layout.options) for name, part in named]
    if layout.width == 1 and lines[-1] - (heading or lines[0] - 1) > len(lines):
        notes.append("skipped lines without a value, which may be missing points")
    if layout.header and layout.header.numeric and not options.header:
        notes.append(f"line {heading} is taken as pandas' header: if it is data, use {NO_HEADER}")
    unsure = not heading and options.header is None
    return Sheet(columns, lambda row: f"line {lines[row]}", notes, bool(heading), unsure, skipped)


def _sample(file: TextIO) -> list[str]:
    lines: list[str] = []
    size = rows = 0
    for line in lines_of(file):
        lines.append(line)
        size += len(line)
        rows += bool(line.strip()) and not COMMENT.match(line)
        if size > (SAMPLE if rows > 20 else LONGEST_LINE):
            break
    if not rows:
        raise InputError("the file is empty, or holds only comments")
    if len(re.findall(r"[\0-\x08\x0e-\x19]", "".join(lines))) > 1 + size / 100:
        raise InputError(NOT_A_TABLE)  # a binary file, whose stray digits are no data
    return lines


def _data_lines(file: TextIO, layout: Layout, header: int, skipped: dict) -> Iterator[str]:
    """Yield the lines of data, and an empty one for any other, so that line numbers hold."""
    for number, line in enumerate(lines_of(file), 1):
        is_data = number >= layout.start and not COMMENT.match(line)
        yield line.rstrip(" \n") + "\n" if is_data else "\n"
        if not (is_data or number == header) and line.strip(layout.separator + '" \t\n'):
            skipped[f"line {number}"] = f"a title or comment, {line.strip()[:40]!r}"


def _fitted(row: Row, layout: Layout, notes: list[str]) -> Row:
    line, cells = row
    width = layout.width
    # Two stray quotes would swallow the rows between them.
    if "\n" in "".join(cells) and not notes:
        notes.append(f"a quoted cell on line {line} runs over several lines")
    if len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip()):
        return row if len(cells) == width else Row(line, cells[:width])
    is_first = line == layout.start and not layout.header
    if is_first and len(cells) < min(3, width) and "".join(cells).isdigit():
        return Row(line, cells + [""] * (width - len(cells)))  # it may count the other lines
    if len(cells) < width and layout.options.drop_incomplete:
        return Row(line, [""] * width)  # there is no telling which cells are the missing ones
    cure = f"drop such rows with {DROP}" if len(cells) < width else f"check {SEPARATOR}"
    if layout.separator == "\t" and len(" ".join(cells).split()) == width:
        cure = "if several tabs count as one, use --separator space (separator='space')"
    problem = f"has {len(cells)} cell{'s' * (len(cells) > 1)} where the table has {width}"
    shown = layout.separator.join(cells).strip()[:40]
    raise InputError(f"line {line} {problem} ({shown!r}): mend it, or {cure}")
