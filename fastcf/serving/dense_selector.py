"""Top-N selection from the `score` method of any scorer, in batches of users."""

import numpy as np
from scipy import sparse

from fastcf.kernels.ranking.selection import Selection, select_by_scores
from fastcf.kernels.runtime.layout import Floats, Ints, Mask, as_contiguous_array
from fastcf.scoring.base import FusedScorer, Scorer
from fastcf.scoring.query import Query, VocabularySizes, restrict_to_fitted_ids
from fastcf.utils.errors import InputError

MAX_SCORES_PER_BATCH = 1 << 22


class DenseSelector(FusedScorer, stored_as="dense_selector"):
    """Adapts a scorer without a top-N kernel to the `FusedScorer` interface."""

    scorer: Scorer
    sizes: VocabularySizes  # of the scorer's training data

    def can_score(self, query: Query) -> Mask:
        return np.asarray(self.scorer.can_score(restrict_to_fitted_ids(query, self.sizes)), bool)

    def encode_query(self, query: Query) -> None:
        return None

    def select_top_n(self, query: Query, encoded: None, selection: Selection) -> None:
        for batch_indices in self._split_into_batches(np.flatnonzero(selection.is_scored)):
            scores = self._compute_scores(query.take(selection.rows[batch_indices]))
            has_scores = scores.any(axis=1) & (scores.max(axis=1) != -np.inf)
            selection.is_scored[batch_indices] = has_scores
            top_items, top_scores = select_by_scores(selection, batch_indices, scores)
            selection.items[batch_indices] = top_items
            selection.scores[batch_indices] = top_scores

    def score_pairs(self, query: Query, rows: Ints, items: Ints) -> Floats:
        """Return the (pair_count,) scores, with -inf where the scorer gives none.

        Args:
            query: the users' histories.
            rows: (pair_count,) rows of `query`.
            items: (pair_count,) item codes.
        """
        pair_scores = np.full(len(rows), -np.inf)
        order = np.argsort(rows, kind="stable")
        sorted_rows = rows[order]
        distinct_rows = np.unique(sorted_rows)
        scored_rows = distinct_rows[self.can_score(query.take(distinct_rows))]
        for batch_rows in self._split_into_batches(scored_rows):
            start, stop = sorted_rows.searchsorted([batch_rows[0], batch_rows[-1] + 1])
            pairs = order[start:stop]
            pairs = pairs[np.isin(rows[pairs], batch_rows)]
            scores = self._compute_scores(query.take(batch_rows))
            pair_scores[pairs] = scores[batch_rows.searchsorted(rows[pairs]), items[pairs]]
        return pair_scores

    def _split_into_batches(self, indices: Ints) -> list[Ints]:
        batch_size = max(1, MAX_SCORES_PER_BATCH // self.sizes.items)
        offsets = range(0, len(indices), batch_size)
        return [indices[offset : offset + batch_size] for offset in offsets]

    def _compute_scores(self, query: Query) -> Floats:
        """Return dense (len(query), item_count) scores, with -inf where a sparse result has none."""
        scores = self.scorer.score(restrict_to_fitted_ids(query, self.sizes))
        expected_shape = len(query), self.sizes.items
        if np.shape(scores) != expected_shape:
            raise InputError(
                f"{type(self.scorer).__name__}.score must return shape {expected_shape}, with a row "
                f"per user of the query and a column per item, got shape {np.shape(scores)}"
            )
        if sparse.issparse(scores):
            entries = scores.tocsr().tocoo()  # sums duplicate entries
            scores = np.full(expected_shape, -np.inf, np.promote_types(entries.dtype, np.float32))
            scores[entries.row, entries.col] = entries.data
        scores = np.asarray(scores)
        # Other dtypes may need more digits than float32 has, as timestamps do.
        dtype = np.float32 if scores.dtype == np.float32 else np.float64
        return as_contiguous_array(scores, dtype)
