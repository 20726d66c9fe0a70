"""`missing_values=`, and the questions about values that look like sentinels."""

import datetime
import functools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import fastcf
from fastcf import Dataset, InputError
from fastcf.data.times import NO_TIME, SECOND
from tests.helpers.samples import decode_rows
from tests.helpers.tables import TABLE_FORMATS, load_tables


@pytest.fixture(params=TABLE_FORMATS)
def load_texts(request, tmp_path):
    return functools.partial(load_tables, request.param, tmp_path)


def build_ratings(counts):
    """Return a table in which each rating of `counts` occurs that many times."""
    ratings = np.repeat(list(counts), list(counts.values()))
    return np.arange(len(ratings)) % 7, np.arange(len(ratings)), ratings


@pytest.mark.slow
@pytest.mark.parametrize("sentinel", [-1, -1.0, "-1"])
def test_missing_rating_is_seen_unrated_and_keeps_the_earlier_rating(load_texts, sentinel):
    text = "user,item,rating\na,x,2\na,x,-1\na,y,-1\nb,x,4.5\n"
    data = load_texts({"ratings": text}, missing_values={"rating": [sentinel]})
    assert decode_rows(data)[0] == [("a", "x", 2), ("a", "y", None), ("b", "x", 4.5)]
    assert data.scale == (2, 4.5)
    assert data.positives().toarray().tolist() == [[0, 1], [1, 0]]


@pytest.mark.slow
@pytest.mark.parametrize("sentinel", [None, np.nan, ""])
def test_empty_rating_raises_until_declared(load_texts, sentinel):
    texts = {"ratings": "user,item,Rating\na,x,4.5\na,y,\nb,x,2\n"}
    with pytest.raises(
        InputError, match=r"(row|line|object) \d.*missing_values=\{'rating': \[None"
    ):
        load_texts(texts)
    data = load_texts(texts, missing_values={"rating": [sentinel]})
    assert decode_rows(data)[0] == [("a", "x", 4.5), ("a", "y", None), ("b", "x", 2)]


def test_text_sentinel_among_numbers_is_matched(load_texts):
    text = "user,item,rating\na,x,4\na,y,skipped\nb,x,2\n"
    with pytest.raises(InputError, match=r"missing_values=\{'rating': \['skipped'\]"):
        load_texts({"ratings": text})
    assert load_texts({"ratings": text}, missing_values={"rating": ["skipped"]}).n_ratings == 2


def test_placeholder_item_raises_until_declared(load_texts):
    texts = {"interactions": "user_id,item_id\n1,(not set)\n1,10\n2,(not set)\n2,11\n3,12\n"}
    with pytest.raises(InputError, match=r"missing_values=\{'item': \['\(not set\)'\]\}"):
        load_texts(texts)
    data = load_texts(texts, missing_values={"item": ["(not set)"]})
    assert list(map(str, data.item_ids)) == ["10", "11", "12"]
    assert data.summary()["skipped_rows"] == 2
    assert "(not set)" in load_texts(texts, missing_values={"item": []}).item_ids


def test_rows_with_missing_ids_are_skipped_and_counted_once(load_texts):
    text = "user,item\n0,7\n1,\n0,\n1,8\n2,7\n"
    data = load_texts({"interactions": text}, missing_values={"user": ["0"], "item": [None]})
    assert decode_rows(data)[0] == [(1, 8, None), (2, 7, None)]
    assert data.summary()["skipped_rows"] == 3


def test_missing_weight_is_one_and_missing_time_is_no_time(load_texts):
    text = "user,item,quantity,time\n1,7,3,1700000000\n1,8,-9,5\n1,9,,1700000001\n"
    data = load_texts({"interactions": text}, missing_values={"weight": [-9, None], "time": [5]})
    assert data.events.weight.tolist() == [3, 1, 1]
    assert data.events.time.tolist() == [1700000000 * SECOND, NO_TIME, 1700000001 * SECOND]


@pytest.mark.parametrize("sentinel", ["1900-01-01", datetime.date(1900, 1, 1)])
def test_date_sentinel_matches_text_and_typed_dates(sentinel):
    texts = ["2024-03-01 00:00:00", "1900-01-01 00:00:00"]
    typed = pd.to_datetime(pd.Series(texts))
    for times in (texts, typed, typed.dt.tz_localize("UTC"), pl.from_pandas(typed), list(typed)):
        data = Dataset(interactions=([1, 1], [7, 8], times), missing_values={"time": [sentinel]})
        assert data.events.time.tolist() == [1709251200 * SECOND, NO_TIME]


def test_missing_tag_and_name_are_blank(load_texts):
    text = "item,title,genres\n1,Up,Family|(None)\n2,?,(none)\n"
    data = load_texts({"item_tags": text}, missing_values={"tag": ["(none)"], "name": ["?"]})
    assert (data.item_ids.tolist(), data.tag_ids.tolist()) == ([1, 2], ["family"])
    assert data.item_names == {1: "Up"}


def test_missing_integer_tag_keeps_the_other_tags_integers():
    data = Dataset(tags=([1, 1], [7, 8], [3, -1]), missing_values={"tag": [-1]})
    assert (data.tag_ids.tolist(), data.n_pairs) == ([3], 2)


def test_table_key_overrides_role_key():
    options = {"missing_values": {"user": [0], "tags.user": [1]}}
    data = Dataset(interactions=([0, 1], [7, 7]), tags=([0, 1], [8, 8], ["a", "b"]), **options)
    assert decode_rows(data) == ([(0, 8, None), (1, 7, None)], [(0, 8, "a")])


