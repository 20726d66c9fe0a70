"""Converts decoded JSON objects to columns, in time and memory linear in their values."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

INT64_RANGE = range(-(2**63), 2**63)
TEXT_LIST = pl.List(pl.String)


class Column(NamedTuple):
    values: pl.Series  # of dtype Null, Int64, Float64, String or TEXT_LIST
    rows: Sequence[int]  # the row of each value, ascending; all other rows lack the key


class Chunk(NamedTuple):
    """Consecutive objects of a file."""

    row_count: int
    keys: list[str]  # in order of first occurrence
    columns: dict[str, Column]  # of the keys that hold no objects
    object_depths: dict[str, int]  # of the others: 0 for an object, 1 for a list of objects


def convert_objects(objects: Sequence[dict[str, Any]]) -> Chunk:
    """Return the columns of `objects`. Nested objects are never expanded."""
    rows_by_key: dict[str, list[int]] = defaultdict(list)
    for row, json_object in enumerate(objects):
        for key in json_object:
            rows_by_key[key].append(row)
    chunk = Chunk(len(objects), [], {}, {})
    for key, rows in rows_by_key.items():
        values = [objects[row][key] for row in rows]
        name = _format_scalar(key) or ""
        chunk.keys.append(name)
        types = set(map(type, values))
        if dict in types or (list in types and dict in map(type, _flatten_lists(values))):
            chunk.object_depths[name] = int(list in types)
        else:
            is_dense = len(rows) == len(objects)
            series = _convert_values(values, types - {type(None)})
            chunk.columns[name] = Column(series, range(len(rows)) if is_dense else rows)
    return chunk


def convert_to_lists(values: Sequence[Any]) -> pl.Series:
    """Return each of `values` as a flat list of text; a scalar becomes a list of one."""
    lists = [
        None if value is None else [*map(_format_scalar, _flatten_lists([value]))]
        for value in values
    ]
    return pl.Series(lists, dtype=TEXT_LIST)


def _convert_values(values: list[Any], types: set[type]) -> pl.Series:
    if not types:
        return pl.Series(values, dtype=pl.Null)
    if list in types:
        return convert_to_lists(values)
    integers = (value for value in values if type(value) is int)
    if types <= {int, float} and all(value in INT64_RANGE for value in integers):
        return pl.Series(values, dtype=pl.Float64 if float in types else pl.Int64)
    return pl.Series([*map(_format_scalar, values)], dtype=pl.String)


def _flatten_lists(values: list[Any]) -> Iterator[Any]:
    stack = values[::-1]
    while stack:
        value = stack.pop()
        if isinstance(value, list):
            stack += reversed(value)
        else:
            yield value


def _format_scalar(value: Any) -> str | None:
    """Return `value` as text, as Polars' parser does, or None for null and NaN."""
    if isinstance(value, str):
        # An escape such as \ud83d may be half of a surrogate pair, which UTF-8 cannot encode.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    return str(value).lower().removesuffix(".0")
