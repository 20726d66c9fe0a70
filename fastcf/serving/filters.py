"""Converts a request's `candidates`, `exclude` and `tags` to sorted item codes per batch index.

An *owner* is the id that a result list belongs to: a user, or the query item of `similar_items`.
"""

import itertools
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from fastcf.data.ids import IdColumn, parse_id_column
from fastcf.data.vocabulary import BaseVocabulary, Vocabulary
from fastcf.io.schema.extraction import get_column_labels, is_frame, load_frame
from fastcf.io.schema.frames import parse_table
from fastcf.io.schema.role_names import get_role_ranks
from fastcf.io.schema.table import ParsedTable
from fastcf.kernels.arrays.sparse import convert_coo_to_csr
from fastcf.kernels.ranking.selection import NO_ITEM_LISTS, ItemLists
from fastcf.kernels.runtime.layout import Array, Ints
from fastcf.serving.arguments import extract_ids
from fastcf.utils.errors import InputError

MAX_COLUMN_COUNT = 50  # keys of a mapping that are checked for a column name
FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx")


class _FilterEntries(NamedTuple):
    """A per-owner filter, as the coordinates of a sparse matrix with a row per list of items."""

    owner_rows: Ints  # (batch_size,) each owner's row, or -1 if the filter omits the owner
    rows: Ints  # (entry_count,)
    items: Ints  # (entry_count,) codes, with -1 for an unknown item


def parse_filters(
    candidates: Any,
    exclude: Any,
    tagged_items: Ints | None,
    owner_ids: Array,
    owners: BaseVocabulary,
    items: BaseVocabulary,
) -> tuple[ItemLists, ItemLists]:
    """Return the excluded items and the allowed items, by batch index.

    Args:
        candidates, exclude: each None, item ids, a mapping from owner to item ids, or a table of
            (owner, item) rows. An owner that a mapping or a table omits is not filtered by it.
        tagged_items: the sorted codes to which all lists are restricted, or None.
        owner_ids: (batch_size,) the owner of each list.
        owners, items: the vocabularies of the owners and of the items.
    """
    allowed_items = NO_ITEM_LISTS
    excluded_items = NO_ITEM_LISTS
    if candidates is not None:
        allowed_items = _parse_filter(candidates, "candidates", owner_ids, owners, items)
    if tagged_items is not None:
        allowed_items = intersect_item_lists(allowed_items, tagged_items, len(owner_ids))
    if exclude is not None:
        excluded_items = _parse_filter(exclude, "exclude", owner_ids, owners, items)
    return excluded_items, allowed_items


def build_shared_lists(items: Ints, batch_size: int) -> ItemLists:
    """Return lists in which every batch index has the sorted codes `items`."""
    starts = np.zeros(batch_size, np.int32)
    stops = np.full(batch_size, len(items), np.int32)
    return ItemLists(starts, stops, items)


def intersect_item_lists(allowed_items: ItemLists, items: Ints, batch_size: int) -> ItemLists:
    """Restrict `allowed_items`, where NO_ITEM_LISTS allows everything, to the sorted `items`."""
    if allowed_items is NO_ITEM_LISTS:
        return build_shared_lists(items, batch_size)
    starts, stops, entries = allowed_items
    keep_mask = np.isin(entries, items)
    new_offsets = np.append(0, keep_mask.cumsum()).astype(np.int32)
    return ItemLists(new_offsets[starts], new_offsets[stops], entries[keep_mask])


def _parse_filter(
    value: Any,
    parameter: Literal["candidates", "exclude"],
    owner_ids: Array,
    owners: BaseVocabulary,
    items: BaseVocabulary,
) -> ItemLists:
    if isinstance(value, Mapping) and not _has_column_keys(value, owners):
        entries = _encode_mapping(value, parameter, owner_ids, owners, items)
    else:
        if is_frame(value):
            value = load_frame(value)
        table = _parse_pair_table(value, parameter)
        if table is None:
            return build_shared_lists(_encode_shared_items(value, parameter, items), len(owner_ids))
        entries = _encode_pair_table(table, owner_ids, owners, items)
    return _build_item_lists(entries, len(items), omitted_get_all=parameter == "candidates")


