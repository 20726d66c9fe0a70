"""Recent popularity, for logs such as news in which all-time favorites no longer predict events."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.events import Events
from fastcf.data.holdout import generate_latest_blocks
from fastcf.data.row_columns import Columns
from fastcf.data.times import NO_TIME
from fastcf.kernels.runtime.layout import Ints, Mask
from fastcf.linalg.top_k import find_top_k_counts
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_array, validate_codes, validate_field

# Candidate window sizes, in positive pairs.
WINDOW_SIZES = (64, 256, 1024, 4096, 16_384, 65_536)
# Each window is validated on the hits of its top items in the latest blocks of pairs.
VALIDATION_TOP_N = 10
BLOCK_COUNT = 8
BLOCK_FRACTION = 0.005
BLOCK_SIZE_RANGE = (25, 2000)
# It must beat the all-time counts by this ratio, plus this many Poisson standard deviations.
MIN_HIT_RATIO = 1.5
MIN_Z_SCORE = 3.0

TIME_SAMPLE_SIZE = 1 << 16


class RecentWindowSettings(Record, stored_as="recent_window_settings"):
    """The values that this module's tuned constants had when a model was fitted."""

    window_sizes: tuple[int, ...]
    validation_top_n: int
    block_count: int
    block_fraction: float
    block_size_range: tuple[int, int]
    min_hit_ratio: float
    min_z_score: float

    @classmethod
    def from_defaults(cls) -> Self:
        return cls(
            window_sizes=WINDOW_SIZES,
            validation_top_n=VALIDATION_TOP_N,
            block_count=BLOCK_COUNT,
            block_fraction=BLOCK_FRACTION,
            block_size_range=BLOCK_SIZE_RANGE,
            min_hit_ratio=MIN_HIT_RATIO,
            min_z_score=MIN_Z_SCORE,
        )

    def __post_init__(self) -> None:
        min_block_size, max_block_size = self.block_size_range
        sizes = (min(self.window_sizes), self.validation_top_n, min_block_size, max_block_size)
        validate_field(min(sizes) >= 1, "each size of the recent window", "at least 1", sizes)

    @property
    def max_pair_count(self) -> int:
        """The number of latest pairs that the largest window and the validation blocks span."""
        return self.window_sizes[-1] + self.block_count * self.block_size_range[1]


class TimedPairs(Record, stored_as="timed_pairs"):
    """Positive (user, item) pairs. Each array has the shape (pair_count,)."""

    users: Ints
    items: Ints
    times: Ints

    @classmethod
    def from_partitions(cls, partitions: Sequence["TimedPairs"]) -> Self:
        """Return the pairs of all `partitions`, of which there is at least one."""
        users = np.concatenate([pairs.users for pairs in partitions])
        items = np.concatenate([pairs.items for pairs in partitions])
        times = np.concatenate([pairs.times for pairs in partitions])
        return cls(users, items, times)

    def take_pairs(self, indices: Ints | Mask) -> Self:
        return type(self)(self.users[indices], self.items[indices], self.times[indices])

    def select_latest(self, count: int) -> Self:
        """Return the `count` latest pairs and those tied with them, sorted by time."""
        order = self.times.argsort(kind="stable")
        sorted_times = self.times[order]
        first_index = sorted_times.searchsorted(sorted_times[-count]) if count < len(order) else 0
        return self.take_pairs(order[first_index:])


class RecentWindow(Record, stored_as="recent_window"):
    """The latest positive pairs, whose counts rank the items."""

    size: int
    pairs: TimedPairs

    def count_items(self, item_count: int) -> Ints:
        """Return the (item_count,) number of users of each item."""
        return np.bincount(self.pairs.items, minlength=item_count)

    def add_events(self, events: Columns, threshold: float, now: int) -> Self:
        """Return the window after more `events`. Those that are untimed or after `now` do not count."""
        if "time" not in events:
            return self
        mask = (events["time"] > NO_TIME) & (events["time"] <= now)
        if "rating" in events:
            mask &= ~(events["rating"] <= threshold)
        if "weight" in events:
            mask &= events["weight"] > 0
        new_pairs = TimedPairs(events["user"], events["item"], events["time"]).take_pairs(mask)
        pairs = TimedPairs.from_partitions([self.pairs, new_pairs])
        keys = pairs.users.astype(np.int64) << 32 | pairs.items
        order = np.lexsort((pairs.times, keys))
        last_indices = order[np.diff(keys[order], append=-1) != 0]
        return replace(self, pairs=pairs.take_pairs(last_indices).select_latest(self.size))

    def remove_users(self, users: Ints) -> Self:
        """Return the window without the pairs of the (removed_count,) codes `users`."""
        return replace(self, pairs=self.pairs.take_pairs(~np.isin(self.pairs.users, users)))

    def validate_arrays(self, user_count: int, item_count: int) -> None:
        """Raise `ValueError` unless the arrays have valid shapes, dtypes and codes."""
        validate_field(self.size > 0, "the window size", "positive", self.size)
        validate_array("times", self.pairs.times, (None,), np.int64)
        validate_codes("users", self.pairs.users, self.pairs.times.shape, user_count)
        validate_codes("items", self.pairs.items, self.pairs.times.shape, item_count)


