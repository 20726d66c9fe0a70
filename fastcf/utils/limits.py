"""Size limits, the process's CPU and memory limits, and checks against them."""

import contextlib
import functools
import math
from collections.abc import Iterator

import proclimits

from fastcf.utils.errors import InputError

MAX_RANK = 512
MAX_ROWS = 2_000_000_000  # row indices are int32
MAX_IDS = 100_000_000  # per entity type
MAX_EXPANSION_RATIO = 200  # uncompressed to compressed size; typical tables have about 5
UNCHECKED_BYTES = 64 << 20  # sizes up to this pass every check


@functools.cache
def get_cpu_quota() -> int | None:
    """Return the cgroup's CPU quota in cores, or None. Numba itself applies the affinity mask."""
    quota = proclimits.get_cpu_limit()
    return math.ceil(quota) if quota else None


def get_available_memory() -> int:
    """Return the bytes that this process can still allocate under RAM, cgroup and RLIMIT_AS."""
    import psutil

    process = psutil.Process()
    usage = process.memory_info()
    remaining_bytes = [psutil.virtual_memory().total - usage.rss]
    cgroup_budget = proclimits.get_memory_budget()
    if cgroup_budget:
        remaining_bytes.append(cgroup_budget.limit - usage.rss)
    if hasattr(psutil, "RLIMIT_AS"):
        address_space_limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space_limit > 0:
            remaining_bytes.append(address_space_limit - usage.vms)
    return max(0, int(min(remaining_bytes)))


def check_memory(required_bytes: float, operation: str, advice: str) -> None:
    """Raise InputError if `required_bytes` exceeds the available memory.

    Args:
        required_bytes: The estimated peak allocation.
        operation: The subject of the error message, such as "fitting TagEASE".
        advice: The last clause of the error message, which says how to use less memory.
    """
    if required_bytes <= UNCHECKED_BYTES:
        return
    available_bytes = get_available_memory()
    if required_bytes > available_bytes:
        raise InputError(
            f"{operation} needs {required_bytes / 2**30:,.2f} GiB of memory, "
            f"but {available_bytes / 2**30:,.2f} GiB is available; {advice}"
        )


@contextlib.contextmanager
def translate_memory_errors(operation: str) -> Iterator[None]:
    """Turn a MemoryError, which `check_memory` did not predict, into an InputError."""
    try:
        yield
    except MemoryError as error:
        raise InputError(
            f"{operation} ran out of memory ({error}); use less data, or a smaller model"
        ) from None


def check_expansion_ratio(compressed_bytes: int, uncompressed_bytes: int, source: object) -> None:
    """Raise InputError if the archive `source` exceeds MAX_EXPANSION_RATIO or the free memory."""
    if uncompressed_bytes > max(UNCHECKED_BYTES, MAX_EXPANSION_RATIO * compressed_bytes):
        raise InputError(
            f"{source} expands from {compressed_bytes / 2**20:,.1f} MiB to "
            f"{uncompressed_bytes / 2**20:,.0f} MiB or more, but the maximum expansion ratio is "
            f"{MAX_EXPANSION_RATIO}; if you trust the file, decompress it first"
        )
    check_memory(uncompressed_bytes, f"decompressing {source}", "decompress it first")
