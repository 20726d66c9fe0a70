"""The global mean plus a damped bias for each user and each item."""

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.factorization.biases import solve_user_biases
from fastcf.kernels.runtime.layout import Floats, get_csr_arrays
from fastcf.models.factorization import (
    FactorizationModel,
    build_identity_transform,
    compute_mean_rating,
)
from fastcf.models.parameters import log_range, parameter
from fastcf.models.shards import Shards
from fastcf.scoring.embeddings import Embeddings
from fastcf.scoring.ratings import RatingScorer


class Biases(FactorizationModel):
    """Minimizes sum (r - mean - b_u - b_i)^2 + damping * sum b^2 by alternating least squares.

    Example:
        >>> train, test = fastcf.synthetic().split()
        >>> fastcf.evaluate(fastcf.Biases().fit(train), test)["rmse"] < 0.9
        True
    """

    damping: float = parameter(
        4.0,
        "the number of pseudo-ratings at the mean for each user and each item",
        at_least=0,
        search=log_range(0.5, 50),
    )
    iterations: int = parameter(10, "the number of alternating item and user updates", at_least=0)

    def _fit_scorer(self, data: Dataset, shards: Shards) -> RatingScorer:
        user_biases, item_biases = fit_biases(data.ratings, self.damping, self.iterations)
        users = Embeddings.from_arrays(user_biases)
        items = Embeddings.from_arrays(item_biases)
        return RatingScorer(users, items, build_identity_transform(data), damping=self.damping)


def fit_biases(
    ratings: sparse.csr_array, damping: float, iteration_count: int
) -> tuple[Floats, Floats]:
    """Return the (user_count + 1,) user biases plus the mean, and the (item_count + 1,) item biases.

    The last entry of each is for unknown ids.
    """
    mean = compute_mean_rating(ratings)
    arrays = get_csr_arrays(ratings)
    user_biases = np.zeros(ratings.shape[0] + 1)
    item_biases = np.zeros(ratings.shape[1] + 1)
    # Infinite damping leaves the user biases at 0, so that the items are updated first.
    residual_sums, counts = solve_user_biases(arrays, mean, np.inf, user_biases, item_biases)
    for _ in range(iteration_count):
        item_biases = residual_sums / np.maximum(counts + damping, 1e-9)
        residual_sums, counts = solve_user_biases(arrays, mean, damping, user_biases, item_biases)
    return user_biases + mean, item_biases