def test_sentinels_match_ids_exactly():
    large_ids = pl.Series([2**60, 2**60 + 1, None])
    data = Dataset(interactions=(large_ids, [7] * 3), missing_values={"user": [2**60, None]})
    assert data.user_ids.tolist() == [2**60 + 1]
    data = Dataset(interactions=(["7", "007"], [1, 1]), missing_values={"user": [7]})
    assert data.user_ids.tolist() == ["007"]


def test_sparse_matrix_sums_only_its_rated_entries():
    matrix = sparse.coo_array(([2, -1, 1, -1], ([0, 0, 0, 1], [0, 0, 0, 1])))
    data = Dataset(matrix, missing_values={"rating": [-1]})
    assert decode_rows(data)[0] == [(0, 0, 3), (1, 1, None)]


def test_all_missing_columns_are_reported_as_ignored(load_texts):
    text = "user,item,rating,date\n1,7,-1,\n2,7,-1,\n"
    data = load_texts({"ratings": text}, missing_values={"rating": [-1]})
    assert (data.n_pairs, data.scale, data.events.time) == (2, None, None)
    assert data.summary()["columns"] == {"ratings.user": "user", "ratings.item": "item"}
    assert "ratings.rating" in data.summary()["ignored"]


def test_unrated_rows_fold_in_without_replacing_a_rating():
    model = fastcf.Popular().fit(Dataset(([1, 2], [7, 8], [1, 5])))
    batch = Dataset(([1, 1, 2], [7, 8, 7], [-1, -1, 4]), missing_values={"rating": [-1]})
    assert decode_rows(model.fold_in(batch).data_)[0] == [
        (1, 7, 1),
        (1, 8, None),
        (2, 7, 4),
        (2, 8, 5),
    ]


@pytest.mark.parametrize(
    "missing_values", [[-1], {"rating": -1}, {"item": "x"}, {"stars": [0]}, {"tags.rating": [0]}]
)
def test_missing_values_rejects_invalid_option(missing_values):
    with pytest.raises(InputError, match="missing_values"):
        Dataset(([1], [7], [5]), missing_values=missing_values)


@pytest.mark.parametrize(
    ("counts", "sentinels", "threshold"),
    [
        ({-1: 4, 1: 1, 5: 1, 6: 1, 7: 4, 8: 4, 9: 3, 10: 2}, [-1], 5.5),
        ({0: 6, 1: 1, 3: 1, 4: 2, 5: 2}, [0], 3),
        ({0: 54, 1: 11, 2: 12, 3: 36, 4: 160, 5: 720}, [0], 3),
        ({0: 500, 1: 100, 2: 100, 3: 100, 4: 100, 5: 100}, [0], 3),
        ({1: 10, 2: 15, 3: 20, 4: 30, 5: 20, 99: 5}, [99], 3),
        ({1: 10, 2: 15, 3: 20, 4: 30, 5: 20, 9: 5}, [9], 3),
        ({-999: 10, 1: 10, 2: 15, 3: 20, 4: 30, 5: 20, 98: 4, 99: 5}, [-999, 98, 99], 3),
        (dict.fromkeys(range(-10, 11), 5) | {99: 40}, [99], 0),
    ],
)
def test_rating_sentinel_raises_with_hint(counts, sentinels, threshold):
    table = build_ratings(counts)
    with pytest.raises(InputError) as error:
        Dataset(table)
    assert f"missing_values={{'rating': {sentinels}}}" in str(error.value)
    assert Dataset(table, missing_values={"rating": sentinels}).threshold == threshold
    scale = min(counts), max(counts)
    assert Dataset(table, missing_values={"rating": []}).scale == scale
    assert Dataset(table, scale=scale).n_ratings == sum(counts.values())


@pytest.mark.parametrize(
    "counts",
    [
        dict.fromkeys(range(6), 50),
        dict.fromkeys(range(-10, 11), 3),
        dict.fromkeys(range(101), 2),
        {0: 10, 1: 4, 2: 5, 3: 12, 4: 30, 5: 39},
        {0: 600, 1: 200, 2: 100, 3: 50, 4: 30, 5: 20},
        {0: 90, 1: 10},
        {-1: 30, 0: 50, 1: 20},
        {1: 99, 5000: 1},
        {1: 50, 3: 20, 9: 10},
        {1: 100, 2: 150, 3: 200, 4: 300, 5: 200, 99: 5},
    ],
)
def test_ordinary_ratings_are_accepted(counts):
    assert Dataset(build_ratings(counts)).scale == (min(counts), max(counts))


@pytest.mark.parametrize(
    ("users", "sentinel"),
    [
        (["u1", "u2", "undefined"], "undefined"),
        (["ann", "bo", "[deleted]"], "[deleted]"),
        (["ann", "bo", ""], ""),
        ([*range(12), *[-1] * 9], -1),
    ],
)
def test_user_sentinel_raises_with_hint(users, sentinel):
    table = users, range(len(users))
    with pytest.raises(InputError, match="If that means 'no user', pass missing_values"):
        Dataset(interactions=table)
    data = Dataset(interactions=table, missing_values={"user": [sentinel]})
    assert data.summary()["skipped_rows"] == users.count(sentinel)


@pytest.mark.parametrize("items", [["Heat", "Unknown", "None"], [*range(-1, 12)], [-5, 10**12]])
def test_ordinary_ids_are_accepted(items):
    assert len(Dataset(interactions=([1] * len(items), items)).items) == len(items)
