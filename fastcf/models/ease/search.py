"""Coordinate search for the settings of `TagEASE`, on validation folds of the training pairs."""

import functools
import weakref
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.data.holdout import generate_validation_splits, sample_users
from fastcf.kernels.arrays.sparse import expand_indptr, locate_entries
from fastcf.kernels.ranking.products import multiply_sparse_dense, pad_to_dense_width
from fastcf.kernels.ranking.ranks import compute_blended_ranks
from fastcf.kernels.runtime.layout import Floats, get_csr_arrays
from fastcf.linalg.csr import count_column_entries, filter_entries
from fastcf.linalg.top_k import find_top_k
from fastcf.models.ease import constants as tuned
from fastcf.models.ease.features import (
    EaseFeatures,
    EaseSettings,
    estimate_feature_bytes,
    estimate_score_norm,
)
from fastcf.models.ease.solver import (
    can_use_woodbury,
    compute_gram,
    solve_by_woodbury,
    solve_from_gram,
)
from fastcf.utils.caching import cached_property
from fastcf.utils.limits import check_memory
from fastcf.utils.progress import track_steps

# The candidate values of each setting, in the order in which the settings are searched.
SEARCH_GRIDS = {
    "plain_share": (0, 0.15, 0.35, 0.6, 0.85, 1),
    "own_weight": (0, 0.15, 0.35, 0.7, 1.4),
    "penalty": (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000),
    "popularity": (-0.6, -0.45, -0.3, -0.15, 0, 0.15, 0.3),
    "own_popularity": (0, 0.5, 1),
    "tag_weight": (0.5, 2, 6),
}
# Each value of these settings needs a new regression, so only adjacent grid values are evaluated.
REGRESSION_SETTINGS = ("penalty", "tag_weight")
SEARCH_PASS_COUNT = 2  # over all the free settings
TRAIN_FRACTION = 0.8  # of each user's pairs, in a fold
SCORE_CACHE_SIZE = 6  # score matrices per fold and component


class _ValidationFold:
    """One validation split, restricted to the most popular items and a sample of the users.

    Its score matrices have shape (sampled_user_count, len(items)).
    """

    def __init__(
        self,
        data: Dataset,
        split: tuple[Dataset, Dataset],
        threshold: float | None,
        weighting: bool,
        seed: int,
    ) -> None:
        train, validation = split
        self.features = EaseFeatures(train, threshold, weighting)
        self.items = np.sort(find_top_k(count_column_entries(data.pairs), tuned.MAX_SEARCH_ITEMS))

        labels = validation.positives(threshold)
        if data.events.has_repeats:  # a training pair is never recommended
            labels = _remove_pairs(labels, train.pairs)
        labels = labels[:, self.items]
        has_labels = np.diff(labels.indptr) > 0
        has_history = np.diff(train.events.indptr) > 0
        users = sample_users(
            np.flatnonzero(has_labels & has_history),
            tuned.MAX_SEARCH_USERS,
            np.random.default_rng(seed),
        )
        self.labels = labels[users]
        self.seen_items = train.pairs[users][:, self.items]
        profiles = self.features.user_profiles[users]
        self.item_profiles = profiles[:, self.items]
        self.tag_profiles = profiles[:, len(data.items) :]

        # A weak proxy avoids a reference cycle, which would keep the fold alive after the search.
        proxy = weakref.proxy(self)
        self._get_regression_scores = functools.lru_cache(SCORE_CACHE_SIZE)(
            functools.partial(_ValidationFold._compute_regression_scores, proxy)
        )
        self._get_tag_match_scores = functools.lru_cache(SCORE_CACHE_SIZE)(
            functools.partial(_ValidationFold._compute_tag_match_scores, proxy)
        )

    def compute_gains(self, settings: EaseSettings) -> Floats:
        """Return the rank-discounted gain of each held-out pair, shape (labels.nnz,)."""
        # A component of weight 0 reuses the scores of the other, which saves a regression.
        tag_weight = settings.tag_weight if settings.plain_share < 1 else 0
        scores_with_tags = self._get_regression_scores(settings.penalty, tag_weight)
        scores_without_tags = scores_with_tags
        if settings.plain_share:
            scores_without_tags = self._get_regression_scores(settings.penalty, 0)
        tag_match_scores = self._get_tag_match_scores(settings.own_popularity)
        ranks = compute_blended_ranks(
            (scores_with_tags, scores_without_tags, tag_match_scores),
            (1 - settings.plain_share, settings.plain_share, settings.own_weight),
            self.features.popularity[self.items] ** settings.popularity,
            self.seen_items,
            self.labels,
        )
        return (1 + ranks / tuned.GAIN_RANK_SCALE) ** -2

    @cached_property
    def _user_gram(self) -> Floats:
        return compute_gram(self.features.user_columns[self.items])

    @cached_property
    def _tag_gram(self) -> Floats:
        return compute_gram(self.features.tag_columns[self.items])

    def _compute_regression_scores(self, penalty: float, tag_weight: float) -> Floats:
        feature_matrix = self.features.build_feature_matrix(tag_weight, self.items)
        penalties = self.features.compute_penalties(penalty, tag_weight)[self.items]
        if can_use_woodbury(feature_matrix, penalties):
            weights = solve_by_woodbury(feature_matrix, penalties)
        else:
            gram = self._user_gram + np.float32(tag_weight) * self._tag_gram
            weights = solve_from_gram(gram, penalties)
        return self._compute_scores(self.item_profiles, weights, normalize=self.features.weighting)

    def _compute_tag_match_scores(self, popularity_exponent: float) -> Floats:
        sparse_weights = self.features.build_tag_match_weights(popularity_exponent)[:, self.items]
        weights = pad_to_dense_width(sparse_weights.toarray())
        return self._compute_scores(self.tag_profiles, weights, normalize=True)

    def _compute_scores(
        self, profiles: sparse.csr_array, weights: Floats, normalize: bool
    ) -> Floats:
        scores = multiply_sparse_dense(get_csr_arrays(profiles), weights)[:, : len(self.items)]
        norm = estimate_score_norm(profiles, weights) if normalize else 1
        return scores / np.float32(norm)


