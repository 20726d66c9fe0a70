"""The files of format 1, saved again as format 2, and three files of models that format 1 lacked.

Never regenerate them. lists.json has the recommendations of those three.
"""

import json
import pickle

import pytest

import fastcf
from tests.helpers.released_files import FORMAT_1_NAMES, RESAVED_DIRECTORY, assert_format_1_answers


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMAT_1_NAMES)
def test_file_and_its_pickle_keep_their_answers(name):
    model = fastcf.load(RESAVED_DIRECTORY / f"{name}.npz")
    assert_format_1_answers(model, name)
    assert_format_1_answers(pickle.loads(pickle.dumps(model)), name)


@pytest.mark.parametrize("name", ["tagals", "tagblend", "tagblend-updated"])
def test_file_keeps_its_recommendations(name):
    model = fastcf.load(RESAVED_DIRECTORY / f"{name}.npz")
    expected_results = json.loads((RESAVED_DIRECTORY / "lists.json").read_text("utf-8"))[name]
    results = model.recommend(3, 5), model.recommend_for([4, 2], n=5)
    for actual, expected in zip(results, expected_results, strict=True):
        assert actual.item.tolist() == expected["item"]
        assert actual.score.tolist() == pytest.approx(expected["score"], abs=1e-3)


def test_file_keeps_its_tags_delta_and_removals():
    model = fastcf.load(RESAVED_DIRECTORY / "tagblend-updated.npz")
    assert model.suggest_tags(3, 4).tag.tolist() == [8, 5, 7, 6, 3]
    assert 29 in model.data_.item_ids
    assert 1 not in model.data_.user_ids
    assert set(model.recommend(n=100).item) & {2, 29} == {29}
