"""`Model.fold_in`, for every model."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastcf
from fastcf import Dataset
from fastcf.data.incremental import row_log
from fastcf.models.base import get_recommender
from fastcf.scoring.cold_start import settings as cold_start_settings
from tests.helpers.samples import assert_same_recommendations
from tests.helpers.updates import (
    NEW_ROWS,
    NO_TAG,
    START_TIME,
    TRAINING_ROWS,
    assert_same_answers,
    build_dataset,
    fit_model,
    fold_in_batches,
    for_every_model,
    get_fitted_model,
)

pytestmark = pytest.mark.kernels


@pytest.mark.slow
@for_every_model
def test_fold_in_is_independent_of_batching_and_saving(model_class, monkeypatch, tmp_path):
    # Low limits make this small data exercise the compaction of the log and the sampling of users.
    monkeypatch.setattr(row_log, "MAX_RECENT_ROW_COUNT", 8)
    monkeypatch.setattr(cold_start_settings, "MAX_SAMPLED_USERS", 1)
    model = fit_model(model_class)
    expected = model.fold_in(build_dataset(NEW_ROWS))
    assert_same_answers(fold_in_batches(model, NEW_ROWS), expected)

    fold_in_batches(model, NEW_ROWS[:30], batch_size=10).save(tmp_path / "model")
    loaded = fastcf.load(tmp_path / "model")
    assert_same_answers(fold_in_batches(loaded, NEW_ROWS[30:], batch_size=10), expected)


@pytest.mark.slow
def test_fold_in_appends_untimed_events_in_row_order():
    model = get_fitted_model(fastcf.TagBlend)
    expected = model.fold_in(Dataset(NEW_ROWS[["user", "item", "rating"]]))
    untagged_rows = NEW_ROWS.assign(tag=NO_TAG)
    assert_same_answers(fold_in_batches(model, untagged_rows, has_times=False), expected)

    history = [30, 10, 20]
    folded = model.fold_in(Dataset(([99] * 3, history, [5] * 3)))
    assert folded.recommend(99).item.tolist() == model.recommend_for(history).item.tolist()


@pytest.mark.slow
def test_fold_in_appends_untimed_posts_in_row_order():
    user = 3
    posts = NEW_ROWS[NEW_ROWS.tag != NO_TAG][["user", "item", "tag"]].assign(user=user)
    model = get_fitted_model(fastcf.TagBlend)
    expected = model.fold_in(Dataset(tags=posts))
    for row in range(len(posts)):
        model = model.fold_in(Dataset(tags=posts[row : row + 1]))
        if row == 5:
            model = pickle.loads(pickle.dumps(model))
    assert_same_answers(model, expected)

    is_training_post = (TRAINING_ROWS.user == user) & (TRAINING_ROWS.tag != NO_TAG)
    new_items = posts.item[~posts.item.isin(TRAINING_ROWS.item[is_training_post])]
    encoded_posts = expected.scorer_.tag_suggester.encode_posts(expected.data_.taggings, 40)
    latest_item = encoded_posts.get_latest_items(np.array([user]), 1)[0, 0]
    assert expected.data_.item_ids[latest_item] == new_items.drop_duplicates().iloc[-1]


@pytest.mark.parametrize("is_pickled", [False, True])
def test_fold_in_keeps_the_latest_rating_of_a_pair(is_pickled):
    def fold_in_rating(model, rating, time):
        return model.fold_in(Dataset(([1], [7], [rating], [time])))

    model = fastcf.Biases().fit(Dataset(([1, 2], [7, 7], [5, 1], [START_TIME, START_TIME])))
    if is_pickled:
        model = pickle.loads(pickle.dumps(model))
    for time, expected in ((START_TIME - 1, 5), (START_TIME, 2), (START_TIME + 1, 2)):
        assert fold_in_rating(model, 2, time).data_.ratings[0, 0] == expected
    updated = fold_in_rating(model, 3, START_TIME + 9)
    assert fold_in_rating(updated, 2, START_TIME + 5).data_.ratings[0, 0] == 3


@pytest.mark.slow
def test_fold_in_treats_ratings_as_positive_after_an_unrated_fit():
    model = fastcf.ItemKNN().fit(Dataset(interactions=TRAINING_ROWS[["user", "item"]]))
    rows = NEW_ROWS.sort_values("rating", kind="stable")
    folded = fold_in_batches(model, rows, batch_size=3)
    assert folded.data_.threshold == 0
    assert_same_answers(folded, model.fold_in(build_dataset(rows)))


@pytest.mark.slow
def test_fold_in_updates_popularity():
    model = fold_in_batches(get_fitted_model(fastcf.Popular), NEW_ROWS)
    data = model.data_
    counts_by_item = dict(zip(data.item_ids, data.positives().sum(axis=0), strict=True))
    recommendations = model.recommend(-1, 100)
    assert len(recommendations) == len(data.items)
    expected_counts = [counts_by_item[item] for item in recommendations.item]
    np.testing.assert_allclose(recommendations.score * len(data.users), expected_counts, 1e-5)


@pytest.mark.slow
def test_fold_in_shares_the_fit_and_releases_earlier_versions():
    fitted_model = get_fitted_model(fastcf.TagBlend)
    model = fitted_model
    dataset_references = []
    for row in range(len(NEW_ROWS)):
        model = model.fold_in(build_dataset(NEW_ROWS[row : row + 1]))
        model.recommend([-1, NEW_ROWS.user[row]], tags=1)
        dataset_references.append(weakref.ref(get_recommender(model).state.dataset))
    gc.collect()
    assert sum(reference() is not None for reference in dataset_references) <= 2
    state = get_recommender(model).state
    assert state.fitted is get_recommender(fitted_model).state.fitted
    # No request has merged the fitted rows with the new ones, but `data_` does.
    assert "merged_dataset" not in vars(state.dataset)
    assert model.data_ is vars(state.dataset)["merged_dataset"]


@pytest.mark.slow
def test_fold_in_branches_serve_concurrently():
    parent = get_fitted_model(fastcf.TagBlend).fold_in(build_dataset(NEW_ROWS[:20]))
    parent_recommendations = parent.recommend()

    def recommend_from_branch(offset):
        assert_same_recommendations(parent.recommend(), parent_recommendations)
        return fold_in_batches(parent, NEW_ROWS[offset : offset + 10]).recommend()

    offsets = range(20, 60, 10)
    with ThreadPoolExecutor(4) as pool:
        concurrent_results = list(pool.map(recommend_from_branch, offsets))
    for offset, actual in zip(offsets, concurrent_results, strict=True):
        assert_same_recommendations(actual, recommend_from_branch(offset))


def test_fold_in_resolves_tag_names_among_new_tags():
    model = fastcf.Popular().fit(Dataset(tags=([1], [1], ["t1"]), tag_names={"t1": "Rock"}))
    folded = model.fold_in(Dataset(tags=([2] * 3, [1] * 3, ["rock", "t1", "new"])))
    actual = [(tag.id, tag.weight) for tag in folded.top_tags(item=1)]
    assert actual == [("t1", pytest.approx(2 / 3)), ("new", pytest.approx(1 / 3))]
