"""Which columns are measurements, and which rows are points, in every format.

Nothing is left out on a guess. What may not be a measurement stays, and is named as doubtful.
"""

import re
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ..checks import Floats, InputError, Ints
from .cells import VECTORS, Column, Sheet, is_word
from .layout import HEADER, NO_HEADER

MOST_CLASSES = 100  # a column with more distinct values is likelier to be a count than a label
LEAST_CLASS = 4  # rows in an average class: with fewer, any small whole numbers look like a label
LEAST_CELLS = 6  # in a smaller table, a row can be the sum of the others by chance
SAMPLED = 200  # the first rows, which are enough to show a pattern
ROUNDING = 1e-3  # the relative error that rounding may leave in a sum or a mean
# A column with one of these names is no measurement. They match the whole name, in lower case.
_DATE = r"date|datetime|timestamp|(created|updated) at"
_LABEL = r"((true|predicted|class|cluster) )?(labels?|target|class|cluster|category|species)|y true"
_INDEX = r"index|idx|unnamed \d+( \d+)?|(index )?level 0|(row|s|sr|serial) ?(no|num|number)"
_ID = r"id .*|(.* )?(id|uuid|identifier)|(user|customer|row|sample|patient|item)id"
# A column of whole numbers with one of these words in its name may be no measurement.
_DOUBTFUL = rf"(.* )?({_DATE}|{_LABEL}|datum|group|outcome|diagnosis|truth|zip ?code)(e?s| .*)?"
_TOTAL = re.compile(r"(?i)((grand |sub[ -]?)?totals?|gesamt|sum(me)?)[.:]?")
_NAME = re.compile(r"(?i)(min|max|count|s\.?d)[.:]?")  # Max is also a person, and SD a state
_SUMMARY = re.compile(
    rf"{_TOTAL.pattern}|(mean|average|avg|mittelwert|median|min(imum)?|max(imum)?|count|s\.?d"
    r"|std?\.? ?(dev)?|standard deviation|variance|[257][05]%)[.:]?"
)


class Verdict(NamedTuple):
    columns: list[str]
    rows: Ints
    left_out: dict[str, str]  # the reason for every other column and row
    doubtful: list[str]  # columns and rows that are used, as only the user can rule them out


def sift(sheet: Sheet, named: dict[str, Column], chosen: list[str] | None) -> Verdict:
    """Choose the rows that are points and, unless the user has `chosen` them, the columns."""
    if chosen:
        reasons = {name: "not chosen" for name in named if name not in chosen}
    else:
        reasons = {n: why for n, c in named.items() if (why := c.kind or _by_name(c, sheet.named))}
    used = chosen or [name for name in named if name not in reasons]
    no_points, doubtful = _summaries(sheet, [named[name].values for name in used])
    no_points |= _units(sheet)
    if sheet.may_start_with_names:
        first = [column.values[0] for column in sheet.columns if column.text(0)]
        if _counts_the_rest(first, sheet.columns):
            no_points[0] = "counts the other lines"
        elif 0 not in no_points and _starts_with_heading(sheet.columns):
            doubt = f"{sheet.place(0)} may be column names or data"
            raise InputError(f"{doubt}: say which with {HEADER} or {NO_HEADER}")
        elif first in ([0], [0, 1], [len(sheet.columns[0].values) - 1]):
            doubtful.append(f"{sheet.place(0)} (see --header)")  # pandas' header, or a count
    rows = np.delete(np.arange(len(sheet.columns[0].values)), list(no_points))
    if not chosen:
        values = {name: named[name].values[rows] for name in used}
        counters = [n for n in used if _is_counter(values[n]) or _is_counter(named[n].values)]
        if len(counters) < len(used):
            reasons |= dict.fromkeys(counters, "counts the rows")
        used = [name for name in used if name not in reasons]
        doubtful = _doubtful({name: values[name] for name in used}) + doubtful
        used = used or [name for name in named if reasons[name] == VECTORS]
    left_out = {sheet.place(row): why for row, why in sorted(no_points.items())}
    left_out |= {name: reasons[name] for name in named if name in reasons and name not in used}
    return Verdict(used, rows, left_out, doubtful)


def _by_name(column: Column, has_header: bool) -> str:
    """What the column's name says that it is, or empty text if it may be a measurement."""
    if _is_named(column.name, _DATE):
        return "named as a date"
    if _is_named(column.name, _LABEL):
        return "a label"
    if not _is_whole(column.values):
        return ""  # an "ID" of 2.5 is more likely an inner diameter
    if _is_named(column.name, _INDEX) or (has_header and column.name.strip() in ("", "#")):
        return "an index"
    return "an id" if _is_named(column.name, _ID) else ""


def _is_named(name: str, pattern: str) -> bool:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return bool(re.fullmatch(pattern, " ".join(words).lower()))


def _is_whole(values: Floats) -> bool:
    return not np.any(values > np.floor(values))


def _is_counter(values: Floats) -> bool:
    """Whether at least four values count up from 0 or 1."""
    values = values[np.isfinite(values)]
    return len(values) >= 4 and values[0] in (0, 1) and bool(np.all(np.diff(values) == 1))


def _holds_codes(values: Floats) -> bool:
    """Whether the values look like the numbers of classes: few, small and whole."""
    codes = np.unique(values[np.isfinite(values)])
    is_few = 2 <= len(codes) <= min(MOST_CLASSES, len(values) / LEAST_CLASS)
    return is_few and _is_whole(codes) and np.abs(codes).max() <= 2 * len(codes)


