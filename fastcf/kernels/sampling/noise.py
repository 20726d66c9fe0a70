"""Parallel standard normal draws, from a counter-based generator of a seed and an array index."""

import math

import numpy as np

from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import ParallelKernel, is_large_array, split_evenly
from fastcf.kernels.runtime.layout import LANES, Floats, Ints
from fastcf.kernels.runtime.simd import Vector, fma

BATCH_SIZE = 256
BUFFER_SIZE = 2 * BATCH_SIZE  # two uniform draws per normal draw
UNIFORM_BITS = 23  # per uniform draw, so that none rounds to 0 or 1 in float32
MINUS_TWO_LN_2 = -1.3862943611


def sample_standard_normal(rng: np.random.Generator, *shape: int) -> Floats:
    """Return float32 standard normal draws of `shape`."""
    size = math.prod(shape)
    if not is_large_array(4 * size):
        return rng.standard_normal(shape, np.float32)
    draws = np.empty(size, np.float32)
    boundaries = split_evenly(size, 1 << 14)
    seed = int(rng.integers(1 << 63))
    _sample_box_muller(len(boundaries) - 1, size / 2, boundaries, seed, draws)
    return draws.reshape(shape)


@jit_helper
def _compute_splitmix64(seed: int, index: int) -> int:
    """Return the uint64 at `index` of the SplitMix64 sequence of `seed`."""
    state = np.uint64(seed) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@jit_helper
def _compute_sine(angle: Vector) -> Vector:
    """Return the sine of `angle` in [-pi/2, pi/2], by its Taylor series of degree 11."""
    squared_angle = angle * angle
    series = simd.broadcast_scalar(angle, np.float32(1))
    for degree in range(10, 0, -2):
        series = fma(squared_angle * (-1 / (degree * (degree + 1))), series, 1)
    return angle * series


@ParallelKernel
def _sample_box_muller(chunk: int, boundaries: Ints, seed: int, draws: Floats) -> None:
    """Fill a chunk of the (size,) float32 output `draws` by the Box-Muller transform."""
    integers = simd.allocate_stack(BUFFER_SIZE)  # those of the radii, and then of the angles
    stop = boundaries[chunk + 1]
    spacing = 1 / (1 << UNIFORM_BITS)
    for start in range(boundaries[chunk], stop, BATCH_SIZE):
        for index in range(BATCH_SIZE):
            bits = _compute_splitmix64(seed, start + index)
            integers[index] = np.int32(bits >> np.uint64(64 - UNIFORM_BITS))
            integers[BATCH_SIZE + index] = np.int32(bits & np.uint64((1 << UNIFORM_BITS) - 1))
        for index in range(0, min(BATCH_SIZE, stop - start), LANES):
            uniform = fma(simd.load_vector(integers, index), spacing, spacing / 2)
            angle_integers = simd.load_vector(integers, BATCH_SIZE + index)
            angle = fma(angle_integers, np.pi * spacing, np.pi * (spacing - 1) / 2)
            radius = simd.sqrt(simd.log2(uniform) * MINUS_TWO_LN_2)
            normal = radius * _compute_sine(angle)
            simd.store_masked(draws, start + index, stop - start - index, normal)
