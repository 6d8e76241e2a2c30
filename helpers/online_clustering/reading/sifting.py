"""Which columns are measurements, and which rows are points. `sift` decides for every format."""

import re
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ..checks import Floats, Ints
from .cells import VECTORS, Column, Sheet

MOST_CLASSES = 100  # with more distinct values, a column is likelier a count
LEAST_CLASS = 4  # rows a class, on average: with fewer, any small whole numbers would pass
LEAST_CELLS = 6  # with fewer, sums match by chance: 0 + 1 + 10 = 11
CHANCE = 1e-6  # roughly how often a row of measurements may pass for the mean of the others
MOST_SLACK = 0.02  # of a column's spread: enough for a mean that was rounded
MOST_COARSE = 1e-3  # the last digits of the means over the columns' spreads, all multiplied
FAR = 3  # ranges from the mean of the other rows: further than one of them would lie
SAMPLED = 200  # rows that show a column's spread
FOOTER = 3  # rows at the end that are compared with those above
YEARS = range(1900, 2100)
# These match a name in lower-case words. "heat index" and "humid" are measurements.
_INDEX = r"index|idx|unnamed \d+( \d+)?|(index )?level 0|row|(row|s|sr|serial) ?(no|num|number)"
_ID = r"id .*|(.* )?(id|uuid|identifier)|(user|customer|row|sample|patient|item)id|nr"
_DATE = r"(.* )?(date|datetime|timestamp|datum)( .*)?|(created|updated) at"
_LABEL = r"labels?|targets?|class|cluster|category|group|truth|species|outcome|diagnosis|y true"
_DOUBTFUL = rf"time|year|month|day|no|zip( ?code)?|(.* )?({_LABEL})(s|es| \d+)?|{_ID}|{_INDEX}"
_TOTAL = re.compile(r"(?i)((grand |sub[ -]?)?totals?|gesamt)[.:]?")
_CENTRAL = re.compile(rf"{_TOTAL.pattern}|(sum(me)?|mean|average|avg|mittelwert|median)[.:]?")
_SUMMARY = re.compile(
    rf"{_CENTRAL.pattern}|(min(imum)?|max(imum)?|count|s\.?d|std?\.? ?(dev)?|standard deviation"
    r"|variance|[257][05]%)[.:]?"
)


class Verdict(NamedTuple):
    columns: list[str]
    rows: Ints
    left_out: dict[str, str]  # the reason for every other column and row
    doubtful: list[str]  # columns and rows that are used, as only the user can rule them out


def sift(sheet: Sheet, named: dict[str, Column], chosen: list[str] | None) -> Verdict:
    """What is plain from a name or from the values is left out, unless the user has `chosen` it."""
    if chosen:
        reasons = {name: "not chosen" for name in named if name not in chosen}
    else:
        reasons = {n: why for n, c in named.items() if (why := c.kind or _by_name(c, sheet.named))}
    used = chosen or [name for name in named if name not in reasons]
    no_points, doubtful = _summaries(sheet, [named[name].values for name in used])
    if sheet.may_start_with_names:
        first = [column.values[0] for column in sheet.columns if column.text(0)]
        if _counts_the_rest(first, sheet.columns):
            no_points[0] = "counts the other lines"
        elif first in ([0], [0, 1], [len(sheet.columns[0].values) - 1]):
            doubtful.append(f"{sheet.place(0)} (see --header)")  # pandas' header, or a count
    rows = np.delete(np.arange(len(sheet.columns[0].values)), list(no_points))
    if not chosen:
        values = {name: named[name].values[rows] for name in used}
        if len(counters := [name for name in used if _counts(values[name])]) < len(used):
            reasons |= dict.fromkeys(counters, "counts the rows")
        used = [name for name in used if name not in reasons]
        doubtful = _doubtful({name: values[name] for name in used}) + doubtful
        used = used or [name for name in named if reasons[name] == VECTORS]
    left_out = {sheet.place(row): why for row, why in sorted(no_points.items())}
    left_out |= {name: reasons[name] for name in named if name in reasons and name not in used}
    return Verdict(used, rows, left_out, doubtful)


def _by_name(column: Column, has_header: bool) -> str:
    if _is_named(column.name, _DATE):
        return "named as a date"
    if _is_named(column.name, rf"((true|ground|predicted|class|cluster) )?({_LABEL})"):
        return "a label"
    if _is_named(column.name, rf".* ({_LABEL})") and _holds_codes(column.values):
        return "a label"  # "age group", but not "distance to target"
    if np.any(column.values > np.floor(column.values)):
        return ""  # an "ID" of 2.5 is more likely an inner diameter
    if _is_named(column.name, _INDEX) or (has_header and column.name.strip() in ("", "#")):
        return "an index"
    return "an id" if _is_named(column.name, _ID) else ""


def _is_named(name: str, pattern: str) -> bool:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return bool(re.fullmatch(pattern, " ".join(words).lower()))


def _counts(values: Floats, least: int = 4) -> bool:
    """Whether the values go up in ones from 0 or 1, or from anywhere for twice as long."""
    values = values[np.isfinite(values)]
    is_long = len(values) >= least and (values[0] in (0, 1) or len(values) >= 2 * least)
    return is_long and np.array_equal(values, np.floor(values[0]) + np.arange(len(values)))


