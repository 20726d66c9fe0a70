"""Every model, call, interface and id type, on small and on large data."""

import functools
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastcf
from benchmarks.baselines.ranking import ImplicitAls
from benchmarks.datasets import SYNTHETIC_SIZES, generate_synthetic_tables
from benchmarks.measurement import measure_seconds, run_job
from benchmarks.reporting.tolerances import SPEEDUP
from benchmarks.suites.subprocess_jobs import run_command
from fastcf.models.rating import RatingModel
from fastcf.models.registry import get_built_in_models
from fastcf.utils.frames import build_polars_frame

MODELS = get_built_in_models()
MAX_PREDICTED_PAIRS = 10**6


@functools.lru_cache(2)
def generate_tables(size, id_type="integer"):
    """Return ratings and taggings whose user and item ids are "integer" or "text"."""
    sizes = SYNTHETIC_SIZES[size]
    tables = generate_synthetic_tables(*sizes)
    if id_type == "integer":
        return tables
    text_ids = np.array([f"id-{code}" for code in range(max(sizes[:2]))], object)
    return tuple((text_ids[users], text_ids[items], values) for users, items, values in tables)


# Other benchmarks time the fits on more than 1M rows.
@pytest.mark.parametrize("model_name", MODELS)
@pytest.mark.parametrize(("size", "id_type"), [("10K", "integer"), ("10K", "text"), ("1M", "text")])
def test_model_calls(record, is_short, tmp_path, model_name, size, id_type):
    ratings, taggings = generate_tables("10K" if is_short else size, id_type)
    data = fastcf.Dataset(ratings, tags=taggings)
    train, test = data.split(0.9)
    user_codes, item_codes = test.pairs.nonzero()
    users = data.user_ids[user_codes[:MAX_PREDICTED_PAIRS]]
    items = data.item_ids[item_codes[:MAX_PREDICTED_PAIRS]]
    model = MODELS[model_name](progress=False)
    model.fit(fastcf.synthetic(*SYNTHETIC_SIZES["10K"])).recommend()  # compiles the kernels
    path = tmp_path / "model"

    record("fit", measure_seconds(lambda: model.fit(train)))
    if isinstance(model, RatingModel):
        record("predict", measure_seconds(lambda: model.predict(users, items)))
    record("recommend", measure_seconds(model.recommend))
    record("recommend one", measure_seconds(lambda: model.recommend(users[:1])))
    record("evaluate", measure_seconds(lambda: fastcf.evaluate(model, test)))
    record("save", measure_seconds(lambda: model.save(path)))
    record("load", measure_seconds(lambda: fastcf.load(path)))
    path.unlink()


@pytest.mark.parametrize("id_type", ["integer", "text"])
@pytest.mark.parametrize("size", ["10K", "10M"])
def test_interfaces(benchmark, record, is_short, tmp_path, size, id_type):
    arrays, _ = generate_tables("10K" if is_short else size, id_type)
    model = fastcf.TagRec().fit(benchmark.pedantic(fastcf.Dataset, (arrays,), warmup_rounds=1))
    record("Dataset from arrays", benchmark.stats["min"])
    record("predict from arrays", measure_seconds(lambda: model.predict(*arrays[:2]), 2))

    columns = dict(zip(("user", "item", "rating"), arrays, strict=True))
    frames = {"pandas": pd.DataFrame(columns), "Polars": build_polars_frame(columns)}
    for library, frame in frames.items():
        record(f"Dataset from {library}", measure_seconds(partial(fastcf.Dataset, frame), 2))
        predict_pairs = partial(model.predict, frame["user"], frame["item"])
        record(f"predict from {library}", measure_seconds(predict_pairs, 2))

    csv_path = str(tmp_path / "ratings.csv")
    frames["Polars"].write_csv(csv_path)
    record("read CSV", measure_seconds(lambda: fastcf.read(ratings=csv_path), 2))
    record("polars.read_csv", measure_seconds(lambda: pl.read_csv(csv_path), 2))

    model_path = str(tmp_path / "model.npz")
    output_path = str(tmp_path / "output.csv")
    for arguments in (
        ["fit", "--ratings", csv_path, "--model", "tagrec", "--out", model_path],
        ["evaluate", "--ratings", csv_path, "--model", "tagrec"],
        ["predict", model_path, csv_path, "--out", output_path],
        ["recommend", model_path, "--out", output_path],
    ):
        record(f"fastcf {arguments[0]}", run_job(run_command, arguments).seconds)


@pytest.mark.parametrize("size", ["10K", "10M"])
def test_calls_against_implicit(record, is_short, tmp_path, size):
    ratings, _ = generate_tables("10K" if is_short else size)
    baseline = ImplicitAls(ratings).fit(step_count=1)
    model = fastcf.TagRec().fit(fastcf.Dataset(ratings))

    def record_speedup(call, function, baseline_function, at_least=None):
        speedup = measure_seconds(baseline_function, 3) / measure_seconds(function, 3)
        record(f"{call}, speedup", speedup, SPEEDUP, at_least=at_least)

    record_speedup(
        "fit",
        lambda: model.fit(fastcf.Dataset(ratings)),
        lambda: ImplicitAls(ratings).fit(),
        at_least=1,
    )
    record_speedup("recommend", model.recommend, baseline.recommend_all, at_least=1)
    ids = np.arange(100, 200)
    record_speedup(
        "recommend among 100",
        lambda: model.recommend(ids, candidates=ids),
        lambda: baseline.model.recommend(ids, baseline.matrix[ids], items=ids),
        at_least=1,
    )
    # implicit needs its matrix to recommend, so that is saved too. These two calls have no goal:
    # unlike implicit, fastcf syncs the file in `save`, and validates every index in `load`.
    model_path = tmp_path / "model.npz"
    baseline_paths = tmp_path / "baseline.npz", tmp_path / "matrix.npz"
    record_speedup("save", lambda: model.save(model_path), lambda: baseline.save(*baseline_paths))
    record_speedup("load", lambda: fastcf.load(model_path), lambda: baseline.load(*baseline_paths))
