"""Selects the validation rows that models hold out of their training data.

A holdout follows the split that produced the training data. If that was by time, it takes the
latest rows and never divides a basket; otherwise it takes random rows.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastcf.data.baskets import compute_sequence_mask, has_basket_sequences
from fastcf.data.dataset import Dataset
from fastcf.data.events import Events
from fastcf.data.splits import (
    EventSplit,
    SplitSettings,
    select_train_rows,
    split_between_baskets,
    split_events,
)
from fastcf.kernels.runtime.layout import Array, Ints, Mask
from fastcf.linalg.csr import get_row_entry_indices

MAX_FOLD_INDEX = 100  # keeps the random fold indices within int8


class HoldoutLimits(NamedTuple):
    """How many rows `generate_holdouts` takes."""

    fraction: float  # of each sampled user's events
    max_events_per_user: int
    max_user_count: int
    max_event_count: int  # users are sampled until their held-out events reach this total


class Holdout(NamedTuple):
    """A division of a data set into training and validation events."""

    train: Dataset
    split: EventSplit  # its `last_train_times` is None if the holdout is random
    users: Ints  # the sorted codes of the users who were sampled for validation


def is_validated_by_time(data: Dataset) -> bool:
    """Return whether `data` has basket sequences and does not come from a random split."""
    settings = data.contents.split_settings
    if settings is not None and not settings.is_by_time:
        return False
    return has_basket_sequences(data.events)


def choose_validation_settings(
    data: Dataset, train_fraction: float, per_user: bool
) -> dict[str, Any]:
    """Return the arguments of `Dataset.split` that hold out validation rows of `data`.

    Args:
        data: training data. If it has times and was never split, each user's latest baskets are
            held out.
        train_fraction: the fraction to keep, unless `data` comes from a split with `last=`.
        per_user: applies to a random split only.
    """
    if not is_validated_by_time(data):
        return {"train": train_fraction, "per_user": per_user, "by": "random"}
    arguments = {"train": train_fraction, "per_user": True, "by": "time", "unit": "basket"}
    settings = data.contents.split_settings
    if settings is None:
        return arguments
    if settings.last_count:
        return arguments | {"last": settings.last_count}
    return arguments | {"per_user": settings.is_per_user}


def generate_validation_splits(
    data: Dataset, train_fraction: float, seed: int
) -> Iterator[tuple[Dataset, Dataset]]:
    """Yield an endless sequence of (train, validation) splits of `data`.

    Random splits are independent. A split by time divides the previous one's training data.
    """
    arguments = choose_validation_settings(data, train_fraction, per_user=True)
    for split_seed in itertools.count(seed):
        train, validation = data.split(**arguments, seed=split_seed)
        yield train, validation
        if arguments["by"] == "time":
            data = train


def hold_out_ratings(data: Dataset, fraction: float, seed: int) -> tuple[Dataset, Mask]:
    """Remove `fraction` of the ratings, whose pairs stay seen; by time, also the later taggings.

    Returns:
        The training data, and the (pair_count,) mask of the held-out ratings in `data.pairs`.
    """
    pairs = data.events.deduplicate_pairs()
    taggings = data.taggings
    arguments = choose_validation_settings(data, 1 - fraction, per_user=False)
    if arguments["by"] == "time":
        settings = SplitSettings(
            train_fraction=1 - fraction,
            is_per_user=arguments["per_user"],
            is_by_time=True,
            last_count=arguments.get("last", 0),
            is_by_basket=True,
        )
        split = split_events(pairs, settings, seed)
        holdout_mask = ~split.train_mask
        taggings = taggings.select_rows(split.compute_tagging_mask(taggings))
    else:
        # The first side of this split, of size `fraction`, is the holdout.
        settings = SplitSettings(fraction, is_per_user=False, is_by_time=False)
        holdout_mask = split_events(pairs, settings, seed).train_mask
    holdout_mask &= ~np.isnan(data.pairs.data)
    events = data.events.remove_ratings(holdout_mask)
    return data.replace(events=events, taggings=taggings), holdout_mask


def generate_holdouts(
    data: Dataset, limits: HoldoutLimits, allow_time: bool, seed: int
) -> Iterator[Holdout]:
    """Yield holdouts for a sample of the users who have several pairs, if there are any.

    If `allow_time` and `is_validated_by_time(data)`, there is one holdout by time. Otherwise there
    are `1 / limits.fraction` random ones, which share no pair.
    """
    rng = np.random.default_rng(seed)
    users = np.flatnonzero(np.diff(data.pairs.indptr) > 1)
    if not len(users):
        return
    arguments = choose_validation_settings(data, 1 - limits.fraction, per_user=True)
    if not allow_time or arguments["by"] == "random":
        yield from _generate_random_holdouts(data, users, limits, rng)
    elif arguments["per_user"]:
        yield _hold_out_latest_baskets(data, users, limits, rng)
    else:
        yield _hold_out_latest_period(data, limits, rng)


def sample_users(users: Ints, max_user_count: int, rng: np.random.Generator) -> Ints:
    """Return a sorted random sample of up to `max_user_count` of the codes `users`."""
    return np.sort(rng.permutation(users)[:max_user_count])


def draw_holdout_ranks(users: Ints, times: Ints | None, rng: np.random.Generator) -> Ints:
    """Return the order, from 0, in which each user's rows are held out.

    Args:
        users: (row_count,) the sorted user codes of the rows.
        times: (row_count,) to hold out the latest rows first, or None for a random order.
        rng: breaks ties.
    """
    tie_keys = rng.random(len(users))
    # ~times reverses the order like -times, but does not overflow for NO_TIME.
    order = np.lexsort((tie_keys, users) if times is None else (tie_keys, ~times, users))
    ranks = np.empty(len(users), np.int32)
    ranks[order] = np.arange(len(users)) - users.searchsorted(users)
    return ranks


def generate_latest_blocks(
    sorted_times: Ints, block_size: int, max_block_count: int
) -> Iterator[slice]:
    """Yield consecutive blocks of rows, the latest first, each of which has earlier rows.

    Args:
        sorted_times: (row_count,) in ascending order.
        block_size: the minimum row count of a block. Rows with equal times share a block.
        max_block_count: the maximum number of blocks.
    """
    stop = len(sorted_times)
    for _ in range(max_block_count):
        if stop <= block_size:
            return
        start = int(sorted_times.searchsorted(sorted_times[stop - block_size]))
        if start == 0:
            return
        yield slice(start, stop)
        stop = start


def _generate_random_holdouts(
    data: Dataset, eligible_users: Ints, limits: HoldoutLimits, rng: np.random.Generator
) -> Iterator[Holdout]:
    """Assign each pair of the sampled users to a random fold, and hold out one fold at a time."""
    pair_counts = np.diff(data.pairs.indptr)
    holdout_counts = np.minimum(limits.fraction * pair_counts, limits.max_events_per_user)
    users = _sample_users_within_limits(eligible_users, holdout_counts, limits, rng)
    _, pair_indices = get_row_entry_indices(data.pairs.indptr, users)
    fold_counts = pair_counts[users] / holdout_counts[users]
    draws = rng.random(len(pair_indices)) * fold_counts.repeat(pair_counts[users])
    pair_folds = np.full(data.n_pairs, -1, np.int8)
    pair_folds[pair_indices] = draws.clip(max=MAX_FOLD_INDEX)
    for fold in range(round(1 / limits.fraction)):
        train_mask = data.events.expand_to_events(pair_folds != fold)
        yield _build_holdout(data, EventSplit(train_mask), users)


def _hold_out_latest_baskets(
    data: Dataset, eligible_users: Ints, limits: HoldoutLimits, rng: np.random.Generator
) -> Holdout:
    """Hold out the latest baskets of a sample of `eligible_users`."""
    events = data.events
    event_counts = np.diff(events.indptr)
    target_counts = limits.fraction * event_counts
    holdout_counts = target_counts.clip(1, limits.max_events_per_user).astype(np.int64)
    sequence_users = eligible_users[compute_sequence_mask(events)[eligible_users]]
    users = _sample_users_within_limits(sequence_users, holdout_counts, limits, rng)
    train_counts = event_counts.astype(np.int64)
    train_counts[users] -= holdout_counts[users]
    train_mask, last_train_times = split_between_baskets(events, events.indptr, train_counts)
    return _build_holdout(data, EventSplit(train_mask, last_train_times), users)


def _hold_out_latest_period(
    data: Dataset, limits: HoldoutLimits, rng: np.random.Generator
) -> Holdout:
    """Hold out all events after one time, and sample the users who have such events."""
    events = data.events
    # The fraction is halved, because all the held-out events lie in the latest period.
    settings = SplitSettings(
        1 - limits.fraction / 2, is_per_user=False, is_by_time=True, is_by_basket=True
    )
    split = split_events(events, settings, seed=0)
    holdout_counts = _count_held_out_events(events, split).clip(0, limits.max_events_per_user)
    sequence_users = np.flatnonzero((holdout_counts > 0) & compute_sequence_mask(events))
    users = _sample_users_within_limits(sequence_users, holdout_counts, limits, rng)
    return _build_holdout(data, split, users)


def _count_held_out_events(events: Events, split: EventSplit) -> Ints:
    """Return each user's number of held-out events, but at most all of their events except one."""
    holdout_counts = np.diff(events.select_rows(~split.train_mask).indptr)
    return np.minimum(holdout_counts, np.diff(events.indptr) - 1)


def _sample_users_within_limits(
    users: Ints, holdout_counts: Array, limits: HoldoutLimits, rng: np.random.Generator
) -> Ints:
    """As `sample_users`, but stop at `limits.max_event_count`. `holdout_counts` is by user code."""
    shuffled_users = rng.permutation(users)[: limits.max_user_count]
    cumulative_counts = holdout_counts[shuffled_users].cumsum()
    sample_size = cumulative_counts.searchsorted(limits.max_event_count) + 1
    return np.sort(shuffled_users[:sample_size])


def _build_holdout(data: Dataset, split: EventSplit, users: Ints) -> Holdout:
    events, taggings = select_train_rows(data.events, data.taggings, split)
    return Holdout(data.replace(events=events, taggings=taggings), split, users)
