"""Checks of a fitted rating model on a sample of its training ratings, from one or many shards."""

from typing import NamedTuple

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.kernels.runtime.layout import Floats, Ints, get_csr_arrays
from fastcf.models.shards import Shards
from fastcf.scoring.ratings import RatingScorer

# Maximum numbers of sampled training ratings per shard.
SMALL_SAMPLE_SIZE = 1 << 13
LARGE_SAMPLE_SIZE = 1 << 21
# A fit underfits if its training RMSE, divided by that of predicting the mean, exceeds
# MAX_TRAINING_RMSE_RATIO + TOLERANCE_RATING_COUNT / sample_size. The first term allows for ratings
# that are pure noise, and the second for the sampling error of a small sample.
MAX_TRAINING_RMSE_RATIO = 1.01
TOLERANCE_RATING_COUNT = 5
# Lower bound on the mean's RMSE, as a fraction of the rating range. On constant ratings that RMSE
# is 0, which no fit reaches.
MIN_STD_FRACTION = 0.01


class TrainingErrors(NamedTuple):
    model_rmse: float
    baseline_rmse: float  # of predicting the mean


class _RatingSample(NamedTuple):
    """The arrays have shape (sample_size,)."""

    shard_user_count: int
    users: Ints  # codes within the shard
    items: Ints
    ratings: Floats


class _SamplingWorker:
    def __init__(self, data: Dataset, _shard_index: int) -> None:
        self._data = data

    def count_ratings(self) -> int:
        return self._data.n_ratings

    def sample_ratings(self, max_sample_size: int) -> _RatingSample:
        """Return at most `max_sample_size` evenly spaced ratings."""
        indptr, items, ratings = get_csr_arrays(self._data.ratings)
        stride = len(ratings) // max_sample_size + 1
        indices = np.arange(0, len(ratings), stride, dtype=np.int32)
        users = np.searchsorted(indptr, indices, "right") - 1
        return _RatingSample(len(self._data.users), users, items[indices], ratings[indices])


def count_ratings(shards: Shards) -> int:
    shards.start_workers(_SamplingWorker)
    return sum(shards.call_workers(_SamplingWorker.count_ratings))


def detect_underfitting(scorer: RatingScorer, shards: Shards) -> TrainingErrors | None:
    """Return the training errors if `scorer` is worse than predicting the mean, or else None."""
    min_baseline_rmse = MIN_STD_FRACTION * np.ptp(scorer.transform.target_range)
    # A failure is confirmed on the large sample, because the small one may miss all rare values.
    for max_sample_size in (SMALL_SAMPLE_SIZE, LARGE_SAMPLE_SIZE):
        predictions, ratings = predict_training_sample(scorer, shards, max_sample_size)
        targets = scorer.transform.compute_targets(ratings).astype(np.float64)
        model_rmse = np.square(predictions - targets).mean() ** 0.5
        baseline_rmse = targets.std()
        max_ratio = MAX_TRAINING_RMSE_RATIO + TOLERANCE_RATING_COUNT / len(targets)
        if model_rmse <= max_ratio * max(baseline_rmse, min_baseline_rmse):
            return None
    return TrainingErrors(model_rmse, baseline_rmse)


def predict_training_sample(
    scorer: RatingScorer, shards: Shards, max_sample_size: int
) -> tuple[Floats, Floats]:
    """Predict at most `max_sample_size` evenly spaced ratings of each shard.

    Returns:
        The predicted targets, and the ratings clipped to the scale. Both have shape (sample_size,).
    """
    shards.start_workers(_SamplingWorker)
    samples = shards.call_workers(_SamplingWorker.sample_ratings, max_sample_size)
    users_by_shard = []
    user_offset = 0
    for sample in samples:
        users_by_shard.append((sample.users + user_offset).astype(np.int32))
        user_offset += sample.shard_user_count
    items = np.concatenate([sample.items for sample in samples])
    ratings = np.concatenate([sample.ratings for sample in samples])
    predictions = scorer.predict_targets(np.concatenate(users_by_shard), items)
    return predictions, ratings.clip(scorer.transform.low, scorer.transform.high)
