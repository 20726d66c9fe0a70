"""Hash-partitions the rows of Dask frames by user, into one `Dataset` per Dask worker."""

import functools
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.data.encoding import encode_tables
from fastcf.data.ids import is_text, parse_id_column
from fastcf.data.rating_statistics import sample_ratings
from fastcf.distributed.shards import ShardFuture, gather_from_shards, get_worker_addresses
from fastcf.distributed.tables import DaskTable, open_tables
from fastcf.io.schema.frames import parse_table
from fastcf.io.schema.missing_values import Sentinels
from fastcf.io.schema.options import TableOptions
from fastcf.io.schema.role_names import DATA_TABLES, ID_ROLES
from fastcf.io.schema.table import ParsedTable
from fastcf.kernels.arrays.columns import count_values
from fastcf.kernels.runtime.layout import Array, Floats, Mask
from fastcf.utils.errors import InputError
from fastcf.utils.extras import import_optional


class ShardSummary(NamedTuple):
    """Everything about a shard that is sent to the client before the fit, in the shard's codes."""

    user_ids: Array
    item_ids: Array
    tag_ids: Array
    rating_sample: Floats
    item_tag_counts: sparse.csr_array  # (item_count, tag_count)
    item_names: Mapping[Any, str]
    has_events: Mask  # (item_count,)
    has_item_tags: Mask  # (item_count,) whether the table `item_tags` has a tag or a name for it
    skipped_row_count: int


class PartitionedData(NamedTuple):
    """The non-empty shards, each of which is a `Dataset` with vocabularies of its own."""

    shards: list[ShardFuture]
    summaries: list[ShardSummary]
    time_unit: int

    @property
    def rating_sample(self) -> Floats:
        return np.concatenate([summary.rating_sample for summary in self.summaries])


def partition_by_user(
    client: Any, sources: dict[str, Any], options: TableOptions
) -> PartitionedData:
    """Build a shard on each Dask worker. `sources` has a frame, a path or None by table name."""
    addresses = get_worker_addresses(client)
    tables, time_unit = open_tables(sources, options)
    if not tables:
        raise InputError("pass at least one of ratings, interactions and tags")
    # All shards are computed in one graph, so that each input partition is read once.
    futures = client.compute(_build_shard_tasks(tables, addresses), optimize_graph=False)
    shards = list(map(ShardFuture, futures, addresses))
    summaries = gather_from_shards(client, shards, _summarize_shard)
    nonempty_indices = [index for index, summary in enumerate(summaries) if summary]
    if not nonempty_indices:
        raise InputError("the data has no rows")
    return PartitionedData(
        [shards[index] for index in nonempty_indices],
        [summaries[index] for index in nonempty_indices],
        time_unit,
    )


def _build_shard_tasks(tables: dict[str, DaskTable], addresses: list[str]) -> list[Any]:
    """Return a delayed `Dataset` for each address, which is a preference and not a restriction."""
    dask = import_optional("dask", "dask")
    chunks_by_shard: list[list[Any]] = [[] for _ in addresses]
    for name, table in tables.items():
        sentinels = table.options.build_sentinels(name).get("user")
        split_partition = functools.partial(_split_partition, name, len(addresses), sentinels)
        for partition in table.frame.to_delayed():
            chunks = dask.delayed(split_partition)(partition)
            for shard_index, shard_chunks in enumerate(chunks_by_shard):
                shard_chunks.append(dask.delayed(operator.getitem)(chunks, shard_index))
    options_by_table = {name: table.options for name, table in tables.items()}
    build_shard = functools.partial(_build_shard, options_by_table)
    tasks = []
    for address, shard_chunks in zip(addresses, chunks_by_shard, strict=True):
        with dask.annotate(workers=[address], allow_other_workers=True):
            tasks.append(dask.delayed(build_shard)(*shard_chunks))
    return tasks


def _split_partition(
    name: str, shard_count: int, sentinels: Sentinels | None, frame: Any
) -> list[tuple[str, Any]]:
    """Return a (table name, rows) chunk of the pandas `frame` for each shard, in row order.

    Item tags have no user, and go to shard 0. Rows whose user is among `sentinels` go to the shard
    of the first other row, which skips and counts them.
    """
    row_shards = np.zeros(len(frame), np.int32)
    if name != "item_tags":
        has_user = slice(None) if sentinels is None else ~sentinels.match_cells(frame["user"])
        users = parse_id_column(frame["user"][has_user], f"{name}, user column")
        user_ids = users.values if is_text(users.values) else users.values.astype(np.int64)
        hashes = import_optional("pandas", "dask").util.hash_array(user_ids)
        user_shards = users.decode_values((hashes % shard_count).astype(np.int32))
        if len(user_shards):
            row_shards[:] = user_shards[0]
            row_shards[has_user] = user_shards
    return [
        (name, frame[row_shards == shard_index].reset_index(drop=True))
        for shard_index in range(shard_count)
    ]


def _build_shard(options: dict[str, TableOptions], *chunks: tuple[str, Any]) -> Dataset | None:
    """Parse a shard's (table name, rows) chunks. Return None if they have no rows."""
    pandas = import_optional("pandas", "dask")
    tables = {}
    for name in DATA_TABLES:
        frames = [frame for table_name, frame in chunks if table_name == name]
        if any(map(len, frames)):
            frame = pandas.concat(frames, ignore_index=True)
            tables[name] = parse_table(name, frame, options[name])
    nonempty_tables = [table for table in tables.values() if len(table)]
    if not nonempty_tables:
        return None
    for role in ID_ROLES:
        _validate_same_id_type(nonempty_tables, role)
    return Dataset(contents=encode_tables(tables, None, is_shard=True))


def _validate_same_id_type(tables: list[ParsedTable], role: str) -> None:
    columns = [table.ids[role].values for table in tables if role in table.ids]
    if role == "tag":  # an empty tag, as in a row with only a title, makes any column text
        columns = [ids for ids in columns if not (is_text(ids) and "" in ids)]
    if len(set(map(is_text, columns))) > 1:
        raise InputError(
            f"the {role} ids are integers in one table and text in another; cast them to one type"
        )


def _summarize_shard(data: Dataset | None) -> ShardSummary | None:
    if data is None:
        return None
    has_item_tags = np.diff(data.anonymous_tag_counts.indptr) > 0
    has_item_tags[data.items.encode_ids(list(data.item_names))] = True
    return ShardSummary(
        user_ids=data.user_ids,
        item_ids=data.item_ids,
        tag_ids=data.tag_ids,
        rating_sample=sample_ratings(data.pairs.data),
        item_tag_counts=data.item_tag_counts,
        item_names=data.item_names,
        has_events=count_values(data.events.item, len(data.items)) > 0,
        has_item_tags=has_item_tags,
        skipped_row_count=data.contents.skipped_row_count,
    )
