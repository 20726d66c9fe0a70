"""The softmax loss of the linear ranker, and its minimization under a Gaussian prior."""

import numpy as np

from fastcf.kernels.ranking.softmax import SoftmaxExamples, compute_softmax_loss
from fastcf.kernels.runtime.layout import Floats, Mask, as_contiguous_array
from fastcf.models.blend import constants
from fastcf.models.blend.ranking import terms
from fastcf.models.blend.ranking.base import RankingExamples

HESSIAN_SAMPLE_SIZE = (
    400  # examples; the Hessian only preconditions the search and scales the prior
)
MAX_ITERATIONS = 30


class SoftmaxLoss:
    """The cross-entropy of the labels, as a function of (column_count, TERM_COUNT) weights.

    Attributes:
        label_sum: the total weight of the labels.
        term_units: (column_count, TERM_COUNT) factors that give all terms a similar magnitude.
    """

    def __init__(self, examples: RankingExamples) -> None:
        label_sums = examples.labels.sum(1, keepdims=True)
        labels = examples.labels / np.maximum(label_sums, 1) ** constants.LABEL_SUM_EXPONENT
        self.label_sum = float(labels.sum())

        scales = examples.feature_scales
        term_factors = terms.compute_term_factors(
            scales, examples.history_lengths, constants.REFERENCE_LOG_LENGTH
        )
        self._examples = SoftmaxExamples(
            as_contiguous_array(examples.feature_values),
            term_factors,
            terms.TERM_TRANSFORMS,
            as_contiguous_array(examples.centered_log_popularity, np.float32),
            as_contiguous_array(examples.candidate_mask, np.float32),
            as_contiguous_array(labels, np.float32),
        )

        typical_scales = np.maximum(np.square(scales).sum(0) / scales.sum(0), 1e-6)
        self.term_units = np.ones((len(typical_scales), terms.TERM_COUNT))
        self.term_units[:, terms.ABSOLUTE] = 1 / typical_scales
        self.term_units[:, terms.ABSOLUTE_ROOT] = typical_scales**-0.5

    def compute_loss_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        """Return the loss, and its gradient in the shape of `weights`."""
        loss, gradient, _ = compute_softmax_loss(self._examples, weights)
        return loss, gradient

    def estimate_hessian(self, weights: Floats, is_trainable: Mask) -> Floats:
        """Return the Hessian for one label, over the weights that `is_trainable` selects.

        It is the covariance of the terms under the softmax, averaged over a sample of the examples.
        """
        sample = self._sample_examples()
        _, _, probabilities = compute_softmax_loss(sample, weights)
        roots = np.sqrt(np.maximum(sample.feature_values, 0))
        popularity_roots = roots * sample.centered_log_popularity[:, None]
        transforms = np.stack([sample.feature_values, roots, popularity_roots], 2)

        columns, term_indices = is_trainable.nonzero()
        # (sample_size, trainable_count, candidate_count)
        values = transforms[:, columns, terms.TERM_TRANSFORMS[term_indices]]
        values = values * sample.term_factors[:, columns, term_indices, None]
        values -= values @ probabilities[:, :, None]
        values *= np.sqrt(probabilities)[:, None]
        by_term = values.transpose(1, 0, 2).reshape(len(columns), -1)
        return (by_term @ by_term.T).astype(np.float64) / len(probabilities)

    def _sample_examples(self) -> SoftmaxExamples:
        stride = len(self._examples.labels) // HESSIAN_SAMPLE_SIZE + 1
        sample = SoftmaxExamples._make(
            as_contiguous_array(rows[::stride]) for rows in self._examples
        )
        return sample._replace(term_transforms=terms.TERM_TRANSFORMS)  # not indexed by example


def fit_weights(loss: SoftmaxLoss, prior_means: Floats, is_trainable: Mask) -> Floats:
    """Return the maximum a posteriori weights, as float32.

    Args:
        loss: the negative log likelihood.
        prior_means: (column_count, TERM_COUNT). A weight that is not trainable keeps this value.
        is_trainable: (column_count, TERM_COUNT).
    """
    from scipy import linalg, optimize  # slow to import

    units = loss.term_units[is_trainable]
    hessian = loss.estimate_hessian(prior_means, is_trainable) * np.outer(units, units)
    prior_fraction = min(1, constants.PRIOR_DECAY_LABEL_COUNT / loss.label_sum)
    prior_label_count = constants.PRIOR_LABEL_COUNT * prior_fraction
    precisions = prior_label_count * (np.diag(hessian) + constants.MIN_TERM_STD**2)
    # In this basis the Hessian is near the identity, so L-BFGS needs few iterations.
    cholesky_factor = linalg.cholesky(loss.label_sum * hessian + np.diag(precisions))
    basis = linalg.solve_triangular(cholesky_factor, np.eye(len(units)))

    def compute_weights(point: Floats) -> Floats:
        weights = prior_means.astype(np.float64)
        weights[is_trainable] += units * (basis @ point)
        return weights

    def compute_objective(point: Floats) -> tuple[float, Floats]:
        value, gradient = loss.compute_loss_and_gradient(compute_weights(point))
        deviations = basis @ point
        value += precisions @ deviations**2 / 2
        gradient = units * gradient[is_trainable] + precisions * deviations
        return value, basis.T @ gradient

    options = {"maxiter": MAX_ITERATIONS, "gtol": 0.1}
    result = optimize.minimize(
        compute_objective, np.zeros(len(units)), jac=True, method="L-BFGS-B", options=options
    )
    return compute_weights(result.x).astype(np.float32)
