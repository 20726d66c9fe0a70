"""TagBlend and TagALS: accuracy on public data, speed against the baseline libraries, and memory."""

import functools
from functools import partial

import numpy as np
import pytest

import fastcf
from benchmarks import datasets, evaluation_cases
from benchmarks.baselines import als
from benchmarks.baselines.blas import limit_blas_threads
from benchmarks.baselines.ranking import ImplicitAls, build_interaction_matrix
from benchmarks.datasets import select_rows
from benchmarks.measurement import (
    compute_precision_at_10,
    copy_without_caches,
    measure_seconds,
    run_job,
    time_call,
)
from benchmarks.reporting.tolerances import RANKING_ACCURACY, SIZE, SPEEDUP, TIME_RATIO
from benchmarks.suites.subprocess_jobs import time_blend_from_files

ALS_RANKS = [32, 64, 128, 256]
# TagBlend's minimum recall and NDCG. In the other cases, its goal is relative to TagEASE.
ACCURACY_GOALS = {
    "gowalla": (0.195, 0.158),
    "beauty": (0.110, 0.066),
    "sports": (0.070, 0.041),
    "movies-last": (None, 0.083),
    "movies-latest-fifth": (None, 0.175),
}
# In these cases, the goals apply to the protocol of `recommend_strictly`.
SEQUENCE_CASES = ("beauty", "sports")
REQUEST_COUNT = 300


@functools.cache
def load_case(name, is_short):
    case = evaluation_cases.CASE_LOADERS[name]()
    if not is_short:
        return case
    events = next(iter(case.train.values()))
    users = np.unique(events[0])[:150]
    items = np.unique(events[1])[:1000]
    train = {}
    for table_name, table in case.train.items():
        selected_ids = items if table_name == "item_tags" else users
        train[table_name] = select_rows(table, np.isin(table[0], selected_ids))
    return case._replace(train=train, test=select_rows(case.test, np.isin(case.test[0], users)))


def fit_and_recommend(model_name, case):
    model = getattr(fastcf, model_name)(progress=False).fit(fastcf.Dataset(**case.train))
    return model.recommend(np.unique(case.test[0]), case.n)


def recommend_strictly(case):
    """Fold in each user's last training item instead of fitting it, as sequence models do."""
    events = case.train["interactions"]
    is_last = evaluation_cases.get_last_event_mask(events[0])
    tables = case.train | {"interactions": select_rows(events, ~is_last)}
    model = fastcf.TagBlend(progress=False).fit(fastcf.Dataset(**tables))
    model = model.fold_in(fastcf.Dataset(interactions=select_rows(events, is_last)))
    return model.recommend(np.unique(case.test[0]), case.n)


@pytest.mark.parametrize("case_name", evaluation_cases.CASE_LOADERS)
def test_accuracy(record, real_data, is_short, case_name):
    case = load_case(case_name, is_short)
    recommendations = {}
    for name in ("TagBlend", "TagALS", "TagEASE"):
        seconds, recommendations[name] = time_call(partial(fit_and_recommend, name, case))
        record(f"{name}, seconds", seconds)
    name_with_goal = "TagBlend"
    if case_name in SEQUENCE_CASES:
        recommendations["strict"] = recommend_strictly(case)
        name_with_goal = "strict"

    goals = {name_with_goal: ACCURACY_GOALS.get(case_name, (None, None))}
    ndcgs = {}
    for name, table in recommendations.items():
        recall, ndcgs[name] = evaluation_cases.compute_recall_and_ndcg(table, case)
        min_recall, min_ndcg = goals.get(name, (None, None))
        record(f"{name}, recall", recall, RANKING_ACCURACY, at_least=min_recall)
        record(f"{name}, NDCG", ndcgs[name], RANKING_ACCURACY, at_least=min_ndcg)
    ratio = ndcgs["TagBlend"] / max(ndcgs["TagEASE"], 1e-9)
    record(
        "NDCG relative to TagEASE", ratio, at_least=None if case_name in ACCURACY_GOALS else 0.98
    )


