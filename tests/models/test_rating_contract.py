"""The behavior of every built-in rating model."""

import numpy as np
import pytest
from scipy import sparse

import fastcf
from fastcf import Dataset, InputError
from tests.helpers import samples
from tests.helpers.samples import build_fast_model, predict_all_pairs

pytestmark = pytest.mark.parametrize("model_class", samples.RATING_MODELS)


def test_predict_returns_a_constant_rating(model_class):
    data = samples.build_tagged_dataset([1, 1, 2, 3], [1, 2, 2, 3], [3, 3, 3, 3])
    model = build_fast_model(model_class).fit(data)
    assert model.predict([1, 2, 9], [3, 9, 9]).tolist() == [3, 3, 3]


def test_stored_zeros_are_ratings_and_predictions_stay_in_the_scale(model_class):
    users, items, ratings = samples.generate_tables()["ratings"]
    data = Dataset(sparse.csr_array((5 * (ratings - 3), (users, items))))
    assert data.n_ratings == len(users)
    assert np.abs(predict_all_pairs(build_fast_model(model_class).fit(data))).max() <= 10


@pytest.mark.slow
def test_predictions_follow_an_affine_change_of_scale(model_class):
    tables = samples.generate_tables()
    users, items, ratings = tables["ratings"]
    expected = predict_all_pairs(build_fast_model(model_class).fit(Dataset(**tables)))
    scaled_data = Dataset((users, items, 32 * ratings - 50), tags=tables["tags"])
    scaled_predictions = predict_all_pairs(build_fast_model(model_class).fit(scaled_data))
    np.testing.assert_allclose((scaled_predictions + 50) / 32, expected, atol=0.02)


def test_predict_uses_the_known_side_for_an_unknown_id(model_class):
    users, items = np.divmod(np.arange(400), 20)
    noise = np.random.default_rng(0).normal(0, 0.2, 400)
    ratings = 2 + np.where(users < 10, 1, 0) + np.where(items < 10, 1, 0) + noise
    model = build_fast_model(model_class, epochs=None).fit(Dataset((users, items, ratings)))
    assert model.predict(99, 99)[0] == pytest.approx(3, abs=0.15)
    user_effect = np.diff(model.predict([15, 5], 99))[0]
    item_effect = np.diff(model.predict(99, [15, 5]))[0]
    assert (user_effect > 0.3) == (model_class is not fastcf.ItemMean)
    assert (item_effect > 0.3) == (model_class is not fastcf.UserMean)


def test_recommend_scores_are_predictions_in_unclipped_order(model_class):
    model = build_fast_model(model_class).fit(samples.generate_dataset())
    user_vectors = model.scorer_.user_vectors
    item_vectors = model.scorer_.item_vectors
    user_vectors *= 1.5  # moves some predictions outside the scale
    result = model.recommend(n=40, exclude_seen=False)
    np.testing.assert_allclose(result.score, model.predict(result.user, result.item), rtol=1e-6)
    dot_products = np.einsum("ij,ij->i", user_vectors[result.user], item_vectors[result.item])
    assert (np.diff(dot_products.reshape(30, 40)) <= 1e-5).all()


@pytest.mark.slow
@pytest.mark.parametrize("attribute", ["user_vectors", "item_vectors"])
def test_nan_in_a_vector_raises_input_error(model_class, attribute):
    data = samples.generate_dataset()
    model = build_fast_model(model_class).fit(data)
    getattr(model.scorer_, attribute)[3, -1] = np.nan
    with pytest.raises(InputError, match="NaN"):
        model.recommend()
    with pytest.raises(InputError, match="NaN"):
        fastcf.evaluate(model, data)


def test_misuse_raises_input_error(model_class):
    model = build_fast_model(model_class).fit(samples.generate_dataset())
    with pytest.raises(InputError, match=r"int.*str"):
        model.predict(["1"], ["2"])
    with pytest.raises(InputError, match="2 users cannot be paired with 3 items"):
        model.predict([1, 2], [1, 2, 3])
    with pytest.raises(InputError, match="needs ratings"):
        model_class().fit(Dataset(interactions=([1], [1])))


def test_constant_ratings_rank_by_popularity(model_class):
    users, items, _ = samples.generate_tables()["ratings"]
    data = Dataset((users, items, np.ones(len(users))))
    model = build_fast_model(model_class).fit(data)
    popular = fastcf.Popular().fit(data)
    assert model.recommend().item.tolist() == popular.recommend().item.tolist()
    assert model.recommend_for([3]).item.tolist() == popular.recommend_for([3]).item.tolist()
    assert set(model.recommend().score) == {1}


@pytest.mark.slow
@pytest.mark.parametrize("rating", [1, 3, 5])
def test_fit_accepts_constant_ratings_on_a_declared_scale(model_class, rating):
    tables = samples.generate_tables()
    users, items, _ = tables["ratings"]
    data = Dataset((users, items, np.full(len(users), rating)), tags=tables["tags"], scale=(1, 5))
    np.testing.assert_allclose(predict_all_pairs(model_class().fit(data)), rating, atol=0.1)
