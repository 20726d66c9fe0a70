"""The two sides of the Gibbs sampler: the users on each shard, and the items on the client."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.data.rating_statistics import sample_ratings
from fastcf.kernels.arrays.sparse import transpose_csr_arrays
from fastcf.kernels.runtime.layout import Csr, Floats, Ints, as_contiguous_array, get_csr_arrays
from fastcf.kernels.sampling.gaussian import EMPTY_MATRIX, Evidence, compute_gram_matrices
from fastcf.linalg.csr import count_column_entries
from fastcf.models.bayesian.blocks import FactorBlock, HalfSweep
from fastcf.models.bayesian.chain import MarkovChain, PosteriorSummary, SweepOptions
from fastcf.models.bayesian.features import (
    FeatureProjections,
    build_user_features,
    get_item_group_sizes,
    propagate_item_vectors,
)
from fastcf.models.bayesian.hyperpriors import (
    NoisePrior,
    PriorRegression,
    RegressionMoments,
    TagEffects,
    VectorPrior,
)
from fastcf.models.bayesian.temporal_effects import TemporalEffects
from fastcf.models.bayesian.temporal_fitting import (
    ChronologicalRatings,
    ResidualStatistics,
    TimestampSample,
)
from fastcf.models.factorization import standardize_ratings
from fastcf.models.shards import LocalShard, Shards


class UserStatistics(NamedTuple):
    """The statistics of one sweep over a shard's users. Each field is additive over the shards."""

    cross_products: Floats  # as in `RegressionMoments`
    sums_of_squares: Floats  # as in `RegressionMoments`
    noise_statistics: Floats  # for `NoisePrior.sample_hyperparameters`
    squared_error: float

    @property
    def moments(self) -> RegressionMoments:
        return RegressionMoments(self.cross_products, self.sums_of_squares)


class GibbsWorker:
    """The standardized ratings of one shard, and the Markov chain of its users."""

    def __init__(self, data: Dataset, shard_index: int, seed: int, dimensions: int) -> None:
        self._data = data
        self._dimensions = dimensions
        self._rng = np.random.default_rng([seed, 1 + shard_index])

    # Initialization

    def compute_totals(self) -> tuple[Ints, float, float]:
        """Return the (item_count,) rating counts, and the sums of the ratings and their squares."""
        ratings = self._data.ratings
        rating_sum = ratings.data.sum(dtype=np.float64)
        squared_rating_sum = np.einsum("i,i", ratings.data, ratings.data, dtype=np.float64)
        return count_column_entries(ratings), rating_sum, squared_rating_sum

    def get_rating_counts(self) -> Ints:
        """Return each user's number of ratings, shape (user_count,)."""
        return np.diff(self._data.ratings.indptr)

    def compute_mode_fraction(self) -> float:
        """Return the relative frequency of the most frequent value in a sample of the ratings."""
        sample = sample_ratings(self._data.ratings.data)
        _, value_counts = np.unique(sample, return_counts=True)
        return value_counts.max(initial=0) / max(1, len(sample))

    def standardize_ratings(self, mean: float, std: float) -> None:
        self._ratings_by_user = standardize_ratings(self._data.ratings, mean, std)
        self._ratings_by_item = transpose_csr_arrays(self._ratings_by_user, len(self._data.items))

    def propagate_item_vectors(self, item_vectors: Floats) -> Floats:
        """Apply `propagate_item_vectors` to this shard and the (item_count, width) vectors."""
        return propagate_item_vectors(self._ratings_by_user, self._ratings_by_item, item_vectors)

    def initialize_chain(self, projections: FeatureProjections) -> Floats:
        """Create the users' chain, and return the Gram matrix of their features."""
        features = build_user_features(self._data, projections)
        self._chain = MarkovChain(self.get_rating_counts(), features, self._dimensions, self._rng)
        return self._chain.compute_feature_gram()

    # Sampling

    def sample_users(
        self,
        item_vectors: Floats,
        item_noise_precisions: Floats,
        prior: VectorPrior,
        noise_prior: NoisePrior,
        options: SweepOptions,
    ) -> UserStatistics:
        """Sample the users' vectors and noise precisions, given the items'.

        `item_vectors` has shape (item_count + 1, dimensions), and `item_noise_precisions`
        (item_count + 1,).
        """
        chain = self._chain
        ratings = _append_empty_row(self._ratings_by_user)
        half_sweep = HalfSweep(ratings, item_vectors, item_noise_precisions)
        prior_means = chain.compute_prior_means(prior.coefficients)
        chain.sample_vectors(
            half_sweep.build_likelihood, prior_means, prior.precisions, noise_prior, options
        )
        moments = chain.compute_moments(chain.samples)
        return UserStatistics(
            cross_products=moments.cross_products,
            sums_of_squares=moments.sums_of_squares,
            noise_statistics=chain.compute_noise_statistics(),
            squared_error=chain.squared_errors.sum(dtype=np.float64),
        )

    def build_item_likelihood(self, block: FactorBlock, residual_update: Floats) -> Evidence:
        """Call `HalfSweep.build_likelihood` for the items. The first block starts a half-sweep."""
        if block.start == 1:
            self._item_half_sweep = HalfSweep(
                _append_empty_row(self._ratings_by_item),
                self._chain.samples,
                self._chain.noise_precisions,
            )
        return self._item_half_sweep.build_likelihood(block, residual_update)

    def compute_item_grams(self, block: FactorBlock, residual_update: Floats) -> Floats:
        """Return that likelihood as each item's packed Gram matrix, which is additive over shards."""
        likelihood = self.build_item_likelihood(block, residual_update)
        return compute_gram_matrices(likelihood, 1 + block.stop - block.start)

    def summarize_posterior(self) -> PosteriorSummary:
        return self._chain.summarize_posterior()

    # Temporal effects. These methods delegate to `ChronologicalRatings`.

    def has_timestamps(self) -> bool:
        return self._data.events.time is not None

    def sample_timestamps(self) -> TimestampSample:
        """Sort the ratings by time, and return a sample. Call this before the methods below."""
        [rng] = self._rng.spawn(1)
        self._chronological = ChronologicalRatings(self._data.events, self._ratings_by_user, rng)
        return self._chronological.sample_timestamps()

    def initialize_temporal_state(self, effects: TemporalEffects) -> None:
        self._chronological.build_indices(effects)

    def compute_residual_statistics(
        self, item_vectors: Floats, effects: TemporalEffects
    ) -> ResidualStatistics:
        """Return this shard's statistics, given the (item_count, width) `item_vectors`."""
        return self._chronological.compute_residual_statistics(
            self._chain.conditional_means, self._chain.noise_precisions, item_vectors, effects
        )

    def subtract_temporal_effects(self, effects: TemporalEffects) -> None:
        """Replace the sampler's ratings by the original ones minus `effects`."""
        values_by_user, values_by_item = self._chronological.subtract_temporal_effects(effects)
        self._ratings_by_user = (*self._ratings_by_user[:2], values_by_user)
        self._ratings_by_item = (*self._ratings_by_item[:2], values_by_item)

    def release_temporal_state(self) -> None:
        del self._chronological


