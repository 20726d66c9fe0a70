"""Cosines between a candidate's tags and those of the user's history."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fastcf.kernels.ranking.similarity_features import compute_tag_similarities
from fastcf.kernels.runtime.layout import Ints
from fastcf.linalg.csr import build_csr_array, get_row
from fastcf.models.blend.features.base import (
    AttributionTotals,
    CandidateBatch,
    Feature,
    distribute_contribution,
)
from fastcf.models.blend.histories import ITEM_PROFILES, Profile
from fastcf.models.blend.item_model import ItemModel
from fastcf.models.blend.ranking.base import Column
from fastcf.models.blend.training_set import TrainingSet
from fastcf.scoring.query import VocabularySizes
from fastcf.utils.caching import cached_property
from fastcf.utils.validation import validate_field

PROFILES = {
    "tag_cosine": Profile.POSITIVE,
    "recent_tag_cosine": Profile.RECENT,
    "last_tag_cosine": Profile.LAST,
    "user_tag_cosine": Profile.USER_TAGS,
}


class TagFeature(Feature, stored_as="tag_feature"):
    """The cosine with each profile's weighted sum of tag profiles, or with the user's tags."""

    profiles: dict[str, int]  # by column name

    @classmethod
    def fit_state(cls, training: TrainingSet) -> Self | None:
        if not training.traits.has_tags:
            return None
        return cls(training.traits.filter_profiles(PROFILES))

    def get_columns(self) -> list[Column]:
        return [Column(name) for name in self.profiles]

    def compute_values(self, batch: CandidateBatch, encoding: Any, columns: slice) -> None:
        compute_tag_similarities(
            batch.candidates,
            columns.start,
            batch.selection.rows,
            batch.histories.profiles,
            self._profile_indices,
            int(Profile.USER_TAGS),
            batch.items.tag_profile_arrays,
            len(batch.item_model.idf_weights),
        )

    def add_attributions(
        self, batch: CandidateBatch, contributions: Sequence[float], totals: AttributionTotals
    ) -> None:
        tag_profiles = batch.items.tag_profiles
        tags, weights = get_row(tag_profiles, batch.candidates.items[0, 0])
        for profile, contribution in zip(self.profiles.values(), contributions, strict=True):
            row = batch.histories.profiles[profile]
            if profile == Profile.USER_TAGS:
                history_tags = build_csr_array(row, (1, len(totals.by_tag)))
            else:
                history_tags = build_csr_array(row, (1, len(totals.by_item))) @ tag_profiles
            terms = weights * history_tags.toarray()[0, tags]
            distribute_contribution(contribution, terms, tags, totals.by_tag)

    def validate_fields(self, sizes: VocabularySizes, item_model: ItemModel) -> None:
        tag_profiles = item_model.tag_profiles
        validate_field(tag_profiles is not None, "tag_profiles", "a matrix", tag_profiles)
        for name, profile in self.profiles.items():
            is_valid = profile in (*ITEM_PROFILES, Profile.USER_TAGS)
            validate_field(is_valid, name, "an item profile or USER_TAGS", profile)

    @cached_property
    def _profile_indices(self) -> Ints:
        return np.array(list(self.profiles.values()), np.int64)
