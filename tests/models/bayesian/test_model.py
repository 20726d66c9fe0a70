"""The accuracy and the prediction intervals of `BayesianTagRec`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastcf
from benchmarks import datasets
from benchmarks.measurement import compute_rmse
from fastcf import BayesianTagRec, Dataset, InputError
from fastcf.models.tagrec import constants as tagrec_constants
from tests.helpers.metrics import fit_and_compute_rmse

pytestmark = pytest.mark.kernels


@pytest.mark.slow
def test_predict_uses_tags_of_unrated_items():
    data = fastcf.synthetic(800, 400, 40_000, 48, 15_000)
    is_cold_item = data.pairs.indices % 5 == 0
    train = data.select(~is_cold_item).replace(
        anonymous_tag_counts=data.item_tag_counts, taggings=data.taggings.create_empty()
    )
    test = data.select(is_cold_item)
    baseline_rmse = fit_and_compute_rmse(fastcf.Biases(), train, test)
    assert fit_and_compute_rmse(BayesianTagRec(sweeps=60), train, test) < baseline_rmse - 0.04


@pytest.mark.slow
def test_fit_recovers_from_diverged_warm_start(monkeypatch):
    monkeypatch.setattr(tagrec_constants, "LEARNING_RATE", 1e4)
    monkeypatch.setattr(tagrec_constants, "BIAS_LEARNING_RATE_FACTOR", 1e4)
    train, test = fastcf.synthetic(300, 200, 6000).split()
    with pytest.raises(InputError, match="TagRec diverged"):
        fastcf.TagRec().fit(train)
    baseline_rmse = fit_and_compute_rmse(fastcf.Biases(), train, test)
    assert fit_and_compute_rmse(BayesianTagRec(), train, test) < baseline_rmse


@pytest.mark.slow
def test_fold_in_of_item_is_invariant_to_rating_unit():
    ratings = fastcf.synthetic(300, 200, 9000).ratings.tocoo()

    def predict_cold_item(unit):
        train = Dataset((ratings.row, ratings.col, unit * ratings.data))
        cold_item_ratings = Dataset((range(10), [999] * 10, [unit * 5] * 10))
        model = BayesianTagRec(sweeps=20).fit(train).fold_in(cold_item_ratings)
        return model.predict(range(20, 30), 999) / unit

    assert_allclose(predict_cold_item(32), predict_cold_item(1), atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(("train_fraction", "max_rmse"), [(0.8, 0.820), (0.3, 0.875), (0.1, 0.912)])
def test_rmse_and_interval_coverage_on_real_data(real_data, train_fraction, max_rmse):
    train, (users, items, ratings), item_tags = datasets.load_movielens_small(train_fraction)
    model = BayesianTagRec().fit(Dataset(train, item_tags=item_tags))
    predictions = model.predict(users, items)
    stds = model.predict_std(users, items)
    assert compute_rmse(predictions, ratings) <= max_rmse
    assert 0.88 <= np.mean(np.abs(predictions - ratings) <= 1.645 * stds) <= 0.92
    assert model.predict_std(-1, -1) > np.median(stds)
