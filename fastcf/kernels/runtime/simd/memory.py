"""Vector loads, stores and prefetches, and stack allocation.

An `offset` is an index into `array.flat`, whatever the shape of the C-contiguous `array`. Bounds are
checked only with NUMBA_BOUNDSCHECK=1.
"""

from typing import Literal, TypeAlias

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from fastcf.kernels.runtime.codegen import (
    F32,
    I32,
    I64,
    Arguments,
    Builder,
    Context,
    Definition,
    Signature,
    Type,
    Value,
    emit_function_call,
    get_element_pointer,
)
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.layout import CACHE_LINE_BYTES, FLOAT_BYTES, LANES, Array
from fastcf.kernels.runtime.simd.vector import (
    SUBVECTOR,
    VectorType,
    emit_broadcast,
    get_lane_count,
    get_subvector_types,
    has_cpu_feature,
    has_wide_registers,
)

Operation: TypeAlias = Literal["load", "store"]

# AMD's masked stores are slow without AVX-512. NEON has no masks, so LLVM scalarizes both there.
HAS_FAST_MASKING = {"load": has_cpu_feature("avx2"), "store": has_wide_registers()}
MAX_PREFETCHED_LINES = 8  # per row


def get_subvector_pointers(
    context: Context,
    builder: Builder,
    array_type: Type,
    array: Value,
    offset: Value,
    lane_count: int,
    element_count: Value,
) -> list[Value]:
    """Return pointers to the subvectors of a vector of `lane_count` lanes at `array.flat[offset]`.

    `element_count` is the number of elements that the caller accesses, for the bounds check.
    """
    array_struct = context.make_array(array_type)(context, builder, array)
    if numba.config.BOUNDSCHECK:
        stop = builder.add(offset, element_count)
        is_before_start = builder.icmp_signed("<", offset, I64(0))
        is_past_end = builder.icmp_signed(">", stop, array_struct.nitems)
        with builder.if_then(builder.or_(is_before_start, is_past_end)):
            context.call_conv.return_user_exc(builder, IndexError, ("vector is out of bounds",))
    base_pointer = builder.bitcast(builder.gep(array_struct.data, [offset]), SUBVECTOR.as_pointer())
    return [
        builder.bitcast(builder.gep(base_pointer, [I32(index)]), subvector_type.as_pointer())
        for index, subvector_type in enumerate(get_subvector_types(lane_count))
    ]


def _define_load(array_type: Type, lane_count: int, element_count: int) -> Definition:
    def emit_load(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        array, offset = args
        pointers = get_subvector_pointers(
            context, builder, array_type, array, offset, lane_count, I64(element_count)
        )
        subvectors = [builder.load(pointer, align=FLOAT_BYTES) for pointer in pointers]
        return cgutils.pack_struct(builder, subvectors)

    return VectorType(lane_count)(array_type, types.intp), emit_load


@intrinsic
def load_row(_: object, rows: Type, index: Type) -> Definition:
    """Return row `index` of the `PackedRows` array `rows` as a vector."""
    return _define_load(rows, get_lane_count(rows), element_count=1)


@intrinsic
def load_vector(_: object, array: Type, offset: Type) -> Definition:
    """Return the 16 values of the float32 `array` that start at `offset`."""
    return _define_load(array, LANES, element_count=LANES)


@intrinsic
def store_vector(_: object, array: Type, offset: Type, vector: Type) -> Definition:
    """Write `vector` at `offset` of a float32 `array`, or as row `offset` of `PackedRows`."""
    element_count = vector.lane_count if array.dtype == types.float32 else 1

    def emit_store(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        pointers = get_subvector_pointers(
            context, builder, array, args[0], args[1], vector.lane_count, I64(element_count)
        )
        for index, pointer in enumerate(pointers):
            builder.store(builder.extract_value(args[2], index), pointer, align=FLOAT_BYTES)
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), emit_store


def _emit_masked_access(
    context: Context, builder: Builder, signature: Signature, args: Arguments, operation: Operation
) -> list[Value]:
    """Emit `load_masked` or `store_masked`, and return the subvectors loaded or stored."""
    array, offset, count, vector = args
    array_type, *_, vector_type = signature.args
    lane_count = vector_type.lane_count
    count = builder.select(builder.icmp_signed("<", count, I64(lane_count)), count, I64(lane_count))
    counts = emit_broadcast(builder, builder.trunc(count, I32), lane_count)
    pointers = get_subvector_pointers(
        context, builder, array_type, array, offset, lane_count, count
    )
    results = []
    for index, pointer in enumerate(pointers):
        subvector = builder.extract_value(vector, index)
        lanes = range(index * LANES, index * LANES + subvector.type.count)
        mask = builder.icmp_signed("<", counts[index].type(list(lanes)), counts[index])
        if HAS_FAST_MASKING[operation]:
            results.append(_emit_masked_call(builder, operation, pointer, mask, subvector))
            continue
        # Branch on whether all lanes are active. LLVM removes a mask that is constant and all true.
        result_pointer = cgutils.alloca_once(builder, subvector.type)
        is_full = builder.icmp_signed(">=", count, I64(lanes.stop))
        with builder.if_else(is_full) as (full_branch, partial_branch):
            for branch, branch_mask in ((full_branch, mask.type(True)), (partial_branch, mask)):
                with branch:
                    result = _emit_masked_call(builder, operation, pointer, branch_mask, subvector)
                    builder.store(result, result_pointer)
        results.append(builder.load(result_pointer))
    return results


def _emit_masked_call(
    builder: Builder, operation: Operation, pointer: Value, mask: Value, subvector: Value
) -> Value:
    name = f"llvm.masked.{operation}.v{subvector.type.count}f32.p0"
    alignment = I32(FLOAT_BYTES)
    if operation == "load":
        args = [pointer, alignment, mask, subvector]
        return emit_function_call(builder, name, subvector.type, args)
    emit_function_call(builder, name, ir.VoidType(), [subvector, pointer, alignment, mask])
    return subvector


@intrinsic
def load_masked(_: object, array: Type, offset: Type, count: Type, default: Type) -> Definition:
    """Return the vector `default` with its first `count` lanes read from `array` at `offset`.

    `count` may exceed the width of `default`. With a constant `count` of that width, this is an
    unmasked load of any width.
    """

    def emit_load(
        context: Context, builder: Builder, signature: Signature, args: Arguments
    ) -> Value:
        subvectors = _emit_masked_access(context, builder, signature, args, "load")
        return cgutils.pack_struct(builder, subvectors)

    return default(array, types.intp, types.intp, default), emit_load


@intrinsic
def store_masked(_: object, array: Type, offset: Type, count: Type, vector: Type) -> Definition:
    """Write at most the first `count` lanes of `vector` to the float32 `array` at `offset`."""

    def emit_store(
        context: Context, builder: Builder, signature: Signature, args: Arguments
    ) -> Value:
        _emit_masked_access(context, builder, signature, args, "store")
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, vector), emit_store


