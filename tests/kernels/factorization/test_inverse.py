"""The blocked matrix inverse, against NumPy."""

import numpy as np
from numpy.testing import assert_allclose

from fastcf.kernels.factorization import inverse


def test_invert_matrix_in_several_blocks_matches_numpy(monkeypatch):
    monkeypatch.setattr(inverse, "BLOCK_SIZE", 16)
    features = np.random.default_rng(0).normal(size=(90, 53))
    gram = features.T @ features
    matrix = gram.astype(np.float32)
    inverse.invert_matrix(matrix)
    assert_allclose(matrix, np.linalg.inv(gram), atol=1e-6)
