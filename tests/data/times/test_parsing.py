"""A time column is parsed whole, or rejected with the row and a remedy."""

import datetime
import decimal
import multiprocessing
import re
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastcf
from fastcf import Dataset, InputError
from fastcf.data.times import DAY, NO_TIME, SECOND, convert_spreadsheet_days, parse_times

IGNORE_HINT = 'columns={"time": None} (--column time=none)'
UNIX_TIME = 1_710_064_800  # 2024-03-10 10:00:00
INDIA = datetime.timezone(datetime.timedelta(hours=5, minutes=30))


def parse_column(column, day_first=None):
    return parse_times(column, lambda row: f"row {row}", day_first)


def parse_values(column, day_first=None):
    return parse_column(column, day_first).values.tolist()


def convert_iso_dates(*dates):
    return np.array(dates, "datetime64[ns]").view(np.int64).tolist()


def assert_rejected(column, row, message, day_first=None):
    with pytest.raises(InputError, match=f"^row {row}: .*{re.escape(message)}") as error:
        parse_column(column, day_first)
    assert IGNORE_HINT in str(error.value)


@pytest.fixture
def read_csv_text(tmp_path):
    def read_table(text, table="interactions", **options):
        path = tmp_path / "log.csv"
        path.write_text(text)
        return fastcf.read(**{table: path}, **options)

    return read_table


@pytest.mark.slow
@pytest.mark.parametrize(
    ("valid", "invalid"),
    [
        ("2003-02-27", "2003-02-30"),
        ("2003-02-27 10:00:00", "2003-02-27 25:00:00"),
        ("2003-02-27", "0203-02-27"),
        ("2003-02-27", "1046304000"),
        ("27/02/2003", "29/02/2003"),
        ("27/02/2003", "02/27/2003"),
        ("27 Feb 2003", "27 Fbe 2003"),
        ("2/27/2003 1:00 PM", "2/27/2003 13:00 PM"),
        ("1046304000", "soon"),
        ("1046304000", "inf"),
        (20030227, 20030230),
        (20030227, 20031301),
        (20030227, 2003022),
        (200302271000, 200302272500),
        (1046304000.5, np.inf),
    ],
)
@pytest.mark.parametrize("row", [1, 700])
def test_parse_times_names_the_one_invalid_row(valid, invalid, row):
    column = [None] + [valid] * 999
    column[row] = invalid
    assert_rejected(column, row, str(invalid))
    assert_rejected(pl.Series(column), row, str(invalid))


def test_read_names_the_line_of_an_invalid_date(read_csv_text):
    text = "user,item,date\n" + "1,1,2003-02-27\n" * 5000 + "1,2,2003-02-30\n"
    with pytest.raises(InputError, match="line 5002: '2003-02-30' is not a date"):
        read_csv_text(text)
    assert read_csv_text(text, columns={"time": None}).events.time is None


def test_read_rejects_words_as_times_and_names_the_option(read_csv_text):
    text = "userid,itemid,rating,Time\n1,a,2,Weekday\n1,a,4,Weekend\n2,a,5,NA\n"
    with pytest.raises(InputError, match=f"line 2: 'Weekday'.*{re.escape(IGNORE_HINT)}"):
        read_csv_text(text, "ratings")
    assert read_csv_text(text, "ratings", columns={"time": None}).ratings.data.tolist() == [4, 5]


def test_read_requires_day_first_for_ambiguous_dates(read_csv_text):
    text = "user,item,rating,date\na,x,1,03/04/2020\n"
    with pytest.raises(InputError, match=r"line 2.*day_first=True \(--day-first\).*--month-first"):
        read_csv_text(text, "ratings")
    for day_first, date in ((True, "2020-04-03"), (False, "2020-03-04")):
        times = read_csv_text(text, "ratings", day_first=day_first).events.time
        assert times.tolist() == convert_iso_dates(date)


def test_fold_in_of_a_late_day_first_batch_keeps_the_later_rating():
    model = fastcf.Popular().fit(Dataset((["a"], ["x"], [5], ["25/03/2024"])))
    batch = Dataset((["a"], ["x"], [1], ["03/04/2020"]), day_first=True)
    assert model.fold_in(batch).data_.ratings.data.tolist() == [5]


def test_day_first_applies_only_to_ambiguous_formats_and_must_fit_every_row():
    expected = convert_iso_dates("2020-03-04", "2020-03-04")
    assert parse_values(["2020-03-04", "4 March 2020"], day_first=True) == expected
    assert parse_values(["2020-03-04", "4 March 2020"], day_first=False) == expected
    assert_rejected(["03/04/2020", "25/04/2020"], 1, "month first", day_first=False)


