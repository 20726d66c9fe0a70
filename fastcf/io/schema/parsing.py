"""Parses the raw column of each role to a `ParsedTable`, for frames and files alike."""

import numpy as np

from fastcf.data.ids import IdColumn, convert_column_to_text, is_text
from fastcf.data.tag_names import normalize_tag
from fastcf.data.times import NO_TIME, parse_times
from fastcf.io.schema.context import ParseContext
from fastcf.io.schema.id_columns import parse_ids
from fastcf.io.schema.missing_values import Sentinels
from fastcf.io.schema.number_columns import parse_numbers
from fastcf.io.schema.raw_columns import RawColumn, gather_cells
from fastcf.io.schema.role_names import DATA_TABLES, ID_ROLES, NUMBER_ROLES, TEXT_ROLES
from fastcf.io.schema.rows import build_rows
from fastcf.io.schema.table import ParsedTable
from fastcf.io.schema.tag_lists import split_tags
from fastcf.io.schema.total_rows import validate_no_total_row
from fastcf.kernels.runtime.layout import Array, Floats, Ints, Mask
from fastcf.utils.errors import InputError

MAX_EVENT_TYPES_SHOWN = 20


def parse_columns(columns: dict[str, RawColumn], context: ParseContext) -> ParsedTable:
    """Parse and validate `columns`, which are raw columns of equal length, by role.

    In the result, event types are converted to weights, and each tag has its own row.
    """
    table_name = context.table_name
    options = context.options
    sentinels = options.build_sentinels(table_name)
    columns, context, skipped_row_count, has_tag_lists = build_rows(columns, context, sentinels)
    if context.is_file and not any(map(len, columns.values())):
        return ParsedTable.create_empty(skipped_row_count)
    ids = {
        role: parse_ids(columns[role], role, context)
        for role in (*ID_ROLES, *TEXT_ROLES)
        if role in columns
    }
    table = ParsedTable(ids, roles=context.roles, skipped_row_count=skipped_row_count)
    if options.missing_values:
        table.declared_roles = frozenset(options.get_missing_values(table_name))
        table.has_literal_ratings = options.has_literal_ratings
    for role in NUMBER_ROLES:
        if role in columns:
            numbers = _parse_optional_numbers(columns[role], role, sentinels.get(role), context)
            setattr(table, role, numbers)
    if "time" in columns:
        table.time, table.time_unit = _parse_optional_times(
            columns["time"], sentinels.get("time"), context
        )
    if table.roles and table_name in DATA_TABLES:
        validate_no_total_row(table, context.locate_row)

    if "event" in ids:
        weights = _convert_events_to_weights(ids.pop("event"), context)
        table.weight = weights if table.weight is None else weights * table.weight
    if "name" in ids:
        ids["name"] = _clear_sentinels(ids["name"], sentinels.get("name"))
    if "tag" in ids:
        return _explode_tags(table, has_tag_lists, sentinels.get("tag"), context)
    if table_name == "item_tags":  # titles alone
        ids["tag"] = IdColumn(np.array([""], object), np.zeros(len(table), np.int32))
    return table


def _parse_optional_numbers(
    column: RawColumn, role: str, sentinels: Sentinels | None, context: ParseContext
) -> Floats | None:
    """Parse numbers, with NaN for a missing rating and 1 for another missing value; None if all are."""
    present_mask = _find_present_cells(column, sentinels)
    if present_mask is None:
        return parse_numbers(column, role, context)
    rows = np.flatnonzero(present_mask)
    if not len(rows):
        return None
    numbers = parse_numbers(gather_cells(column, rows), role, context.select_rows(rows))
    return _scatter_values(numbers, present_mask, np.nan if role == "rating" else 1)


def _parse_optional_times(
    column: RawColumn, sentinels: Sentinels | None, context: ParseContext
) -> tuple[Ints | None, int]:
    """Return the times, with `NO_TIME` for a missing one or None if all are, and their unit."""
    day_first = context.options.day_first
    present_mask = _find_present_cells(column, sentinels)
    if present_mask is None:
        return parse_times(column, context.locate_row, day_first)
    rows = np.flatnonzero(present_mask)
    if not len(rows):
        return None, 0
    locate_row = context.select_rows(rows).locate_row
    times, unit = parse_times(gather_cells(column, rows), locate_row, day_first)
    return None if times is None else _scatter_values(times, present_mask, NO_TIME), unit


def _find_present_cells(column: RawColumn, sentinels: Sentinels | None) -> Mask | None:
    """Return the mask of the cells that are not sentinels, or None if no cell is one."""
    if sentinels is None:
        return None
    is_sentinel = sentinels.match_cells(column)
    return ~is_sentinel if is_sentinel.any() else None


def _scatter_values(values: Array, mask: Mask, fill_value: float) -> Array:
    """Return an array of the shape of `mask`, with `values` where it is True and `fill_value` elsewhere."""
    result = np.full(len(mask), fill_value, values.dtype)
    result[mask] = values
    return result


def _explode_tags(
    table: ParsedTable, has_tag_lists: bool, sentinels: Sentinels | None, context: ParseContext
) -> ParsedTable:
    """Return `table` with a row for each tag of a cell, and "" for the tags that are sentinels."""
    separator = context.options.tag_separator
    if separator is None and has_tag_lists:  # each element of a list is one tag
        separator = ""
    cells = _clear_sentinels(table.ids["tag"], sentinels)
    label = table.roles.labels_by_role["tag"] if table.roles else ""
    tags, source_rows = split_tags(cells, separator, label, context.table_name, context.source)
    if source_rows is not None:
        table = table.select_rows(source_rows)
        tags = _clear_sentinels(tags, sentinels)
    table.ids["tag"] = tags
    return table


def _clear_sentinels(column: IdColumn, sentinels: Sentinels | None) -> IdColumn:
    """Replace the sentinels among tags or names by "", ignoring letter case and spacing."""
    if sentinels is None:
        return column
    text_column = convert_column_to_text(column)
    normalized_sentinels = set(map(normalize_tag, sentinels.texts))
    is_sentinel = [normalize_tag(value) in normalized_sentinels for value in text_column.values]
    if not any(is_sentinel):
        return column
    return IdColumn(
        np.where(is_sentinel, "", text_column.values),
        text_column.dictionary_indices,
        has_inferred_type=column.has_inferred_type or not is_text(column.values),
    )


def _convert_events_to_weights(events: IdColumn, context: ParseContext) -> Floats:
    """Return each row's entry of `event_weights`, ignoring letter case and surrounding spaces."""
    event_weights = context.options.event_weights or {}
    weights = {str(name).strip().casefold(): weight for name, weight in event_weights.items()}
    event_types = [name.strip().casefold() for name in events.values]
    unknown_types = sorted(set(event_types) - weights.keys())
    if unknown_types:
        names = ", ".join(map(repr, unknown_types[:MAX_EVENT_TYPES_SHOWN]))
        if len(unknown_types) > MAX_EVENT_TYPES_SHOWN:
            names += " and more"
        example = unknown_types[0]
        raise InputError(
            f"{context.source}: these event types have no weight: {names}. Give each one, as in "
            f"event_weights={{{example!r}: 1}} or --event-weight {example}=1, where 0 or less "
            "means seen and not positive. To ignore the column, pass columns={'event': None}"
        )
    return events.decode_values(np.array([weights[name] for name in event_types], np.float32))
