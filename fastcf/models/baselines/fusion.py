"""FUS (Tso-Sutter, Marinho and Schmidt-Thieme 2008): user-based and item-based kNN with tags."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.arrays.sparse import expand_indptr
from fastcf.kernels.ranking.products import sum_unseen_scores
from fastcf.kernels.ranking.selection import ItemLists, build_row_lists
from fastcf.kernels.runtime.layout import Ints, Mask, get_csr_arrays
from fastcf.linalg.csr import (
    binarize_matrix,
    compute_reciprocal,
    filter_columns,
    filter_entries,
    hstack_csr,
    normalize_rows_l2,
    replace_rows,
    scale_rows,
    take_rows,
    transpose_csr,
    validate_matrix,
    vstack_csr,
)
from fastcf.linalg.neighbors import find_nearest_rows
from fastcf.linalg.top_k import compute_top_k_product
from fastcf.models.base import Model
from fastcf.models.parameters import declare_min_tag_count, log_range, parameter
from fastcf.models.tag_selection import get_frequent_tag_mask
from fastcf.scoring.linear import LinearScorer
from fastcf.scoring.query import Query, VocabularySizes, get_seen_events, select_unknown_users
from fastcf.utils.caching import cached_property
from fastcf.utils.validation import validate_array, validate_field


class FusionScorer(LinearScorer, stored_as="fusion_scorer"):
    """Its features are the training users, as possible neighbors, followed by the items.

    A training user's row of `weights` holds their positives, and an item's row its similarities.
    """

    user_neighbors: sparse.csr_array  # (user_count, training_user_count) binary
    neighbor_tags: sparse.csr_array  # (training_user_count, tag_count) binary
    tag_mask: Mask  # (tag_count,) the tags that are used at least `min_tag_count` times
    min_tag_count: int
    neighbor_count: int
    user_based_weight: float
    # (training_user_count, item_count) their positives; None means the first rows of `weights`.
    neighbor_items: sparse.csr_array | None = None

    def without_users(self, users: Ints) -> Self:
        training_users = users[users < self._training_user_count]
        neighbor_items = self.neighbor_items
        if neighbor_items is not None:
            neighbor_items = _clear_rows(neighbor_items, training_users)
        return replace(
            self,
            weights=_clear_rows(self.weights, training_users),
            user_neighbors=_clear_rows(self.user_neighbors, users),
            neighbor_tags=_clear_rows(self.neighbor_tags, training_users),
            neighbor_items=neighbor_items,
        )

    def check_shapes(self, sizes: VocabularySizes) -> None:
        validate_field(sparse.issparse(self.weights), "weights", "a sparse matrix", self.weights)
        super().check_shapes(sizes)
        training_user_count = self._training_user_count
        validate_matrix("user_neighbors", self.user_neighbors, (sizes.users, training_user_count))
        validate_matrix("neighbor_tags", self.neighbor_tags, (training_user_count, sizes.tags))
        if self.neighbor_items is not None:
            validate_matrix(
                "neighbor_items", self.neighbor_items, (training_user_count, sizes.items)
            )
        validate_array("tag_mask", self.tag_mask, (sizes.tags,), np.bool_)
        validate_field(
            self.neighbor_count >= 1, "neighbor_count", "at least 1", self.neighbor_count
        )

    @property
    def _training_user_count(self) -> int:
        return int(self.user_neighbors.shape[1])

    @property
    def _item_feature_range(self) -> range:
        return range(self._training_user_count, self._training_user_count + self._item_count)

    def _count_features(self, sizes: VocabularySizes) -> int:
        return self._training_user_count + sizes.items

    def _build_profiles(self, query: Query, item_values: sparse.csr_array) -> sparse.csr_array:
        neighbors = take_rows(self.user_neighbors, query.users)
        unknown_rows, unknown_query = select_unknown_users(query)
        if len(unknown_rows):
            neighbors = replace_rows(neighbors, unknown_rows, self._find_neighbors(unknown_query))
        seen_events = get_seen_events(query)
        seen_items = build_row_lists(seen_events.indptr, seen_events.item)
        user_based = self._normalize_features(neighbors, 0, seen_items, self.user_based_weight)
        item_based = self._normalize_features(
            item_values, self._training_user_count, seen_items, 1 - self.user_based_weight
        )
        return hstack_csr(user_based, item_based)

    def _normalize_features(
        self, features: sparse.csr_array, first_feature: int, seen_items: ItemLists, total: float
    ) -> sparse.csr_array:
        """Scale each row of `features` so that the scores it gives to unseen items sum to `total`.

        Args:
            features: shape (batch_size, n); n consecutive columns of the profiles.
            first_feature: the index of the first of those columns.
            seen_items: one list per row.
            total: the weight of these features in the fused score.
        """
        indptr, items, values = get_csr_arrays(self._kernel_weights)
        weights = indptr[first_feature : first_feature + features.shape[1] + 1], items, values
        score_sums = sum_unseen_scores(
            get_csr_arrays(features), weights, seen_items, self._item_count
        )
        return scale_rows(features, total * compute_reciprocal(score_sums))

    def _find_neighbors(self, query: Query) -> sparse.csr_array:
        """Return the binary (len(query), training_user_count) matrix of the nearest training users."""
        profiles = hstack_csr(query.positives, _binarize_tags(query.tags, self.tag_mask))
        similarities = compute_top_k_product(
            profiles,
            self._neighbor_profiles,
            self.neighbor_count,
            max_row_length=self.query_settings.max_row_length,
        )
        return binarize_matrix(similarities)

    @cached_property
    def _neighbor_profiles(self) -> sparse.csr_array:
        """Shape (item_count + tag_count, training_user_count), with L2-normalized columns."""
        positives = self.neighbor_items
        if positives is None:
            positives = self._kernel_weights[: self._training_user_count]
        return transpose_csr(normalize_rows_l2(hstack_csr(positives, self.neighbor_tags)))


class Fusion(Model):
    """Tags count as extra items in a user's profile, and as extra users in an item's.

    A score is a weighted sum of the item's frequency among the user's neighbors and its similarity
    to the user's items. Each of the two is scaled to sum to 1 over the user's unseen items.

    Example:
        >>> len(fastcf.Fusion(neighbours=50).fit(fastcf.synthetic()).recommend(1, n=3))
        3
    """

    neighbours: int = parameter(
        100, "the number of neighbors of each user and item", at_least=1, search=log_range(5, 400)
    )
    mix: float = parameter(
        0.4, "the weight of the user-based score", at_least=0, at_most=1, search=(0, 1)
    )
    min_tag_count: int = declare_min_tag_count()

    def learn(self, data: Dataset) -> FusionScorer:
        positives = data.positives(self.threshold)
        tag_mask = get_frequent_tag_mask(data.item_tag_counts, self.min_tag_count)
        user_tags = _binarize_tags(data.user_tag_counts, tag_mask)
        item_tags = _binarize_tags(data.item_tag_counts, tag_mask)
        user_similarities = find_nearest_rows(hstack_csr(positives, user_tags), self.neighbours)
        user_neighbors = binarize_matrix(user_similarities)
        item_profiles = hstack_csr(transpose_csr(positives), item_tags)
        item_similarities = find_nearest_rows(item_profiles, self.neighbours)
        return FusionScorer(
            weights=vstack_csr(positives, transpose_csr(item_similarities)),
            user_neighbors=user_neighbors,
            neighbor_tags=user_tags,
            tag_mask=tag_mask,
            min_tag_count=self.min_tag_count,
            neighbor_count=self.neighbours,
            user_based_weight=self.mix,
        )


def _binarize_tags(tag_counts: sparse.csr_array, tag_mask: Mask) -> sparse.csr_array:
    return binarize_matrix(filter_columns(tag_counts, tag_mask))


def _clear_rows(matrix: sparse.csr_array, rows: Ints) -> sparse.csr_array:
    entry_rows = expand_indptr(get_csr_arrays(matrix)[0])
    return filter_entries(matrix, ~np.isin(entry_rows, rows))