def _emit_prefetch(builder: Builder, pointer: Value, *, is_write: bool) -> None:
    address = builder.bitcast(pointer, cgutils.voidptr_t)
    max_locality = I32(3)
    data_cache = I32(1)
    args = [address, I32(int(is_write)), max_locality, data_cache]
    emit_function_call(builder, "llvm.prefetch.p0", ir.VoidType(), args)


def _define_row_prefetch(rows_type: Type, *, is_write: bool) -> Definition:
    def emit_lines(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        rows, index = args
        pointers = get_subvector_pointers(
            context, builder, rows_type, rows, index, get_lane_count(rows_type), I64(1)
        )
        for pointer in pointers[:MAX_PREFETCHED_LINES]:
            _emit_prefetch(builder, pointer, is_write=is_write)
        return context.get_dummy_value()

    return types.none(rows_type, types.intp), emit_lines


@intrinsic
def prefetch_row(_: object, rows: Type, index: Type) -> Definition:
    """Prefetch row `index` of the `PackedRows` array `rows`."""
    return _define_row_prefetch(rows, is_write=False)


@intrinsic
def prefetch_row_for_write(_: object, rows: Type, index: Type) -> Definition:
    """Prefetch row `index` of `rows`, and invalidate it in the caches of other cores."""
    return _define_row_prefetch(rows, is_write=True)


@intrinsic
def prefetch_line(_: object, array: Type, offset: Type) -> Definition:
    """Prefetch the cache line of `array.flat[offset]`. `offset` may be out of bounds."""

    def emit_line(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        pointer = get_element_pointer(context, builder, array, args[0], args[1])
        _emit_prefetch(builder, pointer, is_write=False)
        return context.get_dummy_value()

    return types.none(array, types.intp), emit_line


@jit_helper
def prefetch_lines(array: Array, offset: int) -> None:
    """Prefetch four cache lines of an `array` of 32-bit values, starting at `offset`."""
    for line in range(4):
        prefetch_line(array, offset + line * LANES)


@intrinsic(prefer_literal=True)
def allocate_stack(_: object, length: Type) -> Definition | None:
    """Return (length,) aligned float32 zeros on the stack. `length` is a compile-time constant."""
    if not isinstance(length, types.IntegerLiteral):
        return None
    array_type = types.Array(types.float32, 1, "C")
    size = length.literal_value

    def emit_array(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        data_pointer = cgutils.alloca_once(builder, F32, size)
        data_pointer.align = CACHE_LINE_BYTES
        cgutils.memset(builder, data_pointer, I64(FLOAT_BYTES * size), 0)
        array = context.make_array(array_type)(context, builder)
        item_size = I64(FLOAT_BYTES)
        populate_array(array, data_pointer, [I64(size)], [item_size], item_size, meminfo=None)
        return array._getvalue()

    return array_type(length), emit_array
