"""Implements `models.shards.Shards` on Dask workers.

A shard's worker object lives in the process that holds its rows, and is mutated in place. Calls are
deterministic and logged, so if that process dies, Dask recomputes the rows and the log is replayed.
"""

import functools
import pickle
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Self

from fastcf.kernels.runtime.blas import limit_blas_threads
from fastcf.kernels.runtime.launch import use_threads
from fastcf.utils.extras import import_optional


class ShardFuture(NamedTuple):
    """The Dask future of a shard's value, and the address of the Dask worker that should hold it."""

    future: Any
    address: str


class _WorkerState(NamedTuple):
    call_count: int  # the number of logged calls that `worker` has received
    worker: Any


# The worker objects of this process, by (DaskShards id, shard index).
_worker_states: dict[tuple[str, int], _WorkerState] = {}


def get_worker_addresses(client: Any) -> list[str]:
    """Return the sorted addresses of the Dask workers, after waiting for the first one."""
    client.wait_for_workers(1)
    return sorted(client.nthreads())


def scatter_values(client: Any, addresses: list[str], values: Sequence[Any]) -> list[ShardFuture]:
    """Send one value to each Dask worker. Unlike `client.scatter`, this survives a worker's death."""
    return [
        _submit_task(client, address, pickle.loads, pickle.dumps(value))
        for address, value in zip(addresses, values, strict=True)
    ]


def submit_to_shard(
    client: Any, shard: ShardFuture, function: Callable[..., Any], *args: Any
) -> ShardFuture:
    """Submit `function(shard_value, *args)` to the Dask worker of `shard`."""
    return _submit_task(client, shard.address, function, shard.future, *args)


def gather_from_shards(
    client: Any, shards: list[ShardFuture], function: Callable[..., Any], *args: Any
) -> list[Any]:
    """Return `function(shard_value, *args)` for each of `shards`."""
    futures = [submit_to_shard(client, shard, function, *args).future for shard in shards]
    return client.gather(futures)


class DaskShards:
    """Shards on Dask workers. Leaving its `with` block releases the worker objects."""

    def __init__(self, client: Any, shards: list[ShardFuture]) -> None:
        self._client = client
        self._shards = shards
        self._id = uuid.uuid4().hex
        self._call_log: list[bytes] = []  # pickled (function, args); the first creates the worker
        self._latest_futures: list[Any] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._latest_futures = []
        self._client.run(_release_workers, self._id, on_error="ignore")

    def start_workers(self, create_worker: Callable[..., Any], /, *args: Any) -> None:
        self._call_log = []
        self.call_workers(create_worker, *args)

    def call_workers(self, method: Callable[..., Any], /, *args: Any) -> list[Any]:
        self._call_log.append(pickle.dumps((method, args), pickle.HIGHEST_PROTOCOL))
        results: list[Any] = [None] * len(self._shards)
        pending_indices = list(range(len(self._shards)))
        log_offset = len(self._call_log) - 1
        while pending_indices:
            outcomes = self._run_round(pending_indices, log_offset)
            failed_indices = []
            for shard_index, (is_done, result) in zip(pending_indices, outcomes, strict=True):
                results[shard_index] = result
                if not is_done:
                    failed_indices.append(shard_index)
            pending_indices = failed_indices
            log_offset = 0  # those shards lost their worker objects, so replay the whole log
        return results

    def _run_round(self, shard_indices: list[int], log_offset: int) -> list[tuple[bool, Any]]:
        """Run the logged calls from `log_offset` on some shards, each where its rows are.

        Dask sends messages in batches, some milliseconds apart. So all tasks go in one message, and
        the previous round's futures are released only after it.

        Results return through the scheduler, unless the client has `direct_to_workers=True`. A
        client that cannot reach the workers would wait for the connection timeout in each round.
        """
        run_calls = functools.partial(_run_calls, self._id, log_offset, self._call_log[log_offset:])
        shards = [self._shards[index] for index in shard_indices]
        with _allow_large_arguments():
            self._latest_futures = self._client.map(
                run_calls,
                [shard.future for shard in shards],
                shard_indices,
                key="sweep",
                pure=False,
                workers=[shard.address for shard in shards],
                allow_other_workers=True,
            )
        return self._client.gather(self._latest_futures)


def _submit_task(
    client: Any, address: str, function: Callable[..., Any], *args: Any
) -> ShardFuture:
    """Submit a task with `address` as a preference only, so that it survives that worker's death."""
    with _allow_large_arguments():
        future = client.submit(
            function, *args, pure=False, workers=[address], allow_other_workers=True
        )
    return ShardFuture(future, address)


def _allow_large_arguments() -> AbstractContextManager[Any]:
    """Suppress Dask's large-graph warning: tasks carry the item parameters by design."""
    dask = import_optional("dask", "dask")
    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})


def _run_calls(
    shards_id: str, log_offset: int, calls: list[bytes], shard_data: Any, shard_index: int
) -> tuple[bool, Any]:
    """Run `calls`, the log's entries from `log_offset`, on one shard in a Dask worker's process.

    Returns:
        (True, the last call's result); or (False, None) if this process lacks the earlier calls.
    """
    key = shards_id, shard_index
    call_count, worker = _worker_states.pop(key, _WorkerState(0, None))
    if log_offset and call_count != log_offset:
        return False, None
    dask_worker = import_optional("distributed", "dask").get_worker()
    result = None
    with use_threads(dask_worker.state.nthreads), limit_blas_threads():
        for log_index, call in enumerate(calls, log_offset):
            function, args = pickle.loads(call)
            if log_index == 0:
                worker = function(shard_data, shard_index, *args)
            else:
                result = function(worker, *args)
    _worker_states[key] = _WorkerState(log_offset + len(calls), worker)
    return True, result


def _release_workers(shards_id: str) -> None:
    for key in list(_worker_states):
        if key[0] == shards_id:
            del _worker_states[key]
