"""The output of commands. Results go to standard output, and progress to standard error."""

import json
import sys
from collections.abc import Mapping
from typing import Any

import click

from fastcf.evaluation.evaluation_result import (
    PRIMARY_METRICS,
    Evaluation,
    format_metric_table,
    format_metric_value,
    get_displayed_groups,
)
from fastcf.evaluation.metrics import RATING_METRICS
from fastcf.io import export
from fastcf.utils.terminal import escape_controls

FIELD_NAME_WIDTH = 15
MARGIN_WIDTH = len(" ± 0.0000")


def is_stdout_interactive() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def write_result(table: Any, output_path: str | None, as_json: bool) -> None:
    """Write `table`, as `write_table` accepts it, to `output_path` or else to standard output."""
    if output_path:
        export.write_table(table, output_path)
    else:
        with click.open_file("-", "wb") as stdout:
            export.write_stream(table, stdout, export.TableFormat("json" if as_json else "csv"))


def print_report(
    fields: Mapping[str, Any], as_json: bool, evaluations: Mapping[str, Evaluation] | None = None
) -> None:
    """Print `fields`, one per line, and then tables of any `evaluations`, which are by model name."""
    if as_json:
        document = dict(fields)
        if evaluations:
            document["results"] = evaluations
            document["details"] = []
            for model_name, evaluation in evaluations.items():
                document["details"] += [{"model": model_name} | row for row in evaluation.rows]
        click.echo(json.dumps(document, indent=2))
        return
    for name, value in fields.items():
        _print_field(name, value)
    if evaluations:
        click.echo(f"\n{_format_model_table(evaluations)}")
        if any(map(get_displayed_groups, evaluations.values())):
            click.echo(f"\n{_format_group_table(evaluations)}")


def _print_field(name: str, value: Any) -> None:
    """Print one line. If `value` is a mapping, each collection in it gets a line of its own."""
    nested_fields = {}
    if isinstance(value, Mapping):
        entries = []
        for key, entry in value.items():
            if isinstance(entry, Mapping | list):
                nested_fields[key] = entry
            elif entry is not None:
                entries.append(f"{key} {_format_value(entry)}")
        value = ", ".join(entries)
    if value not in ("", []):
        click.echo(escape_controls(f"{name + ':':{FIELD_NAME_WIDTH}} {_format_value(value)}"))
    for key, entry in nested_fields.items():
        _print_field(key, entry)


def _format_value(value: object) -> str:
    if isinstance(value, tuple):  # a range
        return " to ".join(map(_format_value, value))
    if isinstance(value, list):
        return ", ".join(map(_format_value, value))
    if isinstance(value, float):
        return f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)


def _format_model_table(evaluations: Mapping[str, Evaluation]) -> str:
    """Return a table with a row for each metric and a column for each model."""
    metrics = dict.fromkeys(metric for evaluation in evaluations.values() for metric in evaluation)
    rows = [["± 95% over users", *evaluations]]
    for metric in metrics:
        cells = [_format_with_margin(evaluation, metric) for evaluation in evaluations.values()]
        rows.append([_format_metric_name(metric), *cells])
    return format_metric_table(rows)


def _format_with_margin(evaluation: Evaluation, metric: str) -> str:
    """Return the value of `metric`, and the larger distance to an end of its confidence interval."""
    text = format_metric_value(evaluation.get(metric))
    if metric not in evaluation.intervals:
        return text + " " * MARGIN_WIDTH
    low, high = evaluation.intervals[metric]
    margin = max(high - evaluation[metric], evaluation[metric] - low)
    return f"{text} ± {margin:.4f}"


def _format_group_table(evaluations: Mapping[str, Evaluation]) -> str:
    """Return a table of the counts and the primary metrics, with a column for each warm or cold group."""
    first = next(iter(evaluations.values()))
    metrics = [metric for metric in first if metric.startswith(PRIMARY_METRICS)] or list(first)[:1]
    group_names = list(get_displayed_groups(first))

    def get_columns(evaluation: Evaluation) -> list[Evaluation]:
        return [evaluation, *(evaluation.groups[name] for name in group_names)]

    rows = [["", "all", *group_names]]
    for count_name in first.counts:
        counts = [group.counts.get(count_name) for group in get_columns(first)]
        rows.append([count_name, *map(format_metric_value, counts)])
    for metric in metrics:
        for model_name, evaluation in evaluations.items():
            if metric in evaluation:
                values = [group.get(metric) for group in get_columns(evaluation)]
                label = f"{_format_metric_name(metric)}, {model_name}"
                rows.append([label, *map(format_metric_value, values)])
    return format_metric_table(rows)


def _format_metric_name(metric: str) -> str:
    return metric.upper() if metric in RATING_METRICS else metric
