"""JSON Lines, or one JSON array of objects."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from fastcf.io.formats.json_blocks import InvalidLineError, parse_block
from fastcf.io.formats.json_values import (
    TEXT_LIST,
    Chunk,
    Column,
    convert_objects,
    convert_to_lists,
)
from fastcf.io.formats.sources import Content, map_blocks
from fastcf.io.formats.table_file import Cells, TableFile, concatenate_columns
from fastcf.utils.errors import InputError
from fastcf.utils.limits import check_memory

JSON_START = re.compile(rb"""\s*+(\[\s*+)?\{\s*+["'}]|\s*+\[\s*+\]\s*+\Z""")
CR_LINE_END = re.compile(rb"\s*+[^\r\n]*+\r[^\n]")
OBJECT_BOUNDARY = re.compile(rb"\}[ \t]*,[ \t]*\{")
MAX_LIST_CELLS = 100  # so few are summarized faster as a list than as a series
ARRAY_BYTES_PER_BYTE = 8  # peak memory, relative to the text


def read_json(text: Content, source: str) -> TableFile:
    """Parse `text`, which matches `JSON_START`. Every top-level key of the file becomes a column."""
    is_array = bool(re.match(rb"\s*\[", text))
    peak_bytes = len(text) * (ARRAY_BYTES_PER_BYTE if is_array else 1)
    check_memory(peak_bytes, f"reading {source}", "save it as Parquet")
    chunks = _parse_array(bytes(text), source) if is_array else _parse_lines(text, source)
    return _JsonFile(chunks, source, "read_json" if is_array else "read_ndjson")


def _parse_lines(text: Content, source: str) -> list[Chunk]:
    if CR_LINE_END.match(text):
        text = bytes(text).replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def parse_located_block(offset: int, block: bytes) -> Chunk:
        try:
            return parse_block(block)
        except InvalidLineError as error:
            line_number = text[:offset].count(b"\n") + error.line_index + 1
            raise InputError(
                f"cannot read {source}, line {line_number} as JSON, with its double quotes and one "
                f"object on each line: {error}"
            ) from None

    return map_blocks(text, 0, parse_located_block)


def _parse_array(text: bytes, source: str) -> list[Chunk]:
    """Parse the array as JSON Lines, with a line break in place of the comma in each "},{".

    If such a comma is within a string or a nested list, the lines around it are invalid JSON, and the
    array is decoded whole.
    """
    elements = text.translate(bytes.maketrans(b"\r\n", b"  ")).strip()
    if elements.endswith(b"]"):
        try:
            return _parse_lines(OBJECT_BOUNDARY.sub(b"}\n{", elements[1:-1]), source)
        except InputError:
            del elements
    try:
        objects = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot read {source} as JSON, with its double quotes: {error}") from None
    for index, value in enumerate(objects):
        if not isinstance(value, dict):
            raise InputError(
                f"{source}, element {index + 1}: expected an object, got {value!r:.40}"
            )
    return [convert_objects(objects)]


class _JsonFile(TableFile):
    """A JSON file. A key's column is stored sparsely until it is given a role."""

    has_fixed_columns = False

    def __init__(self, chunks: Sequence[Chunk], source: str, polars_reader: str) -> None:
        self.polars_reader = polars_reader
        self.source = source
        self.names = list(dict.fromkeys(key for chunk in chunks for key in chunk.keys))
        self.row_count = 0
        self._object_depths: dict[str, int] = {}
        self._columns: dict[str, list[tuple[int, Column]]] = defaultdict(list)  # with row offsets
        for chunk in chunks:
            self._object_depths |= chunk.object_depths
            for key, column in chunk.columns.items():
                self._columns[key].append((self.row_count, column))
            self.row_count += chunk.row_count

    def read_cells(self, index: int, row_limit: int | None) -> Cells:
        """Return the key's values, and one null for all the rows that lack the key."""
        values = self._concatenate_values(index)
        if len(values) == self.row_count:
            return values.slice(0, row_limit)
        if len(values) <= MAX_LIST_CELLS:  # there may be a key like this for every row
            return [*values.to_list(), None]
        return pl.concat([values, values.clear(1)], rechunk=False).slice(0, row_limit)

    def read_columns(self, indices: Mapping[str, int]) -> dict[str, pl.Series]:
        return {role: self._build_dense_column(index) for role, index in indices.items()}

    def locate_row(self, row: int) -> str:
        return f"{self.source}, object {row + 1}"

    def get_object_depth(self, index: int) -> int | None:
        return self._object_depths.get(self.names[index])

    def _concatenate_values(self, index: int) -> pl.Series:
        columns = [column.values for _, column in self._columns[self.names[index]]]
        if any(column.dtype == TEXT_LIST for column in columns):
            columns = [
                column if column.dtype == TEXT_LIST else convert_to_lists(column.to_list())
                for column in columns
            ]
        return concatenate_columns(columns)

    def _build_dense_column(self, index: int) -> pl.Series:
        values = self._concatenate_values(index)
        if values.dtype == pl.Null:
            values = values.cast(pl.String)
        if len(values) == self.row_count:
            return values
        columns = self._columns[self.names[index]]
        rows = np.concatenate([offset + np.array(column.rows) for offset, column in columns])
        value_indices = np.full(self.row_count, len(values), np.int64)
        value_indices[rows] = np.arange(len(values))
        return values.extend_constant(None, 1).gather(value_indices)
