"""Per-item sums of event times: as quantiles of all times, and as positions in user histories."""

import numpy as np

from fastcf.kernels.runtime.jit import jit_helper, jit_serial
from fastcf.kernels.runtime.layout import Floats, Ints

# The columns of the sums.
EVENT_COUNT, POSITION, LAST_COUNT, QUANTILE, RECENCY = range(5)
COLUMN_COUNT = 5


@jit_helper
def _count_earlier(sorted_times: Ints, time: int) -> int:
    """Count the non-empty `sorted_times` that are below `time`, by branch-free binary search."""
    offset = 0
    length = len(sorted_times)
    while length > 1:
        half = length >> 1
        offset += half * (sorted_times[np.uint64(offset + half - 1)] < time)
        length -= half
    return offset + (sorted_times[np.uint64(offset)] < time)


@jit_serial
def add_time_sums(
    sums: Floats,
    user_indptr: Ints,
    event_indptr: Ints,
    items: Ints,
    times: Ints,
    time_sample: Ints,
    quantiles: Floats,
    recencies: Floats,
) -> None:
    """Add each event to its item's sums. The events of a basket share their mean position.

    Args:
        sums: (item_count, COLUMN_COUNT) float64, updated.
        user_indptr: (user_count + 1,) int offsets of each user's baskets.
        event_indptr: (basket_count + 1,) int offsets of each basket's events.
        items, times: (event_count,) int, sorted by user and time.
        time_sample: (sample_size,) int64 sorted times.
        quantiles, recencies: (sample_size + 1,) float, by the count of earlier sampled times.
    """
    for user in range(len(user_indptr) - 1):
        user_start = event_indptr[user_indptr[user]]
        user_stop = event_indptr[user_indptr[user + 1]]
        for basket in range(user_indptr[user], user_indptr[user + 1]):
            start = event_indptr[basket]
            stop = event_indptr[basket + 1]
            position = (0.5 * start + 0.5 * stop - user_start) / (user_stop - user_start)
            is_last_basket = stop == user_stop
            last_fraction = is_last_basket / (stop - start)
            rank = _count_earlier(time_sample, times[start])
            for event in range(start, stop):
                item = np.uint64(items[event])
                sums[item, EVENT_COUNT] += 1
                sums[item, POSITION] += position
                sums[item, LAST_COUNT] += last_fraction
                sums[item, QUANTILE] += quantiles[rank]
                sums[item, RECENCY] += recencies[rank]
