"""The BLAS thread limit under overlapping calls."""

import sys

import pytest

from tests.helpers.processes import run_script

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="sets OPENBLAS_NUM_THREADS"),
]

OVERLAP_SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
import scipy.linalg, threadpoolctl
import fastcf
from fastcf.kernels.runtime.blas import limit_blas_threads

def get_thread_counts():
    libraries = threadpoolctl.threadpool_info()
    return {library["num_threads"] for library in libraries if library["user_api"] == "blas"}

def get_counts_under_user_limit():
    with threadpoolctl.threadpool_limits(1, "blas"):
        return get_thread_counts()

model = fastcf.TagRec().fit(fastcf.synthetic())
new_data = fastcf.Dataset(([1], [5000], [3]))
assert get_thread_counts() == {2}

# The limit lasts until the second of two overlapping blocks ends.
with ThreadPoolExecutor(1) as first_thread, ThreadPoolExecutor(1) as second_thread:
    first_limit = limit_blas_threads()
    second_limit = limit_blas_threads()
    first_thread.submit(first_limit.__enter__).result()
    second_thread.submit(second_limit.__enter__).result()
    first_thread.submit(first_limit.__exit__, None, None, None).result()
    assert get_thread_counts() == {1}
    second_thread.submit(second_limit.__exit__, None, None, None).result()
    assert get_thread_counts() == {2}

# After concurrent calls, any thread can still set its own limit.
with ThreadPoolExecutor(4) as executor:
    list(executor.map(model.fold_in, [new_data] * 100))
    assert get_thread_counts() == {2}
    assert get_counts_under_user_limit() == {1}
    assert executor.submit(get_counts_under_user_limit).result() == {1}

with threadpoolctl.threadpool_limits(2, "blas"), limit_blas_threads():
    assert get_thread_counts() == {1}
assert get_thread_counts() == {2}
"""


def test_limit_blas_threads_restores_limit_after_overlapping_calls():
    run_script(OVERLAP_SCRIPT, OPENBLAS_NUM_THREADS="2")
