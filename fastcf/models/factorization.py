"""The base of the built-in rating models: the rating transform before a fit, and checks after it."""

import dataclasses
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.runtime.layout import Csr, Floats, Mask, get_csr_arrays
from fastcf.linalg.csr import count_column_entries
from fastcf.models import fit_checks
from fastcf.models.memory_footprint import MemoryFootprint
from fastcf.models.parameters import declare_rank
from fastcf.models.rating import RatingModel
from fastcf.models.shards import LocalShard, Shards, transform_shards
from fastcf.scoring.embeddings import Embeddings, get_packed_width
from fastcf.scoring.rating_transform import RatingTransform
from fastcf.scoring.ratings import RatingScorer
from fastcf.utils.errors import InputError
from fastcf.utils.limits import check_memory


class FactorizationModel(RatingModel):
    """A model that predicts from biases and factors. Its rank is 0, except in a `LowRankModel`."""

    _memory_footprint: ClassVar[MemoryFootprint] = MemoryFootprint()
    # A fit has diverged if the magnitude of a bias or factor reaches this value.
    _divergence_threshold: ClassVar[float] = np.inf
    # Model-specific advice, which comes first in the error message of a failed fit.
    _failure_advice: ClassVar[str] = ""

    @abstractmethod
    def _fit_scorer(self, data: Dataset, shards: Shards) -> RatingScorer:
        """Fit the transformed ratings, which have no outliers or long tail and lie in `data.scale`.

        In a distributed fit, only `shards` has the users' ratings.
        """

    @property
    def _factor_count(self) -> int:
        return 0

    def learn(self, data: Dataset) -> RatingScorer:
        return self._learn_ratings(data, LocalShard(data))

    def _learn_ratings(self, data: Dataset, shards: Shards) -> RatingScorer:
        """Transform the ratings, fit them, check the fit, and calibrate the inverse transform."""
        model_name = type(self).__name__
        statistics = data.rating_statistics
        if statistics is None or not fit_checks.count_ratings(shards):
            raise InputError(f"{model_name} needs ratings, and the data has none")
        rank = self._factor_count
        required_bytes = self._memory_footprint.estimate_bytes(data, get_packed_width(rank))
        check_memory(required_bytes, model_name, "lower the rank" if rank else "use fewer rows")

        # A model of rank 0 only averages ratings, so it needs no log transform of a long tail.
        log_offset = statistics.log_offset if rank else 0.0
        transform = RatingTransform(statistics.low, statistics.high, log_offset)
        scorer = self._fit_scorer(*transform_shards(data, shards, transform.transform_dataset))
        scorer = dataclasses.replace(scorer, transform=transform)

        self._check_convergence(
            self._divergence_threshold, scorer.user_vectors, scorer.item_vectors
        )
        errors = fit_checks.detect_underfitting(scorer, shards)
        if errors is not None:
            raise self._build_fit_error(
                f"ended with a training RMSE of {errors.model_rmse:.3g}, "
                f"above the mean's {errors.baseline_rmse:.3g}"
            )
        if not log_offset:
            return scorer
        predictions, ratings = fit_checks.predict_training_sample(
            scorer, shards, fit_checks.LARGE_SAMPLE_SIZE
        )
        calibrated_transform = transform.fit_calibration(predictions, ratings)
        return dataclasses.replace(scorer, transform=calibrated_transform)

    def _check_convergence(self, max_magnitude: float, *arrays: Floats) -> None:
        """Raise InputError if `arrays` contain NaN or a magnitude of at least `max_magnitude`."""
        for array in arrays:
            if not -max_magnitude < array.min() <= array.max() < max_magnitude:
                raise self._build_fit_error("diverged")

    def _build_fit_error(self, outcome: str) -> InputError:
        """Return the error of a failed fit. It lists the parameters with non-default values."""
        changed_parameters = [
            f"{field.name}={getattr(self, field.name)!r}"
            for field in dataclasses.fields(self)
            if not field.kw_only and getattr(self, field.name) != field.default
        ]
        if changed_parameters:
            advice = f"set {', '.join(changed_parameters)} closer to the defaults"
        else:
            advice = "try Biases"
        if self._failure_advice:
            advice = f"{self._failure_advice}, or {advice}"
        return InputError(f"the fit of {type(self).__name__} {outcome}; {advice}")


class LowRankModel(FactorizationModel):
    """A factorization model with `rank` latent factors."""

    rank: int = declare_rank(20)

    @property
    def _factor_count(self) -> int:
        return self.rank


def build_identity_transform(data: Dataset) -> RatingTransform:
    """Return the transform whose targets are the ratings, on the scale of `data`."""
    assert data.scale is not None
    return RatingTransform(*data.scale)


def compute_mean_and_std(
    data: Dataset, rating_count: int, rating_sum: float, squared_rating_sum: float
) -> tuple[float, float]:
    """Return the ratings' mean and standard deviation. The latter has a positive lower bound."""
    scale = build_identity_transform(data)
    mean = rating_sum / rating_count
    if scale.low >= scale.high:
        return mean, 1.0
    std = max(squared_rating_sum / rating_count - mean**2, 0) ** 0.5
    return mean, max(std, 1e-4 * (scale.high - scale.low))


def compute_mean_rating(ratings: sparse.csr_array) -> float:
    return float(ratings.data.mean(dtype=np.float64))


def standardize_ratings(ratings: sparse.csr_array, mean: float, std: float) -> Csr:
    """Return the CSR arrays of (ratings - mean) / std. Only the values are copied."""
    indptr, items, values = get_csr_arrays(ratings)
    standardized = values - np.float32(mean)
    standardized /= np.float32(std)
    return indptr, items, standardized


def compute_row_means(matrix: sparse.sparray, default_mean: float) -> Floats:
    """Return the mean of each row's entries, shape (row_count + 1,), for a CSR or CSC matrix.

    Empty rows and the last element, which is for unknown ids, get `default_mean`.
    """
    counts = count_column_entries(matrix.T) if matrix.format == "csc" else np.diff(matrix.indptr)
    sums = matrix @ np.ones(matrix.shape[1])
    means = default_mean + (sums - default_mean * counts) / np.maximum(counts, 1e-9)
    return np.append(means, default_mean)


def build_embeddings_with_mean_fallback(
    factors: Sequence[Floats], means: Sequence[Floats], trained_masks: Sequence[Mask]
) -> tuple[Embeddings, Embeddings]:
    """Return the user and item embeddings of a model without biases.

    A pair scores the item's mean if the user is untrained, and otherwise the user's mean if the
    item is untrained. In each argument, element 0 is for the users and element 1 for the items.

    Args:
        factors: shape (row_count, rank).
        means: from `compute_row_means`, shape (row_count + 1,).
        trained_masks: shape (row_count,).
    """
    user_factors = append_zero_row(factors[0])
    item_factors = append_zero_row(factors[1])
    is_cold_user = np.append(~trained_masks[0], True)
    is_cold_item = np.append(~trained_masks[1], True)
    user_biases = means[0] * ~is_cold_user
    return (
        Embeddings.from_arrays(user_biases, user_factors, is_cold_user),
        Embeddings.from_arrays(means[1], item_factors, is_cold_item),
    )


def append_zero_row(matrix: Floats) -> Floats:
    """Return a copy of `matrix` with a last row of zeros, for unknown ids."""
    return np.pad(matrix, ((0, 1), (0, 0)))
