"""Building a Dataset from tables, and its derived matrices."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastcf
from fastcf import Dataset, InputError
from fastcf.data.times import SECOND
from fastcf.kernels.runtime.layout import get_csr_arrays
from tests.helpers.samples import decode_rows

UNIX_TIME = 1_700_000_000 * SECOND
WEIGHT_COLUMN = {"weight": "plays"}


def decode_pairs(data):
    return decode_rows(data)[0]


def test_dataset_keeps_the_latest_rating_of_a_pair():
    assert decode_pairs(Dataset((["a", "a"], ["x", "x"], [4, 5]))) == [("a", "x", 5)]
    assert decode_pairs(Dataset((["a", "a"], ["x", "x"], [4, 5], [20, 10]))) == [("a", "x", 4)]


def test_positives_include_unrated_pairs_of_every_user_table():
    data = Dataset(
        ratings=([1, 1, 1], [1, 2, 3], [1, 3, 5]),
        interactions=([1, 2], [1, 1]),
        tags=([1, 3], [2, 2], ["t", "t"]),
    )
    assert decode_pairs(data) == [(1, 1, 1), (1, 2, 3), (1, 3, 5), (2, 1, None), (3, 2, None)]
    assert data.positives().toarray().tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0]]
    assert data.positives(2).nnz == 4
    assert Dataset(([1, 2], [1, 1], [1, 1])).positives().nnz == 2


def test_resolve_threshold_replaces_only_none():
    data = Dataset(([1, 2], [7, 7], [1, 5]))
    assert data.resolve_threshold(None) == 3
    assert data.resolve_threshold(0) == 0
    assert Dataset(interactions=([1], [7])).resolve_threshold(None) == -np.inf


def test_dataset_normalizes_tags_and_keeps_the_pair_of_a_blank_tag():
    tags = ["Sci-Fi", " sci-fi ", "caf\u00e9", "cafe\u0301", "\u00a0"]
    data = Dataset(tags=(range(5), [1] * 5, tags))
    assert data.tag_ids.tolist() == ["café", "sci-fi"]
    assert (data.n_taggings, data.n_pairs) == (4, 5)


def test_dataset_joins_integer_ids_with_text_ids_of_another_table():
    data = Dataset(([1], [7], [4]), item_tags=(["7", "tt01"], ["a", "b"]))
    assert data.item_ids.tolist() == ["7", "tt01"]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({}, "no rows"),
        ({"ratings": ([], [], [])}, "no rows"),
        ({"ratings": ([1, 2], [1, 2], [3, np.nan])}, "row 1: the rating nan"),
        ({"ratings": ([1, 2], [1, 2], [np.inf, 1])}, "row 0: the rating inf"),
        ({"ratings": ([1, 2], [1, 2], ["4", "good"])}, "row 1: the rating 'good'"),
        ({"ratings": ([1, 2], [1], [3, 4])}, "differ in length"),
        ({"ratings": ([1, 2], [1, 2])}, "expected the columns user, item, rating"),
        ({"ratings": [(1, 2, 3)] * 3}, r"zip\(\*rows\)"),
        ({"ratings": ([1, 2], [1, 2], [1, 9]), "scale": (1, 5)}, "outside the scale"),
        ({"ratings": ([1], [1], [3]), "scale": (3, 3)}, "scale must be"),
        ({"interactions": (["a", None], [1, 2])}, "row 1: the user is missing"),
        ({"interactions": ([1, 2], pd.array([1, None], "Int64"))}, "row 1: the item is missing"),
        ({"interactions": ([1, "a"], [1, 2])}, "row 1 holds 'a'"),
        ({"interactions": (np.array([1, 2.5]), [1, 2])}, "row 1 is not an exact integer"),
        ({"interactions": pd.DataFrame({"a": [1], "b": [1]})}, "which of the columns"),
    ],
)
def test_dataset_rejects_invalid_table(tables, message):
    with pytest.raises(InputError, match=message):
        Dataset(**tables)


def test_dataset_rejects_contents_combined_with_a_table():
    contents = Dataset(interactions=([1], [7])).contents
    with pytest.raises(InputError, match="got contents and interactions"):
        Dataset(interactions=([1], [7]), contents=contents)


def test_columns_argument_assigns_roles():
    frame = pd.DataFrame({"b": [5], "a": [1], "item": [9], "c": [2.5]})
    data = Dataset(frame, columns={"user": "a", "item": "b", "rating": "c"})
    assert decode_pairs(data) == [(1, 5, 2.5)]


@pytest.mark.parametrize("matrix_class", [sparse.coo_array, sparse.coo_matrix])
def test_dataset_sums_duplicate_entries_of_a_sparse_matrix(matrix_class):
    matrix = matrix_class(([1.0, 2, 4, 1, -1], ([0, 0, 1, 1, 1], [1, 1, 0, 1, 1])))
    assert decode_pairs(Dataset(matrix)) == [(0, 1, 3), (1, 0, 4), (1, 1, 0)]
    assert decode_pairs(Dataset(interactions=matrix)) == [(0, 1, None), (1, 0, None)]
    assert matrix.nnz == 5


@pytest.mark.parametrize("index", ["user", ["user", "item"]])
def test_dataset_reads_a_named_index_as_columns(index):
    frame = pd.DataFrame({"user": [7, 8], "item": [1, 2], "rating": [5, 1], "price": [30, 40]})
    assert decode_pairs(Dataset(frame.set_index(index))) == [(7, 1, 5), (8, 2, 1)]


def test_get_csr_arrays_rejects_offsets_beyond_int32():
    matrix = SimpleNamespace(indptr=np.array([0, 2**31]), indices=[], data=[])
    with pytest.raises(InputError, match="entries, got 2,147,483,648"):
        get_csr_arrays(matrix)


@pytest.mark.parametrize("mask", [[True], [0, 1], [True] * 3])
def test_select_rejects_a_mask_of_the_wrong_shape_or_dtype(mask):
    with pytest.raises(InputError, match="kept must be a mask of 2 booleans"):
        Dataset(interactions=([1, 1], [7, 8])).select(mask)


def test_item_names_come_from_the_chosen_column():
    data = Dataset(item_tags={"id": [1], "title": ["Up"]}, columns={"name": "title"})
    assert data.item_names == {1: "Up"}


def test_tag_names_have_normalized_keys():
    data = Dataset(tags=([1], [1], ["SciFi"]), tag_names={"SciFi": "Science fiction"})
    assert data.tag_names == {"scifi": "Science fiction"}


def test_ratings_share_memory_with_events_without_repeats():
    data = fastcf.synthetic(ratings=2000)
    assert np.shares_memory(data.ratings.data, data.events.rating)
    assert np.shares_memory(data.ratings.indices, data.events.item)


def test_weights_count_a_post_only_if_its_pair_has_no_other_event():
    data = Dataset(interactions=([1, 1], [1, 1]), tags=([1, 2, 2], [1, 1, 1], ["a", "a", "b"]))
    assert data.weights.toarray().tolist() == [[2], [1]]


def test_weights_do_not_count_a_replaced_rating():
    data = Dataset(ratings=([1, 1], [7, 7], [4, 5]), interactions=([1, 1], [7, 7]))
    assert data.weights.data.tolist() == [3]


@pytest.mark.parametrize("fits_posts_first", [False, True])
def test_fold_in_drops_a_post_whose_pair_has_an_event_in_another_batch(fits_posts_first, tmp_path):
    columns = {"user": [1, 2], "item": [7, 7], "plays": [0, 3]}
    plays = Dataset(interactions=columns, columns=WEIGHT_COLUMN)
    posts = Dataset(tags=([1, 2, 2], [7, 7, 8], ["a"] * 3))
    train, batch = (posts, plays) if fits_posts_first else (plays, posts)
    fastcf.Popular().fit(train).save(tmp_path / "model")
    data = fastcf.load(tmp_path / "model").fold_in(batch).fold_in(posts).data_
    assert data.weights.toarray().tolist() == [[0, 0], [3, 1]]


def test_weight_column_is_chosen_by_name_in_frames_and_files(tmp_path):
    frame = pd.DataFrame({"user": [1, 1, 1, 2], "item": [7, 7, 8, 8], "plays": [2, 3, -1, 1]})
    frame.to_csv(tmp_path / "log.csv", index=False)
    frame.to_parquet(tmp_path / "log.parquet")
    for data in (
        Dataset(interactions=frame, columns=WEIGHT_COLUMN),
        fastcf.read(interactions=tmp_path / "log.csv", columns=WEIGHT_COLUMN),
        fastcf.read(interactions=tmp_path / "log.parquet", columns=WEIGHT_COLUMN),
    ):
        assert data.events.weight.tolist() == [2, 3, -1, 1]
        assert data.weights.toarray().tolist() == [[5, -1], [0, 1]]
        assert data.positives().toarray().tolist() == [[1, 0], [0, 1]]
    assert Dataset(interactions=frame, columns={"weight": None}).events.weight is None
    with pytest.raises(InputError, match="have no column 'plys'"):
        fastcf.read(interactions=tmp_path / "log.csv", columns={"weight": "plys"})
    with pytest.raises(InputError, match="row 1: the weight nan"):
        Dataset(interactions=frame.assign(plays=[1, np.nan, 1, 1]), columns=WEIGHT_COLUMN)


@pytest.mark.parametrize(
    ("later_time", "earlier_time", "difference"),
    [
        (1_700_000_001, 1_700_000_000, SECOND),
        (1_700_000_000.25, 1_700_000_000.0, SECOND // 4),
        (1_700_000_000_001, 1_700_000_000_000, 10**6),
        (UNIX_TIME // 1000 + 1, UNIX_TIME // 1000, 1000),
        (UNIX_TIME + 1, UNIX_TIME, 1),
        (str(UNIX_TIME + 1), str(UNIX_TIME), 1),
        ("2023-11-14 22:13:20.5", "2023-11-14 22:13:20", SECOND // 2),
        ("2023-11-14T22:13:20.00000001Z", "2023-11-14T22:13:20Z", 10),
        (np.datetime64(UNIX_TIME + 1, "ns"), np.datetime64(UNIX_TIME, "ns"), 1),
        (np.datetime64(1_700_000_000_001, "ms"), np.datetime64(1_700_000_000_000, "ms"), 10**6),
    ],
)
def test_event_times_are_exact_in_any_unit(later_time, earlier_time, difference):
    data = Dataset(([1, 1], [1, 1], [5, 1], np.array([later_time, earlier_time])))
    assert data.events.time.tolist() == [UNIX_TIME, UNIX_TIME + difference]
    assert data.ratings.data.tolist() == [5]


def test_event_times_convert_a_zoned_index_to_utc():
    times = pd.date_range("1970-01-01 02:00", periods=1, tz="CET")
    assert Dataset(interactions=([1], [7], times)).events.time.tolist() == [3600 * SECOND]


def test_events_stay_ordered_for_dates_outside_the_int64_range():
    dates = ["9999-12-31", "2020-01-01", "1500-01-01"]
    for times in (dates, np.array(dates, "datetime64[D]")):
        assert Dataset(([1] * 3, [1] * 3, [3, 2, 1], times)).events.rating.tolist() == [1, 2, 3]
