"""Converts the tables that `write_table` accepts to a sequence of Polars frames."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

import numpy as np
import polars as pl

from fastcf.utils.errors import InputError
from fastcf.utils.frames import Columns, Tabular, build_polars_frame

EXPECTED_TABLE = (
    "parts must be a table (a result, a data frame or a dict of columns) or an iterable of tables"
)


def iterate_batches(parts: Any) -> Iterator[pl.DataFrame]:
    """Yield at least one frame, all with the columns of the first in the same order.

    Args:
        parts: one table, or an iterable of tables. An empty iterable gives one empty frame.
    """
    is_iterable = isinstance(parts, Iterable) and not isinstance(parts, str | bytes)
    tables = parts if is_iterable and not _is_table(parts) else [parts]
    frames = map(_convert_table, tables)
    first_frame = next(frames, pl.DataFrame())
    column_names = first_frame.columns
    yield first_frame
    for index, frame in enumerate(frames, 1):
        if set(frame.columns) != set(column_names):
            raise InputError(
                f"parts[{index}] must have the columns of parts[0], {column_names}, "
                f"got {frame.columns}"
            )
        yield pl.DataFrame([frame[name] for name in column_names])


def _is_table(value: Any) -> bool:
    return isinstance(value, Tabular | Mapping) or hasattr(type(value), "columns")


def _convert_table(table: Any) -> pl.DataFrame:
    if isinstance(table, Tabular):  # before Mapping: an Evaluation is both
        return build_polars_frame(table.to_dict())
    if isinstance(table, Mapping):
        return _convert_columns(table)
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.lazy().collect()
    if _is_pandas(table) and table.ndim == 2:
        return _convert_pandas_frame(table)
    if _is_table(table) and hasattr(table, "__arrow_c_stream__"):
        return pl.DataFrame(table)
    raise InputError(f"{EXPECTED_TABLE}, got {type(table).__name__}")


def _convert_columns(columns: Columns) -> pl.DataFrame:
    for name, values in columns.items():
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise InputError(f"{EXPECTED_TABLE}, got the scalar {values!r} as the column {name!r}")
    lengths = {name: len(values) for name, values in columns.items() if isinstance(values, Sized)}
    if len(set(lengths.values())) > 1:
        raise InputError(f"the columns of a table must have equal lengths, got {lengths}")
    return build_polars_frame(
        {str(name): _convert_series(values) for name, values in columns.items()}
    )


def _is_pandas(value: Any) -> bool:
    return hasattr(type(value), "iloc")


def _convert_pandas_frame(frame: Any) -> pl.DataFrame:
    """A named index becomes columns, since it usually holds ids; an unnamed one is left out."""
    index_names = [name for name in frame.index.names if name not in (None, *frame.columns)]
    if index_names:
        frame = frame.reset_index(index_names)
    if not frame.columns.is_unique:
        raise InputError(f"the columns of a table must have unique names, got {[*frame.columns]}")
    return _convert_columns(dict(frame.items()))


def _convert_series(values: Any) -> Any:
    """Convert a pandas Series. `pl.from_pandas` requires pyarrow for any dtype but NumPy's numbers."""
    if not _is_pandas(values):
        return values
    if isinstance(values.dtype, np.dtype) and values.dtype != object:
        return pl.from_pandas(values)
    cells = values.astype(object).where(values.notna(), None)
    return [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
