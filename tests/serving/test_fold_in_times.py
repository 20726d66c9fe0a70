"""The times of folded-in rows, and their ratings after a fit without ratings."""

import pickle

import numpy as np
import pytest

import fastcf
from fastcf import Dataset


def fold_in_ratings(model, rows):
    """Fold in each (user, item, rating[, time]) row as a batch of its own."""
    for row in rows:
        model = model.fold_in(Dataset(tuple([value] for value in row)))
    return model


def get_rating(model, user, item):
    data = model.data_
    return data.ratings[data.users.encode_ids(user)[0], data.items.encode_ids(item)[0]]


def fit_with_outlier(outlier_pair):
    rows = [("a", "x", 3, "2024-01-01"), ("b", "x", 1, "2024-02-01"), ("b", "y", 5, "2024-03-01")]
    rows.append((*outlier_pair, 2, "2099-01-01"))
    return fastcf.ItemMean().fit(Dataset(tuple(zip(*rows, strict=True))))


@pytest.mark.parametrize("outlier_user", ["a", "c"])
@pytest.mark.parametrize(
    ("date", "expected"), [("2025-06-01", 1), ("2024-03-01", 1), ("2024-02-01", 5)]
)
def test_untimed_rating_is_dated_now_despite_a_future_row(outlier_user, date, expected):
    model = fold_in_ratings(fit_with_outlier((outlier_user, "y")), [("a", "x", 5)])
    for version in (model, pickle.loads(pickle.dumps(model))):
        assert get_rating(version, "a", "x") == 5
        assert get_rating(fold_in_ratings(version, [("a", "x", 1, date)]), "a", "x") == expected


def test_folded_future_row_does_not_advance_the_clock():
    rows = [("d", "y", 4, "2200-01-01"), ("a", "x", 5), ("a", "x", 1, "2025-06-01")]
    assert get_rating(fold_in_ratings(fit_with_outlier(("c", "y")), rows), "a", "x") == 1


def test_untimed_rating_replaces_a_future_rating_of_its_pair():
    model = fold_in_ratings(fit_with_outlier(("a", "x")), [("a", "x", 5)])
    assert get_rating(model, "a", "x") == 5


def test_relative_times_past_the_system_time_are_no_outliers():
    times = np.arange(1, 101) * 50_000_000  # read as seconds, they reach the year 2128
    model = fastcf.ItemMean().fit(Dataset((np.arange(100), np.arange(100), times % 7 % 5, times)))
    model = fold_in_ratings(model, [(0, 0, 4), (0, 0, 1, times[-2])])
    assert get_rating(model, 0, 0) == 4


def test_folded_ratings_of_one_user_do_not_change_other_users_positives():
    model = fastcf.ItemKNN().fit(Dataset(interactions=([1, 1, 1, 1, 2], [5, 6, 7, 8, 9])))
    before = fold_in_ratings(model, [(10, 5, 4), (10, 6, 4), (10, 7, 4)])
    after = fold_in_ratings(before, [(11, 9, 5)])
    assert after.data_.positives().nnz == 9
    assert after.recommend(10, n=1).to_records() == before.recommend(10, n=1).to_records()
    assert after.recommend(10, n=1).item.tolist() == [8]


def test_declared_scale_sets_the_threshold_of_folded_ratings():
    model = fastcf.Popular().fit(Dataset(interactions=([1], [5])))
    updated = model.fold_in(Dataset(([2, 2], [6, 7], [1, 5]), scale=(1, 5)))
    assert updated.data_.positives().toarray().tolist() == [[1, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize("first_time", [1, 1_700_000_000])
def test_folded_lines_follow_the_fitted_history(tmp_path, first_time):
    times = first_time + np.arange(3)
    model = fastcf.Popular().fit(Dataset(interactions=([1, 1, 1], [5, 6, 7], times)))
    path = tmp_path / "lists.txt"
    path.write_text("1 9 8\n")
    data = model.fold_in(fastcf.read(interactions=path, layout="lists")).data_
    for count, expected in ((1, [8]), (2, [8, 9])):
        test = data.split(last=count)[1]
        assert test.item_ids[test.events.item].tolist() == expected
