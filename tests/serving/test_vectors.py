"""`embeddings`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastcf import InputError
from fastcf.scoring.factors import FactorScorer
from tests.helpers.serving import build_updated_model
from tests.helpers.updates import for_every_model

pytestmark = pytest.mark.kernels


@pytest.mark.slow
@for_every_model
def test_embeddings_dot_products_are_the_scores(model_class):
    model = build_updated_model(model_class)
    if not isinstance(model.scorer_, FactorScorer):
        with pytest.raises(InputError, match="no dot products"):
            model.embeddings()
        return
    vectors = model.embeddings()
    assert vectors.user_ids.tolist() == model.data_.user_ids.tolist()
    assert vectors.item_ids.tolist() == model.data_.item_ids.tolist()
    for matrix in (vectors.users, vectors.items):
        assert matrix.dtype == np.float32
        assert matrix.flags.c_contiguous
    dot_products = vectors.users @ vectors.items.T
    users, items = np.meshgrid(vectors.user_ids, vectors.item_ids, indexing="ij")
    scores = model.score_pairs(users.ravel(), items.ravel()).reshape(dot_products.shape)
    if model.is_ranking_model:
        has_vector = dot_products.any(axis=1)
        assert has_vector.any()
        assert_allclose(dot_products[has_vector], scores[has_vector], atol=1e-5)
    elif model.scorer_.link:
        sorted_scores = scores.ravel()[dot_products.argsort(axis=None)]
        assert np.diff(sorted_scores).min() > -1e-5
    else:
        assert_allclose(dot_products.clip(1, 5), scores, atol=1e-4)
