"""Every model on data of extreme shapes, in a worker process that is killed at a timeout."""

import multiprocessing

import numpy as np
import pytest

import fastcf
from benchmarks import datasets
from benchmarks.measurement import measure_seconds
from fastcf.models.registry import get_built_in_models

MODELS = get_built_in_models()
TIMEOUT_SECONDS = 300  # per call
CALLS = ("fit", "recommend")
# Users, items, ratings, tags and taggings. The shapes with a million items get one more rating each.
SHAPES = {
    "a million items": (70_000, 10**6, 9 * 10**6, 3000, 100_000),
    "100 items": (600_000, 100, 10**7, 100, 100_000),
    "sorted by time": (70_000, 10_000, 10**7, 3000, 100_000),
    "one user with a million ratings": (70_000, 10**6, 9 * 10**6, 3000, 100_000),
}


def generate_tables(shape, is_short):
    sizes = [max(50, size // 2000) for size in SHAPES[shape]] if is_short else SHAPES[shape]
    user_count, item_count = sizes[:2]
    ratings, taggings = datasets.generate_synthetic_tables(*sizes)
    users, items, values = ratings
    rng = np.random.default_rng(0)
    if shape == "sorted by time":  # users and items with higher ids tend to occur later
        timestamps = users / user_count + items / item_count + rng.random(len(users))
        return datasets.select_rows(ratings, np.argsort(timestamps)), taggings
    if shape == "a million items":
        extra_users = rng.integers(user_count, size=item_count)
    elif shape == "one user with a million ratings":
        extra_users = np.full(item_count, user_count)
    else:
        return ratings, taggings
    extra_ratings = extra_users, np.arange(item_count), np.resize(values, item_count)
    return datasets.concatenate_tables([ratings, extra_ratings]), taggings


def send_call_times(connection, model_name, ratings, taggings):
    model = MODELS[model_name](progress=False)
    warm_up_data = fastcf.synthetic(*datasets.SYNTHETIC_SIZES["10K"])
    model.fit(warm_up_data).recommend()  # compiles the kernels
    connection.send("ready")
    connection.send(measure_seconds(lambda: model.fit(fastcf.Dataset(ratings, tags=taggings))))
    connection.send(measure_seconds(model.recommend))


def serve_jobs(connection):
    while True:
        send_call_times(connection, *connection.recv())


class Worker:
    """A process that is reused until a call times out. It is then killed, and later restarted."""

    def __init__(self):
        self._process = None
        self._connection = None

    def _start_process(self):
        context = multiprocessing.get_context("spawn")
        self._connection, child_connection = context.Pipe()
        self._process = context.Process(target=serve_jobs, args=(child_connection,), daemon=True)
        self._process.start()
        child_connection.close()  # so that `recv` raises EOFError if the process dies

    def time_calls(self, model_name, ratings, taggings):
        """Return the seconds of each of CALLS, or text for a call that did not finish."""
        if self._process is None or not self._process.is_alive():
            self._start_process()
        self._connection.send((model_name, ratings, taggings))
        self._connection.recv()  # "ready"
        times = dict.fromkeys(CALLS, "not tried")
        for call in CALLS:
            if not self._connection.poll(TIMEOUT_SECONDS):
                times[call] = f"over {TIMEOUT_SECONDS} s"
                self.kill_process()
                break
            times[call] = self._connection.recv()
        return times

    def kill_process(self):
        if self._process is not None:
            self._process.kill()
            self._process.join()


@pytest.fixture(scope="module")
def worker():
    worker = Worker()
    yield worker
    worker.kill_process()


@pytest.mark.parametrize("shape", SHAPES)
def test_fit_and_recommend(record, worker, is_short, shape):
    ratings, taggings = generate_tables(shape, is_short)
    for model_name, model_class in MODELS.items():
        times = worker.time_calls(model_name, ratings, taggings)
        for call, seconds in times.items():
            record(f"{model_class.__name__}, {call}", seconds)
        print(model_class.__name__, times, flush=True)  # one shape takes minutes
