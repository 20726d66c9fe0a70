"""Measures wall time in this process, time and peak memory in a subprocess, and errors."""

import compileall
import dataclasses
import functools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

import fastcf
from benchmarks.paths import REPOSITORY_ROOT

Result = TypeVar("Result")

# The goal for the slope of time or memory against a size, on a log-log plot.
MAX_SLOPE = 1.15
# The 95th percentile of the standard normal distribution.
INTERVAL_90_Z_SCORE = 1.645
# VmHWM restarts in a new program, whereas ru_maxrss inherits the parent's peak.
SUBPROCESS_TEMPLATE = """
import json, re
import fastcf
output = None
{code}
peak_kib = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps([int(peak_kib), output]))
"""


class ProcessResult(NamedTuple):
    seconds: float
    peak_gib: float
    output: Any
    stderr: str


def compute_rmse(predicted: np.ndarray, actual: np.ndarray) -> float:
    if np.shape(predicted) != np.shape(actual) or not np.size(actual):
        raise ValueError(
            "predicted and actual must have one non-empty shape, "
            f"got {np.shape(predicted)} and {np.shape(actual)}"
        )
    errors = np.subtract(predicted, actual, dtype=np.float64)
    if not np.isfinite(errors).all():
        raise ValueError(f"errors must be finite, got {errors[~np.isfinite(errors)][0]}")
    return float(np.square(errors).mean() ** 0.5)


def compute_interval_coverage(predicted: np.ndarray, std: np.ndarray, actual: np.ndarray) -> float:
    """Return the fraction of `actual` within the 90% prediction intervals."""
    return float(np.mean(np.abs(predicted - actual) <= INTERVAL_90_Z_SCORE * std))


def compute_precision_at_10(model: fastcf.Model, test: fastcf.Dataset) -> float:
    return fastcf.evaluate(model, test, "precision")["precision@10"]


def compute_log_slope(sizes: Sequence[float], values: Sequence[float]) -> float:
    """Return the least-squares slope of log(`values`) against log(`sizes`)."""
    return np.polyfit(np.log(sizes), np.log(values), 1)[0]


def time_call(function: Callable[[], Result]) -> tuple[float, Result]:
    """Call `function`, and return its wall time in seconds and its result."""
    start_time = time.perf_counter()
    result = function()
    return time.perf_counter() - start_time, result


def measure_seconds(function: Callable[[], object], round_count: int = 1) -> float:
    """Return the minimum wall time of `round_count` calls of `function`."""
    return min(time_call(function)[0] for _ in range(round_count))


def copy_without_caches(data: fastcf.Dataset) -> fastcf.Dataset:
    """Return `data` without the matrices that earlier rounds have cached."""
    return data.replace(events=dataclasses.replace(data.events))


@functools.cache
def _compile_bytecode(package_root: Path) -> None:
    """Compile the package as pip does. Otherwise PYTHONDONTWRITEBYTECODE adds 0.5 s to each start."""
    compileall.compile_dir(package_root / "fastcf", quiet=1)


def run_code(code: str, package_root: Path = REPOSITORY_ROOT, **environment: str) -> ProcessResult:
    """Run `code` in a new process, after `import fastcf`.

    Args:
        code: it may assign a JSON-serializable value to `output`, which is then returned.
        package_root: the directory from which fastcf is imported.
        environment: additional environment variables.
    """
    _compile_bytecode(package_root)
    command = [sys.executable, "-c", SUBPROCESS_TEMPLATE.format(code=code)]
    start_time = time.perf_counter()
    process = subprocess.run(
        command, cwd=package_root, env=os.environ | environment, capture_output=True, text=True
    )
    seconds = time.perf_counter() - start_time
    if process.returncode != 0:
        raise RuntimeError(
            f"the subprocess exited with status {process.returncode}:\n{process.stderr[-3000:]}"
        )
    peak_kib, output = json.loads(process.stdout.splitlines()[-1])
    return ProcessResult(seconds, peak_kib / 2**20, output, process.stderr)


def run_job(job: Callable[..., object], *arguments: object) -> ProcessResult:
    """Call the module-level function `job` in a new process. `arguments` must be Python literals."""
    return run_code(
        f"from {job.__module__} import {job.__name__} as job\noutput = job(*{arguments!r})"
    )
