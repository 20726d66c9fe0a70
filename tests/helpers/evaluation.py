"""A worked example for `evaluate`, and helpers for the results of `compare`."""

import itertools

import fastcf

# User 9 and the items x and d are cold.
EXAMPLE_TRAIN = fastcf.Dataset(
    interactions=([1, 2, 3, 4, 1, 2, 3], [*"aaaabbc"]), item_tags=([*"abbcx"], [*"pppqq"])
)
EXAMPLE_TEST = fastcf.Dataset(interactions=([1, 1, 2, 9], [*"cxda"]))
EXAMPLE_LISTS = {1: ["d", "c", "x"], 2: ["c", "b"], 9: ["a", "b", "c"], 4: ["b"]}


def get_metric_rows(comparison):
    """Return the rows that are deterministic, which excludes those of fit_seconds."""
    return [row for row in comparison.rows if row["metric"] != "fit_seconds"]


def build_comparison(values_by_model, metrics=("m",)):
    """Return a Comparison in which each model has its values, one per repeat, for every metric."""
    rows = []
    for model, metric in itertools.product(values_by_model, metrics):
        for repeat, value in enumerate(values_by_model[model]):
            labels = {"model": model, "train": 0.2, "tags": "strict", "repeat": repeat}
            rows.append(labels | {"metric": metric, "value": value})
    return fastcf.Comparison(rows)
