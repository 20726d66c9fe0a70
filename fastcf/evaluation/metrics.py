"""Metrics on arrays. docs/evaluation.md defines them."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fastcf.kernels.runtime.layout import Floats, Ints
from fastcf.linalg.csr import build_count_matrix, sum_row_entries
from fastcf.utils.errors import InputError

RANKSCORE_HALF_LIFE = 5  # the position, from 1, whose utility is half that of the first
CONFIDENCE_LEVEL = 0.95
TAG_ENTRY_BATCH_SIZE = 1 << 22  # the item-tag entries that tag_diversity sums in one product


class MetricRequest(NamedTuple):
    """A metric and its cutoff, which is 0 for a rating metric."""

    metric: str
    cutoff: int = 0

    @property
    def key(self) -> str:
        """The key in an `Evaluation`, such as "ndcg@10" or "rmse"."""
        return f"{self.metric}@{self.cutoff}" if self.cutoff else self.metric


class Estimate(NamedTuple):
    """A metric's value and, if it has a confidence interval, each user's influence on it."""

    value: float
    influence: Floats | None = None  # (users,); to first order, their mean is the value's error

    def group_by_user(self, row_users: Ints) -> "Estimate":
        """Convert an estimate whose samples are rows to one whose samples are users.

        Args:
            row_users: (rows,) the user of each entry of `influence`.
        """
        assert self.influence is not None
        has_rows = np.bincount(row_users) > 0
        user_sums = np.bincount(row_users, self.influence)[has_rows]
        return Estimate(self.value, user_sums * len(user_sums) / len(row_users))

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's t confidence interval, with users as the independent samples."""
        if self.influence is None or len(self.influence) < 2:
            return None
        from scipy import special  # slow to import, and serving never needs it

        user_count = len(self.influence)
        standard_error = np.sqrt(np.square(self.influence).sum() / (user_count * (user_count - 1)))
        quantile = special.stdtrit(user_count - 1, (1 + CONFIDENCE_LEVEL) / 2)
        margin = float(quantile * standard_error)
        return max(0.0, self.value - margin), self.value + margin


def _estimate_mean(values: Floats) -> Estimate:
    mean = float(values.mean()) if len(values) else 0.0
    return Estimate(mean, values - mean)


def _estimate_ratio(numerators: Floats, denominators: Floats) -> Estimate:
    """Estimate the ratio of the sums of two arrays of shape (users,), by the delta method."""
    ratio = float(numerators.sum() / denominators.sum())
    return Estimate(ratio, (numerators - ratio * denominators) / denominators.mean())


# Rating metrics. Each takes the absolute `errors`, of shape (ratings,) and grouped by user, and
# `indptr`, of shape (users + 1,), which delimits each user's errors.


def compute_absolute_errors(predicted: ArrayLike, actual: ArrayLike) -> Floats:
    """Return |predicted - actual| in float64, for two finite arrays of shape (ratings,)."""
    if np.shape(predicted) != np.shape(actual) or not np.size(actual):
        raise InputError(
            "predicted and actual must have the same non-empty shape, "
            f"got {np.shape(predicted)} and {np.shape(actual)}"
        )
    errors = np.abs(np.subtract(predicted, actual, dtype=np.float64))
    if not np.isfinite(errors.sum()):
        raise InputError(
            "predicted and actual must be finite, "
            f"but row {np.isfinite(errors).argmin()} is NaN or infinite"
        )
    return errors


def _compute_mae(errors: Floats, indptr: Ints) -> Estimate:
    return _estimate_ratio(sum_row_entries(indptr, errors), np.diff(indptr))


def _compute_rmse(errors: Floats, indptr: Ints) -> Estimate:
    mean_square, influence = _compute_mae(np.square(errors), indptr)
    assert influence is not None
    rmse = mean_square**0.5
    return Estimate(rmse, influence / (2 * rmse or 1))


RATING_METRICS = {"rmse": _compute_rmse, "mae": _compute_mae}


# Accuracy metrics of top-N lists.


