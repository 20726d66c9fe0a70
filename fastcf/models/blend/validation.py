"""Turns held-out rows into labeled queries, on which the ranker is trained."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastcf.data.baskets import Baskets
from fastcf.data.dataset import Dataset
from fastcf.data.events import Events
from fastcf.data.holdout import Holdout, HoldoutLimits, generate_holdouts
from fastcf.kernels.ranking.selection import build_row_lists, create_selection
from fastcf.kernels.runtime.layout import Ints, Mask, get_csr_arrays
from fastcf.linalg.csr import build_count_matrix, count_column_entries, sum_row_entries
from fastcf.models.blend import constants
from fastcf.models.blend.feature_set import FeatureSet, build_ranker_input
from fastcf.models.blend.histories import Profile
from fastcf.models.blend.ranking.base import RankingExamples
from fastcf.scoring.query import Query

# Each query copies its user's events, so a user gets at most 1 + this // event count queries.
MAX_COPIED_EVENTS_PER_USER = 100_000


class Fold(NamedTuple):
    train: Dataset  # the rows on which the features are fitted
    query: Query
    labels: sparse.csr_array  # (len(query), item_count) relevance of the held-out items


def generate_folds(data: Dataset, threshold: float, has_times: bool, seed: int) -> Iterator[Fold]:
    """Yield one fold by time, or random ones until they have TARGET_LABEL_COUNT labels."""
    limits = HoldoutLimits(
        constants.HOLDOUT_FRACTION,
        constants.MAX_HOLDOUT_PER_USER,
        constants.MAX_HOLDOUT_USER_COUNT,
        constants.MAX_HOLDOUT_EVENT_COUNT,
    )
    label_count = 0
    for holdout in generate_holdouts(data, limits, has_times, seed):
        if holdout.split.last_train_times is not None:
            yield _build_time_fold(data, threshold, holdout)
            return
        held_out_events = data.events.select_rows(~holdout.split.train_mask)
        labels = held_out_events.build_positive_matrix(threshold)
        users = np.flatnonzero(np.diff(labels.indptr))
        if not len(users) or not len(holdout.train.events):
            continue
        yield Fold(holdout.train, Query.of(holdout.train, threshold).take(users), labels[users])
        label_count += labels.nnz
        if label_count >= constants.TARGET_LABEL_COUNT:
            return


def build_examples(feature_set: FeatureSet, fold: Fold) -> RankingExamples:
    """Retrieve and label the candidates of each query of `fold` that has a positive item."""
    histories = feature_set.encode_query(fold.query)
    rows = np.flatnonzero(np.diff(histories.confidences[0])).astype(np.int32)
    seen_indptr, seen_items, _ = histories.profiles[Profile.SEEN]
    seen_lists = build_row_lists(seen_indptr, seen_items)
    selection = create_selection(rows, np.ones(len(rows), bool), 1, seen_lists)
    candidate_count = min(feature_set.retrieval_settings.candidate_count, len(fold.train.items))
    batch = feature_set.compute_candidates(histories, selection, candidate_count)
    return RankingExamples.from_labels(build_ranker_input(batch), get_csr_arrays(fold.labels), rows)


def is_representative(sample: Dataset, data: Dataset) -> bool:
    """Return whether similarity matrices of `sample`, which lacks some events, can serve for `data`.

    That requires it to lack few events, of few users, and few of any one item's events.
    """
    omitted_event_count = len(data.events) - len(sample.events)
    if omitted_event_count >= constants.MAX_OMITTED_EVENT_FRACTION * len(data.events):
        return False
    is_user_affected = np.diff(sample.events.indptr) < np.diff(data.events.indptr)
    if is_user_affected.mean() >= constants.MAX_AFFECTED_USER_FRACTION:
        return False
    user_counts = count_column_entries(data.pairs)
    omitted_counts = user_counts - count_column_entries(sample.pairs)
    max_counts = constants.MAX_OMITTED_ITEM_FRACTION * user_counts
    return bool((omitted_counts <= np.maximum(max_counts, constants.MAX_OMITTED_USERS)).all())


class _QueryPlan(NamedTuple):
    """Each array has one value for each query."""

    users: Ints
    history_basket_counts: Ints
    is_first: Mask  # whether the history has no held-out basket


def _build_time_fold(data: Dataset, threshold: float, holdout: Holdout) -> Fold:
    """Build queries whose labels are the held-out baskets that follow their histories."""
    plan = _plan_queries(data.events, holdout)
    events = data.events.select_users(plan.users)
    lags = _compute_basket_lags(events, plan.history_basket_counts)

    is_label = (lags >= 0) & (lags < constants.MAX_HOLDOUT_PER_USER)
    is_label &= events.expand_to_events(events.compute_positive_mask(threshold))
    relevances = (constants.LABEL_DECAY ** lags[is_label]).astype(np.float32)
    label_rows = events.user[is_label]
    labels = build_count_matrix(label_rows, events.item[is_label], events.shape, relevances)

    query = Query.of(holdout.train, threshold).take(plan.users)
    fitted_users = np.where(plan.is_first, query.users, -1)
    query = replace(query, users=fitted_users, events=events.select_rows(lags < 0))
    return Fold(holdout.train, query, labels)


def _plan_queries(events: Events, holdout: Holdout) -> _QueryPlan:
    """With few users, give each several queries, whose histories include held-out baskets."""
    users = holdout.users
    last_train_times = holdout.split.last_train_times
    assert last_train_times is not None
    baskets = Baskets.from_events(events.select_users(users))
    basket_counts = np.diff(baskets.user_indptr)
    basket_times = baskets.times[baskets.event_indptr[:-1]]
    is_held_out = basket_times > last_train_times[users].repeat(basket_counts)
    held_out_counts = sum_row_entries(baskets.user_indptr, is_held_out).astype(np.int64)
    held_out_counts = np.minimum(held_out_counts, basket_counts - 1)

    max_query_count = max(1, constants.TARGET_QUERY_COUNT // max(1, len(users)))
    affordable_counts = 1 + MAX_COPIED_EVENTS_PER_USER // np.diff(events.indptr)[users]
    query_counts = np.minimum(held_out_counts, np.minimum(max_query_count, affordable_counts))
    query_offsets = query_counts.cumsum() - query_counts
    query_indices = np.arange(query_counts.sum()) - query_offsets.repeat(query_counts)
    # A user's queries are evenly spaced over their held-out baskets.
    revealed_counts = query_indices * held_out_counts.repeat(query_counts)
    revealed_counts //= query_counts.repeat(query_counts)
    history_counts = (basket_counts - held_out_counts).repeat(query_counts) + revealed_counts
    return _QueryPlan(users.repeat(query_counts), history_counts, query_indices == 0)


def _compute_basket_lags(events: Events, history_basket_counts: Ints) -> Ints:
    """Return each event's basket index, from 0 for the first basket after its user's history.

    Args:
        events: with one user for each query.
        history_basket_counts: (query_count,).
    """
    baskets = Baskets.from_events(events)
    next_baskets = baskets.user_indptr[:-1] + history_basket_counts
    basket_lags = np.arange(len(baskets.sizes)) - next_baskets.repeat(np.diff(baskets.user_indptr))
    lags = np.empty(len(events), np.int64)
    lags[baskets.order] = basket_lags.repeat(baskets.sizes)
    return lags
