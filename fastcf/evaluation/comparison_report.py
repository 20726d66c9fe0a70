"""Writes a `Comparison` as an HTML page, and its rows as CSV files."""

from pathlib import Path

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.evaluation.evaluation_result import GROUP_NAMES, PRIMARY_METRICS, format_metric_value
from fastcf.evaluation.metrics import MINIMIZED_METRICS
from fastcf.evaluation.report import HtmlReport, format_mean_std
from fastcf.evaluation.results import Comparison
from fastcf.utils.frames import Row

REPORT_FILE_NAMES = ("results.csv", "details.csv")  # written in addition to the page


def write_comparison_report(
    report: HtmlReport, results: Comparison, data: Dataset, split_description: str
) -> Path:
    """Write `results`, which have one training fraction, to `report`. Return the page's path."""
    metrics = results.distinct("metric")
    primary_metric = next(
        (name for name in metrics if name.startswith(PRIMARY_METRICS)), metrics[0]
    )
    models = sorted(
        results.distinct("model"),
        key=lambda model: results.values(model, primary_metric).mean(),
        reverse=not primary_metric.startswith(MINIMIZED_METRICS),
    )
    repeat_count = len(results.distinct("repeat"))

    _add_data_section(report, data)

    text = split_description
    if repeat_count > 1:
        text += f" Means ± standard deviations over {repeat_count} splits."
    report.add_section("Results", f"{text} The best by {primary_metric} comes first.")
    report.add_table([_build_metric_row(results, metric, models) for metric in metrics])

    split_note = ", of the first split" if repeat_count > 1 else ""
    report.add_section(
        f"Warm and cold: {primary_metric}",
        "A user or an item is cold if no training pair of theirs is rated or positive. In brackets "
        f"is the 95% confidence interval over users{split_note}.",
    )
    first_split = results.where(metric=primary_metric, repeat=0)
    report.add_table(
        [_build_group_row(first_split, name, models) for name in ("all", *GROUP_NAMES)]
    )

    if repeat_count > 1 and len(models) > 1:
        report.add_section(
            "Paired t-tests", "On the shared splits. holm_p is corrected for the number of tests."
        )
        report.add_table(results.paired_tests(primary_metric))
    report.write_csv("results", results.rows)
    report.write_csv("details", results.details)
    return report.write_page()


def _add_data_section(report: HtmlReport, data: Dataset) -> None:
    summary = data.summary()
    columns_by_role = summary.pop("columns")
    ignored_columns = ", ".join(summary.pop("ignored")) or "nothing"
    roles = ", ".join(f"{role} is {column!r}" for role, column in columns_by_role.items())
    report.add_section("The data", f"{roles}. Ignored: {ignored_columns}." if roles else "")
    report.add_table([{name.replace("_", " "): value for name, value in summary.items() if value}])


def _build_metric_row(results: Comparison, metric: str, models: list[str]) -> Row:
    """Return a table row with each model's mean and standard deviation of `metric`."""
    table_row = {"": metric}
    for model in models:
        values = np.array([row["value"] for row in results.where(model=model, metric=metric).rows])
        if not len(values):
            table_row[model] = ""
        elif metric == "pairs_left_out":
            table_row[model] = format_metric_value(round(values.mean()))
        else:
            table_row[model] = format_mean_std(values)
    return table_row


def _build_group_row(results: Comparison, group_name: str, models: list[str]) -> Row:
    """Return a table row with a group's counts and values. `results` has one metric and one split."""
    details = results.where(group=group_name).details
    table_row: Row = {"": group_name}
    for name in ("users", "items", "pairs"):
        table_row[name] = details[0][name] if details else 0
    cells_by_model = {row["model"]: _format_value_and_interval(row) for row in details}
    return table_row | {model: cells_by_model.get(model, "") for model in models}


def _format_value_and_interval(row: Row) -> str:
    value = format_metric_value(row["value"])
    if row["low"] is None:
        return value
    return f"{value} ({format_metric_value(row['low'])} to {format_metric_value(row['high'])})"
