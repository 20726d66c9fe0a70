"""The row operations on a `ColdItemState`."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fastcf.scoring.cold_start.state import ColdItemState, merge_states, set_cold_item_rows
from fastcf.scoring.embeddings import Embeddings


@dataclass(frozen=True, eq=False)
class NestedState(ColdItemState):
    matrix: sparse.csr_array
    members: tuple[Embeddings, None]


def build_state(values):
    values = np.array(values, np.float32)
    return NestedState(sparse.csr_array(values[:, None]), (Embeddings.from_arrays(values), None))


def assert_state_has_values(state, expected):
    assert state.matrix.toarray().ravel().tolist() == expected
    assert state.members[0].bias.tolist() == expected
    assert state.members[1] is None


def test_merge_states_inserts_new_codes_and_replaces_existing_ones():
    codes, state = merge_states(
        np.array([2, 5, 7]), build_state([1, 2, 3]), np.array([0, 5, 9]), build_state([10, 20, 30])
    )
    assert codes.tolist() == [0, 2, 5, 7, 9]
    assert_state_has_values(state, [10, 1, 20, 3, 30])


def test_take_rows_selects_from_every_nested_array():
    assert_state_has_values(build_state([1, 2, 3]).take_rows(np.array([True, False, True])), [1, 3])


def test_set_cold_item_rows_replaces_and_appends_in_a_copy():
    fitted_values = np.array([1, 2, 3], np.float32)
    actual = set_cold_item_rows(fitted_values, np.array([1, 3]), np.array([20, 40], np.float32))
    assert actual.tolist() == [1, 20, 3, 40]
    assert fitted_values.tolist() == [1, 2, 3]
