"""Operations on CSR matrices, as SciPy arrays or as (indptr, indices, values) tuples."""

from typing import Any

import numpy as np
from scipy import sparse

from fastcf.kernels.arrays.columns import (
    count_values,
    create_full_array,
    insert_values,
    take_values,
)
from fastcf.kernels.arrays.sparse import (
    filter_csr_arrays,
    sort_entries,
    sum_segments,
    transpose_csr_arrays,
)
from fastcf.kernels.runtime.launch import is_large_array
from fastcf.kernels.runtime.layout import (
    Csr,
    Floats,
    Ints,
    Mask,
    as_contiguous_array,
    get_csr_arrays,
)
from fastcf.utils.limits import MAX_ROWS
from fastcf.utils.validation import validate_field, validate_type

# Construction and validation.


def build_csr_array(arrays: Csr, shape: tuple[int, int]) -> sparse.csr_array:
    """Wrap (indptr, indices, values) in a SciPy array."""
    indptr, indices, values = arrays
    return sparse.csr_array((values, indices, indptr), shape=shape)


def build_count_matrix(
    rows: Ints, columns: Ints, shape: tuple[int, int], weights: Floats | None = None
) -> sparse.csr_array:
    """Return the number of occurrences of each (row, column), or the sum of their `weights`.

    `rows`, `columns` and `weights` have the shape (entry_count,), and may be in any order.
    """
    if weights is None:
        weights = np.ones(len(rows), np.float32)
    arrays, has_duplicates = sort_entries(
        as_contiguous_array(rows, np.int32),
        as_contiguous_array(columns, np.int32),
        as_contiguous_array(weights, np.float32),
        shape,
    )
    matrix = build_csr_array(arrays, shape)
    matrix.has_sorted_indices = True
    if has_duplicates:
        matrix.sum_duplicates()
    return matrix


def validate_matrix(name: str, matrix: Any, shape: tuple[int, int]) -> None:
    """Raise ValueError unless `matrix` is a finite CSR array of this `shape`.

    The indices are not checked, since the decoder of model files does that.
    """
    validate_type(name, matrix, sparse.csr_array)
    validate_field(matrix.shape == shape, f"the shape of {name}", str(shape), matrix.shape)
    is_finite = np.isfinite(matrix.data)
    if not is_finite.all():
        raise ValueError(
            f"{name} must contain only finite values, got {matrix.data[~is_finite][0]}"
        )


# Selection of entries and rows.


def filter_entries(matrix: sparse.csr_array, keep_mask: Mask) -> sparse.csr_array:
    """Return the entries in the (nnz,) `keep_mask`. If that is all of them, return `matrix` itself."""
    if keep_mask.all():
        return matrix
    return build_csr_array(filter_csr_arrays(get_csr_arrays(matrix), keep_mask), matrix.shape)


def filter_columns(matrix: sparse.csr_array, column_mask: Mask) -> sparse.csr_array:
    """Return the entries whose columns are in the (column_count,) `column_mask`, in the same shape."""
    return filter_entries(matrix, column_mask[matrix.indices])


def truncate_columns(matrix: sparse.csr_array, column_count: int) -> sparse.csr_array:
    """Return the first `column_count` columns."""
    if column_count == matrix.shape[1]:
        return matrix
    arrays = filter_csr_arrays(get_csr_arrays(matrix), matrix.indices < column_count)
    return build_csr_array(arrays, (matrix.shape[0], column_count))


def get_row(matrix: sparse.csr_array, row: int) -> tuple[Ints, Floats]:
    """Return views of the column indices and the values of one row."""
    entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[entries], matrix.data[entries]


