"""Fits a rating model's new users or items, each by ridge regression on the other side's rows."""

from typing import NamedTuple

import numpy as np

from fastcf.kernels.runtime.layout import Csr, Floats, Ints, as_contiguous_array
from fastcf.linalg.csr import sum_row_entries
from fastcf.linalg.ridge import compute_entry_influences, solve_ridge_rows
from fastcf.scoring.embeddings import Embeddings, prepend_bias

FIXED_BIAS_PRECISION = 1e15  # high enough to fix a bias at its prior mean
MIN_PRECISION = 1e-6


class Precisions(NamedTuple):
    prior: Floats  # of the bias and factors; broadcasts to (row_count, 1 + rank)
    ratings: Floats | None = None  # (entry_count,) None means 1


class RidgeProblem(NamedTuple):
    """One regression per row, in the units of the scorer's dot products."""

    indptr: Ints  # (row_count + 1,)
    targets: Floats  # (entry_count,)
    # One row per entry: the other side's factors, and as `bias` the pair's score without this row.
    regressors: Embeddings
    weights: Floats  # (entry_count,)
    prior_means: Floats  # (row_count, 1 + rank), as in `Embeddings.to_matrix`
    prior_precisions: Floats  # (row_count, 1 + rank)

    def solve_rows(self) -> Embeddings:
        """Return the posterior mean of each row's bias and factors."""
        entry_indices = np.arange(len(self.targets), dtype=np.int32)
        coefficients = solve_ridge_rows(
            (self.indptr, entry_indices, self.targets),
            self.regressors.to_matrix(),
            self.weights,
            self.prior_means,
            self.prior_precisions,
            prior_scales=np.ones(len(self.prior_means), np.float32),
        )
        return Embeddings.from_matrix(coefficients)

    def compute_variances(self) -> Embeddings:
        """Return the posterior variance of each coefficient, conditional on the others."""
        weighted_squares = self.weights[:, None] * self._build_design_matrix() ** 2
        information = sum_row_entries(self.indptr, weighted_squares)
        return Embeddings.from_matrix(1 / (self.prior_precisions + information))

    def compute_contributions(self, factors: Floats) -> Floats:
        """Return the (entry_count,) terms of a single row's dot product with the (rank,) `factors`."""
        design = self._build_design_matrix()
        target = prepend_bias(np.ones(1), factors[None])[0]
        influences = compute_entry_influences(
            design, self.weights, self.prior_precisions[0], target
        )
        residuals = self.targets - self.regressors.bias - design @ self.prior_means[0]
        return influences * residuals

    def _build_design_matrix(self) -> Floats:
        return prepend_bias(np.ones(len(self.regressors)), self.regressors.factors)


class EmbeddingPrior:
    """The empirical distribution of the fitted users or items, as a prior for new ones.

    Args:
        embeddings: the fitted rows, followed by the row for unknown ids.
        has_bias: whether the model fits a bias on this side.

    Attributes:
        means, variances: shape (1 + rank,); of the trained rows' bias and factors.
    """

    def __init__(self, embeddings: Embeddings, has_bias: bool) -> None:
        self._has_bias = has_bias
        self._unknown_row = embeddings.take_rows([-1])
        trained = _select_trained_rows(embeddings)
        self._fixed_bias = np.float32(0 if has_bias else trained.bias.mean(dtype=np.float64))
        self._other_bias_weight = np.float32(trained.get_other_bias_weight().mean(dtype=np.float64))
        # At rank 0, the fit's own prior is known: it is centered on the row for unknown ids.
        coefficients = self.get_coefficients(trained if embeddings.rank else self._unknown_row)
        self.means = coefficients.mean(0)
        self.variances = coefficients.var(0)

    def get_coefficients(self, embeddings: Embeddings) -> Floats:
        """Return the (row_count, 1 + rank) regression coefficients that `embeddings` represent."""
        bias = embeddings.bias if self._has_bias else np.zeros_like(embeddings.bias)
        return prepend_bias(bias, embeddings.factors)

    def build_problem(
        self, targets: Csr, other_side: Embeddings, prior_means: Floats, precisions: Precisions
    ) -> RidgeProblem:
        """Return the regressions of new rows on `other_side`.

        Args:
            targets: shape (row_count, len(other_side)); the dot products to fit.
            other_side: the fitted items if the new rows are users, and vice versa.
            prior_means: shape (row_count, 1 + rank).
            precisions: of the prior and of each target.
        """
        indptr, columns, values = targets
        regressors = other_side.take_rows(columns)
        baselines = (
            regressors.get_other_bias_weight() * self._fixed_bias
            + regressors.bias * self._other_bias_weight
        )
        prior_precisions = np.empty(prior_means.shape, np.float32)
        prior_precisions[:] = np.maximum(precisions.prior, MIN_PRECISION)
        if not self._has_bias:
            prior_precisions[:, 0] = FIXED_BIAS_PRECISION
        weights = precisions.ratings
        if weights is None:
            weights = np.ones(len(columns), np.float32)
        return RidgeProblem(
            indptr,
            as_contiguous_array(values, np.float32),
            Embeddings(baselines, regressors.factors),
            weights,
            as_contiguous_array(prior_means, np.float32),
            prior_precisions,
        )

    def solve_problem(self, problem: RidgeProblem) -> Embeddings:
        """Return one embedding per row of `problem`, in the form that the fitted rows have."""
        solution = problem.solve_rows()
        if self._has_bias:
            return solution
        other_bias_weights = np.full(len(solution), self._other_bias_weight)
        solution = Embeddings(
            solution.bias + self._fixed_bias, solution.factors, other_bias_weights
        )
        empty_rows = np.flatnonzero(np.diff(problem.indptr) == 0)
        return solution.replace_rows(empty_rows, self._unknown_row)


def _select_trained_rows(embeddings: Embeddings) -> Embeddings:
    """Return the rows that differ from the last one, or only the last one if none does."""
    weights = embeddings.get_other_bias_weight()
    is_trained = (embeddings.bias != embeddings.bias[-1]) | (weights != weights[-1])
    is_trained |= (embeddings.factors != embeddings.factors[-1]).any(1)
    return embeddings.take_rows(is_trained if is_trained.any() else [-1])
