"""The top-N models on the 10M ratings as interactions, and on wide data."""

import numpy as np
import pytest

import fastcf
from benchmarks.baselines.ranking import ImplicitAls
from benchmarks.baselines.reference_kernels import compute_em_sums
from benchmarks.measurement import copy_without_caches, measure_seconds, run_code
from benchmarks.reporting.tolerances import SIZE, SPEEDUP
from benchmarks.suites.passes import build_em_pass

# The arguments of fastcf.synthetic, besides 70,000 users and 10M ratings.
WIDE_SHAPES = {
    "100,000 tags": {"items": 10_000, "tags": 10**5, "taggings": 3 * 10**6},
    "a million items": {"items": 10**6, "tags": 10**4, "taggings": 10**6},
}


def test_cfui_against_als(benchmark, record, ratings_10m, taggings_10m):
    """Both fit and make the top 10 of all users. ALS has rank 20 and 10 sweeps."""
    baseline = ImplicitAls(ratings_10m)
    baseline_seconds = measure_seconds(lambda: baseline.fit().recommend_all(), 2)
    data = fastcf.Dataset(interactions=ratings_10m[:2], tags=taggings_10m)
    model = fastcf.CFUI(progress=False)
    model.fit(fastcf.synthetic()).recommend()  # compiles the kernels
    benchmark.pedantic(lambda: model.fit(copy_without_caches(data)).recommend(), rounds=2)
    record("seconds", benchmark.stats["min"])
    record("baseline seconds", baseline_seconds)
    record("speedup", baseline_seconds / benchmark.stats["min"], SPEEDUP, at_least=2)


def test_em_pass_against_scipy(compare_runtime, real_data):
    data = fastcf.read(real_data / "hetrec-lastfm", play_counts=False)
    model = fastcf.TSA()
    run_em_pass = build_em_pass(data, model)
    positives = data.positives()
    tag_given_user = model.tag_given_user(data.user_ids)
    item_given_tag = model.item_given_tag_
    actual, expected = compare_runtime(
        run_em_pass,
        lambda: compute_em_sums(positives, tag_given_user, item_given_tag, model.annealing),
        min_speedup=10,
    )
    np.testing.assert_allclose(actual, expected.sorted_indices().data, rtol=1e-3)


@pytest.mark.parametrize(
    "model_name",
    ["CFUI", "TSA", "PLSA", "TopicBased", "Fusion", "Diffusion", "ItemKNN", "Popular"],
)
def test_time_and_memory_from_files(record, directory_10m, model_name):
    paths = {"interactions": f"{directory_10m}/ratings.csv", "tags": f"{directory_10m}/tags.csv"}
    process = run_code(f"fastcf.{model_name}().fit(fastcf.read(**{paths})).recommend()")
    record("seconds", process.seconds, at_most=60)
    record("peak GiB", process.peak_gib, SIZE, at_most=2 if model_name == "CFUI" else 4)


def run_on_wide_data(model_code, sizes, is_short):
    """Generate the data, fit and recommend, all in a new process."""
    arguments = {} if is_short else {"users": 70_000, "ratings": 10**7, **sizes}
    return run_code(f"fastcf.{model_code}.fit(fastcf.synthetic(**{arguments})).recommend()")


@pytest.mark.parametrize("shape", WIDE_SHAPES)
def test_cfui_on_wide_data(record, is_short, shape):
    process = run_on_wide_data("CFUI()", WIDE_SHAPES[shape], is_short)
    record("seconds", process.seconds)
    record("peak GiB", process.peak_gib, SIZE, at_most=4)


def test_tag_ease_on_100k_items(record, is_short):
    sizes = {"items": 110_000, "tags": 10**4, "taggings": 300_000}
    process = run_on_wide_data("TagEASE(exact_items=0)", sizes, is_short)
    record("seconds", process.seconds)
    record("peak GiB", process.peak_gib, SIZE, at_most=8)
