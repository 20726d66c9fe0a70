"""The command-line options of the benchmarks, and the registration of the recorder plugin."""

from benchmarks.paths import (
    PUBLISHED_DIRECTORY,
    RUN_DIRECTORY,
    SHORT_RUN_DIRECTORY,
    SUITES_DIRECTORY,
)
from benchmarks.reporting.recorder import Recorder, SuiteRun
from benchmarks.suites import DISJOINT_SUITES, SUITES


def pytest_addoption(parser):
    parser.addoption(
        "--short", action="store_true", help="use tiny data, and only check that the code runs"
    )
    parser.addoption(
        "--suite",
        action="append",
        default=[],
        choices=SUITES,
        help="the suite that receives the results of a benchmark that is in several",
    )


def pytest_configure(config):
    is_short = config.getoption("--short")
    output_directory = SHORT_RUN_DIRECTORY if is_short else RUN_DIRECTORY
    runs = {
        SUITES[suite]: SuiteRun.from_directories(
            suite, output_directory, PUBLISHED_DIRECTORY, is_short
        )
        for suite in dict.fromkeys([*config.getoption("--suite"), *DISJOINT_SUITES])
    }
    config.pluginmanager.register(Recorder(SUITES_DIRECTORY, runs), "recorder")
