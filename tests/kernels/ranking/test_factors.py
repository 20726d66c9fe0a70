"""Fused top-N selection by dot products, compared with a full sort."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastcf.kernels.ranking.factors import (
    TILE_GROUP_SIZE,
    build_item_tiles,
    extend_item_tiles,
    select_by_dots,
)
from fastcf.kernels.ranking.selection import build_row_lists, create_selection
from fastcf.kernels.runtime.layout import get_csr_arrays
from fastcf.kernels.runtime.simd import TILE_WIDTH
from tests.helpers import naive

pytestmark = pytest.mark.kernels


def generate_vectors(rng, count, width, max_scale):
    """Return small integers, which sum exactly and often tie. Unequal norms let tiles be skipped."""
    scales = rng.integers(0, max_scale, (count, 1), endpoint=True)
    return (rng.integers(-2, 3, (count, width)) * scales).astype(np.float32)


def assert_matches_sort(rng, user_vectors, item_vectors, tiles, list_length):
    user_count = len(user_vectors)
    is_seen = rng.random((user_count, len(item_vectors))) < 0.3
    indptr, seen_items, _ = get_csr_arrays(sparse.csr_array(is_seen))
    rows = np.arange(user_count, dtype=np.int32)
    is_scored = np.ones(user_count, bool)
    selection = create_selection(rows, is_scored, list_length, build_row_lists(indptr, seen_items))

    select_by_dots(selection, user_vectors, item_vectors, tiles)

    expected = naive.select_top_n(user_vectors @ item_vectors.T, is_seen, list_length)
    assert [items[items >= 0].tolist() for items in selection.items] == expected


@given(
    seed=st.integers(0, 2**32),
    user_count=st.integers(1, 9),
    item_count=st.integers(1, 900),
    width=st.integers(2, 24),
    list_length=st.integers(1, 30),
)
def test_select_by_dots_matches_sort(seed, user_count, item_count, width, list_length):
    rng = np.random.default_rng(seed)
    user_vectors = generate_vectors(rng, user_count, width, max_scale=5)
    item_vectors = generate_vectors(rng, item_count, width, max_scale=5)
    tiles = build_item_tiles(item_vectors, np.arange(item_count))
    assert_matches_sort(rng, user_vectors, item_vectors, tiles, list_length)


def test_select_by_dots_matches_sort_with_several_tile_groups():
    rng = np.random.default_rng(0)
    item_count = 3 * TILE_GROUP_SIZE * TILE_WIDTH + 7
    user_vectors = generate_vectors(rng, 45, width=6, max_scale=29)
    item_vectors = generate_vectors(rng, item_count, width=6, max_scale=29)
    tiles = build_item_tiles(item_vectors, np.arange(item_count - 99))
    tiles = extend_item_tiles(tiles, item_vectors, np.arange(item_count - 99, item_count))
    assert_matches_sort(rng, user_vectors, item_vectors, tiles, list_length=5)
