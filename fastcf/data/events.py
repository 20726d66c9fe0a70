"""Ratings and interactions, as aligned columns of codes that are sorted by user and item."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastcf.data.row_columns import FILL_VALUES, Columns, compute_pair_keys, compute_run_indptr
from fastcf.data.times import NO_TIME
from fastcf.kernels.arrays.columns import (
    create_full_array,
    filter_values,
    insert_values,
    is_all_finite,
    take_values,
)
from fastcf.kernels.arrays.sparse import (
    expand_indptr,
    filter_csr_arrays,
    locate_entries,
    mark_last_duplicates,
    sort_entries,
    sum_segments,
)
from fastcf.kernels.arrays.time_order import sort_segments_by_time
from fastcf.kernels.runtime.layout import Array, Floats, Ints, Mask
from fastcf.linalg.csr import (
    binarize_matrix,
    build_csr_array,
    filter_entries,
    get_row_entry_indices,
)
from fastcf.utils.caching import cached_property
from fastcf.utils.records import Record
from fastcf.utils.validation import (
    validate_array,
    validate_codes,
    validate_field,
    validate_indptr,
)

# An untimed table of up to this many rows keeps `position`, from which `fold_in` derives times.
MAX_ORDERED_ROW_COUNT = 250_000


class Events(Record, stored_as="events"):
    """Events sorted by user and item. A pair may repeat, and then its last rating applies.

    Each optional column is None, or has the shape (event_count,).
    """

    indptr: Ints  # (user_count + 1,) offsets of each user's events
    item: Ints  # (event_count,)
    item_count: int
    rating: Floats | None = None  # NaN for an unrated event
    weight: Floats | None = None
    time: Ints | None = None  # nanoseconds since 1970, or NO_TIME
    position: Ints | None = None  # the input row index, which orders events with equal times
    is_post: Mask | None = None  # the event represents a tagged pair that has no other event
    has_repeats: bool = False  # False guarantees that no pair occurs twice
    is_time_inferred: Mask | None = None  # `fold_in` assigned the current time to the event

    @classmethod
    def from_rows(
        cls,
        user: Ints,
        item: Ints,
        shape: tuple[int, int],
        rating: Floats | None = None,
        weight: Floats | None = None,
        time: Ints | None = None,
        overwrite_input: bool = False,
    ) -> Self:
        """Sort rows that are in any order. The events of one pair are ordered by time.

        Args:
            user, item: (row_count,) int32 codes.
            shape: (user_count, item_count).
            rating, weight, time: (row_count,) each, or None.
            overwrite_input: whether the result may reuse the memory of `user` and `item`.
        """
        keeps_positions = time is not None or len(user) <= MAX_ORDERED_ROW_COUNT
        if not keeps_positions and weight is None:
            # The sort moves one value column, so no row indices are needed to gather the ratings.
            values = item if rating is None else rating
            entries, has_repeats = sort_entries(user, item, values, shape, overwrite_input)
            indptr, sorted_items, sorted_values = entries
            sorted_ratings = None if rating is None else sorted_values
            return cls(indptr, sorted_items, shape[1], sorted_ratings, has_repeats=has_repeats)

        row_indices = np.arange(len(user), dtype=np.int32)
        (indptr, sorted_items, row_indices), has_repeats = sort_entries(
            user, item, row_indices, shape
        )
        sorted_times = None
        if time is not None:
            sorted_times = take_values(time, row_indices)
            if has_repeats and (time[1:] < time[:-1]).any():
                pair_indptr = _compute_pair_indptr(indptr, sorted_items)
                sort_segments_by_time(pair_indptr, sorted_times, row_indices)
        return cls(
            indptr,
            sorted_items,
            shape[1],
            rating=None if rating is None else take_values(rating, row_indices),
            weight=None if weight is None else take_values(weight, row_indices),
            time=sorted_times,
            position=row_indices if keeps_positions else None,
            has_repeats=has_repeats,
        )

    @classmethod
    def from_columns(cls, columns: Columns, shape: tuple[int, int]) -> Self:
        """Sort `columns` whose rows are mostly sorted. Posts are dropped as in `merge_events`."""
        pair_keys = compute_pair_keys(columns)
        order = pair_keys.argsort(kind="stable").astype(np.int32)
        pair_keys = pair_keys.take(order)
        is_repeat = pair_keys[1:] == pair_keys[:-1]
        has_repeats = bool(is_repeat.any())
        if has_repeats:
            is_first = np.append(True, ~is_repeat)
            pair_indptr = compute_run_indptr(is_first)
            if "time" in columns:
                sort_segments_by_time(pair_indptr, columns["time"].take(order), order)
            if "is_post" in columns:
                is_post = columns["is_post"].take(order)
                has_only_posts = np.logical_and.reduceat(is_post, pair_indptr[:-1])
                keep_mask = ~is_post | (is_first & has_only_posts.repeat(np.diff(pair_indptr)))
                order = order[keep_mask]
                pair_keys = pair_keys[keep_mask]
        user_keys = np.arange(shape[0] + 1, dtype=np.int64) << 32
        indptr = pair_keys.searchsorted(user_keys).astype(np.int32)
        optional_columns: dict[str, Any] = {
            name: columns[name].take(order) for name in FILL_VALUES if name in columns
        }
        items = columns["item"].take(order)
        return cls(indptr, items, shape[1], has_repeats=has_repeats, **optional_columns)

    @classmethod
    def create_empty(cls, shape: tuple[int, int]) -> Self:
        return cls(np.zeros(shape[0] + 1, np.int32), np.empty(0, np.int32), shape[1])

    def __len__(self) -> int:
        return len(self.item)

    @property
    def shape(self) -> tuple[int, int]:
        """(user_count, item_count)."""
        return len(self.indptr) - 1, self.item_count

    @property
    def user(self) -> Ints:
        """(event_count,) the user code of each event."""
        return expand_indptr(self.indptr)

    @cached_property
    def latest_time(self) -> int:
        """The maximum of `time`, or NO_TIME."""
        return NO_TIME if self.time is None else int(self.time.max(initial=NO_TIME))

    @cached_property
    def next_position(self) -> int:
        """A `position` that follows those of all the events."""
        return 1 if self.position is None else int(self.position.max(initial=0)) + 1

    def to_columns(self, users: Ints | None = None) -> Columns:
        """Return the columns by name; with `users`, those of `select_users(users)`."""
        events = self if users is None else self.select_users(users)
        return {"user": events.user, "item": events.item, **events._get_optional_columns()}

    def select_rows(self, keep_mask: Mask) -> Self:
        """Return the events for which the (event_count,) `keep_mask` is True."""
        if keep_mask.all():
            return self
        values = self.item.view(np.float32) if self.rating is None else self.rating
        indptr, items, values = filter_csr_arrays((self.indptr, self.item, values), keep_mask)
        columns: dict[str, Any] = {
            name: values if name == "rating" else filter_values(column, keep_mask)
            for name, column in self._get_optional_columns().items()
        }
        return replace(self, indptr=indptr, item=items, **columns)

    def select_users(self, users: Ints) -> Self:
        """Return the events of the codes `users`, where `users[i]` becomes user i."""
        indptr, indices = get_row_entry_indices(self.indptr, users)
        columns = {name: column[indices] for name, column in self._get_optional_columns().items()}
        return replace(self, indptr=indptr, item=self.item[indices], **columns)

    def merge_events(self, new_events: "Events") -> Self:
        """Insert `new_events`, of the same shape, after the existing events of their pairs.

        A post is dropped if its pair has any other event. Unlike `from_columns`, this does not
        sort, so it is suitable for complete data sets.
        """
        new_events = new_events._drop_posts_in(self)
        if not len(new_events):
            return self
        return self._drop_posts_in(new_events)._insert_events(new_events)

    def remove_ratings(self, pair_mask: Mask) -> Self:
        """Return the events with NaN as the rating of the pairs in the (pair_count,) mask."""
        if self.rating is None:
            return self
        event_mask = self.expand_to_events(pair_mask)
        return replace(self, rating=np.where(event_mask, FILL_VALUES["rating"], self.rating))

    def expand_to_events(self, pair_values: Array) -> Array:
        """Repeat (pair_count,) values, which follow the entries of `pairs`, for each event."""
        if not self.has_repeats:
            return pair_values
        return np.repeat(pair_values, np.diff(self._pair_indptr))

    def sum_per_pair(self, event_values: Floats) -> Floats:
        """Return the (pair_count,) sums of (event_count,) values."""
        if not self.has_repeats or not len(self):
            return event_values
        return sum_segments(self._pair_indptr, event_values)

    def deduplicate_pairs(self) -> Self:
        """Return each pair's last rated event, or else its last one, with the summed weight."""
        return self._deduplicated_events if self.has_repeats else self

    def select_first_events(self) -> Self:
        """Return the first event of each pair."""
        is_first = np.roll(mark_last_duplicates(self.indptr, self.item), 1)
        return replace(self.select_rows(is_first), has_repeats=False)

    @cached_property
    def pairs(self) -> sparse.csr_array:
        """Users x items: each seen pair's rating, or NaN. Without repeats, it shares memory."""
        events = self.deduplicate_pairs()
        ratings = events.rating
        if ratings is None:
            ratings = create_full_array(len(events), FILL_VALUES["rating"])
        return build_csr_array((events.indptr, events.item, ratings), self.shape)

    @cached_property
    def ratings(self) -> sparse.csr_array:
        """Users x items: each rated pair's rating. A stored zero is a rating."""
        pairs = self.pairs
        return pairs if is_all_finite(pairs.data) else filter_entries(pairs, ~np.isnan(pairs.data))

    @cached_property
    def weights(self) -> sparse.csr_array:
        """Users x items: the sum of each pair's weights, or else its number of events.

        A rating that a later one replaces is a correction, and is not counted as an event.
        """
        events = self.deduplicate_pairs()
        if events.weight is not None:
            weights = events.weight
        elif not self.has_repeats:
            weights = np.ones(len(self), np.float32)
        elif self.rating is None:
            weights = np.diff(self._pair_indptr).astype(np.float32)
        else:
            event_weights = np.isnan(self.rating).astype(np.float32)
            event_weights[self._representative_indices] = 1
            weights = self.sum_per_pair(event_weights)
        return build_csr_array((events.indptr, events.item, weights), self.shape)

    @property
    def informative_mask(self) -> Mask:
        """(pair_count,) whether each pair is rated or has a weight above 0, and is not only seen."""
        if self.weight is None:
            return np.ones(len(self.deduplicate_pairs()), bool)
        return (self.weights.data > 0) | ~np.isnan(self.pairs.data)

    def compute_positive_mask(self, threshold: float) -> Mask:
        """Mark the pairs that are unrated or rated above `threshold`, and have a weight above 0."""
        if self.rating is None:
            mask = np.ones(len(self.deduplicate_pairs()), bool)
        else:
            mask = ~(self.pairs.data <= threshold)  # True for NaN
        return mask if self.weight is None else mask & (self.weights.data > 0)

    def build_positive_matrix(self, threshold: float) -> sparse.csr_array:
        """Return a users x items matrix with 1 for each positive pair."""
        return binarize_matrix(filter_entries(self.pairs, self.compute_positive_mask(threshold)))

    def validate_fields(self, shape: tuple[int, int]) -> None:
        """Raise `ValueError` unless these are sorted events of `shape` (user_count, item_count)."""
        user_count, item_count = shape
        validate_field(
            self.item_count == item_count, "events.item_count", str(item_count), self.item_count
        )
        validate_array("events.indptr", self.indptr, (None,), np.int32)
        validate_codes("events.item", self.item, (None,), item_count)
        validate_indptr("events", self.indptr, user_count, len(self))
        for name, column in self._get_optional_columns().items():
            validate_array(f"events.{name}", column, (len(self),), type(FILL_VALUES[name]))
        matrix = build_csr_array((self.indptr, self.item, self.item), shape)
        is_sorted = matrix.has_sorted_indices if self.has_repeats else matrix.has_canonical_format
        expected = "sorted within each user, and distinct unless has_repeats"
        validate_field(is_sorted, "events.item", expected, self.item)

    def _get_optional_columns(self) -> dict[str, Any]:
        return {name: column for name in FILL_VALUES if (column := getattr(self, name)) is not None}

    def _drop_posts_in(self, other: "Events") -> Self:
        """Return the events without the posts whose pairs occur in `other`."""
        if self.is_post is None:
            return self
        posts = np.flatnonzero(self.is_post)
        _, is_shared = locate_entries(other.indptr, other.item, self.user[posts], self.item[posts])
        keep_mask = np.ones(len(self), bool)
        keep_mask[posts] = ~is_shared
        return self.select_rows(keep_mask)

    def _insert_events(self, new_events: "Events") -> Self:
        new_users = new_events.user
        indices, _ = locate_entries(self.indptr, self.item, new_users, new_events.item + 1)
        has_predecessor = indices > self.indptr[new_users]
        preceding_items = self.item[indices[has_predecessor] - 1]
        shares_pairs = bool((preceding_items == new_events.item[has_predecessor]).any())

        old_columns = self._get_optional_columns()
        new_columns = new_events._get_optional_columns()
        if self.position is not None and new_events.position is not None:
            new_columns["position"] = new_events.position + self.position.max(initial=-1) + 1
        columns: dict[str, Any] = {}
        for name, fill_value in FILL_VALUES.items():
            if name in old_columns or name in new_columns:
                old_values = old_columns.get(name, np.broadcast_to(fill_value, len(self)))
                new_values = new_columns.get(name, fill_value)
                columns[name] = insert_values(old_values, indices, new_values)
        return replace(
            self,
            indptr=self.indptr + new_events.indptr,
            item=insert_values(self.item, indices, new_events.item),
            has_repeats=self.has_repeats or new_events.has_repeats or shares_pairs,
            **columns,
        )

    @cached_property
    def _pair_indptr(self) -> Ints:
        return _compute_pair_indptr(self.indptr, self.item)

    @cached_property
    def _representative_indices(self) -> Ints:
        """(pair_count,) the index of each pair's last rated event, or else of its last event."""
        last_indices = self._pair_indptr[1:] - 1
        if self.rating is None:
            return last_indices
        is_unrated = np.isnan(self.rating)
        if not is_unrated.any():
            return last_indices
        rated_indices = np.where(is_unrated, -1, np.arange(len(self), dtype=np.int32))
        last_rated_indices = np.maximum.accumulate(rated_indices)[last_indices]
        has_rating = last_rated_indices >= self._pair_indptr[:-1]
        return np.where(has_rating, last_rated_indices, last_indices)

    @cached_property
    def _deduplicated_events(self) -> Self:
        indices = self._representative_indices
        columns: dict[str, Any] = {
            name: self.sum_per_pair(column) if name == "weight" else take_values(column, indices)
            for name, column in self._get_optional_columns().items()
        }
        indptr = self._pair_indptr.searchsorted(self.indptr).astype(np.int32)
        items = take_values(self.item, indices)
        return replace(self, indptr=indptr, item=items, has_repeats=False, **columns)


def _compute_pair_indptr(indptr: Ints, items: Ints) -> Ints:
    """Return the (pair_count + 1,) offsets of each pair's events."""
    is_boundary = np.append(True, mark_last_duplicates(indptr, items))
    return filter_values(np.arange(len(is_boundary), dtype=np.int32), is_boundary)
