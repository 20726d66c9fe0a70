"""Parquet's column types."""

import decimal
import os
import subprocess
import sys
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastcf
from fastcf import InputError

MICROSECONDS = [1_700_000_000_000_000, 1_700_000_001_000_000]
UUIDS = [uuid.UUID(int=2**127 + 1), uuid.UUID(int=2**127 + 2)]
UUID_TYPE = pa.uuid() if hasattr(pa, "uuid") else pa.binary(16)


@pytest.fixture
def write_parquet(tmp_path):
    def write_columns(name="table.parquet", **columns):
        pq.write_table(pa.table({"user": [1, 2], "item": [7, 8]} | columns), tmp_path / name)
        return tmp_path / name

    return write_columns


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "+01:00", "UTC", "Asia/Kolkata"])
def test_read_parquet_converts_zoned_times_to_utc(write_parquet, zone, capfd):
    path = write_parquet(time=pa.array(MICROSECONDS, pa.timestamp("us", zone)))
    assert (fastcf.read(interactions=path).events.time // 1000).tolist() == MICROSECONDS
    assert "panic" not in capfd.readouterr().err


def test_read_parquet_combines_files_with_different_zones_and_units(write_parquet):
    times = pa.array(MICROSECONDS, pa.timestamp("us", "UTC"))
    paths = [
        write_parquet("a.parquet", time=times),
        write_parquet("b.parquet", time=times.cast(pa.timestamp("ms", "+05:30"))),
    ]
    assert sorted(fastcf.read(interactions=paths).events.time // 1000) == sorted(MICROSECONDS * 2)


def test_read_parquet_accepts_uuid_ids(write_parquet):
    path = write_parquet(user=pa.array([value.bytes for value in UUIDS], UUID_TYPE))
    assert fastcf.read(interactions=path).user_ids.tolist() == list(map(str, UUIDS))


def test_read_parquet_ignores_unused_columns_of_any_type(write_parquet):
    zoned = pa.timestamp("us", "+05:30")
    unused = {
        "zoned": pa.array(MICROSECONDS, zoned),
        "zoned_lists": pa.array([MICROSECONDS, []], pa.list_(zoned)),
        "structs": pa.array([{"at": 1}, None], pa.struct({"at": zoned})),
        "maps": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int64())),
        "request": pa.array([value.bytes for value in UUIDS], UUID_TYPE),
        "blob": [b"\xff", None],
        "elapsed": pa.array([5, 2**62], pa.duration("ms")),
        "expiry": pa.array([5, 2**31 - 1], pa.date32()),
        "price": [decimal.Decimal("1.50"), None],
        "nothing": [None, None],
        "^pattern$": ["a", "b"],
    }
    path = write_parquet(time=[1, 2], **unused)
    ignored = fastcf.read(interactions=path).summary()["ignored"]
    assert ignored == [f"interactions.{name}" for name in unused]


@pytest.mark.slow
def test_read_parquet_needs_no_zone_database(write_parquet):
    times = pa.array(MICROSECONDS, pa.timestamp("us", "UTC"))
    lists = pa.array([MICROSECONDS, []], pa.list_(times.type))
    path = write_parquet(time=times, loaded=times, history=lists)
    code = (
        "import sys; sys.modules['tzdata'] = None; import fastcf;"
        "print(*fastcf.read(interactions=sys.argv[1]).events.time // 1000)"
    )
    environment = os.environ | {"PYTHONTZPATH": ""}
    output = subprocess.check_output([sys.executable, "-c", code, path], env=environment)
    assert list(map(int, output.split())) == MICROSECONDS


def test_read_parquet_decides_roles_from_whole_column(write_parquet):
    path = write_parquet(user=range(5001), item=[7] * 5001, outcome=[1] * 5000 + [0])
    with pytest.raises(InputError, match="'outcome' may tell likes from dislikes"):
        fastcf.read(interactions=path)


def test_read_parquet_rejects_objects_as_items(write_parquet):
    path = write_parquet(item=[[{"sku": "a"}], [{"sku": "b"}]])
    with pytest.raises(InputError, match=r"read_parquet\(.*\.explode\('item'\)\.unnest\('item'\)"):
        fastcf.read(interactions=path)
