import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fastcf
from benchmarks import evaluation_cases
from fastcf import Dataset, InputError, TagBlend
from tests.helpers.cli import run_command
from tests.helpers.samples import assert_same_recommendations

pytestmark = pytest.mark.kernels

UNKNOWN = -1


def test_blend_beats_the_baselines(model, split):
    f1 = {
        method: fastcf.evaluate(model, split[1], "tag_f1", at=3, tag_method=method)["tag_f1@3"]
        for method in ("blend", "item", "user", "folkrank")
    }
    assert f1["blend"] > 0.9
    assert f1["blend"] >= f1["folkrank"] > f1["item"] > f1["user"]


def test_suggest_tags_accepts_unknown_users_and_items(model):
    assert set(model.suggest_tags(UNKNOWN, 13, 2).tag) == {"topic 3", "partner 3"}
    assert model.suggest_tags(5, UNKNOWN, 1).tag.tolist() == ["word 5"]
    assert len(model.suggest_tags(UNKNOWN, UNKNOWN)) == 5
    assert len(model.suggest_tags([], [])) == 0
    assert len(model.suggest_tags(5, 13, 1000)) == 40


def test_suggest_tags_is_independent_of_batching_and_saving(model, tmp_path):
    pairs = pd.DataFrame({"user": [5, UNKNOWN, 5, 9], "item": [13, 13, UNKNOWN, 2]})
    frames = [model.suggest_tags(user, item).to_pandas() for user, item in pairs.to_numpy()]
    expected = pd.concat(frames, ignore_index=True)
    model.save(tmp_path / "model")
    for actual_model in (model, fastcf.load(tmp_path / "model")):
        pd.testing.assert_frame_equal(actual_model.suggest_tags(pairs).to_pandas(), expected)


def test_suggest_tags_uses_and_excludes_selected_tags(model):
    selected_tags = [["Topic 4", "unknown tag"], ["partner 6"]]
    suggestions = model.suggest_tags([UNKNOWN, UNKNOWN], UNKNOWN, 1, given=selected_tags)
    assert suggestions.tag.tolist() == ["partner 4", "topic 6"]
    for method in ("blend", "item", "folkrank"):
        assert "topic 3" in model.suggest_tags(5, 13, method=method).tag
        assert "topic 3" not in model.suggest_tags(5, 13, given="topic 3", method=method).tag
    with pytest.raises(InputError, match=r"given.*2"):
        model.suggest_tags(5, 13, given=[["a"], ["b"]])


def test_suggest_tags_filters_by_prefix(model):
    for method in ("blend", "item", "folkrank"):
        suggestions = model.suggest_tags(5, 13, 1, prefix="PART", method=method)
        assert suggestions.tag.tolist() == ["partner 3"]
    assert len(model.suggest_tags(5, 13, 100, prefix="word ")) == 20
    assert len(model.suggest_tags(5, 13, prefix="wor ")) == 0


def test_folkrank_is_the_difference_of_two_pageranks(model):
    data = model.data_
    first_item = len(data.users)
    first_tag = first_item + len(data.items)
    node_count = first_tag + len(data.tags)
    edges = np.zeros((node_count, node_count))
    taggings = data.taggings
    for nodes in zip(
        taggings.user, taggings.item + first_item, taggings.tag + first_tag, strict=True
    ):
        edges[np.ix_(nodes, nodes)] += 1 - np.eye(3)

    def compute_pagerank(preference):
        return np.linalg.solve(np.eye(node_count) - 0.7 * edges / edges.sum(0), 0.3 * preference)

    uniform = np.ones(node_count)
    is_requested = np.isin(np.arange(node_count), [5, first_item + 13])
    expected = (compute_pagerank(uniform + is_requested) - compute_pagerank(uniform))[first_tag:]
    actual = model.suggest_tags(5, 13, method="folkrank")
    assert len(actual) == 5
    assert_allclose(actual.score, expected[data.tags.encode_ids(actual.tag)], 0.05)


def test_fold_in_adds_tags(model):
    folded = model.fold_in(Dataset(tags=([900, 900, 901], [1, 700, 700], ["brand new"] * 3)))
    for user, item in ((900, UNKNOWN), (UNKNOWN, 700)):
        assert folded.suggest_tags(user, item, 1).tag.tolist() == ["brand new"]
    assert folded.suggest_tags(5, 13, prefix="bra").tag.tolist() == ["brand new"]
    assert_same_recommendations(folded.suggest_tags(5, 13), model.suggest_tags(5, 13))