def gather_item_likelihood(shards: Shards, block: FactorBlock, residual_update: Floats) -> Evidence:
    """Return the items' likelihood: a local shard's ratings, or the sum of remote Gram matrices."""
    if isinstance(shards, LocalShard):
        return shards.call_workers(GibbsWorker.build_item_likelihood, block, residual_update)[0]
    shard_grams = shards.call_workers(GibbsWorker.compute_item_grams, block, residual_update)
    grams = as_contiguous_array(functools.reduce(np.add, shard_grams))
    no_ratings = get_csr_arrays(sparse.csr_array((len(grams), 0)))
    return Evidence(no_ratings, EMPTY_MATRIX, grams)


class ItemSampler:
    """The items' Markov chain, with their prior regression, tag effects and noise prior.

    Args:
        rating_counts: shape (item_count,).
        features: from `build_item_features`.
        tag_profiles: shape (item_count, tag_count).
        initial_vectors: shape (item_count + 1, dimensions).
        is_homoscedastic: as in `NoisePrior`.
        rng: the random generator.
    """

    def __init__(
        self,
        rating_counts: Ints,
        features: Floats,
        tag_profiles: sparse.csr_array,
        initial_vectors: Floats,
        is_homoscedastic: bool,
        rng: np.random.Generator,
    ) -> None:
        row_count, dimensions = initial_vectors.shape
        self.chain = MarkovChain(rating_counts, features, dimensions, rng)
        self.chain.samples[:] = initial_vectors
        feature_gram = self.chain.compute_feature_gram()
        self._regression = PriorRegression(feature_gram, get_item_group_sizes(), dimensions)
        self._noise_prior = NoisePrior(shape=50, rate=50, is_homoscedastic=is_homoscedastic)

        self._tag_effects = TagEffects(tag_profiles[self.chain.rated_rows], dimensions)
        used_tags = self._tag_effects.used_tags
        self._tag_profiles = tag_profiles[:, used_tags]
        self._tag_profiles.resize(row_count, len(used_tags))  # adds the row for unknown ids
        self._tag_offsets = np.zeros_like(self.chain.samples)  # the tags' term in the prior means
        self._tag_vector_sums = np.zeros_like(self._tag_effects.vectors)

    def sample_items(self, shards: Shards, options: SweepOptions) -> None:
        """Sample the vectors, the noise prior, the tag effects and the regression, in order."""
        chain = self.chain
        prior = self._regression.get_vector_prior()
        prior_means = chain.compute_prior_means(prior.coefficients) + self._tag_offsets
        build_likelihood = functools.partial(gather_item_likelihood, shards)
        chain.sample_vectors(
            build_likelihood, prior_means, prior.precisions, self._noise_prior, options
        )
        self._noise_prior = self._noise_prior.sample_hyperparameters(
            chain.compute_noise_statistics(), chain.rng, has_unit_mean=True
        )

        residuals = (chain.samples - prior_means)[chain.rated_rows]
        self._tag_effects.sample_vectors(residuals, prior.precisions, chain.rng)
        if options.is_recorded:
            self._tag_vector_sums += self._tag_effects.vectors
        self._tag_offsets = self._tag_profiles @ self._tag_effects.vectors

        moments = chain.compute_moments(chain.samples - self._tag_offsets)
        self._regression.sample_parameters(moments, chain.rng)

    def compute_mean_tag_vectors(self, row_count: int) -> Floats:
        """Return the posterior mean tag effects by tag code, shape (row_count, dimensions)."""
        vectors = np.zeros((row_count, self._tag_vector_sums.shape[1]), np.float32)
        used_tags = self._tag_effects.used_tags
        vectors[used_tags] = self._tag_vector_sums / self.chain.recorded_sweep_count
        return vectors


def _append_empty_row(matrix: Csr) -> Csr:
    indptr, indices, values = matrix
    return np.append(indptr, indptr[-1]), indices, values
