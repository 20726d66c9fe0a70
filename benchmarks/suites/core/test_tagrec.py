"""TagRec's fit, objective and lists, and `read`, against their baselines at 10M ratings."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest

import fastcf
from benchmarks.baselines import THREAD_COUNT
from benchmarks.baselines.blas import limit_blas_threads, select_blas_thread_count
from benchmarks.baselines.ranking import ImplicitAls
from benchmarks.baselines.reference_kernels import compute_rating_loss_and_gradients
from benchmarks.measurement import run_code
from benchmarks.reporting.blocks.core import SINGLE_USER_CALL_COUNT
from benchmarks.reporting.tolerances import SIZE
from fastcf.kernels.runtime.simd import has_wide_registers
from fastcf.models.base import fit_model
from fastcf.scoring.embeddings import Embeddings

OBJECTIVE_RANKS = (10, 16, 17, 20, 25, 32, 33, 41, 48, 49, 57, 64)


def test_fit_against_libmf(compare_with_libmf, split_10m, taggings_10m):
    compare_with_libmf(*split_10m, taggings_10m, min_speedup=5 if has_wide_registers() else 4)


def test_time_to_equal_error_against_libmf(compare_at_equal_error, study_1m):
    compare_at_equal_error(study_1m, "TagRec", "LIBMF")


def compare_objective(compare_runtime, data, rank):
    objective = fastcf.TagRecObjective(data, theta=0)
    rng = np.random.default_rng(0)
    user_factors, item_factors, tag_factors = (
        0.3 * rng.standard_normal((row_count, rank), np.float32) for row_count in objective.sizes
    )
    entries = data.ratings.tocoo()
    targets = (entries.data - 0.5) / 4.5
    run_reference = partial(
        compute_rating_loss_and_gradients,
        entries.row,
        entries.col,
        targets,
        user_factors,
        item_factors,
        THREAD_COUNT,
    )
    run_reference()  # compiles the kernel
    actual, expected = compare_runtime(
        lambda: objective.value_and_grad(user_factors, item_factors, tag_factors),
        run_reference,
        min_speedup=3.2 if has_wide_registers() else 2.5,
        round_count=15,
    )
    assert actual[0] == pytest.approx(expected[0], rel=1e-5)


@pytest.mark.parametrize("rank", OBJECTIVE_RANKS)
def test_objective_against_reference_loop(compare_runtime, ratings_10m, rank):
    compare_objective(compare_runtime, fastcf.Dataset(ratings_10m), rank)


def test_objective_on_sparser_data(compare_runtime, is_short):
    sizes = (500, 400, 9000) if is_short else (200_000, 30_000, 10**7)
    compare_objective(compare_runtime, fastcf.synthetic(*sizes, taggings=0), rank=20)


def build_embeddings(factors):
    """Return `factors` with zero biases, and with a last row of zeros for unknown ids."""
    return Embeddings.from_arrays(np.zeros(len(factors) + 1), np.pad(factors, ((0, 1), (0, 0))))


def build_models_with_equal_vectors(data, source):
    """Return TagRec and implicit's ALS, both with the vectors that `source` has fitted."""
    model = fastcf.TagRec(rank=20).fit(data)
    baseline = ImplicitAls.from_dataset(data)
    scorer = model.scorer_
    if source == "TagRec":
        return model, baseline.set_factors(scorer.user_vectors[:-1], scorer.item_vectors[:-1])
    als = baseline.fit().model
    scorer = replace(
        scorer, users=build_embeddings(als.user_factors), items=build_embeddings(als.item_factors)
    )
    return fit_model(model, data, lambda _: scorer), baseline


def check_agreement(record, data, item_ids, baseline_item_codes):
    """Assert that the lists are equal, except where rounding swaps two nearly tied items."""
    agreement = np.mean(np.ravel(item_ids) == data.item_ids[np.ravel(baseline_item_codes)])
    record("agreement", agreement)
    assert agreement > 0.999


# Biases let the kernel skip more tiles, so the speedup depends on the source of the vectors.
@pytest.mark.parametrize("source", ["TagRec", "implicit"])
def test_batch_recommend_against_implicit(compare_runtime, record, train_10m, source):
    model, baseline = build_models_with_equal_vectors(train_10m, source)
    recommendations, baseline_items = compare_runtime(
        model.recommend,
        baseline.recommend_all,
        min_speedup=10 if source == "TagRec" else None,
        baseline_round_count=2,
    )
    check_agreement(record, train_10m, recommendations.item, baseline_items)


def test_single_user_recommend_against_implicit(compare_runtime, record, train_10m):
    model, baseline = build_models_with_equal_vectors(train_10m, "TagRec")
    user_ids = train_10m.user_ids[:SINGLE_USER_CALL_COUNT].tolist()
    histories = [baseline.matrix[code] for code in range(len(user_ids))]  # slicing is not timed

    def run_baseline():
        return [baseline.model.recommend(code, row)[0] for code, row in enumerate(histories)]

    with limit_blas_threads(select_blas_thread_count(run_baseline)):
        items, baseline_items = compare_runtime(
            lambda: [model.recommend(user).item for user in user_ids], run_baseline, min_speedup=1.5
        )
    check_agreement(record, train_10m, items, baseline_items)


@pytest.mark.parametrize("file_name", ["ratings.csv", "ratings.dat"])
def test_read_against_polars(compare_runtime, directory_10m, file_name):
    compare_runtime(
        lambda: fastcf.read(ratings=directory_10m / file_name),
        lambda: pl.read_csv(directory_10m / "ratings.csv"),
        min_speedup=1 / 3,
    )


def test_startup_time(benchmark, record, directory_10m, tmp_path):
    run_with_new_cache = partial(run_code, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    model_path = str(tmp_path / "model.npz")
    fit_code = f"fastcf.TagRec().fit(fastcf.read({str(directory_10m)!r})).save({model_path!r})"
    load_code = f"fastcf.load({model_path!r}).recommend(1)"

    first_fit = run_with_new_cache(fit_code)
    assert "compiling" in first_fit.stderr
    record("first fit, seconds", first_fit.seconds, at_most=20)

    cached_fit = run_with_new_cache(fit_code)
    assert "compiling" not in cached_fit.stderr
    record("cached fit, seconds", cached_fit.seconds)
    record("cached fit, peak GiB", cached_fit.peak_gib, SIZE, at_most=1)

    record("first load and recommend, seconds", run_with_new_cache(load_code).seconds, at_most=1.5)
    benchmark.pedantic(run_with_new_cache, (load_code,), rounds=3)
    record("load and recommend, seconds", benchmark.stats["min"], at_most=1.5)
