"""Evaluation cases on public data, and metrics that are computed independently of fastcf."""

import json
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks import datasets
from benchmarks.datasets import DATA_DIRECTORY, Table, get_columns, select_rows


class RankingCase(NamedTuple):
    train: dict[str, Table]  # the arguments of fastcf.Dataset
    test: Table  # held-out (user, item) pairs
    n: int  # the cut-off of the results in the literature


def _read_adjacency_lists(path: Path, has_ids: bool) -> Table:
    """Return (row id, entry) pairs.

    Args:
        has_ids: whether a line is `id entry entry ...`. Otherwise it is `count entry entry ...`,
            and its id is its index.
    """
    lines = [line.split() for line in path.read_text().splitlines()]
    ids = [int(line[0]) for line in lines] if has_ids else range(len(lines))
    entries = [int(entry) for line in lines for entry in line[1:]]
    return np.repeat(ids, [len(line) - 1 for line in lines]), np.array(entries)


def get_last_event_mask(users: np.ndarray) -> np.ndarray:
    """Return a mask of each user's last row. Each user's rows must be contiguous in `users`."""
    return np.append(users[1:] != users[:-1], True)


def _split_by_time(events: pd.DataFrame, test_fraction: float) -> tuple[Table, Table]:
    """Hold out each user's latest `test_fraction` of events, and at least one. Ties are random.

    Returns:
        The training rows and the test (user, item) pairs.
    """
    events = events.sample(frac=1, random_state=0).sort_values("time", kind="stable")
    events_by_user = events.groupby("user")
    test_counts = np.maximum(1, test_fraction * events_by_user.user.transform("size"))
    is_test = events_by_user.cumcount(ascending=False) < test_counts
    return get_columns(events[~is_test]), get_columns(events[is_test])[:2]


def load_gowalla() -> RankingCase:
    train = sparse.load_npz(DATA_DIRECTORY / "gowalla/train.npz").tocoo()
    test = sparse.load_npz(DATA_DIRECTORY / "gowalla/test.npz").tocoo()
    return RankingCase({"interactions": (train.row, train.col)}, (test.row, test.col), n=20)


def load_boxgnn(name: str) -> RankingCase:
    """Load a BoxGNN split. Its authors train on train.txt only, and also score users not in it."""
    directory = DATA_DIRECTORY / f"boxgnn-{name}"
    train = get_columns(pd.read_csv(directory / "train.txt", sep="\t"))
    test = get_columns(pd.read_csv(directory / "test.txt", sep="\t"))
    return RankingCase({"tags": train}, test[:2], n=10)


def load_citeulike() -> RankingCase:
    directory = DATA_DIRECTORY / "citeulike-t"
    train = _read_adjacency_lists(directory / "cf-train-10-users.dat", has_ids=False)
    test = _read_adjacency_lists(directory / "cf-test-10-users.dat", has_ids=False)
    tags, items = _read_adjacency_lists(directory / "tag-item.dat", has_ids=False)
    return RankingCase({"interactions": train, "item_tags": (items, tags)}, test, n=50)


def load_amazon_sequences(category: str) -> RankingCase:
    """Hold out each user's last purchase. A row's timestamp is its index in the user's sequence."""
    directory = DATA_DIRECTORY / "amazon-sequences"
    users, items = _read_adjacency_lists(directory / f"{category}.txt", has_ids=True)
    timestamps = pd.Series(users).groupby(users).cumcount().to_numpy()
    attributes = json.loads((directory / f"{category}_item2attributes.json").read_text())
    item_tags = np.array([(int(item), tag) for item, tags in attributes.items() for tag in tags])
    is_test = get_last_event_mask(users)
    train = {
        "interactions": select_rows((users, items, timestamps), ~is_test),
        "item_tags": tuple(item_tags.T),
    }
    return RankingCase(train, select_rows((users, items), is_test), n=10)


def load_movielens_by_time(test_fraction: float) -> RankingCase:
    """Load ml-latest-small as interactions with timestamps, and its genres as item tags.

    Args:
        test_fraction: of each user's events. With 0, only the last one is held out.
    """
    movies = pd.read_csv(DATA_DIRECTORY / "ml-latest-small/movies.csv")
    genres = movies.genres.str.split("|").explode()
    events = pd.read_csv(DATA_DIRECTORY / "ml-latest-small/ratings.csv").drop(columns="rating")
    events = events.set_axis(["user", "item", "time"], axis=1)
    events["item"] = pd.Index(movies.movieId).get_indexer(events["item"])
    train, test = _split_by_time(events, test_fraction)
    item_tags = genres.index.to_numpy(), pd.factorize(genres)[0]
    return RankingCase({"interactions": train, "item_tags": item_tags}, test, n=10)


def load_folksonomy(name: str, train_fraction: float) -> RankingCase:
    train, test = datasets.load_folksonomy_split(name, train_fraction, seed=1)
    return RankingCase({"tags": train}, test, n=10)


