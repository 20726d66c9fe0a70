"""The default threshold of ratings with outliers, long tails and unusual scales."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastcf
from fastcf import Dataset
from tests.helpers.rating_distributions import (
    ITEMS,
    STARS,
    USERS,
    draw_bounded_ratings,
    draw_long_tailed_ratings,
)


@pytest.mark.slow
@settings(max_examples=200)
@given(draw_bounded_ratings())
def test_threshold_is_the_midpoint_of_a_bounded_scale_despite_outliers(rating_columns):
    ratings, corrupted_ratings = (column.astype(np.float32) for column in rating_columns)
    midpoint = float(ratings.min() + ratings.max()) / 2
    tolerance = 1e-3 * float(np.ptp(ratings))
    assert Dataset((USERS, ITEMS, ratings)).threshold == pytest.approx(midpoint, abs=tolerance)
    is_positive = Dataset((USERS, ITEMS, corrupted_ratings)).positives().toarray()[USERS, ITEMS]
    assert np.mean(is_positive == (corrupted_ratings > midpoint)) > 0.998


@pytest.mark.slow
@settings(max_examples=200)
@given(draw_long_tailed_ratings(), st.integers(1, 4))
def test_threshold_makes_every_long_tailed_amount_positive(amounts, stride):
    data = Dataset((USERS[::stride], ITEMS[::stride], amounts[::stride]))
    assert data.positives().nnz == data.n_pairs


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([423, 231, 110, 50, 28, 13, 9, 5], 0),  # counts whose maximum is below 10 by chance
        ([500, 300, 130, 50, 20], 3),  # five stars, mostly low
        ([500, 20, 200, 150, 30, 20, 10, 10], 4.5),
    ],
)
def test_threshold_distinguishes_small_counts_from_low_ratings(counts, expected):
    ratings = np.repeat(np.arange(1, len(counts) + 1), counts)
    assert Dataset((USERS[: len(ratings)], ITEMS[: len(ratings)], ratings)).threshold == expected


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({0: 9990, 1: 10}, 0),  # rare clicks
        ({-1: 990, 1: 10}, 0),
        ({1: 99, 5000: 1}, 0),
        ({1: 2, 2: 1, 3: 1, 50: 1}, 0),
        ({1: 1, 4: 40, 5: 160}, 3),  # a single low rating is not an outlier
        ({1: 52, 2: 24, 3: 14, 4: 8, 5: 2}, 3),  # mostly low ratings
        ({0: 1, 1: 6000, 2: 9000, 3: 25_000, 4: 35_000, 5: 20_000, 6: 1}, 3),
        ({1: 9000, 45: 1}, -np.inf),
        (dict.fromkeys((3, 5, 6, 8, 9, 11, 12, 14, 15, 17, 18), 4) | {5000: 1}, 0),
        (dict.fromkeys(range(0, 101, 5), 4) | {999: 1}, 50),
    ],
)
def test_statistics_of_a_known_distribution_are_inferred_and_saved(counts, expected, tmp_path):
    ratings = np.repeat(list(counts), list(counts.values()))
    data = Dataset((np.arange(len(ratings)), np.zeros(len(ratings), int), ratings))
    assert data.threshold == expected
    assert data.scale == (min(counts), max(counts))
    fastcf.Popular(threshold=0).fit(data).save(tmp_path / "model")
    loaded_statistics = fastcf.load(tmp_path / "model").data_.rating_statistics
    assert dataclasses.asdict(loaded_statistics) == dataclasses.asdict(data.rating_statistics)


def test_threshold_is_the_midpoint_of_a_declared_scale():
    assert Dataset((USERS, ITEMS, STARS), scale=(0, 8)).threshold == 4
    assert Dataset((USERS, ITEMS, np.exp(3 * STARS)), scale=(0, 10**7)).threshold == 5e6
