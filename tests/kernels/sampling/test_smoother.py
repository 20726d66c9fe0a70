"""The Kalman smoother, against Gaussian process regression."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastcf.kernels.sampling.smoother import smooth_series


@pytest.mark.slow
@given(st.integers(0, 999), st.lists(st.integers(0, 60), min_size=1, max_size=5))
def test_smooth_series_matches_gaussian_process_regression(seed, series_lengths):
    rng = np.random.default_rng(seed)
    indptr = np.cumsum([0, *series_lengths], dtype=np.int32)
    point_count = indptr[-1]
    gaps = rng.choice([0, 0.1, 3, 1000], point_count).astype(np.float32)
    values = rng.normal(size=point_count).astype(np.float32)
    weights = rng.choice([0, 1, 3], point_count).astype(np.float32)
    half_lives = np.geomspace(0.1, 1000, 7)
    variances = rng.random(7) * (rng.random(7) < 0.7)

    smoothed = smooth_series(indptr, gaps, values, weights, half_lives, variances)

    for start, stop in itertools.pairwise(indptr):
        times = gaps[start:stop].cumsum(dtype=float)
        series_weights = weights[start:stop]
        distances = np.abs(times[:, None] - times)
        covariance = 1 + 0.5 ** (distances[:, :, None] / half_lives) @ variances
        system = series_weights[:, None] * covariance + np.eye(len(times))
        means = covariance @ np.linalg.solve(system, series_weights * values[start:stop])
        centered_means = means - series_weights @ means / max(1, series_weights.sum())
        assert_allclose(smoothed[start:stop], centered_means, atol=1e-3)


def test_smooth_series_is_stable_over_a_million_points():
    rng = np.random.default_rng(0)
    point_count = 10**6
    gaps = (rng.random(point_count) < 0.01).astype(np.float32)
    signal = np.sin(np.arange(point_count) / 5e4)
    values = (signal + rng.normal(size=point_count)).astype(np.float32)
    indptr = np.array([0, point_count], np.int32)
    half_lives = np.geomspace(1e3, 1e9, 7)

    smoothed = smooth_series(
        indptr, gaps, values, np.ones_like(values), half_lives, np.full(7, 0.1)
    )

    errors = smoothed - (signal - signal.mean())
    assert np.sqrt(np.mean(errors**2)) < 0.05
