"""Matrix factorization by block Gibbs sampling, with priors regressed on tags and co-ratings.

    r_ui ~ N(mean + b_u + b_i + p_u . q_i, 1 / (t_u t_i))       for standardized ratings
    [b_u, p_u] ~ N(the user's features @ B_U, diagonal)
    [b_i, q_i] ~ N(the item's features @ B_I + its tag profile @ T, diagonal)

B_U, B_I, T, all variances, and the gamma priors of the noise precisions t are also sampled. If the
ratings have timestamps, their mean also includes the terms of `temporal_effects.py`.
"""

from dataclasses import replace

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.kernels.runtime.blas import limit_blas_threads
from fastcf.kernels.runtime.layout import Floats, Ints
from fastcf.linalg.tfidf import compute_idf_weights, compute_tfidf_profiles
from fastcf.models.bayesian import constants as tuned
from fastcf.models.bayesian import features, temporal_fitting
from fastcf.models.bayesian.chain import PosteriorSummary, SweepOptions
from fastcf.models.bayesian.gibbs import GibbsWorker, ItemSampler, UserStatistics
from fastcf.models.bayesian.hyperpriors import NoisePrior, PriorRegression
from fastcf.models.bayesian.scorer import BayesianScorer, PosteriorVariances
from fastcf.models.bayesian.temporal_effects import TemporalEffects
from fastcf.models.factorization import LowRankModel, build_identity_transform, compute_mean_and_std
from fastcf.models.memory_footprint import MemoryFootprint
from fastcf.models.parameters import parameter
from fastcf.models.rating import PredictiveStdModel
from fastcf.models.shards import Shards, concatenate_user_rows, sum_shard_results
from fastcf.models.tagrec.model import TagRec
from fastcf.scoring.embeddings import Embeddings
from fastcf.scoring.ratings import RatingScorer
from fastcf.utils.progress import track_steps

# In standard deviations of the ratings. A larger or NaN value from SGD has diverged, and is set to 0.
MAX_WARM_START_MAGNITUDE = 100


class BayesianTagRec(LowRankModel, PredictiveStdModel):
    """The most accurate rating model, with no penalty or learning rate to tune. Tags are optional.

    Example:
        >>> train, test = fastcf.synthetic().split()
        >>> fastcf.evaluate(fastcf.BayesianTagRec(sweeps=20).fit(train), test)["rmse"] < 0.8
        True
    """

    sweeps: int | None = parameter(
        None,
        "the number of Gibbs sweeps, of which the first quarter is burn-in; "
        "by default from 200 on small data down to 40 from 9M ratings",
        at_least=2,
    )

    _memory_footprint = MemoryFootprint(
        per_user=(480, 48),
        per_item=(900, 56),
        per_tag=(0, 28),
        per_rating=32,
        per_tagging=48,
        per_timestamp=52,
    )

    def _learn_from_shards(self, data: Dataset, shards: Shards) -> RatingScorer:
        return self._learn_ratings(data, shards)

    @limit_blas_threads()
    def _fit_scorer(self, data: Dataset, shards: Shards) -> BayesianScorer:
        initial_item_vectors = self._compute_warm_start(data, shards)
        sampler = _GibbsSampler(data, shards, initial_item_vectors, self.seed)
        sweep_count = self.sweeps or _choose_sweep_count(sampler.item_rating_counts)
        update_sweeps = [
            int(fraction * sweep_count) for fraction in tuned.TEMPORAL_UPDATE_FRACTIONS
        ]
        training_curve = []
        for sweep in track_steps(range(sweep_count)):
            rmse = sampler.run_sweep(SweepOptions.from_sweep_index(sweep, sweep_count))
            training_curve.append({"train_rmse": rmse})
            if sweep in update_sweeps:
                sampler.update_temporal_effects(is_last_update=sweep == update_sweeps[-1])
        return sampler.build_scorer(training_curve)

    def _compute_warm_start(self, data: Dataset, shards: Shards) -> Floats:
        """Return item vectors from a short SGD fit without tags, shape (item_count + 1, 1 + rank)."""
        sgd_model = TagRec(
            rank=self.rank,
            epochs=tuned.WARM_START_EPOCHS,
            user_tag_weight=0,
            item_tag_weight=0,
            seed=self.seed,
        )
        vectors = sgd_model._fit_scorer(data, shards).items.to_matrix()
        return np.where(np.abs(vectors) < MAX_WARM_START_MAGNITUDE, vectors, 0)


