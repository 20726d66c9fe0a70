"""The Gibbs steps for the prior of one side of `BayesianTagRec`. The dimensions are independent."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastcf.kernels.runtime.layout import Floats, Ints, get_csr_arrays, pad_rows, view_packed_rows
from fastcf.kernels.sampling.features import sample_coefficients
from fastcf.kernels.sampling.noise import sample_standard_normal
from fastcf.linalg.csr import transpose_csr
from fastcf.models.bayesian import constants as tuned

# The discrete support of the shape parameter of `NoisePrior`.
NOISE_SHAPE_GRID = np.geomspace(2, 200, 30)
# math.lgamma avoids the slow import of scipy.special.
LOG_GAMMA_GRID = np.array([math.lgamma(shape) for shape in NOISE_SHAPE_GRID])


def sample_precisions(
    rng: np.random.Generator, value_count: float, sums_of_squares: Floats, prior_variance: float
) -> Floats:
    """Sample the precisions of zero-mean Gaussians from their gamma posteriors.

    Args:
        rng: the random generator.
        value_count: the number of observed values of each Gaussian.
        sums_of_squares: of those values, shape (dimensions,).
        prior_variance: the prior is equivalent to two observations with this variance.
    """
    return rng.gamma(1 + value_count / 2, 1 / (prior_variance + sums_of_squares / 2))


class RegressionMoments(NamedTuple):
    """The sufficient statistics of the vectors X on the features F, over the rows with ratings."""

    cross_products: Floats  # F'X, shape (feature_count, dimensions)
    sums_of_squares: Floats  # of each column of X, shape (dimensions,)


class VectorPrior(NamedTuple):
    """A vector has the distribution N(features @ coefficients, diag(1 / precisions))."""

    coefficients: Floats  # (feature_count, dimensions)
    precisions: Floats  # (dimensions,)


class PriorRegression:
    """A Bayesian linear regression of the vectors on the features, which defines a `VectorPrior`.

    The coefficients of each group of features share a sampled prior precision. The first group
    contains the intercept as its first feature, and has a fixed, weak prior.

    Args:
        gram: F'F over the rows with ratings, shape (feature_count, feature_count).
        group_sizes: the numbers of consecutive features in each group.
        dimensions: the length of a vector.
    """

    def __init__(self, gram: Floats, group_sizes: tuple[int, ...], dimensions: int) -> None:
        feature_count = len(gram)
        self.gram = gram
        self.row_count = float(gram[0, 0])  # the intercept feature is 1
        self.groups = np.split(np.arange(feature_count), np.cumsum(group_sizes)[:-1])
        self.precisions = np.full(dimensions, tuned.INITIAL_PRECISION)
        self.coefficients = np.zeros((feature_count, dimensions))
        # A coefficient's prior precision is group_precisions * group_squared_norms, so that a
        # group's contribution to a vector element has the variance 1 / group_precisions.
        self.group_squared_norms = np.empty(feature_count)
        for group in self.groups:
            self.group_squared_norms[group] = gram[group, group].sum() / self.row_count + 1e-12
        self.group_precisions = np.full((feature_count, dimensions), 10 * tuned.INITIAL_PRECISION)
        self.group_precisions[self.groups[0]] = 1 / tuned.INTERCEPT_GROUP_VARIANCE

    def get_vector_prior(self) -> VectorPrior:
        return VectorPrior(
            np.ascontiguousarray(self.coefficients, np.float32),
            np.ascontiguousarray(self.precisions, np.float32),
        )

    def sample_parameters(self, moments: RegressionMoments, rng: np.random.Generator) -> None:
        """Sample the coefficients, the groups' precisions and the residual precisions, in order."""
        coefficients = self._sample_coefficients(moments.cross_products, rng)
        self.coefficients = coefficients
        for group in self.groups[1:]:
            sums_of_squares = self.group_squared_norms[group] @ coefficients[group] ** 2
            self.group_precisions[group] = sample_precisions(
                rng, len(group), sums_of_squares, tuned.GROUP_VARIANCE
            )
        # |X - F B|^2 = |X|^2 - B . (2 F'X - F'F B), for each dimension.
        explained = (coefficients * (2 * moments.cross_products - self.gram @ coefficients)).sum(0)
        squared_residuals = np.maximum(moments.sums_of_squares - explained, 0)
        self.precisions = sample_precisions(
            rng, self.row_count, squared_residuals, tuned.RESIDUAL_VARIANCE
        )

    def _sample_coefficients(self, cross_products: Floats, rng: np.random.Generator) -> Floats:
        """Sample each column from N(inverse(A) b, inverse(A)), as inverse(A) (b + L z) with A = L L'."""
        from scipy import linalg  # imported here because the import is slow

        # A, shape (dimensions, feature_count, feature_count). The einsum is a view of its diagonals.
        precision_matrices = self.precisions[:, None, None] * self.gram
        prior_precisions = self.group_precisions * self.group_squared_norms[:, None]
        np.einsum("kii->ki", precision_matrices)[:] += prior_precisions.T
        coefficients = self.precisions * cross_products  # b, which the loop overwrites
        for dimension, noise in enumerate(rng.standard_normal(coefficients.shape[::-1])):
            cholesky_factor = linalg.cholesky(
                precision_matrices[dimension].T, lower=True, overwrite_a=True, check_finite=False
            )
            right_hand_side = coefficients[:, dimension] + cholesky_factor @ noise
            solution, _ = linalg.lapack.dpotrs(cholesky_factor, right_hand_side, lower=True)
            coefficients[:, dimension] = solution
        return coefficients


