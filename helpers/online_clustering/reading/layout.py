"""Where the table lies in a file's first lines: its separator, header and decimal mark.

The rows of the commonest length set the pattern. The data begins with the first row that has its
numbers where they do, and the header is the fullest row of words above that.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from statistics import mode
from typing import NamedTuple

from ..checks import InputError
from .cells import NUMBER, VECTOR, Options, check_shape, is_number, is_word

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
COMMENT = re.compile(r'\s*#(?!N/A|[A-Z/0]+[!?]|\d|#*\w*[,;\t|])|```|"?(?i:sep)=(.)')
_TIME = r"\d\d?:[0-5]\d(?!\S| [12]:)"  # 1:25 is a time of day, unless the feature 2 follows
_LIBSVM = re.compile(rf"\s*[-+\d.,]+\s+(?!{_TIME})(?>((\d+|qid):[-+\d.eE]+\s*)+)(#|$)")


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

    @property
    def words(self) -> int:
        return sum(map(is_word, self.cells))

    def can_name(self, row: "Row") -> bool:
        """Whether this row is wide enough to name `row`. A title fills only its first cell."""
        return min(2, row.width) <= self.width <= len(row.cells) and row.width <= len(self.cells)


class Layout(NamedTuple):
    separator: str
    options: Options
    width: int
    header: Row | None
    start: int  # the line where the data begins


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
    if sum("]" in line for line in lines) > 1:  # a vector counts as one number
        lines = VECTOR.sub(lambda v: "-1" + "\n" * v[0].count("\n"), "".join(lines)).split("\n")
    hint = COMMENT.match(lines[0])
    stated = options.separator or (hint and hint[1])
    separator = stated or _likeliest_separator(lines)
    rows = _rows(lines, separator)
    if not any(row.numeric for row in rows):
        raise InputError(NOT_A_TABLE)
    width = max(row.width for row in _typical(rows))
    names, data = _divide(rows, width, options.header)
    if options.header is not False:
        names = names or _commented_header(lines, data[0].line - 1, separator, width)
    if not (stated or (names and names.width > 1)) and _is_cut(lines, data, separator, options):
        return find_layout(lines, options._replace(separator=";"))
    if names and not names.can_name(_typical(rows)[0]):
        names = _with_row_names(lines, names, data, width)
    if not names and (options.header or (options.header is None and _is_from_pandas(data))):
        names, *data = data
    if not data:
        raise InputError(f"there is a header but no data: if that line is data, use {NO_HEADER}")
    options = options if options.decimal else _with_decimal_mark(options, data, separator)
    return Layout(separator, options, max(width, names.width if names else 0), names, data[0].line)


def _rows(lines: list[str], separator: str) -> list[Row]:
    check_shape(1, max((line.count(separator) for line in lines), default=0))
    rows = split(("" if COMMENT.match(line) else line for line in lines), separator)
    return [Row(line, [cell.strip() for cell in cells]) for line, cells in rows]


def _typical(rows: list[Row]) -> list[Row]:
    """Of the rows that hold a number, those of the commonest length."""
    rows = [row for row in rows if row.numeric]
    commonest = mode([len(row.cells) for row in rows] or [0])
    return [row for row in rows if len(row.cells) == commonest]


def _likeliest_separator(lines: list[str]) -> str:
    """The separator that gives the most numbers. They count double under a row of words."""
    if any(map(_LIBSVM.match, lines)) and not any(line[:1].isalpha() for line in lines):
        cure = "pass sklearn.datasets.load_svmlight_file(path)[0], or save that as a sparse .npz"
        raise InputError(f"the file looks like LIBSVM: {cure}.\nIf it is not, use {SEPARATOR}")
    scores = {",": 0}
    for mark in (mark for mark in SEPARATORS if any(mark in line for line in lines)):
        if (typical := _typical(rows := _rows(lines, mark))) and len(typical[0].cells) > 1:
            is_named = any(row.width == typical[0].width and not row.numeric for row in rows)
            scores[mark] = sum(len(row.numeric) for row in typical) * (1 + is_named)
    return max(sorted(scores, key=SEPARATORS.index), key=scores.__getitem__)


def _divide(rows: list[Row], width: int, header: bool | None) -> tuple[Row | None, list[Row]]:
    """The row of words that names the columns, if there is one, and the rows of data."""
    typical = _typical(rows)
    numeric = mode(row.numeric for row in typical)
    first = next(i for i, row in enumerate(rows) if row.numeric == numeric)
    worded = [
        i
        for i, row in enumerate(rows[:first])
        if not row.numeric and any(is_word(row.cells[j]) for j in numeric if j < row.width)
    ]
    fitting = [i for i in worded if rows[i].can_name(typical[0])]
    touching = [i for i in worded if rows[i].width > 1 and rows[i].line + 1 == rows[first].line]
    if header is not False and (fitting or touching):
        # Among rows that are equally full, a blank line ends a title, and else the first counts.
        best = max(fitting or touching, key=lambda i: (rows[i].words, rows[i].line - i, -i))
        return rows[best], rows[best + 1 :]
    is_title = [row.width != width and row.words > 0 and not row.numeric for row in rows]
    return None, rows[is_title.index(False) :]


def _is_cut(lines: list[str], data: list[Row], separator: str, options: Options) -> bool:
    """Whether the separator has cut a single column of numbers such as 1,5 or 1 234 in two."""
    whole = {row.line: lines[row.line - 1].strip() for row in data if row.numeric}
    cut = [row for row in data if row.width > 1 and row.numeric]
    fits = NUMBER[options.decimal].fullmatch if options.decimal else is_number
    is_cut = bool(cut) and all(map(fits, whole.values()))
    if options.decimal or not is_cut:
        return is_cut
    # Decimals all have one length, or no trailing zeros. So 3,10 beside 5,7 is two numbers.
    tails = [row.cells[-1] for row in cut]
    pairs = len(set(map(len, tails))) > 1 and any(re.fullmatch(r"[1-9]\d*0", t) for t in tails)
    if data[0].line == 1 and (pairs or separator == " "):
        return False
    shown = "space" if separator == " " else separator
    doubt = f"line {cut[0].line}, column 1: {whole[cut[0].line]!r} may be one number or several"
    cure = f"For several, use --separator {shown} (separator={shown!r}); for one, {DECIMAL}"
    raise InputError(f"{doubt}.\n{cure}")


def _commented_header(lines: list[str], line: int, separator: str, width: int) -> Row | None:
    """The names that np.savetxt writes in a comment just above the data."""
    if line and (text := lines[line - 1].strip()).startswith("#") and ":" not in text:
        for row in (row for mark in (separator, " ") for row in _rows([text.lstrip("# \t")], mark)):
            if row.width == width and not row.numeric:
                return Row(line, row.cells)
    return None


def _with_row_names(lines: list[str], header: Row, data: list[Row], width: int) -> Row:
    """Add the heading that R omits for row names, which it quotes, numbers or indents past."""
    counts = len(data) > 2 and all(row.cells[0] == str(i) for i, row in enumerate(data, 1))
    is_marked = lines[header.line - 1].startswith(" ") or lines[data[0].line - 1].startswith('"')
    if header.width == width - 1 and (counts or is_marked):
        return Row(header.line, ["", *header.cells])
    problem = f"line {header.line} has {header.width} cells but the table has {width}"
    raise InputError(f"{problem}: mend the header or, if it is a title, use {NO_HEADER}")


def _is_from_pandas(data: list[Row]) -> bool:
    """Whether the first row is pandas' header 0, 1, 2: above floats, or beside its index."""
    top, *rest = data
    counts = [top.cells[i] for i in top.numeric] == [str(i) for i in range(len(top.numeric))]
    below = [row.cells[i] for row in rest for i in row.numeric if i in top.numeric]
    has_floats = not any(cell.lstrip("-").isdigit() for cell in below)
    has_index = not top.cells[0] and all(row.cells[0] for row in rest)
    return counts and bool(below) and (has_floats or has_index)


def _with_decimal_mark(options: Options, data: list[Row], separator: str) -> Options:
    """Take the mark that most cells need. 1,234 and 1.234 suit both marks, so they have no say."""
    cells = [row.cells[i] for row in data for i in row.numeric]
    commas = [cell for cell in cells if not NUMBER["."].fullmatch(cell)]
    points = [cell for cell in cells if not NUMBER[","].fullmatch(cell)]
    # A cell such as 1,000.5 or 1,000,000 also shows what 1,234 means. An IP address does not.
    if not commas and any("," in cell for cell in points):
        return options._replace(decimal=".")
    if not points and any(cell.count(".") in (1, 2) for cell in commas):
        return options._replace(decimal=",", comma=True)
    # Between semicolons, 1.234 may mean 1234. Assuming a decimal comma gets that cell refused.
    is_unclear = separator == ";" and not points and any("." in cell for cell in cells)
    return options._replace(comma=len(commas) > len(points) or is_unclear)
