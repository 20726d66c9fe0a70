"""Digests of source code, for cache keys that must change when the code does."""

import contextlib
import functools
import hashlib
import importlib.util
import re
import sys
from collections.abc import Callable
from types import ModuleType

# The module named by an unindented import statement. Parsing each file would slow the start-up.
IMPORTED_MODULE = re.compile(rb"\n(?:from|import) +([\w.]+)")


def compute_source_digest(module_name: str, should_follow: Callable[[ModuleType], bool]) -> str:
    """Return the SHA-256 hex digest of the source of a module and of its transitive dependencies.

    Args:
        module_name: A key of `sys.modules`.
        should_follow: Returns whether a dependency, and its own dependencies, are included.
    """
    sources: dict[str, bytes] = {}
    pending = {module_name}
    while pending:
        name = pending.pop()
        module = sys.modules[name]
        sources[name] = _read_source(module)
        dependencies = _find_referenced_modules(module)
        dependencies |= _find_imports(sources[name], module.__package__)
        for dependency in dependencies.difference(sources):
            if dependency in sys.modules and should_follow(sys.modules[dependency]):
                pending.add(dependency)
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()


def _find_referenced_modules(module: ModuleType) -> set[str]:
    """Return the names of the modules that are, or that define, the globals of `module`."""
    return {
        value.__name__ if isinstance(value, ModuleType) else str(getattr(value, "__module__", ""))
        for value in list(vars(module).values())
    }


@functools.cache
def _find_imports(source: bytes, package: str | None) -> set[str]:
    """Return the absolute names of the modules that `source`, a module of `package`, imports.

    An imported constant has no `__module__`, so only the import statement shows its origin.
    """
    module_names = set()
    for name in IMPORTED_MODULE.findall(b"\n" + source):
        with contextlib.suppress(ImportError):  # a line of a docstring, such as "from ..."
            module_names.add(importlib.util.resolve_name(name.decode(), package))
    return module_names


def _read_source(module: ModuleType) -> bytes:
    """Read the file of `module` through its loader, which also supports zip imports.

    A module without a file, such as `__main__` in a notebook or a REPL, gives b"".
    """
    get_data = getattr(module.__loader__, "get_data", None)
    if get_data is None or not getattr(module, "__file__", None):
        return b""
    return get_data(module.__file__)
