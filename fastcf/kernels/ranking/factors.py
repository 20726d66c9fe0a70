"""Dot products of user and item vectors: for explicit pairs, and fused with top-N selection.

Both sum the products in the same order, so their scores are bit-identical. A vector is `width`
float32 values: BIAS_COLUMN_COUNT bias columns, and then the factors.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from fastcf.kernels.ranking.selection import Selection, get_chunk_range, push_item, sort_heap
from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import ParallelKernel, split_evenly
from fastcf.kernels.runtime.layout import Floats, Ints, allocate_aligned, allocate_aligned_zeros
from fastcf.kernels.runtime.simd import TILE_WIDTH, compare_not_less, fma

# The bias columns. Each holds one side's bias, and the other side's multiplier of it.
USER_BIAS, ITEM_BIAS = range(2)
BIAS_COLUMN_COUNT = 2
# The columns of a tile's bounds.
MIN_USER_BIAS, MIN_ITEM_BIAS, MAX_USER_BIAS, MAX_ITEM_BIAS, MAX_FACTOR_NORM = range(5)

NORM_BANDS = 8  # quantile ranges of the factor norm, by which items are sorted into tiles
USERS_PER_PASS = 4  # users whose scores for one tile stay in registers
SCORE_BUFFER_SIZE = USERS_PER_PASS * TILE_WIDTH
USER_BATCH_SIZE = 32  # users who are scored while a tile stays in the L1 cache
# Tiles that share a second-level bound. Testing each tile would dominate on a large catalog.
TILE_GROUP_SIZE = 64

# The int64 query indices of some users, and the float32 norms of their factors.
UserBatch: TypeAlias = tuple[Ints, Floats]


class ItemTiles(NamedTuple):
    """Item vectors in transposed tiles of TILE_WIDTH items, with bounds on each tile's scores.

    Attributes:
        columns: (tile_count, width, TILE_WIDTH) float32.
        items: (tile_count, TILE_WIDTH) int32, with -1 in unused lanes.
        min_items: (tile_count,) int32 lower bound of each tile's items.
        bounds: (tile_count, 5) float32, with the columns MIN_USER_BIAS to MAX_FACTOR_NORM.
        group_bounds: (group_count, 5) float32, the same for each TILE_GROUP_SIZE tiles.
    """

    columns: Floats
    items: Ints
    min_items: Ints
    bounds: Floats
    group_bounds: Floats

    @classmethod
    def from_arrays(
        cls, columns: Floats, items: Ints, min_items: Ints, bounds: Floats
    ) -> "ItemTiles":
        """Derive `group_bounds` from the other fields."""
        group_starts = np.arange(0, len(bounds), TILE_GROUP_SIZE)
        group_bounds = np.maximum.reduceat(bounds, group_starts)
        minima = slice(BIAS_COLUMN_COUNT)
        group_bounds[:, minima] = np.minimum.reduceat(bounds[:, minima], group_starts)
        return cls(columns, items, min_items, bounds, group_bounds)


def build_item_tiles(vectors: Floats, items: Ints) -> ItemTiles:
    """Tile the rows `items` of the (item_count, width) `vectors`.

    A tile holds items of similar norm and bias, and tiles with high expected scores come first, so
    that top-N selection can skip most tiles.
    """
    norms = np.linalg.norm(vectors[items, BIAS_COLUMN_COUNT:], axis=1)
    biases = vectors[items, ITEM_BIAS]
    norm_ranks = np.argsort(np.argsort(norms, kind="stable"))
    norm_bands = norm_ranks * NORM_BANDS // max(1, len(items))
    order = np.lexsort((-biases, norm_bands))
    # A padding index of -1 repeats the last of `items`, and so keeps the bounds valid.
    padding = np.full(-len(order) % TILE_WIDTH, -1)
    order = np.append(order, padding).reshape(-1, TILE_WIDTH)
    expected_scores = biases + norms * norms.mean()
    order = order[np.argsort(-expected_scores[order].max(axis=1), kind="stable")]

    tile_items = items[order].astype(np.int32)
    columns = allocate_aligned_zeros(len(order), vectors.shape[1], TILE_WIDTH)
    columns[:] = vectors[tile_items].transpose(0, 2, 1)
    bias_columns = columns[:, :BIAS_COLUMN_COUNT]
    bounds = np.column_stack(
        [bias_columns.min(axis=2), bias_columns.max(axis=2), norms[order].max(axis=1)]
    )
    padded_items = np.where(order < 0, -1, tile_items)
    return ItemTiles.from_arrays(columns, padded_items, tile_items.min(axis=1), bounds)


def extend_item_tiles(tiles: ItemTiles, vectors: Floats, items: Ints) -> ItemTiles:
    """Return `tiles` with new tiles for the sorted `items`, which are removed from the old tiles."""
    old_items = tiles.items
    if items[0] <= old_items.max():
        old_items = np.where(np.isin(old_items, items), -1, old_items)
    new_tiles = build_item_tiles(vectors, items)
    tile_count = len(tiles.items) + len(new_tiles.items)
    columns = allocate_aligned(np.empty, tile_count, *new_tiles.columns.shape[1:])
    np.concatenate([tiles.columns, new_tiles.columns], out=columns)
    return ItemTiles.from_arrays(
        columns,
        np.concatenate([old_items, new_tiles.items]),
        np.concatenate([tiles.min_items, new_tiles.min_items]),
        np.concatenate([tiles.bounds, new_tiles.bounds]),
    )


def compute_pair_dots(
    user_vectors: Floats, item_vectors: Floats, users: Ints, items: Ints
) -> Floats:
    """Return the (pair_count,) float32 dot product of each pair of a user and an item.

    Args:
        user_vectors, item_vectors: (user_count, width) and (item_count, width) float32.
        users, items: (pair_count,) int rows of those. -1 selects the last row.
    """
    dots = np.empty(len(users), np.float32)
    boundaries = split_evenly(len(users))
    _compute_pair_dots(
        len(boundaries) - 1, len(users), boundaries, user_vectors, item_vectors, users, items, dots
    )
    return dots


def select_by_dots(
    selection: Selection, user_vectors: Floats, item_vectors: Floats, tiles: ItemTiles
) -> None:
    """Select each query's items with the highest dot products.

    Args:
        selection: The output.
        user_vectors: (row_count, width) float32, indexed by `selection.rows`.
        item_vectors: (item_count, width) float32. Read only if `selection` has allowed items.
        tiles: The items to score. Read only if `selection` has no allowed items.
    """
    work = len(selection.rows) * tiles.columns.size / 4096
    chunk_count = len(selection.rows) // 256 + 1
    _select_by_dots(chunk_count, work, chunk_count, selection, user_vectors, item_vectors, tiles)


@jit_helper
def _compute_dot(user_vectors: Floats, item_vectors: Floats, user: int, item: int) -> np.float32:
    user_vector = user_vectors[user]
    item_vector = item_vectors[item]
    dot = np.float32(0)
    for column in range(len(user_vector)):
        dot = fma(user_vector[column], item_vector[column], dot)
    return dot


@ParallelKernel
def _compute_pair_dots(
    chunk: int,
    boundaries: Ints,
    user_vectors: Floats,
    item_vectors: Floats,
    users: Ints,
    items: Ints,
    dots: Floats,
) -> None:
    """Run `compute_pair_dots` on a chunk of pairs. The output `dots` is (pair_count,) float32."""
    for pair in range(boundaries[chunk], boundaries[chunk + 1]):
        user = np.int64(users[pair])
        item = np.int64(items[pair])
        dots[pair] = _compute_dot(user_vectors, item_vectors, user, item)


@jit_helper
def _compute_factor_norm(vector: Floats) -> float:
    """Return the L2 norm of `vector` without its bias columns."""
    square_sum = 0.0
    for column in range(BIAS_COLUMN_COUNT, len(vector)):
        square_sum += vector[column] * vector[column]
    return float(np.float32(np.sqrt(square_sum)))


@jit_helper
def _can_skip_items(user: Floats, factor_norm: float, bounds: Floats, threshold: float) -> bool:
    """Return whether the vector `user` scores below `threshold` for all items within `bounds`.

    The factors are bounded by the Cauchy-Schwarz inequality, with a margin for rounding errors.
    """
    user_term = max(
        user[USER_BIAS] * bounds[MIN_USER_BIAS], user[USER_BIAS] * bounds[MAX_USER_BIAS]
    )
    item_term = max(
        user[ITEM_BIAS] * bounds[MIN_ITEM_BIAS], user[ITEM_BIAS] * bounds[MAX_ITEM_BIAS]
    )
    margin = 1e-4 * (abs(user_term) + abs(item_term))
    max_score = user_term + item_term + margin + 1.0001 * factor_norm * bounds[MAX_FACTOR_NORM]
    return bool(max_score < threshold)


@jit_helper
def _push_tile(
    selection: Selection, query: int, tiles: ItemTiles, tile: int, tile_scores: Floats
) -> None:
    """Push the items of `tile` for `query`. `tile_scores` starts with their TILE_WIDTH scores."""
    threshold = selection.scores[query, 0]
    items = tiles.items[tile]
    scores = simd.load_masked(tile_scores, 0, TILE_WIDTH, simd.zeros(TILE_WIDTH))
    bitmask = compare_not_less(scores, threshold)
    if 0 <= selection.items[query, 0] < tiles.min_items[tile]:  # the root's lower item wins ties
        bitmask &= ~compare_not_less(0 - scores, -threshold)
    while bitmask:
        lane = simd.count_trailing_zeros(bitmask)
        bitmask &= bitmask - 1
        if items[lane] >= 0:
            push_item(selection, query, np.int64(items[lane]), tile_scores[lane])


@jit_helper
def _score_tile(
    selection: Selection,
    queries: Ints,
    norms: Floats,
    user_vectors: Floats,
    tiles: ItemTiles,
    tile: int,
    score_buffer: Floats,
) -> None:
    """Score and push `tile` for `queries[:4]`, unless its bounds exclude it for all four.

    Args:
        queries, norms: A `UserBatch`. Increasing, except that the last query repeats as padding.
        score_buffer: (SCORE_BUFFER_SIZE,) float32 scratch.
    """
    heaps = selection.scores
    rows = selection.rows
    bounds = tiles.bounds[tile]
    user_0 = user_vectors[rows[queries[0]]]
    user_1 = user_vectors[rows[queries[1]]]
    user_2 = user_vectors[rows[queries[2]]]
    user_3 = user_vectors[rows[queries[3]]]
    if (
        _can_skip_items(user_0, norms[0], bounds, heaps[queries[0], 0])
        and _can_skip_items(user_1, norms[1], bounds, heaps[queries[1], 0])
        and _can_skip_items(user_2, norms[2], bounds, heaps[queries[2], 0])
        and _can_skip_items(user_3, norms[3], bounds, heaps[queries[3], 0])
    ):
        return
    scores_0 = scores_1 = scores_2 = scores_3 = simd.zeros(TILE_WIDTH)
    width = len(user_0)
    for column in range(width):
        offset = (tile * width + column) * TILE_WIDTH
        item_values = simd.load_masked(tiles.columns, offset, TILE_WIDTH, scores_0)
        scores_0 = fma(user_0[column], item_values, scores_0)
        scores_1 = fma(user_1[column], item_values, scores_1)
        scores_2 = fma(user_2[column], item_values, scores_2)
        scores_3 = fma(user_3[column], item_values, scores_3)
    bitmask = compare_not_less(scores_0, heaps[queries[0], 0])
    bitmask |= compare_not_less(scores_1, heaps[queries[1], 0])
    bitmask |= compare_not_less(scores_2, heaps[queries[2], 0])
    bitmask |= compare_not_less(scores_3, heaps[queries[3], 0])
    if bitmask:
        for index, scores in enumerate((scores_0, scores_1, scores_2, scores_3)):
            simd.store_vector(score_buffer, index * TILE_WIDTH, scores)
        for index in range(USERS_PER_PASS):  # a loop, so that `push_item` is inlined once
            if index == 0 or queries[index] > queries[index - 1]:
                tile_scores = score_buffer[index * TILE_WIDTH :]
                _push_tile(selection, queries[index], tiles, tile, tile_scores)


@jit_helper
def _filter_users(
    selection: Selection, batch: UserBatch, user_vectors: Floats, bounds: Floats, out: UserBatch
) -> int:
    """Copy to `out` the users of `batch` who cannot skip `bounds`, and return their count.

    The last one is repeated 3 times, as padding for `_score_tile`.
    """
    queries, norms = batch
    out_queries, out_norms = out
    count = 0
    for index in range(len(queries)):
        user = user_vectors[selection.rows[queries[index]]]
        threshold = selection.scores[queries[index], 0]
        if not _can_skip_items(user, norms[index], bounds, threshold):
            for out_index in range(count, count + USERS_PER_PASS):
                out_queries[out_index] = queries[index]
                out_norms[out_index] = norms[index]
            count += 1
    return count


@ParallelKernel
def _select_by_dots(
    chunk: int,
    chunk_count: int,
    selection: Selection,
    user_vectors: Floats,
    item_vectors: Floats,
    tiles: ItemTiles,
) -> None:
    """Run `select_by_dots` on a chunk of queries. `selection` is the output."""
    start, stop = get_chunk_range(chunk, chunk_count, selection)
    allowed = selection.allowed_items
    queries = np.empty(stop - start, np.int64)
    count = 0
    for query in range(start, stop):  # branch-free compaction of the scored queries
        queries[count] = query
        count += selection.is_scored[query]
    if len(allowed.starts):
        for query in queries[:count]:
            for item in allowed.items[allowed.starts[query] : allowed.stops[query]]:
                row = np.int64(selection.rows[query])
                score = _compute_dot(user_vectors, item_vectors, row, np.int64(item))
                push_item(selection, query, np.int64(item), score)
    else:
        score_buffer = simd.allocate_stack(SCORE_BUFFER_SIZE)
        norms = np.empty(count, np.float32)
        active_queries = np.empty(USER_BATCH_SIZE + USERS_PER_PASS - 1, np.int64)
        active_norms = np.empty(USER_BATCH_SIZE + USERS_PER_PASS - 1, np.float32)
        active = (active_queries, active_norms)
        for index in range(count):
            norms[index] = _compute_factor_norm(user_vectors[selection.rows[queries[index]]])
        for batch_start in range(0, count, USER_BATCH_SIZE):
            batch_stop = min(count, batch_start + USER_BATCH_SIZE)
            batch = (queries[batch_start:batch_stop], norms[batch_start:])
            for group in range(len(tiles.group_bounds)):
                bounds = tiles.group_bounds[group]
                active_count = _filter_users(selection, batch, user_vectors, bounds, active)
                if active_count == 0:
                    continue
                group_stop = min(len(tiles.items), (group + 1) * TILE_GROUP_SIZE)
                for tile in range(group * TILE_GROUP_SIZE, group_stop):
                    for index in range(0, active_count, USERS_PER_PASS):
                        _score_tile(
                            selection,
                            active_queries[index:],
                            active_norms[index:],
                            user_vectors,
                            tiles,
                            tile,
                            score_buffer,
                        )
    for query in queries[:count]:
        sort_heap(selection, query)
