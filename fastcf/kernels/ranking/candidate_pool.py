"""The sparse accumulator of candidate retrieval, and the steps that one query runs on it.

In these functions, `size` is the pool's next unused index. Indices from 1 to below `history_stop`
hold the items of the query's history.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastcf.kernels.ranking.selection import Selection, is_allowed, is_excluded
from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.layout import LANES, Csr, Floats, Ints, Mask

if TYPE_CHECKING:
    from fastcf.kernels.ranking.candidates import RetrievalSources

# A score's histogram bucket is its float32 exponent and top 4 mantissa bits, counted from 2**-20.
BUCKET_COUNT = 512
BUCKET_SHIFT = 19
BUCKET_OFFSET = (127 - 20) << 4
MIN_PRODUCT_SCALE = 1e-6
HISTORY_SCORE_BONUS = 1  # added to the scores of history items, which a filter may then exclude
HISTORY_CLIP_RATIO = 2  # the products of history items are clipped to this multiple of the scale
MAX_PRODUCTS = 32  # imputation holds all products of one item in a vector of this width
PREFETCH_DISTANCE = 3  # rows of a similarity matrix


class CandidatePool(NamedTuple):
    """The items that one query has reached, at pool indices from 1. Index 0 stands for all others.

    Attributes:
        index_by_item: (item_count,) int32. All zeros between queries.
        items: (capacity,) int32.
        sums: (product_count, capacity) float32 values of the products.
        initialized_counts: (product_count,) int64 number of each product's sums that were zeroed.
        scores: (capacity,) float32 retrieval scores.
        buckets: An int32 view of `scores`, which `select_top_items` overwrites with buckets.
        is_transposed: (capacity,) bool, whether an item's row of `transposed_sums` is current.
        transposed_sums: (capacity, MAX_PRODUCTS) float32. It has no rows without cold items.
    """

    index_by_item: Ints
    items: Ints
    sums: Floats
    initialized_counts: Ints
    scores: Floats
    buckets: Ints
    is_transposed: Mask
    transposed_sums: Floats


@jit_helper
def add_items(pool: CandidatePool, items: Ints, size: int) -> int:
    """Add the 1-D int `items` to `pool`, skipping -1 and duplicates. Return the new size."""
    for item in items:
        if item >= 0 and not pool.index_by_item[item]:
            pool.index_by_item[item] = size
            pool.items[size] = item
            size += 1
    return size


@jit_helper
def accumulate_product(
    pool: CandidatePool, product: int, profile: Csr, row: int, similarities: Csr, size: int
) -> int:
    """Write `profile[row] @ similarities` to `pool.sums[product]`. Return the new size."""
    profile_indptr, profile_columns, profile_weights = profile
    indptr, items, values = similarities
    sums = pool.sums[product]
    start = profile_indptr[row]
    stop = profile_indptr[row + 1]
    max_size = size
    for source in profile_columns[start:stop]:
        max_size += indptr[source + 1] - indptr[source]
    pool.initialized_counts[product] = min(max_size, len(pool.index_by_item) + 1)
    for offset in range(0, pool.initialized_counts[product], LANES):
        simd.store_vector(sums, offset, simd.zeros(LANES))
    for profile_entry in range(start, stop):
        source = profile_columns[profile_entry]
        weight = profile_weights[profile_entry]
        if profile_entry + PREFETCH_DISTANCE < stop:
            prefetch_offset = indptr[profile_columns[profile_entry + PREFETCH_DISTANCE]]
            simd.prefetch_lines(items, prefetch_offset)
            simd.prefetch_lines(values, prefetch_offset)
        for entry in range(np.uint64(indptr[source]), np.uint64(indptr[source + 1])):
            item = np.uint32(items[entry])
            index = np.uint32(pool.index_by_item[item])
            if not index:
                index = np.uint32(size)
                pool.index_by_item[item] = index
                pool.items[index] = item
                size += 1
            sums[index] = simd.fma(weight, values[entry], sums[index])
    return size


@jit_helper
def compute_retrieval_scores(
    pool: CandidatePool, sources: "RetrievalSources", history_stop: int, size: int, scales: Floats
) -> None:
    """Write `pool.scores`, and each product's scale to the (feature_count,) float32 `scales`."""
    for index in range(size):
        prior = sources.popularity_prior[np.uint64(pool.items[index])]
        pool.scores[index] = prior + HISTORY_SCORE_BONUS * (index < history_stop)
    for product in range(len(sources.operand_indices)):
        sums = pool.sums[product]
        zero = simd.zeros(LANES)
        for offset in range(pool.initialized_counts[product], size, LANES):
            simd.store_vector(sums, offset, zero)
        maxima = zero + MIN_PRODUCT_SCALE
        for offset in range(history_stop, size, LANES):
            values = simd.load_masked(sums, offset, size - offset, zero)
            magnitudes = simd.select_greater(values, 0, values, 0 - values)
            maxima = simd.select_greater(magnitudes, maxima, magnitudes, maxima)
        scales[product] = simd.reduce_max(maxima)
        # Similarities between history items can be far larger than any to an unseen item.
        for index in range(history_stop):
            clipped = max(sums[index], -HISTORY_CLIP_RATIO * scales[product])
            sums[index] = min(clipped, HISTORY_CLIP_RATIO * scales[product])
        weight = sources.retrieval_weights[product] / scales[product]
        for offset in range(0, size, LANES):
            values = simd.load_vector(sums, offset)
            scores = simd.fma(values, weight, simd.load_vector(pool.scores, offset))
            simd.store_vector(pool.scores, offset, scores)


