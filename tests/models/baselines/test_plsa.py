"""`PLSA`, against the dense oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastcf
from tests.helpers import naive
from tests.helpers.samples import generate_implicit_dataset, score_all_pairs

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(("mix", "annealing"), [(0.3, 0.8), (1, 1)], ids=["hybrid", "without tags"])
def test_plsa_matches_the_oracle(mix, annealing):
    data, positives, _, item_tags = generate_implicit_dataset(users=37, items=70, tags=25)
    model = fastcf.PLSA(rank=5, mix=mix, annealing=annealing, iterations=6, min_tag_count=1)
    row_factors, item_factors = model._initialize_factors(37 + 25, 70)
    counts = positives if mix == 1 else np.vstack([mix * positives, (1 - mix) * item_tags.T])
    expected = naive.score_plsa(counts, row_factors[: len(counts)], item_factors, annealing, 6)
    assert_allclose(score_all_pairs(model.fit(data)), expected[: len(positives)], rtol=1e-4)
