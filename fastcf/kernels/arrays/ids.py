"""Finds the unique integer ids of a column, and looks up their indices."""

import numpy as np

from fastcf.kernels.arrays.columns import compute_min_max
from fastcf.kernels.runtime.jit import jit_helper, jit_serial
from fastcf.kernels.runtime.launch import ParallelKernel, is_large_array, split_evenly
from fastcf.kernels.runtime.layout import Ints, Mask

# 2**64 over the golden ratio. Fibonacci hashing distributes consecutive ids evenly.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
LOOKUP_CHUNK_SIZE = 1 << 16


def find_unique_ids(ids: Ints) -> Ints:
    """Return the sorted unique values of the 1-D int `ids`, as int64."""
    if not len(ids):
        return np.empty(0, np.int64)
    min_id, max_id = map(int, compute_min_max(ids))
    if max_id - min_id > 4 * len(ids):  # too sparse for a mask over the range
        sorted_ids = np.sort(ids)
        is_first = np.append(True, sorted_ids[1:] != sorted_ids[:-1])
        return sorted_ids[is_first].astype(np.int64)
    is_present = np.zeros(max_id - min_id + 1, np.bool_)
    if is_large_array(len(ids)):
        boundaries = split_evenly(len(ids))
        _mark_ids(len(boundaries) - 1, len(ids) / 8, boundaries, ids, min_id, is_present)
    else:
        is_present[ids.astype(np.int64) - min_id] = True
    return np.flatnonzero(is_present) + min_id


@ParallelKernel
def _mark_ids(chunk: int, boundaries: Ints, ids: Ints, min_id: int, is_present: Mask) -> None:
    """Set `is_present[id - min_id]` for a chunk of the 1-D int `ids`.

    Concurrent writes all store True. Reading first avoids invalidating other cores' cache lines.
    """
    for index in range(np.uint64(boundaries[chunk]), np.uint64(boundaries[chunk + 1])):
        offset = np.uint64(ids[index] - min_id)
        if not is_present[offset]:
            is_present[offset] = True


class IdHashTable:
    """An open-addressing hash table from the unique 1-D int64 `ids` to their indices."""

    def __init__(self, ids: Ints) -> None:
        slot_bits = (3 * len(ids) + 1).bit_length()
        self._ids = ids
        self._slots = np.full(1 << slot_bits, -1, np.int32)
        self._hash_shift = 64 - slot_bits
        _insert_ids(self._ids, self._slots, self._hash_shift)

    def find_indices(self, requested_ids: Ints) -> Ints:
        """Return the int32 index of each of the 1-D int `requested_ids`, or -1 if it is unknown."""
        count = len(requested_ids)
        indices = np.empty(count, np.int32)
        if not is_large_array(count):  # a small copy costs less than compiling for another dtype
            requested_ids = requested_ids.astype(np.int64, copy=False)
        _find_indices(
            count // LOOKUP_CHUNK_SIZE + 1,
            count / 8,
            self._ids,
            self._slots,
            self._hash_shift,
            requested_ids,
            indices,
        )
        return indices


@jit_helper
def _find_slot(ids: Ints, slots: Ints, hash_shift: int, key: int) -> np.uint64:
    """Return the slot that holds `key`, or else the empty slot for it, by linear probing."""
    slot = (np.uint64(np.int64(key)) * HASH_MULTIPLIER) >> np.uint64(hash_shift)
    while slots[slot] >= 0 and ids[np.uint64(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return slot


@jit_serial
def _insert_ids(ids: Ints, slots: Ints, hash_shift: int) -> None:
    """Insert the indices of the int64 `ids` into the (2 ** (64 - hash_shift),) int32 `slots`."""
    for index in range(len(ids)):
        slots[_find_slot(ids, slots, hash_shift, ids[index])] = index


@ParallelKernel
def _find_indices(
    chunk: int, ids: Ints, slots: Ints, hash_shift: int, requested_ids: Ints, indices: Ints
) -> None:
    """Look up LOOKUP_CHUNK_SIZE `requested_ids`. The output `indices` is int32 of the same shape."""
    start = np.uint64(chunk * LOOKUP_CHUNK_SIZE)
    stop = np.uint64(min(len(requested_ids), (chunk + 1) * LOOKUP_CHUNK_SIZE))
    for index in range(start, stop):
        indices[index] = slots[_find_slot(ids, slots, hash_shift, requested_ids[index])]
