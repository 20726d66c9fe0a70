"""Products of a sparse matrix with a sparse or dense one: stored, or fused with top-N selection."""

import numpy as np

from fastcf.kernels.ranking.selection import (
    ItemLists,
    Selection,
    get_chunk_range,
    push_nonzero_item,
    sort_heap,
)
from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import ParallelKernel
from fastcf.kernels.runtime.layout import (
    LANES,
    Csr,
    Floats,
    allocate_aligned,
    allocate_aligned_zeros,
)
from fastcf.kernels.runtime.simd import Vector

STRIP_WIDTH = 64  # columns of a dense matrix whose sums stay in registers


def get_dense_width(column_count: int) -> int:
    """Round `column_count` up to an odd number of strips, so that rows use all cache sets."""
    strip_count = -(-column_count // STRIP_WIDTH)
    return (strip_count | 1) * STRIP_WIDTH


def pad_to_dense_width(matrix: Floats) -> Floats:
    """Return an aligned float32 copy of a 2-D `matrix`, zero-padded to its `get_dense_width`."""
    padded = allocate_aligned_zeros(len(matrix), get_dense_width(matrix.shape[1]))
    padded[:, : matrix.shape[1]] = matrix
    return padded


def _compute_mean_row_length(matrix: Csr) -> float:
    indptr, columns, _ = matrix
    return len(columns) / max(1, len(indptr) - 1)


def _estimate_work(row_count: int, left: Csr, right_row_cost: float) -> float:
    """Return the work units of `row_count` average rows of a product."""
    indptr, columns, _ = left
    return row_count * len(columns) / max(1, len(indptr) - 1) * right_row_cost / 16


def multiply_sparse_sparse(left: Csr, right: Csr, width: int) -> Floats:
    """Return `left @ right` as dense (row_count, width) float32. Any extra columns are zeros."""
    indptr, _, _ = left
    row_count = len(indptr) - 1
    product = allocate_aligned_zeros(row_count, width)
    chunk_count = row_count // 32 + 1
    work = _estimate_work(row_count, left, _compute_mean_row_length(right))
    _multiply_rows(chunk_count, work, chunk_count, left, right, product)
    return product


def multiply_sparse_dense(left: Csr, right: Floats) -> Floats:
    """Return `left @ right` as float32. `right` is float32, from `pad_to_dense_width`."""
    indptr, columns, _ = left
    width = right.shape[1]
    product = allocate_aligned(np.empty, len(indptr) - 1, width)
    _multiply_strip(width // STRIP_WIDTH, len(columns) * width / 256, left, right, product)
    return product


def select_by_sparse(selection: Selection, left: Csr, right: Csr, item_count: int) -> None:
    """Select each query's items with the highest nonzero values in its row of `left @ right`.

    Args:
        selection: The output.
        left: (row_count, inner_size), indexed by `selection.rows`.
        right: (inner_size, item_count).
    """
    batch_size = len(selection.rows)
    chunk_count = min(256, batch_size // 64 + 1)
    work = _estimate_work(batch_size, left, _compute_mean_row_length(right))
    _select_by_sparse(chunk_count, work, chunk_count, selection, left, right, item_count)


def select_by_dense(selection: Selection, left: Csr, right: Floats, item_count: int) -> None:
    """Run `select_by_sparse` for a dense float32 `right`, from `pad_to_dense_width`."""
    batch_size = len(selection.rows)
    # Each chunk reads all of `right`, so chunks are large.
    chunk_count = max(batch_size // 4096, min(8, batch_size // 64 + 1))
    work = _estimate_work(batch_size, left, item_count / LANES)
    _select_by_dense(chunk_count, work, chunk_count, selection, left, right, item_count)


def sum_unseen_scores(left: Csr, right: Csr, seen_items: ItemLists, item_count: int) -> Floats:
    """Return the (row_count,) float64 row sums of `left @ right`, without each row's `seen_items`."""
    indptr, _, _ = left
    row_count = len(indptr) - 1
    sums = np.zeros(row_count)
    chunk_count = min(256, row_count // 64 + 1)
    work = _estimate_work(row_count, left, _compute_mean_row_length(right))
    _sum_unseen_scores(chunk_count, work, chunk_count, left, right, seen_items, item_count, sums)
    return sums


def compute_overlap_cosines(vectors: Csr, pairs: Csr) -> Floats:
    """Return the cosine of each pair of rows, over only the columns that both rows have.

    Args:
        vectors: (row_count, column_count), with sorted columns.
        pairs: (row_count, row_count). Its values are not read.

    Returns:
        (pair_count,) float32, one value per entry of `pairs`.
    """
    _, other_rows, _ = pairs
    cosines = np.zeros(len(other_rows), np.float32)
    chunk_count = min(64, len(cosines) // 4096 + 1)
    _compute_overlap_cosines(chunk_count, len(cosines), chunk_count, vectors, pairs, cosines)
    return cosines


@jit_helper
def _accumulate_row(left: Csr, right: Csr, row: int, sums: Floats) -> int:
    """Add `left[row] @ right` to the 1-D float32 `sums`, and return the multiplication count."""
    left_indptr, left_columns, left_values = left
    indptr, columns, values = right
    multiplication_count = 0
    for left_entry in range(left_indptr[row], left_indptr[row + 1]):
        inner = left_columns[left_entry]
        weight = left_values[left_entry]
        multiplication_count += indptr[inner + 1] - indptr[inner]
        for entry in range(np.uint64(indptr[inner]), np.uint64(indptr[inner + 1])):
            column = np.uint64(columns[entry])
            sums[column] = simd.fma(weight, values[entry], sums[column])
    return multiplication_count


@ParallelKernel
def _multiply_rows(chunk: int, chunk_count: int, left: Csr, right: Csr, product: Floats) -> None:
    """Add every `chunk_count`-th row of `left @ right` to the (row_count, width) float32 `product`."""
    for row in range(chunk, len(product), chunk_count):
        _accumulate_row(left, right, row, product[row])


@jit_helper
def _compute_row_strip(left: Csr, right: Floats, row: int, start: int) -> Vector:
    """Return `left[row] @ right[:, start : start + STRIP_WIDTH]`."""
    indptr, columns, values = left
    sums = simd.zeros(STRIP_WIDTH)
    for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
        strip = simd.load_masked(right, columns[entry] * right.shape[1] + start, STRIP_WIDTH, sums)
        sums = simd.fma(strip, values[entry], sums)
    return sums


@ParallelKernel
def _multiply_strip(chunk: int, left: Csr, right: Floats, product: Floats) -> None:
    """Write strip `chunk` of `left @ right` to the (row_count, width) float32 output `product`."""
    start = chunk * STRIP_WIDTH
    for row in range(len(product)):
        sums = _compute_row_strip(left, right, row, start)
        simd.store_vector(product, row * product.shape[1] + start, sums)


@jit_helper
def _push_lanes(
    selection: Selection, query: int, bitmask: int, first_item: int, scores: Floats
) -> None:
    """Push the item `first_item + lane` with `scores[lane]`, for each set bit of `bitmask`."""
    while bitmask:
        lane = simd.count_trailing_zeros(bitmask)
        bitmask &= bitmask - 1
        push_nonzero_item(selection, query, first_item + lane, scores[lane])


@ParallelKernel
def _select_by_sparse(
    chunk: int, chunk_count: int, selection: Selection, left: Csr, right: Csr, item_count: int
) -> None:
    """Run `select_by_sparse` on a chunk of queries. `selection` is the output."""
    left_indptr, left_columns, _ = left
    right_indptr, right_items, _ = right
    scores = np.zeros(item_count + LANES, np.float32)
    start, stop = get_chunk_range(chunk, chunk_count, selection)
    for query in range(start, stop):
        if not selection.is_scored[query]:
            continue
        row = np.int64(selection.rows[query])
        multiplication_count = _accumulate_row(left, right, row, scores)
        if 8 * multiplication_count > item_count:  # scan all scores
            for offset in range(0, item_count, LANES):
                lane_scores = simd.load_vector(scores, offset)
                bitmask = simd.compare_not_less(lane_scores, selection.scores[query, 0])
                if bitmask:
                    _push_lanes(selection, query, bitmask, offset, scores[offset:])
                simd.store_vector(scores, offset, simd.zeros(LANES))
        else:  # few scores are nonzero, so a second traversal of the product is faster
            for inner in left_columns[left_indptr[row] : left_indptr[row + 1]]:
                for item in right_items[right_indptr[inner] : right_indptr[inner + 1]]:
                    push_nonzero_item(selection, query, np.int64(item), scores[item])
                    scores[item] = 0
        sort_heap(selection, query)


@ParallelKernel
def _select_by_dense(
    chunk: int, chunk_count: int, selection: Selection, left: Csr, right: Floats, item_count: int
) -> None:
    """Run `select_by_dense` on a chunk of queries. `selection` is the output."""
    lane_scores = simd.allocate_stack(STRIP_WIDTH)
    start, stop = get_chunk_range(chunk, chunk_count, selection)
    for first_item in range(0, item_count, STRIP_WIDTH):
        remaining_count = item_count - first_item
        valid_lanes = -1 if remaining_count >= STRIP_WIDTH else (1 << remaining_count) - 1
        for query in range(start, stop):
            if not selection.is_scored[query]:
                continue
            scores = _compute_row_strip(left, right, np.int64(selection.rows[query]), first_item)
            bitmask = simd.compare_not_less(scores, selection.scores[query, 0]) & valid_lanes
            if bitmask:
                simd.store_vector(lane_scores, 0, scores)
                _push_lanes(selection, query, bitmask, first_item, lane_scores)
    for query in range(start, stop):
        sort_heap(selection, query)


@ParallelKernel
def _sum_unseen_scores(
    chunk: int,
    chunk_count: int,
    left: Csr,
    right: Csr,
    seen: ItemLists,
    item_count: int,
    sums: Floats,
) -> None:
    """Run `sum_unseen_scores` on a chunk of rows. The (row_count,) float64 `sums` is updated."""
    left_indptr, left_columns, left_values = left
    indptr, items, values = right
    is_seen = np.zeros(item_count, np.bool_)
    for row in range(chunk * len(sums) // chunk_count, (chunk + 1) * len(sums) // chunk_count):
        seen_items = seen.items[seen.starts[row] : seen.stops[row]]
        for item in seen_items:
            is_seen[item] = True
        for left_entry in range(left_indptr[row], left_indptr[row + 1]):
            inner = left_columns[left_entry]
            unseen_sum = 0.0
            for entry in range(np.uint64(indptr[inner]), np.uint64(indptr[inner + 1])):
                is_unseen = not is_seen[np.uint64(items[entry])]
                unseen_sum += values[entry] * is_unseen  # branch-free
            sums[row] += left_values[left_entry] * unseen_sum
        for item in seen_items:
            is_seen[item] = False


@ParallelKernel
def _compute_overlap_cosines(
    chunk: int, chunk_count: int, vectors: Csr, pairs: Csr, cosines: Floats
) -> None:
    """Run `compute_overlap_cosines` on every `chunk_count`-th row. `cosines` is the output."""
    indptr, columns, values = vectors
    pair_indptr, other_rows, _ = pairs
    for row in range(chunk, len(indptr) - 1, chunk_count):
        for pair in range(pair_indptr[row], pair_indptr[row + 1]):
            other_row = other_rows[pair]
            entry = np.int64(indptr[row])
            other_entry = np.int64(indptr[other_row])
            dot = 0.0
            squared_norm = 0.0
            other_squared_norm = 0.0
            while entry < indptr[row + 1] and other_entry < indptr[other_row + 1]:
                column = columns[entry]
                other_column = columns[other_entry]
                if column == other_column:
                    dot += values[entry] * values[other_entry]
                    squared_norm += values[entry] ** 2
                    other_squared_norm += values[other_entry] ** 2
                # A branch-free merge step.
                entry += column <= other_column
                other_entry += other_column <= column
            cosines[pair] = dot / np.sqrt(squared_norm * other_squared_norm) if dot else 0
