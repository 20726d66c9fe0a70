"""No fit depends on the row order of timed events, and every row counts in the served model."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastcf
from fastcf import Dataset
from fastcf.models.blend import constants as blend_constants
from fastcf.models.blend import similarity_matrices
from tests.helpers import naive, samples


def generate_log(seed, timestamp_count, row_count=1500):
    """Return rated, tagged rows with repeats. Repeats of a pair have the same rating."""
    rng = np.random.default_rng(seed)
    users = rng.integers(60, size=row_count)
    items = rng.zipf(1.2, row_count) % 90
    return pd.DataFrame(
        {
            "user": users,
            "item": items,
            "rating": rng.integers(1, 6, (60, 90))[users, items],
            "tag": (items + rng.integers(2, size=row_count)) % 9,
            "time": 1_700_000_000 + 3600 * (rng.permutation(row_count) % timestamp_count),
        }
    )


def build_dataset(log, table):
    """Return `log` as the `table` "ratings" or "interactions", with the even users' tags."""
    columns = ["user", "item", "time"]
    if table == "ratings":
        columns.append("rating")
    tags = log[log.user % 2 == 0][["user", "item", "tag", "time"]]
    return Dataset(**{table: log[columns]}, tags=tags)


def assert_same_model(actual, expected):
    samples.assert_same_recommendations(actual.recommend(), expected.recommend())
    samples.assert_same_recommendations(actual.recommend(-1), expected.recommend(-1))
    samples.assert_same_recommendations(
        actual.recommend_for([1, 5]), expected.recommend_for([1, 5])
    )


@pytest.mark.slow
@pytest.mark.parametrize("model_class", samples.ALL_MODELS)
@settings(max_examples=3)
@given(seed=st.integers(0, 99), timestamp_count=st.sampled_from([6, 1, 1500]))
def test_fit_ignores_row_order(model_class, seed, timestamp_count):
    log = generate_log(seed, timestamp_count)
    table = "interactions" if model_class.is_ranking_model and seed % 2 == 0 else "ratings"
    shuffled_log = log.sample(frac=1, random_state=seed)
    expected = samples.build_fast_model(model_class).fit(build_dataset(log, table))
    actual = samples.build_fast_model(model_class).fit(build_dataset(shuffled_log, table))
    assert_same_model(actual, expected)


@pytest.mark.slow
@pytest.mark.parametrize("timestamp_count", [1, 6, 1500])
def test_tag_blend_fit_and_fold_in_ignore_row_order(timestamp_count):
    log = generate_log(0, timestamp_count)
    batch = generate_log(1, 2, row_count=200)
    batch = batch.assign(time=batch.time + 10**7)
    models = []
    for sort_columns in (["time", "item"], ["tag", "user"]):
        model = fastcf.TagBlend().fit(build_dataset(log.sort_values(sort_columns), "interactions"))
        models.append(model.fold_in(build_dataset(batch.sort_values(sort_columns), "interactions")))
    assert_same_model(*models)
    suggestions = [model.suggest_tags(log.user[:50], log.item[:50]) for model in models]
    samples.assert_same_recommendations(*suggestions)


def test_tune_ignores_row_order_within_baskets():
    log = generate_log(0, 6)
    expected = fastcf.tune(fastcf.ItemKNN(), build_dataset(log, "interactions"), 2).trials
    actual = fastcf.tune(fastcf.ItemKNN(), build_dataset(log[::-1], "interactions"), 2).trials
    assert len(expected) == 2
    assert actual == expected


@pytest.mark.slow
def test_tag_blend_treats_one_timestamp_as_no_times():
    log = generate_log(0, 1).sort_values("item", ascending=False)
    timed = fastcf.TagBlend().fit(Dataset(interactions=log[["user", "item", "time"]]))
    untimed = fastcf.TagBlend().fit(Dataset(interactions=log[["user", "item"]]))
    assert_same_model(timed, untimed)


def test_tag_blend_uses_timestamps_that_follow_the_item_ids():
    users, steps = np.indices((300, 8)).reshape(2, -1)
    items = users % 100 + steps
    data = Dataset(interactions=(users, items, 1_700_000_000 + items))
    model = fastcf.TagBlend().fit(data)
    assert "successors" in model.scorer_.ranker.column_names
    assert model.recommend_for([50, 51, 52], n=1).item.tolist() == [53]


