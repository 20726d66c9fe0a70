"""Tag suggestions, updates, diversified lists, cold items and the service."""

import gc
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import fastcf
from benchmarks import datasets, evaluation_cases, service
from benchmarks.datasets import select_rows
from benchmarks.measurement import measure_seconds, run_job
from benchmarks.reporting.tolerances import RANKING_ACCURACY, TIME_RATIO
from benchmarks.suites.subprocess_jobs import time_updates

F1_GOALS = {"lastfm": 0.290, "movietags": 0.172}
# These parameters shorten the fit, and leave the size of the model unchanged.
UPDATED_MODELS = {
    "TagBlend": {"sweeps": 4},
    "TagALS": {"sweeps": 2},
    "TagEASE": {
        "penalty": 10,
        "tag_weight": 2,
        "plain_share": 0,
        "own_weight": 0.35,
        "popularity": 0,
    },
    "BayesianTagRec": {"sweeps": 4},
    "TagRec": {"epochs": 2},
    "CFUI": {},
}
REQUEST_COUNT = 300


def select_first_users(table, user_count):
    return select_rows(table, np.isin(table[0], np.unique(table[0])[:user_count]))


@pytest.mark.parametrize("dataset", F1_GOALS)
def test_tag_suggestion_accuracy(record, real_data, is_short, dataset):
    train, test = evaluation_cases.load_last_post_split(dataset)
    if is_short:
        train = select_first_users(train, 40)
        test = select_first_users(test, 40)
    model = fastcf.TagBlend(progress=False).fit(fastcf.Dataset(tags=train))
    posts = pd.DataFrame({"user": test[0], "item": test[1]}).drop_duplicates()
    f1_scores = {
        method: evaluation_cases.compute_f1_at_5(model.suggest_tags(posts, method=method), test)
        for method in ("blend", "item", "user", "folkrank")
    }
    for method, f1 in f1_scores.items():
        min_f1 = F1_GOALS[dataset] if method == "blend" else None
        record(method, f1, RANKING_ACCURACY, at_least=min_f1)
    evaluation = fastcf.evaluate(model, fastcf.Dataset(tags=test), "tag_f1")
    assert evaluation["tag_f1@5"] == pytest.approx(f1_scores["blend"])


def test_tag_suggestion_latency(benchmark, record, ratings_10m, is_short):
    """On 10M taggings: a third of the rated pairs, with three tags each."""
    rng = np.random.default_rng(0)
    post_count = len(ratings_10m[0]) // 3
    users = ratings_10m[0][:post_count].repeat(3)
    items = ratings_10m[1][:post_count].repeat(3)
    # Half of the tags depend on the item, and half on the user.
    tag_offsets = np.where(rng.random(len(users)) < 0.5, 31 * items, 17 * users)
    tags = (tag_offsets + 300 ** rng.random(len(users))).astype(int)
    tags %= 500 if is_short else 100_000
    timestamps = np.arange(post_count).repeat(3)
    data = fastcf.Dataset(tags=(users, items, tags, timestamps))
    model = benchmark.pedantic(fastcf.TagBlend(progress=False).fit, (data,))
    record("fit, seconds", benchmark.stats["min"])

    request_users = rng.choice(data.user_ids, REQUEST_COUNT).tolist()
    request_items = rng.choice(items, REQUEST_COUNT).tolist()
    pairs = list(zip(request_users, request_items, strict=True))
    requests = {
        "recommend": lambda: [model.recommend(user) for user in request_users],
        "suggest_tags": lambda: [model.suggest_tags(user, item) for user, item in pairs],
        "suggest_tags with prefix": lambda: [
            model.suggest_tags(user, item, given=[5], prefix="12") for user, item in pairs
        ],
    }
    seconds = {}
    for name, run_requests in requests.items():
        seconds[name] = measure_seconds(run_requests, 4) / REQUEST_COUNT
        record(f"{name}, seconds", seconds[name])
    time_ratio = seconds["suggest_tags"] / seconds["recommend"]
    record("suggest_tags, time relative to recommend", time_ratio, TIME_RATIO, at_most=1)


@pytest.fixture(scope="module")
def array_paths(tables_10m, is_short, tmp_path_factory):
    """The .npz files of the rating and tagging columns, for the sizes "10M" and "500K"."""
    directory = tmp_path_factory.mktemp("updates")
    tables_500k = tables_10m
    if not is_short:
        tables_500k = datasets.generate_ratings_10m(user_count=3500, item_count=2400)
    paths = {}
    for size, (ratings, taggings) in {"10M": tables_10m, "500K": tables_500k}.items():
        paths[size] = str(directory / f"{size}.npz")
        np.savez(paths[size], *ratings, *taggings)
    return paths


@pytest.mark.parametrize("model_name", UPDATED_MODELS)
def test_update_latency(record, array_paths, is_short, model_name):
    if is_short and model_name != "TagRec":
        pytest.skip("the same code for another model")
    round_count = 2 if is_short else 100
    seconds = {
        size: run_job(
            time_updates, model_name, UPDATED_MODELS[model_name], path, round_count
        ).output
        for size, path in array_paths.items()
    }
    for update in ("event", "item"):
        time_ratio = seconds["10M"][update] / seconds["500K"][update]
        record(f"{update}, seconds", seconds["10M"][update])
        record(f"{update}, time relative to 500K", time_ratio, TIME_RATIO, at_most=2)


@pytest.fixture(scope="module")
def blend_10m(ratings_10m, taggings_10m):
    data = fastcf.Dataset(interactions=ratings_10m[:2], tags=taggings_10m)
    return fastcf.TagBlend(progress=False).fit(data)


def apply_update(model, update, user):
    """Fold `update` in, make the list of `user`, and return the updated model."""
    model = model.fold_in(update)
    model.recommend(user)
    return model


