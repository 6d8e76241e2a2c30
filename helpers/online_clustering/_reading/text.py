"""Delimited text as a sheet of columns."""

import re
from array import array
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from .._plumbing.checks import InputError
from .cells import Column, Options, Sheet, check_shape
from .layout import COMMENT, NOT_A_TABLE, SEPARATOR, Layout, Row, find_layout, split

SAMPLE = 32_000  # characters from which the encoding and the layout are judged
BLOCK = 200  # rows converted at a time: few enough to be freed before the garbage collector runs
BATCH = 1 << 20  # characters counted at a time, and the most lines in which to seek the table
LONGEST_LINE = 10_000_000  # characters: a small compressed file can hold a line of any length
DROP = "--drop-incomplete (drop_incomplete=True)"
_HINT = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_SPANS = "runs over several lines"


def lines_of(file: TextIO, batch: int = 0) -> Iterator[str]:
    """The remaining lines: one at a time, or as many as fill `batch` characters."""
    while text := file.read(batch) + file.readline(LONGEST_LINE + 1):
        if len(text) > batch + LONGEST_LINE:
            raise InputError(f"a line is beyond the limit of {LONGEST_LINE:,} characters")
        yield text.removeprefix("\ufeff")


def check_length(file: TextIO, rows: int, width: int) -> None:
    """Counting the remaining lines is far quicker than parsing them, and keeps nothing."""
    position = file.tell()
    check_shape(rows, width)
    for text in lines_of(file, BATCH):
        check_shape(rows := rows + text.count("\n"), width)
    file.seek(position)


def fill(columns: list[Column], rows: Iterator[Row], options: Options) -> "array[int]":
    """Gives the line of each row. Works in blocks, so that the text is never all in memory."""
    lines = array("q")
    while block := list(islice(rows, BLOCK)):
        lines.extend(row.line for row in block)
        for column, part in zip(columns, zip(*(r.cells for r in block), strict=True), strict=True):
            column.extend(part, options)
    return lines


def from_text(file: TextIO, options: Options) -> Sheet:
    sample = _sample(file)
    if hint := _HINT.fullmatch(sample[0]):
        options = options._replace(separator=options.separator or hint[1])
        sample[0] = "\n"
    layout = find_layout(sample, options)
    check_length(file, len(sample) - layout.start, layout.width)
    heading, names = layout.header or (0, [])
    columns = [Column(name) for name in (names + [""] * layout.width)[: layout.width]]
    rows = split(_data_lines(file, layout, heading), layout.separator, strict=True)
    lines = fill(columns, (_fitted(row, layout) for row in rows), layout.options)
    if layout.width == 1 and lines[-1] - (heading or lines[0] - 1) > len(lines):
        layout.notes.append("skipped lines without a value, which may be missing points")
    unsure = not heading and options.header is None
    return Sheet(columns, lambda row: f"line {lines[row]}", layout.notes, bool(heading), unsure)


def _sample(file: TextIO) -> list[str]:
    lines: list[str] = []
    size = rows = 0
    for line in islice(lines_of(file), BATCH):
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


def _data_lines(file: TextIO, layout: Layout, heading: int) -> Iterator[str]:
    """Every line, so that numbering holds, but emptied unless it is data. Notes what it skips."""
    file.seek(0)
    first = ""
    skipped = 0
    for number, line in enumerate(file, 1):
        line = line.removeprefix("\ufeff")
        is_data = number >= layout.start and not COMMENT.match(line)
        yield line.rstrip(" \n") + "\n" if is_data else "\n"
        is_read = is_data or number == heading or _HINT.fullmatch(line)
        if not is_read and line.strip(layout.separator + '" \t\n'):
            first = first or f"line {number} ({line.strip()[:40]!r})"
            skipped += 1
    if skipped:
        more = f" and {skipped - 1:,} more" if skipped > 1 else ""
        layout.notes.append(f"skipped as a title or comment: {first}{more}")


def _fitted(row: Row, layout: Layout) -> Row:
    line, cells = row
    width = layout.width
    # Two stray quotes would swallow the rows between them.
    if "\n" in "".join(cells) and _SPANS not in "".join(layout.notes):
        layout.notes.append(f"a quoted cell on line {line} {_SPANS}")
    if len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip()):
        return row if len(cells) == width else Row(line, cells[:width])
    if len(cells) < width and layout.options.drop_incomplete:
        return Row(line, [""] * width)  # there is no telling which cells are the missing ones
    cure = f"drop such rows with {DROP}" if len(cells) < width else f"check {SEPARATOR}"
    if layout.separator == "\t" and len(" ".join(cells).split()) == width:
        cure = "if several tabs count as one, use --separator space (separator='space')"
    problem = f"has {len(cells)} cell{'s' * (len(cells) > 1)} where the table has {width}"
    shown = layout.separator.join(cells).strip()[:40]
    raise InputError(f"line {line} {problem} ({shown!r}): mend it, or {cure}")
