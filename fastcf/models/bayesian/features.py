"""The dense features of the users' and items' prior means, from the rating pattern and the tags.

A user's features are sums of item and tag projections over that user's history, so they can be
computed on any shard, and for folded-in users.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.runtime.layout import Csr, Floats, Ints, get_csr_arrays
from fastcf.kernels.sampling.features import sum_rows
from fastcf.linalg.csr import sum_row_entries, transpose_csr
from fastcf.linalg.tfidf import compute_tfidf_profiles
from fastcf.models.bayesian import constants as tuned
from fastcf.models.factorization import append_zero_row
from fastcf.scoring.embeddings import Embeddings
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_field

ACTIVITY_FEATURE_COUNT = 3  # the columns of `build_activity_features`
TAG_COUNT_FEATURE_COUNT = 2  # for an item: the log of its number of tags, and whether it has any


class FeatureProjections(NamedTuple):
    """The vectors that are summed over a user's history to give that user's features."""

    items: Floats  # (item_count, CO_RATING_DIMENSIONS + TAG_DIMENSIONS)
    tags: Floats  # (tag_count, TAG_DIMENSIONS)


def get_user_group_sizes() -> tuple[int, ...]:
    """Return the sizes of the column groups of `build_user_features` that share a prior precision."""
    return (
        ACTIVITY_FEATURE_COUNT,
        tuned.CO_RATING_DIMENSIONS,
        tuned.TAG_DIMENSIONS,
        tuned.TAG_DIMENSIONS,
    )


def get_item_group_sizes() -> tuple[int, ...]:
    """Return the sizes of the column groups of `build_item_features` that share a prior precision."""
    return ACTIVITY_FEATURE_COUNT + TAG_COUNT_FEATURE_COUNT, tuned.CO_RATING_DIMENSIONS


def estimate_leading_eigenvectors(
    multiply_by_gram: Callable[[Floats], Floats], shape: tuple[int, int], rng: np.random.Generator
) -> Floats:
    """Approximate the leading eigenspace of a Gram matrix by subspace iteration.

    Args:
        multiply_by_gram: returns the product of the Gram matrix and a basis of shape `shape`.
        shape: (the order of the Gram matrix, the number of basis vectors).
        rng: for the initial basis.

    Returns:
        An orthonormal basis of shape `shape`. Columns beyond the numerical rank are 0.
    """
    basis = rng.standard_normal(shape, np.float32)
    for _ in range(tuned.SUBSPACE_ITERATIONS):
        basis = multiply_by_gram(basis)
        eigenvalues, eigenvectors = np.linalg.eigh(basis.T.astype(np.float64) @ basis)
        is_nonzero = eigenvalues > 1e-9 * eigenvalues.max()
        whitening = eigenvectors * is_nonzero / np.sqrt(np.where(is_nonzero, eigenvalues, 1))
        basis = basis @ whitening.astype(np.float32)
    return basis


def embed_tags(tag_profiles: sparse.csr_array, rng: np.random.Generator) -> Floats:
    """Return shape (tag_count, TAG_DIMENSIONS), from profiles of shape (item_count, tag_count)."""
    transposed = transpose_csr(tag_profiles)
    shape = tag_profiles.shape[1], tuned.TAG_DIMENSIONS
    return estimate_leading_eigenvectors(
        lambda basis: transposed @ (tag_profiles @ basis), shape, rng
    )


def compute_inverse_sqrt(counts: Ints) -> Floats:
    """Return max(counts, 1) ** -0.5 as a column, shape (len(counts), 1)."""
    return (np.maximum(counts, 1) ** -0.5).astype(np.float32)[:, None]


def propagate_item_vectors(
    ratings_by_user: Csr, ratings_by_item: Csr, item_vectors: Floats
) -> Floats:
    """Return for each item the sum, over its users, of the mean vector of the user's items.

    `item_vectors` and the result have shape (item_count, column_count).
    """
    user_means = sum_rows(ratings_by_user, item_vectors)
    user_means *= compute_inverse_sqrt(np.diff(ratings_by_user[0])) ** 2
    return sum_rows(ratings_by_item, user_means)


def build_activity_features(rating_counts: Ints) -> Floats:
    """Return the powers 0, 1 and 2 of the scaled log count, shape (len(rating_counts), 3)."""
    log_counts = np.log1p(rating_counts) / 4
    return np.column_stack([np.ones(len(rating_counts)), log_counts, log_counts**2])


def _build_rating_features(rating_counts: Ints, projected_features: Floats) -> Floats:
    """Prepend the activity features to `projected_features`, and add a last row for unknown ids.

    Rows without ratings get the mean of the least active rated rows, so that the regression does
    not extrapolate.

    Args:
        rating_counts: shape (row_count,).
        projected_features: shape (row_count, column_count).

    Returns:
        Shape (row_count + 1, ACTIVITY_FEATURE_COUNT + column_count).
    """
    features = np.hstack(
        [
            append_zero_row(build_activity_features(rating_counts)),
            append_zero_row(projected_features),
        ],
        dtype=np.float32,
    )
    is_rated = rating_counts > 0
    if is_rated.any():
        max_count = np.quantile(rating_counts[is_rated], tuned.IMPUTATION_QUANTILE)
        is_least_active = is_rated & (rating_counts <= max_count)
        features[np.append(~is_rated, True)] = features[:-1][is_least_active].mean(0)
    return features


def build_user_features(data: Dataset, projections: FeatureProjections) -> Floats:
    """Return the users' features, shape (user_count + 1, sum(get_user_group_sizes())).

    The groups are the activity, the rated items, the tags of those items (as in equation 2 of the
    CFUI paper), and the user's tags.
    """
    rating_counts = np.diff(data.ratings.indptr)
    item_features = sum_rows(get_csr_arrays(data.ratings), projections.items)
    item_features *= compute_inverse_sqrt(rating_counts)
    tag_profiles = compute_tfidf_profiles(data.user_tag_counts, np.ones(len(data.tags)))
    tag_features = append_zero_row(tag_profiles @ projections.tags)
    rating_features = _build_rating_features(rating_counts, item_features)
    return np.hstack([rating_features, tag_features], dtype=np.float32)


def build_item_features(
    rating_counts: Ints, tag_counts: sparse.csr_array, co_rating_features: Floats
) -> Floats:
    """Return the items' activity, tag count and co-rating features.

    Args:
        rating_counts: shape (item_count,).
        tag_counts: shape (item_count, tag_count).
        co_rating_features: shape (item_count, CO_RATING_DIMENSIONS).

    Returns:
        Shape (item_count + 1, sum(get_item_group_sizes())).
    """
    log_tag_counts = np.append(np.log1p(np.diff(tag_counts.indptr)), 0) / 4
    tag_count_features = np.column_stack([log_tag_counts, log_tag_counts > 0])
    rating_features = _build_rating_features(rating_counts, co_rating_features)
    return np.insert(rating_features, [ACTIVITY_FEATURE_COUNT], tag_count_features, axis=1)


class UserEffects(Record, stored_as="user_effects"):
    """The users' prior regression, as the additive effect of each history entry on the prior mean."""

    activity: Embeddings  # ACTIVITY_FEATURE_COUNT rows
    items: Embeddings  # item_count + 1 rows: the effect of having rated the item
    tags: Embeddings  # tag_count + 1 rows: the effect of having used the tag
    min_rating_count: int  # lower bound in the activity features, which prevents extrapolation

    def compute_prior_means(self, query: Query) -> Floats:
        """Return the users' features times the coefficients, shape (len(query), 1 + rank)."""
        ratings = query.ratings
        rating_counts = np.diff(ratings.indptr)
        activity = build_activity_features(np.maximum(rating_counts, self.min_rating_count))
        activity_effects = activity @ self.activity.to_matrix()

        profiles = compute_tfidf_profiles(query.tags, np.ones(query.tags.shape[1]))
        tag_vectors = self.tags.take_rows(profiles.indices).to_matrix()
        tag_effects = sum_row_entries(profiles.indptr, profiles.data[:, None] * tag_vectors)

        item_rows = np.minimum(ratings.indices, len(self.items) - 1)  # zeros for a cold item
        item_effects = sum_row_entries(ratings.indptr, self.items.take_rows(item_rows).to_matrix())
        return activity_effects + tag_effects + item_effects * compute_inverse_sqrt(rating_counts)

    def validate_shapes(self, sizes: VocabularySizes, rank: int) -> None:
        """Raise ValueError unless the stored fields are consistent with `sizes` and `rank`."""
        self.activity.validate_arrays("user_effects.activity", ACTIVITY_FEATURE_COUNT, rank)
        self.items.validate_arrays("user_effects.items", sizes.items + 1, rank)
        self.tags.validate_arrays("user_effects.tags", sizes.tags + 1, rank)
        min_count = self.min_rating_count
        validate_field(min_count >= 0, "user_effects.min_rating_count", ">= 0", min_count)


