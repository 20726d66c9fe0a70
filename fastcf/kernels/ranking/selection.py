"""Top-N selection for a batch of queries. A scoring kernel pushes items onto each query's heap.

`query` is an index into the batch. Items with equal scores are ordered by increasing item code.
"""

from typing import NamedTuple

import numpy as np

from fastcf.kernels.arrays.sparse import contains_value
from fastcf.kernels.runtime.jit import jit_helper, jit_serial
from fastcf.kernels.runtime.launch import ParallelKernel, split_evenly
from fastcf.kernels.runtime.layout import Floats, Ints, Mask


class ItemLists(NamedTuple):
    """A sorted list of items for each key: `items[starts[key] : stops[key]]`.

    Attributes:
        starts, stops: (key_count,) int32. Several keys may have the same range.
        items: 1-D int32.
    """

    starts: Ints
    stops: Ints
    items: Ints


NO_ITEM_LISTS = ItemLists(*np.zeros((3, 0), np.int32))
NO_REMOVED_ITEMS = np.zeros(0, np.bool_)


class Selection(NamedTuple):
    """The filters and the top-N lists of a batch of queries. `NO_ITEM_LISTS` disables a filter.

    Attributes:
        rows: (batch_size,) int32 row of each query's user, or -1 for an unknown user.
        is_scored: (batch_size,) bool, whether the model can score items for the query.
        seen_items: Items to exclude, keyed by row.
        excluded_items: Items to exclude, keyed by query.
        allowed_items: The only items to consider, keyed by query.
        removed_item_mask: 1-D bool, items to exclude for all queries. It may be shorter than the
            item count.
        items: (batch_size, list_length) int32, with -1 in empty positions.
        scores: (batch_size, list_length) float, with -inf in empty positions. Until `sort_heap`,
            each row is a min-heap, so `scores[query, 0]` is the threshold for a new item.
    """

    rows: Ints
    is_scored: Mask
    seen_items: ItemLists
    excluded_items: ItemLists
    allowed_items: ItemLists
    removed_item_mask: Mask
    items: Ints
    scores: Floats


def create_selection(
    rows: Ints,
    is_scored: Mask,
    list_length: int,
    seen_items: ItemLists,
    excluded_items: ItemLists = NO_ITEM_LISTS,
    allowed_items: ItemLists = NO_ITEM_LISTS,
    removed_item_mask: Mask = NO_REMOVED_ITEMS,
) -> Selection:
    """Return a `Selection` with empty lists of `list_length` positions."""
    shape = (len(rows), list_length)
    items = np.empty(shape, np.int32)
    items.fill(-1)
    scores = np.empty(shape, np.float32)
    scores.fill(-np.inf)
    return Selection(
        rows, is_scored, seen_items, excluded_items, allowed_items, removed_item_mask, items, scores
    )


def create_subselection(selection: Selection, queries: Ints) -> Selection:
    """Return a `Selection` with empty lists for the 1-D int `queries`, and with their filters."""
    return create_selection(
        selection.rows[queries],
        selection.is_scored[queries],
        selection.items.shape[1],
        selection.seen_items,
        select_item_lists(selection.excluded_items, queries),
        select_item_lists(selection.allowed_items, queries),
        selection.removed_item_mask,
    )


def build_singleton_lists(items: Ints) -> ItemLists:
    """Return the list `[items[key]]` for each key."""
    keys = np.arange(len(items), dtype=np.int32)
    return ItemLists(keys, keys + 1, items.astype(np.int32))


def build_row_lists(indptr: Ints, items: Ints) -> ItemLists:
    """Return the rows of a CSR matrix as lists, without copying."""
    return ItemLists(indptr[:-1], indptr[1:], items)


def select_item_lists(lists: ItemLists, keys: slice | Ints) -> ItemLists:
    """Return the lists of `keys`. `NO_ITEM_LISTS` is returned unchanged."""
    if lists is NO_ITEM_LISTS:
        return lists
    return ItemLists(lists.starts[keys], lists.stops[keys], lists.items)


@jit_helper
def get_chunk_range(chunk: int, chunk_count: int, selection: Selection) -> tuple[int, int]:
    """Return the start and stop of the queries in one of `chunk_count` equal chunks."""
    batch_size = len(selection.rows)
    return chunk * batch_size // chunk_count, (chunk + 1) * batch_size // chunk_count


@jit_helper
def _contains_item(lists: ItemLists, key: int, item: int) -> bool:
    """Return whether the list of `key` contains `item`. A key out of range has an empty list."""
    if not 0 <= key < len(lists.starts):
        return False
    return contains_value(
        lists.items, np.int64(lists.starts[key]), np.int64(lists.stops[key]), item
    )


@jit_helper
def is_excluded(selection: Selection, query: int, item: int) -> bool:
    """Return whether `item` is removed, seen or excluded for `query`."""
    if item < len(selection.removed_item_mask) and selection.removed_item_mask[np.uint64(item)]:
        return True
    is_seen = _contains_item(selection.seen_items, np.int64(selection.rows[query]), item)
    return is_seen or _contains_item(selection.excluded_items, query, item)


@jit_helper
def is_allowed(selection: Selection, query: int, item: int) -> bool:
    """Return whether `item` passes the filter `selection.allowed_items` for `query`."""
    allowed = selection.allowed_items
    return len(allowed.starts) == 0 or _contains_item(allowed, query, item)


