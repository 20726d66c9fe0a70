"""Unique ids and their hash table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastcf.kernels.arrays.ids import IdHashTable, find_unique_ids

pytestmark = pytest.mark.kernels

ID_LISTS = st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-9, 9))


def test_id_hash_table_finds_indices_in_several_chunks(always_parallel):
    table = IdHashTable(np.arange(0, 900, 3))
    requested_ids = np.random.default_rng(0).integers(900, size=140_000, dtype=np.int32)
    expected = np.where(requested_ids % 3 == 0, requested_ids // 3, -1)
    assert_array_equal(table.find_indices(requested_ids), expected)


@given(known_ids=ID_LISTS, other_ids=ID_LISTS)
def test_id_hash_table_matches_dict(known_ids, other_ids):
    unique_ids = find_unique_ids(np.array(known_ids, np.int64))
    assert unique_ids.tolist() == sorted(set(known_ids))

    index_by_id = {value: index for index, value in enumerate(unique_ids.tolist())}
    requested_ids = known_ids + other_ids
    indices = IdHashTable(unique_ids).find_indices(np.array(requested_ids, np.int64))
    assert indices.tolist() == [index_by_id.get(value, -1) for value in requested_ids]
