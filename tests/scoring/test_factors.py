"""The tables that a `FactorScorer` shares with the scorers derived from it."""

import pickle

import numpy as np
import pytest

import fastcf
from fastcf.scoring.cold_start.state import EmbeddingState
from tests.helpers.updates import get_fitted_model


@pytest.fixture
def scorer():
    return get_fitted_model(fastcf.TagRec).scorer_


@pytest.fixture
def extended_scorer(scorer):
    new_code = len(scorer.items) - 1
    state = EmbeddingState(scorer.items.take_rows([0]))
    return scorer.add_cold_items(np.array([new_code], np.int32), state)


def test_add_cold_items_reuses_the_user_vectors(scorer, extended_scorer):
    assert extended_scorer.user_vectors is scorer.user_vectors


def test_add_cold_items_extends_the_item_vectors(extended_scorer):
    rebuilt = pickle.loads(pickle.dumps(extended_scorer))
    assert rebuilt.parent is None
    np.testing.assert_array_equal(extended_scorer.item_vectors, rebuilt.item_vectors)


def test_fold_in_users_reuses_the_item_vectors(extended_scorer):
    query = fastcf.Query.of(get_fitted_model(fastcf.TagRec).data_).take([2, 5])
    derived = extended_scorer.fold_in_users(query)
    assert derived.item_vectors is extended_scorer.item_vectors
    assert len(derived.user_vectors) == 2


def test_without_users_does_not_reuse_the_user_vectors(extended_scorer):
    user_vectors = extended_scorer.without_users(np.array([3])).user_vectors
    assert (extended_scorer.user_vectors[3] != user_vectors[3]).any()
    np.testing.assert_array_equal(user_vectors[3], user_vectors[-1])
