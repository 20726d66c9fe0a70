"""Runs independent jobs on one data set, in this process or on a Dask client."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")


class JobRunner(Generic[Shared]):
    """Maps a function over jobs.

    Args:
        shared_input: the first argument of every call. It is sent to the cluster once.
        client: a Dask client, or None to run the jobs in the calling thread.
    """

    def __init__(self, shared_input: Shared, client: Any = None) -> None:
        self._client = client
        self._shared_input = shared_input
        if client is not None:
            self._shared_future = client.submit(_unwrap_value, _Opaque(shared_input), pure=False)

    @property
    def concurrency(self) -> int:
        """The number of jobs that run at the same time."""
        if self._client is None:
            return 1
        return max(1, sum(self._client.nthreads().values()))

    def run_jobs(
        self, function: Callable[[Shared, Job], Result], jobs: Sequence[Job]
    ) -> Iterator[Result]:
        """Return an iterator over `function(shared_input, job)`, in the order of `jobs`."""
        if self._client is None:
            return (function(self._shared_input, job) for job in jobs)
        futures = [
            self._client.submit(_run_job, function, self._shared_future, _Opaque(job), pure=False)
            for job in jobs
        ]
        return (future.result() for future in futures)


class _Opaque:
    """Hides a value from Dask, which traverses dataclasses and cannot rebuild a fitted model."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap_value(wrapper: _Opaque) -> Any:
    return wrapper.value


def _run_job(
    function: Callable[[Shared, Any], Result], shared_input: Shared, job: _Opaque
) -> Result:
    return function(shared_input, job.value)
