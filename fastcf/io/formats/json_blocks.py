"""Parses a block of JSON Lines: with Polars if its objects share a schema, or else with `json`.

Polars ignores a key that is not in the schema it is given, and inferring a schema takes it time and
memory quadratic in the number of distinct nested keys. So a kernel scans the block for its schema.
"""

import json
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from fastcf.io.formats.json_values import TEXT_LIST, Chunk, Column, convert_objects
from fastcf.kernels.arrays.json_keys import (
    FLOAT,
    INTEGER,
    LIST,
    OBJECT,
    TEXT,
    VALUE_COUNT,
    scan_json_keys,
)

MIN_SCAN_BYTES = 1 << 18  # a smaller block does not repay compiling the kernel
SAMPLE_BYTES = 1 << 14
COUNT_BATCH_BYTES = 1 << 17  # fits in the CPU's cache
MAX_SAMPLED_KEYS = 32  # a wider schema is never assumed from a sample
MAX_SCHEMA_KEYS = 500
MAX_CELLS_PER_VALUE = 8  # in a sparser block, dense columns would hold mostly nulls


class InvalidLineError(Exception):
    """The line at `line_index` of a block is not one JSON object."""

    def __init__(self, line_index: int, reason: str) -> None:
        super().__init__(reason)
        self.line_index = line_index


def parse_block(block: bytes) -> Chunk:
    """Return the columns of `block`, which holds whole lines, or raise `InvalidLineError`."""
    chunk = _parse_with_schema(block) if len(block) >= MIN_SCAN_BYTES else None
    return convert_objects(_decode_lines(block)) if chunk is None else chunk


def _decode_lines(block: bytes) -> list[dict[str, Any]]:
    objects = []
    for line_index, line in enumerate(block.splitlines()):
        if not line.strip():
            continue
        try:
            value = json.loads(line.decode())
        except (ValueError, RecursionError) as error:
            raise InvalidLineError(line_index, getattr(error, "msg", str(error))) from None
        if not isinstance(value, dict):
            raise InvalidLineError(line_index, f"expected an object, got {value!r:.40}")
        objects.append(value)
    return objects


def _parse_with_schema(block: bytes) -> Chunk | None:
    """Return None unless Polars can parse `block` without losing a key or altering a value."""
    sample_types = _scan_types(block[: block.rfind(b"\n", 0, SAMPLE_BYTES) + 1])
    is_flat = not any(flags & (LIST | OBJECT) for flags in sample_types.values())
    if not is_flat or len(sample_types) > MAX_SAMPLED_KEYS:
        return _read_columns(block, _scan_types(block))
    chunk = _read_columns(block, sample_types)
    if chunk is not None and _has_all_values(chunk, block):
        return chunk
    block_types = _scan_types(block)
    return chunk if block_types == sample_types else _read_columns(block, block_types)


def _read_columns(block: bytes, type_flags: dict[str, int]) -> Chunk | None:
    """Return the keys of `type_flags` as columns, or None if Polars cannot read them."""
    schema = {key: _get_dtype(flags) for key, flags in type_flags.items() if not flags & OBJECT}
    if not schema or any(dtype is None for dtype in schema.values()):
        return None
    try:
        frame = pl.read_ndjson(block, schema=schema)
    except (UnicodeError, pl.exceptions.PolarsError):  # such as for NaN, which `json` accepts
        return None
    rows = range(frame.height)
    # Series methods would take a name such as "^a$" for a pattern.
    columns = {series.name: Column(series.alias(""), rows) for series in frame.get_columns()}
    depths = {key: int(bool(flags & LIST)) for key, flags in type_flags.items() if flags & OBJECT}
    return Chunk(frame.height, list(type_flags), columns, depths)


def _has_all_values(chunk: Chunk, block: bytes) -> bool:
    """Return whether `chunk` has a scalar for every key of `block`, in a fraction of a scan's time."""
    columns = [column.values for column in chunk.columns.values()]
    # Polars prints a list or an object that it meets where the schema has text.
    texts = [column.str for column in columns if column.dtype == pl.String]
    if any(text.starts_with(bracket).any() for text in texts for bracket in "[{"):
        return False
    max_key_count = 0
    for offset in range(0, len(block), COUNT_BATCH_BYTES):
        codes = np.frombuffer(block, np.uint8)[offset : offset + COUNT_BATCH_BYTES + 1]
        # A key's colon follows a quote or whitespace, which are among the bytes up to '"'.
        max_key_count += int(np.count_nonzero((codes[1:] == ord(":")) & (codes[:-1] <= ord('"'))))
    return max_key_count == sum(column.count() for column in columns)


def _scan_types(block: bytes) -> dict[str, int]:
    """Return the type flags of each top-level key; or nothing, if they are many, sparse or invalid."""
    keys = np.zeros((MAX_SCHEMA_KEYS, 4), np.int64)
    codes = np.frombuffer(block, np.uint8)
    key_count = scan_json_keys(codes, keys)
    if key_count < 0:
        return {}
    line_count = np.count_nonzero(codes == ord("\n"))
    if key_count * line_count > MAX_CELLS_PER_VALUE * keys[:, VALUE_COUNT].sum():
        return {}
    type_flags: dict[str, int] = defaultdict(int)
    for offset, length, flags, _ in keys[:key_count].tolist():
        try:
            key = json.loads(block[offset : offset + length].decode())
        except ValueError:
            return {}
        type_flags[key] |= flags
    return type_flags


def _get_dtype(flags: int) -> Any:
    """Return None for nested lists and for lists mixed with scalars, which Polars would print."""
    if flags & LIST:
        return TEXT_LIST if flags == LIST else None
    if flags & TEXT:
        return pl.String
    if flags & FLOAT:
        return pl.Float64
    return pl.Int64 if flags & INTEGER else pl.Null
