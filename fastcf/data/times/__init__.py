"""Timestamps, as int64 nanoseconds since 1970: parsing them, and reconciling their units."""

from fastcf.data.times.parsing import RowLocator, parse_time_argument, parse_times
from fastcf.data.times.representation import DAY, MAX_TIME, NO_TIME, SECOND, Timestamps
from fastcf.data.times.text import (
    ISO_DATE_PATTERN,
    convert_spreadsheet_days,
    try_parse_simple_times,
)
from fastcf.data.times.units import (
    align_time_units,
    convert_to_fitted_unit,
    get_relative_unit,
    parse_split_time,
)

__all__ = [
    "DAY",
    "ISO_DATE_PATTERN",
    "MAX_TIME",
    "NO_TIME",
    "SECOND",
    "RowLocator",
    "Timestamps",
    "align_time_units",
    "convert_spreadsheet_days",
    "convert_to_fitted_unit",
    "get_relative_unit",
    "parse_split_time",
    "parse_time_argument",
    "parse_times",
    "try_parse_simple_times",
]
