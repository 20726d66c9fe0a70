"""Sparse features with dense vectors: row sums, and a Gibbs sweep over the features' coefficients."""

import numpy as np

from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.jit import jit_serial
from fastcf.kernels.runtime.launch import ParallelKernel, split_by_entries
from fastcf.kernels.runtime.layout import Csr, Floats, Ints, PackedRows, pad_rows, view_packed_rows
from fastcf.kernels.runtime.simd import fma, load_row, store_vector


def sum_rows(matrix: Csr, vectors: Floats) -> Floats:
    """Return, for each row of `matrix`, the sum of the vectors of its columns.

    Args:
        matrix: (row_count, column_count). Its values are not read.
        vectors: (column_count, width).

    Returns:
        (row_count, width) float32.
    """
    indptr, columns, _ = matrix
    sums = np.empty((len(indptr) - 1, vectors.shape[1]), np.float32)
    boundaries = split_by_entries(indptr, min(64, len(sums) // 64 + 1))
    packed_vectors = view_packed_rows(pad_rows(vectors))
    work = len(columns) / 2
    _sum_rows(len(boundaries) - 1, work, boundaries, indptr, columns, packed_vectors, sums)
    return sums


@ParallelKernel
def _sum_rows(
    chunk: int, boundaries: Ints, indptr: Ints, columns: Ints, vectors: PackedRows, sums: Floats
) -> None:
    """Run `sum_rows` on a chunk of rows. The output `sums` is (row_count, width) float32."""
    for row in range(boundaries[chunk], boundaries[chunk + 1]):
        total = simd.broadcast_scalar(vectors, 0)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total = total + load_row(vectors, columns[entry])
        simd.store_masked(sums, row * sums.shape[1], sums.shape[1], total)


@jit_serial
def sample_coefficients(
    features: Csr,
    residuals: PackedRows,
    coefficients: PackedRows,
    noise: PackedRows,
    precisions: PackedRows,
) -> None:
    """Sample each feature's coefficient vector from its conditional, given all the others.

    Args:
        features: (feature_count, row_count).
        residuals: (row_count, width) residuals under the current coefficients, updated.
        coefficients: (feature_count, width), updated.
        noise: (feature_count, width) standard normal draws.
        precisions: (2, width): the precisions of the residuals, and of the coefficients' prior.
    """
    indptr, rows, values = features
    residual_precision = load_row(precisions, 0)
    prior_precision = load_row(precisions, 1)
    for feature in range(len(indptr) - 1):
        previous = load_row(coefficients, feature)
        gradient = simd.broadcast_scalar(residuals, 0)
        square_sum = np.float32(0)
        for entry in range(np.uint64(indptr[feature]), np.uint64(indptr[feature + 1])):
            gradient = fma(load_row(residuals, rows[entry]), values[entry], gradient)
            square_sum += values[entry] * values[entry]
        precision = fma(residual_precision, square_sum, prior_precision)
        variance = 1 / simd.clip(precision, 1e-30, np.inf)
        mean = fma(previous, square_sum, gradient) * residual_precision * variance
        draw = fma(load_row(noise, feature), simd.sqrt(variance), mean)
        store_vector(coefficients, feature, draw)
        for entry in range(np.uint64(indptr[feature]), np.uint64(indptr[feature + 1])):
            residual = fma(previous - draw, values[entry], load_row(residuals, rows[entry]))
            store_vector(residuals, rows[entry], residual)
