"""Operations on a raw column: a list, an array, or a pandas or Polars series."""

import itertools
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from fastcf.data.ids import is_missing, is_polars
from fastcf.kernels.runtime.layout import Ints, Mask
from fastcf.utils.forks import check_polars_usable

RawColumn: TypeAlias = Any  # duck-typed, so that neither pandas nor Polars is imported
SAMPLE_ROW_COUNT = 100
LIST_TYPES = (list, tuple, set, frozenset, np.ndarray)


def is_column(value: object) -> bool:
    """Return whether `value` is a column, and not a scalar."""
    # `np.iterable` would convert all of a categorical series.
    is_iterable = isinstance(value, Iterable) and not isinstance(value, str)
    return is_iterable and getattr(value, "ndim", 1) > 0


def get_first_cells(column: RawColumn) -> list[Any]:
    """Return up to `SAMPLE_ROW_COUNT` cells."""
    if hasattr(column, "head"):  # iterating a series may convert all of it
        return convert_to_list(column.head(SAMPLE_ROW_COUNT))
    return list(itertools.islice(column, SAMPLE_ROW_COUNT)) if is_column(column) else [column]


def convert_to_list(series: RawColumn) -> list[Any]:
    """Return the cells of a series. Polars times are in UTC, which needs no time zone database."""
    if is_polars(series) and hasattr(series.dtype, "time_zone"):
        unit = series.dtype.time_unit
        ticks = series.to_physical().to_list()
        return [None if tick is None else np.datetime64(tick, unit) for tick in ticks]
    return series.to_list()


def gather_cells(column: RawColumn, rows: Ints) -> RawColumn:
    """Return the cells of `column` at the indices `rows`."""
    if is_polars(column):
        return column.gather(rows)
    if hasattr(column, "dtype"):
        return column.take(rows)
    cells = list(column)
    return [cells[row] for row in rows.tolist()]


def replace_nan_with_null(series: RawColumn) -> RawColumn:
    """Return the Polars `series` with null for NaN, which Polars does not treat as missing."""
    return series.fill_nan(None) if series.dtype.is_float() else series


def find_missing_cells(column: RawColumn) -> Mask:
    """Return a mask of shape (row_count,) that is True for null, NaN and NaT."""
    if is_polars(column):
        check_polars_usable("finding empty cells")
        return replace_nan_with_null(column).is_null().to_numpy()
    if hasattr(column, "isna"):  # pandas
        return np.asarray(column.isna())
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        return np.isnan(column)
    return np.fromiter(map(is_missing, column), bool)


def fill_missing_weights(column: RawColumn) -> RawColumn:
    """Return `column` with 1 in its missing cells."""
    if not is_column(column):
        return column
    missing_mask = find_missing_cells(column)
    if not missing_mask.any():
        return column
    if not is_polars(column):
        return np.where(missing_mask, 1, np.asarray(column, object))
    fill_value = 1.0 if column.dtype.is_numeric() else "1"
    weights = column.cast(type(fill_value)).clone()
    return weights.scatter(np.flatnonzero(missing_mask), fill_value)


def flatten_lists(column: RawColumn) -> tuple[RawColumn, Ints | None]:
    """Flatten cells that are lists, to any depth. An empty list gives one missing cell.

    Returns:
        The elements, and the row of `column` that each came from, both of shape (element_count,);
        or `column` and None if no cell is a list.
    """
    source_rows = None
    while True:
        level = _flatten_polars_level(column) if is_polars(column) else _flatten_level(column)
        if level is None:
            return column, source_rows
        column, lengths = level
        if source_rows is None:
            source_rows = np.arange(len(lengths))
        source_rows = np.repeat(source_rows, lengths)


def _has_lists(column: RawColumn) -> bool:
    """Return whether any cell of the whole column is a list."""
    dtype = getattr(column, "dtype", np.dtype(object))
    if not is_column(column) or (dtype != np.dtype(object) and getattr(column, "ndim", 1) == 1):
        return "list" in str(dtype)  # pandas, backed by Arrow
    cells = column.to_numpy() if hasattr(column, "to_numpy") else column
    return any(issubclass(cell_type, LIST_TYPES) for cell_type in set(map(type, cells)))


def _flatten_level(column: RawColumn) -> tuple[list[Any], Ints] | None:
    """Return the elements of the outermost lists, and each row's element count; None if no lists."""
    if not _has_lists(column):
        return None
    lists = [(list(cell) or [None]) if isinstance(cell, LIST_TYPES) else [cell] for cell in column]
    return list(itertools.chain.from_iterable(lists)), np.fromiter(map(len, lists), np.int64)


def _flatten_polars_level(column: RawColumn) -> tuple[RawColumn, Ints] | None:
    """Return the result of `_flatten_level` for a Polars series."""
    import polars as pl

    if column.dtype not in (pl.List, pl.Array):
        return None
    check_polars_usable("reading lists in cells")
    if column.dtype == pl.Array:
        column = column.arr.to_list()
    lengths = column.list.len().fill_null(0).to_numpy().astype(np.int64)
    # The result of `explode` for an empty list depends on the Polars version.
    elements = column.filter(lengths > 0).explode()
    output_lengths = lengths.clip(1)
    is_element = np.repeat(lengths > 0, output_lengths)
    element_indices = pl.Series(is_element.cumsum() - 1).set(pl.Series(~is_element), None)
    return elements.gather(element_indices), output_lengths
