"""The stability and accuracy of `TagRec`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastcf
from benchmarks import datasets
from benchmarks.measurement import compute_rmse
from fastcf import Dataset, InputError, TagRec
from fastcf.kernels.factorization import sgd
from tests.helpers import samples
from tests.helpers.metrics import fit_and_compute_rmse


def compute_rmse_on_columns(model, train_columns, test_columns, item_tags=None):
    users, items, ratings = test_columns
    model.fit(Dataset(train_columns, item_tags=item_tags))
    return compute_rmse(model.predict(users, items), ratings)


def test_fit_outperforms_mean_or_raises_for_any_step():
    data = fastcf.synthetic(300, 200, 6000)
    steps = np.geomspace(1, 30, 25)
    messages = []
    for step in steps:
        try:
            rmse = fit_and_compute_rmse(TagRec(epochs=2, step=step), data, data)
        except InputError as error:
            messages.append(str(error))
        else:
            assert rmse <= 1.01 * data.ratings.data.std()
    assert len(messages) < len(steps)
    assert any("above the mean's" in message for message in messages)


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(30, 40, 8), (400, 5, 3), (4, 900, 60), (200, 200, 100)])
def test_fit_is_stable_on_random_ratings_with_dense_tags(sizes):
    train, test = Dataset(**samples.generate_tables(*sizes)).split()
    baseline_rmse = fit_and_compute_rmse(fastcf.Biases(), train, test)
    for model in (TagRec(), TagRec(epochs=5)):
        assert fit_and_compute_rmse(model, train, test) < 1.05 * baseline_rmse


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rank", "min_gain"),
    [(1, -0.005), (14, 0.005), (15, 0.005), pytest.param(512, 0.005, marks=pytest.mark.slow)],
)
def test_fit_matches_or_outperforms_biases_at_any_rank(rank, min_gain):
    train, test = fastcf.synthetic(500, 300, 30_000).split()
    baseline_rmse = fit_and_compute_rmse(fastcf.Biases(), train, test)
    assert fit_and_compute_rmse(TagRec(rank), train, test) < baseline_rmse - min_gain


def test_fit_reduces_penalty_on_noise_free_data():
    rng = np.random.default_rng(0)
    ratings = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 150))
    users, items = np.nonzero(rng.random(ratings.shape) < 0.5)
    train, test = datasets.split_ratings((users, items, ratings[users, items]), 0.8, 0)
    assert compute_rmse_on_columns(TagRec(), train, test) < 0.15 * ratings.std()


def test_keyboard_interrupt_preserves_previous_fit(monkeypatch):
    model = TagRec().fit(samples.generate_dataset())
    expected = samples.predict_all_pairs(model)

    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(sgd, "_update_stripe", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(samples.generate_dataset(seed=1))
    assert_array_equal(samples.predict_all_pairs(model), expected)


def test_explanation_omits_tags_outside_item_tag_term():
    """Tag 2 (code 1) has five users, so it gets a vector, but it is on only one item."""
    ratings = next(fastcf.synthetic_parts(40, 20, 400, 5, 5))[0]
    taggings = list(range(10)), [0, 1, 2, 3, 4, 0, 0, 0, 0, 0], [1] * 5 + [2] * 5
    model = TagRec().fit(Dataset(ratings, tags=taggings))
    assert model.scorer_.tags.factors[1].any()
    query = fastcf.Query.of(model.data_).take(np.array([7]))
    assert model.scorer_.explain_score(query, 0).tags.codes.tolist() == [0]


@pytest.mark.slow
@pytest.mark.parametrize("train_fraction", [0.1, 0.3, 0.5, 0.8])
def test_tags_reduce_rmse_on_real_data(real_data, train_fraction):
    train, test, item_tags = datasets.load_movielens_small(train_fraction)
    baseline_rmse = compute_rmse_on_columns(fastcf.Biases(), train, test)
    rmse_with_tags = compute_rmse_on_columns(TagRec(), train, test, item_tags)
    rmse_without_tags = compute_rmse_on_columns(TagRec(), train, test)
    assert rmse_with_tags < rmse_without_tags < baseline_rmse + 0.002
    if train_fraction == 0.8:
        assert rmse_with_tags <= 0.850
        assert rmse_without_tags <= 0.985 * baseline_rmse
