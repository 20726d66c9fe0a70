"""The behavior that the factorization models have in common: fit checks, tags and fold-in."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import fastcf
from benchmarks import datasets
from benchmarks.measurement import compute_rmse
from fastcf import Dataset, InputError
from fastcf.data.vocabulary import Vocabulary
from tests.helpers import samples
from tests.helpers.metrics import fit_and_compute_rmse


def filter_columns(columns, mask):
    return tuple(column[mask] for column in columns)


@pytest.mark.parametrize("model_class", [fastcf.TagRec, fastcf.FunkSVD])
def test_fit_raises_on_divergence(model_class):
    with pytest.raises(InputError, match="diverged"):
        model_class(step=1e4).fit(samples.generate_dataset())


@pytest.mark.slow
@pytest.mark.parametrize("model_class", [fastcf.TagRec, fastcf.BayesianTagRec, fastcf.Biases])
def test_fit_worse_than_mean_raises_with_model_specific_advice(model_class, monkeypatch):
    fit_scorer = model_class._fit_scorer

    def fit_corrupted_scorer(*arguments):
        scorer = fit_scorer(*arguments)
        return replace(scorer, items=replace(scorer.items, bias=-9 * scorer.items.bias))

    monkeypatch.setattr(model_class, "_fit_scorer", fit_corrupted_scorer)
    message = f"fit of {model_class.__name__} ended.*above the mean's"
    with pytest.raises(InputError, match=message) as error:
        model_class().fit(samples.generate_dataset())
    assert ("step" in str(error.value)) == (model_class is fastcf.TagRec)


@pytest.mark.slow
@pytest.mark.kernels
@pytest.mark.parametrize("model_class", [fastcf.BayesianTagRec, fastcf.TagRec])
def test_uninformative_tags_do_not_increase_rmse(model_class):
    train, test = fastcf.synthetic(1000, 500, 40_000, taggings=0).split()
    item_count = len(train.items)
    random_tags = np.random.default_rng(0).random((item_count, 200)) < 0.05
    universal_tag = np.ones((item_count, 1))
    universal_tag[0] = 1e6
    untagged_rmse = fit_and_compute_rmse(model_class(), train, test)
    for tag_counts in (random_tags, universal_tag):
        tagged_train = train.replace(
            tags=Vocabulary("tag", np.arange(tag_counts.shape[1])),
            anonymous_tag_counts=sparse.csr_array(tag_counts.astype(np.float32)),
        )
        assert fit_and_compute_rmse(model_class(), tagged_train, test) <= untagged_rmse + 0.002


@pytest.mark.slow
@pytest.mark.parametrize(
    "model_class", [fastcf.BayesianTagRec, fastcf.TagRec, fastcf.Biases, fastcf.UserMean]
)
def test_fold_in_of_users_matches_refit_rmse_on_real_data(real_data, model_class):
    train, test, item_tags = datasets.load_movielens_small(0.8)
    is_new_user = train[0] % 5 == 0
    users, items, ratings = filter_columns(test, test[0] % 5 == 0)

    base_model = model_class().fit(
        Dataset(filter_columns(train, ~is_new_user), item_tags=item_tags)
    )
    folded_model = base_model.fold_in(Dataset(filter_columns(train, is_new_user)))
    refitted_model = model_class().fit(Dataset(train, item_tags=item_tags))

    refitted_rmse = compute_rmse(refitted_model.predict(users, items), ratings)
    assert compute_rmse(folded_model.predict(users, items), ratings) < refitted_rmse + 0.01
