"""Adds cold items to a scorer without item vectors, by imputing their neighbors' scores."""

from dataclasses import replace
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from fastcf.kernels.arrays.sparse import filter_csr_arrays
from fastcf.kernels.ranking.products import select_by_sparse
from fastcf.kernels.ranking.selection import (
    NO_ITEM_LISTS,
    Selection,
    create_selection,
    create_subselection,
    select_item_lists,
)
from fastcf.kernels.runtime.layout import Csr, Floats, Ints, Mask, get_csr_arrays
from fastcf.linalg.csr import build_count_matrix
from fastcf.linalg.top_k import find_top_k
from fastcf.scoring.base import Attributions, Contributions, FusedScorer, SupportsAttributions
from fastcf.scoring.cold_start.imputation import (
    NO_IMPUTATION,
    NeighborImputation,
    compute_popularity_discount,
)
from fastcf.scoring.cold_start.items import ColdItems
from fastcf.scoring.cold_start.neighbors import WarmNeighbors, find_warm_neighbors
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.scoring.linear import LinearScorer
from fastcf.scoring.query import Query, VocabularySizes, restrict_to_fitted_ids
from fastcf.utils.caching import cached_property

USER_BATCH_SIZE = 8192


@runtime_checkable
class SupportsRankScores(Protocol):
    """A scorer whose top scores are functions of the rank, and so cannot be averaged."""

    def disable_rank_scores(self, encoded: Any) -> Any:
        """Return an encoded query for which `select_top_n` gives the underlying raw scores."""

    def convert_to_rank_scores(self, query: Query, encoded: Any, selection: Selection) -> None:
        """Replace each raw score in `selection` by the score of the rank that it would have."""


