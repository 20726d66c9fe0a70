"""The shared data of the suites, and the fixtures that compare fastcf with a baseline."""

import itertools
from pathlib import Path

import pytest

import fastcf
from benchmarks import datasets
from benchmarks.baselines.libmf import Libmf
from benchmarks.measurement import compute_rmse, time_call
from benchmarks.reporting.tolerances import RATING_ERROR, SPEEDUP
from benchmarks.suites import tuning

# The README's results come first and the longest runs last, so that an interruption loses least.
MODULE_ORDER = [
    "test_tagrec",
    "test_bayesian",
    "test_frontier",
    "test_ranking",
    "test_lists",
    "test_serving",
    "test_laptops",
    "test_logs",
    "test_accuracy",
    "test_100m_ratings",
    "test_cluster",
    "test_scaling",
    "test_hardware_limits",
    "test_interfaces",
    "test_papers",
    "test_shapes",
]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    indices = {module: index for index, module in enumerate(MODULE_ORDER)}
    items.sort(key=lambda item: indices.get(item.path.stem, len(MODULE_ORDER)))


@pytest.fixture(scope="session")
def is_short(pytestconfig):
    return pytestconfig.getoption("--short")


@pytest.fixture(scope="session")
def tables_10m(is_short):
    """The synthetic ratings and taggings."""
    if is_short:
        return datasets.generate_ratings_10m(user_count=500, item_count=400)
    return datasets.generate_ratings_10m()


@pytest.fixture(scope="session")
def ratings_10m(tables_10m):
    return tables_10m[0]


@pytest.fixture(scope="session")
def taggings_10m(tables_10m):
    return tables_10m[1]


@pytest.fixture(scope="session")
def split_10m(ratings_10m):
    """The training and the test ratings."""
    return datasets.split_ratings(ratings_10m, 0.9, seed=0)


@pytest.fixture(scope="session")
def train_10m(split_10m, taggings_10m):
    """The Dataset of the training ratings and all taggings."""
    return fastcf.Dataset(ratings=split_10m[0], tags=taggings_10m)


@pytest.fixture(scope="session")
def study_10m(split_10m, taggings_10m, is_short):
    return tuning.Study(*split_10m, taggings_10m, tuning.STEP_COUNTS_10M, is_short)


@pytest.fixture(scope="session")
def study_1m(real_data, is_short):
    return tuning.Study.from_movielens("1m", is_short)


@pytest.fixture(scope="session")
def directory_10m(tables_10m, tmp_path_factory) -> Path:
    """Contains ratings.csv, ratings.dat and tags.csv."""
    directory = tmp_path_factory.mktemp("10m")
    datasets.write_movielens_files(*tables_10m, directory)
    return directory


@pytest.fixture(scope="session")
def directory_100m(is_short, tmp_path_factory) -> Path:
    """Contains ratings.parquet and tags.parquet."""
    directory = tmp_path_factory.mktemp("100m")
    batches = itertools.islice(datasets.generate_ratings_100m(), 1 if is_short else None)
    datasets.write_batches(list(batches), directory)
    return directory


@pytest.fixture
def compare_runtime(benchmark, record, is_short):
    def compare_functions(
        function, baseline_function, min_speedup=None, round_count=5, baseline_round_count=None
    ):
        """Record the minimum times of alternating rounds, and return both functions' results."""
        function()  # compiles the kernels
        if is_short:
            round_count = 1
        baseline_times = []
        baseline_result = None

        def run_baseline_round():
            nonlocal baseline_result
            if len(baseline_times) < (baseline_round_count or round_count):
                seconds, baseline_result = time_call(baseline_function)
                baseline_times.append(seconds)

        result = benchmark.pedantic(function, setup=run_baseline_round, rounds=round_count)
        seconds = benchmark.stats["min"]
        record("seconds", seconds)
        record("baseline seconds", min(baseline_times))
        record("speedup", min(baseline_times) / seconds, SPEEDUP, at_least=min_speedup)
        return result, baseline_result

    return compare_functions


@pytest.fixture
def compare_at_equal_error(compare_runtime, record):
    def compare_methods(study, method, baseline_method, has_error_goal=False, **runtime_options):
        """Record the fit times and test errors of two methods at equal validation error."""
        step_count, baseline_step_count = study.select_equal_error_steps(method, baseline_method)
        record("settings", study.format_settings(method, step_count))
        record("baseline settings", study.format_settings(baseline_method, baseline_step_count))
        model, baseline = compare_runtime(
            study.build_fit(method, step_count),
            study.build_fit(baseline_method, baseline_step_count),
            **runtime_options,
        )
        baseline_error = study.compute_error(baseline)
        record("baseline RMSE", baseline_error)
        max_error = baseline_error if has_error_goal else None
        record("RMSE", study.compute_error(model), RATING_ERROR, at_most=max_error)

    return compare_methods


@pytest.fixture
def compare_with_libmf(compare_runtime, record):
    def compare_fits(train, test, taggings, **runtime_options):
        """Record the fit times and test errors of TagRec's defaults and LIBMF."""
        model, baseline = compare_runtime(
            lambda: fastcf.TagRec(progress=False).fit(fastcf.Dataset(train, tags=taggings)),
            lambda: Libmf(train),
            **runtime_options,
        )
        users, items, ratings = test
        baseline_error = compute_rmse(baseline.predict(users, items).clip(0.5, 5), ratings)
        record("baseline RMSE", baseline_error)
        error = compute_rmse(model.predict(users, items), ratings)
        record("RMSE", error, RATING_ERROR, at_most=baseline_error)

    return compare_fits
