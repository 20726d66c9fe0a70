"""The steps that change the rows of raw columns: exploding lists, and skipping missing ids."""

from typing import NamedTuple

import numpy as np

from fastcf.data.ids import IdColumn
from fastcf.io.schema.context import ParseContext
from fastcf.io.schema.item_lists import split_item_lists
from fastcf.io.schema.missing_values import Sentinels
from fastcf.io.schema.raw_columns import (
    RawColumn,
    fill_missing_weights,
    find_missing_cells,
    flatten_lists,
    gather_cells,
)
from fastcf.kernels.runtime.layout import Ints
from fastcf.utils.errors import InputError


class RawRows(NamedTuple):
    """Raw columns with one value in each cell."""

    columns: dict[str, RawColumn]  # by role, each of shape (row_count,)
    context: ParseContext  # locates these rows in the input
    skipped_row_count: int  # input rows with a missing user or item
    has_tag_lists: bool  # whether the tags were elements of lists


def build_rows(
    columns: dict[str, RawColumn], context: ParseContext, sentinels: dict[str, Sentinels]
) -> RawRows:
    """Give each element of a list of tags or items a row, and skip the rows with a missing id.

    Args:
        columns: raw columns of equal length, by role.
        context: that of `columns`.
        sentinels: the missing values, by role.
    """
    if "event" in columns and "weight" in columns:  # only some event types have a quantity
        columns = columns | {"weight": fill_missing_weights(columns["weight"])}
    columns, source_rows = _explode_lists(context.table_name, columns)
    if source_rows is not None:
        context = context.select_rows(source_rows)
    has_tag_lists = source_rows is not None and "tag" in columns
    roles = sentinels.keys() & columns.keys() & {"user", "item"}
    if not roles:
        return RawRows(columns, context, 0, has_tag_lists)
    skip_mask = np.logical_or.reduce([sentinels[role].match_cells(columns[role]) for role in roles])
    if not skip_mask.any():
        return RawRows(columns, context, 0, has_tag_lists)
    if source_rows is None:
        skipped_row_count = int(np.count_nonzero(skip_mask))
    else:
        skipped_row_count = len(np.unique(source_rows[skip_mask]))
    rows = np.flatnonzero(~skip_mask)
    columns = {role: gather_cells(column, rows) for role, column in columns.items()}
    return RawRows(columns, context.select_rows(rows), skipped_row_count, has_tag_lists)


def _explode_lists(
    table_name: str, columns: dict[str, RawColumn]
) -> tuple[dict[str, RawColumn], Ints | None]:
    """Return the columns with a row for each list element, and each row's input row, or None."""
    list_role = "tag" if "tag" in columns else "item"
    if list_role not in columns or table_name == "ratings":
        return columns, None
    if isinstance(columns[list_role], IdColumn):
        return columns, None
    if list_role == "item":
        columns = split_item_lists(table_name, columns)
    elements, source_rows = flatten_lists(columns[list_role])
    if source_rows is None:
        return columns, None
    if list_role == "item":  # an empty list of items gives no row
        element_indices = np.flatnonzero(~find_missing_cells(elements))
    else:  # an empty list of tags still marks its pair as seen
        element_indices = np.arange(len(source_rows), dtype=np.int64)
    rows = source_rows[element_indices]
    exploded = {}
    for role, column in columns.items():
        # Another column may hold lists too, with a value for each element.
        values, value_rows = (elements, source_rows) if role == list_role else flatten_lists(column)
        if value_rows is None:
            exploded[role] = gather_cells(values, rows)
        elif np.array_equal(value_rows, source_rows):
            exploded[role] = gather_cells(values, element_indices)
        else:
            raise InputError(
                f"{table_name}: the lists of the {role} and the {list_role} differ in length"
            )
    return exploded, rows
