"""Fits on single-threaded Dask workers on loopback, against the local fit."""

import contextlib
import pickle
import time
from functools import partial
from unittest import mock

import distributed
import numpy as np
import pytest

import fastcf
from benchmarks import datasets
from benchmarks.measurement import compute_rmse
from benchmarks.reporting.tolerances import ERROR_DIFFERENCE, RATING_ERROR, SIZE, TIME_RATIO
from fastcf.distributed.shards import DaskShards
from fastcf.models.base import get_recommender
from fastcf.models.shards import LocalShard

# The worker method with which each model's sweep starts.
SWEEP_START_METHODS = {
    "TagRec": "run_epoch",
    "BayesianTagRec": "sample_users",
    "CFUI": "update_weights",
    "TagALS": "rotate_vectors",
}
WORKER_MEMORY_BYTES = 1.0e9
BYTES_PER_RATING = 12  # two int32 ids and a float32 value


@contextlib.contextmanager
def start_cluster(worker_count, **options):
    options |= {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=worker_count, **options) as cluster,
        distributed.Client(cluster, direct_to_workers=True) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def parquet_paths(split_10m, taggings_10m, tmp_path_factory):
    train, _ = split_10m
    return datasets.write_batches([(train, taggings_10m)], tmp_path_factory.mktemp("parquet"))


def measure_sweeps(run_fit, shards_class, start_method, counts_bytes=False):
    """Call `run_fit`, and return its model and the median cost of a sweep.

    The cost is in seconds, or with `counts_bytes` in pickled bytes to and from one worker.
    """
    call_workers = shards_class.call_workers
    totals_at_sweep_start = []
    byte_count = 0

    def call_and_measure(shards, method, *arguments):
        nonlocal byte_count
        if method.__name__ == start_method:
            totals_at_sweep_start.append(byte_count if counts_bytes else time.perf_counter())
        results = call_workers(shards, method, *arguments)
        if counts_bytes:
            byte_count += len(pickle.dumps(arguments)) + len(pickle.dumps(results[0]))
        return results

    with mock.patch.object(shards_class, "call_workers", call_and_measure):
        model = run_fit()
    assert len(totals_at_sweep_start) >= 2, f"expected 2 or more calls of {start_method}"
    return model, np.median(np.diff(totals_at_sweep_start))


@pytest.mark.parametrize("model_name", SWEEP_START_METHODS)
def test_sweep_on_two_workers(record, parquet_paths, train_10m, split_10m, model_name):
    start_method = SWEEP_START_METHODS[model_name]
    parameters = {"sweeps": 12} if model_name == "BayesianTagRec" else {}
    model = getattr(fastcf, model_name)(progress=False, **parameters)
    fit_locally = partial(model.unfitted().fit, train_10m)
    local_model, local_seconds = measure_sweeps(fit_locally, LocalShard, start_method)
    with start_cluster(2) as client:
        fit_on_cluster = partial(fastcf.distributed.fit, model, **parquet_paths, client=client)
        _, byte_count = measure_sweeps(fit_on_cluster, DaskShards, start_method, counts_bytes=True)
        _, seconds = measure_sweeps(fit_on_cluster, DaskShards, start_method)

    record("MB per worker and sweep", byte_count / 1e6, SIZE)
    record("seconds per sweep", seconds)
    # TagRec's sweep is so short that Dask's overhead dominates it, so it has no goal.
    max_ratio = None if model_name == "TagRec" else 2
    record("time relative to local", seconds / local_seconds, TIME_RATIO, at_most=max_ratio)
    if not model.is_ranking_model:
        users, items, ratings = split_10m[1]
        error = compute_rmse(model.predict(users, items), ratings)
        local_error = compute_rmse(local_model.predict(users, items), ratings)
        record("RMSE minus local RMSE", error - local_error, ERROR_DIFFERENCE, at_most=0.002)


def test_data_larger_than_worker_memory(benchmark, record, directory_100m, is_short):
    paths = {table: directory_100m / f"{table}.parquet" for table in ("ratings", "tags")}
    with start_cluster(2 if is_short else 16, memory_limit=WORKER_MEMORY_BYTES) as client:
        model = benchmark.pedantic(
            partial(fastcf.distributed.fit, fastcf.TagRec(), **paths, client=client)
        )
    rating_count = get_recommender(model).state.item_statistics.total_rating_count
    size_ratio = BYTES_PER_RATING * rating_count / WORKER_MEMORY_BYTES
    record("seconds", benchmark.stats["min"])
    record("data size relative to memory limit", size_ratio)
    record("training RMSE", model.history_[-1]["train_rmse"], RATING_ERROR, at_most=0.8)
