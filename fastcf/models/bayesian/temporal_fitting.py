"""Estimation of the `TemporalEffects` between Gibbs sweeps, from the residuals of the factorization.

The effects are set to their conditional expectations instead of being sampled, so a few updates
are sufficient. After each update they are subtracted from the sampler's ratings.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastcf.data.events import Events
from fastcf.data.times import NO_TIME
from fastcf.kernels.arrays.columns import take_values
from fastcf.kernels.arrays.sparse import sort_entries, sum_segments, transpose_csr_arrays
from fastcf.kernels.runtime.layout import Csr, Floats, Ints
from fastcf.kernels.sampling.residuals import add_dot_products
from fastcf.kernels.sampling.smoother import MAX_COMPONENTS, smooth_series
from fastcf.models.bayesian import constants as tuned
from fastcf.models.bayesian.temporal_effects import (
    MISSING_TIME_GAP,
    TemporalEffects,
    Timeline,
    get_rating_timestamps,
)
from fastcf.scoring.embeddings import ITEM_LAYOUT, USER_LAYOUT, Embeddings

# Ratings sampled per shard, for the distribution of the timestamps and for the autocovariance.
SAMPLE_SIZE = 1 << 16
# A sampled rating is paired with the same user's ratings at these offsets in chronological order.
LAGS = np.append(0, 1 << np.arange(10))


class TimestampSample(NamedTuple):
    timestamps: Ints  # without NO_TIME
    gaps: Floats  # the positive intervals between a user's consecutive ratings, in nanoseconds


class ResidualStatistics(NamedTuple):
    """The sufficient statistics of the residuals. Each field is additive over the shards."""

    # (2, item_drift.size): for each item and period, the sums of the weights and weighted residuals.
    cell_sums: Floats
    # (MAX_COMPONENTS + 2, MAX_COMPONENTS + 1): for `_estimate_process_variances`.
    normal_equations: Floats


class _LaggedPairs(NamedTuple):
    """Pairs of one user's ratings, as indices in chronological order."""

    earlier: Ints  # (pair_count,)
    later: Ints  # (pair_count,)
    # (pair_count, 1 + MAX_COMPONENTS): the pair's correlation under the noise and under each process.
    design_matrix: Floats


