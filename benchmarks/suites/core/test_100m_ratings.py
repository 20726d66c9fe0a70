"""100M ratings on one machine."""

import polars as pl
import pytest

from benchmarks import datasets
from benchmarks.measurement import run_job
from benchmarks.reporting.tolerances import SIZE, TIME_RATIO
from benchmarks.suites.subprocess_jobs import time_read_fit_recommend


def run_pipeline(model_name, directory, suffix="parquet"):
    paths = f"{directory}/ratings.{suffix}", f"{directory}/tags.{suffix}"
    return run_job(time_read_fit_recommend, model_name, *paths)


def get_seconds_per_rating(process):
    """Return the time to read and fit, divided by the rating count."""
    return (process.output["read"] + process.output["fit"]) / process.output["rating_count"]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_tagrec_from_file(record, directory_100m, tables_10m, tmp_path, suffix):
    datasets.write_batches([tables_10m], tmp_path, suffix)
    if suffix == "csv":
        for path in directory_100m.glob("*.parquet"):
            pl.scan_parquet(path).sink_csv(path.with_suffix(".csv"))

    def run_best_of_two(directory):
        processes = [run_pipeline("TagRec", directory, suffix) for _ in range(2)]
        return min(processes, key=get_seconds_per_rating)

    process_10m = run_best_of_two(tmp_path)
    process = run_best_of_two(directory_100m)
    seconds = process.output
    time_ratio = get_seconds_per_rating(process) / get_seconds_per_rating(process_10m)
    record("read, seconds", seconds["read"])
    record("fit, seconds", seconds["fit"])
    record("time per rating relative to 10M", time_ratio, TIME_RATIO, at_most=1.5)
    record("recommend, seconds", seconds["recommend"], at_most=60)
    record("total, seconds", seconds["read"] + seconds["fit"] + seconds["recommend"])
    record("peak GiB", process.peak_gib, SIZE, at_most=6)


@pytest.mark.parametrize("model_name", ["BayesianTagRec", "CFUI"])
def test_fit_from_file(record, directory_100m, model_name):
    process = run_pipeline(model_name, directory_100m)
    record("fit, seconds", process.output["fit"])
    record("peak GiB", process.peak_gib, SIZE, at_most=12)


def read_columns(path):
    return tuple(column.to_numpy() for column in pl.read_parquet(path))


def test_fit_against_libmf(compare_with_libmf, directory_100m):
    ratings = read_columns(directory_100m / "ratings.parquet")
    taggings = read_columns(directory_100m / "tags.parquet")
    train, test = datasets.split_ratings(ratings, 0.99, seed=0)
    compare_with_libmf(train, test, taggings, min_speedup=3, round_count=1)
