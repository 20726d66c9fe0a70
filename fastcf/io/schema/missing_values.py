"""Applies `missing_values=` to raw columns."""

import contextlib
import datetime
import decimal
import re
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from fastcf.data.ids import is_missing, is_polars
from fastcf.io.schema.raw_columns import RawColumn, find_missing_cells, gather_cells, is_column
from fastcf.kernels.runtime.layout import Mask
from fastcf.utils.forks import check_polars_usable

# Zero-padded text is excluded, because the id "007" is not the id 7.
UNPADDED_NUMBER = re.compile(r"[-+]?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,2})?")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d)?")
MAX_DECIMAL_PLACES = 6


class Sentinels(NamedTuple):
    """The values that mean "missing" in one column, in each type that the column may have."""

    texts: frozenset[str]  # includes "" if an empty cell is missing
    numbers: tuple[decimal.Decimal, ...]
    dates: tuple[np.datetime64, ...]

    @classmethod
    def from_values(cls, values: Iterable[object]) -> Self:
        """Build the sentinels of one list of `missing_values`, where -1 and "-1" are equivalent."""
        texts = {_format_value(value) for value in values}
        numbers = [decimal.Decimal(text) for text in texts if UNPADDED_NUMBER.fullmatch(text)]
        dates = []
        for text in filter(ISO_DATE.fullmatch, list(texts)):
            with contextlib.suppress(ValueError):  # 0000-00-00 matches only as text
                dates.append(np.datetime64(text, "us"))
                texts.update(_format_date_variants(text))
        for number in numbers:
            texts.update(_format_number_variants(number))
        return cls(frozenset(texts), tuple(numbers), tuple(dates))

    def match_cells(self, column: RawColumn) -> Mask:
        """Return a mask of shape (row_count,) that is True where `column` holds a sentinel."""
        if not is_column(column):
            column = [column]
        if is_polars(column):
            matches = self._match_polars(column)
        elif getattr(getattr(column, "dtype", None), "kind", "O") in "iufM":
            matches = self._match_numbers_and_dates(column)
        else:
            matches = self._match_objects(column)
        return matches | find_missing_cells(column) if "" in self.texts else matches

    def _match_polars(self, column: RawColumn) -> Mask:
        import polars as pl

        check_polars_usable("applying missing_values")
        if column.dtype.is_integer() or column.dtype.is_float() or column.dtype == pl.Date:
            return self._match_numbers_and_dates(column)
        if column.dtype == pl.Datetime:
            times = column.dt.epoch("us").to_numpy().astype("datetime64[us]")
            return self._match_numbers_and_dates(times)
        if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return self._match_objects(column.to_list())
        distinct_cells = column.unique().cast(pl.String)
        matches = distinct_cells.filter(distinct_cells.str.strip_chars().is_in(list(self.texts)))
        if matches.is_empty():
            return np.zeros(len(column), bool)
        return column.cast(pl.String).is_in(matches.to_list()).fill_null(False).to_numpy()

    def _match_numbers_and_dates(self, column: RawColumn) -> Mask:
        """Match a typed column. Nulls are excluded first, since they convert integers to floats."""
        if not self.numbers and not self.dates:
            return np.zeros(len(column), bool)
        is_null = None if isinstance(column, np.ndarray) else find_missing_cells(column)
        if is_null is not None and is_null.any():
            matches = np.zeros(len(column), bool)
            present_cells = gather_cells(column, np.flatnonzero(~is_null))
            matches[~is_null] = self._match_numbers_and_dates(present_cells)
            return matches
        if getattr(column.dtype, "tz", None):
            column = column.to_numpy("datetime64[us]")
        values = np.asarray(column)
        if values.dtype.kind == "M":
            return np.isin(values.astype("datetime64[us]"), np.array(self.dates, "datetime64[us]"))
        if values.dtype.kind == "O":
            return self._match_objects(values)
        if values.dtype.kind == "f":
            with np.errstate(over="ignore"):
                return np.isin(values, np.array(self.numbers, values.dtype))
        limits = np.iinfo(values.dtype)
        integers = [
            int(number)
            for number in self.numbers
            if number == int(number) and limits.min <= number <= limits.max
        ]
        return np.isin(values, np.array(integers, values.dtype))

    def _match_objects(self, column: RawColumn) -> Mask:
        """Format each distinct cell once, or every cell if they are unhashable, as lists are."""
        with contextlib.suppress(TypeError, NotImplementedError):
            is_pandas = hasattr(column, "isin")
            distinct_cells = column.unique() if is_pandas else set(column)
            matches = {cell for cell in distinct_cells if _format_value(cell) in self.texts}
            if is_pandas:
                return np.asarray(column.isin(matches))
            return np.fromiter(map(matches.__contains__, column), bool)
        return np.fromiter((_format_value(cell) in self.texts for cell in column), bool)


def _format_value(value: object) -> str:
    if is_missing(value):
        return ""
    if isinstance(value, datetime.datetime):
        return value.strftime("%Y-%m-%d %H:%M:%S")
    return str(value).strip()


def _format_number_variants(number: decimal.Decimal) -> list[str]:
    """Return the texts that equal `number`: -1, -1.0, -1,0, -1.00 and so on."""
    rounded_texts = [f"{number:.{precision}f}" for precision in range(MAX_DECIMAL_PLACES + 1)]
    exact_texts = [text for text in rounded_texts if decimal.Decimal(text) == number]
    return exact_texts + [text.replace(".", ",") for text in exact_texts]


def _format_date_variants(text: str) -> list[str]:
    """Return the ISO 8601 texts that equal the date `text`."""
    timestamp = np.datetime_as_string(np.datetime64(text, "s"))
    date = timestamp.removesuffix("T00:00:00")
    return [timestamp, f"{timestamp}Z", timestamp.replace("T", " "), date]


def format_missing_option(role: str, values: Iterable[object]) -> str:
    """Return the argument, and its command-line form, that declares `values` missing."""
    values = list(values)
    flags = " ".join(f"--missing-value {_format_flag_value(role, value)}" for value in values)
    return f"missing_values={{{role!r}: {values!r}}} ({flags})"


def _format_flag_value(role: str, value: object) -> str:
    text = f"{role}={_format_value(value)}"
    return text if re.fullmatch(r"[\w=./-]+", text) else f'"{text}"'
