"""The results of a suite, and the JSON file that stores them."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class Goal:
    """The range in which a measurement should lie. A missed goal is reported, and fails nothing."""

    at_least: float | None = None
    at_most: float | None = None

    def is_met_by(self, value: float) -> bool:
        meets_lower_bound = self.at_least is None or value >= self.at_least
        meets_upper_bound = self.at_most is None or value <= self.at_most
        return meets_lower_bound and meets_upper_bound

    def __str__(self) -> str:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        return " and ".join(
            f"{label} {bound:.4g}" for label, bound in bounds.items() if bound is not None
        )


@dataclass
class BenchmarkResult:
    """The result of one benchmark.

    Attributes:
        outcome: "passed", "skipped", or "failed" if the benchmark raised an exception.
        reason: the first line of the skip message or of the exception.
        duration_seconds: the wall time of the benchmark, with its fixtures.
        measurements: numbers, and text such as the selected hyperparameters, by name.
        goals: the goals of the measurements that have one.
        regressions: a message for each measurement that is worse than the published one.
        plots: by plot name, the fields of the panels that this benchmark contributes.
    """

    outcome: str = "passed"
    reason: str = ""
    commit: str = ""
    duration_seconds: float = 0.0
    measurements: dict[str, float | str] = field(default_factory=dict)
    goals: dict[str, Goal] = field(default_factory=dict)
    regressions: list[str] = field(default_factory=list)
    plots: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        """Return a measurement, or NaN if the benchmark ended before it.

        Raises:
            KeyError: if the benchmark passed and has no measurement `name`.
        """
        if self.outcome == "passed":
            return self.measurements[name]
        return self.get_optional(name)

    def get_optional(self, name: str) -> Any:
        """Return a measurement or NaN. Use it for a baseline library that may be absent."""
        return self.measurements.get(name, math.nan)

    def find_missed_goals(self) -> dict[str, Goal]:
        return {name: goal for name, goal in self.goals.items() if not goal.is_met_by(self[name])}


@dataclass
class SuiteResults:
    """The results of one suite on one machine.

    Attributes:
        is_short: whether they are from a `--short` run, whose values are meaningless.
        benchmarks: by pytest node id, relative to benchmarks/suites.
    """

    is_short: bool
    machine: dict[str, Any]
    versions: dict[str, str]
    benchmarks: dict[str, BenchmarkResult] = field(default_factory=dict)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        results = cls(**json.loads(path.read_text("utf-8")))
        for name, fields in results.benchmarks.items():
            goals = {key: Goal(**bounds) for key, bounds in fields.pop("goals").items()}
            results.benchmarks[name] = BenchmarkResult(goals=goals, **fields)
        return results

    def write_file(self, path: Path) -> None:
        """Write the results atomically, so that an interrupted run keeps the previous file."""
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_suffix(".tmp")
        text = json.dumps(asdict(self), indent=1, default=float)
        temporary_path.write_text(text + "\n", "utf-8")
        temporary_path.replace(path)

    def get_benchmark(self, name: str) -> BenchmarkResult:
        """Return the result of the benchmark whose node id ends with "::" and `name`.

        `name` may start with a file name, as in "test_tagrec.py::test_fit_against_libmf".

        Raises:
            KeyError: if several benchmarks match, or if none does and the run is not short.
        """
        matches = [
            result
            for node_id, result in self.benchmarks.items()
            if node_id.endswith((f"::{name}", f"/{name}"))
        ]
        if not matches and self.is_short:
            return BenchmarkResult(outcome="skipped")
        if len(matches) != 1:
            raise KeyError(f"expected 1 benchmark named {name}, got {len(matches)}")
        return matches[0]

    def get_parametrized(self, function_name: str) -> dict[str, BenchmarkResult]:
        """Return the results of a parametrized benchmark by parameter id, in run order."""
        results = {}
        for node_id, result in self.benchmarks.items():
            _, separator, parameter_id = node_id.partition(f"::{function_name}[")
            if separator:
                results[parameter_id.removesuffix("]")] = result
        return results


def get_results_path(directory: Path, suite: str) -> Path:
    return directory / f"{suite}.json"


def read_results(directory: Path, suites: Iterable[str]) -> dict[str, SuiteResults]:
    """Return, by suite name, the results of those `suites` that have a file in `directory`."""
    paths = {suite: get_results_path(directory, suite) for suite in suites}
    return {suite: SuiteResults.from_file(path) for suite, path in paths.items() if path.exists()}
