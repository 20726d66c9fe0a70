"""Tag-informed collaborative filtering (Zhen, Li and Yeung 2009).

    E = 1/2 sum (r_ui - U_u . V_i)^2 + penalty/2 (|U|^2 + |V|^2)
      + smoothing/4 sum over u, v of S_uv |U_u - U_v|^2

U and V are the user and item factors. S is the cosine of two users' TF-IDF tag vectors, over the
tags that both used.
"""

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.arrays.sparse import transpose_csr_arrays
from fastcf.kernels.ranking.products import compute_overlap_cosines
from fastcf.kernels.runtime.layout import Csr, Floats, get_csr_arrays
from fastcf.linalg.csr import binarize_matrix, replace_values, transpose_csr
from fastcf.linalg.neighbors import find_nearest_rows
from fastcf.linalg.ridge import solve_ridge_rows
from fastcf.linalg.tfidf import compute_classic_tfidf
from fastcf.models.factorization import (
    LowRankModel,
    build_embeddings_with_mean_fallback,
    build_identity_transform,
    compute_mean_rating,
    compute_row_means,
    standardize_ratings,
)
from fastcf.models.memory_footprint import MemoryFootprint
from fastcf.models.parameters import log_range, parameter
from fastcf.models.shards import Shards
from fastcf.scoring.cold_start.regression import FIXED_BIAS_PRECISION
from fastcf.scoring.embeddings import Embeddings
from fastcf.scoring.ratings import RatingScorer
from fastcf.utils.progress import track_steps

INITIAL_FACTOR_STD = 0.1  # of the items
MIN_PENALTY = 1e-3


class TagiCoFi(LowRankModel):
    """Matrix factorization in which users with similar tags get similar factors.

    Ratings are standardized first. It uses alternating least squares, not gradient descent.

    Example:
        >>> fastcf.TagiCoFi(rank=4).fit(fastcf.synthetic()).predict(1, [2, 3]).shape
        (2,)
    """

    penalty: float = parameter(
        10.0, "the L2 penalty of the factors", at_least=0, search=log_range(1, 50)
    )
    smoothing: float = parameter(
        0.02,
        "the penalty on the distance between similar users' factors",
        at_least=0,
        search=log_range(0.001, 1),
    )
    neighbours: int = parameter(
        100,
        "the number of each user's nearest neighbors by tags, before the graph is made symmetric",
        at_least=1,
    )
    iterations: int = parameter(15, "the number of alternating user and item updates", at_least=0)

    _memory_footprint = MemoryFootprint((26, 26), (26, 26), per_rating=28, per_tagging=36)

    def _fit_scorer(self, data: Dataset, shards: Shards) -> RatingScorer:
        ratings = data.ratings
        mean = compute_mean_rating(ratings)
        std = float(ratings.data.std()) or 1.0
        user_ratings = standardize_ratings(ratings, mean, std)
        item_ratings = transpose_csr_arrays(user_ratings, len(data.items))
        similarities = self.smoothing * self._compute_user_similarities(data.user_tag_counts)
        user_penalties = (self.penalty + similarities.sum(axis=1)).astype(np.float32)
        item_penalties = np.full(len(data.items), self.penalty, np.float32)

        user_factors = np.zeros((len(data.users), self.rank), np.float32)
        rng = np.random.default_rng(self.seed)
        draws = rng.standard_normal((len(data.items), 1 + self.rank), np.float32)
        item_factors = Embeddings.from_matrix(INITIAL_FACTOR_STD * draws).factors
        for _ in track_steps(range(self.iterations)):
            neighbor_sums = similarities @ user_factors
            user_factors = _solve_factors(user_ratings, item_factors, neighbor_sums, user_penalties)
            zero_sums = np.zeros_like(item_factors)
            item_factors = _solve_factors(item_ratings, user_factors, zero_sums, item_penalties)

        users, items = build_embeddings_with_mean_fallback(
            [std * user_factors, item_factors],
            [compute_row_means(ratings, mean) - mean, compute_row_means(ratings.T, mean) - mean],
            [np.diff(user_ratings[0]) > 0, np.diff(item_ratings[0]) > 0],
        )
        transform = build_identity_transform(data)
        return RatingScorer(
            users, items, transform, offset=mean, has_user_bias=False, has_item_bias=False
        )

    def _compute_user_similarities(self, tag_counts: sparse.csr_array) -> sparse.csr_array:
        """Return the symmetric (user_count, user_count) matrix S, for the nearest neighbors only."""
        profiles = compute_classic_tfidf(tag_counts)
        neighbors = find_nearest_rows(profiles, self.neighbours)
        pairs = binarize_matrix(neighbors + transpose_csr(neighbors))
        cosines = compute_overlap_cosines(get_csr_arrays(profiles), get_csr_arrays(pairs))
        return replace_values(pairs, cosines)


def _solve_factors(
    ratings: Csr, fixed_factors: Floats, neighbor_sums: Floats, penalties: Floats
) -> Floats:
    """Return each row's x that minimizes its squared errors + penalty |x|^2 - 2 neighbor_sum . x.

    Args:
        ratings: shape (row_count, column_count).
        fixed_factors: shape (column_count, rank).
        neighbor_sums: shape (row_count, rank).
        penalties: shape (row_count,).
    """
    penalties = np.maximum(penalties, MIN_PENALTY)
    prior_precisions = np.ones((1, 1 + fixed_factors.shape[1]), np.float32)
    prior_precisions[0, 0] = FIXED_BIAS_PRECISION
    coefficients = solve_ridge_rows(
        ratings,
        regressors=Embeddings.from_factors(fixed_factors).to_matrix(),
        regressor_weights=np.ones(len(fixed_factors), np.float32),
        prior_means=Embeddings.from_factors(neighbor_sums / penalties[:, None]).to_matrix(),
        prior_precisions=prior_precisions,
        prior_scales=1 / penalties,
    )
    return Embeddings.from_matrix(coefficients).factors
