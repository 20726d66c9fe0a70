"""The most popular items."""

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.kernels.runtime.layout import Floats, Mask
from fastcf.models.base import Model
from fastcf.scoring.base import Scorer
from fastcf.scoring.query import Query


class PopularityScorer(Scorer, stored_as="popularity_scorer"):
    """Declares every user unscorable, so that serving applies its popularity fallback."""

    uses_recent_popularity = False

    def can_score(self, query: Query) -> Mask:
        return np.zeros(len(query), bool)

    def score(self, query: Query) -> Floats:
        item_scores = query.catalogue.popularity.scores[: query.sizes.items]
        return np.tile(item_scores, (len(query), 1))


class Popular(Model):
    """Scores an item by the fraction of users for whom it is positive.

    Example:
        >>> fastcf.Popular().fit(fastcf.Dataset(interactions=([1, 2, 2], [7, 7, 9]))).recommend(3).score
        array([1. , 0.5], dtype=float32)
    """

    def learn(self, data: Dataset) -> PopularityScorer:
        return PopularityScorer()
