"""Frames of each library."""

import datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastcf import Dataset, InputError
from tests.helpers.tables import (
    UNIX_TIME,
    get_pairs,
)


@pytest.mark.parametrize(("convert", "hint_index"), [(pl.DataFrame, 0), (pd.DataFrame, 1)])
def test_record_lists_error_gives_working_code(convert, hint_index):
    records = [{"item_id": "A0", "item_name": "Thing"}, {"item_id": "A1", "item_name": "Thing"}]
    frame = convert({"user_id": ["u0"], "items": [records]})
    with pytest.raises(InputError, match="lists of records") as error:
        Dataset(interactions=frame)
    expression = (
        str(error.value).partition("In Polars, pass ")[2].split("; in pandas, ")[hint_index]
    )
    data = Dataset(interactions=eval(expression, {"frame": frame, "pandas": pd}))
    assert get_pairs(data) == [("u0", "A0"), ("u0", "A1")]


def test_dataset_accepts_arrow_stream():
    table = pa.table({"user": [1, 2], "item": [7, 8]})
    relation = duckdb.sql("select * from (values (1, 7), (2, 8)) t(user_id, item_id)")
    for stream in (relation, table.to_reader(), table.to_batches()[0]):
        assert get_pairs(Dataset(interactions=stream)) == [(1, 7), (2, 8)]


@pytest.mark.parametrize("users", [["a", None, "b"], [2**60 + 1, None, 2**60 + 2]])
def test_arrow_dictionary_null_is_missing_id(users):
    table = pa.table({"user": pa.array(users).dictionary_encode(), "item": [7, 8, 9]})
    for columns in (table, tuple(table.columns)):
        with pytest.raises(InputError, match="row 1: the user is missing"):
            Dataset(interactions=columns)
        data = Dataset(interactions=columns, skip_anonymous=True)
        assert get_pairs(data) == [(users[0], 7), (users[2], 9)]


def test_zoned_arrow_times_are_converted_to_utc():
    instant = datetime.datetime.fromtimestamp(UNIX_TIME, datetime.UTC)
    times = pa.array([instant, None], pa.timestamp("ms", "+05:30"))
    data = Dataset(interactions=pa.table({"user": [1, 1], "item": [7, 8], "time": times}))
    assert data.events.time[0] == UNIX_TIME * 10**9
