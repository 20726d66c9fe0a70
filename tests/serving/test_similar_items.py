"""`similar_items`."""

import pandas as pd
import pytest

import fastcf
from fastcf import Dataset, InputError
from tests.helpers.samples import build_fast_model
from tests.helpers.serving import RATINGS, TAGGINGS, build_updated_model, for_every_built_in_model

pytestmark = pytest.mark.kernels


def append_item_copy(rows, item, copy_id):
    return pd.concat([rows, rows[rows.item == item].assign(item=copy_id)])


@pytest.mark.slow
@for_every_built_in_model
def test_similar_items_finds_a_copy_of_the_item(model_class):
    item = RATINGS.item.mode()[0]
    data = Dataset(append_item_copy(RATINGS, item, 999), tags=append_item_copy(TAGGINGS, item, 999))
    model = build_fast_model(model_class, rank=8, epochs=None).fit(data)
    result = model.similar_items([item, 5], n=3)
    assert 999 in result.item[:3]
    assert (result.user != result.item).all()
    assert (result.score <= 1.0001).all()
    with pytest.raises(InputError, match="item 1234 is not"):
        model.similar_items(1234)


@pytest.mark.parametrize("model_class", [fastcf.TagALS, fastcf.ItemKNN])
def test_similar_items_applies_filters(model_class):
    model = build_updated_model(model_class)
    ranking = model.similar_items(3, 100).item.tolist()
    tagged_items = set(model.recommend(-1, 100, tags=2).item)
    excluded_pairs = pd.DataFrame({"user": [3, 5], "item": ranking[:2]})
    for filters, expected in (
        ({"exclude": ranking[:2]}, ranking[2:]),
        ({"candidates": [3, *ranking[5:8], 999]}, ranking[5:8]),
        ({"candidates": {3: ranking[:4]}, "exclude": excluded_pairs}, ranking[1:4]),
        ({"tags": 2}, [item for item in ranking if item in tagged_items]),
    ):
        assert expected
        assert model.similar_items(3, 100, **filters).item.tolist() == expected
