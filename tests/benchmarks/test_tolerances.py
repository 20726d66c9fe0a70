import math

import pytest

from benchmarks.reporting import tolerances


@pytest.mark.parametrize(
    ("tolerance", "published_value", "improved_value", "noisy_value", "regressed_value"),
    [
        (tolerances.SPEEDUP, 5.0, 50.0, 2.6, 2.4),
        (tolerances.TIME_RATIO, 1.5, 0.1, 2.9, 3.1),
        (tolerances.SLOPE, 1.0, 0.2, 1.3, 1.5),
        (tolerances.SLOPE, -0.01, -0.5, 0.2, 0.5),
        (tolerances.RATING_ERROR, 0.8, 0.7, 0.803, 0.805),
        (tolerances.ERROR_DIFFERENCE, -0.0002, -0.01, 0.003, 0.005),
        (tolerances.RANKING_ACCURACY, 0.2, 0.3, 0.195, 0.193),
        (tolerances.SIZE, 4.0, 1.0, 5.0, 5.2),
    ],
)
def test_is_regression_only_beyond_noise_in_the_worse_direction(
    tolerance, published_value, improved_value, noisy_value, regressed_value
):
    assert not tolerance.is_regression(published_value, published_value)
    assert not tolerance.is_regression(improved_value, published_value)
    assert not tolerance.is_regression(noisy_value, published_value)
    assert tolerance.is_regression(regressed_value, published_value)
    assert tolerance.is_regression(math.nan, published_value)
