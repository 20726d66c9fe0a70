"""`candidates` and `exclude` filter by item, or raise `InputError`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastcf
from fastcf import InputError

STOCK = {"item_id": [2, 3], "price": [70, 90]}
TABLE_TYPES = [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table]


@pytest.fixture(scope="module")
def model():
    data = fastcf.Dataset(interactions=([*"abbbccd"], [0, 1, 2, 3, 1, 2, 1]))
    return fastcf.Popular().fit(data)


@pytest.mark.parametrize("convert", TABLE_TYPES)
@pytest.mark.parametrize("parameter", ["candidates", "exclude"])
@pytest.mark.parametrize("other_column", ["price", "store_id"])
def test_filter_rejects_a_table_of_items_and_another_column(
    model, convert, parameter, other_column
):
    table = convert({"item_id": [2, 3], other_column: [70, 90]})
    with pytest.raises(InputError, match=rf"{parameter} has the columns.*table\['item_id'\]"):
        model.recommend("a", **{parameter: table})


@pytest.mark.parametrize("convert", TABLE_TYPES)
def test_filter_accepts_a_table_of_items_or_of_pairs(model, convert):
    for table in ({"item_id": [2, 3]}, {"user": ["a", "a", "d"], "item": [2, 3, 1]}):
        assert model.recommend("a", exclude=convert(table)).item.tolist() == [1]
        assert model.recommend("a", candidates=convert(table)).item.tolist() == [2, 3]


@pytest.mark.parametrize("convert", [pd.Series, pl.Series, pa.array, iter, set])
def test_filter_accepts_a_column(model, convert):
    assert model.recommend("a", exclude=convert([2, 3])).item.tolist() == [1]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.array([False, True]), "got booleans"),
        ([False, True], "got booleans"),
        (pd.Series([False, True]), "got booleans"),
        (pl.Series([False, True]), "got booleans"),
        ({"a": np.array([False, True])}, "got booleans"),
        (b"\x01", "got bytes"),
        (np.array([[2, 70], [3, 90]]), r"shape \(2, 2\)"),
        (pd.DataFrame(STOCK).set_index("item_id")["price"], "pass series.index"),
        (pd.DataFrame({"user_id": [2]}), "got a table"),
    ],
)
def test_filter_rejects_values_that_are_not_ids(model, value, message):
    with pytest.raises(InputError, match=f"exclude must be .*{message}"):
        model.recommend("a", exclude=value)


def test_filter_rejects_a_file_name():
    model = fastcf.Popular().fit(fastcf.Dataset(interactions=([1, 2], ["x", "y"])))
    with pytest.raises(InputError, match="got the file name"):
        model.recommend(1, exclude="stock.csv")


def test_score_pairs_does_not_take_a_price_for_the_user(model):
    with pytest.raises(InputError, match="holds the user"):
        model.score_pairs(pd.DataFrame(STOCK))
