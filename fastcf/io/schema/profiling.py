"""Lazy summaries of the values of a table's columns, from which their roles are decided."""

import contextlib
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeAlias

import numpy as np

from fastcf.data.ids import is_missing, is_polars
from fastcf.io.schema.raw_columns import (
    SAMPLE_ROW_COUNT,
    RawColumn,
    convert_to_list,
    get_first_cells,
    is_column,
    replace_nan_with_null,
)
from fastcf.kernels.runtime.layout import Array
from fastcf.utils.errors import InputError
from fastcf.utils.forks import check_polars_usable

# Takes a column index and a row limit, which is None for the whole column.
ColumnReader: TypeAlias = Callable[[int, int | None], RawColumn]
CellPredicate: TypeAlias = Callable[[str], object]
MAX_DISTINCT_CELLS = 1000
PROBE_ROW_COUNT = 20_000
TRUNCATION_MARKER = "\0"  # in a summary that omits distinct cells
MISSING_TEXT = re.compile(r"(?i)|nan|nat|<?n/?a>?|#n/a|null|none|\\n")
DECIMAL_NUMBER = re.compile(r"[-+]?\d*\.?\d+")


class ColumnProfiler:
    """Cached summaries of a table's columns, none of which is read before it is needed.

    No result but that of `get_sample` depends on the order of the rows. The sample is only used to
    find a counterexample, which saves reading the whole column.

    Args:
        read_cells: `read_cells(index, row_limit)` returns a raw column. It has at least the first
            `row_limit` cells of the column. If `row_limit` is None, it has every distinct cell, in
            any order.
        is_ignored: `is_ignored(index, cell)` is True for a cell that is not data, such as a
            repeated header.
    """

    def __init__(
        self, read_cells: ColumnReader, is_ignored: Callable[[int, str], bool] | None = None
    ) -> None:
        self._read_cells = read_cells
        self._is_ignored = is_ignored or (lambda index, cell: False)
        self._samples: dict[int, list[str]] = {}
        self._summaries: dict[int, list[str]] = {}

    def get_sample(self, index: int) -> list[str]:
        """Return the first `SAMPLE_ROW_COUNT` cells as text, with "" for a missing one."""
        if index not in self._samples:
            cells = get_first_cells(self._read_cells(index, SAMPLE_ROW_COUNT))
            self._samples[index] = list(map(_format_cell, cells))
        return self._samples[index]

    def get_sample_values(self, index: int) -> set[str]:
        """Return the distinct cells of the sample that are not missing."""
        return self._select_values(index, self.get_sample(index))

    def get_values(self, index: int) -> set[str]:
        """Return the cells of the column's summary (see `summarize_column`) that are not missing."""
        return self._select_values(index, self._get_summary(index))

    def has_values(self, index: int) -> bool:
        """Return whether any cell is not missing."""
        return bool(self.get_sample_values(index) or self.get_values(index))

    def has_empty_cells(self, index: int) -> bool:
        return "" in self.get_sample(index) or "" in self._get_summary(index)

    def has_only_matches(self, index: int, predicate: CellPredicate) -> bool:
        """Return whether the column has values, and each satisfies `predicate`."""
        if not all(map(predicate, self.get_sample_values(index))):
            return False
        values = self.get_values(index)
        return bool(values) and all(map(predicate, values))

    def get_categories(self, index: int, predicate: CellPredicate, max_count: int) -> set[str]:
        """Return the distinct values, or none if they exceed `max_count` or any fails `predicate`."""
        if len(self.get_sample_values(index)) > max_count:
            return set()
        if not self.has_only_matches(index, predicate):
            return set()
        values = self.get_values(index)
        is_complete = TRUNCATION_MARKER not in self._get_summary(index)
        return values if is_complete and len(values) <= max_count else set()

    def _get_summary(self, index: int) -> list[str]:
        if index not in self._summaries:
            self._summaries[index] = summarize_column(self._read_cells(index, None))
        return self._summaries[index]

    def _select_values(self, index: int, cells: list[str]) -> set[str]:
        return {
            cell
            for cell in set(cells) - {TRUNCATION_MARKER}
            if not MISSING_TEXT.fullmatch(cell) and not self._is_ignored(index, cell)
        }


