"""The memory estimates that are passed to `check_memory`, against the measured peaks."""

import functools
import sys
import tracemalloc

import numpy as np
import pytest

import fastcf
from tests.helpers import samples

pytestmark = pytest.mark.slow

# The arguments of `fastcf.synthetic`: users, items, ratings, tags and taggings.
DATASET_SIZES = {
    "many users": (30_000, 200, 90_000, 50, 3000),
    "many items": (400, 15_000, 90_000, 50, 3000),
    "many ratings": (2500, 400, 400_000, 50, 3000),
    "many tags": (600, 600, 20_000, 20_000, 100_000),
}
SHORT_FIT = {"rank": 30, "epochs": 2, "sweeps": 2, "max_iterations": 2, "iterations": 2}
LOW_RANK_MODELS = [model for model in samples.ALL_MODELS if "rank" in model.parameter_specs]
generate_dataset = functools.cache(fastcf.synthetic)


def measure_peak_and_estimate(operation, monkeypatch):
    """Run `operation`, and return its peak bytes and the largest estimate of them.

    An estimate is the argument of a `check_memory` call plus the bytes allocated at that time.
    """
    estimates = []

    def record_estimate(required_bytes, *_):
        allocated_bytes, _ = tracemalloc.get_traced_memory()
        estimates.append(required_bytes + allocated_bytes)

    packages = "fastcf.models", "fastcf.linalg", "fastcf.scoring", "fastcf.serving"
    for name, module in list(sys.modules.items()):
        if name.startswith(packages) and hasattr(module, "check_memory"):
            monkeypatch.setattr(module, "check_memory", record_estimate)
    tracemalloc.start()
    try:
        operation()
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return peak_bytes, max(estimates)


def measure_fit(model, data, monkeypatch):
    """Measure a fit on a copy of `data` without cached matrices. The kernels must be compiled."""
    return measure_peak_and_estimate(lambda: model.fit(data.replace()), monkeypatch)


@pytest.mark.parametrize("dataset_name", DATASET_SIZES)
@pytest.mark.parametrize("model_class", [*LOW_RANK_MODELS, fastcf.CFUI])
def test_fit_estimate_approximates_peak(model_class, dataset_name, monkeypatch):
    data = generate_dataset(*DATASET_SIZES[dataset_name])
    model = samples.build_fast_model(model_class, **SHORT_FIT).fit(data)
    peak, estimate = measure_fit(model, data, monkeypatch)
    assert 0.85 * peak - 3e6 < estimate < 2.5 * peak + 3e6


@pytest.mark.parametrize(("rank", "has_timestamps"), [(20, True), (70, False)])
def test_bayesian_estimate_covers_timestamps_and_blocks(rank, has_timestamps, monkeypatch):
    ratings = generate_dataset(10_000, 1000, 2_000_000).ratings.tocoo()
    columns = [ratings.row, ratings.col, ratings.data]
    if has_timestamps:
        columns.append(np.random.default_rng(0).integers(10**9, size=ratings.nnz))
    data = fastcf.Dataset(tuple(columns))
    model = fastcf.BayesianTagRec(rank, sweeps=2).fit(data)
    peak, estimate = measure_fit(model, data, monkeypatch)
    assert 0.85 * peak < estimate < 2 * peak


@pytest.mark.parametrize(
    "solver_settings",
    [{}, {"exact_items": 0}, {"exact_items": 0, "block_items": 300}],
    ids=["exact", "blocks", "small blocks"],
)
@pytest.mark.parametrize(
    "fixed_settings",
    [{}, {"penalty": 10, "tag_weight": 2, "plain_share": 0.35, "own_weight": 0, "popularity": 0}],
    ids=["search", "no search"],
)
def test_tag_ease_estimate_approximates_peak(solver_settings, fixed_settings, monkeypatch):
    model = fastcf.TagEASE(**fixed_settings, **solver_settings).fit(samples.generate_dataset())
    peak, estimate = measure_fit(model, generate_dataset(1000, 1200, 30_000), monkeypatch)
    assert 0.85 * peak < estimate < 2 * peak


@pytest.mark.parametrize("method_name", ["recommend", "similar_items"])
def test_top_n_estimate_approximates_peak(method_name, monkeypatch):
    model = fastcf.TagRec().fit(generate_dataset())
    run_request = functools.partial(getattr(model, method_name), n=1000)
    run_request()  # compiles the kernels
    peak, estimate = measure_peak_and_estimate(run_request, monkeypatch)
    assert 0.85 * peak < estimate < 1.5 * peak
