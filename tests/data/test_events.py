"""Every operation on Events preserves their repeats, weights and times."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastcf.data.events import Events
from fastcf.data.times import NO_TIME

SHAPE = 5, 4
# Lists of (user, item, rating, weight, time) rows.
logs = st.lists(
    st.tuples(*(st.integers(0, stop - 1) for stop in (*SHAPE, 5, 3, 4))), min_size=1, max_size=30
)


def build_events(log, column_names=("rating", "weight", "time")):
    users, items, ratings, weights, times = np.array(log, np.int32).T.copy()
    columns = {
        "rating": ratings.astype(np.float32),
        "weight": weights.astype(np.float32),
        "time": times.astype(np.int64),
    }
    return Events.from_rows(users, items, SHAPE, **{name: columns[name] for name in column_names})


def extract_rows(events):
    events.validate_fields(events.shape)
    columns = events.user, events.item, events.rating, events.weight, events.time
    return list(zip(*(column.tolist() for column in columns if column is not None), strict=True))


def sort_log(log):
    """Sort rows by user, item and time. Ties keep their order."""
    return sorted(log, key=lambda row: (row[0], row[1], row[4]))


@pytest.mark.slow
@given(logs)
def test_from_rows_sorts_and_keeps_every_row(log):
    events = build_events(log)
    assert extract_rows(events) == sort_log(log)
    assert [log[position] for position in events.position] == sort_log(log)


def test_from_rows_sorts_many_repeats_in_parallel(always_parallel):
    log = np.random.default_rng(0).integers([2, 3, 5, 3, 500], size=(20_000, 5)).tolist()
    assert extract_rows(build_events(log)) == list(map(tuple, sort_log(log)))


@given(logs)
def test_matrices_aggregate_repeated_pairs(log):
    ratings, weights, counts = np.zeros((3, *SHAPE))
    for user, item, rating, weight, _ in sort_log(log):
        ratings[user, item] = rating
        weights[user, item] += weight
        counts[user, item] += 1
    events = build_events(log)
    assert events.pairs.nnz == np.count_nonzero(counts)
    np.testing.assert_array_equal(events.ratings.toarray(), ratings)
    np.testing.assert_array_equal(events.weights.toarray(), weights)
    np.testing.assert_array_equal(build_events(log, []).weights.toarray(), counts)
    expected_positives = (ratings > 2) & (weights > 0)
    np.testing.assert_array_equal(events.build_positive_matrix(2).toarray(), expected_positives)


@given(logs, st.randoms(use_true_random=False))
def test_select_rows_keeps_every_column(log, random):
    keep_mask = np.array([random.random() < 0.5 for _ in log])
    expected = list(itertools.compress(sort_log(log), keep_mask))
    assert extract_rows(build_events(log).select_rows(keep_mask)) == expected


@given(logs)
def test_select_users_renumbers_users_and_keeps_every_column(log):
    users = [3, 0, 3]
    expected = []
    for index, user in enumerate(users):
        expected += [(index, *row[1:]) for row in sort_log(log) if row[0] == user]
    assert extract_rows(build_events(log).select_users(np.array(users))) == expected


@given(logs, logs)
def test_merge_events_appends_to_each_pair(log, new_log):
    expected = sorted(sort_log(log) + sort_log(new_log), key=lambda row: row[:2])
    assert extract_rows(build_events(log).merge_events(build_events(new_log))) == expected


def test_merge_events_fills_absent_columns():
    events = build_events([(0, 0, 4, 2, 1)]).merge_events(build_events([(0, 0, 0, 0, 0)], []))
    expected = [(0, 0, 4, 2, 1), (0, 0, np.nan, 1, NO_TIME)]
    np.testing.assert_array_equal(extract_rows(events), expected)
    assert events.pairs.data.tolist() == [4]
