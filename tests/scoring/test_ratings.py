"""The cold start of `RatingScorer` and its subclasses."""

import pytest

import fastcf
from fastcf import Dataset
from tests.helpers.updates import get_fitted_model

pytestmark = pytest.mark.kernels


@pytest.mark.slow
@pytest.mark.parametrize("model_class", [fastcf.BayesianTagRec, fastcf.TagRec, fastcf.TagBlend])
def test_fold_in_refits_a_cold_item_on_every_new_rating(model_class):
    model = get_fitted_model(model_class).fold_in(Dataset(([0], [999], [5])))
    assert model.predict(1, 999) > 3
    for user in range(1, 40):
        model = model.fold_in(Dataset(([user], [999], [1])))
    assert model.predict(1, 999) < 2.4


@pytest.mark.parametrize("model_class", [fastcf.BayesianTagRec, fastcf.TagRec])
def test_explain_ignores_tags_folded_into_a_rated_item(model_class):
    model = get_fitted_model(model_class)
    item = model.data_.item_ids[0]
    tags = model.data_.tag_ids
    folded = model.fold_in(Dataset(item_tags=([item] * len(tags), tags)))
    assert model.explain(1, item).tags
    assert folded.explain(1, item) == model.explain(1, item)
