"""The training loop of `TagALS`, shared by local and distributed fits.

A "row" is a user or a tag. Before each half-sweep both sides are rotated into the eigenbasis of
the fixed side's Gram matrix, so that a conjugate-gradient step costs O(entry_count * rank).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastcf.data.confidence import compute_confidences
from fastcf.data.dataset import Dataset
from fastcf.kernels.arrays.sparse import transpose_csr_arrays
from fastcf.kernels.factorization import als, dense
from fastcf.kernels.runtime.layout import (
    Floats,
    allocate_aligned_zeros,
    get_csr_arrays,
    get_padded_width,
)
from fastcf.linalg.csr import vstack_csr
from fastcf.models.als import constants as tuned
from fastcf.models.als.objective import AlsObjective, sum_row_weights
from fastcf.models.shards import LocalShard, Shards
from fastcf.utils.progress import track_steps


class AlsSettings(NamedTuple):
    """The parameters of `TagALS`, with the data-dependent defaults resolved."""

    rank: int
    sweeps: int
    unobserved_weight: float
    penalty: float


class AlsCheckpoint(NamedTuple):
    """A factorization on one shard, from which training can resume."""

    user_vectors: Floats  # (user_count, padded_rank)
    item_vectors: Floats  # (item_count, padded_rank)
    objective: AlsObjective  # of the users


class AlsWorker:
    """The entries and vectors of one shard's users. Shard 0 also holds the tag rows.

    In its methods, `item_vectors` has shape (item_count, padded_rank). A `rotation` and a returned
    Gram matrix of the row vectors have shape (padded_rank, padded_rank).
    """

    def __init__(
        self, data: Dataset, shard_index: int, threshold: float, tag_rows: sparse.csr_array
    ) -> None:
        entries = compute_confidences(data.events, threshold)
        self._user_count, item_count = entries.shape
        if tag_rows.nnz and shard_index == 0:
            entries = vstack_csr(entries, tag_rows)
        self._entries_by_row = get_csr_arrays(entries)
        self._entries_by_item = transpose_csr_arrays(self._entries_by_row, item_count)
        self._weight_sums = sum_row_weights(self._entries_by_row)

    def compute_totals(self) -> tuple[int, Floats]:
        """Return the number of nonempty rows and the items' weight sums, shape (item_count,)."""
        return int(np.count_nonzero(self._weight_sums)), sum_row_weights(self._entries_by_item)

    def initialize_vectors(self, item_vectors: Floats) -> Floats:
        """Set each row to the scaled sum of its items' vectors, and return the Gram matrix."""
        zeros = allocate_aligned_zeros(len(self._weight_sums), item_vectors.shape[1])
        # The residual at zero, for a target of 1, is the weighted sum of the item vectors.
        self._vectors = als.compute_residuals(zeros, self._entries_by_row, item_vectors, 1)
        row_scales = np.maximum(self._weight_sums, 1) ** -0.5
        self._vectors *= row_scales.astype(np.float32)[:, None]
        return dense.compute_gram_matrix(self._vectors)

    def restore_checkpoint(self, checkpoint: AlsCheckpoint) -> Floats:
        """Load the users from `checkpoint`, update all rows once, and return the Gram matrix."""
        padded_rank = checkpoint.item_vectors.shape[1]
        self._vectors = allocate_aligned_zeros(len(self._weight_sums), padded_rank)
        self._vectors[: self._user_count] = checkpoint.user_vectors
        self.update_row_vectors(checkpoint.item_vectors, checkpoint.objective)
        return dense.compute_gram_matrix(self._vectors)

    def rotate_vectors(self, rotation: Floats) -> None:
        """Multiply the row vectors by the (width, width) `rotation`, in place."""
        dense.multiply_matrices(self._vectors, rotation, out=self._vectors)

    def compute_item_residuals(self, item_vectors: Floats, target: float) -> Floats:
        """Return the sum of w (target - x . y) x over each item's entries, like `item_vectors`."""
        return als.compute_residuals(item_vectors, self._entries_by_item, self._vectors, target)

    def update_item_vectors(self, item_vectors: Floats, problem: als.AlsProblem) -> None:
        """Update `item_vectors` in place. Only valid for a local shard, which has all the rows."""
        als.run_cg_steps(
            item_vectors, self._entries_by_item, self._vectors, problem, tuned.CG_STEPS
        )

    def update_row_vectors(self, item_vectors: Floats, objective: AlsObjective) -> None:
        """Run CG_STEPS conjugate-gradient steps on each row, with `item_vectors` fixed."""
        problem = objective.build_problem(self._weight_sums)
        als.run_cg_steps(self._vectors, self._entries_by_row, item_vectors, problem, tuned.CG_STEPS)

    def run_half_sweep(
        self, item_vectors: Floats, rotation: Floats, objective: AlsObjective
    ) -> Floats:
        """Apply the items' `rotation` to the rows, update them, and return the Gram matrix."""
        self.rotate_vectors(rotation)
        self.update_row_vectors(item_vectors, objective)
        return dense.compute_gram_matrix(self._vectors)

    def get_user_vectors(self) -> Floats:
        """Return the vectors without the tag rows, shape (user_count, padded_rank)."""
        return self._vectors[: self._user_count]


