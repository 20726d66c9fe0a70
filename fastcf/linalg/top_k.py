"""Selection of the largest values of arrays, of sparse matrices and of sparse products."""

import numpy as np
from scipy import sparse

from fastcf.kernels.arrays.sparse import expand_indptr
from fastcf.kernels.ranking import candidates
from fastcf.kernels.ranking.products import select_by_sparse
from fastcf.kernels.ranking.selection import NO_ITEM_LISTS, build_singleton_lists, create_selection
from fastcf.kernels.runtime.layout import Array, Floats, Ints, get_csr_arrays
from fastcf.linalg.csr import build_csr_array, filter_entries
from fastcf.utils.limits import check_memory

# A longer row of a product's right operand connects over 10^10 pairs, and is uninformative.
MAX_ROW_LENGTH = 100_000
QUANTILE_SAMPLE_ROWS = 400
ROW_BATCH_SIZE = 256


def find_top_k(values: Array, k: int | None = None) -> Ints:
    """Return the indices of the `k` largest `values`, in descending order. The lower index wins a tie.

    Args:
        values: shape (..., length), of a signed type.
        k: None sorts the whole last axis.

    Returns:
        Shape (..., min(k, length)).
    """
    return (-values).argsort(kind="stable")[..., :k]


def find_top_k_counts(counts: Ints, k: int | None = None) -> Ints:
    """Return `find_top_k(counts, k)` for (length,) integers below 2^31, several times faster."""
    keys = -counts.astype(np.int64) << 32 | np.arange(len(counts), dtype=np.int64)
    if k is not None and k < len(keys):
        keys = np.partition(keys, k)[:k]
    return np.sort(keys) & 0xFFFFFFFF


def partition_top_k(values: Array, k: int) -> Ints:
    """Return the (..., k) indices of the largest of the (..., length) `values`, in any order."""
    return np.argpartition(-values, k - 1)[..., :k]


def keep_top_k_per_row(matrix: sparse.csr_array, k: int) -> sparse.csr_array:
    """Return `matrix` with only the `k` largest entries of each row. The earlier entry wins a tie."""
    entry_rows = expand_indptr(get_csr_arrays(matrix)[0])
    # Only the rows with more than k entries are sorted.
    long_entries = np.flatnonzero(np.diff(matrix.indptr)[entry_rows] > k)
    long_rows = entry_rows[long_entries]
    sorted_entries = long_entries[np.lexsort((-matrix.data[long_entries], long_rows))]
    ranks = long_entries - matrix.indptr[long_rows]
    keep_mask = np.ones(matrix.nnz, bool)
    keep_mask[sorted_entries] = ranks < k
    return filter_entries(matrix, keep_mask)


def keep_largest_entries(weights: Floats, entry_count: int) -> sparse.csr_array:
    """Return about `entry_count` entries of the dense 2-D `weights`, those of largest magnitude."""
    sample = np.abs(weights[:: len(weights) // QUANTILE_SAMPLE_ROWS + 1])
    threshold = np.quantile(sample, max(0, 1 - entry_count / weights.size))
    row_lengths = [np.zeros(1, np.int32)]
    columns = []
    values = []
    for offset in range(0, len(weights), ROW_BATCH_SIZE):
        batch = np.ascontiguousarray(weights[offset : offset + ROW_BATCH_SIZE])
        keep_mask = np.abs(batch) > threshold
        flat_indices = np.flatnonzero(keep_mask).astype(np.int32)
        row_lengths.append(np.count_nonzero(keep_mask, axis=1))
        columns.append(flat_indices % np.int32(batch.shape[1]))
        values.append(batch.take(flat_indices))
    indptr = np.concatenate(row_lengths).cumsum(dtype=np.int32)
    return build_csr_array((indptr, np.concatenate(columns), np.concatenate(values)), weights.shape)


def clear_long_rows(matrix: sparse.csr_array, max_length: int = MAX_ROW_LENGTH) -> sparse.csr_array:
    """Return `matrix` with every row of more than `max_length` entries made empty."""
    lengths = np.diff(matrix.indptr)
    return filter_entries(matrix, np.repeat(lengths <= max_length, lengths))


def compute_top_k_product(
    left: sparse.csr_array,
    right: sparse.csr_array,
    k: int,
    excluded_columns: Ints | None = None,
    max_row_length: int = MAX_ROW_LENGTH,
) -> sparse.csr_array:
    """Return the `k` largest entries of each row of `left @ right`, with sorted indices.

    Args:
        left: shape (row_count, inner_count).
        right: shape (inner_count, column_count).
        k: the maximum number of entries in a row of the result.
        excluded_columns: shape (row_count,); a column that each row must not contain.
        max_row_length: longer rows of `right` are ignored.
    """
    row_count, column_count = left.shape[0], right.shape[1]
    k = min(k, column_count)
    check_memory(24 * row_count * k, f"keeping {k} neighbours of {row_count:,} rows", "keep fewer")
    excluded = NO_ITEM_LISTS
    if excluded_columns is not None:
        excluded = build_singleton_lists(excluded_columns)
    rows = np.arange(row_count, dtype=np.int32)
    selection = create_selection(rows, np.ones(row_count, bool), k, excluded)
    right = clear_long_rows(right, max_row_length)
    select_by_sparse(selection, get_csr_arrays(left), get_csr_arrays(right), column_count)
    is_filled = selection.items >= 0
    indptr = np.append(0, is_filled.sum(1).cumsum()).astype(np.int32)
    arrays = indptr, selection.items[is_filled], selection.scores[is_filled]
    return build_csr_array(arrays, (row_count, column_count)).sorted_indices()


def approximate_top_k_product(
    left: sparse.csr_array, right: sparse.csr_array, k: int
) -> sparse.csr_array:
    """Return about the `k` largest off-diagonal entries of each row of `left @ right`, unsorted.

    It buckets the values, and so is faster than `compute_top_k_product` for a large `k`.
    """
    column_count = right.shape[1]
    arrays = candidates.approximate_top_k_product(
        get_csr_arrays(left), get_csr_arrays(right), column_count, k
    )
    return build_csr_array(arrays, (left.shape[0], column_count))
