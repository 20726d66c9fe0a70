"""Thread limits, exceptions and interrupts of parallel kernels."""

import sys

import numpy as np
import proclimits
import pytest

from fastcf.kernels.runtime import launch
from fastcf.kernels.runtime.launch import ParallelKernel, get_thread_count, use_threads
from fastcf.utils import limits
from tests.helpers.processes import run_script

# Interrupts the first half-sweep once it has written a row, and counts the rows left unwritten.
INTERRUPT_SCRIPT = """
import _thread, threading, time
import numpy as np
import fastcf
from fastcf.kernels.sampling import gaussian
from fastcf.models.bayesian import blocks

assert blocks.MAX_SINGLE_BLOCK_RANK < 512
blocks.MAX_SINGLE_BLOCK_RANK = 512
data = fastcf.synthetic(3000, 300, 30_000)
sample_rows = gaussian._sample_rows

def interrupt_after_first_row():
    while np.isnan(squared_errors).all():
        time.sleep(0.001)
    _thread.interrupt_main()

def sample_with_interrupt(*args):
    global squared_errors
    squared_errors = args[-1].squared_errors
    squared_errors[:] = np.nan
    threading.Thread(target=interrupt_after_first_row).start()
    sample_rows(*args)

gaussian._sample_rows = sample_with_interrupt
try:
    fastcf.BayesianTagRec(512).fit(data)
except KeyboardInterrupt:
    assert np.isnan(squared_errors).mean() > 0.3
else:
    raise SystemExit("the fit was not interrupted")
gaussian._sample_rows = sample_rows
fastcf.BayesianTagRec(sweeps=2).fit(data)
"""


@ParallelKernel
def raise_in_chunk_3(chunk, is_finished):
    if chunk == 3:
        raise MemoryError("chunk 3")
    is_finished[chunk] = True


@pytest.mark.kernels
@pytest.mark.parametrize("thread_count", [1, 2])
def test_parallel_kernel_propagates_exception(thread_count):
    is_finished = np.zeros(6, bool)
    with use_threads(thread_count), pytest.raises(MemoryError, match="chunk 3"):
        raise_in_chunk_3(len(is_finished), launch.MIN_PARALLEL_WORK, is_finished)
    assert is_finished[:4].tolist() == [True, True, True, False]


def test_get_thread_count_defaults_to_cpu_quota(monkeypatch):
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: 0.5)
    monkeypatch.setattr(launch, "get_cpu_quota", limits.get_cpu_quota.__wrapped__)
    assert get_thread_count() == 1
    with use_threads(2):
        assert get_thread_count() == 2


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="depends on Linux's signal delivery")
def test_parallel_kernel_stops_on_keyboard_interrupt():
    run_script(INTERRUPT_SCRIPT)
