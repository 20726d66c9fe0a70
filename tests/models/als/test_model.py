"""The fit of `TagALS`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastcf
from fastcf import Dataset, TagALS
from fastcf.linalg.tfidf import compute_idf_weights, compute_tfidf_profiles
from tests.helpers import naive, samples

pytestmark = pytest.mark.kernels


@pytest.mark.slow
@pytest.mark.parametrize("tag_weight", [0, 2])
def test_fit_converges_to_stationary_point(tag_weight):
    tagged_data, positives, _, _ = samples.generate_implicit_dataset(users=37, items=70, tags=25)
    play_counts = positives * np.random.default_rng(0).integers(1, 50, positives.shape)
    tag_counts = tagged_data.item_tag_counts
    data = Dataset(interactions=sparse.csr_array(play_counts), item_tags=tag_counts)

    model = TagALS(rank=5, sweeps=300, background=0.1, penalty=0.01, tag_weight=tag_weight)
    scorer = model.fit(data).scorer_
    user_factors = scorer.users.factors[:-1]
    item_factors = scorer.items.factors[:-1]

    confidences = fastcf.Query.of(data).confidences.toarray()
    tag_profiles = compute_tfidf_profiles(tag_counts, compute_idf_weights(tag_counts))
    weights = np.vstack([confidences, tag_weight * tag_profiles.T.toarray()])
    expected_rows = naive.solve_als_rows(weights, item_factors, 0.1, 0.01)
    expected_items = naive.solve_als_rows(weights.T, expected_rows, 0.1, 0.01)
    assert_allclose(user_factors, expected_rows[: len(user_factors)], atol=1e-3)
    assert_allclose(item_factors, expected_items, atol=2e-3)


def test_item_with_only_tags_scores_higher_for_users_of_its_tag():
    """Two groups of 30 users have 20 items and one tag each. Items 40 and 41 have only a tag."""
    group_pairs = np.random.default_rng(0).random((30, 20)) < 0.5
    users, items = np.nonzero(np.kron(np.eye(2), group_pairs))
    tags = np.append(np.arange(40) // 20, [0, 1])
    model = TagALS().fit(Dataset(interactions=(users, items), item_tags=(np.arange(42), tags)))
    scores = samples.score_all_pairs(model)
    assert np.mean(scores[:30, 40] - scores[:30, 41]) > 0.1
    assert np.mean(scores[30:, 41] - scores[30:, 40]) > 0.1


@pytest.mark.parametrize("rank", [1, pytest.param(512, marks=pytest.mark.slow)])
def test_extreme_ranks_outperform_random_ranking(rank):
    item_count = 600
    train, test = fastcf.synthetic(300, item_count, 9000).split(per_user=True)
    recall = fastcf.evaluate(TagALS(rank).fit(train), test, "recall")["recall@10"]
    random_recall = 10 / item_count
    assert recall > 3 * random_recall
