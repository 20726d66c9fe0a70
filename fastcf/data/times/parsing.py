"""Parses a time column of any container and dtype. Only text needs Polars' thread pool."""

import datetime
from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fastcf.data.ids import is_missing, is_polars
from fastcf.data.times.numeric import parse_numbers
from fastcf.data.times.representation import (
    NO_TIME,
    AmbiguousDateError,
    InvalidTimeError,
    Timestamps,
    convert_dates,
    insert_missing,
    remap_error_rows,
)
from fastcf.data.times.text import parse_text
from fastcf.kernels.runtime.layout import Array, Ints, Mask
from fastcf.utils.errors import InputError
from fastcf.utils.forks import check_polars_usable

if TYPE_CHECKING:
    import polars as pl

RowLocator: TypeAlias = Callable[[int], str]  # describes the location of a row index
NAIVE_EPOCH = datetime.datetime(1970, 1, 1)
UTC_EPOCH = NAIVE_EPOCH.replace(tzinfo=datetime.UTC)
MICROSECOND = datetime.timedelta(microseconds=1)
IGNORE_HINT = 'To ignore the column, pass columns={"time": None} (--column time=none)'
ORDER_HINT = (
    "Pass day_first=True (--day-first) or day_first=False (--month-first), or write YYYY-MM-DD"
)


def parse_times(column: Any, locate_row: RowLocator, day_first: bool | None = None) -> Timestamps:
    """Parse a table's whole time column, or raise `InputError` naming an invalid row.

    Args:
        column: a list, an array, or a pandas, Polars or Arrow column, of numbers, dates or text.
        locate_row: describes a row index for the error message.
        day_first: whether 03/04/2020 is in April; by default, the column must determine that.
    """
    try:
        return _ColumnParser(day_first).parse_timestamps(column)
    except InvalidTimeError as error:
        hints = [ORDER_HINT] if isinstance(error, AmbiguousDateError) else []
        sentences = [f"{locate_row(error.row)}: {error}", *hints, IGNORE_HINT]
        raise InputError(". ".join(sentences)) from None


def parse_time_argument(column: Any, locate_row: RowLocator, relative_unit: int = 0) -> Timestamps:
    """As `parse_times`, for an argument such as `times=`, to which no table option applies.

    Args:
        column, locate_row: as for `parse_times`.
        relative_unit: if not 0, numbers are relative times with this many nanoseconds per unit.
    """
    try:
        return _ColumnParser(None, relative_unit).parse_timestamps(column)
    except InvalidTimeError as error:
        raise InputError(
            f"{locate_row(error.row)}: {error}. Pass a datetime, text as YYYY-MM-DD hh:mm:ss, or a "
            "number in the unit of the data's time column"
        ) from None


