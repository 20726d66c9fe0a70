"""Accuracy against time for fastcf and each baseline library, all tuned on validation rows."""

import contextlib
from functools import partial
from typing import NamedTuple

import pytest

import fastcf
from benchmarks.baselines import ranking
from benchmarks.measurement import compute_precision_at_10, copy_without_caches, measure_seconds
from benchmarks.reporting.tolerances import RANKING_ACCURACY, SPEEDUP
from benchmarks.suites import tuning
from benchmarks.suites.real_datasets import load_folksonomy
from fastcf.evaluation.report import ChartPanel

RANKING_BASELINES = {
    "implicit": (ranking.ImplicitAls, ranking.IMPLICIT_GRID),
    "LightFM": (ranking.LightFm, ranking.LIGHTFM_GRID),
}
STEP_COUNTS = (2, 5, 15, 40)
TUNING_STEP_COUNT = 15


class Point(NamedTuple):
    seconds: float
    precision: float


def build_panel(title, x_label, y_label, points_by_method):
    lines = {
        method: tuple(zip(*points, strict=True)) for method, points in points_by_method.items()
    }
    return ChartPanel(title, x_label, y_label, lines, ("log", "linear"))


@pytest.fixture
def study_small(real_data, is_short):
    return tuning.Study.from_movielens("small", is_short)


@pytest.mark.parametrize(
    ("title", "fixture_name"),
    [
        pytest.param("Synthetic 10M", "study_10m", id="10M"),
        pytest.param("MovieLens 1M", "study_1m", id="1m"),
        pytest.param("ml-latest-small", "study_small", id="small"),
    ],
)
def test_rating_error_against_time(request, record, record_plot, title, fixture_name):
    study = request.getfixturevalue(fixture_name)
    # This compiles BayesianTagRec's kernels. The tuning compiles TagRec's.
    tuning.fit_bayesian(study.train, study.taggings, step_count=2)
    points = {}
    for method, step_counts in study.step_counts.items():
        with contextlib.suppress(pytest.skip.Exception):  # an absent library has no line
            points[method] = study.measure_frontier(method)
            record(f"{method}, settings", study.format_settings(method, step_counts[-1]))
    record_plot("frontier", [build_panel(title, "seconds to fit", "RMSE", points)])


def tune_cfui(train, validation):
    models = (
        fastcf.CFUI(beta=beta, annealing=annealing, progress=False)
        for beta in (0.5, 0.25, 0.75)
        for annealing in (0.7, 0.5, 0.9)
    )
    return max(models, key=lambda model: compute_precision_at_10(model.fit(train), validation))


def tune_baseline(baseline_class, grid, train, validation):
    """Return the best parameters, and the fewest steps that reach 99% of the best precision."""

    def compute_precision(step_count, parameters):
        baseline = baseline_class.from_dataset(train).fit(step_count, **parameters)
        return ranking.compute_baseline_precision(baseline, train, validation)

    parameters = max(grid, key=partial(compute_precision, TUNING_STEP_COUNT))
    precisions = {count: compute_precision(count, parameters) for count in STEP_COUNTS}
    min_precision = 0.99 * max(precisions.values())
    return parameters, min(count for count in STEP_COUNTS if precisions[count] >= min_precision)


def measure_model(model, train, test):
    def fit_and_recommend():
        model.fit(copy_without_caches(train)).recommend()

    fit_and_recommend()  # compiles the kernels
    return Point(measure_seconds(fit_and_recommend, 3), compute_precision_at_10(model, test))


def measure_baseline(baseline_class, step_count, parameters, train, test):
    baseline = baseline_class.from_dataset(train)  # not timed, like the construction of a Dataset
    seconds = measure_seconds(lambda: baseline.fit(step_count, **parameters).recommend_all(), 3)
    return Point(seconds, ranking.compute_baseline_precision(baseline, train, test))


def test_precision_against_time(record, record_plot, real_data, is_short):
    pytest.importorskip("implicit")
    train, test = load_folksonomy("lastfm", 0.8, 1, is_short)
    tuning_split = train.split(0.8, 1, per_user=True)
    # TagEASE tunes itself on validation rows, so its time includes the search.
    models = {"TagEASE": fastcf.TagEASE(progress=False), "CFUI": tune_cfui(*tuning_split)}
    selected_points = {name: measure_model(model, train, test) for name, model in models.items()}
    points = {name: [point] for name, point in selected_points.items()}
    for name, (baseline_class, grid) in RANKING_BASELINES.items():
        with contextlib.suppress(pytest.skip.Exception):  # an absent library has no line
            parameters, selected_step_count = tune_baseline(baseline_class, grid, *tuning_split)
            points[name] = [
                measure_baseline(baseline_class, step_count, parameters, train, test)
                for step_count in STEP_COUNTS
            ]
            selected_points[name] = points[name][STEP_COUNTS.index(selected_step_count)]

    for name, point in selected_points.items():
        is_fastcf = name in models
        speedup = selected_points["implicit"].seconds / point.seconds
        record(f"{name}, seconds", point.seconds)
        record(f"{name}, precision", point.precision, RANKING_ACCURACY if is_fastcf else None)
        record(f"{name}, speedup", speedup, SPEEDUP if is_fastcf else None)
    panel = build_panel("Last.fm, 80%", "seconds to fit and list", "precision at 10", points)
    record_plot("frontier", [panel])
