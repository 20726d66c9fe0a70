"""Builds, searches and filters CSR matrices."""

import numpy as np

from fastcf.kernels.arrays import sorting
from fastcf.kernels.arrays.columns import count_kept_before, take_values
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import (
    ParallelKernel,
    is_large_array,
    split_by_entries,
    split_evenly,
)
from fastcf.kernels.runtime.layout import Array, Csr, Floats, Ints, Mask, as_contiguous_array


def expand_indptr(indptr: Ints) -> Ints:
    """Return the (entry_count,) int32 row of each entry of a CSR matrix."""
    return np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))


def convert_coo_to_csr(rows: Ints, columns: Ints, values: Array, shape: tuple[int, int]) -> Csr:
    """Run `sort_entries`, and keep only the last value of each duplicate (row, column)."""
    (indptr, columns, values), has_duplicates = sort_entries(rows, columns, values, shape)
    if not has_duplicates:
        return indptr, columns, values
    keep_mask = mark_last_duplicates(indptr, columns)
    indptr, columns, raw_values = filter_csr_arrays(
        (indptr, columns, values.view(np.float32)), keep_mask
    )
    return indptr, columns, raw_values.view(values.dtype)


def mark_last_duplicates(indptr: Ints, columns: Ints) -> Mask:
    """Return whether each entry of a CSR matrix with sorted columns is the last of its (row, column)."""
    is_last = np.ones(len(columns), np.bool_)
    np.not_equal(columns[:-1], columns[1:], out=is_last[:-1])
    is_last[indptr[indptr > 0] - 1] = True
    return is_last


def sort_entries(
    rows: Ints, columns: Ints, values: Array, shape: tuple[int, int], overwrite_input: bool = False
) -> tuple[Csr, bool]:
    """Convert a COO matrix to CSR by a stable sort on (row, column). Duplicates are kept.

    Args:
        rows, columns: (entry_count,) int32.
        values: (entry_count,) of any 32-bit dtype, which the result keeps.
        shape: (row_count, column_count).
        overwrite_input: If True, the result may reuse the memory of `rows` and `columns`.

    Returns:
        The matrix, and whether any (row, column) occurs more than once.
    """
    if len(rows) and is_large_array(len(rows)):
        return sorting.sort_entries_by_radix(rows, columns, values, shape, overwrite_input)
    row_count, column_count = shape
    indptr = np.zeros(row_count + 1, np.int32)
    np.bincount(rows, minlength=row_count).cumsum(out=indptr[1:])
    keys, order = sorting.sort_with_order(rows.astype(np.int64) * column_count + columns)
    has_duplicates = bool((keys[1:] == keys[:-1]).any())
    del keys  # lowers the peak memory to that of the radix sort
    return (indptr, columns.take(order), values.take(order)), has_duplicates


def sort_lexicographically(indices: Ints, primary: Ints, secondary: Ints, tertiary: Ints) -> Ints:
    """Return the int32 `indices`, stably sorted by three columns of non-negative int32 codes."""
    primary_size = int(primary.max(initial=0)) + 1
    secondary_size = int(secondary.max(initial=0)) + 1
    tertiary_size = int(tertiary.max(initial=0)) + 1
    fits_in_int64 = primary_size * secondary_size * tertiary_size < 1 << 63
    if fits_in_int64 and not is_large_array(len(indices)):
        keys = (primary.astype(np.int64) * secondary_size + secondary) * tertiary_size + tertiary
        _, order = sorting.sort_with_order(keys.take(indices))
        return indices.take(order)
    # Two stable passes, with the least significant keys first.
    indices = _sort_indices(indices, secondary, tertiary, (secondary_size, tertiary_size))
    return _sort_indices(indices, primary, np.zeros_like(primary), (primary_size, 1))