def _holds_codes(values: Floats) -> bool:
    """Classes are numbered from about 0, and few numbers are skipped."""
    codes = np.unique(values[np.isfinite(values)])
    is_few = 2 <= len(codes) <= min(MOST_CLASSES, len(values) / LEAST_CLASS)
    return is_few and not np.any(codes % 1) and np.abs(codes).max() <= 2 * len(codes)


def _doubtful(columns: dict[str, Floats]) -> list[str]:
    codes = {name for name, values in columns.items() if _holds_codes(values)}
    return [
        name
        for name, values in columns.items()
        if (name in codes and len(codes) <= len(columns) / 2)  # else the data is counts or ratings
        or _is_named(name, _DOUBTFUL)
        or _counts(values, least=3)
    ]


def _summaries(sheet: Sheet, columns: list[Floats]) -> tuple[dict[int, str], list[str]]:
    """The rows that summarise the others, each with the sign of it, and those that may."""
    if not columns:
        return {}, []
    points = np.column_stack(columns)
    words: dict[int, str] = {}
    for column in *sheet.columns, *sheet.row_names:
        found = {row: text for row, text in column.texts.items() if _SUMMARY.fullmatch(text)}
        times = Counter(found.values())  # a word that recurs is a category
        words |= {row: w for row, w in found.items() if times[w] == 1 or _TOTAL.fullmatch(w)}
    words = words if len(words) < len(points) else {}
    filled = np.flatnonzero(np.isfinite(points).any(axis=1)).tolist()
    plain = {row for row, word in words.items() if _TOTAL.fullmatch(word)}
    ends = [list(takewhile(words.__contains__, end)) for end in (filled, reversed(filled))]
    for end in ends:  # on its own, Max may be a person, and SD a state
        plain.update(end if end[1:] or any(_CENTRAL.fullmatch(words[row]) for row in end) else [])
    summaries = {row: f"a summary, {words[row]!r}" for row in plain}
    rest = [row for row in filled if row not in plain]
    summaries |= {rest[i]: "a summary, by the sums or means" for i in _unlabelled(points[rest])}
    lone = (row for end in ends for row in end if row not in summaries)
    return summaries, [f"{sheet.place(row)} ({words[row]!r})" for row in lone]


def _unlabelled(points: Floats) -> range:
    """The first row or the last few, if they begin with the sums or the means of the others."""
    points = points[:, [not _counts(values[1:-FOOTER], least=2) for values in points.T]]
    for start in range(max(len(points) - FOOTER, 3), len(points)):
        if _sums_up(points[start], points[:start]):
            return range(start, len(points))
    return range(len(points) > 3 and _sums_up(points[0], points[1:]))


@np.errstate(all="ignore")
def _sums_up(row: Floats, others: Floats) -> bool:
    # Quartiles, since one outlier would stretch the range until every row lay near the mean.
    spreads = np.ptp(np.quantile(np.nan_to_num(others[:SAMPLED]), [0.25, 0.75], axis=0), axis=0)
    has_say = (spreads > 0) & np.isfinite(row)
    row, others = row[has_say], others[:, has_say]
    if others.size < LEAST_CELLS:
        return False
    slack = spreads[has_say] * min(CHANCE ** (1 / len(row)), MOST_SLACK)
    last_digit = 0.1 ** sum(row.round(digits) != row for digits in range(9)) + 1e-6 * abs(row)
    is_sum = abs(row - np.nansum(others, axis=0)) <= slack
    is_mean = abs(row - np.nanmean(others, axis=0)) <= np.minimum(slack, last_digit)
    # Coarse data matches by chance, so sums must lie far out, and means must have enough digits.
    low, high = np.nanmin(others, axis=0), np.nanmax(others, axis=0)
    is_far = (np.maximum(row - high, low - row) >= high - low) & (abs(row) > 9 * last_digit)
    is_fine = is_mean.all() and np.prod(last_digit / spreads[has_say]) < MOST_COARSE
    return bool(is_fine or ((is_sum | is_mean).all() and np.any(is_sum & is_far)))


def _counts_the_rest(first: list[float], columns: list[Column]) -> bool:
    """Whether a line holds the number of the others, and perhaps that of the numeric columns."""
    below = columns[0].values[1:]
    shape = sorted([len(below), sum(not column.kind for column in columns)])
    stands_out = len(columns) > 1 or bool(np.any(below > np.floor(below)))
    return len(below) > 1 and stands_out and sorted(first) in ([len(below)], shape)


def starts_with_heading(points: Floats) -> bool:
    """Whether the first row is like 0, 1, 2 or years, or like wavelengths: in order, and apart."""
    first, rest = points[0], points[1:]
    is_years = len(first) > 1 and np.isin(first, YEARS).all() and np.all(np.diff(first) > 0)
    if is_years or (len(first) > 2 and np.array_equal(first, range(len(first)))):
        return True
    if len(rest) < 3 or abs(np.sign(np.diff(first)).sum()) < max(len(first) - 1, 1):
        return False
    is_far = np.abs(first - rest.mean(axis=0)) > FAR * np.ptp(rest, axis=0)
    return bool(is_far.all() or (not np.any(first % 1) and np.all(rest % 1)))
