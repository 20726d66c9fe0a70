"""The real data sets as the suites use them. A short run gets a small subset of each."""

import functools
import os

import numpy as np
import pytest

import fastcf
from benchmarks import datasets
from benchmarks.datasets import Table, select_rows


def load_movielens(name: str, train_fraction: float, is_short: bool) -> tuple[Table, Table, Table]:
    """Return the training and test ratings and the (movie, tag) rows of "small" or "1m"."""
    if name == "small":
        train, test, item_tags = datasets.load_movielens_small(train_fraction)
    elif path := os.environ.get("FASTCF_ML1M"):
        train, test, item_tags = datasets.load_movielens_1m(path, train_fraction)
    else:
        pytest.skip("set FASTCF_ML1M to the path of moviedata.mat")
    if is_short:
        train = select_rows(train, train[0] < 20)
        test = select_rows(test, test[0] < 20)
        item_tags = select_rows(item_tags, slice(1000))
    return train, test, item_tags


@functools.cache
def _load_folksonomy_tables(
    name: str, train_fraction: float, seed: int, is_short: bool
) -> tuple[Table, Table]:
    train, test = datasets.load_folksonomy_split(name, train_fraction, seed)
    if is_short:  # the most popular items, so that even this subset has hits
        items = np.argsort(-np.bincount(train[1]))[:60]
        train = select_rows(train, np.isin(train[1], items))
        test = select_rows(test, np.isin(test[1], items))
    return train, test


@functools.cache
def load_folksonomy(
    name: str, train_fraction: float, seed: int, is_short: bool, control: str | None = None
) -> tuple[fastcf.Dataset, fastcf.Dataset]:
    """Return the training and the test data. `control` is None, "no tags" or "shuffled tags"."""
    train, test = _load_folksonomy_tables(name, train_fraction, seed, is_short)
    if control == "no tags":
        train_data = fastcf.Dataset(interactions=train[:2])
    elif control == "shuffled tags":
        train_data = fastcf.Dataset(tags=datasets.shuffle_tags(train))
    else:
        train_data = fastcf.Dataset(tags=train)
    return train_data, fastcf.Dataset(interactions=test)