class _GibbsSampler:
    """The client's state of one fit: the items, the users' priors and the temporal effects.

    Constructing it starts a `GibbsWorker` on each shard. `initial_item_vectors` has shape
    (item_count + 1, 1 + rank).
    """

    def __init__(
        self, data: Dataset, shards: Shards, initial_item_vectors: Floats, seed: int
    ) -> None:
        dimensions = initial_item_vectors.shape[1]
        self._data = data
        self._shards = shards
        self._rng = np.random.default_rng(seed)

        shards.start_workers(GibbsWorker, seed, dimensions)
        shard_totals = shards.call_workers(GibbsWorker.compute_totals)
        self.item_rating_counts, rating_sum, squared_rating_sum = sum_shard_results(shard_totals)
        self._rating_count = self.item_rating_counts.sum()
        self._mean, self._std = compute_mean_and_std(
            data, self._rating_count, rating_sum, squared_rating_sum
        )
        shards.call_workers(GibbsWorker.standardize_ratings, self._mean, self._std)

        co_rating_basis = features.estimate_leading_eigenvectors(
            self._multiply_by_co_rating_matrix,
            (len(self.item_rating_counts), tuned.CO_RATING_DIMENSIONS),
            self._rng,
        )
        tag_counts = data.item_tag_counts
        tag_profiles = compute_tfidf_profiles(tag_counts, compute_idf_weights(tag_counts))
        tag_basis = features.embed_tags(tag_profiles, self._rng)
        self._projections = features.FeatureProjections(
            items=np.hstack([co_rating_basis, tag_profiles @ tag_basis]), tags=tag_basis
        )

        is_homoscedastic = _should_use_homoscedastic_noise(shards)
        user_gram = np.sum(shards.call_workers(GibbsWorker.initialize_chain, self._projections), 0)
        self._user_regression = PriorRegression(
            user_gram, features.get_user_group_sizes(), dimensions
        )
        self._user_noise_prior = NoisePrior(is_homoscedastic=is_homoscedastic)
        self._recorded_user_coefficients: list[Floats] = []

        item_features = features.build_item_features(
            self.item_rating_counts, tag_counts, self._multiply_by_co_rating_matrix(co_rating_basis)
        )
        self._items = ItemSampler(
            self.item_rating_counts,
            item_features,
            tag_profiles,
            initial_item_vectors,
            is_homoscedastic,
            self._rng,
        )
        self._temporal_effects = _initialize_temporal_effects(shards, self.item_rating_counts)

    def run_sweep(self, options: SweepOptions) -> float:
        """Sample the users, their priors and the items. Return the weighted training RMSE."""
        shard_statistics = self._shards.call_workers(
            GibbsWorker.sample_users,
            self._items.chain.samples,
            self._items.chain.noise_precisions,
            self._user_regression.get_vector_prior(),
            self._user_noise_prior,
            options,
        )
        statistics = UserStatistics(*sum_shard_results(shard_statistics))
        self._user_regression.sample_parameters(statistics.moments, self._rng)
        self._user_noise_prior = self._user_noise_prior.sample_hyperparameters(
            statistics.noise_statistics, self._rng, has_unit_mean=False
        )
        if options.is_recorded:
            self._recorded_user_coefficients.append(self._user_regression.coefficients)
        self._items.sample_items(self._shards, options)
        return float(self._std * (statistics.squared_error / self._rating_count) ** 0.5)

    def update_temporal_effects(self, is_last_update: bool) -> None:
        """Refit the temporal effects, if there are any, and subtract them from the shards' ratings."""
        if self._temporal_effects is None:
            return
        shard_statistics = self._shards.call_workers(
            GibbsWorker.compute_residual_statistics,
            self._items.chain.conditional_means,
            self._temporal_effects,
        )
        statistics = temporal_fitting.ResidualStatistics(*sum_shard_results(shard_statistics))
        self._temporal_effects = temporal_fitting.refit_temporal_effects(
            self._temporal_effects, statistics
        )
        self._shards.call_workers(GibbsWorker.subtract_temporal_effects, self._temporal_effects)
        if is_last_update:
            self._shards.call_workers(GibbsWorker.release_temporal_state)

    def build_scorer(self, training_curve: list[dict[str, float]]) -> BayesianScorer:
        """Convert the posterior from standardized units to rating units.

        The users' biases absorb the mean, and the users' factors and noise absorb the std.
        """
        std = self._std
        users, user_variances = _rescale_posterior(
            _gather_user_posterior(self._shards), self._mean, bias_scale=std, factor_scale=std
        )
        items, item_variances = _rescale_posterior(
            self._items.chain.summarize_posterior(), 0, bias_scale=std, factor_scale=1
        )
        rating_counts = np.concatenate(self._shards.call_workers(GibbsWorker.get_rating_counts))
        user_effects = features.build_user_effects(
            std * np.mean(self._recorded_user_coefficients, 0),
            self._projections,
            self._mean,
            features.compute_min_rating_count(rating_counts),
        )
        tags = Embeddings.from_matrix(
            self._items.compute_mean_tag_vectors(len(self._data.tags) + 1)
        )
        temporal_effects = self._temporal_effects
        if temporal_effects is not None:
            item_drift = np.float32(std) * temporal_effects.item_drift
            temporal_effects = replace(temporal_effects, item_drift=item_drift)
        return BayesianScorer(
            users,
            items,
            build_identity_transform(self._data),
            user_uncertainty=user_variances,
            item_uncertainty=item_variances,
            user_effects=user_effects,
            item_tag_effects=Embeddings.from_arrays(std * tags.bias, tags.factors),
            drifts=temporal_effects,
            training_curve=training_curve,
        )

    def _multiply_by_co_rating_matrix(self, basis: Floats) -> Floats:
        """Multiply `basis`, shape (item_count, column_count), by the degree-normalized A'A."""
        item_scales = features.compute_inverse_sqrt(self.item_rating_counts)
        shard_products = self._shards.call_workers(
            GibbsWorker.propagate_item_vectors, item_scales * basis
        )
        return item_scales * np.sum(shard_products, 0)


