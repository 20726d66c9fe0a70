"""Candidate retrieval: the items with the highest combined score from several sparse products.

A product is a profile (a sparse row of weights from a user's history) times a similarity matrix. The
cost of a query is proportional to the similarity entries that its profiles reach. Each chunk also
zeroes one int32 per item.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastcf.kernels.arrays.columns import filter_values
from fastcf.kernels.ranking.candidate_pool import (
    BUCKET_COUNT,
    MAX_PRODUCTS,
    CandidatePool,
    accumulate_product,
    add_items,
    compute_retrieval_scores,
    impute_cold_items,
    pad_with_fallback_items,
    select_top_items,
)
from fastcf.kernels.ranking.selection import (
    Selection,
    build_row_lists,
    create_selection,
    get_chunk_range,
)
from fastcf.kernels.runtime.launch import ParallelKernel
from fastcf.kernels.runtime.layout import LANES, Csr, Floats, Ints, as_contiguous_array

PROPOSAL_SCORE = 1000  # above any other retrieval score
# Tuples of matrices are padded to these lengths, so that the kernel has one compiled signature.
SIMILARITY_TUPLE_LENGTH = 9
PROFILE_TUPLE_LENGTH = 8
ENTRY_BATCH_SIZE = 1 << 21  # result entries per batch of `approximate_top_k_product`


class ImputationWeights(NamedTuple):
    """Imputes the products of cold items, which no similarity matrix contains, from warm items.

    Attributes:
        cold_items: (cold_item_count,) int32.
        warm_neighbors: (cold_item_count, neighbor_count) int32.
        weights: (cold_item_count, neighbor_count) float32 weights of the neighbors' mean.
        scales: (cold_item_count, product_count) float32 multipliers of that mean.
    """

    cold_items: Ints
    warm_neighbors: Ints
    weights: Floats
    scales: Floats


NO_IMPUTATION_WEIGHTS = ImputationWeights(
    cold_items=np.empty(0, np.int32),
    warm_neighbors=np.empty((0, 0), np.int32),
    weights=np.empty((0, 0), np.float32),
    scales=np.empty((0, 0), np.float32),
)


class RetrievalSources(NamedTuple):
    """The item side of retrieval.

    An item's retrieval score is its `popularity_prior` plus, for each product, the product's
    retrieval weight times the item's value divided by the product's largest magnitude.

    Attributes:
        similarity_matrices: SIMILARITY_TUPLE_LENGTH matrices, each with one column per item.
        operand_indices: (product_count, 2) int64: each product's profile and similarity matrix.
        retrieval_weights: (product_count,) float32.
        popularity_prior: (item_count,) float32.
        popular_items: int32 items that are scored for every query.
        fallback_items: (item_count,) int32 order in which items pad a short candidate list.
        imputation: The products of cold items.
    """

    similarity_matrices: tuple[Csr, ...]
    operand_indices: Ints
    retrieval_weights: Floats
    popularity_prior: Floats
    popular_items: Ints
    fallback_items: Ints
    imputation: ImputationWeights = NO_IMPUTATION_WEIGHTS


class Candidates(NamedTuple):
    """The candidates of a batch of queries, with their features. The products are the first ones.

    Attributes:
        items: (batch_size, candidate_count) int32, padded with -1.
        feature_values: (batch_size, feature_count, candidate_count) float32.
        feature_scales: (batch_size, feature_count) float32. For a product, its largest magnitude
            outside the history, before filters apply. For other features, 1.
    """

    items: Ints
    feature_values: Floats
    feature_scales: Floats


def allocate_candidates(batch_size: int, feature_count: int, candidate_count: int) -> Candidates:
    """Return `Candidates` whose items and feature values are uninitialized."""
    return Candidates(
        np.empty((batch_size, candidate_count), np.int32),
        np.empty((batch_size, feature_count, candidate_count), np.float32),
        np.ones((batch_size, feature_count), np.float32),
    )


def build_retrieval_sources(
    similarity_matrices: list[Csr],
    operand_indices: Sequence[tuple[int, int]],
    retrieval_weights: ArrayLike,
    popularity_prior: Floats,
    fallback_items: Ints,
    popular_item_count: int,
) -> RetrievalSources:
    """Cast the fields of `RetrievalSources`. The popular items are the first fallback items."""
    assert len(operand_indices) <= MAX_PRODUCTS
    return RetrievalSources(
        _pad_tuple(unify_csr_types(similarity_matrices), SIMILARITY_TUPLE_LENGTH),
        np.array(operand_indices, np.int64),
        as_contiguous_array(retrieval_weights, np.float32),
        as_contiguous_array(popularity_prior, np.float32),
        fallback_items[:popular_item_count],
        fallback_items,
    )


def retrieve_candidates(
    candidates: Candidates,
    selection: Selection,
    profiles: Sequence[Csr],
    sources: RetrievalSources,
    proposals: Ints,
) -> None:
    """Retrieve each query's candidates, and compute their products.

    Args:
        candidates: The output: all items, and the values and scales of the products.
        selection: Only its rows and filters are read.
        profiles: Matrices indexed by `selection.rows`, from `unify_csr_types`. The first holds the
            full histories.
        proposals: (batch_size, proposal_count) int32 items that are retrieved at any score, padded
            with -1.
    """
    batch_size = len(selection.rows)
    chunk_count = min(64, batch_size // 48 + 1)
    _retrieve_candidates(
        chunk_count,
        500 * batch_size,
        chunk_count,
        candidates,
        selection,
        _pad_tuple(profiles, PROFILE_TUPLE_LENGTH),
        sources,
        proposals,
    )


def approximate_top_k_product(left: Csr, right: Csr, size: int, max_row_entries: int) -> Csr:
    """Return about the largest positive off-diagonal entries in each row of `left @ right`.

    The product is (size, size). At a row's cutoff, values within 6% count as tied. The columns of a
    row are not sorted.
    """
    max_row_entries = min(max_row_entries, size)
    # Each row's history is its diagonal entry, which retrieval excludes as a seen item.
    indptr = np.arange(size + 1, dtype=np.int32)
    all_rows = indptr[:-1]
    diagonal = (indptr, all_rows, left[2][:0])
    sources = build_retrieval_sources([right], [(1, 0)], [1], np.zeros(size), all_rows[:0], 0)
    row_lengths = [np.zeros(1, np.int32)]
    columns = []
    values = []
    for rows in np.array_split(all_rows, size * max_row_entries // ENTRY_BATCH_SIZE + 1):
        candidates = allocate_candidates(len(rows), 1, max_row_entries)
        is_scored = np.ones(len(rows), np.bool_)
        selection = create_selection(rows, is_scored, 1, build_row_lists(indptr, all_rows))
        no_proposals = np.empty((len(rows), 0), np.int32)
        profiles = unify_csr_types((diagonal, left))
        retrieve_candidates(candidates, selection, profiles, sources, no_proposals)
        keep_mask = (candidates.items >= 0) & (candidates.feature_values[:, 0] > 0)
        row_lengths.append(np.count_nonzero(keep_mask, axis=1))
        columns.append(filter_values(candidates.items.ravel(), keep_mask.ravel()))
        values.append(filter_values(candidates.feature_values.ravel(), keep_mask.ravel()))
    result_indptr = np.concatenate(row_lengths).cumsum(dtype=np.int32)
    return result_indptr, np.concatenate(columns), np.concatenate(values)


def unify_csr_types(matrices: Sequence[Csr]) -> tuple[Csr, ...]:
    """Make all arrays contiguous and writable, since a kernel can index only a homogeneous tuple."""
    return tuple(
        (as_contiguous_array(indptr), as_contiguous_array(indices), as_contiguous_array(values))
        for indptr, indices, values in matrices
    )


def _pad_tuple(matrices: Sequence[Csr], length: int) -> tuple[Csr, ...]:
    padding = [matrices[0]] * (length - len(matrices))
    return (*matrices, *padding)


@ParallelKernel
def _retrieve_candidates(
    chunk: int,
    chunk_count: int,
    candidates: Candidates,
    selection: Selection,
    profiles: tuple[Csr, ...],
    sources: RetrievalSources,
    proposals: Ints,
) -> None:
    """Run `retrieve_candidates` on a chunk of queries. `candidates` is the output."""
    product_count = len(sources.operand_indices)
    item_count = len(sources.popularity_prior)
    capacity = item_count + 2 * LANES  # with pool index 0, and padding for whole vectors
    scores = np.empty(capacity, np.float32)
    histogram = np.empty(BUCKET_COUNT, np.int32)
    transposed_capacity = capacity if len(sources.imputation.cold_items) else 0
    pool = CandidatePool(
        index_by_item=np.zeros(item_count, np.int32),
        items=np.empty(capacity, np.int32),
        sums=np.empty((product_count, capacity), np.float32),
        initialized_counts=np.empty(product_count, np.int64),
        scores=scores,
        buckets=scores.view(np.int32),
        is_transposed=np.empty(capacity, np.bool_),
        transposed_sums=np.empty((transposed_capacity, MAX_PRODUCTS), np.float32),
    )
    pool.items[0] = 0
    start, stop = get_chunk_range(chunk, chunk_count, selection)
    for query in range(start, stop):
        row = np.int64(selection.rows[query])
        out_items = candidates.items[query]
        history_indptr, history_items, _ = profiles[0]
        history = history_items[history_indptr[row] : history_indptr[row + 1]]
        history_stop = add_items(pool, history, np.int64(1))
        size = add_items(pool, sources.popular_items, history_stop)
        size = add_items(pool, proposals[query], size)
        for product in range(product_count):
            profile_index = sources.operand_indices[product, 0]
            matrix_index = sources.operand_indices[product, 1]
            profile = profiles[profile_index]
            similarities = sources.similarity_matrices[matrix_index]
            size = accumulate_product(pool, product, profile, row, similarities, size)

        scales = candidates.feature_scales[query]
        compute_retrieval_scores(pool, sources, history_stop, size, scales)
        size = impute_cold_items(pool, sources, history_stop, size, scales)
        for item in proposals[query]:
            pool.scores[pool.index_by_item[item] if item >= 0 else 0] = PROPOSAL_SCORE
        count = select_top_items(pool, selection, query, history_stop, size, histogram, out_items)
        pad_with_fallback_items(pool, selection, query, sources.fallback_items, count, out_items)

        for position in range(len(out_items)):
            index = pool.index_by_item[out_items[position]] if out_items[position] >= 0 else 0
            for product in range(product_count):
                candidates.feature_values[query, product, position] = pool.sums[product, index]
        for index in range(1, size):
            pool.index_by_item[np.uint64(pool.items[index])] = 0