def _sort_indices(indices: Ints, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Ints:
    """Return `indices`, stably sorted by `(rows[index], columns[index])`."""
    rows = take_values(rows, indices)
    columns = take_values(columns, indices)
    (_, _, sorted_indices), _ = sort_entries(rows, columns, indices, shape, overwrite_input=True)
    return sorted_indices


def transpose_csr_arrays(matrix: Csr, column_count: int) -> Csr:
    """Return the transpose of `matrix`, with sorted columns."""
    indptr, columns, values = matrix
    shape = (column_count, len(indptr) - 1)
    transposed, _ = sort_entries(columns, expand_indptr(indptr), values, shape)
    return transposed


def _split_rows(indptr: Ints) -> Ints:
    chunk_count = min(64, indptr[-1] >> 16)
    if chunk_count > 1:
        return split_by_entries(indptr, chunk_count)
    return np.array([0, len(indptr) - 1], np.int64)


def sum_segments(indptr: Ints, values: Floats, dtype: type = np.float32) -> Floats:
    """Return the sum of each segment of `values`. NumPy's `reduceat` is slow on short segments.

    Args:
        indptr: (segment_count + 1,) int offsets of the segments.
        values: (entry_count,), accumulated in float64.
        dtype: That of the (segment_count,) result.
    """
    sums: Floats = np.empty(len(indptr) - 1, dtype)
    boundaries = _split_rows(indptr)
    work = len(values) / 8
    _sum_segments(len(boundaries) - 1, work, boundaries, indptr, as_contiguous_array(values), sums)
    return sums


@ParallelKernel
def _sum_segments(chunk: int, boundaries: Ints, indptr: Ints, values: Floats, sums: Floats) -> None:
    """Run `sum_segments` on a chunk of segments. `sums` is the output."""
    for segment in range(boundaries[chunk], boundaries[chunk + 1]):
        total = 0.0
        for entry in range(np.uint64(indptr[segment]), np.uint64(indptr[segment + 1])):
            total += values[entry]
        sums[segment] = total


@jit_helper
def find_lower_bound(values: Ints, start: int, stop: int, target: int) -> int:
    """Return the first index in the sorted `values[start:stop]` with a value of at least `target`."""
    length = stop - start
    while length > 0:
        half = length >> 1
        is_below = values[np.uint64(start + half)] < target
        start += (length - half) * is_below  # branch-free
        length = half
    return start


@jit_helper
def contains_value(values: Ints, start: int, stop: int, target: int) -> bool:
    """Return whether the sorted `values[start:stop]` contains `target`."""
    index = find_lower_bound(values, start, stop, target)
    return bool(index < stop and values[np.uint64(index)] == target)


def locate_entries(indptr: Ints, indices: Ints, rows: Ints, columns: Ints) -> tuple[Ints, Mask]:
    """Search a CSR matrix for pairs of a row and a column.

    Args:
        indptr, indices: The matrix, with sorted columns.
        rows, columns: (pair_count,) int. A pair with -1 is never present.

    Returns:
        The (pair_count,) int32 entry of each pair, or its insertion point if it is absent, and the
        (pair_count,) mask of the pairs that are present.
    """
    entries = np.empty(len(rows), np.int32)
    is_present = np.empty(len(rows), np.bool_)
    boundaries = split_evenly(len(rows), 1 << 11)
    work = len(rows) * 2
    _locate_entries(
        len(boundaries) - 1, work, boundaries, indptr, indices, rows, columns, entries, is_present
    )
    return entries, is_present


@ParallelKernel
def _locate_entries(
    chunk: int,
    boundaries: Ints,
    indptr: Ints,
    indices: Ints,
    rows: Ints,
    columns: Ints,
    entries: Ints,
    is_present: Mask,
) -> None:
    """Run `locate_entries` on a chunk of pairs. `entries` and `is_present` are the outputs."""
    for pair in range(boundaries[chunk], boundaries[chunk + 1]):
        start = np.int64(indptr[max(rows[pair], 0)])  # row -1 gets an empty range
        stop = np.int64(indptr[rows[pair] + 1])
        entry = find_lower_bound(indices, start, stop, columns[pair])
        entries[pair] = entry
        is_present[pair] = entry < stop and indices[entry] == columns[pair]


def filter_csr_arrays(matrix: Csr, keep_mask: Mask) -> Csr:
    """Return `matrix` with only the entries where the (entry_count,) `keep_mask` is True."""
    indptr, columns, values = matrix
    if not is_large_array(len(keep_mask)):
        kept_entries = keep_mask.nonzero()[0]
        kept_counts = np.zeros(len(keep_mask) + 1, indptr.dtype)
        keep_mask.cumsum(out=kept_counts[1:])
        return (
            kept_counts.take(indptr),
            as_contiguous_array(columns.take(kept_entries), np.int32),
            as_contiguous_array(values.take(kept_entries), np.float32),
        )
    boundaries = _split_rows(indptr)
    out_boundaries = count_kept_before(keep_mask, indptr[boundaries])
    kept_count = out_boundaries[-1]
    result = (
        np.zeros_like(indptr),
        np.empty(kept_count, np.int32),
        np.empty(kept_count, np.float32),
    )
    work = len(keep_mask) / 4
    _filter_entries(
        len(boundaries) - 1, work, boundaries, out_boundaries, *matrix, keep_mask, *result
    )
    return result


@ParallelKernel
def _filter_entries(
    chunk: int,
    boundaries: Ints,
    out_boundaries: Ints,
    indptr: Ints,
    columns: Ints,
    values: Array,
    keep_mask: Mask,
    out_indptr: Ints,
    out_columns: Ints,
    out_values: Array,
) -> None:
    """Run `filter_csr_arrays` on a chunk of rows.

    Args:
        out_boundaries: (chunk_count + 1,) int64 entry offsets of the chunks in the output.
        indptr, columns, values: The input `Csr`.
        keep_mask: (entry_count,) bool.
        out_indptr, out_columns, out_values: The output `Csr`.
    """
    destination = np.uint64(out_boundaries[chunk])
    stop = np.uint64(out_boundaries[chunk + 1])
    for row in range(boundaries[chunk], boundaries[chunk + 1]):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            if destination < stop:  # unlike a branch on `keep_mask`, this one is predictable
                value = values[entry]
                out_columns[destination] = columns[entry]
                out_values[destination] = value
            destination += np.uint64(keep_mask[entry])
        out_indptr[row + 1] = destination