def test_parse_times_rejects_two_digit_years_that_may_come_first():
    column = [f"24-03-{day}" for day in range(10, 30)]
    assert_rejected(column, 0, "year first or day first")
    assert parse_values(column, day_first=True)[:1] == convert_iso_dates("2010-03-24")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2014-12-06 02", "2014-12-06T02"),
        ("2014-12-06T02Z", "2014-12-06T02"),
        ("01-Mar-2024", "2024-03-01"),
        ("01MAR2024:10:00:05", "2024-03-01T10:00:05"),
        ("1st Sept 99", "1999-09-01"),
        ("26021996 03:39", "1996-02-26T03:39"),
        ("2024-03", "2024-03-01"),
        ("20240301T100005Z", "2024-03-01T10:00:05"),
        ("March 1, 2024 12:05 a.m.", "2024-03-01T00:05"),
        ("3/13/2024 5 PM", "2024-03-13T17"),
        ("2024-3-1 9:5:7", "2024-03-01T09:05:07"),
        ("10/Oct/2000:13:55:36 -0700", "2000-10-10T20:55:36"),
        ("2024-03-01 10:00:00,25 +0530", "2024-03-01T04:30:00.25"),
        ("2024-03-01 10:00:00.000000001 +0000 UTC", "2024-03-01T10:00:00.000000001"),
        ("Fri Mar  1 10:00:00 2024", "2024-03-01T10"),
    ],
)
def test_parse_times_reads_date_format(text, expected):
    assert parse_values([text]) == convert_iso_dates(expected)


@pytest.mark.parametrize(
    "column",
    [
        ["0001-01-01T00:00:00Z", "2024-03-10T10:00:00Z"],
        ["1/1/0001 12:00:00 AM", "2024-03-10T10:00:00Z"],
        [datetime.datetime.min, datetime.datetime(2024, 3, 10, 10)],
        np.array(["0001-01-01", "2024-03-10T10"], "datetime64[s]"),
        pl.Series([datetime.datetime.min, datetime.datetime(2024, 3, 10, 10)]),
    ],
)
def test_parse_times_treats_year_1_as_missing(column):
    assert parse_values(column) == [NO_TIME, UNIX_TIME * SECOND]
    assert parse_values(column[::-1]) == [UNIX_TIME * SECOND, NO_TIME]


def test_read_treats_only_year_1_as_missing(read_csv_text):
    data = read_csv_text("user,item,time\n1,1,0001-01-01T00:00:00Z\n1,2,2024-03-10T10:00:00Z\n")
    assert data.events.time.tolist() == [NO_TIME, UNIX_TIME * SECOND]
    assert data.summary()["untimed_events"] == 1


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        (UNIX_TIME, UNIX_TIME * 1000),
        (UNIX_TIME * 1000, UNIX_TIME),
        (UNIX_TIME * 10**6, UNIX_TIME * 10**9),
        (UNIX_TIME + 0.5, UNIX_TIME * 1000),
        (UNIX_TIME, 20240310),
        (20240310, UNIX_TIME),
        (20240310, 20240310100000),
        (UNIX_TIME, 45361.5),
        (UNIX_TIME, 9_999_999_999),
        (UNIX_TIME, -62_135_596_800),
    ],
)
@pytest.mark.parametrize("row_count", [3, 5000])
def test_parse_times_rejects_mixed_units(common, rare, row_count):
    column = [common] * row_count
    column[1] = rare
    assert_rejected(column, 1, "mixed units")
    assert_rejected([0, *map(str, column)], 2, "mixed units")


def test_read_rejects_mixed_units(read_csv_text):
    text = "user,item,timestamp\n1,10,1710064800\n1,11,1710064900000\n1,12,1710065000\n"
    with pytest.raises(InputError, match=r"line 3: .*1710064900000 is a Unix time in milliseconds"):
        read_csv_text(text)


@pytest.mark.parametrize("exponent", range(2, 19))
def test_parse_times_accepts_relative_times_of_any_range(exponent):
    uniform = np.random.default_rng(exponent).random(3000)
    for fractions in (uniform, uniform**0.2, uniform**5):
        numbers = np.append(0, fractions * 2.1 * 10**exponent).astype(np.int64)
        times, unit = parse_column(numbers)
        assert times[1:].tolist() == (numbers[1:] * unit).tolist()


def test_parse_times_accepts_unix_times_since_1950_and_large_ordinals():
    seconds = np.append(np.arange(-6 * 10**8, UNIX_TIME, 10**6), [20030227, 45000])
    for numbers in (seconds, np.arange(20_030_000, 20_040_000)):
        assert parse_values(numbers) == (numbers * SECOND).tolist()


@pytest.mark.parametrize("placeholder", [0, -1])
@pytest.mark.parametrize(
    "numbers", [[1710028800, 1710072000], [2024031000, 2024031012], [45361.0, 45361.5]]
)
def test_parse_times_treats_placeholders_among_absolute_times_as_missing(placeholder, numbers):
    expected = convert_iso_dates("NaT", "2024-03-10T00", "2024-03-10T12")
    assert parse_values([placeholder, *numbers]) == expected


