"""One version of a model: its fit and the rows that were folded in since."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.incremental.dataset import ChangedCodes, IncrementalDataset
from fastcf.data.rating_statistics import validate_same_scale
from fastcf.kernels.ranking.selection import NO_REMOVED_ITEMS
from fastcf.kernels.runtime.layout import Ints, Mask
from fastcf.scoring.folk_rank import FolkRank
from fastcf.scoring.item_statistics import ItemStatistics, Popularity
from fastcf.scoring.query import Query, restrict_to_fitted_ids
from fastcf.serving.state.fitted import EncodedQuery, FittedState
from fastcf.serving.state.item_statistics import IncrementalItemStatistics
from fastcf.serving.state.removal import find_exclusive_tags, remove_from_delta
from fastcf.serving.state.scorers import ScorerSet
from fastcf.serving.state.similarity import ProfileSimilarity
from fastcf.utils.caching import cached_property
from fastcf.utils.errors import InputError


class UserGroup(NamedTuple):
    """The users of a batch who all have folded-in rows, or all have none."""

    batch_indices: Ints | None  # None if the group is the whole batch
    changed_users: Ints | None  # sorted distinct codes; None for the users without folded-in rows
    rows: Ints  # per member: its index in `changed_users` or, if that is None, its code


class ModelState:
    """Everything that a request reads. It is immutable, apart from its caches.

    It is a function of `fitted` and the folded-in rows, so their batching cannot change a result.
    A user with folded-in rows is encoded from their history on request, like an anonymous user.

    Attributes:
        fitted: the result of the fit.
        dataset: the training rows and the folded-in ones.
        scorers: the fitted scorer with the cold items.
        item_statistics: over all rows of `dataset`.
        threshold: ratings above it are positive.
        item_count: the number of items in `dataset`, including removed ones.
    """

    def __init__(
        self,
        fitted: FittedState,
        dataset: IncrementalDataset,
        scorers: ScorerSet,
        item_statistics: ItemStatistics,
    ) -> None:
        self.fitted = fitted
        self.dataset = dataset
        self.scorers = scorers
        self.item_statistics = item_statistics
        self.threshold = dataset.resolve_threshold(fitted.threshold)
        self.item_count = len(dataset.items)

    @classmethod
    def from_fitted_state(cls, fitted: FittedState, delta: Dataset | None = None) -> Self:
        """Create the state of a fit. `delta` has folded-in rows that are validated already."""
        dataset = IncrementalDataset.from_dataset(fitted.data)
        state = cls(fitted, dataset, ScorerSet(fitted), fitted.item_statistics)
        return state if delta is None else state._append_batch(delta)

    @property
    def delta(self) -> Dataset | None:
        """The folded-in rows as one batch, or None if there are none."""
        return None if self.dataset.is_empty else self.dataset.build_delta_dataset()

    @cached_property
    def active_data(self) -> Dataset:
        """All rows except those of removed ids. Its codes may differ from those of `dataset`."""
        data = self.dataset.merged_dataset
        removed = self.fitted.removed
        return removed.filter_dataset(data) if removed else data

    @property
    def active_users(self) -> Ints:
        """The codes of the users that are not removed."""
        users = np.arange(len(self.dataset.users), dtype=np.int32)
        return np.delete(users, self.fitted.removed.users) if self.fitted.removed else users

    @property
    def active_items(self) -> Ints:
        """The codes of the items that are not removed."""
        items = np.arange(self.item_count, dtype=np.int32)
        return np.delete(items, np.flatnonzero(self.removed_item_mask))

    @cached_property
    def removed_item_mask(self) -> Mask:
        """Shape (item_count,), or empty if no item is removed."""
        removed = self.fitted.removed
        if removed and len(removed.items):
            return removed.compute_item_mask(self.dataset.items)
        return NO_REMOVED_ITEMS

    @cached_property
    def removed_tag_mask(self) -> Mask:
        """By tag code. It ends at the last removed tag."""
        removed = self.fitted.removed
        if removed and len(removed.tags):
            return np.bincount(removed.tags) > 0
        return NO_REMOVED_ITEMS

    @property
    def fallback_popularity(self) -> Popularity:
        """The ranking for users, and for list positions, that the scorer has no evidence for."""
        if self.fitted.scorer.uses_recent_popularity:
            return self.item_statistics.recent_popularity
        return self.item_statistics.popularity

    @cached_property
    def folk_rank(self) -> FolkRank:
        return FolkRank(self.dataset.merged_dataset)

    @cached_property
    def profile_similarity(self) -> ProfileSimilarity:
        positives = self.dataset.merged_dataset.positives(self.threshold)
        return ProfileSimilarity(self.item_statistics, positives)

    # Queries

    @cached_property
    def encoded_training_query(self) -> EncodedQuery:
        """The fitted users' encoded histories, with the current item statistics."""
        encoded_query = self.fitted.encoded_training_query
        if self.dataset.is_empty:
            return encoded_query
        query = replace(encoded_query.query, catalogue=self.item_statistics)
        return encoded_query._replace(query=query)

    def validate_histories(self, users: Ints) -> None:
        """Raise InputError if the training rows of one of the codes `users` are not available."""
        self.fitted.validate_histories(users)

    def group_users(self, users: Ints) -> list[UserGroup]:
        """Split the (batch_size,) codes `users` by whether they have folded-in rows."""
        is_changed = None if self.dataset.is_empty else self.dataset.compute_changed_mask(users)
        if is_changed is None or not is_changed.any():
            return [UserGroup(None, None, users)]
        if len(users) == 1:
            return [UserGroup(None, users, np.zeros(1, np.int32))]
        changed_users, rows = np.unique(users[is_changed], return_inverse=True)
        return [
            UserGroup(np.flatnonzero(~is_changed), None, users[~is_changed]),
            UserGroup(np.flatnonzero(is_changed), changed_users, rows.astype(np.int32)),
        ]

    def build_query(self, users: Ints) -> Query:
        """Return the histories of sorted distinct `users`, with all ids except the orphan items."""
        if self.dataset.is_empty:
            return self.fitted.training_query.take(users)
        fitted_users = np.where(self.dataset.compute_changed_mask(users), -1, users)
        return self._drop_orphan_items(self._read_histories(users, fitted_users))

    def encode_changed_users(self, users: Ints) -> EncodedQuery:
        """Encode the current histories of sorted distinct `users`, who all have folded-in rows."""
        return self.encode_query(self._read_histories(users, np.full(len(users), -1, np.int32)))

    def encode_query(self, query: Query) -> EncodedQuery:
        """Encode `query`, which may have ids that the selector does not know."""
        scorers = self.scorers
        known_query = restrict_to_fitted_ids(self._drop_orphan_items(query), scorers.selector_sizes)
        return EncodedQuery.from_query(known_query, scorers.selector, query)

    def _read_histories(self, users: Ints, fitted_users: Ints) -> Query:
        """Return the query of `users`. `fitted_users` has -1 where fitted parameters are stale."""
        return Query(
            users=fitted_users,
            events=self.dataset.get_user_events(users),
            tags=self.dataset.get_tag_counts("user", users),
            threshold=self.threshold,
            sizes=self.scorers.selector_sizes,
            catalogue=self.item_statistics,
        )

    def _drop_orphan_items(self, query: Query) -> Query:
        if not len(self.fitted.orphan_items):
            return query
        keep_mask = ~np.isin(query.events.item, self.fitted.orphan_items)
        return replace(query, events=query.events.select_rows(keep_mask))

    # Updates

    def fold_in(self, batch: Dataset) -> Self:
        """Validate the rating scale of `batch`, and return the state with its rows."""
        if batch.events.rating is not None:
            validate_same_scale(
                self.fitted.data.rating_statistics,
                self.fitted.item_statistics.total_rating_count,
                batch.events.rating,
            )
        return self._append_batch(batch)

    def remove_ids(self, users: Ints, items: Ints) -> Self:
        """Return the state without the sorted distinct codes `users` and `items`."""
        self.validate_histories(users)
        user_ids = self.dataset.users.values[users]
        item_ids = self.dataset.items.values[items]
        tag_ids = find_exclusive_tags(self.dataset.merged_dataset, users)
        fitted_users = users[users < self.fitted.sizes.users]
        fitted = self.fitted.remove_ids(fitted_users, user_ids, item_ids, tag_ids)
        if fitted.removed and len(fitted.removed.items) == self.item_count:
            raise InputError(
                f"items must not include all {self.item_count:,} items: that would leave the model "
                "with no item to list"
            )
        delta = self.delta
        if delta is not None:
            delta = remove_from_delta(delta, user_ids, tag_ids)
        return self.from_fitted_state(fitted, delta)

    def _append_batch(self, batch: Dataset) -> Self:
        fitted = self.fitted
        dataset, changed = self.dataset.append_batch(batch)
        self.validate_histories(changed.users)
        threshold = dataset.resolve_threshold(fitted.threshold)

        scorers = self.scorers
        if threshold != self.threshold:  # changes which of the earlier folded-in rows are positive
            scorers = ScorerSet(fitted)
            changed = ChangedCodes(changed.users, dataset.find_changed_items())
        updater = fitted.cold_item_updater
        if updater is not None:
            cold_items = updater.update_items(scorers.cold_items, dataset, changed, threshold)
            if cold_items is not scorers.cold_items:
                scorers = ScorerSet(fitted, cold_items)

        has_same_tags = (
            dataset.tag_log is self.dataset.tag_log
            and dataset.items is self.dataset.items
            and dataset.tags is self.dataset.tags
        )
        item_statistics = IncrementalItemStatistics(
            fitted.item_statistics, dataset, threshold, self.item_statistics, has_same_tags
        )
        return type(self)(fitted, dataset, scorers, item_statistics)