class Hits(NamedTuple):
    """The relevant items that lists contain, sorted by user and then by position."""

    users: Ints  # (hits,) indices into relevant_counts
    positions: Ints  # (hits,) from 0
    relevant_counts: Ints  # (users,) the number of relevant items; at least 1
    cutoff: int

    @classmethod
    def from_positions(
        cls, users: Ints, positions: Ints, relevant_counts: Ints, cutoff: int
    ) -> Self:
        """Keep the hits whose position is below `cutoff`."""
        keep_mask = positions < cutoff
        return cls(users[keep_mask], positions[keep_mask], relevant_counts, cutoff)

    def sum_per_user(self, values: Floats | None = None) -> Floats:
        """Return each user's sum of `values`, of shape (hits,); by default, their hit count."""
        return np.bincount(self.users, values, len(self.relevant_counts))

    def count_preceding_hits(self) -> Ints:
        """Return, for each hit, the number of earlier hits in the same list."""
        indptr = np.append(0, self.sum_per_user().cumsum())
        return np.arange(len(self.users)) - indptr[self.users]

    def sum_gains(self, compute_gains: Callable[[Ints], Floats]) -> tuple[Floats, Floats]:
        """Return each user's sum of `compute_gains(positions)`, and that of an ideal list."""
        max_hit_count = min(self.cutoff, self.relevant_counts.max())
        ideal_hit_counts = self.relevant_counts.clip(max=max_hit_count)
        cumulative_gains = compute_gains(np.arange(ideal_hit_counts.max())).cumsum()
        gains = self.sum_per_user(compute_gains(self.positions))
        return gains, cumulative_gains[ideal_hit_counts - 1]


def _compute_precision(hits: Hits) -> Estimate:
    mean_hit_count, influence = _estimate_mean(hits.sum_per_user())
    assert influence is not None
    return Estimate(mean_hit_count / hits.cutoff, influence / float(hits.cutoff))


def _compute_recall(hits: Hits) -> Estimate:
    return _estimate_mean(hits.sum_per_user() / hits.relevant_counts)


def _compute_f1(hits: Hits) -> Estimate:
    precision, precision_influence = _compute_precision(hits)
    recall, recall_influence = _compute_recall(hits)
    assert precision_influence is not None and recall_influence is not None
    total = precision + recall or 1
    influence = 2 * (recall**2 * precision_influence + precision**2 * recall_influence) / total**2
    return Estimate(2 * precision * recall / total, influence)


def _compute_rankscore(hits: Hits) -> Estimate:
    gains, ideal_gains = hits.sum_gains(
        lambda positions: 0.5 ** (positions / (RANKSCORE_HALF_LIFE - 1))
    )
    return _estimate_ratio(100 * gains, ideal_gains)


def _compute_ndcg(hits: Hits) -> Estimate:
    gains, ideal_gains = hits.sum_gains(lambda positions: 1 / np.log2(positions + 2))
    return _estimate_mean(gains / ideal_gains)


def _compute_map(hits: Hits) -> Estimate:
    precisions = (hits.count_preceding_hits() + 1) / (hits.positions + 1)
    return _estimate_mean(hits.sum_per_user(precisions) / hits.relevant_counts)


def _compute_hit_rate(hits: Hits) -> Estimate:
    has_hit = hits.sum_per_user() > 0
    return _estimate_mean(has_hit.astype(np.float64))


def _compute_mrr(hits: Hits) -> Estimate:
    is_first_hit = hits.count_preceding_hits() == 0
    reciprocal_ranks = np.where(is_first_hit, 1 / (hits.positions + 1), 0.0)
    return _estimate_mean(hits.sum_per_user(reciprocal_ranks))


HIT_METRICS: dict[str, Callable[[Hits], Estimate]] = {
    "precision": _compute_precision,
    "recall": _compute_recall,
    "f1": _compute_f1,
    "rankscore": _compute_rankscore,
    "ndcg": _compute_ndcg,
    "map": _compute_map,
    "hit_rate": _compute_hit_rate,
    "mrr": _compute_mrr,
}


# Beyond-accuracy metrics. Each takes `items`, of shape (users, positions): training item codes, with
# -1 for an empty position and the training item count for an item that the training data lacks.