def summarize_column(column: RawColumn) -> list[str]:
    """Return a summary of the whole column that does not depend on the order of its rows.

    The concatenated summaries of a column's partitions can be summarized in place of the column.

    Returns:
        The distinct cells as sorted, stripped text, with "" for a missing cell. More than
        `MAX_DISTINCT_CELLS` are truncated to `TRUNCATION_MARKER` and the extremes: the minimum and
        maximum of the numbers and of the other cells, and the shortest and longest of the latter.
    """
    if is_polars(column):
        with contextlib.suppress(InputError):  # in a forked child, where Polars would hang
            return _format_distinct_cells(_summarize_polars(column))
    return _format_distinct_cells(_summarize_without_polars(column))


def _summarize_polars(column: RawColumn) -> list[Any]:
    import polars as pl

    check_polars_usable("finding distinct cells")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Null, pl.Binary):
        return _summarize_without_polars(column)
    probe = column.gather_every(len(column) // PROBE_ROW_COUNT + 1)
    if probe.n_unique() <= MAX_DISTINCT_CELLS:
        column = column.unique()
    if len(column) <= MAX_DISTINCT_CELLS:
        return convert_to_list(column)
    column = replace_nan_with_null(column)
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        extremes = convert_to_list(column.gather([column.arg_min(), column.arg_max()]))
    else:
        extremes = _find_polars_text_extremes(column.cast(pl.String))
    return _build_truncated_summary(extremes, column.has_nulls())


def _find_polars_text_extremes(text: RawColumn) -> list[str]:
    numbers = text.cast(float, strict=False).fill_nan(None)
    extremes = [text[numbers.arg_min()], text[numbers.arg_max()]] if numbers.count() else []
    if numbers.count() == text.count():
        return extremes
    is_empty = text == ""
    words = text.filter(numbers.is_null() & ~is_empty)
    if len(words):
        extremes += [words.min(), words.max()]
        lengths = words.str.len_bytes()
        for length in {lengths.min(), lengths.max()}:
            extremes.append(words.filter(lengths == length).min())
    if is_empty.any():
        extremes.append("")
    return extremes


def _summarize_without_polars(column: RawColumn) -> list[Any]:
    if not is_column(column):
        return [column]
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufM":
        return _summarize_array(np.asarray(column))
    if getattr(dtype, "tz", None):  # pandas, with a time zone
        return _summarize_array(column.to_numpy("datetime64[us]", na_value=np.datetime64("NaT")))
    cells = set(map(_format_cell, _drop_duplicates(column)))
    if len(cells) <= MAX_DISTINCT_CELLS:
        return list(cells)
    extremes = _find_text_extremes(cells - {"", TRUNCATION_MARKER})
    return _build_truncated_summary(extremes, "" in cells)


def _summarize_array(values: Array) -> list[Any]:
    probe = values[:: len(values) // PROBE_ROW_COUNT + 1]
    if len(np.unique(probe)) <= MAX_DISTINCT_CELLS:
        values = np.unique(values)
    if len(values) <= MAX_DISTINCT_CELLS:
        return list(values)
    extremes = [np.nanmin(values), np.nanmax(values)]
    return _build_truncated_summary(extremes, bool(np.isnan(values).any()))


def _find_text_extremes(cells: Collection[str]) -> list[str]:
    numerals = sorted(filter(DECIMAL_NUMBER.fullmatch, cells))
    words = sorted(set(cells).difference(numerals))
    extremes = [min(numerals, key=float), max(numerals, key=float)] if numerals else []
    if words:
        extremes += [words[0], words[-1], min(words, key=len), max(words, key=len)]
    return extremes


def _build_truncated_summary(extremes: list[Any], has_missing_cells: bool) -> list[Any]:
    summary = [TRUNCATION_MARKER, *extremes]
    return [*summary, None] if has_missing_cells else summary


def _drop_duplicates(column: RawColumn) -> Iterable[Any]:
    if is_polars(column):
        column = convert_to_list(column)
    try:
        return column.unique() if hasattr(column, "unique") else set(column)
    except (TypeError, NotImplementedError):  # the cells are lists or records
        return column


def _format_distinct_cells(cells: list[Any]) -> list[str]:
    return sorted(set(map(_format_cell, cells)))


def _format_cell(cell: object) -> str:
    return "" if is_missing(cell) else str(cell).strip()
