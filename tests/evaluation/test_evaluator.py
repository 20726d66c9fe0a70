"""Which metrics and which test pairs `evaluate` uses for a model."""

import numpy as np
import pytest

import fastcf
from fastcf import Dataset, InputError, evaluate
from tests.helpers import samples


@pytest.mark.parametrize(
    ("test", "metric", "expected"),
    [
        pytest.param(Dataset(([1], [2], [5])), "precision@10", 0.1, id="short list"),
        pytest.param(Dataset(([1, 1], [2, 99], [1, 5])), "precision@10", 0, id="low rating"),
        pytest.param(Dataset(interactions=([9, 9], [2, 99])), "recall@3", 0.5, id="unknown ids"),
    ],
)
def test_evaluate_counts_hits(test, metric, expected):
    model = fastcf.Popular().fit(Dataset(([1, 2, 2], [1, 2, 3], [5, 5, 1])))
    assert evaluate(model, test, metric) == {metric: expected}


def test_default_metrics_depend_on_the_model(rating_data):
    train, test = rating_data.split()
    rating_model = fastcf.Biases().fit(train)
    assert list(evaluate(rating_model, test)) == ["rmse", "mae"]
    assert {"rmse", "ndcg@3"} < set(evaluate(rating_model, test, at=3))
    assert "precision@10" in evaluate(fastcf.Popular().fit(train), test)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metrics": "rmse"}, "no ratings"),
        ({"metrics": "auc"}, "no metric"),
        ({"at": 0}, "at must"),
    ],
)
def test_evaluate_rejects_invalid_metrics(item_knn_experiment, arguments, message):
    model, _, test = item_knn_experiment
    with pytest.raises(InputError, match=message):
        evaluate(model, test, **arguments)


def test_evaluate_rejects_empty_test_data():
    data = Dataset(interactions=(np.arange(30).repeat(2), np.arange(60) % 7))
    train, empty_test = data.split(per_user=True)
    with pytest.raises(InputError, match=r"no \(user, item\) pairs.*lower train"):
        evaluate(fastcf.Popular().fit(train), empty_test)


@pytest.mark.parametrize("model_class", [fastcf.Biases, fastcf.Popular])
def test_evaluate_rejects_test_data_without_usable_pairs(model_class):
    data = samples.generate_dataset()
    model = model_class().fit(data)
    unknown_ids = Dataset(([100, 101], [100, 101], [5, 1]))
    for test, metric, message in (
        (unknown_ids, None, "no user and no item"),
        (unknown_ids, "recall", "no user and no item"),
        (Dataset(([100], [1], [2])), "recall", "no positive pair.*threshold 3"),
        (data, "recall", "trained on every test pair"),
    ):
        with pytest.raises(InputError, match=message):
            evaluate(model, test, metric)


@pytest.mark.parametrize("model_class", [fastcf.TagRec, fastcf.ItemKNN])
def test_evaluate_excludes_and_counts_training_pairs(model_class):
    data = fastcf.synthetic(300, 200, 6000)
    train, test = data.split(0.7)
    model = model_class().fit(train)
    expected = evaluate(model, test, at=10)
    assert "pairs_left_out" not in expected
    assert evaluate(model, data, at=10) == expected | {"pairs_left_out": train.n_pairs}


def test_rmse_covers_all_ratings_of_the_training_data_or_an_all_tags_split():
    train, test = fastcf.synthetic(300, 200, 6000).split(0.7, tags="all")
    model = fastcf.TagRec().fit(train)
    for data in (train, test):
        ratings = data.ratings.tocoo()
        predictions = model.predict(data.user_ids[ratings.row], data.item_ids[ratings.col])
        errors = np.subtract(predictions, ratings.data, dtype=np.float64)
        assert evaluate(model, data, "rmse") == pytest.approx({"rmse": np.mean(errors**2) ** 0.5})


def test_default_threshold_ignores_the_test_ratings():
    model = fastcf.Popular().fit(Dataset(interactions=([1, 2, 2, 3], [1, 1, 2, 3])))

    def compute_recall(other_rating, scale=None):
        test = Dataset(([1, 3], [2, 2], [3, other_rating]), scale=scale)
        return evaluate(model, test, "recall@1")["recall@1"]

    # User 1's test item is listed first, and user 3's is not.
    assert compute_recall(1) == compute_recall(5) == 0.5
    assert compute_recall(5, scale=(1, 5)) == 0  # a declared scale does set the threshold
