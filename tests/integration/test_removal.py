"""`Model.without`, for every model."""

import pickle

import pytest

import fastcf
from fastcf import Dataset, InputError
from fastcf.models.base import get_recommender
from fastcf.models.baselines.fusion import FusionScorer
from fastcf.models.bayesian.scorer import BayesianScorer
from fastcf.models.blend.scorer import BlendScorer
from fastcf.models.cfui.scorer import WorksetScorer
from fastcf.scoring.factors import FactorScorer
from tests.helpers import samples
from tests.helpers.samples import assert_same_recommendations, build_fast_model
from tests.helpers.updates import (
    COLD_ITEM,
    NEW_ROWS,
    START_TIME,
    TRAINING_ROWS,
    build_dataset,
    compute_item_lists,
    for_every_model,
    get_fitted_model,
)

pytestmark = pytest.mark.kernels

ALICE = "alice@example.org"
BOB = "bob@example.org"


def build_dataset_with_personal_data():
    """Return the training rows with string ids, in which only ALICE uses the tag "my secret"."""
    rows = TRAINING_ROWS.assign(
        user="user-" + TRAINING_ROWS.user.astype(str), tag="tag-" + TRAINING_ROWS.tag.astype(str)
    )
    rows.loc[rows.user == "user-7", ["user", "tag"]] = ALICE, "my secret"
    rows.loc[(rows.user == ALICE) & (rows.item < 20), "tag"] = "tag-1"
    return Dataset(
        rows[["user", "item", "rating", "time"]],
        tags=rows[["user", "item", "tag", "time"]],
        tag_names={"my secret": "Diagnosis"},
    )


def get_per_user_arrays(scorer):
    """Return each matrix of `scorer` that has one row per user."""
    if isinstance(scorer, BlendScorer):
        return get_per_user_arrays(scorer._rating_scorer)
    if isinstance(scorer, BayesianScorer):
        return [scorer.users.to_matrix(), scorer.user_uncertainty.variances.to_matrix()]
    if isinstance(scorer, FactorScorer):
        return [scorer.users.to_matrix()]
    if isinstance(scorer, WorksetScorer):
        return [scorer.workset, scorer.workset_fractions]
    if isinstance(scorer, FusionScorer):
        return [scorer.user_neighbors, scorer.neighbor_tags, scorer.weights]
    return []


@pytest.mark.slow
@for_every_model
def test_without_users_erases_them_from_the_model_and_its_file(model_class, tmp_path):
    new_posts = Dataset(tags=([ALICE, BOB, "zed"], [1, 2, 3], ["private", "private", "new"]))
    model = build_fast_model(model_class).fit(build_dataset_with_personal_data()).fold_in(new_posts)
    expected_items = model.recommend("user-3").item.tolist()
    reduced = model.without(users=ALICE).without(users=[BOB])
    path = tmp_path / "model"
    reduced.save(path)

    for content in (path.read_bytes(), pickle.dumps(reduced)):
        assert b"user-3" in content
        assert b"tag-1" in content
        for personal_data in (b"example.org", b"secret", b"Diagnosis", b"private"):
            assert personal_data not in content

    expected_users = {f"user-{index}" for index in range(40) if index != 7} | {"zed"}
    for actual in (reduced, fastcf.load(path)):
        assert set(actual.data_.user_ids) == set(actual.recommend().user) == expected_users
        assert all(tag.startswith(("tag-", "new")) for tag in actual.data_.tag_ids)
        assert actual.recommend(ALICE).item.tolist() == actual.recommend("unknown").item.tolist()
        if model_class not in (fastcf.Popular, fastcf.Fusion):  # these count other users' rows
            assert actual.recommend("user-3").item.tolist() == expected_items
        for item in range(50):
            explained_tags = {tag.id for tag in actual.explain("user-3", item, 100).tags}
            assert explained_tags <= set(actual.data_.tag_ids)

    assert ALICE in model.data_.user_ids
    restored = reduced.fold_in(Dataset(([ALICE], [4], [5])))
    assert len(restored.recommend(ALICE, 100)) == 49


@pytest.mark.slow
@pytest.mark.parametrize("model_class", samples.ALL_MODELS, ids=lambda cls: cls.__name__)
def test_without_users_resets_their_rows_in_the_scorer(model_class):
    """The codes of removed users remain, and their rows become indistinguishable."""
    model = get_fitted_model(model_class).without(users=[3, 4])
    query = fastcf.Query.of(get_recommender(model).state.fitted.data).take([3, 4])
    assert len(query.events) == query.tags.nnz == 0

    arrays = get_per_user_arrays(model.scorer_)
    rankers_with_user_rows = fastcf.CFUI, fastcf.Fusion, fastcf.PLSA, fastcf.TagALS, fastcf.TagBlend
    assert bool(arrays) == (
        not model_class.is_ranking_model or model_class in rankers_with_user_rows
    )
    for array in arrays:
        assert (array[[3]] != array[[4]]).sum() == 0
        if model_class is fastcf.Fusion:
            assert array[[3, 4]].nnz == 0


@pytest.mark.slow
@for_every_model
def test_without_items_excludes_them_from_every_list(model_class, tmp_path):
    model = get_fitted_model(model_class).fold_in(build_dataset(NEW_ROWS))
    top_items = model.recommend(-1).item[0], model.recommend(3).item[0]
    removed_items = list({*top_items, COLD_ITEM, NEW_ROWS.item.max()})
    model.without(items=removed_items[:2]).without(items=removed_items[1:]).save(tmp_path / "model")
    reduced = fastcf.load(tmp_path / "model")
    expected = model.recommend(n=100, exclude=removed_items)
    assert_same_recommendations(reduced.recommend(n=100), expected)
    assert set(removed_items).isdisjoint(reduced.data_.item_ids)

    row_count = len(removed_items)
    updated = reduced.fold_in(Dataset(([1] * row_count, removed_items, [5] * row_count)))
    for recommendations in (*compute_item_lists(updated), updated.recommend(diversity=0.5)):
        assert len(recommendations)
        assert set(removed_items).isdisjoint(recommendations.item)
    assert not len(updated.recommend(candidates=removed_items))
    assert set(removed_items).isdisjoint(updated.similar_items().user)


def test_without_rejects_unknown_users_and_an_empty_catalog():
    model = get_fitted_model(fastcf.Popular)
    with pytest.raises(InputError, match="user 999 is not"):
        model.without(users=[1, 999])
    with pytest.raises(InputError, match="no item to list"):
        model.without(items=model.data_.item_ids)


def test_explain_rejects_a_removed_item():
    with pytest.raises(InputError, match="item 3 was removed"):
        get_fitted_model(fastcf.Popular).without(items=3).explain(1, 3)


def test_without_users_erases_a_tag_that_only_held_out_rows_had():
    times = [START_TIME, START_TIME + 1, START_TIME + 2]
    train, _ = Dataset(tags=([1, 1, 2], [1, 2, 1], ["a", "secret", "a"], times)).split(last=1)
    model = fastcf.TagBlend().fit(train).without(users=1)
    assert b"secret" not in pickle.dumps(model)
    assert model.suggest_tags(2, 2).tag.tolist() == ["a"]


def test_without_users_keeps_a_folded_tag_name_after_its_rows_are_removed():
    new_posts = Dataset(tags=([99], [1], [1]), tag_names={1: "One"})
    model = get_fitted_model(fastcf.Popular).fold_in(new_posts).without(users=99)
    assert pickle.loads(pickle.dumps(model)).data_.tag_names == {1: "One"}
