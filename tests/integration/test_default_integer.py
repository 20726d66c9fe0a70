"""Results do not depend on NumPy's default integer, which is int32 in NumPy 1 on Windows."""

import numpy as np
import pytest

import fastcf
from fastcf.kernels.runtime import launch
from fastcf.kernels.sampling import gaussian
from tests.helpers.int32_numpy import use_int32_default


@pytest.fixture
def int32_default(monkeypatch):
    use_int32_default(monkeypatch)
    assert launch.np.arange(2).dtype == np.int32


def test_split_evenly_does_not_overflow(int32_default):
    row_count = 2_000_000_000
    assert launch.split_evenly(row_count).tolist() == list(range(0, row_count + 1, row_count // 64))


def test_split_by_entries_does_not_overflow(int32_default):
    indptr = np.arange(65, dtype=np.int32) * 30_000_000
    assert launch.split_by_entries(indptr, 8).tolist() == list(range(0, 65, 8))


def test_gibbs_work_estimate_does_not_overflow(int32_default):
    row_count = 5_000_000
    rank = 512
    _, work = gaussian._plan_chunks(np.zeros(row_count + 1, np.int32), rank)
    assert work == row_count * (16 + rank) * rank**2 / 256


def test_fold_in_keeps_every_history(int32_default):
    data = fastcf.Dataset(interactions=([1, 1, 2, 2, 3], [10, 11, 10, 12, 13]))
    model = fastcf.Popular().fit(data).fold_in(fastcf.Dataset(interactions=([1, 4], [12, 10])))
    assert model.recommend(1).item.tolist() == [13]
    assert sorted(model.recommend(4).item.tolist()) == [11, 12, 13]
    assert model.data_.n_pairs == 7


def test_dataset_converts_seconds_without_overflow(int32_default):
    data = fastcf.Dataset(interactions=([1, 1], [10, 11], [1_700_000_000, 1_700_000_001]))
    assert data.events.time.tolist() == [1_700_000_000 * 10**9, 1_700_000_001 * 10**9]


def test_synthetic_pairs_do_not_overflow(monkeypatch):
    shape = 100_000, 50_000, 2000, 5, 20
    expected, _ = next(fastcf.synthetic_parts(*shape))
    use_int32_default(monkeypatch)
    actual, _ = next(fastcf.synthetic_parts(*shape))
    np.testing.assert_array_equal(actual, expected)
