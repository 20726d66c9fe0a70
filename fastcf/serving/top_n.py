"""Top-N item selection for a request with codes: the scorer, the popularity fallback, diversity."""

import numpy as np

from fastcf.kernels.ranking.diversity import rerank_for_diversity
from fastcf.kernels.ranking.selection import (
    NO_ITEM_LISTS,
    Selection,
    append_fallback_items,
    create_selection,
    is_complete,
)
from fastcf.kernels.runtime.layout import Floats, Ints, get_csr_arrays
from fastcf.serving.request import ItemRequest
from fastcf.serving.results import check_result_memory, validate_finite_scores
from fastcf.serving.state.fitted import EncodedQuery
from fastcf.serving.state.model_state import ModelState
from fastcf.utils.errors import InputError
from fastcf.utils.rules import POSITIVE_INTEGER, UNIT_INTERVAL

# `diversity` reranks the top max(DIVERSITY_POOL_FACTOR * n, MIN_DIVERSITY_POOL_SIZE) items.
# `Model.recommend` documents both values, so they are not tunable.
DIVERSITY_POOL_FACTOR = 4
MIN_DIVERSITY_POOL_SIZE = 40


def clip_list_length(state: ModelState, n: int) -> int:
    """Validate the list length `n`, and limit it to the number of items."""
    POSITIVE_INTEGER.validate_arguments(n=n)
    return min(n, state.item_count)


def select_top_items(
    state: ModelState, request: ItemRequest, anonymous_query: EncodedQuery | None = None
) -> tuple[Ints, Floats]:
    """Select each user's top items, and fill short lists with popular items.

    Args:
        state: the model's state.
        request: the users and their filters.
        anonymous_query: if not None, `request.users` are its rows instead of user codes.

    Returns:
        The item codes, padded with -1, and their scores, each of shape (batch_size, n).
    """
    n = clip_list_length(state, request.n)
    if request.diversity != 0:
        return _select_diversified_items(state, request, n, anonymous_query)
    check_result_memory(len(request.users), n, "users")
    if n != request.n:
        request = request._replace(n=n)
    groups = run_scorer(state, request, anonymous_query)
    for _, selection in groups:
        scores = selection.scores
        if not is_complete(scores):
            validate_finite_scores(scores[scores != -np.inf])  # -inf marks an empty position
            short_lists = np.flatnonzero(selection.items[:, -1] < 0)
            popularity = state.fallback_popularity
            append_fallback_items(selection, short_lists, popularity.order, popularity.scores)
    return merge_selections(groups)


def run_scorer(
    state: ModelState, request: ItemRequest, anonymous_query: EncodedQuery | None = None
) -> list[tuple[Ints | None, Selection]]:
    """Return the scorer's own selection for each group of users, without the fallback.

    Each selection comes with its users' indices in the batch, or with None if it has all users.
    """
    if anonymous_query is not None:
        return [(None, _select_items(state, request, anonymous_query))]
    if state.dataset.is_empty:
        return [(None, _select_items(state, request, state.encoded_training_query))]
    selections = []
    for batch_indices, changed_users, rows in state.group_users(request.users):
        group_request = request if batch_indices is None else request.select_users(batch_indices)
        if changed_users is None:
            encoded_query = state.encoded_training_query
        else:
            encoded_query = state.encode_changed_users(changed_users)
            group_request = group_request._replace(users=rows)
        selections.append((batch_indices, _select_items(state, group_request, encoded_query)))
    return selections


def merge_selections(groups: list[tuple[Ints | None, Selection]]) -> tuple[Ints, Floats]:
    """Return the items and scores of (batch indices, selection) groups, in the batch's order."""
    if len(groups) == 1:
        _, selection = groups[0]
        return selection.items, selection.scores
    batch_indices, selections = zip(*groups, strict=True)
    order = np.concatenate(batch_indices).argsort(kind="stable")
    items = np.concatenate([selection.items for selection in selections])
    scores = np.concatenate([selection.scores for selection in selections])
    return items[order], scores[order]


def _select_items(
    state: ModelState, request: ItemRequest, encoded_query: EncodedQuery
) -> Selection:
    """Run the scorer's kernel. `request.users` are rows of `encoded_query`."""
    selector = state.scorers.selector
    selection = create_selection(
        request.users,
        encoded_query.can_score.take(request.users),
        request.n,
        encoded_query.seen_items if request.exclude_seen else NO_ITEM_LISTS,
        request.excluded_items,
        request.allowed_items,
        state.removed_item_mask,
    )
    selector.select_top_n(encoded_query.query, encoded_query.scorer_input, selection)
    if encoded_query.has_missing_histories:
        state.validate_histories(np.where(selector.needs_history(selection), request.users, -1))
    return selection


def _select_diversified_items(
    state: ModelState, request: ItemRequest, n: int, anonymous_query: EncodedQuery | None
) -> tuple[Ints, Floats]:
    pool_size = max(DIVERSITY_POOL_FACTOR * n, MIN_DIVERSITY_POOL_SIZE)
    pool_request = request._replace(n=pool_size, diversity=0)
    items, scores = select_top_items(state, pool_request, anonymous_query)
    UNIT_INTERVAL.validate_arguments(diversity=request.diversity)
    item_tags = state.item_statistics.tag_statistics.normalized_tag_counts
    if not item_tags.nnz:
        raise InputError(f"diversity={request.diversity} needs tags, but the model has none")
    tag_count = item_tags.shape[1]
    return rerank_for_diversity(
        items, scores, get_csr_arrays(item_tags), tag_count, n, request.diversity
    )
