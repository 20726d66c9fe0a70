"""Stable sorts of integer keys: an argsort with NumPy, and a parallel radix sort of COO entries."""

import numpy as np

from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import ParallelKernel, split_evenly
from fastcf.kernels.runtime.layout import Array, Csr, Ints, Mask

BUCKET_SIZE = 1 << 14  # the target entry count, at which a bucket is sorted within the L2 cache
MAX_BUCKETS = 2048
DIGIT_BITS = 11  # the maximum per radix pass


def sort_with_order(keys: Ints) -> tuple[Ints, Ints]:
    """Return the sorted `keys` and their stable argsort. The 1-D int64 `keys` may be overwritten.

    If it fits, each index is packed into its key's low bits, since `sort` is faster than `argsort`.
    """
    index_bits = len(keys).bit_length()
    if keys.max(initial=0) >> (63 - index_bits):
        order = keys.argsort(kind="stable")
        return keys.take(order), order
    order = np.arange(len(keys), dtype=np.int64)
    keys <<= index_bits
    keys |= order
    keys.sort()
    np.bitwise_and(keys, (1 << index_bits) - 1, out=order)
    keys >>= index_bits
    return keys, order


def sort_entries_by_radix(
    rows: Ints, columns: Ints, values: Array, shape: tuple[int, int], overwrite_input: bool
) -> tuple[Csr, bool]:
    """Run `sparse.sort_entries` on at least one entry, in parallel.

    Entries are scattered to buckets of `2 ** row_bits` consecutive rows. Each bucket is then radix
    sorted by the key `row_in_bucket << column_bits | column`.
    """
    row_count, column_count = shape
    entry_count = len(rows)
    target_bucket_count = max(1, min(MAX_BUCKETS, entry_count // BUCKET_SIZE))
    row_bits = ((row_count - 1) // target_bucket_count).bit_length()
    column_bits = (column_count - 1).bit_length()
    key_bits = (column_bits, row_bits)
    bucket_count = ((row_count - 1) >> row_bits) + 1

    boundaries = split_evenly(entry_count)
    chunk_count = len(boundaries) - 1
    counts = np.zeros((chunk_count, bucket_count), np.int64)
    _count_buckets(chunk_count, entry_count, boundaries, rows, row_bits, counts)
    bucket_indptr = np.append(0, counts.sum(axis=0).cumsum())
    write_offsets = bucket_indptr[:-1] + counts.cumsum(axis=0) - counts
    pairs = np.empty(2 * entry_count, np.int32 if column_bits + row_bits < 32 else np.int64)
    _scatter_entries(
        chunk_count,
        entry_count,
        boundaries,
        rows,
        columns,
        values.view(np.int32),
        key_bits,
        write_offsets,
        pairs,
    )

    indptr = np.zeros(row_count + 1, np.int32)
    out_columns = columns if overwrite_input else np.empty_like(rows)
    out_values = rows if overwrite_input else np.empty_like(rows)
    has_duplicates = np.zeros(bucket_count, np.bool_)
    _sort_bucket(
        bucket_count,
        entry_count,
        bucket_indptr,
        pairs,
        key_bits,
        indptr[1:],
        out_columns,
        out_values,
        has_duplicates,
    )
    np.cumsum(indptr, out=indptr)
    return (indptr, out_columns, out_values.view(values.dtype)), bool(has_duplicates.any())


@ParallelKernel
def _count_buckets(chunk: int, boundaries: Ints, rows: Ints, row_bits: int, counts: Ints) -> None:
    """Count a chunk of the int32 `rows` into the (chunk_count, bucket_count) int64 `counts`."""
    for entry in range(np.uint64(boundaries[chunk]), np.uint64(boundaries[chunk + 1])):
        counts[chunk, np.uint64(rows[entry] >> row_bits)] += 1


@ParallelKernel
def _scatter_entries(
    chunk: int,
    boundaries: Ints,
    rows: Ints,
    columns: Ints,
    values: Ints,
    key_bits: tuple[int, int],
    write_offsets: Ints,
    pairs: Ints,
) -> None:
    """Append the keys and values of a chunk of entries to their buckets.

    Args:
        rows, columns, values: (entry_count,) int32.
        key_bits: (column_bits, row_bits).
        write_offsets: (chunk_count, bucket_count) int64 index of each next pair, updated.
        pairs: (2 * entry_count,) int interleaved keys and values, output.
    """
    column_bits, row_bits = key_bits
    chunk_offsets = write_offsets[chunk]
    row_mask = (1 << row_bits) - 1
    for entry in range(np.uint64(boundaries[chunk]), np.uint64(boundaries[chunk + 1])):
        bucket = np.uint64(rows[entry] >> row_bits)
        destination = np.uint64(2 * chunk_offsets[bucket])
        chunk_offsets[bucket] += 1
        key = ((rows[entry] & row_mask) << column_bits) | columns[entry]
        value = values[entry]
        pairs[destination] = key
        pairs[destination + np.uint64(1)] = value


@jit_helper
def _sort_by_digit(pairs: Ints, out: Ints, shift: int, digit_bits: int, offsets: Ints) -> None:
    """Counting sort the interleaved keys and values of `pairs` into `out`, by one digit of the key.

    `offsets` is int64 scratch of at least `2 ** digit_bits + 1` elements.
    """
    digit_mask = (1 << digit_bits) - 1
    one = np.uint64(1)
    for digit in range(digit_mask + 2):
        offsets[digit] = 0
    for source in range(0, len(pairs), 2):
        digit = (pairs[np.uint64(source)] >> shift) & digit_mask
        offsets[np.uint64(digit + 1)] += 2
    for digit in range(digit_mask):
        offsets[digit + 1] += offsets[digit]
    for source in range(0, len(pairs), 2):
        key = pairs[np.uint64(source)]
        value = pairs[np.uint64(source + 1)]
        key_digit = np.uint64((key >> shift) & digit_mask)
        destination = np.uint64(offsets[key_digit])
        offsets[key_digit] += 2
        out[destination] = key
        out[destination + one] = value


@ParallelKernel
def _sort_bucket(
    bucket: int,
    bucket_indptr: Ints,
    all_pairs: Ints,
    key_bits: tuple[int, int],
    row_lengths: Ints,
    columns: Ints,
    values: Ints,
    has_duplicates: Mask,
) -> None:
    """Sort one bucket by its keys, and unpack it.

    Args:
        bucket_indptr: (bucket_count + 1,) int64 entry offsets.
        all_pairs: (2 * entry_count,) int interleaved keys and values, overwritten.
        key_bits: (column_bits, row_bits).
        row_lengths: (row_count,) int32 zeros, output.
        columns, values: (entry_count,) int32, output.
        has_duplicates: (bucket_count,) bool, output.
    """
    column_bits, row_bits = key_bits
    start = bucket_indptr[bucket]
    count = bucket_indptr[bucket + 1] - start
    pairs = all_pairs[2 * start : 2 * (start + count)]
    sorted_count = 1
    while (
        sorted_count < count
        and pairs[np.uint64(2 * sorted_count - 2)] <= pairs[np.uint64(2 * sorted_count)]
    ):
        sorted_count += 1
    if sorted_count < count:
        scratch = np.empty(2 * count, all_pairs.dtype)
        offsets = np.empty(2 << DIGIT_BITS, np.int64)
        pass_count = -(-(column_bits + row_bits) // DIGIT_BITS)
        digit_bits = -(-(column_bits + row_bits) // pass_count)
        for pass_index in range(pass_count):
            _sort_by_digit(pairs, scratch, pass_index * digit_bits, digit_bits, offsets)
            pairs, scratch = scratch, pairs

    row_length = 0
    has_duplicate = False
    for index in range(count):
        key = pairs[np.uint64(2 * index)]
        next_key = pairs[np.uint64(2 * index + 2)] if index + 1 < count else -1
        has_duplicate |= next_key == key
        value = pairs[np.uint64(2 * index + 1)]
        entry = np.uint64(start + index)
        columns[entry] = key & ((1 << column_bits) - 1)
        values[entry] = value
        row_length += 1
        row_in_bucket = key >> column_bits
        if next_key >> column_bits != row_in_bucket:
            row_lengths[(bucket << row_bits) + row_in_bucket] = row_length
            row_length = 0
    has_duplicates[bucket] = has_duplicate
