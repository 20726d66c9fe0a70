"""`check_model` passes correct user-defined models, and names the check that a faulty one fails."""

import dataclasses

import numpy as np
import pytest

import fastcf
from fastcf import parameter
from fastcf.evaluation import model_checks
from tests.helpers.custom_models import Cooccurrence, DampedItemMean, ItemMeanScorer, ProductScorer


class UserLookupScorer(fastcf.Scorer):
    scores: np.ndarray

    def score(self, query):
        return self.scores[query.users]


class BatchCenteredScorer(ProductScorer):
    def score(self, query):
        scores = super().score(query)
        return scores - scores.mean(axis=0)


class WrongFactorShapeScorer(ProductScorer):
    def item_factors(self):
        return self.weights[:3]


class ZeroFactorScorer(ProductScorer):
    def item_factors(self):
        return np.zeros((len(self.weights), 2))


class WraparoundModel(DampedItemMean):
    def learn(self, data):
        item_means = super().learn(data).item_means[:-1]
        return ItemMeanScorer(np.append(item_means, item_means[-1]))


class FaultyModel(Cooccurrence):
    fault: str = ""
    size: int = parameter(2, at_least=1, search=(1, 3))

    def learn(self, data):
        weights = super().learn(data).weights
        match self.fault:
            case "is unseeded":
                weights *= np.random.default_rng().random(weights.shape)
            case "modifies ratings":
                data.ratings.data[:] = 5
            case "modifies times":
                data.events.time[:] -= data.events.time.min()
            case "indexes by id":
                weights = weights[data.item_ids % 50]
            case "has wrong factor shape":
                return WrongFactorShapeScorer(weights)
            case "has zero factors":
                return ZeroFactorScorer(weights)
            case "ignores anonymous users":
                return UserLookupScorer(data.positives() @ weights)
            case "depends on batch":
                return BatchCenteredScorer(weights)
            case "fails at upper bound" if self.size == 3:
                weights = None
        return ProductScorer(weights)


class EmptyResultModel(DampedItemMean):
    """Returns no rows from any request for items."""

    size: int = parameter(2, search=(1, 3))

    def recommend(self, *args, **kwargs):
        return drop_all_rows(super().recommend(*args, **kwargs))

    def recommend_for(self, *args, **kwargs):
        return drop_all_rows(super().recommend_for(*args, **kwargs))

    def similar_items(self, *args, **kwargs):
        return drop_all_rows(super().similar_items(*args, **kwargs))


def drop_all_rows(result):
    columns = {name: column[:0] for name, column in result.to_dict().items()}
    return dataclasses.replace(result, **columns)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [Cooccurrence(), Cooccurrence(form="sparse"), Cooccurrence(form="fused"), DampedItemMean()],
    ids=repr,
)
def test_check_model_passes_correct_models(model):
    fastcf.check_model(model)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("is unseeded", "check_reproducibility"),
        ("modifies ratings", "check_data_unchanged"),
        ("modifies times", "check_data_unchanged"),
        ("ignores anonymous users", "check_anonymous_user"),
        ("indexes by id", "check_id_invariance"),
        ("has wrong factor shape", r"item_factors must return shape \(50, rank\)"),
        ("has zero factors", "check_similar_items: AssertionError: similar_items returned no rows"),
        ("depends on batch", "check_batch_independence"),
        ("fails at upper bound", "check_search_space_bounds"),
    ],
)
def test_check_model_names_the_failed_check(fault, message):
    with pytest.raises(AssertionError, match=message):
        fastcf.check_model(FaultyModel(fault=fault))


def test_check_model_detects_an_unknown_code_used_as_an_index():
    with pytest.raises(AssertionError, match="an unknown item has the code -1"):
        fastcf.check_model(WraparoundModel())


@pytest.mark.parametrize(
    "check",
    # check_data_unchanged inspects no result.
    [check for check in model_checks.CHECKS if check is not model_checks.check_data_unchanged],
)
def test_check_fails_on_empty_results(check):
    with pytest.raises(AssertionError):
        check(EmptyResultModel())


def test_check_evaluation_fails_without_metrics(monkeypatch):
    monkeypatch.setattr(model_checks, "evaluate", lambda *args, **kwargs: {})
    with pytest.raises(AssertionError, match="no metrics"):
        model_checks.check_evaluation(Cooccurrence())
