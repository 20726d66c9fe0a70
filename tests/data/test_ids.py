"""UUIDs and other binary ids."""

import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastcf
from fastcf import Dataset, InputError

UUIDS = [uuid.UUID(int=1), uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")]
BYTES = [value.bytes for value in UUIDS]
COLUMNS = {
    "objects": lambda: UUIDS,
    "bytes": lambda: BYTES,
    "pandas": lambda: pd.Series(UUIDS),
    "polars objects": lambda: pl.Series(UUIDS, dtype=pl.Object),
    "polars binary": lambda: pl.Series(BYTES),
    "arrow binary": lambda: pa.array(BYTES, pa.binary(16)),
    "arrow uuid": lambda: pa.array(BYTES, pa.uuid()),
    "pandas arrow uuid": lambda: pd.Series(
        pd.arrays.ArrowExtensionArray(pa.array(BYTES, pa.uuid()))
    ),
}


@pytest.mark.parametrize("container", COLUMNS)
def test_dataset_converts_uuids_to_canonical_text(container):
    if "arrow uuid" in container and not hasattr(pa, "uuid"):
        pytest.skip("PyArrow 18 added the type")
    data = Dataset(interactions=(COLUMNS[container](), [7, 8]))
    assert data.user_ids.tolist() == list(map(str, UUIDS))
    assert (
        data.users.encode_ids(UUIDS[1]).tolist() == data.users.encode_ids(BYTES[1]).tolist() == [1]
    )


@pytest.mark.parametrize(
    ("users", "expected"),
    [(BYTES, list(map(str, UUIDS))), ([b"a" * 16, b"b" * 16], ["a" * 16, "b" * 16])],
)
def test_read_decodes_binary_parquet_ids(tmp_path, users, expected):
    pl.DataFrame({"user": users, "item": [7, 8]}).write_parquet(tmp_path / "a.parquet")
    assert fastcf.read(interactions=tmp_path / "a.parquet").user_ids.tolist() == expected


def test_dataset_rejects_other_binary_ids():
    with pytest.raises(InputError, match="binary ids must all be UTF-8 text or all be UUIDs"):
        Dataset(interactions=(pl.Series([b"\xff\x01", b"\xfe"]), [7, 8]))


def test_dataset_reports_the_row_of_a_missing_uuid():
    with pytest.raises(InputError, match="row 1: the user is missing"):
        Dataset(interactions=([UUIDS[0], None], [7, 8]))
