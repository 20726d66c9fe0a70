"""EASE (Steck 2019): ridge regression of each item on all the others, exact or blockwise.

Throughout, `features` has shape (item_count, feature_count) and `penalties` (item_count,). Dense
Gram and weight matrices have shape (item_count, padded_item_count). Entry (i, j) of a weight
matrix is the weight of input item i for target item j.
"""

import numpy as np
from scipy import sparse

from fastcf.kernels.arrays.sparse import expand_indptr
from fastcf.kernels.factorization.inverse import invert_matrix
from fastcf.kernels.ranking.products import (
    get_dense_width,
    multiply_sparse_dense,
    multiply_sparse_sparse,
    pad_to_dense_width,
)
from fastcf.kernels.runtime.layout import Floats, Ints, Mask, get_csr_arrays
from fastcf.linalg.csr import count_column_entries, scale_rows, sum_row_entries, transpose_csr
from fastcf.linalg.neighbors import find_nearest_rows
from fastcf.linalg.top_k import clear_long_rows, find_top_k, partition_top_k
from fastcf.models.ease import constants as tuned
from fastcf.utils.progress import track_steps

# Below this ratio of nonempty features to items, solving in the feature space is faster.
MAX_WOODBURY_FEATURE_RATIO = 0.7
# The smallest penalties, relative to an item's diagonal Gram entry, that are stable in float32.
MIN_RELATIVE_PENALTY = 1e-4
MIN_WOODBURY_RELATIVE_PENALTY = 0.01
MIN_WEIGHTS_PER_ITEM = 20  # stored by `solve_in_blocks`


def compute_gram(features: sparse.csr_array) -> Floats:
    """Return `features @ features.T` as a dense matrix with padded rows."""
    return multiply_sparse_sparse(
        get_csr_arrays(features),
        get_csr_arrays(transpose_csr(features)),
        get_dense_width(features.shape[0]),
    )


def solve_regression(features: sparse.csr_array, penalties: Floats) -> Floats:
    """Return the exact dense weights, from the faster of the two solvers."""
    if can_use_woodbury(features, penalties):
        return solve_by_woodbury(features, penalties)
    return solve_from_gram(compute_gram(features), penalties)


def solve_from_gram(gram: Floats, penalties: Floats) -> Floats:
    """Overwrite `gram` with the weights, and return it."""
    matrix = gram[:, : len(gram)]
    diagonal = np.diag_indices(len(gram))
    matrix[diagonal] += np.maximum(penalties, MIN_RELATIVE_PENALTY * matrix[diagonal])
    invert_matrix(matrix)
    matrix /= -matrix[diagonal]
    matrix[diagonal] = 0
    return gram


def can_use_woodbury(features: sparse.csr_array, penalties: Floats) -> bool:
    """Return whether `solve_by_woodbury` is faster than `solve_from_gram` and stable in float32."""
    feature_count = np.count_nonzero(count_column_entries(features))
    if not 0 < feature_count < MAX_WOODBURY_FEATURE_RATIO * features.shape[0]:
        return False
    gram_diagonal = sum_row_entries(features.indptr, features.data**2)
    is_stable = (penalties >= MIN_WOODBURY_RELATIVE_PENALTY * gram_diagonal).all()
    return bool(is_stable and penalties.all())


def solve_by_woodbury(features: sparse.csr_array, penalties: Floats) -> Floats:
    """Return the same weights as `solve_from_gram`, by inverting a matrix in the feature space.

    With X the features and K = inverse(I + X' X / penalties), the weight of item i for item j is
    x_i K x_j / (penalty_i (1 - leverage_j)), where leverage_j = x_j K x_j / penalty_j.
    """
    features = features[:, np.flatnonzero(count_column_entries(features))]
    feature_count = features.shape[1]
    inverse = compute_gram(transpose_csr(scale_rows(features, penalties**-0.5)))
    inverse[np.diag_indices(feature_count)] += 1
    invert_matrix(inverse[:, :feature_count])

    projected = multiply_sparse_dense(get_csr_arrays(features), inverse)  # X K
    scaled = scale_rows(features, 1 / penalties)  # X / penalties
    leverages = sum_row_entries(
        scaled.indptr, scaled.data * projected[expand_indptr(scaled.indptr), scaled.indices]
    )
    projected /= (1 - leverages).astype(np.float32)[:, None]
    weights = multiply_sparse_dense(
        get_csr_arrays(scaled), pad_to_dense_width(projected[:, :feature_count].T)
    )
    np.fill_diagonal(weights, 0)
    return weights


