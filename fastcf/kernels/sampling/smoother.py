"""A Kalman smoother that extracts slow and fast drift from noisy time series.

A series is observation noise plus eight independent components, one per lane. Each component is an
Ornstein-Uhlenbeck process, whose covariance over a time gap is `variance * 2 ** (-gap / half_life)`.
"""

import numpy as np

from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import ParallelKernel, split_by_entries
from fastcf.kernels.runtime.layout import (
    HALF_LANES,
    Floats,
    Ints,
    PackedRows,
    allocate_scratch,
    pad_rows,
    view_packed_rows,
)
from fastcf.kernels.runtime.simd import Vector, fma, load_row, reduce_sum, store_vector

MAX_COMPONENTS = HALF_LANES - 1  # lane 0 is the series' constant level
LEVEL_VARIANCE = 1.0
MIN_DECAY = 1e-6  # smaller decay factors are set to 0, to avoid slow subnormal numbers
COVARIANCE_SIZE = HALF_LANES * HALF_LANES


def smooth_series(
    indptr: Ints,
    time_gaps: Floats,
    values: Floats,
    weights: Floats,
    half_lives: Floats,
    variances: Floats,
) -> Floats:
    """Return the posterior mean of the components' sum at each point, centered in each series.

    Args:
        indptr: (series_count + 1,) int offsets of the series.
        time_gaps: (point_count,) float32 times since the previous point.
        values: (point_count,) float32 observations.
        weights: (point_count,) float32 precisions of the observations. A point of weight 0 gets a
            prediction, and does not affect the others.
        half_lives, variances: (component_count,), with at most MAX_COMPONENTS elements.

    Returns:
        (point_count,) float32, with a weighted mean of 0 in each series.
    """
    smoothed = np.empty_like(values)
    boundaries = split_by_entries(indptr, min(128, len(values) // 1024 + 1))
    log_decay_rates = [0, *(-1 / half_lives)]
    components = np.array([log_decay_rates, [LEVEL_VARIANCE, *variances]])
    _smooth_series(
        len(boundaries) - 1,
        8 * len(values),
        boundaries,
        indptr,
        time_gaps,
        values,
        weights,
        view_packed_rows(pad_rows(components, HALF_LANES)),
        smoothed,
    )
    return smoothed


@jit_helper
def _load_components(array: Floats, row: int) -> Vector:
    """Return a row of the 1-D float32 `array`, whose rows have HALF_LANES values."""
    return simd.load_masked(array, row * HALF_LANES, HALF_LANES, simd.zeros(HALF_LANES))


@ParallelKernel
def _smooth_series(
    chunk: int,
    boundaries: Ints,
    indptr: Ints,
    time_gaps: Floats,
    values: Floats,
    weights: Floats,
    components: PackedRows,
    smoothed: Floats,
) -> None:
    """Run a Kalman filter and a backward Bryson-Frazier pass on a chunk of series.

    Args:
        indptr, time_gaps, values, weights: As in `smooth_series`.
        components: (2, HALF_LANES): the log2 decay per unit of time, and the variances.
        smoothed: (point_count,) float32, output.
    """
    zero = simd.zeros(HALF_LANES)
    max_length = 0
    for series in range(boundaries[chunk], boundaries[chunk + 1]):
        max_length = max(max_length, indptr[series + 1] - indptr[series])
    # The forward pass stores these for each point of a series.
    decays = allocate_scratch(max_length * HALF_LANES)
    covariances = allocate_scratch(max_length * HALF_LANES)  # of the state with the observation
    innovation_precisions = allocate_scratch(max_length)
    scaled_innovations = allocate_scratch(max_length)
    # The state's prior covariance matrix minus its current one.
    explained_covariance = simd.allocate_stack(COVARIANCE_SIZE)
    for series in range(boundaries[chunk], boundaries[chunk + 1]):
        start = indptr[series]
        length = indptr[series + 1] - start
        state = zero
        for step in range(length):
            point = np.uint64(start + step)
            # Predict. The decay is 0 at step 0, which resets `explained_covariance`.
            decay = simd.exp2(load_row(components, 0) * time_gaps[point]) * np.float32(step > 0)
            decay = simd.select_greater(decay, MIN_DECAY, decay, 0)
            store_vector(decays, step * HALF_LANES, decay)
            state = state * decay
            covariance = load_row(components, 1)
            for row in range(HALF_LANES):
                row_decay = decay * decays[np.uint64(step * HALF_LANES + row)]
                explained = _load_components(explained_covariance, row) * row_decay
                store_vector(explained_covariance, row * HALF_LANES, explained)
                covariance = covariance - explained
            store_vector(covariances, step * HALF_LANES, covariance)
            prediction = reduce_sum(state)
            smoothed[point] = prediction

            # Update.
            precision = weights[point] / fma(weights[point], reduce_sum(covariance), 1)
            innovation_precisions[step] = precision
            scaled_innovation = (values[point] - prediction) * precision
            scaled_innovations[step] = scaled_innovation
            state = fma(covariance, scaled_innovation, state)
            for row in range(HALF_LANES):
                product = covariance * covariances[np.uint64(step * HALF_LANES + row)]
                explained = fma(product, precision, _load_components(explained_covariance, row))
                store_vector(explained_covariance, row * HALF_LANES, explained)

        adjoint = zero
        weighted_sum = 0.0
        weight_sum = 1e-30
        for step in range(length - 1, -1, -1):
            point = np.uint64(start + step)
            covariance = _load_components(covariances, step)
            correction = innovation_precisions[step] * reduce_sum(covariance * adjoint)
            adjoint = adjoint + (scaled_innovations[step] - correction)
            smoothed[point] += reduce_sum(covariance * adjoint)
            adjoint = adjoint * _load_components(decays, step)
            weighted_sum = weighted_sum + weights[point] * smoothed[point]
            weight_sum = weight_sum + weights[point]
        for point in range(np.uint64(start), np.uint64(start + length)):
            smoothed[point] -= np.float32(weighted_sum / weight_sum)
