"""The objective's kernels through `TagRecObjective`, compared with the dense reference."""

import numpy as np
import pytest

from fastcf import Dataset, InputError, TagRecObjective
from fastcf.kernels.factorization import objective as objective_kernels
from tests.helpers import naive, samples

pytestmark = pytest.mark.kernels

DEFAULT_THETAS = (0.4, 10, 0.004)  # theta_c, theta_d and theta


def generate_factors(data, rank):
    """Return random user, item and tag factors."""
    rng = np.random.default_rng(rank)
    vocabularies = (data.users, data.items, data.tags)
    return [rng.normal(0, rank**-0.25, (len(vocabulary), rank)) for vocabulary in vocabularies]


def assert_matches_reference(tables, rank, tag_targets="count"):
    data = Dataset(**tables)
    factors = generate_factors(data, rank)
    value, *gradients = TagRecObjective(data, tag_targets=tag_targets).value_and_grad(*factors)
    expected_value, *expected_gradients = naive.compute_tagrec_objective(
        *samples.build_dense_matrices(tables), *factors, *DEFAULT_THETAS, tag_targets == "binary"
    )
    assert value == pytest.approx(expected_value, rel=1e-6)
    assert len(gradients) == 3
    for gradient, expected in zip(gradients, expected_gradients, strict=True):
        np.testing.assert_allclose(gradient, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("tag_targets", ["count", "binary"])
@pytest.mark.parametrize("rank", [1, 16, 17, 40, 512])
def test_objective_matches_reference(rank, tag_targets):
    assert_matches_reference(samples.generate_tables(), rank, tag_targets)


def test_objective_matches_reference_with_several_bands_and_chunks(monkeypatch, always_parallel):
    monkeypatch.setattr(objective_kernels, "BAND_ENDS", (50, 200))
    assert_matches_reference(samples.generate_tables(users=500, items=400, density=0.7), rank=10)


@pytest.mark.parametrize("matrix_index", range(3))
def test_objective_gradient_matches_finite_differences(matrix_index):
    data = samples.generate_dataset()
    objective = TagRecObjective(data, theta=0.3)
    factors = generate_factors(data, 5)
    _, *gradients = objective.value_and_grad(*factors)
    direction = np.random.default_rng(matrix_index).normal(size=factors[matrix_index].shape)

    def compute_value(step):
        shifted_factors = list(factors)
        shifted_factors[matrix_index] = factors[matrix_index] + step * direction
        return objective.value_and_grad(*shifted_factors)[0]

    central_difference = (compute_value(1e-3) - compute_value(-1e-3)) / 2e-3
    expected = (gradients[matrix_index] * direction).sum()
    assert central_difference == pytest.approx(expected, rel=5e-3, abs=0.02)


def test_objective_rejects_wrong_shape():
    data = samples.generate_dataset()
    user_factors, item_factors, tag_factors = generate_factors(data, 3)
    with pytest.raises(InputError, match=r"V must have (the )?shape \(40, 3\)"):
        TagRecObjective(data).value_and_grad(user_factors, item_factors[:-1], tag_factors)
