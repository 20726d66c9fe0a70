"""An immutable, append-only table. An append returns a new version that shares the older rows."""

from typing import Self

import numpy as np

from fastcf.data.row_columns import Columns, concatenate_columns, take_column_rows
from fastcf.kernels.runtime.layout import Array, Ints
from fastcf.linalg.csr import concatenate_ranges

# An append copies the recent rows, and a search scans them. They are compacted into an indexed
# segment once they exceed both this count and this fraction of all the rows.
MAX_RECENT_ROW_COUNT = 2048
MAX_RECENT_FRACTION = 1 / 64


class _CompactedSegment:
    """Rows that many versions of a log share, with a sorted index for each searched column."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.row_count = len(columns["user"])
        self._indexes: dict[str, tuple[Ints, Ints]] = {}

    def find_rows(self, column_name: str, keys: Ints) -> Columns:
        """As `RowLog.find_rows`."""
        if column_name not in self._indexes:
            column = self.columns[column_name]
            order = column.argsort(kind="stable")
            self._indexes[column_name] = order, column[order]
        order, sorted_keys = self._indexes[column_name]
        starts = sorted_keys.searchsorted(keys)
        stops = sorted_keys.searchsorted(keys, "right")
        _, indices = concatenate_ranges(starts, stops)
        return take_column_rows(self.columns, order[indices])


class RowLog:
    """Compacted rows, followed by recent ones. Batches are joined by `concatenate_columns`."""

    def __init__(self, recent: Columns, compacted: _CompactedSegment | None = None) -> None:
        self._recent = recent
        self._compacted = compacted
        self._recent_count = len(recent["user"])
        self._compacted_count = 0 if compacted is None else compacted.row_count

    def __len__(self) -> int:
        return self._compacted_count + self._recent_count

    def __contains__(self, column_name: str) -> bool:
        return column_name in self._recent

    def append_rows(self, rows: Columns) -> Self:
        """Return a new log that ends with `rows`."""
        log = type(self)(concatenate_columns(self._recent, rows), self._compacted)
        if log._recent_count <= max(MAX_RECENT_ROW_COUNT, MAX_RECENT_FRACTION * len(log)):
            return log
        empty_columns = take_column_rows(log._recent, np.empty(0, int))
        return type(self)(empty_columns, _CompactedSegment(log.to_columns()))

    def to_columns(self) -> Columns:
        """Return all the rows, in the order of their insertion."""
        if self._compacted is None:
            return self._recent
        return concatenate_columns(self._compacted.columns, self._recent)

    def get_column_tail(self, start: int, column_name: str) -> Array:
        """Return one column from the row index `start` onward."""
        if start >= self._compacted_count:
            return self._recent[column_name][start - self._compacted_count :]
        return self.to_columns()[column_name][start:]

    def find_rows(self, column_name: str, keys: Ints) -> Columns:
        """Return the rows whose `column_name` is in the distinct `keys`, in order for each key."""
        if not len(self):
            return self._recent
        column = self._recent[column_name]
        is_match = column == keys[0] if len(keys) == 1 else np.isin(column, keys)
        recent_rows = take_column_rows(self._recent, is_match.nonzero()[0])
        if self._compacted is None:
            return recent_rows
        return concatenate_columns(self._compacted.find_rows(column_name, keys), recent_rows)
