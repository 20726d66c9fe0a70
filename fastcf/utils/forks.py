"""Detects a forked child process in which Polars would deadlock on its parent's thread pool."""

import os
import re
import sys
from pathlib import Path

from fastcf.utils.errors import InputError

WORKER_NAME = re.compile(r"polars-\d|rayon|async-executor")

_is_polars_unusable = False  # in this process
_is_polars_unusable_in_child = False  # set by the parent just before each fork


def check_polars_usable(operation: str) -> None:
    """Raise an InputError that names `operation` if Polars would deadlock in this process."""
    if _is_polars_unusable:
        raise InputError(
            f"{operation} needs Polars, which deadlocks in a process forked after Polars was used. "
            'Do this before the fork, or start processes with multiprocessing.get_context("spawn")'
        )


def _has_polars_threads() -> bool:
    """Return whether Polars has started its worker threads, which it does on first use.

    Only Linux exposes thread names. On other systems, this returns whether Polars is imported.
    """
    if "polars" not in sys.modules:
        return False
    try:
        threads = Path("/proc/self/task").iterdir()
        return any(WORKER_NAME.match((thread / "comm").read_text()) for thread in threads)
    except OSError:
        return True


def _record_parent_state() -> None:
    global _is_polars_unusable_in_child
    _is_polars_unusable_in_child = _is_polars_unusable or _has_polars_threads()


def _initialize_child_state() -> None:
    global _is_polars_unusable
    _is_polars_unusable = _is_polars_unusable_in_child


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_record_parent_state, after_in_child=_initialize_child_state)
