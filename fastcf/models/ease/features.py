"""The feature matrices of `TagEASE`, and the settings that combine its three components."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.ranking.products import multiply_sparse_dense
from fastcf.kernels.runtime.layout import Floats, Ints, get_csr_arrays
from fastcf.linalg.csr import (
    binarize_matrix,
    count_column_entries,
    hstack_csr,
    pad_matrix,
    replace_values,
    scale_columns,
    scale_rows,
    transpose_csr,
)
from fastcf.linalg.tfidf import compute_idf_weights, compute_tfidf_profiles
from fastcf.linalg.top_k import find_top_k
from fastcf.models.ease import constants as tuned
from fastcf.scoring.query import Query
from fastcf.utils.caching import cached_property


class EaseSettings(NamedTuple):
    """The searchable parameters of `TagEASE`. The defaults are the initial point of the search."""

    penalty: float = 10.0
    tag_weight: float = 2.0
    plain_share: float = 0.0
    own_weight: float = 0.35
    own_popularity: float = 0.5
    popularity: float = 0.0


class EaseFeatures:
    """The item features of one data set. If not `weighting`, they are binary, as in EASE and CEASE.

    Attributes:
        popularity: 1 + each item's number of positive pairs, shape (item_count,).
        tag_weights: the IDF weights, or ones, shape (tag_count,).
        item_tag_profiles: rows of unit norm, shape (item_count, tag_count).
        user_columns: the regression features from the users, shape (item_count, user_count).
        tag_columns: the regression features from the tags, shape (item_count, tag_count).
    """

    def __init__(self, data: Dataset, threshold: float | None, weighting: bool) -> None:
        query = Query.of(data, threshold)
        tag_counts = data.item_tag_counts
        self._positives = query.confidences if weighting else query.positives
        self._user_tag_counts = query.tags
        self.weighting = weighting
        self.popularity = 1.0 + count_column_entries(self._positives)
        self.tag_weights = compute_idf_weights(tag_counts) if weighting else np.ones(len(data.tags))
        self.item_tag_profiles = compute_tfidf_profiles(tag_counts, self.tag_weights)
        self.user_columns = transpose_csr(self._positives)
        if weighting:
            user_scales = _compute_user_scales(self._positives)
            self.user_columns = scale_columns(self.user_columns, user_scales)
            item_scales = self.popularity**tuned.TAG_POPULARITY_EXPONENT
            self.tag_columns = scale_rows(self.item_tag_profiles, item_scales)
        else:
            self.tag_columns = binarize_matrix(tag_counts)
        self._user_gram_diagonal = _sum_row_squares(self.user_columns)
        self._tag_gram_diagonal = _sum_row_squares(self.tag_columns)

    @cached_property
    def profile_tags(self) -> Ints:
        """The sorted codes of the up to MAX_PROFILE_TAGS tags with the most users."""
        user_counts = count_column_entries(self._user_tag_counts) * (self.tag_weights > 0)
        tag_count = min(tuned.MAX_PROFILE_TAGS, int(np.count_nonzero(user_counts)))
        return np.sort(find_top_k(user_counts, tag_count))

    @cached_property
    def user_profiles(self) -> sparse.csr_array:
        """The scorer's input for each user, shape (user_count, item_count + len(profile_tags))."""
        positives = normalize_positives(self._positives, self.weighting)
        return build_user_profiles(
            positives, self._user_tag_counts, self.tag_weights, self.profile_tags
        )

    def compute_penalties(self, penalty: float, tag_weight: float) -> Floats:
        """Return each item's ridge penalty, shape (item_count,).

        With `weighting`, their mean is `penalty` times the mean diagonal entry of the Gram matrix.
        """
        if not self.weighting:
            return np.full(len(self.popularity), penalty)
        gram_diagonal = self._user_gram_diagonal + tag_weight * self._tag_gram_diagonal + 0.1
        relative_penalties = gram_diagonal**tuned.PENALTY_EXPONENT
        return penalty * relative_penalties * gram_diagonal.mean() / relative_penalties.mean()

    def build_feature_matrix(
        self, tag_weight: float, items: Ints | slice = slice(None)
    ) -> sparse.csr_array:
        """Return the user columns of `items`, followed by the tag columns if `tag_weight` > 0."""
        if not tag_weight:
            return self.user_columns[items]
        tag_columns = self.tag_columns[items] * np.float32(tag_weight**0.5)
        return hstack_csr(self.user_columns[items], tag_columns)

    def build_tag_match_weights(self, popularity_exponent: float) -> sparse.csr_array:
        """Return the weights from profile tags to items, shape (len(profile_tags), item_count)."""
        profiles = scale_rows(self.item_tag_profiles, self.popularity**popularity_exponent)
        return transpose_csr(profiles[:, self.profile_tags])


