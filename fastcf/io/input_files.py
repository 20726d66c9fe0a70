"""Expands a table argument (a file, a directory, a glob or a list of those) to its files."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

from fastcf.io.paths import PathLike
from fastcf.utils.errors import InputError

TablePaths: TypeAlias = PathLike | Sequence[PathLike]
Partitions: TypeAlias = dict[str, str | None]
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
TRANSACTION_LOGS = ("_delta_log", ".hoodie")
WILDCARD = re.compile(r"[*?[]")


class InputFile(NamedTuple):
    path: Path
    partitions: Partitions  # the key=value directories of a Hive layout that hold the file


def expand_paths(paths: TablePaths) -> list[Path]:
    """Return the files that `read` opens for the table argument `paths`, in that order."""
    return [file.path for file in find_input_files(paths)]


def find_input_files(paths: TablePaths) -> list[InputFile]:
    """Return the files of a table: a list's in the given order, and any others sorted.

    A path that exists is never taken for a glob. Directories and globs skip hidden files and
    metadata such as _SUCCESS. Partitions are read below the directory common to all of `paths`.

    Raises:
        InputError: if `paths` is an empty list, or if one of its entries yields no file.
    """
    entries = list(paths) if isinstance(paths, list | tuple) else [paths]
    if not entries:
        raise InputError("expected at least one path, got an empty list")
    roots = []
    files = []
    for entry in entries:
        root, entry_files = _expand_path(convert_to_path(entry))
        roots.append(root.absolute().parts)
        files += entry_files
    root_depth = len(os.path.commonprefix(roots))  # noqa: RUF071 (compares tuples of components)
    return [
        InputFile(file, _parse_partitions(file.absolute().parts[root_depth:-1])) for file in files
    ]


def describe_paths(paths: object) -> str:
    """Return a short name of the table argument `paths`, for messages."""
    if not isinstance(paths, list | tuple):
        return str(paths)
    return f"{paths[0]} and {len(paths) - 1} more" if len(paths) > 1 else str(paths[0])


def convert_to_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected a path, got a {type(path).__name__}; use fastcf.Dataset")
    return Path(path).expanduser()


def _expand_path(path: Path) -> tuple[Path, list[Path]]:
    """Return the deepest directory that `path` names literally, and the files of `path`."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        root = path
        matches = [path]
    elif os.path.exists(path):  # noqa: PTH110
        return path.parent, [path]
    elif WILDCARD.search(str(path)):
        root = next((parent for parent in path.parents if os.path.isdir(parent)), Path())  # noqa: PTH112
        matches = _match_glob(root, path)
    else:
        raise InputError(f"there is no file or directory at {path}")
    try:
        files = {file for match in matches for file in _list_files(match)}
    except OSError as error:
        raise InputError(f"cannot list {path}: {error}") from None
    if not files:
        raise InputError(f"there is no file at {path}, apart from any that start with '.' or '_'")
    return root, sorted(files, key=_get_sort_key)


def _match_glob(root: Path, pattern: Path) -> list[Path]:
    try:
        matches = list(root.glob(str(pattern.relative_to(root))))
    except (ValueError, NotImplementedError, OSError) as error:
        raise InputError(f"{pattern} is neither a file nor a valid glob: {error}") from None
    return [match for match in matches if not any(map(_is_metadata, match.relative_to(root).parts))]


def _list_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in path.iterdir():
        if entry.name in TRANSACTION_LOGS:
            raise InputError(
                f"{path} has the transaction log {entry.name}, so its files may hold deleted rows; "
                "export the table's current version as Parquet"
            )
        if not _is_metadata(entry.name):
            yield from _list_files(entry)


def _is_metadata(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _get_sort_key(path: Path) -> tuple[list[str | int], Path]:
    """Compare runs of digits as numbers, so that part.2 precedes part.10."""
    tokens = re.split(r"(\d+)", path.as_posix())
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)], path


def _parse_partitions(directory_names: Sequence[str]) -> Partitions:
    pairs = (name.split("=", 1) for name in directory_names if "=" in name[1:])
    return {unquote(key): None if text == NULL_PARTITION else unquote(text) for key, text in pairs}
