"""A feature, or a ranker, that is defined outside the package."""

from dataclasses import replace

import numpy as np
import pytest

import fastcf
from fastcf import Dataset, TagBlend
from fastcf.models.blend.features import Column, Feature
from fastcf.models.blend.ranking.linear import LinearRanker
from fastcf.scoring.cold_start.state import set_cold_item_rows
from tests.helpers import samples


class TotalWeight(Feature):
    log_totals: np.ndarray  # (item_count,)

    @classmethod
    def fit_state(cls, training):
        return cls(np.log1p(training.data.weights.sum(axis=0)))

    def get_columns(self):
        return [Column("total_weight")]

    def compute_values(self, batch, encoding, columns):
        batch.candidates.feature_values[:, columns.start] = self.log_totals[batch.candidates.items]

    def fit_cold_items(self, cold_items, rows):
        return np.log1p(cold_items.events.weights.sum(axis=1))

    def add_cold_items(self, codes, state, items):
        return replace(self, log_totals=set_cold_item_rows(self.log_totals, codes, state))


class WeightBlend(TagBlend):
    feature_classes = (*TagBlend.feature_classes, TotalWeight)


class PriorRanker(LinearRanker):
    @classmethod
    def fit_parameters(cls, columns, examples):
        return super().fit_parameters(columns, None)


class PriorBlend(TagBlend):
    ranker_class = PriorRanker


def get_contribution(model, item, column_name):
    return {reason.id: reason.weight for reason in model.explain(0, item, 99).signals}[column_name]


@pytest.fixture(scope="module")
def data():
    return samples.generate_implicit_dataset()[0]


def test_added_feature_is_trained_explained_and_saved(data, tmp_path):
    model = WeightBlend(rank=4).fit(data)
    assert model.scorer_.ranker.column_names[-1] == "total_weight"
    assert model.scorer_.ranker.weights[-1].any()
    best = model.recommend(0, 1)
    contributions = {reason.id: reason.weight for reason in model.explain(0, best.item[0]).signals}
    assert contributions["total_weight"] != 0
    assert sum(contributions.values()) == pytest.approx(best.score[0], rel=1e-4)
    model.save(tmp_path / "model.npz")
    loaded = fastcf.load(tmp_path / "model.npz")
    samples.assert_same_recommendations(loaded.recommend(), model.recommend())


def test_added_feature_extends_to_cold_items(data):
    model = WeightBlend(rank=4).fit(data)
    once = model.fold_in(Dataset(interactions=([1], [999])))
    twice = once.fold_in(Dataset(interactions=([2], [999])))
    contributions = [get_contribution(folded, 999, "total_weight") for folded in (once, twice)]
    assert 0 not in contributions
    assert contributions[0] != contributions[1]


def test_ranker_class_serves_items_and_tags(data):
    scorer = PriorBlend(rank=4).fit(data).scorer_
    for ranker in (scorer.ranker, scorer.tag_suggester.ranker):
        assert type(ranker) is PriorRanker
        assert ranker.max_history_length == 0
