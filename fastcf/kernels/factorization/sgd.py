"""One epoch of stratified SGD on a logistic matrix factorization term."""

from typing import NamedTuple, TypeAlias

import numpy as np

from fastcf.kernels.factorization.grid import (
    BATCH_SIZE,
    Grid,
    StripeSchedule,
    acquire_block,
    release_block,
)
from fastcf.kernels.factorization.link import LogisticLink
from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.launch import ParallelKernel
from fastcf.kernels.runtime.layout import (
    LANES,
    Array,
    Floats,
    PackedRows,
    pad_rows,
    view_packed_rows,
)
from fastcf.kernels.runtime.simd import fma, load_row, store_vector

PARTIAL_DOTS_SIZE = BATCH_SIZE * LANES
PREFETCH_DISTANCE = 2 * BATCH_SIZE  # entries
# The indices of the kernel's hyperparameters.
LOW, SPAN, GAIN, SHIFT, GRADIENT_SCALE, LEARNING_RATE, PENALTY, MAX_ERROR = range(8)

# The fields of an `SgdSide` as the kernel takes them, with `row_rates` flattened.
PackedSide: TypeAlias = tuple[PackedRows, Floats, PackedRows]


def pad_sgd_rows(matrix: Floats) -> Floats:
    """Pad the rows of `matrix` to a multiple of the register width.

    With AVX-512, a row that straddles cache lines costs more than the additional zeros.
    """
    return pad_rows(matrix, simd.REGISTER_LANES)


class SgdSide(NamedTuple):
    """The vectors of one entity type, with their learning rates and penalties.

    Attributes:
        vectors: (row_count, width) float32, from `pad_sgd_rows`.
        row_rates: (row_count, 2) float32: each row's learning rate, and that times its penalty.
        column_scales: (2, width) float32: each column's learning rate and penalty multipliers.
    """

    vectors: Floats
    row_rates: Floats
    column_scales: Floats

    @classmethod
    def from_rates(
        cls,
        vectors: Floats,
        learning_rates: Floats,
        penalties: Floats,
        rate_scales: Floats,
        penalty_scales: Floats,
    ) -> "SgdSide":
        """Pack the learning rates and penalties.

        Args:
            vectors: (row_count, width) float32, from `pad_sgd_rows`.
            learning_rates, penalties: (row_count,) values for one update of each row.
            rate_scales, penalty_scales: Their multipliers for each column, before padding.
        """
        row_rates = np.column_stack([learning_rates, learning_rates * penalties]).astype(np.float32)
        column_scales = pad_sgd_rows(np.array([rate_scales, penalty_scales]))
        return cls(vectors, row_rates, column_scales)

    @property
    def learning_rates(self) -> Floats:
        """(row_count,) multipliers of the epoch's learning rate."""
        return self.row_rates[:, 0]

    def select_rates(self, rows: slice | Array) -> "SgdSide":
        """Return a side with the rates of `rows`, and no vectors."""
        return SgdSide(self.vectors[:0], self.row_rates[rows], self.column_scales)


def run_epoch(
    grid: Grid,
    left: SgdSide,
    right: SgdSide,
    link: LogisticLink,
    learning_rate: float,
    penalty: float,
    rng: np.random.Generator,
    max_error: float = np.inf,
) -> float:
    """Run SGD on the stripes of `grid` in a random order, and return the sum of squared errors.

    Args:
        left, right: The sides of the rows and of the columns. Their vectors are updated.
        learning_rate, penalty: Multipliers of the sides' learning rates and penalties.
        max_error: Errors are clipped to this magnitude in the gradient, as in the Huber loss.
    """
    gradient_scale = link.weight * link.span * link.gain
    link_parameters = [link.low, link.span, link.gain, link.shift, gradient_scale]
    hyperparameters = np.array([*link_parameters, learning_rate, penalty, max_error], np.float32)
    stripe_count = len(grid.block_indptr)
    squared_errors = np.zeros(stripe_count)
    _update_stripe(
        stripe_count,
        len(grid.rows) * left.vectors.shape[1] / 24,
        StripeSchedule.from_grid(grid, rng.permutation),
        grid,
        _pack_side(left),
        _pack_side(right),
        hyperparameters,
        squared_errors,
    )
    return float(squared_errors.sum())


