"""Samples each row's Gaussian posterior given the other side's vectors: a Gibbs half-sweep.

A vector is [bias, factors], of length `dimension`. For a row x and a neighbor y, the rating minus
y's bias has the mean x . [1, y's factors]. That target is appended to the neighbor's regressors, so
one augmented Gram matrix holds the normal equations, their right-hand side and the sum of squares.
Sixteen rows are then solved at once, one per lane: see `cholesky`.
"""

from typing import NamedTuple

import numpy as np

from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import MIN_INTERRUPTIBLE_WORK, ParallelKernel, split_by_entries
from fastcf.kernels.runtime.layout import (
    LANES,
    Csr,
    Floats,
    Ints,
    allocate_aligned_zeros,
    allocate_scratch,
    get_padded_width,
)
from fastcf.kernels.runtime.simd import REGISTER_LANES, fma, load_vector, store_vector
from fastcf.kernels.sampling.cholesky import (
    factorize_systems,
    get_element_offset,
    over_relax_noise,
    solve_transposed,
)

GATHER_BATCH_SIZE = 64  # neighbors
TABLE_CHUNK_SIZE = 4096  # rows
EMPTY_MATRIX = np.zeros((0, 0), np.float32)


class Evidence(NamedTuple):
    """The likelihood of each row, as ratings or as precomputed Gram matrices.

    Attributes:
        ratings: (row_count, neighbor_count).
        neighbor_table: (neighbor_count, width) float32, from `build_neighbor_table`.
        gram_matrices: The result of `compute_gram_matrices`. If not empty, it replaces `ratings`.
    """

    ratings: Csr
    neighbor_table: Floats
    gram_matrices: Floats = EMPTY_MATRIX


class Prior(NamedTuple):
    """A Gaussian prior with a diagonal covariance for each row.

    Attributes:
        means: (row_count, dimension) float32.
        precisions: (row_count, dimension) float32, or (1, dimension) for all rows.
        weights: (row_count,) float32 multipliers of the precision of each row's ratings.
    """

    means: Floats
    precisions: Floats
    weights: Floats


class OverRelaxation(NamedTuple):
    """Adler's over-relaxation, in which a draw is negatively correlated with the previous one.

    It preserves the stationary distribution, and reduces the variance of a mean over sweeps.

    Attributes:
        previous_draws: (row_count, dimension) float32.
        coefficient: The negated correlation with `previous_draws`, in [0, 1).
    """

    previous_draws: Floats = EMPTY_MATRIX
    coefficient: float = 0.0


NO_OVER_RELAXATION = OverRelaxation()


class Posterior(NamedTuple):
    """The result of a half-sweep.

    Attributes:
        means, draws: (row_count, dimension) float32.
        squared_errors: (row_count,) float32 sums of each draw's squared errors, weighted by the
            neighbors' precisions.
    """

    means: Floats
    draws: Floats
    squared_errors: Floats


