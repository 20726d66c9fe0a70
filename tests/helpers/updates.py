"""Fitted models, and rows to fold into them, for the tests of `fold_in` and `without`."""

import functools

import numpy as np
import pandas as pd
import pytest

import fastcf
from tests.helpers import samples
from tests.helpers.custom_models import Cooccurrence, DampedItemMean

START_TIME = 1_700_000_000
COLD_ITEM = 55  # has only tags in the training data
NO_TAG = -1

for_every_model = pytest.mark.parametrize(
    "model_class",
    [*samples.ALL_MODELS, DampedItemMean, Cooccurrence],
    ids=lambda model_class: model_class.__name__,
)


def generate_rows(row_count, user_count, item_count, seed, first_time):
    """Return a frame of ratings in order of time, of which about half have a tag."""
    rng = np.random.default_rng(seed)
    users = rng.integers(user_count, size=row_count)
    items = rng.integers(item_count, size=row_count)
    ratings = rng.integers(1, 6, row_count).astype(float)
    has_tag = rng.random(row_count) < 0.5
    tags = np.where(has_tag, rng.integers(user_count // 4, size=row_count), NO_TAG)
    times = first_time + np.arange(row_count)
    return pd.DataFrame(
        {"user": users, "item": items, "rating": ratings, "tag": tags, "time": times}
    )


TRAINING_ROWS = generate_rows(900, 40, 50, seed=0, first_time=START_TIME)
NEW_ROWS = generate_rows(60, 52, 62, seed=1, first_time=START_TIME + 1000)


def build_dataset(rows, has_times=True, **options):
    time_columns = ["time"] if has_times else []
    ratings = rows[["user", "item", "rating", *time_columns]]
    tags = rows[rows.tag != NO_TAG][["user", "item", "tag", *time_columns]]
    return fastcf.Dataset(ratings, tags=tags, **options)


def fit_model(model_class):
    data = build_dataset(TRAINING_ROWS, item_tags=([COLD_ITEM] * 2, [1, 2]))
    return samples.build_fast_model(model_class).fit(data)


get_fitted_model = functools.cache(fit_model)


def fold_in_batches(model, rows, batch_size=1, has_times=True):
    for offset in range(0, len(rows), batch_size):
        model = model.fold_in(build_dataset(rows[offset : offset + batch_size], has_times))
        if offset % 7 == 0:
            model.recommend([-1, 0])  # fills caches, which must not change later answers
    return model


def compute_item_lists(model):
    """Return the results of one request of each type that lists items."""
    return [
        model.recommend(n=100, exclude_seen=False),
        model.recommend(n=4),
        model.recommend(-1),
        model.similar_items(n=3),
        model.recommend_for([3, COLD_ITEM, 60], [2]),
    ]


def compute_answers(model):
    answers = compute_item_lists(model)
    if isinstance(model, fastcf.TagBlend):
        answers.append(model.suggest_tags(NEW_ROWS.user, NEW_ROWS.item))
    return answers


def assert_same_answers(actual_model, expected_model):
    pairs = zip(compute_answers(actual_model), compute_answers(expected_model), strict=True)
    for actual, expected in pairs:
        assert len(expected)
        for name, column in actual.to_dict().items():
            np.testing.assert_allclose(column, getattr(expected, name), 1e-5, 1e-6, err_msg=name)
