"""The bytes of a file, an archive member or a compressed file, and those bytes as UTF-8."""

import contextlib
import gzip
import io
import mmap
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, TypeAlias, TypeVar

import numpy as np

from fastcf.kernels.runtime.launch import get_thread_count
from fastcf.utils.errors import InputError
from fastcf.utils.limits import check_expansion_ratio
from fastcf.utils.threads import ThreadPool

Content: TypeAlias = bytes | mmap.mmap
Parsed = TypeVar("Parsed")
BLOCK_BYTES = 1 << 23
MAX_CONCURRENT_BLOCKS = 3
GZIP_CHUNK_BYTES = 1 << 24
MAX_NAMES_SHOWN = 9
UNICODE_ENCODINGS = ["utf_8", "utf_16"]
ENCODINGS = [*UNICODE_ENCODINGS, "cp1252"]  # in descending order of preference
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


@dataclass(frozen=True)
class ZipMember:
    """A file in a zip archive. Unlike `zipfile.Path`, it does not keep the archive open."""

    archive_path: Path
    member_name: str

    def __str__(self) -> str:
        return f"{self.archive_path}/{self.member_name}"

    @property
    def name(self) -> str:
        return PurePosixPath(self.member_name).name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.member_name).suffix


Source: TypeAlias = Path | ZipMember


def open_zip(path: Path | str, content: bytes | None = None) -> zipfile.ZipFile:
    """Open the archive at `path`, or its `content` if that has been read already."""
    try:
        archive = zipfile.ZipFile(path if content is None else io.BytesIO(content))
    except ARCHIVE_ERRORS as error:
        raise InputError(f"{path} is not a readable zip archive: {error}") from None
    compressed_bytes = Path(path).stat().st_size if content is None else len(content)
    uncompressed_bytes = sum(member.file_size for member in archive.infolist())
    try:
        check_expansion_ratio(compressed_bytes, uncompressed_bytes, path)
    except InputError:
        archive.close()
        raise
    return archive


def validate_zip_checksums(path: Path | str, content: bytes | None = None) -> None:
    """Check every member's CRC, which a spreadsheet parser or a download does not."""
    with open_zip(path, content) as archive:
        try:
            corruption = archive.testzip()
        except ARCHIVE_ERRORS as error:
            corruption = str(error)
    if corruption:
        raise InputError(f"{path} is corrupt: {corruption}")


def list_zip_members(path: Path) -> list[ZipMember]:
    """Return the files of the archive at `path`, without the hidden ones that macOS adds."""
    with open_zip(path) as archive:
        members = [ZipMember(path, name) for name in archive.namelist() if not name.endswith("/")]
    return [member for member in members if not member.name.startswith(".")]


def get_only_zip_member(path: Path) -> ZipMember:
    members = list_zip_members(path)
    if len(members) != 1:
        names = [member.name for member in members[:MAX_NAMES_SHOWN]]
        raise InputError(f"{path} must hold one table, but holds {names}")
    return members[0]


@contextlib.contextmanager
def open_content(source: Source) -> Iterator[Content]:
    """Yield the decompressed bytes of `source`, as a memory map where possible.

    The map is closed on exit. The traceback of an error would otherwise keep it alive, and on
    Windows that locks the file.
    """
    content = _load_content(source)
    with content if isinstance(content, mmap.mmap) else contextlib.nullcontext():
        yield content


def read_content(source: Source) -> bytes:
    """Return the decompressed bytes of `source`."""
    with open_content(source) as content:
        return bytes(content)


def _load_content(source: Source) -> Content:
    try:
        if isinstance(source, ZipMember):
            with open_zip(source.archive_path) as archive:
                return archive.read(source.member_name)
        with source.open("rb") as file:
            size = source.stat().st_size
            if source.suffix.lower() == ".gz":
                return _decompress_gzip(file, size, source)
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else file.read()
    except InputError:
        raise
    except ARCHIVE_ERRORS as error:
        raise InputError(f"cannot read {source}: {error}") from None


