"""The array types, alignment and padding that kernels expect."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastcf.kernels.runtime.jit import jit_serial
from fastcf.utils.errors import InputError
from fastcf.utils.limits import MAX_ROWS

LANES = 16  # float32 values in a subvector, and in a cache line
HALF_LANES = LANES // 2
LANES_SQUARED = LANES * LANES
CACHE_LINE_BYTES = 64
FLOAT_BYTES = 4

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = Array
Ints: TypeAlias = Array
Mask: TypeAlias = NDArray[np.bool_]
PackedRows: TypeAlias = NDArray[np.bytes_]  # see `view_packed_rows`
Csr: TypeAlias = tuple[Ints, Ints, Floats]  # indptr, indices, values


def as_contiguous_array(values: Any, dtype: DTypeLike | None = None) -> Array:
    """Return `values` as a C-contiguous, writable array, copying only if necessary.

    Numba compiles a separate specialization for a strided or read-only array.
    """
    return np.require(values, dtype, ["C", "W"])


def get_padded_width(column_count: int, multiple: int = LANES) -> int:
    """Round `column_count` up to a multiple of `multiple`."""
    return -(-column_count // multiple) * multiple


def allocate_aligned_zeros(*shape: int) -> Floats:
    """Return float32 zeros that start on a cache line."""
    return allocate_aligned(np.zeros, *shape)


def allocate_aligned(allocator: Callable[..., Floats], *shape: int) -> Floats:
    """Return a float32 array that starts on a cache line. `allocator` is np.zeros or np.empty."""
    size = math.prod(shape)
    buffer = allocator(size + LANES, np.float32)
    offset = -buffer.ctypes.data % CACHE_LINE_BYTES // FLOAT_BYTES
    return buffer[offset : offset + size].reshape(shape)


@jit_serial
def allocate_scratch(size: int) -> Floats:
    """Return (size,) uninitialized float32 values that start on a cache line, inside a kernel."""
    buffer = np.empty(size + LANES, np.float32)
    offset = -buffer.ctypes.data % CACHE_LINE_BYTES // FLOAT_BYTES
    return buffer[offset:][:size]


def pad_rows(matrix: Floats, multiple: int = LANES) -> Floats:
    """Return an aligned float32 copy of a 2-D `matrix`, with zeros appended to each row.

    Args:
        matrix: (row_count, column_count).
        multiple: LANES or HALF_LANES. The padded width is a multiple of it.
    """
    padded = allocate_aligned_zeros(len(matrix), get_padded_width(matrix.shape[1], multiple))
    padded[:, : matrix.shape[1]] = matrix
    return padded


def view_packed_rows(matrix: Floats) -> PackedRows:
    """View each row of `matrix` as one opaque element, so that the dtype encodes the width.

    A kernel is then compiled for that width, and can hold a row in registers.

    Args:
        matrix: (..., width) float32, where width is a multiple of HALF_LANES.

    Returns:
        (row_count,) of dtype "S{4 * width}". The leading axes are flattened.
    """
    return matrix.view(f"S{FLOAT_BYTES * matrix.shape[-1]}").reshape(math.prod(matrix.shape[:-1]))


def get_csr_arrays(matrix: Any) -> Csr:
    """Return the (indptr, indices, values) of a SciPy CSR matrix as int32, int32 and float32."""
    if matrix.indptr[-1] > MAX_ROWS:
        raise InputError(
            f"a sparse matrix must have at most {MAX_ROWS:,} entries, got {matrix.indptr[-1]:,}; "
            "use less data, or a model that keeps fewer weights"
        )
    return (
        np.asarray(matrix.indptr, np.int32),
        np.asarray(matrix.indices, np.int32),
        np.asarray(matrix.data, np.float32),
    )
