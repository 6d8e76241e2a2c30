"""Where the table lies in a file's first lines: its separator, header and decimal mark."""

import csv
import re
from collections.abc import Iterable, Iterator
from statistics import mode
from typing import NamedTuple

from .._plumbing.checks import InputError
from .cells import GAP, NUMBER, VECTOR, Options, check_shape, is_number, is_word

SEPARATORS = "\t;|, "  # ties go to the earlier, which is the less likely to occur inside a cell
HEADER = "--header (header=True)"
NO_HEADER = "--no-header (header=False)"
ENCODING = "--encoding (encoding=...)"
SEPARATOR = "--separator (separator=...)"
DECIMAL = "--decimal . or --decimal , (decimal=...) to name the decimal mark"
NOT_A_TABLE = (
    "the file has no rows of numbers, only words or a header. If it is not text, save it as CSV.\n"
    f"Or name the character between cells with {SEPARATOR}, or use {ENCODING}"
)
# A data row can start with # too: #N/A, #DIV/0!, #17 or #ff0000.
COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?]|\d|#*\w*[,;\t|])|```")
_TIME = r"\d\d?:[0-5]\d(?!\S| [12]:)"  # 1:25 is a time of day, unless the feature 2 follows
_LIBSVM = re.compile(rf"\s*[-+\d.,]+\s+(?!{_TIME})((\d+|qid):[-+\d.eE]+\s*)++(#|$)")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells, leaving aside trailing separators."""
        return max(i for i, cell in enumerate(self.cells, 1) if cell)

    @property
    def numeric(self) -> tuple[int, ...]:
        return tuple(i for i, cell in enumerate(self.cells) if is_number(cell))


class Layout(NamedTuple):
    separator: str
    options: Options
    width: int
    header: Row | None
    start: int  # the line where the data begins
    notes: list[str]


def split(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[Row]:
    """The rows that are not blank, each with the number of its first line."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} cannot be read ({error}): check its quotes") from None


def find_layout(lines: list[str], options: Options) -> Layout:
    separator, decimal, header, *_ = options
    if sum("]" in line for line in lines) > 1:  # a vector counts as one number
        lines = VECTOR.sub(lambda v: "-1" + "\n" * v[0].count("\n"), "".join(lines)).split("\n")
    if not separator and any(map(_LIBSVM.match, lines)) and not any(x[:1].isalpha() for x in lines):
        cure = "pass sklearn.datasets.load_svmlight_file(path)[0], or save that as a sparse .npz"
        raise InputError(f"the file looks like LIBSVM: {cure}.\nIf it is not, use {SEPARATOR}")
    separator = separator or _likeliest_separator(lines)
    rows = _rows(lines, separator)
    if not any(row.numeric for row in rows):
        raise InputError(NOT_A_TABLE)
    names, data = _divide(rows, header)
    several = names and len(names.cells) > 1
    if not (options.separator or several) and _is_one_column(lines, data, separator, decimal):
        return find_layout(lines, options._replace(separator=";"))
    notes: list[str] = []
    if not names and header is not False:
        names, data = _unusual_header(lines, data, separator, header, notes)
    if not data:
        raise InputError(f"there is a header but no data: if that line is data, use {NO_HEADER}")
    width = max(_width(data), names.width if names else 0)
    comma = options.comma if decimal else _has_decimal_comma(data, separator, notes)
    return Layout(separator, options._replace(comma=comma), width, names, data[0].line, notes)


def _rows(lines: list[str], separator: str) -> list[Row]:
    check_shape(1, max((line.count(separator) for line in lines), default=0))
    rows = split(("" if COMMENT.match(line) else line for line in lines), separator)
    return [Row(line, [cell.strip() for cell in cells]) for line, cells in rows]


def _typical(rows: list[Row]) -> list[Row]:
    """Of the rows that hold a number, those of the commonest length."""
    rows = [row for row in rows if row.numeric] or rows
    commonest = mode([len(row.cells) for row in rows] or [0])
    return [row for row in rows if len(row.cells) == commonest]


def _width(rows: list[Row]) -> int:
    return max(row.width for row in _typical(rows))


def _likeliest_separator(lines: list[str]) -> str:
    """The one that lays bare the most numbers. They count double under a header that fits."""

    def score(separator: str) -> int:
        typical = _typical(rows := _rows(lines, separator))
        if not typical or len(typical[0].cells) == 1 or not typical[0].numeric:
            return 0
        return sum(len(row.numeric) for row in typical) * (2 if _divide(rows, None)[0] else 1)

    scores = {mark: score(mark) for mark in SEPARATORS if any(mark in line for line in lines)}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _divide(rows: list[Row], header: bool | None) -> tuple[Row | None, list[Row]]:
    """The row of words that names the columns, if there is one, and the rows of data."""
    typical, width = _typical(rows), _width(rows)
    numeric = mode(row.numeric for row in typical)
    first = next(i for i, row in enumerate(rows) if row.numeric == numeric or 0 in row.numeric)
    # A padded title fills the first cell only, so a header must name a later column.
    to_name = [i for i in numeric if i > 0] or [width - 1]
    candidates = {
        # The fullest wins. Among equals, a blank line ends a title, and else the first counts.
        i: (sum(map(is_word, row.cells)), row.line - i, -i)
        for i, row in enumerate(rows[:first])
        if not row.numeric
        and width <= len(row.cells)
        and row.width <= len(typical[0].cells)
        and any(is_word(row.cells[column]) for column in to_name)
    }
    if candidates and header is not False:
        best = max(candidates, key=candidates.__getitem__)
        return rows[best], rows[best + 1 :]
    filled = ([cell for cell in row.cells if cell] for row in rows)
    is_title = [len(cells) != width and all(map(is_word, cells)) for cells in filled]
    return None, rows[is_title.index(False) :]


