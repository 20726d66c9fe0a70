"""The commands that inspect a model: explain and top-tags."""

from typing import Unpack

import click

from fastcf.cli import inputs, output, paths
from fastcf.cli.id_inputs import build_id_column, build_optional_id
from fastcf.cli.options import (
    ModelFileOptions,
    build_count_option,
    json_option,
    model_file_options,
    result_output_option,
)


@click.command("explain", cls=paths.FileCommand)
@model_file_options
@click.option("--user", "user_id", required=True, metavar="ID")
@click.option("--item", "item_id", required=True, metavar="ID")
@build_count_option(5, "The maximum number of history items, and of tags.")
@result_output_option
@json_option
def explain_score(
    user_id: str,
    item_id: str,
    n: int,
    output_path: str | None,
    as_json: bool,
    **options: Unpack[ModelFileOptions],
) -> None:
    """List the history items and the tags that contribute most to a score."""
    model = inputs.load_model(options)
    explanation = model.explain(build_id_column([user_id]), build_id_column([item_id]), n)
    click.echo(f"score: {explanation.score:.6g}", err=True)
    output.write_result(explanation, output_path, as_json)


@click.command("top-tags", cls=paths.FileCommand)
@model_file_options
@click.option("--user", "user_id", metavar="ID")
@click.option("--item", "item_id", metavar="ID")
@build_count_option(10, "The number of tags.")
@result_output_option
@json_option
def list_top_tags(
    user_id: str | None,
    item_id: str | None,
    n: int,
    output_path: str | None,
    as_json: bool,
    **options: Unpack[ModelFileOptions],
) -> None:
    """List an item's or a user's most frequent tags."""
    model = inputs.load_model(options)
    tags = model.top_tags(user=build_optional_id(user_id), item=build_optional_id(item_id), n=n)
    columns = {
        "id": [tag.id for tag in tags],
        "name": [tag.name for tag in tags],
        "weight": [tag.weight for tag in tags],
    }
    output.write_result([columns], output_path, as_json)


COMMANDS = (explain_score, list_top_tags)
