"""The CFUI paper's experiments: Table 1, Figure 3 and the significance tests."""

from pathlib import Path
from typing import Any

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.evaluation.comparison import compare
from fastcf.evaluation.report import ChartPanel, HtmlReport, format_mean_std
from fastcf.evaluation.results import Comparison
from fastcf.io.paths import PathLike
from fastcf.kernels.runtime.layout import Floats
from fastcf.models.base import Model
from fastcf.models.baselines.fusion import Fusion
from fastcf.models.baselines.item_knn import ItemKNN
from fastcf.models.baselines.plsa import PLSA
from fastcf.models.baselines.popular import Popular
from fastcf.models.baselines.topic_based import TopicBased
from fastcf.models.cfui.model import CFUI
from fastcf.models.cfui.tsa import TSA
from fastcf.models.ease.features import EaseSettings
from fastcf.models.ease.model import TagEASE
from fastcf.reproduction.findings import evaluate_claim, get_test_verdict
from fastcf.utils.errors import InputError
from fastcf.utils.frames import Row

TRAIN_FRACTION = 0.2
CUTOFFS = list(range(1, 11))
METRICS = ("precision", "recall", "f1", "rankscore")
BASELINES = ["FUS", "TB", "PLSA"]
PRIMARY_METRIC = "precision@10"  # of the paired tests
STATISTICS_COLUMNS = (
    "Data",
    "Users",
    "Items",
    "Selected tags",
    "All tags",
    "Pairs",
    "Density, %",
    "Items per user",
    "Users per item",
    "Uses per selected tag",
)
PUBLISHED_STATISTICS = [
    ("Delicious (published)", 177, 210, 65, 2251, 4093, 11.01, 23.12, 19.49, 39.55),
    ("CiteULike (published)", 132, 225, 65, 1584, 3300, 11.11, 25.00, 14.67, 13.83),
    ("BibSonomy (published)", 125, 388, 76, 2305, 4383, 9.04, 35.06, 11.30, 27.08),
]


def reproduce_experiments(
    data: Dataset,
    output_directory: PathLike,
    *,
    quick: bool = False,
    min_user_count: int = 10,
    min_item_count: int = 10,
    min_tag_count: int = 10,
    **compare_options: Any,
) -> Path:
    """Run the experiments, write the report, and return the path of its HTML page.

    Args:
        data: must have tags.
        output_directory: for the report and the checkpoints, from which a second run resumes.
        quick: use 3 splits and no tuning, instead of 20 splits and 10 tuning trials.
        min_user_count, min_item_count: the thresholds of the k-core pruning.
        min_tag_count: the parameter of the models that use tags.
        compare_options: passed to `compare`.
    """
    if not len(data.tags):
        raise InputError("the CFUI experiments need tags, and the data has none")
    report = HtmlReport(output_directory, "CFUI (Peng, Zeng, Liu and Zhao 2010), reproduced")
    data = data.select(data.weights.data > 0).prune(min_user_count, min_item_count)
    repeat_count = 3 if quick else 20
    trial_count = 0 if quick else 10
    results = compare(
        _build_models(min_tag_count, quick),
        data,
        train=TRAIN_FRACTION,
        repeats=repeat_count,
        metrics=METRICS,
        at=CUTOFFS,
        trials=trial_count,
        checkpoints=report.output_directory / "checkpoints",
        **compare_options,
    )

    if quick:
        tuning_budget = "no tuning, in this quick form"
    else:
        tuning_budget = f"{trial_count} trials on validation rows of each run"
    report.add_section(
        "Table 1: the data",
        f"Pruned until users have {min_user_count} items and items {min_item_count} users. "
        f"Selected tags are used {min_tag_count} times in training. "
        f"{repeat_count} runs train on {TRAIN_FRACTION:.0%} of each user's posts. "
        f"Every method gets {tuning_budget}.",
    )
    statistics_table = [
        dict(zip(STATISTICS_COLUMNS, row, strict=True))
        for row in (_compute_statistics(data, min_tag_count), *PUBLISHED_STATISTICS)
    ]
    report.add_table(statistics_table)
    report.write_csv("table1", statistics_table)
    _add_results(report, results)
    return report.write_page()


def _build_models(min_tag_count: int, quick: bool) -> dict[str, Model]:
    models: dict[str, Model] = {
        "CFUI": CFUI(min_tag_count=min_tag_count),
        "FUS": Fusion(min_tag_count=min_tag_count),
        "TB": TopicBased(min_tag_count=min_tag_count),
        "PLSA": PLSA(min_tag_count=min_tag_count),
        "TSA": TSA(min_tag_count=min_tag_count),
        "ItemKNN": ItemKNN(),
        "Popular": Popular(),
    }
    if not quick:
        # Explicit settings disable TagEASE's internal search, which would exceed the tuning budget.
        models["TagEASE"] = TagEASE(**EaseSettings()._asdict())
    return models