@pytest.mark.parametrize("is_sorted", [True, False])
def test_tag_blend_discards_only_sorted_line_positions(tmp_path, is_sorted):
    rng = np.random.default_rng(0)
    lines = [[user, *rng.choice(50, 8, replace=False)] for user in range(100)]
    lines = [[user, *(sorted(items) if is_sorted else items)] for user, *items in lines]
    path = tmp_path / "lists.txt"
    path.write_text("\n".join(" ".join(map(str, line)) for line in lines))
    model = fastcf.TagBlend().fit(fastcf.read(interactions=path, layout="lists"))
    assert ("successors" in model.scorer_.ranker.column_names) != is_sorted


def test_tag_blend_keeps_times_beside_an_untimed_tag_row():
    events = generate_log(0, 1500)[["user", "item", "time"]]
    model = fastcf.TagBlend().fit(Dataset(interactions=events, tags=([0], [999], ["noir"])))
    assert "successors" in model.scorer_.ranker.column_names


@pytest.mark.slow
@settings(max_examples=4)
@given(seed=st.integers(0, 99), timestamp_count=st.sampled_from([1, 6, 1500]))
def test_tag_blend_counts_every_row(seed, timestamp_count):
    log = generate_log(seed, timestamp_count)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blend_constants, "MAX_HOLDOUT_EVENT_COUNT", 5)  # under 1% of the rows
        model = fastcf.TagBlend().fit(build_dataset(log, "interactions"))
    expected = log.groupby("item").user.nunique()
    assert model.scorer_.feature_set.items.positive_counts.tolist() == expected.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("is_timed", [True, False])
def test_tag_blend_continues_validation_fit_on_all_rows(monkeypatch, is_timed):
    """On large data, the final fit reuses the similarity matrices and takes one more ALS sweep."""
    (users, items, _), _ = next(fastcf.synthetic_parts(1000, 300, 20_000, 10, 100))
    rare_users = np.arange(0, 1000, 2)
    columns = {"user": np.append(users, rare_users), "item": np.append(items, 1000 + rare_users)}
    if is_timed:
        columns["time"] = np.arange(len(columns["user"]))
    data = Dataset(interactions=columns)
    monkeypatch.setattr(blend_constants, "MAX_HOLDOUT_EVENT_COUNT", 150)
    monkeypatch.setattr(blend_constants, "TARGET_LABEL_COUNT", 1)
    fit_neighbors = mock.Mock(wraps=similarity_matrices.fit_cosine_neighbors)
    with mock.patch.object(similarity_matrices, "fit_cosine_neighbors", fit_neighbors):
        continued = fastcf.TagBlend().fit(data).scorer_.feature_set
    assert fit_neighbors.call_count == 1
    monkeypatch.setattr(blend_constants, "MAX_OMITTED_EVENT_FRACTION", 0)
    refitted = fastcf.TagBlend().fit(data).scorer_.feature_set
    is_exact = np.array(continued.features[-1].names) != "factor_norm"
    np.testing.assert_array_equal(
        continued.features[-1].values[:, is_exact], refitted.features[-1].values[:, is_exact]
    )
    lacks_neighbors = np.diff(continued.features[0].matrices["neighbors"].indptr) == 0
    assert lacks_neighbors.any()
    cosines = []
    for feature_set in (continued, refitted):
        vectors = naive.normalize_row_norms(feature_set.item_model.factors)
        cosines.append((vectors[lacks_neighbors] @ vectors.T).ravel())
    assert np.corrcoef(cosines)[0, 1] > 0.8


@pytest.mark.slow
def test_tag_blend_learns_items_that_occur_only_in_held_out_rows():
    rng = np.random.default_rng(0)
    history = pd.DataFrame(
        {"user": np.arange(100).repeat(25), "item": rng.integers(200, size=2500)}
    )
    launch = pd.DataFrame({"user": np.arange(100).repeat(8), "item": rng.integers(200, 230, 800)})
    log = pd.concat([*[history] * 100, launch], ignore_index=True)
    log = log.assign(time=1_700_000_000 + log.index)
    model = fastcf.TagBlend().fit(Dataset(interactions=log))
    assert (
        model.scorer_.feature_set.items.positive_counts.tolist()
        == log.groupby("item").user.nunique().tolist()
    )
    assert np.mean(model.recommend(n=5).item >= 200) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("model_class", samples.ALL_MODELS)
def test_saved_data_is_complete(model_class, tmp_path):
    log = generate_log(0, 6)
    data = build_dataset(log, "interactions" if model_class.is_ranking_model else "ratings")
    samples.build_fast_model(model_class).fit(data).save(tmp_path / "model.npz")
    loaded = fastcf.load(tmp_path / "model.npz").data_
    np.testing.assert_equal(loaded.events.to_columns(), data.events.to_columns())
    np.testing.assert_equal(loaded.taggings.to_columns(), data.taggings.to_columns())