def _remove_pairs(matrix: sparse.csr_array, pairs: sparse.csr_array) -> sparse.csr_array:
    """Return `matrix` without the entries that also occur in `pairs`."""
    indptr, items, _ = get_csr_arrays(pairs)
    _, is_in_pairs = locate_entries(indptr, items, expand_indptr(matrix.indptr), matrix.indices)
    return filter_entries(matrix, ~is_in_pairs)


def _check_search_memory(data: Dataset, fold_count: int) -> None:
    """Check the memory of one more fold, one solve, and the score caches of `fold_count` folds."""
    item_count = min(tuned.MAX_SEARCH_ITEMS, len(data.items))
    user_count = min(tuned.MAX_SEARCH_USERS, len(data.users))
    score_matrix_count = (SCORE_CACHE_SIZE + len(SEARCH_GRIDS["own_popularity"])) * fold_count + 3
    score_bytes = 4 * score_matrix_count * user_count * item_count
    solver_bytes = 17 * item_count**2
    check_memory(
        solver_bytes + score_bytes + estimate_feature_bytes(data),
        "TagEASE's search for its settings",
        "set penalty, tag_weight, plain_share and popularity, with own_weight=0",
    )


def _build_folds(
    data: Dataset, threshold: float | None, weighting: bool, seed: int
) -> list[_ValidationFold]:
    """Add folds until they hold TARGET_VALIDATION_PAIRS labels or there are MAX_FOLDS."""
    splits = generate_validation_splits(data, TRAIN_FRACTION, seed)
    folds: list[_ValidationFold] = []
    label_count = 0
    while label_count < tuned.TARGET_VALIDATION_PAIRS and len(folds) < tuned.MAX_FOLDS:
        _check_search_memory(data, len(folds) + 1)
        fold = _ValidationFold(data, next(splits), threshold, weighting, seed + len(folds))
        folds.append(fold)
        label_count += fold.labels.nnz
    return folds


def _list_candidates(settings: EaseSettings, name: str) -> list[EaseSettings]:
    """Return the grid points that differ from `settings` at most in the setting `name`."""
    values = SEARCH_GRIDS[name]
    if name in REGRESSION_SETTINGS:
        index = values.index(getattr(settings, name))
        values = values[max(0, index - 1) : index + 2]
    return [settings._replace(**{name: value}) for value in values]


def search_settings(
    data: Dataset,
    threshold: float | None,
    weighting: bool,
    seed: int,
    fixed_values: dict[str, float],
) -> Iterator[tuple[EaseSettings, float]]:
    """Run a coordinate search over the settings that are not in `fixed_values`.

    Yields:
        The initial settings and then each significant improvement, with its mean validation gain.
        If the search is skipped, only the initial settings, with a gain of 0.
    """
    best_settings = EaseSettings(**fixed_values)
    free_names = [name for name in SEARCH_GRIDS if name not in fixed_values]
    folds = _build_folds(data, threshold, weighting, seed) if free_names and data.n_pairs else []
    label_count = sum(fold.labels.nnz for fold in folds)
    if label_count < tuned.MIN_VALIDATION_PAIRS:
        yield best_settings, 0.0
        return

    @functools.cache
    def compute_gains(settings: EaseSettings) -> Floats:
        return np.concatenate([fold.compute_gains(settings) for fold in folds])

    def compute_mean_gain(settings: EaseSettings) -> float:
        return float(compute_gains(settings).mean())

    def is_improvement(candidate: EaseSettings) -> bool:
        differences = compute_gains(candidate) - compute_gains(best_settings)
        min_difference = tuned.MIN_GAIN_STANDARD_ERRORS * differences.std() / label_count**0.5
        return bool(differences.mean() > min_difference)

    yield best_settings, compute_mean_gain(best_settings)
    for name in track_steps(free_names * SEARCH_PASS_COUNT):
        while improvements := list(filter(is_improvement, _list_candidates(best_settings, name))):
            best_settings = max(improvements, key=compute_mean_gain)
            yield best_settings, compute_mean_gain(best_settings)
