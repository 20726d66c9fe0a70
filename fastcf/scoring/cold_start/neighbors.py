"""Finds the warm items that are most similar to each cold item, by shared users and tags."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastcf.kernels.arrays.sparse import expand_indptr, filter_csr_arrays
from fastcf.kernels.ranking.products import select_by_sparse
from fastcf.kernels.ranking.selection import NO_ITEM_LISTS, create_selection
from fastcf.kernels.runtime.layout import Csr, Floats, Ints, Mask, get_csr_arrays
from fastcf.linalg.csr import compute_reciprocal, take_csr_rows
from fastcf.linalg.tfidf import compute_tfidf_profiles
from fastcf.scoring.cold_start.items import ColdItems
from fastcf.scoring.cold_start.settings import ColdStartSettings
from fastcf.scoring.cold_start.state import ColdItemState

HASH_MULTIPLIER = 0x9E3779B1  # of Fibonacci hashing, in 32 bits


@dataclass(frozen=True, eq=False)
class WarmNeighbors(ColdItemState):
    """The warm items from which each cold item is imputed.

    Attributes:
        indices: shape (cold_item_count, neighbor_count); item codes.
        weights: the same shape. A row sums to 1, or to 0 if no warm item is similar.
        positive_counts: shape (cold_item_count,); each cold item's number of positive users.
        relative_popularity: shape (cold_item_count,); that count over the weighted mean of its
            neighbors' counts, at most 1.
    """

    indices: Ints
    weights: Floats
    positive_counts: Floats
    relative_popularity: Floats


class _CosineOperands(NamedTuple):
    """Two matrices whose product holds the cosines between the cold items and the fitted ones."""

    left: Csr  # (cold_item_count, inner_count)
    right: Csr  # (inner_count, fitted_item_count)


def find_warm_neighbors(
    cold_items: ColdItems, settings: ColdStartSettings, eligible_mask: Mask | None = None
) -> WarmNeighbors:
    """Return each cold item's nearest neighbors, by the sum of the user and tag cosines.

    Args:
        cold_items: the items to find neighbors for.
        settings: those of the scorer.
        eligible_mask: shape (fitted_item_count,); the possible neighbors, which must include no
            cold item. By default, the items with a positive user in the training data.
    """
    fitted_counts = cold_items.training_query.catalogue.positive_counts
    if eligible_mask is None:
        eligible_mask = fitted_counts > 0
    positives = get_csr_arrays(cold_items.events.build_positive_matrix(cold_items.threshold))
    operands = [
        _build_user_operands(cold_items, positives, settings.max_sampled_users),
        _build_tag_operands(cold_items),
    ]
    indices, weights = _select_neighbors(
        operands, eligible_mask, settings.neighbor_count, settings.similarity_power
    )
    positive_counts = np.diff(positives[0])
    neighbor_counts = (weights * fitted_counts[indices]).sum(1)
    smoothing = settings.popularity_smoothing
    relative_popularity = (positive_counts + smoothing) / (neighbor_counts + smoothing)
    return WarmNeighbors(
        indices,
        weights,
        positive_counts.astype(np.float32),
        relative_popularity.clip(max=1).astype(np.float32),
    )


def find_tag_neighbors(
    cold_items: ColdItems, settings: ColdStartSettings, eligible_mask: Mask
) -> tuple[Ints, Floats]:
    """Return `indices` and `weights` as in `WarmNeighbors`, proportional to the tag cosine alone."""
    operands = [_build_tag_operands(cold_items)]
    return _select_neighbors(operands, eligible_mask, settings.neighbor_count, similarity_power=1)


def _build_tag_operands(cold_items: ColdItems) -> _CosineOperands:
    """Return operands whose inner dimension is the tags of `cold_items`."""
    statistics = cold_items.training_query.catalogue
    profiles = compute_tfidf_profiles(cold_items.tag_counts, statistics.tag_weights)
    indptr, tags, values = get_csr_arrays(profiles)
    unique_tags, columns = np.unique(tags, return_inverse=True)
    fitted_profiles = take_csr_rows(statistics.profiles_by_tag, unique_tags)
    return _CosineOperands((indptr, columns, values), fitted_profiles)


def _build_user_operands(
    cold_items: ColdItems, positives: Csr, max_sampled_users: int
) -> _CosineOperands:
    """Return operands whose inner dimension is a sample of the users of `cold_items`.

    `positives` has the shape (cold_item_count, user_count).
    """
    fitted_counts = cold_items.training_query.catalogue.positive_counts
    positive_counts = np.diff(positives[0])
    if positive_counts.max() > max_sampled_users:
        positives = _sample_users(positives, len(cold_items.training_query), max_sampled_users)
    indptr, users, _ = positives
    sample_sizes = np.diff(indptr)
    # 1 / sqrt(positive_count), scaled up by positive_count / sample_size.
    user_weights = np.sqrt(positive_counts) * compute_reciprocal(sample_sizes)
    unique_users, columns = np.unique(users, return_inverse=True)

    histories = cold_items.get_user_positives(unique_users)
    is_fitted_item = histories[1] < len(fitted_counts)
    history_indptr, items, _ = filter_csr_arrays(histories, is_fitted_item)
    item_weights = fitted_counts.take(items).clip(1) ** -0.5
    return _CosineOperands(
        (indptr, columns, user_weights.repeat(sample_sizes)), (history_indptr, items, item_weights)
    )


def _sample_users(positives: Csr, fitted_user_count: int, sample_size: int) -> Csr:
    """Return `positives` with at most `sample_size` users per row, chosen by a hash of the code.

    A later `fold_in` may shift the codes of new users, so those sort last, in order of code.
    """
    indptr, users, _ = positives
    rows = expand_indptr(indptr)
    users = users.astype(np.int64)
    keys = np.where(users < fitted_user_count, users * HASH_MULTIPLIER % 2**32, users + 2**32)
    ranks = np.arange(len(users)) - indptr[rows]
    keep_mask = np.empty(len(users), bool)
    keep_mask[np.lexsort((keys, rows))] = ranks < sample_size
    return filter_csr_arrays(positives, keep_mask)


def _select_neighbors(
    operands: list[_CosineOperands],
    eligible_mask: Mask,
    neighbor_count: int,
    similarity_power: float,
) -> tuple[Ints, Floats]:
    """Return the indices and weights of the top items by the sum of the products of `operands`."""
    left, right = _concatenate_operands(operands)
    rows = np.arange(len(left[0]) - 1, dtype=np.int32)
    selection = create_selection(rows, np.ones(len(rows), bool), neighbor_count, NO_ITEM_LISTS)
    selection = selection._replace(removed_item_mask=~eligible_mask)
    select_by_sparse(selection, left, right, len(eligible_mask))
    # An empty position has the item -1 and the score -inf; it becomes item 0 with the weight 0.
    similarities = selection.scores.clip(0) ** similarity_power
    weights = similarities * compute_reciprocal(similarities.sum(1, np.float64, keepdims=True))
    return selection.items.clip(0), weights.astype(np.float32)


def _concatenate_operands(operands: list[_CosineOperands]) -> _CosineOperands:
    """Concatenate along the inner dimension, so that one product is the sum of all the products.

    SciPy's `hstack` and `vstack` would take most of the time of a `fold_in` of one item.
    """
    left_indptrs, left_columns, left_values = zip(*(pair.left for pair in operands), strict=True)
    right_indptrs, right_columns, right_values = zip(
        *(pair.right for pair in operands), strict=True
    )

    shifted_columns = []
    offset = 0
    for columns, right_indptr in zip(left_columns, right_indptrs, strict=True):
        shifted_columns.append(columns + offset)
        offset += len(right_indptr) - 1
    entry_rows = np.concatenate([expand_indptr(indptr) for indptr in left_indptrs])
    order = entry_rows.argsort(kind="stable")
    left = (
        np.asarray(sum(left_indptrs), np.int32),
        np.concatenate(shifted_columns, dtype=np.int32)[order],
        np.concatenate(left_values, dtype=np.float32)[order],
    )

    row_lengths = [np.diff(indptr) for indptr in right_indptrs]
    right = (
        np.concatenate([[0], *row_lengths]).cumsum(dtype=np.int32),
        np.concatenate(right_columns, dtype=np.int32),
        np.concatenate(right_values, dtype=np.float32),
    )
    return _CosineOperands(left, right)
