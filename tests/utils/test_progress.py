import io
import sys
import threading
import time

import pytest
from tqdm import tqdm

import fastcf
from fastcf.utils import progress
from tests.helpers import samples

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")

TIMEOUT_SECONDS = 30


class MockStderr(io.StringIO):
    """A stream whose writes a test can wait for."""

    def __init__(self, is_terminal):
        super().__init__()
        self.is_terminal = is_terminal
        self.write_semaphore = threading.Semaphore(0)

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        try:
            return super().write(text)
        finally:
            if text:
                self.write_semaphore.release()

    def wait_for_writes(self, write_count):
        for _ in range(write_count):
            assert self.write_semaphore.acquire(timeout=TIMEOUT_SECONDS)


@pytest.fixture
def mock_stderr(monkeypatch):
    """Return a function that replaces sys.stderr, and removes the bar's delay."""

    def install_stream(is_terminal):
        monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
        monkeypatch.setattr(progress, "REDRAW_INTERVAL_SECONDS", 0.001)
        monkeypatch.setattr(sys, "stderr", MockStderr(is_terminal))
        return sys.stderr

    return install_stream


def test_bar_appears_before_the_first_step_and_is_cleared(mock_stderr):
    stderr = mock_stderr(is_terminal=True)

    class Blocking(fastcf.ItemMean):
        def learn(self, data):
            stderr.wait_for_writes(3)
            return super().learn(data)

    Blocking().fit(samples.generate_dataset())
    assert stderr.getvalue().count("\rBlocking: working [") >= 2
    assert stderr.getvalue().endswith(" \r")


def test_bar_shares_no_thread_or_lock_with_other_bars(mock_stderr):
    stderr = mock_stderr(is_terminal=True)
    threads = set(threading.enumerate())
    with tqdm.get_lock(), progress.report_progress("job"):
        for _ in progress.track_steps(range(2)):
            stderr.write_semaphore = threading.Semaphore(0)
            stderr.wait_for_writes(2)
    assert "| 1/2 [" in stderr.getvalue()
    assert set(threading.enumerate()) <= threads


def test_log_file_gets_one_line(mock_stderr):
    stderr = mock_stderr(is_terminal=False)
    with progress.report_progress("job"):
        stderr.wait_for_writes(1)
        for _ in progress.track_steps(range(20)):
            time.sleep(0.002)
    assert stderr.getvalue() == "job: working [00:00]\n"


def test_short_or_disabled_job_prints_nothing(mock_stderr, monkeypatch):
    fastcf.TagRec().fit(samples.generate_dataset())  # compiles the kernels
    stderr = mock_stderr(is_terminal=True)
    fastcf.TagRec(progress=False).fit(samples.generate_dataset())
    monkeypatch.setattr(progress, "DELAY_SECONDS", 600)
    fastcf.TagRec().fit(samples.generate_dataset())
    assert not stderr.getvalue()


def test_remaining_time_ignores_a_slow_first_step(monkeypatch):
    current_time = 0.0
    lines = []
    monkeypatch.setattr(progress.time, "monotonic", lambda: current_time)
    with progress.report_progress("job"):
        job = progress._current_job.get()
        for step in progress.track_steps(range(10)):
            lines.append(tqdm.format_meter(**job.get_meter_arguments()))
            current_time += 1 if step else 100
    assert not any("left" in line for line in lines[:3])
    assert lines[3].endswith("3/10 [01:42, 00:07 left]")


def test_bar_tolerates_stderr_closing_during_the_job(mock_stderr):
    stderr = mock_stderr(is_terminal=True)
    with progress.report_progress("job"):
        stderr.wait_for_writes(1)
        stderr.close()
        stderr.write_semaphore = threading.Semaphore(0)
        stderr.wait_for_writes(2)


def test_fit_runs_without_stderr(monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", None)
    assert len(fastcf.TagRec().fit(samples.generate_dataset()).recommend(1)) == 10
