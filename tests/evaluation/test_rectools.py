"""Splits and metrics against RecTools. It requires NumPy 1, so .ci/run gives it an environment."""

import numpy as np
import pandas as pd
import pytest

import fastcf

pytest.importorskip("rectools")

from benchmarks.baselines import rectools_adapter

PAIR_COLUMNS = ["user_id", "item_id"]


@pytest.fixture(scope="module")
def log_path(tmp_path_factory):
    rng = np.random.default_rng(0)
    (users, items, _), _ = next(fastcf.synthetic_parts(1500, 900, 12_000, 10, 100))
    rows = rng.integers(len(users), size=15_000)  # with repeats
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(len(rows)), "h")
    frame = pd.DataFrame({"user_id": users[rows], "item_id": items[rows], "datetime": times})
    path = tmp_path_factory.mktemp("log") / "events.csv"
    frame.to_csv(path, index=False)
    return path


def assert_same_events(data, frame):
    user_ids = data.user_ids[data.events.user]
    item_ids = data.item_ids[data.events.item]
    actual = zip(user_ids, item_ids, data.events.time, strict=True)
    expected = zip(frame.user_id, frame.item_id, frame.datetime.astype("i8"), strict=True)
    assert sorted(actual) == sorted(expected)


@pytest.mark.slow
@pytest.mark.parametrize("split_arguments", [{"last": 2}, {"at": "2021-05-01"}])
def test_split_and_metrics_match_rectools(log_path, split_arguments):
    data = fastcf.read(interactions=log_path)
    frame = pd.read_csv(log_path, parse_dates=["datetime"])
    if "last" in split_arguments:
        # RecTools holds out all of a short history, whereas fastcf trains on one event.
        history_lengths = frame.groupby("user_id").user_id.transform("size")
        frame = frame[history_lengths > split_arguments["last"]]
        data = fastcf.Dataset(interactions=frame)
    train, test = data.split(**split_arguments)
    interactions = rectools_adapter.build_interactions(frame)
    train_frame, test_frame = rectools_adapter.split_interactions(interactions, **split_arguments)
    assert_same_events(train, train_frame)
    assert_same_events(test, test_frame)

    train_pairs = train_frame.drop_duplicates(PAIR_COLUMNS)
    test_pairs = test_frame.drop_duplicates(PAIR_COLUMNS)
    test_pairs = test_pairs.merge(train_pairs[PAIR_COLUMNS], how="left", indicator=True)
    unseen_pairs = test_pairs.query("_merge != 'both'")
    model = fastcf.ItemKNN().fit(train)
    recommendations = model.recommend(unseen_pairs.user_id.unique(), n=20)
    lists = rectools_adapter.convert_recommendations(recommendations)
    for cutoff in (5, 20):
        expected = rectools_adapter.compute_metrics(lists, unseen_pairs, train_pairs, cutoff)
        assert min(expected.values()) > 0
        for evaluation in (
            fastcf.evaluate(model, test, at=cutoff),
            fastcf.evaluate(lists, test, at=cutoff, train=train),
        ):
            assert {key: evaluation[key] for key in expected} == pytest.approx(expected)
