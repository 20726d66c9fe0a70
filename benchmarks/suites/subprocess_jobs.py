"""The functions that benchmarks call in a new process, through `measurement.run_job`.

This module imports nothing that would add to a job's peak memory.
"""

import time
from functools import partial
from unittest import mock

import numpy as np

import fastcf
from benchmarks.measurement import measure_seconds, time_call


def time_read_fit_recommend(model_name: str, ratings_path: str, tags_path: str) -> dict[str, float]:
    """Return the rating count, and the seconds of "read", "fit" and "recommend"."""
    model_class = getattr(fastcf, model_name)
    # A fit on data of this size loads the kernels.
    model_class(progress=False).fit(fastcf.synthetic(9000, 999, 2 * 10**6)).recommend()
    read_seconds, data = time_call(lambda: fastcf.read(ratings=ratings_path, tags=tags_path))
    fit_seconds, model = time_call(lambda: model_class(progress=False).fit(data))
    return {
        "rating_count": data.n_ratings,
        "read": read_seconds,
        "fit": fit_seconds,
        "recommend": measure_seconds(model.recommend),
    }


def time_blend_from_files(paths: dict[str, str]) -> dict[str, float]:
    """Return the event count, and the seconds of "fit" and "recommend".

    Args:
        paths: the keyword arguments of `fastcf.read`.
    """
    data = fastcf.read(**paths)
    fit_seconds, model = time_call(lambda: fastcf.TagBlend().fit(data))
    recommend_seconds = measure_seconds(lambda: sum(map(len, model.recommend_in_parts())))
    return {"event_count": len(data.events), "fit": fit_seconds, "recommend": recommend_seconds}


def time_updates(
    model_name: str, parameters: dict[str, float], arrays_path: str, round_count: int
) -> dict[str, float]:
    """Return the seconds of `fold_in` and the next list, for one "event" and for one cold "item".

    Args:
        arrays_path: an .npz file of three rating columns and three tagging columns.
    """
    columns = tuple(np.load(arrays_path).values())
    data = fastcf.Dataset(columns[:3], tags=columns[3:])
    model = getattr(fastcf, model_name)(**parameters).fit(data)
    user = 5
    cold_item = 10**6
    model.recommend(user)
    updates = {
        "event": fastcf.Dataset(([user], [7], [4.0])),
        "item": fastcf.Dataset(([user], [cold_item], [4.0]), item_tags=([cold_item], [3])),
    }

    def apply_update(update: fastcf.Dataset) -> None:
        model.fold_in(update).recommend(user)

    return {
        name: measure_seconds(partial(apply_update, update), round_count)
        for name, update in updates.items()
    }


def time_bayesian_fit(item_count: int, sweep_count: int) -> float:
    """Return the seconds of a fit on 10 ratings per item, in which every item occurs."""
    rng = np.random.default_rng(0)
    skewed_items = (item_count * rng.random(9 * item_count) ** 3).astype(int)
    items = np.append(np.arange(item_count), skewed_items)
    users = rng.integers(item_count // 20, size=len(items))
    data = fastcf.Dataset((users, items, rng.integers(1, 6, len(items))))
    del users, skewed_items  # they would add to the peak memory
    fastcf.BayesianTagRec(sweeps=2).fit(fastcf.synthetic())  # loads the kernels
    model = fastcf.BayesianTagRec(sweeps=sweep_count, progress=False)
    return measure_seconds(lambda: model.fit(data))


def run_command(arguments: list[str]) -> None:
    from fastcf.cli import main

    main(arguments, standalone_mode=False)


def reproduce_with_fewer_repeats(arguments: list[str]) -> list[float]:
    """Run `fastcf reproduce` with a fifth of its repeats, or with all if they are under five.

    Returns:
        For each call of `compare`, the estimated seconds of the omitted repeats.
    """
    from fastcf.reproduction import cfui_paper, tagrec_paper

    omitted_seconds = []

    def compare_with_fewer_repeats(*compare_arguments, repeats, **options):
        run_count = repeats // 5 or repeats
        start_time = time.perf_counter()
        results = fastcf.compare(*compare_arguments, repeats=run_count, **options)
        seconds_per_repeat = (time.perf_counter() - start_time) / run_count
        omitted_seconds.append(seconds_per_repeat * (repeats - run_count))
        return results

    with (
        mock.patch.object(cfui_paper, "compare", compare_with_fewer_repeats),
        mock.patch.object(tagrec_paper, "compare", compare_with_fewer_repeats),
    ):
        run_command(["reproduce", *arguments])
    return omitted_seconds
