"""Every model stays accurate on ratings with outliers, long tails and unusual scales."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastcf
from benchmarks import datasets
from benchmarks.measurement import compute_rmse
from fastcf import Dataset
from tests.helpers import samples
from tests.helpers.rating_distributions import (
    ITEMS,
    PAIR_COUNT,
    STARS,
    TAIL_SAMPLERS,
    USERS,
    draw_bounded_ratings,
    draw_long_tailed_ratings,
)

IS_TEST_PAIR = np.arange(PAIR_COUNT) % 5 == 0
# TagBlend is excluded, because the predicted amount is one of its features.
IMPLICIT_MODELS = [
    model_class
    for model_class in samples.ALL_MODELS
    if model_class not in samples.RATING_MODELS and model_class is not fastcf.TagBlend
]
# On any data, the first two shrink or lack the user bias, and the means have no shrinkage.
HIGH_ERROR_MODELS = fastcf.FunkSVD, fastcf.TagiCoFi, fastcf.UserMean, fastcf.ItemMean


def compute_test_rmse(model_class, train_ratings, true_ratings):
    """Fit on four fifths of `train_ratings`, and measure against the rest of `true_ratings`."""
    model = samples.build_fast_model(model_class, epochs=None, sweeps=20, max_iterations=100)
    model.fit(Dataset((USERS[~IS_TEST_PAIR], ITEMS[~IS_TEST_PAIR], train_ratings[~IS_TEST_PAIR])))
    predictions = model.predict(USERS[IS_TEST_PAIR], ITEMS[IS_TEST_PAIR])
    return compute_rmse(predictions, true_ratings[IS_TEST_PAIR])


@pytest.mark.slow
@pytest.mark.parametrize("model_class", samples.RATING_MODELS)
@settings(max_examples=25)
@given(draw_bounded_ratings())
def test_rating_model_is_robust_to_outliers_and_scales(model_class, rating_columns):
    ratings, corrupted_ratings = rating_columns
    rmse = compute_test_rmse(model_class, corrupted_ratings, ratings)
    max_ratio = 1.05 if model_class is fastcf.PMF else 1.03  # 20 outliers cost PMF up to 4.3%
    assert rmse < max_ratio * compute_test_rmse(model_class, ratings, ratings)
    assert rmse < 1.2 * compute_test_rmse(fastcf.Biases, ratings, ratings)


@pytest.mark.slow
@pytest.mark.parametrize("model_class", samples.RATING_MODELS)
@settings(max_examples=25)
@given(draw_long_tailed_ratings())
def test_rating_model_is_robust_to_long_tails(model_class, amounts):
    baseline_rmse = compute_test_rmse(fastcf.Biases, amounts, amounts)
    if model_class in (fastcf.ItemMean, fastcf.UserMean):  # each ignores either users or items
        test_amounts = amounts[IS_TEST_PAIR]
        mean_rmse = compute_rmse(np.full(len(test_amounts), amounts.mean()), test_amounts)
        baseline_rmse = max(baseline_rmse, mean_rmse)
    max_ratio = 1.5 if model_class in HIGH_ERROR_MODELS else 1.15
    assert compute_test_rmse(model_class, amounts, amounts) < max_ratio * baseline_rmse


@pytest.mark.slow
@pytest.mark.parametrize("model_class", samples.RATING_MODELS)
@settings(max_examples=10)
@given(st.floats(0.005, 0.3), st.sampled_from([(0, 1), (5, 1), (1, 1000)]))
def test_rating_model_is_robust_to_a_rare_value(model_class, rare_fraction, values):
    common_value, rare_value = values
    preferences = STARS + np.random.default_rng(0).normal(0, 1, PAIR_COUNT)
    is_common = preferences < np.quantile(preferences, 1 - rare_fraction)
    ratings = np.where(is_common, common_value, rare_value)
    baseline_rmse = compute_test_rmse(fastcf.Biases, ratings, ratings)
    assert compute_test_rmse(model_class, ratings, ratings) < 1.1 * baseline_rmse


@pytest.mark.slow
@pytest.mark.parametrize("model_class", IMPLICIT_MODELS)
@settings(max_examples=6)
@given(draw_long_tailed_ratings())
def test_top_n_model_treats_long_tailed_amounts_as_interactions(model_class, amounts):
    tags = USERS[::9], ITEMS[::9], ITEMS[::9] % 5
    amount_data = Dataset(ratings=(USERS, ITEMS, amounts), tags=tags)
    interaction_data = Dataset(interactions=(USERS, ITEMS), tags=tags)
    actual = samples.build_fast_model(model_class).fit(amount_data).recommend()
    expected = samples.build_fast_model(model_class).fit(interaction_data).recommend()
    samples.assert_same_recommendations(actual, expected)


@pytest.mark.slow
@pytest.mark.parametrize("model_class", samples.RATING_MODELS)
def test_rating_model_predicts_long_tailed_amounts_in_their_unit(model_class, tmp_path):
    amounts = TAIL_SAMPLERS["by user"](np.random.default_rng(0))
    model = samples.build_fast_model(model_class, epochs=None).fit(Dataset((USERS, ITEMS, amounts)))
    model.save(tmp_path / "model")
    model = fastcf.load(tmp_path / "model")
    predictions = model.predict(USERS, ITEMS)
    assert predictions.mean() == pytest.approx(amounts.mean(), rel=0.05)

    recommendations = model.recommend()
    assert len(recommendations)
    expected_scores = model.predict(recommendations.user, recommendations.item)
    np.testing.assert_allclose(recommendations.score, expected_scores, rtol=1e-5)

    copied_users = USERS + 1000
    updated_model = model.fold_in(Dataset((copied_users, ITEMS, amounts)))
    assert np.corrcoef(updated_model.predict(copied_users, ITEMS), predictions)[0, 1] > 0.85
    if model_class is fastcf.BayesianTagRec:
        is_covered = np.abs(predictions - amounts) < 1.645 * model.predict_std(USERS, ITEMS)
        assert 0.85 < is_covered.mean() < 0.99


@pytest.mark.slow
@pytest.mark.parametrize("model_class", samples.RATING_MODELS)
def test_rating_model_is_robust_to_one_outlier_in_movielens(real_data, model_class):
    train, test, _ = datasets.load_movielens_small(0.8)
    users, items, ratings = train
    test_users, test_items, test_ratings = test

    def measure_rmse(first_rating):
        data = Dataset((users, items, np.append(first_rating, ratings[1:])))
        assert data.threshold == 2.75
        model = samples.build_fast_model(model_class, rank=20, epochs=20).fit(data)
        return compute_rmse(model.predict(test_users, test_items), test_ratings)

    expected = measure_rmse(ratings[0])
    for outlier in (10, 99, -99):
        assert measure_rmse(outlier) == pytest.approx(expected, abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("model_class", [fastcf.TagRec, fastcf.BayesianTagRec, fastcf.PMF])
def test_rating_model_beats_biases_on_lastfm_play_counts(real_data, model_class):
    frame = pd.read_csv(real_data / "hetrec-lastfm/user_artists.dat", sep="\t")
    data = Dataset(tuple(frame[name].to_numpy() for name in frame.columns))
    assert data.positives().nnz == 92_834
    train, test = data.split()
    baseline_rmse = fastcf.evaluate(fastcf.Biases().fit(train), test)["rmse"]
    assert fastcf.evaluate(model_class().fit(train), test)["rmse"] <= baseline_rmse
