"""The disk cache of compiled kernels, with one file per kernel, signature and CPU.

It replaces Numba's cache, which numbers its files through an index that it writes without a lock,
so two processes can map one signature to another's code. Numba's also ignores a read-only
directory, and raises on a corrupt file or a full disk.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize
from numba.core.base import BaseContext
from numba.core.codegen import Codegen
from numba.misc.appdirs import AppDirs

from fastcf.utils.digests import compute_source_digest

KERNEL_MODULE_PREFIX = "fastcf.kernels."
# Prefixes of the modules whose functions or constants can be compiled into a kernel.
COMPILED_MODULES = (KERNEL_MODULE_PREFIX, "fastcf.utils.limits")
CHECKSUM_SIZE = 4  # bytes of the CRC-32 that starts each file


def get_cache_directories() -> list[Path]:
    """Return the cache directories in Numba's order of preference."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "fastcf")]
    user_directory = AppDirs("numba", appauthor=False).user_cache_dir
    return [Path(__file__).with_name("__pycache__"), Path(user_directory, "fastcf")]


def find_writable_directory() -> Path | None:
    """Return the first cache directory that can be created and written, or None."""
    for directory in get_cache_directories():
        with contextlib.suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()
            return directory
    return None


class KernelCache(caching.NullCache):
    """The cache of one Numba dispatcher. It implements `numba.core.caching._Cache`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function_name = function.__qualname__
        # Computed at import, because an upgrade may replace the files while this process runs.
        self._source_key = (function.__module__, _compute_module_digest(function.__module__))

    def load_overload(self, signature: object, context: BaseContext) -> Any:
        """Return the cached `CompileResult`, or None if no file has a valid checksum."""
        context.refresh()
        file_name = self._build_file_name(signature, context.codegen())
        for directory in get_cache_directories():
            with contextlib.suppress(OSError):
                content = (directory / file_name).read_bytes()
                payload = content[CHECKSUM_SIZE:]
                if payload and content[:CHECKSUM_SIZE] == _compute_checksum(payload):
                    return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: object, compiled: compiler.CompileResult) -> None:
        """Write `compiled` without a lock: a truncated or interleaved write fails its checksum."""
        if compiled.library.has_dynamic_globals:
            return
        directory = find_writable_directory()
        if directory is None:
            return
        payload = serialize.dumps(compiled._reduce())
        with contextlib.suppress(OSError):
            path = directory / self._build_file_name(signature, compiled.codegen)
            path.write_bytes(_compute_checksum(payload) + payload)

    def _build_file_name(self, signature: object, codegen: Codegen) -> str:
        key = (
            (self._source_key, signature),
            (codegen.magic_tuple(), numba.config.BOUNDSCHECK),
            (numba.__version__, sys.implementation.cache_tag, getattr(sys, "abiflags", "")),
        )
        key_digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return f"{self._function_name}-{key_digest[:20]}.nbc"


@functools.cache
def _compute_module_digest(module_name: str) -> str:
    """Return a digest of the module and of its dependencies, whose code and constants it inlines."""
    return compute_source_digest(
        module_name, lambda dependency: dependency.__name__.startswith(COMPILED_MODULES)
    )


def _compute_checksum(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(CHECKSUM_SIZE)