def test_parse_times_keeps_zero_among_relative_times():
    assert parse_values([0, -1, 5, 10**6]) == [0, -SECOND, 5 * SECOND, 10**6 * SECOND]


@pytest.mark.parametrize(
    ("column", "unit"),
    [
        ([1, 2], SECOND),
        (["5", None, "60000000000"], 10**6),
        ([UNIX_TIME * 10**9], 1),
        ([45361.5], DAY),
        ([20240310], -8),
        (["2024-03-10"], 0),
    ],
)
def test_parse_times_reports_the_unit(column, unit):
    assert parse_column(column).unit == unit


@pytest.mark.parametrize(
    "column",
    [
        [],
        [None],
        ["", "NA"],
        [np.nan],
        [pd.NaT],
        pl.Series([None]),
        pl.Series([None], dtype=pl.Date),
    ],
)
def test_parse_times_returns_none_for_an_empty_column(column):
    assert parse_column(column) == (None, 0)


@pytest.mark.parametrize(
    "column",
    [
        [[1, 2], [3, 4]],
        [[1, 2], 3],
        [True, False],
        [datetime.time(10)],
        ["\ud800"],
        [2**70],
        np.array([2**63], np.uint64),
        pl.Series([[1], [2]]),
        pl.Series([b"\xff"]),
    ],
)
def test_parse_times_rejects_cells_that_are_not_times(column):
    assert_rejected(column, 0, "")


@pytest.mark.parametrize(
    "column",
    [
        [decimal.Decimal(UNIX_TIME), None],
        np.ma.array([UNIX_TIME, 5], mask=[False, True]),
        [np.datetime64(UNIX_TIME, "s"), None],
        pd.Series([UNIX_TIME * SECOND, None], dtype="Int64"),
        pd.Series(["2024-03-10 10:00", None], dtype="category"),
        pd.Series(pd.to_timedelta([UNIX_TIME, None], unit="s")),
        pl.Series([UNIX_TIME, None], dtype=pl.Int128),
        pl.Series(["2024-03-10 10:00", None], dtype=pl.Categorical),
        pa.chunked_array([[UNIX_TIME, None]], pa.timestamp("s", "+05:30")),
    ],
)
def test_parse_times_reads_container_with_a_missing_cell(column):
    assert parse_values(column) == [UNIX_TIME * SECOND, NO_TIME]


def test_parse_times_reads_polars_zones_without_a_zone_database(monkeypatch):
    columns = [
        pl.Series([UNIX_TIME * 1000, None]).cast(pl.Datetime("ms", zone))
        for zone in ("UTC", "Asia/Kolkata")
    ]

    def raise_not_found(key):
        raise zoneinfo.ZoneInfoNotFoundError(key)

    monkeypatch.setattr(zoneinfo, "ZoneInfo", raise_not_found)
    for column in columns:
        assert parse_values(column) == [UNIX_TIME * SECOND, NO_TIME]


def parse_in_child(columns, connection):
    connection.send([parse_values(column) for column in columns])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_parse_times_reads_date_objects_in_a_forked_process():
    naive = datetime.datetime(2024, 3, 10, 10)
    aware = datetime.datetime(2024, 3, 10, 15, 30, tzinfo=INDIA)
    columns = [
        [naive, None],
        [aware, float("nan")],
        np.array([pd.Timestamp(aware), pd.NaT], object),
        [UNIX_TIME, None],
        pl.Series([naive, None]),
        pl.Series([aware, None]),
        [naive.date(), pd.Timestamp("2024-03-10 00:00:00.000000007")],
    ]
    parse_values(["10 March 2024"])  # starts Polars' thread pool
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=parse_in_child, args=(columns, sender), daemon=True)
    child.start()
    sender.close()
    assert receiver.poll(timeout=60)
    *with_missing, dates = receiver.recv()
    child.join()
    assert with_missing == [[UNIX_TIME * SECOND, NO_TIME]] * 6
    assert dates == convert_iso_dates("2024-03-10", "2024-03-10T00:00:00.000000007")


def test_convert_spreadsheet_days_rewrites_day_numbers_beside_dates():
    cells = pl.Series(["45361", None, "2024-03-11 00:00:00", "0", "45361.25"])
    expected = convert_iso_dates("2024-03-10", "NaT", "2024-03-11", "NaT", "2024-03-10T06")
    assert parse_values(convert_spreadsheet_days(cells)) == expected


@pytest.mark.parametrize("cells", [["1", "45361"], [str(UNIX_TIME)], ["20240310"], ["0"], ["x"]])
def test_convert_spreadsheet_days_keeps_other_columns(cells):
    assert convert_spreadsheet_days(pl.Series(cells)).to_list() == cells
