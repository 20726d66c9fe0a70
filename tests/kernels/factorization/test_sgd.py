"""The SGD epoch, compared with the analytic gradient."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from fastcf.kernels.factorization.grid import build_grid, compute_matrix_statistics
from fastcf.kernels.factorization.link import LogisticLink
from fastcf.kernels.factorization.sgd import SgdSide, pad_sgd_rows, run_epoch
from fastcf.kernels.runtime.layout import get_csr_arrays

pytestmark = pytest.mark.kernels


def test_run_epoch_takes_one_gradient_step_on_a_diagonal_matrix():
    rng = np.random.default_rng(0)
    size = 45
    rank = 20
    learning_rate = 0.1
    penalty = 0.9
    link = LogisticLink(low=1, span=4, gain=0.7, shift=0.2, weight=0.5)
    ratings = rng.uniform(1, 5, size)
    # Axis 0 of these arrays is the side: left, and then right.
    vectors = rng.normal(0, 0.4, (2, size, rank))
    row_rates, row_penalties = rng.random((2, 2, size), np.float32)
    rate_scales, penalty_scales = rng.random((2, 2, rank))
    sides = [
        SgdSide.from_rates(
            pad_sgd_rows(vectors[side]),
            row_rates[side],
            row_penalties[side],
            rate_scales[side],
            penalty_scales[side],
        )
        for side in range(2)
    ]
    matrix = get_csr_arrays(sparse.diags_array(ratings, format="csr"))
    grid = build_grid(matrix, compute_matrix_statistics(matrix, size))

    squared_error = run_epoch(grid, *sides, link, learning_rate, penalty, rng)

    sigmoid = expit(link.gain * (vectors[0] * vectors[1]).sum(axis=1) + link.shift)
    errors = ratings - link.low - link.span * sigmoid
    assert squared_error == pytest.approx((errors**2).sum(), rel=1e-5)
    derivatives = link.weight * errors * link.span * link.gain * sigmoid * (1 - sigmoid)
    for side in range(2):
        decay = penalty * np.outer(row_penalties[side], penalty_scales[side])
        direction = derivatives[:, None] * vectors[1 - side] - decay * vectors[side]
        step_sizes = learning_rate * np.outer(row_rates[side], rate_scales[side])
        expected = vectors[side] + step_sizes * direction
        np.testing.assert_allclose(sides[side].vectors[:, :rank], expected, atol=1e-5)
