"""Parses in-memory tables: frames, mappings, tuples of columns and sparse matrices."""

from collections.abc import Mapping
from typing import Any

from scipy import sparse

from fastcf.data.ids import IdColumn
from fastcf.io.schema.column_source import extract_role_columns
from fastcf.io.schema.context import ParseContext
from fastcf.io.schema.extraction import (
    FrameColumns,
    convert_arrow_array,
    is_frame,
    materialize_iterator,
)
from fastcf.io.schema.number_columns import parse_numbers
from fastcf.io.schema.options import TableOptions
from fastcf.io.schema.parsing import parse_columns
from fastcf.io.schema.raw_columns import RawColumn, is_column
from fastcf.io.schema.role_names import MATRIX_TABLES, REQUIRED_ROLES
from fastcf.io.schema.roles import RoleAssignment, assign_roles_by_position
from fastcf.io.schema.table import ParsedTable
from fastcf.kernels.runtime.layout import Floats
from fastcf.utils.errors import InputError
from fastcf.utils.limits import MAX_ROWS

DEFAULT_OPTIONS = TableOptions()


def parse_table(
    table_name: str, table: Any, options: TableOptions = DEFAULT_OPTIONS
) -> ParsedTable:
    """Parse an in-memory table.

    Args:
        table_name: a key of `REQUIRED_ROLES`.
        table: a frame, a mapping or a tuple of columns, or a sparse matrix. A `ParsedTable` is
            returned unchanged.
        options: the user's options.
    """
    if isinstance(table, ParsedTable):
        return table
    is_matrix = sparse.issparse(table) and table_name in MATRIX_TABLES
    roles = None
    if is_matrix:
        columns = _extract_matrix_columns(table_name, table)
    elif isinstance(table, Mapping) or is_frame(table):
        columns, roles = extract_role_columns(FrameColumns(table, table_name), table_name, options)
    else:
        columns, roles = _extract_tuple_columns(table_name, table, options)
    _validate_row_counts(table_name, columns)
    context = ParseContext(
        table_name, options, table_name, lambda row: f"{table_name}, row {row}", roles
    )
    parsed = parse_columns(columns, context)
    parsed.has_additive_duplicates = is_matrix and table.dtype != bool
    return parsed


def parse_number_argument(column: RawColumn, parameter: str) -> Floats:
    """Return the argument `parameter` as finite float32 numbers of shape (row_count,)."""
    context = ParseContext("", DEFAULT_OPTIONS, parameter, lambda row: f"{parameter}, row {row}")
    return parse_numbers(column, "value", context)


def _extract_tuple_columns(
    table_name: str, table: object, options: TableOptions
) -> tuple[dict[str, RawColumn], RoleAssignment | None]:
    """Return each role's column, and the assignment; None if it is only the required columns in order."""
    required_roles = REQUIRED_ROLES[table_name]
    if not isinstance(table, tuple) or (
        len(table) > len(required_roles) + 1 and not options.columns
    ):
        raise InputError(
            f"{table_name}: expected a tuple of columns ({', '.join(required_roles)}) or a frame, "
            f"got this {type(table).__name__}. For rows, pass tuple(zip(*rows)); for a file, use "
            "fastcf.read"
        )
    roles = assign_roles_by_position(table_name, [""] * len(table), None, options, table_name)
    columns = {
        role: convert_arrow_array(materialize_iterator(table[index]))
        for role, index in roles.indices.items()
    }
    is_default = not roles.chosen_roles and len(table) <= len(required_roles)
    return columns, None if is_default else roles


def _extract_matrix_columns(table_name: str, matrix: Any) -> dict[str, RawColumn]:
    """Return each role's column. Outside "ratings", values are weights and stored zeros are dropped."""
    entries = matrix.tocoo()
    row_role, column_role = REQUIRED_ROLES[table_name][:2]
    if table_name == "ratings":
        return {row_role: entries.row, column_role: entries.col, "rating": entries.data}
    if entries.data.min(initial=0) < 0:  # duplicates may sum to zero
        entries = entries.copy()
        entries.sum_duplicates()
    nonzero = slice(None) if entries.data.all() else entries.data != 0
    columns = {row_role: entries.row[nonzero], column_role: entries.col[nonzero]}
    weights = entries.data[nonzero]
    if not (weights == 1).all():
        columns["weight"] = weights
    return columns


def _validate_row_counts(table_name: str, columns: dict[str, RawColumn]) -> None:
    row_counts = {role: _count_rows(column) for role, column in columns.items()}
    if len(set(row_counts.values())) > 1:
        raise InputError(f"{table_name}: the columns differ in length: {row_counts}")
    row_count = max(row_counts.values())
    if row_count > MAX_ROWS:
        raise InputError(f"{table_name} must have at most {MAX_ROWS:,} rows, got {row_count:,}")


def _count_rows(column: RawColumn) -> int:
    if isinstance(column, IdColumn):
        return column.row_count
    return len(column) if is_column(column) else 1
