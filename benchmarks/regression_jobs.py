"""The jobs of `benchmarks.regressions`.

Each runs in a new process, in the directory of its input files, with the fastcf of any commit. So
this module uses only public names, and imports nothing that would add to a job's peak memory.
A job returns its measurements by name, or None to be measured as a whole process.
"""

import os
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fastcf

Measurements = dict[str, float]

RANKERS = (
    "CFUI",
    "TSA",
    "PLSA",
    "TopicBased",
    "Fusion",
    "Diffusion",
    "ItemKNN",
    "Popular",
    "TagEASE",
)


def _measure_warm(function: Callable[[], object], round_count: int) -> float:
    """Return the minimum seconds of `round_count` calls, after one call that loads the kernels."""
    function()
    return min(timeit.repeat(function, number=1, repeat=round_count))


def _measure_fit(model: fastcf.Model, data: fastcf.Dataset, round_count: int) -> float:
    return _measure_warm(lambda: model.fit(data.replace()), round_count)


def _measure_fit_and_recommend(
    model: fastcf.Model, data: fastcf.Dataset, round_count: int
) -> float:
    return _measure_warm(lambda: model.unfitted().fit(data.replace()).recommend(), round_count)


def _load_table(path: str) -> tuple[np.ndarray, ...]:
    return tuple(np.load(path).values())


def _read_without_timestamps() -> fastcf.Dataset:
    return fastcf.read(ratings="integer.csv", tags="tags.csv")


def measure_tagrec_calls(size: str) -> Measurements:
    if size == "10K":
        ratings, taggings = next(fastcf.synthetic_parts(300, 500, 10_000, 100, 2000))
        round_count = 30
    else:
        ratings = _load_table("ratings.npz")
        taggings = _load_table("tags.npz")
        round_count = 4
    model = fastcf.TagRec().fit(fastcf.Dataset(ratings))
    ids = np.arange(100, 200)
    return {
        "fit from arrays": _measure_warm(
            lambda: fastcf.TagRec().fit(fastcf.Dataset(ratings, tags=taggings)), round_count
        ),
        "top 10 for all": _measure_warm(model.recommend, round_count),
        "one user, 300 times": _measure_warm(lambda: list(map(model.recommend, range(300))), 30),
        "among 100": _measure_warm(lambda: model.recommend(ids, candidates=ids), 300),
        "predict": _measure_warm(lambda: model.predict(*ratings[:2]), round_count),
        "save": _measure_warm(lambda: model.save("calls.npz"), round_count),
        "load": _measure_warm(lambda: fastcf.load("calls.npz"), round_count),
    }


def measure_objective() -> Measurements:
    objective = fastcf.TagRecObjective(fastcf.Dataset(_load_table("ratings.npz")))
    seconds = {}
    for rank in (10, 20, 32, 64):
        factors = [np.full((row_count, rank), 0.1, np.float32) for row_count in objective.sizes]
        seconds[f"rank {rank}"] = _measure_warm(partial(objective.value_and_grad, *factors), 10)
    return seconds


def measure_read() -> Measurements:
    return {
        suffix: _measure_warm(partial(fastcf.read, ratings=f"ratings.{suffix}"), 2)
        for suffix in ("csv", "dat")
    }


def fit_and_save_tagrec() -> None:
    fastcf.TagRec().fit(fastcf.read(".")).save("model.npz")


def load_and_recommend() -> None:
    fastcf.load("model.npz").recommend(1)


def measure_bayesian_fit() -> Measurements:
    model = fastcf.BayesianTagRec(sweeps=12)
    seconds = timeit.timeit(lambda: model.fit(_read_without_timestamps()), number=1)
    model.save("bayesian.npz")
    return {"12 sweeps": seconds, "file bytes": Path("bayesian.npz").stat().st_size}


def fit_bayesian_at_rank_128() -> None:
    fastcf.BayesianTagRec(rank=128, sweeps=4).fit(_read_without_timestamps())


def recommend_from_files(model_name: str) -> None:
    data = fastcf.read(interactions="ratings.csv", tags="tags.csv")
    getattr(fastcf, model_name)().fit(data).recommend()


