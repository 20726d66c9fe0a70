"""Dataset.split: at random, by time, and by basket."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcf
from fastcf import Dataset, InputError
from fastcf.data.times import NO_TIME, SECOND
from tests.helpers import samples
from tests.helpers.samples import decode_rows

USER_COUNT = 4


def build_log_strategy(item_count, times):
    """Return a strategy for lists of (user, item, time or None) rows, with at least one time."""
    rows = st.tuples(st.integers(0, USER_COUNT - 1), st.integers(0, item_count - 1), times)
    logs = st.lists(rows, min_size=1, max_size=40)
    return logs.filter(lambda log: any(time is not None for _, _, time in log))


event_logs = build_log_strategy(5, st.none() | st.integers(0, 4) | st.integers(-9, 10**9))
basket_logs = build_log_strategy(7, st.none() | st.integers(1, 5))


def build_dataset(log):
    return Dataset(interactions=tuple(zip(*log, strict=True)))


def get_row_indices(data):
    """Return the sorted input row index of each event."""
    return sorted(data.events.position.tolist())


def get_user_groups(per_user):
    return [[user] for user in range(USER_COUNT)] if per_user else [range(USER_COUNT)]


def get_tags(data):
    return data.tag_ids[data.taggings.tag].tolist()


@given(st.integers(0, 1000), st.floats(0.01, 0.99), st.booleans())
def test_random_split_partitions_pairs_with_their_tags(seed, fraction, per_user):
    data = Dataset(**samples.generate_tables(seed=seed), item_tags=([1], [1]))
    train, test = data.split(fraction, seed, per_user=per_user)
    pairs, taggings = decode_rows(data)
    train_pairs, train_taggings = decode_rows(train)
    test_pairs, test_taggings = decode_rows(test)
    assert sorted(train_pairs + test_pairs) == pairs
    assert sorted(train_taggings + test_taggings) == taggings
    assert {row[:2] for row in train_taggings} <= {row[:2] for row in train_pairs}
    assert {row[:2] for row in test_taggings} <= {row[:2] for row in test_pairs}
    assert (train.anonymous_tag_counts.nnz, test.anonymous_tag_counts.nnz) == (1, 0)
    pair_counts = np.diff(data.pairs.indptr) if per_user else data.n_pairs
    train_counts = np.diff(train.pairs.indptr) if per_user else train.n_pairs
    np.testing.assert_array_equal(train_counts, np.maximum(1, np.round(fraction * pair_counts)))


def test_random_split_keeps_the_events_of_a_pair_together():
    users, items = np.random.default_rng(0).integers(9, size=(2, 300))
    data = Dataset(interactions=(users, items, np.arange(300)))
    train, test = data.split(0.5)
    assert train.n_pairs and test.n_pairs
    assert (train.weights + test.weights != data.weights).nnz == 0
    assert not train.weights.multiply(test.weights).nnz


def test_split_with_all_tags_trains_on_no_test_rating():
    data = samples.generate_dataset()
    strict_train, _ = data.split(0.5)
    all_tags_train, _ = data.split(0.5, tags="all")
    assert strict_train.n_taggings < all_tags_train.n_taggings == data.n_taggings
    assert (strict_train.ratings != all_tags_train.ratings).nnz == 0


@pytest.mark.parametrize(
    ("per_user", "expected_pairs"), [(False, [(1, 1), (1, 2)]), (True, [(1, 2), (2, 1)])]
)
@pytest.mark.parametrize("convert", [list, lambda days: pd.to_datetime(days, unit="D", utc=True)])
def test_time_split_trains_on_the_earliest_events(per_user, expected_pairs, convert):
    frame = pd.DataFrame(
        {"user": [1, 1, 2, 2], "item": [1, 2, 1, 2], "Timestamp": convert([2, 1, 30, 40])}
    )
    train, _ = Dataset(interactions=frame).split(0.5, by="time", per_user=per_user)
    assert [row[:2] for row in decode_rows(train)[0]] == expected_pairs


@given(
    event_logs, st.floats(0.05, 0.95), st.integers(1, 4), st.sampled_from(["all", "user", "last"])
)
def test_time_split_matches_naive_sort(log, fraction, last_count, mode):
    expected = []
    for users in get_user_groups(per_user=mode != "all"):
        rows = [index for index, row in enumerate(log) if row[0] in users]
        timed_rows = [index for index in rows if log[index][2] is not None]
        timed_rows.sort(key=lambda index: log[index][2])
        if mode == "last":
            min_train_count = 1 if len(timed_rows) == len(rows) else 0  # untimed rows always train
            train_count = max(len(timed_rows) - last_count, min_train_count)
        else:
            train_count = max(1, round(fraction * len(timed_rows)))
        expected += timed_rows[train_count:]
    options = {"last": last_count} if mode == "last" else {"by": "time", "per_user": mode == "user"}
    train, test = build_dataset(log).split(fraction, **options)
    assert get_row_indices(test) == sorted(expected)
    assert sorted(get_row_indices(train) + expected) == list(range(len(log)))


@pytest.mark.parametrize("time_range", [3, 10**9])
def test_time_split_matches_pandas_in_parallel(always_parallel, time_range):
    rows = np.random.default_rng(0).integers([300, 90, time_range], size=(200_000, 3))
    frame = pd.DataFrame(rows, columns=["user", "item", "time"])
    data = Dataset(interactions=frame)
    sorted_frame = frame.sort_values("time", kind="stable")
    assert get_row_indices(data.split(0.7, by="time")[1]) == sorted(sorted_frame.index[140_000:])
    last_rows = sorted_frame.groupby("user").tail(3)
    assert get_row_indices(data.split(last=3)[1]) == sorted(last_rows.index)


@pytest.mark.parametrize("per_user", [False, True])
def test_time_split_breaks_ties_by_row_order(per_user):
    users = [9, 5, 9, 5, 9, 5, 9, 5]
    items = [4, 4, 3, 3, 2, 2, 1, 1]
    data = Dataset(interactions=(users, items, ["2020-01-01"] * 6 + ["2020-01-02"] * 2))
    for source in (data, data.prune(), data.split(0.75, by="time")[0]):
        train, _ = source.split(4 / source.n_pairs, by="time", per_user=per_user)
        assert set(train.item_ids[train.events.item]) == {3, 4}


def test_time_split_orders_the_events_of_all_tables():
    ratings = [1, 1], [1, 2], [5, 4], [10, 20]
    train, _ = Dataset(ratings, interactions=([1, 1], [1, 1], [5, 30])).split(0.5, by="time")
    assert sorted(train.events.time) == [5 * SECOND, 10 * SECOND]


def test_time_split_divides_the_events_of_a_pair():
    items = ["milk", "egg", "jam", "milk", "tea"]
    train, test = Dataset(interactions=([1, 1, 1, 1, 2], items, [1, 2, 3, 4, 1])).split(last=1)
    assert (get_row_indices(train), get_row_indices(test)) == ([0, 1, 2, 4], [3])
    model = fastcf.Popular().fit(train)
    with pytest.raises(InputError, match="exclude_seen=False"):
        fastcf.evaluate(model, test)
    assert fastcf.evaluate(model, test, "hit_rate", exclude_seen=False) == {"hit_rate@10": 1}


def test_time_split_excludes_later_tags_from_training():
    ratings = [1, 1, 2, 2], [1, 2, 1, 2], [5, 4, 3, 2], [10, 20, 30, 40]
    tags = ["soon", "soon", "later", "last", "second user"]
    taggings = [1, 1, 1, 1, 2], [1] * 5, tags, [99, 11, 25, 99, 35]
    data = Dataset(ratings, tags=taggings)

    def get_train_tags(data, **options):
        return set(get_tags(data.split(0.5, by="time", **options)[0]))

    assert get_train_tags(data) == {"soon", "later"}
    assert get_train_tags(data, per_user=True) == {"soon", "second user"}
    assert get_train_tags(data, tags="all") == set(tags)
    data = Dataset(ratings, tags=taggings, item_tags=([1, 1], ["later", "second user"]))
    assert get_train_tags(data.prune(min_tag_count=2)) == {"later"}


def test_time_split_dates_a_post_by_its_first_tag():
    data = Dataset(tags=([1, 1, 1], [7, 7, 8], ["early", "late", "other"], [1, 9, 5]))
    train, test = data.split(at=4)
    assert (get_tags(train), get_tags(test)) == (["early"], ["other"])


def test_time_split_requires_a_time_column():
    with pytest.raises(InputError, match="no time column"):
        samples.generate_dataset().split(by="time")


def test_time_split_rejects_an_untimed_table_only_if_it_adds_positives():
    ratings = [1, 1], [7, 8], [4, 5], [1, 2]
    with pytest.raises(InputError, match="the interactions have no time column"):
        Dataset(ratings, interactions=([1], [9])).split(last=1)
    impressions = {"user": [1], "item": [9], "weight": [0]}
    train, _ = Dataset(ratings, impressions, tags=([1], [7], ["a"])).split(last=1)
    assert sorted(train.events.time) == [NO_TIME, SECOND]


def test_time_split_accepts_one_untimed_tag_row():
    users, items = np.indices((40, 5)).reshape(2, -1)
    data = Dataset(interactions=(users, items, items + 1), tags=([0], [99], ["noir"]))
    train, test = data.split(last=1)
    assert set(test.item_ids[test.events.item]) == {4}
    assert train.n_taggings == 1


@pytest.mark.parametrize(
    ("times", "at"),
    [
        *(
            (["2017-12-31", "2018-01-01", "2018-06-01"], at)
            for at in (
                "2018-01-01",
                "1 Jan 2018",
                "2018-01-01T01:00:00+01:00",
                datetime.date(2018, 1, 1),
                datetime.datetime(2018, 1, 1),
                np.datetime64("2018-01-01"),
                pd.Timestamp("2018-01-01", tz="UTC"),
                1514764800,
            )
        ),
        ([1514764799_000, 1514764800_000, 1514764801_000], "2018-01-01"),
        ([1514764799_000, 1514764800_000, 1514764801_000], 1514764800_000),
        ([20171231, 20180101, 20180601], "2018-01-01"),
        ([20171231, 20180101, 20180601], 20180101),
        ([43100.5, 43101.0, 43102.25], "2018-01-01"),
        ([43100.5, 43101.0, 43102.25], 43101),
        ([1.0, 2.0, 3.0], 2),
    ],
)
def test_split_at_accepts_any_time_notation(times, at):
    train, test = Dataset(interactions=([1, 1, 2], [7, 8, 7], times)).split(at=at)
    assert (get_row_indices(train), get_row_indices(test)) == ([0], [1, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": "2030-01-01"}, "no events on one side: they run from 2001-09-09"),
        ({"at": "soon"}, "'soon' is not a date"),
        ({"at": "01/02/2001"}, "day first or month first"),
        ({"at": [1, 2]}, "one date or number"),
        ({"at": 5, "last": 1}, "cannot be combined with last or per_user, got last=1"),
        ({"last": 1, "by": "random"}, 'by must be "time" or None'),
        ({"last": 0}, "last must be"),
        ({"unit": "basket"}, "requires a split by time"),
        ({"last": 1, "unit": "day"}, "unit must be"),
    ],
)
def test_split_rejects_invalid_arguments(options, message):
    with pytest.raises(InputError, match=message):
        Dataset(interactions=([1, 1], [7, 9], [10**9, 10**9 + 5000])).split(**options)


@given(basket_logs, st.integers(1, 3))
def test_basket_split_with_last_matches_naive_grouping(log, basket_count):
    expected = []
    for index, (user, _, time) in enumerate(log):
        user_times = sorted({row[2] or 0 for row in log if row[0] == user})
        if time in user_times[1:][-basket_count:]:
            expected.append(index)
    train, test = build_dataset(log).split(last=basket_count, unit="basket")
    assert get_row_indices(test) == expected
    assert len(train.events) + len(expected) == len(log)


@pytest.mark.slow
@given(basket_logs, st.floats(0.05, 0.95), st.booleans())
def test_basket_split_with_fraction_uses_the_nearest_boundary(log, fraction, per_user):
    data = build_dataset(log)
    event_train, _ = data.split(fraction, by="time", per_user=per_user)
    basket_train, _ = data.split(fraction, by="time", per_user=per_user, unit="basket")
    for users in get_user_groups(per_user):
        times = sorted(row[2] or 0 for row in log if row[0] in users)
        target_count = sum(log[index][0] in users for index in get_row_indices(event_train))
        boundaries = [index for index in range(1, len(times)) if times[index - 1] < times[index]]
        if target_count == len(times) or not boundaries:
            boundaries = [len(times)]
        expected_count = min(boundaries, key=lambda index: (abs(index - target_count), -index))
        train_rows = [log[index] for index in get_row_indices(basket_train)]
        train_times = sorted(row[2] or 0 for row in train_rows if row[0] in users)
        assert train_times == times[:expected_count]


def test_basket_split_holds_out_tied_events_together():
    data = Dataset(interactions=([1, 1, 1], [7, 9, 8], [1, 2, 2]))
    assert get_row_indices(data.split(last=1)[1]) == [2]
    assert get_row_indices(data.split(last=1, unit="basket")[1]) == [1, 2]


def test_basket_split_holds_out_the_tags_of_test_baskets():
    data = Dataset(tags=([1, 1, 1, 1], [7, 7, 8, 9], ["a", "late", "b", "c"], [1, 5, 5, 5]))
    train, _ = data.split(last=1, unit="basket")
    assert get_tags(train) == ["a"]
