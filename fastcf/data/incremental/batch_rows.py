"""Computes the columns that a `fold_in` batch needs before it is logged: times and tag counts."""

import numpy as np
from scipy import sparse

from fastcf.data.clock import EventClock
from fastcf.data.row_columns import FILL_VALUES, Columns, compute_pair_keys, take_column_rows
from fastcf.data.times import MAX_TIME, NO_TIME, Timestamps, convert_to_fitted_unit
from fastcf.kernels.arrays.sparse import expand_indptr
from fastcf.kernels.runtime.layout import Floats, Ints, Mask, get_csr_arrays

NO_USER = -1  # the user of a tag row that has no known author


def convert_time_unit(rows: Columns, time_unit: int, fitted_timestamps: Timestamps) -> Columns:
    """Return `rows` with their numeric times, which were parsed in `time_unit`, in the fit's unit."""
    times = convert_to_fitted_unit(Timestamps(rows.get("time"), time_unit), fitted_timestamps)
    return rows if times is None else rows | {"time": times}


def assign_event_times(
    events: Columns, first_position: int, clock: EventClock
) -> tuple[Columns, EventClock]:
    """Sort `events` into input order, number them, and replace NO_TIME by the current time.

    Args:
        events: the batch's events.
        first_position: the `position` of the first of them: the number of events already logged.
        clock: the clock before the batch.

    Returns:
        The events, and the clock after them.
    """
    row_count = len(events["user"])
    if "position" in events:
        events = take_column_rows(events, events["position"].argsort(kind="stable"))
    positions = np.arange(first_position, first_position + row_count, dtype=np.int32)
    events = events | {"position": positions}
    if "time" not in events and clock.now == NO_TIME:
        return events, clock
    input_times = _get_times(events)
    clock, events["time"] = clock.assign_times(events["user"], events["item"], input_times)
    is_time_inferred = events["time"] != input_times
    if is_time_inferred.any():
        events["is_time_inferred"] = is_time_inferred | events.get("is_time_inferred", False)
    return events, clock


def infer_tagging_times(taggings: Columns, events: Columns, min_time: int) -> Ints:
    """Return the time of each tagging. An untimed one gets a time just after its pair's first event.

    The offset in nanoseconds is that event's `position` plus 1, which preserves the posts' order.

    Args:
        taggings: the batch's taggings.
        events: the batch's events, from `assign_event_times`.
        min_time: the time of the latest fitted tagging, which every inferred time follows.
    """
    times = _get_times(taggings)
    if (times != NO_TIME).all():
        return times
    event_keys = compute_pair_keys(events)
    order = event_keys.argsort(kind="stable")
    event_indices = order[event_keys.searchsorted(compute_pair_keys(taggings), sorter=order)]
    # The upper bound leaves room for any int32 position.
    event_times = _get_times(events)[event_indices].clip(min_time, MAX_TIME - 2**32)
    return np.where(times == NO_TIME, event_times + 1 + events["position"][event_indices], times)


def compute_tagging_counts(taggings: Columns, existing_taggings: Columns) -> Floats:
    """Return what each tagging adds to the tag counts: its weight, or 0 if it is a duplicate."""
    is_duplicate = _mark_duplicates(taggings, existing_taggings)
    return np.where(is_duplicate, np.float32(0), taggings.get("weight", FILL_VALUES["weight"]))


def build_anonymous_tag_rows(counts: sparse.csr_array, item_keys: Ints, tag_keys: Ints) -> Columns:
    """Return a row for each entry of the items x tags `counts`, whose codes index the two keys."""
    indptr, tags, values = get_csr_arrays(counts)
    return {
        "user": np.full(len(tags), NO_USER, np.int32),
        "item": item_keys[expand_indptr(indptr)],
        "tag": tag_keys[tags],
        "count": values,
    }


def _get_times(rows: Columns) -> Ints:
    return rows["time"] if "time" in rows else np.full(len(rows["user"]), NO_TIME)


def _mark_duplicates(taggings: Columns, existing_taggings: Columns) -> Mask:
    """Mark the `taggings` that equal one of `existing_taggings`, or an earlier one of their own."""
    keys = np.array(
        [np.append(existing_taggings[name], taggings[name]) for name in ("tag", "item", "user")]
    )
    order = np.lexsort(keys)
    is_duplicate = np.zeros(len(order), bool)
    is_duplicate[order[1:]] = (np.diff(keys[:, order]) == 0).all(axis=0)
    return is_duplicate[len(existing_taggings["user"]) :]
