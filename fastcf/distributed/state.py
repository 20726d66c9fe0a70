"""The state of a model whose training rows stayed on a cluster.

Model files store `ClusterState`, and must open without Dask, so this module does not use Dask.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.incremental.dataset import IncrementalDataset
from fastcf.kernels.runtime.layout import Ints, Mask
from fastcf.linalg.csr import count_column_entries
from fastcf.scoring.base import Scorer
from fastcf.scoring.item_statistics import ItemCounts, count_positives_per_item
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.serving.state.fitted import EncodedQuery, FittedState
from fastcf.serving.state.removal import RemovedIds
from fastcf.utils.errors import InputError
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_array


class ClusterState(Record, stored_as="cluster_state"):
    """What the client knows about the rows on the workers."""

    remote_user_mask: Mask  # (user_count,) the users whose rows are not attached
    item_counts: ItemCounts  # over all users, attached or not

    def validate_shapes(self, sizes: VocabularySizes) -> None:
        """Raise ValueError unless the arrays match `sizes`."""
        counts = self.item_counts
        validate_array("remote_user_mask", self.remote_user_mask, (sizes.users,), np.bool_)
        validate_array("item_counts.positives", counts.positives, (sizes.items,), np.int64)
        validate_array("item_counts.ratings", counts.ratings, (sizes.items,), np.int64)
        if counts.recent_window:
            counts.recent_window.validate_arrays(sizes.users, sizes.items)

    def subtract_user_counts(self, removed_users: Query) -> Self:
        """Return a copy whose `item_counts` exclude the events of `removed_users`."""
        counts = self.item_counts
        positives = count_positives_per_item(removed_users.events, removed_users.threshold)
        ratings = count_column_entries(removed_users.ratings)
        window = counts.recent_window
        if window:
            window = window.remove_users(removed_users.users)
        item_counts = ItemCounts(counts.positives - positives, counts.ratings - ratings, window)
        return replace(self, item_counts=item_counts)


@dataclass(frozen=True, eq=False, repr=False)
class ClusterFittedState(FittedState):
    """A fit whose `data` has all ids and item tags, but only the rows of attached users."""

    remote: ClusterState

    @property
    def missing_history_mask(self) -> Mask:
        return self.remote.remote_user_mask

    @property
    def precomputed_counts(self) -> ItemCounts:
        return self.remote.item_counts

    def validate_shapes(self) -> None:
        self.remote.validate_shapes(self.sizes)
        super().validate_shapes()

    def validate_histories(self, users: Ints) -> None:
        fitted_users = users[(users >= 0) & (users < self.sizes.users)]
        remote_users = fitted_users[self.missing_history_mask[fitted_users]]
        if len(remote_users):
            raise InputError(
                f"the rows of user {self.data.user_ids.item(remote_users[0])!r} stayed on the "
                "cluster that fitted this model. Attach them with model.with_rows(data), or use "
                "fastcf.distributed.recommend (fastcf recommend --ratings ...)"
            )

    def attach_rows(self, data: Dataset) -> Self:
        """Return the state with `data`, which has all the training rows of some users."""
        current = self.data
        users = current.users.map_vocabulary(data.users, data.contents.has_inferred_id_types)
        is_attached = (users >= 0) & ~self.missing_history_mask[users]
        if is_attached.any():  # their rows would be counted twice
            data = data.select(~is_attached[data.events.deduplicate_pairs().user])
        dataset, changed = IncrementalDataset.from_dataset(current).append_batch(data)
        merged = dataset.merged_dataset
        if merged.events.shape != current.events.shape or len(merged.tags) != len(current.tags):
            raise InputError(
                "data has ids that the model lacks; pass new rows to fold_in instead of with_rows, "
                "and omit the rows of removed users"
            )
        # The fit stored all item-tag counts as anonymous, including those of these users' taggings.
        anonymous_counts = current.anonymous_tag_counts
        total_counts = merged.replace(anonymous_tag_counts=anonymous_counts).item_tag_counts
        attached_counts = total_counts - current.item_tag_counts
        anonymous_counts = (anonymous_counts - attached_counts).maximum(0)
        remote_user_mask = self.missing_history_mask.copy()
        remote_user_mask[changed.users] = False
        return replace(
            self,
            data=merged.replace(anonymous_tag_counts=anonymous_counts),
            remote=replace(self.remote, remote_user_mask=remote_user_mask),
        )

    def _encode_training_query(self) -> EncodedQuery:
        encoded_query = super()._encode_training_query()
        encoded_query.can_score[:-1] |= self.missing_history_mask  # they have fitted parameters
        return encoded_query._replace(has_missing_histories=True)

    def _remove_user_parameters(self, users: Ints) -> Self:
        remote = self.remote.subtract_user_counts(self.training_query.take(users))
        return replace(super()._remove_user_parameters(users), remote=remote)

    def _compute_active_item_mask(self) -> Mask:
        counts = self.remote.item_counts
        return (counts.positives > 0) | (counts.ratings > 0)


def build_fitted_state(
    data: Dataset,
    scorer: Scorer,
    threshold: float | None,
    remote: ClusterState | None = None,
    removed: RemovedIds | None = None,
) -> FittedState:
    """Return the state of a local fit or, if `remote` is not None, of a cluster fit."""
    if remote is None:
        return FittedState(data, scorer, threshold, removed=removed)
    return ClusterFittedState(data, scorer, threshold, remote, removed)
