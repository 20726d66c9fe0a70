"""Names and JSON in results."""

import json

import pytest

import fastcf
from fastcf import Dataset
from tests.helpers.serving import NAMED_DATA

pytestmark = pytest.mark.kernels


def test_results_have_names_and_convert_to_json():
    batch = Dataset(item_tags=([5], [1]), item_names={5: "Up"})
    model = fastcf.ItemKNN().fit(NAMED_DATA).fold_in(batch)
    result = model.recommend(99)
    assert result.item_name.tolist() == ["Amélie", "8", "9", "Up"]
    assert "Amélie" in repr(result)
    assert json.loads(result.to_json()) == result.to_pandas().to_dict("records")
    assert model.similar_items(9, 1).to_polars()["item_name"].to_list() == ["Amélie"]
    assert json.loads(model.explain(1, 9).to_json())[0]["name"] == "Amélie"
    metrics = fastcf.evaluate(result, Dataset(interactions=([99], [9])), "mrr")
    assert json.loads(metrics.to_json())[0]["value"] == pytest.approx(1 / 3)


def test_results_omit_the_name_column_without_names():
    model = fastcf.Popular().fit(Dataset(interactions=([1, 2], [7, 9])))
    assert list(model.recommend(1).to_dict()) == ["user", "item", "score", "position"]
