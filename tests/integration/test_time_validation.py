"""Validation within data that was split by time never trains on later events."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest

import fastcf
from fastcf import Dataset
from fastcf.data.events import Events

START_TIME = 10**9


def generate_timed_dataset(has_ratings=False):
    (users, items, ratings), _ = next(fastcf.synthetic_parts(200, 100, 5000, 10, 100))
    times = START_TIME + np.random.default_rng(0).permutation(len(users))
    if has_ratings:
        return Dataset(ratings=(users, items, ratings, times))
    return Dataset(interactions=(users, items, times))


def group_times(events, per_user):
    groups = events.user if per_user else np.zeros(len(events))
    return pd.Series(events.time).groupby(groups)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"last": 2}, {"by": "time"}, {"at": START_TIME + 4000}, {}])
def test_validation_splits_follow_the_outer_split(monkeypatch, options):
    original_split = Dataset.split
    splits = []

    def record_split(*args, **kwargs):
        splits.append(original_split(*args, **kwargs))
        return splits[-1]

    monkeypatch.setattr(Dataset, "split", record_split)
    data = generate_timed_dataset()
    model = fastcf.TagEASE(plain_share=0, popularity=0)
    if options:
        fastcf.compare([fastcf.ItemKNN()], data, trials=2, **options)
        outer_train, _ = splits[0]
        model.fit(outer_train)
    else:
        fastcf.tune(fastcf.ItemKNN(), data, 2, per_user=True)
        model.fit(data)
    assert len(splits) >= 5
    per_user = "last" in options or not options
    for train, test in splits:
        gaps = group_times(test.events, per_user).min() - group_times(train.events, per_user).max()
        assert gaps.min() > 0  # NaN, and so False, if there are no test events


@pytest.mark.parametrize("by", ["time", "random"])
def test_pmf_early_stopping_follows_the_outer_split(by):
    train, _ = generate_timed_dataset(has_ratings=True).split(by=by)
    with mock.patch.object(
        Events, "remove_ratings", autospec=True, side_effect=Events.remove_ratings
    ) as remove_ratings:
        fastcf.PMF(max_iterations=2).fit(train)
    events, holdout_mask = remove_ratings.call_args.args
    holds_out_latest = events.time[holdout_mask].min() > events.time[~holdout_mask].max()
    assert holds_out_latest == (by == "time")


def assert_compare_and_tune_match_split(data, options):
    """Return the NDCG of `Popular` on `data.split(**options)`, which both must reproduce."""
    train, test = data.split(**options)
    expected = fastcf.evaluate(fastcf.Popular().fit(train), test)["ndcg@10"]
    comparison = fastcf.compare([fastcf.Popular()], data, **options)
    assert comparison.values("Popular", "ndcg@10").tolist() == [expected]
    assert fastcf.tune(fastcf.Popular(), data, 1, **options).best_value == expected
    return expected


@pytest.mark.parametrize(
    "options",
    [{"last": 1}, {"by": "time"}, {"by": "time", "per_user": True}, {"at": START_TIME + 4000}],
)
def test_compare_and_tune_split_by_time(options):
    assert_compare_and_tune_match_split(generate_timed_dataset(), options)


def test_compare_and_tune_split_by_basket():
    log = np.random.default_rng(0).integers([100, 60, 4], size=(2000, 3))
    data = Dataset(interactions=tuple(log.T))
    basket_ndcg = assert_compare_and_tune_match_split(data, {"last": 1, "unit": "basket"})
    assert fastcf.tune(fastcf.Popular(), data, 1, last=1).best_value != basket_ndcg


def test_compare_accepts_a_cutoff_and_a_split_time_in_at():
    at = [5, "2001-09-09 02:00:00"]
    comparison = fastcf.compare([fastcf.Popular()], generate_timed_dataset(), at=at, metrics="mrr")
    assert comparison.distinct("metric") == ["mrr@5", "fit_seconds"]
    assert "mrr@5" in repr(comparison)
