"""Metric values and confidence intervals, against references and worked examples."""

import numpy as np
import pytest
import pytrec_eval
from scipy import stats

import fastcf
from fastcf import Dataset, evaluate
from fastcf.evaluation.metrics import LIST_METRICS
from tests.helpers.evaluation import EXAMPLE_LISTS, EXAMPLE_TEST, EXAMPLE_TRAIN

TREC_NAMES = {"precision": "P", "recall": "recall", "ndcg": "ndcg_cut", "map": "map_cut"}


def test_accuracy_metrics_match_trec_eval(item_knn_experiment):
    model, _, test = item_knn_experiment
    relevance = {}
    for user, item in zip(*test.positives().nonzero(), strict=True):
        relevance.setdefault(str(test.user_ids[user]), {})[str(test.item_ids[item])] = 1
    scores = {}
    for row in model.recommend(n=20).to_records():
        scores.setdefault(str(row["user"]), {})[str(row["item"])] = -float(row["position"])
    measures = {f"{name}.1,5,20" for name in TREC_NAMES.values()}
    user_results = pytrec_eval.RelevanceEvaluator(relevance, measures).evaluate(scores).values()

    evaluation = evaluate(model, test, list(TREC_NAMES), at=[1, 5, 20])
    assert len(evaluation) == 12
    for key, value in evaluation.items():
        metric, cutoff = key.split("@")
        expected = np.mean([result[f"{TREC_NAMES[metric]}_{cutoff}"] for result in user_results])
        assert 0 < value == pytest.approx(expected)


def test_rankscore_f1_and_coverage_match_a_worked_example():
    train = Dataset(interactions=([2] * 20, range(20)))
    test = Dataset(interactions=([1, 1], [4, 7]))
    evaluation = evaluate({1: [4, 2, 0, 1, 7]}, test, at=[1, 5], train=train)
    assert evaluation["rankscore@5"] == pytest.approx(81.48, abs=0.005)
    assert evaluation["rankscore@1"] == 100
    assert evaluation["f1@5"] == pytest.approx(2 * 0.4 / 1.4)
    assert evaluation["coverage@5"] == 0.25


def test_other_list_metrics_match_a_worked_example():
    evaluation = evaluate(EXAMPLE_LISTS, EXAMPLE_TEST, LIST_METRICS, train=EXAMPLE_TRAIN)
    expected = {
        "hit_rate@10": 2 / 3,
        "mrr@10": (1 / 2 + 0 + 1) / 3,
        "novelty@10": np.mean([2, (2 + 1) / 2, (0 + 1 + 2) / 3]),
        "popularity_bias@10": np.mean([1 / 12, 3 / 8, 7 / 12]),
        "tag_diversity@10": np.mean([0, 1, 2 / 3]),
        "coverage@10": 1,
    }
    assert {key: evaluation[key] for key in expected} == pytest.approx(expected)


def test_rmse_and_mae_match_a_worked_example():
    model = fastcf.ItemMean().fit(Dataset(([1, 2, 1], [1, 1, 2], [1, 3, 5])))
    evaluation = evaluate(model, Dataset(([3, 3], [1, 2], [3, 2])))
    assert evaluation == pytest.approx({"rmse": 5**0.5, "mae": 2})


def test_interval_is_students_t_over_users():
    test = Dataset(interactions=(range(30), [7] * 30))
    lists = dict.fromkeys(range(10), (8, 7))
    expected = stats.ttest_1samp([1 / 2] * 10 + [0] * 20, 0).confidence_interval()
    assert evaluate(lists, test, "mrr").intervals["mrr@10"] == pytest.approx(expected)


def test_interval_is_clipped_to_the_metric_range():
    assert evaluate(EXAMPLE_LISTS, EXAMPLE_TEST, "mrr").intervals["mrr@10"] == (0, 1)


def test_delta_method_intervals_match_a_jackknife():
    train, test = fastcf.synthetic(120, 60, 2500).split(0.5, per_user=True)
    model = fastcf.Biases().fit(train)
    metrics = ["rmse", "mae", "f1@10", "rankscore@10"]
    evaluation = evaluate(model, test, metrics)
    pair_users = test.pairs.tocoo().row
    replicates = [
        evaluate(model, test.select(pair_users != user), metrics) for user in np.unique(pair_users)
    ]
    for metric in metrics:
        values = [replicate[metric] for replicate in replicates]
        standard_error = np.std(values) * (len(values) - 1) ** 0.5
        margin = np.ptp(evaluation.intervals[metric]) / 2
        assert margin == pytest.approx(1.98 * standard_error, rel=0.05)
