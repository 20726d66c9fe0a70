"""The rating that `BayesianTagRec` predicts for a candidate."""

from dataclasses import replace
from typing import Any, Self, cast

from fastcf.data.dataset import Dataset
from fastcf.data.pruning import remove_times
from fastcf.kernels.ranking.factors import compute_pair_dots
from fastcf.kernels.runtime.layout import Floats, Ints, Mask
from fastcf.models.bayesian.model import BayesianTagRec
from fastcf.models.bayesian.scorer import BayesianScorer
from fastcf.models.blend import constants
from fastcf.models.blend.features.base import CandidateBatch, Feature
from fastcf.models.blend.item_model import ColdItemRows, ItemModel, ItemTables
from fastcf.models.blend.ranking.base import Column
from fastcf.models.blend.training_set import TrainingSet
from fastcf.scoring.cold_start.items import ColdItems
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.utils.errors import InputError
from fastcf.utils.validation import validate_type


class RatingFeature(Feature, stored_as="rating_feature"):
    """Its value is 0 at the bottom of the rating scale and 1 at the top."""

    scorer: BayesianScorer

    @classmethod
    def fit_state(cls, training: TrainingSet) -> Self | None:
        if not training.traits.has_ratings:
            return None
        parameters = training.parameters
        model = BayesianTagRec(seed=parameters["seed"], threshold=parameters["threshold"])
        model.set_params(rank=parameters["rank"] or model.rank, sweeps=parameters["sweeps"])
        if not training.is_validation:
            return cls(cast(BayesianScorer, model.learn(training.data)))
        model.set_params(sweeps=constants.VALIDATION_GIBBS_SWEEPS)
        data = Dataset(contents=remove_times(training.data.contents))  # ranking reads no drift
        try:
            return cls(cast(BayesianScorer, model.learn(data)))
        except InputError:  # the holdout left too few ratings
            return None

    def get_columns(self) -> list[Column]:
        return [Column("predicted rating")]

    def encode_query(self, query: Query) -> Floats:
        return self.scorer.encode_query(query)

    def compute_values(self, batch: CandidateBatch, encoding: Floats, columns: slice) -> None:
        items = batch.candidates.items
        users = batch.selection.rows.repeat(items.shape[1])
        predictions = compute_pair_dots(encoding, self.scorer.item_vectors, users, items.ravel())
        low, high = self.scorer.transform.target_range
        values = ((predictions - low) / (high - low)).clip(-1, 2)
        batch.candidates.feature_values[:, columns.start] = values.reshape(items.shape)

    def get_cold_item_mask(self, statistics: ItemStatistics) -> Mask:
        return self.scorer.get_cold_item_mask(statistics)

    def fit_cold_items(self, cold_items: ColdItems, rows: ColdItemRows) -> Any:
        return self.scorer.fit_cold_items(cold_items)

    def add_cold_items(self, codes: Ints, state: Any, items: ItemTables) -> Self:
        return replace(self, scorer=self.scorer.add_cold_items(codes, state))

    def without_users(self, users: Ints) -> Self:
        return replace(self, scorer=self.scorer.without_users(users))

    def validate_fields(self, sizes: VocabularySizes, item_model: ItemModel) -> None:
        validate_type("scorer", self.scorer, BayesianScorer)
        self.scorer.check_shapes(sizes)
