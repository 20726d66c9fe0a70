"""Item statistics that include folded-in rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastcf.data.events import Events
from fastcf.data.incremental.dataset import IncrementalDataset
from fastcf.kernels.runtime.layout import Ints
from fastcf.linalg.csr import count_column_entries
from fastcf.scoring.item_statistics import ItemCounts, ItemStatistics, count_positives_per_item
from fastcf.scoring.recent_popularity import RecentWindow
from fastcf.utils.caching import cached_property


class _CountSnapshot(NamedTuple):
    event_count: int  # the length of the prefix of the event log that is counted
    counts: Ints  # (2, item_count) the numbers of positives and of ratings, by item key


class IncrementalItemStatistics(ItemStatistics):
    """Computes each statistic on first use, starting from the results of an earlier version.

    The only earlier version that it references is one with the same tags, so others can be freed.

    Args:
        training_statistics: those of the fit.
        dataset: all rows.
        threshold: ratings above it are positive.
        previous: the statistics before the latest batch.
        has_same_tags: whether that batch left the item-tag matrix unchanged.
    """

    def __init__(
        self,
        training_statistics: ItemStatistics,
        dataset: IncrementalDataset,
        threshold: float,
        previous: ItemStatistics,
        has_same_tags: bool,
    ) -> None:
        self._training_statistics = training_statistics
        self._dataset = dataset
        self._threshold = threshold
        self.settings = training_statistics.settings
        self.user_count = training_statistics.user_count + len(dataset.users.added_ids)
        self._shared_tag_statistics = previous.tag_statistics if has_same_tags else None
        self._snapshot: _CountSnapshot | None = None
        if isinstance(previous, IncrementalItemStatistics) and previous._threshold == threshold:
            self._snapshot = previous._snapshot

    @property
    def training_statistics(self) -> ItemStatistics:
        return self._training_statistics

    @property
    def tag_statistics(self) -> ItemStatistics:
        return self._shared_tag_statistics or self

    @cached_property
    def tag_counts(self) -> sparse.csr_array:
        if self._shared_tag_statistics:
            return self._shared_tag_statistics.tag_counts
        all_items = np.arange(len(self._dataset.items), dtype=np.int32)
        return self._dataset.get_tag_counts("item", all_items)

    @property
    def anonymous_tag_counts(self) -> sparse.csr_array:
        return self._dataset.anonymous_tag_counts

    @cached_property
    def recent_window(self) -> RecentWindow | None:
        window = self._training_statistics.recent_window
        if window is None:
            return None
        dataset = self._dataset
        return window.add_events(dataset.get_delta_events(), self._threshold, dataset.clock.now)

    @cached_property
    def _counts(self) -> ItemCounts:  # type: ignore[override]
        """The current counts. Only users with events since the last snapshot are recounted."""
        dataset = self._dataset
        snapshot = self._snapshot
        if snapshot is None:
            training = self._training_statistics
            snapshot = _CountSnapshot(
                0, np.array([training.positive_counts, training.rating_counts])
            )
        user_keys = dataset.event_log.get_column_tail(snapshot.event_count, "user")
        users = np.unique(dataset.users.convert_keys_to_codes(user_keys))
        current_counts = self._count_events(dataset.get_user_events(users))
        previous_counts = self._count_events(dataset.get_user_events(users, snapshot.event_count))

        item_count = len(dataset.items)
        item_keys = dataset.items.convert_codes_to_keys(np.arange(item_count, dtype=np.int32))
        counts_by_key = np.zeros((2, item_count), np.int64)
        counts_by_key[:, : snapshot.counts.shape[1]] = snapshot.counts
        positives, ratings = counts_by_key.take(item_keys, 1) + (current_counts - previous_counts)
        counts_by_key[0, item_keys] = positives
        counts_by_key[1, item_keys] = ratings
        self._snapshot = _CountSnapshot(len(dataset.event_log), counts_by_key)
        return ItemCounts(positives, ratings)

    def _count_events(self, events: Events) -> Ints:
        """Return the (2, item_count) numbers of positives and of ratings."""
        positive_counts = count_positives_per_item(events, self._threshold)
        return np.array([positive_counts, count_column_entries(events.ratings)])
