"""The commands that give results for (user, item) pairs: predict, score and suggest-tags."""

from collections.abc import Iterator, Mapping
from typing import Any, Unpack

import click

from fastcf.cli import inputs, output, paths
from fastcf.cli.id_inputs import RequestReader, build_id_column
from fastcf.cli.options import (
    RequestOptions,
    build_count_option,
    day_first_option,
    file_format_options,
    json_option,
    model_file_options,
    result_output_option,
)
from fastcf.data.times import Timestamps
from fastcf.kernels.runtime.launch import use_threads
from fastcf.kernels.runtime.layout import Array
from fastcf.models.base import get_recommender
from fastcf.scoring.base import SupportsRatings
from fastcf.serving.request import RESULT_BATCH_SIZE, TAG_METHODS
from fastcf.serving.results import get_display_names
from fastcf.utils.errors import InputError
from fastcf.utils.frames import Columns


@click.command("predict", cls=paths.FileCommand)
@model_file_options
@click.argument("pairs", type=paths.InputPath())
@click.option(
    "--std",
    "with_std",
    is_flag=True,
    help="Add each rating's standard deviation (tagblend, bayesiantagrec).",
)
@click.option(
    "--times", "use_times", is_flag=True, help="Predict each rating at the timestamp of its row."
)
@day_first_option
@file_format_options
@result_output_option
@json_option
def predict_ratings(
    pairs: str,
    with_std: bool,
    use_times: bool,
    day_first: bool | None,
    output_path: str | None,
    as_json: bool,
    **options: Unpack[RequestOptions],
) -> None:
    """Predict the rating of each (user, item) row of the file PAIRS."""
    model = inputs.load_model(options)
    if not isinstance(model.scorer_, SupportsRatings):
        raise InputError(
            f"{type(model).__name__} ranks items and predicts no ratings; use recommend"
        )
    table_name = "timed pairs" if use_times else "pairs"
    table = RequestReader(options, day_first).read_table(pairs, table_name)
    if use_times and table.time is None:
        raise InputError(
            f"{pairs} has no column of times, which --times requires; "
            "pass its name, or its number from 1, with --column time=..."
        )
    recommender = get_recommender(model)
    dataset = recommender.state.dataset
    with use_threads(model.threads):
        user_ids, user_codes = dataset.users.resolve_ids(table.ids["user"])
        item_ids, item_codes = dataset.items.resolve_ids(table.ids["item"])
        timestamps = Timestamps(table.time, table.time_unit)
        predictions = recommender.predict_codes(user_codes, item_codes, timestamps)
        columns = {"user": user_ids, "item": item_ids, "prediction": predictions}
        if with_std:
            columns["std"] = recommender.predict_std_codes(user_codes, item_codes)
    output.write_result(_generate_batches(columns, dataset.item_names), output_path, as_json)


@click.command("score", cls=paths.FileCommand)
@model_file_options
@click.argument("pairs", type=paths.InputPath())
@file_format_options
@result_output_option
@json_option
def score_pairs(
    pairs: str, output_path: str | None, as_json: bool, **options: Unpack[RequestOptions]
) -> None:
    """Score each (user, item) row of the file PAIRS, with any model."""
    model = inputs.load_model(options)
    ids = RequestReader(options).read_table(pairs, "pairs").ids
    dataset = get_recommender(model).state.dataset
    user_ids, _ = dataset.users.resolve_ids(ids["user"])
    item_ids, _ = dataset.items.resolve_ids(ids["item"])
    scores = model.score_pairs(ids["user"], ids["item"])
    columns = {"user": user_ids, "item": item_ids, "score": scores}
    output.write_result(_generate_batches(columns, dataset.item_names), output_path, as_json)


def _generate_batches(
    columns: dict[str, Array], item_names: Mapping[Any, str]
) -> Iterator[Columns]:
    """Yield slices of `columns`, with an item_name column if there are `item_names`."""
    for offset in range(0, len(columns["user"]), RESULT_BATCH_SIZE):
        rows = slice(offset, offset + RESULT_BATCH_SIZE)
        batch = {name: values[rows] for name, values in columns.items()}
        if item_names:
            batch["item_name"] = get_display_names(batch["item"], item_names)
        yield batch


@click.command("suggest-tags", cls=paths.FileCommand)
@model_file_options
@click.argument("pairs", type=paths.InputPath(), required=False)
@click.option(
    "--user", "user_id", metavar="ID", help="With --item, instead of PAIRS. It may be unknown."
)
@click.option("--item", "item_id", metavar="ID")
@build_count_option(5, "The number of tags for each pair.")
@click.option(
    "--given",
    "selected_tags",
    multiple=True,
    metavar="TAG",
    help="A tag that the user has already selected; may be repeated.",
)
@click.option("--prefix", metavar="TEXT", help="Allow only tags with this prefix.")
@click.option(
    "--method", type=click.Choice(TAG_METHODS), default="blend", help="The others are baselines."
)
@file_format_options
@result_output_option
@json_option
def suggest_tags(
    pairs: str | None,
    user_id: str | None,
    item_id: str | None,
    n: int,
    selected_tags: tuple[str, ...],
    prefix: str | None,
    method: str,
    output_path: str | None,
    as_json: bool,
    **options: Unpack[RequestOptions],
) -> None:
    """Suggest tags for a user and an item, or for each (user, item) row of the file PAIRS."""
    ids = {
        role: build_id_column([id_text])
        for role, id_text in (("user", user_id), ("item", item_id))
        if id_text
    }
    if len(ids) != (0 if pairs else 2):
        raise InputError("expected either a file of pairs, or both --user and --item")
    model = inputs.load_model(options)
    if pairs:
        ids = RequestReader(options).read_table(pairs, "pairs").ids
    with use_threads(model.threads):
        suggestions = get_recommender(model).suggest_tags(
            ids["user"], ids["item"], n, selected_tags or None, prefix, method
        )
    output.write_result(suggestions, output_path, as_json)


COMMANDS = (predict_ratings, score_pairs, suggest_tags)
