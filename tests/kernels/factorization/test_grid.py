"""The grid of blocks for stratified SGD."""

import numpy as np
import pytest
from scipy import sparse

from fastcf.kernels.arrays.sparse import expand_indptr
from fastcf.kernels.factorization.grid import build_grid, compute_matrix_statistics
from fastcf.kernels.runtime.layout import get_csr_arrays

pytestmark = pytest.mark.kernels


def test_build_grid_partitions_entries_into_disjoint_stripes():
    dense = (np.random.default_rng(0).random((3000, 900), np.float32) - 0.8).clip(0)
    matrix = sparse.csr_array(dense)
    arrays = get_csr_arrays(matrix)

    grid = build_grid(arrays, compute_matrix_statistics(arrays, 900))

    assert grid.block_indptr.shape == (24, 10 + 1)
    assert (sparse.csr_array((grid.values, (grid.rows, grid.columns))) != matrix).nnz == 0
    blocks = expand_indptr(np.append(0, grid.block_indptr[:, 1:]))
    row_stripes, column_stripes = np.divmod(blocks, 10)
    for indices, stripes in ((grid.rows, row_stripes), (grid.columns, column_stripes)):
        pair_count = len(np.unique(stripes * 3000 + indices))
        assert pair_count == len(np.unique(indices))  # each index is in one stripe
