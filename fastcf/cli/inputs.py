"""Builds the data sets, models, splits and Dask clients that option groups describe."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypedDict

from fastcf.cli.options import (
    DatasetOptions,
    InputPaths,
    ModelFileOptions,
    ModelOptions,
    PruningOptions,
    SplitOptions,
    TableFormatOptions,
)
from fastcf.data.dataset import Dataset
from fastcf.evaluation.protocol import build_split_arguments
from fastcf.io.reading import read
from fastcf.io.schema.options import ColumnChoices, EventWeights, MissingValues
from fastcf.models.base import Model
from fastcf.models.registry import create_model, get_built_in_models
from fastcf.serialization.loading import load
from fastcf.utils.errors import InputError
from fastcf.utils.extras import import_optional


class TableArguments(TypedDict):
    """The keyword arguments that `read`, `distributed.fit` and `distributed.recommend` share."""

    columns: ColumnChoices
    event_weights: EventWeights
    tag_separator: str | None
    skip_anonymous: bool
    missing_values: MissingValues
    day_first: bool | None


def get_table_arguments(options: TableFormatOptions) -> TableArguments:
    return TableArguments(
        columns=options["columns"],
        event_weights=options["event_weights"],
        tag_separator=options["tag_separator"],
        skip_anonymous=options["skip_anonymous"],
        missing_values=options["missing_values"],
        day_first=options["day_first"],
    )


def get_pruning_arguments(options: PruningOptions) -> PruningOptions:
    """Return only the pruning options, which are the keyword arguments of `Dataset.prune`."""
    return PruningOptions(
        min_user_count=options["min_user_count"],
        min_item_count=options["min_item_count"],
        min_tag_count=options["min_tag_count"],
    )


def get_split_arguments(
    options: SplitOptions, models: list[Model], seed: int, tags: str = "strict"
) -> dict[str, Any]:
    """Return the keyword arguments of `Dataset.split` for evaluating `models`."""
    return build_split_arguments(
        models,
        train=options["train"],
        seed=seed,
        per_user=options["per_user"],
        tags=tags,
        by=options["by"],
        last=options["last"],
        at=options["at"].split_time,
        unit=options["unit"],
    )


def read_dataset(options: DatasetOptions) -> Dataset:
    return read(
        options["data"],
        ratings=options["ratings"],
        interactions=options["interactions"],
        tags=options["tags"],
        item_tags=options["item_tags"],
        layout=options["layout"],
        encoding=options["encoding"],
        scale=options["scale"],
        play_counts=options["play_counts"],
        genres=options["genres"],
        **get_table_arguments(options),
    )


def is_pruning_requested(options: PruningOptions) -> bool:
    return any(min_count != 1 for min_count in get_pruning_arguments(options).values())


def prune_dataset(data: Dataset, options: PruningOptions) -> Dataset:
    return data.prune(**get_pruning_arguments(options)) if is_pruning_requested(options) else data


def build_model(options: ModelOptions, default_name: str = "tagblend") -> Model:
    """Return the unfitted model. --set overrides --rank, --seed and --threads."""
    named_options = {
        "rank": options["rank"],
        "seed": options["seed"],
        "threads": options["threads"],
    }
    parameters: dict[str, object] = {
        name: value for name, value in named_options.items() if value is not None
    }
    for name, value in options["model_parameters"].items():
        parameters[name.replace("-", "_")] = value
    return create_model(get_built_in_models()[options["model_name"] or default_name], parameters)


def load_model(options: ModelFileOptions) -> Model:
    return load(options["model_file"]).set_params(threads=options["threads"])


@contextlib.contextmanager
def open_client(scheduler: str | None) -> Iterator[Any]:
    """Yield a Dask client for the address `scheduler`, or None if there is no address."""
    if not scheduler:
        yield None
        return
    with import_optional("distributed", "dask").Client(scheduler, set_as_default=False) as client:
        yield client


def validate_cluster_options(
    layout: str, genres: bool = False, play_counts: bool | None = None
) -> None:
    """Raise InputError for an option that only the local file readers support."""
    is_set = {"--layout lists": layout == "lists", "--genres": genres, "--play-counts": play_counts}
    reject_options(is_set, "--scheduler")


def reject_options(values_by_flag: Mapping[str, object], conflicting_flag: str) -> None:
    """Raise InputError if any of `values_by_flag` is set, since `conflicting_flag` excludes them."""
    flags = [flag for flag, value in values_by_flag.items() if value]
    if flags:
        raise InputError(f"these options do not go with {conflicting_flag}: {', '.join(flags)}")


def resolve_parquet_tables(
    paths_by_table: Mapping[str, InputPaths], data_directory: str | None = None
) -> dict[str, Any]:
    """Return the absolute paths that a cluster's workers open, for each table that has any.

    A table without a path defaults to `<table>.parquet` in `data_directory`, if that exists.
    """
    resolved: dict[str, Any] = {}
    for table_name, table_paths in paths_by_table.items():
        if isinstance(table_paths, list):
            resolved[table_name] = [_make_absolute(path) for path in table_paths]
        elif table_paths:
            resolved[table_name] = _make_absolute(table_paths)
        elif data_directory:
            default_path = Path(data_directory, f"{table_name}.parquet")
            if default_path.exists():
                resolved[table_name] = _make_absolute(str(default_path))
    return resolved


def _make_absolute(path: str) -> str:
    return path if "://" in path else str(Path(path).expanduser().absolute())
