"""The single `prange` loop, which runs any kernel through a function pointer.

Numba takes about a second to compile a parallel loop, and compiles its body a second time. With one
shared loop, a kernel compiles once and has the same machine code at any thread count.

Workers claim chunks in increasing order, so a chunk can wait for an earlier one without deadlock.
"""

import ctypes
import functools
import sys
from types import SimpleNamespace
from typing import Any

from llvmlite import binding, ir
from numba import prange, types
from numba.core import cgutils
from numba.core.compiler import CompileResult
from numba.extending import intrinsic

from fastcf.kernels.runtime.codegen import (
    I32,
    I64,
    Arguments,
    Builder,
    Context,
    Definition,
    Signature,
    Type,
    Value,
    get_element_pointer,
)
from fastcf.kernels.runtime.jit import jit_helper, jit_serial
from fastcf.kernels.runtime.layout import Ints

ADDRESS = cgutils.voidptr_t
WORKER_TYPE = ir.FunctionType(ir.VoidType(), [I64])  # takes the address of the shared state
LOOP_TYPE = ir.FunctionType(ADDRESS, [I64, I64, I64])  # the C signature of `_run_workers`

# The fields of a job, a (4,) int64 array. LOOP_ADDRESS is 0 for a job with one thread.
NEXT_CHUNK, CHUNK_COUNT, THREAD_COUNT, LOOP_ADDRESS = range(4)
# The fields of the shared state, a struct on the launching thread's stack.
JOB_FIELD, ARGUMENTS_FIELD, ERROR_CODE_FIELD, ERROR_INFO_FIELD = range(4)


@intrinsic
def _call_worker(_: object, worker_address: Type, state_address: Type) -> Definition:
    def emit_call(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        worker = builder.inttoptr(args[0], WORKER_TYPE.as_pointer())
        builder.call(worker, [args[1]])
        return context.get_dummy_value()

    return types.none(types.int64, types.int64), emit_call


def _run_workers(thread_count: int, worker_address: int, state_address: int) -> None:
    """Start one worker per thread. They claim chunks dynamically, since `prange` is static."""
    for _ in prange(thread_count):
        _call_worker(worker_address, state_address)


_parallel_loop: Any = jit_serial(_run_workers, parallel=True, no_cfunc_wrapper=False)


@functools.cache
def get_loop_address() -> int:
    """Compile the parallel loop, and return the address of its C wrapper."""
    _parallel_loop(0, 0, 0)
    (compiled,) = _parallel_loop.overloads.values()
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_cfunc_wrapper_name))


@intrinsic
def run_chunks(typing_context: object, function: Type, job: Type, arguments: Type) -> Definition:
    """Call `function(chunk, *arguments)` for each chunk of `job`, and re-raise any exception."""
    chunk_signature = function.get_call_type(typing_context, (types.int64, *arguments), {})

    def emit_launch(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        compiled = function.dispatcher.overloads[chunk_signature.args]
        context.add_linking_libs([compiled.library])
        job_pointer = context.make_array(job)(context, builder, args[1]).data
        initial_state = cgutils.pack_struct(builder, [job_pointer, args[2], I32(0), ADDRESS(None)])
        state = cgutils.alloca_once_value(builder, initial_state)
        worker = _define_worker(context, builder.module, compiled, state.type)

        thread_count = builder.load(builder.gep(job_pointer, [I64(THREAD_COUNT)]))
        loop_address = builder.load(builder.gep(job_pointer, [I64(LOOP_ADDRESS)]))
        state_address = builder.ptrtoint(state, I64)
        is_parallel = builder.icmp_signed(">", thread_count, I64(1))
        with builder.if_else(is_parallel) as (parallel_branch, serial_branch):
            with parallel_branch:
                loop = builder.inttoptr(loop_address, LOOP_TYPE.as_pointer())
                builder.call(loop, [thread_count, builder.ptrtoint(worker, I64), state_address])
            with serial_branch:
                builder.call(worker, [state_address])
        _emit_error_propagation(context, builder, state)
        return context.get_dummy_value()

    return types.none(function, job, arguments), emit_launch


def _emit_error_propagation(context: Context, builder: Builder, state: Value) -> None:
    """Emit a return with the exception that a worker stored in `state`, if there is one."""
    error_code = builder.load(cgutils.gep_inbounds(builder, state, 0, ERROR_CODE_FIELD))
    error_info = builder.load(cgutils.gep_inbounds(builder, state, 0, ERROR_INFO_FIELD))
    with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, error_code)):
        error_info = builder.bitcast(error_info, builder.function.args[1].type.pointee)
        status = SimpleNamespace(code=error_code, excinfoptr=error_info)
        context.call_conv.return_status_propagate(builder, status)


