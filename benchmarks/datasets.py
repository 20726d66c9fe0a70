"""The fixed data sets and splits on which the documented results are measured.

A table is a tuple of equal-length arrays, as `fastcf.Dataset` takes it.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from llvmlite.binding import get_host_cpu_features
from scipy.io import loadmat

import fastcf
from benchmarks.paths import REPOSITORY_ROOT

# Contains ml-latest-small, hetrec-lastfm, hetrec-movielens, hetrec-delicious and others.
DATA_DIRECTORY = Path(os.environ.get("FASTCF_DATA") or REPOSITORY_ROOT.parent / "shared/data")
# Numba keeps the host's CPU features unless NUMBA_CPU_FEATURES is set.
AVX2_ENVIRONMENT = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
HAS_AVX2 = get_host_cpu_features().get("avx2", False)
SYNTHETIC_TAG_COUNT = 16_000
# The users, items, ratings, tags and taggings of `fastcf.synthetic`, by rating count.
SYNTHETIC_SIZES = {
    "10K": (300, 500, 10_000, 100, 2000),
    "1M": (10_000, 4000, 10**6, 3000, 30_000),
    "10M": (70_000, 10_000, 10**7, 3000, 100_000),
}

Table = tuple[np.ndarray, ...]


class Folksonomy(NamedTuple):
    path: str  # relative to DATA_DIRECTORY
    header_row: int | None
    min_post_count: int  # per user and per item


FOLKSONOMIES = {
    "lastfm": Folksonomy("hetrec-lastfm/user_taggedartists.dat", 0, 10),
    "movietags": Folksonomy("hetrec-movielens/user_taggedmovies.dat", None, 5),
    "delicious": Folksonomy("hetrec-delicious/train.txt", 0, 3),
}


def get_columns(frame: pd.DataFrame) -> Table:
    return tuple(frame[name].to_numpy() for name in frame)


def select_rows(table: Table, rows: np.ndarray | slice) -> Table:
    return tuple(column[rows] for column in table)


def concatenate_tables(tables: Sequence[Table]) -> Table:
    return tuple(np.concatenate(columns) for columns in zip(*tables, strict=True))


def shuffle_tags(table: Table) -> Table:
    """Return `table` with its last column, the tags, in random order."""
    return *table[:-1], np.random.default_rng(0).permutation(table[-1])


def split_ratings(ratings: Table, train_fraction: float, seed: int) -> tuple[Table, Table]:
    """Split the rows of `ratings` at random into a training and a test table."""
    is_train = np.random.default_rng(seed).random(len(ratings[0])) < train_fraction
    return select_rows(ratings, is_train), select_rows(ratings, ~is_train)


def load_taggings(name: str) -> pd.DataFrame:
    """Return the user, item and tag columns of `FOLKSONOMIES[name]`."""
    source = FOLKSONOMIES[name]
    frame = pd.read_csv(DATA_DIRECTORY / source.path, sep="\t", header=source.header_row)
    return frame.iloc[:, :3].set_axis(["user", "item", "tag"], axis=1)


def load_movie_tags() -> Table:
    """Return HetRec's (movie, tag) rows."""
    return get_columns(load_taggings("movietags")[["item", "tag"]])


def load_movielens_small(train_fraction: float, seed: int = 0) -> tuple[Table, Table, Table]:
    """Return the training and test ratings of ml-latest-small, and HetRec's (movie, tag) rows."""
    ratings = pd.read_csv(DATA_DIRECTORY / "ml-latest-small/ratings.csv").iloc[:, :3]
    return *split_ratings(get_columns(ratings), train_fraction, seed), load_movie_tags()


