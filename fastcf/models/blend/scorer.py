"""The fitted state of `TagBlend`: its features, its ranker and its tag suggester."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from fastcf.kernels.ranking.selection import (
    NO_ITEM_LISTS,
    Selection,
    build_singleton_lists,
    create_selection,
    create_subselection,
)
from fastcf.kernels.runtime.layout import Floats, Ints, Mask
from fastcf.models.bayesian.scorer import BayesianScorer
from fastcf.models.blend.feature_set import BlendColdItemState, FeatureSet, build_ranker_input
from fastcf.models.blend.features.base import Histories
from fastcf.models.blend.features.rating import RatingFeature
from fastcf.models.blend.ranking.base import CANDIDATES_PER_RESULT, Ranker
from fastcf.models.blend.tagging.suggester import TagSuggester
from fastcf.scoring.base import Attributions, FusedScorer
from fastcf.scoring.cold_start.items import ColdItems
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.utils.caching import cached_property
from fastcf.utils.errors import InputError
from fastcf.utils.validation import validate_type

MAX_BATCH_VALUE_COUNT = 1 << 23  # feature values that are in memory at one time


class BlendScorer(FusedScorer, stored_as="blend_scorer"):
    """It ranks from a user's history, so an anonymous user is scored like a fitted one."""

    feature_set: FeatureSet
    ranker: Ranker
    tag_suggester: TagSuggester | None = None

    def encode_query(self, query: Query) -> Histories:
        return self.feature_set.encode_query(query)

    def select_top_n(self, query: Query, encoded: Histories, selection: Selection) -> None:
        for indices, candidate_count in self._generate_batches(selection):
            subselection = create_subselection(selection, indices)
            batch = self.feature_set.compute_candidates(encoded, subselection, candidate_count)
            self.ranker.select_top_n(build_ranker_input(batch), subselection)
            selection.items[indices] = subselection.items
            selection.scores[indices] = subselection.scores

    def explain_score(self, query: Query, item: int) -> Attributions:
        rows = np.zeros(1, np.int32)
        selection = create_selection(rows, np.ones(1, bool), 1, NO_ITEM_LISTS)
        selection = selection._replace(allowed_items=build_singleton_lists(np.array([item])))
        batch = self.feature_set.compute_candidates(self.encode_query(query), selection, 1)
        contributions = self.ranker.compute_contributions(build_ranker_input(batch))
        return self.feature_set.compute_attributions(batch, contributions)

    def item_factors(self) -> Floats:
        return self.feature_set.items.vectors[:, : self.feature_set.item_model.rank]

    def without_users(self, users: Ints) -> Self:
        return replace(self, feature_set=self.feature_set.without_users(users))

    def get_cold_item_mask(self, statistics: ItemStatistics) -> Mask:
        return self.feature_set.get_cold_item_mask(statistics)

    def fit_cold_items(self, cold_items: ColdItems) -> BlendColdItemState:
        return self.feature_set.fit_cold_items(cold_items, self.cold_start_settings)

    def add_cold_items(self, codes: Ints, state: BlendColdItemState) -> Self:
        return replace(self, feature_set=self.feature_set.add_cold_items(codes, state))

    def check_shapes(self, sizes: VocabularySizes) -> None:
        validate_type("feature_set", self.feature_set, FeatureSet)
        self.feature_set.validate_fields(sizes)
        self.ranker.validate_fields(self.feature_set.columns)
        if self.tag_suggester is not None:
            validate_type("tag_suggester", self.tag_suggester, TagSuggester)
            self.tag_suggester.validate_fields(sizes)

    # Rating predictions are those of the rating feature's scorer.

    @cached_property
    def has_ratings(self) -> bool:
        return any(isinstance(feature, RatingFeature) for feature in self.feature_set.features)

    @property
    def uses_times(self) -> bool:
        return self.has_ratings and self._rating_scorer.uses_times

    def predict(self, users: Ints, items: Ints) -> Floats:
        return self._rating_scorer.predict(users, items)

    def predict_at_times(self, query: Query, rows: Ints, items: Ints, times: Ints) -> Floats:
        return self._rating_scorer.predict_at_times(query, rows, items, times)

    def predict_std(self, users: Ints, items: Ints) -> Floats:
        return self._rating_scorer.predict_std(users, items)

    def fold_in_users(self, query: Query) -> BayesianScorer:
        return self._rating_scorer.fold_in_users(query)

    @cached_property
    def _rating_scorer(self) -> BayesianScorer:
        for feature in self.feature_set.features:
            if isinstance(feature, RatingFeature):
                return feature.scorer
        raise InputError(
            "predict requires training ratings with at least 2 distinct values, but this TagBlend "
            "was fitted without them; use recommend or score_pairs"
        )

    def _generate_batches(self, selection: Selection) -> Iterator[tuple[Ints, int]]:
        """Yield indices into `selection`, and the candidate count of each of them.

        An empty selection yields one empty batch, so that it compiles the kernels.
        """
        column_count = len(self.feature_set.columns)
        for indices, candidate_count in self._group_by_candidate_count(selection):
            batch_size = max(1, MAX_BATCH_VALUE_COUNT // (candidate_count * column_count))
            for offset in range(0, max(1, len(indices)), batch_size):
                yield indices[offset : offset + batch_size], candidate_count

    def _group_by_candidate_count(self, selection: Selection) -> list[tuple[Ints, int]]:
        """Separate the users whose filter allows so few items that all of them are ranked."""
        settings = self.feature_set.retrieval_settings
        item_count = len(self.feature_set.items.positive_counts)
        default_count = max(
            settings.candidate_count, CANDIDATES_PER_RESULT * selection.items.shape[1]
        )
        default_count = min(default_count, item_count)
        indices = selection.is_scored.nonzero()[0]
        allowed_items = selection.allowed_items
        if not len(allowed_items.starts):
            return [(indices, default_count)]
        allowed_counts = allowed_items.stops[indices] - allowed_items.starts[indices]
        max_count = min(settings.max_exhaustive_item_count, item_count - 1)
        is_exhaustive = (default_count < allowed_counts) & (allowed_counts <= max_count)
        if not is_exhaustive.any():
            return [(indices, default_count)]
        return [
            (indices[~is_exhaustive], default_count),
            (indices[is_exhaustive], int(allowed_counts[is_exhaustive].max())),
        ]