def test_update_stream(record, blend_10m, is_short):
    event_count = 100 if is_short else 10_000
    decile_size = event_count // 10
    model = blend_10m
    times = []
    resident_bytes = []
    events = service.generate_events(model.data_.user_ids, model.data_.item_ids, event_count)
    for user, item in events:
        update = fastcf.Dataset(interactions=([user], [item]))
        start_time = time.perf_counter()
        model = apply_update(model, update, user)
        times.append(time.perf_counter() - start_time)
        if len(times) in (decile_size, event_count):
            gc.collect()
            resident_bytes.append(psutil.Process().memory_info().rss)
    first_seconds = np.median(times[:decile_size])
    last_seconds = np.median(times[-decile_size:])
    record("first decile, seconds", first_seconds)
    record("last decile, seconds", last_seconds)
    record("last relative to first", last_seconds / first_seconds, TIME_RATIO, at_most=1.3)
    record("memory growth, MB", max(0, resident_bytes[1] - resident_bytes[0]) / 1e6, at_most=20)


def test_update_after_many_cold_items(record, blend_10m, is_short):
    """Adds one cold item to the fitted model, and to one whose catalog cold items have doubled."""
    rng = np.random.default_rng(0)
    item_count = 101 if is_short else 10_001
    users = rng.choice(blend_10m.data_.user_ids, item_count)
    taggings = users, 10**6 + np.arange(item_count), rng.integers(1, 50, item_count)
    update = fastcf.Dataset(tags=select_rows(taggings, slice(-1, None)))
    extended_model = blend_10m.fold_in(fastcf.Dataset(tags=select_rows(taggings, slice(-1))))
    first_seconds = measure_seconds(lambda: apply_update(blend_10m, update, users[-1]), 30)
    last_seconds = measure_seconds(lambda: apply_update(extended_model, update, users[-1]), 30)
    record("first, seconds", first_seconds)
    record("last, seconds", last_seconds)
    record("last relative to first", last_seconds / first_seconds, TIME_RATIO, at_most=1.3)


def test_service_under_load(record, blend_10m, is_short, tmp_path):
    blend_10m.save(tmp_path / "model.npz")
    user_ids = blend_10m.data_.user_ids
    item_ids = blend_10m.data_.item_ids
    event_count = 20 if is_short else 1000
    with service.run_service(tmp_path) as port:
        service.run_load(port, user_ids, item_ids, 40, reader_count=1)  # compiles the kernels
        load = service.run_load(port, user_ids, item_ids, event_count, event_interval=0.01)
    assert load.failure_count == 0  # the manual states this
    for request, times in (("recommend", load.recommend_seconds), ("event", load.event_seconds)):
        for label, quantile in (("median", 0.5), ("p99", 0.99), ("maximum", 1)):
            record(f"{request}, {label}", np.quantile(times, quantile))
    record("request count", len(load.recommend_seconds))
    record("requests per second", service.READER_COUNT / np.mean(load.recommend_seconds))
    record("reload, seconds", load.reload_seconds)


@pytest.mark.parametrize("dataset", ["ml-latest-small", "lastfm"])
def test_diversity(record, real_data, is_short, dataset):
    if dataset == "lastfm":
        taggings, _ = datasets.load_folksonomy_split("lastfm", train_fraction=1.0, seed=0)
        data = fastcf.Dataset(tags=taggings)
    else:
        data = fastcf.read(real_data / dataset, genres=True)
    if is_short:
        data = data.prune(1, 100)
    train, test = data.split(per_user=True)
    model = fastcf.TagBlend(progress=False).fit(train)
    metrics = ["ndcg", "tag_diversity"]
    for diversity in (0, 0.3, 0.5, 0.7):
        recommendations = model.recommend(diversity=diversity)
        evaluation = fastcf.evaluate(recommendations, test, metrics, train=train)
        record(f"ndcg, {diversity}", evaluation["ndcg@10"], RANKING_ACCURACY)
        record(f"tag_diversity, {diversity}", evaluation["tag_diversity@10"])


@pytest.mark.parametrize("model_name", ["TagBlend", "TagALS", "TagEASE"])
def test_cold_item_accuracy(record, real_data, is_short, model_name):
    """A fifth of Last.fm's artists are cold. Their tags or posts are absent, fitted or folded in."""
    if is_short and model_name != "TagALS":
        pytest.skip("the same code for another model")
    case = evaluation_cases.CASE_LOADERS["lastfm-80"]()
    taggings = case.train["tags"]
    items = taggings[1]
    cold_items = np.flatnonzero(np.random.default_rng(0).random(items.max() + 1) < 0.2)
    is_cold = np.isin(items, cold_items)
    warm_taggings = select_rows(taggings, ~is_cold)
    cold_taggings = select_rows(taggings, is_cold)

    def fit_model(**tables):
        return getattr(fastcf, model_name)(progress=False).fit(fastcf.Dataset(**tables))

    warm_model = fit_model(tags=warm_taggings)
    models = {
        "absent": warm_model,
        "tags in fit": fit_model(tags=warm_taggings, item_tags=cold_taggings[1:]),
        "tags folded in": warm_model.fold_in(fastcf.Dataset(item_tags=cold_taggings[1:])),
        "posts folded in": warm_model.fold_in(fastcf.Dataset(tags=cold_taggings)),
        "posts in fit": fit_model(tags=taggings),
    }
    for scenario, model in models.items():
        recommendations = model.recommend(np.unique(case.test[0]))
        _, ndcg = evaluation_cases.compute_recall_and_ndcg(recommendations, case)
        record(f"{scenario}, fraction", np.isin(recommendations.item, cold_items).mean())
        record(f"{scenario}, NDCG", ndcg, RANKING_ACCURACY)
