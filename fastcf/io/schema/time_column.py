"""Finds the column of event times among a table's named columns."""

import re

from fastcf.io.schema.named_columns import NamedColumns
from fastcf.io.schema.patterns import FULL_DATE, UNIX_TIME
from fastcf.io.schema.profiling import ColumnProfiler
from fastcf.io.schema.role_names import normalize_name
from fastcf.utils.errors import InputError

TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?(\.0)?")
SERIAL_DAY = re.compile(r"[2-6]\d{4}([.,]\d+)?")  # also matches prices, so it requires `DATE_NAME`
DATE_NAME = re.compile(r"date|datum|dt$")
# Dates that are attributes of the user or the item, and not of the event.
ATTRIBUTE_DATE_NAME = re.compile(
    r"releas|birth|born|^dob$|publi|premier|launch|found|sign.?up|regist|join|since|expir|version"
)
IDENTIFIER_NAME = re.compile(
    r"(id|no|nr|num|number|code|key)$|phone|isbn|ean|upc|session|order$|invoice$|hash"
)
MAX_INVALID_VALUES = 3  # a few placeholders, such as TBD, do not hide a column of dates
MAX_CANDIDATES_SHOWN = 5


def find_time_column(columns: NamedColumns, profiler: ColumnProfiler, source: str) -> int | None:
    """Return the index of the column with a time's name, or else of the only column of dates.

    Raises:
        InputError: several columns hold dates, or one holds numbers that may be times.
    """
    named_indices = columns.find_candidates("time")
    if len(named_indices) == 1:
        return named_indices[0]
    for index in named_indices:  # a date takes precedence over its time of day
        if profiler.has_values(index) and not profiler.has_only_matches(index, TIME_OF_DAY.match):
            return index
    names = {index: normalize_name(columns.names[index]) for index in columns.get_unused_indices()}
    candidates = [
        index
        for index, name in names.items()
        if not ATTRIBUTE_DATE_NAME.search(name) and not columns.ranks[index]
    ]
    date_indices = [index for index in candidates if _has_dates(index, profiler)]
    if len(date_indices) == 1:
        return date_indices[0]
    ambiguous_indices = date_indices or [
        index for index in candidates if _has_numeric_times(index, names[index], profiler)
    ]
    if not ambiguous_indices:
        return None
    labels = map(columns.format_label, ambiguous_indices[:MAX_CANDIDATES_SHOWN])
    raise InputError(
        f"{source}: does {' or '.join(map(repr, labels))} hold the times of the events? If so, name "
        f"the column, as in {columns.format_choice('time', ambiguous_indices[0])}; if not, pass "
        "columns={'time': None} (--column time=none)"
    )


def _has_dates(index: int, profiler: ColumnProfiler) -> bool:
    if _count_non_dates(profiler.get_sample_values(index)) > MAX_INVALID_VALUES:
        return False
    values = profiler.get_values(index)
    return bool(values) and _count_non_dates(values) <= min(MAX_INVALID_VALUES, len(values) // 2)


def _count_non_dates(values: set[str]) -> int:
    return sum(not FULL_DATE.fullmatch(value) for value in values)


def _has_numeric_times(index: int, name: str, profiler: ColumnProfiler) -> bool:
    """Return whether a column's numbers may be Unix times, YYYYMMDD or a spreadsheet's serial days."""
    if IDENTIFIER_NAME.search(name):
        return False
    patterns = [UNIX_TIME, COMPACT_DATE]
    if DATE_NAME.search(name):
        patterns.append(SERIAL_DAY)
    return profiler.has_only_matches(
        index, lambda cell: any(pattern.fullmatch(cell) for pattern in patterns)
    )
