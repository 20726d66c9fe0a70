"""Keeps a scorer's cold items up to date as rows are folded in."""

import functools
from typing import Any, NamedTuple, cast

import numpy as np

from fastcf.data.incremental.dataset import ChangedCodes, IncrementalDataset
from fastcf.kernels.runtime.layout import Csr, Ints, Mask, get_csr_arrays
from fastcf.linalg.csr import take_csr_rows, truncate_columns, vstack_csr
from fastcf.scoring.base import FusedScorer
from fastcf.scoring.cold_start.items import ColdItems, SupportsColdItems
from fastcf.scoring.cold_start.scorer import ImputationScorer
from fastcf.scoring.cold_start.state import ColdItemState, merge_states
from fastcf.scoring.query import Query, VocabularySizes

COLD_ITEM_BATCH_SIZE = 4096


class ColdItemUpdate(NamedTuple):
    """All the cold items so far, and the scorer that has them."""

    keys: Ints  # (cold_item_count,) in the order of the codes; unlike codes, keys never change
    state: ColdItemState  # with a row per key
    scorer: FusedScorer
    sizes: VocabularySizes  # the ids that `scorer` knows
    is_top_n_only: bool  # whether predictions and factors must still come from the fitted scorer


class ColdItemUpdater:
    """Fits the cold items of one fit. A scorer that cannot do so itself gets neighbor imputation.

    Args:
        scorer: the fitted scorer.
        training_query: the histories of all the fitted users.
    """

    def __init__(self, scorer: FusedScorer, training_query: Query) -> None:
        self._training_query = training_query
        self._scorer: SupportsColdItems[Any]
        if isinstance(scorer, SupportsColdItems):
            self._scorer = scorer
        else:
            self._scorer = ImputationScorer(scorer, training_query.sizes)
        fitted_mask = self._scorer.get_cold_item_mask(training_query.catalogue)
        self._cold_item_mask = np.append(fitted_mask, True)  # the last entry is for all new items

    def update_items(
        self,
        previous: ColdItemUpdate | None,
        dataset: IncrementalDataset,
        changed: ChangedCodes,
        threshold: float,
    ) -> ColdItemUpdate | None:
        """Refit the cold items that a batch of rows affects.

        Args:
            previous: the result for the preceding batches, or None.
            dataset: all rows, including the batch.
            changed: the users and items of the batch.
            threshold: ratings above it are positive.

        Returns:
            `previous` itself if no cold item is affected.
        """
        stale_items = self._find_stale_items(dataset, changed)
        if not len(stale_items):
            return previous
        codes = np.empty(0, np.int32)
        state = None
        if previous is not None:
            codes = dataset.items.convert_keys_to_codes(previous.keys)
            state = previous.state
        for offset in range(0, len(stale_items), COLD_ITEM_BATCH_SIZE):
            batch = stale_items[offset : offset + COLD_ITEM_BATCH_SIZE]
            cold_items = self._build_cold_items(dataset, batch, threshold)
            batch_state = self._scorer.fit_cold_items(cold_items)
            codes, state = merge_states(codes, state, batch, batch_state)
        assert state is not None
        scorer = cast(FusedScorer, self._scorer.add_cold_items(codes, state))
        fitted_sizes = self._training_query.sizes
        return ColdItemUpdate(
            keys=dataset.items.convert_codes_to_keys(codes),
            state=state,
            scorer=scorer,
            sizes=VocabularySizes(fitted_sizes.users, len(dataset.items), fitted_sizes.tags),
            is_top_n_only=isinstance(scorer, ImputationScorer),
        )

    def _find_stale_items(self, dataset: IncrementalDataset, changed: ChangedCodes) -> Ints:
        """Return the sorted codes of the cold items whose state the batch invalidates."""
        items = changed.items
        # The folded-in history of a user without training events determines warm neighbors.
        new_users = changed.users[~self._compute_history_mask(changed.users)]
        if len(new_users):
            items = np.union1d(items, dataset.get_delta_items(new_users))
        return items[self._cold_item_mask.take(items, mode="clip")]

    def _compute_history_mask(self, users: Ints) -> Mask:
        """Return whether each of `users`, which may be new codes, has a training event."""
        indptr = self._training_query.events.indptr
        return indptr.take(users + 1, mode="clip") > indptr.take(users, mode="clip")

    def _build_cold_items(
        self, dataset: IncrementalDataset, items: Ints, threshold: float
    ) -> ColdItems:
        tag_counts = dataset.get_tag_counts("item", items)
        return ColdItems(
            codes=items,
            events=dataset.get_delta_events_by_item(items),
            tag_counts=truncate_columns(tag_counts, self._training_query.sizes.tags),
            training_query=self._training_query,
            get_user_positives=functools.partial(self._get_user_positives, dataset, threshold),
            threshold=threshold,
        )

    def _get_user_positives(
        self, dataset: IncrementalDataset, threshold: float, users: Ints
    ) -> Csr:
        """Return a row per sorted user: training positives, or current ones if there were no events."""
        has_history = self._compute_history_mask(users)
        training_events = dataset.fitted.events.select_users(users[has_history])
        training_positives = training_events.build_positive_matrix(threshold)
        if has_history.all():
            return get_csr_arrays(training_positives)
        training_positives.resize(training_positives.shape[0], len(dataset.items))
        new_events = dataset.get_user_events(users[~has_history])
        positives = vstack_csr(training_positives, new_events.build_positive_matrix(threshold))
        stacked_order = (~has_history).argsort(kind="stable")
        return take_csr_rows(get_csr_arrays(positives), stacked_order.argsort())
