"""Per-item statistics over all users: popularity, rating counts and tag matrices."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.data.events import Events
from fastcf.kernels.runtime.layout import Csr, Floats, Ints, get_csr_arrays
from fastcf.linalg.csr import (
    compute_row_maxima,
    count_column_entries,
    filter_entries,
    normalize_rows_l1,
    normalize_rows_l2,
    transpose_csr,
)
from fastcf.linalg.tfidf import compute_idf_weights, compute_tfidf_profiles
from fastcf.linalg.top_k import find_top_k, find_top_k_counts
from fastcf.scoring.recent_popularity import RecentWindow, extract_latest_pairs, fit_recent_window
from fastcf.scoring.settings import QuerySettings
from fastcf.utils.caching import cached_property
from fastcf.utils.records import Record


class ItemCounts(Record, stored_as="item_counts"):
    """Precomputed statistics of events that a data set does not contain."""

    positives: Ints  # (item_count,) the number of users for whom each item is positive
    ratings: Ints  # (item_count,)
    recent_window: RecentWindow | None = None


class Popularity(NamedTuple):
    order: Ints  # (item_count,) item codes, the most popular first
    scores: Floats  # (item_count,) by item code: the fraction of users for whom it is positive


class ItemStatistics:
    """Computes each statistic on first use.

    Args:
        data: the training data.
        threshold: ratings above it are positive.
        counts: used instead of counting the events of `data`.
        removed_user_count: the number of codes in `data.users` that belong to removed users.
        settings: those of the fitted scorer; by default, the current constants.
    """

    def __init__(
        self,
        data: Dataset,
        threshold: float,
        counts: ItemCounts | None = None,
        removed_user_count: int = 0,
        settings: QuerySettings | None = None,
    ) -> None:
        self._data = data
        self._threshold = threshold
        self._counts = counts
        self.user_count = len(data.users) - removed_user_count
        self.settings = settings or QuerySettings.from_defaults()

    @property
    def training_statistics(self) -> "ItemStatistics":
        """The statistics before any `fold_in`."""
        return self

    @property
    def tag_statistics(self) -> "ItemStatistics":
        """The instance that caches the matrices derived from `tag_counts`."""
        return self

    @property
    def tag_counts(self) -> sparse.csr_array:
        """Shape (item_count, tag_count)."""
        return self._data.item_tag_counts

    @property
    def anonymous_tag_counts(self) -> sparse.csr_array:
        """The summand of `tag_counts` that has no known user."""
        return self._data.anonymous_tag_counts

    @cached_property
    def item_given_tag(self) -> sparse.csr_array:
        """Shape (tag_count, item_count): p(item | tag), over the items that the tag describes."""
        min_relative_count = self.settings.min_relative_tag_count
        user_counts = self.tag_counts - self.anonymous_tag_counts
        user_counts = _drop_minor_tags(user_counts, min_relative_count)
        anonymous_counts = _drop_minor_tags(self.anonymous_tag_counts, min_relative_count)
        return normalize_rows_l1(transpose_csr(user_counts + anonymous_counts))

    @cached_property
    def normalized_tag_counts(self) -> sparse.csr_array:
        """`tag_counts` with L2-normalized rows."""
        return normalize_rows_l2(self.tag_counts)

    @cached_property
    def tag_weights(self) -> Floats:
        """Shape (tag_count,): the IDF weights."""
        return compute_idf_weights(self.tag_counts, self.settings.min_document_frequency)

    @cached_property
    def profiles_by_tag(self) -> Csr:
        """Shape (tag_count, item_count): the transposed TF-IDF profiles of the items."""
        profiles = compute_tfidf_profiles(self.tag_counts, self.tag_weights)
        return get_csr_arrays(transpose_csr(profiles))

    @cached_property
    def rating_counts(self) -> Ints:
        """Shape (item_count,)."""
        return self._counts.ratings if self._counts else count_column_entries(self._data.ratings)

    @cached_property
    def total_rating_count(self) -> int:
        return int(self._counts.ratings.sum()) if self._counts else self._data.n_ratings

    @cached_property
    def positive_counts(self) -> Ints:
        """Shape (item_count,): the number of users for whom each item is positive."""
        if self._counts:
            return self._counts.positives
        return count_positives_per_item(self._data.events, self._threshold)

    @cached_property
    def popularity(self) -> Popularity:
        """The ranking by `positive_counts`."""
        fractions = self.positive_counts / max(1, self.user_count)
        return Popularity(find_top_k_counts(self.positive_counts), fractions.astype(np.float32))

    @cached_property
    def recent_window(self) -> RecentWindow | None:
        """The latest pairs, if they predict new events significantly better than all pairs do."""
        if self._counts:
            return self._counts.recent_window
        settings = self.settings.recent_window
        pairs = extract_latest_pairs(self._data, self._threshold, settings)
        return fit_recent_window(pairs, self.positive_counts, settings) if pairs else None

    @cached_property
    def recent_popularity(self) -> Popularity:
        """The ranking by the counts in `recent_window`, if there is one, then by all-time counts."""
        if self.recent_window is None:
            return self.popularity
        all_time_counts = self.positive_counts
        recent_counts = self.recent_window.count_items(len(all_time_counts))
        tie_breakers = all_time_counts / (all_time_counts.max() + 1)
        scores = (recent_counts + tie_breakers) / (self.user_count + 1)
        return Popularity(find_top_k(scores).astype(np.int64), scores.astype(np.float32))


def count_positives_per_item(events: Events, threshold: float) -> Ints:
    """Return the (item_count,) number of users for whom each item is positive."""
    positive_pairs = filter_entries(events.pairs, events.compute_positive_mask(threshold))
    return count_column_entries(positive_pairs)


def _drop_minor_tags(counts: sparse.csr_array, min_relative_count: float) -> sparse.csr_array:
    """Return `counts` without the entries below `min_relative_count` times their row's maximum."""
    row_maxima = compute_row_maxima(counts.indptr, counts.data).repeat(np.diff(counts.indptr))
    return filter_entries(counts, counts.data >= min_relative_count * row_maxima)