class ChronologicalRatings:
    """The standardized ratings of one shard, with each user's in chronological order.

    Call `build_indices` once, and then `compute_residual_statistics` and
    `subtract_temporal_effects` alternately.
    """

    def __init__(self, events: Events, ratings_by_user: Csr, rng: np.random.Generator) -> None:
        indptr, items, ratings = ratings_by_user
        self._item_count = events.item_count
        self._unsorted_timestamps = get_rating_timestamps(events)
        self._timeline = Timeline.from_timestamps(indptr, self._unsorted_timestamps)
        self._items = take_values(items, self._timeline.order)
        self._ratings = take_values(ratings, self._timeline.order)
        sample_size = min(SAMPLE_SIZE, len(ratings))
        self._sample_indices = np.sort(rng.choice(len(ratings), sample_size, replace=False))

    def sample_timestamps(self) -> TimestampSample:
        indices = self._sample_indices
        timestamps = self._get_timestamps(indices)
        is_first_of_user = np.isin(indices, self._timeline.indptr)
        gaps = self._timeline.gaps[indices[~is_first_of_user]]
        return TimestampSample(
            timestamps=timestamps[timestamps != NO_TIME],
            gaps=gaps[(gaps > 0) & (gaps < MISSING_TIME_GAP)],
        )

    def build_indices(self, effects: TemporalEffects) -> None:
        """Precompute the lagged pairs, and the orders of the ratings by item and by drift cell."""
        self._cells = effects.get_cell_indices(
            self._items, take_values(self._unsorted_timestamps, self._timeline.order)
        )
        self._pairs = self._build_lagged_pairs(effects.half_lives)
        indices = np.arange(len(self._ratings), dtype=np.int32)
        self._item_order = transpose_csr_arrays(
            (self._timeline.indptr, self._items, indices), self._item_count
        )[2]
        # Sort the indices as the values of a matrix with one row for each cell and a single column.
        self._cell_indptr, _, self._cell_order = sort_entries(
            self._cells, np.zeros_like(indices), indices, (effects.item_drift.size, 1)
        )[0]
        self._user_biases = np.zeros_like(self._ratings)

    def compute_residual_statistics(
        self,
        user_vectors: Floats,
        user_noise_precisions: Floats,
        item_vectors: Floats,
        effects: TemporalEffects,
    ) -> ResidualStatistics:
        """Compute and store the residuals of the factorization, and return their statistics.

        Args:
            user_vectors: shape (user_count + 1, dimensions).
            user_noise_precisions: the weights of each user's residuals, shape (user_count + 1,).
            item_vectors: shape (item_count + 1, dimensions).
            effects: the current estimate.
        """
        indptr = self._timeline.indptr
        self._residuals = self._ratings.copy()
        add_dot_products(
            (indptr, self._items, self._residuals),
            -USER_LAYOUT.pack_embeddings(Embeddings.from_matrix(user_vectors)),
            ITEM_LAYOUT.pack_embeddings(Embeddings.from_matrix(item_vectors)),
        )
        weights = user_noise_precisions[:-1].repeat(np.diff(indptr))

        weighted_residuals = weights * (self._residuals - self._user_biases)
        cell_sums = [self._sum_by_cell(weights), self._sum_by_cell(weighted_residuals)]

        earlier, later, design_matrix = self._pairs
        cell_drift = effects.item_drift.ravel()
        earlier_residuals = self._residuals[earlier] - cell_drift[self._cells[earlier]]
        later_residuals = self._residuals[later] - cell_drift[self._cells[later]]
        covariances = weights[earlier] * earlier_residuals * later_residuals
        return ResidualStatistics(
            cell_sums=np.array(cell_sums, np.float64),
            normal_equations=_build_normal_equations(design_matrix, covariances),
        )

    def subtract_temporal_effects(self, effects: TemporalEffects) -> tuple[Floats, Floats]:
        """Re-estimate the users' temporal biases from the stored residuals.

        Returns:
            The ratings minus the item drift and a fraction of those biases, in the sampler's CSR
            order by user and by item. Both have shape (rating_count,).
        """
        indptr, order, gaps = self._timeline
        item_drift = take_values(effects.item_drift.ravel(), self._cells)
        self._residuals -= item_drift
        self._user_biases = smooth_series(
            indptr, gaps, self._residuals, np.ones_like(gaps), effects.half_lives, effects.variances
        )
        adjusted_ratings = self._ratings - item_drift
        adjusted_ratings -= np.float32(tuned.SUBTRACTED_USER_BIAS_FRACTION) * self._user_biases
        ratings_by_user = np.empty_like(adjusted_ratings)
        ratings_by_user[order] = adjusted_ratings
        return ratings_by_user, take_values(adjusted_ratings, self._item_order)

    def _get_timestamps(self, indices: Ints) -> Ints:
        return self._unsorted_timestamps[self._timeline.order[indices]]

    def _sum_by_cell(self, values: Floats) -> Floats:
        return sum_segments(self._cell_indptr, take_values(values, self._cell_order))

    def _build_lagged_pairs(self, half_lives: Floats) -> _LaggedPairs:
        indptr = self._timeline.indptr
        earlier = self._sample_indices.repeat(len(LAGS))
        later = earlier + np.tile(LAGS, len(self._sample_indices))
        is_same_user = later < indptr[indptr.searchsorted(earlier, "right")]
        keep_mask = is_same_user & (self._get_timestamps(earlier) != NO_TIME)
        earlier = earlier[keep_mask]
        later = later[keep_mask]
        gaps = (self._get_timestamps(later) - self._get_timestamps(earlier)).view(np.uint64)
        design_matrix = np.column_stack([earlier == later, 0.5 ** (gaps[:, None] / half_lives)])
        return _LaggedPairs(earlier, later, design_matrix)


