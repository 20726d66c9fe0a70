"""Reruns the tests marked `kernels` with other compilation settings."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.datasets import AVX2_ENVIRONMENT, HAS_AVX2

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
# The tests of code whose vector width depends on the CPU.
SIMD_TEST_DIRECTORIES = ["tests/kernels", "tests/models/als", "tests/models/bayesian"]
# Rank 512 takes long to compile.
AVX2_KEYWORDS = "not 512"
# Tests of thread counts and on real data reach no additional code, and take long.
BOUNDS_CHECK_KEYWORDS = "not 512 and not thread and not real"


def run_kernel_tests(directories, keywords, environment):
    """Run pytest in a subprocess. It fails if it selects no test."""
    options = ["-q", "-x", "-p", "no:cacheprovider", "-m", "kernels", "-k", keywords]
    process = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *directories],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-3000:]


@pytest.mark.skipif(not HAS_AVX2, reason="needs a CPU that supports AVX2")
def test_kernels_pass_on_avx2():
    run_kernel_tests(SIMD_TEST_DIRECTORIES, AVX2_KEYWORDS, AVX2_ENVIRONMENT)


def test_kernels_pass_with_bounds_checks():
    run_kernel_tests(["tests"], BOUNDS_CHECK_KEYWORDS, {"NUMBA_BOUNDSCHECK": "1"})
