"""`fold_in`, copies and read-only arrays, for every built-in model."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import fastcf
from fastcf import Dataset, InputError
from tests.helpers.samples import assert_same_recommendations
from tests.helpers.serving import DATA, RATINGS, TAGGINGS, for_every_built_in_model

pytestmark = [pytest.mark.kernels, for_every_built_in_model]
COPY_ID_OFFSET = 1000


def copy_users(rows, user_count):
    """Return the rows of the first `user_count` users, under new user ids."""
    selected_rows = rows[rows.user < user_count]
    return selected_rows.assign(user=selected_rows.user + COPY_ID_OFFSET)


@pytest.mark.slow
def test_fold_in_gives_copied_users_nearly_the_same_lists(converged_model):
    original_result = converged_model.recommend()
    batch = Dataset(copy_users(RATINGS, 60), tags=copy_users(TAGGINGS, 60))
    updated = converged_model.fold_in(batch)
    assert_same_recommendations(converged_model.recommend(), original_result)
    original_lists = updated.recommend(np.arange(60)).item.reshape(60, 10)
    copied_lists = updated.recommend(np.arange(60) + COPY_ID_OFFSET).item.reshape(60, 10)
    overlaps = list(map(len, map(np.intersect1d, original_lists, copied_lists)))
    assert np.mean(overlaps) >= 7.5


@pytest.mark.slow
def test_fold_in_adds_items_ratings_and_tags(converged_model, tmp_path):
    top_item = int(converged_model.recommend(0, n=1).item[0])
    copied_ratings = RATINGS[RATINGS.item == top_item].assign(item=999)
    copied_taggings = TAGGINGS[TAGGINGS.item == top_item].assign(item=999)
    rerated_item = RATINGS.item[RATINGS.user == 1].min()
    low_ratings = pd.DataFrame({"user": [1, 777], "item": [rerated_item, 999], "rating": 0.5})
    ratings = pd.concat([copied_ratings, low_ratings])
    batch = Dataset(ratings, tags=copied_taggings, item_tags=([998, 998], [1, 555]))
    updated = converged_model.fold_in(batch)
    assert updated.data_.n_ratings == DATA.n_ratings + len(ratings) - 1
    ranking = updated.recommend(0, n=1000).item.tolist()
    assert 998 in ranking
    assert ranking.index(999) < 40 or isinstance(converged_model, fastcf.UserMean)
    updated.save(tmp_path / "model")
    assert_same_recommendations(fastcf.load(tmp_path / "model").recommend(), updated.recommend())


def test_fold_in_rejects_ids_of_another_type(converged_model):
    with pytest.raises(InputError, match=r"int.*str"):
        converged_model.fold_in(Dataset((["a"], [1], [3])))


def test_ratings_on_another_scale_are_rejected(converged_model):
    items = [1, 2, 3, 4, 5]
    for ratings in ([20, 40, 60, 80, 100], [2, 4, 6, 8, 10], [-10, -5, 0, 3, 4]):
        message = f"from {ratings[0]} to {ratings[-1]}.* from 0.5 to 5"
        with pytest.raises(InputError, match=message):
            converged_model.fold_in(Dataset(([1000] * 5, items, ratings)))
        with pytest.raises(InputError, match=message):
            converged_model.recommend_for(items, ratings=ratings)
    assert len(converged_model.recommend_for(items, ratings=[0, 1, 2, 3, 5.5])) == 10


def test_fold_in_clips_one_outlier_to_the_top_of_the_scale(converged_model):
    rows = copy_users(RATINGS, 9)

    def recommend_with_first_rating(rating):
        batch = Dataset(rows.assign(rating=[rating, *rows.rating[1:]]))
        return converged_model.fold_in(batch).recommend(COPY_ID_OFFSET)

    assert_same_recommendations(recommend_with_first_rating(99), recommend_with_first_rating(5))


def test_model_supports_frames_clones_and_pickles(converged_model):
    result = converged_model.recommend([1, 2])
    assert result.to_pandas().to_dict("list") == result.to_polars().to_dict(as_series=False)
    unpickled = pickle.loads(pickle.dumps(converged_model))
    assert_same_recommendations(unpickled.recommend([1, 2]), result)
    copy = clone(converged_model)
    assert copy.get_params() == converged_model.get_params()
    assert eval(repr(copy.set_params(seed=4)), vars(fastcf)).get_params() == copy.get_params()
    assert len(converged_model.training_curve().to_pandas()) == len(converged_model.history_)
    if isinstance(converged_model, fastcf.RatingModel):
        np.testing.assert_array_equal(converged_model.predict(result.to_polars()), result.score)


@pytest.mark.slow  # read-only arrays need their own compiled kernels
def test_requests_accept_read_only_arrays(converged_model, tmp_path):
    joblib.dump(converged_model, tmp_path / "model")
    read_only_model = joblib.load(tmp_path / "model", mmap_mode="r")
    batch = Dataset(([1, 999], [999, 2], [3, 4]))
    for request in (
        lambda model: model.recommend(),
        lambda model: model.recommend_for([1], [1]),
        lambda model: model.similar_items(),
        lambda model: model.fold_in(batch).recommend(),
    ):
        assert_same_recommendations(request(read_only_model), request(converged_model))
    assert read_only_model.explain(3, 5) == converged_model.explain(3, 5)
