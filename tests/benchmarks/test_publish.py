"""Publishing, directly and after a run. Pytest is mocked, and the output goes to `tmp_path`."""

import pytest
from click.testing import CliRunner

from benchmarks import publish, run
from benchmarks.paths import PUBLISHED_DIRECTORY
from benchmarks.reporting.results import SuiteResults, get_results_path

BENCHMARK_NAME = "test_papers.py::test_cfui_on_lastfm"


@pytest.fixture
def results():
    """A run of the "papers" suite, in which one benchmark misses its goal."""
    results = SuiteResults.from_file(get_results_path(PUBLISHED_DIRECTORY, "papers"))
    results.benchmarks[BENCHMARK_NAME].measurements["minutes"] = 987.0
    return results


@pytest.fixture
def run_suite(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "REPOSITORY_ROOT", tmp_path / "repository")
    monkeypatch.setattr(run, "RUN_DIRECTORY", tmp_path / "runs")
    monkeypatch.setattr(run, "SHORT_RUN_DIRECTORY", tmp_path / "short")

    def invoke_command(results, pytest_status=0):
        def write_results(suites, options):
            directory = tmp_path / ("short" if "--short" in options else "runs")
            results.write_file(get_results_path(directory, "papers"))
            return pytest_status

        monkeypatch.setattr(run, "run_pytest", write_results)
        arguments = ["papers", "--short"] if results.is_short else ["papers"]
        return CliRunner().invoke(run.main, arguments, catch_exceptions=False)

    return invoke_command


def test_run_publishes_results_and_pages_despite_missed_goal(run_suite, results, tmp_path):
    assert run_suite(results).exit_code == 0
    root = tmp_path / "repository"
    assert SuiteResults.from_file(root / "benchmarks/results/papers.json") == results
    page = (root / "docs/benchmarks.md").read_text("utf-8")
    assert "| 987 minutes |" in page
    assert "| `cfui_on_lastfm` | minutes | 987.0 | at most 5 |" in page


def test_run_fails_and_publishes_nothing_after_regression(run_suite, results, tmp_path):
    results.benchmarks[BENCHMARK_NAME].regressions.append("peak GiB is 9")
    command = run_suite(results, pytest_status=1)
    assert command.exit_code == 1
    assert f"{BENCHMARK_NAME}: peak GiB is 9" in command.output
    assert not (tmp_path / "repository").exists()


def test_run_publishes_nothing_if_incomplete(run_suite, results, tmp_path):
    del results.benchmarks[BENCHMARK_NAME]
    command = run_suite(results)
    assert command.exit_code == 0
    assert f"{BENCHMARK_NAME}: not run" in command.output
    assert not (tmp_path / "repository").exists()


def test_short_run_publishes_only_to_scratch_directory(run_suite, results, tmp_path):
    results.is_short = True
    assert run_suite(results).exit_code == 0
    assert "| 987 minutes |" in (tmp_path / "short/docs/benchmarks.md").read_text("utf-8")
    assert not (tmp_path / "repository").exists()


def test_find_blockers_lists_missing_measurement(results):
    assert publish.find_blockers("papers", results) == []
    results.benchmarks[BENCHMARK_NAME].measurements.clear()
    assert publish.find_blockers("papers", results) == [f"{BENCHMARK_NAME}: lacks ['minutes']"]


def test_publish_results_rejects_short_run_in_repository(results, tmp_path, monkeypatch):
    monkeypatch.setattr(publish, "REPOSITORY_ROOT", tmp_path.resolve())
    results.is_short = True
    with pytest.raises(ValueError, match="output_root must be a scratch directory"):
        publish.publish_results({"papers": results}, tmp_path)
    assert not list(tmp_path.iterdir())
