"""Removes from a file's cells what is not data: padding, null markers and non-data rows."""

import polars as pl

from fastcf.io.schema.context import ParseContext
from fastcf.io.schema.id_text import MISSING_ID
from fastcf.io.schema.patterns import HORIZONTAL_RULE, NULL_MARKERS
from fastcf.io.schema.role_names import ID_ROLES, NUMBER_ROLES


def clean_file_columns(
    columns: dict[str, pl.Series], context: ParseContext
) -> tuple[dict[str, pl.Series], ParseContext]:
    """Return a file's `columns`, by role, as `parse_columns` requires them, and their context."""
    frame = pl.DataFrame(columns)
    dtypes = [columns[role].dtype for role in (*ID_ROLES, *NUMBER_ROLES) if role in columns]
    if not context.is_typed and pl.String in dtypes:
        frame = frame.with_columns(pl.col(pl.String).str.strip_chars().replace(NULL_MARKERS, None))
    data_mask = _find_data_rows(frame, context)
    if data_mask is not None and not data_mask.all():
        frame = frame.filter(data_mask)
        context = context.select_rows(data_mask.arg_true().to_numpy())
    if context.options.skip_anonymous and "user" in frame and not context.is_typed:
        frame = frame.with_columns(_replace_missing_users(frame["user"]))
    return frame.to_dict(), context


def _find_data_rows(frame: pl.DataFrame, context: ParseContext) -> pl.Series | None:
    """Return a mask that excludes empty rows, horizontal rules and repeated headers; None for all."""
    is_ignored = pl.all_horizontal(pl.all().is_null())
    if set(frame.dtypes) == {pl.String}:
        assert context.roles is not None
        labels = context.roles.labels_by_role
        is_ignored |= pl.all_horizontal(pl.col(role).eq_missing(labels[role]) for role in labels)
        is_rule = pl.all().str.contains(HORIZONTAL_RULE.pattern).fill_null(False)
        is_ignored |= pl.all_horizontal(is_rule)
    elif not all(column.has_nulls() for column in frame):
        return None
    return frame.select(~is_ignored).to_series()


def _replace_missing_users(users: pl.Series) -> pl.Series:
    """Return `users` with null for text such as NULL, if all the other ids are numbers."""
    if users.dtype.is_numeric():
        return users
    texts = users.cast(pl.String)
    is_missing = texts.str.contains(MISSING_ID)
    is_number = texts.str.contains(r"^[-\d.]+$")
    return texts.set(is_missing, None) if (is_missing | is_number).all() else users
