"""BayesianTagRec against cmfrec and myFM at 10M ratings."""

import pytest

import fastcf
from benchmarks.baselines.rating import DefaultCmfrec
from benchmarks.measurement import measure_seconds, run_code
from benchmarks.reporting.tolerances import RATING_ERROR, SIZE, SPEEDUP, TIME_RATIO
from benchmarks.suites.tuning import fit_bayesian


def test_time_to_equal_error_against_cmfrec(compare_at_equal_error, study_10m):
    pytest.importorskip("cmfrec")
    compare_at_equal_error(
        study_10m,
        "BayesianTagRec",
        "cmfrec",
        has_error_goal=True,
        min_speedup=5,
        round_count=3,
        baseline_round_count=1,
    )


def test_defaults_against_cmfrec(compare_runtime, record, study_10m):
    pytest.importorskip("cmfrec")
    model, baseline = compare_runtime(
        lambda: fit_bayesian(study_10m.train, study_10m.taggings, step_count=None),
        lambda: DefaultCmfrec(study_10m.train),
        round_count=2,
        baseline_round_count=1,
    )
    record("baseline RMSE", study_10m.compute_error(baseline))
    record("RMSE", study_10m.compute_error(model), RATING_ERROR)


def measure_sweep_seconds(study, method):
    """Return the time per sweep from the difference of two fits, which excludes the setup."""
    step_counts = study.step_counts[method]
    fit_seconds = [seconds for seconds, _ in study.measure_frontier(method)]
    return (fit_seconds[-1] - fit_seconds[0]) / (step_counts[-1] - step_counts[0])


def test_sweep_against_myfm(record, study_10m):
    fit_bayesian(study_10m.train, study_10m.taggings, step_count=2)  # compiles the kernels
    baseline_seconds = measure_sweep_seconds(study_10m, "myFM")
    seconds = measure_sweep_seconds(study_10m, "BayesianTagRec")
    record("baseline seconds", baseline_seconds)
    record("seconds", seconds)
    record("speedup", baseline_seconds / seconds, SPEEDUP, at_least=30)


def test_file_size_and_recommend_time(record, train_10m, tmp_path):
    model = fastcf.BayesianTagRec(progress=False).fit(train_10m)
    tagrec = fastcf.TagRec().fit(train_10m)
    path = tmp_path / "model.npz"
    model.save(path)
    record("file, MB", path.stat().st_size / 1e6, SIZE, at_most=200)
    time_ratio = measure_seconds(model.recommend, 3) / measure_seconds(tagrec.recommend, 3)
    record("recommend, time relative to TagRec", time_ratio, TIME_RATIO, at_most=5)


def test_peak_memory_by_rank(record, directory_10m):
    def run_fit(rank):
        data = f"fastcf.read({str(directory_10m)!r})"
        return run_code(f"fastcf.BayesianTagRec(rank={rank}, sweeps=4).fit({data})")

    record("rank 20, peak GiB", run_fit(20).peak_gib, SIZE, at_most=2)
    process = run_fit(128)
    record("rank 128, seconds", process.seconds)
    record("rank 128, peak GiB", process.peak_gib, SIZE)
