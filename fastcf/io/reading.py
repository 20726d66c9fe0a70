"""`fastcf.read`, and the reader of the files of requests."""

from typing import Any

from fastcf.data.dataset import Dataset
from fastcf.io import known_datasets
from fastcf.io.formats.sources import Source
from fastcf.io.input_files import TablePaths, convert_to_path, describe_paths
from fastcf.io.paths import PathLike
from fastcf.io.schema.frames import parse_table
from fastcf.io.schema.options import ColumnChoices, EventWeights, MissingValues, TableOptions
from fastcf.io.schema.role_names import DATA_TABLES
from fastcf.io.schema.table import ParsedTable
from fastcf.utils.errors import InputError
from fastcf.utils.rules import build_choice_rule

LAYOUTS = ("rows", "lists")


def read(
    path: PathLike | None = None,
    *,
    ratings: TablePaths | None = None,
    interactions: TablePaths | None = None,
    tags: TablePaths | None = None,
    item_tags: TablePaths | None = None,
    columns: ColumnChoices = None,
    event_weights: EventWeights = None,
    tag_separator: str | None = None,
    skip_anonymous: bool = False,
    missing_values: MissingValues = None,
    day_first: bool | None = None,
    layout: str = "rows",
    encoding: str | None = None,
    scale: tuple[float, float] | None = None,
    play_counts: bool | None = None,
    genres: bool = False,
) -> Dataset:
    """Read a MovieLens or HetRec data set, other files, or both: a file replaces the set's table.

    Args:
        path: the data set's directory or zip.
        ratings, interactions, tags, item_tags: a file for each of `Dataset`'s tables. It is
            delimited text, JSON Lines or Matrix Market, maybe in a .gz or a .zip; or else Parquet
            or .xlsx. A directory, a glob or a list of paths is read as one table, and a directory
            named key=value adds a column.
        columns, event_weights, tag_separator, skip_anonymous, missing_values, day_first, scale: as
            for `Dataset`.
        layout: "lists" if each line of `interactions` is a user and then their items, in order.
        encoding: for text that is not UTF-8, UTF-16 or Windows-1252.
        play_counts: True makes Last.fm's plays weighted interactions, and False leaves them out. By
            default a played artist is seen, and so not recommended, but only tagged ones are positives.
        genres: whether a MovieLens set's genres become item tags.

    Returns:
        The data.

    Example:
        >>> fastcf.write_table([{"userId": [1, 2], "movie": [7, 7], "stars": [5, 3]}], "r.csv")
        >>> fastcf.read(ratings="r.csv").scale
        (3.0, 5.0)
    """
    from fastcf.io.table_reader import read_table  # imports Polars, which serving never needs

    build_choice_rule(*LAYOUTS).validate_arguments(layout=layout)
    arguments = zip(DATA_TABLES, (ratings, interactions, tags, item_tags), strict=True)
    user_sources = {name: paths for name, paths in arguments if paths is not None}
    if layout == "lists" and interactions is None:
        raise InputError('layout="lists" requires a file of interactions')
    dataset_files, dataset_sources = ({}, {}) if path is None else _find_dataset(path)
    sources = dataset_sources | user_sources
    if not sources:
        raise InputError("give a data set's path, or ratings, interactions, tags or item_tags")
    plays_source = dataset_files.get(known_datasets.PLAY_COUNTS_FILE)
    if play_counts and plays_source is None:
        raise InputError(f"play_counts=True requires the file {known_datasets.PLAY_COUNTS_FILE}")
    if genres and "item_tags" in sources:
        raise InputError("give genres or item_tags, not both")
    options = TableOptions(
        columns=columns,
        event_weights=event_weights,
        tag_separator=tag_separator,
        skip_anonymous=skip_anonymous,
        numbered_tables=tuple(user_sources or sources),
        missing_values=missing_values,
        day_first=day_first,
    )
    tables = {
        name: read_table(source, name, options, encoding, layout)
        for name, source in sources.items()
    }
    if not any(map(len, tables.values())):
        descriptions = " or ".join(map(describe_paths, sources.values()))
        raise InputError(f"there are no rows in {descriptions}")

    dataset_options = TableOptions(missing_values=missing_values, day_first=day_first)
    if plays_source is not None and "interactions" not in tables and play_counts is not False:
        plays = read_table(plays_source, "interactions", dataset_options, encoding)
        if play_counts:
            tables["interactions"] = plays
        elif tags is None and tables.get("tags"):  # only the data set's tags share the plays' ids
            tables["interactions"] = known_datasets.convert_plays_to_seen(plays, tables["tags"])
    if genres:
        genre_columns = known_datasets.read_genres(dataset_files, encoding)
        tables["item_tags"] = parse_table("item_tags", genre_columns, dataset_options)
    contents: dict[str, Any] = {**tables, **known_datasets.read_names(dataset_files, encoding)}
    data = Dataset(**contents, columns=columns, event_weights=event_weights, scale=scale)
    return data.replace(has_inferred_id_types=True)


def read_request_table(
    path: TablePaths, table_name: str, options: TableOptions, encoding: str | None = None
) -> ParsedTable:
    """Read a table whose ids refer to an existing model or data set, and take the types of its ids."""
    from fastcf.io.table_reader import read_table  # imports Polars

    table = read_table(path, table_name, options, encoding)
    if not len(table):
        raise InputError(f"there are no rows in {describe_paths(path)}")
    table.ids = {role: ids._replace(has_inferred_type=True) for role, ids in table.ids.items()}
    return table


def _find_dataset(path: PathLike) -> tuple[known_datasets.DatasetFiles, dict[str, Source]]:
    """Return the files of the MovieLens or HetRec data set at `path`, and the file of each table."""
    dataset_path = convert_to_path(path)
    if not dataset_path.exists():
        raise InputError(f"there is no file or directory at {path}")
    is_container = dataset_path.is_dir() or dataset_path.suffix.lower() == ".zip"
    files = known_datasets.list_dataset_files(dataset_path) if is_container else {}
    table_sources = known_datasets.find_table_sources(files)
    if not table_sources:
        raise InputError(
            f"{path} is not the directory or zip of a MovieLens or HetRec data set; for other files, "
            "pass ratings=, interactions=, tags= or item_tags= (--ratings and so on)"
        )
    return files, table_sources
