"""Sparse matrices from items, or tags, to related items. A row's columns are in no order."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.arrays.sparse import expand_indptr, transpose_csr_arrays
from fastcf.kernels.ranking.decorrelation import fit_neighbor_weights
from fastcf.kernels.runtime.layout import Floats, Ints, get_csr_arrays
from fastcf.linalg.csr import (
    build_count_matrix,
    build_csr_array,
    count_column_entries,
    filter_entries,
    get_row_entry_indices,
    normalize_rows_l2,
    replace_values,
    scale_columns,
    scale_rows,
    sum_row_entries,
    transpose_csr,
)
from fastcf.linalg.tfidf import compute_tfidf_profiles
from fastcf.linalg.top_k import approximate_top_k_product, keep_largest_entries, keep_top_k_per_row
from fastcf.models.blend import constants
from fastcf.models.blend.sequences import select_latest_events
from fastcf.models.ease.constants import PENALTY_EXPONENT
from fastcf.models.ease.features import EaseFeatures, EaseSettings
from fastcf.models.ease.solver import solve_regression


class CosineNeighbors(NamedTuple):
    cosines: sparse.csr_array  # (item_count, item_count) without the diagonal
    diagonal: Floats  # (item_count,)
    smoothed_counts: Ints  # (item_count,) user counts plus 1


def choose_neighbor_count(positive_count: int, item_count: int) -> int:
    """Return how many entries each row of a similarity matrix keeps."""
    count = constants.NEIGHBORS_PER_EVENT * positive_count / item_count
    count = min(count, constants.MAX_VISITED_ENTRY_COUNT / max(1, positive_count))
    count = min(max(count, constants.MIN_NEIGHBOR_COUNT), constants.MAX_NEIGHBOR_COUNT)
    count = min(count, constants.MAX_MATRIX_ENTRY_COUNT / item_count)
    return int(max(8, count))


def subsample_high_degree_users(data: Dataset, seed: int) -> Dataset:
    """Drop random pairs of the users with the most items, whose co-occurrences grow quadratically.

    Returns:
        `data` itself, if its co-occurrences are within the limit.
    """
    pair_counts = np.diff(data.pairs.indptr)
    degrees = pair_counts.astype(np.float64)
    limit = max(constants.MAX_COOCCURRENCE_COUNT, constants.COOCCURRENCES_PER_EVENT * data.n_pairs)
    if np.square(degrees).sum() <= limit:
        return data
    max_degree = degrees.max()
    while np.square(np.minimum(degrees, max_degree)).sum() > limit:
        max_degree *= 0.9
    # One thread draws a number for every pair, so the numbers have only 16 bits.
    keep_probabilities = np.minimum(1, max_degree / degrees.clip(1))
    thresholds = (0xFFFF * keep_probabilities).astype(np.uint16)
    words = np.random.default_rng(seed).integers(1 << 64, size=data.n_pairs // 4 + 1, dtype="u8")
    keep_mask = words.view(np.uint16)[: data.n_pairs] <= thresholds.repeat(pair_counts)
    return data.replace(events=data.events.select_rows(data.events.expand_to_events(keep_mask)))


def fit_cosine_neighbors(confidences: sparse.csr_array, neighbor_count: int) -> CosineNeighbors:
    """Find each item's nearest columns of the (user_count, item_count) `confidences`."""
    degrees = np.maximum(1, np.diff(confidences.indptr))
    smoothed_counts = count_column_entries(confidences) + 1
    by_user = scale_rows(confidences, degrees ** (constants.USER_DEGREE_EXPONENT / 2))
    by_user = scale_columns(by_user, smoothed_counts**-0.5)
    transposed_arrays = transpose_csr_arrays(get_csr_arrays(by_user), by_user.shape[1])
    by_item = build_csr_array(transposed_arrays, by_user.shape[::-1])
    diagonal = sum_row_entries(by_item.indptr, by_item.data**2)
    cosines = approximate_top_k_product(by_item, by_user, neighbor_count)
    return CosineNeighbors(cosines, diagonal, smoothed_counts)


def fit_slim(neighbors: CosineNeighbors, neighbor_count: int) -> sparse.csr_array:
    """Regress each item on its nearest neighbors, with non-negative weights (Ning and Karypis 2011)."""
    counts = neighbors.smoothed_counts
    base_penalty = constants.SLIM_PENALTY * (neighbors.diagonal.mean() or 1)
    penalties = base_penalty * counts ** (PENALTY_EXPONENT - 1)
    diagonal = (neighbors.diagonal + penalties).astype(np.float32)
    gram = _prune_rows(neighbors.cosines, constants.SLIM_COSINE_COUNT)
    regressors = _prune_rows(gram, constants.SLIM_REGRESSOR_COUNT)
    weights = fit_neighbor_weights(get_csr_arrays(gram), diagonal, get_csr_arrays(regressors))
    by_target = filter_entries(replace_values(regressors, weights), weights > 0)
    by_target = scale_rows(by_target, counts**constants.SLIM_TARGET_EXPONENT)
    by_source = scale_rows(transpose_csr(by_target), counts**constants.SLIM_SOURCE_EXPONENT)
    return _prune_rows(by_source, neighbor_count)


def fit_ease(
    features: EaseFeatures, head_items: Ints, neighbor_count: int, uses_tags: bool
) -> sparse.csr_array:
    """Return `TagEASE`'s largest weights among the sorted `head_items`, at its initial settings."""
    settings = EaseSettings()
    tag_weight = settings.tag_weight if uses_tags else 0.0
    penalties = features.compute_penalties(settings.penalty, tag_weight)
    penalties *= min(1, constants.MAX_MEAN_EASE_PENALTY / penalties.mean())
    design = features.build_feature_matrix(tag_weight, head_items)
    weights = solve_regression(design, penalties[head_items])[:, : len(head_items)]
    entries = keep_largest_entries(weights, neighbor_count * len(head_items)).tocoo()
    shape = len(features.popularity), len(features.popularity)
    return build_count_matrix(head_items[entries.row], head_items[entries.col], shape, entries.data)