class ImputationScorer(FusedScorer):
    """Wraps a fitted scorer. A cold item scores a weighted mean of its warm neighbors' scores."""

    scorer: FusedScorer
    sizes: VocabularySizes  # of the fit
    imputation: NeighborImputation = NO_IMPUTATION

    def get_cold_item_mask(self, statistics: ItemStatistics) -> Mask:
        return statistics.positive_counts == 0

    def fit_cold_items(self, cold_items: ColdItems) -> WarmNeighbors:
        return find_warm_neighbors(cold_items, self.scorer.cold_start_settings)

    def add_cold_items(self, codes: Ints, state: WarmNeighbors) -> Self:
        return replace(self, imputation=NeighborImputation.from_neighbors(codes, state))

    def can_score(self, query: Query) -> Mask:
        return self.scorer.can_score(query)

    def needs_history(self, selection: Selection) -> Mask | bool:
        return self.scorer.needs_history(selection)

    def encode_query(self, query: Query) -> Any:
        scorer = self.scorer
        # A subclass's own `encode_query` takes precedence over imputing the histories.
        if (
            isinstance(scorer, LinearScorer)
            and type(scorer).encode_query is LinearScorer.encode_query
        ):
            return scorer.encode_with_imputation(self.imputation, query, self.sizes)
        return scorer.encode_query(restrict_to_fitted_ids(query, self.sizes))

    def select_top_n(self, query: Query, encoded: Any, selection: Selection) -> None:
        """Select the top warm items and the top cold items separately, and merge the two lists."""
        excluded_mask = self._cold_item_mask.copy()
        removed_items = selection.removed_item_mask[: len(excluded_mask)].nonzero()
        excluded_mask[removed_items] = True
        self.scorer.select_top_n(
            query, encoded, selection._replace(removed_item_mask=excluded_mask)
        )
        scored_lists = np.flatnonzero(selection.is_scored)
        for offset in range(0, len(scored_lists), USER_BATCH_SIZE):
            batch = scored_lists[offset : offset + USER_BATCH_SIZE]
            cold_selection = create_subselection(selection, batch)
            self._select_cold_items(query, encoded, cold_selection)
            items = np.hstack([selection.items[batch], cold_selection.items])
            scores = np.hstack([selection.scores[batch], cold_selection.scores])
            rows = np.arange(len(batch))[:, None]
            columns = find_top_k(scores, selection.items.shape[1])
            selection.items[batch] = items[rows, columns]
            selection.scores[batch] = scores[rows, columns]

    def explain_score(self, query: Query, item: int) -> Attributions:
        """Decompose the score of a warm or cold `item`. Cold items in the history are omitted."""
        if not isinstance(self.scorer, SupportsAttributions):
            return Attributions()
        fitted_query = restrict_to_fitted_ids(query, self.sizes)
        cold_index = self.imputation.find_indices(np.array([item]))[0]
        if cold_index < 0:
            return self.scorer.explain_score(fitted_query, item)
        rows = np.zeros(1, np.int32)
        _, candidates, _ = self._score_candidates(query, self.encode_query(query), rows)
        neighbors = self.imputation.neighbors[cold_index]
        item_terms = []
        tag_terms = []
        for neighbor, weight in zip(neighbors, self._neighbor_weights[cold_index], strict=True):
            if weight and neighbor in candidates:
                attributions = self.scorer.explain_score(fitted_query, int(neighbor))
                item_terms.append((weight, attributions.items))
                tag_terms.append((weight, attributions.tags))
        return Attributions(_sum_contributions(item_terms), _sum_contributions(tag_terms))

    def _select_cold_items(self, query: Query, encoded: Any, selection: Selection) -> None:
        """Write each user's top cold items into the empty `selection`."""
        candidate_scores = self._score_candidates(query, encoded, selection.rows)
        # This view shares its output arrays with `selection`, and indexes `candidate_scores`.
        reindexed = selection._replace(
            rows=np.arange(len(selection.rows), dtype=np.int32),
            seen_items=select_item_lists(selection.seen_items, selection.rows),
        )
        item_count = len(self._cold_item_mask)
        select_by_sparse(reindexed, candidate_scores, self._imputation_matrix, item_count)
        if self._rank_scorer:
            self._rank_scorer.convert_to_rank_scores(query, encoded, selection)

    def _score_candidates(self, query: Query, encoded: Any, rows: Ints) -> Csr:
        """Return the (len(rows), fitted_item_count) raw scores of each user's top items, seen or not."""
        candidate_count = min(self.scorer.cold_start_settings.candidate_count, self.sizes.items)
        candidates = create_selection(rows, rows >= 0, candidate_count, NO_ITEM_LISTS)
        if self._rank_scorer:
            encoded = self._rank_scorer.disable_rank_scores(encoded)
        self.scorer.select_top_n(query, encoded, candidates)
        indptr = np.arange(len(rows) + 1, dtype=np.int32) * np.int32(candidate_count)
        items = candidates.items.ravel()
        return filter_csr_arrays((indptr, items, candidates.scores.ravel()), items >= 0)

    @cached_property
    def _rank_scorer(self) -> SupportsRankScores | None:
        return self.scorer if isinstance(self.scorer, SupportsRankScores) else None

    @cached_property
    def _neighbor_weights(self) -> Floats:
        """Shape (cold_item_count, neighbor_count), including the popularity discount."""
        settings = self.scorer.cold_start_settings
        discounts = compute_popularity_discount(self.imputation.relative_popularity, settings)
        return self.imputation.weights * discounts[:, None]

    @cached_property
    def _imputation_matrix(self) -> Csr:
        """Shape (fitted_item_count, item_count): the weight of each neighbor for each cold item."""
        neighbors = self.imputation.neighbors
        cold_items = self.imputation.cold_items.repeat(neighbors.shape[1])
        shape = self.sizes.items, len(self._cold_item_mask)
        weights = self._neighbor_weights.ravel()
        return get_csr_arrays(build_count_matrix(neighbors.ravel(), cold_items, shape, weights))

    @cached_property
    def _cold_item_mask(self) -> Mask:
        """Shape (item_count,), over the fitted items and the new ones."""
        cold_items = self.imputation.cold_items
        mask = np.zeros(cold_items.max(initial=self.sizes.items - 1) + 1, bool)
        mask[cold_items] = True
        return mask


def _sum_contributions(terms: list[tuple[float, Contributions]]) -> Contributions:
    """Return the weighted sum of (weight, contributions) pairs, with one entry per code."""
    if not terms:
        return Contributions()
    codes = np.concatenate([contributions.codes for _, contributions in terms])
    values = np.concatenate([weight * contributions.weights for weight, contributions in terms])
    unique_codes, indices = np.unique(codes, return_inverse=True)
    return Contributions(unique_codes, np.bincount(indices, values))