def test_movielens_small(record, real_data, is_short, tmp_path):
    data = fastcf.read(real_data / "ml-latest-small")
    if is_short:
        data = data.prune(1, 150)
    train, test = data.split(per_user=True)

    def fit_model(model):
        model.fit(copy_without_caches(train))

    fit_model(fastcf.TagBlend(progress=False))  # compiles the kernels
    max_megabytes = {"TagBlend": 50, "TagEASE": 60}
    min_precisions = {"TagBlend": 0.296}
    path = tmp_path / "model.npz"
    seconds = {}
    for name in ("TagBlend", "TagEASE", "BayesianTagRec", "Popular"):
        model = getattr(fastcf, name)(progress=False)
        seconds[name] = measure_seconds(partial(fit_model, model), 1 if is_short else 3)
        model.save(path)
        precision = compute_precision_at_10(model, test)
        record(f"{name}, seconds", seconds[name])
        record(f"{name}, MB", path.stat().st_size / 1e6, SIZE, at_most=max_megabytes.get(name))
        record(f"{name}, precision", precision, RANKING_ACCURACY, at_least=min_precisions.get(name))
    time_ratio = seconds["TagBlend"] / seconds["BayesianTagRec"]
    record("time relative to BayesianTagRec", time_ratio, TIME_RATIO, at_most=2.5)


def build_gowalla_matrices(is_short):
    case = load_case("gowalla", is_short)
    train = case.train["interactions"]
    users, items = datasets.concatenate_tables([train, case.test])
    shape = users.max() + 1, items.max() + 1
    return build_interaction_matrix(train, shape), build_interaction_matrix(case.test, shape)


@pytest.mark.parametrize("rank", ALS_RANKS)
@pytest.mark.parametrize("dataset", ["gowalla", "10M"])
def test_als(request, record, is_short, dataset, rank):
    """Each library starts from the same matrix. On Gowalla, each is tuned on the same grid."""
    if is_short and rank != ALS_RANKS[0]:
        pytest.skip("each rank compiles new kernels")
    fits = {"implicit": als.fit_implicit, "irspack": als.fit_irspack, "TagALS": als.fit_tag_als}
    if is_short:
        del fits["irspack"]
    if dataset == "gowalla":
        request.getfixturevalue("real_data")
        train, test = build_gowalla_matrices(is_short)
        grid = als.SETTINGS_GRID[:1] if is_short else als.SETTINGS_GRID
        settings = {name: als.select_settings(fit, train, rank, grid) for name, fit in fits.items()}
    else:
        train = build_interaction_matrix(request.getfixturevalue("ratings_10m"))
        test = None
        settings = dict.fromkeys(fits, als.DEFAULT_SETTINGS)

    als.fit_tag_als(train, rank, settings["TagALS"])  # compiles the kernels
    seconds = {}
    baseline_recalls = []
    for name, fit_model in fits.items():
        run_fit = partial(fit_model, train, rank, settings[name])
        first_seconds, model = time_call(run_fit)
        seconds[name] = min(first_seconds, measure_seconds(run_fit))
        record(f"{name}, seconds", seconds[name])
        if test is None:
            continue
        recall = als.compute_recall_at_20(model, train, test)
        if name == "TagALS":
            record("TagALS, recall", recall, RANKING_ACCURACY, at_least=max(baseline_recalls))
        else:
            record(f"{name}, recall", recall)
            baseline_recalls.append(recall)
    tag_als_seconds = seconds.pop("TagALS")
    record("speedup", min(seconds.values()) / tag_als_seconds, SPEEDUP, at_least=3)


def test_blend_on_10m(compare_runtime, record, ratings_10m, taggings_10m):
    """The baseline has implicit's defaults: 15 sweeps at rank 100."""

    def run_model(model_name):
        data = fastcf.Dataset(interactions=ratings_10m[:2], tags=taggings_10m)
        return getattr(fastcf, model_name)(progress=False).fit(data).recommend()

    compare_runtime(
        partial(run_model, "TagBlend"),
        lambda: ImplicitAls(ratings_10m).fit(step_count=15, rank=100).recommend_all(),
        min_speedup=1.5,
        round_count=2,
    )
    for name in ("TagALS", "TagEASE"):
        record(f"{name}, seconds", measure_seconds(partial(run_model, name), 2))


