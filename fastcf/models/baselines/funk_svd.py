"""Simon Funk's SVD (2006), the TagRec paper's SVD baseline."""

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.kernels.factorization.funk import add_factor, run_factor_epoch
from fastcf.kernels.factorization.grid import build_grid, compute_matrix_statistics
from fastcf.kernels.runtime.layout import LANES, Floats, Mask, get_csr_arrays
from fastcf.models.baselines.biases import fit_biases
from fastcf.models.factorization import LowRankModel, build_identity_transform
from fastcf.models.memory_footprint import MemoryFootprint
from fastcf.models.parameters import declare_rank, log_range, parameter
from fastcf.models.shards import Shards
from fastcf.scoring.embeddings import Embeddings
from fastcf.scoring.ratings import RatingScorer
from fastcf.utils.progress import track_steps

# Funk's constants, and the width of the rating scale for which he chose them.
INITIAL_FACTOR_VALUE = 0.1
DEFAULT_EPOCHS = 120
REFERENCE_RATING_RANGE = 4.0

MAX_PADDED_ROWS = 4096
MAX_FACTOR_VALUE = 100  # a larger value means that SGD has diverged


class FunkSVD(LowRankModel):
    """Damped item means and user offsets, then factors that SGD trains one at a time.

    This is Funk's procedure, not the SGD on all factors at once that many libraries call SVD. Its
    parameters are for ratings from 1 to 5; other scales are mapped to that range.

    Example:
        >>> fastcf.FunkSVD(rank=2).fit(fastcf.synthetic()).predict(1, [2, 3]).shape
        (2,)
    """

    rank: int = declare_rank(20, search=(2, 40))
    epochs: int | None = parameter(
        None, "the number of passes for each factor; Funk's 120 by default", at_least=1
    )
    step: float = parameter(0.001, "the learning rate", above=0)
    penalty: float = parameter(
        0.02, "the L2 penalty of the factors", at_least=0, search=log_range(0.005, 0.3)
    )
    damping: float = parameter(
        25.0, "the damping of the biases, as in `Biases`", at_least=0, search=log_range(1, 30)
    )

    _memory_footprint = MemoryFootprint(per_rating=32)
    _failure_advice = "lower its step"

    def _fit_scorer(self, data: Dataset, shards: Shards) -> RatingScorer:
        transform = build_identity_transform(data)
        user_biases, item_biases = fit_biases(data.ratings, self.damping, iteration_count=1)
        users = Embeddings.from_arrays(user_biases, self._allocate_factors(len(user_biases)))
        items = Embeddings.from_arrays(item_biases, self._allocate_factors(len(item_biases)))

        # SGD runs on ratings from 0 to REFERENCE_RATING_RANGE.
        rating_unit = (transform.high - transform.low) / REFERENCE_RATING_RANGE or 1.0
        ratings = get_csr_arrays(data.ratings)
        statistics = compute_matrix_statistics(ratings, len(data.items))
        grid = build_grid(ratings, statistics)
        grid = grid._replace(values=(grid.values - transform.low) / rating_unit)
        predictions = (
            users.bias[grid.rows] + items.bias[grid.columns] - transform.low
        ) / rating_unit
        rating_variance = grid.values.var()
        is_rated_user = np.diff(data.ratings.indptr) > 0
        is_rated_item = statistics.entry_counts.sum(0) > 0
        sgd_settings = self.step, self.penalty, 0, REFERENCE_RATING_RANGE

        for factor in track_steps(range(self.rank)):
            user_values = _initialize_factor(is_rated_user)
            item_values = _initialize_factor(is_rated_item)
            for _ in range(self.epochs or DEFAULT_EPOCHS):
                run_factor_epoch(grid, predictions, user_values, item_values, sgd_settings)
            self._check_convergence(MAX_FACTOR_VALUE, user_values, item_values)
            add_factor(grid, predictions, user_values, item_values, 0.0, REFERENCE_RATING_RANGE)
            # On small data a factor stays near its initial value, and many such sum to an offset.
            if np.square(grid.values - predictions).mean() > rating_variance:
                break
            users.factors[:-1, factor] = user_values * rating_unit
            items.factors[:-1, factor] = item_values
        return RatingScorer(users, items, transform)

    def _allocate_factors(self, row_count: int) -> Floats:
        return np.zeros((row_count, self.rank), np.float32)


def _initialize_factor(is_rated: Mask) -> Floats:
    """Return the (row_count,) initial values of one factor, with 0 for a row without ratings."""
    # With few rows, each gets its own cache line, to avoid false sharing between threads.
    stride = LANES if len(is_rated) < MAX_PADDED_ROWS else 1
    values = np.zeros((len(is_rated), stride), np.float32)[:, 0]
    values[is_rated] = INITIAL_FACTOR_VALUE
    return values
