"""The objective of `TagALS`, over the row vectors x (users and tags) and the item vectors y.

    sum over entries of w (x . y - 1)^2  +  unobserved_weight * sum over all cells of (x . y)^2
    + penalty * sum over vectors v of (weight_sum(v) + unobserved_weight * cell_count(v)) |v|^2

w is an entry's weight. The frequency-scaled penalty follows Rendle, Krichene, Zhang and Koren (2022).
"""

import numpy as np

from fastcf.kernels.factorization import als
from fastcf.kernels.runtime.layout import Csr, Floats, allocate_aligned_zeros, pad_rows
from fastcf.linalg.csr import sum_row_entries
from fastcf.linalg.ridge import compute_entry_influences
from fastcf.utils.records import Record, get_field_values
from fastcf.utils.validation import validate_field, validate_floats, validate_type


class AlsObjective(Record, stored_as="als_objective"):
    """The objective of one side, given fixed vectors of the other with a diagonal Gram matrix."""

    unobserved_weight: float
    penalty: float
    gram_eigenvalues: Floats  # (rank,) the diagonal of the fixed vectors' Gram matrix
    fixed_vector_count: int
    fold_in_cg_steps: int  # FOLD_IN_CG_STEPS at fit time
    entry_squared_norm_ratio: float  # ENTRY_SQUARED_NORM_RATIO at fit time

    def build_problem(self, weight_sums: Floats) -> als.AlsProblem:
        """Return the kernel's coefficients for rows with the (row_count,) `weight_sums`."""
        preconditioner_scale = self.entry_squared_norm_ratio / self.fixed_vector_count
        diagonals = np.outer([self.unobserved_weight, preconditioner_scale], self.gram_eigenvalues)
        penalties = self.penalty * (weight_sums + self.unobserved_weight * self.fixed_vector_count)
        return als.AlsProblem(
            pad_rows(diagonals), penalties.astype(np.float32), weight_sums.astype(np.float32)
        )

    def solve_rows(self, entries: Csr, fixed_vectors: Floats) -> Floats:
        """Fold in new rows by `fold_in_cg_steps` conjugate-gradient steps from zero.

        Args:
            entries: the weights, shape (row_count, fixed_row_count).
            fixed_vectors: shape (fixed_row_count, padded_rank).

        Returns:
            The rows' vectors, shape (row_count, padded_rank).
        """
        row_count = len(entries[0]) - 1
        vectors = allocate_aligned_zeros(row_count, fixed_vectors.shape[1])
        problem = self.build_problem(sum_row_weights(entries))
        als.run_cg_steps(vectors, entries, fixed_vectors, problem, self.fold_in_cg_steps)
        return vectors

    def compute_contributions(
        self, entry_vectors: Floats, weights: Floats, target_vector: Floats
    ) -> Floats:
        """Decompose x . target_vector over the entries of one row, where x is its exact minimizer.

        Args:
            entry_vectors: the fixed vector of each entry, shape (entry_count, rank).
            weights: shape (entry_count,).
            target_vector: shape (rank,).

        Returns:
            Each entry's additive contribution, shape (entry_count,).
        """
        ridge_penalty = self.build_problem(weights.sum(keepdims=True)).penalties
        penalties = self.unobserved_weight * self.gram_eigenvalues + ridge_penalty
        return compute_entry_influences(
            entry_vectors, weights.astype(np.float64), penalties, target_vector
        )

    def validate_shapes(self, rank: int) -> None:
        """Raise ValueError unless the stored fields are valid for vectors of length `rank`."""
        validate_floats("gram_eigenvalues", self.gram_eigenvalues, (rank,))
        for name, value in get_field_values(self).items():
            if name != "gram_eigenvalues":
                validate_field(value > 0, name, "> 0", value)
        validate_type("fold_in_cg_steps", self.fold_in_cg_steps, int)


def sum_row_weights(entries: Csr) -> Floats:
    """Return the sum of each row's values, shape (row_count,)."""
    indptr, _, weights = entries
    return sum_row_entries(indptr, weights)
