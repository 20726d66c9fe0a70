"""`Diffusion`, against the dense oracle."""

import pytest
from numpy.testing import assert_allclose

import fastcf
from fastcf.models.baselines import diffusion
from tests.helpers import naive
from tests.helpers.samples import generate_implicit_dataset, score_all_pairs

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("max_dense_items", [0, 1000], ids=["sparse", "dense"])
def test_diffusion_matches_the_oracle(monkeypatch, max_dense_items):
    monkeypatch.setattr(diffusion, "MAX_DENSE_ITEMS", max_dense_items)
    data, positives, _, item_tags = generate_implicit_dataset(users=37, items=70, tags=25)
    model = fastcf.Diffusion(mix=0.3, min_tag_count=1).fit(data)
    expected = naive.score_diffusion(positives, item_tags, 0.3)
    assert_allclose(score_all_pairs(model), expected, rtol=1e-5)
