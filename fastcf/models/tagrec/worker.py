"""The SGD epochs of `TagRec` on one shard of the users, and the merge of the shards' updates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.factorization.grid import Grid, build_grid, compute_matrix_statistics
from fastcf.kernels.factorization.link import LogisticLink
from fastcf.kernels.factorization.sgd import SgdSide, pad_sgd_rows, run_epoch
from fastcf.kernels.runtime.layout import (
    Floats,
    Ints,
    Mask,
    allocate_aligned_zeros,
    as_contiguous_array,
    get_csr_arrays,
)
from fastcf.linalg.csr import count_column_entries, filter_columns
from fastcf.models.tagrec import constants as tuned
from fastcf.models.tagrec.initialization import initialize_user_parameters
from fastcf.models.tagrec.objective import build_tag_targets
from fastcf.scoring.embeddings import get_packed_width


class ShardTotals(NamedTuple):
    """Sums over the users of one or more shards."""

    user_count: int  # of the users with ratings
    rating_sum: float
    squared_rating_sum: float
    item_rating_counts: Ints  # (item_count,)
    tag_user_counts: Ints  # (tag_count,)


class TagTerm(NamedTuple):
    """The user-tag or the item-tag term of the objective. A row is a user or an item."""

    grid: Grid
    link: LogisticLink
    row_entry_counts: Ints  # (row_count,)
    tag_entry_counts: Ints  # (tag_count,)

    @classmethod
    def from_counts(cls, tag_counts: sparse.csr_array, tag_mask: Mask, weight: float) -> "TagTerm":
        """Build the term of the tags in `tag_mask`. If `weight` is 0, it has no entries.

        Args:
            tag_counts: shape (row_count, tag_count).
            tag_mask: shape (tag_count,).
            weight: of an entry, before the reduction for rows with many tags.
        """
        targets = build_tag_targets(filter_columns(tag_counts, tag_mask & (weight > 0)), "count")
        statistics = compute_matrix_statistics(targets, len(tag_mask))
        row_entry_counts = np.diff(targets[0])
        tagged_row_count = max(1, int(np.count_nonzero(row_entry_counts)))
        mean_tag_count = int(row_entry_counts.sum()) / tagged_row_count
        return cls(
            grid=build_grid(targets, statistics),
            link=LogisticLink(weight=weight / (1 + mean_tag_count / tuned.HALF_WEIGHT_TAG_COUNT)),
            row_entry_counts=row_entry_counts,
            tag_entry_counts=statistics.entry_counts.sum(0),
        )

    def run_epoch(
        self,
        rows: SgdSide,
        tags: SgdSide,
        learning_rate: float,
        penalty_scale: float,
        rng: np.random.Generator,
    ) -> None:
        """Update the vectors of `rows` and `tags` in place, by one pass over the entries."""
        if len(self.grid.rows):
            run_epoch(self.grid, rows, tags, self.link, learning_rate, penalty_scale, rng)


class WorkerConfig(NamedTuple):
    """The settings that every worker needs before its first epoch."""

    link: LogisticLink  # of the ratings
    rank: int
    penalty: float
    user_tags: Ints  # the codes of the tags in the user-tag term
    user_tag_weight: float
    item_rates: SgdSide  # the items' learning rates and penalties, without vectors
    tag_rates: SgdSide  # the same for `user_tags`


class EpochResult(NamedTuple):
    """The result of one shard's epoch. The vectors are its updated copies."""

    squared_error: float  # summed over its ratings
    item_vectors: Floats  # (item_count + 1, packed_width)
    tag_vectors: Floats  # (len(user_tags), packed_width)


