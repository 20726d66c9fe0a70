"""Users' events in time order. Nothing here depends on the row order within a basket."""

from typing import NamedTuple

import numpy as np

from fastcf.data.baskets import Baskets, has_basket_sequences
from fastcf.data.dataset import Dataset
from fastcf.data.events import Events
from fastcf.kernels.runtime.layout import Csr, Ints
from fastcf.linalg.csr import concatenate_ranges

USER_SAMPLE_SIZE = 1000
# Line positions only encode a sort by id if the item code rises in more of their steps than this.
MAX_ASCENDING_FRACTION = 0.95
# Odd multipliers for a multiplicative hash of a (user, item) pair.
HASH_MULTIPLIERS = np.uint32(0x9E3779B1), np.uint32(0x85EBCA6B), np.uint32(0xC2B2AE35)


class Sequences(NamedTuple):
    baskets: Baskets
    indptr: Ints  # (user_count + 1,) offsets of each user's events
    items: Ints  # (event_count,) sorted by user and time


def build_sequences(events: Events, shuffle_baskets: bool = False) -> Sequences:
    """Sort timed `events`. One whose time `fold_in` inferred is a basket of its own, in row order.

    Args:
        events: their `time` must not be None.
        shuffle_baskets: whether to order each basket by a hash, and not by item code. A sum over
            adjacent events is then an unbiased estimate of its mean over all orders of the baskets.
    """
    tie_keys = _hash_pairs(events) if shuffle_baskets else None
    baskets = Baskets.from_events(events, tie_keys, events.is_time_inferred)
    return Sequences(baskets, events.indptr, events.item.take(baskets.order))


def _hash_pairs(events: Events) -> Ints:
    """Return (event_count,) negative int32 hashes of the user and item codes."""
    hashes = events.user.view(np.uint32) * HASH_MULTIPLIERS[0]
    hashes += events.item.view(np.uint32)
    for multiplier in HASH_MULTIPLIERS[1:]:
        hashes *= multiplier
        hashes ^= hashes >> np.uint32(15)
    hashes |= np.uint32(1 << 31)
    return hashes.view(np.int32)


def select_latest_events(indptr: Ints, max_count: int) -> tuple[Ints, Ints]:
    """Return the row offsets and the indices of each row's last `max_count` entries."""
    stops = indptr[1:]
    return concatenate_ranges(np.maximum(indptr[:-1], stops - max_count), stops)


def compute_recency_profile(sequences: Sequences, decay: float, max_age: int) -> Csr:
    """Weight each user's items by `decay` to the power of their age, the number of later events.

    Ages from `max_age` on weigh 0. The events of a basket share their mean weight, and a basket
    other than the latest is dropped if that mean is below `decay ** max_age`.

    Returns:
        A (user_count, item_count) CSR matrix, in which an item may repeat within a row.
    """
    baskets, indptr, items = sequences
    profile_indptr, indices = select_latest_events(indptr, max_age)
    ages = (indptr[1:] - 1).repeat(profile_indptr[1:] - profile_indptr[:-1]) - indices
    weights = (decay ** np.arange(max_age)).astype(np.float32)[ages]
    if not baskets.has_ties:
        return profile_indptr, items[indices], weights
    event_baskets = baskets.event_indptr.searchsorted(indices, "right") - 1
    run_offsets = np.flatnonzero(np.diff(event_baskets, prepend=-1))
    basket_offsets = baskets.event_indptr[event_baskets[run_offsets]]
    basket_stops = baskets.event_indptr[event_baskets[run_offsets] + 1]
    basket_sizes = basket_stops - basket_offsets
    mean_weights = np.add.reduceat(weights, run_offsets) / basket_sizes.astype(np.float32)
    is_latest = np.minimum.reduceat(ages, run_offsets) == 0
    basket_sizes *= is_latest | (mean_weights >= decay**max_age)
    run_indptr, indices = concatenate_ranges(basket_offsets, basket_offsets + basket_sizes)
    profile_indptr = run_indptr[run_offsets.searchsorted(profile_indptr)]
    return profile_indptr, items[indices], mean_weights.repeat(basket_sizes)


def has_informative_times(data: Dataset) -> bool:
    """Return whether the times order the users' events.

    The line positions of `layout="lists"` do not if the lines are sorted by item id.
    """
    if not has_basket_sequences(data.events):
        return False
    if not data.contents.has_synthetic_times:
        return True
    user_count = len(data.users)
    sample = data.events.select_users(np.arange(0, user_count, user_count // USER_SAMPLE_SIZE + 1))
    code_deltas = np.diff(build_sequences(sample).items)[np.diff(sample.user) == 0]
    ascending_count = np.count_nonzero(code_deltas > 0)
    return bool(ascending_count <= MAX_ASCENDING_FRACTION * np.count_nonzero(code_deltas))