def _pack_side(side: SgdSide) -> PackedSide:
    vectors = view_packed_rows(side.vectors)
    return vectors, side.row_rates.ravel(), view_packed_rows(side.column_scales)


@ParallelKernel
def _update_stripe(
    chunk: int,
    schedule: StripeSchedule,
    grid: Grid,
    left_side: PackedSide,
    right_side: PackedSide,
    hyperparameters: Floats,
    squared_errors: Floats,
) -> None:
    """Run mini-batch SGD on one row stripe.

    Args:
        left_side, right_side: The sides of the rows and of the columns. Their vectors are updated.
        hyperparameters: (8,) float32, indexed by LOW to MAX_ERROR.
        squared_errors: (row_stripe_count,) float64 sums, updated.
    """
    _, rows, columns, targets = grid
    left_vectors, left_rates, left_scales = left_side
    right_vectors, right_rates, right_scales = right_side
    partial_dots = simd.allocate_stack(PARTIAL_DOTS_SIZE)
    gradients = simd.allocate_stack(BATCH_SIZE)  # of the negated loss, by each entry's dot product
    low = hyperparameters[LOW]
    span = hyperparameters[SPAN]
    gain = hyperparameters[GAIN]
    shift = hyperparameters[SHIFT]
    gradient_scale = hyperparameters[GRADIENT_SCALE]
    max_error = hyperparameters[MAX_ERROR]
    left_step = load_row(left_scales, 0) * hyperparameters[LEARNING_RATE]
    right_step = load_row(right_scales, 0) * hyperparameters[LEARNING_RATE]
    left_decay = left_step * load_row(left_scales, 1) * -hyperparameters[PENALTY]
    right_decay = right_step * load_row(right_scales, 1) * -hyperparameters[PENALTY]
    one = np.uint64(1)
    for stage in range(len(schedule.column_stripes)):
        block_start, stop = acquire_block(grid, schedule, chunk, stage)
        block_squares = simd.zeros(LANES)
        for start in range(block_start, stop, BATCH_SIZE):
            count = min(BATCH_SIZE, stop - start)
            prefetch_distance = np.uint64(min(PREFETCH_DISTANCE, stop - start - count))
            for index in range(count):
                entry = np.uint64(start + index)
                left = load_row(left_vectors, rows[entry])
                right = load_row(right_vectors, columns[entry])
                store_vector(partial_dots, index * LANES, simd.compute_partial_dot(left, right))
            for index in range(0, count, LANES):
                dots = simd.reduce_rows(partial_dots, index * LANES)
                sigmoid = simd.logistic(fma(dots, gain, shift))
                predicted = fma(sigmoid, span, low)
                # Unused lanes default to `predicted`, so their error is 0.
                error = (
                    simd.load_masked(targets, start + index, count - index, predicted) - predicted
                )
                block_squares = fma(error, error, block_squares)
                scaled_error = simd.clip(error, -max_error, max_error) * gradient_scale
                store_vector(gradients, index, scaled_error * sigmoid * (1 - sigmoid))
            for index in range(count):
                entry = np.uint64(start + index)
                gradient = gradients[np.uint64(index)]
                row = np.uint64(rows[entry])
                column = np.uint64(columns[entry])
                simd.prefetch_row(left_vectors, rows[entry + prefetch_distance])
                simd.prefetch_row_for_write(right_vectors, columns[entry + prefetch_distance])
                left = load_row(left_vectors, row)
                right = load_row(right_vectors, column)
                # A row's learning rate is at 2 * row, and its decay rate at 2 * row + 1.
                decayed_left = fma(left, left_decay * left_rates[row + row + one], left)
                decayed_right = fma(right, right_decay * right_rates[column + column + one], right)
                left_coefficient = left_step * (gradient * left_rates[row + row])
                store_vector(left_vectors, row, fma(right, left_coefficient, decayed_left))
                right_coefficient = right_step * (gradient * right_rates[column + column])
                store_vector(right_vectors, column, fma(left, right_coefficient, decayed_right))
        release_block(schedule, chunk)
        squared_errors[chunk] += simd.reduce_sum(block_squares)
