"""A Parquet file, whose columns are read on demand."""

import base64
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from fastcf.io.formats.table_file import TableFile, check_row_memory
from fastcf.utils.errors import InputError

PARQUET_MAGIC = b"PAR1"
ARROW_SCHEMA_KEY = "ARROW:schema"
FRACTIONAL_UTC_OFFSET = re.compile(rb"[+-]\d\d:?(?!00)\d\d\0")  # as a string of the Arrow schema
MIN_DAY = -719_162  # 0001-01-01, in days from 1970
MAX_DAY = 2_932_896  # 9999-12-31
TICKS_PER_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6}  # nanoseconds are always in range


class ParquetFile(TableFile):
    """A Parquet file. Times with a zone are read in UTC, which needs no time zone database.

    Args:
        content: the file's path or bytes.
        source: its name in messages.
    """

    is_typed = True
    polars_reader = "read_parquet"

    def __init__(self, content: Path | bytes, source: str) -> None:
        metadata = pl.read_parquet_metadata(content)
        try:
            arrow_schema = base64.b64decode(metadata.get(ARROW_SCHEMA_KEY, ""))
            range_indexes = _parse_range_indexes(metadata.get("pandas", "{}"))
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise InputError(f"cannot read {source}: its metadata is invalid ({error!r})") from None
        if FRACTIONAL_UTC_OFFSET.search(arrow_schema):
            content = _disable_arrow_schema(content)
        self._frame = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        self.source = source
        self.row_count = self._frame.select(pl.len()).collect().item()
        check_row_memory(self.row_count, source)
        schema = self._frame.collect_schema()
        indexes = {name: ids for name, ids in range_indexes.items() if name not in schema}
        self._frame = self._frame.with_columns(**indexes)
        self.names = [*schema, *indexes]
        self._dtypes = self._frame.collect_schema().dtypes()

    def read_cells(self, index: int, row_limit: int | None) -> pl.Series:
        return (
            self._frame.select(self._select_column(index)).slice(0, row_limit).collect().to_series()
        )

    def read_columns(self, indices: Mapping[str, int]) -> dict[str, pl.Series]:
        columns = {role: self._select_column(index) for role, index in indices.items()}
        return self._frame.select(**columns).collect().to_dict()

    def locate_row(self, row: int) -> str:
        return f"{self.source}, row {row}"

    def get_object_depth(self, index: int) -> int | None:
        dtype: Any = self._dtypes[index]
        depth = 0
        while isinstance(dtype, pl.List | pl.Array):
            dtype = dtype.inner
            depth += 1
        return depth if dtype.is_nested() else None

    def _select_column(self, index: int) -> pl.Expr:
        # Series methods would take a name such as "^a$" for a pattern.
        return _normalize_temporal(pl.nth(index), self._dtypes[index]).alias("values")


def _normalize_temporal(column: pl.Expr, dtype: Any) -> pl.Expr:
    """Return `column` with its times in UTC, and within the range of Python's types.

    Polars panics on converting a date such as PostgreSQL's "infinity".
    """
    if isinstance(dtype, pl.List | pl.Array):
        if not (dtype.inner.is_nested() or dtype.inner.is_temporal()):
            return column
        element = _normalize_temporal(pl.element(), dtype.inner)
        return column.cast(pl.List(dtype.inner)).list.eval(element)
    if dtype == pl.Date:
        return column.to_physical().clip(MIN_DAY, MAX_DAY).cast(pl.Date)
    if not isinstance(dtype, pl.Datetime | pl.Duration):
        return column
    ticks = column.to_physical()
    if day_ticks := TICKS_PER_DAY.get(dtype.time_unit):
        ticks = ticks.clip(MIN_DAY * day_ticks, MAX_DAY * day_ticks)
    return ticks.cast(type(dtype)(dtype.time_unit))


def _parse_range_indexes(pandas_metadata: str) -> dict[str, pl.Expr]:
    """Return the named range indexes, which pandas stores as a start and a step, and not as columns."""
    indexes = json.loads(pandas_metadata).get("index_columns", ())
    return {
        str(index["name"]): int(index["start"]) + int(index["step"]) * pl.int_range(pl.len())
        for index in indexes
        if isinstance(index, dict) and index["name"] is not None
    }


def _disable_arrow_schema(content: Path | bytes) -> bytes:
    """Return the file with its Arrow schema under another key of the same length.

    Polars panics on a zone such as +05:30, even in a column that is not read. Only the Arrow schema
    names the zone; by Parquet's own schema the same values are times in UTC.
    """
    content = content.read_bytes() if isinstance(content, Path) else content
    key = ARROW_SCHEMA_KEY.encode()
    key_offset = content.rfind(key)  # the metadata is in the footer
    view = memoryview(content)
    return b"".join([view[:key_offset], key.swapcase(), view[key_offset + len(key) :]])