class TagEffects:
    """The coefficient vectors of the sparse tag profiles in the items' prior mean.

    They are sampled one tag at a time, so the cost is linear in the number of profile entries.

    Args:
        tag_profiles: of the items with ratings, shape (row_count, tag_count).
        dimensions: the length of a vector.
    """

    def __init__(self, tag_profiles: sparse.csr_array, dimensions: int) -> None:
        profiles_by_tag = transpose_csr(tag_profiles)
        self.used_tags = np.flatnonzero(np.diff(profiles_by_tag.indptr))
        self._profiles_by_tag = get_csr_arrays(profiles_by_tag[self.used_tags])
        self._dimensions = dimensions
        self._padded_vectors = pad_rows(np.zeros((len(self.used_tags), dimensions)))
        self._precisions = np.full(dimensions, 10 * tuned.INITIAL_PRECISION)

    @property
    def vectors(self) -> Floats:
        """The current sample, shape (len(used_tags), dimensions)."""
        return self._padded_vectors[:, : self._dimensions]

    def sample_vectors(
        self, residuals: Floats, residual_precisions: Floats, rng: np.random.Generator
    ) -> None:
        """Sample each tag's vector, and then the vectors' prior precisions.

        Args:
            residuals: the item vectors minus their complete prior means, including the current tag
                effects, shape (row_count, dimensions).
            residual_precisions: shape (dimensions,).
            rng: the random generator.
        """
        noise = pad_rows(sample_standard_normal(rng, *self.vectors.shape))
        precisions = pad_rows(np.array([residual_precisions, self._precisions]))
        sample_coefficients(
            self._profiles_by_tag,
            view_packed_rows(pad_rows(residuals)),
            view_packed_rows(self._padded_vectors),
            view_packed_rows(noise),
            view_packed_rows(precisions),
        )
        self._precisions = sample_precisions(
            rng, len(self.used_tags), (self.vectors**2).sum(0), tuned.GROUP_VARIANCE
        )


class NoisePrior(NamedTuple):
    """The gamma prior of the rows' noise precisions.

    A rating's precision is the product of its user's and its item's. In the methods,
    `rating_counts`, `squared_errors` and the result have shape (row_count,).
    """

    shape: float = 10.0
    rate: float = 7.0
    is_homoscedastic: bool = False  # fixes the shape at the maximum of NOISE_SHAPE_GRID

    def sample_precisions(
        self, rating_counts: Ints, squared_errors: Floats, rng: np.random.Generator
    ) -> Floats:
        """Sample each row's noise precision from its conditional posterior."""
        shapes = self.shape + rating_counts / 2
        rates = self.rate + squared_errors / 2
        return rng.gamma(shapes, 1 / rates).astype(np.float32)

    def compute_expected_variances(self, rating_counts: Ints, squared_errors: Floats) -> Floats:
        """Return each row's conditional expectation of 1 / precision."""
        return (self.rate + squared_errors / 2) / (self.shape + rating_counts / 2 - 1)

    def sample_hyperparameters(
        self, noise_statistics: Floats, rng: np.random.Generator, has_unit_mean: bool
    ) -> "NoisePrior":
        """Return a prior with a newly sampled mean and shape.

        Args:
            noise_statistics: the number of rows, the sum of their precisions, and the sum of the
                logarithms of their precisions.
            rng: the random generator.
            has_unit_mean: fixes the mean at 1. One side needs this, since only products are observed.
        """
        row_count, precision_sum, log_precision_sum = noise_statistics
        mean = 1.0
        if not has_unit_mean:
            mean = 1 / rng.gamma(1 + row_count * self.shape, 1 / (1 + precision_sum * self.shape))
        rates = NOISE_SHAPE_GRID / min(mean, 1e4)
        if self.is_homoscedastic:
            return self._replace(shape=NOISE_SHAPE_GRID[-1], rate=rates[-1])
        log_likelihoods = (
            row_count * (NOISE_SHAPE_GRID * np.log(rates) - LOG_GAMMA_GRID)
            + NOISE_SHAPE_GRID * log_precision_sum
            - rates * precision_sum
        )
        # The Gumbel-max method samples an index with probability proportional to its likelihood.
        index = int(np.argmax(log_likelihoods + rng.gumbel(size=len(log_likelihoods))))
        return self._replace(shape=NOISE_SHAPE_GRID[index], rate=rates[index])
