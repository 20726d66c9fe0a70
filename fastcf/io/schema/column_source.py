"""The interface of frames and files, and the extraction of each role's column from either."""

import abc
from collections.abc import Mapping

from fastcf.io.schema.header import Header
from fastcf.io.schema.options import TableOptions
from fastcf.io.schema.patterns import HORIZONTAL_RULE
from fastcf.io.schema.profiling import ColumnProfiler, ColumnReader
from fastcf.io.schema.raw_columns import RawColumn
from fastcf.io.schema.roles import (
    RoleAssignment,
    assign_frame_roles,
    assign_roles_by_name,
    assign_roles_by_position,
)


class ColumnSource(abc.ABC):
    """The columns of a frame or of files, which are read on demand.

    Attributes:
        source: names the table in errors.
        names: each column's name; "" for one that has none.
        header: the layout of a sheet or of delimited text; None for other formats.
        is_typed: whether the format has column types, so that text of digits stays text.
        separator: that of delimited text; "" for other formats.
    """

    source: str
    names: list[str]
    header: Header | None = None
    is_typed = False
    separator = ""

    @abc.abstractmethod
    def read_cells(self, index: int, row_limit: int | None) -> RawColumn:
        """Return cells of the column at `index`, as `ColumnProfiler` requires them."""

    @abc.abstractmethod
    def read_columns(self, indices: Mapping[str, int]) -> dict[str, RawColumn]:
        """Return the whole column at `indices[role]` for each role."""

    @abc.abstractmethod
    def locate_row(self, row: int) -> str:
        """Return `source` and the position of the row at the index `row`, for an error message."""


def extract_role_columns(
    columns: ColumnSource, table_name: str, options: TableOptions
) -> tuple[dict[str, RawColumn], RoleAssignment]:
    """Assign the roles of the table `table_name`. Return each role's column, and the assignment."""
    if columns.header is None:
        profiler = ColumnProfiler(columns.read_cells)
        roles = assign_frame_roles(table_name, columns.names, profiler, options, columns.source)
    else:
        roles = assign_header_roles(
            table_name, columns.header, columns.read_cells, options, columns.source
        )
    return columns.read_columns(roles.indices), roles


def assign_header_roles(
    table_name: str, header: Header, read_cells: ColumnReader, options: TableOptions, source: str
) -> RoleAssignment:
    """Assign roles to the columns below `header`, which `read_cells` reads for `ColumnProfiler`."""
    names = header.names

    def is_ignored(index: int, cell: str) -> bool:
        is_repeated_name = names is not None and cell == names[index]
        return is_repeated_name or bool(HORIZONTAL_RULE.fullmatch(cell))

    def read_data_cells(index: int, row_limit: int | None) -> RawColumn:
        return [""] if header.has_index and index == 0 else read_cells(index, row_limit)

    profiler = ColumnProfiler(read_data_cells, is_ignored)
    if names is not None:
        location = f"{source}, line {header.skipped_row_count}"
        return assign_roles_by_name(table_name, names, profiler, options, location)
    location = f"{source}, line {header.skipped_row_count + 1}"
    blank_names = [""] * header.column_count
    return assign_roles_by_position(table_name, blank_names, profiler, options, location)
