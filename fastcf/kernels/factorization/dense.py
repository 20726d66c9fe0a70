"""Products of tall dense matrices, with bit-identical results at any thread count.

BLAS partitions a product by its thread count, and some builds do not use AVX-512. Only small
products go to BLAS, and the caller must limit it to one thread.
"""

import numpy as np

from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import ParallelKernel, is_large_array, split_evenly
from fastcf.kernels.runtime.layout import (
    LANES,
    Floats,
    Ints,
    allocate_aligned,
    allocate_aligned_zeros,
    allocate_scratch,
)
from fastcf.kernels.runtime.simd import TILE_WIDTH, fma, load_masked, store_masked

BLOCK_ROWS = 96  # rows of the tall matrix per cache block
TILE_HEIGHT = 4  # rows of the output that `_accumulate_tile` holds in registers


def multiply_matrices(left: Floats, right: Floats, out: Floats | None = None) -> Floats:
    """Return `left @ right`.

    Args:
        left: (row_count, inner_size) float32.
        right: (inner_size, width), cast to float32.
        out: (row_count, width) float32 output, or None to allocate it. It may be `left`.
    """
    aligned_right = allocate_aligned(np.empty, *right.shape)
    aligned_right[:] = right
    if not is_large_array(left.size):
        return np.matmul(left, aligned_right, out=out)
    if out is None:
        out = np.empty((len(left), right.shape[1]), np.float32)
    boundaries = split_evenly(len(left), 4 * BLOCK_ROWS)
    work = left.size * right.shape[1] / 64
    _multiply_matrices(len(boundaries) - 1, work, boundaries, left, aligned_right, out)
    return out


def multiply_transposed(left: Floats, right: Floats) -> Floats:
    """Return `left.T @ right`, of shape (height, width), as float64.

    Args:
        left: (row_count, height) float32, with padded rows.
        right: (row_count, width) float32.
    """
    if not is_large_array(left.size):
        return (left.T @ right).astype(np.float64)
    is_symmetric = left is right
    boundaries = split_evenly(len(left), 2048, max_chunks=32)
    chunk_count = len(boundaries) - 1
    chunk_products = allocate_aligned_zeros(chunk_count, left.shape[1], right.shape[1])
    work = left.size * right.shape[1] / 128
    _multiply_transposed(chunk_count, work, boundaries, left, right, is_symmetric, chunk_products)
    product = chunk_products.sum(axis=0, dtype=np.float64)
    if is_symmetric:
        return np.tril(product) + np.tril(product, -1).T
    return product


def compute_gram_matrix(matrix: Floats) -> Floats:
    """Return `matrix.T @ matrix` as float64. `matrix` is float32, with padded rows."""
    return multiply_transposed(matrix, matrix)


@jit_helper
def _accumulate_tile(
    left: Floats,
    row_stride: int,
    inner_stride: int,
    right: Floats,
    column: int,
    out: Floats,
    out_offset: int,
) -> None:
    """Add the product of 4 rows of `left` and at most TILE_WIDTH columns of `right` to `out`.

    Args:
        left: 1-D float32. Element (row, inner) is at `row * row_stride + inner * inner_stride`.
        right: (inner_size, width) float32. The tile starts at `column`.
        out: float32 with rows of `width`, updated. The tile starts at `out.flat[out_offset]`.
    """
    width = right.shape[1]
    zero = simd.zeros(TILE_WIDTH)
    count = width - column
    sums_0 = load_masked(out, out_offset, count, zero)
    sums_1 = load_masked(out, out_offset + width, count, zero)
    sums_2 = load_masked(out, out_offset + 2 * width, count, zero)
    sums_3 = load_masked(out, out_offset + 3 * width, count, zero)
    offset = np.uint64(0)
    stride = np.uint64(row_stride)
    for inner in range(len(right)):
        right_row = load_masked(right, inner * width + column, count, zero)
        sums_0 = fma(left[offset], right_row, sums_0)
        sums_1 = fma(left[offset + stride], right_row, sums_1)
        sums_2 = fma(left[offset + stride + stride], right_row, sums_2)
        sums_3 = fma(left[offset + stride + stride + stride], right_row, sums_3)
        offset += np.uint64(inner_stride)
    store_masked(out, out_offset, count, sums_0)
    store_masked(out, out_offset + width, count, sums_1)
    store_masked(out, out_offset + 2 * width, count, sums_2)
    store_masked(out, out_offset + 3 * width, count, sums_3)


@jit_helper
def _copy_values(
    source: Floats, source_offset: int, count: int, out: Floats, out_offset: int
) -> None:
    """Copy `count` float32 values from `source.flat[source_offset:]` to `out.flat[out_offset:]`."""
    for index in range(0, count, LANES):
        values = load_masked(source, source_offset + index, count - index, simd.zeros(LANES))
        store_masked(out, out_offset + index, count - index, values)


@ParallelKernel
def _multiply_matrices(
    chunk: int, boundaries: Ints, left: Floats, right: Floats, out: Floats
) -> None:
    """Run `multiply_matrices` on a chunk of rows. Blocks are buffered, so `out` may be `left`."""
    inner_size, width = right.shape
    left_block = allocate_scratch(BLOCK_ROWS * inner_size)
    out_block = allocate_scratch(BLOCK_ROWS * width)
    left_block[:] = 0
    for start in range(boundaries[chunk], boundaries[chunk + 1], BLOCK_ROWS):
        row_count = min(BLOCK_ROWS, boundaries[chunk + 1] - start)
        _copy_values(left, start * inner_size, row_count * inner_size, left_block, 0)
        out_block[:] = 0
        for column in range(0, width, TILE_WIDTH):
            for row in range(0, row_count, TILE_HEIGHT):
                left_rows = left_block[row * inner_size :]
                out_offset = row * width + column
                _accumulate_tile(left_rows, inner_size, 1, right, column, out_block, out_offset)
        _copy_values(out_block, 0, row_count * width, out, start * width)


@ParallelKernel
def _multiply_transposed(
    chunk: int,
    boundaries: Ints,
    left: Floats,
    right: Floats,
    is_symmetric: bool,
    chunk_products: Floats,
) -> None:
    """Run `multiply_transposed` on a chunk of rows.

    Args:
        left, right: (row_count, height) and (row_count, width) float32.
        is_symmetric: If True, compute only the tiles that cover the lower triangle.
        chunk_products: (chunk_count, height, width) float32, updated.
    """
    height = left.shape[1]
    width = right.shape[1]
    flat_left = left.reshape(-1)
    product = chunk_products[chunk]
    for start in range(boundaries[chunk], boundaries[chunk + 1], BLOCK_ROWS):
        right_block = right[start : min(start + BLOCK_ROWS, boundaries[chunk + 1])]
        for column in range(0, width, TILE_WIDTH):
            first_row = column if is_symmetric else 0
            for row in range(first_row, height, TILE_HEIGHT):
                left_columns = flat_left[start * height + row :]
                out_offset = row * width + column
                _accumulate_tile(left_columns, 1, height, right_block, column, product, out_offset)
