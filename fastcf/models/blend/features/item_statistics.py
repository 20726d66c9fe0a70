"""Statistics of a candidate, and the distance of each from its mean over the user's recent items."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastcf.data.events import Events
from fastcf.kernels.ranking import time_features
from fastcf.kernels.ranking.similarity_features import compute_item_feature_distances
from fastcf.kernels.runtime.layout import Floats, Ints
from fastcf.linalg.csr import binarize_matrix, compute_row_norms
from fastcf.models.blend import constants
from fastcf.models.blend.features.base import CandidateBatch, Feature
from fastcf.models.blend.histories import Profile
from fastcf.models.blend.item_model import ColdItemRows, ItemModel, ItemTables
from fastcf.models.blend.ranking.base import Column, build_statistic_columns
from fastcf.models.blend.sequences import Sequences
from fastcf.models.blend.training_set import TrainingSet
from fastcf.scoring.cold_start.imputation import impute_from_neighbors
from fastcf.scoring.cold_start.items import ColdItems
from fastcf.scoring.cold_start.state import set_cold_item_rows
from fastcf.scoring.query import VocabularySizes
from fastcf.utils.validation import validate_floats

TIME_SAMPLE_SIZE = 1024  # an event's time quantile is its rank in a sample of this size


class ItemStatisticsFeature(Feature, stored_as="item_statistics_feature"):
    names: list[str]
    values: Floats  # (item_count, len(names))
    cold_values: Floats  # (len(names),) the mean row of the items with no positive
    rank: int  # of the ALS factors

    @classmethod
    def fit_state(cls, training: TrainingSet) -> Self:
        counts = training.item_model.positive_counts
        statistics = _compute_basic_statistics(counts, training.item_model.factors)
        statistics["user_activity"] = _compute_user_activity(training.query.confidences, counts)
        if training.traits.has_tags:
            statistics["tag_count"] = _compute_log_tag_counts(training.data.item_tag_counts)
        if training.traits.has_times:
            events = training.positive_events
            statistics |= compute_time_statistics(events, training.sequences, len(counts))
        return cls.from_statistics(statistics, training.item_model)

    @classmethod
    def from_statistics(cls, statistics: dict[str, Floats], item_model: ItemModel) -> Self:
        """Build the feature from (item_count,) arrays, by name."""
        values = np.column_stack([column.astype(np.float32) for column in statistics.values()])
        is_cold = item_model.positive_counts == 0
        cold_rows = values[is_cold] if is_cold.any() else values
        return cls(list(statistics), values, cold_rows.mean(0), item_model.rank)

    def get_columns(self) -> list[Column]:
        return build_statistic_columns(self.names)

    def compute_values(self, batch: CandidateBatch, encoding: Any, columns: slice) -> None:
        recent_profile = batch.histories.profiles[Profile.RECENT]
        compute_item_feature_distances(
            batch.candidates, columns.start, batch.selection.rows, recent_profile, self.values
        )

    def fit_cold_items(self, cold_items: ColdItems, rows: ColdItemRows) -> Floats:
        """Compute the statistics that need only an item's own rows, and impute the others."""
        neighbors = rows.neighbors
        counts = neighbors.positive_counts
        statistics = _compute_basic_statistics(counts, rows.vectors[:, : self.rank])
        statistics["trend"] = np.log1p(counts)  # all of its events are recent
        statistics["tag_count"] = _compute_log_tag_counts(cold_items.tag_counts)
        # As in a fit, an item with few positives is shrunk towards those with none.
        weights = (neighbors.weights.sum(1) * counts / (counts + 1))[:, None]
        imputed_values = impute_from_neighbors(neighbors, self.values)
        values = weights * imputed_values + (1 - weights) * self.cold_values
        for index, name in enumerate(self.names):
            if name in statistics:
                values[:, index] = statistics[name]
        return values

    def add_cold_items(self, codes: Ints, state: Floats, items: ItemTables) -> Self:
        return replace(self, values=set_cold_item_rows(self.values, codes, state))

    def validate_fields(self, sizes: VocabularySizes, item_model: ItemModel) -> None:
        validate_floats("values", self.values, (sizes.items, len(self.names)))
        validate_floats("cold_values", self.cold_values, (len(self.names),))


def _compute_basic_statistics(positive_counts: Floats, factors: Floats) -> dict[str, Floats]:
    return {
        "popularity": np.log1p(positive_counts),
        "is_cold": 1.0 * (positive_counts == 0),
        "factor_norm": np.log(compute_row_norms(factors) + 0.01),
    }


def _compute_log_tag_counts(tag_counts: sparse.csr_array) -> Floats:
    return np.log1p(np.diff(tag_counts.indptr))


def _compute_user_activity(confidences: sparse.csr_array, positive_counts: Floats) -> Floats:
    """Return the mean log history length of each item's users, with one average user added."""
    log_lengths = np.log(np.maximum(1, np.diff(confidences.indptr)), dtype=np.float32)
    prior = log_lengths.mean() if len(log_lengths) else 0
    return (log_lengths @ binarize_matrix(confidences) + prior) / (positive_counts + 1)


def compute_time_statistics(
    events: Events, sequences: Sequences, item_count: int
) -> dict[str, Floats]:
    """Return (item_count,) statistics of the positive `events`, which `sequences` has in time order.

    The events of a basket all have its mean position, and share the end of a history equally.
    """
    assert events.time is not None
    time_sample = np.sort(events.time[:: len(events) // TIME_SAMPLE_SIZE + 1])
    ranks = np.arange(len(time_sample) + 1, dtype=np.float32)
    quantiles = np.float32(1 / max(1, len(time_sample))) * ranks
    recencies = np.exp((quantiles - 1) / constants.TREND_TIME_SCALE)
    sums = np.zeros((item_count, time_features.COLUMN_COUNT))
    baskets = sequences.baskets
    time_features.add_time_sums(
        sums,
        baskets.user_indptr,
        baskets.event_indptr,
        sequences.items,
        baskets.times,
        time_sample,
        quantiles,
        recencies,
    )
    smoothed_counts = sums[:, time_features.EVENT_COUNT] + 1
    # The factor 4 makes each mean vary by about 1.
    return {
        "trend": np.log1p(sums[:, time_features.RECENCY]),
        "time_quantile": 4 * (sums[:, time_features.QUANTILE] + 0.5) / smoothed_counts,
        "history_position": 4 * (sums[:, time_features.POSITION] + 0.5) / smoothed_counts,
        "last_event_rate": 4 * (sums[:, time_features.LAST_COUNT] + 0.5) / (smoothed_counts + 3),
    }
