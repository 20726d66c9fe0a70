"""Exports the user and item vectors of a factor model, for a vector index."""

from dataclasses import dataclass

import numpy as np

from fastcf.kernels.ranking.factors import BIAS_COLUMN_COUNT, ITEM_BIAS, USER_BIAS
from fastcf.kernels.runtime.layout import Array, Floats
from fastcf.scoring.factors import FactorScorer
from fastcf.scoring.query import restrict_to_fitted_ids
from fastcf.serving.state.model_state import ModelState
from fastcf.utils.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Vectors:
    """User and item vectors whose inner product is the score, so an index should use that metric.

    Attributes:
        user_ids, item_ids: (user_count,) and (item_count,) the original ids.
        users, items: (user_count, width) and (item_count, width), contiguous float32. Biases are
            among the columns.

    Example:
        >>> fastcf.TagALS(rank=16).fit(fastcf.synthetic()).embeddings()
        Vectors: 2,000 users and 994 items, 16 wide
    """

    user_ids: Array
    users: Floats
    item_ids: Array
    items: Floats

    def __repr__(self) -> str:
        counts = f"{len(self.users):,} users and {len(self.items):,} items"
        return f"Vectors: {counts}, {self.items.shape[1]} wide"


def build_vectors(state: ModelState, model_name: str) -> Vectors:
    """Return the vectors of all users and items that are not removed."""
    scorer = state.scorers.scorer
    dataset = state.dataset
    if not isinstance(scorer, FactorScorer):
        raise InputError(
            f"{model_name}'s scores are no dot products of vectors; "
            "embeddings needs TagALS, PLSA or a rating model"
        )
    users = state.active_users
    user_vectors = scorer.user_vectors.take(users, 0, mode="clip")
    is_changed = dataset.compute_changed_mask(users)
    if is_changed.any():
        query = restrict_to_fitted_ids(state.build_query(users[is_changed]), state.scorers.sizes)
        user_vectors[is_changed] = scorer.encode_query(query)

    items = state.active_items
    item_vectors = scorer.item_vectors[items]
    item_vectors[np.isin(items, state.fitted.orphan_items), BIAS_COLUMN_COUNT:] = 0

    has_biases = user_vectors[:, USER_BIAS].any() or item_vectors[:, ITEM_BIAS].any()
    has_factors = item_vectors.shape[1] > BIAS_COLUMN_COUNT
    if has_factors and not has_biases:
        user_vectors = np.ascontiguousarray(user_vectors[:, BIAS_COLUMN_COUNT:])
        item_vectors = np.ascontiguousarray(item_vectors[:, BIAS_COLUMN_COUNT:])
    user_ids = dataset.users.values[users]
    return Vectors(user_ids, user_vectors, dataset.items.values[items], item_vectors)
