"""Runs the service of docs/service.md on loopback, and generates load on it."""

import contextlib
import http.client
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from benchmarks.paths import REPOSITORY_ROOT

HOST = "127.0.0.1"
TIMEOUT_SECONDS = 300  # the first request may compile kernels
READER_COUNT = 8
LIST_LENGTH = 10  # the service's default n


def _read_service_source() -> str:
    page = (REPOSITORY_ROOT / "docs/service.md").read_text("utf-8")
    code_blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    return next(block for block in code_blocks if "FastAPI()" in block)


def _is_listening(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex((HOST, port)) == 0


@contextlib.contextmanager
def run_service(directory: Path) -> Iterator[int]:
    """Serve `directory`/model.npz in a subprocess, and yield the port."""
    (directory / "service.py").write_text(_read_service_source(), "utf-8")
    with socket.create_server((HOST, 0)) as temporary_socket:
        port = temporary_socket.getsockname()[1]
    command = [sys.executable, "-m", "uvicorn", "service:app", "--host", HOST, "--port", str(port)]
    command += ["--log-level", "warning", "--timeout-keep-alive", str(TIMEOUT_SECONDS)]
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT)}
    with subprocess.Popen(command, cwd=directory, env=environment) as server:
        try:
            while not _is_listening(port):
                if server.poll() is not None:
                    raise RuntimeError(f"the service exited with status {server.returncode}")
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


class Response(NamedTuple):
    status: int
    body: bytes
    seconds: float


class Client:
    """One persistent HTTP connection to the service."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection(HOST, port, TIMEOUT_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._connection.close()

    def send_request(self, method: str, path: str, payload: object = None) -> Response:
        start_time = time.perf_counter()
        content = None if payload is None else json.dumps(payload).encode()
        self._connection.request(method, path, content, {"content-type": "application/json"})
        response = self._connection.getresponse()
        body = response.read()
        return Response(response.status, body, time.perf_counter() - start_time)


class LoadResult(NamedTuple):
    recommend_seconds: list[float]
    event_seconds: list[float]
    reload_seconds: float
    failure_count: int


def generate_events(
    user_ids: np.ndarray, item_ids: np.ndarray, event_count: int
) -> list[tuple[int, int]]:
    """Return (user, item) events: 10% by one of 1,000 new users, and 5% on one of 200 new items."""
    rng = np.random.default_rng(0)

    def sample_ids(known_ids: np.ndarray, new_fraction: float, new_id_count: int) -> list[int]:
        is_new = rng.random(event_count) < new_fraction
        new_ids = known_ids.max() + 1 + rng.integers(new_id_count, size=event_count)
        return np.where(is_new, new_ids, rng.choice(known_ids, event_count)).tolist()

    return list(zip(sample_ids(user_ids, 0.1, 1000), sample_ids(item_ids, 0.05, 200), strict=True))


def _request_lists(
    port: int, user_ids: np.ndarray, seed: int, stop: threading.Event
) -> list[Response]:
    """Request the lists of `user_ids` in a random cycle until `stop` is set."""
    users = itertools.cycle(np.random.default_rng(seed).permutation(user_ids).tolist())
    responses = []
    with Client(port) as client:
        while not stop.is_set():
            responses.append(client.send_request("GET", f"/users/{next(users)}/items"))
    return responses


def run_load(
    port: int,
    user_ids: np.ndarray,
    item_ids: np.ndarray,
    event_count: int,
    event_interval: float = 0.0,
    reader_count: int = READER_COUNT,
) -> LoadResult:
    """Post `event_count` events and reload once, while `reader_count` clients request lists.

    Args:
        event_interval: the seconds between the response to an event and the next event.
    """
    stop = threading.Event()
    event_responses = []
    with ThreadPoolExecutor(reader_count) as pool, Client(port) as writer:
        readers = [
            pool.submit(_request_lists, port, user_ids, seed, stop) for seed in range(reader_count)
        ]
        try:
            for index, (user, item) in enumerate(generate_events(user_ids, item_ids, event_count)):
                payload = [{"user": user, "item": item}]
                event_responses.append(writer.send_request("POST", "/events", payload))
                if index == event_count // 2:
                    reload_response = writer.send_request("POST", "/reload")
                time.sleep(event_interval)
        finally:
            stop.set()
        list_responses = [response for reader in readers for response in reader.result()]

    failures = [
        response for response in [*event_responses, reload_response] if response.status != 200
    ]
    failures += [
        response
        for response in list_responses
        if response.status != 200 or len(json.loads(response.body)) != LIST_LENGTH
    ]
    return LoadResult(
        recommend_seconds=[response.seconds for response in list_responses],
        event_seconds=[response.seconds for response in event_responses],
        reload_seconds=reload_response.seconds,
        failure_count=len(failures),
    )
