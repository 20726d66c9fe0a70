"""The commands that write a model file: fit, fold-in and without."""

from typing import Any, Unpack

import click

from fastcf import distributed
from fastcf.cli import inputs, output, paths
from fastcf.cli.id_inputs import RequestReader
from fastcf.cli.options import (
    DatasetOptions,
    InputPaths,
    ModelFileOptions,
    ModelOptions,
    RequestOptions,
    build_input_option,
    build_output_option,
    dataset_options,
    file_format_options,
    json_option,
    model_file_options,
    model_options,
    scheduler_option,
)
from fastcf.kernels.runtime.launch import use_threads
from fastcf.models.base import Model
from fastcf.utils.errors import InputError

new_model_output_option = build_output_option(
    paths.ModelOutput(), "The path of the new model file.", required=True
)


class FitOptions(DatasetOptions, ModelOptions):
    pass


class FoldInOptions(ModelFileOptions, DatasetOptions):
    pass


@click.command("fit", cls=paths.FileCommand)
@dataset_options
@model_options
@build_output_option(paths.ModelOutput(), "The path of the model file.", default="model.npz")
@scheduler_option
@json_option
def fit_model(
    output_path: str, scheduler: str | None, as_json: bool, **options: Unpack[FitOptions]
) -> None:
    """Fit a model on all of DATA and save it. With --scheduler, the tables are Parquet."""
    with use_threads(options["threads"]), inputs.open_client(scheduler) as client:
        if client:
            model = _fit_on_cluster(client, options)
        else:
            data = inputs.read_dataset(options)
            model = inputs.build_model(options).fit(data)
    model.save(output_path)
    fields = {"data": model.data_.summary(), "model": repr(model), "saved": output_path}
    output.print_report(fields, as_json)


def _fit_on_cluster(client: Any, options: FitOptions) -> Model:
    inputs.validate_cluster_options(options["layout"], options["genres"], options["play_counts"])
    paths_by_table = {
        "ratings": options["ratings"],
        "interactions": options["interactions"],
        "tags": options["tags"],
        "item_tags": options["item_tags"],
    }
    tables = inputs.resolve_parquet_tables(paths_by_table, options["data"])
    model = inputs.build_model(options, "bayesiantagrec" if "ratings" in tables else "tagals")
    table_arguments = inputs.get_table_arguments(options)
    return distributed.fit(
        model, client=client, scale=options["scale"], **tables, **table_arguments
    )


@click.command("fold-in", cls=paths.FileCommand)
@model_file_options
@dataset_options
@new_model_output_option
@json_option
def fold_in_rows(output_path: str, as_json: bool, **options: Unpack[FoldInOptions]) -> None:
    """Add the rows of DATA to a model, without a refit."""
    model = inputs.load_model(options).fold_in(inputs.read_dataset(options))
    model.save(output_path)
    output.print_report({"data": model.data_.summary(), "saved": output_path}, as_json)


@click.command("without", cls=paths.FileCommand)
@model_file_options
@click.option("--user", "user_ids", multiple=True, metavar="ID", help="May be repeated.")
@click.option("--item", "item_ids", multiple=True, metavar="ID", help="May be repeated.")
@build_input_option("--users", "user_paths", "A file with a column of users.")
@build_input_option("--items", "item_paths", "A file with a column of items.")
@file_format_options
@new_model_output_option
@json_option
def remove_ids(
    user_ids: tuple[str, ...],
    item_ids: tuple[str, ...],
    user_paths: InputPaths,
    item_paths: InputPaths,
    output_path: str,
    as_json: bool,
    **options: Unpack[RequestOptions],
) -> None:
    """Remove users or items from a model, without a refit."""
    reader = RequestReader(options)
    users = reader.read_ids("user", user_ids, user_paths)
    items = reader.read_ids("item", item_ids, item_paths)
    if users is None and items is None:
        raise InputError("name what to remove, with --user, --item, --users or --items")
    model = inputs.load_model(options).without(users, items)
    model.save(output_path)
    output.print_report({"data": model.data_.summary(), "saved": output_path}, as_json)


COMMANDS = (fit_model, fold_in_rows, remove_ids)
