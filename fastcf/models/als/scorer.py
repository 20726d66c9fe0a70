"""The scorer of `TagALS`."""

from dataclasses import field

import numpy as np

from fastcf.kernels.ranking.factors import BIAS_COLUMN_COUNT
from fastcf.kernels.ranking.selection import Selection
from fastcf.kernels.runtime.layout import Floats, Mask, get_csr_arrays, pad_rows
from fastcf.linalg.csr import get_row
from fastcf.models.als.objective import AlsObjective
from fastcf.scoring.base import Attributions, Contributions
from fastcf.scoring.embeddings import Embeddings
from fastcf.scoring.factors import FactorScorer
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.utils.caching import cached_property


def build_embeddings(vectors: Floats, rank: int) -> Embeddings:
    """Return the first `rank` columns of `vectors` as factors, with a zero row for unknown ids."""
    return Embeddings.from_factors(np.pad(vectors[:, :rank], ((0, 1), (0, 0))))


class AlsScorer(FactorScorer, stored_as="als_scorer"):
    """A new user's factors minimize `objective`, with the item factors fixed."""

    objective: AlsObjective = field(kw_only=True)

    def can_score(self, query: Query) -> Mask:
        return np.diff(query.positives.indptr) > 0

    def encode_users(self, query: Query) -> Embeddings:
        confidences = get_csr_arrays(query.confidences)
        padded_factors = self.objective.solve_rows(confidences, self._padded_item_factors)
        return Embeddings.from_factors(padded_factors[:, : self.items.rank])

    def select_top_n(self, query: Query, encoded: Floats, selection: Selection) -> None:
        # A user whose history is unavailable may have had no positives, and then has zero factors.
        scored_lists = np.flatnonzero(selection.is_scored)
        user_factors = encoded[selection.rows[scored_lists], BIAS_COLUMN_COUNT:]
        selection.is_scored[scored_lists] = user_factors.any(1)
        super().select_top_n(query, encoded, selection)

    def explain_score(self, query: Query, item: int) -> Attributions:
        history_items, confidences = get_row(query.confidences, 0)
        factors = self.items.factors
        terms = self.objective.compute_contributions(
            factors[history_items], confidences, factors[item]
        )
        return Attributions(Contributions(history_items, terms))

    def check_shapes(self, sizes: VocabularySizes) -> None:
        super().check_shapes(sizes)
        self.objective.validate_shapes(self.items.rank)

    @cached_property
    def _padded_item_factors(self) -> Floats:
        return pad_rows(self.item_factors())
