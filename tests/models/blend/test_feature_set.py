"""Every feature column against a dense oracle that starts from the raw rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastcf
from fastcf import Dataset, Query, TagBlend
from fastcf.kernels.ranking.selection import NO_ITEM_LISTS, create_selection
from fastcf.models.blend import constants
from tests.helpers import naive_blend, samples

USER_COUNT = 50
ITEM_COUNT = 20
THRESHOLD = 2.5
# These are solved by a few iterations.
TOLERANCES = {"als_score": 2e-3, "als_cosine": 2e-3, "slim": 3e-4}


def build_dense_log(tables, times):
    ratings, user_tags, item_tags = samples.build_dense_matrices(tables)
    users, items, _ = tables["ratings"]
    dense_times = np.zeros(ratings.shape, np.int64)
    dense_times[users, items] = times
    is_positive = ratings > THRESHOLD
    return naive_blend.DenseLog(
        is_positive, ratings <= THRESHOLD, dense_times, user_tags, item_tags
    )


def test_feature_values_match_dense_oracle(monkeypatch):
    monkeypatch.setattr(constants, "MAX_SLIM_HEAD_FRACTION", 1)  # fits SLIM beside EASE
    tables = samples.generate_tables(users=USER_COUNT, items=ITEM_COUNT, density=0.5)
    times = 1_700_000_000 + np.random.default_rng(0).permutation(len(tables["ratings"][0]))
    data = Dataset((*tables["ratings"], times), tags=tables["tags"])
    log = build_dense_log(tables, times)
    feature_set = TagBlend(rank=4, sweeps=8, threshold=THRESHOLD).fit(data).scorer_.feature_set

    products = naive_blend.compute_products(log)
    is_seen = log.is_positive | log.is_negative
    expected = {}
    expected_scales = []
    for name, values in products.items():
        scales = np.where(is_seen, 0, np.abs(values)).max(1, keepdims=True).clip(1e-6)
        expected[name] = values.clip(-2 * scales, 2 * scales)
        expected_scales.append(scales[:, 0])
    item_model = feature_set.item_model
    als_settings = item_model.objective.unobserved_weight, item_model.objective.penalty
    expected |= naive_blend.compute_dense_features(log, item_model.factors, *als_settings)
    rating_model = fastcf.BayesianTagRec(rank=4, sweeps=8, threshold=THRESHOLD).fit(data)
    predictions = samples.predict_all_pairs(rating_model)
    assert predictions.min() > 1 and predictions.max() < 5  # so `predict` clipped none
    expected["predicted rating"] = (predictions - 1) / 4

    users = np.flatnonzero(log.is_positive.any(1)).astype(np.int32)
    selection = create_selection(users, users >= 0, 1, NO_ITEM_LISTS)
    histories = feature_set.encode_query(Query.of(data, THRESHOLD))
    candidates = feature_set.compute_candidates(histories, selection, ITEM_COUNT).candidates
    items = candidates.items[:, :ITEM_COUNT]
    assert (np.sort(items) == np.arange(ITEM_COUNT)).all()
    assert [column.name for column in feature_set.columns] == list(expected)
    actual_scales = candidates.feature_scales[:, : len(products)].T
    assert_allclose(actual_scales, np.array(expected_scales)[:, users], atol=1e-4)
    for column, (name, values) in enumerate(expected.items()):
        assert np.abs(values).max() > 0.005 or name.startswith("is_cold"), name
        actual = candidates.feature_values[:, column, :ITEM_COUNT]
        values = np.take_along_axis(values[users], items, 1)
        assert_allclose(actual, values, atol=TOLERANCES.get(name, 2e-5), err_msg=name)


STATISTICS = ["popularity", "is_cold", "factor_norm", "user_activity"]
BASIC_COLUMNS = {"neighbours", "ease", "als_score", "als_cosine", "factor_cosine", *STATISTICS}
BASIC_COLUMNS |= {f"{name}_distance" for name in STATISTICS}
TAG_COLUMNS = {"ease_with_tags", "tag_neighbors", "tag_cosine", "tag_count", "tag_count_distance"}


@pytest.mark.parametrize(
    ("table_names", "extra_columns"),
    [
        (["interactions"], set()),
        (["interactions", "item_tags"], TAG_COLUMNS),
        (["interactions", "tags"], TAG_COLUMNS | {"user_tag_items", "user_tag_cosine"}),
        (["ratings"], {"negative_random_walk", "predicted rating"}),
    ],
)
def test_fit_has_exactly_the_columns_that_the_data_provides(table_names, extra_columns):
    tables = samples.generate_tables()
    tables |= {"interactions": tables["ratings"][:2], "item_tags": tables["tags"][1:]}
    data = Dataset(**{name: tables[name] for name in table_names})
    columns = TagBlend(rank=4, sweeps=4).fit(data).scorer_.feature_set.columns
    assert {column.name for column in columns} == BASIC_COLUMNS | extra_columns