def extract_latest_pairs(
    data: Dataset, threshold: float, settings: RecentWindowSettings | None = None
) -> TimedPairs | None:
    """Return the latest pairs rated above `threshold` or unrated, as many as a window's fit needs.

    The result is None if `data` has no clock times, or comes from a random split. `settings`
    default to this module's constants.
    """
    settings = settings or RecentWindowSettings.from_defaults()
    split = data.contents.split_settings
    if data.clock.now == NO_TIME or data.contents.has_synthetic_times:
        return None
    if (split and not split.is_by_time) or _has_ordinal_times(data.events):
        return None
    events = data.events.deduplicate_pairs()
    assert events.time is not None
    mask = data.events.compute_positive_mask(threshold) & (events.time <= data.clock.now)
    # A sample gives the cutoff time, so that only the latest pairs are sorted.
    stride = len(events) // TIME_SAMPLE_SIZE + 1
    time_sample = np.sort(events.time[::stride][mask[::stride]])
    sample_count = 2 * settings.max_pair_count // stride
    min_time = time_sample[-sample_count - 1] if sample_count < len(time_sample) else NO_TIME
    indices = np.flatnonzero(mask & (events.time >= max(min_time, NO_TIME + 1))).astype(np.int32)
    users = (events.indptr.searchsorted(indices, "right") - 1).astype(np.int32)
    return TimedPairs(users, events.item[indices], events.time[indices])


def fit_recent_window(
    pairs: TimedPairs, positive_counts: Ints, settings: RecentWindowSettings | None = None
) -> RecentWindow | None:
    """Return the window that best predicts the latest pairs, or None if all-time counts do as well.

    Args:
        pairs: from `extract_latest_pairs`, of one data set or of all its shards.
        positive_counts: (item_count,) the all-time number of users of each item.
        settings: by default, this module's constants.
    """
    settings = settings or RecentWindowSettings.from_defaults()
    pairs = pairs.select_latest(settings.max_pair_count)
    all_time_hits, *window_hits = _count_validation_hits(pairs, positive_counts, settings)
    best_hits = max(window_hits)
    margin = settings.min_z_score * np.sqrt(best_hits + all_time_hits)
    if best_hits <= settings.min_hit_ratio * all_time_hits + margin:
        return None
    window_size = settings.window_sizes[window_hits.index(best_hits)]
    return RecentWindow(window_size, pairs.select_latest(window_size))


def _has_ordinal_times(events: Events) -> bool:
    """Return whether the times are positions in each user's history, and so do not compare.

    Then most users start at the earliest time, and end in the first half of the range.
    """
    assert events.time is not None
    offsets = events.indptr[:-1][np.diff(events.indptr) > 0]
    first_times = np.minimum.reduceat(events.time, offsets)
    last_times = np.maximum.reduceat(events.time, offsets)
    start_time = int(first_times.min())
    if start_time == NO_TIME or np.mean(first_times == start_time) <= 0.5:
        return False
    return bool(np.median(last_times) < (start_time + events.latest_time) / 2)


def _count_validation_hits(
    pairs: TimedPairs, positive_counts: Ints, settings: RecentWindowSettings
) -> list[int]:
    """Return the hits of the all-time counts and then of each window, fitted before each block."""
    item_count = len(positive_counts)
    top_n = settings.validation_top_n
    unclipped_block_size = settings.block_fraction * positive_counts.sum()
    block_size = int(np.clip(unclipped_block_size, *settings.block_size_range))
    hits = np.zeros(1 + len(settings.window_sizes), np.int64)
    earlier_counts = positive_counts.copy()
    for block in generate_latest_blocks(pairs.times, block_size, settings.block_count):
        block_counts = np.bincount(pairs.items[block], minlength=item_count)
        earlier_counts -= block_counts
        hits[0] += block_counts[find_top_k_counts(earlier_counts, top_n)].sum()
        for index, window_size in enumerate(settings.window_sizes, 1):
            first_index = pairs.times.searchsorted(pairs.times[max(0, block.start - window_size)])
            window_items = pairs.items[first_index : block.start]
            items, window_counts = np.unique(window_items, return_counts=True)
            top_items = items[find_top_k_counts(window_counts, top_n)]
            hits[index] += block_counts[top_items].sum()
    return hits.tolist()
