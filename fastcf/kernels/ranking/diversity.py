"""Greedy reranking for tag diversity, by maximal marginal relevance (Carbonell and Goldstein 1998)."""

import numpy as np

from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import ParallelKernel, split_evenly
from fastcf.kernels.runtime.layout import Csr, Floats, Ints


def rerank_for_diversity(
    items: Ints, scores: Floats, item_tags: Csr, tag_count: int, list_length: int, diversity: float
) -> tuple[Ints, Floats]:
    """Select `list_length` items from each sorted list. Each position gets the item that maximizes

        (1 - diversity) * relevance - diversity * (mean cosine with the items already selected)

    where relevance is the score, scaled to [0, 1] over the list. An item without tags gets the mean
    cosine of the tagged items.

    Args:
        items: (batch_size, candidate_count) int32, padded with -1.
        scores: (batch_size, candidate_count) float, in decreasing order.
        item_tags: (item_count, tag_count), with rows of unit norm.
        diversity: A weight in [0, 1].

    Returns:
        The items and their original scores, (batch_size, list_length), padded with -1 and -inf.
    """
    batch_size, candidate_count = items.shape
    # An unfilled position selects a padding column, which is appended below.
    positions = np.full((batch_size, list_length), candidate_count, np.int64)
    boundaries = split_evenly(batch_size, 64)
    _select_positions(
        len(boundaries) - 1,
        items.size * list_length,
        boundaries,
        items,
        scores,
        item_tags,
        tag_count,
        float(diversity),
        positions,
    )
    padded_items = np.column_stack([items, np.full(batch_size, -1, items.dtype)])
    padded_scores = np.column_stack([scores, np.full(batch_size, -np.inf, scores.dtype)])
    return (
        np.take_along_axis(padded_items, positions, axis=1),
        np.take_along_axis(padded_scores, positions, axis=1),
    )


@jit_helper
def _add_cosines(
    items: Ints, selected_item: int, item_tags: Csr, dense_tags: Floats, cosine_sums: Floats
) -> None:
    """Add the cosine of each of `items` with `selected_item` to `cosine_sums`.

    Args:
        items: (count,) int32.
        dense_tags: (tag_count,) float32 scratch. It is all zeros before and after the call.
        cosine_sums: At least (count,) float32, updated.
    """
    indptr, tags, values = item_tags
    for entry in range(indptr[selected_item], indptr[selected_item + 1]):
        dense_tags[tags[entry]] = values[entry]
    cosine_total = 0.0
    tagged_count = 0
    for position in range(len(items)):
        item = items[position]
        cosine = 0.0
        for entry in range(np.uint64(indptr[item]), np.uint64(indptr[item + 1])):
            cosine += dense_tags[np.uint64(tags[entry])] * values[entry]
        cosine_sums[position] += cosine
        cosine_total += cosine
        if indptr[item + 1] > indptr[item]:
            tagged_count += 1
    mean_cosine = cosine_total / max(1, tagged_count)
    for position in range(len(items)):
        is_untagged = indptr[items[position] + 1] == indptr[items[position]]
        cosine_sums[position] += mean_cosine * is_untagged  # branch-free
    for entry in range(indptr[selected_item], indptr[selected_item + 1]):
        dense_tags[tags[entry]] = 0


@ParallelKernel
def _select_positions(
    chunk: int,
    boundaries: Ints,
    items: Ints,
    scores: Floats,
    item_tags: Csr,
    tag_count: int,
    diversity: float,
    positions: Ints,
) -> None:
    """Run `rerank_for_diversity` on a chunk of queries.

    The output `positions` is (batch_size, list_length) int64 columns of `items`.
    """
    dense_tags = np.zeros(tag_count, np.float32)
    cosine_sums = np.empty(items.shape[1], np.float32)
    for query in range(boundaries[chunk], boundaries[chunk + 1]):
        count = 0
        while count < len(cosine_sums) and items[query, count] >= 0:
            cosine_sums[count] = 0
            count += 1
        for selected_count in range(min(count, positions.shape[1])):
            score_range = max(scores[query, 0] - scores[query, count - 1], 1e-30)
            relevance_weight = (1 - diversity) / score_range
            best_position = 0
            best_objective = -np.inf
            for position in range(count):
                relevance = relevance_weight * (scores[query, position] - scores[query, 0])
                redundancy = diversity * cosine_sums[position] / max(1, selected_count)
                objective = relevance - redundancy
                if objective > best_objective:
                    best_position = position
                    best_objective = objective
            positions[query, selected_count] = best_position
            selected_item = np.int64(items[query, best_position])
            _add_cosines(items[query, :count], selected_item, item_tags, dense_tags, cosine_sums)
            cosine_sums[best_position] = np.inf  # so that it is not selected again
