"""A linear item-to-item ranker over co-occurrence, item tags and user tags.

score = [ (1 - plain_share) * EASE on users and tags  +  plain_share * EASE on users only
          + own_weight * the match of the user's tags with the item's ] * item popularity factor
"""

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.ranking.products import get_dense_width
from fastcf.kernels.runtime.layout import Floats, allocate_aligned_zeros
from fastcf.linalg.csr import scale_columns, vstack_csr
from fastcf.linalg.top_k import keep_largest_entries
from fastcf.models.base import Model
from fastcf.models.ease import constants as tuned
from fastcf.models.ease.features import (
    EaseFeatures,
    EaseSettings,
    estimate_feature_bytes,
    estimate_score_norm,
)
from fastcf.models.ease.scorer import EaseScorer
from fastcf.models.ease.search import search_settings
from fastcf.models.ease.solver import count_weights_per_item, solve_in_blocks, solve_regression
from fastcf.models.parameters import log_range, parameter
from fastcf.utils.limits import check_memory


class TagEASE(Model):
    """A linear ranker. Tags are optional, and each parameter that is None is selected by validation.

    With `weighting=False` and `plain_share`, `own_weight` and `popularity` at 0 it is CEASE; and
    with `tag_weight` at 0 too, EASE.

    Example:
        >>> model = fastcf.TagEASE(popularity=0).fit(fastcf.synthetic(300, 200, 6000))
        >>> model.settings_["popularity"]
        0.0
    """

    penalty: float | None = parameter(
        None,
        "the ridge penalty, relative to the mean diagonal entry of the Gram matrix",
        at_least=0,
        search=log_range(0.3, 300),
    )
    tag_weight: float | None = parameter(
        None,
        "the weight of the tags relative to the users in the Gram matrix",
        at_least=0,
        search=log_range(0.2, 10),
    )
    plain_share: float | None = parameter(
        None,
        "the weight of a second regression, on the users only",
        at_least=0,
        at_most=1,
        search=(0, 1),
    )
    own_weight: float | None = parameter(
        None,
        "the weight of the match between the user's tags and the item's tags",
        at_least=0,
        search=(0, 1),
    )
    popularity: float | None = parameter(
        None,
        "scores are multiplied by (1 + the item's user count) raised to this exponent",
        at_least=-2,
        at_most=2,
        search=(-0.6, 0.4),
    )
    weighting: bool = parameter(
        True, "False uses binary features and an absolute penalty, and prunes no weights"
    )
    exact_items: int = parameter(
        12_000,
        "the maximum item count for an exact solve; above it, sparse weights are solved in blocks",
        at_least=0,
    )
    block_items: int = parameter(1500, "the number of items in each block", at_least=2)
    own_popularity: float | None = parameter(
        None,
        "the exponent of the item's popularity in the match with the user's tags",
        at_least=-2,
        at_most=2,
    )

    @property
    def settings_(self) -> dict[str, float]:
        """The selected parameter values. `training_curve` has the steps of the search."""
        return {name: self.history_[-1][name] for name in EaseSettings._fields}

    def learn(self, data: Dataset) -> EaseScorer:
        item_count = len(data.items)
        self._check_memory(data)
        features = EaseFeatures(data, self.threshold, self.weighting)
        settings, training_curve = self._select_settings(data, features)
        popularity_factors = (features.popularity**settings.popularity).astype(np.float32)

        tag_match_weights = features.build_tag_match_weights(settings.own_popularity)
        tag_profiles = features.user_profiles[:, item_count:]
        tag_match_weights *= settings.own_weight / estimate_score_norm(
            tag_profiles, tag_match_weights
        )
        tag_match_weights = scale_columns(tag_match_weights, popularity_factors)

        item_weights = self._fit_item_weights(features, settings)
        if sparse.issparse(item_weights):
            item_weights = scale_columns(item_weights, popularity_factors)
        else:
            item_weights = item_weights[:, :item_count]
            item_weights *= popularity_factors
            if self._should_prune_weights(data, features):
                item_weights = keep_largest_entries(item_weights, tuned.PRUNED_WEIGHT_COUNT)

        weights = _stack_weights(item_weights, tag_match_weights)
        return EaseScorer(
            weights,
            features.tag_weights,
            features.profile_tags.astype(np.int32),
            self.weighting,
            padding=weights.shape[1] - item_count,
            weighted=self.weighting,
            training_curve=training_curve,
        )

    def _check_memory(self, data: Dataset) -> None:
        """Check the memory of the final solve. The search has a separate check."""
        item_count = len(data.items)
        if item_count <= self.exact_items:
            profile_tag_count = min(tuned.MAX_PROFILE_TAGS, len(data.tags))
            solver_bytes = (13 * item_count + 8 * profile_tag_count) * item_count
            advice = "lower exact_items and block_items"
        else:
            weights_per_item = count_weights_per_item(item_count, self.block_items)
            block_size = min(item_count, self.block_items)
            solver_bytes = 60 * item_count * weights_per_item + 16 * block_size**2
            advice = f"set block_items below {weights_per_item}"
        check_memory(solver_bytes + estimate_feature_bytes(data), "TagEASE", advice)

    def _select_settings(
        self, data: Dataset, features: EaseFeatures
    ) -> tuple[EaseSettings, list[dict[str, float]]]:
        """Return the best settings, and a row of the training curve for each step of the search."""
        parameters = self.get_params()
        fixed_values = {
            name: float(parameters[name])
            for name in EaseSettings._fields
            if parameters[name] is not None
        }
        if not features.tag_columns.nnz:
            fixed_values |= {"tag_weight": 0, "plain_share": 0}
        if not len(features.profile_tags) or fixed_values.get("own_weight") == 0:
            fixed_values |= {"own_weight": 0, "own_popularity": 0}
        steps = list(search_settings(data, self.threshold, self.weighting, self.seed, fixed_values))
        training_curve = [
            {**settings._asdict(), "validation_gain": gain} for settings, gain in steps
        ]
        best_settings, _ = steps[-1]
        return best_settings, training_curve

    def _fit_item_weights(
        self, features: EaseFeatures, settings: EaseSettings
    ) -> Floats | sparse.csr_array:
        """Return the weighted sum of the regressions with and without the tags.

        It is dense with shape (item_count, padded_item_count) up to `exact_items` items, and
        otherwise sparse with shape (item_count, item_count).
        """
        components = [(1 - settings.plain_share, settings.tag_weight), (settings.plain_share, 0.0)]
        regressions = [
            self._fit_regression(features, settings.penalty, tag_weight, component_weight)
            for component_weight, tag_weight in components
            if component_weight
        ]
        weights = regressions[0]
        if len(regressions) > 1:
            weights += regressions[1]
        return weights

    def _fit_regression(
        self, features: EaseFeatures, penalty: float, tag_weight: float, component_weight: float
    ) -> Floats | sparse.csr_array:
        """Return the weights of one regression, multiplied by `component_weight`."""
        item_count = len(features.popularity)
        feature_matrix = features.build_feature_matrix(tag_weight)
        penalties = features.compute_penalties(penalty, tag_weight)
        if item_count <= self.exact_items:
            weights = solve_regression(feature_matrix, penalties)
        else:
            weights = solve_in_blocks(feature_matrix, penalties, self.block_items)
        if self.weighting:
            component_weight /= estimate_score_norm(features.user_profiles[:, :item_count], weights)
        weights *= np.float32(component_weight)
        return weights

    def _should_prune_weights(self, data: Dataset, features: EaseFeatures) -> bool:
        item_count = len(data.items)
        weight_count = item_count * (item_count + len(features.profile_tags))
        max_weight_count = max(
            tuned.MAX_DENSE_WEIGHTS, tuned.MAX_DENSE_WEIGHTS_PER_PAIR * data.n_pairs
        )
        return self.weighting and weight_count > max_weight_count


def _stack_weights(
    item_weights: Floats | sparse.csr_array, tag_match_weights: sparse.csr_array
) -> Floats | sparse.csr_array:
    """Stack the two matrices vertically. The result is dense and padded if `item_weights` is dense.

    Args:
        item_weights: shape (item_count, item_count).
        tag_match_weights: shape (profile_tag_count, item_count).
    """
    if sparse.issparse(item_weights):
        return vstack_csr(item_weights, tag_match_weights)
    profile_tag_count, item_count = tag_match_weights.shape
    weights = allocate_aligned_zeros(item_count + profile_tag_count, get_dense_width(item_count))
    weights[:item_count, :item_count] = item_weights
    weights[item_count:, :item_count] = tag_match_weights.toarray()
    return weights
