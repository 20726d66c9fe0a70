"""The result of a fit. All the models that `fold_in` derives from it share it, and its caches."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.kernels.ranking.selection import ItemLists, build_row_lists
from fastcf.kernels.runtime.layout import Array, Ints, Mask
from fastcf.linalg.csr import count_column_entries, filter_entries
from fastcf.scoring.base import FusedScorer, Scorer, SupportsTagSuggestions, SupportsUserRemoval
from fastcf.scoring.cold_start.updates import ColdItemUpdater
from fastcf.scoring.item_statistics import ItemCounts, ItemStatistics
from fastcf.scoring.query import Query, VocabularySizes, get_seen_events
from fastcf.serving.dense_selector import DenseSelector
from fastcf.serving.state.removal import RemovedIds, remove_from_training_data
from fastcf.utils.caching import cached_property
from fastcf.utils.records import Record


class EncodedQuery(NamedTuple):
    """A query with everything that top-N selection derives from it, for any number of requests."""

    query: Query
    scorer_input: Any  # the result of `FusedScorer.encode_query`
    can_score: Mask  # (len(query) + 1,) the last entry is False, for the row -1
    seen_items: ItemLists  # by row
    has_missing_histories: bool = False  # see `FittedState.missing_history_mask`

    @classmethod
    def from_query(cls, query: Query, selector: FusedScorer, full_query: Query) -> Self:
        """Encode `query`. `full_query` has the same users, with the items that `selector` lacks."""
        can_score = np.zeros(len(query.users) + 1, np.bool_)
        can_score[:-1] = selector.can_score(query)
        seen_events = get_seen_events(full_query)
        seen_items = build_row_lists(seen_events.indptr, seen_events.item)
        return cls(query, selector.encode_query(query), can_score, seen_items)


@dataclass(frozen=True, eq=False, repr=False)
class FittedState:
    """The training data and the scorer. `fastcf.distributed.state` subclasses it for cluster fits."""

    data: Dataset
    scorer: Scorer
    threshold: float | None  # the model's parameter
    remote: Record | None = None  # stored in model files; only the subclass sets and reads it
    removed: RemovedIds | None = None

    @cached_property
    def sizes(self) -> VocabularySizes:
        return VocabularySizes.from_dataset(self.data)

    @cached_property
    def orphan_items(self) -> Ints:
        """The sorted codes of the items that only removed users had."""
        return self.removed.orphan_items if self.removed else np.empty(0, np.int32)

    @property
    def missing_history_mask(self) -> Mask | None:
        """Shape (user_count,): the users whose training rows `data` lacks. None for a local fit."""
        return None

    @property
    def precomputed_counts(self) -> ItemCounts | None:
        """The item counts, if they cannot be computed from `data`."""
        return None

    @cached_property
    def item_statistics(self) -> ItemStatistics:
        return ItemStatistics(
            self.data,
            self.data.resolve_threshold(self.threshold),
            self.precomputed_counts,
            len(self.removed.users) if self.removed else 0,
            self.scorer.query_settings,
        )

    @cached_property
    def training_query(self) -> Query:
        """The histories of all fitted users."""
        query = Query.of(self.data, self.threshold)
        return replace(query, sizes=self.sizes, catalogue=self.item_statistics)

    @cached_property
    def encoded_training_query(self) -> EncodedQuery:
        return self._encode_training_query()

    @cached_property
    def selector(self) -> FusedScorer:
        """The scorer, or a `DenseSelector` if it has no top-N kernel or overrides `score`."""
        scorer = self.scorer
        if isinstance(scorer, FusedScorer) and type(scorer).score is FusedScorer.score:
            return scorer
        return DenseSelector(scorer, self.sizes)

    @cached_property
    def cold_item_updater(self) -> ColdItemUpdater | None:
        """None for a scorer without a top-N kernel, which does not score cold items."""
        if self.selector is not self.scorer:
            return None
        return ColdItemUpdater(self.selector, self.training_query)

    @cached_property
    def tag_suggester(self) -> Any:
        """The scorer's tag suggester, or None."""
        if isinstance(self.scorer, SupportsTagSuggestions):
            return self.scorer.tag_suggester
        return None

    @cached_property
    def tagging_histories(self) -> Any:
        """The training taggings, encoded by `tag_suggester`."""
        return self.tag_suggester.encode_posts(self.data.taggings, self.sizes.users)

    def validate_shapes(self) -> None:
        """Raise ValueError unless the fields agree with the sizes of `data`."""
        if self.removed is not None:
            self.removed.validate_shapes(self.sizes)
        self.scorer.check_shapes(self.sizes)

    def validate_histories(self, users: Ints) -> None:
        """Raise InputError if one of the codes `users` is in `missing_history_mask`."""

    def attach_rows(self, data: Dataset) -> Self:
        """Return the state with the missing histories that `data` has. A local fit lacks none."""
        return self

    def remove_ids(self, users: Ints, user_ids: Array, item_ids: Array, tag_ids: Array) -> Self:
        """Return the state without some ids.

        Args:
            users: the sorted codes of the fitted users among `user_ids`.
            user_ids, item_ids, tag_ids: the ids to remove, which may include folded-in ones.
        """
        data, removed = remove_from_training_data(
            self.data, user_ids, item_ids, tag_ids, self.removed
        )
        state = replace(self._remove_user_parameters(users), data=data)
        is_orphan = self._compute_active_item_mask() & ~state._compute_active_item_mask()
        is_orphan[self.orphan_items] = True
        orphan_items = np.flatnonzero(is_orphan).astype(np.int32)
        return replace(state, removed=replace(removed, orphan_items=orphan_items))

    def _encode_training_query(self) -> EncodedQuery:
        return EncodedQuery.from_query(self.training_query, self.selector, self.training_query)

    def _remove_user_parameters(self, users: Ints) -> Self:
        """Return the state without what the fields other than `data` hold about `users`."""
        if len(users) and isinstance(self.scorer, SupportsUserRemoval):
            return replace(self, scorer=self.scorer.without_users(users))
        return self

    def _compute_active_item_mask(self) -> Mask:
        """Return the (item_count,) mask of the items that have a rated or positive pair."""
        informative_pairs = filter_entries(self.data.pairs, self.data.events.informative_mask)
        return count_column_entries(informative_pairs) > 0
