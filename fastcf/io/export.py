"""`fastcf.write_table`, and the table format that a path's suffixes select."""

import contextlib
import gzip
from pathlib import Path
from typing import IO, Any, NamedTuple

from fastcf.io.atomic import open_atomic
from fastcf.io.paths import PathLike
from fastcf.utils.errors import InputError
from fastcf.utils.forks import check_polars_usable

FORMATS_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}
GZIP_SUFFIX = ".gz"
GZIP_LEVEL = 6
# Suffixes that name a format which fastcf does not write. Any suffix in neither table means CSV.
UNSUPPORTED_SUFFIXES = frozenset(
    f".{extension}"
    for extensions in (
        "xlsx xlsm xlsb xls ods numbers",
        "zip bz2 xz lzma zst zstd lz4 br snappy gzip z 7z rar tar tgz",
        "pq parq feather arrow arrows ipc orc avro h5 hdf hdf5 nc msgpack bson",
        "npz npy pkl pickle joblib mat mtx rds rdata dta sav sas7bdat arff dbf",
        "db sqlite sqlite3 duckdb sql",
        "html htm xml yaml yml toml md tex psv jsonlines ldjson pdf docx png svg",
    )
    for extension in extensions.split()
)


class TableFormat(NamedTuple):
    name: str  # a value of FORMATS_BY_SUFFIX
    is_gzipped: bool = False


def write_table(parts: Any, path: PathLike) -> None:
    """Write a table, one batch at a time. The file is replaced atomically.

    Args:
        parts: a result such as `Recommendations`; a pandas, Polars or Arrow table; a dict of
            equal-length columns; or an iterable of those, all with the same column names.
        path: its suffix selects the format: .csv, .tsv, .json, .jsonl or .ndjson, each optionally
            followed by .gz; or .parquet. The suffix of another format, such as .xlsx, raises
            `InputError`. Any other name gets CSV.

    Example:
        >>> model = fastcf.Popular().fit(fastcf.synthetic())
        >>> fastcf.write_table(model.recommend_in_parts(), "lists.csv.gz")
    """
    table_format = get_table_format(path)
    with open_atomic(path) as file:
        write_stream(parts, file, table_format)


def get_table_format(path: PathLike) -> TableFormat:
    """Return the format that the suffixes of `path` select; raise InputError if it is unsupported."""
    name = Path(path).name.lower()
    is_gzipped = name.endswith(GZIP_SUFFIX)
    suffix = Path(name.removesuffix(GZIP_SUFFIX)).suffix
    if suffix in UNSUPPORTED_SUFFIXES or (is_gzipped and suffix == ".parquet"):
        suffixes = suffix + GZIP_SUFFIX if is_gzipped else suffix
        raise InputError(
            f"cannot write a table to {path}: the suffix must be .csv, .tsv, .json, .jsonl or "
            f".ndjson, optionally followed by .gz, or .parquet; got {suffixes}"
        )
    return TableFormat(FORMATS_BY_SUFFIX.get(suffix, "csv"), is_gzipped)


def write_stream(parts: Any, file: IO[bytes], table_format: TableFormat) -> None:
    """Write `parts`, as for `write_table`, to the open binary `file`."""
    check_polars_usable("writing a table")
    # These import Polars, which serving never needs.
    from fastcf.io.batches import iterate_batches
    from fastcf.io.formats.writers import WRITERS

    stream: Any = contextlib.nullcontext(file)
    if table_format.is_gzipped:
        # Without a name or a time in the gzip header, equal tables give equal files.
        stream = gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0)
    with stream as destination:
        WRITERS[table_format.name](iterate_batches(parts), destination)
