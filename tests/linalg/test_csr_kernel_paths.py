"""The CSR operations that select a kernel or NumPy by array size, compared with SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastcf.kernels.runtime import launch
from fastcf.linalg.csr import build_count_matrix, sum_row_entries, transpose_csr, vstack_csr

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("min_kernel_size", [0, launch.MIN_KERNEL_SIZE])
def test_csr_operations_match_scipy(monkeypatch, min_kernel_size):
    monkeypatch.setattr(launch, "MIN_KERNEL_SIZE", min_kernel_size)
    rng = np.random.default_rng(0)
    rows = 2 * rng.integers(20, size=900)  # odd rows are empty
    columns = rng.integers(30, size=900)
    weights = rng.random(900)
    expected = sparse.coo_array((weights, (rows, columns)), (45, 31)).toarray()

    matrix = build_count_matrix(rows, columns, (45, 31), weights)

    assert matrix.nnz == np.count_nonzero(expected)
    assert_allclose(matrix.toarray(), expected, rtol=1e-6)
    assert_allclose(sum_row_entries(matrix.indptr, matrix.data), expected.sum(axis=1), rtol=1e-6)
    assert_allclose(transpose_csr(matrix).toarray(), expected.T, rtol=1e-6)
    stacked = vstack_csr(matrix, matrix[:7])
    assert_allclose(stacked.toarray(), np.vstack([expected, expected[:7]]), rtol=1e-6)