def build_user_effects(
    coefficients: Floats, projections: FeatureProjections, mean_rating: float, min_rating_count: int
) -> UserEffects:
    """Multiply the projections by the regression coefficients.

    Args:
        coefficients: of `build_user_features`, in rating units, shape (feature_count, 1 + rank).
        projections: those from which the features were built.
        mean_rating: added to the intercept of the bias.
        min_rating_count: from `compute_min_rating_count`.
    """
    activity_coefficients, item_coefficients, tag_coefficients = np.split(
        coefficients, [ACTIVITY_FEATURE_COUNT, -tuned.TAG_DIMENSIONS]
    )
    activity = Embeddings.from_matrix(activity_coefficients)
    activity.bias[0] += mean_rating  # feature 0 is the constant
    items = Embeddings.from_matrix(append_zero_row(projections.items @ item_coefficients))
    tags = Embeddings.from_matrix(append_zero_row(projections.tags @ tag_coefficients))
    return UserEffects(activity, items, tags, min_rating_count)


def compute_min_rating_count(rating_counts: Ints) -> int:
    """Return the MIN_ACTIVITY_QUANTILE of the positive `rating_counts`, or 1 if there are none."""
    if not rating_counts.any():
        return 1
    return int(np.quantile(rating_counts[rating_counts > 0], tuned.MIN_ACTIVITY_QUANTILE))