@jit_helper
def impute_cold_items(
    pool: CandidatePool, sources: "RetrievalSources", history_stop: int, size: int, scales: Floats
) -> int:
    """Add the cold items to `pool`, with their products and scores. Return the new size.

    This runs after `compute_retrieval_scores`, so that cold items do not affect `scales`.
    """
    cold_items, warm_neighbors, weights, cold_scales = sources.imputation
    product_count = len(sources.operand_indices)
    size = add_items(pool, cold_items, size)
    imputed_sums = simd.allocate_stack(MAX_PRODUCTS)
    if len(cold_items):
        for index in range(size):
            pool.is_transposed[index] = False
    for cold_row in range(len(cold_items)):
        mean = simd.zeros(MAX_PRODUCTS)
        for column in range(warm_neighbors.shape[1]):
            neighbor = np.int64(pool.index_by_item[np.uint64(warm_neighbors[cold_row, column])])
            neighbor *= weights[cold_row, column] > 0  # branch-free: index 0 for a weight of 0
            if not pool.is_transposed[neighbor]:
                pool.is_transposed[neighbor] = True
                for lane in range(MAX_PRODUCTS):
                    value = pool.sums[min(lane, product_count - 1), neighbor]
                    pool.transposed_sums[neighbor, lane] = value
            offset = neighbor * MAX_PRODUCTS
            neighbor_sums = simd.load_masked(pool.transposed_sums, offset, MAX_PRODUCTS, mean)
            mean = simd.fma(neighbor_sums, weights[cold_row, column], mean)
        simd.store_vector(imputed_sums, 0, mean)
        cold_index = np.uint64(pool.index_by_item[cold_items[cold_row]])
        prior = sources.popularity_prior[cold_items[cold_row]]
        score = prior + HISTORY_SCORE_BONUS * (cold_index < history_stop)
        for product in range(product_count):
            value = imputed_sums[product] * cold_scales[cold_row, product]
            pool.sums[product, cold_index] = value
            score += value * sources.retrieval_weights[product] / scales[product]
        pool.scores[cold_index] = score
    return size


@jit_helper
def select_top_items(
    pool: CandidatePool,
    selection: Selection,
    query: int,
    history_stop: int,
    size: int,
    histogram: Ints,
    out_items: Ints,
) -> int:
    """Select the items in the highest score buckets that pass the filters, and return their count.

    Within the cutoff bucket, items are selected in pool order.

    Args:
        histogram: (BUCKET_COUNT,) int32 scratch. Bucket 0 holds the items that fail a filter.
        out_items: (candidate_count,) int32, output.
    """
    histogram[:] = 0
    has_filters = len(selection.allowed_items.starts) + len(selection.excluded_items.starts) > 0
    has_filters |= len(selection.removed_item_mask) > 0
    for index in range(1, size):
        bucket = (pool.buckets[index] >> BUCKET_SHIFT) - BUCKET_OFFSET
        bucket = min(max(bucket, 1), BUCKET_COUNT - 1)
        if index < history_stop or has_filters:
            item = np.int64(pool.items[index])
            if not is_allowed(selection, query, item) or is_excluded(selection, query, item):
                bucket = 0
        pool.buckets[index] = bucket
        histogram[np.uint64(bucket)] += 1
    cutoff_bucket = BUCKET_COUNT - 1
    cutoff_quota = len(out_items)  # the number of items to take from `cutoff_bucket`
    while cutoff_bucket > 1 and histogram[cutoff_bucket] < cutoff_quota:
        cutoff_quota -= histogram[cutoff_bucket]
        cutoff_bucket -= 1
    count = 0
    for index in range(1, size):
        min_bucket = cutoff_bucket + int(cutoff_quota == 0)
        if pool.buckets[index] >= min_bucket:
            cutoff_quota -= int(pool.buckets[index] == cutoff_bucket)
            out_items[count] = pool.items[index]
            count += 1
    return count


@jit_helper
def pad_with_fallback_items(
    pool: CandidatePool,
    selection: Selection,
    query: int,
    fallback_items: Ints,
    count: int,
    out_items: Ints,
) -> None:
    """Fill `out_items[count:]` with the `fallback_items` outside the pool, and then with -1.

    If all of the query's allowed items fit in `out_items`, they replace `fallback_items`.
    """
    allowed = selection.allowed_items
    if len(allowed.starts) and allowed.stops[query] - allowed.starts[query] <= len(out_items):
        fallback_items = allowed.items[allowed.starts[query] : allowed.stops[query]]
    for fallback_item in fallback_items:
        item = np.int64(fallback_item)
        if count == len(out_items):
            break
        if not pool.index_by_item[item] and is_allowed(selection, query, item):
            out_items[count] = item
            if not is_excluded(selection, query, item):
                count += 1
    out_items[count:] = -1
