"""The int64 representation of a time, and the arithmetic that all parsers share."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastcf.kernels.runtime.layout import Array, Ints, Mask

NO_TIME = np.iinfo(np.int64).min
MAX_TIME = np.iinfo(np.int64).max - 1
SECOND = 10**9
DAY = 86_400 * SECOND
# Times outside the years 1678 to 2261 are clipped to plus or minus this value.
CLIPPED_TIME = (MAX_TIME // 1000 - 1) * 1000
# Go and .NET write 0001-01-01 for an unset time, so earlier times than this are missing.
YEAR_2_START = int(np.datetime64("0002-01-01", "s").astype(np.int64)) * SECOND


class Timestamps(NamedTuple):
    """A parsed time column.

    Attributes:
        values: shape (row_count,), with NO_TIME for a missing time; None if all are missing.
        unit: how the column's numbers were read. If positive, the nanoseconds per unit, which is
            DAY for spreadsheet days. If negative, minus the digit count of compact dates such as
            20180131. 0 if the column contains dates rather than numbers.
    """

    values: Ints | None
    unit: int = 0


class InvalidTimeError(Exception):
    """The cell at index `row` cannot be used. The caller adds the location and a remedy."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = int(row)


class AmbiguousDateError(InvalidTimeError):
    """The order of the fields of a date cannot be determined from its column."""


class DateFields(NamedTuple):
    """Calendar fields, each of shape (row_count,) and not yet validated."""

    year: Ints
    month: Ints
    day: Ints

    def count_days(self) -> tuple[Ints, Mask]:
        """Return the days since 1970, and whether each date exists."""
        months = (12 * (self.year - 1970) + self.month - 1).astype("datetime64[M]")
        days = _get_first_days(months) + self.day - 1
        is_valid = (self.month >= 1) & (self.month <= 12) & (self.day >= 1)
        month_end_rows = np.flatnonzero(self.day > 28)
        is_valid[month_end_rows] &= days[month_end_rows] < _get_first_days(
            months[month_end_rows] + 1
        )
        return days, is_valid


def _get_first_days(months: Array) -> Ints:
    return months.astype("datetime64[D]").view(np.int64)


def count_seconds(hour: Ints, minute: Ints, second: Ints) -> tuple[Ints, Mask]:
    """Return the seconds since midnight, and whether each time exists. 60 is a leap second."""
    return 3600 * hour + 60 * minute + second, (hour < 24) & (minute < 60) & (second <= 60)


def scale_ticks(ticks: Ints, tick_length: int, nanoseconds: Ints | None = None) -> Ints:
    """Return `ticks * tick_length + nanoseconds`, clipped to CLIPPED_TIME instead of overflowing.

    Args:
        ticks: int64 of shape (row_count,).
        tick_length: the nanoseconds per tick.
        nanoseconds: shape (row_count,), each smaller than `tick_length` in magnitude.
    """
    times = ticks * tick_length
    if nanoseconds is not None:
        times += nanoseconds
    max_ticks = CLIPPED_TIME // tick_length - 1
    if ticks.min(initial=0) < -max_ticks:
        times[ticks < -max_ticks] = -CLIPPED_TIME
    if ticks.max(initial=0) > max_ticks:
        times[ticks > max_ticks] = CLIPPED_TIME
    return times


def convert_dates(ticks: Ints, tick_length: int, nanoseconds: Ints | None = None) -> Ints:
    """As `scale_ticks`, for dates. NaT and the placeholder year 1 become NO_TIME."""
    times = scale_ticks(ticks, tick_length, nanoseconds)
    min_ticks = max(YEAR_2_START // tick_length, NO_TIME + 1)
    if ticks.min(initial=0) < min_ticks:
        times[ticks < min_ticks] = NO_TIME
    return times


def insert_missing(times: Ints, is_missing: Mask) -> Ints:
    """Return an array as long as `is_missing`, with NO_TIME where it is set and `times` elsewhere."""
    all_times = np.full(len(is_missing), NO_TIME, np.int64)
    all_times[~is_missing] = times
    return all_times


@contextlib.contextmanager
def remap_error_rows(is_missing: Mask) -> Iterator[None]:
    """Convert an error's row index among the non-missing cells into its index among all cells."""
    try:
        yield
    except InvalidTimeError as error:
        error.row = int(np.flatnonzero(~is_missing)[error.row])
        raise
