"""The conjugate-gradient kernels on the problems of `AlsObjective`, against dense solves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastcf.kernels.factorization import als
from fastcf.kernels.runtime.layout import get_csr_arrays, pad_rows
from fastcf.models.als.objective import AlsObjective, sum_row_weights
from tests.helpers import naive

pytestmark = pytest.mark.kernels

ROW_COUNT = 30
COLUMN_COUNT = 90
UNOBSERVED_WEIGHT = 0.1
PENALTY = 0.01


def generate_problem(seed, rank, density):
    """Return dense weights, their CSR arrays, fixed vectors with a diagonal Gram, and the problem."""
    rng = np.random.default_rng(seed)
    shape = ROW_COUNT, COLUMN_COUNT
    weights = rng.uniform(0.5, 2, shape) * (rng.random(shape) < density)
    fixed_vectors = np.linalg.svd(rng.normal(size=(COLUMN_COUNT, rank)), full_matrices=False)[0]
    fixed_vectors *= rng.uniform(0.5, 3, rank)
    entries = get_csr_arrays(sparse.csr_array(weights))
    objective = AlsObjective(
        unobserved_weight=UNOBSERVED_WEIGHT,
        penalty=PENALTY,
        gram_eigenvalues=np.square(fixed_vectors).sum(0).astype(np.float32),
        fixed_vector_count=COLUMN_COUNT,
        fold_in_cg_steps=6,
        entry_squared_norm_ratio=4,
    )
    return weights, entries, fixed_vectors, objective.build_problem(sum_row_weights(entries))


@given(st.integers(0, 999), st.sampled_from([1, 9, 16, 20]), st.floats(0, 1))
def test_run_cg_steps_converges_to_exact_minimizer(seed, rank, density):
    weights, entries, fixed_vectors, problem = generate_problem(seed, rank, density)
    vectors = pad_rows(np.random.default_rng(seed).normal(size=(ROW_COUNT, rank)))
    als.run_cg_steps(vectors, entries, pad_rows(fixed_vectors), problem, 40)
    expected = naive.solve_als_rows(weights, fixed_vectors, UNOBSERVED_WEIGHT, PENALTY)
    assert_allclose(vectors, pad_rows(expected), atol=2e-4)


def test_replay_cg_steps_is_bitwise_equal_to_run_cg_steps():
    rank = 20
    step_count = 2
    _, entries, fixed_vectors, problem = generate_problem(0, rank, density=0.3)
    fixed_vectors = pad_rows(fixed_vectors)
    vectors = pad_rows(np.random.default_rng(0).normal(size=(ROW_COUNT, rank)))

    replayed = vectors
    residuals = []
    for step in range(step_count + 1):
        target = 1.0 if step == 0 else 0.0
        residuals.append(als.compute_residuals(replayed, entries, fixed_vectors, target))
        replayed = als.replay_cg_steps(vectors, residuals, problem, step_count)

    als.run_cg_steps(vectors, entries, fixed_vectors, problem, step_count)
    assert_array_equal(replayed, vectors)
