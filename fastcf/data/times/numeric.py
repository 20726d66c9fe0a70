"""Parses numeric time columns: Unix times, relative times, compact dates and spreadsheet days.

One notation applies to a whole column. Compact dates such as 20180131 and spreadsheet days are
recognized by their values. Other numbers take the longest unit in which none overflows.
"""

from typing import NamedTuple

import numpy as np

from fastcf.data.times.representation import (
    DAY,
    MAX_TIME,
    SECOND,
    DateFields,
    InvalidTimeError,
    count_seconds,
    insert_missing,
    remap_error_rows,
    scale_ticks,
)
from fastcf.kernels.runtime.layout import Array, Ints, Mask

UNIT_NAMES = {SECOND: "seconds", 10**6: "milliseconds", 1000: "microseconds", 1: "nanoseconds"}
SPREADSHEET_DAYS = range(25_569, 73_051)  # 1970 to 2100
COMPACT_DATES = range(1900_01_01, 2100_01_01)
COMPACT_FORMATS = {8: "YYYYMMDD", 10: "YYYYMMDDhh", 12: "YYYYMMDDhhmm", 14: "YYYYMMDDhhmmss"}
PLACEHOLDERS = (0, -1)  # mean "no time" among absolute times
# A number is evidence of a notation only if that notation puts it in the years 1990 to 2039.
RECENT_DAYS = range(7305, 25_567)
RECENT_START = RECENT_DAYS.start * DAY


class Notation(NamedTuple):
    """A way to write absolute times, and the numbers [start, stop) that it uses for recent ones."""

    description: str
    unit: int  # as in `Timestamps`
    start: int
    stop: int


