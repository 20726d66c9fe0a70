"""Parses a Polars column of text into numbers or times."""

import re
from typing import TYPE_CHECKING, cast

from fastcf.data.times.dates import parse_dates
from fastcf.data.times.numeric import PLACEHOLDERS, SPREADSHEET_DAYS, parse_numbers
from fastcf.data.times.representation import (
    DAY,
    InvalidTimeError,
    convert_dates,
    insert_missing,
    remap_error_rows,
)
from fastcf.kernels.runtime.layout import Ints
from fastcf.utils.forks import check_polars_usable

if TYPE_CHECKING:
    import polars as pl

MISSING_TIME_PATTERN = r"(?i)^(nan|nat|<?n/?a>?|#n/a|null|none|unknown|0000-00-00.*|\\n|[-?])?$"
ISO_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d:\d\d(\.\d{1,6})?(Z| UTC|))?")
YEAR_1000_MICROSECONDS = -30_610_224_000 * 10**6
DAY_MILLISECONDS = DAY // 10**6


def parse_text(text: "pl.Series", day_first: bool | None, relative_unit: int) -> tuple[Ints, int]:
    """Return the times of a Polars String series and their unit, as in `Timestamps`.

    Args:
        text: all numbers or all dates, apart from missing cells.
        day_first: as for `parse_dates`.
        relative_unit: as for `parse_numbers`.
    """
    check_polars_usable("reading dates from text")
    if text.null_count():
        is_missing = text.is_null()
    elif (parsed := try_parse_simple_times(text)) is None:
        text = text.str.strip_chars()
        is_missing = text.str.contains(MISSING_TIME_PATTERN)
    elif parsed.dtype.is_temporal():
        return convert_dates(parsed.to_physical().to_numpy(), 1000), 0
    else:
        return parse_numbers(parsed.to_numpy(), relative_unit)
    if not is_missing.any():
        return _parse_numbers_or_dates(text, day_first, relative_unit)
    missing_mask = is_missing.to_numpy()
    with remap_error_rows(missing_mask):
        times, unit = parse_text(text.filter(~is_missing), day_first, relative_unit)
    return insert_missing(times, missing_mask), unit


def _parse_numbers_or_dates(
    text: "pl.Series", day_first: bool | None, relative_unit: int
) -> tuple[Ints, int]:
    """As `parse_text`, for stripped cells of which none is missing."""
    if not _cast_to_numbers(text[:1]).null_count():
        numbers = _cast_to_numbers(text)
        if not numbers.null_count():
            return parse_numbers(numbers.to_numpy(), relative_unit)
    try:
        return parse_dates(text, day_first), 0
    except InvalidTimeError:
        numbers = _cast_to_numbers(text)
        if numbers.count() < numbers.null_count():
            raise
    row = int(numbers.is_null().arg_true()[0])
    raise InvalidTimeError(row, f"{text[row][:60]!r} is not a number, unlike the other times")


def try_parse_simple_times(text: "pl.Series") -> "pl.Series | None":
    """Return a Polars String series as Int64 or Datetime, or None if that needs the full parser.

    This is the fast path for integers, and for ISO 8601 dates in the format of the first cell.
    """
    import polars as pl

    first_cell = next(iter(text.drop_nulls()[:1]), "")
    if first_cell.isdecimal():
        parsed = text.cast(pl.Int64, strict=False)
        return parsed if parsed.count() == text.count() else None
    match = ISO_DATE_PATTERN.fullmatch(first_cell)
    # A longer cell may have nanoseconds.
    if not match or cast(int, text.str.len_bytes().max()) > len(first_cell):
        return None
    separator, fraction, zone = match.groups()
    fraction_format = "%.f" if fraction else ""
    clock_format = f"{separator}%H:%M:%S{fraction_format}{zone}" if separator else ""
    expression = pl.first().str.to_datetime(
        f"%Y-%m-%d{clock_format}", time_unit="us", strict=False, cache=False
    )
    parsed = text.to_frame().select(expression).to_series()  # an expression runs on all threads
    # %Y also reads "24" as the year 24.
    if (
        parsed.count() < text.count()
        or cast(int, parsed.to_physical().min()) < YEAR_1000_MICROSECONDS
    ):
        return None
    return parsed


def convert_spreadsheet_days(text: "pl.Series") -> "pl.Series":
    """Return a workbook's time column with its day numbers, such as 45352, rewritten as dates.

    Args:
        text: a Polars String series without the header. It is returned unchanged unless all its
            numbers are placeholders or days of the years 1970 to 2099.
    """
    import polars as pl

    numbers = _cast_to_numbers(text.str.strip_chars()).cast(pl.Float64).fill_nan(None)
    is_placeholder = numbers.is_in(list(map(float, PLACEHOLDERS))).fill_null(False)
    days = numbers.set(is_placeholder, None)
    is_day = days.is_between(SPREADSHEET_DAYS.start, SPREADSHEET_DAYS.stop, closed="left")
    if not days.count() or not is_day.all():
        return text
    milliseconds = ((days - SPREADSHEET_DAYS.start) * DAY_MILLISECONDS).round().cast(pl.Int64)
    dates = milliseconds.cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%d %H:%M:%S%.3f")
    return text.zip_with(numbers.is_null(), dates)


def _cast_to_numbers(text: "pl.Series") -> "pl.Series":
    """Return Int64 if all cells are integers, or else Float64 with null for other text."""
    import polars as pl

    integers = text.cast(pl.Int64, strict=False)
    if integers.count() == text.count():
        return integers
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
