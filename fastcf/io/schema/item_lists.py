"""Splits text cells that hold several items."""

import itertools
import re
from collections.abc import Callable
from typing import Any

from fastcf.data.ids import IdColumn, is_missing, is_polars
from fastcf.io.schema.profiling import ColumnProfiler
from fastcf.io.schema.raw_columns import RawColumn, is_column
from fastcf.utils.forks import check_polars_usable

_ELEMENT = r"""\s*(?:"[^"]*"|'[^']*'|[^\s"',:{}\[\]]+)\s*"""
_ELEMENTS = rf"(?:{_ELEMENT}(?:,{_ELEMENT})*)?"
LIST_LITERAL = re.compile(rf"\{{{_ELEMENTS}\}}|\[{_ELEMENTS}\]")  # of PostgreSQL, JSON or Python
# Excludes a single element in braces, such as a GUID, which is an id.
UNAMBIGUOUS_LIST_LITERAL = re.compile(r""".*[,"'].*|.\d*.""", re.DOTALL)
SPACED_IDS = re.compile(r"(?=\S*\d)\S+( +(?=\S*\d)\S+)*")  # each has a digit, unlike "Apollo 13"
TEXT_WITH_SPACE = re.compile(".* .*")
CANONICAL_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


def split_item_lists(table_name: str, columns: dict[str, RawColumn]) -> dict[str, RawColumn]:
    """Return `columns`, by role, with a list in place of each item cell if all are list literals.

    Another system's recommendations may also be space-separated ids, as in a competition's
    submission.
    """
    column = columns["item"]
    if isinstance(column, IdColumn) or not is_column(column) or not _is_text_column(column):
        return columns
    profiler = ColumnProfiler(lambda index, row_limit: column)
    if _has_lists(profiler, LIST_LITERAL, UNAMBIGUOUS_LIST_LITERAL):
        return columns | {"item": _split_cells(column, _split_list_literal)}
    is_ordered_by_row = table_name == "lists" and not columns.keys() & {"position", "score"}
    if is_ordered_by_row and _has_lists(profiler, SPACED_IDS, TEXT_WITH_SPACE):
        return columns | {"item": _split_cells(column, str.split)}
    return columns


def _has_lists(
    profiler: ColumnProfiler, all_pattern: re.Pattern[str], any_pattern: re.Pattern[str]
) -> bool:
    """Return whether every cell matches `all_pattern`, and at least one matches `any_pattern`."""
    if not profiler.has_only_matches(0, all_pattern.fullmatch):
        return False
    return any(map(any_pattern.fullmatch, profiler.get_values(0)))


def _is_text_column(column: RawColumn) -> bool:
    """Return whether the first cell that is not missing is text."""
    if is_polars(column):
        return type(column.dtype).__name__ in ("String", "Categorical", "Enum")
    if getattr(getattr(column, "dtype", None), "kind", "O") not in "OUT":
        return False
    cells = (column.iloc[row] for row in range(len(column))) if hasattr(column, "iloc") else column
    return isinstance(next(itertools.filterfalse(is_missing, cells), None), str)


def _split_list_literal(cell: str) -> list[str]:
    if not LIST_LITERAL.fullmatch(cell):
        return [cell]
    elements = [element.strip() for element in re.findall(_ELEMENT, cell[1:-1])]
    return [element.strip("\"'") for element in elements if element != "NULL"]


def _split_cells(column: RawColumn, split_cell: Callable[[str], list[str]]) -> RawColumn:
    """Return a column of lists, of integers if every element is one, and in Polars if `column` is."""
    lists: list[list[Any]] = [
        [] if is_missing(cell) else split_cell(cell.strip()) for cell in column
    ]
    is_integer = all(map(CANONICAL_INTEGER.fullmatch, itertools.chain.from_iterable(lists)))
    if is_integer:
        lists = [list(map(int, elements)) for elements in lists]
    if not is_polars(column):
        return lists
    import polars as pl

    check_polars_usable("reading lists in cells")
    return pl.Series(column.name, lists, pl.List(pl.Int64 if is_integer else pl.String))