class SgdWorker:
    """The ratings, user tags and user vectors of one shard."""

    def __init__(self, data: Dataset, shard_index: int, seed: int) -> None:
        self._data = data
        self._rng = np.random.default_rng([seed, 1 + shard_index])
        self._statistics = compute_matrix_statistics(get_csr_arrays(data.ratings), len(data.items))

    def compute_totals(self) -> ShardTotals:
        return ShardTotals(
            user_count=int(np.count_nonzero(np.diff(self._data.ratings.indptr))),
            rating_sum=self._statistics.value_sum,
            squared_rating_sum=self._statistics.square_sum,
            item_rating_counts=self._statistics.entry_counts.sum(0),
            tag_user_counts=count_column_entries(self._data.user_tag_counts),
        )

    def initialize_parameters(self, config: WorkerConfig) -> None:
        """Build the shard's terms, its user vectors and the buffers of the item and tag vectors."""
        ratings = self._data.ratings
        self._link = config.link
        self._packed_width = get_packed_width(config.rank)
        self._rating_grid = build_grid(get_csr_arrays(ratings), self._statistics)
        self._user_tag_term = TagTerm.from_counts(
            self._data.user_tag_counts[:, config.user_tags],
            np.ones(len(config.user_tags), bool),
            config.user_tag_weight,
        )
        self._users = initialize_user_parameters(
            config.rank,
            config.penalty,
            np.diff(ratings.indptr),
            self._user_tag_term.row_entry_counts,
        )
        self._items = self._allocate_local_copy(config.item_rates)
        self._tags = self._allocate_local_copy(config.tag_rates)

    def run_epoch(
        self, item_vectors: Floats, tag_vectors: Floats, learning_rate: float, penalty_scale: float
    ) -> EpochResult:
        """Run one pass over the user tags and one over the ratings, on copies of the arguments.

        `item_vectors` and `tag_vectors` have the same shapes as in `EpochResult`.
        """
        local_item_vectors = self._items.vectors[:, : self._packed_width]
        local_tag_vectors = self._tags.vectors[:, : self._packed_width]
        local_item_vectors[:] = item_vectors
        local_tag_vectors[:] = tag_vectors
        self._user_tag_term.run_epoch(
            self._users, self._tags, learning_rate, penalty_scale, self._rng
        )
        rating_std = self._link.weight**-0.5
        squared_error = run_epoch(
            self._rating_grid,
            self._users,
            self._items,
            self._link,
            learning_rate,
            penalty_scale,
            self._rng,
            tuned.HUBER_THRESHOLD * rating_std,
        )
        return EpochResult(squared_error, local_item_vectors, local_tag_vectors)

    def get_user_vectors(self) -> Floats:
        """Return shape (user_count + 1, packed_width). The last row is for unknown ids."""
        return self._users.vectors[:, : self._packed_width]

    def _allocate_local_copy(self, rates: SgdSide) -> SgdSide:
        """Add zero vectors to `rates`. The padding is for this CPU, which may not be the client's."""
        padded_width = self._users.vectors.shape[1]
        return SgdSide(
            allocate_aligned_zeros(len(rates.row_rates), padded_width),
            as_contiguous_array(rates.row_rates),
            pad_sgd_rows(rates.column_scales[:, : self._packed_width]),
        )


def merge_shard_updates(
    previous_vectors: Floats, shard_vectors: Sequence[Floats], total_learning_rates: Floats
) -> Floats:
    """Merge the shards' updated copies of the item or tag vectors.

    A shard moves a row by the fraction 1 - exp(-LOSS_CURVATURE * total learning rate) of the distance
    to the shard's minimum. The summed updates are rescaled to the fraction that a single shard would
    reach, so that those of low-degree rows are added and those of high-degree rows are averaged.

    Args:
        previous_vectors: the vectors before the epoch, shape (row_count, packed_width).
        shard_vectors: each shard's vectors after the epoch, with the same shape.
        total_learning_rates: summed over each row's updates, shape (shard_count, row_count).
    """
    if len(shard_vectors) == 1:
        return shard_vectors[0]
    shard_fractions = -np.expm1(-tuned.LOSS_CURVATURE * total_learning_rates)
    combined_fractions = -np.expm1(-tuned.LOSS_CURVATURE * total_learning_rates.sum(0))
    scales = (combined_fractions / np.maximum(shard_fractions.sum(0), 1e-12)).astype(np.float32)
    summed_updates = sum(vectors - previous_vectors for vectors in shard_vectors)
    return previous_vectors + scales[:, None] * summed_updates
