"""`score_pairs`."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastcf
from fastcf.serving.pairs import MISSING_SCORE
from tests.helpers.serving import build_updated_model
from tests.helpers.updates import for_every_model

pytestmark = [pytest.mark.kernels, for_every_model]


def compute_comparable_mask(model, pairs):
    """Return which list rows have the scorer's own score, and not that of the fallback."""
    if not model.is_ranking_model:  # a prediction needs no history, but a list does
        return pairs.user.isin(model.data_.user_ids) & (pairs.item < 50)
    if isinstance(model, fastcf.TagBlend):
        return pd.Series(True, pairs.index)
    return pairs.groupby("user").score.transform(lambda scores: scores > min(0, scores.min()))


@pytest.mark.slow
def test_score_pairs_keeps_order_and_matches_lists(model_class):
    model = build_updated_model(model_class)
    rows = model.recommend([*model.data_.user_ids, -1], 100, exclude_seen=False).to_pandas()
    pairs = pd.concat([rows[rows.user == 1], rows.sample(200, replace=True, random_state=0)])
    scores = model.score_pairs(pairs[["user", "item"]])
    is_comparable = compute_comparable_mask(model, pairs)
    assert is_comparable.sum() > 20
    assert_allclose(scores[is_comparable], pairs.score[is_comparable], rtol=1e-4, atol=1e-6)


@pytest.mark.slow
def test_score_pairs_accepts_unknown_items_and_no_pairs(model_class):
    model = build_updated_model(model_class)
    expected = MISSING_SCORE if model.is_ranking_model else model.predict(1, -1)[0]
    scores = model.score_pairs(1, [-1, 3, -1])
    assert scores[0] == scores[2] == expected
    assert model.score_pairs([], []).shape == (0,)