def measure_lastfm() -> Measurements:
    data = fastcf.read("real/hetrec-lastfm", play_counts=False)
    train, _ = data.prune(10, 10).split(per_user=True)
    return {
        name: _measure_fit_and_recommend(getattr(fastcf, name)(), train, 2)
        for name in ("CFUI", "TagEASE")
    }


def measure_extreme_shapes() -> Measurements:
    datasets = {
        "1,000,000 items": (20_000, 10**6, 5 * 10**6, 3000, 100_000),
        "100 items": (300_000, 100, 5 * 10**6, 100, 50_000),
    }
    seconds = {}
    for shape, sizes in datasets.items():
        data = fastcf.synthetic(*sizes)
        for name in ("TagRec", "Biases", "UserMean", "TSA", "TopicBased", "Popular"):
            model = getattr(fastcf, name)()
            seconds[f"{name}, {shape}"] = _measure_fit_and_recommend(model, data, 1)
    return seconds


def measure_interfaces(id_type: str) -> Measurements:
    import pandas as pd
    import polars as pl

    path = f"{id_type}.csv"
    tables = {"Polars": pl.read_csv(path), "pandas": pd.read_csv(path)}
    pairs = {name: (frame["user"], frame["item"]) for name, frame in tables.items()}
    tables["arrays"] = tuple(column.to_numpy() for column in tables["Polars"])
    pairs["arrays"] = tables["arrays"][:2]
    model = fastcf.TagRec().fit(fastcf.Dataset(tables["arrays"]))
    seconds = {}
    for name, table in tables.items():
        seconds[f"Dataset from {name}"] = _measure_warm(partial(fastcf.Dataset, table), 1)
        seconds[f"predict from {name}"] = _measure_warm(partial(model.predict, *pairs[name]), 1)
    seconds["read"] = _measure_warm(partial(fastcf.read, ratings=path), 1)
    return seconds


def run_command(command_line: str) -> None:
    from fastcf.cli import main

    main(command_line.split(), standalone_mode=False)


def reproduce_paper(paper: str, dataset: str) -> None:
    run_command(f"reproduce {paper} real/{dataset} --quick -o {tempfile.mkdtemp(dir='.')}")


