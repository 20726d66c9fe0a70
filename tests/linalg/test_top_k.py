"""Top-k selection, and how it breaks ties."""

import numpy as np
import pytest
from scipy import sparse

from fastcf.linalg import top_k

VALUES = np.array([1, 5, 3, 5, 0, 3])


@pytest.mark.parametrize("find_indices", [top_k.find_top_k, top_k.find_top_k_counts])
@pytest.mark.parametrize("k", [None, 0, 3, 6, 10])
def test_find_top_k_prefers_the_lower_index(find_indices, k):
    assert find_indices(VALUES, k).tolist() == [1, 3, 2, 5, 0, 4][:k]


def test_partition_top_k_selects_within_each_row():
    indices = top_k.partition_top_k(np.array([[1, 9, 3, 7], [8, 2, 6, 4]]), 2)
    assert np.sort(indices).tolist() == [[1, 3], [0, 2]]


def test_keep_top_k_per_row_prefers_the_earlier_entry():
    matrix = sparse.csr_array(np.array([[2, 3, 2, 1], [0, 0, 1, 0]], np.float32))
    assert top_k.keep_top_k_per_row(matrix, 2).toarray().tolist() == [[2, 3, 0, 0], [0, 0, 1, 0]]


def test_keep_largest_entries_compares_magnitudes():
    weights = np.array([[1, -8], [6, 2]], np.float32)
    assert top_k.keep_largest_entries(weights, 2).toarray().tolist() == [[0, -8], [6, 0]]


def test_compute_top_k_product_skips_excluded_columns_and_long_rows():
    left = sparse.csr_array(np.array([[1, 1]], np.float32))
    right = sparse.csr_array(np.array([[5, 4, 0], [1, 1, 9]], np.float32))
    product = top_k.compute_top_k_product(left, right, 1, np.array([0]), max_row_length=2)
    assert product.toarray().tolist() == [[0, 4, 0]]
