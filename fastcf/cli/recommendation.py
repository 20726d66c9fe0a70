"""The commands that list items: recommend and similar."""

from typing import TypedDict, Unpack

import click

from fastcf import distributed
from fastcf.cli import inputs, output, paths
from fastcf.cli.id_inputs import RequestReader, build_id_column
from fastcf.cli.options import (
    RESULT_OUTPUT_HELP,
    InputPaths,
    ModelFileOptions,
    RequestOptions,
    TableFormatOptions,
    build_count_option,
    build_input_option,
    build_output_option,
    combine_decorators,
    file_format_options,
    json_option,
    model_file_options,
    result_output_option,
    scheduler_option,
    table_format_options,
)
from fastcf.io.reading import read
from fastcf.kernels.runtime.launch import use_threads
from fastcf.models.base import Model, get_recommender
from fastcf.serving.tags import validate_tags_exist
from fastcf.utils.errors import InputError
from fastcf.utils.progress import report_progress


class ItemFilterOptions(TypedDict):
    filter_tags: tuple[str, ...]
    candidate_paths: InputPaths
    exclude_paths: InputPaths


item_filter_options = combine_decorators(
    click.option(
        "--tag", "filter_tags", multiple=True, help="Allow only items that have one of these tags."
    ),
    build_input_option("--candidates", "candidate_paths", "Allow only this column of items."),
    build_input_option("--exclude", "exclude_paths", "Exclude this column of items."),
)


class RecommendOptions(ModelFileOptions, ItemFilterOptions, TableFormatOptions):
    user_ids: tuple[str, ...]
    user_paths: InputPaths
    positive_items: tuple[str, ...]
    positive_tags: tuple[str, ...]
    n: int
    include_seen: bool
    diversity: float
    with_tags: int
    user_candidate_paths: InputPaths
    user_exclude_paths: InputPaths
    ratings: InputPaths
    interactions: InputPaths
    tags: InputPaths
    scheduler: str | None
    output_path: str | None
    as_json: bool


class SimilarOptions(RequestOptions, ItemFilterOptions):
    pass


@click.command("recommend", cls=paths.FileCommand)
@model_file_options
@click.option(
    "--user",
    "user_ids",
    multiple=True,
    metavar="ID",
    help="May be repeated; by default, all users.",
)
@build_input_option("--users", "user_paths", "A file with a column of users.")
@click.option(
    "--liked-item",
    "positive_items",
    multiple=True,
    metavar="ID",
    help="For an anonymous user; may be repeated.",
)
@click.option(
    "--liked-tag",
    "positive_tags",
    multiple=True,
    metavar="TAG",
    help="For an anonymous user; may be repeated.",
)
@build_count_option(10, "The number of items for each user.")
@click.option("--include-seen", is_flag=True, help="Allow the items of a user's history.")
@item_filter_options
@click.option("--diversity", default=0.0, help="From 0 to 1: trade accuracy for tag diversity.")
@click.option("--with-tags", default=0, help="The number of suggested tags to add to each item.")
@build_input_option(
    "--user-candidates", "user_candidate_paths", "As --candidates, in (user, item) rows."
)
@build_input_option("--user-exclude", "user_exclude_paths", "As --exclude, in (user, item) rows.")
@build_input_option(
    "--ratings", "ratings", "For a model fitted on a cluster: its training ratings."
)
@build_input_option("--interactions", "interactions", "As --ratings, for interactions.")
@build_input_option("--tags", "tags", "As --ratings, for tags.")
@scheduler_option
@table_format_options
@build_output_option(paths.RecommendationsOutput(), RESULT_OUTPUT_HELP)
@json_option
def recommend_items(**options: Unpack[RecommendOptions]) -> None:
    """List the top-N items for users. The output is streamed."""
    model = inputs.load_model(options)
    if options["scheduler"]:
        _recommend_on_cluster(model, options)
    else:
        _recommend_locally(_attach_training_rows(model, options), options)


def _get_training_paths(options: RecommendOptions) -> dict[str, InputPaths]:
    return {
        "ratings": options["ratings"],
        "interactions": options["interactions"],
        "tags": options["tags"],
    }


def _attach_training_rows(model: Model, options: RecommendOptions) -> Model:
    """Return `model` with the rows of --ratings, --interactions and --tags, if any is set."""
    if not any(_get_training_paths(options).values()):
        return model
    if get_recommender(model).state.fitted.missing_history_mask is None:
        raise InputError(
            "--ratings, --interactions and --tags require a model fitted on a cluster, but this "
            "model holds its rows; use fold-in to add rows, or --tag to filter by tag"
        )
    data = read(
        ratings=options["ratings"],
        interactions=options["interactions"],
        tags=options["tags"],
        layout=options["layout"],
        encoding=options["encoding"],
        **inputs.get_table_arguments(options),
    )
    return model.with_rows(data)


