"""The `tags` filter."""

import pandas as pd
import pytest

import fastcf
from fastcf import Dataset
from tests.helpers.serving import find_tagged_items, for_every_built_in_model

pytestmark = pytest.mark.kernels


@pytest.mark.slow
@for_every_built_in_model
def test_tag_filter_restricts_lists(converged_model):
    tagged_items = find_tagged_items(5)
    ranking = [item for item in converged_model.recommend(2, n=1000).item if item in tagged_items]
    assert len(ranking) >= 3
    assert converged_model.recommend(2, n=3, tags=5).item.tolist() == ranking[:3]
    untagged_items = set(range(150)) - tagged_items
    candidates = pd.DataFrame({"user": 2, "item": [ranking[1], *untagged_items]})
    result = converged_model.recommend(2, tags=[5], candidates=candidates)
    assert result.item.tolist() == ranking[1:2]
    assert len(converged_model.recommend(2, tags=[9999])) == 0


def test_tag_filter_ignores_an_items_minor_tags():
    rows = [(user, "madonna", "pop") for user in range(30)]
    rows += [(0, "madonna", "jazz"), (1, "monk", "jazz")]
    data = Dataset(tags=tuple(zip(*rows, strict=True)), item_tags=(["madonna"], ["singer"]))
    model = fastcf.Popular().fit(data)
    assert model.recommend(99, tags="jazz").item.tolist() == ["monk"]
    assert model.recommend_for(tags="jazz").item.tolist() == ["monk"]
    assert model.recommend(99, tags="singer").item.tolist() == ["madonna"]
    updated = model.fold_in(Dataset(tags=([1, 2], ["madonna"] * 2, ["jazz"] * 2)))
    assert updated.recommend(99, tags="jazz").item.tolist() == ["madonna", "monk"]
