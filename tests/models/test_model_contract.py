"""The behavior of every built-in model, beyond the checks of `fastcf.check_model`."""

import functools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import fastcf
from fastcf import Dataset, InputError
from fastcf.serving import recommender
from tests.helpers import samples
from tests.helpers.samples import assert_same_recommendations, build_fast_model

pytestmark = [pytest.mark.kernels, pytest.mark.parametrize("model_class", samples.ALL_MODELS)]


@functools.cache
def get_fitted_model(model_class):
    return build_fast_model(model_class).fit(samples.generate_dataset())


@pytest.fixture
def model(model_class):
    return get_fitted_model(model_class)


@pytest.mark.slow
def test_model_passes_check_model(model_class):
    shorter_fits = {fastcf.FunkSVD: {"epochs": 20}, fastcf.BayesianTagRec: {"sweeps": 20}}
    fastcf.check_model(model_class(**shorter_fits.get(model_class, {})))


def test_recommend_is_independent_of_other_users(model):
    all_lists = model.recommend(n=40, exclude_seen=False).item.reshape(30, 40)
    assert (np.sort(all_lists) == np.arange(40)).all()
    result = model.recommend([7, 3, 7], n=5, exclude_seen=False)
    assert result.item.reshape(3, 5).tolist() == all_lists[[7, 3, 7], :5].tolist()
    assert len(model.recommend([])) == 0


def test_recommend_does_not_filter_a_user_that_a_filter_omits(model):
    rankings = {user: model.recommend(user, n=1000).item.tolist() for user in (4, 5, 999)}
    mapping = {4: rankings[4][3:], 999: rankings[999][5:]}
    pairs = [(user, item) for user, items in mapping.items() for item in items]
    for item_filter in (mapping, pd.DataFrame(pairs, columns=["user", "item"])):
        result = model.recommend([4, 5, 999], n=1, candidates=item_filter)
        assert result.item.tolist() == [rankings[4][3], rankings[5][0], rankings[999][5]]
        result = model.recommend([4, 5], n=4, exclude=item_filter)
        assert result.item.tolist() == rankings[4][:3] + rankings[5][:4]


def test_recommend_in_parts_matches_recommend(model, monkeypatch):
    monkeypatch.setattr(recommender, "RESULT_BATCH_SIZE", 20)
    filters = {"exclude": {9: range(20)}, "tags": [1, 2]}
    batches = [batch.to_polars() for batch in model.recommend_in_parts(n=3, **filters)]
    assert len(batches) == 5
    assert all(map(len, batches))
    assert pl.concat(batches).equals(model.recommend(n=3, **filters).to_polars())


def test_shared_candidates_give_the_same_list_in_a_large_request(model):
    expected = model.recommend(9, n=5, candidates=range(5, 30)).item.tolist()
    assert len(expected) == 5
    assert model.recommend([9] * 100, n=5, candidates=range(5, 30)).item.tolist() == expected * 100


@pytest.mark.slow
def test_recommend_includes_an_item_with_only_tags(model_class):
    data = Dataset(**samples.generate_tables(), item_tags=([77], [1]))
    assert 77 in build_fast_model(model_class).fit(data).recommend(0, n=100).item


@pytest.mark.slow
@pytest.mark.parametrize(
    "columns",
    [
        ([1, 2, 3], [1, 2, 3], [1, 3, 5]),
        ([1], [1], [4]),
        (range(100), np.arange(100) % 7, [1] * 99 + [5000]),
        ([1, 1, 2], [1, 2, 3], [3, 3, 3]),
    ],
    ids=["3 by 3", "one row", "outlier", "all equal"],
)
def test_degenerate_data_gives_finite_scores(model_class, columns):
    model = build_fast_model(model_class, rank=64).fit(samples.build_tagged_dataset(*columns))
    result = model.recommend(exclude_seen=False)
    assert len(result)
    assert np.isfinite(result.score).all()


@pytest.mark.slow
def test_fit_accepts_an_empty_tag_table_unless_tags_are_required(model_class):
    data = Dataset(ratings=samples.generate_tables()["ratings"], tags=([], [], []))
    if model_class in (fastcf.CFUI, fastcf.TSA, fastcf.TopicBased):
        with pytest.raises(InputError, match=r"min_tag_count.*ItemKNN"):
            model_class().fit(data)
    else:
        assert len(build_fast_model(model_class).fit(data).recommend(0)) == 10


