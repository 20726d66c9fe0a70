"""Parses dates from text, in any common format.

Regular expressions extract the fields and NumPy combines them, because Polars' strptime needs a
pass per format and, in some versions, panics on a cell that does not match.
"""

import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastcf.data.times.representation import (
    DAY,
    SECOND,
    AmbiguousDateError,
    DateFields,
    InvalidTimeError,
    convert_dates,
    count_seconds,
)
from fastcf.kernels.runtime.layout import Ints, Mask

if TYPE_CHECKING:
    import polars as pl

MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
# The keys are the abbreviations of 3 and 4 letters, and the full names.
MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(MONTH_NAMES, 1) for length in (3, 4, None)
}
CENTURY_PIVOT = 70  # a smaller two-digit year is in the 2000s, any other in the 1900s
MIN_SUSPICIOUS_YEAR_COUNT = 8  # see _validate_year_position

_SEPARATOR = r"[-/.,\s]"
_SHORT_NUMBER = "[0-9]{1,2}"
_MONTH_NAME = "[A-Za-z]{3,9}"
_DAY = f"(?<day>{_SHORT_NUMBER})(?:st|nd|rd|th)?"
_YEAR = "(?<year>[0-9]{4}|[0-9]{2})"
_WEEKDAY = r"^(?i:mon|tue|wed|thu|fri|sat|sun)[A-Za-z]*[,.]?\s+"
_CTIME = r"^([A-Za-z]+ +[0-9]+) ([0-9]+:[0-9:.]+) ?([+-][0-9]{4}|UTC|GMT)? ([0-9]{4})$"
UNAMBIGUOUS_PATTERNS = (
    f"(?<year>[0-9]{{4}}){_SEPARATOR}+(?<month>{_SHORT_NUMBER}|{_MONTH_NAME}){_SEPARATOR}+{_DAY}",
    "(?<year>(?:19|20)[0-9]{2})(?<month>0[1-9]|1[0-2])(?<day>[0-9]{2})",
    "(?<year>[0-9]{4})-(?<month>[0-9]{2})(?<day>)$",
    f"{_DAY}{_SEPARATOR}*(?<month>{_MONTH_NAME}){_SEPARATOR}*{_YEAR}",
    f"(?<month>{_MONTH_NAME}){_SEPARATOR}*{_DAY}{_SEPARATOR}+{_YEAR}",
)
# Their `day` and `month` are swapped for a month-first column.
AMBIGUOUS_PATTERNS = (
    f"{_DAY}{_SEPARATOR}+(?<month>{_SHORT_NUMBER}){_SEPARATOR}+{_YEAR}",
    "(?<day>[0-9]{2})(?<month>[0-9]{2})(?<year>(?:19|20)[0-9]{2})",
)
DATE_PATTERNS = UNAMBIGUOUS_PATTERNS + AMBIGUOUS_PATTERNS  # no date matches two of them
DATE_PREFIX = "^(?:" + re.sub(r"\?<\w+>", "?:", "|".join(DATE_PATTERNS)) + ")"  # without groups
_CLOCK_FIELD = r"[0-9]{2}|(?-u:\b)[0-9]"  # a single digit must follow a colon
_SECOND = f":?(?<second>{_CLOCK_FIELD})(?:[.,](?<fraction>[0-9]+))?"
_CLOCK = f"(?<hour>{_SHORT_NUMBER})(?::?(?<minute>{_CLOCK_FIELD})(?:{_SECOND})?)?"
_MERIDIEM = r"\s*(?<meridiem>[AaPp])\.?[Mm]\.?"
_UTC = r"\s*(?:[Zz]|UTC|GMT)"
_OFFSET = r"\s*(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?(?: UTC| GMT)?"
CLOCK_PATTERN = rf"^[.,]?(?:[T,:_\s]+{_CLOCK}(?:{_MERIDIEM})?(?:{_UTC})?(?:{_OFFSET})?)?$"


class _Interpretation(NamedTuple):
    """One interpretation of a column's dates. Both arrays have shape (row_count,)."""

    days: Ints  # since 1970
    is_valid: Mask


