"""A saved model stores the tuned constants that its requests read."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import fastcf
from fastcf.data import confidence
from fastcf.linalg import tfidf, top_k
from fastcf.models.als import constants as als_constants
from fastcf.models.baselines import plsa
from fastcf.scoring import ratings, recent_popularity, settings
from fastcf.scoring.cold_start import settings as cold_start_settings
from tests.helpers import samples
from tests.helpers.updates import (
    NEW_ROWS,
    assert_same_answers,
    build_dataset,
    compute_answers,
    fit_model,
    get_fitted_model,
)

RETUNED_CONSTANTS = {
    als_constants: {"FOLD_IN_CG_STEPS": 1, "ENTRY_SQUARED_NORM_RATIO": 40},
    cold_start_settings: {
        "NEIGHBOR_COUNT": 3,
        "MAX_SAMPLED_USERS": 1,
        "SIMILARITY_POWER": 1.0,
        "POPULARITY_SMOOTHING": 5.0,
        "POPULARITY_POWER": 1.0,
        "SCORE_GAIN": 3.0,
        "CANDIDATE_COUNT": 5,
    },
    confidence: {"CONFIDENCE_EXPONENT": 1.0, "MAX_LOG2_CONFIDENCE": 3.0},
    plsa: {"FOLD_IN_ITERATIONS": 1},
    ratings: {"NOISE_FRACTION": 0.5, "INVERSE_LINK_MARGIN": 0.3},
    recent_popularity: {
        "WINDOW_SIZES": (5,),
        "VALIDATION_TOP_N": 1,
        "BLOCK_COUNT": 1,
        "BLOCK_FRACTION": 0.5,
        "BLOCK_SIZE_RANGE": (1, 2),
        "MIN_HIT_RATIO": 1000.0,
        "MIN_Z_SCORE": 1000.0,
    },
    settings: {"MIN_RELATIVE_TAG_COUNT": 1.0},
    tfidf: {"MIN_DOCUMENT_FREQUENCY": 30},
    top_k: {"MAX_ROW_LENGTH": 10},
}


def retune_constants(monkeypatch):
    for module, constants in RETUNED_CONSTANTS.items():
        for name, value in constants.items():
            monkeypatch.setattr(module, name, value)


def get_scores(answers):
    return np.concatenate([answer.score for answer in answers])


@pytest.mark.slow
@pytest.mark.parametrize("model_class", samples.ALL_MODELS, ids=lambda cls: cls.__name__)
def test_retuning_leaves_a_saved_models_answers_unchanged(model_class, monkeypatch, tmp_path):
    def compute_loaded_scores():
        return get_scores(compute_answers(fastcf.load(path).fold_in(build_dataset(NEW_ROWS))))

    path = tmp_path / "model"
    get_fitted_model(model_class).save(path)
    expected = compute_loaded_scores()
    retune_constants(monkeypatch)
    assert len(expected)
    np.testing.assert_array_equal(compute_loaded_scores(), expected)


def test_retuning_changes_a_new_fit(monkeypatch):
    original = get_fitted_model(fastcf.ItemKNN).fold_in(build_dataset(NEW_ROWS))
    retune_constants(monkeypatch)
    refitted = fit_model(fastcf.ItemKNN).fold_in(build_dataset(NEW_ROWS))
    with pytest.raises(AssertionError):
        assert_same_answers(refitted, original)


def test_retuning_leaves_a_saved_models_recent_popularity_unchanged(monkeypatch):
    data = fastcf.Dataset(interactions=samples.generate_news_log())
    model = fastcf.ItemKNN().fit(data)
    content = pickle.dumps(model)
    expected = model.recommend_for([]).item.tolist()
    retune_constants(monkeypatch)
    assert pickle.loads(content).recommend_for([]).item.tolist() == expected
    assert fastcf.ItemKNN().fit(data).recommend_for([]).item.tolist() != expected


def test_cold_start_settings_reject_a_count_of_zero():
    defaults = cold_start_settings.ColdStartSettings.from_defaults()
    with pytest.raises(ValueError, match="neighbor_count must be positive and finite, got 0"):
        replace(defaults, neighbor_count=0)
