"""Fitting and batch recommendation on a Dask cluster. Needs the extra `fastcf[dask]`."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.validation import validate_default_threshold
from fastcf.distributed.alignment import align_shards
from fastcf.distributed.partitions import partition_by_user
from fastcf.distributed.shards import DaskShards, get_worker_addresses, scatter_values
from fastcf.distributed.state import ClusterFittedState
from fastcf.io.export import write_table
from fastcf.io.paths import PathLike, resolve_local_path
from fastcf.io.schema.options import ColumnChoices, EventWeights, MissingValues, TableOptions
from fastcf.kernels.runtime.layout import Array
from fastcf.models.base import Model, ModelT, fit_model, get_recommender, validate_parameters
from fastcf.models.registry import get_built_in_models
from fastcf.models.shards import SupportsShardedFit
from fastcf.utils.errors import InputError
from fastcf.utils.rules import POSITIVE_INTEGER


def fit(
    model: ModelT,
    *,
    client: Any,
    ratings: Any = None,
    interactions: Any = None,
    tags: Any = None,
    item_tags: Any = None,
    columns: ColumnChoices = None,
    event_weights: EventWeights = None,
    tag_separator: str | None = None,
    skip_anonymous: bool = False,
    missing_values: MissingValues = None,
    day_first: bool | None = None,
    scale: tuple[float, float] | None = None,
) -> ModelT:
    """Fit a `TagALS`, `TagRec`, `BayesianTagRec`, `TSA` or `CFUI` on rows that stay on the workers.

    Args:
        model: the model to fit.
        client: a `dask.distributed.Client`.
        ratings, interactions, tags, item_tags: each a Dask frame, or a Parquet path that every
            worker can read.
        columns, event_weights, tag_separator, skip_anonymous, missing_values, day_first, scale: as
            for `fastcf.Dataset`.

    Returns:
        The model, without the seen pairs: see `Model.with_rows`, and `recommend` here.

    Example:
        >>> fastcf.distributed.fit(fastcf.TagRec(), ratings="r.parquet", client=client)  # doctest: +SKIP
    """
    if not isinstance(model, SupportsShardedFit):
        supported_names = [
            model_class.__name__
            for model_class in get_built_in_models().values()
            if issubclass(model_class, SupportsShardedFit)
        ]
        raise InputError(
            f"model must be one of {', '.join(supported_names)}; "
            f"{type(model).__name__} has no cluster form"
        )
    validate_parameters(model)
    tables = {
        "ratings": ratings,
        "interactions": interactions,
        "tags": tags,
        "item_tags": item_tags,
    }
    options = TableOptions(
        columns,
        event_weights,
        tag_separator,
        skip_anonymous,
        missing_values=missing_values,
        day_first=day_first,
    )
    partitioned = partition_by_user(client, tables, options)
    aligned = align_shards(client, partitioned, scale, model.threshold, options)
    if model.is_ranking_model and model.threshold is None:
        validate_default_threshold(partitioned.rating_sample, aligned.data.rating_statistics)
    create_state = functools.partial(ClusterFittedState, remote=aligned.cluster_state)
    with DaskShards(client, aligned.shards) as shards:
        learn = functools.partial(model._learn_from_shards, shards=shards)
        return fit_model(model, aligned.data, learn, create_state)


def recommend(
    model: Model,
    out: PathLike,
    n: int = 10,
    *,
    client: Any,
    ratings: Any = None,
    interactions: Any = None,
    tags: Any = None,
    columns: ColumnChoices = None,
    event_weights: EventWeights = None,
    tag_separator: str | None = None,
    skip_anonymous: bool = False,
    missing_values: MissingValues = None,
    day_first: bool | None = None,
) -> list[Path]:
    """Write every user's list, with each worker serving its own users.

    Args:
        model: a fitted model.
        out: a new or empty directory, which every worker can reach.
        n: the maximum number of items per user.
        client: a `dask.distributed.Client`.
        ratings, interactions, tags: the tables that a cluster fit used, so that seen items are left
            out. A model that holds its rows needs none.
        columns, event_weights, tag_separator, skip_anonymous, missing_values, day_first: as in
            that fit.

    Returns:
        The Parquet files in `out`, one for each worker, with the columns of `Recommendations`.

    Example:
        >>> fastcf.distributed.recommend(model, "lists", client=client)  # doctest: +SKIP
    """
    POSITIVE_INTEGER.validate_arguments(n=n)
    state = get_recommender(model).state
    output_directory = resolve_local_path(out).resolve()
    if output_directory.exists() and not _is_empty_directory(output_directory):
        raise InputError(f"out must be a new or empty directory, got {out}")
    tables = {"ratings": ratings, "interactions": interactions, "tags": tags}
    if any(table is not None for table in tables.values()):
        options = TableOptions(
            columns,
            event_weights,
            tag_separator,
            skip_anonymous,
            missing_values=missing_values,
            day_first=day_first,
        )
        futures = partition_by_user(client, tables, options).shards
    else:
        state.validate_histories(state.active_users)
        addresses = get_worker_addresses(client)
        user_ids = np.array_split(model.data_.user_ids, len(addresses))
        futures = scatter_values(client, addresses, user_ids)
    output_directory.mkdir(parents=True, exist_ok=True)
    with DaskShards(client, futures) as shards:
        shards.start_workers(_RecommendationWorker, model)
        return shards.call_workers(_RecommendationWorker.write_file, output_directory, n)


def _is_empty_directory(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


class _RecommendationWorker:
    """Serves the users of one shard, which is either their training rows or only their ids."""

    def __init__(self, shard: Dataset | Array, shard_index: int, model: Model) -> None:
        self._shard_index = shard_index
        if isinstance(shard, Dataset):
            self._model = model.with_rows(shard)
            self._user_ids = shard.user_ids
        else:
            self._model = model
            self._user_ids = shard

    def write_file(self, output_directory: Path, n: int) -> Path:
        """Write the users' top `n` items to a Parquet file, and return its path."""
        path = output_directory / f"part-{self._shard_index:04}.parquet"
        batches = self._model.recommend_in_parts(self._user_ids, n)
        write_table((batch.to_dict() for batch in batches), path)
        return path
