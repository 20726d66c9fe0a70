"""The terms of TagRec's objective (equation 11) and their gradients, in one pass over the entries."""

from typing import NamedTuple

import numpy as np

from fastcf.kernels.arrays.columns import count_values, take_values
from fastcf.kernels.arrays.sparse import convert_coo_to_csr, expand_indptr
from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.launch import ParallelKernel, split_by_entries, split_evenly
from fastcf.kernels.runtime.layout import (
    HALF_LANES,
    LANES,
    Csr,
    Floats,
    Ints,
    PackedRows,
    allocate_aligned,
    get_padded_width,
    pad_rows,
    view_packed_rows,
)
from fastcf.kernels.runtime.simd import (
    fma,
    load_masked,
    load_row,
    select_greater,
    store_masked,
    store_vector,
)

BATCH_SIZE = 32  # entries
PARTIAL_DOTS_SIZE = BATCH_SIZE * LANES
BAND_ENDS = (700, 2200)  # popularity ranks at which a new column band starts
MIN_BANDED_ROW_LENGTH = 32  # with a lower mean row length, one band is faster
PREFETCH_DISTANCE = 4  # rows
MIN_PROBABILITY = 1e-30
SUM_BLOCK_SIZE = 512  # values summed in float32, whose rounding error grows with the count
# Each chunk of a band has its own copy of that band's column gradients, which limits their number.
MAX_CHUNKS = 64
MIN_ENTRIES_PER_COPIED_ROW = 16
MIN_CHUNK_ENTRIES = 1 << 14


class ColumnBand(NamedTuple):
    """The entries of a range of columns in order of popularity.

    Attributes:
        columns: (band_width,) int column indices in the full matrix.
        matrix: (row_count, band_width). All bands share their indices and values arrays, so its
            indptr need not start at 0.
        chunk_boundaries: (chunk_count + 1,) int64 row boundaries.
    """

    columns: Ints
    matrix: Csr
    chunk_boundaries: Ints


class ObjectiveTerm:
    """The term `weight / 2 * sum((logistic(left[i] . right[j]) - matrix[i, j]) ** 2)`.

    The sum is over the stored entries. Columns are processed in bands by popularity, so that a
    band's rows of `right` and of its gradient stay in the L2 cache.

    Args:
        matrix: (row_count, column_count) targets.
        likelihood: If True, the term is `weight * sum(matrix[i, j] * log(left[i] . right[j]))`,
            whose gradients give PLSA's EM step.

    Attributes:
        entry_counts: The (row_count,) and (column_count,) int entry counts.
    """

    def __init__(
        self, matrix: Csr, column_count: int, weight: float, likelihood: bool = False
    ) -> None:
        indptr, columns, _ = matrix
        column_entry_counts = count_values(columns, column_count)
        self.weight = float(weight)
        self.entry_counts = (np.diff(indptr), column_entry_counts)
        self._is_likelihood = likelihood
        self._bands = _build_bands(matrix, column_entry_counts)

    def add_gradients(
        self, left: Floats, right: Floats, left_gradient: Floats, right_gradient: Floats
    ) -> float:
        """Add the term's gradients to `left_gradient` and `right_gradient`, and return its value.

        Args:
            left, right: (row_count, rank) and (column_count, rank) float32.
            left_gradient, right_gradient: float32 of the same shapes, updated.
        """
        width = get_padded_width(right.shape[1], HALF_LANES)
        scratch_rows = max(
            len(band.columns) * (len(band.chunk_boundaries) - 1) for band in self._bands
        )
        # All bands share one buffer, because the page faults of new memory are slow.
        scratch = view_packed_rows(allocate_aligned(np.empty, scratch_rows, width))
        total = 0.0
        for band in self._bands:
            if self.weight and len(band.columns):
                total += self._add_band(band, left, right, left_gradient, right_gradient, scratch)
        return self.weight * total * (np.log(2) if self._is_likelihood else 0.5)

    def _add_band(
        self,
        band: ColumnBand,
        left: Floats,
        right: Floats,
        left_gradient: Floats,
        right_gradient: Floats,
        scratch: PackedRows,
    ) -> float:
        """Add one band's gradients, and return its unweighted squared error or log2 likelihood."""
        indptr, _, _ = band.matrix
        entry_count = int(indptr[-1] - indptr[0])
        chunk_count = len(band.chunk_boundaries) - 1
        chunk_losses = np.zeros(chunk_count)
        chunk_gradients = scratch[: chunk_count * len(band.columns)]
        band_vectors = pad_rows(right.take(band.columns, axis=0), HALF_LANES)
        _compute_term(
            chunk_count,
            entry_count,
            band.chunk_boundaries,
            band.matrix,
            self.weight,
            self._is_likelihood,
            left,
            view_packed_rows(band_vectors),
            left_gradient,
            chunk_gradients,
            chunk_losses,
        )
        boundaries = split_evenly(len(band.columns), 32)
        _reduce_gradients(
            len(boundaries) - 1,
            entry_count,
            boundaries,
            band.columns,
            chunk_gradients,
            right_gradient,
        )
        return float(chunk_losses.sum())


