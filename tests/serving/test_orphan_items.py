"""An item that only a removed user had does not reveal the rest of that user's history."""

import pickle

import numpy as np
import pytest

import fastcf
from fastcf import Dataset
from tests.helpers import samples

REMOVED_USER = 500
ORPHAN_ITEMS = [900, 901, 902]
SHARED_ITEMS = [37, 38, 39]


def fit_and_remove_user(model_class):
    tables = samples.generate_tables()
    history = ORPHAN_ITEMS + SHARED_ITEMS
    new_columns = {"ratings": [5] * len(history), "tags": [1] * len(history)}
    for name, values in new_columns.items():
        rows = [REMOVED_USER] * len(history), history, values
        tables[name] = tuple(map(np.append, tables[name], rows))
    model = samples.build_fast_model(model_class).fit(Dataset(**tables)).without(users=REMOVED_USER)
    return pickle.loads(pickle.dumps(model.without(items=0)))


@pytest.mark.slow
@pytest.mark.parametrize("model_class", samples.ALL_MODELS)
def test_orphan_item_has_no_influence_on_requests(model_class):
    model = fit_and_remove_user(model_class)
    assert not len(model.similar_items(ORPHAN_ITEMS))
    assert not np.isin(model.similar_items(SHARED_ITEMS, n=99).item, ORPHAN_ITEMS).any()
    expected = model.recommend_for([], n=20, exclude=[900]).item.tolist()
    assert model.recommend_for([900], n=20).item.tolist() == expected
    updated = model.fold_in(Dataset(([600], [900], [5])))
    assert updated.recommend(600, n=20).item.tolist() == expected


def test_orphan_item_is_similar_to_items_of_its_new_users():
    model = fit_and_remove_user(fastcf.TagALS).fold_in(Dataset(([600, 600], [900, 12], [5, 5])))
    assert model.similar_items([900, 5], n=1).item[0] == 12
    assert len(model.similar_items([900, 5], n=1)) == 2


def test_embeddings_of_orphan_items_are_zero():
    vectors = fit_and_remove_user(fastcf.TagALS).embeddings()
    assert (vectors.items.any(1) == ~np.isin(vectors.item_ids, ORPHAN_ITEMS)).all()
