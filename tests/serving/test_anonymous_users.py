"""`recommend_for`."""

import numpy as np
import pytest

import fastcf
from fastcf import Dataset
from tests.helpers.custom_models import StubModel
from tests.helpers.samples import assert_same_recommendations
from tests.helpers.serving import RATINGS, find_tagged_items, for_every_built_in_model

pytestmark = pytest.mark.kernels


@pytest.mark.slow
@for_every_built_in_model
def test_recommend_for_matches_a_folded_in_user(converged_model):
    history = RATINGS[RATINGS.user == 3]
    expected = converged_model.fold_in(Dataset(history.assign(user=1000))).recommend(1000, n=1000)
    actual = converged_model.recommend_for([*history.item, 9999], ratings=[*history.rating, 5])
    # The folded-in user adds to the counts, which slightly changes popularity and Fusion's votes.
    if isinstance(converged_model, fastcf.Popular | fastcf.Fusion):
        scores_by_item = dict(zip(expected.item, expected.score, strict=True))
        expected_scores = [scores_by_item[item] for item in actual.item]
        np.testing.assert_allclose(actual.score, expected_scores, rtol=0.02)
        np.testing.assert_allclose(actual.score, expected.score[:10], rtol=0.02)
    else:
        assert actual.item.tolist() == expected.item[:10].tolist()
        np.testing.assert_allclose(actual.score, expected.score[:10], rtol=1e-4)
    ratings_by_item = dict(zip(history.item, history.rating, strict=True))
    assert_same_recommendations(converged_model.recommend_for(ratings_by_item), actual)


@for_every_built_in_model
def test_recommend_for_without_history_matches_an_unknown_user(converged_model):
    items = converged_model.recommend_for().item.tolist()
    assert len(items) == 10
    assert items == converged_model.recommend(-1).item.tolist()


@pytest.mark.slow
@for_every_built_in_model
def test_recommend_for_with_only_tags_returns_tagged_items(converged_model):
    assert len(converged_model.recommend_for(tags=[5], n=3)) == 3
    items = set(converged_model.recommend_for(tags=[5, 9999]).item)
    assert items
    assert items <= find_tagged_items(5)


def test_recommend_for_dates_items_in_order_after_all_events():
    class NextItemScorer(fastcf.Scorer):
        def score(self, query):
            events = query.events
            assert (events.time > 40e9).all()
            assert (events.weight == 1).all()
            latest_item = events.item[events.time.argmax()]
            return np.eye(4)[[latest_item + 1]]

    log = {"user": [1] * 4, "item": range(4), "time": [10, 20, 30, 40], "n": [2] * 4}
    model = StubModel(NextItemScorer()).fit(Dataset(interactions=log, columns={"weight": "n"}))
    assert model.recommend_for([0, 2], n=1).item.tolist() == [3]
    assert model.recommend_for([2, 0], n=1).item.tolist() == [1]