def _build_bands(matrix: Csr, column_entry_counts: Ints) -> list[ColumnBand]:
    """Split the non-empty columns of `matrix` into bands, most popular first."""
    indptr, columns, values = matrix
    row_count = len(indptr) - 1
    column_count = len(column_entry_counts)
    column_order = np.argsort(-column_entry_counts, kind="stable")
    column_order = column_order[: np.count_nonzero(column_entry_counts)]
    band_ends = []
    if len(columns) >= MIN_BANDED_ROW_LENGTH * row_count:
        band_ends = [end for end in BAND_ENDS if end < len(column_order)]
    columns_by_band = np.split(column_order, band_ends)

    # Stack the bands vertically in one matrix, with the columns renumbered within each band.
    band_by_column = np.zeros(column_count, np.int32)
    index_in_band = np.zeros(column_count, np.int32)
    for band_index, band_columns in enumerate(columns_by_band):
        band_by_column[band_columns] = band_index
        index_in_band[band_columns] = np.arange(len(band_columns))
    rows = expand_indptr(indptr) + take_values(band_by_column * np.int32(row_count), columns)
    shape = (row_count * len(columns_by_band), column_count)
    indptr, columns, values = convert_coo_to_csr(
        rows, take_values(index_in_band, columns), values, shape
    )

    bands = []
    for band_index, band_columns in enumerate(columns_by_band):
        band_indptr = indptr[band_index * row_count : (band_index + 1) * row_count + 1]
        min_entries = max(MIN_ENTRIES_PER_COPIED_ROW * len(band_columns), MIN_CHUNK_ENTRIES)
        chunk_limit = (band_indptr[-1] - band_indptr[0]) // min_entries
        chunk_count = max(1, min(MAX_CHUNKS, chunk_limit // 2 * 2))
        boundaries = split_by_entries(band_indptr - band_indptr[0], chunk_count)
        bands.append(ColumnBand(band_columns, (band_indptr, columns, values), boundaries))
    return bands


def compute_l2_penalty(factors: Floats, weight: float) -> tuple[float, Floats]:
    """Return `weight / 2 * sum(factors ** 2)` and its gradient. `factors` is float32 of any shape."""
    gradient = np.empty_like(factors)
    boundaries = split_evenly(factors.size)
    chunk_count = len(boundaries) - 1
    square_sums = np.zeros(chunk_count)
    _compute_penalty(chunk_count, factors.size, boundaries, factors, weight, gradient, square_sums)
    return weight * float(square_sums.sum()) / 2, gradient


@ParallelKernel
def _compute_term(
    chunk: int,
    boundaries: Ints,
    matrix: Csr,
    weight: float,
    is_likelihood: bool,
    left: Floats,
    right: PackedRows,
    left_gradient: Floats,
    chunk_gradients: PackedRows,
    chunk_losses: Floats,
) -> None:
    """Compute the loss and the gradients of a chunk of rows of one band.

    Args:
        matrix: (row_count, band_width) targets.
        left: (row_count, rank) float32.
        right: (band_width, padded_rank).
        left_gradient: (row_count, rank) float32, updated.
        chunk_gradients: (chunk_count * band_width, padded_rank) gradients of `right`, output.
        chunk_losses: (chunk_count,) float64 sums of squared errors or log2 likelihoods, output.
    """
    indptr, columns, targets = matrix
    partial_dots = simd.allocate_stack(PARTIAL_DOTS_SIZE)
    derivatives = simd.allocate_stack(BATCH_SIZE)  # of the loss, by each entry's dot product
    rank = left.shape[1]
    gradient_offset = chunk * len(right)
    zero = simd.broadcast_scalar(right, 0)
    for gradient_row in range(gradient_offset, gradient_offset + len(right)):
        store_vector(chunk_gradients, gradient_row, zero)
    loss = 0.0
    for row in range(boundaries[chunk], boundaries[chunk + 1]):
        stop = np.int64(indptr[row + 1])
        if indptr[row] == stop:
            continue
        prefetch_row = row + PREFETCH_DISTANCE
        for offset in range(prefetch_row * rank, (prefetch_row + 1) * rank, LANES):
            simd.prefetch_line(left, offset)
            simd.prefetch_line(left_gradient, offset)
        row_vector = load_masked(left, row * rank, rank, zero)
        row_gradient = load_masked(left_gradient, row * rank, rank, zero)
        row_loss = simd.zeros(LANES)
        for start in range(np.int64(indptr[row]), stop, BATCH_SIZE):
            count = min(BATCH_SIZE, stop - start)
            for index in range(count):
                column_vector = load_row(right, columns[np.uint64(start + index)])
                partial_dot = simd.compute_partial_dot(row_vector, column_vector)
                store_vector(partial_dots, index * LANES, partial_dot)
            for index in range(0, count, LANES):
                dots = simd.reduce_rows(partial_dots, index * LANES)
                if is_likelihood:
                    counts = load_masked(targets, start + index, count - index, simd.zeros(LANES))
                    log_likelihoods = counts * simd.log2(dots)
                    row_loss = row_loss + select_greater(dots, MIN_PROBABILITY, log_likelihoods, 0)
                    derivative = select_greater(dots, MIN_PROBABILITY, counts * weight / dots, 0)
                    store_vector(derivatives, index, derivative)
                else:
                    predicted = simd.logistic(dots)
                    # Unused lanes default to `predicted`, so their error is 0.
                    error = predicted - load_masked(
                        targets, start + index, count - index, predicted
                    )
                    row_loss = fma(error, error, row_loss)
                    store_vector(derivatives, index, error * weight * predicted * (1 - predicted))
            for index in range(count):
                column = columns[np.uint64(start + index)]
                entry_derivative = derivatives[np.uint64(index)]
                row_gradient = fma(load_row(right, column), entry_derivative, row_gradient)
                column_gradient = load_row(chunk_gradients, gradient_offset + column)
                column_gradient = fma(row_vector, entry_derivative, column_gradient)
                store_vector(chunk_gradients, gradient_offset + column, column_gradient)
        store_masked(left_gradient, row * rank, rank, row_gradient)
        loss += simd.reduce_sum(row_loss)
    chunk_losses[chunk] = loss


@ParallelKernel
def _reduce_gradients(
    chunk: int, boundaries: Ints, band_columns: Ints, chunk_gradients: PackedRows, gradient: Floats
) -> None:
    """Add the per-chunk gradients of `_compute_term` to `gradient`, for a chunk of a band's columns.

    Args:
        band_columns: (band_width,) int rows of `gradient`.
        chunk_gradients: (copy_count * band_width, padded_rank).
        gradient: (column_count, rank) float32, updated.
    """
    band_width = len(band_columns)
    rank = gradient.shape[1]
    for index in range(boundaries[chunk], boundaries[chunk + 1]):
        offset = band_columns[index] * rank
        total = load_masked(gradient, offset, rank, simd.broadcast_scalar(chunk_gradients, 0))
        for copy_row in range(index, len(chunk_gradients), band_width):
            total = total + load_row(chunk_gradients, copy_row)
        store_masked(gradient, offset, rank, total)


@ParallelKernel
def _compute_penalty(
    chunk: int,
    boundaries: Ints,
    factors: Floats,
    weight: float,
    gradient: Floats,
    square_sums: Floats,
) -> None:
    """Run `compute_l2_penalty` on a chunk of `factors.flat`.

    Args:
        factors: float32 of any shape.
        gradient: float32 of the same shape, output.
        square_sums: (chunk_count,) float64, output.
    """
    zero = simd.zeros(LANES)
    stop = boundaries[chunk + 1]
    square_sum = 0.0
    for start in range(boundaries[chunk], stop, SUM_BLOCK_SIZE):
        block_squares = zero
        for offset in range(start, min(start + SUM_BLOCK_SIZE, stop), LANES):
            values = load_masked(factors, offset, stop - offset, zero)
            block_squares = fma(values, values, block_squares)
            store_masked(gradient, offset, stop - offset, values * weight)
        square_sum += simd.reduce_sum(block_squares)
    square_sums[chunk] = square_sum
