"""Top-N models use weights as damped confidences; the papers' models use only their sign."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcf
from fastcf import Dataset
from tests.helpers.samples import assert_same_recommendations

CONFIDENCE_MODELS = [fastcf.ItemKNN, fastcf.TagEASE]
(USERS, ITEMS, _), TAGS = next(fastcf.synthetic_parts(300, 200, 6000, 30, 1500))


def build_weighted_dataset(weights, users=USERS, items=ITEMS, tags=None):
    return Dataset(interactions={"user": users, "item": items, "weight": weights}, tags=tags)


def compute_user_confidences(weights):
    data = build_weighted_dataset(weights, [1] * len(weights), range(len(weights)))
    return fastcf.Query.of(data).confidences.data


@pytest.mark.slow
@given(st.lists(st.floats(2**-10, 2**30, width=32), min_size=1, max_size=8).map(np.array))
def test_confidences_are_bounded_monotonic_and_scale_invariant(weights):
    confidences = compute_user_confidences(weights)
    assert 0.5 <= confidences.min() <= 1 <= confidences.max() <= 2
    assert (np.diff(confidences[np.argsort(weights)]) >= 0).all()
    np.testing.assert_allclose(confidences, compute_user_confidences(60 * weights), rtol=1e-5)


@pytest.mark.parametrize("model_class", CONFIDENCE_MODELS)
def test_recommend_follows_the_item_with_the_highest_weight(model_class, tmp_path):
    # "a" co-occurs with "x", and "b" with "y". User 98 mostly plays "a", and user 99 "b".
    users = [*np.arange(40).repeat(2), 98, 98, 99, 99]
    items = [*"axby" * 20, *"abab"]
    weights = [1] * 80 + [9, 1, 1, 9]
    repeated_events = Dataset(interactions=(np.repeat(users, weights), np.repeat(items, weights)))
    for data in (build_weighted_dataset(weights, users, items), repeated_events):
        model_class().fit(data).save(tmp_path / "model")
        model = fastcf.load(tmp_path / "model")
        assert model.recommend([98, 99], n=1).item.tolist() == ["x", "y"]
        updated_model = model.fold_in(Dataset(interactions=([77] * 6, [*"abbbbb"])))
        assert updated_model.recommend(77, n=1).item.tolist() == ["y"]


@pytest.mark.slow
@pytest.mark.parametrize("model_class", CONFIDENCE_MODELS)
def test_recommend_ignores_equal_weights_and_damps_one_extreme_weight(model_class):
    expected = model_class().fit(Dataset(interactions=(USERS, ITEMS))).recommend()
    actual = model_class().fit(build_weighted_dataset(np.full(len(USERS), 7.3))).recommend()
    assert_same_recommendations(actual, expected)

    weights = np.ones(len(USERS))
    weights[0] = 300_000
    actual = model_class().fit(build_weighted_dataset(weights)).recommend()
    shared_rows = actual.to_pandas().merge(expected.to_pandas(), on=["user", "item"])
    assert len(shared_rows) > 0.97 * len(expected)


@pytest.mark.parametrize("model_class", [fastcf.CFUI, fastcf.TSA, fastcf.PLSA, fastcf.Fusion])
def test_paper_models_ignore_the_magnitude_of_weights(model_class):
    weights = np.random.default_rng(0).integers(1, 999, len(USERS))
    actual = model_class().fit(build_weighted_dataset(weights, tags=TAGS)).recommend()
    expected = model_class().fit(build_weighted_dataset(weights > 0, tags=TAGS)).recommend()
    assert_same_recommendations(actual, expected)
