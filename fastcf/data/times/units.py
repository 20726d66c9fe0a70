"""Reads numeric times in the unit of other data: a fit, another table, or the data to be split.

A column's unit follows from its largest number. That is reliable for Unix times, but a subset of a
column of relative times can get another unit than the whole column.
"""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastcf.data.times.numeric import (
    PLACEHOLDERS,
    RECENT_START,
    SPREADSHEET_DAYS,
    UNIT_NAMES,
    recover_numbers,
    scale_numbers,
)
from fastcf.data.times.parsing import parse_time_argument
from fastcf.data.times.representation import CLIPPED_TIME, DAY, NO_TIME, SECOND, Timestamps
from fastcf.kernels.runtime.layout import Ints
from fastcf.utils.errors import InputError

SAMPLE_SIZE = 1000
MAX_EARLY_FRACTION = 0.01  # of absolute times that may precede RECENT_START


def get_relative_unit(reference: Timestamps) -> int:
    """Return the unit of `reference` if its numbers count from an arbitrary origin, or else 0."""
    if reference.unit not in UNIT_NAMES or _has_absolute_times(reference.values):
        return 0
    return 0 if reference.values is None else reference.unit


def convert_to_fitted_unit(timestamps: Timestamps, fitted: Timestamps) -> Ints | None:
    """Return the values of `timestamps`, reinterpreted to be comparable with `fitted`.

    If `fitted` has relative times, every number is read in its unit, except a Unix time that would
    overflow. If it has absolute times, placeholders are missing and spreadsheet days are dates.
    Times that were not numbers are unchanged, and no result depends on the other rows.

    Args:
        timestamps: the new times, with the unit in which they were parsed.
        fitted: the times and the unit of the reference data.
    """
    times, unit = timestamps
    if times is None or not unit:
        return times
    if relative_unit := get_relative_unit(fitted):
        if unit == relative_unit:
            return times
        converted = scale_numbers(*recover_numbers(times, unit), relative_unit)
        is_unix_time = (converted == CLIPPED_TIME) & (times >= RECENT_START)
        return np.where((times == NO_TIME) | is_unix_time, times, converted)
    if unit not in UNIT_NAMES or times.min() >= RECENT_START:
        return times
    if fitted.unit != DAY and not _has_absolute_times(fitted.values):
        return times
    integers, fractions = recover_numbers(times, unit)
    is_day = (integers >= SPREADSHEET_DAYS.start) & (integers < SPREADSHEET_DAYS.stop)
    dates = scale_numbers(integers - SPREADSHEET_DAYS.start, fractions, DAY)
    is_placeholder = np.isin(times, [placeholder * unit for placeholder in PLACEHOLDERS])
    return np.select([is_placeholder, is_day], [NO_TIME, dates], times)


def align_time_units(columns: Mapping[str, Timestamps]) -> dict[str, Timestamps]:
    """Return the time columns of one data set's tables, with relative times in a common unit.

    That is the unit which the tables would get as a single column.
    """
    numeric = {name: column for name, column in columns.items() if column.unit in UNIT_NAMES}
    if len({column.unit for column in numeric.values()}) < 2:
        return dict(columns)
    reference = min(numeric.values(), key=lambda column: column.unit)
    if not get_relative_unit(reference):
        return dict(columns)
    aligned = {
        name: Timestamps(convert_to_fitted_unit(column, reference), reference.unit)
        for name, column in numeric.items()
    }
    return {**columns, **aligned}


def parse_split_time(at: Any, earliest: int, latest: int, relative_unit: int = 0) -> int:
    """Return the time `at`, or raise `InputError` unless it is in (earliest, latest].

    Args:
        at: one date or number.
        earliest, latest: the extreme times of the events.
        relative_unit: `get_relative_unit` of the events. If 0, a number may be in any unit.
    """
    times = None
    if np.ndim(at) == 0 and not isinstance(at, bool):
        times = parse_time_argument([at], lambda _: "at", relative_unit).values
    if times is None:
        raise InputError(f"at must be one date or number, got {at!r}")
    candidates = [int(times[0])]
    if not relative_unit:
        with contextlib.suppress(TypeError, ValueError):  # `at` is a date
            candidates += [round(float(at) * unit) for unit in UNIT_NAMES]
            candidates.append(round((float(at) - SPREADSHEET_DAYS.start) * DAY))
    for candidate in candidates:
        if earliest < candidate <= latest:
            return candidate
    start, end = (_format_time(time, relative_unit) for time in (earliest, latest))
    raise InputError(f"at={at!r} leaves no events on one side: they run from {start} to {end}")


def _format_time(time: int, relative_unit: int) -> str:
    if relative_unit:
        return str(time // relative_unit)
    return f"{np.datetime64(time // SECOND, 's')} ({time // SECOND} s)"


def _has_absolute_times(times: Ints | None) -> bool:
    """Return whether an evenly spaced sample of `times` has values, nearly all of them recent."""
    if times is None:
        return False
    sample = times[:: len(times) // SAMPLE_SIZE + 1]
    recent_count = np.count_nonzero(sample >= RECENT_START)
    present_count = np.count_nonzero(sample != NO_TIME)
    return bool(recent_count > (1 - MAX_EARLY_FRACTION) * present_count)
