"""Every model at its defaults on real data, with controls that have no tags or shuffled tags."""

import itertools
from functools import partial

import numpy as np
import pytest

import fastcf
from benchmarks import datasets
from benchmarks.baselines.ranking import IMPLICIT_GRID, ImplicitAls, compute_baseline_precision
from benchmarks.measurement import compute_precision_at_10, compute_rmse
from benchmarks.reporting.tolerances import RANKING_ACCURACY, RATING_ERROR
from benchmarks.suites.real_datasets import load_folksonomy, load_movielens

RATING_MODELS = [
    "BayesianTagRec",
    "TagRec",
    "PaperTagRec",
    "PMF",
    "FunkSVD",
    "TagiCoFi",
    "Biases",
    "ItemMean",
    "UserMean",
]
RANKING_MODELS = [
    "TagEASE",
    "CFUI",
    "TSA",
    "PLSA",
    "TopicBased",
    "Fusion",
    "Diffusion",
    "ItemKNN",
    "Popular",
]
# By data set and training fraction.
BAYESIAN_RMSE_GOALS = {
    ("small", 0.8): 0.820,
    ("small", 0.3): 0.875,
    ("small", 0.1): 0.912,
    ("1m", 0.8): 0.830,
}


@pytest.mark.parametrize(("dataset", "train_fraction"), BAYESIAN_RMSE_GOALS)
def test_rating_error(record, real_data, is_short, dataset, train_fraction):
    train, test, item_tags = load_movielens(dataset, train_fraction, is_short)

    def compute_error(model_name, item_tags):
        model = getattr(fastcf, model_name)(progress=False)
        model.fit(fastcf.Dataset(train, item_tags=item_tags))
        return compute_rmse(model.predict(*test[:2]), test[2])

    errors = {name: compute_error(name, item_tags) for name in RATING_MODELS}
    goals = {
        "BayesianTagRec": BAYESIAN_RMSE_GOALS[dataset, train_fraction],
        "TagRec": errors["Biases"] + 0.002,
    }
    for name, error in errors.items():
        record(name, error, RATING_ERROR, at_most=goals.get(name))
    for name in ("BayesianTagRec", "TagRec"):
        untagged_error = compute_error(name, None)
        shuffled_error = compute_error(name, datasets.shuffle_tags(item_tags))
        record(f"{name}, no tags", untagged_error, RATING_ERROR)
        record(
            f"{name}, shuffled tags", shuffled_error, RATING_ERROR, at_most=untagged_error + 0.002
        )


def compute_precision(model, train, test):
    """Fit `model`, which is a fastcf model or the parameters of implicit's ALS, and evaluate it."""
    if isinstance(model, fastcf.Model):
        return compute_precision_at_10(model.fit(train), test)
    return compute_baseline_precision(ImplicitAls.from_dataset(train).fit(15, **model), train, test)


def build_baseline_grids():
    build_ease = partial(fastcf.TagEASE, plain_share=0, own_weight=0, popularity=0, weighting=False)
    return {
        "implicit ALS": IMPLICIT_GRID,
        "EASE": [build_ease(penalty=penalty, tag_weight=0) for penalty in (30, 100, 500, 5000)],
        "CEASE": [
            build_ease(penalty=penalty, tag_weight=tag_weight)
            for penalty, tag_weight in itertools.product((100, 500, 5000), (0.1, 1, 4))
        ],
    }


def record_folksonomy_case(record, dataset, train_fraction, is_short):
    """Record each model's precision, and return TagEASE's relative to the best baseline's."""
    case = f"{dataset} {train_fraction}"
    seeds = (1,) if is_short else (1, 2, 3)

    def compute_mean_precision(model, control=None):
        splits = [
            load_folksonomy(dataset, train_fraction, seed, is_short, control) for seed in seeds
        ]
        return np.mean([compute_precision(model, *split) for split in splits])

    precisions = {
        name: compute_mean_precision(getattr(fastcf, name)(progress=False))
        for name in RANKING_MODELS
    }
    for control in ("no tags", "shuffled tags"):
        precisions[f"TagEASE, {control}"] = compute_mean_precision(fastcf.TagEASE(), control)
    for name, precision in precisions.items():
        record(f"{case}: {name}", precision, RANKING_ACCURACY)

    tuning_split = load_folksonomy(dataset, train_fraction, 0, is_short)
    baseline_precisions = []
    for name, grid in build_baseline_grids().items():
        best_model = max(grid, key=lambda model: compute_precision(model, *tuning_split))
        baseline_precisions.append(compute_mean_precision(best_model))
        record(f"{case}: {name}", baseline_precisions[-1])
    baseline_ratio = precisions["TagEASE"] / max(baseline_precisions)
    record(f"{case}: relative to best baseline", baseline_ratio, at_least=0.98)

    blocked_precision = compute_mean_precision(fastcf.TagEASE(exact_items=0, progress=False))
    blocked_ratio = blocked_precision / precisions["TagEASE"]
    record(f"{case}: blocked relative to exact", blocked_ratio, RANKING_ACCURACY, at_least=0.97)
    return baseline_ratio


def test_precision_at_10(record, real_data, is_short):
    pytest.importorskip("implicit")
    ratios = [
        record_folksonomy_case(record, dataset, train_fraction, is_short)
        for dataset, train_fraction in itertools.product(datasets.FOLKSONOMIES, (0.2, 0.8))
    ]
    mean_ratio = np.exp(np.log(ratios).mean())
    record("relative to best baseline, geometric mean", mean_ratio, at_least=1.07)
