"""The Woodbury solver of `TagEASE`, and the block structure of its blockwise solver."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from fastcf.models.ease import solver


def test_solve_by_woodbury_matches_solve_from_gram():
    rng = np.random.default_rng(0)
    dense_features = rng.random((90, 40)) * (rng.random((90, 40)) < 0.2)
    features = sparse.csr_array(dense_features, dtype=np.float32)
    penalties = rng.uniform(0.2, 3, 90)
    assert solver.can_use_woodbury(features, penalties)
    assert not solver.can_use_woodbury(features, np.zeros(90))
    expected = solver.solve_from_gram(solver.compute_gram(features), penalties)
    assert_allclose(solver.solve_by_woodbury(features, penalties), expected, atol=1e-5)


@pytest.mark.slow
@given(st.integers(0, 1000), st.integers(1, 40))
def test_groups_partition_connected_items_and_prefix_their_blocks(seed, group_size):
    upper_triangle = np.triu(np.random.default_rng(seed).random((60, 60)) - 0.96, 1).clip(0)
    graph = sparse.csr_array(upper_triangle + upper_triangle.T)
    block_size = 3 * group_size

    groups = solver._partition_items(graph, group_size)
    assert sorted(np.concatenate(groups)) == np.flatnonzero(graph.sum(axis=1)).tolist()
    assert all(len(group) == group_size for group in groups[:-1])
    for group in groups:
        block = solver._expand_group(graph, group, block_size).tolist()
        assert block[: len(group)] == group.tolist()
        assert len(set(block)) == len(block) <= block_size
        assert len(block) == block_size or set(graph[group].indices) <= set(block)
