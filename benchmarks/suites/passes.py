"""Builds functions that make one training pass. These depend on fastcf's internal names."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

import fastcf
from fastcf.data.encoded_tables import EncodedTables
from fastcf.data.events import Events
from fastcf.data.taggings import Taggings
from fastcf.data.vocabulary import Vocabulary
from fastcf.kernels.arrays.sparse import transpose_csr_arrays
from fastcf.kernels.factorization import grid, sgd
from fastcf.kernels.factorization.link import LogisticLink
from fastcf.kernels.runtime.layout import get_csr_arrays
from fastcf.kernels.sampling import gaussian
from fastcf.kernels.semantic import em
from fastcf.linalg.tfidf import compute_tfidf_profiles
from fastcf.models.bayesian.blocks import HalfSweep, split_into_blocks
from fastcf.models.bayesian.hyperpriors import TagEffects
from fastcf.models.cfui.workers import TopicWorker

Pass = Callable[[], object]

# The number of items, and of tags, in the generated data.
COLUMN_COUNT = 10_000
DEFAULT_ROW_LENGTH = 100


def _generate_matrix(entry_count: int, row_count: int | None = None) -> sparse.csr_array:
    """Return a matrix of values from 1 to 5, with rows of equal length and skewed columns."""
    rng = np.random.default_rng(0)
    row_count = row_count or max(1, entry_count // DEFAULT_ROW_LENGTH)
    row_length = max(1, entry_count // row_count)
    # Each row has one entry in each of `row_length` column ranges, whose widths grow geometrically.
    boundaries = np.geomspace(1, max(2, COLUMN_COUNT - row_length), row_length + 1)
    widths = np.maximum(1, np.diff(boundaries).astype(np.int32))
    indices = rng.integers(widths, size=(row_count, row_length), dtype=np.int32)
    indices += widths.cumsum(dtype=np.int32) - widths
    values = rng.integers(1, 6, indices.size, np.int8).astype(np.float32)
    indptr = np.arange(row_count + 1, dtype=np.int32) * row_length
    return sparse.csr_array((values, indices.ravel(), indptr), (row_count, COLUMN_COUNT))


def generate_dataset(rating_count: int, user_tag_count: int, item_tag_count: int) -> fastcf.Dataset:
    """Return a data set whose three matrices have about these numbers of entries."""
    ratings = _generate_matrix(rating_count)
    user_count, item_count = ratings.shape
    tables = EncodedTables(
        users=Vocabulary("user", np.arange(user_count)),
        items=Vocabulary("item", np.arange(item_count)),
        tags=Vocabulary("tag", np.arange(COLUMN_COUNT)),
        events=Events(ratings.indptr, ratings.indices, item_count, ratings.data),
        taggings=Taggings.create_empty(),
        anonymous_tag_counts=_generate_matrix(item_tag_count, item_count),
        scale=(1, 5),
    )
    data = fastcf.Dataset(contents=tables)
    data.user_tag_counts = _generate_matrix(user_tag_count, user_count)
    return data


def _generate_factors(row_count: int, rank: int) -> np.ndarray:
    return 0.1 * np.random.default_rng(0).standard_normal((row_count, rank), np.float32)


def build_objective_pass(data: fastcf.Dataset, rank: int) -> Pass:
    objective = fastcf.TagRecObjective(data)
    factors = [_generate_factors(row_count, rank) for row_count in objective.sizes]
    return partial(objective.value_and_grad, *factors)


def build_sgd_epoch(data: fastcf.Dataset, rank: int) -> Pass:
    def build_side(row_count: int) -> sgd.SgdSide:
        rows = sgd.pad_sgd_rows(_generate_factors(row_count, rank))
        return sgd.SgdSide.from_rates(rows, *np.full((2, row_count), 0.01), *np.ones((2, rank)))

    terms = []
    for matrix in (data.ratings, data.user_tag_counts, data.item_tag_counts):
        arrays = get_csr_arrays(matrix)
        statistics = grid.compute_matrix_statistics(arrays, matrix.shape[1])
        terms.append((grid.build_grid(arrays, statistics), *map(build_side, matrix.shape)))

    def run_epoch() -> None:
        for term in terms:
            sgd.run_epoch(*term, LogisticLink(0, 6), 1, 1, np.random.default_rng(0))

    return run_epoch


def build_gibbs_sweep(data: fastcf.Dataset, rank: int) -> Pass:
    """Return both half-sweeps and the sampling of the tag vectors. A sweep reads no user tags."""
    rng = np.random.default_rng(0)
    ratings_by_user = get_csr_arrays(data.ratings)
    ratings_by_item = transpose_csr_arrays(ratings_by_user, len(data.items))
    user_vectors = _generate_factors(len(data.users), rank + 1)
    item_vectors = _generate_factors(len(data.items), rank + 1)
    tag_profiles = compute_tfidf_profiles(data.item_tag_counts, np.ones(len(data.tags)))
    tag_effects = TagEffects(tag_profiles, rank + 1)
    precisions = np.ones((1, rank + 1), np.float32)

    def run_half_sweep(ratings, vectors: np.ndarray, fixed_vectors: np.ndarray) -> None:
        half_sweep = HalfSweep(ratings, fixed_vectors, np.ones(len(fixed_vectors), np.float32))
        for block in split_into_blocks(rank):
            means = block.extract_columns(vectors)
            scales = np.ones(len(vectors), np.float32)
            prior = gaussian.Prior(means, block.extract_columns(precisions), scales)
            likelihood = half_sweep.build_likelihood(block, block.build_residual_update(vectors))
            gaussian.sample_posterior(likelihood, prior, means)

    def run_sweep() -> None:
        run_half_sweep(ratings_by_user, user_vectors, item_vectors)
        run_half_sweep(ratings_by_item, item_vectors, user_vectors)
        tag_effects.sample_vectors(item_vectors, precisions[0], rng)

    return run_sweep


FACTORIZATION_PASSES = {
    "objective": build_objective_pass,
    "SGD epoch": build_sgd_epoch,
    "Gibbs sweep": build_gibbs_sweep,
}


def build_em_pass(data: fastcf.Dataset, model: fastcf.TSA) -> Pass:
    """Fit `model` with no iterations, and return one EM pass from that initial state."""
    scorer = model.set_params(iterations=0).fit(data).scorer_
    worker = TopicWorker(fastcf.Query.of(data), scorer.topics, None)
    return partial(worker.run_em_pass, scorer.estimates[-1] ** model.annealing)


def build_em_pass_with_workset(data: fastcf.Dataset, workset_size: int) -> Pass:
    """Return one EM pass in which each user has `workset_size` random workset items."""
    user_count = len(data.users)
    scorer = fastcf.TSA(iterations=0).learn(data)
    workset = _generate_matrix(user_count * workset_size, user_count).indices.reshape(
        user_count, -1
    )
    users = scorer.encode_query(fastcf.Query.of(data))._replace(
        workset=workset, workset_weights=np.full(workset.shape, 0.1, np.float32)
    )
    no_output = np.empty((0, 0), np.float32)
    return partial(em.run_em_pass, users, scorer.topics, scorer.estimates[-1], no_output)
