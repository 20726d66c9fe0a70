"""A ranker that is linear in the terms of terms.py."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from fastcf.kernels.ranking.blend import select_by_blend
from fastcf.kernels.ranking.selection import Selection
from fastcf.kernels.runtime.layout import Floats
from fastcf.models.blend import constants
from fastcf.models.blend.ranking import terms
from fastcf.models.blend.ranking.base import Column, Ranker, RankerInput, RankingExamples
from fastcf.models.blend.ranking.default_weights import DEFAULT_WEIGHTS
from fastcf.models.blend.ranking.softmax import SoftmaxLoss, fit_weights
from fastcf.utils.validation import validate_field, validate_floats


class LinearRanker(Ranker, stored_as="linear_ranker"):
    column_names: list[str]
    weights: Floats  # (column_count, TERM_COUNT)
    # History lengths are clipped to the range of the training examples.
    min_history_length: int
    max_history_length: int
    reference_log_length: float

    @classmethod
    def fit_parameters(cls, columns: Sequence[Column], examples: RankingExamples | None) -> Self:
        names = [column.name for column in columns]
        weights = np.zeros((len(names), terms.TERM_COUNT), np.float32)
        default_terms = [terms.RELATIVE, terms.RELATIVE_ROOT]
        weights[:, default_terms] = [DEFAULT_WEIGHTS.get(name, (0, 0)) for name in names]
        min_length = max_length = 0
        if examples is not None:
            weights = fit_weights(
                SoftmaxLoss(examples), weights, terms.build_trainable_mask(columns)
            )
            min_length = int(examples.history_lengths.min())
            max_length = int(examples.history_lengths.max())
        return cls(names, weights, min_length, max_length, constants.REFERENCE_LOG_LENGTH)

    def select_top_n(self, inputs: RankerInput, selection: Selection) -> None:
        coefficients = self._compute_coefficients(inputs)
        select_by_blend(selection, inputs.candidates, inputs.centered_log_popularity, coefficients)

    def compute_contributions(self, inputs: RankerInput) -> Floats:
        linear, root, root_by_popularity = self._compute_coefficients(inputs)
        values = inputs.candidates.feature_values[0, :, 0]
        root_coefficients = root[0] + inputs.centered_log_popularity[0, 0] * root_by_popularity[0]
        return linear[0] * values + root_coefficients * np.sqrt(np.maximum(values, 0))

    def validate_fields(self, columns: Sequence[Column]) -> None:
        names = [column.name for column in columns]
        validate_field(self.column_names == names, "column_names", str(names), self.column_names)
        validate_floats("weights", self.weights, (len(names), terms.TERM_COUNT))
        bounds = self.min_history_length, self.max_history_length
        is_valid = 0 <= bounds[0] <= bounds[1]
        validate_field(is_valid, "the history length range", "non-negative and ascending", bounds)

    def _compute_coefficients(self, inputs: RankerInput) -> tuple[Floats, Floats, Floats]:
        """Return the (batch_size, column_count) coefficients of each `Transform`."""
        lengths = inputs.history_lengths.clip(self.min_history_length, self.max_history_length)
        scales = inputs.candidates.feature_scales
        factors = terms.compute_term_factors(scales, lengths, self.reference_log_length)
        weighted = factors * self.weights
        linear = weighted[:, :, terms.RELATIVE] + weighted[:, :, terms.BY_LENGTH]
        linear += weighted[:, :, terms.ABSOLUTE]
        root = weighted[:, :, terms.RELATIVE_ROOT] + weighted[:, :, terms.ABSOLUTE_ROOT]
        return linear, root, weighted[:, :, terms.BY_POPULARITY].copy()
