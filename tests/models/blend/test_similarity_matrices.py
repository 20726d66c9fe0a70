from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

from fastcf.kernels.ranking import candidates
from fastcf.kernels.ranking.decorrelation import fit_neighbor_weights
from fastcf.kernels.runtime.layout import get_csr_arrays
from fastcf.linalg.top_k import approximate_top_k_product
from fastcf.models.blend.similarity_matrices import fit_transitions
from tests.helpers import naive


@given(st.integers(0, 999), st.integers(1, 60), st.integers(1, 70), st.floats(0, 0.5))
def test_approximate_top_k_product_keeps_largest_entries(seed, item_count, k, density):
    rng = np.random.default_rng(seed)
    left = rng.random((item_count, 9)) * (rng.random((item_count, 9)) < density)
    right = rng.random((9, item_count)) * (rng.random((9, item_count)) < density)
    product = left @ right * (1 - np.eye(item_count))
    with mock.patch.object(candidates, "ENTRY_BATCH_SIZE", 200):  # forces several batches
        top_k = approximate_top_k_product(sparse.csr_array(left), sparse.csr_array(right), k)
    actual = top_k.toarray()
    keep_mask = actual > 0
    assert_allclose(actual[keep_mask], product[keep_mask], rtol=1e-5)
    assert_array_equal(keep_mask.sum(1), np.minimum(k, (product > 0).sum(1)))
    min_retained = np.where(keep_mask, actual, np.inf).min(1)
    max_dropped = np.where(keep_mask, 0, product).max(1)
    assert (max_dropped <= 1.07 * min_retained).all()


@given(st.lists(st.lists(st.integers(0, 9), max_size=14), min_size=1, max_size=6))
def test_fit_transitions_matches_dense_counts(sequences):
    indptr = np.cumsum([0, *map(len, sequences)], dtype=np.int32)
    items = np.array([item for sequence in sequences for item in sequence], np.int32)
    positive_counts = np.arange(10, dtype=np.float32)
    counts = naive.compute_transition_matrix(sequences, 10, 0.65, 8)
    scales = np.outer((positive_counts + 3) ** -0.6, (positive_counts + 3) ** -0.25)
    successors, predecessors = fit_transitions(indptr, items, positive_counts, 10)
    assert_allclose(successors.toarray(), counts * scales, rtol=1e-5)
    assert_allclose(predecessors.toarray(), counts.T * scales, rtol=1e-5)


@pytest.mark.slow
@given(st.integers(0, 999), st.integers(2, 40))
def test_fit_neighbor_weights_matches_non_negative_ridge(seed, item_count):
    penalty = 30
    positives = np.random.default_rng(seed).random((60, item_count)) < 0.2
    gram = 1.0 * positives.T @ positives
    neighbors = sparse.csr_array(gram - np.diag(gram.diagonal()))
    arrays = get_csr_arrays(neighbors)
    weights = fit_neighbor_weights(arrays, np.float32(gram.diagonal() + penalty), arrays)
    for item, actual in enumerate(np.split(weights, neighbors.indptr[1:-1])):
        sources = neighbors[[item]].indices
        if len(sources):
            design = np.vstack([positives[:, sources], penalty**0.5 * np.eye(len(sources))])
            response = np.append(positives[:, item], np.zeros(len(sources)))
            assert_allclose(actual, optimize.nnls(design, response)[0], atol=2e-3)
