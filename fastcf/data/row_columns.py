"""Tables of events or taggings, as dictionaries of aligned arrays."""

from typing import Any, TypeAlias

import numpy as np

from fastcf.data.times import NO_TIME
from fastcf.kernels.runtime.layout import Array, Ints

Columns: TypeAlias = dict[str, Array]  # each of shape (row_count,); "user" is always present

# The optional columns of events, with the value of a row whose source table lacked the column.
FILL_VALUES: dict[str, Any] = {
    "rating": np.float32(np.nan),
    "weight": np.float32(1),
    "time": np.int64(NO_TIME),
    "position": np.int32(0),
    "is_post": np.False_,
    "is_time_inferred": np.False_,
}


def take_column_rows(columns: Columns, indices: Ints) -> Columns:
    """Return the rows of `columns` at `indices`."""
    return {name: column.take(indices) for name, column in columns.items()}


def concatenate_columns(first: Columns, second: Columns) -> Columns:
    """Return the rows of `first` and then those of `second`.

    A column that only one table has is padded with its FILL_VALUES entry, or dropped without one.
    """
    columns = {}
    for name in first | second:
        if name in first and name in second:
            columns[name] = np.concatenate([first[name], second[name]])
        elif name in FILL_VALUES:
            columns[name] = np.concatenate([_get_column(first, name), _get_column(second, name)])
    return columns


def compute_pair_keys(columns: Columns) -> Ints:
    """Return an int64 key for each row, which sorts by user and then by item."""
    return columns["user"].astype(np.int64) << 32 | columns["item"]


def compute_run_indptr(is_first: Array) -> Ints:
    """Return the (run_count + 1,) offsets of the runs whose first rows the mask `is_first` marks."""
    return np.append(is_first, True).nonzero()[0].astype(np.int32)


def _get_column(columns: Columns, name: str) -> Array:
    if name in columns:
        return columns[name]
    return np.full(len(columns["user"]), FILL_VALUES[name])
