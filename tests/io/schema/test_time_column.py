"""Finding and parsing the column of times."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastcf import Dataset, InputError
from fastcf.data.times import NO_TIME, SECOND
from fastcf.io.formats import sources
from tests.helpers.tables import (
    CSV_FORMATS,
    UNIX_TIME,
    format_events,
    get_roles,
    load_table,
)


@pytest.mark.slow
@pytest.mark.parametrize("date", ["2024-03-{}", "{}/03/2024 10:00", "{}-Mar-2024"])
def test_only_date_column_is_time(load_text, date):
    text = format_events("user,item,TRANSACTION_DT", [""] * 150 + [date.format(20)])
    data = load_text("interactions", text)
    assert get_roles(data) == ({"user": "user", "item": "item", "time": "TRANSACTION_DT"}, [])
    last_time = data.events.time.max().astype("datetime64[ns]")
    assert last_time.astype("datetime64[D]") == np.datetime64("2024-03-20")


def test_date_typed_column_or_index_is_time():
    dates = pd.to_datetime(["2024-03-01", "2024-03-02"])
    frame = pd.DataFrame({"user": [1, 1], "item": [7, 8]})
    zoned = frame.assign(x=dates.tz_localize("UTC").tz_convert("+05:30"))
    tables = frame.assign(x=dates), frame.set_axis(dates), zoned, pa.Table.from_pandas(zoned)
    for table in (*tables, pl.DataFrame(frame).with_columns(x=pl.Series(dates.date.tolist()))):
        assert Dataset(interactions=table).events.time.tolist() == dates.as_unit("ns").asi8.tolist()


def test_date_column_with_invalid_cell_raises(load_text):
    text = format_events("user,item,x_dt", ["TBD", "2024-03-01", "2024-03-02"])
    with pytest.raises(InputError, match="'TBD'"):
        load_text("interactions", text)


def test_serial_days_with_date_name_require_choice(load_text):
    with pytest.raises(InputError, match="does 'TRANSACTION_DT' hold the times"):
        load_text("interactions", format_events("user,item,TRANSACTION_DT", [45372]))
    assert load_text("interactions", format_events("user,item,price", [45372])).events.time is None


def test_release_date_is_ignored_and_reported(load_text):
    data = load_text("interactions", format_events("user,item,release_date", ["1995-03-01"]))
    assert (data.events.time, get_roles(data)[1]) == (None, ["release_date"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("user,item,start,stop", ["2024-03-01", "2024-03-02"]),
        ("user,item,start", [UNIX_TIME]),
        ("user,item,start", [20240301]),
    ],
)
def test_ambiguous_time_column_requires_choice(load_text, header, cells):
    text = format_events(header, *([cell] for cell in cells))
    with pytest.raises(InputError, match=r"hold the times.*columns=\{'time': 'start'\}"):
        load_text("interactions", text)
    assert load_text("interactions", text, columns={"time": "start"}).events.time is not None
    assert load_text("interactions", text, columns={"time": None}).events.time is None


@pytest.mark.parametrize("table_format", CSV_FORMATS)
def test_time_column_without_header_may_start_after_sample(tmp_path, table_format):
    text = format_events("", [4] * 150) + f"1,999,5,{UNIX_TIME}\n"
    assert (
        load_table(table_format, tmp_path, "ratings", text).events.time.max() == UNIX_TIME * 10**9
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "time",
    [
        UNIX_TIME,
        UNIX_TIME * 1000,
        20231114221320,
        "2023-11-14 22:13:20",
        "14 Nov 2023 22:13:20",
        "Tue Nov 14 23:13:20 +0100 2023",
    ],
)
def test_missing_time_does_not_affect_other_rows(read_contents, time):
    text = f"user,item,time\n1,1,\n1,2,{time}\n"
    frames = pd.read_csv(io.StringIO(text)), pl.read_csv(text.encode(), try_parse_dates=True)
    datasets = [
        read_contents(interactions=text),
        read_contents(interactions=f"1,1\n1,2,{time}\n1,2,{time}\n"),
    ]
    datasets += [Dataset(interactions=frame) for frame in (*frames, frames[0].convert_dtypes())]
    for data in datasets:
        assert data.events.time[:2].tolist() == [NO_TIME, UNIX_TIME * SECOND]


def test_date_format_may_change_in_later_block(read_contents, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 1000)
    text = "user,item,time\n" + "1,1,2023-11-14 22:13:20\n" * 200
    for last_time, offset in (
        ("14 Nov 2023 22:13:21", SECOND),
        ("2023-11-14 22:13:20.000000001", 1),
    ):
        assert read_contents(interactions=f"{text}1,2,{last_time}").events.time[-2:].tolist() == [
            UNIX_TIME * SECOND,
            UNIX_TIME * SECOND + offset,
        ]


def test_date_column_takes_precedence_over_time_of_day(read_contents):
    for text in (
        "user,item,Date,Time\n1,7,2019-01-05,13:08\n",
        "user\titem\tdate\n1\t7\t2019-01-05 00:00\n",
    ):
        assert read_contents(interactions=text).events.time == np.datetime64(
            "2019-01-05", "ns"
        ).astype(int)
    assert len(read_contents(item_tags="item\ttags\n1\t3 9\n", tag_separator=" ").tags) == 2
