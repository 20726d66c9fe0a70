"""The baseline libraries that make top-N lists."""

import functools
import itertools
from pathlib import Path
from typing import Self

import numpy as np
import pytest
from scipy import sparse

import fastcf
from benchmarks.baselines import DEFAULT_RANK, THREAD_COUNT
from benchmarks.baselines.blas import limit_blas_threads, select_blas_thread_count
from benchmarks.datasets import Table
from fastcf.linalg.tfidf import compute_idf_weights, compute_tfidf_profiles

IMPLICIT_GRID = [
    {"rank": rank, "regularization": penalty, "alpha": alpha}
    for rank, (penalty, alpha) in itertools.product((8, 32, 128), ((10, 3), (30, 10), (100, 30)))
]
LIGHTFM_GRID = [
    {"no_components": rank, "item_alpha": penalty, "user_alpha": penalty}
    for rank, penalty in itertools.product((16, 64), (1e-5, 1e-3))
]


def build_interaction_matrix(
    pairs: Table, shape: tuple[int, int] | None = None
) -> sparse.csr_matrix:
    """Return the users x items matrix that counts the (user, item) rows of `pairs`."""
    return sparse.csr_matrix((np.ones(len(pairs[0]), np.float32), pairs[:2]), shape)


class ImplicitAls:
    """implicit's ALS.

    It fits with one BLAS thread, as its documentation recommends, and recommends with the faster
    BLAS thread count.
    """

    def __init__(self, pairs: Table, shape: tuple[int, int] | None = None) -> None:
        self.module = pytest.importorskip("implicit.cpu.als")
        self.matrix = build_interaction_matrix(pairs, shape)
        self.matrix.data[:] = 1

    @classmethod
    def from_dataset(cls, data: fastcf.Dataset) -> Self:
        return cls(data.pairs.nonzero(), data.pairs.shape)

    def fit(self, step_count: int = 10, rank: int = DEFAULT_RANK, **parameters: float) -> Self:
        with limit_blas_threads(1):
            self.model = self.module.AlternatingLeastSquares(
                rank, iterations=step_count, num_threads=THREAD_COUNT, random_state=0, **parameters
            )
            self.model.fit(self.matrix, show_progress=False)
        return self

    def set_factors(self, user_factors: np.ndarray, item_factors: np.ndarray) -> Self:
        """Use these factors, of shapes (user_count, rank) and (item_count, rank), without a fit."""
        rank = user_factors.shape[1]
        with limit_blas_threads(1):
            self.model = self.module.AlternatingLeastSquares(rank, num_threads=THREAD_COUNT)
        self.model.user_factors = user_factors.copy()
        self.model.item_factors = item_factors.copy()
        return self

    def recommend_all(self, n: int = 10) -> np.ndarray:
        """Return the top item codes of every user, with shape (user_count, n)."""
        with limit_blas_threads(_select_recommend_thread_count()):
            return self.model.recommend(np.arange(self.matrix.shape[0]), self.matrix, N=n)[0]

    def save(self, model_path: Path, matrix_path: Path) -> None:
        self.model.save(model_path)
        sparse.save_npz(matrix_path, self.matrix, compressed=False)

    def load(self, model_path: Path, matrix_path: Path) -> tuple[object, sparse.csr_matrix]:
        return self.model.load(model_path), sparse.load_npz(matrix_path)


@functools.cache
def _select_recommend_thread_count() -> int:
    """Return the BLAS thread count with which implicit makes a batch of lists faster."""
    codes = np.arange(10_000)
    factors = np.random.default_rng(0).standard_normal((2, len(codes), DEFAULT_RANK), np.float32)
    als = ImplicitAls((codes, codes)).set_factors(*factors)
    return select_blas_thread_count(lambda: als.model.recommend(codes[:2000], als.matrix[:2000]))


class LightFm:
    """LightFM with the WARP loss. An item's features are its id and its tags."""

    def __init__(self, interactions: sparse.csr_array, item_tag_counts: sparse.csr_array) -> None:
        self.module = pytest.importorskip("lightfm")
        self.matrix = sparse.csr_matrix(interactions)
        profiles = compute_tfidf_profiles(item_tag_counts, compute_idf_weights(item_tag_counts))
        self.features = sparse.csr_matrix(sparse.hstack([sparse.eye(profiles.shape[0]), profiles]))

    @classmethod
    def from_dataset(cls, data: fastcf.Dataset) -> Self:
        return cls(data.positives(), data.item_tag_counts)

    def fit(self, step_count: int, **parameters: float) -> Self:
        self.model = self.module.LightFM(loss="warp", random_state=0, **parameters)
        self.model.fit(
            self.matrix, item_features=self.features, epochs=step_count, num_threads=THREAD_COUNT
        )
        return self

    def recommend_all(self, n: int = 10) -> np.ndarray:
        """Return the top item codes of every user, unordered, with shape (user_count, n)."""
        item_biases, item_factors = self.model.get_item_representations(self.features)
        _, user_factors = self.model.get_user_representations()
        scores = user_factors @ item_factors.T + item_biases
        scores[self.matrix.nonzero()] = -np.inf
        return np.argpartition(-scores, n)[:, :n]


def compute_baseline_precision(
    baseline: ImplicitAls | LightFm, train: fastcf.Dataset, test: fastcf.Dataset
) -> float:
    """Return the precision at 10 on `test` of a baseline that was fitted on `train`."""
    recommended_items = train.item_ids[baseline.recommend_all().ravel()]
    recommended_pairs = set(zip(train.user_ids.repeat(10), recommended_items, strict=True))
    users, items = test.pairs.nonzero()
    relevant_pairs = set(zip(test.user_ids[users], test.item_ids[items], strict=True))
    return len(recommended_pairs & relevant_pairs) / 10 / len(set(users))
