"""`TopicBased`, against the dense oracle."""

import pytest
from numpy.testing import assert_allclose

import fastcf
from tests.helpers import naive
from tests.helpers.samples import generate_implicit_dataset, score_all_pairs

pytestmark = pytest.mark.kernels


def test_topic_based_matches_the_oracle():
    data, _, user_tags, item_tags = generate_implicit_dataset(users=37, items=70, tags=25)
    model = fastcf.TopicBased(min_tag_count=1).fit(data)
    assert_allclose(
        score_all_pairs(model), naive.score_topic_based(user_tags, item_tags), rtol=1e-5
    )
