"""The time and memory of the papers' experiments.

An experiment repeats the same work on 5 or 20 random splits. A fifth of them run, and the time of
the others is extrapolated.
"""

import pytest

from benchmarks.measurement import run_job
from benchmarks.reporting.tolerances import SIZE
from benchmarks.suites.subprocess_jobs import reproduce_with_fewer_repeats

DATASETS = {"tagrec": "ml-latest-small", "cfui": "hetrec-lastfm"}


def run_reproduce(arguments, is_quick):
    """Run `fastcf reproduce` in a new process, and return its estimated seconds and its peak GiB."""
    arguments = [str(argument) for argument in arguments]
    if is_quick:
        arguments.append("--quick")
    process = run_job(reproduce_with_fewer_repeats, arguments)
    omitted_seconds = process.output
    assert omitted_seconds, "expected the experiment to call the patched `compare`"
    return process.seconds + sum(omitted_seconds), process.peak_gib


def test_tagrec_tables_at_10m(record, directory_10m, tmp_path, is_short):
    inputs = ["--ratings", directory_10m / "ratings.csv", "--tags", directory_10m / "tags.csv"]
    options = ["--out", tmp_path, "--tables-only", "--protocol", "all"]
    seconds, peak_gib = run_reproduce(["tagrec", *inputs, *options], is_quick=is_short)
    record("minutes", seconds / 60, at_most=20)
    record("peak GiB", peak_gib, SIZE, at_most=2)


def test_cfui_on_lastfm(record, real_data, tmp_path, is_short):
    arguments = ["cfui", real_data / DATASETS["cfui"], "--out", tmp_path]
    seconds, _ = run_reproduce(arguments, is_quick=is_short)
    record("minutes", seconds / 60, at_most=5)


@pytest.mark.parametrize("paper", DATASETS)
def test_quick_option(record, real_data, tmp_path, paper):
    arguments = [paper, real_data / DATASETS[paper], "--out", tmp_path]
    seconds, _ = run_reproduce(arguments, is_quick=True)
    record("seconds", seconds, at_most=30)
