"""`TSA`, against the dense oracle and the models that are its special cases."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastcf
from fastcf import TSA, Dataset
from fastcf.models.cfui import workers
from tests.helpers import naive
from tests.helpers.samples import generate_implicit_dataset, score_all_pairs

pytestmark = pytest.mark.kernels

DATA, POSITIVES, USER_TAGS, ITEM_TAGS = generate_implicit_dataset(users=37, items=70, tags=25)
FRACTIONS = st.sampled_from([0, 0.3, 1])


@given(FRACTIONS, FRACTIONS, st.sampled_from([0.5, 1]), st.integers(0, 4), st.booleans())
def test_tsa_matches_the_oracle(alpha, beta, annealing, iterations, is_generalized):
    model = TSA(alpha, beta, annealing, iterations, min_tag_count=1, generalise=is_generalized)
    model.fit(DATA)
    initial_tags = None if is_generalized else USER_TAGS
    expected_scores, expected_likelihood = naive.fit_tsa(
        POSITIVES, ITEM_TAGS, alpha, beta, annealing, iterations, initial_tags
    )
    assert_allclose(score_all_pairs(model), expected_scores, rtol=2e-4, atol=1e-8)
    factor_product = model.tag_given_user(DATA.user_ids) @ model.item_given_tag_.T
    assert_allclose(factor_product, expected_scores, rtol=2e-4, atol=1e-8)
    assert model.history_[0]["likelihood"] == pytest.approx(expected_likelihood, rel=1e-5)


def test_tsa_drops_rare_tags():
    is_frequent = ITEM_TAGS.sum(0) >= 110
    assert 0 < is_frequent.sum() < len(is_frequent)
    model = TSA(0.7, iterations=3, min_tag_count=110).fit(DATA)
    expected, _ = naive.fit_tsa(
        POSITIVES, ITEM_TAGS[:, is_frequent], 0.7, TSA.beta, TSA.annealing, 3
    )
    assert_allclose(score_all_pairs(model), expected, rtol=2e-4)


def test_tsa_gives_equal_scores_without_its_cache(monkeypatch):
    model = TSA(0.7, iterations=3, min_tag_count=110)
    expected = score_all_pairs(model.fit(DATA))
    monkeypatch.setattr(workers, "MAX_CACHE_BYTES", 0)
    assert_array_equal(score_all_pairs(model.fit(DATA)), expected)


def test_tsa_without_annealing_increases_the_likelihood_in_every_step():
    likelihoods = []
    for iterations in range(6):
        model = TSA(alpha=1, beta=1, annealing=1, iterations=iterations, min_tag_count=1).fit(DATA)
        likelihoods.append(model.history_[0]["likelihood"])
    assert (np.diff(likelihoods) > 0).all()


def test_tsa_without_updates_equals_topic_based_from_user_tags():
    model = TSA(alpha=0, beta=0, min_tag_count=1, generalise=False).fit(DATA)
    expected = score_all_pairs(fastcf.TopicBased(min_tag_count=1).fit(DATA))
    assert_allclose(score_all_pairs(model), expected, rtol=1e-5)


def test_tsa_without_updates_equals_tag_diffusion_from_item_tags():
    positives = POSITIVES[:, 3:]  # the first three items have no tags
    data = Dataset(interactions=np.nonzero(positives), item_tags=np.nonzero(ITEM_TAGS[3:]))
    diffusion_scores = score_all_pairs(fastcf.Diffusion(mix=0, min_tag_count=1).fit(data))
    expected = diffusion_scores / positives.sum(1, keepdims=True)
    model = TSA(alpha=0, beta=0, min_tag_count=1).fit(data)
    assert_allclose(score_all_pairs(model), expected, rtol=1e-5)
