"""Infers the range of a data set's ratings, and the threshold above which they are positive.

The minimum and the maximum are not sufficient: one mistyped value moves them, and counts have no
upper bound. docs/data.md states these rules for users.

A *level* is a distinct rating value. Arguments named `levels` are sorted float64 arrays of shape
(level_count,), and `counts` has the number of ratings at each level.
"""

from dataclasses import astuple, replace
from typing import Self, TypeAlias

import numpy as np

from fastcf.kernels.arrays.columns import compute_min_max
from fastcf.kernels.runtime.layout import Floats, Ints
from fastcf.utils.errors import InputError
from fastcf.utils.records import Record
from fastcf.utils.rules import FINITE_NUMBER, Rule
from fastcf.utils.validation import validate_field

Scale: TypeAlias = tuple[float, float]  # the lowest and the highest rating

RATING_SAMPLE_SIZE = 1 << 15
MIN_SAMPLE_SIZE = RATING_SAMPLE_SIZE // 8

# At most this fraction of the ratings at each end are outliers. Fewer ratings have no outliers.
MAX_OUTLIER_FRACTION = 0.025
MIN_COUNT_FOR_OUTLIERS = 20
# A gap separates outliers if it exceeds this multiple of the inliers' range. The second ratio is
# for low levels of 0 or more: among ratings of 4 and 5, a single 1 is still valid.
OUTLIER_GAP_RATIO = 0.5
LOW_OUTLIER_GAP_RATIO = 10
# The gap must also exceed this multiple of the widest step between the central levels.
STEP_TOLERANCE = 1.2
# A level also ends the scale if it is this many times as frequent as all further levels together.
OUTLIER_FREQUENCY_RATIO = 500

# Ratings have a long tail if less than this fraction of them is above the midpoint of their range.
TAIL_FRACTION = 0.12
STANDARD_SCALE_TAIL_FRACTION = 0.04

# New ratings may exceed the fitted range by the larger of these multiples of its width: the first,
# or the second divided by the number of fitted ratings.
MIN_SCALE_MARGIN = 1 / 8
SCALE_MARGIN_COUNT = 20


def _is_valid_scale(scale: object) -> bool:
    if not isinstance(scale, tuple | list) or len(scale) != 2:
        return False
    return all(map(FINITE_NUMBER.is_valid, scale)) and scale[0] < scale[1]


SCALE_CONSTRAINT = Rule(_is_valid_scale, "(lowest, highest), with lowest below highest")


class RatingStatistics(Record, stored_as="rating_statistics"):
    """The range of the ratings without outliers, and their default threshold."""

    low: float
    high: float
    threshold: float  # ratings above it are positive
    log_offset: float = 0.0  # above 0 for a long tail; models fit log(rating - low + log_offset)
    has_declared_scale: bool = False  # the threshold comes from the argument `scale`

    @classmethod
    def from_bounds(cls, low: float, high: float) -> Self:
        """Return the statistics of a bounded scale. If `low == high`, every rating is positive."""
        return cls(low, high, (low + high) / 2 if low < high else -np.inf)

    def validate_fields(self) -> None:
        """Raise `ValueError` unless the numbers are finite and ordered. `threshold` may be -inf."""
        numbers = self.low, self.high, self.log_offset, max(self.threshold, -1.0)
        is_finite = all(map(FINITE_NUMBER.is_valid, numbers))
        is_valid = is_finite and self.low <= self.high and self.log_offset >= 0
        expected = "finite, with low <= high and log_offset >= 0"
        validate_field(is_valid, "rating_statistics", expected, self)


def resolve_threshold(threshold: float | None, statistics: RatingStatistics | None) -> float:
    """Return `threshold`, or else that of `statistics`, or else -inf for data without ratings."""
    if threshold is not None:
        return threshold
    return -np.inf if statistics is None else statistics.threshold


def sample_ratings(ratings: Floats) -> Floats:
    """Return evenly spaced values of the (count,) `ratings`, with both extremes and without NaN."""
    stride = len(ratings) // RATING_SAMPLE_SIZE + 1
    if stride > 1:
        sample = ratings[::stride]
        sample = sample[~np.isnan(sample)]
        if len(sample) >= MIN_SAMPLE_SIZE:  # otherwise most of the pairs are unrated
            return np.append(sample, compute_min_max(ratings))
    return ratings[~np.isnan(ratings)]


def compute_rating_statistics(
    sample: Floats, declared_scale: Scale | None = None
) -> tuple[Scale, RatingStatistics]:
    """Return the scale and the statistics of a non-empty `sample` from `sample_ratings`.

    Raises:
        InputError: if `declared_scale` is invalid, or does not contain every rating.
    """
    levels, counts = np.unique(sample.astype(np.float64), return_counts=True)
    min_rating = float(levels[0])
    max_rating = float(levels[-1])
    inliers = find_inlier_levels(levels, counts)
    if _has_long_tail(levels, counts, inliers):
        statistics = _compute_tail_statistics(levels[inliers.start :], counts[inliers.start :])
    else:
        inlier_levels = levels[inliers]
        statistics = RatingStatistics.from_bounds(float(inlier_levels[0]), float(inlier_levels[-1]))
    if declared_scale is None:
        return (min_rating, max_rating), statistics

    SCALE_CONSTRAINT.validate_arguments(scale=declared_scale)
    low, high = np.array(declared_scale, np.float32).tolist()
    if min_rating < low or max_rating > high:
        outlier = min_rating if min_rating < low else max_rating
        raise InputError(
            f"ratings run from {min_rating:g} to {max_rating:g}, outside the scale "
            f"{declared_scale}. If {outlier:g} means 'not rated', pass "
            f"missing_values={{'rating': [{outlier:g}]}}"
        )
    # The declared bounds apply only to ratings that have neither outliers nor a long tail.
    if astuple(statistics) == astuple(RatingStatistics.from_bounds(min_rating, max_rating)):
        statistics = RatingStatistics.from_bounds(low, high)
    return (low, high), replace(statistics, threshold=(low + high) / 2, has_declared_scale=True)


