"""Operations across lanes: sums, maxima, dot products and comparison bitmasks."""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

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
    emit_shuffle,
)
from fastcf.kernels.runtime.layout import HALF_LANES, LANES, LANES_SQUARED
from fastcf.kernels.runtime.simd.arithmetic import emit_fma
from fastcf.kernels.runtime.simd.memory import get_subvector_pointers
from fastcf.kernels.runtime.simd.vector import REGISTER_LANES, VectorType, unpack_operand


def _split_into_registers(builder: Builder, vector: Value) -> list[Value]:
    """Return `vector` as LLVM vectors of REGISTER_LANES lanes. The last is padded with zeros."""
    registers = []
    for subvector in cgutils.unpack_tuple(builder, vector):
        padding = subvector.type(None)
        for start in range(0, subvector.type.count, REGISTER_LANES):
            lanes = range(start, start + REGISTER_LANES)
            registers.append(emit_shuffle(builder, subvector, padding, lanes))
    return registers


def _emit_pairwise_sum(builder: Builder, values: list[Value]) -> Value:
    while len(values) > 1:
        values = [*values[2:], builder.fadd(values[0], values[1])]
    return values[0]


@intrinsic
def compute_partial_dot(_: object, left: Type, right: Type) -> Definition:
    """Return a vector of REGISTER_LANES lanes whose sum is the dot product of two vectors."""

    def emit_dot(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        left_registers = _split_into_registers(builder, args[0])
        right_registers = _split_into_registers(builder, args[1])
        pairs = list(zip(left_registers, right_registers, strict=True))
        # Independent accumulators, used round-robin, hide the latency of the multiply-adds.
        accumulator_count = min(4, 1 + len(pairs) // 8)
        accumulators = [builder.fmul(*pair) for pair in pairs[:accumulator_count]]
        for left_register, right_register in pairs[accumulator_count:]:
            oldest = accumulators.pop(0)
            accumulators.append(emit_fma(builder, left_register, right_register, oldest))
        return cgutils.pack_struct(builder, [_emit_pairwise_sum(builder, accumulators)])

    return VectorType(REGISTER_LANES)(left, right), emit_dot


@intrinsic
def reduce_sum(_: object, vector: Type) -> Definition:
    """Return the float32 sum of the lanes of `vector`."""

    def emit_sum(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        if vector.lane_count == HALF_LANES:
            sums = builder.extract_value(args[0], 0)
        else:
            sums = _emit_pairwise_sum(builder, _split_into_registers(builder, args[0]))
        while sums.type.count > 1:
            half = sums.type.count // 2
            low_half = emit_shuffle(builder, sums, sums, range(half))
            high_half = emit_shuffle(builder, sums, sums, range(half, 2 * half))
            sums = builder.fadd(low_half, high_half)
        return builder.extract_element(sums, I32(0))

    return types.float32(vector), emit_sum


@intrinsic
def reduce_max(_: object, vector: Type) -> Definition:
    """Return the maximum of a 16-lane `vector`."""

    def emit_max(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        subvector = builder.extract_value(args[0], 0)
        return emit_function_call(builder, "llvm.vector.reduce.fmax.v16f32", F32, [subvector])

    return types.float32(vector), emit_max


def _build_shuffle_rounds() -> list[tuple[list[int], list[int]]]:
    """Return the two shuffle masks of each round of `reduce_rows`.

    A round adds two shuffles of a pair of registers, which halves the register count. Each mask is
    one x86 instruction. The first two rounds add adjacent lanes within each group of 4, and the
    later rounds add groups that are 4 and then 8 lanes apart.
    """
    lanes = range(REGISTER_LANES)
    even_lanes = [lane // 4 * 4 + lane % 2 * 2 + lane // 2 % 2 * REGISTER_LANES for lane in lanes]
    odd_lanes = [lane + 1 for lane in even_lanes]
    rounds = [(even_lanes, odd_lanes)] * 2
    for stride in (4, 8) if REGISTER_LANES == LANES else (4,):
        low_lanes = [lane + REGISTER_LANES - stride if lane & stride else lane for lane in lanes]
        high_lanes = [lane + stride for lane in low_lanes]
        rounds.append((low_lanes, high_lanes))
    return rounds


@intrinsic
def reduce_rows(_: object, array: Type, offset: Type) -> Definition:
    """Return a 16-lane vector of the sums of 16 results of `compute_partial_dot`.

    Result i is read from the float32 `array` at `offset + 16 * i`. This takes a third of the
    instructions of 16 calls to `reduce_sum`.
    """

    def emit_sums(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        pointers = get_subvector_pointers(
            context, builder, array, args[0], args[1], LANES_SQUARED, I64(LANES_SQUARED)
        )
        register_pointer_type = ir.VectorType(F32, REGISTER_LANES).as_pointer()
        registers = [
            builder.load(builder.bitcast(pointer, register_pointer_type), align=4)
            for pointer in pointers
        ]
        for low_lanes, high_lanes in _build_shuffle_rounds():
            pairs = zip(registers[::2], registers[1::2], strict=True)
            registers = []
            for left, right in pairs:
                low = emit_shuffle(builder, left, right, low_lanes)
                high = emit_shuffle(builder, left, right, high_lanes)
                registers.append(builder.fadd(low, high))
        sums = emit_shuffle(builder, registers[0], registers[-1], range(LANES))
        return cgutils.pack_struct(builder, [sums])

    return VectorType(LANES)(array, types.intp), emit_sums


@intrinsic
def compare_not_less(_: object, vector: Type, threshold: Type) -> Definition:
    """Return an int64 whose bit i is `not vector[i] < threshold`, so NaN sets its bit.

    `vector` has at most 64 lanes, and `threshold` is a scalar or a vector. To visit the set bits,
    take `count_trailing_zeros(bitmask)` and clear that bit with `bitmask &= bitmask - 1`.
    """

    def emit_bitmask(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        thresholds = unpack_operand(context, builder, args[1], threshold, vector.lane_count)
        bitmask = I64(0)
        for index, subvector in enumerate(cgutils.unpack_tuple(builder, args[0])):
            lane_mask = builder.fcmp_unordered(">=", subvector, thresholds[index])
            bits = builder.zext(builder.bitcast(lane_mask, ir.IntType(subvector.type.count)), I64)
            bitmask = builder.or_(bitmask, builder.shl(bits, I64(index * LANES)))
        return bitmask

    return types.int64(vector, threshold), emit_bitmask


@intrinsic
def count_trailing_zeros(_: object, bitmask: Type) -> Definition:
    """Return the index of the lowest set bit of the nonzero int64 `bitmask`."""

    def emit_count(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit_count
