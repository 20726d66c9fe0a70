"""Inversion of a positive definite matrix, with bit-identical results at any thread count."""

import numpy as np

from fastcf.kernels.runtime.blas import limit_blas_threads
from fastcf.kernels.runtime.launch import get_thread_count
from fastcf.kernels.runtime.layout import Floats
from fastcf.utils.threads import ThreadPool

BLOCK_SIZE = 384


@limit_blas_threads()
def invert_matrix(matrix: Floats) -> None:
    """Invert `matrix` in place by block Gauss-Jordan sweeps, in size^3 operations like LAPACK.

    LAPACK's block size depends on its thread count. Here it is fixed, with one BLAS call per block.

    Args:
        matrix: (size, size) float32, symmetric positive definite, updated.
    """
    size = len(matrix)
    blocks = [slice(start, min(start + BLOCK_SIZE, size)) for start in range(0, size, BLOCK_SIZE)]
    with ThreadPool(get_thread_count()) as executor:
        for pivot in blocks:
            _sweep_pivot(matrix, pivot, blocks, executor)
    for rows in blocks:  # the sweeps leave the lower triangle of the negated inverse
        matrix[rows, : rows.stop] *= -1
        matrix[: rows.start, rows] = matrix[rows, : rows.start].T


def _sweep_pivot(matrix: Floats, pivot: slice, blocks: list[slice], executor: ThreadPool) -> None:
    """Apply the sweep operator for the diagonal block `pivot` to the lower triangle of `matrix`."""
    from scipy.linalg.lapack import dtrtri

    panel = np.vstack([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]])
    # Using the pivot's Cholesky factor keeps the update symmetric and numerically stable.
    cholesky_factor = np.linalg.cholesky(panel[pivot].astype(np.float64))
    inverse_factor = dtrtri(cholesky_factor, lower=True)[0].astype(np.float32)

    @limit_blas_threads()
    def whiten_panel(rows: slice) -> None:
        panel[rows] = panel[rows] @ inverse_factor.T

    @limit_blas_threads()
    def update_rows(rows: slice) -> None:
        if rows == pivot:
            matrix[rows, : rows.start] = (panel[: rows.start] @ inverse_factor).T
            matrix[rows, rows] = -inverse_factor.T @ inverse_factor
            return
        matrix[rows, : rows.stop] -= panel[rows] @ panel[: rows.stop].T
        if rows.start > pivot.start:
            matrix[rows, pivot] = panel[rows] @ inverse_factor

    # The last blocks have the longest rows, so starting with them balances the load.
    list(executor.map(whiten_panel, reversed(blocks)))
    list(executor.map(update_rows, reversed(blocks)))
