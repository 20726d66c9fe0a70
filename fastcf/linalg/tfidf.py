"""TF-IDF profiles, in which users or items are the documents and tags are the terms."""

import numpy as np
from scipy import sparse

from fastcf.kernels.runtime.layout import Floats
from fastcf.linalg.csr import (
    count_column_entries,
    filter_entries,
    normalize_rows_l1,
    normalize_rows_l2,
    replace_values,
)

MIN_DOCUMENT_FREQUENCY = 2  # a tag on a single item makes it similar to no other


def compute_idf_weights(
    counts: sparse.csr_array, min_document_frequency: int = MIN_DOCUMENT_FREQUENCY
) -> Floats:
    """Return the (tag_count,) square roots of the inverse document frequencies.

    Args:
        counts: shape (row_count, tag_count). A count below 1 is that fraction of a document,
            because in a tag genome every item has every tag.
        min_document_frequency: a tag with fewer entries gets the weight 0.
    """
    row_count, tag_count = counts.shape
    document_frequencies = np.bincount(counts.indices, np.minimum(counts.data, 1), tag_count)
    weights = np.sqrt(np.log((1 + row_count) / (1 + document_frequencies)))
    return np.where(count_column_entries(counts) >= min_document_frequency, weights, 0.0)


def compute_tfidf_profiles(counts: sparse.csr_array, weights: Floats) -> sparse.csr_array:
    """Return the L2-normalized rows of log(1 + `counts`) times the (tag_count,) `weights`."""
    values = np.log1p(counts.data) * weights[counts.indices]
    return normalize_rows_l2(filter_entries(replace_values(counts, values), values > 0))


def compute_classic_tfidf(counts: sparse.csr_array) -> sparse.csr_array:
    """Return each count's fraction of its row, times log2(row_count / document_frequency)."""
    idf_weights = np.log2(counts.shape[0] / np.maximum(1, count_column_entries(counts)))
    term_frequencies = normalize_rows_l1(counts).data
    return replace_values(counts, term_frequencies * idf_weights[counts.indices])