def _get_known_user_options(options: RecommendOptions) -> dict[str, object]:
    """Return the values, by flag, of the options that do not apply to an anonymous user."""
    return {
        "--user": options["user_ids"],
        "--users": options["user_paths"],
        "--tag": options["filter_tags"],
        "--include-seen": options["include_seen"],
    }


def _recommend_locally(model: Model, options: RecommendOptions) -> None:
    dataset = get_recommender(model).state.dataset
    validate_tags_exist(dataset, options["filter_tags"] + options["positive_tags"])
    reader = RequestReader(options, options["day_first"])
    candidates = reader.read_item_filter(
        "candidates", options["candidate_paths"], options["user_candidate_paths"]
    )
    exclude = reader.read_item_filter(
        "exclude", options["exclude_paths"], options["user_exclude_paths"]
    )
    output_path = options["output_path"]

    if options["positive_items"] or options["positive_tags"]:
        inputs.reject_options(_get_known_user_options(options), "--liked-item or --liked-tag")
        recommendations = model.recommend_for(
            build_id_column(options["positive_items"]),
            options["positive_tags"],
            options["n"],
            candidates=candidates,
            exclude=exclude,
            diversity=options["diversity"],
            with_tags=options["with_tags"],
        )
        output.write_result(recommendations, output_path, options["as_json"])
        return

    # A progress bar would be interleaved with rows that are printed to a terminal.
    show_progress = bool(output_path) or not output.is_stdout_interactive()
    with report_progress("recommend", show_progress):
        batches = model.recommend_in_parts(
            reader.read_ids("user", options["user_ids"], options["user_paths"]),
            options["n"],
            exclude_seen=not options["include_seen"],
            tags=options["filter_tags"] or None,
            candidates=candidates,
            exclude=exclude,
            diversity=options["diversity"],
            with_tags=options["with_tags"],
        )
        output.write_result(batches, output_path, options["as_json"])


def _recommend_on_cluster(model: Model, options: RecommendOptions) -> None:
    local_options = _get_known_user_options(options) | {
        "--liked-item": options["positive_items"],
        "--liked-tag": options["positive_tags"],
        "--candidates": options["candidate_paths"],
        "--exclude": options["exclude_paths"],
        "--user-candidates": options["user_candidate_paths"],
        "--user-exclude": options["user_exclude_paths"],
        "--diversity": options["diversity"],
        "--with-tags": options["with_tags"],
    }
    inputs.reject_options(local_options, "--scheduler, which lists all users, unfiltered")
    output_directory = options["output_path"]
    if not output_directory:
        raise InputError("--scheduler requires --out, the output directory")
    inputs.validate_cluster_options(options["layout"])
    with use_threads(options["threads"]), inputs.open_client(options["scheduler"]) as client:
        files = distributed.recommend(
            model,
            output_directory,
            options["n"],
            client=client,
            **inputs.resolve_parquet_tables(_get_training_paths(options)),
            **inputs.get_table_arguments(options),
        )
    output.print_report({"folder": output_directory, "files": len(files)}, options["as_json"])


@click.command("similar", cls=paths.FileCommand)
@model_file_options
@click.option(
    "--item",
    "item_ids",
    multiple=True,
    metavar="ID",
    help="May be repeated; by default, all items.",
)
@build_count_option(10, "The number of similar items for each item.")
@item_filter_options
@file_format_options
@result_output_option
@json_option
def list_similar_items(
    item_ids: tuple[str, ...],
    n: int,
    output_path: str | None,
    as_json: bool,
    **options: Unpack[SimilarOptions],
) -> None:
    """List the most similar items for each item."""
    model = inputs.load_model(options)
    validate_tags_exist(get_recommender(model).state.dataset, options["filter_tags"])
    reader = RequestReader(options)
    columns = model.similar_items(
        build_id_column(item_ids) if item_ids else None,
        n,
        tags=options["filter_tags"] or None,
        candidates=reader.read_item_filter("candidates", options["candidate_paths"]),
        exclude=reader.read_item_filter("exclude", options["exclude_paths"]),
    ).to_dict()
    query_items = columns.pop("user")
    output.write_result([{"like": query_items, **columns}], output_path, as_json)


COMMANDS = (recommend_items, list_similar_items)