@pytest.mark.slow
@pytest.mark.parametrize(
    "convert_ids",
    [
        lambda ids: ids.astype(np.uint8),
        lambda ids: pd.array(ids, "Int64"),
        lambda ids: pd.Series(ids, dtype="category"),
        lambda ids: np.where(ids == 0, -5, ids + 10**12),
        lambda ids: [f"{value:03}" for value in ids],
        lambda ids: pd.Series([f"é{value:03}" for value in ids], dtype="category"),
        lambda ids: pl.Series([f"{value:03}" for value in ids], dtype=pl.Categorical),
    ],
    ids=["uint8", "Int64", "categorical", "wide", "text", "pandas text", "Polars text"],
)
def test_recommend_returns_ids_of_any_type(model_class, model, convert_ids):
    tables = {
        name: (convert_ids(users), convert_ids(items), values)
        for name, (users, items, values) in samples.generate_tables().items()
    }
    converted_model = build_fast_model(model_class).fit(Dataset(**tables))
    actual = converted_model.recommend(convert_ids(np.arange(30)))
    expected = model.recommend()
    assert len(expected) == 300
    assert actual.item.tolist() == list(convert_ids(expected.item))
    assert actual.user.tolist() == list(convert_ids(expected.user))


def test_recommend_rejects_ids_of_the_wrong_type(model):
    for arguments in ({"users": ["1"]}, {"exclude": ["1"]}, {"candidates": {"1": [2]}}):
        with pytest.raises(InputError, match=r"int.*str"):
            model.recommend(**arguments)


@pytest.mark.slow
def test_fit_is_independent_of_input_type_and_row_order(model_class, model):
    tables = samples.generate_tables()
    users, items, ratings = (column[::-1] for column in tables["ratings"])
    tagging_users, tagged_items, tags = (column[::-1] for column in tables["tags"])
    tag_columns = tagging_users, tagged_items, tags
    inputs = [
        ((users, items, ratings), tag_columns),
        (sparse.coo_array((ratings, (users, items))), tag_columns),
    ]
    for frame_class in (pd.DataFrame, pl.DataFrame):
        rating_frame = frame_class({"Rating": ratings, "movieId": items, "user_id": users})
        tag_frame = frame_class({"tag": tags, "item": tagged_items, "user": tagging_users})
        inputs.append((rating_frame, tag_frame))
    for rating_table, tag_table in inputs:
        refitted = build_fast_model(model_class).fit(Dataset(rating_table, tags=tag_table))
        assert_same_recommendations(refitted.recommend(), model.recommend())


@pytest.mark.slow
def test_fit_ignores_empty_rows_and_columns_of_a_matrix(model_class):
    ids = np.array([0, 35_000, 69_999], np.int64)
    matrix = sparse.coo_array(([4.0, 5, 3], (ids, ids)), shape=(70_000, 70_000))
    model = build_fast_model(model_class).fit(Dataset(matrix, item_tags=(ids, [1, 1, 1])))
    assert sorted(model.recommend(0).item) == [35_000, 69_999]


@pytest.mark.slow
def test_universal_tag_with_a_count_of_a_million_gives_finite_scores(model_class):
    items = np.append(np.arange(40), np.full(10**6, 7))
    data = Dataset(**samples.generate_tables(), item_tags=(items, np.full(len(items), 99)))
    scores = build_fast_model(model_class).fit(data).recommend().score
    assert len(scores) == 300
    assert np.isfinite(scores).all()


@pytest.mark.slow
def test_results_are_identical_at_any_thread_count(model_class, always_parallel):
    data = fastcf.synthetic(1500, 300, 80_000, 40, 5000)
    serial_result = build_fast_model(model_class, threads=1).fit(data).recommend()
    parallel_result = build_fast_model(model_class, threads=2).fit(data).recommend()
    assert_same_recommendations(parallel_result, serial_result)


@pytest.mark.slow
def test_fit_discards_the_previous_fit_and_does_not_modify_data(model_class, model):
    data = samples.generate_dataset()
    original_rows = samples.decode_rows(data)
    refitted = build_fast_model(model_class).fit(samples.generate_dataset(users=12, seed=1))
    refitted.recommend()
    assert refitted.fit(data) is refitted
    assert_same_recommendations(refitted.recommend(), model.recommend())
    assert samples.decode_rows(data) == original_rows


@pytest.mark.slow
def test_saved_model_has_the_same_parameters_and_lists(model_class, tmp_path):
    tables = {
        name: ([f"ü{user}" for user in users], items, values)
        for name, (users, items, values) in samples.generate_tables().items()
    }
    model = build_fast_model(model_class, seed=np.int64(3)).fit(Dataset(**tables))
    model.save(tmp_path / "model")
    loaded = fastcf.load(tmp_path / "model")
    assert type(loaded) is model_class
    assert loaded.get_params() == model.get_params()
    assert_same_recommendations(loaded.recommend(n=40), model.recommend(n=40))


def test_misuse_raises_input_error(model_class, model):
    with pytest.raises(InputError, match="not fitted"):
        model_class().recommend()
    with pytest.raises(InputError, match="Dataset"):
        model_class().fit(samples.generate_tables()["ratings"])
    with pytest.raises(InputError, match="threads must be"):
        model_class(threads=0).fit(samples.generate_dataset())
    with pytest.raises(InputError, match="n must be"):
        model.recommend(n=0)
