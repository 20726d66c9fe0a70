"""The decorators that compile and cache kernels.

No kernel uses fastmath. Vector code and fused multiply-adds are explicit, so a function rounds
identically wherever it is inlined, and NaN checks are not optimized away.
"""

import gc
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar

import numba
from llvmlite import binding
from numba.core import codegen, compiler, event
from numba.core.base import BaseContext

from fastcf.kernels.runtime.cache import KERNEL_MODULE_PREFIX, KernelCache, find_writable_directory
from fastcf.utils import terminal
from fastcf.utils.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])


class _KernelLibrary(codegen.JITCodeLibrary):
    """A code library that skips LLVM's function passes, since the module passes repeat them."""

    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        module.data_layout = self._final_module.data_layout


class _InlineOnlyLibrary(_KernelLibrary):
    """A code library that stays as unoptimized LLVM IR, for functions that are always inlined.

    Numba would otherwise optimize it and generate machine code at each level of nesting.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> SimpleNamespace:
        """A stub, since only a function that Python calls needs an environment."""
        return SimpleNamespace(set_env=lambda *_: None)


class _KernelCompiler(compiler.Compiler):
    """Numba's default pipeline, with `library_class` as its code library."""

    library_class = _KernelLibrary

    def __init__(
        self, typing_context: object, target_context: BaseContext, _library: object, *args: Any
    ) -> None:
        library = self.library_class(target_context.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing_context, target_context, library, *args)

    def compile_extra(self, function: Callable[..., Any]) -> compiler.CompileResult:
        """Compile `function` with garbage collection disabled, which saves about 10% of the time."""
        was_gc_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_gc_enabled:
                gc.enable()


class _InlineOnlyCompiler(_KernelCompiler):
    library_class = _InlineOnlyLibrary


def jit_inline(function: Function, **options: bool) -> Function:
    """Compile a function that only kernels call, and inline it there. `options` go to `njit`."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return numba.njit(error_model="numpy", pipeline_class=_InlineOnlyCompiler, **options)(function)


def jit_helper(function: Function) -> Function:
    """Apply `jit_inline` to a function that neither allocates nor returns arrays.

    This disables reference counting, whose atomic updates cause contention between threads.
    """
    return jit_inline(function, _nrt=False)


def jit_serial(function: Function, **options: bool) -> Function:
    """Compile and cache a function that Python calls. It releases the GIL while it runs."""
    if numba.config.DISABLE_JIT:
        return _raise_jit_disabled
    options = {"nogil": True, "no_cfunc_wrapper": True} | options
    dispatcher = numba.njit(error_model="numpy", pipeline_class=_KernelCompiler, **options)(
        function
    )
    dispatcher._cache = KernelCache(function)
    return dispatcher


def _raise_jit_disabled(*_: object) -> None:
    raise InputError("fastcf's vector kernels run only when compiled; unset NUMBA_DISABLE_JIT")


class _CompileListener(event.Listener):
    """Prints one notice when the first kernel compiles. Numba emits the event on a cache miss."""

    has_printed = False

    def on_start(self, compile_event: event.Event) -> None:
        module_name = compile_event.data["dispatcher"].py_func.__module__ or ""
        if self.has_printed or not module_name.startswith(KERNEL_MODULE_PREFIX):
            return
        self.has_printed = True
        if find_writable_directory():
            cache_status = "later runs reuse them"
        else:
            cache_status = "to cache them, set NUMBA_CACHE_DIR to a writable directory"
        terminal.write_stderr(f"fastcf: compiling kernels for this CPU; {cache_status}\n")

    def on_end(self, compile_event: event.Event) -> None:
        pass


event.register("numba:compile", _CompileListener())
