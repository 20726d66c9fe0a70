"""`CFUI`, against the dense oracle, its constraints and real data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastcf
from benchmarks import datasets
from fastcf import CFUI, TSA, Dataset, InputError
from tests.helpers import naive
from tests.helpers.samples import generate_implicit_dataset

pytestmark = pytest.mark.kernels

DATA, POSITIVES, _, ITEM_TAGS = generate_implicit_dataset(users=37, items=70, tags=25)
FRACTIONS = st.sampled_from([0, 0.3, 1])


def build_dense_workset_weights(model):
    """Return (user_count, item_count) weights, with 0 outside each user's workset."""
    weights = np.zeros((len(model.workset_), len(model.data_.items) + 1))
    np.put_along_axis(weights, model.workset_, model.workset_weights_, 1)
    return weights[:, :-1]  # the last column received the padding code, -1


@pytest.mark.parametrize(
    ("alpha", "list_length", "workset_factor", "eta"),
    [(0, 3, 4, 0.5), (0.5, 10, 2, 1), (0.5, 30, 3, 0.9), (0, 60, 2, 0.5)],
)
def test_cfui_matches_the_oracle(alpha, list_length, workset_factor, eta):
    epsilon = 0.4
    model = CFUI(
        alpha,
        beta=0.6,
        annealing=0.8,
        iterations=2,
        min_tag_count=1,
        list_length=list_length,
        epsilon=epsilon,
        eta=eta,
        workset_factor=workset_factor,
        rounds=4,
    ).fit(DATA)
    em_settings = {"alpha": alpha, "beta": 0.6, "annealing": 0.8, "iterations": 2}
    fractions, probabilities, likelihoods = naive.fit_cfui(
        POSITIVES, ITEM_TAGS, list_length, epsilon, eta, workset_factor, 4, **em_settings
    )
    assert_allclose(build_dense_workset_weights(model), epsilon * fractions, atol=1e-5)
    assert_allclose(model.likelihoods_[:2], likelihoods[:2], rtol=1e-5)
    for user in DATA.user_ids:
        scored_items = np.flatnonzero((POSITIVES[user] == 0) & (probabilities[user] > 0))
        sort_keys = -probabilities[user, scored_items], -fractions[user, scored_items].round(9)
        expected = scored_items[np.lexsort(sort_keys)]
        actual, fallback_items = np.split(model.recommend(user, n=70).item, [len(expected)])
        assert actual.tolist() == expected.tolist()
        assert (np.diff(POSITIVES.sum(0)[fallback_items]) <= 0).all()


@pytest.mark.slow
@given(
    seed=st.integers(0, 99),
    list_length=st.integers(1, 30),
    workset_factor=st.integers(1, 4),
    epsilon=FRACTIONS,
    eta=FRACTIONS,
    rounds=st.integers(1, 4),
)
def test_cfui_workset_weights_satisfy_their_constraints(
    seed, list_length, workset_factor, epsilon, eta, rounds
):
    data, *_ = generate_implicit_dataset(seed=seed)
    model = CFUI(
        min_tag_count=1,
        list_length=list_length,
        epsilon=epsilon,
        eta=eta,
        workset_factor=workset_factor,
        rounds=rounds,
    ).fit(data)
    weights = model.workset_weights_
    assert 0 <= weights.min() <= weights.max() <= np.float32(epsilon)
    workset_sizes = (model.workset_ >= 0).sum(1)
    assert_allclose(weights.sum(1), epsilon * np.minimum(list_length, workset_sizes), rtol=1e-5)
    assert (np.diff(model.likelihoods_)[:-1] > 0).all()


@pytest.mark.parametrize("parameters", [{"epsilon": 0}, {"rounds": 1}])
def test_cfui_without_reweighting_ranks_like_tsa(parameters):
    actual = CFUI(**parameters).fit(DATA).recommend(n=20).item
    expected = TSA().fit(DATA).recommend(n=20).item
    assert len(expected) == 20 * len(DATA.users)
    assert actual.tolist() == expected.tolist()


def test_cfui_rejects_data_whose_tags_are_all_too_rare():
    highest_count = int(ITEM_TAGS.sum(0).max())
    with pytest.raises(InputError, match=rf"min_tag_count=500\b.*\b{highest_count}\b"):
        CFUI(min_tag_count=500).fit(DATA)


@pytest.mark.slow
@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize(("name", "min_precision"), [("lastfm", 0.288), ("movietags", 0.107)])
def test_cfui_reaches_its_precision_on_real_tagging_data(name, min_precision):
    precisions = []
    for seed in (1, 2, 3):
        train, test = datasets.load_folksonomy_split(name, 0.2, seed)
        evaluation = fastcf.evaluate(CFUI().fit(Dataset(tags=train)), Dataset(interactions=test))
        precisions.append(evaluation["precision@10"])
    assert np.mean(precisions) >= min_precision
