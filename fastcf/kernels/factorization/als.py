"""One half-sweep of implicit-feedback ALS, by preconditioned conjugate gradients (CG).

With the other side's vectors y fixed, each row's vector x minimizes

    sum over its entries of w (x . y - 1)^2  +  unobserved_weight * x' G x  +  penalty * |x|^2

where w is an entry's weight and G is the Gram matrix of all y. The caller rotates both sides so that
G is diagonal. A CG step then costs O(entry_count * rank), and the diagonal is a good preconditioner.

Vectors are float32 rows of a padded `width`.
"""

from typing import NamedTuple

import numpy as np

from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import ParallelKernel, split_by_entries
from fastcf.kernels.runtime.layout import (
    LANES,
    LANES_SQUARED,
    Csr,
    Floats,
    Ints,
    PackedRows,
    allocate_aligned_zeros,
    view_packed_rows,
)
from fastcf.kernels.runtime.simd import (
    Vector,
    compute_partial_dot,
    fma,
    load_row,
    reduce_sum,
    store_vector,
)

RESIDUAL_TOLERANCE = 1e-20  # CG stops at this squared norm of the preconditioned residual
SCRATCH_SIZE = LANES_SQUARED + LANES  # 16 partial dot products, and then 16 weighted errors


class AlsProblem(NamedTuple):
    """The terms of the rows' objective other than their entries.

    Attributes:
        diagonals: (2, width) float32. Row 0 is the diagonal of unobserved_weight * G. Row 1 is the
            element-wise square of a typical entry's y, for the preconditioner.
        penalties: (row_count,) float32 L2 penalties.
        weight_sums: (row_count,) float32 sums of each row's entry weights.
    """

    diagonals: Floats
    penalties: Floats
    weight_sums: Floats


def run_cg_steps(
    vectors: Floats, entries: Csr, fixed_vectors: Floats, problem: AlsProblem, step_count: int
) -> None:
    """Run `step_count` CG steps on each row. A row whose weight sum is 0 is set to zeros.

    Args:
        vectors: (row_count, width) float32 starting points, updated.
        entries: (row_count, column_count) weights w.
        fixed_vectors: (column_count, width) float32 vectors y.
    """
    _launch_cg(vectors, entries, fixed_vectors, problem, step_count, vectors[:0])


def replay_cg_steps(
    vectors: Floats, residuals: list[Floats], problem: AlsProblem, step_count: int
) -> Floats:
    """Run `run_cg_steps` from precomputed `residuals`, for rows whose entries are on other shards.

    Args:
        vectors: (row_count, width) float32 starting points.
        residuals: Results of `compute_residuals`, summed over the shards. The first is for `vectors`
            with target 1. Each later one is for the previous result of this function with target 0.

    Returns:
        (row_count, width) float32: the next search directions, or the solutions once `residuals`
        has `step_count + 1` elements.
    """
    stacked_residuals = allocate_aligned_zeros(len(residuals), *vectors.shape)
    stacked_residuals[:] = residuals
    result = allocate_aligned_zeros(*vectors.shape)
    result[:] = vectors
    indptr = np.zeros(len(vectors) + 1, np.int32)
    no_entries = (indptr, np.empty(0, np.int32), np.empty(0, np.float32))
    _launch_cg(result, no_entries, vectors, problem, step_count, stacked_residuals)
    return result


def compute_residuals(
    vectors: Floats, entries: Csr, fixed_vectors: Floats, target: float
) -> Floats:
    """Return, for each row's vector x, the sum over its entries of w (target - x . y) y.

    Args:
        vectors: (row_count, width) float32.
        entries: (row_count, column_count) weights w.
        fixed_vectors: (column_count, width) float32 vectors y.

    Returns:
        (row_count, width) float32.
    """
    residuals = allocate_aligned_zeros(*vectors.shape)
    boundaries = _split_rows(entries)
    _compute_residuals(
        len(boundaries) - 1,
        _estimate_work(entries, fixed_vectors),
        boundaries,
        view_packed_rows(vectors),
        entries,
        view_packed_rows(fixed_vectors),
        np.float32(target),
        view_packed_rows(residuals),
    )
    return residuals


def _launch_cg(
    vectors: Floats,
    entries: Csr,
    fixed_vectors: Floats,
    problem: AlsProblem,
    step_count: int,
    replayed_residuals: Floats,
) -> None:
    boundaries = _split_rows(entries)
    _run_cg_steps(
        len(boundaries) - 1,
        step_count * _estimate_work(entries, fixed_vectors),
        boundaries,
        view_packed_rows(vectors),
        entries,
        view_packed_rows(fixed_vectors),
        view_packed_rows(problem.diagonals),
        problem.penalties,
        problem.weight_sums,
        view_packed_rows(replayed_residuals),
        step_count,
    )