def _build_item_lists(entries: _FilterEntries, item_count: int, omitted_get_all: bool) -> ItemLists:
    """Return each owner's items. An omitted owner gets none, or all if `omitted_get_all`."""
    row_count = int(max(entries.owner_rows.max(initial=0), entries.rows.max(initial=0))) + 1
    is_known = entries.items >= 0
    known_items = entries.items[is_known]
    indptr, items, _ = convert_coo_to_csr(
        entries.rows[is_known], known_items, known_items, (row_count, item_count)
    )
    starts = indptr[entries.owner_rows]
    stops = indptr[entries.owner_rows + 1]
    is_omitted = entries.owner_rows < 0
    starts[is_omitted] = len(items)
    stops[is_omitted] = len(items)
    if omitted_get_all and is_omitted.any():
        stops[is_omitted] += item_count
        items = np.append(items, np.arange(item_count, dtype=np.int32))
    return ItemLists(starts, stops, items)


def _has_column_keys(mapping: Mapping[Any, Any], owners: BaseVocabulary) -> bool:
    """Return whether `mapping` is a dict of columns: a key names an item column, and no owner."""
    keys = itertools.islice(mapping, MAX_COLUMN_COUNT)
    names = [key for key in keys if isinstance(key, str) and "item" in get_role_ranks(key)]
    if not names:
        return False
    codes = owners.encode_ids(IdColumn(np.array(names, object), has_inferred_type=True))
    # A single letter, such as "i", is more likely an unknown user.
    return any(code < 0 and len(name) > 1 for code, name in zip(codes, names, strict=True))


def _parse_pair_table(value: Any, parameter: str) -> ParsedTable | None:
    """Return the (owner, item) rows of a table with several columns, or None for any other value."""
    if isinstance(value, ParsedTable):
        return value
    if not (isinstance(value, Mapping) or is_frame(value)):
        return None
    names = list(map(str, get_column_labels(value)))
    if len(names) == 1:
        return None
    item_names = [name for name in names if "item" in get_role_ranks(name)]
    if item_names and not any("user" in get_role_ranks(name) for name in names):
        raise InputError(
            f"{parameter} has the columns {names[:20]}, of which none is named as a user's. To filter "
            f"every list, pass table[{item_names[0]!r}]; for (user, item) rows, name a column 'user'"
        )
    return parse_table("pairs", value)


def _encode_shared_items(value: Any, parameter: str, items: BaseVocabulary) -> Ints:
    """Return the sorted codes of the known items in `value`."""
    codes = items.encode_ids(extract_ids(value, "item", parameter))
    if isinstance(value, str) and codes[0] < 0 and value.lower().endswith(FILE_SUFFIXES):
        raise InputError(
            f"{parameter} must be item ids, got the file name {value!r}; read it first"
        )
    return np.unique(codes[codes >= 0])


def _encode_mapping(
    mapping: Mapping[Any, Any],
    parameter: str,
    owner_ids: Array,
    owners: BaseVocabulary,
    items: BaseVocabulary,
) -> _FilterEntries:
    """Return the entries of a mapping from owner to item ids, with a row per batch index."""
    owners.encode_ids(list(mapping))  # raises InputError for keys of the wrong type
    owner_rows = np.arange(len(owner_ids), dtype=np.int32)
    lengths = np.zeros(len(owner_ids), np.intp)
    item_ids: list[Any] = []
    for batch_index, owner_id in enumerate(owner_ids.tolist()):
        value = mapping.get(owner_id)
        if value is None:
            owner_rows[batch_index] = -1
            continue
        if isinstance(value, str) or not np.iterable(value):
            raise InputError(f"{parameter}[{owner_id!r}] must be a list of items, got {value!r}")
        ids = extract_ids(value, "item", parameter)
        ids = ids.tolist() if isinstance(ids, np.ndarray) else list(ids)
        lengths[batch_index] = len(ids)
        item_ids += ids
    return _FilterEntries(owner_rows, owner_rows.repeat(lengths), items.encode_ids(item_ids))


def _encode_pair_table(
    table: ParsedTable, owner_ids: Array, owners: BaseVocabulary, items: BaseVocabulary
) -> _FilterEntries:
    """Return the entries of a table. Owners match by id, so unknown ones are filtered too."""
    owner_column = table.ids["user"]
    first_owner = owner_column._replace(values=owner_column.values[:1], dictionary_indices=None)
    owners.encode_ids(first_owner)  # raises InputError for ids of the wrong type
    table_owners, (rows,) = Vocabulary.factorize_columns("user", [owner_column])
    batch_owners = parse_id_column(owner_ids, "users")._replace(has_inferred_type=True)
    owner_rows = table_owners.encode_ids(batch_owners)
    return _FilterEntries(owner_rows, rows, items.encode_ids(table.ids["item"]))
