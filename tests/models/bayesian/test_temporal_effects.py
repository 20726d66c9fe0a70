"""The users' temporal biases, the items' drift, and `predict(times=...)`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastcf
from benchmarks import datasets, evaluation_cases
from benchmarks.measurement import compute_rmse
from fastcf import BayesianTagRec, Dataset, InputError
from tests.helpers.cli import run_command

# Each of these is the columns (users, items, ratings, timestamps).
COLUMNS = tuple(fastcf.example()["ratings"].values())
TRAIN, TEST = datasets.split_ratings(COLUMNS, 0.8, 0)
TEST_USERS, TEST_ITEMS, TEST_RATINGS, TEST_TIMESTAMPS = TEST
# A known pair, an unknown user and an unknown item.
MIXED_PAIRS = ["ann", "nobody", "ann"], ["Silent Orbit", "Silent Orbit", "nothing"]


def fit_model(columns):
    return BayesianTagRec(sweeps=40).fit(Dataset(columns))


def compute_test_rmse(model, times=None):
    return compute_rmse(model.predict(TEST_USERS, TEST_ITEMS, times=times), TEST_RATINGS)


@pytest.fixture(scope="module")
def timed_model():
    return fit_model(TRAIN)


@pytest.fixture(scope="module")
def untimed_model():
    return fit_model(TRAIN[:3])


def test_predict_with_timestamps_reduces_rmse(timed_model, untimed_model):
    untimed_rmse = compute_test_rmse(untimed_model)
    assert compute_test_rmse(timed_model, TEST_TIMESTAMPS) < untimed_rmse - 0.03


@pytest.mark.parametrize("times", [None, "2030-01-01"])
def test_predict_without_true_timestamps_matches_untimed_rmse(timed_model, untimed_model, times):
    assert compute_test_rmse(timed_model, times) < compute_test_rmse(untimed_model) + 0.004


@pytest.mark.slow
def test_fit_learns_item_drift():
    """Item codes that are 0, 1 and 2 modulo 3 have a drift of -0.8, 0 and +0.8."""
    users, items, ratings, timestamps = COLUMNS
    item_ids, item_codes = np.unique(items, return_inverse=True)
    offsets = np.where(timestamps > np.datetime64("2024-01-01"), 0.4, -0.4) * (item_codes % 3 - 1)
    model = fit_model((users, items, ratings + offsets, timestamps))
    early_predictions = model.predict("ann", item_ids, times="2023-03-01")
    late_predictions = model.predict("ann", item_ids, times="2024-11-01")
    drift = late_predictions - early_predictions
    assert np.mean(drift[2::3] - drift[::3]) > 0.7


def test_predict_is_independent_of_batch_and_timestamp_format(timed_model, tmp_path):
    expected = timed_model.predict(TEST_USERS, TEST_ITEMS, times=TEST_TIMESTAMPS)
    timed_model.save(tmp_path / "model")
    loaded_model = fastcf.load(tmp_path / "model")
    subset = np.arange(len(expected))[::-37]
    strings = TEST_TIMESTAMPS.astype(str)
    seconds = TEST_TIMESTAMPS.astype(int)
    milliseconds = TEST_TIMESTAMPS.astype("datetime64[ms]").astype(int)
    for times in (strings, seconds, milliseconds):
        actual = loaded_model.predict(TEST_USERS[subset], TEST_ITEMS[subset], times=times[subset])
        assert_allclose(actual, expected[subset], atol=1e-4)
    single = timed_model.predict(TEST_USERS[5], TEST_ITEMS[5], times=TEST_TIMESTAMPS[5])
    assert_allclose(single, expected[5], atol=1e-4)


def test_evaluate_uses_test_timestamps(timed_model):
    expected = compute_test_rmse(timed_model, TEST_TIMESTAMPS)
    assert fastcf.evaluate(timed_model, Dataset(TEST))["rmse"] == pytest.approx(expected)


def test_predict_accepts_missing_timestamps_and_unknown_ids(timed_model):
    predictions = timed_model.predict(*MIXED_PAIRS, times=[None, "2024-01-01", "2024-01-01"])
    assert_array_equal(predictions[:2], timed_model.predict(*MIXED_PAIRS)[:2])
    assert 0.5 < predictions[2] < 5


def test_predict_ignores_timestamps_without_temporal_effects(untimed_model):
    for model in (fastcf.Biases().fit(Dataset(TRAIN)), untimed_model):
        assert_array_equal(model.predict(*MIXED_PAIRS, times=5), model.predict(*MIXED_PAIRS))


@pytest.mark.parametrize(
    ("times", "message"),
    [(["soon"] * 3, "'soon' is not a date"), ([1, 2], "2 times cannot go with 3")],
)
def test_predict_rejects_invalid_timestamps(timed_model, times, message):
    with pytest.raises(InputError, match=message):
        timed_model.predict(*MIXED_PAIRS, times=times)


@pytest.mark.slow
def test_fit_uses_partially_missing_timestamps(untimed_model):
    timestamps = TRAIN[3].copy()
    timestamps[::3] = np.datetime64("NaT")
    model = fit_model((*TRAIN[:3], timestamps))
    assert compute_test_rmse(model, TEST_TIMESTAMPS) < compute_test_rmse(untimed_model) - 0.01


@pytest.mark.slow
def test_fit_with_constant_timestamps_equals_untimed_fit(untimed_model):
    timestamps = np.full_like(TRAIN[3], TRAIN[3][0])
    model = fit_model((*TRAIN[:3], timestamps))
    assert compute_test_rmse(model, TEST_TIMESTAMPS) == compute_test_rmse(untimed_model)


@pytest.mark.parametrize(
    "model_class", [BayesianTagRec, pytest.param(fastcf.TagBlend, marks=pytest.mark.slow)]
)
def test_folded_in_session_affects_nearby_predictions(model_class):
    seen_items = TRAIN[1][TRAIN[0] == "ann"]
    *session_items, target_item = np.setdiff1d(COLUMNS[1], seen_items)[:60:10].tolist()
    low_ratings = Dataset((["ann"] * 5, session_items, [0.5] * 5, ["2025-06-01 20:00"] * 5))
    model = model_class(sweeps=20).fit(Dataset(TRAIN)).fold_in(low_ratings)
    during_session, after_one_year = model.predict(
        "ann", [target_item] * 2, times=["2025-06-01 20:01", "2026-06-01"]
    )
    assert during_session < after_one_year - 0.3


def test_predict_command_reads_timestamps(timed_model, tmp_path):
    users, items, ratings, timestamps = (column[:9] for column in TEST)
    model_path = tmp_path / "model.npz"
    timed_model.save(model_path)
    pairs_path = tmp_path / "pairs.dat"
    rows = zip(users, items, ratings, timestamps.astype(int), strict=True)
    pairs_path.write_text("".join("::".join(map(str, row)) + "\n" for row in rows))

    _, *lines = run_command("predict", model_path, pairs_path, "--times").splitlines()

    predictions = [float(line.split(",")[2]) for line in lines]
    assert_allclose(predictions, timed_model.predict(users, items, times=timestamps), atol=1e-4)


@pytest.mark.slow
def test_rmse_and_interval_coverage_on_real_data(real_data):
    train, test, item_tags = evaluation_cases.load_movielens_with_timestamps()
    users, items, ratings, timestamps = test
    model = BayesianTagRec().fit(Dataset(train, item_tags=item_tags))
    stds = model.predict_std(users, items)
    for times, max_rmse in ((timestamps, 0.780), (None, 0.801)):
        predictions = model.predict(users, items, times=times)
        assert compute_rmse(predictions, ratings) <= max_rmse
        assert 0.88 <= np.mean(np.abs(predictions - ratings) <= 1.645 * stds) <= 0.925
