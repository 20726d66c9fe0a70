"""The time of each training pass, with one size varied at a time."""

from functools import partial

import numpy as np
import pytest

import fastcf
from benchmarks.measurement import MAX_SLOPE, compute_log_slope, measure_seconds, run_code
from benchmarks.reporting.tolerances import SIZE, SLOPE, SPEEDUP
from benchmarks.suites import passes
from fastcf.evaluation.report import ChartPanel
from fastcf.kernels.runtime.launch import use_threads

DEFAULT_SIZES = {"ratings": 10**6, "user-tag entries": 10**4, "item-tag entries": 10**4, "rank": 20}
VARIED_SIZES = {
    "ratings": [10**5, 10**6, 10**7, 10**8],
    "user-tag entries": [10**5, 10**6, 10**7],
    "item-tag entries": [10**5, 10**6, 10**7],
    "rank": [16, 32, 64, 128, 256],
}


def record_slopes(record, series, sizes, times, max_slope=MAX_SLOPE):
    """Record the slope over the top two decades, and over the last step.

    Fixed costs flatten the curve at the smaller sizes.
    """
    start = np.searchsorted(sizes, sizes[-1] / 100)
    slope = compute_log_slope(sizes[start:], times[start:])
    last_slope = compute_log_slope(sizes[-2:], times[-2:])
    record(f"{series}, slope", slope, SLOPE, at_most=max_slope)
    record(f"{series}, last slope", last_slope, SLOPE, at_most=max_slope)


def build_panel(dimension, sizes, times_by_pass):
    lines = {name: (sizes, times) for name, times in times_by_pass.items()}
    return ChartPanel(f"Varying the {dimension}", dimension, "seconds", lines, ("log", "log"))


def measure_factorization_passes(sizes):
    """Return the seconds of each pass. `sizes` has the keys of DEFAULT_SIZES."""
    data = passes.generate_dataset(
        sizes["ratings"], sizes["user-tag entries"], sizes["item-tag entries"]
    )
    return {
        name: measure_seconds(build_pass(data, sizes["rank"]), 3)
        for name, build_pass in passes.FACTORIZATION_PASSES.items()
    }


def test_factorization_pass_scaling(record, record_plot, is_short):
    panels = []
    for dimension, all_sizes in VARIED_SIZES.items():
        sizes = all_sizes[:2] if is_short else all_sizes
        fixed_sizes = dict(DEFAULT_SIZES)
        if is_short or "tag" in dimension:  # few ratings, so that they do not hide the tags' cost
            fixed_sizes["ratings"] = 2 * 10**5
        rows = [measure_factorization_passes(fixed_sizes | {dimension: size}) for size in sizes]
        times_by_pass = {}
        for name in passes.FACTORIZATION_PASSES:
            times_by_pass[name] = [row[name] for row in rows]
            # A Gibbs sweep reads no user tags, so a goal for that slope could not be missed.
            has_goal = (name, dimension) != ("Gibbs sweep", "user-tag entries")
            max_slope = MAX_SLOPE if has_goal else None
            record_slopes(record, f"{name} in {dimension}", sizes, times_by_pass[name], max_slope)
        panels.append(build_panel(dimension, sizes, times_by_pass))
    record_plot("scaling", panels)


def test_em_pass_scaling(record, record_plot, is_short):
    generate_data = partial(passes.generate_dataset, user_tag_count=1, item_tag_count=60_000)

    def build_pass_by_nonzeros(nonzero_count):
        return passes.build_em_pass(generate_data(nonzero_count), fastcf.TSA())

    def build_pass_by_workset(workset_size):
        return passes.build_em_pass_with_workset(generate_data(10**6), workset_size)

    panels = []
    for dimension, all_sizes, build_pass in (
        ("nonzeros", VARIED_SIZES["ratings"], build_pass_by_nonzeros),
        ("workset", [50, 200, 800, 3200], build_pass_by_workset),
    ):
        sizes = all_sizes[:2] if is_short else all_sizes
        times = [measure_seconds(build_pass(size), 3) for size in sizes]
        record_slopes(record, f"EM pass in {dimension}", sizes, times)
        panels.append(build_panel(dimension, sizes, {"EM pass": times}))
    record_plot("em-scaling", panels)


def test_quadratic_control(record):
    """A quadratic function must exceed MAX_SLOPE, or the other slopes would prove nothing."""

    def run_quadratic(size):
        values = np.arange(size)
        for _ in range(size // 10):
            np.sin(values).sum()

    sizes = [1000, 2000, 4000, 8000]
    times = [measure_seconds(partial(run_quadratic, size), 3) for size in sizes]
    record("slope", compute_log_slope(sizes, times), at_least=MAX_SLOPE)


@pytest.mark.parametrize("pass_name", [*passes.FACTORIZATION_PASSES, "EM pass"])
def test_two_thread_speedup(benchmark, record, train_10m, pass_name):
    if pass_name == "EM pass":
        run_pass = passes.build_em_pass(train_10m, fastcf.TSA())
    else:
        run_pass = passes.FACTORIZATION_PASSES[pass_name](train_10m, rank=20)
    benchmark.pedantic(run_pass, rounds=3, warmup_rounds=1)
    with use_threads(1):
        single_thread_seconds = measure_seconds(run_pass, 3)
    record("speedup", single_thread_seconds / benchmark.stats["min"], SPEEDUP, at_least=1.5)


def test_peak_memory_scaling(record, is_short):
    rating_counts = []
    peaks = []
    for millions in (1, 10, 30):
        rating_count = millions * (10**4 if is_short else 10**6)
        sizes = {
            "users": rating_count // 100,
            "items": 10_000,
            "ratings": rating_count,
            "taggings": rating_count // 100,
        }
        peak_gib = run_code(f"fastcf.TagRec().fit(fastcf.synthetic(**{sizes}))").peak_gib
        record(f"{millions}M ratings, peak GiB", peak_gib, SIZE)
        rating_counts.append(rating_count)
        peaks.append(peak_gib)
    record("slope", compute_log_slope(rating_counts[-2:], peaks[-2:]), SLOPE, at_most=MAX_SLOPE)
