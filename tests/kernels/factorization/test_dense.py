"""The dense matrix kernels, against NumPy."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastcf.kernels.factorization import dense
from fastcf.kernels.runtime import launch
from fastcf.kernels.runtime.layout import as_contiguous_array, pad_rows

pytestmark = pytest.mark.kernels


@pytest.mark.slow
@given(st.integers(0, 999), st.integers(1, 5000), st.sampled_from([16, 48, 80, 144]))
def test_dense_kernels_match_numpy_products(seed, row_count, width):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(row_count, width))
    square = rng.normal(size=(width, width))
    unpadded = as_contiguous_array(matrix[:, :21], np.float32)
    sum_tolerance = 1e-5 * row_count + 1e-5

    with mock.patch.object(launch, "MIN_KERNEL_SIZE", 0):
        gram = dense.compute_gram_matrix(pad_rows(matrix))
        cross_product = dense.multiply_transposed(pad_rows(matrix), unpadded)
        product = dense.multiply_matrices(unpadded, square[:21, :7])
        in_place_product = pad_rows(matrix)
        dense.multiply_matrices(in_place_product, square, out=in_place_product)

    assert_allclose(gram, matrix.T @ matrix, atol=sum_tolerance)
    assert_allclose(cross_product, matrix.T @ unpadded, atol=sum_tolerance)
    assert_allclose(product, unpadded @ square[:21, :7], atol=1e-4)
    assert_allclose(in_place_product, matrix @ square, atol=1e-4)
