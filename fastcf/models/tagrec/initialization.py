"""The initial vectors, learning rates and penalties of the users, items and tags for SGD.

Each `SgdSide` has one row for each id and a last row for unknown ids. The count arrays have no such
last element. `penalty_factor` is the model's `penalty` parameter.
"""

import numpy as np

from fastcf.kernels.factorization.grid import BATCH_SIZE
from fastcf.kernels.factorization.sgd import SgdSide, pad_sgd_rows
from fastcf.kernels.runtime.layout import Floats, Ints, allocate_aligned_zeros
from fastcf.models.tagrec import constants as tuned
from fastcf.models.tagrec.scorer import Penalty
from fastcf.scoring.embeddings import (
    ITEM_LAYOUT,
    USER_LAYOUT,
    Embeddings,
    VectorLayout,
    get_factor_columns,
)

# Upper bound on learning rate * penalty in one update, so that weight decay cannot change a sign.
MAX_WEIGHT_DECAY = 0.7


def build_user_penalty() -> Penalty:
    return Penalty(
        base=tuned.USER_PENALTY_BASE,
        sqrt_coefficient=tuned.USER_PENALTY_SQRT_COEFFICIENT,
        linear_coefficient=0,
        bias_fraction=tuned.USER_BIAS_PENALTY_FACTOR,
    )


def build_item_penalty() -> Penalty:
    return Penalty(
        base=tuned.ITEM_PENALTY_BASE,
        sqrt_coefficient=tuned.ITEM_PENALTY_SQRT_COEFFICIENT,
        linear_coefficient=tuned.ITEM_PENALTY_LINEAR_COEFFICIENT,
        bias_fraction=tuned.ITEM_BIAS_PENALTY_FACTOR,
    )


def initialize_user_parameters(
    rank: int, penalty_factor: float, rating_counts: Ints, tag_counts: Ints
) -> SgdSide:
    """Return users with zero biases and factors. The counts have shape (user_count,)."""
    return _initialize_rated_side(
        USER_LAYOUT, build_user_penalty(), rank, penalty_factor, rating_counts, tag_counts
    )


def initialize_item_parameters(
    rank: int,
    penalty_factor: float,
    rating_counts: Ints,
    tag_counts: Ints,
    rng: np.random.Generator,
) -> SgdSide:
    """Return items with random factors if they have entries. The counts have shape (item_count,)."""
    items = _initialize_rated_side(
        ITEM_LAYOUT, build_item_penalty(), rank, penalty_factor, rating_counts, tag_counts
    )
    trained_items = np.flatnonzero(rating_counts + tag_counts)
    factor_range = tuned.INITIAL_FACTOR_RANGE * (12 / max(20, rank)) ** 0.5
    uniform_samples = rng.random((len(trained_items), rank), np.float32)
    items.vectors[trained_items, get_factor_columns(rank)] = factor_range * (uniform_samples - 0.5)
    return items


def initialize_tag_parameters(rank: int, penalty_factor: float, entry_counts: Ints) -> SgdSide:
    """Return tags with zero vectors. `entry_counts` has shape (tag_count,).

    A tag has the layout of an item, with a weight of 0 for the user's bias, which it never updates.
    """
    entry_counts = np.append(entry_counts, 0)
    penalties = tuned.TAG_PENALTY_BASE + tuned.TAG_PENALTY_LINEAR_COEFFICIENT * entry_counts
    column_scales = _pack_row(ITEM_LAYOUT, rank, bias=1, factor=1)
    return _build_side(
        initial_row=_pack_row(ITEM_LAYOUT, rank, bias=0, factor=0),
        entry_counts=entry_counts,
        penalties=penalty_factor * penalties,
        learning_rate_factor=tuned.TAG_LEARNING_RATE_FACTOR,
        column_rate_scales=column_scales,
        column_penalty_scales=column_scales,
    )


def _initialize_rated_side(
    layout: VectorLayout,
    penalty: Penalty,
    rank: int,
    penalty_factor: float,
    rating_counts: Ints,
    tag_counts: Ints,
) -> SgdSide:
    return _build_side(
        initial_row=_pack_row(layout, rank, bias=0, factor=0, other_bias_weight=1),
        entry_counts=np.append(rating_counts + tag_counts, 0),
        penalties=penalty_factor * penalty.compute_penalties(np.append(rating_counts, 0)),
        learning_rate_factor=1,
        column_rate_scales=_pack_row(layout, rank, bias=tuned.BIAS_LEARNING_RATE_FACTOR, factor=1),
        column_penalty_scales=_pack_row(layout, rank, bias=penalty.bias_fraction, factor=1),
    )


def _pack_row(
    layout: VectorLayout, rank: int, bias: float, factor: float, other_bias_weight: float = 0
) -> Floats:
    """Return one SGD row, shape (padded_width,), in which all `rank` factors equal `factor`."""
    row = Embeddings.from_arrays(
        np.array([bias]), np.full((1, rank), factor), np.array([other_bias_weight])
    )
    return pad_sgd_rows(layout.pack_embeddings(row))[0]


def _build_side(
    initial_row: Floats,
    entry_counts: Ints,
    penalties: Floats,
    learning_rate_factor: float,
    column_rate_scales: Floats,
    column_penalty_scales: Floats,
) -> SgdSide:
    """Compute each row's learning rate and penalty per update.

    A row's penalty is divided among its entries, so that an epoch applies it once at any degree.

    Args:
        initial_row: the initial value of every row, shape (padded_width,).
        entry_counts, penalties: shape (row_count + 1,).
        learning_rate_factor: multiplies the learning rate of every row.
        column_rate_scales, column_penalty_scales: multiply the learning rate and the penalty of
            each column, shape (padded_width,).
    """
    vectors = allocate_aligned_zeros(len(entry_counts), len(initial_row))
    vectors[:] = initial_row
    entry_penalties = penalties / np.maximum(entry_counts, 1)
    degree_damping = (
        1 + entry_counts / tuned.DEGREE_DAMPING_SCALE
    ) ** -tuned.DEGREE_DAMPING_EXPONENT
    learning_rates = learning_rate_factor * degree_damping
    # The gradients of a row's entries in one batch are summed, so divide by their expected number.
    learning_rates /= 1 + BATCH_SIZE * entry_counts / max(1, entry_counts.sum())
    max_rates = MAX_WEIGHT_DECAY / tuned.LEARNING_RATE / np.maximum(entry_penalties, 1e-9)
    learning_rates = np.minimum(learning_rates, max_rates)
    return SgdSide.from_rates(
        vectors, learning_rates, entry_penalties, column_rate_scales, column_penalty_scales
    )
