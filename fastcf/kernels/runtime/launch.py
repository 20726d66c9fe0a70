"""Splits a job into chunks, and runs them on Numba's thread pool or in the calling thread.

Chunk boundaries depend only on the data. Chunks write to disjoint memory or synchronize in a fixed
order, so a result never depends on the thread count.

The cost of a job is estimated in work units, each of which takes 2 to 12 ns on one core.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from contextvars import ContextVar
from typing import Any

import numba
import numpy as np

from fastcf.kernels.runtime import pool
from fastcf.kernels.runtime.jit import jit_inline, jit_serial
from fastcf.kernels.runtime.layout import Ints
from fastcf.utils.limits import get_cpu_quota
from fastcf.utils.threads import ThreadPool

# About 0.5 ms. Smaller jobs run in the calling thread, since waking the pool would cost more.
MIN_PARALLEL_WORK = 40_000
# About 0.3 s. Larger jobs can be interrupted with Ctrl-C between chunks.
MIN_INTERRUPTIBLE_WORK = 200_000_000
# Arrays with fewer elements use NumPy where it has an equivalent, which avoids a compilation.
MIN_KERNEL_SIZE: int = 1 << 18

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
# Numba's workqueue layer aborts the process if two threads enter it concurrently.
_pool_lock = threading.Lock()


def _disable_inherited_pool() -> None:
    """Hold `_pool_lock` permanently: GNU OpenMP aborts a forked child that uses the parent's pool."""
    with contextlib.suppress(ValueError):  # raised if the parent never started the pool
        numba.threading_layer()
        _pool_lock.acquire(blocking=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disable_inherited_pool)


class use_threads:
    """A context manager that limits kernels to `thread_count` threads. None keeps the limit."""

    def __init__(self, thread_count: int | None) -> None:
        self._thread_count = thread_count

    def __enter__(self) -> None:
        self._token = _thread_limit.set(self._thread_count or _thread_limit.get())

    def __exit__(self, *_: object) -> None:
        _thread_limit.reset(self._token)


def get_thread_count() -> int:
    """Return the `use_threads` limit, or else the CPU quota, capped at Numba's pool size."""
    pool_size: int = numba.config.NUMBA_NUM_THREADS
    return min(_thread_limit.get() or get_cpu_quota() or pool_size, pool_size)


class ParallelKernel:
    """A decorator that compiles `function(chunk, *args)`, which processes one chunk of a job.

    Call the result as `kernel(chunk_count, work, *args)`, where `work` is the cost of all chunks in
    work units.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        # The entry point is generated source for two reasons. Numba types separate arguments much
        # faster than a tuple of them, and a closure's cache key would differ in every process.
        parameters = "".join(f"arg{index}, " for index in range(1, function.__code__.co_argcount))
        namespace = {
            "__name__": function.__module__,
            "run_chunks": pool.run_chunks,
            "body": jit_inline(function),
        }
        source = f"lambda job, {parameters}: run_chunks(body, job, ({parameters}))"
        entry_point = eval(source, namespace)
        entry_point.__qualname__ = function.__qualname__
        self.run_job = jit_serial(entry_point)

    def __call__(self, chunk_count: int, work: float, *args: Any) -> None:
        thread_count = min(get_thread_count(), chunk_count) if work >= MIN_PARALLEL_WORK else 1
        is_interruptible = (
            work >= MIN_INTERRUPTIBLE_WORK and threading.current_thread() is threading.main_thread()
        )
        dispatch_job = self._dispatch_interruptible_job if is_interruptible else self._dispatch_job
        # A job's fields are pool.NEXT_CHUNK, CHUNK_COUNT, THREAD_COUNT and LOOP_ADDRESS.
        if thread_count > 1 and _pool_lock.acquire(blocking=False):
            try:
                job = np.array([0, chunk_count, thread_count, pool.get_loop_address()], np.int64)
                dispatch_job(job, args)
            finally:
                _pool_lock.release()
        else:
            dispatch_job(np.array([0, chunk_count, 1, 0], np.int64), args)

    def _dispatch_job(self, job: Ints, args: tuple[Any, ...]) -> None:
        if not job[pool.LOOP_ADDRESS]:
            self.run_job(job, *args)
            return
        previous_thread_count = numba.get_num_threads()
        try:
            numba.set_num_threads(job[pool.THREAD_COUNT])
            self.run_job(job, *args)
        finally:
            numba.set_num_threads(previous_thread_count)

    def _dispatch_interruptible_job(self, job: Ints, args: tuple[Any, ...]) -> None:
        """Run `job` in a second thread, since Python handles no signals inside a kernel."""
        self.run_job(np.zeros_like(job), *args)  # an empty job, to compile in the main thread
        with ThreadPool(1) as executor:
            try:
                future = executor.submit(self._dispatch_job, job, args)
                # On Windows, only a wait with a timeout lets the signal handler run.
                while not futures.wait([future], timeout=0.1).done:
                    pass
            finally:
                job[pool.NEXT_CHUNK] = job[pool.CHUNK_COUNT]  # cancels the unclaimed chunks
        future.result()


def is_large_array(size: int) -> bool:
    """Return whether an array of `size` elements should use a kernel rather than NumPy."""
    return size >= MIN_KERNEL_SIZE


@contextlib.contextmanager
def force_kernels() -> Iterator[None]:
    """Use kernels for all non-empty arrays, process-wide, so that small data compiles them."""
    global MIN_KERNEL_SIZE
    previous_size = MIN_KERNEL_SIZE
    MIN_KERNEL_SIZE = 1
    try:
        yield
    finally:
        MIN_KERNEL_SIZE = previous_size


def split_evenly(length: int, min_chunk_size: int = 1 << 16, max_chunks: int = 64) -> Ints:
    """Split `range(length)` into 1 to `max_chunks` chunks of equal size.

    Returns:
        (chunk_count + 1,) int64 boundaries.
    """
    chunk_count = max(1, min(max_chunks, length // min_chunk_size))
    return np.arange(chunk_count + 1, dtype=np.int64) * length // chunk_count


def split_by_entries(indptr: Ints, chunk_count: int) -> Ints:
    """Split the rows of a CSR matrix into chunks with about equal entry counts.

    Args:
        indptr: (row_count + 1,) int, starting at 0.
        chunk_count: The number of chunks. Some may be empty.

    Returns:
        (chunk_count + 1,) int64 boundaries.
    """
    entry_offsets = np.arange(chunk_count + 1, dtype=np.int64) * int(indptr[-1]) // chunk_count
    boundaries = np.searchsorted(indptr, entry_offsets.astype(indptr.dtype))
    boundaries[-1] = len(indptr) - 1
    return boundaries
