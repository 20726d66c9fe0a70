"""The ALS of three libraries behind one signature, and their tuning."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse

import fastcf
from benchmarks.baselines import THREAD_COUNT
from benchmarks.baselines.blas import limit_blas_threads
from benchmarks.baselines.ranking import ImplicitAls, build_interaction_matrix
from benchmarks.datasets import select_rows

SWEEP_COUNT = 5
MAX_VALIDATION_USERS = 4000


class AlsSettings(NamedTuple):
    unobserved_weight: float  # relative to a positive's weight of 1
    penalty_factor: float  # multiplies the library's typical penalty


SETTINGS_GRID = [AlsSettings(*values) for values in itertools.product((0.01, 0.03), (1 / 3, 1, 3))]
DEFAULT_SETTINGS = AlsSettings(0.01, 1)

FitFunction = Callable[[sparse.csr_matrix, int, AlsSettings], object]


def fit_tag_als(matrix: sparse.csr_matrix, rank: int, settings: AlsSettings) -> fastcf.TagALS:
    penalty = 0.003 * settings.penalty_factor
    model = fastcf.TagALS(rank, SWEEP_COUNT, settings.unobserved_weight, penalty, progress=False)
    return model.fit(fastcf.Dataset(interactions=matrix))


def fit_implicit(matrix: sparse.csr_matrix, rank: int, settings: AlsSettings) -> object:
    module = pytest.importorskip("implicit.cpu.als")
    with limit_blas_threads(1):
        model = module.AlternatingLeastSquares(
            rank,
            regularization=1.3 * settings.penalty_factor / settings.unobserved_weight,
            alpha=1 / settings.unobserved_weight,
            iterations=SWEEP_COUNT,
            num_threads=THREAD_COUNT,
            random_state=0,
        )
        model.fit(matrix, show_progress=False)
    return model


def fit_irspack(matrix: sparse.csr_matrix, rank: int, settings: AlsSettings) -> object:
    model = pytest.importorskip("irspack").IALSRecommender(
        matrix,
        rank,
        alpha0=settings.unobserved_weight,
        reg=0.003 * settings.penalty_factor,
        train_epochs=SWEEP_COUNT,
        n_threads=THREAD_COUNT,
    )
    return model.learn()


def _get_factors(model: object, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the user and the item factors, indexed like the training matrix of `shape`."""
    if isinstance(model, fastcf.TagALS):
        user_factors = np.zeros((shape[0], model.rank), np.float32)
        item_factors = np.zeros((shape[1], model.rank), np.float32)
        # The scorer's last rows are for unknown ids.
        user_factors[model.data_.user_ids] = model.scorer_.users.factors[:-1]
        item_factors[model.data_.item_ids] = model.scorer_.items.factors[:-1]
        return user_factors, item_factors
    if hasattr(model, "user_factors"):
        return model.user_factors, model.item_factors
    return model.get_user_embedding(), model.get_item_embedding()


def compute_recall_at_20(
    model: object, train: sparse.csr_matrix, test: sparse.csr_matrix, max_users: int | None = None
) -> float:
    """Return the mean recall at 20. implicit's code ranks the factors of every library."""
    users = np.flatnonzero(np.diff(test.indptr))
    if max_users:
        users = users[:: 1 + len(users) // max_users]
    ranker = ImplicitAls(train.nonzero(), train.shape)
    ranker.set_factors(*_get_factors(model, train.shape))
    top_items, _ = ranker.model.recommend(users, train[users], N=20)
    hit_counts = test[users[:, None], top_items].sum(1)
    return float(np.mean(hit_counts / test[users].sum(1)))


def select_settings(
    fit_model: FitFunction, matrix: sparse.csr_matrix, rank: int, grid: Sequence[AlsSettings]
) -> AlsSettings:
    """Return the settings of `grid` with the best recall on a random tenth of `matrix`'s entries."""
    pairs = matrix.nonzero()
    is_held_out = np.random.default_rng(0).random(matrix.nnz) < 0.1
    train = build_interaction_matrix(select_rows(pairs, ~is_held_out), matrix.shape)
    validation = build_interaction_matrix(select_rows(pairs, is_held_out), matrix.shape)

    def compute_validation_recall(settings: AlsSettings) -> float:
        model = fit_model(train, rank, settings)
        return compute_recall_at_20(model, train, validation, MAX_VALIDATION_USERS)

    return max(grid, key=compute_validation_recall)
