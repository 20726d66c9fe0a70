"""Funk's SGD, which trains one factor at a time, on the grid of stratified SGD."""

import numpy as np

from fastcf.kernels.factorization.grid import Grid, StripeSchedule, acquire_block, release_block
from fastcf.kernels.runtime.jit import jit_serial
from fastcf.kernels.runtime.launch import ParallelKernel
from fastcf.kernels.runtime.layout import Floats
from fastcf.kernels.runtime.simd import clip, fma

# The indices of the hyperparameters.
LEARNING_RATE, PENALTY, MIN_RATING, MAX_RATING = range(4)


def run_factor_epoch(
    grid: Grid,
    predictions: Floats,
    row_factor: Floats,
    column_factor: Floats,
    hyperparameters: tuple[float, ...],
) -> None:
    """Run one epoch of SGD on one factor.

    Args:
        grid: The ratings.
        predictions: (entry_count,) float32 predictions of the earlier factors, in the grid's order.
        row_factor: (row_count,) float32, updated.
        column_factor: (column_count,) float32, updated.
        hyperparameters: (learning_rate, penalty, min_rating, max_rating).
    """
    _update_stripe(
        len(grid.block_indptr),
        len(predictions) / 4,
        StripeSchedule.from_grid(grid, np.arange),
        grid,
        predictions,
        row_factor,
        column_factor,
        np.array(hyperparameters, np.float32),
    )


@ParallelKernel
def _update_stripe(
    chunk: int,
    schedule: StripeSchedule,
    grid: Grid,
    predictions: Floats,
    row_factor: Floats,
    column_factor: Floats,
    hyperparameters: Floats,
) -> None:
    """Run `run_factor_epoch` on one row stripe. `hyperparameters` is (4,) float32."""
    learning_rate = hyperparameters[LEARNING_RATE]
    min_rating = hyperparameters[MIN_RATING]
    max_rating = hyperparameters[MAX_RATING]
    decay = learning_rate * hyperparameters[PENALTY]
    for stage in range(len(schedule.column_stripes)):
        start, stop = acquire_block(grid, schedule, chunk, stage)
        for entry in range(np.uint64(start), np.uint64(stop)):
            row = np.uint64(grid.rows[entry])
            column = np.uint64(grid.columns[entry])
            row_value = row_factor[row]
            column_value = column_factor[column]
            prediction = fma(row_value, column_value, predictions[entry])
            step = learning_rate * (grid.values[entry] - clip(prediction, min_rating, max_rating))
            row_factor[row] = fma(step, column_value, fma(row_value, -decay, row_value))
            column_factor[column] = fma(step, row_value, fma(column_value, -decay, column_value))
        release_block(schedule, chunk)


@jit_serial
def add_factor(
    grid: Grid,
    predictions: Floats,
    row_factor: Floats,
    column_factor: Floats,
    min_rating: float,
    max_rating: float,
) -> None:
    """Add a trained factor's products to `predictions`, and clip them to the rating range.

    Args:
        grid: The ratings.
        predictions: (entry_count,) float32, updated.
        row_factor, column_factor: (row_count,) and (column_count,) float32.
    """
    for entry in range(len(predictions)):
        row_value = row_factor[np.uint64(grid.rows[entry])]
        column_value = column_factor[np.uint64(grid.columns[entry])]
        prediction = predictions[entry] + row_value * column_value
        predictions[entry] = clip(prediction, min_rating, max_rating)
