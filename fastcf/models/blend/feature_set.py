"""The fitted features of a `TagBlend`, applied together to a query."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fastcf.kernels.ranking.candidates import allocate_candidates
from fastcf.kernels.ranking.selection import Selection
from fastcf.kernels.runtime.layout import Floats, Ints, Mask, get_csr_arrays, get_padded_width
from fastcf.linalg.csr import take_csr_rows
from fastcf.models.blend.features.base import AttributionTotals, CandidateBatch, Feature, Histories
from fastcf.models.blend.features.similarity import SimilarityFeature
from fastcf.models.blend.histories import Profile, ProfileEncoder
from fastcf.models.blend.item_model import ColdItemRows, ItemModel, ItemTables
from fastcf.models.blend.ranking.base import Column, RankerInput
from fastcf.models.blend.retrieval import RetrievalSettings
from fastcf.models.blend.training_set import TrainingSet
from fastcf.scoring.base import Attributions, Contributions
from fastcf.scoring.cold_start.items import ColdItems
from fastcf.scoring.cold_start.settings import ColdStartSettings
from fastcf.scoring.cold_start.state import ColdItemState
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.utils.caching import cached_property
from fastcf.utils.records import TRANSIENT, Record
from fastcf.utils.validation import validate_field, validate_type


@dataclass(frozen=True, eq=False)
class MaskedState(ColdItemState):
    """An item can be cold for one feature and warm for another, as when it has only low ratings."""

    is_cold: Mask  # (cold_item_count,)
    rows: Any  # None, or a row for each of them

    def select_cold_rows(self, codes: Ints) -> tuple[Ints, Any]:
        """Return those of the (cold_item_count,) `codes`, and of `rows`, for which `is_cold`."""
        if self.is_cold.all():
            return codes, self.rows
        return codes[self.is_cold], self.take_rows(self.is_cold).rows


@dataclass(frozen=True, eq=False)
class BlendColdItemState(ColdItemState):
    item_model: MaskedState
    features: tuple[MaskedState, ...]


class FeatureSet(Record, stored_as="blend_feature_set"):
    """The features' columns are consecutive, in the order of `features`."""

    features: list[Feature]
    item_model: ItemModel
    profile_encoder: ProfileEncoder
    extended_items: ItemTables | None = field(default=None, kw_only=True, metadata=TRANSIENT)

    @classmethod
    def fit_features(cls, feature_classes: Sequence[type[Feature]], training: TrainingSet) -> Self:
        states = [feature_class.fit_state(training) for feature_class in feature_classes]
        features = [state for state in states if state is not None]
        profile_encoder = ProfileEncoder.from_defaults(training.traits.has_times)
        return cls(features, training.item_model, profile_encoder)

    @cached_property
    def items(self) -> ItemTables:
        """The tables of the fitted items and of any cold items."""
        return self.extended_items or self.item_model.tables

    @cached_property
    def columns(self) -> list[Column]:
        return [column for feature in self.features for column in feature.get_columns()]

    @cached_property
    def retrieval_settings(self) -> RetrievalSettings:
        retriever = self.features[0]
        assert isinstance(retriever, SimilarityFeature)
        return retriever.settings

    def encode_query(self, query: Query) -> Histories:
        profiles = self.profile_encoder.build_profiles(query, self.item_model.idf_weights)
        imputed_profiles = profiles
        imputation = self.items.imputation
        if imputation and (imputation.find_indices(profiles[Profile.SEEN][1]) >= 0).any():
            seen, *item_profiles, user_tags = profiles
            imputed_profiles = seen, *map(imputation.expand_cold_items, item_profiles), user_tags
        encodings = [feature.encode_query(query) for feature in self.features]
        return Histories(profiles, imputed_profiles, get_csr_arrays(query.confidences), encodings)

    def compute_candidates(
        self, histories: Histories, selection: Selection, candidate_count: int
    ) -> CandidateBatch:
        """Retrieve at least `candidate_count` items for each user, and compute their features.

        Args:
            histories: the encoded query.
            selection: the users' rows in it, and their filters. All of them must be scorable.
            candidate_count: it is rounded up to whole SIMD vectors.
        """
        items = self.items
        padded_count = get_padded_width(candidate_count)
        candidates = allocate_candidates(len(selection.rows), len(self.columns), padded_count)
        confidences = take_csr_rows(histories.confidences, selection.rows)
        user_vectors = self.item_model.objective.solve_rows(confidences, items.vectors)
        batch = CandidateBatch(
            selection, candidates, histories, confidences, user_vectors, self.item_model, items
        )
        for index, feature in enumerate(self.features):
            feature.compute_values(batch, histories.feature_encodings[index], self._ranges[index])
        return batch

    def compute_attributions(self, batch: CandidateBatch, contributions: Floats) -> Attributions:
        """Explain the score of the first candidate of a `batch` of one user.

        Args:
            contributions: (column_count,) what each column adds to that score.
        """
        totals = AttributionTotals(
            by_item=np.zeros(len(self.items.positive_counts)),
            by_tag=np.zeros(len(self.item_model.idf_weights)),
        )
        for feature, columns in zip(self.features, self._ranges, strict=True):
            feature.add_attributions(batch, contributions[columns].tolist(), totals)
        names = [column.name for column in self.columns]
        by_column = dict(zip(names, contributions.tolist(), strict=True))
        return Attributions(_keep_nonzero(totals.by_item), _keep_nonzero(totals.by_tag), by_column)

    def get_cold_item_mask(self, statistics: ItemStatistics) -> Mask:
        """Return the (item_count,) fitted items that are cold for any feature."""
        return np.logical_or.reduce(self._get_cold_item_masks(statistics))

    def fit_cold_items(
        self, cold_items: ColdItems, settings: ColdStartSettings
    ) -> BlendColdItemState:
        codes = cold_items.codes
        is_new = codes >= len(self.item_model.positive_counts)
        fitted_masks = self._get_cold_item_masks(cold_items.training_query.catalogue)
        item_mask, *feature_masks = (
            is_new | mask.take(codes, mode="clip") for mask in fitted_masks
        )
        rows = self.item_model.fit_cold_items(cold_items, settings)
        feature_states = tuple(
            MaskedState(mask, feature.fit_cold_items(cold_items, rows))
            for feature, mask in zip(self.features, feature_masks, strict=True)
        )
        return BlendColdItemState(MaskedState(item_mask, rows), feature_states)

    def add_cold_items(self, codes: Ints, state: BlendColdItemState) -> Self:
        """Return a copy that also scores the items with the sorted (cold_item_count,) `codes`."""
        items = self.items
        if state.item_model.is_cold.any():
            rows: ColdItemRows
            cold_codes, rows = state.item_model.select_cold_rows(codes)
            items = self.item_model.extend_tables(cold_codes, rows)
        features = []
        for feature, feature_state in zip(self.features, state.features, strict=True):
            if feature_state.is_cold.any():
                feature = feature.add_cold_items(*feature_state.select_cold_rows(codes), items)
            features.append(feature)
        return replace(self, features=features, extended_items=items)

    def without_users(self, users: Ints) -> Self:
        return replace(self, features=[feature.without_users(users) for feature in self.features])

    def validate_fields(self, sizes: VocabularySizes) -> None:
        validate_type("item_model", self.item_model, ItemModel)
        self.item_model.validate_fields(sizes)
        validate_type("profile_encoder", self.profile_encoder, ProfileEncoder)
        self.profile_encoder.validate_fields()
        validate_type("the first feature", self.features[0], SimilarityFeature)
        for feature in self.features:
            feature.validate_fields(sizes, self.item_model)
        names = [column.name for column in self.columns]
        validate_field(len(set(names)) == len(names), "the column names", "unique", names)

    @cached_property
    def _ranges(self) -> list[slice]:
        """Each feature's range of `columns`."""
        ranges = []
        offset = 0
        for feature in self.features:
            ranges.append(slice(offset, offset + len(feature.get_columns())))
            offset = ranges[-1].stop
        return ranges

    def _get_cold_item_masks(self, statistics: ItemStatistics) -> list[Mask]:
        """Return the (item_count,) mask of the item model, and then that of each feature."""
        has_no_positives = self.item_model.positive_counts == 0
        masks = [feature.get_cold_item_mask(statistics) for feature in self.features]
        return [has_no_positives, *(has_no_positives if mask is None else mask for mask in masks)]


def build_ranker_input(batch: CandidateBatch) -> RankerInput:
    indptr = batch.confidences[0]
    popularity = batch.items.centered_log_popularity.take(batch.candidates.items)
    return RankerInput(batch.candidates, popularity, indptr[1:] - indptr[:-1])


def _keep_nonzero(totals: Floats) -> Contributions:
    codes = np.flatnonzero(totals)
    return Contributions(codes, totals[codes])
