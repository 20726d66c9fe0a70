"""Reading, splitting and scoring a log of 10M events, against RecTools.

RecTools needs NumPy 1, so `make bench SUITE=logs` uses a separate virtual environment.
"""

import os

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.io import mmwrite

import fastcf
from benchmarks.measurement import copy_without_caches

pytest.importorskip("rectools")

from benchmarks.baselines import rectools_adapter

EVENT_WEIGHTS = {"view": 1, "cart": 3, "buy": 5}
# The options of fastcf.read, by file name.
READ_OPTIONS = {
    "log.csv": {"event_weights": EVENT_WEIGHTS},
    "dated.csv": {"event_weights": EVENT_WEIGHTS},
    "log.jsonl": {"event_weights": EVENT_WEIGHTS},
    "log.parquet": {"event_weights": EVENT_WEIGHTS},
    "log.mtx": {},
    "lists.txt": {"layout": "lists"},
}
SPLIT_OPTIONS = {"last": {"last": 1}, "at": {"at": "2023-01-01"}}
MIN_SPEEDUP = 2


@pytest.fixture(scope="module")
def event_log(ratings_10m):
    """Events in time order, from 2020 to late 2023. A tenth repeat the pair of another event."""
    rng = np.random.default_rng(0)
    users, items, _ = ratings_10m
    rows = np.arange(len(users))
    rows[::10] = rng.integers(len(users), size=len(rows[::10]))
    timestamps = np.sort(rng.integers(1_577_836_800, 1_700_000_000, len(rows)))
    event_codes = rng.choice(len(EVENT_WEIGHTS), len(rows), p=[0.85, 0.1, 0.05])
    event_types = pl.Series(list(EVENT_WEIGHTS)).gather(event_codes)
    return pl.DataFrame(
        {"user": users[rows], "item": items[rows], "time": timestamps, "event": event_types}
    )


def write_log(event_log, path):
    if path.name == "log.csv":
        event_log.write_csv(path)
    elif path.name == "dated.csv":
        dated_log = event_log.with_columns(pl.from_epoch("time"))
        dated_log.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    elif path.name == "log.jsonl":
        event_log.write_ndjson(path)
    elif path.name == "log.parquet":
        event_log.write_parquet(path)
    elif path.name == "log.mtx":
        weights = event_log["event"].replace_strict(EVENT_WEIGHTS).to_numpy()
        coordinates = event_log["user"].to_numpy(), event_log["item"].to_numpy()
        mmwrite(path, sparse.coo_array((weights, coordinates)))
    else:
        lines = event_log.group_by("user").agg(pl.col("item").cast(str).str.join(" "))
        lines.write_csv(path, include_header=False, separator=" ", quote_style="never")


@pytest.mark.parametrize("file_name", READ_OPTIONS)
def test_read(compare_runtime, event_log, tmp_path, file_name):
    """From the file to the users x items matrix of summed weights."""
    path = tmp_path / file_name
    write_log(event_log, path)
    os.sync()  # otherwise the write-back overlaps the timed reads
    actual, expected = compare_runtime(
        lambda: fastcf.read(interactions=path, **READ_OPTIONS[file_name]).weights,
        lambda: rectools_adapter.read_dataset(path, EVENT_WEIGHTS).get_user_item_matrix(),
        MIN_SPEEDUP,
    )
    assert actual.nnz == expected.nnz
    assert actual.data.sum(dtype=np.float64) == expected.data.sum(dtype=np.float64)
    path.unlink()


@pytest.mark.parametrize("split", SPLIT_OPTIONS)
def test_split(compare_runtime, event_log, split):
    data = fastcf.Dataset(interactions=event_log, event_weights=EVENT_WEIGHTS)
    interactions = rectools_adapter.build_dataset(event_log.to_pandas(), EVENT_WEIGHTS).interactions
    actual, expected = compare_runtime(
        lambda: data.split(**SPLIT_OPTIONS[split]),
        lambda: rectools_adapter.split_interactions(interactions, **SPLIT_OPTIONS[split]),
        MIN_SPEEDUP,
    )
    assert [len(subset.events) for subset in actual] == [len(frame) for frame in expected]


@pytest.mark.parametrize("n", [10, 100])
def test_metrics(compare_runtime, event_log, n):
    """Each library splits the same distinct pairs, and scores the same frame of lists."""
    pairs = event_log.unique(["user", "item"], maintain_order=True).drop("event")
    train, test = fastcf.Dataset(interactions=pairs).split(**SPLIT_OPTIONS["at"])
    frame = pairs.with_columns(datetime=pl.from_epoch("time")).to_pandas()
    frame = frame.rename(columns={"user": "user_id", "item": "item_id"})
    train_frame, test_frame = rectools_adapter.split_interactions(
        rectools_adapter.build_interactions(frame), **SPLIT_OPTIONS["at"]
    )
    recommendations = rectools_adapter.convert_recommendations(
        fastcf.Popular().fit(train).recommend(test_frame.user_id.unique(), n)
    )
    actual, expected = compare_runtime(
        lambda: fastcf.evaluate(
            recommendations, copy_without_caches(test), at=n, train=copy_without_caches(train)
        ),
        lambda: rectools_adapter.compute_metrics(recommendations, test_frame, train_frame, n),
        MIN_SPEEDUP,
        round_count=3,
    )
    assert {name: actual[name] for name in expected} == pytest.approx(expected)
