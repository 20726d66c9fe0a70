"""The layouts of another system's lists."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fastcf import Dataset, InputError, evaluate, write_table
from fastcf.evaluation.metrics import LIST_METRICS
from tests.helpers.evaluation import EXAMPLE_LISTS, EXAMPLE_TEST, EXAMPLE_TRAIN

TEST = Dataset(interactions=([1], [3]))


@pytest.fixture(params=["csv", "parquet", "pandas", "polars", "mapping"])
def convert_csv(request, tmp_path):
    """Return a function that converts CSV text to one of the supported argument types."""

    def convert_text(text):
        frame = pl.read_csv(text.encode())
        frame.write_csv(tmp_path / "lists.csv")
        frame.write_parquet(tmp_path / "lists.parquet")
        tables = {
            "pandas": pd.read_csv(io.StringIO(text)),
            "polars": frame,
            "mapping": frame.to_dict(as_series=False),
        }
        return tables.get(request.param, tmp_path / f"lists.{request.param}")

    return convert_text


def test_evaluate_orders_by_the_estimate_and_not_the_true_rating(convert_csv):
    lists = convert_csv("uid,iid,rating,est\n1,9,1,4.0\n1,3,5,2.0\n")
    assert evaluate(lists, TEST, "mrr") == {"mrr@10": 0.5}


@pytest.mark.parametrize("names", ["rating,output", "relevance,output", "score,prediction"])
def test_evaluate_asks_which_number_orders_the_lists(convert_csv, names):
    lists = convert_csv(f"user,item,{names}\n1,9,1,4.0\n1,3,5,2.0\n")
    name = names.partition(",")[2]
    with pytest.raises(InputError, match=f"or '{name}' order the lists"):
        evaluate(lists, TEST, "mrr")
    assert evaluate(lists, TEST, "mrr", columns={"score": name}) == {"mrr@10": 0.5}


def test_evaluate_asks_about_scores_that_first_occur_late():
    lists = pd.DataFrame({"user": 1, "item": range(151), "output": [None] * 150 + [0.5]})
    with pytest.raises(InputError, match="does 'output' order the lists"):
        evaluate(lists, TEST, "mrr")


def test_evaluate_reads_a_submission_of_spaced_ids(convert_csv):
    lists = convert_csv("customer_id,prediction\n1,3 4\n2,5 3\n")
    test = Dataset(interactions=([1, 2], [3, 3]))
    assert evaluate(lists, test, "mrr") == {"mrr@10": 0.75}


def test_evaluate_matches_the_model_for_every_list_format(item_knn_experiment, tmp_path):
    model, train, test = item_knn_experiment
    expected = evaluate(model, test, LIST_METRICS, at=[3, 10])
    recommendations = model.recommend(n=12)
    frame = recommendations.to_pandas()
    shuffled = frame.sample(frac=1, random_state=0)
    items_by_user = frame.groupby("user").item.apply(list)
    arguments = [
        recommendations,
        recommendations.to_polars().lazy(),
        recommendations.to_polars().to_arrow(),
        shuffled,
        frame[["user", "item"]],
        shuffled.assign(rank=shuffled.position - 1).drop(columns=["position", "score"]),
        shuffled.assign(score=1 - 1e-12 * shuffled.position).drop(columns="position"),
        items_by_user.to_dict(),
        items_by_user.reset_index(),
    ]
    for file_name in ("lists.csv", "lists.json", "lists.parquet"):
        write_table([shuffled], tmp_path / file_name)
        arguments.append(tmp_path / file_name)
    for lists in arguments:
        assert evaluate(lists, test, LIST_METRICS, at=[3, 10], train=train).rows == expected.rows

    renamed = shuffled.set_axis([*"abcd"], axis=1)
    columns = {"user": "a", "item": 2, "position": "d"}
    assert evaluate(renamed, test, "ndcg", columns=columns) == {"ndcg@10": expected["ndcg@10"]}


def test_evaluate_reads_a_dict_of_conventionally_named_columns():
    test = Dataset(interactions=([1, 2], [7, 9]))
    lists = {"user_id": [1, 2], "item_id": [7, 7], "rank": [1, 1]}
    assert evaluate(lists, test, "hit_rate@1") == {"hit_rate@1": 0.5}


def test_evaluate_keeps_gaps_in_the_positions():
    lists = {"user": [1, 1, 1, 9], "item": [*"dbca"], "position": [3, 1, 3, 50]}
    assert evaluate(lists, EXAMPLE_TEST, "mrr") == pytest.approx({"mrr@10": 1 / 4 / 3})


def test_evaluate_counts_a_missing_list_as_zero_and_a_repeat_once():
    lists = {1: ["c", "c", "x"]}
    evaluation = evaluate(lists, EXAMPLE_TEST, ["precision@3", "mrr@3"], train=EXAMPLE_TRAIN)
    assert evaluation == pytest.approx({"precision@3": 2 / 9, "mrr@3": 1 / 3})
    assert evaluation.counts["users with no list"] == 2


@pytest.mark.parametrize(
    ("lists", "arguments", "message"),
    [
        ({7: ["a"]}, {}, "none of the test users"),
        ({1: ["A"]}, {}, "none of the data's items"),
        ({"1": ["a"]}, {}, "known user ids are integers"),
        (EXAMPLE_LISTS, {"metrics": "novelty"}, "train="),
        (EXAMPLE_LISTS, {"metrics": "rmse"}, "no ratings"),
        (pd.DataFrame({"user": [1], "item": ["a"], "score": [np.nan]}), {}, "not a finite number"),
        (([1], ["a"], [3]), {}, "expected the columns"),
        (pd.DataFrame({"user": [1], "item": ["a"], "out": [0.5]}), {}, "does 'out' order"),
        (EXAMPLE_LISTS, {"exclude_seen": 1}, "exclude_seen must be"),
        (EXAMPLE_LISTS, {"metrics": 5}, "no metric '5'"),
        (5, {}, "a fitted model, or lists"),
    ],
)
def test_evaluate_rejects_invalid_lists(lists, arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(lists, EXAMPLE_TEST, **arguments)
