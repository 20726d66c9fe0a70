"""The fast path for large delimited text: unquoted cells are parsed directly to their types."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fastcf.data.times import ISO_DATE_PATTERN, try_parse_simple_times
from fastcf.io.formats.sources import Content, map_blocks
from fastcf.io.schema.header import Header, Row
from fastcf.io.schema.number_text import infer_number_dtype
from fastcf.io.schema.patterns import NULL_MARKERS, are_numerals
from fastcf.io.schema.role_names import ID_ROLES, TEXT_ROLES
from fastcf.kernels.arrays.padded_integers import has_padded_integer


class DelimitedText(NamedTuple):
    content: Content
    offset: int  # of the first byte below the header
    separator: str
    header: Header
    sample: Sequence[Row]  # the first rows below the header that are not empty


class _FastPathError(Exception):
    """The text has a cell that only the general parser reads correctly."""


def parse_typed_columns(
    text: DelimitedText, indices: Mapping[str, int], summarized_indices: Collection[int]
) -> dict[int, pl.Series] | None:
    """Parse some columns in one pass over the text.

    Args:
        text: the table.
        indices: the column index of each role. These columns get the type of their role.
        summarized_indices: further columns, of which only the distinct cells of each block are kept.

    Returns:
        The columns by index, or None unless they hold unformatted numbers and unpadded text.
    """
    column_count = text.header.column_count
    if not text.sample or any(len(row) != column_count for row in text.sample):
        return None
    sample_columns = list(map(list, zip(*text.sample, strict=True)))
    dtypes = {
        role: _get_dtype(role, sample_columns[index], text.separator)
        for role, index in indices.items()
    }
    if None in dtypes.values():
        return None
    # "::" is read as ":", with an empty column between each two real ones.
    separator = text.separator[0]
    stride = len(text.separator)
    schema: dict[str, Any] = {
        f"_{index}": pl.Int8 if index % stride else pl.String
        for index in range((column_count - 1) * stride + 1)
    }
    schema |= {f"_{indices[role] * stride}": dtype for role, dtype in dtypes.items()}
    has_integer_ids = any(dtypes.get(role) in (pl.Int32, pl.Int64) for role in ID_ROLES)
    has_iso_dates = "time" in indices and all(
        map(ISO_DATE_PATTERN.fullmatch, sample_columns[indices["time"]])
    )
    other_indices = set(summarized_indices) - set(indices.values())

    def parse_block(offset: int, block: bytes) -> dict[int, pl.Series]:
        if b'"' in block:
            raise _FastPathError
        if has_integer_ids and has_padded_integer(np.frombuffer(block, np.uint8), ord(separator)):
            raise _FastPathError
        frame = pl.read_csv(
            block, has_header=False, separator=separator, schema=schema, quote_char=None
        )
        if stride > 1 and any(column.count() for column in frame.get_columns()[1::2]):
            raise _FastPathError
        columns = {index: frame.to_series(index * stride) for index in indices.values()}
        if has_iso_dates:  # converted here, so that the text is never all in memory
            dates = try_parse_simple_times(columns[indices["time"]])
            if dates is None:
                raise _FastPathError
            columns[indices["time"]] = dates
        for index in other_indices:
            columns[index] = frame.to_series(index * stride).unique()
        return columns

    try:
        blocks = map_blocks(text.content, text.offset, parse_block)
        columns = {}
        for index in blocks[0]:
            columns[index] = pl.concat([block[index] for block in blocks])
    except (_FastPathError, pl.exceptions.PolarsError):
        return None
    categorical = [column for column in columns.values() if column.dtype == pl.Categorical]
    return None if any(_needs_cleaning(column, text.header) for column in categorical) else columns


def _needs_cleaning(column: pl.Series, header: Header) -> bool:
    """Return whether a categorical column has a padded or an empty cell, or repeats the header."""
    cells = column.unique().cast(pl.String)
    is_ignored = cells.is_in([*NULL_MARKERS, *(header.names or ())])
    return (is_ignored | (cells != cells.str.strip_chars())).any()


def _get_dtype(role: str, sample: list[str], separator: str) -> type[pl.DataType] | None:
    """Return the type to try for a column, or None if the sample has none that suits `role`."""
    if role in TEXT_ROLES or (role in ID_ROLES and not are_numerals(sample)):
        return pl.Categorical
    if role in ID_ROLES:
        return pl.Int64 if max(map(len, sample)) > 8 else pl.Int32
    if role == "time":
        return pl.Int64 if all(cell.isdecimal() for cell in sample if cell) else pl.String
    return infer_number_dtype(role, sample, separator)
