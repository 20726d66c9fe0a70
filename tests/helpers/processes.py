"""Runs Python source in a subprocess."""

import os
import subprocess
import sys

import pytest

SKIP_STATUS = 77  # a script exits with this status to skip the test


def run_script(script, cwd=None, status=0, **environment):
    """Run `script`, assert that it exits with `status`, and return its stdout and stderr."""
    process = subprocess.run(
        [sys.executable, "-c", script],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    if process.returncode == SKIP_STATUS:
        pytest.skip(process.stdout.strip())
    assert process.returncode == status, process.stderr[-3000:]
    return process.stdout + process.stderr
