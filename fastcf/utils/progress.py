"""A tqdm progress bar on standard error, for jobs that run longer than DELAY_SECONDS.

The job's thread only updates counters. A daemon thread owns the bar, so that it also appears during
one long step, and so that a short job never imports tqdm. tqdm's `delay=` does neither.
"""

import collections
import contextlib
import statistics
import threading
import time
import weakref
from collections.abc import Collection, Iterator
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any, ClassVar, TypeVar

from fastcf.utils.terminal import is_stderr_interactive, write_stderr

Step = TypeVar("Step")

DELAY_SECONDS = 1.5
REDRAW_INTERVAL_SECONDS = 0.2
LOG_INTERVAL_SECONDS = 60.0
BAR_WIDTH = 72
RATE_WINDOW_STEPS = 20
MIN_STEPS_FOR_RATE = 3

IDLE_FORMAT = "{desc}: working [{elapsed}]"
COUNT_FORMAT = "{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}]"
ESTIMATE_FORMAT = "{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}, {remaining} left]"


class _Job:
    """The counters of a running job, and the thread that displays them."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.start_time = time.monotonic()
        self.finished = threading.Event()
        self.display_thread = threading.Thread(target=_display_job, args=(self,), daemon=True)
        self.reset_steps(0)

    def reset_steps(self, step_count: int) -> None:
        self.step_count = step_count
        self.completed_count = 0
        self.step_seconds = collections.deque[float](maxlen=RATE_WINDOW_STEPS)

    def get_meter_arguments(self) -> dict[str, Any]:
        """Return the current state, as arguments of `tqdm.format_meter`."""
        # The rate is a median, because a step that compiles kernels is an outlier.
        step_seconds = self.step_seconds.copy()
        rate = None
        if len(step_seconds) >= MIN_STEPS_FOR_RATE:
            rate = 1 / max(statistics.median(step_seconds), 1e-9)
        bar_format = ESTIMATE_FORMAT if rate else COUNT_FORMAT
        return {
            "n": self.completed_count,
            "total": self.step_count,
            "elapsed": time.monotonic() - self.start_time,
            "rate": rate,
            "prefix": self.label,
            "bar_format": bar_format if self.step_count else IDLE_FORMAT,
            "ncols": BAR_WIDTH,
            "ascii": True,
        }

    def stop_display(self) -> None:
        self.finished.set()
        if self.display_thread.is_alive():  # it is not, in a forked child
            self.display_thread.join()


_current_job: ContextVar[_Job | None] = ContextVar("progress_job", default=None)


@contextlib.contextmanager
def report_progress(label: str, show: bool = True) -> Iterator[None]:
    """Run the body as a job, with a bar if `show`. `track_steps` counts on the innermost job."""
    job = _Job(label) if show else None
    token = _current_job.set(job)
    try:
        if job:
            job.display_thread.start()
        yield
    finally:
        _current_job.reset(token)
        if job:
            job.stop_display()


def track_steps(steps: Collection[Step]) -> Iterator[Step]:
    """Yield `steps`, and count them on the bar of the current job, if there is one."""
    job = _current_job.get()
    if job is None:
        yield from steps
        return
    job.reset_steps(len(steps))
    try:
        for step in steps:
            start_time = time.monotonic()
            yield step
            job.step_seconds.append(time.monotonic() - start_time)
            job.completed_count += 1
    finally:
        job.reset_steps(0)


def _display_job(job: _Job) -> None:
    """Refresh a bar or, if standard error is not interactive, log a line until `job` finishes."""
    if job.finished.wait(DELAY_SECONDS):
        return
    from tqdm import tqdm

    if not is_stderr_interactive():
        while not job.finished.is_set():
            write_stderr(f"{tqdm.format_meter(**job.get_meter_arguments())}\n")
            job.finished.wait(LOG_INTERVAL_SECONDS)
        return

    class JobBar(tqdm):
        """Shares no monitor thread, lock or registry with other bars, so a fork is safe."""

        monitor_interval = 0
        _lock = threading.RLock()
        _instances: ClassVar[weakref.WeakSet[tqdm]] = weakref.WeakSet()

        @property
        def format_dict(self) -> dict[str, Any]:
            return job.get_meter_arguments()

    stream = SimpleNamespace(write=write_stderr)  # ignores a full or closed standard error
    with JobBar(file=stream, leave=False) as bar:
        while not job.finished.wait(REDRAW_INTERVAL_SECONDS):
            bar.refresh()