def get_row_entry_indices(indptr: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Return the (len(rows) + 1,) indptr of a matrix of `rows`, and its entries' original indices."""
    return concatenate_ranges(indptr[rows], indptr[rows + 1])


def concatenate_ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Concatenate `range(start, stop)` over the (range_count,) `starts` and `stops`.

    Returns:
        The (range_count + 1,) offsets of the ranges in the concatenation, and the concatenation.
    """
    lengths = stops - starts
    offsets = np.zeros(len(starts) + 1, np.int32)
    lengths.cumsum(out=offsets[1:])
    shifts = (starts - offsets[:-1]).repeat(lengths)
    return offsets, np.arange(offsets[-1], dtype=np.int32) + shifts


def take_csr_rows(matrix: Csr, rows: Ints) -> Csr:
    """Return the arrays of `matrix[rows]`, without the overhead of SciPy's indexing."""
    indptr, indices, values = matrix
    selected_indptr, entries = get_row_entry_indices(indptr, rows)
    return selected_indptr, indices.take(entries), values.take(entries)


def take_rows(matrix: Any, rows: Ints) -> Any:
    """Return dense or sparse `matrix[rows]`. It copies neither a whole matrix nor a dense prefix."""
    row_count = matrix.shape[0]
    if len(rows) > row_count or not np.array_equal(rows, np.arange(len(rows), dtype=rows.dtype)):
        return matrix[rows]
    return matrix if len(rows) == row_count else matrix[: len(rows)]


# Reductions.


def count_column_entries(matrix: sparse.csr_array) -> Ints:
    """Return the (column_count,) numbers of stored entries."""
    return count_values(get_csr_arrays(matrix)[1], matrix.shape[1])


def count_tag_uses(tag_counts: sparse.csr_array) -> Floats:
    """Return the (tag_count,) column sums of `tag_counts`, in which a weight below 1 counts as 1."""
    return np.bincount(tag_counts.indices, np.maximum(tag_counts.data, 1), tag_counts.shape[1])


def sum_row_entries(indptr: Ints, values: Floats) -> Floats:
    """Return the float64 (row_count, ...) sums of the (entry_count, ...) `values` in each row."""
    if is_large_array(len(values)) and values.ndim == 1 and values.dtype == np.float32:
        return sum_segments(indptr, values, np.float64)
    sums = np.zeros((len(indptr) - 1, *values.shape[1:]))
    has_entries = indptr[1:] > indptr[:-1]
    sums[has_entries] = np.add.reduceat(values, indptr[:-1][has_entries], dtype=np.float64)
    return sums


def compute_row_maxima(indptr: Ints, values: Floats) -> Floats:
    """Return the (row_count,) maxima of the (entry_count,) `values`, with 0 for an empty row."""
    maxima = np.zeros(len(indptr) - 1, values.dtype)
    has_entries = indptr[1:] > indptr[:-1]
    maxima[has_entries] = np.maximum.reduceat(values, indptr[:-1][has_entries])
    return maxima


def compute_row_norms(vectors: Floats) -> Floats:
    """Return the (row_count,) L2 norms of dense `vectors`, without `np.linalg.norm`'s squared copy."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


# New values for the same entries. Each result is float32, and shares its argument's indices.


def replace_values(matrix: sparse.csr_array, values: Floats) -> sparse.csr_array:
    """Return `matrix` with the (nnz,) `values`."""
    indptr, indices, _ = get_csr_arrays(matrix)
    return build_csr_array((indptr, indices, np.asarray(values, np.float32)), matrix.shape)


def binarize_matrix(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return `matrix` with 1 in every stored entry."""
    return replace_values(matrix, create_full_array(matrix.nnz, np.float32(1)))


def scale_rows(matrix: sparse.csr_array, factors: Floats) -> sparse.csr_array:
    """Return `matrix` with its rows multiplied by the (row_count,) `factors`."""
    entry_factors = np.repeat(factors.astype(np.float32), np.diff(matrix.indptr))
    return replace_values(matrix, matrix.data * entry_factors)


def scale_columns(matrix: sparse.csr_array, factors: Floats) -> sparse.csr_array:
    """Return `matrix` with its columns multiplied by the (column_count,) `factors`."""
    entry_factors = take_values(factors.astype(np.float32), get_csr_arrays(matrix)[1])
    return replace_values(matrix, matrix.data * entry_factors)


def compute_reciprocal(values: Floats) -> Floats:
    """Return 1 / `values` as float64, with 0 where a value is 0."""
    return np.divide(1, values, out=np.zeros(np.shape(values)), where=values != 0)


def normalize_rows_l1(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return the nonnegative `matrix` with each nonzero row scaled to sum to 1."""
    return scale_rows(matrix, compute_reciprocal(sum_row_entries(matrix.indptr, matrix.data)))


def normalize_rows_l2(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return `matrix` with each nonzero row scaled to the Euclidean norm 1."""
    norms = np.sqrt(sum_row_entries(matrix.indptr, matrix.data**2))
    return scale_rows(matrix, compute_reciprocal(norms))


# Changes of shape.


def pad_matrix(matrix: sparse.csr_array, shape: tuple[int, int]) -> sparse.csr_array:
    """Return `matrix` with empty rows and columns appended up to `shape`."""
    indptr, indices, values = get_csr_arrays(matrix)
    padded_indptr = np.pad(indptr, (0, shape[0] - matrix.shape[0]), "edge")
    return build_csr_array((padded_indptr, indices, values), shape)


def transpose_csr(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return the transpose in CSR format. A large float32 matrix is transposed in parallel."""
    if is_large_array(matrix.nnz) and matrix.dtype == np.float32:
        arrays = transpose_csr_arrays(get_csr_arrays(matrix), matrix.shape[1])
        return build_csr_array(arrays, matrix.shape[::-1])
    return matrix.T.tocsr()


def hstack_csr(*matrices: sparse.csr_array) -> sparse.csr_array:
    return sparse.hstack(matrices, format="csr")


def vstack_csr(top: sparse.csr_array, bottom: sparse.csr_array) -> sparse.csr_array:
    """Return the rows of `top` and then of `bottom`. A large float32 `top` is copied in parallel."""
    if not is_large_array(top.nnz) or top.nnz + bottom.nnz > MAX_ROWS or top.dtype != np.float32:
        return sparse.vstack([top, bottom], format="csr")
    top_indptr, top_indices, top_values = get_csr_arrays(top)
    bottom_indptr, bottom_indices, bottom_values = get_csr_arrays(bottom)
    end_positions = np.full(len(bottom_indices), len(top_indices))
    indices = insert_values(top_indices, end_positions, bottom_indices)
    values = insert_values(top_values, end_positions, bottom_values)
    indptr = np.append(top_indptr, bottom_indptr[1:] + top_indptr[-1])
    return build_csr_array((indptr, indices, values), (len(indptr) - 1, top.shape[1]))


def replace_rows(matrix: Any, rows: Ints, new_rows: Any) -> Any:
    """Return a copy of the dense or sparse `matrix` in which `rows` are replaced or appended.

    Args:
        matrix: shape (row_count, column_count).
        rows: shape (n,). Those from row_count up must be consecutive, and start there.
        new_rows: shape (n, column_count).
    """
    row_count = matrix.shape[0]
    source_rows = np.arange(max(row_count, rows.max() + 1))
    source_rows[rows] = row_count + np.arange(len(rows))
    if sparse.issparse(matrix):
        return vstack_csr(matrix, new_rows)[source_rows]
    return np.concatenate([matrix, new_rows])[source_rows]


def replace_sorted_rows(
    matrix: sparse.csr_array, rows: Ints, new_rows: sparse.csr_array
) -> sparse.csr_array:
    """Do as `replace_rows` for sorted `rows`, but faster if all of them are appended."""
    if rows[0] < matrix.shape[0]:
        return replace_rows(matrix, rows, new_rows)
    indptr, indices, values = get_csr_arrays(matrix)
    new_indptr, new_indices, new_values = get_csr_arrays(new_rows)
    arrays = (
        np.append(indptr, indptr[-1] + new_indptr[1:]),
        np.concatenate([indices, new_indices]),
        np.concatenate([values, new_values]),
    )
    return build_csr_array(arrays, (matrix.shape[0] + len(rows), matrix.shape[1]))
