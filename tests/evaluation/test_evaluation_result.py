"""The warm and cold groups of an `Evaluation`, and its conversions."""

import json
import pickle

import numpy as np
import pytest

import fastcf
from fastcf import evaluate
from tests.helpers.evaluation import EXAMPLE_LISTS, EXAMPLE_TEST, EXAMPLE_TRAIN


def test_groups_match_a_worked_example():
    evaluation = evaluate(EXAMPLE_LISTS, EXAMPLE_TEST, train=EXAMPLE_TRAIN)
    actual = {name: (group["recall@10"], group.counts) for name, group in evaluation.groups.items()}
    assert actual == {
        "warm users": (0.5, {"users": 2, "items": 3, "pairs": 3}),
        "cold users": (1, {"users": 1, "items": 1, "pairs": 1}),
        "warm items": (1, {"users": 2, "items": 2, "pairs": 2}),
        "cold items": (0.5, {"users": 2, "items": 2, "pairs": 2}),
    }


def test_group_matches_an_evaluation_of_only_its_pairs():
    train, test = fastcf.synthetic(2000, 1500, 4000).split(0.6)
    model = fastcf.Biases().fit(train)
    metrics = ["rmse", "mae", "ndcg@50", "map@50", "rankscore@50"]
    groups = evaluate(model, test, metrics).groups
    pairs = test.pairs.tocoo()
    has_warm_user = np.diff(train.pairs.indptr)[pairs.row] > 0
    has_warm_item = np.isin(pairs.col, train.pairs.indices)
    for name, pair_mask in (
        ("warm users", has_warm_user),
        ("cold users", ~has_warm_user),
        ("warm items", has_warm_item),
        ("cold items", ~has_warm_item),
    ):
        subset = test.select(pair_mask)
        assert groups[name] == pytest.approx(evaluate(model, subset, metrics))
        assert groups[name].counts["ratings"] == subset.n_pairs
        assert groups[name].counts["pairs"] == subset.positives().nnz


@pytest.mark.slow
def test_repr_reports_the_cold_users_of_a_global_time_split(real_data):
    data = fastcf.read(real_data / "ml-latest-small")
    train, test = data.split(by="time")
    evaluation = evaluate(fastcf.Biases().fit(train), test)
    assert evaluation.counts["users"] == 116
    assert evaluation.groups["cold users"].counts["users"] == 88
    assert "cold users" in repr(evaluation)
    assert "test users are cold" in repr(fastcf.compare([fastcf.Popular()], data, by="time"))


def test_evaluation_converts_to_json_pickle_and_frames(item_knn_experiment):
    model, _, test = item_knn_experiment
    evaluation = evaluate(model, test)
    assert json.loads(json.dumps(evaluation)) == evaluation
    assert pickle.loads(pickle.dumps(evaluation)).rows == evaluation.rows
    assert len(evaluation.to_pandas()) == len(evaluation.to_polars()) == len(evaluation.rows)
    assert len(evaluation.rows) > len(evaluation)
