import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from fastcf.models.blend.ranking import terms
from fastcf.models.blend.ranking.base import RankingExamples
from fastcf.models.blend.ranking.softmax import SoftmaxLoss, fit_weights

TRUE_WEIGHTS = np.array([3, -2])
WEIGHT_SHAPE = len(TRUE_WEIGHTS), terms.TERM_COUNT


@pytest.fixture(scope="module")
def loss():
    """Each example's label is drawn from the softmax of TRUE_WEIGHTS."""
    rng = np.random.default_rng(0)
    example_count, candidate_count = 4000, 16
    values = rng.random((example_count, 2, candidate_count), np.float32)
    scores = TRUE_WEIGHTS @ values + rng.gumbel(size=(example_count, candidate_count))
    examples = RankingExamples(
        feature_values=values,
        feature_scales=np.ones((example_count, 2), np.float32),
        history_lengths=rng.integers(1, 99, example_count),
        centered_log_popularity=rng.random(scores.shape, np.float32),
        candidate_mask=np.ones(scores.shape, bool),
        labels=(scores == scores.max(1, keepdims=True)).astype(np.float32),
    )
    return SoftmaxLoss(examples)


def test_gradient_matches_finite_differences(loss):
    def compute_loss(flat_weights):
        return loss.compute_loss_and_gradient(flat_weights.reshape(WEIGHT_SHAPE))[0]

    weights = np.random.default_rng(1).normal(size=WEIGHT_SHAPE)
    expected = optimize.approx_fprime(weights.ravel(), compute_loss, 2e-3)
    assert np.abs(expected).max() > 100
    assert_allclose(loss.compute_loss_and_gradient(weights)[1].ravel(), expected, atol=3)


def test_fit_weights_recovers_true_weights(loss):
    is_trainable = np.zeros(WEIGHT_SHAPE, bool)
    is_trainable[:, terms.RELATIVE] = True
    weights = fit_weights(loss, np.zeros(WEIGHT_SHAPE), is_trainable)
    assert_allclose(weights[:, terms.RELATIVE], TRUE_WEIGHTS, atol=0.2)
    assert not weights[~is_trainable].any()
