"""The Gibbs steps for the priors, on data from known parameters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastcf.models.bayesian.hyperpriors import (
    NoisePrior,
    PriorRegression,
    RegressionMoments,
    TagEffects,
)

pytestmark = pytest.mark.kernels


def test_hyperprior_samples_recover_generating_parameters():
    rng = np.random.default_rng(0)
    row_count = 4000
    features = np.column_stack([np.ones(row_count), rng.normal(size=(row_count, 5))])
    profiles = sparse.csr_array(rng.random((row_count, 30)) * (rng.random((row_count, 30)) < 0.1))
    coefficients = rng.normal(0, 0.3, (6, 2))
    tag_vectors = rng.normal(0, 0.5, (30, 2))
    residual_stds = np.array([0.2, 0.5])
    vectors = features @ coefficients + profiles @ tag_vectors
    vectors += rng.normal(0, residual_stds, (row_count, 2))
    noise_shape = 5
    noise_rate = 2
    precisions = rng.gamma(noise_shape, 1 / noise_rate, row_count)
    noise_statistics = np.array([row_count, precisions.sum(), np.log(precisions).sum()])

    regression = PriorRegression(features.T @ features, group_sizes=(1, 5), dimensions=2)
    tag_effects = TagEffects(profiles, dimensions=2)
    noise_prior = NoisePrior()
    for _ in range(60):
        targets = vectors - profiles @ tag_effects.vectors
        moments = RegressionMoments(features.T @ targets, (targets**2).sum(0))
        regression.sample_parameters(moments, rng)
        residuals = targets - features @ regression.coefficients
        tag_effects.sample_vectors(residuals, regression.precisions, rng)
        noise_prior = noise_prior.sample_hyperparameters(noise_statistics, rng, has_unit_mean=False)

    assert_allclose(regression.coefficients, coefficients, atol=0.06)
    assert_allclose(tag_effects.vectors, tag_vectors, atol=0.2)
    assert_allclose(regression.precisions, residual_stds**-2, rtol=0.1)
    assert_allclose([noise_prior.shape, noise_prior.rate], [noise_shape, noise_rate], rtol=0.15)
