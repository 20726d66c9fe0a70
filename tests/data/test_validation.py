"""Tables that do not join, unusable default thresholds, and rows of totals."""

import functools

import numpy as np
import pytest

import fastcf
from fastcf import Dataset, InputError
from tests.helpers.tables import TABLE_FORMATS, load_tables

EVENTS = ["c1", "c1", "c2"], [100200001, 100200002, 100200001]


@pytest.fixture(params=TABLE_FORMATS)
def load_dataset(request, tmp_path):
    return functools.partial(load_tables, request.param, tmp_path)


def build_dataset(counts, **options):
    ratings = np.repeat(list(counts), list(counts.values()))
    return Dataset((np.arange(len(ratings)) % 7, np.arange(len(ratings)), ratings), **options)


@pytest.mark.parametrize(
    "counts", [{1: 500, 2: 250, 3: 130, 4: 60, 5: 60}, {1: 80, 2: 15, 3: 5}, {1: 27, 2: 3}]
)
def test_fit_rejects_a_default_threshold_with_few_positives(counts):
    data = build_dataset(counts)
    with pytest.raises(InputError, match=r"interactions=.*threshold="):
        fastcf.Popular().fit(data)
    assert fastcf.Popular(threshold=0).fit(data).data_ is data
    assert fastcf.Popular().fit(build_dataset(counts, scale=(1, 5))).data_.threshold == 3


def test_evaluate_validates_the_threshold_only_for_ranking_metrics():
    train, test = build_dataset({1: 160, 2: 30, 3: 10}).split()
    model = fastcf.UserMean().fit(train)
    assert fastcf.evaluate(model, test)["rmse"] < 1
    with pytest.raises(InputError, match=r"interactions=.*threshold="):
        fastcf.evaluate(model, test, "recall")


@pytest.mark.parametrize(
    ("counts", "positive_count"),
    [
        ({0: 95, 1: 5}, 5),
        ({-1: 40, 0: 55, 1: 5}, 5),
        ({1: 99, 5000: 1}, 100),
        ({1: 9, 5: 1}, 1),
        (dict.fromkeys(range(1, 6), 20), 40),
    ],
)
def test_fit_accepts_a_usable_default_threshold(counts, positive_count):
    data = build_dataset(counts)
    assert fastcf.Popular().fit(data).data_.positives().nnz == positive_count


def test_read_rejects_a_zero_padded_catalog(tmp_path):
    texts = {
        "interactions": "customer_id,article_id\nc1,100200001\nc1,100200002\nc2,100200001\n",
        "item_tags": "article_id,category\n0100200001,vest\n0100200002,socks\n",
    }
    with pytest.raises(InputError, match="has '100200001' where item_tags has '0100200001'"):
        load_tables("csv", tmp_path, texts)


@pytest.mark.parametrize(
    ("event_items", "catalog_items"),
    [
        (["sku-a", "sku-b"], ["SKU-A", "SKU-B"]),
        (["12", "34", "5"], ["12", "34", "05", "77"]),
        (["1.0", "2.0"], [1, 2]),
        (["a", "b"], ["a ", "b "]),
    ],
)
def test_dataset_rejects_differently_formatted_item_ids(event_items, catalog_items):
    with pytest.raises(InputError, match="the item ids do not match"):
        Dataset(
            interactions=([1] * len(event_items), event_items),
            item_tags=(catalog_items, ["t"] * len(catalog_items)),
        )


def test_dataset_rejects_differently_formatted_user_ids():
    with pytest.raises(InputError, match="the user ids do not match"):
        Dataset(([7, 8], [1, 1], [5, 1]), tags=(["007"], [1], ["t"]))


def test_dataset_keeps_ids_that_differ_in_case_within_a_table():
    data = Dataset(interactions=([1, 1], ["a", "A"]), item_tags=(["A", "b"], ["t", "t"]))
    assert data.item_ids.tolist() == ["A", "a", "b"]


@pytest.mark.parametrize("catalog_items", [["Socks", "Vest"], list(range(60))])
def test_dataset_rejects_a_disjoint_catalog(catalog_items):
    with pytest.raises(InputError, match=f"such as {catalog_items[0]!r}.* such as '?100200001"):
        Dataset(interactions=EVENTS, item_tags=(catalog_items, ["t"] * len(catalog_items)))


def test_fit_rejects_a_small_disjoint_catalog_that_fold_in_accepts():
    batch = Dataset(interactions=EVENTS, item_tags=([1, 2], ["t", "t"]))
    with pytest.raises(InputError, match=r"such as 1, .* such as 100200001"):
        fastcf.Popular().fit(batch)
    model = fastcf.Popular().fit(Dataset(interactions=EVENTS)).fold_in(batch)
    assert len(fastcf.Popular().fit(model.data_).data_.items) == 4


def test_fit_accepts_new_items_that_share_tags_with_taggings():
    data = Dataset(tags=(*EVENTS, ["t", "u", "t"]), item_tags=([1, 2], ["t", "v"]))
    assert len(fastcf.Popular().fit(data).data_.items) == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "text"),
    [
        ("ratings", "user,item,rating\nann,x,4.5\nbo,y,3\nTotal,2,7.5\n"),
        ("ratings", "rating,item,user\n4.5,x,ann\n3,y,bo\n3.75,all,Average\n"),
        ("ratings", "user,item,rating\nu1,x,4\nu2,y,3\nÖsszesen,z,7\n"),
        ("ratings", "user,item,rating\nall,all,21\na,x,4\nb,x,4\nc,y,5\nd,y,3\ne,x,5\n"),
        ("interactions", "user,item,quantity\nann,x,2\nbo,y,3\nann,Grand Total,5\n"),
        ("interactions", "user,item\nann,x\nbo,y\nGesamt,z\n"),
    ],
)
def test_dataset_rejects_a_total_row(load_dataset, table, text):
    with pytest.raises(InputError, match="looks like a row of totals"):
        load_dataset({table: text})
    data = load_dataset({table: text}, missing_values={"user": [], "item": []})
    assert data.n_pairs == text.count("\n") - 1


@pytest.mark.parametrize(
    "text",
    [
        "user,item,rating\nann,x,2\nbo,y,3\ncy,z,5\n",
        "user,item,rating\nann,Heat,2\nbo,Up,4\nann,Total,5\n",
        "user,item,rating\nsum,x,2\nbo,y,4\nsum,z,5\n",
    ],
)
def test_dataset_accepts_a_row_that_resembles_a_total(load_dataset, text):
    assert load_dataset({"ratings": text}).n_ratings == 3
