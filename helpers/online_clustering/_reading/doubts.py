"""Signs that a column is no measurement, or that a row is no point."""

import re
from collections import Counter
from itertools import takewhile

import numpy as np

from .._plumbing.checks import Floats
from .cells import Column, Sheet

SWAMPS = 10  # ten times the range is a hundred times the squared distance
MOST_CLASSES = 100  # with more distinct values, a column is likelier a count
LEAST_CLASS = 4  # rows a class, on average: with fewer, any small whole numbers would pass
LEAST_CELLS = 6  # with fewer, sums match by chance: 0 + 1 + 10 = 11
CHANCE = 1e-6  # roughly how often a row of measurements may pass for the mean of the others
MOST_SLACK = 0.02  # of a column's spread: enough for a mean that was rounded
ROUNDING = 1e-3  # how far a printed total may be from the true one
FAR = 3  # ranges from the mean of the other rows: further than one of them would lie
SAMPLED = 200  # rows that show a column's spread
YEARS = range(1900, 2100)
FOOTER = 3  # rows at the end that are compared with those above
# These match a name in lower-case words. "heat index" and "humid" are measurements.
_INDEX = re.compile(
    r"index|idx|unnamed \d+( \d+)?|(index )?level 0|row|(row|s|sr|serial) ?(no|num|number)"
)
_ID = re.compile(r"id .*|(.* )?(id|uuid|identifier)|(user|customer|row|sample|patient|item)id|nr")
_DATE = re.compile(r"(.* )?(date|datetime|timestamp|datum)( .*)?|(created|updated) at")
_DOUBTFUL = re.compile(
    r"time|year|month|day|no|zip( ?code)?|y true|species|outcome|diagnosis"
    r"|(.* )?(label|class|target|cluster|category|group|truth)(s|es| \d+)?"
)
SUMMARY = re.compile(
    r"(?i)((grand |sub)?totals?|sum(me)?|gesamt|mean|average|avg|mittelwert|median|min(imum)?"
    r"|max(imum)?|count|s\.?d|std?\.? ?(dev)?|standard deviation|variance)[.:]?"
)


def ruled_out_by_name(column: Column) -> str:
    """Ids and indexes are whole numbers: an "ID" of 2.5 is more likely an inner diameter."""
    name = _in_words(column.name)
    if _DATE.fullmatch(name):
        return "named as a date"
    index = _INDEX.fullmatch(name) or column.name.strip() in ("", "#")
    reason = "an index" if index else "an id" if _ID.fullmatch(name) else ""
    return reason if reason and not np.any(column.values > np.floor(column.values)) else ""


def _in_words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def doubtful_columns(used: dict[str, Column]) -> list[str]:
    """Columns that may well be no measurements, but that only the user can rule out."""
    codes = [name for name, column in used.items() if _holds_codes(column.values)]
    return [
        name
        for name, column in used.items()
        if (name in codes and len(codes) <= len(used) / 2)  # else the data is counts or ratings
        or any(pattern.fullmatch(_in_words(name)) for pattern in (_DOUBTFUL, _ID, _INDEX))
        or (len(column.values) > 2 and np.all(column.values[1:] == column.values[:-1] + 1))
    ]


def _holds_codes(values: Floats) -> bool:
    """Classes are numbered from about 0, and few numbers are skipped."""
    codes = np.unique(values[np.isfinite(values)])
    is_few = 2 <= len(codes) <= min(MOST_CLASSES, len(values) / LEAST_CLASS)
    return is_few and not np.any(codes % 1) and np.abs(codes).max() <= 2 * len(codes)


def labelled_summaries(sheet: Sheet, rows: int) -> list[int]:
    """The first and last rows with a word such as "Mean". One that recurs is a category."""
    found: set[int] = set()
    for column in sheet.columns:
        words = {row: text for row, text in column.texts.items() if SUMMARY.fullmatch(text)}
        times = Counter(word for word in words.values() if "total" not in word.lower())
        found.update(row for row, word in words.items() if times[word] < 2)
    ends = (takewhile(found.__contains__, end) for end in (range(rows), reversed(range(rows))))
    summaries = sorted({row for end in ends for row in end})
    return summaries if len(summaries) < rows else []


def has_totals(points: Floats, rows: list[int]) -> bool:
    """Whether any of `rows` holds the sum of a column over the other rows."""
    with np.errstate(all="ignore"):
        sums = np.nansum(np.delete(points, rows, axis=0), axis=0) if rows else np.nan
        return bool(np.any(np.isclose(sums, points[rows], rtol=ROUNDING) & (sums != 0)))


def unlabelled_summaries(points: Floats) -> list[int]:
    """The first row or the last few, if they begin with the sums or the means of the others."""
    for start in range(max(len(points) - FOOTER, 0), len(points)):
        if _sums_up(points[start], points[:start]):
            return list(range(start, len(points)))
    return [0] if _sums_up(points[0], points[1:]) else []


def _sums_up(row: Floats, others: Floats) -> bool:
    if len(others) < 3 or others.size < LEAST_CELLS:
        return False
    # Quartiles, since one outlier would stretch the range until every row lay near the mean.
    spreads = np.ptp(np.quantile(others[:SAMPLED], [0.25, 0.75], axis=0), axis=0)
    if not (varies := spreads > 0).any():
        return False
    row, sums = row[varies], others.sum(axis=0)[varies]
    slack = spreads[varies] * min(CHANCE ** (1 / len(row)), MOST_SLACK)
    is_sum = np.all(np.abs(row - sums) <= slack) and row.any() and not np.isin(row, others).all()
    is_mean = np.all(np.abs(row - sums / len(others)) <= slack)
    return bool(is_sum or (is_mean and np.any(row % 1)))  # whole means are likelier chance


def starts_with_heading(points: Floats) -> bool:
    """Whether the first row counts the rest, or is like wavelengths: in order, and unlike them."""
    first, rest = points[0], points[1:]
    if len(rest) > 1 and sorted(first) in ([len(rest)], sorted(rest.shape)):
        return True
    is_years = len(first) > 1 and np.isin(first, YEARS).all() and np.all(np.diff(first) > 0)
    if is_years or (len(first) > 2 and np.array_equal(first, range(len(first)))):
        return True
    if len(rest) < 3 or abs(np.sign(np.diff(first)).sum()) < max(len(first) - 1, 1):
        return False
    is_far = np.abs(first - rest.mean(axis=0)) > FAR * np.ptp(rest, axis=0)
    return bool(is_far.all() or (not np.any(first % 1) and np.all(rest % 1)))


def swamping(names: list[str], points: Floats) -> list[str]:
    spans = np.ptp(points, axis=0)
    widest = int(spans.argmax())
    others = np.delete(spans, widest).max(initial=0)
    reach = f"spans {spans[widest]:.3g} and no other column more than {others:.3g}"
    cure = "consider --scale standard (scale='standard')"
    note = f"{names[widest]!r} {reach}, so it decides the clusters: {cure}"
    return [note] if 0 < SWAMPS * others < spans[widest] else []
