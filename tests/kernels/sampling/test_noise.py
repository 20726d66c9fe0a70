"""The distribution of the standard normal generator."""

import numpy as np
import pytest
from scipy import stats

from fastcf.kernels.sampling.noise import sample_standard_normal

pytestmark = pytest.mark.kernels


def test_sample_standard_normal_is_normal_and_independent():
    noise = sample_standard_normal(np.random.default_rng(0), 1001, 301).ravel()
    assert stats.kstest(noise, "norm").pvalue > 0.01
    assert 4 < np.abs(noise).max() < 6
    squares = noise**2
    for lag in (1, 16, 256):
        assert abs(np.corrcoef(squares[lag:], squares[:-lag])[0, 1]) < 0.01
