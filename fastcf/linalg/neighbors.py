"""Cosine nearest neighbors among the rows of sparse matrices."""

import numpy as np
from scipy import sparse

from fastcf.linalg.csr import hstack_csr, normalize_rows_l2, transpose_csr
from fastcf.linalg.tfidf import MIN_DOCUMENT_FREQUENCY, compute_idf_weights, compute_tfidf_profiles
from fastcf.linalg.top_k import compute_top_k_product


def find_nearest_rows(profiles: sparse.csr_array, k: int) -> sparse.csr_array:
    """Return a (row_count, row_count) matrix of each row's cosines with its `k` nearest other rows."""
    normalized = normalize_rows_l2(profiles)
    diagonal = np.arange(normalized.shape[0])
    return compute_top_k_product(normalized, transpose_csr(normalized), k, diagonal)


def build_item_profiles(
    tag_counts: sparse.csr_array,
    positives: sparse.csr_array,
    min_document_frequency: int = MIN_DOCUMENT_FREQUENCY,
) -> sparse.csr_array:
    """Return unit rows in which each item's users and its tags have equal weight.

    Args:
        tag_counts: shape (item_count, tag_count).
        positives: shape (user_count, item_count).
        min_document_frequency: tags on fewer items are ignored.

    Returns:
        Shape (item_count, user_count + tag_count).
    """
    idf_weights = compute_idf_weights(tag_counts, min_document_frequency)
    tag_profiles = compute_tfidf_profiles(tag_counts, idf_weights)
    user_profiles = normalize_rows_l2(transpose_csr(positives))
    return normalize_rows_l2(hstack_csr(user_profiles, tag_profiles))
