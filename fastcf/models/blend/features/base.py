"""The interface of a feature, and the arguments of its methods."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from fastcf.kernels.ranking.candidates import Candidates
from fastcf.kernels.ranking.selection import Selection
from fastcf.kernels.runtime.layout import Csr, Floats, Ints, Mask
from fastcf.models.blend.item_model import ColdItemRows, ItemModel, ItemTables
from fastcf.models.blend.ranking.base import Column
from fastcf.models.blend.training_set import TrainingSet
from fastcf.scoring.cold_start.items import ColdItems
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.utils.records import Record

# A contribution is not distributed over terms whose sum is below this fraction of their absolute sum.
MIN_NET_TERM_FRACTION = 0.01


class Histories(NamedTuple):
    """An encoded query. Each matrix has a row for each of its users."""

    profiles: tuple[Csr, ...]  # indexed by `Profile`
    imputed_profiles: tuple[Csr, ...]  # the same, with each cold item's warm neighbors for it
    confidences: Csr
    feature_encodings: list[Any]  # the result of each feature's `encode_query`


class CandidateBatch(NamedTuple):
    """The candidates of some users of a query."""

    selection: Selection  # its `rows` are (batch_size,) indices into `histories`
    candidates: Candidates  # its `items` are (batch_size, candidate_count) codes, or -1 for none
    histories: Histories
    confidences: Csr  # (batch_size, item_count) the batch's rows of `histories.confidences`
    user_vectors: Floats  # (batch_size, padded rank) ALS factors
    item_model: ItemModel
    items: ItemTables


class AttributionTotals(NamedTuple):
    """What each history item and each tag adds to one score. Features add to it in place."""

    by_item: Floats  # (item_count,)
    by_tag: Floats  # (tag_count,)


class Feature(Record, ABC):
    """One or more columns of the ranker's input. An instance is the feature's fitted state.

    Its fields are stored in the model file, so they hold every constant that its methods read. A
    subclass defines `fit_state`, `get_columns` and `compute_values`. If a field has a row for each
    item, it also defines `fit_cold_items` and `add_cold_items`.
    """

    @classmethod
    @abstractmethod
    def fit_state(cls, training: TrainingSet) -> Self | None:
        """Return the fitted feature, or None if the data cannot provide it."""

    @abstractmethod
    def get_columns(self) -> Sequence[Column]:
        """Return the feature's columns. Their names are unique within the model."""

    @abstractmethod
    def compute_values(self, batch: CandidateBatch, encoding: Any, columns: slice) -> None:
        """Fill `batch.candidates.feature_values[:, columns]`, with values that vary by about 1.

        Args:
            batch: the output has shape (batch_size, column_count, candidate_count). A candidate
                of -1 may get any finite value.
            encoding: the result of `encode_query`, to be indexed by `batch.selection.rows`.
            columns: this feature's range of the ranker's columns.
        """

    def encode_query(self, query: Query) -> Any:
        """Return what `compute_values` needs of each user. Serving caches it for the fitted users."""
        return None

    def add_attributions(
        self, batch: CandidateBatch, contributions: Sequence[float], totals: AttributionTotals
    ) -> None:
        """Distribute what each column adds to a score over the history items and tags behind it.

        Args:
            batch: one user, whose first candidate is the explained item.
            contributions: one for each of this feature's columns.
            totals: the output; see `distribute_contribution`.
        """

    def get_cold_item_mask(self, statistics: ItemStatistics) -> Mask | None:
        """Return the (item_count,) fitted items that are cold; None means those with no positive."""
        return None

    def fit_cold_items(self, cold_items: ColdItems, rows: ColdItemRows) -> Any:
        """Return an array, a sparse matrix or a `ColdItemState` with a row for each cold item.

        Args:
            cold_items: their events and tags. A row must not depend on the other cold items.
            rows: their warm neighbors and imputed factors.
        """
        return None

    def add_cold_items(self, codes: Ints, state: Any, items: ItemTables) -> Self:
        """Return a copy that also scores the cold items.

        Args:
            codes: (cold_item_count,) sorted. They include every item that the fit did not have.
            state: the rows of `fit_cold_items` for `codes`.
            items: the tables with these items.
        """
        return self

    def without_users(self, users: Ints) -> Self:
        """Return a copy that stores nothing of the users with these codes."""
        return self

    def validate_fields(self, sizes: VocabularySizes, item_model: ItemModel) -> None:
        """Raise ValueError if a field could make a kernel read out of bounds."""


def distribute_contribution(
    contribution: float, terms: Floats, codes: Ints, totals: Floats
) -> None:
    """Add `contribution` to `totals[codes]`, in proportion to the (len(codes),) `terms`.

    Terms that nearly cancel are skipped, since their parts would exceed every real attribution.
    """
    term_sum = terms.sum(dtype=np.float64)
    if abs(term_sum) > MIN_NET_TERM_FRACTION * np.abs(terms).sum():
        np.add.at(totals, codes, contribution * terms / term_sum)
