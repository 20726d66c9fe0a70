"""Every request rejects an argument that is not clearly ids."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastcf
from fastcf import InputError

REQUESTS = {
    "recommend": lambda model, value: model.recommend(value),
    "recommend tags": lambda model, value: model.recommend(0, tags=value),
    "recommend_for": lambda model, value: model.recommend_for(value),
    "similar_items": lambda model, value: model.similar_items(value),
    "without users": lambda model, value: model.without(users=value),
    "without items": lambda model, value: model.without(items=value),
    "score_pairs users": lambda model, value: model.score_pairs(value, 1),
    "score_pairs items": lambda model, value: model.score_pairs(1, value),
    "explain": lambda model, value: model.explain(value, 1),
}
TABLE = {"user_id": [0, 1], "item_id": [1, 2]}


@pytest.fixture(scope="module")
def model():
    return fastcf.Popular().fit(fastcf.Dataset(interactions=([0, 1, 1, 2], [0, 1, 2, 1])))


@pytest.mark.parametrize("name", REQUESTS)
def test_request_rejects_values_that_are_not_ids(model, name):
    masks = np.array([True]), pd.Series([True]), pl.Series([True]), True
    for value in (*masks, b"\x01", np.ones((2, 2), int), pd.DataFrame(TABLE), pl.DataFrame(TABLE)):
        with pytest.raises(InputError, match=r"must be .*ids, got"):
            REQUESTS[name](model, value)
    with pytest.raises(InputError):
        REQUESTS[name](model, TABLE)


@pytest.mark.parametrize("convert", [dict, pd.DataFrame, pl.DataFrame])
def test_request_accepts_a_table_with_one_column(model, convert):
    assert model.recommend(convert({"user_id": [2, 0]}), n=1).user.tolist() == [2, 0]
