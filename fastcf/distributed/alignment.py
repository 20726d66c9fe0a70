"""Converts the shards to shared item and tag codes, and builds the client's view of the data."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.data.encoded_tables import EncodedTables
from fastcf.data.events import Events
from fastcf.data.ids import IdColumn, is_text
from fastcf.data.rating_statistics import compute_rating_statistics
from fastcf.data.sentinels import validate_no_rating_sentinels
from fastcf.data.taggings import Taggings
from fastcf.data.validation import build_disjoint_error, check_disjoint_items, validate_id_formats
from fastcf.data.vocabulary import Vocabulary
from fastcf.distributed.partitions import PartitionedData, ShardSummary
from fastcf.distributed.shards import ShardFuture, gather_from_shards, submit_to_shard
from fastcf.distributed.state import ClusterState
from fastcf.io.schema.options import TableOptions
from fastcf.kernels.arrays.columns import take_values
from fastcf.kernels.runtime.layout import Ints
from fastcf.scoring.item_statistics import ItemCounts, ItemStatistics
from fastcf.scoring.recent_popularity import TimedPairs, extract_latest_pairs, fit_recent_window


class AlignedData(NamedTuple):
    data: Dataset  # all ids and the item-tag counts, but no events and no taggings
    cluster_state: ClusterState
    shards: list[ShardFuture]  # data sets with the item and tag codes of `data`


class _ShardCounts(NamedTuple):
    user_count: int
    positives: Ints  # (item_count,)
    ratings: Ints  # (item_count,)
    latest_pairs: TimedPairs | None


def align_shards(
    client: Any,
    partitioned: PartitionedData,
    scale: tuple[float, float] | None,
    threshold: float | None,
    options: TableOptions,
) -> AlignedData:
    """Merge the shards' vocabularies and statistics. User codes follow the order of the shards.

    Args:
        client: a Dask client.
        partitioned: the shards.
        scale: the declared rating scale, or None to infer it.
        threshold: the model's parameter, for the counts of positives.
        options: those with which the tables were read.
    """
    summaries = partitioned.summaries
    item_columns = [IdColumn(summary.item_ids) for summary in summaries]
    items, item_maps = Vocabulary.factorize_columns("item", item_columns)
    tag_columns = [IdColumn(summary.tag_ids) for summary in summaries]
    tags, tag_maps = Vocabulary.factorize_columns("tag", tag_columns)
    user_ids = [summary.user_ids for summary in summaries if len(summary.user_ids)]
    users = Vocabulary("user", np.concatenate(user_ids) if user_ids else np.empty(0, np.int64))

    rating_sample = partitioned.rating_sample
    if scale is None and not options.has_literal_ratings:
        validate_no_rating_sentinels(rating_sample)
    rating_scale = None
    rating_statistics = None
    if len(rating_sample):
        rating_scale, rating_statistics = compute_rating_statistics(rating_sample, scale)

    shape = len(items), len(tags)
    item_tag_counts = sparse.csr_array(shape, dtype=np.float32)
    item_names: dict[Any, str] = {}
    for summary, item_map, tag_map in zip(summaries, item_maps, tag_maps, strict=True):
        entries = summary.item_tag_counts.tocoo()
        coordinates = item_map[entries.row], tag_map[entries.col]
        item_tag_counts += sparse.csr_array((entries.data, coordinates), shape)
        item_names.update(summary.item_names)
    _validate_item_tags(summaries, items, item_maps, item_tag_counts)

    shared_fields = {
        "items": items,
        "tags": tags,
        "scale": rating_scale,
        "rating_statistics": rating_statistics,
    }
    remap_shard = functools.partial(_remap_shard, shared_fields=shared_fields)
    shards = [
        submit_to_shard(client, shard, remap_shard, item_map, tag_map)
        for shard, item_map, tag_map in zip(partitioned.shards, item_maps, tag_maps, strict=True)
    ]
    tables = EncodedTables(
        users=users,
        items=items,
        tags=tags,
        events=Events.create_empty((len(users), len(items))),
        taggings=Taggings.create_empty(),
        anonymous_tag_counts=item_tag_counts,
        scale=rating_scale,
        rating_statistics=rating_statistics,
        item_names=item_names,
        skipped_row_count=sum(summary.skipped_row_count for summary in summaries),
        time_unit=partitioned.time_unit,
    )
    item_counts = _merge_counts(gather_from_shards(client, shards, _count_items, threshold))
    cluster_state = ClusterState(np.ones(len(users), bool), item_counts)
    return AlignedData(Dataset(contents=tables), cluster_state, shards)


def _validate_item_tags(
    summaries: list[ShardSummary],
    items: Vocabulary,
    item_maps: list[Ints],
    item_tag_counts: sparse.csr_array,
) -> None:
    """Raise InputError unless the table `item_tags` joins the events.

    Args:
        summaries: one per shard.
        items: the shared vocabulary.
        item_maps: per shard, the shared code of each of its items.
        item_tag_counts: (item_count, tag_count), including the tags that users gave.
    """
    has_events = np.zeros(len(items), bool)
    has_item_tags = np.zeros(len(items), bool)
    for summary, item_map in zip(summaries, item_maps, strict=True):
        has_events[item_map[summary.has_events]] = True
        has_item_tags[item_map[summary.has_item_tags]] = True
    if is_text(items.values):
        masks_by_table = {"the event table": has_events, "item_tags": has_item_tags}
        validate_id_formats("item", items.values, masks_by_table)
    user_tags = item_tag_counts[has_events].indices
    if check_disjoint_items(items.values, has_events, has_item_tags, item_tag_counts, user_tags):
        raise build_disjoint_error(items.values[has_events], items.values[has_item_tags])


def _remap_shard(
    data: Dataset, item_map: Ints, tag_map: Ints, shared_fields: dict[str, Any]
) -> Dataset:
    """Return a shard with the shared codes. The maps are monotonic, so its rows stay sorted."""
    item_count = len(shared_fields["items"])
    tag_count = len(shared_fields["tags"])
    user_map = np.arange(len(data.users), dtype=np.int32)
    event_items = take_values(item_map, data.events.item)
    return data.replace(
        **shared_fields,
        events=replace(data.events, item=event_items, item_count=item_count),
        taggings=data.taggings.remap_codes(user_map, item_map, tag_map),
        anonymous_tag_counts=sparse.csr_array((item_count, tag_count), dtype=np.float32),
    )


def _count_items(data: Dataset, threshold: float | None) -> _ShardCounts:
    threshold = data.resolve_threshold(threshold)
    statistics = ItemStatistics(data, threshold)
    latest_pairs = extract_latest_pairs(data, threshold)
    return _ShardCounts(
        len(data.users), statistics.positive_counts, statistics.rating_counts, latest_pairs
    )


def _merge_counts(shard_counts: list[_ShardCounts]) -> ItemCounts:
    """Sum the shards' counts, and fit the recent window on all their latest pairs."""
    positives = np.sum([counts.positives for counts in shard_counts], axis=0)
    ratings = np.sum([counts.ratings for counts in shard_counts], axis=0)
    shard_pairs = []
    user_offset = 0
    for counts in shard_counts:
        pairs = counts.latest_pairs
        if pairs:
            shard_pairs.append(replace(pairs, users=pairs.users + np.int32(user_offset)))
        user_offset += counts.user_count
    window = None
    if shard_pairs:
        window = fit_recent_window(TimedPairs.from_partitions(shard_pairs), positives)
    return ItemCounts(positives, ratings, window)
