"""Removes ids, rows and columns from encoded tables."""

from dataclasses import replace

import numpy as np

from fastcf.data.encoded_tables import EncodedTables
from fastcf.data.events import Events
from fastcf.data.vocabulary import Vocabulary
from fastcf.kernels.runtime.layout import Ints, Mask


def compute_core_mask(events: Events, min_user_count: int, min_item_count: int) -> Mask:
    """Return the (pair_count,) mask of the k-core: the pairs of users and items with enough pairs.

    Only the pairs in `events.informative_mask` count toward the two minimums.
    """
    pairs = events.deduplicate_pairs()
    user_count, item_count = pairs.shape
    pair_users = pairs.user
    is_counted = events.informative_mask
    core_users = pair_users[is_counted]
    core_items = pairs.item[is_counted]
    while True:
        user_mask = np.bincount(core_users, minlength=user_count) >= min_user_count
        item_mask = np.bincount(core_items, minlength=item_count) >= min_item_count
        keep_mask = user_mask[core_users] & item_mask[core_items]
        if keep_mask.all():
            return user_mask[pair_users] & item_mask[pairs.item]
        core_users = core_users[keep_mask]
        core_items = core_items[keep_mask]


def filter_rows(
    tables: EncodedTables, user_mask: Mask, item_mask: Mask, tag_mask: Mask
) -> EncodedTables:
    """Keep the events and taggings whose ids are all in the masks. The vocabularies are unchanged.

    Args:
        tables: the tables to filter.
        user_mask, item_mask, tag_mask: (user_count,), (item_count,) and (tag_count,).
    """
    events = tables.events
    taggings = tables.taggings
    event_mask = user_mask.repeat(np.diff(events.indptr)) & item_mask[events.item]
    tagging_mask = user_mask[taggings.user] & item_mask[taggings.item] & tag_mask[taggings.tag]
    return replace(
        tables, events=events.select_rows(event_mask), taggings=taggings.select_rows(tagging_mask)
    )


def restrict_ids(
    tables: EncodedTables, user_mask: Mask, item_mask: Mask, tag_mask: Mask
) -> EncodedTables:
    """As `filter_rows`, but also remove the other ids from the vocabularies and renumber the codes."""
    tables = filter_rows(tables, user_mask, item_mask, tag_mask)
    item_map = _build_code_map(item_mask)
    events = replace(
        tables.events,
        indptr=tables.events.indptr[np.append(user_mask, True)],
        item=item_map[tables.events.item],
        item_count=int(item_mask.sum()),
    )
    taggings = tables.taggings.remap_codes(
        _build_code_map(user_mask), item_map, _build_code_map(tag_mask)
    )
    return replace(
        tables,
        users=Vocabulary("user", tables.users.values[user_mask]),
        items=Vocabulary("item", tables.items.values[item_mask]),
        tags=Vocabulary("tag", tables.tags.values[tag_mask]),
        events=events,
        taggings=taggings,
        anonymous_tag_counts=tables.anonymous_tag_counts[item_mask][:, tag_mask],
    )


def remove_times(tables: EncodedTables) -> EncodedTables:
    """Return `tables` without the times of the events."""
    return replace(tables, events=replace(tables.events, time=None))


def _build_code_map(keep_mask: Mask) -> Ints:
    """Return the new code of each old code for which `keep_mask` is True."""
    return (keep_mask.cumsum() - 1).astype(np.int32)
