"""The TagRec paper's objective and its gradients (Zhou, Ma, King and Lyu 2009, equations 11-14).

    E = 1/2       sum over R of (r_ij - g(U_i . V_j))^2
      + theta_c/2 sum over C of (c_ik - g(U_i . T_k))^2
      + theta_d/2 sum over D of (d_jk - g(V_j . T_k))^2
      + theta/2 (|U|^2 + |V|^2 + |T|^2)

g is the logistic function, r is the rating mapped to [0, 1], and c and d are g of the user-tag and
item-tag counts. The sums are over the observed entries only.
"""

from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.factorization.objective import ObjectiveTerm, compute_l2_penalty
from fastcf.kernels.runtime.launch import use_threads
from fastcf.kernels.runtime.layout import Csr, Floats, as_contiguous_array, get_csr_arrays
from fastcf.utils.errors import InputError
from fastcf.utils.limits import MAX_RANK
from fastcf.utils.rules import (
    POSITIVE_INTEGER,
    build_choice_rule,
    build_integer_rule,
    build_number_rule,
)

TagTargets: TypeAlias = Literal["count", "binary"]
TAG_TARGETS = get_args(TagTargets)
# The paper's values.
THETA_C = 0.4
THETA_D = 10.0
THETA = 0.004
# For each of the terms R, C and D, the indices in (U, V, T) of its row and column factors.
TERM_FACTOR_INDICES = ((0, 1), (0, 2), (1, 2))


def compute_logistic(values: Floats) -> Floats:
    """Return g(values). The exponent is clipped, so that float32 does not overflow."""
    return 1 / (1 + np.exp(np.minimum(-values, 80)))


def build_tag_targets(tag_counts: sparse.csr_array, tag_targets: TagTargets) -> Csr:
    """Return the CSR arrays of `tag_counts`, with g(count) or 1 as the values."""
    indptr, tags, counts = get_csr_arrays(tag_counts)
    targets = compute_logistic(counts) if tag_targets == "count" else np.ones_like(counts)
    return indptr, tags, targets


def _build_rating_targets(data: Dataset) -> Csr:
    """Return the CSR arrays of the ratings mapped to [0, 1], or to 0.5 if they are constant."""
    indptr, items, ratings = get_csr_arrays(data.ratings)
    low, high = data.scale or (0, 0)
    targets = (ratings - low) / (high - low) if low < high else np.full_like(ratings, 0.5)
    return indptr, items, targets


class TagRecObjective:
    """Equation 11 of the TagRec paper, for use with a custom optimizer.

    An evaluation costs O((nR + nC + nD) * rank), in float32 with float64 sums.

    Args:
        data: the ratings and tags.
        theta_c, theta_d: the weights of the user-tag and item-tag terms.
        theta: the L2 penalty on all factors.
        tag_targets: "count" for g(count), as in equations 4 and 7; "binary" for 1.
        threads: the number of threads; by default one for each core.

    Attributes:
        sizes: the numbers of users, items and tags.

    Example:
        >>> fastcf.TagRecObjective(fastcf.Dataset(([1, 2], [7, 7], [5, 1]))).sizes
        (2, 1, 0)
    """

    def __init__(
        self,
        data: Dataset,
        theta_c: float = THETA_C,
        theta_d: float = THETA_D,
        theta: float = THETA,
        tag_targets: TagTargets = "count",
        threads: int | None = None,
    ) -> None:
        build_number_rule(at_least=0).validate_arguments(
            theta_c=theta_c, theta_d=theta_d, theta=theta
        )
        build_choice_rule(*TAG_TARGETS).validate_arguments(tag_targets=tag_targets)
        POSITIVE_INTEGER.allow_none().validate_arguments(threads=threads)
        self.theta = float(theta)
        self.threads = threads
        self.sizes = len(data.users), len(data.items), len(data.tags)
        _, item_count, tag_count = self.sizes
        with use_threads(threads):
            self.terms = [
                ObjectiveTerm(_build_rating_targets(data), item_count, 1.0),
                ObjectiveTerm(
                    build_tag_targets(data.user_tag_counts, tag_targets), tag_count, theta_c
                ),
                ObjectiveTerm(
                    build_tag_targets(data.item_tag_counts, tag_targets), tag_count, theta_d
                ),
            ]

    def value_and_grad(
        self, U: ArrayLike, V: ArrayLike, T: ArrayLike
    ) -> tuple[float, Floats, Floats, Floats]:
        """Evaluate the objective and its gradients, in one pass over the entries.

        Args:
            U, V, T: shapes (user_count, rank), (item_count, rank) and (tag_count, rank), in the
                order of the data's ids.

        Returns:
            E, followed by dE/dU, dE/dV and dE/dT with the same shapes as the arguments.

        Example:
            >>> objective = fastcf.TagRecObjective(fastcf.Dataset(([1, 2], [7, 7], [5, 1])))
            >>> objective.value_and_grad(*(np.zeros((rows, 3)) for rows in objective.sizes))[0]
            0.25
        """
        factors = [as_contiguous_array(matrix, np.float32) for matrix in (U, V, T)]
        self._validate_factors(factors)
        penalties = []
        gradients = []
        with use_threads(self.threads):
            for matrix in factors:
                penalty, gradient = compute_l2_penalty(matrix, self.theta)
                penalties.append(penalty)
                gradients.append(gradient)
            value = sum(penalties)
            for term, (left, right) in zip(self.terms, TERM_FACTOR_INDICES, strict=True):
                value += term.add_gradients(
                    factors[left], factors[right], gradients[left], gradients[right]
                )
        user_gradient, item_gradient, tag_gradient = gradients
        return value, user_gradient, item_gradient, tag_gradient

    def weighted_degrees(self) -> list[Floats]:
        """Compute the total weight of each row's entries, for use as a diagonal preconditioner.

        Returns:
            Arrays of shapes (user_count,), (item_count,) and (tag_count,).

        Example:
            >>> fastcf.TagRecObjective(fastcf.Dataset(([1, 2], [7, 7], [5, 1]))).weighted_degrees()[1]
            array([2.])
        """
        degrees = [np.zeros(size) for size in self.sizes]
        for term, factor_indices in zip(self.terms, TERM_FACTOR_INDICES, strict=True):
            for index, entry_counts in zip(factor_indices, term.entry_counts, strict=True):
                degrees[index] += term.weight * entry_counts
        return degrees

    def _validate_factors(self, factors: list[Floats]) -> None:
        """Raise InputError unless U, V and T have `sizes` rows and a common, valid rank."""
        rank = factors[0].shape[-1] if factors[0].ndim else 0
        for name, matrix, row_count in zip("UVT", factors, self.sizes, strict=True):
            if matrix.shape != (row_count, rank):
                raise InputError(
                    f"{name} must have the shape {(row_count, rank)}, got {matrix.shape}"
                )
        build_integer_rule(1, MAX_RANK).validate_arguments(rank=rank)
