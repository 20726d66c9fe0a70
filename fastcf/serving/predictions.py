"""Predicted ratings and their standard deviations, for (user, item) codes."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

import numpy as np

from fastcf.data.times import NO_TIME
from fastcf.kernels.runtime.layout import Floats, Ints, Mask, as_contiguous_array
from fastcf.scoring.base import SupportsRatingStd, SupportsTimedRatings, SupportsUserFoldIn
from fastcf.scoring.query import restrict_to_fitted_ids
from fastcf.serving.dense_selector import DenseSelector
from fastcf.serving.results import validate_finite_scores
from fastcf.serving.state.model_state import ModelState
from fastcf.utils.errors import InputError

USER_BATCH_SIZE = 8192  # users whose histories are read at once, for predictions at given times

_MethodName: TypeAlias = Literal["predict", "predict_std"]


def predict_ratings(state: ModelState, users: Ints, items: Ints, times: Ints | None) -> Floats:
    """Return the (pair_count,) predicted ratings.

    Args:
        state: the model's state.
        users, items: (pair_count,) codes, with -1 for an unknown id.
        times: (pair_count,) in the fit's unit, with NO_TIME for a pair that has none; or None.
    """
    scorer = state.scorers.scorer
    if not state.scorers.supports_ratings:
        raise InputError(f"{type(scorer).__name__} needs a predict method to give ratings")
    ratings = _predict_pairs(state, "predict", users, items)
    if times is None or not isinstance(scorer, SupportsTimedRatings) or not scorer.uses_times:
        return ratings
    sizes = state.scorers.sizes
    is_timed = (users >= 0) & (times != NO_TIME)
    for pair_indices, batch_users, rows in _batch_pairs_by_user(users, is_timed):
        state.validate_histories(batch_users)
        query = restrict_to_fitted_ids(state.build_query(batch_users), sizes)
        batch_items = items[pair_indices]
        batch_items = np.where(batch_items < sizes.items, batch_items, -1)
        ratings[pair_indices] = scorer.predict_at_times(
            query, rows, batch_items, times[pair_indices]
        )
    validate_finite_scores(ratings)
    return ratings


def predict_std(state: ModelState, users: Ints, items: Ints) -> Floats:
    """Return the standard deviations of the predicted ratings of (pair_count,) codes."""
    if not isinstance(state.scorers.scorer, SupportsRatingStd):
        raise InputError("this model gives no standard deviations; BayesianTagRec does")
    return _predict_pairs(state, "predict_std", users, items)


def _predict_pairs(state: ModelState, method_name: _MethodName, users: Ints, items: Ints) -> Floats:
    scorer = state.scorers.scorer
    if state.dataset.is_empty:
        return _call_predictor(scorer, method_name, users, items)
    scorer_item_count = state.scorers.sizes.items
    if scorer_item_count < state.item_count:
        items = np.where(items < scorer_item_count, items, -1)
    values = np.empty(len(users), np.float32)
    for batch_indices, changed_users, rows in state.group_users(users):
        group = slice(None) if batch_indices is None else batch_indices
        if changed_users is None:
            values[group] = _call_predictor(scorer, method_name, rows, items[group])
        else:
            values[group] = _predict_changed_users(
                state, method_name, changed_users, rows, items[group]
            )
    return values


def _predict_changed_users(
    state: ModelState, method_name: _MethodName, users: Ints, rows: Ints, items: Ints
) -> Floats:
    """Predict for sorted `users` with folded-in rows. The (pair_count,) `rows` index `users`."""
    scorer = state.scorers.scorer
    sizes = state.scorers.sizes
    if isinstance(scorer, SupportsUserFoldIn):
        query = restrict_to_fitted_ids(state.build_query(users), sizes)
        return _call_predictor(scorer.fold_in_users(query), method_name, rows, items)
    fitted_users = np.where(users < sizes.users, users, -1)
    values = _call_predictor(scorer, method_name, fitted_users[rows], items)
    if method_name == "predict":  # only the scorer's `score` reads the folded-in rows
        is_known = items >= 0
        selector = DenseSelector(scorer, sizes)
        scores = selector.score_pairs(state.build_query(users), rows[is_known], items[is_known])
        values[is_known] = np.where(scores == -np.inf, values[is_known], scores)
        validate_finite_scores(values)
    return values


def _call_predictor(
    predictor: object, method_name: _MethodName, users: Ints, items: Ints
) -> Floats:
    """Call a method that may be user-defined, and validate its result."""
    method = getattr(predictor, method_name)
    values = as_contiguous_array(method(users, items), np.float32)
    if values.shape != users.shape:
        raise InputError(
            f"{method.__qualname__} must return one number per pair, in shape {users.shape}, "
            f"got shape {values.shape}"
        )
    validate_finite_scores(values)
    return values


def _batch_pairs_by_user(users: Ints, pair_mask: Mask) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Split the pairs in `pair_mask` into batches of up to USER_BATCH_SIZE users.

    Yields:
        A batch's pair indices, its sorted distinct users, and each pair's index in those users.
    """
    pair_indices = np.flatnonzero(pair_mask)
    pair_indices = pair_indices[users[pair_indices].argsort(kind="stable")]
    distinct_users, first_pairs, pair_counts = np.unique(
        users[pair_indices], return_index=True, return_counts=True
    )
    for offset in range(0, len(distinct_users), USER_BATCH_SIZE):
        batch = slice(offset, offset + USER_BATCH_SIZE)
        batch_users = distinct_users[batch]
        rows = np.arange(len(batch_users), dtype=np.int32).repeat(pair_counts[batch])
        start = first_pairs[offset]
        yield pair_indices[start : start + len(rows)], batch_users, rows