def test_blend_on_gowalla(compare_runtime, real_data, is_short):
    pairs = load_case("gowalla", is_short).train["interactions"]

    def run_blend():
        model = fastcf.TagBlend(progress=False).fit(fastcf.Dataset(interactions=pairs))
        return model.recommend(n=20)

    def run_baseline():
        baseline = ImplicitAls(pairs).fit(step_count=15, rank=256, alpha=100, regularization=130)
        return baseline.recommend_all(n=20)

    compare_runtime(run_blend, run_baseline, min_speedup=1.5, round_count=2)


def test_single_request(record, ratings_10m, taggings_10m):
    """The mean over REQUEST_COUNT known users, and over anonymous users with the same items."""
    data = fastcf.Dataset(interactions=ratings_10m[:2], tags=taggings_10m)
    model = fastcf.TagBlend(progress=False).fit(data)
    baseline = ImplicitAls(ratings_10m).fit(step_count=1, rank=100)
    histories = {user: baseline.matrix[user] for user in range(REQUEST_COUNT)}

    def run_baseline():
        return [baseline.model.recommend(user, row) for user, row in histories.items()]

    baseline_seconds = measure_seconds(run_baseline, 5)
    with limit_blas_threads(1):
        baseline_seconds = min(baseline_seconds, measure_seconds(run_baseline, 5))
    record("baseline seconds", baseline_seconds / REQUEST_COUNT)

    requests = {
        "known user": lambda: [model.recommend(user) for user in histories],
        "anonymous user": lambda: [model.recommend_for(row.indices) for row in histories.values()],
    }
    for name, run_requests in requests.items():
        seconds = measure_seconds(run_requests, 5)
        time_ratio = seconds / baseline_seconds
        record(f"{name}, seconds", seconds / REQUEST_COUNT)
        record(f"{name}, time relative to baseline", time_ratio, TIME_RATIO, at_most=15)


@pytest.fixture(scope="module")
def directory_1m_items(is_short, tmp_path_factory):
    """Contains 10M events of 70,000 users, in which each of a million items occurs."""
    directory = tmp_path_factory.mktemp("1m_items")
    item_count = 1000 if is_short else 10**6
    user_count = item_count // 14
    ratings, taggings = datasets.generate_synthetic_tables(
        user_count, item_count, 9 * item_count, 10**4, item_count
    )
    users = np.append(ratings[0], np.random.default_rng(0).integers(user_count, size=item_count))
    items = np.append(ratings[1], np.arange(item_count))
    tag_columns = dict(zip(("user", "item", "tag"), taggings, strict=True))
    fastcf.write_table([{"user": users, "item": items}], directory / "ratings.parquet")
    fastcf.write_table([tag_columns], directory / "tags.parquet")
    return directory


@pytest.mark.parametrize(
    ("fixture_name", "table", "suffix", "max_gib"),
    [
        pytest.param("directory_10m", "interactions", "csv", 4, id="10M interactions"),
        pytest.param("directory_10m", "ratings", "csv", 4, id="10M ratings with timestamps"),
        pytest.param("directory_100m", "interactions", "parquet", 12, id="100M interactions"),
        pytest.param("directory_100m", "ratings", "parquet", 12, id="100M ratings"),
        pytest.param("directory_1m_items", "interactions", "parquet", 6, id="1M items"),
    ],
)
def test_time_and_memory(request, record, is_short, fixture_name, table, suffix, max_gib):
    """From the files to the top 10 of all users, in a new process."""
    if is_short and fixture_name == "directory_100m":
        pytest.skip("the same code as at 10M")
    directory = request.getfixturevalue(fixture_name)
    paths = {table: f"{directory}/ratings.{suffix}", "tags": f"{directory}/tags.{suffix}"}
    process = run_job(time_blend_from_files, paths)
    fit_seconds = process.output["fit"]
    recommend_seconds = process.output["recommend"]
    seconds_per_event = (fit_seconds + recommend_seconds) / process.output["event_count"]
    record("fit, seconds", fit_seconds)
    record("recommend, seconds", recommend_seconds)
    record("microseconds per event", 1e6 * seconds_per_event)
    record("peak GiB", process.peak_gib, SIZE, at_most=max_gib)
