"""An empty kernel cache, many threads, high ranks, and ratings with timestamps."""

from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import fastcf
from benchmarks import datasets, evaluation_cases
from benchmarks.datasets import select_rows
from benchmarks.measurement import (
    MAX_SLOPE,
    compute_interval_coverage,
    compute_log_slope,
    compute_rmse,
    copy_without_caches,
    measure_seconds,
    run_code,
    run_job,
    time_call,
)
from benchmarks.reporting.tolerances import RATING_ERROR, SIZE, SLOPE, SPEEDUP, TIME_RATIO
from benchmarks.suites.parallelism import Profile
from benchmarks.suites.passes import build_objective_pass
from benchmarks.suites.subprocess_jobs import time_bayesian_fit
from fastcf.models.bayesian import blocks

FIRST_FIT_SCRIPTS = {
    "BayesianTagRec": """
train, _ = fastcf.synthetic().split()
fastcf.BayesianTagRec().fit(train).recommend([1, 2])
""",
    "TagBlend": """
data = fastcf.Dataset(interactions=fastcf.synthetic().ratings.nonzero())
fastcf.TagBlend().fit(data).recommend([1, 2])
""",
    "README": """
model = fastcf.TagBlend().fit(fastcf.Dataset(**fastcf.example()))
model.recommend("ann")
model.suggest_tags("ann", "Dry Ranch")
model.predict("ann", "Dry Ranch")
""",
}
# The maximum fraction of the single-threaded time that is spent outside parallel kernels.
SERIAL_FRACTION_GOALS = {
    "Dataset": 0.1,
    "TagRec": 0.05,
    "BayesianTagRec": 0.05,
    "TagALS": 0.05,
    "TagBlend": 0.05,
    "value_and_grad": None,
}
THREAD_COUNTS = (2, 8, 12, 16, 32)
RANKS = (32, 64, 128, 256, 512)


def test_first_fit_time(record, is_short, tmp_path):
    def time_script(name, round_index):
        """Each `name` and `round_index` has a separate cache. A short run uses the default one."""
        cache_directory = tmp_path / f"{name}-{round_index}"
        environment = {} if is_short else {"NUMBA_CACHE_DIR": str(cache_directory)}
        return run_code(FIRST_FIT_SCRIPTS[name], **environment).seconds

    # The scripts alternate, since a machine's speed drifts over minutes.
    times = {name: [] for name in FIRST_FIT_SCRIPTS}
    for round_index in range(1 if is_short else 3):
        for name in FIRST_FIT_SCRIPTS:
            times[name].append(time_script(name, round_index))
    for name in FIRST_FIT_SCRIPTS:
        record(f"{name}, seconds", min(times[name]))
        record(f"{name}, cached, seconds", time_script(name, round_index=0))


def build_workload(name, ratings, taggings):
    if name == "value_and_grad":
        return build_objective_pass(fastcf.Dataset(ratings, tags=taggings), rank=20)
    if name == "Dataset":
        return partial(fastcf.Dataset, ratings, tags=taggings)
    model = getattr(fastcf, name)(progress=False)
    if model.is_ranking_model:
        data = fastcf.Dataset(interactions=ratings[:2], tags=taggings)
    else:
        data = fastcf.Dataset(ratings, tags=taggings)
    return lambda: model.fit(copy_without_caches(data))


@pytest.mark.parametrize("workload", SERIAL_FRACTION_GOALS)
def test_thread_scaling(record, tables_10m, workload):
    run_workload = build_workload(workload, *tables_10m)
    run_workload()  # compiles the kernels
    round_count = 5 if workload in ("Dataset", "TagRec", "value_and_grad") else 1
    profiles = [Profile.from_function(run_workload) for _ in range(round_count)]
    profile = min(profiles, key=lambda candidate: candidate.estimate_seconds(1))
    seconds = profile.estimate_seconds(1)
    serial_fraction = profile.serial_seconds / seconds
    measured_speedup = seconds / measure_seconds(run_workload, round_count)
    record("one thread, seconds", seconds)
    record("serial fraction", serial_fraction, TIME_RATIO, at_most=SERIAL_FRACTION_GOALS[workload])
    record("2 threads, measured speedup", measured_speedup, SPEEDUP)
    for thread_count in THREAD_COUNTS:
        estimated_speedup = seconds / profile.estimate_seconds(thread_count)
        record(f"{thread_count} threads, estimated speedup", estimated_speedup, SPEEDUP)