class TrainingItemStatistics(NamedTuple):
    """What the beyond-accuracy metrics read of the training data."""

    positive_counts: Ints  # (items,) the number of users for whom each item is positive
    warm_user_count: int
    get_tag_vectors: Callable[[], sparse.csr_array]  # (items, tags), rows of L2 norm 1 or 0


def _estimate_list_mean(items: Ints, item_values: Floats) -> Estimate:
    """Average each non-empty list's mean of `item_values`, of shape (items + 1,)."""
    lengths = np.count_nonzero(items >= 0, axis=1)
    sums = np.append(item_values, 0)[items].sum(1)
    return _estimate_mean(sums[lengths > 0] / lengths[lengths > 0])


def _compute_coverage(items: Ints, statistics: TrainingItemStatistics) -> Estimate:
    # The last two entries stand for an unknown item and for an empty position.
    is_listed = np.zeros(len(statistics.positive_counts) + 2, bool)
    is_listed[items] = True
    return Estimate(float(is_listed[:-2].mean()))


def _compute_novelty(items: Ints, statistics: TrainingItemStatistics) -> Estimate:
    positive_counts = np.append(statistics.positive_counts, 0).clip(1)
    self_information = np.log2(max(1, statistics.warm_user_count) / positive_counts)
    return _estimate_list_mean(items, self_information)


def _compute_popularity_bias(items: Ints, statistics: TrainingItemStatistics) -> Estimate:
    popularity = np.append(statistics.positive_counts, 0) / max(1, statistics.warm_user_count)
    return _estimate_list_mean(items, popularity)


def _compute_tag_diversity(items: Ints, statistics: TrainingItemStatistics) -> Estimate:
    """Use that the cosines of the k (k - 1) ordered pairs of k unit vectors sum to |sum|^2 - k."""
    tag_vectors = statistics.get_tag_vectors()
    if not tag_vectors.nnz:
        raise InputError("tag_diversity requires tags, but the training data has none")
    tag_counts = np.append(np.diff(tag_vectors.indptr), [0, 0])[items]
    has_tags = tag_counts > 0

    batch_count = min(len(items), 1 + tag_counts.sum() // TAG_ENTRY_BATCH_SIZE)
    item_batches = np.array_split(items, batch_count)
    mask_batches = np.array_split(has_tags, batch_count)
    squared_norms = []
    for batch_items, batch_mask in zip(item_batches, mask_batches, strict=True):
        rows = batch_mask.nonzero()[0].astype(np.int32)
        shape = len(batch_items), tag_vectors.shape[0]
        vector_sums = build_count_matrix(rows, batch_items[batch_mask], shape) @ tag_vectors
        squared_norms.append(sum_row_entries(vector_sums.indptr, vector_sums.data**2))

    tagged_counts = has_tags.sum(1)
    pair_counts = tagged_counts * (tagged_counts - 1)
    cosine_sums = np.concatenate(squared_norms) - tagged_counts
    mean_cosines = cosine_sums[pair_counts > 0] / pair_counts[pair_counts > 0]
    return _estimate_mean((1 - mean_cosines).clip(0, 1))


ITEM_METRICS: dict[str, Callable[[Ints, TrainingItemStatistics], Estimate]] = {
    "coverage": _compute_coverage,
    "novelty": _compute_novelty,
    "popularity_bias": _compute_popularity_bias,
    "tag_diversity": _compute_tag_diversity,
}
LIST_METRICS = (*HIT_METRICS, *ITEM_METRICS)
# tag_diversity requires tags, and is much slower than the others.
DEFAULT_LIST_METRICS = tuple(name for name in LIST_METRICS if name != "tag_diversity")
TAG_METRICS = ("tag_precision", "tag_recall", "tag_f1", "tag_mrr")
MINIMIZED_METRICS = (*RATING_METRICS, "popularity_bias")
UPPER_BOUNDS = {"rmse": np.inf, "mae": np.inf, "novelty": np.inf, "rankscore": 100.0}


def get_metric_upper_bound(key: str) -> float:
    """Return the largest possible value of a metric such as "mrr@10"."""
    return UPPER_BOUNDS.get(key.partition("@")[0], 1.0)
