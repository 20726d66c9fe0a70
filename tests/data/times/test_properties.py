"""Any representation of the same instants gives the same times, in any row order."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastcf import InputError
from fastcf.data.times import (
    NO_TIME,
    SECOND,
    Timestamps,
    convert_to_fitted_unit,
    parse_times,
)

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
UNITS = [SECOND, 10**6, 1000, 1]
DATE_FORMATS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y/%m/%d %I:%M:%S %p",
    "%Y%m%d%H%M%S",
    "%d-%b-%y %H:%M:%S",
    "%A, %B %d, %Y %H:%M:%S UTC",
    "%d.%m.%Y %H:%M:%S",
    "%m/%d/%y %H:%M:%S",
]
# Seconds of 1990 to 2029. Those of the 2030s can also be dates as YYYYMMDDhh.
unix_times = st.integers(631_152_000, 1_893_455_999)
columns = st.lists(st.none() | unix_times, min_size=1, max_size=12).filter(any)
zones = st.integers(-48, 56).map(
    lambda quarter_hours: datetime.timezone(datetime.timedelta(minutes=15 * quarter_hours))
)


def parse_column(column, day_first=None):
    return parse_times(column, str, day_first)


def convert_to_datetime(seconds):
    return EPOCH + datetime.timedelta(seconds=seconds)


def convert_cells(column, convert):
    return [None if cell is None else convert(cell) for cell in column]


def assert_times_in_any_order(cells, seconds, data, day_first=None):
    order = data.draw(st.permutations(range(len(cells))))
    expected = [NO_TIME if seconds[row] is None else seconds[row] * SECOND for row in order]
    assert parse_column([cells[row] for row in order], day_first).values.tolist() == expected


@pytest.mark.slow
@given(st.sampled_from(DATE_FORMATS), columns, st.data())
def test_parse_times_inverts_strftime(date_format, seconds, data):
    cells = convert_cells(seconds, lambda cell: convert_to_datetime(cell).strftime(date_format))
    assert_times_in_any_order(cells, seconds, data, day_first=date_format.startswith("%d"))


@pytest.mark.slow
@given(columns, st.data())
def test_parse_times_reads_a_different_zone_and_format_in_each_row(seconds, data):
    formats = st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S%z", "%a, %d %b %Y %H:%M:%S %z", "%a %b %d %H:%M:%S %z %Y"]
    )
    dates = convert_cells(
        seconds, lambda cell: convert_to_datetime(cell).astimezone(data.draw(zones))
    )
    assert_times_in_any_order(dates, seconds, data)
    cells = convert_cells(dates, lambda date: date.strftime(data.draw(formats)))
    assert_times_in_any_order(cells, seconds, data)


@given(columns, st.sampled_from(UNITS), st.sampled_from([int, str]), st.data())
def test_parse_times_reads_unix_times_in_any_unit(seconds, unit, cell_type, data):
    cells = convert_cells(seconds, lambda cell: cell_type(cell * SECOND // unit))
    assert_times_in_any_order(cells, seconds, data)


@given(columns)
def test_parse_times_does_not_depend_on_the_container(seconds):
    array = np.array(seconds, "datetime64[s]")
    expected = array.astype("datetime64[ns]").view(np.int64).tolist()
    for column in (
        array,
        np.array(seconds, float),
        pd.Series(array).dt.tz_localize("UTC"),
        pd.Series(seconds, dtype="Int64"),
        pl.Series(seconds),
        pl.Series(array.astype("datetime64[ms]")),
    ):
        assert parse_column(column).values.tolist() == expected


@pytest.mark.slow
@given(st.lists(unix_times, min_size=1, max_size=4), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y"]))
def test_parse_times_never_guesses_the_order_of_day_and_month(seconds, date_format):
    dates = list(map(convert_to_datetime, seconds))
    cells = [date.strftime(date_format) for date in dates]
    if all(date.day <= 12 for date in dates) and any(date.day != date.month for date in dates):
        with pytest.raises(InputError, match="day first or month first"):
            parse_column(cells)
    else:
        midnights = [(cell - cell % 86_400) * SECOND for cell in seconds]
        assert parse_column(cells).values.tolist() == midnights


@given(st.lists(unix_times, min_size=2, max_size=12), st.permutations(UNITS), st.data())
def test_parse_times_rejects_any_two_units_in_one_column(seconds, units, data):
    split_index = data.draw(st.integers(1, len(seconds) - 1))
    cells = [cell * SECOND // units[row < split_index] for row, cell in enumerate(seconds)]
    with pytest.raises(InputError, match="mixed units"):
        parse_column(data.draw(st.permutations(cells)))


@given(st.integers(0, 6 * 10**10) | st.sampled_from([20030227, 2003022710, 45361.5]))
def test_convert_to_fitted_unit_reads_any_relative_number_in_that_unit(number):
    fitted = parse_column(np.arange(0, 6 * 10**10, 10**8))
    converted = convert_to_fitted_unit(parse_column([number]), fitted)
    assert converted.tolist() == [number * 10**6]


@given(unix_times, st.sampled_from(UNITS), st.sampled_from([0, *UNITS]))
def test_convert_to_fitted_unit_keeps_unix_times_for_an_absolute_fit(seconds, unit, fitted_unit):
    fitted = Timestamps(np.array([1_700_000_000 * SECOND]), fitted_unit)
    converted = convert_to_fitted_unit(parse_column([seconds * SECOND // unit]), fitted)
    assert converted.tolist() == [seconds * SECOND]
