"""The recorder plugin, in a nested pytest session with one benchmark."""

import pytest

from benchmarks.reporting.recorder import Recorder, SuiteRun
from benchmarks.reporting.results import BenchmarkResult, Goal, SuiteResults

BENCHMARK_NAME = "test_example.py::test_example"
PUBLISHED = {BENCHMARK_NAME: BenchmarkResult(measurements={"speedup": 4.0, "seconds": 1.0})}


def start_run(tmp_path, is_short=False):
    published = SuiteResults(False, machine={}, versions={}, benchmarks=PUBLISHED)
    published.write_file(tmp_path / "published/example.json")
    return SuiteRun.from_directories("example", tmp_path / "runs", tmp_path / "published", is_short)


@pytest.fixture
def run_benchmark(pytester, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run_statement(statement, is_short=False):
        """Run `statement` as a benchmark, and return pytest's result and the saved result."""
        pytester.makepyfile(
            test_example=f"""
            import pytest
            from benchmarks.reporting.tolerances import SPEEDUP

            def test_example(record):
                {statement}
            """
        )
        run = start_run(tmp_path, is_short)
        recorder = Recorder(pytester.path, {("test_example.py",): run})
        session = pytester.runpytest_inprocess("--assert=plain", plugins=[recorder])
        return session, SuiteResults.from_file(run.path).benchmarks[BENCHMARK_NAME]

    return run_statement


def test_recorder_reports_missed_goal_without_failing(run_benchmark):
    session, result = run_benchmark("record('speedup', 3, SPEEDUP, at_least=10)")
    assert session.ret == pytest.ExitCode.OK
    session.stdout.fnmatch_lines(["*missed goals*", "*speedup is 3; goal: at least 10"])
    assert result.find_missed_goals() == {"speedup": Goal(at_least=10)}
    assert result.regressions == []


def test_recorder_fails_regression_even_if_goal_is_met(run_benchmark):
    session, result = run_benchmark("record('speedup', 1.5, SPEEDUP, at_least=1)")
    message = "speedup is 1.5; the published value is 4, and the limit is 2"
    assert session.ret == pytest.ExitCode.TESTS_FAILED
    session.stdout.fnmatch_lines([f"regression: {message}"])
    assert result.regressions == [message]
    assert result.find_missed_goals() == {}


@pytest.mark.parametrize(
    ("statement", "is_short"),
    [
        pytest.param("record('seconds', 100)", False, id="no tolerance"),
        pytest.param("record('new speedup', 0.1, SPEEDUP)", False, id="not published"),
        pytest.param("record('speedup', 0.1, SPEEDUP)", True, id="short run"),
    ],
)
def test_recorder_passes_incomparable_measurement(run_benchmark, statement, is_short):
    session, result = run_benchmark(statement, is_short)
    session.assert_outcomes(passed=1)
    assert len(result.measurements) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "outcome", "reason"),
    [
        ("pytest.skip('no library')", "skipped", "no library"),
        ("raise ValueError('bad shape')", "failed", "ValueError: bad shape"),
    ],
)
def test_recorder_saves_outcome_and_reason(run_benchmark, statement, outcome, reason):
    _, result = run_benchmark(statement)
    assert (result.outcome, result.reason) == (outcome, reason)


def test_suite_run_resumes_only_on_the_same_machine(tmp_path):
    run = start_run(tmp_path)
    run.results.benchmarks["test_example.py::test_earlier"] = BenchmarkResult()
    run.results.write_file(run.path)
    assert list(start_run(tmp_path).results.benchmarks) == ["test_example.py::test_earlier"]

    run.results.machine["cpu"] = "another CPU"
    run.results.write_file(run.path)
    assert start_run(tmp_path).results.benchmarks == {}
