"""Writes a sequence of Polars frames to a binary file, in each table format."""

import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import IO, TypeAlias

import polars as pl

from fastcf.io.formats.formulas import escape_formulas
from fastcf.utils.errors import InputError
from fastcf.utils.terminal import escape_controls, escape_json_controls

Batches: TypeAlias = Iterable[pl.DataFrame]
LIST_SEPARATOR = "|"


def _write_delimited(batches: Batches, file: IO[bytes], separator: str) -> None:
    is_terminal = file.isatty()
    for index, batch in enumerate(batches):
        if not batch.width:
            continue
        if index == 0:
            names = _format_column(pl.Series(batch.columns), is_terminal)
            header = pl.DataFrame([names.to_list()], orient="row")
            file.write(header.write_csv(include_header=False, separator=separator).encode())
        rows = pl.DataFrame([_format_column(column, is_terminal) for column in batch])
        file.write(rows.write_csv(include_header=False, separator=separator).encode())


def _format_column(column: pl.Series, is_terminal: bool) -> pl.Series:
    """Join lists and escape text: formulas always, and control characters if `is_terminal`."""
    dtype = column.dtype
    if isinstance(dtype, pl.List | pl.Array) and not dtype.inner.is_nested():
        column = column.cast(pl.List(pl.String)).list.join(LIST_SEPARATOR)
    elif dtype.is_nested() or dtype in (pl.Binary, pl.Duration, pl.Object):
        raise InputError(
            f"delimited text cannot hold the column {column.name!r} of type {dtype}; "
            "write .parquet instead"
        )
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    column = escape_formulas(column.cast(pl.String))
    if is_terminal:
        return pl.Series(
            column.name, [cell and escape_controls(cell) for cell in column], pl.String
        )
    return column


def _write_json(batches: Batches, file: IO[bytes]) -> None:
    """Write one array of objects."""
    file.write(b"[")
    separator = ""
    for batch in batches:
        if objects := batch.write_json()[1:-1]:
            text = escape_json_controls(objects) if file.isatty() else objects
            file.write((separator + text).encode())
            separator = ","
    file.write(b"]\n")


def _write_json_lines(batches: Batches, file: IO[bytes]) -> None:
    for batch in batches:
        file.write(batch.write_ndjson().encode())


def _write_parquet(batches: Batches, file: IO[bytes]) -> None:
    with tempfile.TemporaryDirectory() as directory:  # Polars cannot append to a Parquet file
        scans = []
        for index, batch in enumerate(batches):
            path = Path(directory, f"{index}.arrow")
            path.write_bytes(batch.write_ipc(None).getbuffer())
            scans.append(pl.scan_ipc(path, glob=False))
        try:
            # Relaxed, since a batch of only nulls or empty lists has no dtype of its own.
            pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(file)
        except pl.exceptions.ComputeError as error:  # how its Parquet writer reports a full disk
            raise OSError(f"cannot write the Parquet file: {error}") from None


WRITERS: dict[str, Callable[[Batches, IO[bytes]], None]] = {
    "csv": partial(_write_delimited, separator=","),
    "tsv": partial(_write_delimited, separator="\t"),
    "json": _write_json,
    "jsonl": _write_json_lines,
    "parquet": _write_parquet,
}
