"""The errors of a model's predictions of the test ratings."""

from collections.abc import Sequence

import numpy as np

from fastcf.data.times import Timestamps
from fastcf.evaluation.held_out_pairs import HeldOutPairs, PartialEvaluation
from fastcf.evaluation.metrics import (
    RATING_METRICS,
    Estimate,
    MetricRequest,
    compute_absolute_errors,
)
from fastcf.kernels.arrays.columns import take_values
from fastcf.kernels.runtime.layout import Mask
from fastcf.models.base import Model, get_recommender
from fastcf.scoring.base import SupportsRatings
from fastcf.utils.errors import InputError


def evaluate_ratings(
    model: Model, held_out: HeldOutPairs, requests: Sequence[MetricRequest]
) -> PartialEvaluation:
    """Evaluate the test ratings that were not trained on or, if there are none, all of them."""
    metric = requests[0].metric
    if not isinstance(model.scorer_, SupportsRatings):
        raise InputError(
            f"{metric} requires a model that predicts ratings, "
            f"but {type(model).__name__} ranks items and predicts no ratings"
        )
    ratings = held_out.test.pairs.data
    rated_mask = ~np.isnan(ratings)
    if not rated_mask.any():
        raise InputError(f"{metric} requires ratings, but the test data has none")
    unseen_mask = rated_mask & ~held_out.rated_in_train_mask
    scored_mask = unseen_mask if unseen_mask.any() else rated_mask
    selection = slice(None) if scored_mask.all() else scored_mask  # a slice avoids copies

    recommender = get_recommender(model)
    missing_history_mask = recommender.state.fitted.missing_history_mask
    if missing_history_mask is not None and missing_history_mask.any():
        times = None  # a prediction at a time requires the user's training rows
    else:
        times = held_out.test.events.deduplicate_pairs().time
    users = held_out.pair_users[selection]
    predictions = recommender.predict_codes(
        take_values(held_out.train_user_codes, users),
        take_values(held_out.train_item_codes, held_out.pair_items[selection]),
        Timestamps(None if times is None else times[selection], held_out.test.contents.time_unit),
    )
    errors = compute_absolute_errors(predictions, ratings[selection])

    def compute_estimates(
        pair_mask: Mask, group_requests: Sequence[MetricRequest]
    ) -> dict[str, Estimate]:
        """Estimate the metrics over the held-out pairs in the (pair_count,) mask."""
        error_mask = pair_mask[scored_mask]
        rating_counts = np.bincount(users[error_mask])
        indptr = np.append(0, rating_counts[rating_counts > 0].cumsum())
        return {
            request.key: RATING_METRICS[request.metric](errors[error_mask], indptr)
            for request in group_requests
        }

    evaluation = held_out.evaluate_groups(scored_mask, requests, compute_estimates)
    return PartialEvaluation(evaluation, int(rated_mask.sum()) - len(errors))
