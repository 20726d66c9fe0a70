"""The input of a scorer: the histories of a batch of users."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from fastcf.data.confidence import compute_confidences
from fastcf.data.dataset import Dataset
from fastcf.data.events import Events
from fastcf.kernels.runtime.layout import Ints
from fastcf.linalg.csr import binarize_matrix, truncate_columns
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.utils.caching import cached_property
from fastcf.utils.records import Record


class VocabularySizes(Record, stored_as="vocabulary_sizes"):
    """The numbers of user, item and tag codes."""

    users: int
    items: int
    tags: int

    @classmethod
    def from_dataset(cls, data: Dataset) -> Self:
        return cls(len(data.users), len(data.items), len(data.tags))


@dataclass(frozen=True, eq=False, repr=False)
class Query:
    """The histories of a batch of known or anonymous users: the argument of `Scorer.score`.

    Each matrix is a SciPy CSR array with one row per user of the batch. Its columns are those of
    the corresponding matrix of the training data.

    Attributes:
        users: shape (batch_size,); each user's code in the fit. It is -1 for an anonymous user,
            and for a user to whom `fold_in` has added rows.
        events: their events, as in `Dataset.events`, with batch indices as user codes.
        tags: shape (batch_size, tag_count); the number of items to which each user gave the tag.
        threshold: ratings above it are positive.
        sizes: the numbers of `users`, `items` and `tags` that the scorer knows.
        catalogue: the items' tag and popularity statistics, for the built-in scorers.
        typical_items: items that were added to an anonymous user's history to represent the
            requested tags. They are positive, but do not count as seen.

    Example:
        >>> data = fastcf.Dataset(([1, 1, 2], [7, 9, 7], [5, 1, 4]))
        >>> fastcf.Query.of(data).positives.toarray().tolist()
        [[1.0, 0.0], [1.0, 0.0]]
    """

    users: Ints
    events: Events
    tags: sparse.csr_array
    threshold: float
    sizes: VocabularySizes
    catalogue: ItemStatistics
    typical_items: Ints | None = None

    @classmethod
    def of(cls, data: Dataset, threshold: float | None = None) -> Self:
        """Build a query from a data set, for example to test a scorer.

        Args:
            data: the scorer's training data.
            threshold: ratings above it are positive; by default, `data.threshold`.

        Returns:
            A query of all users of `data`.

        Example:
            >>> fastcf.Query.of(fastcf.Dataset(interactions=(["ann", "bo"], [7, 7]))).users
            array([0, 1], dtype=int32)
        """
        threshold = data.resolve_threshold(threshold)
        return cls(
            users=np.arange(len(data.users), dtype=np.int32),
            events=data.events,
            tags=data.user_tag_counts,
            threshold=threshold,
            sizes=VocabularySizes.from_dataset(data),
            catalogue=ItemStatistics(data, threshold),
        )

    def __len__(self) -> int:
        return len(self.users)

    @cached_property
    def positives(self) -> sparse.csr_array:
        """Shape (batch_size, item_count), with 1 for each positive pair; see `Dataset.positives`."""
        return self.events.build_positive_matrix(self.threshold)

    @cached_property
    def confidences(self) -> sparse.csr_array:
        """`positives` with damped weights from 1/2 to 2, which are 1 at each user's mean weight."""
        return compute_confidences(self.events, self.threshold, self.catalogue.settings.confidence)

    @property
    def ratings(self) -> sparse.csr_array:
        """Shape (batch_size, item_count). An explicit zero is a rating."""
        return self.events.ratings

    @property
    def weights(self) -> sparse.csr_array:
        """Shape (batch_size, item_count): each pair's sum of weights, or else its event count."""
        return self.events.weights

    @cached_property
    def seen(self) -> sparse.csr_array:
        """Shape (batch_size, item_count), with 1 for each item in the history, positive or not."""
        return binarize_matrix(get_seen_events(self).pairs)

    def take(self, places: Ints) -> Self:
        """Select users of this batch.

        Args:
            places: shape (n,); their indices in this batch.

        Returns:
            A query of n users, with a copy of their histories.

        Example:
            >>> fastcf.Query.of(fastcf.synthetic()).take([5, 2]).users
            array([5, 2], dtype=int32)
        """
        indices = np.asarray(places, np.int64)
        return replace(
            self,
            users=self.users[indices],
            events=self.events.select_users(indices),
            tags=self.tags[indices],
        )


def select_unknown_users(query: Query) -> tuple[Ints, Query]:
    """Return the batch indices of the users whose code is -1, and a query of only those users."""
    indices = np.flatnonzero(query.users < 0)
    if len(indices) == len(query):
        return indices, query
    return indices, query.take(indices)


def get_seen_events(query: Query) -> Events:
    """Return one event for each pair that `exclude_seen` excludes."""
    events = query.events.deduplicate_pairs()
    if query.typical_items is None:
        return events
    return events.select_rows(~np.isin(events.item, query.typical_items))


def restrict_to_fitted_ids(query: Query, sizes: VocabularySizes) -> Query:
    """Return `query` without the items and tags whose codes exceed the fit's `sizes`."""
    events = query.events
    has_fitted_columns = events.item_count == sizes.items and query.tags.shape[1] == sizes.tags
    if query.sizes is sizes and has_fitted_columns:
        return query
    if events.item_count > sizes.items:
        events = replace(events.select_rows(events.item < sizes.items), item_count=sizes.items)
    tags = truncate_columns(query.tags, sizes.tags)
    return replace(query, events=events, tags=tags, sizes=sizes)
