"""A thread-safe `cached_property` with one lock per instance and attribute."""

import functools
import os
import threading
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """Computes its value once, and blocks only threads that read the same instance's attribute.

        `functools.cached_property` has one lock for all instances in Python 3.11, so loading one
        model would block requests to another. It has no lock in later versions, so concurrent
        requests would each compute the value.
        """

        def __get__(self, instance: object, owner: type | None = None) -> Any:
            if instance is None:
                return self
            attributes = vars(instance)
            lock_key = (id(instance), self.attrname)
            with _locks.setdefault(lock_key, threading.Lock()):
                try:
                    if self.attrname not in attributes:
                        attributes[self.attrname] = self.func(instance)
                finally:
                    _locks.pop(lock_key, None)
            return attributes[self.attrname]


_locks: dict[tuple[int, str], threading.Lock] = {}
if hasattr(os, "register_at_fork"):  # the threads that hold the locks do not exist in the child
    os.register_at_fork(after_in_child=_locks.clear)
