"""Cholesky factorization and solves for 16 augmented linear systems at once, one per lane.

All arrays are 1-D float32. `systems` holds packed lower triangles of `dimension + 1` rows, in which
each element is a vector of 16 lanes. The last row is the right-hand side, followed by the sum of
squares. Any other array holds element `index` at `index * LANES + lane`.
"""

import numpy as np

from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.layout import LANES, Floats
from fastcf.kernels.runtime.simd import load_vector, store_vector


@jit_helper
def get_element_offset(row: int, column: int) -> int:
    """Return the offset in `systems` of the element (row, column), for `column <= row`."""
    return (row * (row + 1) // 2 + column) * LANES


@jit_helper
def factorize_systems(systems: Floats, size: int, min_pivots: Floats) -> None:
    """Replace `systems` with its Cholesky factor L, with the diagonal stored as reciprocals.

    The last row becomes `solve(L, right_hand_side)`, followed by the residual sum of squares.

    Args:
        size: `dimension + 1`.
        min_pivots: Lower bounds of the exact pivots, which guard against rounding errors.
    """
    for column in range(size):
        inverse_diagonal = simd.zeros(LANES)
        for row in range(column, size):
            pivot_row_offset = get_element_offset(column, 0)
            row_offset = get_element_offset(row, 0)
            value = load_vector(systems, row_offset + column * LANES)
            for inner in range(0, column * LANES, LANES):
                pivot_row_value = load_vector(systems, pivot_row_offset + inner)
                value = value - pivot_row_value * load_vector(systems, row_offset + inner)
            if row > column:
                value = value * inverse_diagonal
            elif column < size - 1:
                pivot = simd.clip(value, load_vector(min_pivots, column * LANES), np.inf)
                inverse_diagonal = 1 / simd.sqrt(pivot)
                value = inverse_diagonal
            store_vector(systems, row_offset + column * LANES, value)


@jit_helper
def solve_transposed(systems: Floats, dimension: int, values: Floats) -> None:
    """Replace `values` with `solve(L.T, last_row + values)`, for factorized `systems`."""
    for row in range(dimension - 1, -1, -1):
        right_hand_side = load_vector(systems, get_element_offset(dimension, row))
        value = right_hand_side + load_vector(values, row * LANES)
        for inner in range(dimension - 1, row, -1):
            factor = load_vector(systems, get_element_offset(inner, row))
            value = value - factor * load_vector(values, inner * LANES)
        inverse_diagonal = load_vector(systems, get_element_offset(row, row))
        store_vector(values, row * LANES, value * inverse_diagonal)


@jit_helper
def over_relax_noise(
    systems: Floats,
    dimension: int,
    means: Floats,
    previous_draws: Floats,
    coefficient: float,
    noise: Floats,
) -> None:
    """Replace `noise` with `sqrt(1 - coefficient**2) * noise - coefficient * previous_noise`.

    `previous_noise` is `L.T @ (previous_draws - means)`, for factorized `systems`.
    """
    for row in range(dimension):
        deviation = load_vector(previous_draws, row * LANES) - load_vector(means, row * LANES)
        previous_noise = deviation / load_vector(systems, get_element_offset(row, row))
        for inner in range(row + 1, dimension):
            offset = inner * LANES
            deviation = load_vector(previous_draws, offset) - load_vector(means, offset)
            factor = load_vector(systems, get_element_offset(inner, row))
            previous_noise = simd.fma(factor, deviation, previous_noise)
        scaled_noise = load_vector(noise, row * LANES) * simd.sqrt(1 - coefficient * coefficient)
        store_vector(noise, row * LANES, scaled_noise - previous_noise * coefficient)
