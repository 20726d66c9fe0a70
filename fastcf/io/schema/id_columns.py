"""Parses the columns of users, items, tags, event types and names."""

import numpy as np

from fastcf.data.ids import (
    IdColumn,
    MissingIdError,
    convert_column_to_text,
    is_missing,
    is_polars,
    is_text,
    parse_id_column,
)
from fastcf.io.schema.context import ParseContext
from fastcf.io.schema.hints import format_missing_hint
from fastcf.io.schema.raw_columns import (
    RawColumn,
    find_missing_cells,
    gather_cells,
    is_column,
    replace_nan_with_null,
)
from fastcf.io.schema.role_names import TEXT_ROLES
from fastcf.utils.errors import InputError
from fastcf.utils.forks import check_polars_usable


def parse_ids(column: RawColumn, role: str, context: ParseContext) -> IdColumn:
    """Parse the column of one of `ID_ROLES` or `TEXT_ROLES`.

    Raises:
        InputError: an id is invalid, or a user or an item is missing.
    """
    description = f"{context.source}, {role} column"
    if role in TEXT_ROLES:
        return parse_text_column(column, description)
    try:
        ids = parse_id_column(column, description)
    except MissingIdError:
        if role != "tag":
            hint = format_missing_hint(context.table_name, role)
            location = context.locate_row(_find_first_missing_row(column))
            raise InputError(f"{location}: the {role} is missing{hint}") from None
        if context.is_file:  # any dtype is accepted, as text
            ids = parse_text_column(replace_nan_with_null(column), description)
        else:
            ids = parse_optional_ids(column, description)
    if context.is_file and role == "tag":
        ids = ids._replace(has_inferred_type=not context.is_typed or column.dtype.is_numeric())
    if context.is_typed or ids.dictionary_indices is None or not is_text(ids.values):
        return ids
    from fastcf.io.schema.id_text import infer_id_values  # imports Polars, which frames do not need

    return ids._replace(values=infer_id_values(ids.values, column, role, context))


def parse_optional_ids(column: RawColumn, description: str) -> IdColumn:
    """Parse ids, with "" for a missing cell. `description` names the column in errors."""
    missing_mask = find_missing_cells(column) if is_column(column) else None
    if missing_mask is None or not missing_mask.any():
        return parse_id_column(column, description)
    present_ids = parse_id_column(gather_cells(column, np.flatnonzero(~missing_mask)), description)
    text_ids = convert_column_to_text(present_ids)
    blank_index = len(text_ids.values)
    dictionary_indices = np.full(len(missing_mask), blank_index, np.int32)
    dictionary_indices[~missing_mask] = text_ids.decode_values(
        np.arange(blank_index, dtype=np.int32)
    )
    values = np.append(text_ids.values, np.array([""], object))
    return IdColumn(values, dictionary_indices, has_inferred_type=not is_text(present_ids.values))


def parse_text_column(column: RawColumn, description: str) -> IdColumn:
    """Convert cells of any types to text, with "" for a missing cell."""
    if is_polars(column):
        if column.null_count() or column.dtype.is_float():
            check_polars_usable("filling empty cells")
            column = column.cast(str).fill_null("")
        return convert_column_to_text(parse_id_column(column, description))
    try:
        return convert_column_to_text(parse_optional_ids(column, description))
    except InputError:  # the cells are not all integers or all text
        texts = ["" if is_missing(cell) else str(cell) for cell in column]
        return parse_id_column(texts, description)


def _find_first_missing_row(column: RawColumn) -> int:
    if not is_column(column):
        return 0
    if is_polars(column) and column.null_count():  # needs no Polars thread, so a fork is safe
        return int(column.is_null().to_numpy().argmax())
    return int(find_missing_cells(np.asarray(column) if is_polars(column) else column).argmax())