CASE_LOADERS: dict[str, Callable[[], RankingCase]] = {
    "gowalla": load_gowalla,
    "beauty": partial(load_amazon_sequences, "Beauty"),
    "sports": partial(load_amazon_sequences, "Sports_and_Outdoors"),
    "movies-last": partial(load_movielens_by_time, 0),
    "movies-latest-fifth": partial(load_movielens_by_time, 0.2),
    "boxgnn-lastfm": partial(load_boxgnn, "lastfm"),
    "boxgnn-movielens": partial(load_boxgnn, "movielens"),
    "citeulike-t": load_citeulike,
    "lastfm-20": partial(load_folksonomy, "lastfm", 0.2),
    "lastfm-80": partial(load_folksonomy, "lastfm", 0.8),
    "movietags-20": partial(load_folksonomy, "movietags", 0.2),
    "movietags-80": partial(load_folksonomy, "movietags", 0.8),
    "delicious-20": partial(load_folksonomy, "delicious", 0.2),
    "delicious-80": partial(load_folksonomy, "delicious", 0.8),
}


def load_movielens_with_timestamps(seed: int = 0) -> tuple[Table, Table, Table]:
    """Return `datasets.load_movielens_small(0.8)` with a timestamp column in the ratings."""
    ratings = get_columns(pd.read_csv(DATA_DIRECTORY / "ml-latest-small/ratings.csv"))
    return *datasets.split_ratings(ratings, 0.8, seed), datasets.load_movie_tags()


def load_monti_split(name: str) -> tuple[Table, Table]:
    """Return the training and test ratings of Monti et al.'s "douban" or "flixster"."""
    directory = DATA_DIRECTORY / f"monti-{name}"
    train = get_columns(pd.read_csv(directory / "train.csv"))
    test = get_columns(pd.read_csv(directory / "test.csv"))
    return train, test


def load_last_post_split(name: str) -> tuple[Table, Table]:
    """Return training and test (user, item, tag, time) rows of "lastfm" or "movietags".

    The test rows are the latest post of each user who has at least two.
    """
    if name == "lastfm":
        with zipfile.ZipFile(DATA_DIRECTORY / "hetrec2011-lastfm-2k.zip") as archive:
            rows = pd.read_csv(archive.open("user_taggedartists-timestamps.dat"), sep="\t")
    else:
        path = DATA_DIRECTORY / datasets.FOLKSONOMIES[name].path
        rows = pd.read_csv(path, sep="\t", header=None)
    rows = rows.set_axis(["user", "item", "tag", "time"], axis=1)
    posts = rows.groupby(["user", "item"], as_index=False).time.min()
    _, test_posts = _split_by_time(posts[posts.duplicated("user", keep=False)], test_fraction=0)
    row_posts = pd.MultiIndex.from_frame(rows[["user", "item"]])
    is_test = row_posts.isin(list(zip(*test_posts, strict=True)))
    return get_columns(rows[~is_test]), get_columns(rows[is_test])


def compute_recall_and_ndcg(recommendations, case: RankingCase) -> tuple[float, float]:
    """Return the mean recall and NDCG at `case.n` over the users who have a test pair.

    Recall divides by the number of all of a user's test items.
    """
    relevant_pairs = pd.DataFrame({"user": case.test[0], "item": case.test[1]}).drop_duplicates()
    relevant_counts = relevant_pairs.groupby("user").size()
    frame = recommendations.to_pandas().eval("gain = log(2) / log(position + 1)")
    hits = frame[frame.position <= case.n].merge(relevant_pairs)
    per_user = hits.groupby("user").gain.agg(hit_count="size", dcg="sum")
    per_user = per_user.reindex(relevant_counts.index, fill_value=0)
    cumulative_gains = np.cumsum(1 / np.log2(np.arange(2, case.n + 2)))
    ideal_dcg = cumulative_gains[np.minimum(relevant_counts, case.n) - 1]
    recall = (per_user.hit_count / relevant_counts).mean()
    ndcg = (per_user.dcg / ideal_dcg).mean()
    return float(recall), float(ndcg)


def compute_f1_at_5(suggestions, test: Table) -> float:
    """Return the F1 of the mean precision and the mean recall over the posts of `test`."""
    suggested_rows = set(zip(suggestions.user, suggestions.item, suggestions.tag, strict=True))
    rows = pd.DataFrame({"user": test[0], "item": test[1], "tag": test[2]}).drop_duplicates()
    rows["is_hit"] = [row in suggested_rows for row in rows.itertuples(index=False, name=None)]
    per_post = rows.groupby(["user", "item"]).is_hit.agg(hit_count="sum", recall="mean")
    precision = per_post.hit_count.mean() / 5
    recall = per_post.recall.mean()
    return float(2 * precision * recall / max(precision + recall, 1e-12))
