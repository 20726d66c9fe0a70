"""Output files that are replaced atomically, by renaming a temporary file in their directory."""

import contextlib
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from fastcf.io.paths import PathLike, validate_output_path
from fastcf.utils.errors import InputError

if sys.platform != "win32":
    import fcntl

DESCRIPTOR_PATH = re.compile(r"/(?:dev|dev/fd|proc/self/fd)/(stdout|stderr|\d+)")
MAX_PREFIX_LENGTH = 50  # characters of up to 4 bytes, in a file name of at most 255 bytes


class FileInUseError(InputError, PermissionError):
    """The operating system could not replace an output file."""


@contextlib.contextmanager
def open_atomic(path: PathLike) -> Iterator[IO[bytes]]:
    """Yield a binary file that replaces `path` if the block completes, and is deleted otherwise.

    Temporary files that killed processes left for the same `path` are deleted first. A device, a
    pipe or an inherited descriptor is written to, and not replaced.
    """
    target = validate_output_path(path)
    match = DESCRIPTOR_PATH.fullmatch(str(target.absolute()))
    if match and target.is_file():
        # The shell opened this file, perhaps to append, so the descriptor's offset applies.
        descriptor = int({"stdout": 1, "stderr": 2}.get(match[1], match[1]))
        with tempfile.TemporaryFile() as buffer, open(descriptor, "wb", closefd=False) as file:
            yield buffer
            buffer.seek(0)
            shutil.copyfileobj(buffer, file)
        return
    if target.exists() and not target.is_file():
        with target.open("wb") as file:
            yield file
        return
    target = target.resolve()
    _remove_stale_files(target)
    temporary_path = _build_temporary_path(target)
    try:
        with temporary_path.open("xb") as file:
            with contextlib.suppress(OSError):  # a file system may have no locks
                _lock_file(file, is_exclusive=True)
            if target.exists():
                shutil.copymode(target, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace_file(temporary_path, target)
    finally:
        temporary_path.unlink(missing_ok=True)


def _replace_file(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except PermissionError as error:
        raise FileInUseError(
            f"cannot replace {target}: it is open in another program, or is write-protected "
            f"({error.strerror or error}). The file is unchanged; close it and write again, or "
            "write to another path"
        ) from error


def _build_temporary_path(target: Path) -> Path:
    """Return a hidden, unique path beside `target` whose name identifies the current process."""
    writer_id = _get_process_id(os.getpid()) or "0-0"
    prefix = target.name[:MAX_PREFIX_LENGTH]
    return target.with_name(f".{prefix}.{writer_id}-{secrets.token_hex(4)}.part")


def _get_process_id(pid: int) -> str | None:
    """Return `pid` with its start time, since PIDs are reused; None if it is not running."""
    import psutil  # deferred: a process that only loads a model does not need it

    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return f"{pid}-{round(process.create_time() * 100):x}"
    return None


def _remove_stale_files(target: Path) -> None:
    """Delete the temporary files of `target` that no running process is writing."""
    # Names without a writer id, and with a longer prefix, are those of earlier releases.
    pattern = re.compile(
        rf"\.(?:{re.escape(target.name[:MAX_PREFIX_LENGTH])}\.(?P<writer_id>(?P<pid>\d{{1,9}})-[0-9a-f]+)-"
        rf"|{re.escape(target.name[:100])}\.)[0-9a-f]{{8}}\.part"
    )
    for path in target.parent.glob(".*.part"):
        match = pattern.fullmatch(path.name)
        if not match or (match["pid"] and match["writer_id"] == _get_process_id(int(match["pid"]))):
            continue
        # A writer on another host or in another container is visible only through its lock.
        with contextlib.suppress(OSError):  # locked, already deleted, or another user's
            with path.open("rb") as file:
                _lock_file(file, is_exclusive=False)
            path.unlink()


def _lock_file(file: IO[bytes], is_exclusive: bool) -> None:
    """Lock `file` until it is closed, or raise OSError. Windows itself protects an open file."""
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX if is_exclusive else fcntl.LOCK_SH | fcntl.LOCK_NB)
