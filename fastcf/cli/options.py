"""Options that several commands share.

A group of options is a decorator and a TypedDict with the same keys. A command declares its own
options as parameters, and its groups as `**options: Unpack[...]`.
"""

import ast
from collections.abc import Callable
from typing import Any, TypeAlias, TypedDict

import click

from fastcf.cli import paths
from fastcf.evaluation.protocol import CutoffsAndTime, parse_cutoffs_and_time
from fastcf.io.reading import LAYOUTS
from fastcf.io.schema.options import ColumnChoice
from fastcf.models.registry import get_built_in_models

Decorator: TypeAlias = Callable[[Any], Any]
InputPaths: TypeAlias = str | list[str] | None  # the value of a `build_input_option`

MODEL_NAME = click.Choice(list(get_built_in_models()), case_sensitive=False)
TABLE_OUTPUT_HELP = "A .csv, .tsv, .json or .jsonl file, each optionally .gz, or a .parquet file."
RESULT_OUTPUT_HELP = f"{TABLE_OUTPUT_HELP} By default, CSV is printed."


def combine_decorators(*decorators: Decorator) -> Decorator:
    """Return the equivalent of stacking `decorators`, with the first on top."""

    def apply_decorators(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_decorators


def build_input_option(flag: str, parameter_name: str, help_text: str) -> Decorator:
    """Return a repeatable option for a table. Its value is None, one path, or a list of paths."""
    return click.option(
        flag,
        parameter_name,
        type=paths.InputPath(),
        metavar="FILE",
        multiple=True,
        callback=_collect_paths,
        help=help_text,
    )


def build_output_option(path_type: paths.OutputPath, help_text: str, **settings: Any) -> Decorator:
    """Return the --out option, for the parameter `output_path`. `settings` go to `click.option`."""
    metavar = "DIR" if isinstance(path_type, paths.ReportOutput) else "FILE"
    return click.option(
        "--out", "-o", "output_path", type=path_type, metavar=metavar, help=help_text, **settings
    )


def build_count_option(default: int, help_text: str) -> Decorator:
    """Return the -n option."""
    return click.option("-n", "--n", default=default, help=help_text)


def _collect_paths(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> InputPaths:
    if len(values) > 1:
        return list(values)
    return values[0] if values else None


def _split_assignment(option: click.Parameter, assignment: str) -> tuple[str, str]:
    """Return the name and the value of NAME=VALUE."""
    name, separator, value = assignment.partition("=")
    if not separator:
        raise click.BadParameter(f"expected {option.metavar}, got {assignment!r}")
    return name, value


def _parse_missing_values(
    _context: click.Context, option: click.Parameter, assignments: tuple[str, ...]
) -> dict[str, list[str]] | None:
    """Group the repeated ROLE=VALUE by role."""
    values_by_role: dict[str, list[str]] = {}
    for assignment in assignments:
        role, value = _split_assignment(option, assignment)
        values_by_role.setdefault(role, []).append(value)
    return values_by_role or None


def _build_assignment_parser(parse_value: Callable[[str], Any]) -> Callable[..., dict[str, Any]]:
    """Return a click callback that converts a repeated NAME=VALUE to a dict."""

    def parse_assignments(
        _context: click.Context, option: click.Parameter, assignments: tuple[str, ...]
    ) -> dict[str, Any]:
        values = {}
        for assignment in assignments:
            name, text = _split_assignment(option, assignment)
            try:
                values[name] = parse_value(text)
            except ValueError:
                raise click.BadParameter(f"expected {option.metavar}, got {assignment!r}") from None
        return values

    return parse_assignments


def _parse_column(text: str) -> ColumnChoice:
    if text.isdecimal():
        return int(text)
    return None if text.lower() in ("", "none") else text


def _parse_literal(text: str) -> object:
    """Return `text` as a Python literal, also for true, false and none; or else unchanged."""
    try:
        return ast.literal_eval(text.capitalize())
    except (ValueError, SyntaxError):
        return text


def _parse_at_option(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> CutoffsAndTime:
    return parse_cutoffs_and_time([int(text) if text.isdecimal() else text for text in values])


threads_option = click.option(
    "--threads", type=int, help="The number of threads; by default, one per core."
)
seed_option = click.option("--seed", default=0, help="The random seed of splits and models.")
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
include_seen_option = click.option(
    "--include-seen", is_flag=True, help="Allow seen items in the lists, and count repeats as hits."
)
metrics_option = click.option(
    "--metric", "metrics", multiple=True, help="May be repeated; by default, those for the model."
)
day_first_option = click.option(
    "--day-first/--month-first",
    default=None,
    help="Whether 03/04/2024 is 3 April or March 4; by default, the column must be unambiguous.",
)
result_output_option = build_output_option(paths.TableOutput(), RESULT_OUTPUT_HELP)


class ModelFileOptions(TypedDict):
    model_file: str
    threads: int | None


model_file_options = combine_decorators(
    click.argument("model_file", type=paths.ModelInput()), threads_option
)


class FileFormatOptions(TypedDict):
    columns: dict[str, ColumnChoice]
    encoding: str | None


file_format_options = combine_decorators(
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=COLUMN",
        callback=_build_assignment_parser(_parse_column),
        help="The user, item, rating, tag, time, weight, event or name column: its name, its number "
        "from 1, or none. tags.user=2 applies to one table.",
    ),
    click.option("--encoding", help="For text that is not UTF-8, UTF-16 or Windows-1252."),
)


class RequestOptions(ModelFileOptions, FileFormatOptions):
    """The groups of a command that loads a model and reads ids from files."""


class TableFormatOptions(FileFormatOptions):
    day_first: bool | None
    missing_values: dict[str, list[str]] | None
    event_weights: dict[str, float]
    tag_separator: str | None
    skip_anonymous: bool
    layout: str


table_format_options = combine_decorators(
    file_format_options,
    day_first_option,
    click.option(
        "--missing-value",
        "missing_values",
        multiple=True,
        metavar="ROLE=VALUE",
        callback=_parse_missing_values,
        help="A value that means missing in that role's column, such as rating=-1. May be repeated.",
    ),
    click.option(
        "--event-weight",
        "event_weights",
        multiple=True,
        metavar="TYPE=NUMBER",
        callback=_build_assignment_parser(float),
        help="The weight of an event type; 0 or less counts as seen but not positive.",
    ),
    click.option("--tag-separator", metavar="TEXT", help="Between tags in one cell; '' for none."),
    click.option("--skip-anonymous", is_flag=True, help="Skip rows that have no user."),
    click.option(
        "--layout",
        type=click.Choice(LAYOUTS),
        default="rows",
        help="With lists, each line of --interactions is a user and then their items.",
    ),
)


class DatasetOptions(TableFormatOptions):
    data: str | None
    ratings: InputPaths
    interactions: InputPaths
    tags: InputPaths
    item_tags: InputPaths
    scale: tuple[float, float] | None
    play_counts: bool | None
    genres: bool


dataset_options = combine_decorators(
    click.argument("data", type=paths.DatasetInput(), required=False),
    build_input_option(
        "--ratings",
        "ratings",
        "Rows of user, item, rating. Each table may be a directory or a quoted glob, and its "
        "option may be repeated.",
    ),
    build_input_option("--interactions", "interactions", "Rows of user, item."),
    build_input_option("--tags", "tags", "Rows of user, item, tag."),
    build_input_option("--item-tags", "item_tags", "Rows of item, tag."),
    table_format_options,
    click.option(
        "--scale", type=(float, float), metavar="LOW HIGH", help="The ratings' possible range."
    ),
    click.option(
        "--play-counts/--no-play-counts",
        default=None,
        help="Use Last.fm's play counts as weights, or skip them; by default they only mark an item "
        "as seen.",
    ),
    click.option("--genres", is_flag=True, help="Add MovieLens's genres as item tags."),
)


class ModelOptions(TypedDict):
    model_name: str | None
    rank: int | None
    model_parameters: dict[str, object]
    seed: int
    threads: int | None


model_options = combine_decorators(
    click.option(
        "--model",
        "model_name",
        type=MODEL_NAME,
        help="By default tagblend; on a cluster, bayesiantagrec for ratings and tagals otherwise.",
    ),
    click.option("--rank", type=int, help="The number of factors."),
    click.option(
        "--set",
        "model_parameters",
        multiple=True,
        metavar="NAME=VALUE",
        callback=_build_assignment_parser(_parse_literal),
        help="Set any other parameter of the model.",
    ),
    seed_option,
    threads_option,
)


class SplitOptions(TypedDict):
    train: float
    by: str | None
    per_user: bool | None
    last: int | None
    unit: str
    at: CutoffsAndTime


split_options = combine_decorators(
    click.option("--train", default=0.8, help="The fraction of the data to train on."),
    click.option(
        "--by", type=click.Choice(["random", "time"]), help="time trains on the earliest events."
    ),
    click.option(
        "--per-user/--overall",
        default=None,
        help="Apply that fraction to each user; the default for a random split of a top-N model.",
    ),
    click.option("--last", type=int, metavar="K", help="Test on each user's last K events."),
    click.option(
        "--unit",
        type=click.Choice(["event", "basket"]),
        default="event",
        help="With basket, a split by time keeps a user's events with one timestamp together, and "
        "--last counts baskets.",
    ),
    click.option(
        "--at",
        multiple=True,
        metavar="DATE|N",
        callback=_parse_at_option,
        help="A date or Unix time, to train on the events before it; or a cutoff for top-N metrics. "
        "May be repeated.",
    ),
)


class PruningOptions(TypedDict):
    min_user_count: int
    min_item_count: int
    min_tag_count: int


def build_pruning_options(default: int) -> Decorator:
    return combine_decorators(
        click.option("--min-user-count", default=default, help="Prune users with fewer pairs."),
        click.option("--min-item-count", default=default, help="Prune items with fewer pairs."),
        click.option("--min-tag-count", default=default, help="Prune tags used fewer times."),
    )
