"""Equivalents of NumPy operations on one large 1-D array, in parallel or with fewer copies.

Kernels that only move values take them as integers of the same size, so that each size compiles once.
"""

import itertools
from typing import Any

import numpy as np

from fastcf.kernels.runtime.jit import jit_serial
from fastcf.kernels.runtime.launch import ParallelKernel, is_large_array, split_evenly
from fastcf.kernels.runtime.layout import Array, Ints, Mask, as_contiguous_array


def _view_as_integers(values: Array) -> Ints:
    return values.view(f"i{values.itemsize}")


def count_values(values: Ints, length: int) -> Ints:
    """Return the (length,) int64 `np.bincount` of `values`, without copying them to int64."""
    if not is_large_array(len(values)):
        return np.bincount(values, minlength=length).astype(np.int64, copy=False)
    boundaries = split_evenly(len(values), max(1 << 16, 16 * length))  # a chunk has all counters
    chunk_counts = np.zeros((len(boundaries) - 1, length), np.int64)
    _count_values(len(chunk_counts), len(values) / 8, boundaries, values, chunk_counts)
    return chunk_counts.sum(axis=0)


@ParallelKernel
def _count_values(chunk: int, boundaries: Ints, values: Ints, chunk_counts: Ints) -> None:
    """Count a chunk of the 1-D int `values` into the (chunk_count, length) int64 `chunk_counts`."""
    for index in range(np.uint64(boundaries[chunk]), np.uint64(boundaries[chunk + 1])):
        chunk_counts[chunk, np.uint64(values[index])] += 1


def find_last_indices(values: Ints) -> Ints:
    """Return the last index of each number in the non-negative `values`, or -1 if it is absent.

    The result is (values.max() + 1,) int32.
    """
    last_indices = np.full(values.max(initial=-1) + 1, -1, np.int32)
    _scatter_indices(values, last_indices)
    return last_indices


@jit_serial
def _scatter_indices(values: Ints, last_indices: Ints) -> None:
    """Write each index of the 1-D int `values` to the int32 output `last_indices[value]`."""
    for index in range(len(values)):
        last_indices[np.uint64(values[index])] = index


def take_values(values: Array, indices: Ints) -> Array:
    """Return `values[indices]`. The 1-D `indices` must be in [0, len(values))."""
    if not is_large_array(len(indices)):
        return values.take(indices)
    result = np.empty(len(indices), values.dtype)
    boundaries = split_evenly(len(indices))
    _take_values(
        len(boundaries) - 1,
        len(indices) / 8,
        boundaries,
        _view_as_integers(values),
        indices,
        _view_as_integers(result),
    )
    return result


@ParallelKernel
def _take_values(chunk: int, boundaries: Ints, values: Ints, indices: Ints, out: Ints) -> None:
    """Write a chunk of `values[indices]` to the output `out`. All are 1-D int."""
    for index in range(np.uint64(boundaries[chunk]), np.uint64(boundaries[chunk + 1])):
        out[index] = values[np.uint64(indices[index])]


def filter_values(values: Array, keep_mask: Mask) -> Array:
    """Return `values[keep_mask]`, for 1-D arrays."""
    if not is_large_array(len(keep_mask)):
        return values.compress(keep_mask)
    boundaries = split_evenly(len(keep_mask))
    out_boundaries = count_kept_before(keep_mask, boundaries)
    result = np.empty(out_boundaries[-1], values.dtype)
    _filter_values(
        len(boundaries) - 1,
        len(keep_mask) / 8,
        boundaries,
        out_boundaries,
        _view_as_integers(as_contiguous_array(values)),
        keep_mask,
        _view_as_integers(result),
    )
    return result


@ParallelKernel
def _filter_values(
    chunk: int, boundaries: Ints, out_boundaries: Ints, values: Ints, keep_mask: Mask, out: Ints
) -> None:
    """Run `filter_values` on a chunk, without a branch on `keep_mask`.

    Args:
        out_boundaries: (chunk_count + 1,) int64 offsets of the chunks in `out`.
        values, keep_mask: (length,) int and bool.
        out: (kept_count,) int, output.
    """
    source = np.uint64(boundaries[chunk])
    destination = np.uint64(out_boundaries[chunk])
    while destination < np.uint64(out_boundaries[chunk + 1]):
        out[destination] = values[source]
        destination += np.uint64(keep_mask[source])
        source += np.uint64(1)


def count_kept_before(keep_mask: Mask, boundaries: Ints) -> Ints:
    """Return the int64 `keep_mask[:boundary].sum()` for each of the `boundaries`, which start at 0."""
    chunk_ranges = itertools.pairwise(boundaries.tolist())
    counts = (np.count_nonzero(keep_mask[start:stop]) for start, stop in chunk_ranges)
    return np.array([0, *itertools.accumulate(counts)], np.int64)


