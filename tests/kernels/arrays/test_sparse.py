"""The CSR kernels and their NumPy paths. A `min_kernel_size` of 0 selects the kernels."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastcf.kernels.arrays.sparse import (
    convert_coo_to_csr,
    expand_indptr,
    filter_csr_arrays,
    sort_lexicographically,
)
from fastcf.kernels.runtime import launch

pytestmark = pytest.mark.kernels

MIN_KERNEL_SIZES = [0, launch.MIN_KERNEL_SIZE]


@pytest.mark.slow
@given(
    seed=st.integers(0, 2**32),
    row_count=st.sampled_from([1, 7, 5000, 3_000_000]),
    column_count=st.sampled_from([1, 9, 70_000]),
    entry_count=st.sampled_from([0, 1, 300, 50_000, 140_000]),
    min_kernel_size=st.sampled_from(MIN_KERNEL_SIZES),
)
def test_convert_coo_to_csr_sorts_and_keeps_last_duplicate(
    seed, row_count, column_count, entry_count, min_kernel_size
):
    rng = np.random.default_rng(seed)
    rows = rng.integers(row_count, size=entry_count, dtype=np.int32)
    columns = rng.integers(column_count, size=entry_count, dtype=np.int32)
    values = np.arange(entry_count, dtype=np.int32)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    expected = sorted(dict(zip(pairs, values.tolist(), strict=True)).items())

    with mock.patch.object(launch, "MIN_KERNEL_SIZE", min_kernel_size):
        indptr, columns, values = convert_coo_to_csr(
            rows, columns, values, (row_count, column_count)
        )

    pairs = zip(expand_indptr(indptr).tolist(), columns.tolist(), strict=True)
    assert list(zip(pairs, values.tolist(), strict=True)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("min_kernel_size", MIN_KERNEL_SIZES)
@given(seed=st.integers(0, 2**32), entry_count=st.sampled_from([1, 500, 200_000]))
def test_filter_csr_arrays_matches_boolean_indexing(min_kernel_size, seed, entry_count):
    rng = np.random.default_rng(seed)
    row_starts = np.sort(rng.choice([0, entry_count, *rng.integers(entry_count, size=9)], 40))
    indptr = np.array([0, *row_starts, entry_count], np.int32)
    columns = np.arange(entry_count, dtype=np.int32)
    values = columns.astype(np.float32)
    keep_mask = rng.random(entry_count) < rng.choice([0.5, 0.99])

    with mock.patch.object(launch, "MIN_KERNEL_SIZE", min_kernel_size):
        new_indptr, new_columns, new_values = filter_csr_arrays(
            (indptr, columns, values), keep_mask
        )

    assert_array_equal(new_indptr, np.append(0, keep_mask.cumsum())[indptr])
    assert_array_equal(new_columns, columns[keep_mask])
    assert_array_equal(new_values, values[keep_mask])


@pytest.mark.slow
@pytest.mark.parametrize("min_kernel_size", MIN_KERNEL_SIZES)
@pytest.mark.parametrize("spacing", [1, 10**4, 10**5])  # keys of up to 17, 57 and 67 bits
@pytest.mark.parametrize("length", [50, 40_000])
def test_sort_lexicographically_matches_lexsort(monkeypatch, length, spacing, min_kernel_size):
    monkeypatch.setattr(launch, "MIN_KERNEL_SIZE", min_kernel_size)
    keys = np.random.default_rng(0).integers([[300], [40], [9]], size=(3, length), dtype=np.int32)
    keys *= spacing
    indices = np.arange(1, length, 2, dtype=np.int32)
    expected = indices[np.lexsort(keys[::-1, indices])]
    assert_array_equal(sort_lexicographically(indices, *keys), expected)