def load_movielens_1m(
    path: str | Path, train_fraction: float, seed: int = 0
) -> tuple[Table, Table, Table]:
    """Return the training and test ratings of MovieLens 1M, and HetRec's (movie, tag) rows.

    Args:
        path: the `moviedata.mat` of Salakhutdinov's PMF demo.
    """
    variables = loadmat(path)
    rows = np.vstack([variables["train_vec"], variables["probe_vec"]]).astype(np.int32)
    ratings = get_columns(pd.DataFrame(rows).sort_values([0, 1]))
    return *split_ratings(ratings, train_fraction, seed), load_movie_tags()


def _prune_to_core(taggings: pd.DataFrame, min_post_count: int) -> pd.DataFrame:
    """Drop users and items until each remaining one has at least `min_post_count` posts."""
    while True:
        posts = taggings[["user", "item"]].drop_duplicates()
        keep_mask = taggings.user.map(posts.user.value_counts()).ge(min_post_count)
        keep_mask &= taggings.item.map(posts.item.value_counts()).ge(min_post_count)
        if keep_mask.all():
            return taggings
        taggings = taggings[keep_mask]


def load_folksonomy_split(name: str, train_fraction: float, seed: int) -> tuple[Table, Table]:
    """Prune `FOLKSONOMIES[name]` to its k-core, and split each user's posts at random.

    Returns:
        The training (user, item, tag) rows and the test (user, item) pairs.
    """
    taggings = load_taggings(name).drop_duplicates()
    taggings = _prune_to_core(taggings, FOLKSONOMIES[name].min_post_count)
    posts = taggings[["user", "item"]].drop_duplicates()
    random_keys = pd.Series(np.random.default_rng(seed).random(len(posts)), posts.index)
    keys_by_user = random_keys.groupby(posts.user)
    train_counts = np.maximum(1, np.round(train_fraction * keys_by_user.transform("size")))
    is_train = keys_by_user.rank() <= train_counts
    return get_columns(taggings.merge(posts[is_train])), get_columns(posts[~is_train])


def _round_to_half_stars(ratings: np.ndarray) -> np.ndarray:
    return np.clip(np.round(2 * ratings) / 2, 0.5, 5).astype(np.float32)


def _generate_taggings(
    users: np.ndarray, items: np.ndarray, row_count: int, rng: np.random.Generator
) -> Table:
    """Put `row_count` log-uniform random tags on the rated pairs of every 17th user."""
    rows = rng.choice(np.flatnonzero(users % 17 == 0), row_count)
    tags = (SYNTHETIC_TAG_COUNT ** rng.random(row_count)).astype(np.int32)
    return users[rows], items[rows], tags


def generate_ratings_10m(
    seed: int = 0, user_count: int = 69_878, item_count: int = 10_677
) -> tuple[Table, Table]:
    """Return synthetic ratings and taggings with the size and skew of MovieLens 10M.

    They serve for timing only: the tags are noise.
    """
    mean_degree = 143.1
    factor_count = 30
    rng = np.random.default_rng(seed)

    degrees = np.clip(20 + rng.lognormal(3.95, 1.35, user_count), 20, 0.65 * item_count)
    degrees = np.maximum(20, degrees * mean_degree / degrees.mean()).astype(int)
    popularity = rng.lognormal(0, 1.95, item_count)
    popularity = np.minimum(popularity, np.quantile(popularity, 0.997))

    def sample_items(count: int) -> np.ndarray:
        """Sample without replacement, in proportion to `popularity`."""
        keys = rng.standard_exponential(item_count) / popularity
        return np.argpartition(keys, count)[:count]

    users = np.repeat(np.arange(user_count, dtype=np.int32), degrees)
    items = np.concatenate([sample_items(degree) for degree in degrees]).astype(np.int32)

    factor_scales = np.arange(1, factor_count + 1) ** -0.55
    factor_scales *= np.sqrt(0.19 / (factor_scales**2).sum())
    user_factors = rng.standard_normal((user_count, factor_count)) * factor_scales
    item_factors = rng.standard_normal((item_count, factor_count))
    user_biases = rng.normal(0, 0.41, user_count)
    item_biases = rng.normal(0, 0.46, item_count)
    ratings = 3.55 + user_biases[users] + item_biases[items]
    ratings += rng.normal(0, 0.76, len(users))
    for user_column, item_column in zip(user_factors.T, item_factors.T, strict=True):
        ratings += user_column[users] * item_column[items]

    taggings = _generate_taggings(users, items, round(0.00956 * len(users)), rng)
    order = rng.permutation(len(users))
    return select_rows((users, items, _round_to_half_stars(ratings)), order), taggings


