"""Builds a table in each container and file format, and decodes the matrices of a Dataset."""

import io
from unittest import mock

import pandas as pd
import polars as pl

import fastcf
from fastcf.io.formats import delimited

UNIX_TIME = 1_700_000_000
FRAME_FORMATS = ("lists", "pandas", "polars", "arrow")
FILE_FORMATS = ("csv", "typed csv", "jsonl", "parquet", "xlsx")
TABLE_FORMATS = (*FRAME_FORMATS, *FILE_FORMATS)
CSV_FORMATS = ("csv", "typed csv")
ROLE_FORMATS = (*FRAME_FORMATS, *CSV_FORMATS, "parquet")  # those that role assignment is tested on


def load_tables(table_format, directory, texts, has_header=True, **options):
    """Return a Dataset of `texts`, which maps table names to CSV text, stored as `table_format`."""
    if table_format in FRAME_FORMATS:
        frames = {
            name: _build_frame(table_format, text, has_header) for name, text in texts.items()
        }
        return fastcf.Dataset(**frames, **options)
    paths = {name: directory / f"{name}.{table_format.split()[-1]}" for name in texts}
    for name, text in texts.items():
        _write_file(paths[name], text, has_header)
    min_typed_bytes = 0 if table_format == "typed csv" else delimited.MIN_TYPED_BYTES
    with mock.patch.object(delimited, "MIN_TYPED_BYTES", min_typed_bytes):
        return fastcf.read(**paths, **options)


def load_table(table_format, directory, table_name, text, has_header=True, **options):
    """Return a Dataset of one table, as `load_tables` does."""
    return load_tables(table_format, directory, {table_name: text}, has_header, **options)


def _build_frame(table_format, text, has_header):
    if table_format == "pandas":
        header = 0 if has_header else None
        return pd.read_csv(io.StringIO(text), header=header, keep_default_na=False, na_values=[""])
    frame = pl.read_csv(text.encode(), has_header=has_header, infer_schema_length=None)
    if table_format == "lists":
        return frame.to_dict(as_series=False)
    return frame.to_arrow() if table_format == "arrow" else frame


def _write_file(path, text, has_header):
    if path.suffix == ".csv":
        path.write_text(text, encoding="utf-8")
        return
    frame = _build_frame("polars", text, has_header)
    writers = {
        ".jsonl": frame.write_ndjson,
        ".parquet": frame.write_parquet,
        ".xlsx": frame.write_excel,
    }
    writers[path.suffix](path)


def encode_parquet(frame):
    """Return the Polars `frame` as the bytes of a Parquet file."""
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


def get_ratings(data):
    """Return the ratings by (user, item)."""
    return _decode_matrix(data.ratings, data.user_ids, data.item_ids)


def get_weights(data):
    """Return the weights by (user, item)."""
    return _decode_matrix(data.weights, data.user_ids, data.item_ids)


def get_item_tags(data):
    """Return the tag counts by (item, tag)."""
    return _decode_matrix(data.item_tag_counts, data.item_ids, data.tag_ids)


def get_pairs(data):
    """Return the sorted (user, item) pairs."""
    return sorted(_decode_matrix(data.pairs, data.user_ids, data.item_ids))


def _decode_matrix(matrix, row_ids, column_ids):
    entries = matrix.tocoo()
    keys = zip(row_ids[entries.row].tolist(), column_ids[entries.col].tolist(), strict=True)
    return dict(zip(keys, entries.data.astype(float).round(4).tolist(), strict=True))


def get_roles(data):
    """Return the column name of each role of a Dataset of one table, and the ignored names."""
    summary = data.summary()
    roles = {key.partition(".")[2]: name for key, name in summary["columns"].items()}
    return roles, [name.partition(".")[2] for name in summary["ignored"]]


def format_events(header, *columns):
    """Return CSV text with a user and a distinct item in each row, and then the cells of `columns`."""
    rows = enumerate(zip(*columns, strict=True))
    lines = [",".join(map(str, (index % 10, index, *cells))) for index, cells in rows]
    return "\n".join([header, *lines] if header else lines) + "\n"


def write_texts(directory, texts):
    """Write a file for each entry of `texts`, which maps paths below `directory` to text."""
    for name, text in texts.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