def initialize_temporal_effects(
    samples: list[TimestampSample], item_rating_counts: Ints
) -> TemporalEffects | None:
    """Choose the half-lives and periods, and return effects whose variances and drift are 0.

    The half-lives span the observed gaps, so the result does not depend on the unit of time.

    Args:
        samples: one for each shard.
        item_rating_counts: shape (item_count,).

    Returns:
        The effects, or None if no sampled user has two distinct timestamps.
    """
    timestamps = np.concatenate([sample.timestamps for sample in samples])
    gaps = np.concatenate([sample.gaps for sample in samples])
    if not len(gaps) or not len(timestamps):
        return None
    min_half_life, max_gap = np.quantile(gaps, [tuned.MIN_HALF_LIFE_QUANTILE, 1])
    max_half_life = max(max_gap / 2, min_half_life * 2**MAX_COMPONENTS)
    half_lives = np.geomspace(min_half_life, max_half_life, MAX_COMPONENTS)

    periods = np.arange(1, tuned.PERIOD_COUNT, dtype=np.int64)
    period_starts = np.unique(np.sort(timestamps)[periods * len(timestamps) // tuned.PERIOD_COUNT])
    drifting_items = np.flatnonzero(item_rating_counts >= tuned.MIN_DRIFT_RATING_COUNT)
    return TemporalEffects(
        half_lives=half_lives.astype(np.float32),
        variances=np.zeros(MAX_COMPONENTS, np.float32),
        period_starts=period_starts,
        drifting_items=drifting_items.astype(np.int32),
        item_drift=np.zeros((len(drifting_items) + 1, len(period_starts) + 1), np.float32),
    )


def refit_temporal_effects(
    effects: TemporalEffects, statistics: ResidualStatistics
) -> TemporalEffects:
    """Return `effects` with the process variances and the item drift estimated from `statistics`."""
    weights, residual_sums = statistics.cell_sums.reshape(2, *effects.item_drift.shape)
    return replace(
        effects,
        variances=_estimate_process_variances(statistics.normal_equations),
        item_drift=_estimate_item_drift(weights, residual_sums),
    )


def _build_normal_equations(design_matrix: Floats, targets: Floats) -> Floats:
    """Return X'X with y'X as an additional last row, shape (column_count + 1, column_count)."""
    return np.vstack([design_matrix.T @ design_matrix, targets @ design_matrix])


def _estimate_process_variances(normal_equations: Floats) -> Floats:
    """Estimate variance components by nonnegative least squares, shrunk toward pure noise.

    Args:
        normal_equations: from `_build_normal_equations`. Column 0 is for the noise variance, and
            each other column for the variance of one process.

    Returns:
        The process variances relative to the noise variance, shape (process_count,).
    """
    from scipy.optimize import nnls  # imported here because the import is slow

    # The prior mean is a noise variance of 1 and process variances of 0.
    prior_precision = tuned.PRIOR_PAIR_COUNT * np.eye(len(normal_equations) - 1)
    cholesky_factor = np.linalg.cholesky(normal_equations[:-1] + prior_precision)
    right_hand_side = normal_equations[-1] + prior_precision[0]
    variances, _ = nnls(cholesky_factor.T, np.linalg.solve(cholesky_factor, right_hand_side))
    noise_variance = max(variances[0], variances.sum() / 10, 1e-30)  # bounds the ratios below
    return (tuned.PROCESS_VARIANCE_INFLATION * variances[1:] / noise_variance).astype(np.float32)


def _estimate_item_drift(weights: Floats, residual_sums: Floats) -> Floats:
    """Smooth each item's mean residuals over the periods, as one Ornstein-Uhlenbeck process.

    Both arguments and the result have the shape of `TemporalEffects.item_drift`. The last row of
    the arguments, which is for the items without a drift, is set to 0.
    """
    weights[-1] = 0
    residual_sums[-1] = 0
    means = residual_sums / np.maximum(weights, 1e-30)
    row_count, period_count = weights.shape
    indptr = np.arange(row_count + 1, dtype=np.int32) * np.int32(period_count)
    drift = smooth_series(
        indptr,
        np.ones(means.size, np.float32),  # the gaps, in periods
        means.astype(np.float32).ravel(),
        weights.astype(np.float32).ravel(),
        np.array([tuned.DRIFT_HALF_LIFE]),
        _estimate_drift_variance(weights, means),
    )
    return drift.reshape(weights.shape)


def _estimate_drift_variance(weights: Floats, means: Floats) -> Floats:
    """Fit the variogram of the period `means` at lags 1, 2, 4, ..., and return shape (1,).

    Both arguments have shape (row_count, period_count).
    """
    period_count = weights.shape[1]
    normal_equations = np.zeros((3, 2))
    for lag in 1 << np.arange((period_count - 1).bit_length()):
        later_weights = weights[:, lag:]
        earlier_weights = weights[:, :-lag]
        is_observed = (later_weights > 0) & (earlier_weights > 0)
        precisions = 1 / (1 / later_weights[is_observed] + 1 / earlier_weights[is_observed])
        differences = (means[:, lag:] - means[:, :-lag])[is_observed]
        # E[precision * difference^2] = noise variance + drift variance * variogram * precision
        variogram = 2 * (1 - 0.5 ** (lag / tuned.DRIFT_HALF_LIFE))
        design_matrix = np.column_stack([np.ones(len(precisions)), variogram * precisions])
        normal_equations += _build_normal_equations(design_matrix, precisions * differences**2)
    return _estimate_process_variances(normal_equations)
