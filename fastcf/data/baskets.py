"""Baskets: the events of one user that share a timestamp. The order of their rows has no meaning."""

from typing import NamedTuple, Self

import numpy as np

from fastcf.data.events import Events
from fastcf.kernels.arrays.time_order import sort_segments_by_time
from fastcf.kernels.runtime.layout import Ints, Mask

# Validation by time needs this fraction of the users with several events, or this many users, to
# have several baskets.
MIN_SEQUENCE_FRACTION = 0.1
MIN_SEQUENCE_COUNT = 1000


class Baskets(NamedTuple):
    """Events sorted by user and time. A user's untimed events are their first basket."""

    user_indptr: Ints  # (user_count + 1,) offsets of each user's baskets
    event_indptr: Ints  # (basket_count + 1,) offsets of each basket's events in `order`
    order: Ints  # (event_count,) event indices
    times: Ints  # (event_count,) in that order

    @classmethod
    def from_events(
        cls, events: Events, tie_keys: Ints | None = None, singleton_mask: Mask | None = None
    ) -> Self:
        """Group timed `events`.

        Args:
            events: their `time` must not be None.
            tie_keys: (event_count,) negative int32 sort keys within a basket; by default, its
                events are sorted by item code.
            singleton_mask: (event_count,) the events that are baskets of their own. They follow
                the others of their timestamp, in the order of `events.position`.
        """
        assert events.time is not None
        if singleton_mask is not None:
            assert events.position is not None
            basket_keys = -1 if tie_keys is None else tie_keys
            tie_keys = np.where(singleton_mask, events.position, basket_keys)
        # The tie key is in the high 32 bits, and the event index in the low 32 bits.
        keys = np.arange(len(events), dtype=np.int64)
        if tie_keys is not None:
            keys += tie_keys.astype(np.int64) << 32
        times = events.time.copy()
        sort_segments_by_time(events.indptr, times, keys)
        order = keys.astype(np.int32)
        is_boundary = np.empty(len(events) + 1, bool)
        np.not_equal(times[1:], times[:-1], out=is_boundary[1:-1])
        is_boundary[events.indptr] = True
        if singleton_mask is not None:
            is_boundary[:-1] |= singleton_mask[order]
        event_indptr = is_boundary.nonzero()[0].astype(np.int32)
        user_indptr = event_indptr.searchsorted(events.indptr).astype(np.int32)
        return cls(user_indptr, event_indptr, order, times)

    @property
    def sizes(self) -> Ints:
        """(basket_count,) the number of events in each basket."""
        return self.event_indptr[1:] - self.event_indptr[:-1]

    @property
    def has_ties(self) -> bool:
        """Whether any basket has several events."""
        return len(self.event_indptr) <= len(self.order)


def compute_sequence_mask(events: Events) -> Mask:
    """Return the (user_count,) mask of the users who have several baskets in timed `events`."""
    assert events.time is not None
    mask = np.diff(events.indptr) > 0
    offsets = events.indptr[:-1][mask]
    first_times = np.minimum.reduceat(events.time, offsets)
    last_times = np.maximum.reduceat(events.time, offsets)
    mask[mask] = first_times < last_times
    return mask


def has_basket_sequences(events: Events) -> bool:
    """Return whether enough users have several baskets to hold out later ones."""
    if events.time is None:
        return False
    sequence_count = np.count_nonzero(compute_sequence_mask(events))
    required_count = MIN_SEQUENCE_FRACTION * np.count_nonzero(np.diff(events.indptr) > 1)
    return bool(sequence_count > 0 and sequence_count >= min(required_count, MIN_SEQUENCE_COUNT))