def generate_ratings_100m(seed: int = 0) -> Iterator[tuple[Table, Table]]:
    """Yield 100 batches of ratings and taggings: about 100M ratings, 1M users and 100,000 items."""
    item_count = 100_000
    users_per_batch = 10_000
    rng = np.random.default_rng(seed)
    popularity = rng.lognormal(0, 1.95, item_count)
    item_factors = rng.standard_normal((10, item_count))
    item_biases = rng.normal(0, 0.46, item_count)
    for batch_index in range(100):
        degrees = np.minimum(20 + rng.lognormal(3.58, 1.35, users_per_batch), 10_000).astype(int)
        sampled_items = rng.choice(item_count, degrees.sum(), p=popularity / popularity.sum())
        sampled_users = np.repeat(np.arange(users_per_batch), degrees)
        pair_keys = pd.unique(sampled_users * item_count + sampled_items)
        users, items = np.divmod(rng.permutation(pair_keys), item_count)

        user_biases = rng.normal(0, 0.41, users_per_batch)
        ratings = 3.55 + user_biases[users] + item_biases[items]
        ratings += rng.normal(0, 0.76, len(users))
        for item_factor in item_factors:
            ratings += rng.normal(0, 0.14, users_per_batch)[users] * item_factor[items]

        users = (users + batch_index * users_per_batch).astype(np.int32)
        items = items.astype(np.int32)
        taggings = _generate_taggings(users, items, len(users) // 100, rng)
        yield (users, items, _round_to_half_stars(ratings)), taggings


def generate_synthetic_tables(*sizes: int) -> tuple[Table, Table]:
    """Return the ratings and the taggings of `fastcf.synthetic_parts(*sizes)`, concatenated."""
    rating_batches, tagging_batches = zip(*fastcf.synthetic_parts(*sizes), strict=True)
    return concatenate_tables(rating_batches), concatenate_tables(tagging_batches)


def write_batches(
    batches: Sequence[tuple[Table, Table]], directory: Path, suffix: str = "parquet"
) -> dict[str, Path]:
    """Write batches of ratings and taggings, and return the paths of "ratings" and "tags"."""
    column_names = {"ratings": ("user", "item", "rating"), "tags": ("user", "item", "tag")}
    paths = {}
    for table_index, (table, names) in enumerate(column_names.items()):
        paths[table] = directory / f"{table}.{suffix}"
        columns = (dict(zip(names, batch[table_index], strict=True)) for batch in batches)
        fastcf.write_table(columns, paths[table])
    return paths


def write_movielens_files(ratings: Table, taggings: Table, directory: Path) -> None:
    """Write ratings.csv with random timestamps, tags.csv, and ratings.dat with "::" separators."""
    timestamps = np.random.default_rng(0).integers(8 * 10**8, 12 * 10**8, len(ratings[0]))
    rating_names = ["userId", "movieId", "rating", "timestamp"]
    rating_frame = pl.DataFrame([*ratings, timestamps], rating_names, orient="col")
    rating_frame.write_csv(directory / "ratings.csv")
    rows = rating_frame.write_csv(include_header=False)
    (directory / "ratings.dat").write_text(rows.replace(",", "::"))
    tag_frame = pl.DataFrame(taggings, ["userId", "movieId", "tag"], orient="col")
    tag_frame.write_csv(directory / "tags.csv")
