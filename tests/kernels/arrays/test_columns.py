"""The column kernels, compared with NumPy."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastcf.kernels.arrays import columns
from fastcf.kernels.arrays.ids import find_unique_ids
from fastcf.kernels.runtime import launch

pytestmark = pytest.mark.kernels


@pytest.mark.slow
@given(
    seed=st.integers(0, 2**32),
    length=st.sampled_from([1, 500, 200_000]),
    dtype=st.sampled_from(["int32", "int64", "float32", "bool"]),
)
def test_column_kernels_match_numpy(seed, length, dtype):
    rng = np.random.default_rng(seed)
    values = rng.integers(-99, 99, length).astype(dtype)
    new_values = rng.integers(-99, 99, 40).astype(dtype)
    indices = np.sort(rng.choice([0, length, *rng.integers(length, size=9)], 40))
    mask = values > 0
    values_with_nan = np.append(np.nan, values).astype(dtype) if dtype == "float32" else values

    with mock.patch.object(launch, "MIN_KERNEL_SIZE", 0):
        for source in (values, np.broadcast_to(values[0], length)):
            inserted = columns.insert_values(source, indices, new_values)
            assert_array_equal(inserted, np.insert(source, indices, new_values))
        assert columns.compute_min_max(values_with_nan) == (values.min(), values.max())
        full_array = columns.create_full_array(length, values[0])
        assert_array_equal(full_array, np.full(length, values[0]), strict=True)
        mask_counts = columns.count_values(mask.astype(np.int32), 2)
        assert_array_equal(mask_counts, np.bincount(mask, minlength=2))
        index_counts = columns.count_values(indices, length + 1)
        assert_array_equal(index_counts, np.bincount(indices, minlength=length + 1))
        assert_array_equal(columns.filter_values(values, mask), values[mask])
        assert_array_equal(columns.take_values(values, indices % length), values[indices % length])
        assert_array_equal(find_unique_ids(values.astype(np.int32)), np.unique(values))


@pytest.mark.parametrize("non_finite_value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("index", [0, 100_000, -1])
def test_is_all_finite_detects_one_non_finite_value(always_parallel, non_finite_value, index):
    values = np.full(200_000, np.finfo(np.float32).max)
    assert columns.is_all_finite(values)
    values[index] = non_finite_value
    assert not columns.is_all_finite(values)