@jit_helper
def _is_worse(score: float, item: int, other_score: float, other_item: int) -> bool:
    """Return whether `item` ranks below `other_item`, without a branch."""
    return bool((score < other_score) | ((score == other_score) & (item > other_item)))


@jit_helper
def _replace_root(
    items: Ints, scores: Floats, query: int, heap_size: int, item: int, score: float
) -> None:
    """Replace the root of the heap `scores[query, :heap_size]` with `item`, and sift it down."""
    heap = np.uint64(query)
    node = np.uint64(0)
    one = np.uint64(1)
    while node + node + one < np.uint64(heap_size):
        left = node + node + one
        right = min(left + one, np.uint64(heap_size - 1))
        is_right_worse = _is_worse(
            scores[heap, right], items[heap, right], scores[heap, left], items[heap, left]
        )
        child = left + np.uint64(is_right_worse)  # branch-free
        child_score = scores[heap, child]
        child_item = items[heap, child]
        if not _is_worse(child_score, child_item, score, item):
            break
        items[heap, node] = child_item
        scores[heap, node] = child_score
        node = child
    items[heap, node] = item
    scores[heap, node] = score


@jit_helper
def push_item(selection: Selection, query: int, item: int, score: float) -> None:
    """Add an allowed `item` to the heap of `query`, if it outranks the root and is not excluded.

    A NaN `score` replaces the root's score and stays there, so that the caller can detect it.
    """
    items = selection.items
    scores = selection.scores
    if score != score:
        scores[query, 0] = score
        return
    outranks_root = _is_worse(scores[query, 0], items[query, 0], score, item)
    if outranks_root and not is_excluded(selection, query, item):
        _replace_root(items, scores, query, items.shape[1], np.int64(item), score)


@jit_helper
def push_nonzero_item(selection: Selection, query: int, item: int, score: float) -> None:
    """Call `push_item` if `item` is allowed. A `score` of 0 leaves it to `append_fallback_items`."""
    if score != 0 and is_allowed(selection, query, item):
        push_item(selection, query, item, score)


@jit_helper
def sort_heap(selection: Selection, query: int) -> None:
    """Sort the heap of `query` in place, by decreasing score."""
    items = selection.items
    scores = selection.scores
    for last in range(items.shape[1] - 1, 0, -1):
        item = np.int64(items[query, last])
        score = scores[query, last]
        root_item = items[query, 0]
        root_score = scores[query, 0]
        items[query, last] = root_item
        scores[query, last] = root_score
        _replace_root(items, scores, query, last, item, score)


def select_by_scores(selection: Selection, queries: Ints, scores: Floats) -> tuple[Ints, Floats]:
    """Select the top-N lists of some queries from dense scores. `selection` is not modified.

    Args:
        queries: (query_count,) int indices into the batch.
        scores: (query_count, item_count) float32 or float64.

    Returns:
        The int32 items, and their scores in the dtype of `scores`: (query_count, list_length).
    """
    subselection = create_subselection(selection, queries)
    subselection = subselection._replace(scores=subselection.scores.astype(scores.dtype))
    boundaries = split_evenly(len(queries), 4)
    _select_by_scores(len(boundaries) - 1, scores.size / 4, boundaries, subselection, scores)
    return subselection.items, subselection.scores


@ParallelKernel
def _select_by_scores(chunk: int, boundaries: Ints, selection: Selection, scores: Floats) -> None:
    """Fill the output `selection` for a chunk of queries, from (batch_size, item_count) `scores`."""
    for query in range(boundaries[chunk], boundaries[chunk + 1]):
        query_scores = scores[query]
        if selection.is_scored[query]:
            for item in range(len(query_scores)):
                is_below_root = query_scores[item] < selection.scores[query, 0]  # False for NaN
                if not is_below_root and is_allowed(selection, query, item):
                    push_item(selection, query, item, query_scores[item])
            sort_heap(selection, query)


@jit_serial
def is_complete(scores: Floats) -> bool:
    """Return whether all float `scores` are finite. For one list, this is faster than NumPy."""
    is_all_finite = True
    for score in scores.flat:
        is_all_finite &= np.isfinite(score)
    return is_all_finite


@jit_serial
def append_fallback_items(
    selection: Selection, queries: Ints, fallback_items: Ints, fallback_scores: Floats
) -> None:
    """Fill the empty positions of sorted lists with the `fallback_items` that pass the filters.

    Args:
        selection: Updated.
        queries: 1-D int indices into the batch. Each list must have an empty position.
        fallback_items: 1-D int, in order of preference.
        fallback_scores: (item_count,) float scores for a query that is not scored. For a scored
            query, the new items get 0, or the list's last score if that is lower.
    """
    items = selection.items
    scores = selection.scores
    for query in queries:
        count = 0
        while items[query, count] >= 0:
            count += 1
        ranked_count = count
        max_count = items.shape[1]
        if len(selection.allowed_items.starts):
            start = selection.allowed_items.starts[query]
            stop = selection.allowed_items.stops[query]
            max_count = min(max_count, stop - start)
        tail_score = min(0, scores[query, count - 1]) if count else 0
        for item in fallback_items:
            if count == max_count:
                break
            if not is_allowed(selection, query, item) or is_excluded(selection, query, item):
                continue
            is_listed = False
            for position in range(ranked_count):
                is_listed |= items[query, position] == item
            if not is_listed:
                items[query, count] = item
                is_scored = selection.is_scored[query]
                scores[query, count] = tail_score if is_scored else fallback_scores[item]
                count += 1
