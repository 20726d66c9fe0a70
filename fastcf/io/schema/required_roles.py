"""Assigns a table's required roles to its named columns."""

import re

from fastcf.io.schema.feedback_column import is_label_column
from fastcf.io.schema.named_columns import NamedColumns
from fastcf.io.schema.options import ColumnChoice, format_column_hint
from fastcf.io.schema.patterns import is_word
from fastcf.io.schema.profiling import ColumnProfiler
from fastcf.io.schema.role_names import REQUIRED_ROLES, normalize_name
from fastcf.utils.errors import InputError

# If no column has a name of the first role, one with a name of the second is assigned to it.
FALLBACK_ROLES = {"rating": "weight", "item": "name"}
# The role of a column that is named `id`. In any other table, that is a row id.
PRIMARY_KEY_ROLES = {"item_tags": "item", "items": "item", "users": "user"}
PAIR_TABLES = ("pairs", "timed pairs")
UNPIVOTED_VALUE_NAMES = {"item_tags": "relevance", "ratings": "rating", "interactions": "weight"}
DESCRIPTIVE_NAME = re.compile(r"name$|^url$|^artists?$")
IDENTIFIER_NAME = re.compile(r"(ids?|idx|key|code|sku|asin|isbn|ean|ean13|upc|gtin)$")
TRACK_NAME = re.compile(r"(track|song)(s|id|name|title|uri)?$")
MAX_NAMES_SHOWN = 20


def assign_required_roles(
    table_name: str,
    columns: NamedColumns,
    profiler: ColumnProfiler,
    choices: dict[str, ColumnChoice],
    source: str,
) -> None:
    """Add each of `REQUIRED_ROLES[table_name]` to `columns.indices`, or raise `InputError`."""
    missing_roles = []
    for role in REQUIRED_ROLES[table_name]:
        if role in columns.indices:
            continue
        index = _find_by_name(table_name, role, columns)
        if index is None:
            missing_roles.append(role)
        else:
            columns.indices[role] = index
            _validate_not_artist(index, columns, source)
    if not missing_roles:
        return
    role = missing_roles[0]
    if len(missing_roles) == 1:
        candidates = _get_remaining_columns(table_name, columns)
        is_optional = (table_name, role) == ("item_tags", "tag")  # titles alone are a valid table
        if is_optional and not candidates and "name" in columns.indices:
            return
        if len(candidates) == 1 and role not in choices:
            if _can_fill_role(table_name, role, candidates[0], columns, profiler):
                columns.indices[role] = candidates[0]
                return
            if is_optional and "name" in columns.ranks[candidates[0]]:
                return
    choice_note = f", and none is named {choices[role]!r}" if choices.get(role) else ""
    raise InputError(
        f"{source}: cannot tell which of the columns {list(columns.names[:MAX_NAMES_SHOWN])} holds "
        f"the {role}{choice_note}; {format_column_hint(role)}"
        + _format_unpivot_hint(table_name, columns, profiler)
    )


def _find_by_name(table_name: str, role: str, columns: NamedColumns) -> int | None:
    """Return the index of the column whose name ranks best for `role`; None for no match or a tie."""
    candidates = columns.find_candidates(role)
    if role in ("user", "item"):
        candidates = _prefer_identifiers(table_name, role, candidates, columns)
    ranks = [columns.ranks[index].get(role) for index in candidates[:2]]
    is_tie = len(ranks) == 2 and ranks[0] == ranks[1]
    return candidates[0] if candidates and not is_tie else None


def _prefer_identifiers(
    table_name: str, role: str, candidates: list[int], columns: NamedColumns
) -> list[int]:
    """Return id columns in place of `candidates` if the best one is descriptive, such as a name."""
    names = {
        index: normalize_name(columns.names[index]) for index in columns.get_named_unused_indices()
    }
    if candidates and not DESCRIPTIVE_NAME.search(names[candidates[0]]):
        return candidates
    primary_keys = [index for index, name in names.items() if name == "id"]
    if primary_keys and PRIMARY_KEY_ROLES.get(table_name) == role:
        return primary_keys
    identifiers = [index for index in candidates if IDENTIFIER_NAME.search(names[index])]
    if identifiers and not names[candidates[0]].startswith("artist"):
        # An artist's id does not identify the item that another column names.
        identifiers = [index for index in identifiers if not names[index].startswith("artist")]
    return identifiers or candidates


def _validate_not_artist(index: int, columns: NamedColumns, source: str) -> None:
    """Raise `InputError` if the column at `index` holds artists, and another holds their tracks."""
    if not normalize_name(columns.names[index]).startswith("artist"):
        return
    for track_index in columns.get_named_unused_indices():
        if TRACK_NAME.search(normalize_name(columns.names[track_index])):
            raise InputError(
                f"{source}: are the items the tracks or the artists? Pass "
                f"{columns.format_choice('item', track_index)}, or "
                f"{columns.format_choice('item', index)}"
            )


def _get_remaining_columns(table_name: str, columns: NamedColumns) -> list[int]:
    """Return the unused columns, except those whose names are expected beside the required ones."""
    expected_roles = {"time", "rating", "tag"} if table_name == "pairs" else {"time"}
    return [
        index
        for index in columns.get_named_unused_indices()
        if expected_roles.isdisjoint(columns.ranks[index])
    ]


def _can_fill_role(
    table_name: str, role: str, index: int, columns: NamedColumns, profiler: ColumnProfiler
) -> bool:
    """Return whether the only remaining column, at `index`, can have the only missing `role`."""
    ranks = columns.ranks[index]
    name = normalize_name(columns.names[index])
    if (table_name, role) == ("lists", "item") and name in ("prediction", "predictions"):
        return True  # as in a competition's submission
    if ranks:
        # A column with no name may be an index of ids, for which a title is no substitute.
        return FALLBACK_ROLES.get(role) in ranks and (role != "item" or all(columns.names))
    if table_name in PAIR_TABLES:  # `item_id, price` is a list of items, not of pairs
        return bool(IDENTIFIER_NAME.search(name) or columns.find_candidates("rating"))
    return role != "tag" or not is_label_column(profiler, index)


def _format_unpivot_hint(table_name: str, columns: NamedColumns, profiler: ColumnProfiler) -> str:
    """Return how to reshape a table with a column for each tag or item, or "" for any other."""
    if table_name not in UNPIVOTED_VALUE_NAMES:
        return ""
    row_role, column_role = REQUIRED_ROLES[table_name][:2]
    if row_role not in columns.indices or column_role in columns.indices:
        return ""
    unused_indices = columns.get_named_unused_indices()
    value_indices = [index for index in unused_indices if not columns.ranks[index]]
    if not value_indices or _has_words(value_indices[-1], profiler):
        return ""
    key_indices = [columns.indices[row_role]]
    key_indices += [index for index in unused_indices if _has_words(index, profiler)]
    value_name = UNPIVOTED_VALUE_NAMES[table_name]
    return (
        f". If there is a column for each {column_role}, pass this Polars frame to fastcf.Dataset: "
        f"frame.unpivot(index={[columns.names[index] for index in key_indices]}, "
        f"variable_name={column_role!r}, value_name={value_name!r}).drop_nulls({value_name!r})"
    )


def _has_words(index: int, profiler: ColumnProfiler) -> bool:
    return any(map(is_word, profiler.get_sample_values(index)))