def _split_rows(entries: Csr) -> Ints:
    indptr, columns, _ = entries
    return split_by_entries(indptr, min(128, len(columns) // 4096 + 1))


def _estimate_work(entries: Csr, fixed_vectors: Floats) -> float:
    _, columns, _ = entries
    return len(columns) * fixed_vectors.shape[1] / 16


@jit_helper
def _compute_row_residual(
    vector: Vector,
    entries: Csr,
    row: int,
    fixed_vectors: PackedRows,
    target: float,
    scratch: Floats,
) -> Vector:
    """Return one row of `compute_residuals`. `scratch` is (SCRATCH_SIZE,) float32.

    Entries are processed 16 at a time, so that one `reduce_rows` completes their dot products.
    """
    indptr, columns, weights = entries
    residual = simd.broadcast_scalar(vector, np.float32(0))
    stop = np.int64(indptr[row + 1])
    last_entry = len(columns) - 1
    for start in range(np.int64(indptr[row]), stop, LANES):
        count = min(LANES, stop - start)
        for lane in range(count):
            fixed_vector = load_row(fixed_vectors, columns[np.uint64(start + lane)])
            store_vector(scratch, lane * LANES, compute_partial_dot(vector, fixed_vector))
        batch_weights = simd.load_masked(weights, start, count, simd.zeros(LANES))
        errors = target - simd.reduce_rows(scratch, 0)
        store_vector(scratch, LANES_SQUARED, batch_weights * errors)
        for lane in range(count):
            prefetch_entry = np.uint64(min(start + lane + LANES, last_entry))
            simd.prefetch_row(fixed_vectors, columns[prefetch_entry])
            fixed_vector = load_row(fixed_vectors, columns[np.uint64(start + lane)])
            residual = fma(fixed_vector, scratch[np.uint64(LANES_SQUARED + lane)], residual)
    return residual


@ParallelKernel
def _compute_residuals(
    chunk: int,
    boundaries: Ints,
    vectors: PackedRows,
    entries: Csr,
    fixed_vectors: PackedRows,
    target: float,
    residuals: PackedRows,
) -> None:
    """Run `compute_residuals` on a chunk of rows. The output `residuals` is (row_count, width)."""
    scratch = simd.allocate_stack(SCRATCH_SIZE)
    for row in range(boundaries[chunk], boundaries[chunk + 1]):
        vector = load_row(vectors, row)
        residual = _compute_row_residual(vector, entries, row, fixed_vectors, target, scratch)
        store_vector(residuals, row, residual)


@ParallelKernel
def _run_cg_steps(
    chunk: int,
    boundaries: Ints,
    vectors: PackedRows,
    entries: Csr,
    fixed_vectors: PackedRows,
    diagonals: PackedRows,
    penalties: Floats,
    weight_sums: Floats,
    replayed_residuals: PackedRows,
    step_count: int,
) -> None:
    """Run `run_cg_steps` or `replay_cg_steps` on a chunk of rows.

    Args:
        vectors: (row_count, width), updated.
        entries: (row_count, column_count) weights. Not read in a replay.
        fixed_vectors: (column_count, width). Not read in a replay.
        diagonals, penalties, weight_sums: The fields of `AlsProblem`.
        replayed_residuals: (replayed_step_count * row_count, width). Empty except in a replay.
    """
    scratch = simd.allocate_stack(SCRATCH_SIZE)
    one = np.float32(1)
    for row in range(boundaries[chunk], boundaries[chunk + 1]):
        diagonal = load_row(diagonals, 0) + penalties[row]
        preconditioner = one / fma(load_row(diagonals, 1), weight_sums[row], diagonal)
        solution = load_row(vectors, row)
        direction = solution  # step 0 computes the initial residual
        residual = solution
        squared_norm = one
        for step in range(step_count + 1):
            if not len(replayed_residuals):
                target = np.float32(step == 0)
                entry_term = _compute_row_residual(
                    direction, entries, row, fixed_vectors, target, scratch
                )
            elif step * len(vectors) < len(replayed_residuals):
                entry_term = load_row(replayed_residuals, step * len(vectors) + row)
            else:  # the replay has ended: return the direction whose residual is needed next
                solution = direction
                break
            residual_change = entry_term - diagonal * direction
            if step == 0:
                residual = residual_change
                direction = residual_change * preconditioner
                squared_norm = reduce_sum(compute_partial_dot(residual, direction))
            else:
                curvature = reduce_sum(compute_partial_dot(direction, residual_change))
                step_size = -squared_norm / curvature
                solution = fma(direction, step_size, solution)
                residual = fma(residual_change, step_size, residual)
                preconditioned = residual * preconditioner
                new_squared_norm = reduce_sum(compute_partial_dot(residual, preconditioned))
                direction = fma(direction, new_squared_norm / squared_norm, preconditioned)
                squared_norm = new_squared_norm
            if not squared_norm > RESIDUAL_TOLERANCE:  # or NaN
                break
        store_vector(vectors, row, solution if weight_sums[row] > 0 else solution * 0)