def build_item_tag_profiles(
    tag_counts: sparse.csr_array, idf_weights: Floats, max_tag_count: int
) -> sparse.csr_array:
    """Return each item's `max_tag_count` largest TF-IDF entries, in rows of norm 1 or 0.

    Args:
        tag_counts: (item_count, tag_count).
        idf_weights: (tag_count,).
    """
    profiles = compute_tfidf_profiles(tag_counts, idf_weights)
    return normalize_rows_l2(keep_top_k_per_row(profiles, max_tag_count))


def build_tag_items(
    tag_profiles: sparse.csr_array, item_weights: Floats, max_item_count: int
) -> sparse.csr_array:
    """Return a (tag_count, item_count) matrix of each tag's top items.

    Args:
        tag_profiles: (item_count, tag_count).
        item_weights: (item_count,) factors for its rows.
        max_item_count: the entries that each tag keeps.
    """
    return keep_top_k_per_row(transpose_csr(scale_rows(tag_profiles, item_weights)), max_item_count)


def fit_tag_neighbors(
    tag_profiles: sparse.csr_array, positive_counts: Floats, neighbor_count: int
) -> sparse.csr_array:
    """Find each item's nearest rows of `tag_profiles`. The (item_count,) counts break ties."""
    max_item_count = constants.MAX_VISITED_ENTRY_COUNT // max(1, tag_profiles.nnz)
    max_item_count = max(20, min(constants.MAX_ITEMS_PER_TAG, max_item_count))
    item_weights = (positive_counts + 1) ** constants.TAG_NEIGHBOR_TARGET_EXPONENT
    tag_items = build_tag_items(tag_profiles, item_weights, max_item_count)
    return approximate_top_k_product(tag_profiles, tag_items, neighbor_count)


def fit_transitions(
    indptr: Ints, items: Ints, positive_counts: Floats, neighbor_count: int
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return each item's successors and predecessors, as (item_count, item_count) matrices.

    Args:
        indptr: (user_count + 1,) offsets of each user's events.
        items: (event_count,) sorted by user and time.
        positive_counts: (item_count,).
        neighbor_count: the entries that each row keeps.
    """
    indptr, items = _subsample_sequences(indptr, items)
    users = expand_indptr(indptr)
    item_count = len(positive_counts)
    source_weights = (positive_counts + 3) ** np.float32(constants.TRANSITION_SOURCE_EXPONENT)
    target_weights = (positive_counts + 3) ** np.float32(constants.TRANSITION_TARGET_EXPONENT)
    one_hot_rows = np.arange(len(items) + 1, dtype=np.int32), items, source_weights[items]
    item_events = transpose_csr_arrays(one_hot_rows, item_count)
    occurrences = build_csr_array(item_events, (item_count, len(items)))

    def count_transitions(direction: int) -> sparse.csr_array:
        windows = _build_event_windows(users, items, target_weights, direction)
        return approximate_top_k_product(occurrences, windows, neighbor_count)

    return count_transitions(1), count_transitions(-1)


def _subsample_sequences(indptr: Ints, items: Ints) -> tuple[Ints, Ints]:
    """Keep about MAX_TRANSITION_EVENT_COUNT events: each user's latest, and then every k-th user."""
    limit = constants.MAX_TRANSITION_EVENT_COUNT
    lengths = np.diff(indptr)
    max_length = int(lengths.max(initial=0))
    while max_length > 8 and np.minimum(lengths, max_length).sum() > limit:
        max_length = max_length * 9 // 10
    indptr, latest_indices = select_latest_events(indptr, max_length)
    users = np.arange(0, len(lengths), 1 + len(latest_indices) // (limit + 1))
    indptr, sampled_indices = get_row_entry_indices(indptr, users)
    return indptr, items[latest_indices[sampled_indices]]


def _build_event_windows(
    users: Ints, items: Ints, item_weights: Floats, direction: int
) -> sparse.csr_array:
    """Return an (event_count, item_count) matrix of the items after (1) or before (-1) each event.

    Args:
        users, items: (event_count,) sorted by user and time.
        item_weights: (item_count,) factors for the columns.
        direction: 1 or -1.
    """
    max_lag = constants.MAX_TRANSITION_LAG
    event_count = len(items)
    event_indices = np.arange(event_count, dtype=np.int32)
    columns = np.empty((event_count, max_lag), np.int32)
    weights = np.empty((event_count, max_lag), np.float32)
    for lag in range(1, max_lag + 1):
        shift = direction * lag
        target_items = np.roll(items, -shift)
        is_valid = np.roll(event_indices, -shift) == event_indices + shift  # not wrapped around
        is_valid &= np.roll(users, -shift) == users
        decay = np.float32(constants.TRANSITION_DECAY**lag)
        columns[:, lag - 1] = target_items
        weights[:, lag - 1] = item_weights[target_items] * is_valid * decay
    indptr = max_lag * np.arange(event_count + 1, dtype=np.int32)
    shape = event_count, len(item_weights)
    return build_csr_array((indptr, columns.ravel(), weights.ravel()), shape)


def _prune_rows(matrix: sparse.csr_array, entry_count: int) -> sparse.csr_array:
    """Keep about the `entry_count` largest entries in each row of a square `matrix`."""
    identity = sparse.eye_array(matrix.shape[0], format="csr")
    return approximate_top_k_product(identity, matrix, entry_count)
