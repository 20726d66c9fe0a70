"""The scorer of `TagEASE`."""

import numpy as np
from scipy import sparse

from fastcf.kernels.runtime.layout import Floats, Ints
from fastcf.models.ease.features import build_user_profiles, normalize_positives
from fastcf.scoring.base import Contributions
from fastcf.scoring.linear import LinearScorer
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.utils.validation import validate_codes, validate_floats


class EaseScorer(LinearScorer, stored_as="ease_scorer"):
    """Its features are the items, followed by the tags in `user_tag_codes`."""

    tag_weights: Floats  # (tag_count,) IDF weights
    user_tag_codes: Ints  # the tags that count in a user's profile
    has_length_normalization: bool  # whether a history is divided by the root of its length

    def check_shapes(self, sizes: VocabularySizes) -> None:
        validate_floats("tag_weights", self.tag_weights, (sizes.tags,), np.float64)
        validate_codes("user_tag_codes", self.user_tag_codes, (None,), sizes.tags)
        super().check_shapes(sizes)

    def _get_item_values(self, query: Query) -> sparse.csr_array:
        return normalize_positives(super()._get_item_values(query), self.has_length_normalization)

    def _build_profiles(self, query: Query, item_values: sparse.csr_array) -> sparse.csr_array:
        return build_user_profiles(item_values, query.tags, self.tag_weights, self.user_tag_codes)

    def _count_features(self, sizes: VocabularySizes) -> int:
        return sizes.items + len(self.user_tag_codes)

    def _extract_tag_terms(self, feature_terms: Contributions) -> Contributions:
        tag_indices = feature_terms.codes - self._item_count
        is_tag = tag_indices >= 0
        return Contributions(
            self.user_tag_codes[tag_indices[is_tag]], feature_terms.weights[is_tag]
        )
