"""Similarities between a candidate's ALS factors and those of the user and of their history."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fastcf.kernels.ranking.similarity_features import compute_vector_similarities
from fastcf.kernels.runtime.layout import Ints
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
    "factor_cosine": Profile.POSITIVE,
    "recent_factor_cosine": Profile.RECENT,
    "last_factor_cosine": Profile.LAST,
}


class FactorFeature(Feature, stored_as="factor_feature"):
    """The ALS score and cosine; then the cosine with each profile's weighted sum of unit factors."""

    profiles: dict[str, int]  # by column name

    @classmethod
    def fit_state(cls, training: TrainingSet) -> Self:
        return cls(training.traits.filter_profiles(PROFILES))

    def get_columns(self) -> list[Column]:
        return [Column(name) for name in ("als_score", "als_cosine", *self.profiles)]

    def compute_values(self, batch: CandidateBatch, encoding: Any, columns: slice) -> None:
        compute_vector_similarities(
            batch.candidates,
            columns.start,
            batch.selection.rows,
            batch.histories.profiles,
            self._profile_indices,
            batch.user_vectors,
            batch.items.vectors,
            batch.items.inverse_norms,
        )

    def add_attributions(
        self, batch: CandidateBatch, contributions: Sequence[float], totals: AttributionTotals
    ) -> None:
        factors = batch.items.vectors[:, : batch.item_model.rank]
        target = factors[batch.candidates.items[0, 0]]
        score_contribution, cosine_contribution, *profile_contributions = contributions

        _, items, weights = batch.confidences
        terms = batch.item_model.objective.compute_contributions(factors[items], weights, target)
        als_contribution = score_contribution + cosine_contribution
        distribute_contribution(als_contribution, terms, items, totals.by_item)

        for profile, contribution in zip(
            self.profiles.values(), profile_contributions, strict=True
        ):
            _, items, weights = batch.histories.profiles[profile]
            projections = batch.items.inverse_norms[items] * (factors[items] @ target)
            distribute_contribution(contribution, weights * projections, items, totals.by_item)

    def validate_fields(self, sizes: VocabularySizes, item_model: ItemModel) -> None:
        for name, profile in self.profiles.items():
            validate_field(profile in ITEM_PROFILES, name, "an item profile", profile)

    @cached_property
    def _profile_indices(self) -> Ints:
        return np.array(list(self.profiles.values()), np.int64)
