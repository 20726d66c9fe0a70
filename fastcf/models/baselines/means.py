"""The TagRec paper's UMEAN and IMEAN (equations 17 and 18)."""

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.models.factorization import (
    FactorizationModel,
    build_identity_transform,
    compute_mean_rating,
    compute_row_means,
)
from fastcf.models.shards import Shards
from fastcf.scoring.embeddings import Embeddings
from fastcf.scoring.ratings import RatingScorer


class UserMean(FactorizationModel):
    """Predicts the user's mean rating or, for a user with none, the global mean.

    Example:
        >>> fastcf.UserMean().fit(fastcf.Dataset(([1, 1], [7, 9], [5, 2]))).predict(1, 8)
        array([3.5], dtype=float32)
    """

    def _fit_scorer(self, data: Dataset, shards: Shards) -> RatingScorer:
        user_means = compute_row_means(data.ratings, compute_mean_rating(data.ratings))
        users = Embeddings.from_arrays(user_means)
        items = Embeddings.from_arrays(np.zeros(len(data.items) + 1))
        return RatingScorer(users, items, build_identity_transform(data), has_item_bias=False)


class ItemMean(FactorizationModel):
    """Predicts the item's mean rating or, for an item with none, the global mean.

    Example:
        >>> fastcf.ItemMean().fit(fastcf.Dataset(([1, 2], [7, 7], [5, 2]))).predict(3, 7)
        array([3.5], dtype=float32)
    """

    def _fit_scorer(self, data: Dataset, shards: Shards) -> RatingScorer:
        users = Embeddings.from_arrays(np.zeros(len(data.users) + 1))
        item_means = compute_row_means(data.ratings.T, compute_mean_rating(data.ratings))
        items = Embeddings.from_arrays(item_means)
        return RatingScorer(users, items, build_identity_transform(data), has_user_bias=False)