def insert_values(values: Array, indices: Ints, new_values: Any) -> Array:
    """Return `np.insert(values, indices, new_values)`, for sorted `indices`.

    `values` may be a broadcast scalar, with a stride of 0. `new_values` may be a scalar.
    """
    if not is_large_array(len(values)):
        return np.insert(values, indices, new_values)
    result = np.empty(len(values) + len(indices), values.dtype)
    boundaries = split_evenly(len(values))
    indices = as_contiguous_array(indices, np.int64)
    is_broadcast = values.strides[0] == 0
    source = as_contiguous_array(values[:1] if is_broadcast else values)
    _copy_with_gaps(
        len(boundaries) - 1,
        len(values) / 8,
        boundaries,
        _view_as_integers(source),
        indices,
        indices.searchsorted(boundaries),
        _view_as_integers(result),
    )
    result[indices + np.arange(len(indices))] = new_values
    return result


@ParallelKernel
def _copy_with_gaps(
    chunk: int, boundaries: Ints, values: Ints, gap_indices: Ints, gap_boundaries: Ints, out: Ints
) -> None:
    """Copy a chunk of `values` to `out`, leaving one element unwritten before each of `gap_indices`.

    Args:
        values: (length,) int, or (1,) to repeat one value.
        gap_indices: (gap_count,) sorted int64.
        gap_boundaries: (chunk_count + 1,) int64 number of gaps before each chunk.
        out: (length + gap_count,) int, output.
    """
    start = boundaries[chunk]
    for shift in range(gap_boundaries[chunk], gap_boundaries[chunk + 1] + 1):
        stop = gap_indices[shift] if shift < gap_boundaries[chunk + 1] else boundaries[chunk + 1]
        for index in range(np.uint64(start), np.uint64(stop)):
            out[index + np.uint64(shift)] = values[index if len(values) > 1 else np.uint64(0)]
        start = stop


def create_full_array(length: int, value: Any) -> Array:
    """Return `np.full(length, value)`. Page faults dominate its time, and threads can share them."""
    if not is_large_array(length):
        return np.full(length, value)
    return insert_values(np.broadcast_to(value, length), np.empty(0, np.int64), value)


def is_all_finite(values: Array) -> bool:
    """Return `np.isfinite(values).all()`, for 1-D `values`."""
    if not is_large_array(len(values)):
        return bool(np.isfinite(values).all())
    boundaries = split_evenly(len(values))
    is_finite = np.empty(len(boundaries) - 1, np.bool_)
    work = len(values) / 16
    _check_finite(len(is_finite), work, boundaries, as_contiguous_array(values), is_finite)
    return bool(is_finite.all())


@ParallelKernel
def _check_finite(chunk: int, boundaries: Ints, values: Array, is_finite: Mask) -> None:
    """Write whether a chunk of `values` is finite to the (chunk_count,) bool output `is_finite`."""
    is_chunk_finite = True
    for index in range(np.uint64(boundaries[chunk]), np.uint64(boundaries[chunk + 1])):
        is_chunk_finite &= abs(values[index]) < np.inf
    is_finite[chunk] = is_chunk_finite


def compute_min_max(values: Array) -> tuple[Any, Any]:
    """Return the minimum and the maximum of the non-empty 1-D `values`, ignoring NaN."""
    if not is_large_array(len(values)):
        return np.fmin.reduce(values), np.fmax.reduce(values)
    boundaries = split_evenly(len(values))
    chunk_count = len(boundaries) - 1
    initial = (np.inf, -np.inf) if values.dtype.kind == "f" else (values[0], values[0])
    extrema = np.tile(np.array(initial, values.dtype), (chunk_count, 1))
    _update_min_max(chunk_count, len(values) / 8, boundaries, as_contiguous_array(values), extrema)
    return extrema[:, 0].min(), extrema[:, 1].max()


@ParallelKernel
def _update_min_max(chunk: int, boundaries: Ints, values: Array, extrema: Array) -> None:
    """Update the (chunk_count, 2) `extrema`, of the dtype of `values`, with a chunk of `values`."""
    low = extrema[chunk, 0]
    high = extrema[chunk, 1]
    for index in range(np.uint64(boundaries[chunk]), np.uint64(boundaries[chunk + 1])):
        low = values[index] if values[index] < low else low
        high = values[index] if values[index] > high else high
    extrema[chunk, 0] = low
    extrema[chunk, 1] = high
