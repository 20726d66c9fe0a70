"""`Evaluation`, the result of `evaluate`."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastcf.evaluation.metrics import Estimate, get_metric_upper_bound
from fastcf.utils.frames import Row, RowTable, Tabular
from fastcf.utils.text_table import format_table

GROUP_NAMES = ("warm users", "cold users", "warm items", "cold items")
PRIMARY_METRICS = ("ndcg", "rmse")  # shown by the tables that omit the other metrics


class Evaluation(dict[str, float], Tabular):
    """A dict of metric values by name, with their confidence intervals and warm and cold groups.

    A user or an item is cold if it has no training pair that is rated or positive.

    Args:
        estimates, counts: what `evaluate` measured.

    Attributes:
        intervals: each metric's 95% confidence interval over users, where it has one.
        counts: the number of test "users", "items" and "pairs" that the metrics cover.
        groups: an `Evaluation` for each of "warm users", "cold users", "warm items" and
            "cold items". That of an empty group has counts of 0, and no metrics.

    Example:
        >>> model = fastcf.Popular().fit(fastcf.Dataset(interactions=([1, 2, 2], [7, 7, 9])))
        >>> evaluation = fastcf.evaluate(model, fastcf.Dataset(interactions=([1, 3], [9, 9])), "mrr")
        >>> cold_users = evaluation.groups["cold users"]
        >>> evaluation["mrr@10"], cold_users["mrr@10"], cold_users.counts
        (0.75, 0.5, {'users': 1, 'items': 1, 'pairs': 1})
    """

    def __init__(self, estimates: Mapping[str, Estimate], counts: Mapping[str, int]) -> None:
        super().__init__({key: estimate.value for key, estimate in estimates.items()})
        self.intervals: dict[str, tuple[float, float]] = {}
        for key, estimate in estimates.items():
            if interval := estimate.interval:
                low, high = interval
                self.intervals[key] = low, min(high, get_metric_upper_bound(key))
        self.counts = dict(counts)
        self.groups: dict[str, Evaluation] = {}

    @property
    def rows(self) -> list[Row]:
        """A dict for each group and metric: group, metric, value, low, high, users, items and pairs."""
        rows = []
        for group_name, group in {"all": self, **self.groups}.items():
            for key, value in group.items():
                low, high = group.intervals.get(key, (None, None))
                row = {"group": group_name, "metric": key, "value": value, "low": low, "high": high}
                rows.append(row | group.counts)
        return rows

    def to_dict(self) -> dict[str, list[Any]]:
        return RowTable(self.rows).to_dict()

    def __repr__(self) -> str:
        groups = get_displayed_groups(self)
        rows = [["", "all", "95% interval", *groups]]
        for key, value in self.items():
            interval = " to ".join(map(format_metric_value, self.intervals.get(key, ())))
            group_cells = [format_metric_value(group.get(key)) for group in groups.values()]
            rows.append([key, format_metric_value(value), interval, *group_cells])
        for name, count in self.counts.items():
            group_cells = [format_metric_value(group.counts.get(name)) for group in groups.values()]
            rows.append([name, format_metric_value(count), "", *group_cells])
        return format_metric_table(rows)


def merge_evaluations(
    main: Evaluation, other: Evaluation, other_count_name: str, keys: Sequence[str]
) -> Evaluation:
    """Combine the metrics of two evaluations, and of their groups.

    Args:
        main: provides the counts.
        other: its pair count is added to the counts, under `other_count_name`.
        keys: the metric keys, in the order of the result.
    """
    merged = Evaluation({}, main.counts | {other_count_name: other.counts["pairs"]})
    values = other | main
    merged.update({key: values[key] for key in keys if key in values})
    merged.intervals = main.intervals | other.intervals
    merged.groups = {
        name: merge_evaluations(group, other.groups[name], other_count_name, keys)
        for name, group in main.groups.items()
    }
    return merged


def get_displayed_groups(evaluation: Evaluation) -> dict[str, Evaluation]:
    """Return the groups, except a warm and cold pair whose cold group is empty."""
    return {
        name: group
        for name, group in evaluation.groups.items()
        if evaluation.groups[name.replace("warm", "cold")].counts["pairs"]
    }


def format_metric_value(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,}" if type(value) is int else f"{value:.4f}"


def format_metric_table(rows: Sequence[Sequence[str]]) -> str:
    """Format rows of a left-aligned label followed by right-aligned values."""
    value_column_count = len(rows[0]) - 1
    return format_table(rows, "<" + ">" * value_column_count, separator="   ")
