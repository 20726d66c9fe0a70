"""The six terms that the linear ranker derives from each feature value x.

    x / s,   sqrt(x / s),   h x / s,   x,   sqrt(x),   p sqrt(x / s)

Here s is the column's scale for the query, h the centered log of the history length, and p the
candidate's centered log popularity. The root of a negative number is 0. Each term is a factor that
is constant for a query, times one of three transforms: x, sqrt(x) or p sqrt(x).
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from fastcf.kernels.runtime.layout import Floats, Ints, Mask
from fastcf.models.blend.ranking.base import Column, ColumnType

RELATIVE, RELATIVE_ROOT, BY_LENGTH, ABSOLUTE, ABSOLUTE_ROOT, BY_POPULARITY = range(6)
TERM_COUNT = 6


class Transform(IntEnum):
    IDENTITY = 0
    ROOT = 1
    ROOT_BY_POPULARITY = 2


TERM_TRANSFORMS = np.array(
    [
        Transform.IDENTITY,
        Transform.ROOT,
        Transform.IDENTITY,
        Transform.IDENTITY,
        Transform.ROOT,
        Transform.ROOT_BY_POPULARITY,
    ],
    np.int64,
)


def compute_term_factors(
    feature_scales: Floats, history_lengths: Ints, reference_log_length: float
) -> Floats:
    """Return the (query_count, column_count, TERM_COUNT) factor of each term's transform.

    Args:
        feature_scales: (query_count, column_count).
        history_lengths: (query_count,).
        reference_log_length: the log1p(history length) at which h is 0.
    """
    inverse_scales = 1 / feature_scales
    centered_lengths = np.log1p(history_lengths, dtype=np.float32) - reference_log_length
    factors = np.ones((*feature_scales.shape, TERM_COUNT), np.float32)
    factors[:, :, RELATIVE] = inverse_scales
    factors[:, :, RELATIVE_ROOT] = factors[:, :, BY_POPULARITY] = np.sqrt(inverse_scales)
    factors[:, :, BY_LENGTH] = inverse_scales * centered_lengths[:, None]
    return factors


def build_trainable_mask(columns: Sequence[Column]) -> Mask:
    """Return the (column_count, TERM_COUNT) terms that get a weight."""
    is_trainable = np.ones((len(columns), TERM_COUNT), bool)
    for row, column in zip(is_trainable, columns, strict=True):
        if column.type != ColumnType.PRODUCT:  # its scale is 1, so these repeat the relative terms
            row[[ABSOLUTE, ABSOLUTE_ROOT]] = False
        if column.type == ColumnType.STATISTIC:
            row &= TERM_TRANSFORMS == Transform.IDENTITY
    return is_trainable
