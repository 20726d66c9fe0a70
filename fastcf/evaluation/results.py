"""`Comparison`, the result of `compare`, and its significance tests."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastcf.kernels.runtime.layout import Floats
from fastcf.utils.errors import InputError
from fastcf.utils.frames import Row, RowTable
from fastcf.utils.terminal import escape_controls
from fastcf.utils.text_table import format_table

SERIES_COLUMNS = ("model", "train", "tags", "metric")  # identify the repeats of one measurement
CONSTANT_DIFFERENCE_TOLERANCE = 1e-12  # below this range of differences, a t-test is undefined


@dataclass(frozen=True, repr=False)
class Comparison(RowTable):
    """The result of `compare`. `+` concatenates two of them.

    Attributes:
        rows: a dict for each measurement, with its model, train, tags, repeat, metric and value.
            `train` is None for a split by `last` or at a time.
        details: the same for each group of `Evaluation.rows`, with its interval and its counts.

    Example:
        >>> models = [fastcf.Biases(), fastcf.UserMean()]
        >>> results = fastcf.compare(models, fastcf.synthetic(), repeats=3)
        >>> results.to_polars().shape
        (18, 6)
    """

    details: list[Row] = field(default_factory=list)

    def __add__(self, other: "Comparison") -> "Comparison":
        return Comparison(self.rows + other.rows, self.details + other.details)

    def distinct(self, column: str) -> list[Any]:
        """List the distinct values of a column.

        Args:
            column: its name.

        Returns:
            The values, in the order of their first occurrence.

        Example:
            >>> models = [fastcf.Biases(), fastcf.UserMean()]
            >>> results = fastcf.compare(models, fastcf.synthetic(), repeats=3)
            >>> results.distinct("metric")
            ['rmse', 'mae', 'fit_seconds']
        """
        return list(dict.fromkeys(row[column] for row in self.rows))

    def where(self, **filters: Any) -> "Comparison":
        """Filter the rows and the details.

        Args:
            filters: the value that each named column must have.

        Returns:
            A comparison of the rows that match.

        Example:
            >>> models = [fastcf.Biases(), fastcf.UserMean()]
            >>> results = fastcf.compare(models, fastcf.synthetic(), repeats=3)
            >>> len(results.where(metric="mae").rows)
            6
        """
        return Comparison(_filter_rows(self.rows, filters), _filter_rows(self.details, filters))

    def values(self, model: str, metric: str, **filters: Any) -> Floats:
        """Select the repeats of one measurement.

        Args:
            model, metric: their names.
            filters: `train` and `tags`, if the comparison has several values of them.

        Returns:
            (repeats,) the metric values.

        Example:
            >>> models = [fastcf.Biases(), fastcf.UserMean()]
            >>> results = fastcf.compare(models, fastcf.synthetic(), repeats=3)
            >>> results.values("Biases", "rmse", train=0.8).shape
            (3,)
        """
        filters = {"model": model, "metric": metric, **filters}
        rows = _filter_rows(self.rows, filters)
        if not rows or len({row["repeat"] for row in rows}) < len(rows):
            raise InputError(
                f"{filters} must select one row per repeat, got {len(rows)} rows; "
                "check the names, and specify train and tags"
            )
        return np.array([row["value"] for row in rows])

    def summary(self) -> list[Row]:
        """Aggregate the repeats.

        Returns:
            A dict for each model, train, tags and metric, with its mean, std and repeats.

        Example:
            >>> models = [fastcf.Biases(), fastcf.UserMean()]
            >>> results = fastcf.compare(models, fastcf.synthetic(), repeats=3)
            >>> results.summary()[0]["repeats"]
            3
        """
        values_by_series: dict[tuple[Any, ...], list[float]] = {}
        for row in self.rows:
            series = tuple(row[name] for name in SERIES_COLUMNS)
            values_by_series.setdefault(series, []).append(row["value"])
        summary_rows = []
        for series, values in values_by_series.items():
            row = dict(zip(SERIES_COLUMNS, series, strict=True))
            row["mean"] = float(np.mean(values))
            row["std"] = float(np.std(values, ddof=1)) if len(values) > 1 else None
            row["repeats"] = len(values)
            summary_rows.append(row)
        return summary_rows

    def anova(self, metric: str, models: list[str] | None = None, **filters: Any) -> Row:
        """Test whether the models differ, by a one-way ANOVA with the repeats as samples.

        Args:
            metric: its name.
            models: their names; by default, all.
            filters: as for `values`.

        Returns:
            The metric, F and p.

        Example:
            >>> models = [fastcf.Biases(), fastcf.UserMean()]
            >>> results = fastcf.compare(models, fastcf.synthetic(), repeats=3)
            >>> results.anova("rmse")["p"] < 0.01
            True
        """
        from scipy import stats

        models = models or self.distinct("model")
        result = stats.f_oneway(*(self._get_samples(model, metric, filters) for model in models))
        return {"metric": metric, "F": float(result.statistic), "p": float(result.pvalue)}

    def paired_tests(self, metric: str, **filters: Any) -> list[Row]:
        """Test each pair of models, by a two-sided paired t-test on their shared splits.

        Args:
            metric: its name.
            filters: as for `values`.

        Returns:
            A dict for each pair: model, against, metric, difference, p, and holm_p, which has Holm's
            correction for the number of tests.

        Example:
            >>> models = [fastcf.Biases(), fastcf.UserMean()]
            >>> results = fastcf.compare(models, fastcf.synthetic(), repeats=3)
            >>> results.paired_tests("rmse")[0]["difference"] < 0
            True
        """
        tests = []
        for model, other_model in itertools.combinations(self.distinct("model"), 2):
            samples = self._get_samples(model, metric, filters)
            differences = samples - self._get_samples(other_model, metric, filters)
            tests.append(
                {
                    "model": model,
                    "against": other_model,
                    "metric": metric,
                    "difference": float(differences.mean()),
                    "p": _compute_p_value(differences),
                }
            )
        corrected_p = 0.0
        for rank, test in enumerate(sorted(tests, key=lambda test: test["p"])):
            corrected_p = min(1.0, max(corrected_p, (len(tests) - rank) * test["p"]))
            test["holm_p"] = corrected_p
        return tests

    def _get_samples(self, model: str, metric: str, filters: dict[str, Any]) -> Floats:
        values = self.values(model, metric, **filters)
        if len(values) < 2:
            raise InputError(f"repeats must be >= 2 for a significance test, got {len(values)}")
        return values

    def _describe_cold_groups(self) -> list[str]:
        """Return a line for cold users and one for cold items, from the first split that has any."""
        lines = []
        for entity in ("users", "items"):
            cold_rows = _filter_rows(self.details, {"group": f"cold {entity}"})
            if not cold_rows:
                continue
            cold_row = cold_rows[0]
            filters = {name: cold_row[name] for name in (*SERIES_COLUMNS, "repeat")}
            total = _filter_rows(self.details, filters | {"group": "all"})[0][entity]
            lines.append(
                f"{cold_row[entity]:,} of a split's {total:,} test {entity} are cold; see details"
            )
        return lines

    def __repr__(self) -> str:
        summary = sorted(self.summary(), key=lambda row: (-(row["train"] or 0), row["metric"]))
        table_rows = [
            [
                escape_controls(str(row["model"])),
                f"{row['train']:.0%}" if row["train"] else "",
                escape_controls(row["metric"]),
                f"{row['mean']:.4f}",
                "" if row["std"] is None else f"± {row['std']:.4f}",
            ]
            for row in summary
        ]
        table = format_table(table_rows, "<><><", separator=" ", widths=(20, 5, 18, 9, 0))
        title = "Comparison: mean ± standard deviation"
        return "\n".join([title, *table.splitlines(), *self._describe_cold_groups()])


def _filter_rows(rows: list[Row], filters: dict[str, Any]) -> list[Row]:
    return [row for row in rows if filters.items() <= row.items()]


def _compute_p_value(differences: Floats) -> float:
    """Return the two-sided p-value for a mean of 0, from `differences` of shape (repeats,)."""
    from scipy import stats

    if np.ptp(differences) > CONSTANT_DIFFERENCE_TOLERANCE:
        return float(stats.ttest_1samp(differences, 0).pvalue)
    return 0.0 if differences.any() else 1.0