def _compute_user_scales(positives: sparse.csr_array) -> Floats:
    """Return the square root of each user's weight in the Gram matrix, shape (user_count,).

    The weight is proportional to degree ** -0.5, and its mean over the positive pairs is 1.
    """
    degrees = np.maximum(1, np.diff(positives.indptr))
    user_weights = degrees**-0.5 * degrees.sum() / np.sqrt(degrees).sum()
    return np.sqrt(user_weights, dtype=np.float32)


def _sum_row_squares(matrix: sparse.csr_array) -> Floats:
    return replace_values(matrix, matrix.data**2).sum(axis=1)


def estimate_feature_bytes(data: Dataset) -> int:
    """Return the peak memory of constructing `EaseFeatures` from `data`."""
    tagging_count = data.n_taggings + data.anonymous_tag_counts.nnz
    return 44 * data.n_pairs + 64 * (len(data.users) + tagging_count)


def normalize_positives(positives: sparse.csr_array, weighting: bool) -> sparse.csr_array:
    """Divide each row by the square root of its number of entries, if `weighting` is set."""
    if not weighting:
        return positives
    return scale_rows(positives, np.maximum(1, np.diff(positives.indptr)) ** -0.5)


def build_user_profiles(
    positives: sparse.csr_array,
    tag_counts: sparse.csr_array,
    tag_weights: Floats,
    profile_tags: Ints,
) -> sparse.csr_array:
    """Append the `profile_tags` columns of the users' TF-IDF profiles to `positives`.

    Args:
        positives: shape (user_count, item_count).
        tag_counts: shape (user_count, tag_count).
        tag_weights: shape (tag_count,).
        profile_tags: tag codes.

    Returns:
        Shape (user_count, item_count + len(profile_tags)).
    """
    if not tag_counts.nnz:
        user_count, item_count = positives.shape
        return pad_matrix(positives, (user_count, item_count + len(profile_tags)))
    return hstack_csr(positives, compute_tfidf_profiles(tag_counts, tag_weights)[:, profile_tags])


def estimate_score_norm(profiles: sparse.csr_array, weights: sparse.csr_array | Floats) -> float:
    """Estimate the root-mean-square norm of the nonempty rows of `profiles @ weights`.

    Each component is divided by this norm before the components are combined.

    Args:
        profiles: shape (user_count, feature_count).
        weights: shape (feature_count, item_count). Dense weights have padded rows.

    Returns:
        The norm, or 1 if all the sampled scores are 0.
    """
    nonempty_rows = np.flatnonzero(np.diff(profiles.indptr))
    stride = max(1, len(nonempty_rows) // tuned.NORM_SAMPLE_SIZE)
    sample = profiles[nonempty_rows[::stride]]
    if sparse.issparse(weights):
        scores = sample @ weights
    else:
        scores = multiply_sparse_dense(get_csr_arrays(sample), weights)
    mean_squared_norm = (scores * scores).sum() / max(1, sample.shape[0])
    return float(np.sqrt(mean_squared_norm)) or 1.0
