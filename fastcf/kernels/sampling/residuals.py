"""Updates the residuals of ratings by a low-rank product."""

import numpy as np

from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.launch import ParallelKernel, split_by_entries
from fastcf.kernels.runtime.layout import (
    HALF_LANES,
    LANES,
    LANES_SQUARED,
    Csr,
    Floats,
    Ints,
    PackedRows,
    pad_rows,
    view_packed_rows,
)

PREFETCH_DISTANCE = 2 * LANES  # entries


def add_dot_products(matrix: Csr, left: Floats, right: Floats) -> None:
    """Add `left[row] @ right[column]` to each stored entry of `matrix`.

    Args:
        matrix: (row_count, column_count). Its values are updated.
        left, right: (row_count, rank) and (column_count, rank), cast to float32.
    """
    indptr, columns, _ = matrix
    boundaries = split_by_entries(indptr, min(128, len(columns) // 4096 + 1))
    left_rows = view_packed_rows(pad_rows(left, HALF_LANES))
    right_rows = view_packed_rows(pad_rows(right, HALF_LANES))
    work = len(columns) / 2
    _add_dot_products(len(boundaries) - 1, work, boundaries, matrix, left_rows, right_rows)


@ParallelKernel
def _add_dot_products(
    chunk: int, boundaries: Ints, matrix: Csr, left: PackedRows, right: PackedRows
) -> None:
    """Run `add_dot_products` on a chunk of rows. The values of `matrix` are updated."""
    indptr, columns, values = matrix
    partial_dots = simd.allocate_stack(LANES_SQUARED)
    last_entry = len(columns) - 1
    for row in range(boundaries[chunk], boundaries[chunk + 1]):
        row_vector = simd.load_row(left, row)
        stop = np.int64(indptr[row + 1])
        for start in range(np.int64(indptr[row]), stop, LANES):
            count = min(LANES, stop - start)
            for lane in range(count):
                prefetch_entry = np.uint64(min(start + lane + PREFETCH_DISTANCE, last_entry))
                simd.prefetch_row(right, columns[prefetch_entry])
                column_vector = simd.load_row(right, columns[np.uint64(start + lane)])
                partial_dot = simd.compute_partial_dot(row_vector, column_vector)
                simd.store_vector(partial_dots, lane * LANES, partial_dot)
            previous = simd.load_masked(values, start, count, simd.zeros(LANES))
            simd.store_masked(values, start, count, previous + simd.reduce_rows(partial_dots, 0))
