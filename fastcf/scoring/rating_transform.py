"""The mapping between ratings and the targets that a rating model fits."""

from dataclasses import astuple, replace
from typing import Any, Self

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.rating_statistics import RatingStatistics
from fastcf.kernels.runtime.layout import Floats
from fastcf.utils.records import Record
from fastcf.utils.rules import FINITE_NUMBER
from fastcf.utils.validation import validate_field


class RatingTransform(Record, stored_as="rating_transform"):
    """Clips outliers to [`low`, `high`], and then takes a logarithm if `log_offset` is not 0.

    The logarithm is for long-tailed ratings, of which a few cause nearly all the squared error.
    Without it, the factors would fit only those, or diverge.
    """

    low: float
    high: float
    log_offset: float = 0.0
    # With a logarithm, the expected rating for a target t is intercept + slope * exp(t).
    intercept: float = 0.0
    slope: float = 1.0

    def compute_targets(self, ratings: Floats) -> Floats:
        """Return the targets of `ratings`, in the same shape."""
        clipped = np.clip(ratings, self.low, self.high)
        return np.log1p((clipped - self.low) / self.log_offset) if self.log_offset else clipped

    @property
    def target_range(self) -> tuple[float, float]:
        low, high = self.compute_targets(np.array([self.low, self.high], np.float32)).tolist()
        return low, high

    def convert_to_ratings(self, targets: Floats) -> None:
        """Replace the finite `targets`, of any shape, by their expected ratings."""
        if self.log_offset:
            is_finite = np.isfinite(targets)
            ratings = self.intercept + self.compute_derivative(targets[is_finite])
            targets[is_finite] = np.clip(ratings, self.low, self.high)

    def compute_derivative(self, targets: Floats) -> Any:
        """Return the derivative of the rating by the target: an array like `targets`, or 1.0."""
        return self.slope * np.exp(targets, dtype=np.float64) if self.log_offset else 1.0

    def transform_dataset(self, data: Dataset) -> Dataset:
        """Return `data` with targets as its ratings, and `target_range` as its scale."""
        if not self.log_offset and data.scale == (self.low, self.high):
            return data
        targets = self.compute_targets(data.pairs.data)
        return data.replace(
            events=replace(data.events.deduplicate_pairs(), rating=targets),
            scale=self.target_range,
            rating_statistics=RatingStatistics.from_bounds(*self.target_range),
        )

    def fit_calibration(self, predicted_targets: Floats, ratings: Floats) -> Self:
        """Return a copy whose `intercept` and `slope` are fitted to two (rating_count,) arrays.

        The exponential alone estimates the median, which in a long tail is far below the mean. The
        slope is that of least squares. Because the model was trained on `ratings`, it is capped at
        the slope that matches the means by itself. The training error never exceeds the mean's.
        """
        predictions = np.expm1(predicted_targets, dtype=np.float64)
        ratings = ratings.astype(np.float64)
        centered = predictions - predictions.mean()
        least_squares_slope = centered @ ratings / max(centered @ centered, 1e-30)
        max_slope = (ratings.mean() - ratings.min()) / max(predictions.mean(), 1e-30)
        slope = float(max(0.0, min(least_squares_slope, max_slope)))
        intercept = float(ratings.mean() - slope * (predictions.mean() + 1))
        return replace(self, intercept=intercept, slope=slope)

    def validate_fields(self) -> None:
        is_finite = all(map(FINITE_NUMBER.is_valid, astuple(self)))
        validate_field(is_finite, "each field of transform", "a finite number", self)
        validate_field(self.low <= self.high, "transform.low", f"at most {self.high}", self.low)
        validate_field(self.log_offset >= 0, "transform.log_offset", "at least 0", self.log_offset)