def test_without_removes_tags_of_removed_users(model):
    reduced = model.without(users=[5, 25, 45, 65])
    assert set(reduced.suggest_tags(6, 13, 100).tag) == set(model.data_.tag_ids) - {"word 5"}


def test_recommend_with_tags_adds_suggestions(model):
    tagged = model.recommend([5, UNKNOWN], 3, with_tags=2)
    assert_same_recommendations(model.recommend([5, UNKNOWN], 3), tagged)
    expected = model.suggest_tags(tagged.user, tagged.item, 2).tag.reshape(6, 2).tolist()
    assert tagged.tags == expected
    assert tagged.to_polars()["tags"].to_list() == expected
    assert [row["tags"] for row in json.loads(tagged.to_json())] == expected
    assert ", ".join(expected[0]) in repr(tagged)
    assert len(model.recommend_for([1], n=2, with_tags=3).tags[1]) == 3


@pytest.mark.parametrize(
    "tables",
    [
        {"item_tags": ([1, 1, 2], ["a", "b", "a"]), "interactions": ([1], [2])},
        {"tags": ([1], [1], ["a"])},
        {"tags": ([1, 2, 2], [1, 1, 1], ["a", "a", "b"], [1_700_000_000, None, None])},
    ],
)
def test_fit_accepts_minimal_tag_data(tables):
    assert TagBlend().fit(Dataset(**tables)).suggest_tags(7, 1, 1).tag.tolist() == ["a"]


def test_with_tags_requires_a_suggester(split):
    untagged_model = TagBlend().fit(Dataset(interactions=([1, 2], [1, 2])))
    for model in (untagged_model, fastcf.Popular().fit(split[0])):
        with pytest.raises(InputError, match="TagBlend"):
            model.recommend(with_tags=1)


def test_tag_metrics_are_means_over_posts():
    model = fastcf.Popular().fit(Dataset(tags=([1, 1, 2], [7, 7, 7], ["a", "b", "a"])))
    test = Dataset(tags=([3, 3, 3, 4, 1], [7, 7, 8, 7, 7], ["b", "new", "a", "a", "a"]))
    metrics = ["tag_precision", "tag_recall", "tag_f1", "tag_mrr"]
    evaluation = fastcf.evaluate(model, test, metrics, 2, tag_method="item")
    assert list(evaluation.values()) == pytest.approx([1 / 3, 1 / 2, 2 / 5, 1 / 2, 1])
    assert evaluation.counts["pairs"] == 3
    assert evaluation.groups["cold items"]["tag_recall@2"] == 0
    with pytest.raises(InputError, match="tag"):
        fastcf.evaluate(model, Dataset(interactions=([3], [7])), metrics, tag_method="item")


def test_commands_match_the_methods(model, taggings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.npz")
    pl.DataFrame({"user": [5, 999], "item": [3, 3]}).write_csv("pairs.csv")
    output = run_command("suggest-tags", "model.npz", "pairs.csv", "--given", "topic 3", "--json")
    expected = model.suggest_tags([5, 999], 3, given="topic 3").to_pandas().drop(columns="score")
    assert pd.DataFrame(json.loads(output)).drop(columns="score").equals(expected)

    output = run_command("suggest-tags", "model.npz", "--user", 5, "--item", 3, "--prefix", "w")
    assert ",'=Three" in output
    assert "--item" in run_command("suggest-tags", "model.npz", "--user", 5, exit_code=1)
    tags = "|".join(model.recommend(5, with_tags=2).tags[0])
    assert tags in run_command("recommend", "model.npz", "--user", 5, "--with-tags", 2)

    taggings.to_csv("tags.csv", index=False)
    options = "--tags", "tags.csv", "--last", 1, "--rank", 4, "--metric", "tag_f1", "--json"
    results = json.loads(run_command("evaluate", *options))["results"]
    assert list(results) == ["TagBlend", "item", "user", "folkrank"]


@pytest.mark.slow
def test_accuracy_on_real_posts(real_data):
    train, test = evaluation_cases.load_last_post_split("movietags")
    model = TagBlend(rank=4).fit(Dataset(tags=train))
    assert fastcf.evaluate(model, Dataset(tags=test), "tag_f1")["tag_f1@5"] > 0.165
