"""Limits BLAS to one thread while a model fits."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any

from fastcf.utils.threads import ThreadPool


@contextlib.contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread in a `with` block or a decorated function.

    BLAS threads would compete with the kernels for cores, and make rounding depend on their count.
    Some BLAS builds have one limit per process and others one per thread, so both are set.
    """
    with _process_limit.hold_limit(), _create_limiter():
        yield


class _ProcessLimit:
    """A reference-counted, process-wide limit that lasts until the last overlapping call ends.

    With threadpoolctl, only the thread that set a limit can restore it, and other threads can set
    theirs only after that thread leaves its `with` block. So a dedicated thread does both.
    """

    def __init__(self) -> None:
        self.reset_state()

    def reset_state(self) -> None:
        self._lock = threading.Lock()
        self._reference_count = 0
        self._cleanup = contextlib.ExitStack()

    @contextlib.contextmanager
    def hold_limit(self) -> Iterator[None]:
        try:
            with self._lock:
                self._reference_count += 1
                if self._reference_count == 1:
                    self._apply_limit()
            yield
        finally:
            with self._lock:
                self._reference_count -= 1
                if self._reference_count == 0:
                    self._cleanup.close()

    def _apply_limit(self) -> None:
        executor = self._cleanup.enter_context(ThreadPool(1))
        limiter_stack = contextlib.ExitStack()
        self._cleanup.callback(executor.submit, limiter_stack.close)
        executor.submit(lambda: limiter_stack.enter_context(_create_limiter())).result()


_process_limit = _ProcessLimit()
if hasattr(os, "register_at_fork"):  # the threads that hold the limit do not exist in the child
    os.register_at_fork(after_in_child=_process_limit.reset_state)


def _create_limiter() -> contextlib.AbstractContextManager[object]:
    """Set the limit to one thread, and return a context manager that restores the previous one."""
    return _get_blas_controller().limit(limits=1)


@functools.cache
def _get_blas_controller() -> Any:
    import scipy.linalg  # noqa: F401 - loads SciPy's bundled BLAS, so that the controller finds it
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
