"""Generates ratings and tags of any size, in which the tags are informative."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.kernels.runtime.layout import Array, Floats, Ints
from fastcf.utils.limits import MAX_IDS
from fastcf.utils.rules import NON_NEGATIVE_INTEGER, POSITIVE_INTEGER, build_integer_rule

ColumnTuple: TypeAlias = tuple[Array, ...]

FACTOR_COUNT = 12
GENRE_COUNT = 24
RATING_BATCH_SIZE = 1_000_000
FAVORITE_GENRE_FRACTION = 0.5  # of a user's items
GENRE_TAG_FRACTION = 0.7  # of the taggings; the others are independent of the item
MAX_SAMPLING_ROUNDS = 8


def synthetic(
    users: int = 2000,
    items: int = 1000,
    ratings: int = 100_000,
    tags: int = 300,
    taggings: int = 10_000,
    seed: int = 0,
) -> Dataset:
    """Generate a data set in which the tags are informative. Ids are integers from 0.

    Args:
        users, items, tags: the maximum number of ids of each type.
        ratings: the approximate number of ratings, which run from 0.5 to 5 stars.
        taggings: the approximate number of taggings, all on rated pairs.
        seed: the same seed gives the same data.

    Returns:
        The data.

    Example:
        >>> fastcf.synthetic(ratings=5000).n_ratings
        5000
    """
    batches = synthetic_parts(users, items, ratings, tags, taggings, seed)
    rating_batches, tag_batches = zip(*batches, strict=True)
    return Dataset(
        ratings=_concatenate_batches(rating_batches), tags=_concatenate_batches(tag_batches)
    )


def synthetic_parts(
    users: int, items: int, ratings: int, tags: int, taggings: int, seed: int = 0
) -> Iterator[tuple[ColumnTuple, ColumnTuple]]:
    """Generate the rows of `synthetic` in batches of a million, for data that exceeds the memory.

    Each item has a genre, which influences its factors, its bias, its tags and its users.

    Args:
        users, items, ratings, tags, taggings, seed: as for `synthetic`.

    Yields:
        The (user, item, rating) columns and the (user, item, tag) columns of one range of users.

    Example:
        >>> (user, item, rating), tags = next(fastcf.synthetic_parts(500, 400, 6000, 5, 100))
        >>> rating.shape
        (6000,)
    """
    build_integer_rule(1, MAX_IDS).validate_arguments(users=users, items=items, tags=tags)
    POSITIVE_INTEGER.validate_arguments(ratings=ratings)
    NON_NEGATIVE_INTEGER.validate_arguments(taggings=taggings, seed=seed)
    rng = np.random.default_rng(seed)
    item_genres = np.sort(rng.integers(min(GENRE_COUNT, items), size=items))
    item_factors = 0.8 * rng.standard_normal((FACTOR_COUNT + 1, GENRE_COUNT))[:, item_genres]
    item_factors += 0.6 * rng.standard_normal(item_factors.shape)
    popularity = np.minimum(rng.lognormal(0, 1.7, items), 100)
    cumulative_popularity = np.append(0, popularity.cumsum())
    item_ids = rng.permutation(items).astype(np.int32)  # so that an id does not reveal the genre

    batch_count = min(users, math.ceil(ratings / RATING_BATCH_SIZE))
    for batch_index in range(batch_count):
        first_user = batch_index * users // batch_count
        user_count = (batch_index + 1) * users // batch_count - first_user
        pair_users, pair_items = _draw_pairs(
            user_count, ratings // batch_count, item_genres, cumulative_popularity, rng
        )
        rating_column = _draw_ratings(pair_users, pair_items, user_count, item_factors, rng)
        tagged_rows = rng.integers(len(pair_users), size=taggings // batch_count)
        tag_column = _draw_tags(item_genres[pair_items[tagged_rows]], tags, rng)
        user_column = (pair_users + first_user).astype(np.int32)
        item_column = item_ids[pair_items]
        yield (
            (user_column, item_column, rating_column),
            (user_column[tagged_rows], item_column[tagged_rows], tag_column),
        )


def _concatenate_batches(batches: Sequence[ColumnTuple]) -> ColumnTuple:
    return tuple(np.concatenate(columns) for columns in zip(*batches, strict=True))


def _draw_pairs(
    user_count: int,
    pair_count: int,
    item_genres: Ints,
    cumulative_popularity: Floats,
    rng: np.random.Generator,
) -> tuple[Ints, Ints]:
    """Return the users and the items of up to `pair_count` distinct pairs, in random order.

    Args:
        user_count, pair_count: the size of the batch.
        item_genres: (item_count,) in ascending order.
        cumulative_popularity: (item_count + 1,) from 0. Items are drawn by inverting it.
        rng: the source of the draws.
    """
    item_count = len(item_genres)
    activity = 0.2 + rng.lognormal(0, 1.2, user_count)
    favorite_genres = item_genres[rng.integers(item_count, size=user_count)]
    genre_starts = cumulative_popularity[np.searchsorted(item_genres, favorite_genres)]
    genre_stops = cumulative_popularity[np.searchsorted(item_genres, favorite_genres + 1)]
    genre_widths = genre_stops - genre_starts
    pair_keys = np.empty(0, np.int64)
    for _ in range(MAX_SAMPLING_ROUNDS):  # duplicates are dropped, so one round may be too few
        draw_count = int(1.5 * (pair_count - len(pair_keys))) + 1
        degrees = rng.multinomial(draw_count, activity / activity.sum())
        users = np.repeat(np.arange(user_count, dtype=np.int64), degrees)
        quantiles = rng.random(len(users))
        is_in_favorite_genre = rng.random(len(users)) < FAVORITE_GENRE_FRACTION
        offsets = np.where(
            is_in_favorite_genre,
            genre_starts[users] + quantiles * genre_widths[users],
            quantiles * cumulative_popularity[-1],
        )
        items = np.searchsorted(cumulative_popularity, offsets, side="right") - 1
        items = np.minimum(items, item_count - 1)
        pair_keys = np.sort(np.append(pair_keys, users * item_count + items))
        pair_keys = pair_keys[np.diff(pair_keys, prepend=-1) > 0]
        if len(pair_keys) >= pair_count:
            break
    return np.divmod(rng.permutation(pair_keys)[:pair_count], item_count)


def _draw_ratings(
    users: Ints, items: Ints, user_count: int, item_factors: Floats, rng: np.random.Generator
) -> Floats:
    """Return a rating in half stars for each pair, from a factor model with biases and noise.

    Args:
        users, items: (pair_count,) each.
        user_count: the size of the batch.
        item_factors: (FACTOR_COUNT + 1, item_count), whose last row is the item bias.
        rng: the source of the user factors and of the noise.
    """
    user_biases = rng.normal(0, 0.4, user_count)
    ratings = 3.5 + 0.45 * item_factors[-1, items] + user_biases[users]
    ratings += rng.normal(0, 0.72, len(users))
    for factor in range(FACTOR_COUNT):
        user_factors = rng.normal(0, 0.26 / (factor + 1) ** 0.5, user_count)
        ratings += user_factors[users] * item_factors[factor, items]
    return np.clip(np.round(2 * ratings) / 2, 0.5, 5).astype(np.float32)


def _draw_tags(genres: Ints, tag_count: int, rng: np.random.Generator) -> Ints:
    """Return a log-uniform tag for each of `genres`. Tag t belongs to the genre t % GENRE_COUNT."""
    random_tags = (tag_count ** rng.random(len(genres))).astype(np.int64) - 1
    genre_tags = random_tags - random_tags % GENRE_COUNT + genres
    is_genre_tag = rng.random(len(genres)) < GENRE_TAG_FRACTION
    return (np.where(is_genre_tag, genre_tags, random_tags) % tag_count).astype(np.int32)
