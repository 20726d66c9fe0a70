"""Parses and validates the arguments of a request that are ids, pairs of ids or times."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastcf.data.ids import IdColumn, parse_id_column
from fastcf.data.times import (
    Timestamps,
    convert_to_fitted_unit,
    get_relative_unit,
    parse_time_argument,
)
from fastcf.io.schema.extraction import convert_arrow_array, get_column_labels, is_frame, load_frame
from fastcf.io.schema.frames import parse_table
from fastcf.io.schema.raw_columns import is_column
from fastcf.io.schema.role_names import get_role_ranks
from fastcf.kernels.runtime.layout import Ints
from fastcf.utils.errors import InputError


def extract_ids(value: Any, role: str, parameter: str) -> Any:
    """Return the id or the column of ids that an argument stands for.

    Args:
        value: one id, a collection of ids, or a frame whose only column has them.
        role: "user", "item" or "tag".
        parameter: the argument's name, for errors.

    Raises:
        InputError: iterating `value` would give something other than ids, such as column names,
            booleans or the values of bytes.
    """
    if type(value) in (int, str, IdColumn):
        return value
    if type(value) is list and set(map(type, value)) <= {int, str}:
        return value
    if type(value) not in (list, np.ndarray):
        value = _extract_column(value, role, parameter)
    if getattr(value, "ndim", 1) > 1:
        raise InputError(
            f"{parameter} must be one column of {role} ids, got an array of shape {value.shape}"
        )
    if _has_booleans(value):
        raise InputError(
            f"{parameter} must be {role} ids, got booleans. For a mask, pass {role}_ids[mask]"
        )
    return value


def parse_pairs(users: Any, items: Any) -> tuple[IdColumn, IdColumn]:
    """Return the user and item columns of some pairs, with equal lengths.

    A single user or item is paired with all the others. If `items` is None, `users` is a table.
    """
    if items is None:
        columns = parse_table("pairs", users).ids
        return columns["user"], columns["item"]
    user_column = parse_id_column(extract_ids(users, "user", "users"), "users")
    item_column = parse_id_column(extract_ids(items, "item", "items"), "items")
    user_count = user_column.row_count
    item_count = item_column.row_count
    if user_count == item_count:
        return user_column, item_column
    if user_count == 1:
        return user_column.select_rows(np.zeros(item_count, np.int32)), item_column
    if item_count == 1:
        return user_column, item_column.select_rows(np.zeros(user_count, np.int32))
    raise InputError(
        f"users and items must have equal lengths, or one must have length 1: {user_count} users "
        f"cannot be paired with {item_count} items"
    )


def parse_pair_times(times: Any, pair_count: int, fitted_timestamps: Timestamps) -> Ints | None:
    """Return the `times` argument of `predict` with shape (pair_count,), or None if it is empty.

    Args:
        times: one time for all pairs, or one per pair.
        pair_count: the number of pairs.
        fitted_timestamps: those of the training data, in whose unit numeric times are read.
    """
    column = times if is_column(times) else [times]
    relative_unit = get_relative_unit(fitted_timestamps)
    timestamps = parse_time_argument(column, lambda row: f"times, row {row}", relative_unit)
    values = convert_to_fitted_unit(timestamps, fitted_timestamps)
    if values is None:
        return None
    if len(values) not in (1, pair_count):
        raise InputError(
            f"times must have one value, or one per pair: {len(values)} times cannot go with "
            f"{pair_count} pairs"
        )
    return np.broadcast_to(values, pair_count)


def _extract_column(value: Any, role: str, parameter: str) -> Any:
    if isinstance(value, bytes | bytearray | memoryview):
        raise InputError(
            f"{parameter} must be {role} ids, got {type(value).__name__}; decode it to a str"
        )
    if isinstance(value, Mapping) or is_frame(value):
        return extract_ids(_get_only_column(load_frame(value), role, parameter), role, parameter)
    index_name = getattr(getattr(value, "index", None), "name", None)  # of a pandas series
    if role in get_role_ranks(str(index_name)) and role not in get_role_ranks(str(value.name)):
        raise InputError(
            f"{parameter} must be {role} ids, got a series whose index is {index_name!r}; "
            "pass series.index, or series.to_numpy() if its values are the ids"
        )
    return list(value) if isinstance(value, Iterator) else convert_arrow_array(value)


def _get_only_column(frame: Any, role: str, parameter: str) -> Any:
    labels = get_column_labels(frame)
    matches = [label for label in labels if role in get_role_ranks(str(label))]
    is_mapping = isinstance(frame, Mapping)
    if len(labels) == 1 and (matches or not (is_mapping or get_role_ranks(str(labels[0])))):
        return frame[labels[0]]
    if is_mapping and not matches:
        raise InputError(
            f"{parameter} must be {role} ids, got a mapping; pass list(mapping) for its keys"
        )
    example = repr(matches[0]) if matches else "name"
    raise InputError(
        f"{parameter} must be {role} ids, got a table with the columns {labels[:20]}; "
        f"pass one column, as in table[{example}]"
    )


def _has_booleans(value: Any) -> bool:
    dtype = getattr(value, "dtype", None)
    if dtype is not None and not (isinstance(dtype, np.dtype) and dtype.kind == "O"):
        return getattr(dtype, "kind", "") == "b" or type(dtype).__name__ == "Boolean"
    cells = value if np.iterable(value) else [value]
    return not {bool, np.bool_}.isdisjoint(map(type, cells))