def build_neighbor_table(vectors: Floats, weights: Floats) -> Floats:
    """Return the rows `sqrt(weight) * [1, factors, -bias]`. A rating is later added to the last.

    Args:
        vectors: (neighbor_count, dimension) float rows of [bias, factors].
        weights: (neighbor_count,) float precision multipliers.

    Returns:
        (neighbor_count, width) float32, where width is `dimension + 1` padded.
    """
    table = allocate_aligned_zeros(len(vectors), get_padded_width(vectors.shape[1] + 1))
    _fill_table(len(vectors) // TABLE_CHUNK_SIZE + 1, vectors.size / 8, vectors, weights, table)
    return table


def compute_gram_matrices(evidence: Evidence, dimension: int) -> Floats:
    """Return each row's augmented Gram matrix. Results for disjoint neighbors can be summed.

    Returns:
        (row_count, (dimension + 1) * (dimension + 2) // 2) float32 packed lower triangles.
    """
    indptr, _, _ = evidence.ratings
    triangle_size = (dimension + 1) * (dimension + 2) // 2
    gram_matrices = np.empty((len(indptr) - 1, triangle_size), np.float32)
    boundaries, work = _plan_chunks(indptr, dimension)
    _store_gram_matrices(len(boundaries) - 1, work, boundaries, evidence, dimension, gram_matrices)
    return gram_matrices


def sample_posterior(
    evidence: Evidence,
    prior: Prior,
    noise: Floats,
    over_relaxation: OverRelaxation = NO_OVER_RELAXATION,
) -> Posterior:
    """Sample each row's posterior. `noise` is (row_count, dimension) float32 standard normals."""
    posterior = Posterior(
        means=np.empty_like(noise),
        draws=np.empty_like(noise),
        squared_errors=np.empty(len(noise), np.float32),
    )
    indptr, _, _ = evidence.ratings
    boundaries, work = _plan_chunks(indptr, noise.shape[1])
    _sample_rows(
        len(boundaries) - 1, work, boundaries, evidence, prior, noise, over_relaxation, posterior
    )
    return posterior


def _plan_chunks(indptr: Ints, dimension: int) -> tuple[Ints, float]:
    """Return the chunk boundaries and the work for the rows of the ratings' `indptr`."""
    # Solving a row costs about as much as `16 + dimension` ratings.
    cumulative_cost = indptr + (16 + dimension) * np.arange(len(indptr), dtype=np.int64)
    work = float(cumulative_cost[-1]) * dimension / 8 * max(1, dimension / 32)
    chunks_for_threads = min(64, len(indptr) // 256 + 1)
    # Ctrl-C takes effect between chunks, so each must be short.
    chunks_for_interrupts = min(int(4 * work / MIN_INTERRUPTIBLE_WORK), len(indptr) // LANES)
    return split_by_entries(cumulative_cost, max(chunks_for_threads, chunks_for_interrupts)), work


@ParallelKernel
def _fill_table(chunk: int, vectors: Floats, weights: Floats, table: Floats) -> None:
    """Run `build_neighbor_table` on TABLE_CHUNK_SIZE rows. `table` is the output."""
    dimension = vectors.shape[1]
    for row in range(chunk * TABLE_CHUNK_SIZE, min(len(vectors), (chunk + 1) * TABLE_CHUNK_SIZE)):
        sqrt_weight = np.float32(np.sqrt(weights[row]))
        for column in range(1, dimension):
            table[row, column] = sqrt_weight * vectors[row, column]
        table[row, dimension] = -sqrt_weight * vectors[row, 0]
        table[row, 0] = sqrt_weight


@jit_helper
def _get_value(values: Floats, index: int) -> float:
    """Return `values[index]` without the wraparound check."""
    return values[np.uint64(index)]


@jit_helper
def _add_outer_products(
    gathered: Floats, count: int, width: int, size: int, gram: Floats, should_overwrite: bool
) -> None:
    """Add `rows.T @ rows` to the lower triangle of `gram`, in tiles of 8 registers.

    Args:
        gathered: 1-D float32 with `count` rows of `width`, of which `size` columns are used.
        gram: (width * width,) float32. Updated, or an output if `should_overwrite`.
    """
    zero = simd.zeros(REGISTER_LANES)
    for column in range(0, size, REGISTER_LANES):
        for row in range(column, size, 8):
            sums_0 = sums_1 = sums_2 = sums_3 = sums_4 = sums_5 = sums_6 = sums_7 = zero
            for start in range(0, count * width, width):
                values = simd.load_masked(gathered, start + column, REGISTER_LANES, zero)
                offset = start + row
                sums_0 = fma(values, _get_value(gathered, offset), sums_0)
                sums_1 = fma(values, _get_value(gathered, offset + 1), sums_1)
                sums_2 = fma(values, _get_value(gathered, offset + 2), sums_2)
                sums_3 = fma(values, _get_value(gathered, offset + 3), sums_3)
                sums_4 = fma(values, _get_value(gathered, offset + 4), sums_4)
                sums_5 = fma(values, _get_value(gathered, offset + 5), sums_5)
                sums_6 = fma(values, _get_value(gathered, offset + 6), sums_6)
                sums_7 = fma(values, _get_value(gathered, offset + 7), sums_7)
            tile = (sums_0, sums_1, sums_2, sums_3, sums_4, sums_5, sums_6, sums_7)
            for tile_row, sums in enumerate(tile):
                offset = (row + tile_row) * width + column
                if not should_overwrite:
                    sums = sums + simd.load_masked(gram, offset, REGISTER_LANES, zero)
                store_vector(gram, offset, sums)


@jit_helper
def _compute_gram_matrix(
    evidence: Evidence, row: int, size: int, gathered: Floats, gram: Floats
) -> None:
    """Compute the lower triangle of the augmented Gram matrix of `row`.

    Args:
        size: `dimension + 1`.
        gathered: (GATHER_BATCH_SIZE * width,) float32 scratch.
        gram: (width * width,) float32, output.
    """
    indptr, neighbors, ratings = evidence.ratings
    table = evidence.neighbor_table
    width = table.shape[1]
    row_start = np.int64(indptr[row])
    stop = np.int64(indptr[row + 1])
    last_entry = len(neighbors) - 1
    # An empty row has one empty batch, which sets `gram` to zeros.
    for start in range(row_start, max(stop, row_start + 1), GATHER_BATCH_SIZE):
        count = min(GATHER_BATCH_SIZE, stop - start)
        for index in range(count):
            table_offset = np.int64(neighbors[np.uint64(start + index)]) * width
            prefetch_entry = np.uint64(min(start + index + GATHER_BATCH_SIZE, last_entry))
            prefetch_offset = np.int64(neighbors[prefetch_entry]) * width
            for column in range(0, width, LANES):
                simd.prefetch_line(table, prefetch_offset + column)
                values = load_vector(table, table_offset + column)
                store_vector(gathered, index * width + column, values)
        for index in range(count):
            sqrt_weight = gathered[np.uint64(index * width)]
            target_offset = np.uint64(index * width + size - 1)
            gathered[target_offset] += sqrt_weight * ratings[np.uint64(start + index)]
        _add_outer_products(gathered, count, width, size, gram, start == row_start)


@jit_helper
def _pack_lower_triangle(
    gram: Floats, width: int, size: int, out: Floats, start: int, stride: int
) -> None:
    """Copy the lower triangle of the first `size` rows of the flat `gram` to `out[start::stride]`."""
    destination = np.uint64(start)
    for row in range(size):
        for source in range(np.uint64(row * width), np.uint64(row * width + row + 1)):
            out[destination] = gram[source]
            destination += np.uint64(stride)


@ParallelKernel
def _store_gram_matrices(
    chunk: int, boundaries: Ints, evidence: Evidence, dimension: int, gram_matrices: Floats
) -> None:
    """Run `compute_gram_matrices` on a chunk of rows. `gram_matrices` is the output."""
    width = evidence.neighbor_table.shape[1]
    gathered = allocate_scratch(GATHER_BATCH_SIZE * width)
    gram = allocate_scratch(width * width)
    for row in range(boundaries[chunk], boundaries[chunk + 1]):
        _compute_gram_matrix(evidence, row, dimension + 1, gathered, gram)
        _pack_lower_triangle(gram, width, dimension + 1, gram_matrices[row], 0, 1)


@ParallelKernel
def _sample_rows(
    chunk: int,
    boundaries: Ints,
    evidence: Evidence,
    prior: Prior,
    noise: Floats,
    over_relaxation: OverRelaxation,
    posterior: Posterior,
) -> None:
    """Run `sample_posterior` on a chunk of rows. The fields of `posterior` are the outputs."""
    dimension = noise.shape[1]
    width = evidence.neighbor_table.shape[1]
    size = dimension + 1
    last_pivot_offset = get_element_offset(dimension, dimension)
    gathered = allocate_scratch(GATHER_BATCH_SIZE * width)
    gram = allocate_scratch(width * width)
    # These buffers have one lane per row: element `index` is at `index * LANES + lane`.
    prior_precisions = allocate_scratch(size * LANES)
    previous_draws = allocate_scratch(size * LANES)
    systems = allocate_scratch(last_pivot_offset + LANES)
    row_scalars = simd.allocate_stack(LANES)  # the rows' weights, and then their squared errors
    prior_means = allocate_scratch(size * LANES)
    means = allocate_scratch(size * LANES)
    draws = allocate_scratch(size * LANES)
    for start in range(boundaries[chunk], boundaries[chunk + 1], LANES):
        lane_count = min(LANES, boundaries[chunk + 1] - start)

        # Transpose the rows' inputs into lanes.
        for lane in range(lane_count):
            row = start + lane
            if len(evidence.gram_matrices):
                for index in range(evidence.gram_matrices.shape[1]):
                    systems[index * LANES + lane] = evidence.gram_matrices[row, index]
            else:
                _compute_gram_matrix(evidence, row, size, gathered, gram)
                _pack_lower_triangle(gram, width, size, systems, lane, LANES)
            row_scalars[lane] = prior.weights[row]
            precision_row = min(row, len(prior.precisions) - 1)
            for index in range(dimension):
                offset = index * LANES + lane
                prior_precisions[offset] = prior.precisions[precision_row, index]
                prior_means[offset] = prior.means[row, index]
                draws[offset] = noise[row, index]
                if over_relaxation.coefficient:
                    previous_draws[offset] = over_relaxation.previous_draws[row, index]

        # Weight the likelihood, and add the prior to the diagonal and to the right-hand side.
        for offset in range(0, len(systems), LANES):
            store_vector(
                systems, offset, load_vector(systems, offset) * load_vector(row_scalars, 0)
            )
        square_sum = simd.zeros(LANES)
        for index in range(dimension):
            prior_mean = load_vector(prior_means, index * LANES)
            precision = load_vector(prior_precisions, index * LANES)
            offset = get_element_offset(index, index)
            store_vector(systems, offset, load_vector(systems, offset) + precision)
            offset = get_element_offset(dimension, index)
            store_vector(systems, offset, fma(prior_mean, precision, load_vector(systems, offset)))
            square_sum = fma(prior_mean * precision, prior_mean, square_sum)
            store_vector(means, index * LANES, simd.zeros(LANES))

        # Solve for the means, and with the noise for the draws.
        factorize_systems(systems, size, prior_precisions)
        solve_transposed(systems, dimension, means)
        if over_relaxation.coefficient:
            over_relax_noise(
                systems, dimension, means, previous_draws, over_relaxation.coefficient, draws
            )
        for index in range(dimension):
            noise_values = load_vector(draws, index * LANES)
            square_sum = fma(noise_values, noise_values, square_sum)
        solve_transposed(systems, dimension, draws)

        # The posterior's quadratic form at a draw is the last pivot plus `square_sum`. Subtracting
        # the prior's quadratic form leaves the weighted squared error.
        for index in range(dimension):
            deviation = load_vector(draws, index * LANES) - load_vector(prior_means, index * LANES)
            precision = load_vector(prior_precisions, index * LANES)
            square_sum = square_sum - deviation * deviation * precision
        weighted_errors = square_sum + load_vector(systems, last_pivot_offset)
        squared_errors = simd.clip(weighted_errors / load_vector(row_scalars, 0), 0, np.inf)
        store_vector(row_scalars, 0, squared_errors)

        for lane in range(lane_count):
            posterior.squared_errors[start + lane] = row_scalars[lane]
            for index in range(dimension):
                posterior.means[start + lane, index] = means[index * LANES + lane]
                posterior.draws[start + lane, index] = draws[index * LANES + lane]
