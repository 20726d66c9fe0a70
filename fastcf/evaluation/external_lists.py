"""Reads and encodes the top-N lists of another system."""

import itertools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.ids import IdColumn
from fastcf.evaluation.list_evaluation import TopNLists
from fastcf.io.reading import read_request_table
from fastcf.io.schema.extraction import is_frame
from fastcf.io.schema.frames import parse_table
from fastcf.io.schema.options import ColumnChoices, TableOptions
from fastcf.io.schema.role_names import get_role_ranks
from fastcf.io.schema.table import ParsedTable
from fastcf.kernels.arrays.columns import take_values
from fastcf.kernels.arrays.sparse import expand_indptr, sort_entries
from fastcf.kernels.runtime.layout import Ints
from fastcf.serving.results import Recommendations
from fastcf.utils.errors import InputError
from fastcf.utils.limits import MAX_IDS, check_memory

BYTES_PER_POSITION = 40  # the peak memory of an evaluation, per position of a list
MAX_INSPECTED_KEYS = 50  # of a mapping, to tell column names from user ids


def read_external_lists(
    lists: Any, columns: ColumnChoices, encoding: str | None = None
) -> ParsedTable:
    """Parse `lists`: one or more paths, a frame, `Recommendations`, or items by user."""
    options = TableOptions(columns, numbered_tables=("lists",))
    paths = lists if isinstance(lists, list) and lists else [lists]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        table = read_request_table(lists, "lists", options, encoding)
    elif isinstance(lists, Mapping) and not (columns or _has_column_name_keys(lists)):
        table = parse_table("lists", {"user": list(lists), "item": list(lists.values())})
    elif isinstance(lists, Recommendations):
        table = parse_table("lists", lists.to_dict())
    elif isinstance(lists, Mapping | tuple | ParsedTable) or is_frame(lists):
        table = parse_table("lists", lists, options)
    else:
        raise InputError(
            "model must be a fitted model, or lists as a frame, a file or a mapping from user to "
            f"items, got {type(lists).__name__}"
        )
    if not len(table):
        raise InputError("the lists have no rows")
    options.validate_options_used({"lists": table.roles.used_roles if table.roles else ()})
    return table


def _has_column_name_keys(lists: Mapping[Any, Any]) -> bool:
    roles: set[str] = set()
    for key in itertools.islice(lists, MAX_INSPECTED_KEYS):
        roles.update(get_role_ranks(str(key)))
    return "user" in roles and bool(roles & {"item", "score"})


def encode_external_lists(
    table: ParsedTable, test: Dataset, train: Dataset, users: Ints, max_length: int
) -> TopNLists:
    """Encode the first `max_length` positions of the lists of `users`, which are codes of `test`."""
    list_index_by_user = np.full(len(test.users) + 1, -1, np.int32)  # the last is for the code -1
    list_index_by_user[users] = np.arange(len(users))
    row_lists = list_index_by_user[test.users.encode_ids(_get_id_column(table, "user", test))]
    if (row_lists < 0).all():
        raise InputError(
            "the lists are for none of the test users; check that their user ids have the same "
            "format, and that their columns are not swapped"
        )
    rows, list_indices, positions = _sort_rows(table, row_lists, len(users))
    if table.position is not None:
        first_position = min(1, table.position.min())
        declared_positions = take_values(table.position, rows) - first_position
        positions = _insert_position_gaps(positions, declared_positions, list_indices, max_length)

    list_length = min(max_length, int(positions.max()) + 1)
    required_bytes = BYTES_PER_POSITION * len(users) * list_length
    check_memory(required_bytes, "scoring the lists", "lower the cutoff")
    keep_mask = positions < list_length
    rows = rows[keep_mask]
    train_codes = train.items.encode_ids(_get_id_column(table, "item", train).select_rows(rows))
    test_codes = test.items.encode_ids(_get_id_column(table, "item", test).select_rows(rows))
    if len(rows) and train_codes.max() < 0 and test_codes.max() < 0:
        raise InputError(
            "the lists contain none of the data's items; "
            "check that their item ids have the same format"
        )

    cells = list_indices[keep_mask], positions[keep_mask]
    train_items = np.full((len(users), list_length), -1, np.int32)
    train_items[cells] = np.where(train_codes < 0, len(train.items), train_codes)
    test_items = np.full_like(train_items, -1)
    test_items[cells] = test_codes
    return TopNLists(train_items, test_items)


def _get_id_column(table: ParsedTable, role: str, data: Dataset) -> IdColumn:
    """Return the ids of `role`. Their type counts as inferred if that of the ids of `data` is."""
    column = table.ids[role]
    has_inferred_type = column.has_inferred_type or data.contents.has_inferred_id_types
    return column._replace(has_inferred_type=has_inferred_type)


def _sort_rows(table: ParsedTable, row_lists: Ints, list_count: int) -> tuple[Ints, Ints, Ints]:
    """Sort the rows by list and then by position, else by descending score, else by row number.

    Args:
        row_lists: (table rows,) the index of each row's list, or -1 to drop the row.

    Returns:
        For each remaining row, in sorted order: its row number, its list and its rank in that list.
    """
    rows = np.flatnonzero(row_lists >= 0).astype(np.int32)
    (indptr, _, rows), _ = sort_entries(row_lists[rows], np.zeros_like(rows), rows, (list_count, 1))
    list_indices = expand_indptr(indptr)
    sort_keys = table.position
    if sort_keys is None and table.score is not None:
        sort_keys = -table.score
    if sort_keys is not None:
        sort_keys = take_values(sort_keys, rows)
        is_inversion = (sort_keys[1:] < sort_keys[:-1]) & (list_indices[1:] == list_indices[:-1])
        if is_inversion.any():
            rows = rows[np.lexsort((sort_keys, list_indices))]
    ranks = np.arange(len(rows), dtype=np.int32) - take_values(indptr, list_indices)
    return rows, list_indices, ranks


def _insert_position_gaps(
    ranks: Ints, declared_positions: Ints, list_indices: Ints, max_length: int
) -> Ints:
    """Shift `ranks` so that a gap in a list's `declared_positions` becomes an empty position.

    The arrays have shape (rows,) and are sorted by list and rank. Ranks and positions count from 0.
    """
    gaps = (declared_positions - ranks).clip(0, min(max_length, MAX_IDS)).astype(np.int64)
    if not gaps.any():
        return ranks
    # The offsets restart the running maximum at each list.
    offsets = list_indices * (gaps.max() + 1)
    return ranks + np.maximum.accumulate(gaps + offsets) - offsets