def find_inlier_levels(levels: Floats, counts: Ints) -> slice:
    """Return the slice of `levels` without outliers: the central ones and those adjoining them."""
    rating_count = counts.sum()
    max_outlier_count = 0
    if rating_count >= MIN_COUNT_FOR_OUTLIERS:
        max_outlier_count = max(1, MAX_OUTLIER_FRACTION * rating_count)
    cumulative_counts = counts.cumsum()
    first = int(np.searchsorted(cumulative_counts, max_outlier_count, "right"))
    last = int(np.searchsorted(cumulative_counts, rating_count - max_outlier_count))
    # Beside one dominant level of 0 or less, the rare levels are the signal, like clicks among zeros.
    if first == last and levels[first] <= 0:
        return slice(0, len(levels))
    max_step = np.inf if first == last else np.diff(levels[first : last + 1]).max()

    low_gap_ratios = np.where(levels[:first][::-1] >= 0, LOW_OUTLIER_GAP_RATIO, OUTLIER_GAP_RATIO)
    first -= _count_adjoining_levels(
        levels[first::-1], counts[first::-1], levels[last], max_step, low_gap_ratios
    )
    last += _count_adjoining_levels(
        levels[last:], counts[last:], levels[first], max_step, OUTLIER_GAP_RATIO
    )
    return slice(first, last + 1)


def validate_same_scale(
    fitted_statistics: RatingStatistics | None, fitted_count: int, ratings: Floats
) -> None:
    """Raise `InputError` if new `ratings` are on another scale than the `fitted_count` fitted ones."""
    sample = sample_ratings(ratings)
    if fitted_statistics is None or not len(sample):
        return
    low = fitted_statistics.low
    high = fitted_statistics.high
    if low == high:
        return
    margin = (high - low) * max(MIN_SCALE_MARGIN, SCALE_MARGIN_COUNT / max(1, fitted_count))
    lower_bound = low - margin
    upper_bound = np.inf if fitted_statistics.log_offset else high + margin
    if lower_bound <= sample.min() and sample.max() <= upper_bound:
        return
    (min_rating, max_rating), statistics = compute_rating_statistics(sample)
    if statistics.low < lower_bound or statistics.high > upper_bound:
        raise InputError(
            f"these ratings run from {min_rating:g} to {max_rating:g}, but the model's run from "
            f"{low:g} to {high:g}; convert them to its scale, or fit again"
        )


def _count_adjoining_levels(
    levels: Floats, counts: Ints, opposite_end: float, max_step: float, gap_ratios: Floats | float
) -> int:
    """Return how many levels after the first precede a wide gap or a steep drop in frequency.

    Args:
        levels, counts: ordered outward, starting with the outermost central level.
        opposite_end: the inlier at the other end of the range.
        max_step: the widest step between central levels.
        gap_ratios: the widest gap relative to the range; one number, or (level_count - 1,).
    """
    ranges = np.abs(levels[:-1] - opposite_end)
    max_gaps = np.maximum(STEP_TOLERANCE * max_step, gap_ratios * ranges)
    precedes_gap = np.abs(np.diff(levels)) > max_gaps
    remaining_counts = counts.sum() - counts.cumsum()[:-1]
    precedes_drop = counts[:-1] > OUTLIER_FREQUENCY_RATIO * remaining_counts
    return int(np.append(precedes_gap | precedes_drop, True).argmax())


def _has_long_tail(levels: Floats, counts: Ints, inliers: slice) -> bool:
    """Return whether the ratings are counts or amounts, of which few exceed the midpoint."""
    high_outlier_fraction = counts[inliers.stop :].sum() / counts.sum()
    levels = levels[inliers]
    counts = counts[inliers]
    low = levels[0]
    high = levels[-1]
    is_standard_scale = (high <= 10 and len(levels) <= 21) or high in (20, 100)
    if low == high or (is_standard_scale and low < 0):
        return False
    rating_count = counts.sum()
    upper_count = counts[levels > (low + high) / 2].sum()
    if not is_standard_scale:
        # In a small sample, a tail appears only as outliers, or as one high rating.
        has_outlier_tail = len(levels) > 10 and low >= 0 and high_outlier_fraction >= 0.01
        has_single_high_rating = upper_count == 1 and rating_count > 4
        if has_outlier_tail or has_single_high_rating:
            return True
    # Small counts may end at a standard maximum by chance, but their frequencies decrease.
    is_decreasing = len(levels) > 5 and counts.argmax() == 0 and (np.diff(counts[:4]) < 0).all()
    is_rating_scale = is_standard_scale and not is_decreasing
    max_fraction = STANDARD_SCALE_TAIL_FRACTION if is_rating_scale else TAIL_FRACTION
    return bool(upper_count < max_fraction * rating_count)


def _compute_tail_statistics(levels: Floats, counts: Ints) -> RatingStatistics:
    """Return the statistics of long-tailed ratings, whose outliers are detected in log space."""
    low = levels[0]
    median = levels[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
    log_offset = max(median, levels[1]) - low
    log_levels = np.log1p((levels - low) / log_offset)
    high = levels[find_inlier_levels(log_levels, counts)][-1]
    threshold = 0.0 if median >= 0 else -np.inf
    return RatingStatistics(float(low), float(high), threshold, float(log_offset))