def measure_scaling() -> Measurements:
    sparse_tags = fastcf.synthetic(10**4, 10**4, 10**6, 10**4, 10**5)
    dense_tags = fastcf.synthetic(10**4, 10**4, 10**6, 10**4, 10**7)
    fits = {f"TagRec, rank {rank}": (fastcf.TagRec(rank, 3), sparse_tags) for rank in (16, 256)}
    for label, data, threads in (
        ("10M taggings", dense_tags, None),
        ("one thread", sparse_tags, 1),
    ):
        fits[f"TagRec, {label}"] = (fastcf.TagRec(epochs=3, threads=threads), data)
        fits[f"Gibbs, {label}"] = (fastcf.BayesianTagRec(sweeps=4, threads=threads), data)
        fits[f"EM, {label}"] = (fastcf.TSA(iterations=4, threads=threads), data)
    for workset_size in (50, 3200):
        model = fastcf.CFUI(workset_factor=workset_size // 10, rounds=1)
        fits[f"EM, workset {workset_size}"] = (model, sparse_tags)
    return {name: _measure_fit(model, data, 2) for name, (model, data) in fits.items()}


def measure_movielens_1m() -> Measurements:
    ratings = _load_table("1m.npz")
    item_tags = _load_table("1m-tags.npz")

    def fit_model(model: fastcf.Model) -> None:
        model.fit(fastcf.Dataset(ratings, item_tags=item_tags))

    models = (fastcf.TagRec(epochs=4, penalty=0.7), fastcf.BayesianTagRec(sweeps=20))
    return {type(model).__name__: _measure_warm(partial(fit_model, model), 3) for model in models}


def measure_cluster() -> Measurements:
    from distributed import LocalCluster

    paths = {"ratings": Path("rated.parquet").resolve(), "tags": Path("tagged.parquet").resolve()}
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    seconds = {}
    with cluster, cluster.get_client() as client:
        worker_paths = client.run(lambda: __import__("fastcf").__file__)
        assert set(worker_paths.values()) == {fastcf.__file__}, worker_paths
        for model in (fastcf.TagRec(), fastcf.BayesianTagRec(sweeps=6), fastcf.CFUI()):
            fit_model = partial(fastcf.distributed.fit, model, client=client, **paths)
            seconds[type(model).__name__] = _measure_warm(fit_model, 1)
    return seconds


def recommend_on_wide_data(
    model_name: str, item_count: int, tag_count: int, tagging_count: int, **parameters: int
) -> None:
    data = fastcf.synthetic(70_000, item_count, 10**7, tag_count, tagging_count)
    getattr(fastcf, model_name)(**parameters).fit(data).recommend()


def measure_100m(model_name: str, suffix: str, **parameters: int) -> Measurements:
    start_time = timeit.default_timer()
    data = fastcf.read(ratings=f"100m/ratings.{suffix}", tags=f"100m/tags.{suffix}")
    read_seconds = timeit.default_timer() - start_time
    model = getattr(fastcf, model_name)(**parameters)
    return {
        "read": read_seconds,
        "fit": timeit.timeit(lambda: model.fit(data), number=1),
        "top 10 for all": timeit.timeit(model.recommend, number=1),
    }


class Job(NamedTuple):
    run: Callable[[], Measurements | None]
    round_count: int = 3  # the first round may compile kernels
    measures_memory: bool = True
    has_empty_cache: bool = False


# Jobs whose names start with the same word read each other's output files.
JOBS = {
    "10K": Job(partial(measure_tagrec_calls, "10K"), measures_memory=False),
    "10M": Job(partial(measure_tagrec_calls, "10M"), measures_memory=False),
    "objective": Job(measure_objective, measures_memory=False),
    "read": Job(measure_read),
    "start-up, first fit": Job(fit_and_save_tagrec, 2, has_empty_cache=True),
    "start-up, cached fit": Job(fit_and_save_tagrec),
    "start-up, load and list": Job(load_and_recommend, 6),
    "BayesianTagRec": Job(measure_bayesian_fit),
    **{f"{name} from files": Job(partial(recommend_from_files, name), 2) for name in RANKERS},
    "Last.fm": Job(measure_lastfm, 2),
    "extreme shapes": Job(measure_extreme_shapes, 2, measures_memory=False),
    "integer ids": Job(partial(measure_interfaces, "integer"), 2, measures_memory=False),
    "text ids": Job(partial(measure_interfaces, "text"), 2, measures_memory=False),
    "fastcf fit": Job(partial(run_command, "fit --ratings text.csv --model tagrec -o text.npz")),
    "fastcf predict": Job(partial(run_command, "predict text.npz text.csv -o out.csv")),
    "fastcf recommend": Job(partial(run_command, "recommend text.npz -o out.csv")),
    "reproduce tagrec": Job(partial(reproduce_paper, "tagrec", "ml-latest-small"), 2),
    "reproduce cfui": Job(partial(reproduce_paper, "cfui", "hetrec-lastfm"), 2),
    "scaling": Job(measure_scaling, 2),
    "rank 128": Job(fit_bayesian_at_rank_128, 1),
    "cluster": Job(measure_cluster, 1, measures_memory=False),
    "wide, 100,000 tags": Job(partial(recommend_on_wide_data, "CFUI", 10**4, 10**5, 3 * 10**6), 1),
    "wide, a million items": Job(partial(recommend_on_wide_data, "CFUI", 10**6, 10**4, 10**6), 1),
    "wide, TagEASE": Job(
        partial(recommend_on_wide_data, "TagEASE", 110_000, 10**4, 300_000, exact_items=0), 1
    ),
    "100M, TagRec from Parquet": Job(partial(measure_100m, "TagRec", "parquet"), 2),
    "100M, TagRec from CSV": Job(partial(measure_100m, "TagRec", "csv"), 1),
    "100M, BayesianTagRec": Job(partial(measure_100m, "BayesianTagRec", "parquet", sweeps=4), 1),
    "100M, CFUI": Job(partial(measure_100m, "CFUI", "parquet", rounds=1), 1),
}
if os.environ.get("FASTCF_ML1M"):
    JOBS["MovieLens 1M"] = Job(measure_movielens_1m, 2)
