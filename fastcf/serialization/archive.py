"""Reads and writes one `.npz` file of named arrays and a JSON header, whatever they describe."""

import contextlib
import io
import json
import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.lib import format as npy

from fastcf.io.atomic import open_atomic
from fastcf.io.paths import PathLike
from fastcf.kernels.runtime.layout import Array, allocate_aligned
from fastcf.utils.errors import InputError
from fastcf.utils.limits import check_expansion_ratio

PathOrFile: TypeAlias = PathLike | IO[bytes]
FORMAT = "fastcf"
FORMAT_VERSION = 3
HEADER_MEMBER = "header.npy"
CHUNK_SIZE = 1 << 18


class NewerFormatError(InputError):
    """A model file is intact, but uses a feature that this release does not have."""

    @classmethod
    def from_feature(cls, feature: str) -> "NewerFormatError":
        return cls(
            f"the model was saved by a newer release of fastcf: it has {feature}, which this "
            "release cannot read; upgrade fastcf"
        )


def write_archive(
    destination: PathOrFile, header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> None:
    """Write to a path atomically, or to a binary file object from its current position."""
    text = json.dumps({"format": FORMAT, **header}, allow_nan=False)
    with _open_destination(destination) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in {"header": np.frombuffer(text.encode(), np.uint8), **arrays}.items():
            array = np.ascontiguousarray(array)
            # np.savez would copy each array.
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
                member.write(array.reshape(-1).view(np.uint8).data)


def read_archive(source: PathOrFile) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the header and the arrays. A file object is left open."""
    with _open_source(source) as file, report_corruption(source), zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        unpacked_size = sum(member.file_size for member in members)
        file.seek(0, os.SEEK_END)
        check_expansion_ratio(file.tell(), unpacked_size, _get_source_name(source))
        header = json.loads(_read_array(archive, archive.getinfo(HEADER_MEMBER)).tobytes())
        if header["format"] != FORMAT:
            raise ValueError(f"the header's format must be {FORMAT!r}, got {header['format']!r}")
        validate_version(header["version"])  # first: a newer format may store other members
        arrays = {
            member.filename.removesuffix(".npy"): _read_array(archive, member)
            for member in members
            if member.filename != HEADER_MEMBER
        }
    return header, arrays


def validate_version(version: Any) -> None:
    """Raise NewerFormatError if `version` exceeds FORMAT_VERSION, and ValueError if it is invalid."""
    if type(version) is not int or version < 1:
        raise ValueError(f"the format version must be a positive integer, got {version!r}")
    if version > FORMAT_VERSION:
        raise NewerFormatError.from_feature(f"format version {version} (above {FORMAT_VERSION})")


def is_model_file(path: Path) -> bool:
    """Return whether `path` is a zip archive with a model's header, of any format version."""
    if not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return HEADER_MEMBER in archive.namelist()
    except (zipfile.BadZipFile, OSError):
        return False


@contextlib.contextmanager
def _open_destination(destination: PathOrFile) -> Iterator[Any]:
    if isinstance(destination, str | os.PathLike):
        with open_atomic(destination) as file:
            yield file
        return
    _validate_file_object(destination, "write", "wb")
    yield _SequentialWriter(destination)
    if hasattr(destination, "flush"):
        destination.flush()


class _SequentialWriter(io.RawIOBase):
    """Hides `seek` from zipfile, since a compressed or append-mode file cannot rewrite a header."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, data: Any) -> int:
        remaining = memoryview(data)
        while remaining:
            written_count = self._file.write(bytes(remaining[:CHUNK_SIZE]))
            # An unbuffered file may accept only a prefix, and a wrapper may return no count.
            remaining = remaining[CHUNK_SIZE if written_count is None else written_count :]
        return len(data)


@contextlib.contextmanager
def _open_source(source: PathOrFile) -> Iterator[IO[bytes]]:
    """Yield a seekable binary file, as a zip archive's directory is at its end."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not path.is_file():
            raise InputError(f"there is no model file at {path}")
        with path.open("rb") as file:
            yield file
        return
    _validate_file_object(source, "read", "rb")
    is_seekable = hasattr(source, "seekable") and source.seekable()
    yield source if is_seekable else io.BytesIO(source.read())


def _validate_file_object(file: Any, method_name: str, mode: str) -> None:
    """Raise InputError unless `file` is open, binary, and supports "read" or "write"."""
    expected = f"path must be a path or a file object open in {mode!r} mode, such as io.BytesIO"
    if not hasattr(file, method_name) or isinstance(file, io.TextIOBase):
        raise InputError(f"{expected}, got {type(file).__name__}")
    if getattr(file, "closed", False):
        raise InputError(f"{expected}, got a closed {type(file).__name__}")
    if isinstance(file, io.IOBase) and not (file.readable() if mode == "rb" else file.writable()):
        raise InputError(f"{expected}, got a {type(file).__name__} that cannot {method_name}")


def _get_source_name(source: PathOrFile) -> str:
    if isinstance(source, str | os.PathLike):
        return str(source)
    return str(getattr(source, "name", None) or f"the {type(source).__name__} object")


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    """Read a .npy member into aligned memory. Its size must match its declared shape."""
    with archive.open(member) as file:
        version = npy.read_magic(file)
        shape, is_fortran_order, dtype = npy.read_array_header_1_0(file)
        byte_count = member.file_size - file.tell()
        is_supported = version == (1, 0) and not is_fortran_order and dtype.kind in "biuf"
        if not is_supported or math.prod(shape) * dtype.itemsize != byte_count:
            raise ValueError(
                f"{member.filename} must be a C-ordered numeric array in .npy version 1.0, got "
                f"version {version}, shape {shape} and dtype {dtype} in {byte_count} bytes"
            )
        content = allocate_aligned(np.empty, byte_count // 4 + 1).view(np.uint8)[:byte_count]
        for offset in range(0, byte_count, CHUNK_SIZE):  # the last read verifies the checksum
            chunk = content[offset : offset + CHUNK_SIZE]
            # The reshape rejects a short read, which the assignment could broadcast.
            chunk[:] = np.frombuffer(file.read(CHUNK_SIZE), np.uint8).reshape(len(chunk))
    return content.view(dtype).reshape(shape)


@contextlib.contextmanager
def report_corruption(source: PathOrFile) -> Iterator[None]:
    """Convert the many errors that zip, NumPy and JSON parsers raise on bad bytes to InputError."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{_get_source_name(source)} is damaged or is not a fastcf model "
            f"({type(error).__name__}: {error})"
        ) from error
