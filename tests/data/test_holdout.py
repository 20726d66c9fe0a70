"""The selection of validation rows."""

import itertools

import numpy as np
import pytest

from fastcf import Dataset
from fastcf.data import holdout
from fastcf.data.times import NO_TIME, SECOND

LIMITS = holdout.HoldoutLimits(
    fraction=0.2, max_events_per_user=20, max_user_count=100, max_event_count=1000
)


def build_grid_dataset(basket_size=1):
    """Return 30 users who each have the items 0 to 9, in that order in time."""
    users, items = np.indices((30, 10)).reshape(2, -1)
    return Dataset(interactions=(users, items, 1 + items // basket_size))


def test_validation_settings_are_random_if_each_user_has_one_basket():
    users, items = np.indices((30, 5)).reshape(2, -1)
    single_baskets = Dataset(interactions=(users, items, users + 1))
    two_baskets = Dataset(interactions=(users, items, users + items // 3))
    assert holdout.choose_validation_settings(single_baskets, 0.8, True)["by"] == "random"
    assert holdout.choose_validation_settings(two_baskets, 0.8, True)["unit"] == "basket"


def test_validation_splits_by_time_move_backward():
    splits = holdout.generate_validation_splits(build_grid_dataset(), 0.8, seed=0)
    held_out_items = [set(test.events.item) for _, test in itertools.islice(splits, 2)]
    assert held_out_items == [{8, 9}, {6, 7}]


def test_random_holdouts_partition_the_pairs():
    holdouts = list(holdout.generate_holdouts(build_grid_dataset(), LIMITS, False, seed=0))
    assert len(holdouts) == 5
    assert np.sum([~fold.split.train_mask for fold in holdouts], axis=0).tolist() == [1] * 300


def test_holdout_by_time_takes_complete_baskets_of_sampled_users():
    data = build_grid_dataset(basket_size=5)
    (fold,) = holdout.generate_holdouts(data, LIMITS._replace(max_user_count=7), True, seed=0)
    assert len(fold.users) == 7
    expected = np.isin(data.events.user, fold.users) & (data.events.item >= 5)
    np.testing.assert_array_equal(~fold.split.train_mask, expected)
    assert len(fold.train.events) == 300 - 7 * 5


def test_holdout_samples_users_until_max_event_count():
    limits = LIMITS._replace(max_event_count=9)
    (fold,) = holdout.generate_holdouts(build_grid_dataset(), limits, True, seed=0)
    assert len(fold.users) == 5


def test_holdouts_require_a_user_with_two_pairs():
    data = Dataset(interactions=([1, 2], [7, 8]))
    assert list(holdout.generate_holdouts(data, LIMITS, True, seed=0)) == []


def test_hold_out_ratings_by_time_removes_later_tags():
    rows = np.arange(400)
    tags = [0, 0], [0, 0], ["early", "late"], [5, 355]
    data, _ = Dataset((rows % 20, rows // 20, rows % 5, rows), tags=tags).split(at=360)
    train, holdout_mask = holdout.hold_out_ratings(data, 0.1, seed=0)
    assert np.count_nonzero(holdout_mask) == 36
    np.testing.assert_array_equal(np.isnan(train.pairs.data), holdout_mask)
    assert data.n_taggings == 2
    assert train.taggings.time.tolist() == [5 * SECOND]


def test_holdout_ranks_start_with_the_latest_row():
    users = np.array([0, 0, 0, 4, 4])
    times = np.array([5, NO_TIME, 9, 2, 1])
    ranks = holdout.draw_holdout_ranks(users, times, np.random.default_rng(0))
    assert ranks.tolist() == [1, 2, 0, 0, 1]


@pytest.mark.parametrize(
    ("max_block_count", "expected"), [(1, [slice(4, 7)]), (9, [slice(4, 7), slice(2, 4)])]
)
def test_latest_blocks_keep_equal_times_together(max_block_count, expected):
    times = np.array([1, 2, 3, 4, 5, 5, 6])
    assert list(holdout.generate_latest_blocks(times, 2, max_block_count)) == expected
