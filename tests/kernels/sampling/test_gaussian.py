"""The Gaussian posterior kernel of a Gibbs half-sweep, against dense algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastcf.kernels.runtime.layout import get_csr_arrays
from fastcf.kernels.sampling import gaussian
from fastcf.kernels.sampling.noise import sample_standard_normal

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("dimensions", [2, 15, 16, 21, 129])
def test_sample_posterior_matches_dense_posterior(dimensions):
    rng = np.random.default_rng(0)
    row_count = 37
    column_count = 200
    shape = row_count, column_count
    row_densities = np.linspace(0, 1, row_count)[:, None]
    ratings = rng.normal(size=shape) * (rng.random(shape) < row_densities)
    column_vectors = rng.normal(0, 0.5, (column_count, dimensions)).astype(np.float32)
    prior_means = rng.normal(0, 0.5, (row_count, dimensions)).astype(np.float32)
    noise = rng.normal(0, 0.5, (row_count, dimensions)).astype(np.float32)
    column_weights = rng.uniform(0.5, 3, column_count).astype(np.float32)
    row_weights = rng.uniform(0.5, 3, row_count).astype(np.float32)
    prior_precisions = rng.uniform(0.5, 3, dimensions).astype(np.float32)

    likelihood = gaussian.Evidence(
        get_csr_arrays(sparse.csr_array(ratings)),
        gaussian.build_neighbor_table(column_vectors, column_weights),
    )
    prior = gaussian.Prior(prior_means, prior_precisions[None], row_weights)
    posterior = gaussian.sample_posterior(likelihood, prior, noise)

    for row in range(row_count):
        columns = np.flatnonzero(ratings[row])
        design_matrix = np.column_stack([np.ones(len(columns)), column_vectors[columns, 1:]])
        targets = ratings[row, columns] - column_vectors[columns, 0]
        weighted_design = row_weights[row] * column_weights[columns] * design_matrix.T
        precision_matrix = weighted_design @ design_matrix + np.diag(prior_precisions)
        right_hand_side = weighted_design @ targets + prior_precisions * prior_means[row]
        mean = np.linalg.solve(precision_matrix, right_hand_side)
        sample = mean + np.linalg.solve(np.linalg.cholesky(precision_matrix).T, noise[row])
        squared_error = column_weights[columns] @ (targets - design_matrix @ sample) ** 2
        assert_allclose(posterior.means[row], mean, atol=2e-4)
        assert_allclose(posterior.draws[row], sample, atol=2e-4)
        assert posterior.squared_errors[row] == pytest.approx(squared_error, rel=1e-3, abs=1e-3)


def test_over_relaxation_preserves_posterior_and_anticorrelates_samples():
    rng = np.random.default_rng(0)
    row_count = 40_000  # identical rows, which give independent samples of one posterior
    coefficient = 0.6
    column_vectors = rng.normal(size=(6, 3)).astype(np.float32)
    row_ratings = rng.normal(size=6).astype(np.float32)
    likelihood = gaussian.Evidence(
        get_csr_arrays(sparse.csr_array(np.tile(row_ratings, (row_count, 1)))),
        gaussian.build_neighbor_table(column_vectors, np.ones(6, np.float32)),
    )
    prior = gaussian.Prior(
        np.zeros((row_count, 3), np.float32),
        np.ones((1, 3), np.float32),
        np.ones(row_count, np.float32),
    )

    first = gaussian.sample_posterior(likelihood, prior, sample_standard_normal(rng, row_count, 3))
    second = gaussian.sample_posterior(
        likelihood,
        prior,
        sample_standard_normal(rng, row_count, 3),
        gaussian.OverRelaxation(first.draws, coefficient),
    )

    design_matrix = np.column_stack([np.ones(6), column_vectors[:, 1:]])
    covariance = np.linalg.inv(design_matrix.T @ design_matrix + np.eye(3))
    joint_covariance = np.kron([[1, -coefficient], [-coefficient, 1]], covariance)
    assert_allclose(np.cov(np.hstack([first.draws, second.draws]).T), joint_covariance, atol=0.01)
    errors = row_ratings - column_vectors[:, 0] - second.draws @ design_matrix.T
    assert_allclose(second.squared_errors, (errors**2).sum(1), rtol=1e-3)
