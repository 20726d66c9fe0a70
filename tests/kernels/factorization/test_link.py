"""The logistic link function."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from fastcf.kernels.factorization.link import (
    LINK_BATCH_SIZE,
    LogisticLink,
    apply_link,
    pack_link_parameters,
)

pytestmark = pytest.mark.kernels


@given(
    seed=st.integers(0, 2**32),
    size=st.sampled_from([0, 1, LINK_BATCH_SIZE, LINK_BATCH_SIZE + 1, 3 * LINK_BATCH_SIZE - 1]),
    has_link=st.booleans(),
)
def test_apply_link_maps_and_clips_only_finite_values(seed, size, has_link):
    rng = np.random.default_rng(seed)
    dots = rng.normal(2, 3, size).astype(np.float32)
    is_non_finite = rng.random(size) < 0.1
    dots[is_non_finite] = rng.choice([np.nan, np.inf, -np.inf], is_non_finite.sum())
    link = LogisticLink(low=0.5, span=5, gain=0.7, shift=0.2) if has_link else None
    ratings = 0.5 + 5 * expit(0.7 * dots.astype(np.float64) + 0.2) if has_link else dots
    expected = np.where(is_non_finite, dots, np.clip(ratings, 1, 5))

    apply_link(dots, pack_link_parameters(link, min_rating=1, max_rating=5))

    np.testing.assert_allclose(dots, expected, rtol=1e-6)
