"""The `diversity` argument of `recommend`, and its reranking kernel."""

import numpy as np
import pytest
from scipy import sparse

import fastcf
from fastcf import Dataset, InputError
from fastcf.kernels.ranking.diversity import rerank_for_diversity
from fastcf.kernels.runtime.layout import get_csr_arrays
from tests.helpers.samples import assert_same_recommendations

pytestmark = pytest.mark.kernels


def rerank_greedily(items, scores, unit_tags, n, diversity):
    """Rerank one list by maximal marginal relevance, as a reference."""
    is_filled = items >= 0
    relevances = scores[is_filled] / np.ptp(scores[is_filled])
    remaining = dict(zip(items[is_filled], relevances, strict=True))
    selected = []
    while remaining and len(selected) < n:
        gains = {}
        for item, relevance in remaining.items():
            mean_cosine = (unit_tags[selected] @ unit_tags[item]).sum() / max(1, len(selected))
            gains[item] = (1 - diversity) * relevance - diversity * mean_cosine
        best_item = max(gains, key=gains.get)
        selected.append(best_item)
        del remaining[best_item]
    return selected


def test_rerank_for_diversity_matches_a_greedy_loop(always_parallel):
    rng = np.random.default_rng(0)
    tags = rng.random((30, 6)) * (rng.random((30, 6)) < 0.5)
    tags += np.eye(6)[rng.integers(6, size=30)]
    tags /= np.linalg.norm(tags, axis=1, keepdims=True)
    items = np.array([rng.permutation(30)[:12] for _ in range(200)], np.int32)
    scores = -np.sort(rng.random(items.shape, np.float32))
    items[0, 3:] = -1
    scores[0, 3:] = -np.inf
    tag_matrix = get_csr_arrays(sparse.csr_array(tags))
    reranked, _ = rerank_for_diversity(items, scores, tag_matrix, 6, 5, 0.4)
    for row, actual in enumerate(reranked):
        expected = rerank_greedily(items[row], scores[row], tags, n=5, diversity=0.4)
        assert actual[actual >= 0].tolist() == expected


def test_diversity_raises_tag_diversity_and_keeps_filters():
    train, test = fastcf.synthetic(400, 300, 12_000, 30, 5000).split(per_user=True)
    model = fastcf.TagALS().fit(train)
    baseline = model.recommend(exclude=range(20))
    diversified = model.recommend(exclude=range(20), diversity=0.6)

    def measure_diversity(result):
        return fastcf.evaluate(result, test, "tag_diversity", train=train)["tag_diversity@10"]

    assert measure_diversity(diversified) > measure_diversity(baseline) + 0.02
    assert len(diversified) == len(baseline)
    assert diversified.item.min() >= 20
    pair_scores = model.score_pairs(diversified.user, diversified.item)
    np.testing.assert_allclose(diversified.score, pair_scores, rtol=1e-5)
    assert_same_recommendations(model.recommend(exclude=range(20), diversity=1e-9), baseline)


def test_diversity_rejects_invalid_values_and_models_without_tags():
    model = fastcf.Popular().fit(Dataset(interactions=([1], [1])))
    with pytest.raises(InputError, match="diversity must be a number from 0 to 1"):
        model.recommend(diversity=2)
    with pytest.raises(InputError, match="needs tags"):
        model.recommend(diversity=0.5)
