"""The pytest plugin that records measurements, reports missed goals and fails regressions."""

import time
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pytest

from benchmarks.reporting import environment
from benchmarks.reporting.results import BenchmarkResult, Goal, SuiteResults, get_results_path
from benchmarks.reporting.tolerances import Tolerance
from fastcf.evaluation.report import ChartPanel

MAX_REASON_LENGTH = 200


@dataclass
class SuiteRun:
    """The results of a suite that is being run.

    Attributes:
        path: the file to which `results` is written after each benchmark.
        published: the results against which regressions are detected, by benchmark name.
    """

    path: Path
    results: SuiteResults
    published: Mapping[str, BenchmarkResult]

    @classmethod
    def from_directories(
        cls, suite: str, output_directory: Path, published_directory: Path, is_short: bool
    ) -> Self:
        """Start a run, or resume the previous full run if the machine and versions are the same."""
        path = get_results_path(output_directory, suite)
        results = SuiteResults(is_short, environment.get_machine(), environment.get_versions())
        if is_short:
            return cls(path, results, published={})
        if path.exists():
            previous = SuiteResults.from_file(path)
            if (previous.machine, previous.versions) == (results.machine, results.versions):
                results.benchmarks = previous.benchmarks
        published_path = get_results_path(published_directory, suite)
        if not published_path.exists():
            return cls(path, results, published={})
        return cls(path, results, SuiteResults.from_file(published_path).benchmarks)


class Recorder:
    """Provides the `record` and `record_plot` fixtures, and saves what they receive.

    Args:
        suites_directory: the directory to which benchmark names are relative.
        runs: by tuple of prefixes, the run that receives the benchmarks whose names start so.
    """

    def __init__(self, suites_directory: Path, runs: Mapping[tuple[str, ...], SuiteRun]) -> None:
        self._suites_directory = suites_directory
        self._runs = runs
        self._commit = environment.get_commit()
        self._session_results: dict[str, BenchmarkResult] = {}
        self._result = BenchmarkResult()
        self._published_result = BenchmarkResult()

    def record_measurement(
        self,
        name: str,
        value: float | str,
        tolerance: Tolerance | None = None,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        """Record a measurement of the current benchmark.

        Args:
            value: a number, or text such as the selected hyperparameters.
            tolerance: if given, the benchmark fails when `value` is worse than the published
                value by more than this.
            at_least: the lower bound of the measurement's goal.
            at_most: the upper bound of the measurement's goal.
        """
        if not isinstance(value, str):
            value = float(f"{value:.6g}")
        self._result.measurements[name] = value
        if at_least is not None or at_most is not None:
            self._result.goals[name] = Goal(at_least, at_most)
        published_value = self._published_result.measurements.get(name)
        if tolerance is None or published_value is None:
            return
        if tolerance.is_regression(value, published_value):
            self._result.regressions.append(
                f"{name} is {value:.4g}; the published value is {published_value:.4g}, "
                f"and the limit is {tolerance.compute_limit(published_value):.4g}"
            )

    def record_panels(self, plot_name: str, panels: Sequence[ChartPanel]) -> None:
        """Record panels of a plot. Benchmarks that use the same `plot_name` share one image."""
        self._result.plots[plot_name] = [panel._asdict() for panel in panels]

    @pytest.fixture(name="record")
    def provide_record(self):
        return self.record_measurement

    @pytest.fixture(name="record_plot")
    def provide_record_plot(self):
        return self.record_panels

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._result = BenchmarkResult(commit=self._commit)
        if not item.path.is_relative_to(self._suites_directory):
            return (yield)
        name = f"{item.path.relative_to(self._suites_directory).as_posix()}::{item.name}"
        run = next(run for prefixes, run in self._runs.items() if name.startswith(prefixes))
        self._published_result = run.published.get(name, BenchmarkResult())
        start_time = time.perf_counter()
        hook_result = yield
        self._result.duration_seconds = round(time.perf_counter() - start_time, 1)
        run.results.benchmarks[name] = self._result
        run.results.write_file(run.path)
        if not run.results.is_short:
            self._session_results[name] = self._result
        return hook_result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.excinfo:
            message = call.excinfo.value.msg if report.skipped else call.excinfo.exconly()
            self._result.outcome = report.outcome
            self._result.reason = message.partition("\n")[0][:MAX_REASON_LENGTH]
        elif call.when == "call" and self._result.regressions:
            report.outcome = "failed"
            report.longrepr = "\n".join(f"regression: {text}" for text in self._result.regressions)
        return report

    def pytest_terminal_summary(self, terminalreporter) -> None:
        measurement_lines = []
        missed_goal_lines = []
        for node_id, result in self._session_results.items():
            for name, value in result.measurements.items():
                text = value if isinstance(value, str) else f"{value:.4g}"
                measurement_lines.append(f"{node_id.partition('::')[2]:58} {name:48} {text}")
            for name, goal in result.find_missed_goals().items():
                missed_goal_lines.append(f"{node_id}: {name} is {result[name]:.4g}; goal: {goal}")
        sections = {"measurements": measurement_lines, "missed goals": missed_goal_lines}
        for title, lines in sections.items():
            if lines:
                terminalreporter.section(title)
                terminalreporter.write_line("\n".join(lines))
