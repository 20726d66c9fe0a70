"""The file layouts of the MovieLens and HetRec data sets."""

import itertools
import re
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from fastcf.io.formats import sources
from fastcf.io.formats.separators import split_line
from fastcf.io.schema.table import ParsedTable
from fastcf.kernels.runtime.layout import Ints
from fastcf.utils.errors import InputError

DatasetFiles: TypeAlias = dict[str, sources.Source]  # by lower-case file name

# The files that may hold each table, in descending order of preference.
TABLE_FILES = {
    "ratings": [
        "u.data",
        "ratings.dat",
        "ratings.csv",
        "ratings.parquet",
        "user_ratedmovies-timestamps.dat",
        "user_ratedmovies.dat",
    ],
    "interactions": ["interactions.csv", "interactions.parquet"],
    "tags": [
        "user_taggedartists-timestamps.dat",
        "user_taggedartists.dat",
        "user_taggedbookmarks-timestamps.dat",
        "user_taggedbookmarks.dat",
        "user_taggedmovies-timestamps.dat",
        "user_taggedmovies.dat",
        "tags.csv",
        "tags.parquet",
        "tags.dat",
        "train.txt",
    ],
    "item_tags": ["item_tags.csv", "item_tags.parquet"],
}
PLAY_COUNTS_FILE = "user_artists.dat"
# The index of the column of item names in each file that has one.
ITEM_NAME_FILES = {
    "u.item": 1,
    "movies.dat": 1,
    "movies.csv": 1,
    "artists.dat": 1,
    "bookmarks.dat": 2,
}
GENRE_FILES = ("movie_genres.dat", "movies.csv", "movies.dat", "u.item")  # best first
# In the order of the flags that end each line of u.item.
ML_100K_GENRES = (
    "unknown|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|"
    "Film-Noir|Horror|Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)


def list_dataset_files(path: Path) -> DatasetFiles:
    """Return the files of the directory or zip archive `path`, or of its only subdirectory."""
    entries: list[sources.Source]
    if path.is_dir():
        children = list(path.iterdir())
        visible_children = [child for child in children if not child.name.startswith((".", "__"))]
        if len(visible_children) == 1 and visible_children[0].is_dir():
            return list_dataset_files(visible_children[0])
        entries = list(children)
    else:
        entries = list(sources.list_zip_members(path))
    known_names = set(itertools.chain.from_iterable(TABLE_FILES.values()))
    table_file_names = [entry.name for entry in entries if entry.name in known_names]
    if len(set(table_file_names)) < len(table_file_names):
        raise InputError(f"{path} holds more than one data set; unpack it and read one directory")
    return {entry.name.lower(): entry for entry in entries}


def find_table_sources(files: DatasetFiles) -> dict[str, sources.Source]:
    """Return the file of each table that the data set has, by table name."""
    names = set(files)
    if _is_hetrec(files):  # whose tags.dat holds only the tags' names
        names.discard("tags.dat")
    if "train.txt" in files and not _has_tag_header(files["train.txt"]):  # a common file name
        names.discard("train.txt")
    table_sources = {}
    for table_name, candidates in TABLE_FILES.items():
        if matches := [name for name in candidates if name in names]:
            table_sources[table_name] = files[matches[0]]
    return table_sources


def read_names(files: DatasetFiles, encoding: str | None) -> dict[str, dict[int, str]]:
    """Return the `item_names` and `tag_names` arguments of `Dataset`, where `files` has them."""

    def read_name_column(file_name: str, index: int) -> dict[int, str]:
        rows = _read_metadata_rows(files[file_name], encoding)
        return {int(row[0]): row[index] for row in rows if len(row) > index}

    arguments = {}
    for file_name, index in ITEM_NAME_FILES.items():
        if file_name in files:
            arguments["item_names"] = read_name_column(file_name, index)
    if _is_hetrec(files) and "tags.dat" in files:
        arguments["tag_names"] = read_name_column("tags.dat", 1)
    return arguments


def read_genres(files: DatasetFiles, encoding: str | None) -> tuple[list[int], list[list[str]]]:
    """Return the movie ids, and the genres of each."""
    file_name = next((name for name in GENRE_FILES if name in files), None)
    if file_name is None:
        raise InputError(f"genres=True requires one of the files {', '.join(GENRE_FILES)}")
    rows = _read_metadata_rows(files[file_name], encoding)
    if file_name == "u.item":
        genres = [_decode_genre_flags(row) for row in rows]
    else:
        genres = [row[-1].split("|") for row in rows]
    return [int(row[0]) for row in rows], genres


def convert_plays_to_seen(plays: ParsedTable, tags: ParsedTable) -> ParsedTable:
    """Return the pairs of `plays` that are not in `tags`, with a weight of 0."""
    is_tagged = np.isin(_compute_pair_keys(plays), _compute_pair_keys(tags))
    seen = plays.select_rows(np.flatnonzero(~is_tagged))
    roles = plays.roles and plays.roles._replace(indices={"user": 0, "item": 1})
    return replace(seen, weight=np.zeros(len(seen), np.float32), roles=roles)


def _compute_pair_keys(table: ParsedTable) -> Ints:
    return table.ids["user"].row_values.astype(np.int64) << 32 | table.ids["item"].row_values


def _decode_genre_flags(row: list[str]) -> list[str]:
    genres = ML_100K_GENRES.split("|")
    return [genre for genre, flag in zip(genres, row[-len(genres) :], strict=False) if flag == "1"]


def _has_tag_header(source: sources.Source) -> bool:
    with sources.open_content(source) as content:
        return bool(re.match(rb"(?i).*tag", content))


def _is_hetrec(files: DatasetFiles) -> bool:
    return any(name.startswith("user_") and name.endswith(".dat") for name in files)


def _read_metadata_rows(source: sources.Source, encoding: str | None) -> list[list[str]]:
    """Return the rows that start with an id. A malformed name never prevents reading the data."""
    content = sources.convert_to_utf8(sources.read_content(source), encoding, source, is_lossy=True)
    lines = str(content, "utf-8").split("\n")
    default_separator = "|" if source.name == "u.item" else ","
    separator = next((text for text in ("::", "\t") if text in lines[0]), default_separator)
    rows = (split_line(line, separator, has_quoting=separator == ",") for line in lines)
    return [row for row in rows if len(row) > 1 and row[0].isdecimal()]