def map_blocks(text: Content, start: int, parse: Callable[[int, bytes], Parsed]) -> list[Parsed]:
    """Return `parse(offset, block)` for each block of whole lines of `text`, from the offset `start`.

    Several blocks are parsed concurrently, which overlaps the parser's serial phases.
    """
    bounds = [start]
    while bounds[-1] < len(text):
        bounds.append(text.find(b"\n", bounds[-1] + BLOCK_BYTES) + 1 or len(text))

    def parse_block(offset: int, stop: int) -> Parsed:
        block = text[offset:stop]
        if isinstance(text, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            text.madvise(mmap.MADV_DONTNEED)  # or the whole file counts as memory in use
        return parse(offset, block)

    with ThreadPool(MAX_CONCURRENT_BLOCKS if get_thread_count() > 1 else 1) as pool:
        return list(pool.map(parse_block, bounds, bounds[1:]))  # an error cancels pending blocks


def _decompress_gzip(file: IO[bytes], compressed_bytes: int, source: Source) -> bytes:
    chunks: list[bytes] = []
    with gzip.open(file) as stream:
        while chunk := stream.read(GZIP_CHUNK_BYTES):
            chunks.append(chunk)
            # gzip stores no reliable size, so the ratio is checked on the bytes read so far.
            consumed_bytes = min(compressed_bytes, file.tell())
            check_expansion_ratio(consumed_bytes, len(chunks) * GZIP_CHUNK_BYTES, source)
    return b"".join(chunks)


def convert_to_utf8(
    content: Content, encoding: str | None, source: Source, is_lossy: bool = False
) -> Content:
    """Return `content` as UTF-8 without a byte order mark.

    Args:
        content: the bytes of `source`.
        encoding: None to detect one of `ENCODINGS`.
        source: names the file in errors.
        is_lossy: whether an invalid byte becomes U+FFFD. Otherwise it raises `InputError`.
    """
    if encoding:
        try:
            text = str(content, encoding, "replace" if is_lossy else "strict")
            return text.removeprefix("\ufeff").encode()
        except (UnicodeError, LookupError) as error:
            raise InputError(f"cannot decode {source} as {encoding}: {error}") from None
    if np.frombuffer(content, np.uint8).max(initial=0) < 128:
        return content
    try:
        return _decode_unknown_encoding(content, source).encode()
    except InputError:
        if is_lossy:
            return convert_to_utf8(content, "utf-8", source, is_lossy=True)
        raise


def _decode_unknown_encoding(content: Content, source: Source) -> str:
    """Decode `content` with the first of `ENCODINGS` in which it is valid."""
    import charset_normalizer

    # Tags need not resemble a natural language, so the library's threshold for that is disabled.
    matches = charset_normalizer.from_bytes(
        bytes(content), cp_isolation=ENCODINGS, threshold=np.inf, preemptive_behaviour=False
    )
    matches_by_encoding = {name: match for match in matches for name in match.could_be_from_charset}
    if matches_by_encoding.keys().isdisjoint(UNICODE_ENCODINGS):
        _validate_not_corrupt_utf8(content, source)
    if not matches_by_encoding:
        raise InputError(f"{source} is not UTF-8, UTF-16 or Windows-1252 text; give its encoding")
    return str(matches_by_encoding[min(matches_by_encoding, key=ENCODINGS.index)])


def _validate_not_corrupt_utf8(content: Content, source: Source) -> None:
    """Raise `InputError` for UTF-8 with a few invalid bytes, which Windows-1252 would misdecode."""
    text = str(content, "utf-8", "replace")
    invalid_count = text.count("\ufffd")
    non_ascii_count = len(text) - len(text.encode("ascii", "ignore"))
    if invalid_count and non_ascii_count >= 2 * invalid_count:
        line_number = text.count("\n", 0, text.index("\ufffd")) + 1
        raise InputError(
            f"{source}, line {line_number} has a byte that is not UTF-8, though the rest of the file "
            "is; correct that line, or give the file's encoding"
        )
