"""The logistic link function, which maps dot products to ratings."""

from typing import Any

import numpy as np

from fastcf.kernels.runtime.jit import jit_serial
from fastcf.kernels.runtime.layout import Floats
from fastcf.utils.records import Record

LINK_BATCH_SIZE = 512  # values that stay in the L1 cache between loops
# The indices of the result of `pack_link_parameters`.
MIN_RATING, MAX_RATING, LOW, SPAN, GAIN, SHIFT = range(6)


class LogisticLink(Record, stored_as="logistic_link"):
    """Maps a dot product to the rating `low + span * logistic(gain * dot + shift)`.

    `weight` multiplies the squared errors of those ratings in the loss.
    """

    low: float = 0.0
    span: float = 1.0
    gain: float = 1.0
    shift: float = 0.0
    weight: float = 1.0

    def invert_ratings(self, ratings: Any, margin: float = 1e-6) -> Any:
        """Return the dot products that predict `ratings`, a scalar or an array.

        The value of the logistic function is first clipped to [margin, 1 - margin].
        """
        fraction = np.clip((ratings - self.low) / self.span, margin, 1 - margin)
        return (np.log(fraction / (1 - fraction)) - self.shift) / self.gain

    def compute_derivative(self, dots: Any) -> Any:
        """Return the derivative of the rating at `dots`, a scalar or an array."""
        logits = np.clip(self.gain * dots + self.shift, -30, 30)
        return self.span * self.gain / (2 + 2 * np.cosh(logits))


def pack_link_parameters(link: LogisticLink | None, min_rating: float, max_rating: float) -> Floats:
    """Return the `parameters` of `apply_link`: (6,) float64, or (2,) if `link` is None."""
    if link is None:
        return np.array([min_rating, max_rating], np.float64)
    return np.array(
        [min_rating, max_rating, link.low, link.span, link.gain, link.shift], np.float64
    )


def apply_link(dots: Floats, parameters: Floats) -> None:
    """Apply the link, if any, and clip to the rating range. Non-finite values are left unchanged.

    Args:
        dots: A contiguous float array of any shape, updated.
        parameters: The result of `pack_link_parameters`.
    """
    _apply_link(dots.ravel(), parameters)


@jit_serial
def _apply_link(values: Floats, parameters: Floats) -> None:
    """Run `apply_link` on 1-D `values`, in float64 so that rounding never swaps two scores."""
    min_rating = parameters[MIN_RATING]
    max_rating = parameters[MAX_RATING]
    buffer = np.empty(LINK_BATCH_SIZE)
    for start in range(0, len(values), LINK_BATCH_SIZE):
        batch = values[start : start + LINK_BATCH_SIZE]
        for index in range(len(batch)):
            buffer[index] = batch[index]
        if len(parameters) > LOW:
            low = parameters[LOW]
            span = parameters[SPAN]
            gain = parameters[GAIN]
            shift = parameters[SHIFT]
            # `np.exp` is a scalar call. A separate loop for it lets LLVM vectorize the others.
            for index in range(len(batch)):
                buffer[index] = np.exp(-gain * buffer[index] - shift)
            for index in range(len(batch)):
                buffer[index] = low + span / (1 + buffer[index])
        for index in range(len(batch)):
            if np.isfinite(batch[index]):
                batch[index] = min(max(buffer[index], min_rating), max_rating)