class _ColumnParser:
    """Dispatches on the container and dtype. The private methods return (times, unit)."""

    def __init__(self, day_first: bool | None, relative_unit: int = 0) -> None:
        self._day_first = day_first
        self._relative_unit = relative_unit

    def parse_timestamps(self, column: Any) -> Timestamps:
        times, unit = self._parse_column(column)
        if times.max(initial=NO_TIME) == NO_TIME:
            return Timestamps(None)
        return Timestamps(times, unit)

    def _parse_column(self, column: Any) -> tuple[Ints, int]:
        if is_polars(column):
            return self._parse_polars(column)
        if getattr(getattr(column, "dtype", None), "tz", None):  # pandas, with a time zone
            column = getattr(column, "dt", column).tz_convert(None)
        elif hasattr(column, "isna") and column.dtype.kind in "iu" and column.hasnans:
            # A conversion to floats, with NaN for missing cells, would round nanoseconds.
            return self._parse_present(column.dropna(), np.asarray(column.isna()))
        elif np.ma.is_masked(column):
            return self._parse_present(column.compressed(), column.mask)
        try:
            values = np.atleast_1d(np.asarray(column))
        except ValueError:  # some cells are sequences
            values = np.fromiter(column, object)
        return self._parse_array(values)

    def _parse_present(self, present_cells: Any, missing_mask: Mask) -> tuple[Ints, int]:
        """Parse the cells that `missing_mask` does not mark, and give the others NO_TIME."""
        with remap_error_rows(missing_mask):
            times, unit = self._parse_column(present_cells)
        return insert_missing(times, missing_mask), unit

    def _parse_polars(self, column: "pl.Series") -> tuple[Ints, int]:
        import polars as pl

        dtype = column.dtype
        if dtype == pl.Object or dtype == pl.Binary:
            return self._parse_objects(column.to_list())
        if column.null_count() == len(column):
            return np.full(len(column), NO_TIME, np.int64), 0
        if dtype.is_nested():
            raise InvalidTimeError(0, f"a time must be one date or number, got {dtype}")
        if dtype in (pl.Date, pl.Datetime, pl.Duration):
            # This views the physical integers, which are in UTC, so it needs no zone database.
            return _convert_numpy_times(column.to_numpy()), 0
        if dtype.is_float():
            return self._parse_array(column.to_numpy())
        if not dtype.is_integer() or dtype in (pl.Int128, pl.UInt128):
            return parse_text(column.cast(pl.String), self._day_first, self._relative_unit)
        if column.null_count():
            check_polars_usable("reading a Polars column with missing times")
            return self._parse_present(column.drop_nulls(), column.is_null().to_numpy())
        return self._parse_array(column.to_numpy())

    def _parse_array(self, values: Array) -> tuple[Ints, int]:
        if values.ndim > 1:
            raise InvalidTimeError(
                0, f"a time must be one date or number, got shape {values.shape}"
            )
        if values.dtype.kind in "Mm":
            return _convert_numpy_times(values), 0
        if values.dtype.kind not in "iuf":
            return self._parse_objects(values.tolist())
        if values.dtype.kind == "f" and (is_nan := np.isnan(values)).any():
            return self._parse_present(values[~is_nan], is_nan)
        return parse_numbers(values, self._relative_unit)

    def _parse_objects(self, cells: list[Any]) -> tuple[Ints, int]:
        types = set(map(type, cells))
        if not any(issubclass(cell_type, str) for cell_type in types):
            missing_mask = np.fromiter(map(is_missing, cells), bool, len(cells))
            if missing_mask.any():
                present_cells = np.fromiter(cells, object, len(cells))[~missing_mask]
                return self._parse_present(present_cells, missing_mask)
            if all(issubclass(cell_type, datetime.date | np.datetime64) for cell_type in types):
                return _convert_date_objects(cells), 0
            is_numeric = all(issubclass(cell_type, Real) for cell_type in types - {bool})
            if is_numeric and (numbers := np.array(cells)).dtype.kind in "iufm":
                return self._parse_array(numbers)
        import polars as pl

        strings = list(map(str, cells))
        try:
            text = pl.Series(strings, dtype=pl.String)
        except UnicodeEncodeError as error:
            row = strings.index(error.object)
            raise InvalidTimeError(
                row, f"{error.object[:60]!r} is not a date or a number"
            ) from None
        return parse_text(text, self._day_first, self._relative_unit)


def _convert_numpy_times(values: Array) -> Ints:
    """Convert datetime64 or timedelta64 values of any unit."""
    unit, unit_count = np.datetime_data(values.dtype)
    if unit in ("Y", "M", "generic"):
        unit, unit_count = "D", 1
    elif unit in ("ps", "fs", "as"):
        unit, unit_count = "ns", 1
    ticks = values.astype(f"{values.dtype.kind}8[{unit_count}{unit}]", copy=False).view(np.int64)
    tick = np.array(unit_count, f"timedelta64[{unit}]")
    tick_length = int(tick.astype("timedelta64[ns]").view(np.int64))
    return np.ascontiguousarray(ticks) if tick_length == 1 else convert_dates(ticks, tick_length)


def _convert_date_objects(cells: list[Any]) -> Ints:
    """Convert `date`, `datetime`, pandas `Timestamp` and `np.datetime64` objects. Naive means UTC."""
    microseconds = np.fromiter(map(_count_microseconds, cells), np.int64, len(cells))
    nanoseconds = np.fromiter(map(_get_nanosecond, cells), np.int64, len(cells))
    return convert_dates(microseconds, 1000, nanoseconds)


def _count_microseconds(cell: datetime.date | np.datetime64) -> int:
    if isinstance(cell, np.datetime64):
        return int(cell.astype("datetime64[us]").astype(np.int64))
    if not isinstance(cell, datetime.datetime):
        return (cell - NAIVE_EPOCH.date()) // MICROSECOND
    epoch = NAIVE_EPOCH if cell.utcoffset() is None else UTC_EPOCH
    # The subtraction of a pandas Timestamp overflows for distant dates.
    return datetime.datetime.__sub__(cell, epoch) // MICROSECOND


def _get_nanosecond(cell: datetime.date | np.datetime64) -> int:
    if isinstance(cell, np.datetime64) and cell.dtype == "datetime64[ns]":
        return int(cell.astype(np.int64)) % 1000
    return getattr(cell, "nanosecond", 0)