def run_sweeps(
    shards: Shards,
    row_count: int,
    item_weight_sums: Floats,
    settings: AlsSettings,
    seed: int,
    checkpoint: AlsCheckpoint | None = None,
) -> tuple[Floats, AlsObjective]:
    """Alternate between the items and the rows. The last half-sweep updates the items.

    Args:
        shards: each shard's worker is an `AlsWorker`.
        row_count: the number of nonempty rows in all shards.
        item_weight_sums: summed over the shards, shape (item_count,).
        settings: with a `checkpoint`, `settings.rank` must equal the checkpoint's rank.
        seed: for the random initialization.
        checkpoint: replaces the random initialization. It requires a single shard.

    Returns:
        The item vectors, shape (item_count, padded_rank), and the rows' objective given them.
    """
    item_vectors = allocate_aligned_zeros(len(item_weight_sums), get_padded_width(settings.rank))
    if checkpoint:
        item_vectors[:] = checkpoint.item_vectors
        shard_grams = shards.call_workers(AlsWorker.restore_checkpoint, checkpoint)
    else:
        _randomize_vectors(item_vectors, settings.rank, seed)
        shard_grams = shards.call_workers(AlsWorker.initialize_vectors, item_vectors)

    nonempty_item_count = int(np.count_nonzero(item_weight_sums))
    for sweep in track_steps(range(settings.sweeps)):
        rotation, item_objective = _diagonalize_gram(np.sum(shard_grams, 0), row_count, settings)
        dense.multiply_matrices(item_vectors, rotation, out=item_vectors)
        shards.call_workers(AlsWorker.rotate_vectors, rotation)
        _update_item_vectors(shards, item_vectors, item_objective.build_problem(item_weight_sums))

        item_gram = dense.compute_gram_matrix(item_vectors)
        rotation, row_objective = _diagonalize_gram(item_gram, nonempty_item_count, settings)
        dense.multiply_matrices(item_vectors, rotation, out=item_vectors)
        if sweep < settings.sweeps - 1:
            shard_grams = shards.call_workers(
                AlsWorker.run_half_sweep, item_vectors, rotation, row_objective
            )
    shards.call_workers(AlsWorker.rotate_vectors, rotation)
    return item_vectors, row_objective


def _randomize_vectors(vectors: Floats, rank: int, seed: int) -> None:
    """Fill the first `rank` columns with uniform values, for a mean squared norm INITIAL_NORM^2."""
    np.random.default_rng(seed).random(dtype=np.float32, out=vectors)
    vectors -= 0.5
    vectors *= np.float32(tuned.INITIAL_NORM * (12 / rank) ** 0.5)  # the variance was 1 / 12
    vectors[:, rank:] = 0


def _diagonalize_gram(
    gram: Floats, fixed_vector_count: int, settings: AlsSettings
) -> tuple[Floats, AlsObjective]:
    """Return the rotation that diagonalizes the fixed side's `gram`, and the other's objective.

    `gram` and the rotation have shape (padded_rank, padded_rank).
    """
    rank = settings.rank
    eigenvalues, eigenvectors = np.linalg.eigh(gram[:rank, :rank])
    rotation = np.zeros_like(gram)
    rotation[:rank, :rank] = eigenvectors
    objective = AlsObjective(
        unobserved_weight=settings.unobserved_weight,
        penalty=settings.penalty,
        gram_eigenvalues=eigenvalues.clip(0).astype(np.float32),
        fixed_vector_count=max(1, fixed_vector_count),
        fold_in_cg_steps=tuned.FOLD_IN_CG_STEPS,
        entry_squared_norm_ratio=float(tuned.ENTRY_SQUARED_NORM_RATIO),
    )
    return rotation, objective


def _update_item_vectors(shards: Shards, item_vectors: Floats, problem: als.AlsProblem) -> None:
    """Run CG_STEPS conjugate-gradient steps on each row of `item_vectors`, in place."""
    if isinstance(shards, LocalShard):
        # One kernel runs all the steps of an item while its rows are in the CPU cache.
        shards.call_workers(AlsWorker.update_item_vectors, item_vectors, problem)
        return
    # Each step needs a sum over all shards: first the residual at `item_vectors` (target 1), then
    # the product with each search direction (target 0). The last replay returns the solution.
    residuals = []
    operand = item_vectors
    for step in range(tuned.CG_STEPS + 1):
        target = 1.0 if step == 0 else 0.0
        residuals.append(
            np.sum(shards.call_workers(AlsWorker.compute_item_residuals, operand, target), 0)
        )
        operand = als.replay_cg_steps(item_vectors, residuals, problem, tuned.CG_STEPS)
    item_vectors[:] = operand
