"""Data and fitted models that the serving tests share."""

import functools

import pandas as pd
import pytest

import fastcf
from tests.helpers import samples, updates

DATA = fastcf.synthetic(400, 150, 14_000, 48, 6000)
_RATING_ROWS, _TAGGING_ROWS = samples.decode_rows(DATA)
RATINGS = pd.DataFrame(_RATING_ROWS, columns=["user", "item", "rating"])
TAGGINGS = pd.DataFrame(_TAGGING_ROWS, columns=["user", "item", "tag"])
NAMED_DATA = fastcf.Dataset(
    interactions=([1, 2, 2, 3], [7, 7, 9, 8]),
    item_tags=([7, 9], [1, 1]),
    item_names={7: "Amélie"},
    tag_names={1: "Jazz"},
)

for_every_built_in_model = pytest.mark.parametrize("model_class", samples.ALL_MODELS)


@functools.cache
def get_converged_model(model_class):
    """Return a model that is fitted on DATA, with enough iterations for accuracy checks."""
    model = samples.build_fast_model(
        model_class, rank=8, epochs=None, sweeps=60, max_iterations=100
    )
    return model.fit(DATA)


def build_updated_model(model_class):
    """Return a model with folded-in rows, a removed user and a removed item."""
    model = updates.get_fitted_model(model_class)
    return model.fold_in(updates.build_dataset(updates.NEW_ROWS)).without(users=2, items=4)


def find_tagged_items(tag):
    """Return the items of DATA on which `tag` has at least a tenth of the top tag's count."""
    counts = pd.crosstab(TAGGINGS.item, TAGGINGS.tag)
    return set(counts.index[counts[tag] >= counts.max(axis=1) / 10])