def test_sweep_time_by_rank(record, train_10m, is_short):
    """The time per sweep is from the difference of two fits, which excludes the setup."""

    def time_fit(data, rank, sweep_count):
        model = fastcf.BayesianTagRec(50 if is_short else rank, sweep_count, progress=False)
        return measure_seconds(lambda: model.fit(data))

    times = []
    for rank in RANKS:
        time_fit(fastcf.synthetic(ratings=5000), rank, 4)  # compiles the kernels
        extra_sweeps = max(4, 512 // rank)
        extra_seconds = time_fit(train_10m, rank, 2 + extra_sweeps) - time_fit(train_10m, rank, 2)
        assert extra_seconds > 0 or is_short
        times.append(abs(extra_seconds) / extra_sweeps)
        record(f"rank {rank}, seconds", times[-1])
    record("slope", compute_log_slope(RANKS, times), SLOPE, at_most=MAX_SLOPE)


def record_rating_accuracy(record, scenario, model, test, timestamps=None, max_error=None):
    """Record the RMSE and the coverage of the 90% intervals on `test`, and return the RMSE."""
    users, items, ratings = test[:3]
    predicted = model.predict(users, items, times=timestamps)
    error = compute_rmse(predicted, ratings)
    coverage = compute_interval_coverage(predicted, model.predict_std(users, items), ratings)
    record(f"{scenario}, RMSE", error, RATING_ERROR, at_most=max_error)
    record(f"{scenario}, interval coverage", coverage)
    return error


@pytest.mark.parametrize("dataset", ["ml-latest-small", "Douban", "Flixster"])
def test_blocked_sampler_accuracy(record, real_data, is_short, dataset):
    """At rank 128 and the default sweep count, against sampling each vector as one block."""
    if dataset == "ml-latest-small":
        train, test, item_tags = datasets.load_movielens_small(0.8)
    else:
        train, test = evaluation_cases.load_monti_split(dataset.lower())
        item_tags = None
    parameters = {"rank": 50, "sweeps": 2} if is_short else {"rank": 128}
    model = fastcf.BayesianTagRec(**parameters, progress=False)
    errors = {}
    for sampler, max_rank in (("blocked", blocks.MAX_SINGLE_BLOCK_RANK), ("unblocked", 128)):
        with mock.patch.object(blocks, "MAX_SINGLE_BLOCK_RANK", max_rank):
            seconds = measure_seconds(lambda: model.fit(fastcf.Dataset(train, item_tags=item_tags)))
        record(f"{sampler}, seconds", seconds)
        errors[sampler] = record_rating_accuracy(record, sampler, model, test)
    record("RMSE increase", errors["blocked"] - errors["unblocked"], at_most=0.001)


@pytest.mark.parametrize("split", ["random", "latest"])
def test_timestamp_accuracy(record, real_data, is_short, split):
    train, test, item_tags = evaluation_cases.load_movielens_with_timestamps()
    if split == "latest":  # the test ratings are each user's latest fifth
        rows = datasets.concatenate_tables([train, test])
        time_quantiles = pd.Series(rows[3]).groupby(rows[0]).rank(method="first", pct=True)
        is_test = time_quantiles.to_numpy() > 0.8
        train = select_rows(rows, ~is_test)
        test = select_rows(rows, is_test)

    def fit_model(ratings):
        model = fastcf.BayesianTagRec(sweeps=2 if is_short else None, progress=False)
        return model.fit(fastcf.Dataset(ratings, item_tags=item_tags))

    static_error = record_rating_accuracy(record, "no timestamps", fit_model(train[:3]), test)
    model = fit_model(train)
    record_rating_accuracy(record, "timestamps in fit", model, test, max_error=static_error + 0.001)
    max_error = 0.780 if split == "random" else static_error
    record_rating_accuracy(record, "timestamps in fit and predict", model, test, test[3], max_error)


def test_timestamp_cost(record, ratings_10m):
    """The intervals between a user's ratings range from a second to years."""
    users = ratings_10m[0]
    offsets = (10 ** np.random.default_rng(0).uniform(0, 8, len(users))).astype(int)
    timestamps = 10**9 + 1000 * users + offsets
    example = fastcf.Dataset(**fastcf.example())
    fastcf.evaluate(fastcf.BayesianTagRec(sweeps=4).fit(example), example)  # compiles the kernels

    tables = {"no timestamps": ratings_10m, "timestamps": (*ratings_10m, timestamps)}
    for scenario, table in tables.items():
        data = fastcf.Dataset(table)
        seconds, model = time_call(partial(fastcf.BayesianTagRec(progress=False).fit, data))
        record(f"{scenario}, fit, seconds", seconds)
        for call, rows, round_count in (("batch", slice(None, None, 10), 2), ("single", 0, 50)):
            times = timestamps[rows] if scenario == "timestamps" else None
            run_predict = partial(model.predict, table[0][rows], table[1][rows], times=times)
            seconds = measure_seconds(run_predict, round_count)
            record(f"{scenario}, {call} predict, seconds", seconds)


def test_fit_time_by_item_count(record, is_short):
    """The numbers of ratings, users and items grow together."""
    item_counts = (10**3, 10**4) if is_short else (10**5, 10**6)
    sweep_count = 2 if is_short else 40
    times = []
    for label, item_count in zip(("100K items", "1M items"), item_counts, strict=True):
        process = run_job(time_bayesian_fit, item_count, sweep_count)
        times.append(process.output)
        record(f"{label}, seconds", process.output)
        record(f"{label}, peak GiB", process.peak_gib, SIZE)
    record("slope", compute_log_slope(item_counts, times), SLOPE, at_most=MAX_SLOPE)
