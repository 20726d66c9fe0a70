"""The biases and factors of users or items, and their column layout in the kernels' vectors."""

from typing import NamedTuple, Self

import numpy as np

from fastcf.kernels.ranking.factors import BIAS_COLUMN_COUNT, ITEM_BIAS, USER_BIAS
from fastcf.kernels.runtime.layout import Floats, Ints, Mask
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_floats


class Embeddings(Record, stored_as="embeddings"):
    """A pair's score is the dot product of the user's and the item's factors, plus their biases.

    A model without biases still predicts the other side's mean for an untrained row. It stores the
    means in `bias`, and sets `other_bias_weight` to 1 in untrained rows and to 0 in trained ones.
    """

    bias: Floats  # (row_count,)
    factors: Floats  # (row_count, rank)
    other_bias_weight: Floats | None = None  # (row_count,) None means 1

    @classmethod
    def from_arrays(
        cls, bias: Floats, factors: Floats | None = None, other_bias_weight: Floats | None = None
    ) -> Self:
        """Convert the arrays to float32. Without `factors`, the rank is 0."""
        if factors is None:
            factors = np.empty((len(bias), 0))
        if other_bias_weight is not None:
            other_bias_weight = np.asarray(other_bias_weight, np.float32)
        factors = np.ascontiguousarray(factors, np.float32)
        return cls(np.array(bias, np.float32), factors, other_bias_weight)

    @classmethod
    def from_factors(cls, factors: Floats) -> Self:
        """Return embeddings with these (row_count, rank) `factors`, and biases of 0."""
        return cls(np.zeros(len(factors), np.float32), np.ascontiguousarray(factors, np.float32))

    @classmethod
    def from_matrix(cls, matrix: Floats) -> Self:
        """Invert `to_matrix`."""
        return cls.from_arrays(matrix[:, 0], matrix[:, 1:])

    def __len__(self) -> int:
        return len(self.bias)

    @property
    def rank(self) -> int:
        return int(self.factors.shape[1])

    def get_other_bias_weight(self) -> Floats:
        if self.other_bias_weight is None:
            return np.ones(len(self), np.float32)
        return self.other_bias_weight

    def to_matrix(self) -> Floats:
        """Return a (row_count, 1 + rank) matrix of the bias followed by the factors."""
        return prepend_bias(self.bias, self.factors)

    def take_rows(self, rows: Ints | Mask | list[int]) -> Self:
        weight = None if self.other_bias_weight is None else self.other_bias_weight[rows]
        return type(self)(self.bias[rows], self.factors[rows], weight)

    def replace_rows(
        self, rows: Ints, new_rows: "Embeddings", code_count: int | None = None
    ) -> Self:
        """Return a copy in which `rows` have the values of `new_rows`.

        Args:
            rows: shape (n,).
            new_rows: n rows, or one for all.
            code_count: if set, `extend_rows` first extends the copy to `code_count` + 1 rows.
        """

        def replace_array_rows(array: Floats, new_values: Floats) -> Floats:
            array = array.copy() if code_count is None else extend_rows(array, code_count)
            array[rows] = new_values
            return array

        bias = replace_array_rows(self.bias, new_rows.bias)
        factors = replace_array_rows(self.factors, new_rows.factors)
        if self.other_bias_weight is None:
            return type(self)(bias, factors)
        weight = replace_array_rows(self.other_bias_weight, new_rows.get_other_bias_weight())
        return type(self)(bias, factors, weight)

    def reset_rows(self, rows: Ints) -> Self:
        """Return a copy in which `rows` equal the last row, that of unknown ids."""
        return self.replace_rows(rows, self.take_rows([-1]))

    def validate_arrays(self, name: str, row_count: int, rank: int) -> None:
        """Raise ValueError, naming the field `name`, unless the arrays are finite and of this size."""
        validate_floats(f"{name}.bias", self.bias, (row_count,))
        validate_floats(f"{name}.factors", self.factors, (row_count, rank))
        validate_floats(f"{name}.other_bias_weight", self.get_other_bias_weight(), (row_count,))


def extend_rows(array: Floats, code_count: int) -> Floats:
    """Return a copy of `array` with `code_count` + 1 rows, by repeating its last row."""
    return np.concatenate([array, array[-1:].repeat(code_count + 1 - len(array), 0)])


def prepend_bias(bias: Floats, factors: Floats) -> Floats:
    """Concatenate (row_count,) `bias` and (row_count, rank) `factors`, as the solvers take them."""
    return np.concatenate([bias[:, None], factors], axis=1)


class VectorLayout(NamedTuple):
    """The columns of one side's vectors, such that a user's dotted with an item's is their score."""

    bias_column: int
    other_bias_weight_column: int  # the other side's `bias_column`

    def pack_embeddings(self, embeddings: Embeddings, constant: float | None = None) -> Floats:
        """Return (row_count, 2 + rank) vectors. A `constant` adds a column before the factors."""
        first_factor = BIAS_COLUMN_COUNT if constant is None else BIAS_COLUMN_COUNT + 1
        vectors = np.empty((len(embeddings), first_factor + embeddings.rank), np.float32)
        vectors[:, self.bias_column] = embeddings.bias
        vectors[:, self.other_bias_weight_column] = embeddings.get_other_bias_weight()
        if constant is not None:
            vectors[:, BIAS_COLUMN_COUNT] = constant
        vectors[:, first_factor:] = embeddings.factors
        return vectors

    def unpack_vectors(self, vectors: Floats, with_weights: bool = False) -> Embeddings:
        """Invert `pack_embeddings`. `other_bias_weight` is None unless `with_weights` is set."""
        weight = vectors[:, self.other_bias_weight_column].copy() if with_weights else None
        factors = vectors[:, BIAS_COLUMN_COUNT:]
        return Embeddings.from_arrays(vectors[:, self.bias_column], factors, weight)


USER_LAYOUT = VectorLayout(USER_BIAS, ITEM_BIAS)
ITEM_LAYOUT = VectorLayout(ITEM_BIAS, USER_BIAS)


def get_factor_columns(rank: int) -> slice:
    """Return the columns of packed vectors that hold the factors."""
    return slice(BIAS_COLUMN_COUNT, BIAS_COLUMN_COUNT + rank)


def get_packed_width(rank: int) -> int:
    return BIAS_COLUMN_COUNT + rank
