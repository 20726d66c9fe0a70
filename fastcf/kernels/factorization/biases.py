"""One iteration of alternating least squares for user and item biases."""

import numpy as np

from fastcf.kernels.runtime.launch import ParallelKernel, split_by_entries
from fastcf.kernels.runtime.layout import Csr, Floats, Ints

MAX_CHUNKS = 8  # each chunk has its own sums for all items


def solve_user_biases(
    ratings: Csr, mean: float, damping: float, user_biases: Floats, item_biases: Floats
) -> tuple[Floats, Floats]:
    """Solve for the user biases, and return the sums that determine the next item biases.

    Args:
        ratings: (user_count, item_count).
        mean: The global mean rating.
        damping: Added to each user's rating count.
        user_biases: (user_count,) float, output.
        item_biases: (item_count,) float.

    Returns:
        Each item's sum of `rating - mean - user_bias`, and its rating count: (item_count,) float64.
    """
    indptr, items, values = ratings
    chunk_count = max(1, min(MAX_CHUNKS, len(items) // (4 * len(item_biases))))
    chunk_sums = np.zeros((chunk_count, len(item_biases), 2))
    _solve_user_biases(
        chunk_count,
        len(items) / 4,
        split_by_entries(indptr, chunk_count),
        indptr,
        items,
        values,
        mean,
        float(damping),
        user_biases,
        item_biases,
        chunk_sums,
    )
    sums = chunk_sums.sum(axis=0)
    return sums[:, 0], sums[:, 1]


@ParallelKernel
def _solve_user_biases(
    chunk: int,
    boundaries: Ints,
    indptr: Ints,
    items: Ints,
    ratings: Floats,
    mean: float,
    damping: float,
    user_biases: Floats,
    item_biases: Floats,
    chunk_sums: Floats,
) -> None:
    """Run `solve_user_biases` on a chunk of users.

    Args:
        indptr, items, ratings: The `Csr` of ratings.
        user_biases: (user_count,) float, output.
        item_biases: (item_count,) float.
        chunk_sums: (chunk_count, item_count, 2) float64 residual sums and counts, updated.
    """
    for user in range(boundaries[chunk], boundaries[chunk + 1]):
        start = np.uint64(indptr[user])
        stop = np.uint64(indptr[user + 1])
        residual_sum = 0.0
        for entry in range(start, stop):
            residual_sum += ratings[entry] - mean - item_biases[np.uint64(items[entry])]
        bias = residual_sum / max(stop - start + damping, 1e-9)
        user_biases[user] = bias
        for entry in range(start, stop):
            chunk_sums[chunk, np.uint64(items[entry]), 0] += ratings[entry] - mean - bias
            chunk_sums[chunk, np.uint64(items[entry]), 1] += 1
