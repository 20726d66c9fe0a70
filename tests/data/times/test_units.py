"""Numeric times are read in the unit of the fit, of the other tables, or of the data to split."""

import io

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import fastcf
from fastcf import Dataset, InputError
from fastcf.cli import main
from fastcf.data.times import SECOND

MILLISECOND = 10**6
TWO_YEARS = 63 * 10**9  # in milliseconds; too large a number to be read as seconds
UNIX_TIME = 1_710_028_800  # 2024-03-10, which is spreadsheet day 45361
# Each would get another unit on its own: seconds, a compact date, spreadsheet days, seconds.
EARLY_TIMES = [5_000_000, 20_030_227, 45_361.5, 1_500_000_000]


@pytest.fixture(scope="module")
def relative_model():
    """A fit on relative milliseconds, whose users rate higher in the first month than later."""
    rng = np.random.default_rng(0)
    user, item = np.divmod(np.arange(1200), 40)
    is_early = rng.random(1200) < 0.4
    time = (rng.random(1200) * np.where(is_early, TWO_YEARS // 24, TWO_YEARS)).astype(np.int64)
    rating = np.clip(np.rint(2.5 + 2 * is_early + rng.normal(0, 0.5, 1200)), 1, 5)
    return fastcf.BayesianTagRec(rank=2, sweeps=20).fit(Dataset((user, item, rating, time)))


def predict_at_dates(model, milliseconds):
    dates = (np.array(milliseconds) * MILLISECOND).astype(np.int64).view("datetime64[ns]")
    return model.predict([1] * len(dates), 2, times=dates)


def test_predict_reads_relative_times_in_the_fitted_unit(relative_model, tmp_path):
    times = [*EARLY_TIMES, TWO_YEARS]
    expected = predict_at_dates(relative_model, times)
    assert expected[3] > expected[4] + 0.5
    relative_model.save(tmp_path / "model.npz")
    for model in (relative_model, fastcf.load(tmp_path / "model.npz")):
        assert_allclose(model.predict([1] * 5, 2, times=times), expected, atol=1e-5)
        single_predictions = [model.predict(1, 2, times=time)[0] for time in times]
        assert_allclose(single_predictions, expected, atol=1e-5)


@pytest.mark.parametrize("time", EARLY_TIMES)
def test_predict_command_reads_relative_times_in_the_fitted_unit(relative_model, tmp_path, time):
    model_path = tmp_path / "model.npz"
    relative_model.save(model_path)
    pairs_path = tmp_path / "pairs.csv"
    pairs_path.write_text(f"user,item,time\n1,2,{time}\n")
    arguments = ["predict", str(model_path), str(pairs_path), "--times"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    prediction = pl.read_csv(io.StringIO(result.stdout))["prediction"]
    assert_allclose(prediction, predict_at_dates(relative_model, [time]), atol=1e-3)


def test_evaluate_reads_relative_times_in_the_fitted_unit(relative_model):
    test_data = Dataset(([1], [2], [5], [1_500_000_000]))
    expected = 5 - predict_at_dates(relative_model, [1_500_000_000])[0]
    assert fastcf.evaluate(relative_model, test_data)["rmse"] == pytest.approx(expected, abs=1e-5)


def test_time_argument_errors_omit_table_options(relative_model):
    for call in (
        lambda: relative_model.predict(1, 2, times="03/04/2020"),
        lambda: relative_model.data_.split(at="2003-02-30"),
    ):
        with pytest.raises(InputError, match="YYYY-MM-DD") as error:
            call()
        assert "columns=" not in str(error.value) and "day_first" not in str(error.value)


def build_relative_data():
    return Dataset(([1, 1, 1], [7, 8, 9], [5, 4, 3], [10**6, 3 * 10**9, TWO_YEARS]))


def test_fold_in_reads_relative_times_in_the_fitted_unit(tmp_path):
    batch = Dataset(([1, 1], [8, 7], [1, 1], [10**9, 2 * 10**6]))
    model = fastcf.Popular().fit(build_relative_data()).fold_in(batch)
    model.save(tmp_path / "model.npz")
    expected_times = np.array([10**6, 2 * 10**6, 10**9, 3 * 10**9, TWO_YEARS]) * MILLISECOND
    for data in (model.data_, fastcf.load(tmp_path / "model.npz").data_):
        assert data.ratings.data.tolist() == [1, 4, 3]
        assert_array_equal(np.sort(data.events.time), expected_times)


@pytest.mark.parametrize("time", [UNIX_TIME, UNIX_TIME * 10**6, 20240310, 45361, "2024-03-10"])
def test_fold_in_reads_absolute_times_in_any_notation(time):
    model = fastcf.Popular().fit(Dataset(interactions=([1], [7], [1_700_000_000_000])))
    data = model.fold_in(Dataset(interactions=([1], [8], [time]))).data_
    assert data.events.time[1] == UNIX_TIME * SECOND


@pytest.mark.parametrize("at", [5 * 10**7, 20_030_227, "50000000"])
def test_split_reads_a_relative_time_in_the_unit_of_the_data(at):
    train, _ = build_relative_data().split(at=at)
    assert train.events.time.tolist() == [10**6 * MILLISECOND]


def test_split_reports_the_range_of_relative_times_in_their_unit():
    with pytest.raises(InputError, match=f"they run from 1000000 to {TWO_YEARS}"):
        build_relative_data().split(at=5000)


def test_dataset_reads_the_relative_times_of_all_tables_in_one_unit():
    data = Dataset(([1], [7], [5], [10**9]), tags=([1, 1], [8, 9], ["a", "b"], [5, TWO_YEARS]))
    assert (data.events.time // MILLISECOND).tolist() == [10**9, 5, TWO_YEARS]


def test_dataset_accepts_tables_with_unix_times_in_different_units():
    data = Dataset(([1], [7], [5], [UNIX_TIME]), interactions=([1], [8], [UNIX_TIME * 1000]))
    assert data.events.time.tolist() == [UNIX_TIME * SECOND] * 2


def test_summary_reports_an_empty_time_column_as_ignored():
    summary = Dataset(interactions={"user": [1], "item": [7], "date": [None]}).summary()
    assert "interactions.time" not in summary["columns"]
    assert summary["ignored"] == ["interactions.date"]
