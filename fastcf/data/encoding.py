"""Encodes the ids of parsed tables, and joins the tables into the contents of a Dataset."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from fastcf.data.encoded_tables import EncodedTables
from fastcf.data.events import Events
from fastcf.data.ids import IdColumn, is_text
from fastcf.data.rating_statistics import Scale, compute_rating_statistics, sample_ratings
from fastcf.data.sentinels import validate_no_id_sentinels, validate_no_rating_sentinels
from fastcf.data.tag_names import normalize_tag
from fastcf.data.taggings import Taggings
from fastcf.data.times import Timestamps, align_time_units
from fastcf.data.validation import check_disjoint_items, validate_id_formats
from fastcf.data.vocabulary import CANONICAL_INTEGER_PATTERN, Vocabulary
from fastcf.io.schema.roles import RoleAssignment
from fastcf.io.schema.table import ParsedTable
from fastcf.kernels.arrays.columns import count_values
from fastcf.kernels.runtime.layout import Ints, Mask
from fastcf.linalg.csr import build_count_matrix
from fastcf.utils.errors import InputError
from fastcf.utils.limits import MAX_IDS

ParsedTables: TypeAlias = dict[str, ParsedTable]  # by table name
TableCodes: TypeAlias = dict[str, Ints]  # by table name, the (row_count,) codes of one id column


def encode_tables(
    tables: ParsedTables, scale: Scale | None, is_shard: bool = False
) -> EncodedTables:
    """Encode and join tables.

    Args:
        tables: by their names in `DATA_TABLES` and in its order. At least one must have rows.
        scale: the lowest and the highest possible rating, or None.
        is_shard: whether these are only some users' rows. The caller then validates the ratings
            and the ids of the item tags, which requires all the rows.
    """
    skipped_row_count = sum(table.skipped_row_count for table in tables.values())
    tables = _align_times({name: table for name, table in tables.items() if len(table)})
    users, user_codes = _encode_columns("user", _get_id_columns("user", tables))
    items, item_codes = _encode_columns("item", _get_id_columns("item", tables))
    tags, tag_codes = _encode_tags(_get_id_columns("tag", tables))
    _validate_ids(users, user_codes, tables)
    _validate_ids(items, item_codes, tables)

    events = _build_events(tables, user_codes, item_codes, (len(users), len(items)))
    role_columns, ignored_columns = _describe_columns(tables)
    contents = EncodedTables(
        users,
        items,
        tags,
        events,
        _build_taggings(tables, user_codes, item_codes, tag_codes),
        _count_anonymous_tags(tables, item_codes, tag_codes, (len(items), len(tags))),
        item_names=_extract_item_names(tables, items, item_codes),
        role_columns=role_columns,
        ignored_columns=ignored_columns,
        skipped_row_count=skipped_row_count,
        time_unit=next((table.time_unit for table in tables.values() if table.time_unit), 0),
        has_synthetic_times=any(table.has_synthetic_times for table in tables.values()),
        untimed_tables=_find_untimed_tables(tables, events),
    )
    if "item_tags" in tables and len(events) and not is_shard:
        is_disjoint = check_disjoint_items(
            items.values,
            _mark_used_codes(events.item, items),
            _mark_used_codes(item_codes["item_tags"], items),
            contents.anonymous_tag_counts,
            contents.taggings.tag,
        )
        contents = replace(contents, has_disjoint_item_tags=is_disjoint)
    if events.rating is None:
        return contents
    sample = sample_ratings(events.pairs.data)
    if scale is None and not is_shard and not tables["ratings"].has_literal_ratings:
        validate_no_rating_sentinels(sample)
    scale, statistics = compute_rating_statistics(sample, scale)
    return replace(contents, scale=scale, rating_statistics=statistics)


def _align_times(tables: ParsedTables) -> ParsedTables:
    """Return `tables` with their relative times in one unit."""
    time_columns = {
        name: Timestamps(table.time, table.time_unit)
        for name, table in tables.items()
        if table.time is not None
    }
    if len(time_columns) < 2:
        return tables
    aligned_tables = {
        name: replace(tables[name], time=column.values, time_unit=column.unit)
        for name, column in align_time_units(time_columns).items()
    }
    return tables | aligned_tables


def _get_id_columns(role: str, tables: ParsedTables) -> dict[str, IdColumn]:
    return {name: table.ids[role] for name, table in tables.items() if role in table.ids}


def _encode_columns(
    entity_type: str, columns: dict[str, IdColumn]
) -> tuple[Vocabulary, TableCodes]:
    vocabulary, codes = Vocabulary.factorize_columns(entity_type, list(columns.values()))
    if len(vocabulary) > MAX_IDS:
        raise InputError(
            f"{len(vocabulary):,} distinct {entity_type}s exceed the limit of {MAX_IDS:,}"
        )
    return vocabulary, dict(zip(columns, codes, strict=True))


def _encode_tags(columns: dict[str, IdColumn]) -> tuple[Vocabulary, TableCodes]:
    """Normalize and encode tags. A blank tag, which only marks its pair as seen, gets the code -1."""
    nonblank_columns = {}
    nonblank_masks = {}
    for name, column in columns.items():
        values = column.values
        if is_text(values):
            values = np.array([normalize_tag(tag) for tag in values], object)
            nonblank_masks[name] = values != ""
            values = values[nonblank_masks[name]]
            if column.has_inferred_type and all(map(CANONICAL_INTEGER_PATTERN.fullmatch, values)):
                values = values.astype(np.int64)
        if len(values):
            nonblank_columns[name] = IdColumn(values)
    tags, value_codes = _encode_columns("tag", nonblank_columns)
    for name, nonblank_mask in nonblank_masks.items():
        codes = np.full(len(nonblank_mask), -1, np.int32)
        if name in value_codes:
            codes[nonblank_mask] = value_codes[name]
        value_codes[name] = codes
    return tags, {name: column.decode_values(value_codes[name]) for name, column in columns.items()}


def _validate_ids(vocabulary: Vocabulary, codes: TableCodes, tables: ParsedTables) -> None:
    """Raise `InputError` if user or item ids are placeholders, or are formatted inconsistently."""
    undeclared_codes = {
        name: table_codes
        for name, table_codes in codes.items()
        if vocabulary.entity_type not in tables[name].declared_roles
    }
    validate_no_id_sentinels(vocabulary, undeclared_codes)
    if len(codes) > 1 and is_text(vocabulary.values):
        usage_masks = {name: _mark_used_codes(codes[name], vocabulary) for name in codes}
        validate_id_formats(vocabulary.entity_type, vocabulary.values, usage_masks)


def _mark_used_codes(codes: Ints, vocabulary: Vocabulary) -> Mask:
    return count_values(codes, len(vocabulary)) > 0


def _build_events(
    tables: ParsedTables, user_codes: TableCodes, item_codes: TableCodes, shape: tuple[int, int]
) -> Events:
    """Merge the events of all user tables. The codes of ratings and interactions are overwritten."""
    events = None
    for name in ("ratings", "interactions", "tags"):
        if name not in tables:
            continue
        build_table_events = _build_posts if name == "tags" else _build_feedback_events
        table_events = build_table_events(tables[name], user_codes[name], item_codes[name], shape)
        events = table_events if events is None else events.merge_events(table_events)
    return Events.create_empty(shape) if events is None else events


def _build_feedback_events(
    table: ParsedTable, users: Ints, items: Ints, shape: tuple[int, int]
) -> Events:
    """Return the events of ratings or interactions, overwriting the codes `users` and `items`."""
    events = Events.from_rows(
        users, items, shape, table.rating, table.weight, table.time, overwrite_input=True
    )
    if events.rating is None or not events.has_repeats or not table.has_additive_duplicates:
        return events
    rating_sums = events.sum_per_pair(np.nan_to_num(events.rating))
    rating_sums[np.isnan(events.pairs.data)] = np.nan
    return replace(events.deduplicate_pairs(), rating=rating_sums)


def _build_posts(table: ParsedTable, users: Ints, items: Ints, shape: tuple[int, int]) -> Events:
    """Return one event for each tagged pair, at the time of its first tag."""
    posts = Events.from_rows(users, items, shape, time=table.time).select_first_events()
    return replace(posts, is_post=np.ones(len(posts), bool))


def _build_taggings(
    tables: ParsedTables, user_codes: TableCodes, item_codes: TableCodes, tag_codes: TableCodes
) -> Taggings:
    table = tables.get("tags")
    if table is None:
        return Taggings.create_empty()
    return Taggings.from_rows(
        user_codes["tags"], item_codes["tags"], tag_codes["tags"], table.time, table.weight
    )


def _count_anonymous_tags(
    tables: ParsedTables, item_codes: TableCodes, tag_codes: TableCodes, shape: tuple[int, int]
) -> sparse.csr_array:
    """Return the items x tags counts of `item_tags`, without blank tags and weights of 0 or less."""
    table = tables.get("item_tags")
    if table is None:
        return sparse.csr_array(shape, dtype=np.float32)
    items = item_codes["item_tags"]
    tags = tag_codes["item_tags"]
    keep_mask = tags >= 0
    weights = None
    if table.weight is not None:
        keep_mask &= table.weight > 0
        weights = table.weight[keep_mask]
    return build_count_matrix(items[keep_mask], tags[keep_mask], shape, weights)


def _extract_item_names(
    tables: ParsedTables, items: Vocabulary, item_codes: TableCodes
) -> dict[Any, str]:
    """Return the first non-blank name of each item in `item_tags`, by item id."""
    table = tables.get("item_tags")
    if table is None or "name" not in table.ids:
        return {}
    names = table.ids["name"]
    codes = item_codes["item_tags"]
    named_rows = np.flatnonzero(names.decode_values((names.values != "").astype(np.int32)))
    named_codes, first_indices = np.unique(codes[named_rows], return_index=True)
    first_names = names.select_rows(named_rows[first_indices]).row_values
    return dict(zip(items.values[named_codes].tolist(), first_names, strict=True))


def _describe_columns(tables: ParsedTables) -> tuple[dict[str, str], list[str]]:
    """Return `EncodedTables.role_columns` and `EncodedTables.ignored_columns`."""
    role_columns = {}
    ignored_columns = []
    for name, table in tables.items():
        if not table.roles:
            continue
        roles = _remove_empty_roles(table.roles, table)
        for role, label in roles.labels_by_role.items():
            role_columns[f"{name}.{role}"] = label
        ignored_columns += [f"{name}.{label}" for label in roles.ignored_labels]
    return role_columns, ignored_columns


def _remove_empty_roles(roles: RoleAssignment, table: ParsedTable) -> RoleAssignment:
    """Return `roles` without those whose columns in `table` contain no value."""
    empty_roles = {role for role in ("rating", "weight", "time") if getattr(table, role) is None}
    for role in ("tag", "name"):
        if role in table.ids and _is_blank(table.ids[role]):
            empty_roles.add(role)
    indices = {role: index for role, index in roles.indices.items() if role not in empty_roles}
    return roles._replace(indices=indices)


def _is_blank(column: IdColumn) -> bool:
    return is_text(column.values) and not any(column.values)


def _find_untimed_tables(tables: ParsedTables, events: Events) -> list[str]:
    """Return the names of the tables that add positives to timed `events` but have no times."""
    if events.time is None:
        return []
    names = []
    for name, table in tables.items():
        if name == "item_tags" or table.time is not None:
            continue
        if name == "tags":
            adds_positives = events.is_post is not None and bool(events.is_post.any())
        else:
            adds_positives = table.weight is None or table.weight.max() > 0
        if adds_positives:
            names.append(name)
    return names