def _choose_sweep_count(item_rating_counts: Ints) -> int:
    size = item_rating_counts.sum() + tuned.ITEM_COST_IN_RATINGS * len(item_rating_counts)
    sweep_count = tuned.MIN_SWEEPS * (tuned.REFERENCE_RATING_COUNT / size) ** 0.5
    return int(np.clip(sweep_count, tuned.MIN_SWEEPS, tuned.MAX_SWEEPS))


def _should_use_homoscedastic_noise(shards: Shards) -> bool:
    mode_fraction = float(np.mean(shards.call_workers(GibbsWorker.compute_mode_fraction)))
    return (
        tuned.HOMOSCEDASTIC_MIN_MODE_FRACTION
        < mode_fraction
        < tuned.HOMOSCEDASTIC_MAX_MODE_FRACTION
    )


def _initialize_temporal_effects(
    shards: Shards, item_rating_counts: Ints
) -> TemporalEffects | None:
    """Return zero effects and prepare the workers, or return None if the timestamps are unusable."""
    if not any(shards.call_workers(GibbsWorker.has_timestamps)):
        return None
    samples = shards.call_workers(GibbsWorker.sample_timestamps)
    effects = temporal_fitting.initialize_temporal_effects(samples, item_rating_counts)
    if effects is None:
        shards.call_workers(GibbsWorker.release_temporal_state)
    else:
        shards.call_workers(GibbsWorker.initialize_temporal_state, effects)
    return effects


def _gather_user_posterior(shards: Shards) -> PosteriorSummary:
    summaries = shards.call_workers(GibbsWorker.summarize_posterior)
    return PosteriorSummary(
        means=concatenate_user_rows([summary.means for summary in summaries]),
        variances=concatenate_user_rows([summary.variances for summary in summaries]),
        noise_variances=concatenate_user_rows([summary.noise_variances for summary in summaries]),
    )


def _rescale_posterior(
    posterior: PosteriorSummary, bias_offset: float, bias_scale: float, factor_scale: float
) -> tuple[Embeddings, PosteriorVariances]:
    """Return one side's scaled means and variances. `factor_scale` also scales the noise."""
    means = Embeddings.from_matrix(posterior.means)
    means = Embeddings.from_arrays(
        bias_offset + bias_scale * means.bias, factor_scale * means.factors
    )
    variances = Embeddings.from_matrix(posterior.variances)
    variances = Embeddings.from_arrays(
        bias_scale**2 * variances.bias, factor_scale**2 * variances.factors
    )
    noise_variances = np.float32(factor_scale**2) * posterior.noise_variances
    return means, PosteriorVariances(variances, noise_variances)
