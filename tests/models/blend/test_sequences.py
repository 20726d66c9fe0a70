"""`TagBlend`'s handling of baskets, against means over every order of their events."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from fastcf import Dataset
from fastcf.models.blend import constants
from fastcf.models.blend.features.item_statistics import compute_time_statistics
from fastcf.models.blend.sequences import build_sequences, compute_recency_profile

pytestmark = pytest.mark.kernels

ITEM_COUNT = 8
logs = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, ITEM_COUNT - 1), st.integers(1, 4)),
    min_size=1,
    max_size=9,
)


def build_events(log):
    """Every item id is known, so it equals its code."""
    item_tags = range(ITEM_COUNT), ["tag"] * ITEM_COUNT
    return Dataset(interactions=tuple(zip(*log, strict=True)), item_tags=item_tags).events


def iterate_orders(log, user):
    """Yield the user's (item, time) rows in every order that respects the times."""
    rows = sorted((row[1:] for row in log if row[0] == user), key=lambda row: row[1])
    baskets = [list(group) for _, group in itertools.groupby(rows, key=lambda row: row[1])]
    for orders in itertools.product(*map(itertools.permutations, baskets)):
        yield [row for order in orders for row in order]


@given(logs, st.integers(1, 5))
def test_recency_profile_is_mean_over_basket_orders(log, max_age):
    decay, users = 0.6, sorted({row[0] for row in log})
    expected = np.zeros((len(users), ITEM_COUNT))
    for row_index, user in enumerate(users):
        rows = next(iterate_orders(log, user))[::-1]
        times = np.array([time for _, time in rows])
        weights = np.where(np.arange(len(rows)) < max_age, decay ** np.arange(len(rows)), 0)
        for item, time in rows:
            mean_weight = weights[times == time].mean()
            if time == times[0] or mean_weight >= decay**max_age:
                expected[row_index, item] += mean_weight
    profile = compute_recency_profile(build_sequences(build_events(log)), decay, max_age)
    actual = sparse.csr_array(profile[::-1], expected.shape).toarray()
    assert_allclose(actual, expected, rtol=1e-5)


@given(logs.filter(lambda log: len(log) <= 6))
def test_time_features_are_means_over_basket_orders(log):
    position_sums, last_counts = np.zeros((2, ITEM_COUNT))
    for user in {row[0] for row in log}:
        orders = list(iterate_orders(log, user))
        for rows in orders:
            last_counts[rows[-1][0]] += 1 / len(orders)
            for index, (item, _) in enumerate(rows):
                position_sums[item] += (index + 0.5) / len(rows) / len(orders)
    events = build_events(log)
    counts = np.bincount(events.item, minlength=ITEM_COUNT) + 1
    features = compute_time_statistics(events, build_sequences(events, True), ITEM_COUNT)
    assert_allclose(features["history_position"], 4 * (position_sums + 0.5) / counts, rtol=1e-5)
    assert_allclose(features["last_event_rate"], 4 * (last_counts + 0.5) / (counts + 3), rtol=1e-5)
    quantiles = (events.time[:, None] > events.time).mean(1)
    is_item = events.item == np.arange(ITEM_COUNT)[:, None]
    assert_allclose(features["time_quantile"], 4 * (is_item @ quantiles + 0.5) / counts, rtol=1e-5)
    recencies = np.exp((quantiles - 1) / constants.TREND_TIME_SCALE)
    assert_allclose(features["trend"], np.log1p(is_item @ recencies), rtol=1e-4)


def test_shuffled_baskets_have_no_preferred_order():
    users, items = np.indices((4000, 4)).reshape(2, -1)
    events = Dataset(interactions=(users, items, np.ones_like(users))).events
    orders = build_sequences(events, shuffle_baskets=True).items.reshape(-1, 4)
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert_allclose(counts, 4000 / 24, rtol=0.3)
