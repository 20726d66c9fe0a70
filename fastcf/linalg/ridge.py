"""Weighted ridge regression of the rows of a sparse matrix on fixed vectors."""

import numpy as np

from fastcf.kernels.runtime.layout import Csr, Floats
from fastcf.kernels.sampling.gaussian import Evidence, Prior, build_neighbor_table, sample_posterior


def solve_ridge_rows(
    targets: Csr,
    regressors: Floats,
    regressor_weights: Floats,
    prior_means: Floats,
    prior_precisions: Floats,
    prior_scales: Floats,
) -> Floats:
    """Return the (row_count, 1 + rank) bias and factors that best fit each row of `targets`.

    Entry (i, j) is modeled as the two biases plus the dot product of the two rows' factors.

    Args:
        targets: shape (row_count, column_count).
        regressors: shape (column_count, 1 + rank); each column's fixed bias and factors.
        regressor_weights: shape (column_count,); the weight of each column's squared errors.
        prior_means: shape (row_count, 1 + rank).
        prior_precisions: shape (row_count, 1 + rank), or (1, 1 + rank) for all rows.
        prior_scales: shape (row_count,); each row's prior variances are multiplied by its scale.
    """
    evidence = Evidence(targets, build_neighbor_table(regressors, regressor_weights))
    prior = Prior(prior_means, prior_precisions, prior_scales)
    zero_noise = np.zeros_like(prior_means)
    return sample_posterior(evidence, prior, zero_noise).means


def compute_entry_influences(
    design: Floats, weights: Floats, penalties: Floats, target: Floats
) -> Floats:
    """Return the (entry_count,) derivative of one regression's prediction by each observed value.

    Args:
        design: shape (entry_count, coefficient_count).
        weights: shape (entry_count,); the weight of each squared error.
        penalties: shape (coefficient_count,); the L2 penalty of each coefficient.
        target: shape (coefficient_count,); the prediction is its dot product with the coefficients.
    """
    hessian = (design.T * weights) @ design + np.diag(penalties)
    return design @ np.linalg.solve(hessian, target) * weights
