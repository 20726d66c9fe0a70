"""Blocked sampling of long vectors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastcf
from fastcf.kernels.runtime.layout import get_csr_arrays
from fastcf.models.bayesian import blocks
from tests.helpers.metrics import fit_and_compute_rmse

pytestmark = pytest.mark.kernels


@pytest.mark.slow
@pytest.mark.parametrize("rank", [5, 47, 130])
def test_half_sweep_gives_each_block_its_partial_residuals(rank):
    rng = np.random.default_rng(0)
    ratings = sparse.csr_array(rng.normal(size=(20, 90)) * (rng.random((20, 90)) < 0.5))
    row_vectors = rng.normal(0, 0.3, (20, 1 + rank)).astype(np.float32)
    column_vectors = rng.normal(0, 0.3, (90, 1 + rank)).astype(np.float32)
    half_sweep = blocks.HalfSweep(get_csr_arrays(ratings), column_vectors, np.ones(90, np.float32))

    sampled_columns = []
    for block in blocks.split_into_blocks(rank):
        block_columns = range(block.start, block.stop)
        other_columns = np.delete(np.arange(1 + rank), [0, *block_columns])
        other_products = row_vectors[:, other_columns] @ column_vectors[:, other_columns].T
        likelihood = half_sweep.build_likelihood(block, block.build_residual_update(row_vectors))
        _, _, residuals = likelihood.ratings
        assert_allclose(residuals, (ratings - other_products)[ratings.nonzero()], atol=1e-5)

        samples = rng.normal(0, 0.3, block.extract_columns(row_vectors).shape).astype(np.float32)
        row_vectors = block.replace_columns(row_vectors, samples)
        sampled_columns += block_columns
    assert sampled_columns == list(range(1, 1 + rank))


@pytest.mark.slow
def test_blocked_sampling_matches_accuracy_of_single_block(monkeypatch):
    train, test = fastcf.synthetic(600, 300, 30_000).split()
    model = fastcf.BayesianTagRec(rank=50, sweeps=60)
    blocked_rmse = fit_and_compute_rmse(model, train, test)
    monkeypatch.setattr(blocks, "MAX_SINGLE_BLOCK_RANK", 50)
    single_block_rmse = fit_and_compute_rmse(model, train, test)
    assert 0 < abs(blocked_rmse - single_block_rmse) < 0.003
