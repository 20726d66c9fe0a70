"""Finds the header of delimited text or of a sheet, and any title rows above it."""

import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from fastcf.io.schema.options import TableOptions
from fastcf.io.schema.patterns import NUMERAL, has_digit
from fastcf.io.schema.role_names import ID_ROLES, REQUIRED_ROLES, get_role_ranks, normalize_name
from fastcf.utils.errors import InputError

Row: TypeAlias = Sequence[str]
HEADER_ROLES = {*ID_ROLES, "rating", "time"}  # the names of the other roles are common in titles
COMMENT_PREFIXES = ("# ", "% ", "sep=")
SHORT_INTEGER = re.compile(r"\d{0,7}")


class Header(NamedTuple):
    """The layout of a table's first rows."""

    skipped_row_count: int  # the number of rows above the data
    column_count: int
    names: Row | None  # None if the columns have no names
    has_index: bool = False  # whether the first column is pandas' index, and not data


def find_header(
    rows: Sequence[Row], table_name: str, options: TableOptions, source: str
) -> Header | None:
    """Return the layout of a table from its first `rows`, or None if they are all empty."""
    non_empty_indices = [index for index, row in enumerate(rows) if any(row)]
    if not non_empty_indices:
        return None
    header_index = find_role_name_row(rows, options)
    if header_index is not None:
        return Header(header_index + 1, len(rows[header_index]), rows[header_index])
    has_block_labels = any(re.fullmatch(r"\d+:", "".join(row)) for row in rows)  # such as "17:"
    if has_block_labels:
        raise InputError(f"{source} is in blocks, each under one id; give a row for each event")
    has_one_role = len(REQUIRED_ROLES[table_name]) == 1
    table_indices = (
        index for index in non_empty_indices if has_one_role or not _is_title(rows[index])
    )
    first_index = next(table_indices, non_empty_indices[0])
    first_row = rows[first_index]
    other_rows = [rows[index] for index in non_empty_indices if index > first_index]
    if _is_generated_header(first_row, other_rows):
        return Header(first_index + 1, len(first_row), None, has_index=not first_row[0])
    if _is_header(first_row, other_rows, options, has_one_role):
        return Header(first_index + 1, len(first_row), first_row)
    # The first row may lack its time. Any other row that is too long is an error of the parser.
    median_length = statistics.median_low(map(len, [first_row, *other_rows]))
    return Header(first_index, max(len(first_row), median_length), None)


def find_role_name_row(rows: Sequence[Row], options: TableOptions) -> int | None:
    """Return the index of the first row that names two roles, or None if data precedes it."""
    for index, row in enumerate(rows):
        numerals = list(filter(NUMERAL.fullmatch, row))
        if len(numerals) >= 2:
            return None
        if numerals:
            continue
        roles = (_get_default_roles(row) & HEADER_ROLES) | _get_chosen_roles(row, options)
        if len(roles) >= 2:
            return index
    return None


def _get_default_roles(row: Row) -> set[str]:
    """Return the first role that each cell of `row` is a default name of."""
    return {next(iter(ranks)) for ranks in map(get_role_ranks, row) if ranks}


def _get_chosen_roles(row: Row, options: TableOptions) -> set[str]:
    """Return the keys of `columns=` whose values are names in `row`."""
    if not options.columns:
        return set()
    names = set(map(normalize_name, row))
    return {
        key
        for key, choice in options.columns.items()
        if isinstance(choice, str) and normalize_name(choice) in names
    }


def _is_header(
    row: Row, other_rows: Sequence[Row], options: TableOptions, has_one_role: bool
) -> bool:
    """Return whether a first `row` is a header, although `find_role_name_row` did not accept it."""
    if _get_chosen_roles(row, options):
        return True
    if any(map(NUMERAL.fullmatch, row)):
        return False
    if len(_get_default_roles(row)) >= (1 if has_one_role else 2):
        return True
    columns = list(zip(*other_rows, strict=False))
    if any(all(map(NUMERAL.fullmatch, column)) for column in columns):
        return True
    return not has_digit("".join(row)) and any(all(map(has_digit, column)) for column in columns)


def _is_generated_header(row: Row, other_rows: Sequence[Row]) -> bool:
    """Return whether `row` is the 0,1,2 that pandas writes for a frame without column names.

    Without an index column it counts as data, unless a column of `other_rows` has no short integer.
    """
    has_index = not row[0]
    names = list(row[1:] if has_index else row)
    if not other_rows or names != [str(index) for index in range(len(names))]:
        return False
    columns = zip(*other_rows, strict=False)
    return has_index or any(not any(map(SHORT_INTEGER.fullmatch, column)) for column in columns)


def _is_title(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    is_comment = bool(cells) and f"{cells[0]} ".startswith(COMMENT_PREFIXES)
    return is_comment or (len(cells) < 2 and not any(map(NUMERAL.fullmatch, cells)))
