"""Estimates the time on more cores from the time that each chunk of each kernel takes on one.

The estimate ignores shared caches, memory bandwidth and slower cores, so its speedup is an upper bound.
"""

import heapq
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self
from unittest import mock

import numba
import numpy as np

from benchmarks.measurement import measure_seconds
from fastcf.kernels.factorization import inverse
from fastcf.kernels.factorization.grid import StripeSchedule
from fastcf.kernels.runtime import launch
from fastcf.utils.threads import ThreadPool

# The time to wake the threads, and to wait for the last one.
LAUNCH_OVERHEAD_SECONDS = 20e-6


class KernelLaunch(NamedTuple):
    name: str
    chunk_seconds: list[float]
    # In a pipeline, each chunk stays one stage behind the previous chunk. 0 for independent chunks.
    stage_count: int

    def estimate_seconds(self, thread_count: int) -> float:
        """Simulate the launch, with each chunk assigned to the first thread that becomes idle."""
        idle_times = [0.0] * thread_count
        earliest_start = 0.0
        end_time = 0.0
        for seconds in self.chunk_seconds:
            start_time = heapq.heappop(idle_times)
            if self.stage_count:
                stage_seconds = seconds / self.stage_count
                start_time = max(start_time, earliest_start)
                earliest_start = start_time + stage_seconds
                end_time = max(start_time + seconds, end_time + stage_seconds)
            else:
                end_time = start_time + seconds
            heapq.heappush(idle_times, end_time)
        overhead = LAUNCH_OVERHEAD_SECONDS if thread_count > 1 else 0
        return max(idle_times) + overhead


class Profile(NamedTuple):
    serial_seconds: float  # outside the launches that would use several threads
    launches: list[KernelLaunch]

    @classmethod
    def from_function(cls, function: Callable[[], object]) -> Self:
        """Call `function` on one thread, and time each chunk of its parallel kernels."""
        launches = []
        setup_seconds = []
        launch_kernel = launch.ParallelKernel.__call__

        def time_chunks(kernel, chunk_count, work, *arguments):
            if chunk_count < 2 or work < launch.MIN_PARALLEL_WORK:
                launch_kernel(kernel, chunk_count, work, *arguments)
                return
            start_time = time.perf_counter()
            jobs = np.array([[chunk, chunk + 1, 1, 0] for chunk in range(chunk_count)], np.int64)
            run_job = kernel.run_job.compile(tuple(map(numba.typeof, (jobs[0], *arguments))))
            timestamps = [time.perf_counter()]
            for job in jobs:
                run_job(job, *arguments)
                timestamps.append(time.perf_counter())
            setup_seconds.append(timestamps[0] - start_time)
            is_pipeline = isinstance(arguments[0], StripeSchedule)
            stage_count = len(arguments[0].column_stripes) if is_pipeline else 0
            name = kernel.run_job.py_func.__qualname__
            launches.append(KernelLaunch(name, np.diff(timestamps).tolist(), stage_count))

        class TimedThreadPool(ThreadPool):
            def map(self, task, blocks):
                block_seconds = [measure_seconds(partial(task, block)) for block in blocks]
                launches.append(KernelLaunch(task.__name__, block_seconds, stage_count=0))
                return ()

        with (
            launch.use_threads(1),
            mock.patch.object(launch.ParallelKernel, "__call__", time_chunks),
            mock.patch.object(inverse, "ThreadPool", TimedThreadPool),
        ):
            total_seconds = measure_seconds(function)
        parallel_seconds = sum(sum(kernel_launch.chunk_seconds) for kernel_launch in launches)
        return cls(total_seconds - sum(setup_seconds) - parallel_seconds, launches)

    def estimate_seconds(self, thread_count: int) -> float:
        return self.serial_seconds + sum(
            kernel_launch.estimate_seconds(thread_count) for kernel_launch in self.launches
        )
