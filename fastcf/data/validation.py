"""Checks that a data set's tables join, and that its default threshold is usable."""

import itertools
import re
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from fastcf.data.encoded_tables import EncodedTables
from fastcf.data.ids import is_text
from fastcf.data.rating_statistics import RatingStatistics, sample_ratings
from fastcf.kernels.runtime.layout import Array, Floats, Ints, Mask
from fastcf.utils.errors import InputError

# On a rating scale, at least as many ratings are above the middle as one of five levels would get.
MIN_POSITIVE_FRACTION = 0.2
MIN_RATING_COUNT = 20
# Disjoint item_tags of fewer items may describe the new items of a batch for `fold_in`.
MIN_CATALOG_SIZE = 50
# Leading zeros, and a fractional part of zeros as in "12.0".
ID_PADDING_PATTERN = re.compile(r"^0+(?=\d)|(?<=\d)\.0+$")


def validate_default_threshold(ratings: Floats, statistics: RatingStatistics | None) -> None:
    """Raise `InputError` if the default threshold makes few of the ratings above 0 positive.

    Such values are usually capped counts or event types. Ratings of 0 or less are not counted,
    because they are negative in both readings.

    Args:
        ratings: shape (pair_count,), with NaN for an unrated pair.
        statistics: the source of the default threshold. One from `scale=` is always accepted.
    """
    if statistics is None or statistics.has_declared_scale or statistics.threshold <= 0:
        return
    sample = sample_ratings(ratings)
    sample = sample[sample > 0]
    positive_count = np.count_nonzero(sample > statistics.threshold)
    if len(sample) < MIN_RATING_COUNT or positive_count + 1 >= MIN_POSITIVE_FRACTION * len(sample):
        return
    raise InputError(
        f"the ratings run from {statistics.low:g} to {statistics.high:g}, and the default threshold of "
        f"{statistics.threshold:g} makes only {positive_count / len(sample):.1%} of them positive. If "
        "they are counts or event types, pass the table as interactions= (--interactions), with "
        "columns={'weight': ...} for that column, or pass threshold=0 to the model. If they are "
        f"ratings, pass threshold={statistics.threshold:g} (--set threshold={statistics.threshold:g})"
    )


def validate_id_formats(entity_type: str, ids: Array, usage_masks: Mapping[str, Mask]) -> None:
    """Raise `InputError` if two tables write the same ids with different padding or letter case.

    Args:
        entity_type: "user" or "item".
        ids: shape (id_count,), the distinct text ids of all tables.
        usage_masks: by table name, a mask of shape (id_count,) of the ids in that table.
    """
    for first_name, second_name in itertools.combinations(usage_masks, 2):
        first_only_mask = usage_masks[first_name] & ~usage_masks[second_name]
        second_only_mask = usage_masks[second_name] & ~usage_masks[first_name]
        if not first_only_mask.any() or not second_only_mask.any():
            continue
        first_ids = {_normalize_id(value): value for value in ids[first_only_mask]}
        second_ids = {_normalize_id(value): value for value in ids[second_only_mask]}
        matches = first_ids.keys() & second_ids.keys()
        # A few matches occur by chance among case-sensitive hashes.
        if 2 * len(matches) >= min(len(first_ids), len(second_ids)):
            key = min(matches)
            raise InputError(
                f"the {entity_type} ids do not match: {first_name} has {first_ids[key]!r} where "
                f"{second_name} has {second_ids[key]!r}. Write them with the same zero padding, "
                "letter case and spacing in both tables"
            )


def _normalize_id(value: str) -> str:
    return ID_PADDING_PATTERN.sub("", value.strip().casefold())


def check_disjoint_items(
    ids: Array, has_events: Mask, has_item_tags: Mask, tag_counts: sparse.csr_array, user_tags: Ints
) -> bool:
    """Return whether the item tags describe several items, and share no item or tag with the events.

    It raises `InputError` immediately if those items cannot be the new items of a batch for `fold_in`:
    if they are about as many as the items with events, or if only one side's ids are numbers.

    Args:
        ids: shape (item_count,), the distinct item ids of all tables.
        has_events, has_item_tags: masks of shape (item_count,).
        tag_counts: shape (item_count, tag_count), of the item tags.
        user_tags: the codes of the tags that users gave to items with events.
    """
    event_item_count = np.count_nonzero(has_events)
    tagged_item_count = np.count_nonzero(has_item_tags)
    if not event_item_count or tagged_item_count < 2 or (has_events & has_item_tags).any():
        return False
    event_ids = ids[has_events]
    tagged_ids = ids[has_item_tags]
    is_catalog = tagged_item_count >= max(MIN_CATALOG_SIZE, event_item_count / 2)
    if is_catalog or (is_text(ids) and _has_different_id_type(event_ids, tagged_ids)):
        raise build_disjoint_error(event_ids, tagged_ids)
    return not np.isin(tag_counts[has_item_tags].indices, user_tags).any()


def _has_different_id_type(first_ids: Array, second_ids: Array) -> bool:
    """Return whether one array's text ids are all decimal numbers, and none of the other's is."""
    return set(map(str.isdecimal, first_ids)).isdisjoint(map(str.isdecimal, second_ids))


def validate_item_tag_overlap(contents: EncodedTables) -> None:
    """Raise `InputError` if `contents`, which a model is to be fitted on, has disjoint item tags."""
    if not contents.has_disjoint_item_tags:
        return
    ids = contents.items.values
    event_ids = ids[contents.events.item[:1]]
    tagged_items, _ = contents.anonymous_tag_counts.nonzero()
    tagged_ids = ids[tagged_items].tolist() or list(contents.item_names or ())
    if len(event_ids) and tagged_ids:
        raise build_disjoint_error(event_ids, np.array(tagged_ids[:1], object))


def build_disjoint_error(event_ids: Array, tagged_ids: Array) -> InputError:
    """Return the error for item tags with `tagged_ids`, none of which is among `event_ids`."""
    event_id = event_ids.item(0)
    tagged_id = tagged_ids.item(0)
    return InputError(
        f"item_tags shares no item with the events: it has ids such as {tagged_id!r}, and they have "
        f"ids such as {event_id!r}. Select the matching column with columns={{'item_tags.item': ...}}. "
        "If these are all new items, pass them to fold_in in a Dataset of their own"
    )
