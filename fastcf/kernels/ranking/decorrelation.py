"""Regresses each item on its nearest neighbors, which discounts mutually correlated neighbors."""

import numpy as np

from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.launch import ParallelKernel, split_evenly
from fastcf.kernels.runtime.layout import Csr, Floats, Ints

# The width of a local Gram matrix. Its last column receives the entries of all non-neighbors.
GRAM_WIDTH = 64
GRAM_SIZE = GRAM_WIDTH * GRAM_WIDTH
DESCENT_PASSES = 6


def fit_neighbor_weights(gram: Csr, diagonal: Floats, neighbors: Csr) -> Floats:
    """Return the weights of a non-negative ridge regression of each item on its neighbors.

    Args:
        gram: (item_count, item_count) entries of a Gram matrix. One that is missing from both
            triangles counts as 0.
        diagonal: (item_count,) float32 diagonal of the Gram matrix, plus the L2 penalty.
        neighbors: (item_count, item_count) entries of the same Gram matrix, for each item's
            neighbors. A row has fewer than GRAM_WIDTH entries.

    Returns:
        (entry_count,) float32, one weight per entry of `neighbors`.
    """
    indptr, neighbor_items, _ = neighbors
    assert np.diff(indptr).max(initial=0) < GRAM_WIDTH
    weights = np.empty(len(neighbor_items), np.float32)
    boundaries = split_evenly(len(diagonal), 256)
    work = 16 * len(neighbor_items)
    _fit_weights(len(boundaries) - 1, work, boundaries, gram, diagonal, neighbors, weights)
    return weights


@ParallelKernel
def _fit_weights(
    chunk: int, boundaries: Ints, gram: Csr, diagonal: Floats, neighbors: Csr, weights: Floats
) -> None:
    """Run `fit_neighbor_weights` on a chunk of items by coordinate descent. `weights` is the output.

    The non-negativity keeps the weights bounded even if missing entries make the system indefinite.
    """
    indptr, columns, values = gram
    zero = simd.zeros(GRAM_WIDTH)
    # An item's distance from the last column of `local_gram`, which is 0 for a non-neighbor.
    reversed_columns = np.zeros(len(diagonal), np.uint8)
    local_gram = simd.allocate_stack(GRAM_SIZE)
    residuals = simd.allocate_stack(GRAM_WIDTH)
    neighbor_indptr, all_neighbors, covariances = neighbors
    for item in range(boundaries[chunk], boundaries[chunk + 1]):
        start = neighbor_indptr[item]
        stop = neighbor_indptr[item + 1]
        neighbor_items = all_neighbors[start:stop]
        item_weights = weights[start:stop]
        count = stop - start

        # Gather the neighbors' Gram matrix, and make it symmetric.
        for row in range(count):
            reversed_columns[neighbor_items[row]] = GRAM_WIDTH - 1 - row
        for row in range(count):
            simd.store_vector(local_gram, row * GRAM_WIDTH, zero)
            last_offset = np.uint64(row * GRAM_WIDTH + GRAM_WIDTH - 1)
            neighbor = neighbor_items[row]
            for entry in range(np.uint64(indptr[neighbor]), np.uint64(indptr[neighbor + 1])):
                local_gram[last_offset - reversed_columns[np.uint32(columns[entry])]] = values[
                    entry
                ]
        for row in range(count):
            neighbor = neighbor_items[row]
            local_gram[row * GRAM_WIDTH + row] = diagonal[neighbor]
            reversed_columns[neighbor] = 0
            item_weights[row] = 0
            for column in range(row):
                lower_offset = row * GRAM_WIDTH + column
                upper_offset = column * GRAM_WIDTH + row
                value = max(local_gram[lower_offset], local_gram[upper_offset])
                local_gram[lower_offset] = value
                local_gram[upper_offset] = value

        simd.store_vector(residuals, 0, simd.load_masked(covariances, start, count, zero))
        for _ in range(DESCENT_PASSES):
            for row in range(count):
                step = max(residuals[row] / local_gram[row * GRAM_WIDTH + row], -item_weights[row])
                item_weights[row] += step
                gram_row = simd.load_masked(local_gram, row * GRAM_WIDTH, GRAM_WIDTH, zero)
                previous = simd.load_masked(residuals, 0, GRAM_WIDTH, zero)
                simd.store_vector(residuals, 0, simd.fma(gram_row, -step, previous))