def parse_dates(text: "pl.Series", day_first: bool | None) -> Ints:
    """Return the times of a Polars String series, or raise `InvalidTimeError`.

    Args:
        text: stripped cells, none of which is missing.
        day_first: whether 03/04/2020 is in April. If None, the order in which all cells are valid
            applies, and `AmbiguousDateError` is raised if both orders are valid and differ.
    """
    distinct_cells, cell_indices = _factorize(text)
    date_text, clock_text = _split_clocks(distinct_cells)
    distinct_clocks, clock_indices = _factorize(clock_text)
    distinct_dates, date_indices = _factorize(date_text)
    clock_indices = clock_indices[cell_indices]
    date_indices = date_indices[cell_indices]
    seconds, nanoseconds, is_valid_clock = (
        column[clock_indices] for column in _parse_clocks(distinct_clocks)
    )
    fields, has_unknown_order, has_short_year = _extract_date_fields(distinct_dates)

    interpretations = {}
    candidate_orders = (True, False) if day_first is None else (bool(day_first),)
    for is_day_first in candidate_orders:
        is_swapped = has_unknown_order & (not is_day_first)
        month = np.where(is_swapped, fields.day, fields.month)
        day = np.where(is_swapped, fields.month, fields.day)
        days, is_valid = DateFields(fields.year, month, day).count_days()
        interpretations[is_day_first] = _Interpretation(
            days[date_indices], is_valid[date_indices] & is_valid_clock
        )
    days = _select_interpretation(text, interpretations, has_unknown_order[date_indices])
    if day_first is None and (has_unknown_order & has_short_year).all():
        _validate_year_position(text, fields)
    return convert_dates(days * (DAY // SECOND) + seconds, SECOND, nanoseconds)


def _split_clocks(text: "pl.Series") -> tuple["pl.Series", "pl.Series"]:
    """Return each cell's date, without a weekday, and the text that follows the date."""
    normalized = text.str.replace(_WEEKDAY, "").str.replace(_CTIME, "$1 $4 $2 $3").str.strip_chars()
    clock_text = normalized.str.replace(DATE_PREFIX, "")
    return normalized.str.strip_suffix(clock_text), clock_text


def _factorize(text: "pl.Series") -> tuple["pl.Series", Ints]:
    """Return the distinct cells, and each cell's index among them."""
    distinct_cells = text.unique()
    indices = text.replace_strict(distinct_cells, np.arange(len(distinct_cells), dtype=np.int64))
    return distinct_cells, indices.to_numpy()


def _cast_to_integers(digits: "pl.Series", default: int = 0) -> Ints:
    import polars as pl

    return digits.cast(pl.Int64, strict=False).fill_null(default).to_numpy()


def _extract_date_fields(dates: "pl.Series") -> tuple[DateFields, Mask, Mask]:
    """Return the fields, whether day and month may be swapped, and whether the year has 2 digits.

    A cell that matches none of DATE_PATTERNS gets the invalid month 0.
    """
    import polars as pl

    matches = [pl.first().str.extract_groups(f"^{pattern}$") for pattern in DATE_PATTERNS]
    ambiguous_matches = matches[len(UNAMBIGUOUS_PATTERNS) :]
    groups = dates.to_frame().select(
        *(
            pl.coalesce(match.struct.field(name) for match in matches)
            for name in DateFields._fields
        ),
        has_unknown_order=pl.any_horizontal(
            match.struct.field("year").is_not_null() for match in ambiguous_matches
        ),
    )
    year = _cast_to_integers(groups["year"])
    has_short_year = (groups["year"].str.len_bytes() == 2).fill_null(False).to_numpy()
    century = np.where(year < CENTURY_PIVOT, 2000, 1900)
    year = np.where(has_short_year, century + year, year)
    month_digits = {name: str(number) for name, number in MONTH_NUMBERS.items()}
    month = _cast_to_integers(groups["month"].str.to_lowercase().replace(month_digits))
    # Years such as 0024 are typing errors, but year 1 is a placeholder.
    month = np.where((year < 1000) & (year != 1), 0, month)
    fields = DateFields(year, month, _cast_to_integers(groups["day"], default=1))
    return fields, groups["has_unknown_order"].to_numpy(), has_short_year


def _parse_clocks(clocks: "pl.Series") -> tuple[Ints, Ints, Mask]:
    """Return the seconds from midnight UTC, the nanoseconds, and whether each cell is valid."""
    groups = clocks.str.extract_groups(CLOCK_PATTERN).struct.unnest()
    hour, minute, second, zone_hour, zone_minute = (
        _cast_to_integers(groups[name])
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    is_valid = clocks.str.contains(CLOCK_PATTERN).to_numpy()

    has_meridiem = groups["meridiem"].is_not_null().to_numpy()
    is_afternoon = groups["meridiem"].str.to_lowercase().eq_missing("p").to_numpy()
    is_valid = is_valid & (~has_meridiem | ((hour >= 1) & (hour <= 12)))
    hour = np.where(has_meridiem, hour % 12 + np.where(is_afternoon, 12, 0), hour)

    seconds, is_valid_clock = count_seconds(hour, minute, second)
    offset, is_valid_offset = count_seconds(zone_hour, zone_minute, np.zeros_like(zone_hour))
    offset = np.where(groups["sign"].eq_missing("-").to_numpy(), -offset, offset)
    nanoseconds = _cast_to_integers(groups["fraction"].str.slice(0, 9).str.pad_end(9, "0"))
    return seconds - offset, nanoseconds, is_valid & is_valid_clock & is_valid_offset


def _select_interpretation(
    text: "pl.Series", interpretations: dict[bool, _Interpretation], has_unknown_order: Mask
) -> Ints:
    """Return the days of the only interpretation, keyed by `day_first`, in which all of `text` is valid."""
    is_day_first = max(
        interpretations, key=lambda key: np.count_nonzero(interpretations[key].is_valid)
    )
    best = interpretations[is_day_first]
    if not best.is_valid.all():
        row = int(best.is_valid.argmin())
        expected = "a date or a number"
        if has_unknown_order[row]:
            expected = f"a date in the column's order, {'day' if is_day_first else 'month'} first"
        raise InvalidTimeError(row, f"{text[row][:60]!r} is not {expected}")
    other = interpretations.get(not is_day_first, best)
    is_different = best.days != other.days
    if other.is_valid.all() and is_different.any():
        row = int(is_different.argmax())
        raise AmbiguousDateError(row, f"{text[row]!r} could be day first or month first")
    return best.days


def _validate_year_position(text: "pl.Series", fields: DateFields) -> None:
    """Raise `AmbiguousDateError` if dates such as 24-03-15 appear to start with the year.

    Read day first, a log in that format has few distinct days of the month in many distinct years.
    """
    year_count = len(np.unique(fields.year))
    day_count = len(np.unique(fields.day))
    if year_count < max(MIN_SUSPICIOUS_YEAR_COUNT, 2 * day_count):
        return
    _, is_valid = DateFields(2000 + fields.day, fields.month, fields.year % 100).count_days()
    if is_valid.all():
        raise AmbiguousDateError(0, f"{text[0]!r} could be year first or day first")
