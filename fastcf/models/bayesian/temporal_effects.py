"""The time-dependent terms of a rating: the user's temporal bias and the item's drift.

A user's temporal bias is a sum of Ornstein-Uhlenbeck processes, with half-lives from the length of
a session to years. It is not stored. A Kalman smoother estimates it from the residuals of the
user's ratings at prediction time, so folded-in ratings take effect immediately.
"""

from typing import NamedTuple, Self

import numpy as np

from fastcf.data.events import Events
from fastcf.data.times import NO_TIME
from fastcf.kernels.arrays.columns import take_values
from fastcf.kernels.arrays.sparse import expand_indptr
from fastcf.kernels.arrays.time_order import sort_segments_by_time
from fastcf.kernels.runtime.layout import Floats, Ints
from fastcf.kernels.sampling.smoother import MAX_COMPONENTS, smooth_series
from fastcf.utils.caching import cached_property
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_array, validate_codes, validate_field, validate_floats

# The gap after an entry without a timestamp. It is long enough to remove all correlation.
MISSING_TIME_GAP = 1e30


def get_rating_timestamps(events: Events) -> Ints:
    """Return the timestamp or NO_TIME of each entry of `events.ratings`, shape (rating_count,)."""
    if events.time is None:
        return np.full(events.ratings.nnz, NO_TIME)
    pair_timestamps = events.deduplicate_pairs().time
    assert pair_timestamps is not None
    if len(pair_timestamps) == events.ratings.nnz:
        return pair_timestamps
    return pair_timestamps[~np.isnan(events.pairs.data)]


class Timeline(NamedTuple):
    """The chronological order of each user's entries."""

    indptr: Ints  # (user_count + 1,)
    order: Ints  # (entry_count,) the original index of each sorted entry
    gaps: (
        Floats  # (entry_count,) nanoseconds since the previous entry; undefined for a user's first
    )

    @classmethod
    def from_timestamps(cls, indptr: Ints, timestamps: Ints) -> Self:
        """Sort the (entry_count,) `timestamps` within each segment of `indptr`."""
        sorted_timestamps = timestamps.copy()
        order = np.arange(len(timestamps), dtype=np.int32)
        sort_segments_by_time(indptr, sorted_timestamps, order)
        gaps = np.zeros(len(timestamps), np.float32)
        gaps[1:] = np.diff(sorted_timestamps).view(np.uint64)  # a difference can overflow int64
        gaps[1:][sorted_timestamps[:-1] == NO_TIME] = MISSING_TIME_GAP
        return cls(indptr, order, gaps)


class TemporalEffects(Record, stored_as="temporal_effects"):
    """The parameters of the users' temporal biases, and the items' drift in target units.

    In the methods, `users`, `items`, `timestamps` and the result have shape (pair_count,).
    """

    half_lives: Floats  # (MAX_COMPONENTS,) of the users' processes, in nanoseconds
    variances: Floats  # (MAX_COMPONENTS,) of those processes, relative to the user's noise variance
    period_starts: Ints  # (period_count - 1,) the start timestamp of each period except the first
    drifting_items: Ints  # the sorted codes of the items with enough ratings for a drift
    item_drift: Floats  # (len(drifting_items) + 1, period_count); the last row is 0

    @cached_property
    def _drift_rows(self) -> Ints:
        """The row of `item_drift` for each item code. The last element is for all higher codes."""
        zero_row = len(self.drifting_items)
        rows = np.full(self.drifting_items.max(initial=-1) + 2, zero_row, np.int32)
        rows[self.drifting_items] = np.arange(len(self.drifting_items))
        return rows

    def get_cell_indices(self, items: Ints, timestamps: Ints) -> Ints:
        """Return flat indices into `item_drift`. Item -1 and NO_TIME select the row of zeros."""
        drift_rows = self._drift_rows
        item_rows = drift_rows[items.clip(-1, len(drift_rows) - 1)]
        rows = np.where(timestamps == NO_TIME, drift_rows[-1], item_rows)
        periods = self.period_starts.searchsorted(timestamps, "right").astype(np.int32)
        return rows * np.int32(self.item_drift.shape[1]) + periods

    def get_item_drift(self, items: Ints, timestamps: Ints) -> Floats:
        """Return the drift of each of the (pair_count,) `items` at its timestamp."""
        return take_values(self.item_drift.ravel(), self.get_cell_indices(items, timestamps))

    def estimate_user_biases(
        self, history: Events, residuals: Floats, users: Ints, timestamps: Ints
    ) -> Floats:
        """Return the smoothed temporal bias of each of `users` at its timestamp.

        Args:
            history: the users' events.
            residuals: of `history.ratings`, shape (rating_count,).
            users: sorted row indices into `history`.
            timestamps: the times of the queries.
        """
        rating_indptr = history.ratings.indptr
        query_counts = np.bincount(users, minlength=len(rating_indptr) - 1)
        query_indptr = np.append(0, query_counts.cumsum())

        # Merge both into one series per user: first the ratings, then the queries with weight 0.
        rating_indices = np.arange(len(residuals)) + query_indptr[expand_indptr(rating_indptr)]
        query_indices = np.arange(len(users)) + rating_indptr[users + 1]
        point_count = len(residuals) + len(users)
        point_timestamps = np.empty(point_count, np.int64)
        point_timestamps[rating_indices] = get_rating_timestamps(history)
        point_timestamps[query_indices] = timestamps
        values = np.zeros(point_count, np.float32)
        values[rating_indices] = residuals
        weights = np.zeros(point_count, np.float32)
        weights[rating_indices] = 1

        series_indptr = (rating_indptr + query_indptr).astype(np.int32)
        timeline = Timeline.from_timestamps(series_indptr, point_timestamps)
        biases = np.empty(point_count, np.float32)
        biases[timeline.order] = smooth_series(
            timeline.indptr,
            timeline.gaps,
            take_values(values, timeline.order),
            take_values(weights, timeline.order),
            self.half_lives,
            self.variances,
        )
        return biases[query_indices]

    def validate_shapes(self, item_count: int) -> None:
        """Raise ValueError unless the stored fields are valid for `item_count` items."""
        validate_floats("half_lives", self.half_lives, (MAX_COMPONENTS,))
        validate_field(self.half_lives.min() >= 1, "half_lives", ">= 1", self.half_lives)
        validate_floats("variances", self.variances, (MAX_COMPONENTS,))
        validate_field(self.variances.min() >= 0, "variances", ">= 0", self.variances)
        validate_array("period_starts", self.period_starts, (None,), np.int64)
        validate_codes("drifting_items", self.drifting_items, (None,), item_count)
        drift_shape = len(self.drifting_items) + 1, len(self.period_starts) + 1
        validate_floats("item_drift", self.item_drift, drift_shape)
