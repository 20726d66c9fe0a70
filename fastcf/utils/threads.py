"""A thread pool that also works in a thread that outlives the main thread."""

import contextlib
import functools
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

# The first import of this module fails once the main thread has ended. Polars needs it, and is
# imported lazily. If the main thread has ended already, what does not use Polars still works.
with contextlib.suppress(RuntimeError):
    import concurrent.futures.thread  # noqa: F401

Result = TypeVar("Result")


class ThreadPool(Executor):
    """Like `ThreadPoolExecutor`, which rejects all tasks once the main thread has ended.

    Use it in a `with` block: the workers run until `shutdown`.

    Args:
        max_workers: The maximum number of threads. Each `submit` starts one, up to this limit.
    """

    def __init__(self, max_workers: int) -> None:
        self._max_workers = max_workers
        self._workers: list[threading.Thread] = []
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()

    def submit(
        self, function: Callable[..., Result], /, *args: Any, **kwargs: Any
    ) -> Future[Result]:
        future: Future[Result] = Future()
        call = functools.partial(function, *args, **kwargs)
        self._tasks.put(functools.partial(_run_task, call, future))
        if len(self._workers) < self._max_workers:
            # A daemon, so that an interrupt before `shutdown` cannot block the process's exit.
            worker = threading.Thread(target=self._run_worker, daemon=True)
            worker.start()
            self._workers.append(worker)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Finish the tasks that were not cancelled, and join the workers, whatever the options."""
        for _ in range(self._max_workers):
            self._tasks.put(None)
        for worker in self._workers:
            worker.join()

    def _run_worker(self) -> None:
        while task := self._tasks.get():
            task()


def _run_task(call: Callable[[], Result], future: Future[Result]) -> None:
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(call())
    except BaseException as error:
        future.set_exception(error)
        del call, future  # breaks the reference cycle through the error's traceback
