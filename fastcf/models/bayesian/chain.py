"""The Markov chain of one side's vectors and noise precisions, with its running posterior moments."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from fastcf.kernels.factorization import dense
from fastcf.kernels.runtime.layout import HALF_LANES, Floats, Ints, pad_rows
from fastcf.kernels.sampling.gaussian import Evidence, OverRelaxation, Prior, sample_posterior
from fastcf.kernels.sampling.moments import accumulate_moments
from fastcf.kernels.sampling.noise import sample_standard_normal
from fastcf.models.bayesian import constants as tuned
from fastcf.models.bayesian.blocks import FactorBlock, split_into_blocks
from fastcf.models.bayesian.hyperpriors import NoisePrior, RegressionMoments

# The signature of `HalfSweep.build_likelihood`.
LikelihoodBuilder: TypeAlias = Callable[[FactorBlock, Floats], Evidence]

GRAM_BATCH_COUNT = 64  # limits the size of the float64 copy of the features


class SweepOptions(NamedTuple):
    """The options of one sweep, for both sides."""

    is_recorded: bool  # False during the burn-in
    over_relaxation: float  # `OverRelaxation.coefficient`; ignored if there is a single block

    @classmethod
    def from_sweep_index(cls, sweep: int, sweep_count: int) -> "SweepOptions":
        over_relaxation = 0.0
        if sweep >= tuned.OVER_RELAXATION_FIRST_SWEEP:
            scale = min(1, tuned.FULL_OVER_RELAXATION_MAX_SWEEPS / sweep_count)
            over_relaxation = tuned.OVER_RELAXATION * scale
        return cls(sweep >= tuned.BURN_IN_FRACTION * sweep_count, over_relaxation)


class PosteriorSummary(NamedTuple):
    """The posterior moments of one side, in standardized units."""

    means: Floats  # (row_count + 1, dimensions)
    variances: Floats  # (row_count + 1, dimensions)
    noise_variances: Floats  # (row_count + 1,) each row's factor in the variance of its ratings


class MarkovChain:
    """The state of the users or the items. A last row without ratings is for unknown ids.

    Args:
        rating_counts: shape (row_count,).
        features: of the prior mean, shape (row_count + 1, feature_count).
        dimensions: the length of a vector.
        rng: the random generator.

    Attributes:
        samples, conditional_means: from the last sweep, shape (row_count + 1, dimensions).
        noise_precisions: from the last sweep, shape (row_count + 1,).
        squared_errors: of `samples`, weighted by the other side's noise precisions, shape
            (row_count + 1,).
    """

    def __init__(
        self, rating_counts: Ints, features: Floats, dimensions: int, rng: np.random.Generator
    ) -> None:
        self.rng = rng
        self.rating_counts = np.append(rating_counts, 0)
        self.rated_rows = np.flatnonzero(rating_counts)
        self._unrated_rows = np.flatnonzero(self.rating_counts == 0)
        self._padded_features = pad_rows(features, HALF_LANES)
        self._feature_count = features.shape[1]
        self._blocks = split_into_blocks(dimensions - 1)

        shape = len(self.rating_counts), dimensions
        self.samples = np.zeros(shape, np.float32)
        self.conditional_means = np.zeros(shape, np.float32)
        self.noise_precisions = np.ones(len(self.rating_counts), np.float32)

        self.recorded_sweep_count = 0
        # Sums over the recorded sweeps of the conditional means, their squares, and the squared
        # deviations of the samples from them.
        self._moment_sums = np.zeros((3, *shape), np.float32)
        self._noise_variance_sums = np.zeros_like(self.noise_precisions)

    def compute_feature_gram(self) -> Floats:
        """Return F'F over the rated rows, shape (feature_count, feature_count), in float64."""
        batch_grams = []
        for rows in np.array_split(self.rated_rows, GRAM_BATCH_COUNT):
            batch = self._padded_features[rows, : self._feature_count].astype(np.float64)
            batch_grams.append(batch.T @ batch)
        return np.sum(batch_grams, 0)

    def compute_prior_means(self, coefficients: Floats) -> Floats:
        """Return the features times `coefficients`, which has shape (feature_count, dimensions)."""
        padding = self._padded_features.shape[1] - len(coefficients)
        padded_coefficients = np.pad(coefficients, ((0, padding), (0, 0)))
        return dense.multiply_matrices(self._padded_features, padded_coefficients)

    def sample_vectors(
        self,
        build_likelihood: LikelihoodBuilder,
        prior_means: Floats,
        prior_precisions: Floats,
        noise_prior: NoisePrior,
        options: SweepOptions,
    ) -> None:
        """Sample the vectors block by block, and then the noise precisions.

        Args:
            build_likelihood: called once for each block, in order.
            prior_means: shape (row_count + 1, dimensions).
            prior_precisions: shape (dimensions,).
            noise_prior: the prior of the noise precisions.
            options: of this sweep.
        """
        over_relaxation = options.over_relaxation if len(self._blocks) > 1 else 0.0
        for block in self._blocks:
            prior = Prior(
                block.extract_columns(prior_means),
                block.extract_columns(prior_precisions[None]),
                self.noise_precisions,
            )
            noise = sample_standard_normal(self.rng, *prior.means.shape)
            posterior = sample_posterior(
                build_likelihood(block, block.build_residual_update(self.samples)),
                prior,
                noise,
                OverRelaxation(block.extract_columns(self.samples), over_relaxation),
            )
            self.samples = block.replace_columns(self.samples, posterior.draws)
            self.conditional_means = block.replace_columns(self.conditional_means, posterior.means)
        self.squared_errors = posterior.squared_errors
        self.noise_precisions = noise_prior.sample_precisions(
            self.rating_counts, self.squared_errors, self.rng
        )
        if options.is_recorded:
            # Rao-Blackwellization: conditional expectations have less variance than the samples.
            self.recorded_sweep_count += 1
            accumulate_moments(self.conditional_means, self.samples, self._moment_sums)
            self._noise_variance_sums += noise_prior.compute_expected_variances(
                self.rating_counts, self.squared_errors
            )

    def compute_moments(self, vectors: Floats) -> RegressionMoments:
        """Return the moments of the rated rows of `vectors`, shape (row_count + 1, dimensions).

        To avoid a copy, the unrated rows are set to 0 during the call.
        """
        unrated_vectors = vectors[self._unrated_rows]
        vectors[self._unrated_rows] = 0
        cross_products = dense.multiply_transposed(self._padded_features, vectors)
        sums_of_squares = np.einsum("ij,ij->j", vectors, vectors, dtype=np.float64)
        vectors[self._unrated_rows] = unrated_vectors
        return RegressionMoments(cross_products[: self._feature_count], sums_of_squares)

    def compute_noise_statistics(self) -> Floats:
        """Return the statistics of the rated rows for `NoisePrior.sample_hyperparameters`."""
        precisions = self.noise_precisions[self.rated_rows].astype(np.float64)
        return np.array([len(precisions), precisions.sum(), np.log(precisions).sum()])

    def summarize_posterior(self) -> PosteriorSummary:
        """Return the moments over the recorded sweeps, by the law of total variance."""
        means, mean_squares, conditional_variances = self._moment_sums / self.recorded_sweep_count
        between_sweep_variances = np.maximum(mean_squares - means**2, 0)
        if len(self._blocks) == 1:
            fraction = tuned.BETWEEN_SWEEP_VARIANCE_FRACTION
        else:
            fraction = tuned.BLOCKED_BETWEEN_SWEEP_VARIANCE_FRACTION
        return PosteriorSummary(
            means=means,
            variances=conditional_variances + fraction * between_sweep_variances,
            noise_variances=self._noise_variance_sums / self.recorded_sweep_count,
        )