def _define_worker(
    context: Context, module: ir.Module, compiled: CompileResult, state_type: ir.Type
) -> ir.Function:
    """Define a function that claims and runs chunks until none remains or one raises."""
    worker = ir.Function(module, WORKER_TYPE, module.get_unique_name("worker"))
    worker.linkage = "internal"
    worker.attributes.add("noinline")
    entry_block = worker.append_basic_block()
    claim_block = worker.append_basic_block()
    run_block = worker.append_basic_block()
    exit_block = worker.append_basic_block()

    builder = ir.IRBuilder(entry_block)
    state = builder.inttoptr(worker.args[0], state_type)
    job_field = cgutils.gep_inbounds(builder, state, 0, JOB_FIELD)
    arguments_field = cgutils.gep_inbounds(builder, state, 0, ARGUMENTS_FIELD)
    error_code_field = cgutils.gep_inbounds(builder, state, 0, ERROR_CODE_FIELD)
    error_info_field = cgutils.gep_inbounds(builder, state, 0, ERROR_INFO_FIELD)
    job_pointer = builder.load(job_field)
    arguments = cgutils.unpack_tuple(builder, builder.load(arguments_field))
    chunk_count = builder.load(builder.gep(job_pointer, [I64(CHUNK_COUNT)]))
    builder.branch(claim_block)

    builder.position_at_end(claim_block)
    next_chunk_pointer = builder.gep(job_pointer, [I64(NEXT_CHUNK)])
    chunk = builder.atomic_rmw("add", next_chunk_pointer, I64(1), "monotonic")
    builder.cbranch(builder.icmp_signed("<", chunk, chunk_count), run_block, exit_block)

    builder.position_at_end(run_block)
    status, _ = context.call_internal_no_propagate(
        builder, compiled.fndesc, compiled.signature, [chunk, *arguments]
    )
    with cgutils.if_unlikely(builder, status.is_error):
        builder.atomic_rmw("xchg", next_chunk_pointer, chunk_count, "monotonic")  # cancels the rest
        builder.store(status.code, error_code_field)
        builder.store(builder.bitcast(status.excinfoptr, ADDRESS), error_info_field)
    builder.branch(claim_block)

    builder.position_at_end(exit_block)
    builder.ret_void()
    return worker


@intrinsic
def _load_counter(_: object, counters: Type, index: Type) -> Definition:
    """Atomically load the int64 `counters[index]`, with acquire ordering."""

    def emit_load(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        pointer = get_element_pointer(context, builder, counters, args[0], args[1])
        return builder.load_atomic(pointer, "acquire", 8)

    return types.int64(counters, types.intp), emit_load


@intrinsic
def increment_counter(_: object, counters: Type, index: Type) -> Definition:
    """Atomically add 1 to the int64 `counters[index]`, with release ordering."""

    def emit_increment(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        pointer = get_element_pointer(context, builder, counters, args[0], args[1])
        builder.atomic_rmw("add", pointer, I64(1), "release")
        return context.get_dummy_value()

    return types.none(counters, types.intp), emit_increment


if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
binding.add_symbol("fastcf_yield_thread", ctypes.cast(_system_yield, ctypes.c_void_p).value)
_yield_thread = types.ExternalFunction("fastcf_yield_thread", types.int32())


@jit_helper
def wait_until(counters: Ints, index: int, min_count: int) -> None:
    """Spin, yielding the CPU, until the int64 `counters[index]` is at least `min_count`."""
    while _load_counter(counters, index) < min_count:
        _yield_thread()
