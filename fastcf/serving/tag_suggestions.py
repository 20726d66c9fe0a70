"""Top-N selection of the tags that users would put on items."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fastcf.data.incremental.dataset import IncrementalDataset
from fastcf.data.taggings import Taggings
from fastcf.kernels.ranking.products import select_by_sparse
from fastcf.kernels.ranking.selection import (
    NO_ITEM_LISTS,
    Selection,
    build_row_lists,
    create_selection,
    select_by_scores,
)
from fastcf.kernels.runtime.layout import Csr, Floats, Ints, get_csr_arrays
from fastcf.linalg.csr import build_csr_array, normalize_rows_l1, take_csr_rows
from fastcf.serving.filters import build_shared_lists
from fastcf.serving.request import TAG_METHODS, TagRequest
from fastcf.serving.results import Recommendations, check_result_memory
from fastcf.serving.state.model_state import ModelState
from fastcf.serving.tags import find_tags
from fastcf.serving.top_n import merge_selections
from fastcf.utils.errors import InputError
from fastcf.utils.rules import POSITIVE_INTEGER, build_choice_rule

METHOD_RULE = build_choice_rule(*TAG_METHODS)
POST_BATCH_SIZE = 4096


def select_top_tags(state: ModelState, request: TagRequest) -> tuple[Ints, Floats]:
    """Return the (post_count, n) tag codes, padded with -1, and their scores."""
    POSITIVE_INTEGER.validate_arguments(n=request.n)
    METHOD_RULE.validate_arguments(method=request.method)
    if request.method == "blend" and state.fitted.tag_suggester is None:
        raise InputError("tags are suggested by a TagBlend that was fitted on users' tags")
    request = request._replace(n=min(request.n, max(1, len(state.dataset.tags))))
    check_result_memory(len(request.users), request.n, "pairs")
    state.validate_histories(request.users)
    if request.method == "blend":
        batches = _select_by_blend(state, request)
    elif request.method == "folkrank":
        batches = _select_by_folk_rank(state, request)
    else:
        batches = _select_by_frequency(state, request)
    return merge_selections(list(batches))


def add_suggested_tags(
    state: ModelState, recommendations: Recommendations, users: Ints, items: Ints, with_tags: int
) -> Recommendations:
    """Return `recommendations` with up to `with_tags` suggested tags in each row.

    Args:
        state: the model's state.
        recommendations: has a row for each non-negative entry of `items`.
        users: (batch_size,) codes.
        items: (batch_size, n) codes, padded with -1.
        with_tags: the maximum number of tags per row.
    """
    POSITIVE_INTEGER.validate_arguments(with_tags=with_tags)
    is_filled = items >= 0
    batch_indices, _ = is_filled.nonzero()
    request = TagRequest(users[batch_indices], items[is_filled], with_tags)
    tags, _ = select_top_tags(state, request)
    padded_rows = state.dataset.tags.values[tags].tolist()
    lengths = (tags >= 0).sum(axis=1).tolist()
    tag_rows = [row[:length] for row, length in zip(padded_rows, lengths, strict=True)]
    return replace(recommendations, tags=tag_rows, tag_names_by_id=state.dataset.tag_names)


def parse_selected_tags(dataset: IncrementalDataset, given: Any, post_count: int) -> Csr:
    """Return the (post_count, tag_count) matrix of `given`: tags for all posts, or a list per post."""
    values = list(given) if _is_collection(given) else [given]
    if values and all(map(_is_collection, values)):
        if len(values) != post_count:
            raise InputError(
                f"given has {len(values)} lists of tags, but there are {post_count} pairs"
            )
        rows = [find_tags(dataset, tags) for tags in values]
    else:
        rows = [find_tags(dataset, values)] * post_count
    indptr = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    tags = np.concatenate([np.empty(0, np.int32), *rows])
    return indptr, tags, np.ones(len(tags), np.float32)


def _is_collection(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str)


def _select_by_blend(
    state: ModelState, request: TagRequest
) -> Iterator[tuple[Ints | None, Selection]]:
    """Yield each batch's post indices and its selection by the scorer's tag suggester."""
    fitted = state.fitted
    suggester = fitted.tag_suggester
    for group_indices, changed_users, rows in state.group_users(request.users):
        if changed_users is None:
            histories = fitted.tagging_histories
            rows = np.where(rows < 0, np.int32(fitted.sizes.users), rows)  # the last row is empty
        else:
            taggings = _get_user_taggings(state, changed_users)
            histories = suggester.encode_posts(taggings, len(changed_users))
        for batch in _generate_batches(len(rows), POST_BATCH_SIZE):
            post_indices = batch if group_indices is None else group_indices[batch]
            selection, selected_tags = _create_tag_selection(state, request, post_indices)
            item_tags = _get_tag_counts(state.dataset, "item", request.items[post_indices])
            suggester.select_top_tags(selection, histories, rows[batch], item_tags, selected_tags)
            yield post_indices, selection


def _select_by_folk_rank(
    state: ModelState, request: TagRequest
) -> Iterator[tuple[Ints | None, Selection]]:
    """Yield each batch's post indices and its selection by FolkRank."""
    folk_rank = state.folk_rank
    for post_indices in _generate_batches(len(request.users), folk_rank.post_batch_size):
        selection, _ = _create_tag_selection(state, request, post_indices)
        scores = folk_rank.score_posts(request.users[post_indices], request.items[post_indices])
        scores[scores == 0] = -np.inf
        selection.items[:], selection.scores[:] = select_by_scores(
            selection, selection.rows, scores
        )
        yield post_indices, selection