def _is_one_column(lines: list[str], data: list[Row], separator: str, decimal: str | None) -> bool:
    """Whether the separator has cut numbers such as 1,5 or 1 234 in two."""
    whole = {row.line: lines[row.line - 1].strip() for row in data if row.numeric}
    cut = [row for row in data if row.width > 1 and row.numeric]
    fits = NUMBER[decimal].fullmatch if decimal else is_number
    if not cut or not all(map(fits, whole.values())) or _commented_header(lines, data, separator):
        return False
    if decimal:
        return True
    # Decimals come either in one length or without trailing zeros: 3,10 beside 5,7 is a pair.
    tails = [row.cells[-1] for row in cut]
    pairs = len(set(map(len, tails))) > 1 and any(re.fullmatch(r"[1-9]\d*0", t) for t in tails)
    if data[0].line == 1 and (pairs or separator == " "):
        return False
    shown = "space" if separator == " " else separator
    doubt = f"line {cut[0].line}, column 1: {whole[cut[0].line]!r} may be one number or several"
    cure = f"For several, use --separator {shown} (separator={shown!r}); for one, {DECIMAL}"
    raise InputError(f"{doubt}.\n{cure}")


def _commented_header(lines: list[str], data: list[Row], separator: str) -> Row | None:
    """The names that np.savetxt writes in a comment just above the data."""
    line = data[0].line - 1
    if line and COMMENT.match(text := lines[line - 1]) and not re.search("[:`]", text):
        for row in (row for mark in (separator, " ") for row in _rows([text.lstrip("# \t")], mark)):
            if row.width == _width(data) and not row.numeric:
                return Row(line, row.cells)
    return None


def _unusual_header(
    lines: list[str], data: list[Row], separator: str, header: bool | None, notes: list[str]
) -> tuple[Row | None, list[Row]]:
    """A header that is in a comment, is one cell short, or is made of numbers."""
    top, rest = data[0], data[1:]
    numbers = [top.cells[i] for i in top.numeric]
    counts = bool(numbers) and numbers == [str(i) for i in range(len(numbers))]
    years = len(numbers) > 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers)
    years = years and numbers == sorted(set(numbers))
    if (names := _commented_header(lines, data, separator)) and not (header and (counts or years)):
        return names, data
    rows = _rows(lines[: top.line - 1], separator)
    for above in (row for row in rows if row.line == top.line - 1 and row.width > 1):
        if above.width == top.width - 1 and _has_row_names(lines, above, data):
            return Row(above.line, ["", *above.cells]), data
        if not header:
            if above.width == (width := _width(data)):
                return above, data
            problem = f"line {above.line} has {above.width} cells but the table has {width}"
            raise InputError(f"{problem}: mend the header or, if it is a title, use {NO_HEADER}")
    if header:
        return top, rest

    # pandas names columns 0, 1, 2, leaves the index unnamed, and writes no float as bare digits.
    below = [row.cells[i] for row in rest for i in row.numeric if i in top.numeric]
    floats = bool(below) and not any(cell.lstrip("-").isdigit() for cell in below)
    if counts and (floats or (not top.cells[0] and all(row.cells[0] for row in rest))):
        notes.append(f"line {top.line} is taken as pandas' header: if it is data, use {NO_HEADER}")
        return top, rest
    if years or (counts and len(numbers) > 2):
        doubt = f"line {top.line} ({', '.join(top.cells[:3])}) may be column names or data"
        raise InputError(f"{doubt}: say which with {HEADER} or {NO_HEADER}")
    if counts or not all(is_number(cell) or GAP.fullmatch(cell) for cell in top.cells):
        notes.append(f"line {top.line} is taken as data: if it names the columns, use {HEADER}")
    return None, data


def _has_row_names(lines: list[str], header: Row, data: list[Row]) -> bool:
    """R gives row names no heading. It quotes them, or counts from 1, or indents the header."""
    counts = all(row.cells[0] == str(number) for number, row in enumerate(data, 1))
    is_indented = lines[header.line - 1].startswith(" ")
    return lines[data[0].line - 1].startswith('"') or is_indented or (counts and len(data) > 2)


def _has_decimal_comma(data: list[Row], separator: str, notes: list[str]) -> bool:
    """Whether most cells need one. 1,234 and 1.234 suit both marks, so they have no say."""
    cells = [row.cells[i] for row in data for i in row.numeric]
    commas = sum(not NUMBER["."].fullmatch(cell) for cell in cells)
    points = sum(not NUMBER[","].fullmatch(cell) for cell in cells)
    if separator == ";" and not commas + points and (dotted := [c for c in cells if "." in c]):
        cure = "if it parts thousands, use --decimal , (decimal=',')"
        notes.append(f"the point in {dotted[0]} is taken as a decimal mark: {cure}")
    return commas > points
