"""The popular items that an unknown user gets."""

import numpy as np
import pandas as pd
import pytest

import fastcf
from fastcf import Dataset
from tests.helpers import samples
from tests.helpers.samples import generate_news_log


def get_top_items(model):
    return model.recommend(-1).item


@pytest.mark.slow
@pytest.mark.parametrize("model_class", [fastcf.TagBlend, fastcf.TagALS, fastcf.ItemKNN])
def test_unknown_user_gets_currently_popular_items(model_class, tmp_path):
    model = samples.build_fast_model(model_class).fit(Dataset(interactions=generate_news_log()))
    recommendations = model.recommend(-1)
    assert recommendations.item.min() >= 560
    assert (np.diff(recommendations.score) <= 0).all()
    assert model.score_pairs(-1, recommendations.item).tolist() == recommendations.score.tolist()
    model.save(tmp_path / "model.npz")
    samples.assert_same_recommendations(
        fastcf.load(tmp_path / "model.npz").recommend(-1), recommendations
    )


def test_fallback_follows_folded_rows_in_any_batches():
    model = fastcf.ItemKNN().fit(Dataset(interactions=generate_news_log()))
    batch = generate_news_log(range(60, 70))
    updated = model.fold_in(Dataset(interactions=batch))
    assert get_top_items(updated).min() >= 660
    for rows in (batch[:700], batch[700:]):
        model = model.fold_in(Dataset(interactions=rows))
    samples.assert_same_recommendations(model.recommend(-1), updated.recommend(-1))


def test_fallback_ignores_rows_dated_in_the_far_future():
    outliers = pd.DataFrame({"user": range(200), "item": 0, "time": 4_070_908_800})
    model = fastcf.ItemKNN().fit(Dataset(interactions=pd.concat([generate_news_log(), outliers])))
    assert get_top_items(model).min() >= 560


def test_popular_model_keeps_all_time_counts():
    model = fastcf.Popular().fit(Dataset(interactions=generate_news_log()))
    assert get_top_items(model).max() < 100


def test_fallback_keeps_all_time_counts_after_a_random_split():
    train, _ = Dataset(interactions=generate_news_log()).split()
    assert get_top_items(fastcf.ItemKNN().fit(train)).max() < 100


def test_fallback_keeps_all_time_counts_if_popularity_is_stable():
    log = generate_news_log()
    data = Dataset(interactions=log.assign(time=log.time.sample(frac=1, random_state=0).to_numpy()))
    expected = fastcf.Popular().fit(data).recommend(-1)
    samples.assert_same_recommendations(fastcf.ItemKNN().fit(data).recommend(-1), expected)


def test_fallback_keeps_all_time_counts_if_times_are_positions():
    """Only long histories reach the rare items, so those have the largest positions."""
    lengths = np.where(np.arange(2000) % 5, 10, 200)
    positions = np.concatenate([np.arange(length) for length in lengths])
    data = Dataset(interactions=(np.arange(2000).repeat(lengths), positions // 5, positions))
    assert get_top_items(fastcf.ItemKNN().fit(data)).tolist() == list(range(10))