def _compute_statistics(data: Dataset, min_tag_count: int) -> tuple[Any, ...]:
    """Return the values of STATISTICS_COLUMNS. Tags are counted in one training split."""
    user_count = len(data.users)
    item_count = len(data.items)
    pair_count = data.n_pairs
    train, _ = data.split(TRAIN_FRACTION, per_user=True)
    tag_counts = train.item_tag_counts.sum(axis=0)
    selected_tag_counts = tag_counts[tag_counts >= min_tag_count]
    return (
        "This data",
        user_count,
        item_count,
        len(selected_tag_counts),
        len(tag_counts),
        pair_count,
        100 * pair_count / user_count / item_count,
        pair_count / user_count,
        pair_count / item_count,
        float(selected_tag_counts.mean()) if len(selected_tag_counts) else None,
    )


def _add_results(report: HtmlReport, results: Comparison) -> None:
    """Add the findings, Figure 3, the top-10 table and the tests to `report`."""
    paired_tests = results.paired_tests(PRIMARY_METRIC)
    anova = [results.anova(f"precision@{cutoff}", ["CFUI", *BASELINES]) for cutoff in CUTOFFS]
    report.add_section("Findings")
    report.add_table(_evaluate_claims(results, paired_tests, anova))
    report.add_section("Figure 3: top 1 to 10", "Means over the runs.")
    report.add_figure("figure3", [_build_panel(results, metric) for metric in METRICS])
    report.add_section("Top 10", "Mean ± standard deviation.")
    report.add_table([_build_top_10_row(results, name) for name in results.distinct("model")])
    report.add_section("ANOVA", "One-way, across CFUI, FUS, TB and PLSA.")
    report.add_table(anova)
    report.add_section(
        "Paired t-tests", "On the shared splits. holm_p is corrected for the number of tests."
    )
    report.add_table(paired_tests)
    report.write_csv("results", results.rows)
    report.write_csv("summary", results.summary())
    report.write_csv("anova", anova)
    report.write_csv("paired_tests", paired_tests)


def _build_top_10_row(results: Comparison, model_name: str) -> Row:
    row = {"Method": model_name}
    for metric in METRICS:
        row[metric] = format_mean_std(results.values(model_name, f"{metric}@10"))
    return row


def _compute_curve(results: Comparison, model_name: str, metric: str) -> Floats:
    """Return the mean of `metric` over the runs, shape (len(CUTOFFS),)."""
    model_results = results.where(model=model_name)
    return np.array(
        [model_results.values(model_name, f"{metric}@{cutoff}").mean() for cutoff in CUTOFFS]
    )


def _build_panel(results: Comparison, metric: str) -> ChartPanel:
    lines = {
        name: (CUTOFFS, _compute_curve(results, name, metric).tolist())
        for name in results.distinct("model")
    }
    return ChartPanel(metric.capitalize(), "list length", metric, lines)


def _evaluate_claims(results: Comparison, paired_tests: list[Row], anova: list[Row]) -> list[Row]:
    """Return a row of the findings table for each of the paper's claims."""
    findings = [
        _evaluate_pairwise_claim(results, test)
        for test in paired_tests
        if test["model"] == "CFUI" and test["against"] in (*BASELINES, "TSA")
    ]
    is_significant = [row["p"] < 0.001 for row in anova]
    findings.append(
        evaluate_claim("The ANOVA on precision gives p < 0.001", is_significant, "cut-offs")
    )
    return findings


def _evaluate_pairwise_claim(results: Comparison, paired_test: Row) -> Row:
    """Evaluate the claim that CFUI outperforms the other model of `paired_test`."""
    baseline = paired_test["against"]
    difference = paired_test["difference"]
    p_value = paired_test["holm_p"]
    statement = f"CFUI beats {baseline}"
    if baseline == "TSA":
        statement = f"Unlabeled items help: {statement}"
    is_better = [
        _compute_curve(results, "CFUI", metric) > _compute_curve(results, baseline, metric)
        for metric in METRICS
    ]
    return evaluate_claim(
        statement,
        np.concatenate(is_better),
        f"points; at 10, precision {difference:+.4f}, p = {p_value:.2g}",
        get_test_verdict(difference, p_value),
    )
