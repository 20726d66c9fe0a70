"""The per-instance locking of `cached_property`."""

import threading
from concurrent.futures import ThreadPoolExecutor

from fastcf.utils.caching import cached_property


class BlockingProperty:
    def __init__(self):
        self.started = threading.Event()
        self.released = threading.Event()
        self.call_count = 0

    @cached_property
    def value(self):
        self.call_count += 1
        self.started.set()
        return self.released.wait(timeout=60)


def test_cached_property_computes_once_and_blocks_only_its_own_instance():
    blocked = BlockingProperty()
    unblocked = BlockingProperty()
    unblocked.released.set()
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(lambda: blocked.value) for _ in range(2)]
        assert blocked.started.wait(timeout=30)
        assert pool.submit(lambda: unblocked.value).result(timeout=30)
        blocked.released.set()
    assert all(future.result() for future in futures)
    assert blocked.call_count == 1