def _select_by_frequency(
    state: ModelState, request: TagRequest
) -> Iterator[tuple[Ints | None, Selection]]:
    """Yield each batch's post indices and the most frequent tags of its items or its users."""
    dataset = state.dataset
    codes = request.items if request.method == "item" else request.users
    for post_indices in _generate_batches(len(codes), POST_BATCH_SIZE):
        selection, _ = _create_tag_selection(state, request, post_indices)
        tag_counts = _get_tag_counts(dataset, request.method, codes[post_indices])
        frequencies = get_csr_arrays(normalize_rows_l1(tag_counts))
        batch_size = len(post_indices)
        identity_indptr = np.arange(batch_size + 1, dtype=np.int32)
        identity = identity_indptr, selection.rows, np.ones(batch_size, np.float32)
        select_by_sparse(selection, identity, frequencies, len(dataset.tags))
        yield post_indices, selection


def _generate_batches(post_count: int, batch_size: int) -> Iterator[Ints]:
    """Yield the indices of each batch. Zero posts give one empty batch."""
    for offset in range(0, max(1, post_count), batch_size):
        yield np.arange(offset, min(post_count, offset + batch_size), dtype=np.int32)


def _create_tag_selection(
    state: ModelState, request: TagRequest, post_indices: Ints
) -> tuple[Selection, Csr]:
    """Return an empty selection for some posts, and their rows of `request.selected_tags`."""
    batch_size = len(post_indices)
    if request.selected_tags is None:
        empty_indptr = np.zeros(batch_size + 1, np.int32)
        selected_tags = empty_indptr, np.empty(0, np.int32), np.empty(0, np.float32)
    else:
        selected_tags = take_csr_rows(request.selected_tags, post_indices)
    allowed_tags = NO_ITEM_LISTS
    if request.allowed_tags is not None:
        allowed_tags = build_shared_lists(request.allowed_tags, batch_size)
    indptr, tags, _ = selected_tags
    selection = create_selection(
        np.arange(batch_size, dtype=np.int32),
        np.ones(batch_size, np.bool_),
        request.n,
        build_row_lists(indptr, tags),
        NO_ITEM_LISTS,
        allowed_tags,
        state.removed_tag_mask,
    )
    return selection, selected_tags


def _get_user_taggings(state: ModelState, users: Ints) -> Taggings:
    """Return the taggings of sorted `users`, with indices into `users` in the `user` column."""
    taggings = state.dataset.get_user_taggings(users)
    rows = users.searchsorted(taggings.user).astype(np.int32)
    has_training_times = state.fitted.data.taggings.time is not None
    return replace(taggings, user=rows, time=taggings.time if has_training_times else None)


def _get_tag_counts(dataset: IncrementalDataset, entity_type: str, codes: Ints) -> sparse.csr_array:
    """Return the (len(codes), tag_count) counts of unsorted `codes`. The row of -1 is empty."""
    if len(codes) == 1 and codes[0] >= 0:
        return dataset.get_tag_counts(entity_type, codes)
    known_codes = np.unique(codes[codes >= 0])
    indptr, tags, counts = get_csr_arrays(dataset.get_tag_counts(entity_type, known_codes))
    padded_indptr = np.append(indptr, indptr[-1])  # adds an empty last row
    rows = np.where(codes < 0, len(known_codes), known_codes.searchsorted(codes))
    tag_counts = take_csr_rows((padded_indptr, tags, counts), rows)
    return build_csr_array(tag_counts, (len(codes), len(dataset.tags)))
