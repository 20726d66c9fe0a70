"""The baseline libraries that predict ratings.

Each constructor fits from arrays, so that the library's conversion of the input is timed too.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from benchmarks.baselines import DEFAULT_RANK, THREAD_COUNT
from benchmarks.datasets import Table
from fastcf.linalg.tfidf import compute_idf_weights, compute_tfidf_profiles


def _build_tag_profiles(
    taggings: Table, user_count: int, item_count: int
) -> tuple[sparse.csr_matrix | None, sparse.csr_matrix]:
    """Return the users' and the items' tag profiles, weighted as in fastcf.

    Args:
        taggings: (user, item, tag) rows, or (item, tag) rows, for which the users' are None.
    """
    _, tag_codes = np.unique(taggings[-1], return_inverse=True)

    def build_profiles(ids: np.ndarray, row_count: int) -> sparse.csr_matrix:
        is_known = ids < row_count
        entries = np.ones(is_known.sum(), np.float32), (ids[is_known], tag_codes[is_known])
        counts = sparse.csr_array(entries, (row_count, tag_codes.max() + 1))
        profiles = compute_tfidf_profiles(counts, compute_idf_weights(counts))
        return sparse.csr_matrix(profiles[:, np.unique(profiles.indices)])

    user_profiles = build_profiles(taggings[0], user_count) if len(taggings) == 3 else None
    return user_profiles, build_profiles(taggings[-2], item_count)


def _build_rating_matrix(ratings: Table) -> sparse.coo_matrix:
    return sparse.coo_matrix((ratings[2].astype(np.float32), ratings[:2]))


class Cmfrec:
    """cmfrec's ALS with conjugate gradients, in float32, with the tags as side information."""

    def __init__(
        self, ratings: Table, taggings: Table, step_count: int, penalty: float, tag_weight: float
    ) -> None:
        matrix = _build_rating_matrix(ratings)
        side_information = {}
        if tag_weight:
            user_profiles, item_profiles = _build_tag_profiles(taggings, *matrix.shape)
            side_information["I"] = item_profiles.tocoo()
            if user_profiles is not None:
                side_information["U"] = user_profiles.tocoo()
        self.model = pytest.importorskip("cmfrec").CMF(
            DEFAULT_RANK,
            penalty,
            niter=step_count,
            w_user=tag_weight or 1,
            w_item=tag_weight or 1,
            center_U=False,
            center_I=False,
            scale_lam=True,
            finalize_chol=False,
            precompute_for_predictions=False,
            nthreads=THREAD_COUNT,
        )
        self.model.fit(matrix, **side_information)
        self.ratings = ratings

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Predict ratings. An id with no training rating gets zeros, not its random initial row."""

        def gather_rows(ids, rated_ids, biases, factors):
            is_rated = np.isin(ids, rated_ids)
            rows = np.zeros((len(ids), 1 + factors.shape[1]), factors.dtype)
            rows[is_rated] = np.column_stack([biases, factors])[ids[is_rated]]
            return rows[:, 0], rows[:, 1:]

        model = self.model
        user_biases, user_factors = gather_rows(users, self.ratings[0], model.user_bias_, model.A_)
        item_biases, item_factors = gather_rows(items, self.ratings[1], model.item_bias_, model.B_)
        products = np.einsum("ij,ij->i", user_factors, item_factors)
        return model.glob_mean_ + user_biases + item_biases + products


class DefaultCmfrec(Cmfrec):
    """cmfrec with its default parameters, except for the rank and the thread count."""

    def __init__(self, ratings: Table) -> None:
        self.model = pytest.importorskip("cmfrec").CMF(DEFAULT_RANK, nthreads=THREAD_COUNT)
        self.model.fit(_build_rating_matrix(ratings))
        self.ratings = ratings


class MyFm:
    """myFM's Gibbs sampler, with a relation block of ids and tags per side. It fits on one thread."""

    def __init__(self, ratings: Table, taggings: Table, step_count: int) -> None:
        self.module = pytest.importorskip("myfm")
        row_counts = [int(ids.max()) + 2 for ids in ratings[:2]]  # the last row is for unknown ids
        tag_profiles = _build_tag_profiles(taggings, *row_counts)
        self.features = []
        group_sizes = []
        for row_count, profiles in zip(row_counts, tag_profiles, strict=True):
            groups = [sparse.eye(row_count)]
            if profiles is not None:
                groups.append(profiles)
            self.features.append(sparse.hstack(groups, "csr"))
            group_sizes += [group.shape[1] for group in groups]
        order = np.argsort(ratings[0])  # its sweeps are faster on rows sorted by user
        users, items, values = (column[order] for column in ratings)
        self.model = self.module.MyFMRegressor(DEFAULT_RANK, random_seed=0)
        self.model.fit(
            None,
            values.astype(float),
            X_rel=self._build_blocks(users, items),
            n_iter=step_count,
            n_kept_samples=max(1, 3 * step_count // 4),
            group_shapes=group_sizes,
        )

    def _build_blocks(self, users: np.ndarray, items: np.ndarray) -> list:
        return [
            self.module.RelationBlock(np.minimum(ids, features.shape[0] - 1), features)
            for ids, features in zip((users, items), self.features, strict=True)
        ]

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.model.predict(None, self._build_blocks(users, items), n_workers=THREAD_COUNT)


class Surprise:
    """Surprise's SVD. It uses one thread, and ignores `taggings`."""

    def __init__(self, ratings: Table, taggings: Table, step_count: int, penalty: float) -> None:
        surprise = pytest.importorskip("surprise")
        reader = surprise.Reader(rating_scale=(ratings[2].min(), ratings[2].max()))
        dataset = surprise.Dataset.load_from_df(pd.DataFrame(dict(enumerate(ratings))), reader)
        self.model = surprise.SVD(
            DEFAULT_RANK, step_count, lr_all=0.01, reg_all=penalty, random_state=0
        )
        self.model.fit(dataset.build_full_trainset())

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        pairs = zip(users.tolist(), items.tolist(), strict=True)
        return np.array([self.model.predict(user, item).est for user, item in pairs])
