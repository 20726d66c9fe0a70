"""The tags that users assigned to items, as aligned columns of codes."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy import sparse

from fastcf.data.events import Events
from fastcf.data.row_columns import Columns, compute_run_indptr, take_column_rows
from fastcf.data.times import NO_TIME
from fastcf.kernels.arrays.sparse import locate_entries, sort_lexicographically
from fastcf.kernels.arrays.time_order import sort_segments_by_time
from fastcf.kernels.runtime.layout import Floats, Ints, Mask
from fastcf.linalg.csr import build_count_matrix
from fastcf.utils.caching import cached_property
from fastcf.utils.records import Record, get_field_values
from fastcf.utils.validation import validate_array, validate_codes, validate_floats


class Taggings(Record, stored_as="taggings"):
    """Distinct, sorted (user, item, tag) rows. Each column has the shape (tagging_count,).

    In a `Dataset`, the (user, item) pair of every tagging also has an event.
    """

    user: Ints
    item: Ints
    tag: Ints
    time: Ints | None = None
    weight: Floats | None = None  # above 0

    @classmethod
    def from_rows(
        cls,
        user: Ints,
        item: Ints,
        tag: Ints,
        time: Ints | None = None,
        weight: Floats | None = None,
    ) -> Self:
        """Sort (row_count,) columns, and keep the earliest of repeated rows.

        Rows with a `tag` of -1, or a `weight` of 0 or less, are dropped.
        """
        is_valid = tag >= 0
        if weight is not None:
            is_valid &= weight > 0
        valid_indices = np.flatnonzero(is_valid).astype(np.int32)
        order = sort_lexicographically(valid_indices, user, item, tag)
        taggings = cls(user, item, tag, time, weight).select_rows(order)

        is_first = np.zeros(len(taggings), bool)
        is_first[:1] = True
        for column in (taggings.user, taggings.item, taggings.tag):
            is_first[1:] |= column[1:] != column[:-1]
        if is_first.all():
            return taggings
        indices = np.arange(len(taggings), dtype=np.int32)
        if taggings.time is not None:
            sort_segments_by_time(compute_run_indptr(is_first), taggings.time.copy(), indices)
        return taggings.select_rows(indices[is_first])

    @classmethod
    def from_columns(cls, columns: Columns) -> Self:
        """As `from_rows`, for columns by name. Other columns are ignored."""
        return cls.from_rows(
            columns["user"],
            columns["item"],
            columns["tag"],
            columns.get("time"),
            columns.get("weight"),
        )

    @classmethod
    def create_empty(cls) -> Self:
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int32))

    def __len__(self) -> int:
        return len(self.tag)

    @cached_property
    def latest_time(self) -> int:
        """The maximum of `time`, or NO_TIME."""
        return NO_TIME if self.time is None else int(self.time.max(initial=NO_TIME))

    def to_columns(self) -> Columns:
        """Return the columns that are not None, by name."""
        columns = get_field_values(self)
        return {name: column for name, column in columns.items() if column is not None}

    def select_rows(self, rows: Mask | Ints) -> Self:
        """Return the taggings that `rows`, a mask or an array of indices, selects."""
        indices = rows.nonzero()[0] if rows.dtype == bool else rows
        return replace(self, **take_column_rows(self.to_columns(), indices))

    def remap_codes(self, user_map: Ints, item_map: Ints, tag_map: Ints) -> Self:
        """Replace each code by its entry in a map. The rows stay sorted only if the maps ascend."""
        return replace(
            self, user=user_map[self.user], item=item_map[self.item], tag=tag_map[self.tag]
        )

    def match_events(self, events: Events) -> Mask:
        """Return the (tagging_count,) mask of the taggings whose pairs occur in `events`."""
        _, is_match = locate_entries(events.indptr, events.item, self.user, self.item)
        return is_match

    def count_user_tags(self, user_count: int, tag_count: int) -> sparse.csr_array:
        """Return the users x tags matrix of tagging counts, or of summed weights."""
        return build_count_matrix(self.user, self.tag, (user_count, tag_count), self.weight)

    def count_item_tags(self, item_count: int, tag_count: int) -> sparse.csr_array:
        """Return the items x tags matrix of tagging counts, or of summed weights."""
        return build_count_matrix(self.item, self.tag, (item_count, tag_count), self.weight)

    def validate_fields(self, user_count: int, item_count: int, tag_count: int) -> None:
        """Raise `ValueError` unless the columns have valid shapes, dtypes and codes."""
        shape = (len(self),)
        validate_codes("taggings.user", self.user, shape, user_count)
        validate_codes("taggings.item", self.item, shape, item_count)
        validate_codes("taggings.tag", self.tag, shape, tag_count)
        if self.time is not None:
            validate_array("taggings.time", self.time, shape, np.int64)
        if self.weight is not None:
            validate_floats("taggings.weight", self.weight, shape)
