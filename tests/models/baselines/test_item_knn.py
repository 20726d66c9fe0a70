"""`ItemKNN`, against the dense oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastcf
from tests.helpers import naive
from tests.helpers.samples import generate_implicit_dataset, score_all_pairs

pytestmark = pytest.mark.kernels


# Rounding may break a tie for the last neighbor either way.
@pytest.mark.parametrize(("neighbor_count", "max_mismatch_fraction"), [(6, 0.05), (100, 0)])
def test_item_knn_matches_the_oracle(neighbor_count, max_mismatch_fraction):
    data, positives, *_ = generate_implicit_dataset(users=60, items=70, tags=25)
    actual = score_all_pairs(fastcf.ItemKNN(neighbor_count).fit(data))
    expected = positives @ naive.compute_top_k_cosines(positives.T, neighbor_count).T
    is_mismatch = ~np.isclose(actual, expected, rtol=1e-4)
    assert is_mismatch[positives == 0].mean() <= max_mismatch_fraction


def test_item_knn_matches_the_oracle_on_a_large_sparse_catalog():
    data, positives, *_ = generate_implicit_dataset(users=200, items=900, density=0.002)
    expected = positives @ naive.compute_top_k_cosines(positives.T, 900).T
    assert_allclose(score_all_pairs(fastcf.ItemKNN(900).fit(data)), expected, rtol=1e-5)