def _doubtful(columns: dict[str, Floats]) -> list[str]:
    codes = {name for name, values in columns.items() if _holds_codes(values)}
    return [
        name
        for name, values in columns.items()
        if (name in codes and len(codes) <= len(columns) / 2)  # else the data is counts or ratings
        or _is_named(name, rf"time|year|month|day|no|nr|row|zip|{_ID}|{_INDEX}")
        or (_is_named(name, _DOUBTFUL) and _is_whole(values))
        or (len(values) > 2 and np.all(np.diff(values) == 1))
    ]


def _units(sheet: Sheet) -> dict[int, str]:
    """The row under the header, if it holds no number, and a word that its column has only once."""
    columns = [column for column in sheet.columns if not column.kind]
    if not sheet.named or any(re.match(r"\W*\d", column.text(0)) for column in columns):
        return {}
    words = [c.text(0) for c in columns if list(c.texts.values()).count(c.text(0)) == 1]
    unit = next(filter(is_word, words), None)
    return {0: f"units, such as {unit[:30]!r}"} if unit else {}


def _summaries(sheet: Sheet, columns: list[Floats]) -> tuple[dict[int, str], list[str]]:
    """The summaries at the top and the end, with reasons, and the other rows that may be ones."""
    if not columns:
        return {}, []
    points = np.column_stack(columns)
    filled = np.flatnonzero(np.isfinite(points).any(axis=1)).tolist()
    labels: dict[int, str] = {}
    doubts: dict[int, str] = {}
    for column in *sheet.columns, *sheet.row_names:
        found = {row: text for row, text in column.texts.items() if _SUMMARY.fullmatch(text)}
        times = Counter(found.values())
        labels |= {row: w for row, w in found.items() if times[w] == 1}  # else it is a category
        doubts |= {row: repr(w) for row, w in found.items() if _TOTAL.fullmatch(w)}
    doubts |= {row: repr(word) for row, word in labels.items() if not _NAME.fullmatch(word)}
    summaries: dict[int, str] = {}
    for end in filled, filled[::-1]:
        run = list(takewhile(labels.__contains__, end))
        statistics = [row for row in run if not _TOTAL.fullmatch(labels[row])]
        if len(statistics) == 1 and _NAME.fullmatch(labels[statistics[0]]):
            run.remove(statistics[0])
            doubts[statistics[0]] = repr(labels[statistics[0]])
        if set(filled) - labels.keys():  # else the table consists of statistics
            summaries |= {row: f"a summary, {labels[row]!r}" for row in run}
    rest = [row for row in filled if row not in summaries]
    # A summary may follow another, so each of the last three rows is compared with those above.
    for i in (0, -3, -2, -1) if len(rest) > 3 else ():
        holds_sums, may_sum_up = _compared(points[rest[i]], points[rest[:i] if i else rest[1:]])
        if holds_sums and i in (0, -1):
            summaries[rest[i]] = "a summary, by the sums"
        elif may_sum_up:
            doubts[rest[i]] = "sums or means"
    doubted = sorted(doubts.keys() - summaries.keys())
    return summaries, [f"{sheet.place(row)} ({doubts[row]})" for row in doubted]


@np.errstate(all="ignore")
def _compared(row: Floats, others: Floats) -> tuple[bool, bool]:
    """Whether `row` holds the sums of the `others`, and whether it has some sums or all means."""
    # A constant or a counter goes on through a summary, so such columns have no say.
    steps = np.diff(others[:SAMPLED], axis=0)
    has_say = np.isfinite(row) & (abs(steps) > 0).any(axis=0) & (steps != 1).any(axis=0)
    row, others = row[has_say], others[:, has_say]
    if len(others) < 3 or others.size < LEAST_CELLS:
        return False, False
    is_sum = np.isclose(row, np.nansum(others, axis=0), rtol=ROUNDING, atol=0)
    is_mean = abs(row - np.nanmean(others, axis=0)) < ROUNDING * np.nanstd(others, axis=0)
    # Small counts match a sum by chance, so one of the sums must lie far beyond its column.
    has_sum = bool(np.any(is_sum & (abs(row) > 2 * np.nanmax(abs(others), axis=0))))
    return has_sum and is_sum.all(), has_sum or (is_mean.all() and not _is_whole(row))


def _counts_the_rest(first: list[float], columns: list[Column]) -> bool:
    """Whether a line holds the number of the others, and perhaps that of the numeric columns."""
    below = len(columns[0].values) - 1
    shape = sorted([below, sum(not column.kind for column in columns)])
    return below > 1 and len(columns) > 1 and sorted(first) in ([below], shape)


def _starts_with_heading(columns: list[Column]) -> bool:
    """Whether the first row's numbers may be names, such as years, months or wavelengths."""
    top = np.array(
        [c.values[:SAMPLED] for c in columns if not c.kind and np.isfinite(c.values[0])]
    ).T
    if not top.size:
        return False
    top = top[np.isfinite(top).all(axis=1)]
    first, rest, width = top[0], top[1:], top.shape[1]
    steps = np.diff(top)
    is_ordered = (abs(np.sign(steps).sum(axis=1)) == width - 1) & (width > 1)
    is_even = is_ordered & (steps == steps[:, :1]).all(axis=1)
    # Each pattern counts only in a row too long to have it by chance, and if most rows lack it.
    patterns = [
        np.isin(top, range(1900, 2100)).all(axis=1) & (len(columns) > 1),  # years
        (top == np.arange(width)).all(axis=1) & (width > 2),  # pandas' own names
        is_even & (width > 3 or first.tolist() == [1, 2, 3]),
        is_ordered & (width > 5),
    ]
    if any(has[0] and 2 * has[1:].sum() < len(rest) for has in np.array(patterns)):
        return True
    if len(rest) < 3 or not is_ordered[0]:
        return False
    is_far = np.abs(first - rest.mean(axis=0)) > 3 * np.ptp(rest, axis=0)
    return bool(is_far.all() or (_is_whole(first) and np.all(rest % 1)))
