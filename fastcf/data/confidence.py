"""Converts the weights of positive pairs into bounded confidences for top-N models."""

from typing import Self

import numpy as np
from scipy import sparse

from fastcf.data.events import Events
from fastcf.linalg.csr import compute_reciprocal, filter_entries, replace_values, sum_row_entries
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_field

# Tuned on validation rows of Last.fm's play counts; see `python -m benchmarks.sensitivity ItemKNN`.
# Near a user's mean weight, the confidence is proportional to weight ** CONFIDENCE_EXPONENT.
CONFIDENCE_EXPONENT = 0.3
# The confidence saturates at 2 ** MAX_LOG2_CONFIDENCE, and at its reciprocal.
MAX_LOG2_CONFIDENCE = 1.0


class ConfidenceSettings(Record, stored_as="confidence_settings"):
    """The values that this module's constants had when a model was fitted."""

    exponent: float
    max_log2_confidence: float

    @classmethod
    def from_defaults(cls) -> Self:
        return cls(CONFIDENCE_EXPONENT, MAX_LOG2_CONFIDENCE)

    def __post_init__(self) -> None:
        for name in ("exponent", "max_log2_confidence"):
            value = getattr(self, name)
            validate_field(0 < value < np.inf, name, "positive and finite", value)


def compute_confidences(
    events: Events, threshold: float, settings: ConfidenceSettings | None = None
) -> sparse.csr_array:
    """Return a users x items matrix with the confidence of each pair that is positive.

    The confidence is 1 at the geometric mean of the user's weights, so it depends neither on the
    unit of the weights nor on other users' rows. `settings` default to this module's constants.
    """
    if events.weight is None and not events.has_repeats:
        return events.build_positive_matrix(threshold)
    settings = settings or ConfidenceSettings.from_defaults()
    positive_mask = events.compute_positive_mask(threshold)
    weights = filter_entries(events.weights, positive_mask)
    # A pair that only has tags has no measured weight: it is left out of the mean, and gets 1.
    is_post = events.deduplicate_pairs().is_post
    indicators = np.ones(weights.nnz) if is_post is None else 1.0 - is_post[positive_mask]
    finite_weights = weights.data.clip(max=1e38)  # a sum of float32 weights may overflow
    log_weights = np.log(finite_weights, dtype=np.float64)
    log_sums = sum_row_entries(weights.indptr, log_weights * indicators)
    log_means = log_sums * compute_reciprocal(sum_row_entries(weights.indptr, indicators))
    log_ratios = (log_weights - log_means.repeat(np.diff(weights.indptr))) * indicators
    log_limit = settings.max_log2_confidence * np.log(2)
    log_confidences = log_limit * np.tanh(settings.exponent * log_ratios / log_limit)
    return replace_values(weights, np.exp(log_confidences))
