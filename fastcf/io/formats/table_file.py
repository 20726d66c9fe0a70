"""One file of a table, after parsing and before its columns are given roles."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import fastexcel
import polars as pl

from fastcf.data.times import RowLocator
from fastcf.io.schema.column_source import ColumnSource
from fastcf.io.schema.header import Header
from fastcf.utils.errors import InputError
from fastcf.utils.limits import check_memory

Cells: TypeAlias = pl.Series | list[Any]
PEAK_BYTES_PER_ROW = 40  # while a Dataset is built
PARSER_ERRORS = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    fastexcel.FastExcelError,
    OSError,
)


class TableFile(ColumnSource):
    """The columns of one file, which `FileUnion` can concatenate with those of others.

    Attributes:
        row_count: the number of rows below the header.
        has_fixed_columns: False if a column exists only where some row has a value for it.
        polars_reader: for a format that can hold objects, the Polars function that reads it.
    """

    row_count: int
    has_fixed_columns = True
    polars_reader = ""

    @property
    def has_names(self) -> bool:
        return self.header is None or self.header.names is not None

    def get_object_depth(self, index: int) -> int | None:
        """Return the number of list levels around the column's objects, or None if it has none."""
        return None


class TextFile(TableFile):
    """A file that is held in memory as text cells.

    Args:
        source: the file's name in messages.
        header: the layout of its first rows.
        frame: the rows below the header, with a String column for each of its columns.
        locate_row: gives the file and the position of a row of `frame`.
        separator: that of delimited text.
    """

    def __init__(
        self,
        source: str,
        header: Header,
        frame: pl.DataFrame,
        locate_row: RowLocator,
        separator: str = "",
    ) -> None:
        self.source = source
        self.names = [""] * frame.width if header.names is None else list(header.names)
        self.row_count = frame.height
        self.header = header
        self.separator = separator
        self._frame = frame
        self._locate_row = locate_row

    def read_cells(self, index: int, row_limit: int | None) -> pl.Series:
        return self._frame.to_series(index).slice(0, row_limit)

    def read_columns(self, indices: Mapping[str, int]) -> dict[str, pl.Series]:
        return {role: self._frame.to_series(index) for role, index in indices.items()}

    def locate_row(self, row: int) -> str:
        return self._locate_row(row)


def concatenate_columns(columns: Sequence[pl.Series]) -> pl.Series:
    """Concatenate `columns` in a common dtype, in which the numbers 7 and 7.0 equal the text "7"."""
    if len(columns) == 1:
        return columns[0]
    dtypes = {column.dtype for column in columns} - {pl.Null}
    if len(dtypes) > 1 and any(map(is_text_dtype, dtypes)):
        columns = [_cast_to_text(column) for column in columns]
    if len({column.dtype for column in columns}) == 1:
        return pl.concat(columns, rechunk=False)
    frames = [column.to_frame("values") for column in columns]
    return pl.concat(frames, how="vertical_relaxed").to_series()


def is_text_dtype(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def _cast_to_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


@contextlib.contextmanager
def translate_parser_errors(source: object) -> Iterator[None]:
    """Raise a parsing library's error as an `InputError` that names `source`."""
    try:
        yield
    except PARSER_ERRORS as error:
        first_line = str(error).partition("\n")[0]
        raise InputError(f"cannot read {source}: {first_line}") from None


def check_row_memory(row_count: int, source: object) -> None:
    """Raise `InputError` if a Dataset of `row_count` rows cannot be built in memory."""
    check_memory(
        PEAK_BYTES_PER_ROW * row_count,
        f"reading the {row_count:,} rows of {source}",
        "use fastcf.distributed",
    )
