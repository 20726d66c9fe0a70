"""Orders events by time within segments: selection of the earliest, and sorting."""

import numpy as np

from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import ParallelKernel, split_by_entries
from fastcf.kernels.runtime.layout import Ints, Mask

MAX_TIME = np.iinfo(np.int64).max
DIGIT_BITS = 11  # the maximum per pass of the radix selection


def select_earliest_events(
    indptr: Ints, times: Ints, positions: Ints, counts: Ints
) -> tuple[Mask, Ints]:
    """Select the `counts[segment]` earliest events of each segment.

    Args:
        indptr: (segment_count + 1,) int offsets of the segments.
        times: (event_count,) int64.
        positions: (event_count,) int tie-breakers, distinct within a segment.
        counts: (segment_count,) int, from 1 to the segment's length unless it is empty.

    Returns:
        The (event_count,) mask of the selected events, and (segment_count,) int64 cutoff times. A
        cutoff is the time of the first unselected event minus 1, or that time itself if a selected
        event has it too.
    """
    is_selected = np.empty(len(times), np.bool_)
    cutoff_times = np.empty(len(counts), np.int64)
    boundaries = split_by_entries(indptr, min(64, len(counts)))
    _select_earliest_events(
        len(boundaries) - 1,
        len(times) / 2,
        boundaries,
        indptr,
        times,
        positions,
        counts,
        is_selected,
        cutoff_times,
    )
    return is_selected, cutoff_times


@jit_helper
def _select_by_rank(values: Ints, rank: int, scratch: Ints, histogram: Ints) -> tuple[int, int]:
    """Return `sorted(values)[rank]`, and its rank among the equal values, by radix selection.

    Args:
        values: Non-empty 1-D int64. It may be a prefix of `scratch`.
        scratch: int64, at least as long as `values`.
        histogram: (2 ** DIGIT_BITS,) int32 scratch.
    """
    while True:
        low = values[0]
        high = values[0]
        for index in range(len(values)):
            low = min(low, values[index])
            high = max(high, values[index])
        if low == high:
            return low, rank
        value_range = np.uint64(high) - np.uint64(low)
        bin_count = min(len(histogram), 2 * len(values))
        shift = np.uint64(0)
        while value_range >> shift >= np.uint64(bin_count):
            shift += np.uint64(1)
        for digit in range(bin_count):
            histogram[digit] = 0
        for index in range(len(values)):
            histogram[(np.uint64(values[index]) - np.uint64(low)) >> shift] += 1
        digit = 0
        while rank >= histogram[digit]:
            rank -= histogram[digit]
            digit += 1
        count = 0
        for index in range(len(values)):
            if (np.uint64(values[index]) - np.uint64(low)) >> shift == np.uint64(digit):
                scratch[count] = values[index]
                count += 1
        values = scratch[:count]


@ParallelKernel
def _select_earliest_events(
    chunk: int,
    boundaries: Ints,
    indptr: Ints,
    all_times: Ints,
    all_positions: Ints,
    counts: Ints,
    is_selected: Mask,
    cutoff_times: Ints,
) -> None:
    """Run `select_earliest_events` on a chunk of segments. The last two arguments are outputs."""
    histogram = np.empty(1 << DIGIT_BITS, np.int32)
    # Only the pages that the longest segment uses are ever mapped.
    scratch = np.empty(indptr[boundaries[chunk + 1]] - indptr[boundaries[chunk]], np.int64)
    for segment in range(boundaries[chunk], boundaries[chunk + 1]):
        start = indptr[segment]
        stop = indptr[segment + 1]
        times = all_times[start:stop]
        positions = all_positions[start:stop]
        segment_mask = is_selected[start:stop]
        cutoff_times[segment] = MAX_TIME
        if not len(times):
            continue
        last_time, tie_rank = _select_by_rank(times, counts[segment] - 1, scratch, histogram)
        tie_count = 0
        next_time = MAX_TIME
        for event in range(len(times)):
            next_time = min(next_time, times[event] if times[event] > last_time else MAX_TIME)
            if times[event] == last_time:
                scratch[tie_count] = positions[event]
                tie_count += 1
        last_position, _ = _select_by_rank(scratch[:tie_count], tie_rank, scratch, histogram)
        for event in range(len(times)):
            is_selected_tie = (times[event] == last_time) & (positions[event] <= last_position)
            segment_mask[event] = (times[event] < last_time) | is_selected_tie
        cutoff_times[segment] = last_time if tie_rank < tie_count - 1 else next_time - 1


def sort_segments_by_time(indptr: Ints, times: Ints, rows: Ints) -> None:
    """Sort each segment of `times` and `rows` in place, by (time, row).

    Args:
        indptr: (segment_count + 1,) int offsets of the segments.
        times, rows: (event_count,) int, updated.
    """
    boundaries = split_by_entries(indptr, 64)
    work = len(times) * np.log2(1 + len(times) / len(indptr)) / 2
    _sort_segments(len(boundaries) - 1, work, boundaries, indptr, times, rows)


@ParallelKernel
def _sort_segments(chunk: int, boundaries: Ints, indptr: Ints, times: Ints, rows: Ints) -> None:
    """Run `sort_segments_by_time` on a chunk by Shellsort. Numba's sort takes seconds to compile."""
    for segment in range(boundaries[chunk], boundaries[chunk + 1]):
        start = np.int64(indptr[segment])
        stop = np.int64(indptr[segment + 1])
        gap = stop - start
        while gap > 1:
            gap = (gap * 4 // 9) | 1
            for unsorted in range(start + gap, stop):
                time = times[unsorted]
                row = rows[unsorted]
                index = unsorted
                while index - gap >= start and (times[index - gap], rows[index - gap]) > (
                    time,
                    row,
                ):
                    moved_row = rows[index - gap]
                    times[index] = times[index - gap]
                    rows[index] = moved_row
                    index -= gap
                times[index] = time
                rows[index] = row
