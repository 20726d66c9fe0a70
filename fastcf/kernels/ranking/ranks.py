"""The ranks of held-out items under a weighted sum of score matrices."""

from typing import Any

import numpy as np

from fastcf.kernels.runtime.launch import ParallelKernel, split_evenly
from fastcf.kernels.runtime.layout import Csr, Floats, Ints, as_contiguous_array, get_csr_arrays


def compute_blended_ranks(
    score_matrices: tuple[Floats, ...],
    weights: tuple[float, ...],
    item_scales: Floats,
    seen_items: Any,
    relevant_items: Any,
) -> Floats:
    """Return each relevant item's rank: the unseen items with a higher score, plus half the ties.

    Args:
        score_matrices: Three (user_count, item_count) float32 arrays.
        weights: Their three weights.
        item_scales: (item_count,) multipliers of the weighted sum.
        seen_items, relevant_items: (user_count, item_count) SciPy CSR matrices.

    Returns:
        (relevant_items.nnz,) float64, starting at 0.
    """
    ranks = np.empty(relevant_items.nnz)
    boundaries = split_evenly(relevant_items.shape[0], 64)
    _compute_ranks(
        len(boundaries) - 1,
        score_matrices[0].size / 8,
        boundaries,
        tuple(map(as_contiguous_array, score_matrices)),
        as_contiguous_array(weights, np.float32),
        as_contiguous_array(item_scales, np.float32),
        get_csr_arrays(seen_items),
        get_csr_arrays(relevant_items),
        ranks,
    )
    return ranks


@ParallelKernel
def _compute_ranks(
    chunk: int,
    boundaries: Ints,
    score_matrices: tuple[Floats, ...],
    weights: Floats,
    item_scales: Floats,
    seen: Csr,
    relevant: Csr,
    ranks: Floats,
) -> None:
    """Run `compute_blended_ranks` on a chunk of users. `ranks` is the output."""
    seen_indptr, seen_items, _ = seen
    relevant_indptr, relevant_items, _ = relevant
    scores = np.empty(len(item_scales), np.float32)
    for user in range(boundaries[chunk], boundaries[chunk + 1]):
        scores_0 = score_matrices[0][user]
        scores_1 = score_matrices[1][user]
        scores_2 = score_matrices[2][user]
        for item in range(len(scores)):
            weighted_sum = weights[0] * scores_0[item] + weights[1] * scores_1[item]
            weighted_sum += weights[2] * scores_2[item]
            scores[item] = weighted_sum * item_scales[item]
        for item in seen_items[seen_indptr[user] : seen_indptr[user + 1]]:
            scores[item] = -np.inf
        for entry in range(relevant_indptr[user], relevant_indptr[user + 1]):
            relevant_score = scores[relevant_items[entry]]
            # A higher score counts 2 and a tie 1. The initial -1 cancels the item's own tie.
            double_rank = -1
            for item in range(len(scores)):
                double_rank += (scores[item] > relevant_score) + (scores[item] >= relevant_score)
            ranks[entry] = double_rank / 2
