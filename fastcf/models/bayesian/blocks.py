"""Blocked sampling of long vectors, which makes the cost of a sweep linear in the rank.

Each block of factors is sampled jointly with the bias. Its targets are the partial residuals: the
ratings minus the dot products of all other blocks.
"""

import math
from typing import NamedTuple

import numpy as np

from fastcf.kernels.runtime.layout import Csr, Floats
from fastcf.kernels.sampling.gaussian import Evidence, build_neighbor_table
from fastcf.kernels.sampling.residuals import add_dot_products

# With the bias and the target, these numbers of factors fill 32 and 48 SIMD lanes.
MAX_BLOCK_SIZE = 30
MAX_SINGLE_BLOCK_RANK = 46
# Columns per pass of a residual update, so that the other side's rows stay in the CPU cache.
RESIDUAL_UPDATE_BATCH_SIZE = 64


class FactorBlock(NamedTuple):
    """The columns [start, stop) of vectors of shape (row_count, 1 + rank). Column 0 is the bias."""

    start: int
    stop: int
    # The columns whose dot products are added to or subtracted from the partial residuals before
    # this block is sampled: all later blocks for the first, and otherwise the previous and this one.
    update_columns: slice

    def get_factors(self, vectors: Floats) -> Floats:
        """Return a view of the block's columns, shape (row_count, stop - start)."""
        return vectors[:, self.start : self.stop]

    def build_residual_update(self, samples: Floats) -> Floats:
        """Return the `update_columns` of `samples`, negated where they are outside this block."""
        columns = np.arange(samples.shape[1])[self.update_columns]
        is_in_block = (self.start <= columns) & (columns < self.stop)
        signs = np.where(is_in_block, np.float32(1), np.float32(-1))
        return samples[:, self.update_columns] * signs

    def extract_columns(self, vectors: Floats) -> Floats:
        """Return the bias and the block's factors, shape (row_count, 1 + stop - start)."""
        if self.start == 1 and self.stop == vectors.shape[1]:
            return vectors
        return np.concatenate([vectors[:, :1], self.get_factors(vectors)], axis=1)

    def replace_columns(self, vectors: Floats, block_vectors: Floats) -> Floats:
        """Return `vectors` with the columns of `extract_columns` replaced. It may be modified."""
        if block_vectors.shape == vectors.shape:
            return block_vectors
        vectors[:, 0] = block_vectors[:, 0]
        vectors[:, self.start : self.stop] = block_vectors[:, 1:]
        return vectors


def split_into_blocks(rank: int) -> list[FactorBlock]:
    """Split the factor columns 1 to `rank` into blocks of nearly equal size."""
    block_count = 1 if rank <= MAX_SINGLE_BLOCK_RANK else math.ceil(rank / MAX_BLOCK_SIZE)
    boundaries = [1 + index * rank // block_count for index in range(block_count + 1)]
    blocks = [FactorBlock(1, boundaries[1], update_columns=slice(boundaries[1], None))]
    for stop in boundaries[2:]:
        previous = blocks[-1]
        blocks.append(FactorBlock(previous.stop, stop, update_columns=slice(previous.start, stop)))
    return blocks


class HalfSweep:
    """The partial residuals of one side's ratings, given the other side's samples.

    Args:
        ratings: shape (row_count, other_count). They are not modified.
        other_vectors: shape (other_count, 1 + rank).
        other_noise_precisions: shape (other_count,).
    """

    def __init__(self, ratings: Csr, other_vectors: Floats, other_noise_precisions: Floats) -> None:
        self._other_vectors = other_vectors
        self._other_noise_precisions = other_noise_precisions
        indptr, indices, values = ratings
        rank = other_vectors.shape[1] - 1
        if len(split_into_blocks(rank)) > 1:
            values = values.copy()
        self._residuals = indptr, indices, values

    def build_likelihood(self, block: FactorBlock, residual_update: Floats) -> Evidence:
        """Update the partial residuals for `block`, and return its likelihood.

        Call this once for each block, in order. `residual_update` is the result of
        `block.build_residual_update` for this side's current samples.
        """
        other_columns = self._other_vectors[:, block.update_columns]
        for offset in range(0, residual_update.shape[1], RESIDUAL_UPDATE_BATCH_SIZE):
            batch = slice(offset, offset + RESIDUAL_UPDATE_BATCH_SIZE)
            add_dot_products(self._residuals, residual_update[:, batch], other_columns[:, batch])
        neighbor_table = build_neighbor_table(
            block.extract_columns(self._other_vectors), self._other_noise_precisions
        )
        return Evidence(self._residuals, neighbor_table)