def _build_notations() -> list[Notation]:
    start = RECENT_DAYS.start
    stop = RECENT_DAYS.stop
    epoch = SPREADSHEET_DAYS.start
    notations = [Notation("a spreadsheet day", DAY, epoch + start, epoch + stop)]
    for unit, name in UNIT_NAMES.items():
        description = f"a Unix time in {name}"
        notations.append(Notation(description, unit, start * DAY // unit, stop * DAY // unit))
    for digit_count in (8, 12, 14):  # those of 10 digits overlap with Unix times in seconds
        year = 10 ** (digit_count - 4)
        description = f"a date as {COMPACT_FORMATS[digit_count]}"
        notations.append(Notation(description, -digit_count, 1990 * year, 2040 * year))
    return notations


NOTATIONS = _build_notations()


def parse_numbers(numbers: Array, relative_unit: int = 0) -> tuple[Ints, int]:
    """Return the times and their unit, as in `Timestamps`.

    Args:
        numbers: shape (row_count,), integers or floats other than NaN.
        relative_unit: if not 0, the numbers are known to be relative times in this unit.
    """
    integers, fractions = _split_fractions(numbers)
    if relative_unit:
        return scale_numbers(integers, fractions, relative_unit), relative_unit
    if not len(integers):
        return integers, 0
    low = int(integers.min())
    high = int(integers.max())
    if low <= max(PLACEHOLDERS) and high >= SPREADSHEET_DAYS.start:
        is_placeholder = (numbers == PLACEHOLDERS[0]) | (numbers == PLACEHOLDERS[1])
        if is_placeholder.any():
            with remap_error_rows(is_placeholder):
                times, unit = parse_numbers(numbers[~is_placeholder])
            is_date = unit < 0 or unit == DAY
            if is_date or RECENT_START <= times.min() < times.max():
                return insert_missing(times, is_placeholder), unit
            return scale_numbers(integers, fractions, unit), unit
    _validate_single_notation(integers, low, high)
    if fractions is None:
        for digit_count in COMPACT_FORMATS:
            if _has_compact_dates(integers, low, high, digit_count):
                return _parse_compact_dates(integers, digit_count), -digit_count
    elif low in SPREADSHEET_DAYS and high in SPREADSHEET_DAYS:
        return scale_numbers(integers - SPREADSHEET_DAYS.start, fractions, DAY), DAY
    magnitude = max(high, -low)
    unit = next((unit for unit in UNIT_NAMES if magnitude < MAX_TIME // unit), 1)
    return scale_numbers(integers, fractions, unit), unit


def scale_numbers(integers: Ints, fractions: Array | None, unit: int) -> Ints:
    """Return the nanoseconds of `integers + fractions`, given `unit` nanoseconds per unit."""
    nanoseconds = None if fractions is None else np.rint(fractions * unit).astype(np.int64)
    return scale_ticks(integers, unit, nanoseconds)


def recover_numbers(times: Ints, unit: int) -> tuple[Ints, Array | None]:
    """Invert `parse_numbers`: return the integer and fractional parts of the original numbers."""
    if unit > 0:
        integers, remainders = np.divmod(times, unit)
        return integers + (SPREADSHEET_DAYS.start if unit == DAY else 0), remainders / unit
    days, seconds = np.divmod(times // SECOND, DAY // SECOND)
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    year, month = np.divmod(months.view(np.int64), 12)
    day = (dates - months).view(np.int64)
    date_digits = (year + 1970) * 10**4 + (month + 1) * 100 + day + 1
    clock_digits = seconds // 3600 * 10**4 + seconds // 60 % 60 * 100 + seconds % 60
    digit_count = -unit
    return (date_digits * 10**6 + clock_digits) // 10 ** (14 - digit_count), None


def _split_fractions(numbers: Array) -> tuple[Ints, Array | None]:
    """Return the integer parts as int64, and the fractional parts unless all are 0."""
    if numbers.dtype.kind != "i":
        numbers = numbers.astype(np.float64 if numbers.dtype.kind == "f" else np.uint64, copy=False)
        is_too_large = np.abs(numbers) >= numbers.dtype.type(2**63)
        if is_too_large.any():
            row = int(is_too_large.argmax())
            raise InvalidTimeError(row, f"{numbers[row]} is too large for a time in any unit")
    if numbers.dtype.kind != "f":
        return numbers.astype(np.int64, copy=False), None
    fractions, integers = np.modf(numbers)
    return integers.astype(np.int64), fractions if fractions.any() else None


def _validate_single_notation(numbers: Ints, low: int, high: int) -> None:
    """Raise `InvalidTimeError` if `numbers`, in [low, high], are absolute times of mixed notations.

    Relative times can pass through the ranges of several notations too. They are accepted because
    they also fill the gaps between those ranges.
    """
    notations = [
        notation for notation in NOTATIONS if notation.start <= high and low < notation.stop
    ]
    if not notations or (len(notations) == 1 and not _exceeds_range(max(high, -low), notations[0])):
        return
    masks = [_match_notation(numbers, notation) for notation in notations]
    counts = [np.count_nonzero(mask) for mask in masks]
    if 2 * sum(counts) <= len(numbers):
        return
    main_index = int(np.argmax(counts))
    main_notation = notations[main_index]
    is_main = masks[main_index]
    is_conflict = np.logical_or.reduce(masks) & ~is_main
    is_conflict |= _exceeds_range(numbers, main_notation) | _exceeds_range(
        -1 - numbers, main_notation
    )
    if not is_conflict.any():
        return
    conflicts = numbers[is_conflict]
    gap_start = conflicts.max(
        where=conflicts < main_notation.start, initial=min(main_notation.start, conflicts.min())
    )
    gap_stop = conflicts.min(
        where=conflicts >= main_notation.stop, initial=max(main_notation.stop, conflicts.max())
    )
    is_in_gap = (numbers > gap_start) & (numbers < gap_stop) & ~is_main
    if np.count_nonzero(is_in_gap) > len(conflicts):
        return
    row = int(is_conflict.argmax())
    descriptions = (
        notation.description for notation, mask in zip(notations, masks, strict=True) if mask[row]
    )
    raise InvalidTimeError(
        row,
        f"the times have mixed units: {numbers[row]} is {next(descriptions, 'out of range')}, but "
        f"{numbers[is_main.argmax()]} is {main_notation.description}; convert them to one unit",
    )


def _exceeds_range(magnitude: Array | int, notation: Notation) -> Mask:
    """Return whether `magnitude` is too large for `notation`, if that is one of Unix times."""
    return np.logical_and(notation.unit in UNIT_NAMES, magnitude >= MAX_TIME // abs(notation.unit))


def _match_notation(numbers: Ints, notation: Notation) -> Mask:
    is_match = (numbers >= notation.start) & (numbers < notation.stop)
    if notation.unit < 0:
        is_match[is_match] = _match_compact_pattern(numbers[is_match], -notation.unit)
    return is_match


def _split_compact_dates(numbers: Ints, digit_count: int) -> tuple[DateFields, Ints, Mask]:
    """Return the date fields, the seconds since midnight, and whether each time of day exists."""
    date_digits, clock_digits = np.divmod(numbers, 10 ** (digit_count - 8))
    fields = DateFields(date_digits // 10**4, date_digits // 100 % 100, date_digits % 100)
    clock_digits *= 10 ** (14 - digit_count)
    hour = clock_digits // 10**4
    minute = clock_digits // 100 % 100
    second = clock_digits % 100
    return fields, *count_seconds(hour, minute, second)


def _match_compact_pattern(numbers: Ints, digit_count: int) -> Mask:
    """Return whether each field is in its range, ignoring the year and the length of the month."""
    (_, month, day), _, is_valid_clock = _split_compact_dates(numbers, digit_count)
    return is_valid_clock & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)


def _get_compact_range(digit_count: int) -> tuple[int, int]:
    clock_scale = 10 ** (digit_count - 8)
    return COMPACT_DATES.start * clock_scale, COMPACT_DATES.stop * clock_scale


def _has_compact_dates(numbers: Ints, low: int, high: int, digit_count: int) -> bool:
    """Return whether at least half of `numbers`, in [low, high], look like compact dates."""
    start, stop = _get_compact_range(digit_count)
    if high < start or low >= stop:
        return False
    candidates = numbers[(numbers >= start) & (numbers < stop)]
    if 2 * len(candidates) <= len(numbers):
        return False
    match_count = np.count_nonzero(_match_compact_pattern(candidates, digit_count))
    return bool(2 * match_count >= len(numbers))


def _parse_compact_dates(numbers: Ints, digit_count: int) -> Ints:
    start, stop = _get_compact_range(digit_count)
    fields, seconds, is_valid_clock = _split_compact_dates(numbers.clip(start, stop), digit_count)
    days, is_valid_date = fields.count_days()
    is_valid = is_valid_date & is_valid_clock & (numbers >= start) & (numbers < stop)
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise InvalidTimeError(
            row,
            f"{numbers[row]} is not a date from 1900 to 2099 in the column's format, "
            f"{COMPACT_FORMATS[digit_count]}",
        )
    return days * DAY + seconds * SECOND
