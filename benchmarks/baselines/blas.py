"""Limits the BLAS threads of the baseline libraries."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager

from threadpoolctl import ThreadpoolController

from benchmarks.baselines import THREAD_COUNT
from benchmarks.measurement import measure_seconds

# Constructing a controller scans the loaded libraries, which takes milliseconds.
_get_controller = functools.cache(ThreadpoolController)


def limit_blas_threads(thread_count: int) -> AbstractContextManager:
    return _get_controller().limit(limits=thread_count, user_api="blas")


def select_blas_thread_count(function: Callable[[], object]) -> int:
    """Return 1 or THREAD_COUNT, whichever makes `function` faster.

    BLAS threads may speed a library up, or contend with the library's threads.
    """

    def measure_with_limit(thread_count: int) -> float:
        with limit_blas_threads(thread_count):
            return measure_seconds(function, 3)

    return min((1, THREAD_COUNT), key=measure_with_limit)
