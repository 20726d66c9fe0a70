"""Small data sets and models for the tests, and their dense equivalents."""

import numpy as np
import pandas as pd

import fastcf
from fastcf.models.registry import get_built_in_models
from tests.helpers import naive

MODELS = get_built_in_models()
ALL_MODELS = list(MODELS.values())
RATING_MODELS = [model_class for model_class in ALL_MODELS if not model_class.is_ranking_model]
FAST_PARAMETERS = {"rank": 4, "epochs": 8, "max_iterations": 30, "min_tag_count": 1, "sweeps": 12}


def build_fast_model(model_class, **parameters):
    """Return a model that fits small data quickly. Parameters that it lacks are ignored."""
    parameters = FAST_PARAMETERS | parameters
    supported_names = parameters.keys() & model_class.parameter_specs
    return model_class(**{name: parameters[name] for name in sorted(supported_names)})


def generate_tables(users=30, items=40, tags=8, density=0.3, seed=0):
    """Return "ratings" and "tags" for the given numbers of ids, which are 0, 1, 2...

    Every user and item has a rating. The first 3 items and the first 2 users have no taggings.
    """
    rng = np.random.default_rng(seed)
    is_seen = rng.random((users, items)) < density
    is_seen[np.arange(users), np.arange(users) % items] = True
    is_seen[np.arange(items) % users, np.arange(items)] = True
    pair_users, pair_items = np.nonzero(is_seen)
    ratings = rng.integers(1, 6, len(pair_users)).astype(float)
    ratings[:2] = 1, 5
    is_taggable = (pair_items >= 3) & (pair_users >= 2)
    has_tag = (rng.random((len(pair_users), tags)) < 0.15) & is_taggable[:, None]
    tagged_pairs, tag_column = np.nonzero(has_tag)
    return {
        "ratings": (pair_users, pair_items, ratings),
        "tags": (pair_users[tagged_pairs], pair_items[tagged_pairs], tag_column),
    }


def generate_dataset(**options):
    """Return the `Dataset` of `generate_tables(**options)`."""
    return fastcf.Dataset(**generate_tables(**options))


def generate_implicit_dataset(**options):
    """As `generate_dataset`, without the rating values.

    Returns:
        The data set, and its dense users x items, users x tags and items x tags matrices.
    """
    tables = generate_tables(**options)
    ratings, user_tag_counts, item_tag_counts = build_dense_matrices(tables)
    data = fastcf.Dataset(interactions=tables["ratings"][:2], tags=tables["tags"])
    return data, (~np.isnan(ratings)).astype(float), user_tag_counts, item_tag_counts


def build_dense_matrices(tables):
    """Return the ratings of `generate_tables`, with NaN for none, and the user and item tag counts."""
    users, items, values = tables["ratings"]
    ratings = np.full((users.max() + 1, items.max() + 1), np.nan)
    ratings[users, items] = values
    user_count, item_count = ratings.shape
    tagging_users, tagged_items, tags = tables["tags"]
    tag_count = tags.max() + 1
    user_tag_counts = naive.count_pairs(tagging_users, tags, (user_count, tag_count))
    item_tag_counts = naive.count_pairs(tagged_items, tags, (item_count, tag_count))
    return ratings, user_tag_counts, item_tag_counts


def build_tagged_dataset(users, items, ratings):
    """Return a data set of these ratings, with one tag on each pair so that every model fits it."""
    tags = [f"tag{index % 2}" for index in range(len(users))]
    return fastcf.Dataset(ratings=(users, items, ratings), tags=(users, items, tags))


def generate_news_log(days=range(60), reads_per_day=300):
    """Return a log in which ten articles appear each day, and are read for about two days.

    The first ten days have three times the traffic.
    """
    rng = np.random.default_rng(days[0])
    read_days = np.repeat(days, [reads_per_day * (3 if day < 10 else 1) for day in days])
    row_count = len(read_days)
    ages = np.minimum(rng.geometric(0.6, row_count) - 1, read_days)
    items = 10 * (read_days - ages) + np.minimum(rng.geometric(0.3, row_count) - 1, 9)
    times = 1_700_000_000 + 86_400 * read_days + rng.integers(86_400, size=row_count)
    return pd.DataFrame({"user": rng.integers(800, size=row_count), "item": items, "time": times})


def decode_rows(data):
    """Return the (user, item, rating or None) rows and the (user, item, tag) rows, with ids."""
    pairs = data.pairs.tocoo()
    pair_columns = (
        data.user_ids[pairs.row].tolist(),
        data.item_ids[pairs.col].tolist(),
        [None if np.isnan(rating) else rating for rating in pairs.data.tolist()],
    )
    tagging_columns = (
        data.user_ids[data.taggings.user].tolist(),
        data.item_ids[data.taggings.item].tolist(),
        data.tag_ids[data.taggings.tag].tolist(),
    )
    return list(zip(*pair_columns, strict=True)), list(zip(*tagging_columns, strict=True))


def predict_all_pairs(model):
    """Return the users x items matrix of predicted ratings."""
    users = model.data_.user_ids
    items = model.data_.item_ids
    predictions = model.predict(users.repeat(len(items)), np.tile(items, len(users)))
    return predictions.reshape(len(users), len(items))


def score_all_pairs(model):
    """Return the users x items matrix of recommendation scores. The ids must be 0, 1, 2..."""
    recommendations = model.recommend(n=10**6, exclude_seen=False)
    scores = np.zeros(model.data_.pairs.shape)
    scores[recommendations.user, recommendations.item] = recommendations.score
    return scores


def assert_same_recommendations(actual, expected):
    """Assert that `expected` has every column of the result table `actual`, with equal values."""
    for name, column in actual.to_dict().items():
        np.testing.assert_array_equal(column, getattr(expected, name), err_msg=name)
