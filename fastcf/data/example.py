"""Generates a small data set of a film club, with readable ids, for the manual and for trials."""

import itertools
from typing import NamedTuple

import numpy as np

from fastcf.data.row_columns import Columns
from fastcf.kernels.runtime.layout import Array, Floats, Ints


class Genre(NamedTuple):
    """Space-separated words. A title is one of the adjectives followed by one of the nouns."""

    tags: str
    adjectives: str
    nouns: str


GENRES = (
    Genre(
        "sci-fi space robots time-travel",
        "Distant Silent Lunar Orbital Frozen",
        "Orbit Signal Planet Colony Comet Android",
    ),
    Genre(
        "crime heist detective noir",
        "Crooked Stolen Guilty Dirty Midnight",
        "Alibi Vault Witness Ransom Motive Getaway",
    ),
    Genre(
        "romance wedding tearjerker paris",
        "Tender Sweet Summer Secret Second",
        "Kiss Letters Promise Waltz Hearts Wedding",
    ),
    Genre(
        "horror ghosts scary monsters",
        "Haunted Cursed Hollow Rotten Buried",
        "Cellar Crypt Manor Doll Asylum Shadow",
    ),
    Genre(
        "western outlaws desert horses",
        "Dusty Lone Wild Lawless Dry",
        "Canyon Saddle Trail Sheriff Frontier Ranch",
    ),
    Genre(
        "comedy slapstick parody family",
        "Clumsy Silly Accidental Noisy Lucky",
        "Uncle Holiday Neighbours Picnic Butler Plumber",
    ),
)
USER_NAMES = "ann bo cy dee eli flo gus hal ida jo kim lee max ned oda pat ray sam tia val"
USER_COUNT = 400
SESSION_COUNT = 5  # of each user
SESSION_SIZE = 6  # ratings
TAGGED_FRACTION = 0.3
START_TIME = np.datetime64("2023-01-01T20:00:00")
DAY_COUNT = 730


def example() -> dict[str, Columns]:
    """Generate the ratings and tags of a fictional film club. The result is always the same.

    Each user prefers two genres, rates in a few sessions over two years, and has a favorite tag.

    Returns:
        The tables "ratings" and "tags", each as a dict of columns.

    Example:
        >>> fastcf.example()["ratings"].keys()
        dict_keys(['user', 'item', 'rating', 'time'])
        >>> fastcf.Dataset(**fastcf.example()).n_ratings
        12000
    """
    rng = np.random.default_rng(0)
    titles = _build_titles()
    item_genres = np.arange(len(GENRES)).repeat(len(titles) // len(GENRES))
    affinities = _draw_genre_preferences(rng)[:, item_genres]
    qualities = rng.normal(size=len(titles))

    # Each user rates the items with the highest utilities, in random order.
    utilities = 2.2 * affinities + 0.9 * qualities + rng.gumbel(size=affinities.shape)
    ratings_per_user = SESSION_COUNT * SESSION_SIZE
    items = rng.permuted(np.argsort(-utilities)[:, :ratings_per_user], axis=1).ravel()
    users = np.arange(len(items)) // ratings_per_user
    sessions, session_positions = np.divmod(np.arange(len(items)), SESSION_SIZE)

    session_biases = rng.normal(0, 0.35, USER_COUNT * SESSION_COUNT)
    session_days = rng.integers(DAY_COUNT, size=USER_COUNT * SESSION_COUNT)
    means = 2.6 + 1.2 * affinities[users, items] + 0.4 * qualities[items] + session_biases[sessions]
    ratings = np.clip(np.round(2 * rng.normal(means, 0.45)) / 2, 0.5, 5)
    minutes = 24 * 60 * session_days[sessions] + session_positions
    times = START_TIME + 60 * minutes

    tagged_rows, tags = _draw_tags(users, items, item_genres, rng)
    user_ids = _build_user_ids()[users]
    item_ids = titles[items]
    return {
        "ratings": {"user": user_ids, "item": item_ids, "rating": ratings, "time": times},
        "tags": {
            "user": user_ids[tagged_rows],
            "item": item_ids[tagged_rows],
            "tag": tags,
            "time": times[tagged_rows],
        },
    }


def _build_titles() -> Array:
    """Return all the titles, ordered by genre."""
    titles: list[str] = []
    for genre in GENRES:
        titles += map(" ".join, itertools.product(genre.adjectives.split(), genre.nouns.split()))
    return np.array(titles)


def _build_user_ids() -> Array:
    """Return USER_COUNT ids: "ann", "bo", ..., and then "ann2", "bo2", ..."""
    suffixes = ["", *map(str, range(2, USER_COUNT))]
    combinations = itertools.product(suffixes, USER_NAMES.split())
    return np.array([name + suffix for suffix, name in itertools.islice(combinations, USER_COUNT)])


def _draw_genre_preferences(rng: np.random.Generator) -> Floats:
    """Return (USER_COUNT, genre_count) preferences: 0.5 for a random genre, and 1 for the main one.

    The main genre follows the user's index, so "ann" prefers science fiction and "bo" crime.
    """
    users = np.arange(USER_COUNT)
    preferences = np.zeros((USER_COUNT, len(GENRES)))
    preferences[users, rng.integers(len(GENRES), size=USER_COUNT)] = 0.5
    preferences[users, users % len(GENRES)] = 1
    return preferences


def _draw_tags(
    users: Ints, items: Ints, item_genres: Ints, rng: np.random.Generator
) -> tuple[Ints, Array]:
    """Tag random rows of the (row_count,) `users` and `items`. Return the row indices and the tags.

    A post has its genre's first tag, and another that depends on either the item or the user.
    """
    rows = np.flatnonzero(rng.random(len(items)) < TAGGED_FRACTION).repeat(2)
    depends_on_item = rng.random(len(rows)) < 0.7
    tag_indices = np.where(depends_on_item, items[rows], users[rows] // len(GENRES)) % 3 + 1
    tag_indices[::2] = 0
    genre_tags = np.array([genre.tags.split() for genre in GENRES])
    return rows, genre_tags[item_genres[items[rows]], tag_indices]
