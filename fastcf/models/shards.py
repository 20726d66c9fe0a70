"""The interface between a model's training loop and the rows of its users.

The model owns the loop and the item and tag parameters. Every step that needs the rows is a method
of a worker object, and each shard of the users has one worker.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.kernels.runtime.layout import Array
from fastcf.scoring.base import Scorer


class Shards(Protocol):
    """The training rows, partitioned by user."""

    def start_workers(self, create_worker: Callable[..., Any], /, *args: Any) -> None:
        """Create each shard's worker, as `create_worker(shard_data, shard_index, *args)`."""

    def call_workers(self, method: Callable[..., Any], /, *args: Any) -> list[Any]:
        """Return `method(worker, *args)` for each shard, in the order of the user codes."""


@runtime_checkable
class SupportsShardedFit(Protocol):
    """A model that can be fitted on a cluster."""

    def _learn_from_shards(self, data: Dataset, shards: Shards) -> Scorer:
        """Learn as `Model.learn` does. `data` has the ids, scale and item tags, but may lack rows."""


class LocalShard:
    """A single shard with all users, in this process."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    def start_workers(self, create_worker: Callable[..., Any], /, *args: Any) -> None:
        self._worker = create_worker(self._data, 0, *args)

    def call_workers(self, method: Callable[..., Any], /, *args: Any) -> list[Any]:
        return [method(self._worker, *args)]


def transform_shards(
    data: Dataset, shards: Shards, transform: Callable[[Dataset], Dataset]
) -> tuple[Dataset, Shards]:
    """Apply `transform` to `data` and to the data of each shard."""
    data = transform(data)
    if isinstance(shards, LocalShard):
        return data, LocalShard(data)
    return data, _TransformedShards(shards, transform)


def sum_shard_results(results: list[tuple[Any, ...]]) -> list[Any]:
    """Return the sum over the shards of each field of their results."""
    return [sum(values[1:], start=values[0]) for values in zip(*results, strict=True)]


def concatenate_user_rows(shard_rows: Sequence[Array]) -> Array:
    """Concatenate arrays of shape (shard_user_count + 1, ...) to shape (user_count + 1, ...).

    The last row of each input, and of the result, is for an unknown user.
    """
    if len(shard_rows) == 1:
        return shard_rows[0]
    known_user_rows = [rows[:-1] for rows in shard_rows]
    unknown_user_row = shard_rows[0][-1:]
    return np.concatenate([*known_user_rows, unknown_user_row])


class _TransformedShards:
    """Shards whose data is transformed when their workers are created."""

    def __init__(self, shards: Shards, transform: Callable[[Dataset], Dataset]) -> None:
        self._shards = shards
        self._transform = transform

    def start_workers(self, create_worker: Callable[..., Any], /, *args: Any) -> None:
        self._shards.start_workers(
            _create_transformed_worker, self._transform, create_worker, *args
        )

    def call_workers(self, method: Callable[..., Any], /, *args: Any) -> list[Any]:
        return self._shards.call_workers(method, *args)


def _create_transformed_worker(
    data: Dataset,
    shard_index: int,
    transform: Callable[[Dataset], Dataset],
    create_worker: Callable[..., Any],
    *args: Any,
) -> Any:
    return create_worker(transform(data), shard_index, *args)
