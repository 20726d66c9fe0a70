"""Partitions a sparse matrix into a grid of blocks for stratified SGD.

An epoch is a pipeline. A thread takes one row stripe, whose vectors stay in its cache, through all
column stripes, at least one block behind the previous row stripe. No two threads access the same row
or column concurrently, so the result does not depend on the thread count.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastcf.kernels.runtime import pool
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import ParallelKernel, split_by_entries
from fastcf.kernels.runtime.layout import Csr, Floats, Ints

BATCH_SIZE = 32  # entries per SGD mini-batch
TILE_SIZE = BATCH_SIZE * BATCH_SIZE  # consecutive entries of a block that are stored transposed
MIN_BLOCK_SIZE = 2 * TILE_SIZE  # entries
MAX_COLUMN_STRIPES = 40  # slightly more than the largest useful thread count
# This gives at most 96 row stripes, a multiple of the thread counts 8, 12, 16, 24 and 32.
ROW_STRIPES_PER_COLUMN_STRIPE = 2.4


class MatrixStatistics(NamedTuple):
    """The result of one pass over a sparse matrix.

    Attributes:
        row_boundaries: (row_stripe_count + 1,) int64 boundaries of the row stripes.
        entry_counts: (row_stripe_count, column_count) int32.
        value_sum: The sum of the values.
        square_sum: The sum of their squares.
    """

    row_boundaries: Ints
    entry_counts: Ints
    value_sum: float
    square_sum: float


class Grid(NamedTuple):
    """A sparse matrix in COO format, sorted by row stripe and then by column stripe.

    Attributes:
        block_indptr: (row_stripe_count, column_stripe_count + 1) int64 offsets of the blocks.
        rows, columns: (entry_count,) int32.
        values: (entry_count,) float32.
    """

    block_indptr: Ints
    rows: Ints
    columns: Ints
    values: Floats


class StripeSchedule(NamedTuple):
    """The order of the stripes in one epoch, and the epoch's progress.

    Attributes:
        row_stripes: (row_stripe_count,) int64 row stripe of each chunk.
        column_stripes: (column_stripe_count,) int64 column stripe of each pipeline stage.
        finished_counts: (row_stripe_count,) int64 atomic counts of each chunk's finished stages.
    """

    row_stripes: Ints
    column_stripes: Ints
    finished_counts: Ints

    @classmethod
    def from_grid(cls, grid: Grid, create_permutation: Callable[[int], Ints]) -> "StripeSchedule":
        """Order each axis by `create_permutation(stripe_count)`, such as `rng.permutation`."""
        row_stripe_count = grid.block_indptr.shape[0]
        column_stripe_count = grid.block_indptr.shape[1] - 1
        return cls(
            row_stripes=create_permutation(row_stripe_count).astype(np.int64),
            column_stripes=create_permutation(column_stripe_count).astype(np.int64),
            finished_counts=np.zeros(row_stripe_count, np.int64),
        )


@jit_helper
def acquire_block(grid: Grid, schedule: StripeSchedule, chunk: int, stage: int) -> tuple[int, int]:
    """Wait until the previous chunk has finished `stage`, and return the block's entry range.

    Call `release_block` after processing the block.
    """
    if chunk:
        pool.wait_until(schedule.finished_counts, chunk - 1, stage + 1)
    row_stripe = schedule.row_stripes[chunk]
    column_stripe = schedule.column_stripes[stage]
    start = grid.block_indptr[row_stripe, column_stripe]
    stop = grid.block_indptr[row_stripe, column_stripe + 1]
    return start, stop


@jit_helper
def release_block(schedule: StripeSchedule, chunk: int) -> None:
    """Mark the current stage of `chunk` as finished."""
    pool.increment_counter(schedule.finished_counts, chunk)


def _count_column_stripes(entry_count: int) -> int:
    stripe_count = math.isqrt(int(entry_count / MIN_BLOCK_SIZE / ROW_STRIPES_PER_COLUMN_STRIPE))
    return max(1, min(MAX_COLUMN_STRIPES, stripe_count))


def _count_row_stripes(entry_count: int, column_count: int) -> int:
    preferred_count = round(ROW_STRIPES_PER_COLUMN_STRIPE * _count_column_stripes(entry_count))
    memory_limit = 4 * entry_count // max(1, column_count)  # a stripe has a counter per column
    return max(1, min(preferred_count, memory_limit, entry_count // MIN_BLOCK_SIZE))


def compute_matrix_statistics(matrix: Csr, column_count: int) -> MatrixStatistics:
    """Split `matrix` into row stripes, and count and sum its entries."""
    indptr, columns, _ = matrix
    stripe_count = _count_row_stripes(len(columns), column_count)
    boundaries = split_by_entries(indptr, stripe_count)
    entry_counts = np.zeros((stripe_count, column_count), np.int32)
    stripe_sums = np.zeros((stripe_count, 2))
    _summarize_stripe(stripe_count, len(columns), boundaries, *matrix, entry_counts, stripe_sums)
    value_sum, square_sum = stripe_sums.sum(axis=0).tolist()
    return MatrixStatistics(boundaries, entry_counts, value_sum, square_sum)


def build_grid(matrix: Csr, statistics: MatrixStatistics) -> Grid:
    """Copy `matrix` into blocks. `statistics` is its `compute_matrix_statistics`."""
    indptr, columns, _ = matrix
    entry_count = len(columns)
    column_indptr = np.append(0, statistics.entry_counts.sum(axis=0, dtype=np.int64).cumsum())
    column_boundaries = split_by_entries(column_indptr, _count_column_stripes(entry_count))
    counts_by_stripe = np.split(statistics.entry_counts, column_boundaries[1:-1], axis=1)
    block_sizes = [counts.sum(axis=1, dtype=np.int64) for counts in counts_by_stripe]
    row_stripe_offsets = indptr[statistics.row_boundaries[:-1]]
    stripe_indices = np.arange(len(block_sizes), dtype=np.uint8)
    stripe_by_column = np.repeat(stripe_indices, np.diff(column_boundaries))
    grid = Grid(
        block_indptr=np.column_stack([row_stripe_offsets, *block_sizes]).cumsum(axis=1),
        rows=np.empty(entry_count, np.int32),
        columns=np.empty(entry_count, np.int32),
        values=np.empty(entry_count, np.float32),
    )
    stripe_count = len(statistics.entry_counts)
    _fill_stripe(
        stripe_count, entry_count, statistics.row_boundaries, *matrix, stripe_by_column, *grid
    )
    return grid


@ParallelKernel
def _summarize_stripe(
    stripe: int,
    boundaries: Ints,
    indptr: Ints,
    columns: Ints,
    values: Floats,
    entry_counts: Ints,
    stripe_sums: Floats,
) -> None:
    """Count and sum the entries of one row stripe.

    Args:
        indptr, columns, values: The `Csr` matrix.
        entry_counts: (row_stripe_count, column_count) int32, updated.
        stripe_sums: (row_stripe_count, 2) float64 sums of the values and their squares, output.
    """
    value_sum = 0.0
    square_sum = 0.0
    start = np.uint64(indptr[boundaries[stripe]])
    stop = np.uint64(indptr[boundaries[stripe + 1]])
    for entry in range(start, stop):
        entry_counts[stripe, np.uint64(columns[entry])] += 1
        value_sum += values[entry]
        square_sum += np.float64(values[entry]) * values[entry]
    stripe_sums[stripe, 0] = value_sum
    stripe_sums[stripe, 1] = square_sum


@ParallelKernel
def _fill_stripe(
    stripe: int,
    boundaries: Ints,
    indptr: Ints,
    columns: Ints,
    values: Floats,
    stripe_by_column: Ints,
    block_indptr: Ints,
    out_rows: Ints,
    out_columns: Ints,
    out_values: Floats,
) -> None:
    """Scatter the entries of one row stripe to their blocks.

    A block keeps the row order, for cache locality, but each tile of TILE_SIZE entries is stored
    transposed. A mini-batch then has entries of different rows, whose updates are independent.

    Args:
        indptr, columns, values: The `Csr` matrix.
        stripe_by_column: (column_count,) uint8.
        block_indptr: (row_stripe_count, column_stripe_count + 1) int64.
        out_rows, out_columns, out_values: (entry_count,) int32, int32 and float32, output.
    """
    block_offsets = block_indptr[stripe]
    written_counts = np.empty(len(block_offsets), np.int64)
    for block in range(len(block_offsets)):
        written_counts[block] = 0
    for row in range(boundaries[stripe], boundaries[stripe + 1]):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            block = stripe_by_column[np.uint64(columns[entry])]
            block_index = written_counts[block]
            block_start = block_offsets[block]
            written_counts[block] = block_index + 1
            tile_start = block_start + (block_index & -TILE_SIZE)  # TILE_SIZE is a power of two
            tile_index = block_index & (TILE_SIZE - 1)
            batch_count = (block_offsets[np.uint64(block + 1)] - tile_start) // BATCH_SIZE
            if batch_count >= BATCH_SIZE:
                tile_index = tile_index % BATCH_SIZE * BATCH_SIZE + tile_index // BATCH_SIZE
            elif tile_index < batch_count * BATCH_SIZE:  # in the block's last, partial tile
                tile_index = tile_index % batch_count * BATCH_SIZE + tile_index // batch_count
            destination = np.uint64(tile_start + tile_index)
            column = columns[entry]
            value = values[entry]
            out_rows[destination] = row
            out_columns[destination] = column
            out_values[destination] = value
