"""The interface of a ranker, and its inputs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np

from fastcf.kernels.arrays.sparse import locate_entries
from fastcf.kernels.ranking.candidates import Candidates
from fastcf.kernels.ranking.selection import Selection
from fastcf.kernels.runtime.layout import Csr, Floats, Ints, Mask
from fastcf.utils.records import Record

# A request for n results ranks at least this many times n candidates.
CANDIDATES_PER_RESULT = 3


class ColumnType(Enum):
    SCORE = auto()  # higher means a better match
    PRODUCT = auto()  # a score for which retrieval also gives each query's largest value
    STATISTIC = auto()  # it has no natural zero, so a ranker takes no root of it


class Column(NamedTuple):
    """One value of the ranker's input for each candidate."""

    name: str  # a stable id, which `explain` shows and model files store
    type: ColumnType = ColumnType.SCORE


class RankerInput(NamedTuple):
    candidates: Candidates  # `feature_values` is (batch_size, column_count, candidate_count)
    centered_log_popularity: Floats  # (batch_size, candidate_count)
    history_lengths: Ints  # (batch_size,)


class RankingExamples(NamedTuple):
    """Training examples, each of which is one query's candidates with at least one label."""

    feature_values: Floats  # (example_count, column_count, candidate_count)
    feature_scales: Floats  # (example_count, column_count) a product's largest value, or 1
    history_lengths: Ints  # (example_count,)
    centered_log_popularity: Floats  # (example_count, candidate_count)
    candidate_mask: Mask  # (example_count, candidate_count) false for padding
    labels: Floats  # (example_count, candidate_count) relevance, from 0 to about 1

    @classmethod
    def from_labels(cls, inputs: RankerInput, labels: Csr, label_rows: Ints) -> Self:
        """Label the candidates of `inputs`, and drop the queries that retrieved no relevant one.

        Args:
            inputs: the candidates of batch_size queries.
            labels: the relevance of each held-out item or tag, in rows with sorted columns.
            label_rows: (batch_size,) each query's row of `labels`.
        """
        candidates = inputs.candidates
        items = candidates.items
        indptr, columns, relevances = labels
        rows = label_rows.repeat(items.shape[1])
        entry_indices, is_relevant = locate_entries(indptr, columns, rows, items.ravel())
        candidate_labels = np.zeros(items.shape, np.float32)
        candidate_labels.ravel()[is_relevant] = relevances[entry_indices[is_relevant]]
        keep_mask = candidate_labels.any(1)
        return cls(
            candidates.feature_values[keep_mask],
            candidates.feature_scales[keep_mask],
            inputs.history_lengths[keep_mask],
            inputs.centered_log_popularity[keep_mask],
            items[keep_mask] >= 0,
            candidate_labels[keep_mask],
        )

    @classmethod
    def from_folds(cls, folds: Sequence[Self]) -> Self | None:
        """Concatenate the examples of `folds`, or return None if they have none."""
        if not any(len(fold.labels) for fold in folds):
            return None
        return cls._make(np.concatenate(arrays) for arrays in zip(*folds, strict=True))


class Ranker(Record, ABC):
    """Scores candidates from their feature values. An instance holds the fitted parameters."""

    @classmethod
    @abstractmethod
    def fit_parameters(cls, columns: Sequence[Column], examples: RankingExamples | None) -> Self:
        """Fit a ranker for `columns`. `examples` is None if the data is too small to give any."""

    @abstractmethod
    def select_top_n(self, inputs: RankerInput, selection: Selection) -> None:
        """Fill `selection` with each query's best candidates, in descending order of score."""

    @abstractmethod
    def compute_contributions(self, inputs: RankerInput) -> Floats:
        """Return (column_count,) values that sum to the score of the first query's first candidate."""

    @abstractmethod
    def validate_fields(self, columns: Sequence[Column]) -> None:
        """Raise ValueError unless the parameters are for exactly these `columns`."""


def build_statistic_columns(names: Iterable[str]) -> list[Column]:
    """Return the columns that `compute_item_feature_distances` fills for these statistics."""
    return [
        Column(column_name, ColumnType.STATISTIC)
        for name in names
        for column_name in (name, f"{name}_distance")
    ]
