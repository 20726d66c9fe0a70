"""The scores that (user, item) pairs have in top-N lists."""

import numpy as np

from fastcf.kernels.arrays.sparse import convert_coo_to_csr, locate_entries
from fastcf.kernels.ranking.selection import ItemLists
from fastcf.kernels.runtime.layout import Floats, Ints
from fastcf.linalg.csr import get_row_entry_indices
from fastcf.serving.dense_selector import DenseSelector
from fastcf.serving.request import RESULT_BATCH_SIZE, ItemRequest
from fastcf.serving.results import validate_finite_scores
from fastcf.serving.state.model_state import ModelState
from fastcf.serving.top_n import run_scorer

MISSING_SCORE = -1e9  # of an unknown or removed item; finite, so that JSON can hold it
MAX_SELECTION_SIZE = 4 * RESULT_BATCH_SIZE  # list positions in one call of the scorer


def score_pairs(state: ModelState, users: Ints, items: Ints) -> Floats:
    """Score each pair, seen or not, by requesting a list that allows only its user's paired items.

    Args:
        state: the model's state.
        users, items: (pair_count,) codes, with -1 for an unknown id.

    Returns:
        (pair_count,) scores, with MISSING_SCORE for an unknown or removed item.
    """
    is_known = items >= 0
    if len(state.removed_item_mask):
        is_known &= ~state.removed_item_mask[items]
    known_items = items[is_known]
    distinct_users, pair_rows = np.unique(users[is_known], return_inverse=True)
    pair_rows = pair_rows.astype(np.int32)
    shape = len(distinct_users), state.item_count
    indptr, entry_items, _ = convert_coo_to_csr(pair_rows, known_items, known_items, shape)
    entry_scores = np.empty(len(entry_items), np.float32)

    # Bucket the users by list length, in powers of 4, so that a long list does not pad all others.
    lengths = np.diff(indptr)
    buckets = np.ceil(np.log2(lengths) / 2)
    for bucket in np.unique(buckets):
        bucket_rows = np.flatnonzero(buckets == bucket)
        n = int(lengths[bucket_rows].max())
        batch_count = 1 + len(bucket_rows) * n // MAX_SELECTION_SIZE
        for rows in np.array_split(bucket_rows, batch_count):
            batch_users = distinct_users[rows]
            allowed_items = ItemLists(indptr[rows], indptr[rows + 1], entry_items)
            request = ItemRequest(
                batch_users, batch_users, n, exclude_seen=False, allowed_items=allowed_items
            )
            _score_allowed_items(state, request, rows, indptr, entry_scores)

    pair_entries, _ = locate_entries(indptr, entry_items, pair_rows, known_items)
    scores = np.full(len(users), MISSING_SCORE, np.float32)
    scores[is_known] = entry_scores[pair_entries]
    return scores


def _score_allowed_items(
    state: ModelState, request: ItemRequest, rows: Ints, indptr: Ints, entry_scores: Floats
) -> None:
    """Write the scores of some rows of the CSR matrix of pairs.

    Args:
        state: the model's state.
        request: its `allowed_items.items` are the column indices of the whole matrix.
        rows: (batch_size,) the matrix row of each of `request.users`.
        indptr: the matrix's row offsets.
        entry_scores: (entry_count,) the matrix's values, which are written in place.
    """
    entry_items = request.allowed_items.items
    # A fused kernel omits an item whose score is 0, and DenseSelector one whose score is -inf.
    omitted_score = MISSING_SCORE if isinstance(state.scorers.selector, DenseSelector) else 0
    for batch_indices, selection in run_scorer(state, request):
        group_rows = rows if batch_indices is None else rows[batch_indices]
        group_indptr, entries = get_row_entry_indices(indptr, group_rows)
        entry_scores[entries] = omitted_score
        if not selection.is_scored.all():
            unscored_entries = entries[~selection.is_scored.repeat(np.diff(group_indptr))]
            popularity = state.fallback_popularity.scores
            entry_scores[unscored_entries] = popularity[entry_items[unscored_entries]]
        validate_finite_scores(selection.scores[selection.scores != -np.inf])
        is_selected = (selection.items >= 0) & selection.is_scored[:, None]
        list_indices, positions = is_selected.nonzero()
        selected_rows = group_rows[list_indices].astype(np.int32)
        selected_items = selection.items[list_indices, positions]
        selected_entries, _ = locate_entries(indptr, entry_items, selected_rows, selected_items)
        entry_scores[selected_entries] = selection.scores[list_indices, positions]
