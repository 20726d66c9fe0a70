"""A Dask frame is read as the same rows are locally, however it is partitioned."""

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest

import fastcf
from fastcf import Dataset, InputError
from fastcf.distributed.alignment import align_shards
from fastcf.distributed.partitions import partition_by_user
from fastcf.io.schema.options import TableOptions

pytestmark = pytest.mark.slow

ROW_COUNT = 40
PAIRS = pd.DataFrame({"user": np.arange(ROW_COUNT), "item": np.arange(ROW_COUNT) % 5})


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(
            n_workers=2, processes=False, protocol="tcp", **options
        ) as cluster,
        cluster.get_client() as client,
    ):
        yield client


def split_frames(tables):
    return {name: dd.from_pandas(frame, 4) for name, frame in tables.items()}


def list_events(datasets):
    events = []
    for data in datasets:
        rows = data.events.to_columns()
        ids = {"user": data.user_ids[rows["user"]], "item": data.item_ids[rows["item"]]}
        values = {name: rows[name] for name in ("rating", "time") if name in rows}
        events.append(pd.DataFrame(ids | values))
    return pd.concat(events).sort_values(["user", "item"], ignore_index=True)


def assert_same_as_local(client, tables, **options):
    table_options = TableOptions(**options)
    partitioned = partition_by_user(client, split_frames(tables), table_options)
    data, _, shards = align_shards(client, partitioned, None, None, table_options)
    expected = Dataset(**tables, **options)
    actual_events = list_events(client.gather([shard.future for shard in shards]))
    pd.testing.assert_frame_equal(actual_events, list_events([expected]))
    assert data.tag_ids.tolist() == expected.tag_ids.tolist()
    assert data.scale == expected.scale
    assert data.contents.skipped_row_count == expected.contents.skipped_row_count


@pytest.mark.parametrize(
    ("times", "options"),
    [
        ([*range(1, ROW_COUNT), 10**11], {}),
        (["03/04/2020"] * (ROW_COUNT - 1) + ["25/04/2020"], {}),
        (["03/04/2020"] * (ROW_COUNT - 1) + ["04/25/2020"], {}),
        (["03/04/2020"] * ROW_COUNT, {"day_first": True}),
        (["2020-04-03", "never"] * (ROW_COUNT // 2), {"missing_values": {"time": ["never"]}}),
    ],
)
def test_shards_agree_on_time_unit_and_day_order(client, times, options):
    assert_same_as_local(client, {"interactions": PAIRS.assign(time=times)}, **options)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["25/04/2020"] * 20 + ["04/25/2020"] * 20, "some dates start with the day"),
        (["03/04/2020"] * 40, "day_first=True"),
        ([1_700_000_000] * 20 + [1_700_000_000_000] * 20, "mixed units"),
    ],
)
def test_inconsistent_times_are_rejected(client, times, message):
    with pytest.raises(InputError, match=message):
        partition_by_user(
            client, split_frames({"interactions": PAIRS.assign(time=times)}), TableOptions()
        )


def test_missing_values_apply_to_every_shard(client):
    ratings = PAIRS.assign(rating=[-1, 2, 5, 4] * 10, user=PAIRS.user.where(PAIRS.user > 11))
    missing_values = {"rating": ["-1"], "user": [None], "item": [3]}
    assert_same_as_local(client, {"ratings": ratings}, missing_values=missing_values)


def test_tag_separator_is_inferred_from_all_partitions(client):
    assert_same_as_local(client, {"tags": PAIRS.assign(tag=["a"] * 35 + ["a|b"] * 5)})


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"ratings": PAIRS.assign(rating=[-1, 2, 5, 4] * 10)}, "missing_values="),
        ({"ratings": PAIRS.assign(rating=[1] * 30 + [2] * 7 + [3] * 3)}, "threshold="),
        ({"interactions": PAIRS.assign(note=["view"] * 39 + ["dislike"])}, "have no weight"),
        (
            {"interactions": PAIRS, "item_tags": pd.DataFrame({"item": [8, 9], "tag": "t"})},
            "shares no item",
        ),
    ],
)
def test_fit_rejects_ambiguous_data_as_a_local_fit(client, tables, message):
    with pytest.raises(InputError, match=message):
        fastcf.distributed.fit(fastcf.TagALS(), client=client, **split_frames(tables))
