"""Validation of output paths."""

import os
import re
from pathlib import Path
from typing import TypeAlias

from fastcf.utils.errors import InputError

URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")  # one letter is a drive; Path keeps one slash of two
PathLike: TypeAlias = str | os.PathLike[str]


def resolve_local_path(path: PathLike) -> Path:
    """Return `path` with ~ expanded. A URL is an error, since it would become a directory name."""
    if URL.match(os.fspath(path)):
        raise InputError(f"{path} is a URL; fastcf writes only to local or mounted directories")
    return Path(path).expanduser()


def validate_output_path(path: PathLike) -> Path:
    """Return `path` resolved, or raise `InputError` if no file can be created there."""
    target = resolve_local_path(path)
    if not target.parent.is_dir() or target.is_dir():
        raise InputError(
            f"cannot write {path}: it is a directory, or its parent directory does not exist"
        )
    return target
