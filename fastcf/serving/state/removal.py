"""Removes users and items from a model's data.

A scorer's arrays are indexed by code, so every code stays. A tombstone replaces the id of a removed
user, and of a tag that nobody else used. A removed item keeps its rows in other users' histories.
"""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import Any

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.ids import is_text
from fastcf.data.pruning import filter_rows, restrict_ids
from fastcf.data.vocabulary import BaseVocabulary, Vocabulary
from fastcf.kernels.runtime.layout import Array, Ints, Mask
from fastcf.linalg.csr import count_column_entries
from fastcf.scoring.query import VocabularySizes
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_codes, validate_type

TOMBSTONE_PREFIX = "\0"  # of a text id; the code follows it
TOMBSTONE_OFFSET = np.iinfo(np.int64).min  # of an integer id; the code is added to it


class RemovedIds(Record, stored_as="removed_ids"):
    """Everything that `Model.without` has removed since the fit."""

    users: Ints  # the sorted fitted codes whose ids are tombstones
    tags: Ints  # the sorted fitted codes whose ids are tombstones
    items: Vocabulary  # ids, since folded-in items have no stable code
    # The sorted codes of the items that only removed users had in the fit. The scorer's parameters
    # of such an item describe those users' histories, so no query may use them.
    orphan_items: Ints = field(default_factory=lambda: np.empty(0, np.int32))

    def validate_shapes(self, sizes: VocabularySizes) -> None:
        """Raise ValueError unless every code is within `sizes`."""
        validate_codes("removed.users", self.users, (None,), sizes.users)
        validate_codes("removed.tags", self.tags, (None,), sizes.tags)
        validate_codes("removed.orphan_items", self.orphan_items, (None,), sizes.items)
        validate_type("removed.items", self.items, Vocabulary)
        self.items.validate_fields()

    def compute_item_mask(self, items: BaseVocabulary) -> Mask:
        """Return the (len(items),) mask of the removed items."""
        return _compute_id_mask(items, self.items.values)

    def filter_dataset(self, data: Dataset) -> Dataset:
        """Return `data` without the removed ids and their rows. The codes change."""
        user_mask = ~np.isin(np.arange(len(data.users)), self.users)
        item_mask = ~self.compute_item_mask(data.items)
        tag_mask = ~np.isin(np.arange(len(data.tags)), self.tags)
        tables = restrict_ids(data.contents, user_mask, item_mask, tag_mask)
        item_names = _remove_names(data.item_names, self.items.values)
        return Dataset(contents=replace(tables, item_names=item_names))


def find_exclusive_tags(data: Dataset, users: Ints) -> Array:
    """Return the ids of the tags that have no row except those of the codes `users`.

    That includes tags with no row at all, as after a split, since `users` may be their authors.
    """
    if not len(users):
        return data.tag_ids[:0]
    is_used_by_others = count_column_entries(data.anonymous_tag_counts) > 0
    is_other_user = ~np.isin(data.taggings.user, users)
    is_used_by_others[data.taggings.tag[is_other_user]] = True
    return data.tag_ids[~is_used_by_others]


def remove_from_training_data(
    data: Dataset, user_ids: Array, item_ids: Array, tag_ids: Array, previous: RemovedIds | None
) -> tuple[Dataset, RemovedIds]:
    """Delete the rows of `user_ids` and `tag_ids`, and replace those ids by tombstones.

    Returns:
        The data, with unchanged codes; and these ids together with the `previous` ones. The caller
        sets `orphan_items`.
    """
    user_mask = _compute_id_mask(data.users, user_ids)
    tag_mask = _compute_id_mask(data.tags, tag_ids)
    all_items = np.ones(len(data.items), bool)
    tables = replace(
        filter_rows(data.contents, ~user_mask, all_items, ~tag_mask),
        users=_replace_by_tombstones(data.users, user_mask),
        tags=_replace_by_tombstones(data.tags, tag_mask),
        tag_names=_remove_names(data.tag_names, tag_ids),
    )
    if previous:
        user_mask[previous.users] = True
        tag_mask[previous.tags] = True
        item_ids = np.append(previous.items.values, item_ids)
    removed = RemovedIds(
        users=np.flatnonzero(user_mask).astype(np.int32),
        tags=np.flatnonzero(tag_mask).astype(np.int32),
        items=Vocabulary("item", np.unique(item_ids)),
    )
    return Dataset(contents=tables), removed


def remove_from_delta(delta: Dataset, user_ids: Array, tag_ids: Array) -> Dataset:
    """Return the folded-in rows `delta` without `user_ids`, `tag_ids` and their rows."""
    user_mask = _compute_id_mask(delta.users, user_ids)
    tag_mask = _compute_id_mask(delta.tags, tag_ids)
    all_items = np.ones(len(delta.items), bool)
    tables = restrict_ids(delta.contents, ~user_mask, all_items, ~tag_mask)
    return Dataset(contents=replace(tables, tag_names=_remove_names(delta.tag_names, tag_ids)))


def _compute_id_mask(vocabulary: BaseVocabulary, ids: Array) -> Mask:
    """Return the (len(vocabulary),) mask of `ids`. Unknown ones are ignored."""
    codes = vocabulary.get_codes(ids)
    mask = np.zeros(len(vocabulary), bool)
    mask[codes[codes >= 0]] = True
    return mask


def _replace_by_tombstones(vocabulary: Vocabulary, mask: Mask) -> Vocabulary:
    ids = vocabulary.values.copy()
    codes = np.flatnonzero(mask)
    if is_text(ids):
        ids[codes] = [f"{TOMBSTONE_PREFIX}{code}" for code in codes]
    else:
        ids[codes] = TOMBSTONE_OFFSET + codes
    return Vocabulary(vocabulary.entity_type, ids)


def _remove_names(names: Mapping[Any, str], ids: Array) -> dict[Any, str]:
    removed_ids = set(ids.tolist())
    return {entity_id: name for entity_id, name in names.items() if entity_id not in removed_ids}