def count_weights_per_item(item_count: int, block_size: int) -> int:
    """Return the number of weights that `solve_in_blocks` stores for each target item."""
    budget = max(MIN_WEIGHTS_PER_ITEM, tuned.MAX_BLOCKWISE_WEIGHTS // item_count)
    return min(block_size, item_count, budget)


def solve_in_blocks(
    features: sparse.csr_array, penalties: Floats, block_size: int
) -> sparse.csr_array:
    """Regress each group of similar items on a block of the `block_size` items nearest to it.

    Returns:
        The weights of largest magnitude for each target item, shape (item_count, item_count).
    """
    item_count = features.shape[0]
    features = transpose_csr(clear_long_rows(transpose_csr(features)))
    graph = find_nearest_rows(features, tuned.BLOCK_NEIGHBOR_COUNT)
    graph = (graph + graph.T).tocsr()
    weights_per_item = count_weights_per_item(item_count, block_size)
    input_items = np.zeros((item_count, weights_per_item), np.int32)
    weights = np.zeros((item_count, weights_per_item), np.float32)
    for group in track_steps(_partition_items(graph, max(1, block_size // 3))):
        block = _expand_group(graph, group, block_size)
        # Shape (len(group), len(block)): the group's items are the first targets of the block.
        group_weights = solve_from_gram(compute_gram(features[block]), penalties[block])
        group_weights = group_weights[:, : len(group)].T
        count = min(weights_per_item, len(block))
        top_indices = partition_top_k(np.abs(group_weights), count)
        input_items[group, :count] = block[top_indices]
        weights[group, :count] = np.take_along_axis(group_weights, top_indices, 1)

    indptr = np.arange(item_count + 1, dtype=np.int64) * weights_per_item
    weights_by_target = sparse.csr_array(
        (weights.ravel(), input_items.ravel(), indptr), (item_count, item_count)
    )
    weights_by_input = transpose_csr(weights_by_target)
    weights_by_input.eliminate_zeros()
    return weights_by_input


def _partition_items(graph: sparse.csr_array, group_size: int) -> list[Ints]:
    """Partition the items that have neighbors into groups of `group_size`; the last may be smaller.

    A group starts from the unassigned item of highest weighted degree, and grows by its nearest
    unassigned neighbors. `graph` holds symmetric similarities, shape (item_count, item_count).
    """
    is_unassigned = np.diff(graph.indptr) > 0
    groups = []
    group = np.empty(0, np.int64)
    for seed_item in find_top_k(graph.sum(axis=1)):
        if not is_unassigned[seed_item]:
            continue
        new_items = np.array([seed_item], np.int64)
        while len(new_items):
            is_unassigned[new_items] = False
            group = np.append(group, new_items)
            max_new_count = min(group_size - len(group), group_size // 4 + 1)
            new_items = _find_nearest_items(graph, group, is_unassigned, max_new_count)
        if len(group) == group_size:
            groups.append(group)
            group = np.empty(0, np.int64)
    if len(group):
        groups.append(group)
    return groups


def _expand_group(graph: sparse.csr_array, group: Ints, block_size: int) -> Ints:
    """Return `group` followed by its neighbors within two hops, at most `block_size` in total."""
    block = group
    is_outside = np.ones(graph.shape[0], bool)
    for _ in range(2):
        is_outside[block] = False
        neighbors = _find_nearest_items(graph, block, is_outside, block_size - len(block))
        block = np.append(block, neighbors)
    return block


def _find_nearest_items(
    graph: sparse.csr_array, items: Ints, eligible_mask: Mask, count: int
) -> Ints:
    """Return up to `count` eligible neighbors of `items`, by descending total similarity."""
    edges = graph[items]
    is_eligible = eligible_mask[edges.indices]
    candidates, candidate_indices = np.unique(edges.indices[is_eligible], return_inverse=True)
    total_similarities = np.bincount(candidate_indices, edges.data[is_eligible])
    return candidates[find_top_k(total_similarities, count)]
