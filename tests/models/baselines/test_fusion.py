"""`Fusion`, against the dense oracle."""

import numpy as np
import pytest

import fastcf
from tests.helpers import naive
from tests.helpers.samples import generate_implicit_dataset, score_all_pairs

pytestmark = pytest.mark.kernels


# Rounding may break a tie for the last neighbor either way.
@pytest.mark.parametrize(("neighbor_count", "max_mismatch_fraction"), [(6, 0.05), (100, 0)])
def test_fusion_matches_the_oracle(neighbor_count, max_mismatch_fraction):
    data, positives, user_tags, item_tags = generate_implicit_dataset(users=60, items=70, tags=25)
    actual = score_all_pairs(fastcf.Fusion(neighbor_count, mix=0.4, min_tag_count=1).fit(data))
    expected = naive.score_fusion(positives, user_tags, item_tags, neighbor_count, 0.4)
    is_mismatch = ~np.isclose(actual, expected, rtol=1e-4)
    assert is_mismatch[positives == 0].mean() <= max_mismatch_fraction
