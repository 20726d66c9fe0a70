"""Serving a user-defined scorer through its `score` method."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastcf
from fastcf import Dataset, InputError
from fastcf.serving import dense_selector
from tests.helpers import samples
from tests.helpers.custom_models import (
    ConstantScorer,
    Cooccurrence,
    DampedItemMean,
    ItemMeanScorer,
    StubModel,
)
from tests.helpers.samples import assert_same_recommendations

ITEM_COUNT = 80
DATA = fastcf.synthetic(200, ITEM_COUNT, 4000, 20, 1000)


def recommend_top_three(scorer):
    return StubModel(scorer).fit(DATA).recommend(1, 3, exclude_seen=False).item.tolist()


@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_batched_scores_match_a_fused_scorer(form, monkeypatch, always_parallel):
    options = {"n": 20, "tags": [1, 2], "exclude": {3: [5, 6]}}
    expected = Cooccurrence(form="fused").fit(DATA).recommend(**options)
    monkeypatch.setattr(dense_selector, "MAX_SCORES_PER_BATCH", 30 * ITEM_COUNT)
    assert_same_recommendations(Cooccurrence(form=form).fit(DATA).recommend(**options), expected)


@pytest.mark.slow
@pytest.mark.parametrize("model_class", samples.ALL_MODELS)
def test_built_in_scorer_works_inside_another_scorer(model_class, tmp_path):
    inner_model = samples.build_fast_model(model_class).fit(DATA)
    scorer = inner_model.scorer_
    query = fastcf.Query.of(DATA)
    scores = scorer.score(query)
    can_score = scorer.can_score(query)
    is_popular = model_class is fastcf.Popular

    result = inner_model.recommend()
    is_scored = can_score[result.user] | is_popular
    assert is_scored.any()
    assert_allclose(scores[result.user, result.item][is_scored], result.score[is_scored], rtol=1e-6)

    outer_model = StubModel(dense_selector.DenseSelector(scorer, query.sizes)).fit(DATA)
    result = outer_model.recommend()
    is_scored = (can_score & scores.any(axis=1))[result.user]
    assert is_scored.any() or is_popular
    assert_allclose(scores[result.user, result.item][is_scored], result.score[is_scored], rtol=1e-6)
    outer_model.save(tmp_path / "outer")
    assert_same_recommendations(fastcf.load(tmp_path / "outer").recommend(), result)


def test_unscored_items_and_users_get_the_popularity_fallback():
    data = Dataset(interactions=([1, 2, 2, 3, 3, 3, 3], [0, 0, 3, 0, 1, 2, 3]))
    result = StubModel(ConstantScorer([-np.inf, -np.inf, -1, -np.inf])).fit(data).recommend(1)
    assert result.item.tolist() == [2, 3, 1]
    assert result.score.tolist() == [-1, -1, -1]
    expected = fastcf.Popular().fit(data).recommend()
    for item_scores in (np.zeros(4), np.full(4, -np.inf)):
        actual = StubModel(ConstantScorer(item_scores)).fit(data).recommend()
        assert_same_recommendations(actual, expected)


def test_scores_beyond_float32_precision_keep_their_order():
    ramp = np.arange(ITEM_COUNT)
    for item_scores in (1.7e9 + ramp, 1e-60 * ramp, 2**40 + ramp):
        assert recommend_top_three(ConstantScorer(item_scores)) == [79, 78, 77]


def test_stored_zero_in_a_sparse_result_is_a_score():
    class SparseScorer(fastcf.Scorer):
        def score(self, query):
            return sparse.csr_array(([-2, -1, 0], [7, 8, 9], [0, 3]), (1, ITEM_COUNT))

    assert recommend_top_three(SparseScorer()) == [9, 8, 7]


def test_overridden_score_method_replaces_the_fused_kernel():
    class RepeatPenaltyScorer(fastcf.LinearScorer):
        def score(self, query):
            return -super().score(query) * query.weights.toarray()

    data = Dataset(interactions=([1] * 4, [7, 7, 7, 8]))
    model = StubModel(RepeatPenaltyScorer(np.eye(2))).fit(data)
    for instance in (model, copy.deepcopy(model)):
        assert instance.recommend(exclude_seen=False).score.tolist() == [-1, -3]


def test_predict_reads_folded_in_rows_through_score(monkeypatch):
    class HistoryScorer(ItemMeanScorer):
        def score(self, query):
            offsets = 0.01 * (query.users < 0) * query.ratings.sum(axis=1)
            return super().score(query) + offsets[:, None]

    class HistoryModel(DampedItemMean):
        def learn(self, data):
            return HistoryScorer(super().learn(data).item_means)

    monkeypatch.setattr(dense_selector, "MAX_SCORES_PER_BATCH", 2 * ITEM_COUNT)
    batch = Dataset(([900, 3, 901, 7], [1, 2, 3, 4], [1, 5, 3, 2]))
    model = HistoryModel().fit(DATA).fold_in(batch)
    result = model.recommend([901, 3, 5, 900, 7, 3])
    assert len(result) == 60
    assert_allclose(model.predict(result.user, result.item), result.score, rtol=1e-6)
    assert model.predict(900, 9) != model.predict(901, 9)


@pytest.mark.parametrize(
    ("scorer", "message"),
    [
        (np.ones(3), "must return a fastcf.Scorer, got ndarray"),
        (ConstantScorer(np.ones(3)), r"must return shape \(1, 80\).* got shape \(1, 3\)"),
        (ConstantScorer(np.append(np.ones(79), np.nan)), "NaN"),
        (ConstantScorer(np.full(80, np.inf)), "infinite"),
        (fastcf.LinearScorer(np.eye(3)), "invalid LinearScorer: weights must"),
    ],
)
def test_invalid_scorer_raises_input_error(scorer, message):
    with pytest.raises(InputError, match=message):
        StubModel(scorer).fit(DATA).recommend(1)
