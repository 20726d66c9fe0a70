"""How much worse than its published value a measurement may be before it is a regression.

Only ratios, accuracy and sizes have a tolerance, since seconds do not carry between machines.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tolerance:
    """The noise of one type of measurement.

    A value may be worse than the published one by `factor`, and then by `margin`.
    """

    is_higher_better: bool
    factor: float = 1.0
    margin: float = 0.0

    def compute_limit(self, published_value: float) -> float:
        """Return the worst value that is not a regression."""
        if self.is_higher_better:
            return published_value / self.factor - self.margin
        return published_value * self.factor + self.margin

    def is_regression(self, value: float, published_value: float) -> bool:
        """Return whether `value` is NaN or beyond the limit."""
        limit = self.compute_limit(published_value)
        is_within_limit = value >= limit if self.is_higher_better else value <= limit
        return not is_within_limit


# On shared machines, a ratio of two times has varied by a factor of 1.7 between runs of one commit.
SPEEDUP = Tolerance(is_higher_better=True, factor=2)
TIME_RATIO = Tolerance(is_higher_better=False, factor=2)
# Of a log-log plot of time or memory against a size.
SLOPE = Tolerance(is_higher_better=False, margin=0.4)
# Fits are seeded, so accuracy varies only with rounding, which differs between types of CPU.
RATING_ERROR = Tolerance(is_higher_better=False, factor=1.005)
ERROR_DIFFERENCE = Tolerance(is_higher_better=False, margin=0.004)
RANKING_ACCURACY = Tolerance(is_higher_better=True, factor=1.02, margin=0.002)
# Peak memory in GiB, or a file size in MB.
SIZE = Tolerance(is_higher_better=False, factor=1.25, margin=0.1)
