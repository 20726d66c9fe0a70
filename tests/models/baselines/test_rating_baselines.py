"""The rating baselines, against dense transcriptions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastcf
from tests.helpers import naive, samples

RATINGS, USER_TAG_COUNTS, _ = samples.build_dense_matrices(samples.generate_tables())


@pytest.mark.parametrize(("model_class", "axis"), [(fastcf.UserMean, 1), (fastcf.ItemMean, 0)])
def test_mean_models_match_equations_17_and_18(model_class, axis):
    model = model_class().fit(samples.generate_dataset())
    expected = np.broadcast_to(np.nanmean(RATINGS, axis, keepdims=True), RATINGS.shape)
    assert_allclose(samples.predict_all_pairs(model), expected, rtol=1e-6)


def test_biases_converge_to_exact_minimizer():
    model = fastcf.Biases(damping=3, iterations=40).fit(samples.generate_dataset())
    assert_allclose(samples.predict_all_pairs(model), naive.predict_biases(RATINGS, 3), atol=1e-4)


def test_funk_svd_matches_dense_transcription():
    model = fastcf.FunkSVD(rank=2, epochs=20, step=0.01).fit(samples.generate_dataset())
    expected = naive.predict_funk_svd(RATINGS, rank=2, epochs=20, step=0.01, penalty=0.02)
    without_factors = naive.predict_funk_svd(RATINGS, rank=0, epochs=0, step=0, penalty=0)
    assert np.abs(expected - without_factors).max() > 0.05
    # The tolerance allows for the kernel's different order of updates.
    assert_allclose(samples.predict_all_pairs(model), expected, atol=0.005)


def test_tagicofi_converges_to_stationary_point():
    model = fastcf.TagiCoFi(rank=3, penalty=2, smoothing=0.1, iterations=300)
    scorer = model.fit(samples.generate_dataset()).scorer_
    std = np.nanstd(RATINGS)
    standardized_ratings = (RATINGS - np.nanmean(RATINGS)) / std
    user_factors = scorer.users.factors[:-1] / std
    item_factors = scorer.items.factors[:-1]

    def compute_gradients(smoothing):
        return naive.compute_tagicofi_gradients(
            standardized_ratings, USER_TAG_COUNTS, user_factors, item_factors, 2, smoothing
        )

    assert np.abs(np.vstack(compute_gradients(0.1))).max() < 0.01
    unsmoothed_user_gradient, _ = compute_gradients(0)
    assert np.abs(unsmoothed_user_gradient).max() > 0.3
