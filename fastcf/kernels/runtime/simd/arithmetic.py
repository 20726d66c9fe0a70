"""Lane-by-lane operations. Scalar operands are cast to float32 and broadcast."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from fastcf.kernels.runtime.codegen import (
    I32,
    Arguments,
    Builder,
    Context,
    Definition,
    Signature,
    Type,
    Value,
    emit_math_call,
)
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.simd.vector import Vector, VectorType, unpack_operand

LOG2_E = 1.4426950409
MANTISSA_BITS = 23
MAX_EXPONENT = 120.0  # `exp2` clips its argument to this magnitude
# Adding 1.5 * 2**23 rounds a float32 to an integer in its low bits. 127 is the exponent bias.
ROUNDING_OFFSET = 12582912.0 + 127
SQRT_HALF_BITS = 0x3F3504F3  # sqrt(1/2) as float32

# Taylor coefficients, highest degree first: of 2**x, and of log2((1 + s) / (1 - s)) / s in s**2.
EXP2_COEFFICIENTS = (
    1.5403530e-4,
    1.3333558e-3,
    9.6181291e-3,
    5.5504109e-2,
    0.24022651,
    0.69314718,
    1.0,
)
LOG2_COEFFICIENTS = tuple(2.88539008 / degree for degree in (9, 7, 5, 3, 1))


def _define_elementwise(
    operand_types: Sequence[Type], emit_operation: Callable[..., Value]
) -> Definition | None:
    """Define an intrinsic that calls `emit_operation(builder, *operands)` on each subvector.

    Its result is a float32 if all operands are scalars. Vectors of unequal widths are rejected.
    """
    lane_counts = {
        operand_type.lane_count
        for operand_type in operand_types
        if isinstance(operand_type, VectorType)
    }
    if len(lane_counts) > 1:
        return None

    def emit_scalar(
        context: Context, builder: Builder, signature: Signature, args: Arguments
    ) -> Value:
        scalars = [
            context.cast(builder, arg, arg_type, types.float32)
            for arg, arg_type in zip(args, signature.args, strict=True)
        ]
        return emit_operation(builder, *scalars)

    def emit_vector(
        context: Context, builder: Builder, signature: Signature, args: Arguments
    ) -> Value:
        operands = [
            unpack_operand(context, builder, arg, arg_type, signature.return_type.lane_count)
            for arg, arg_type in zip(args, signature.args, strict=True)
        ]
        results = [
            emit_operation(builder, *subvectors) for subvectors in zip(*operands, strict=True)
        ]
        return cgutils.pack_struct(builder, results)

    if not lane_counts:
        return types.float32(*operand_types), emit_scalar
    return VectorType(lane_counts.pop())(*operand_types), emit_vector


def _register_operator(function: Callable[[Any, Any], Any], emit_operation: Any) -> None:
    """Implement the binary operator `function` for vectors with an `IRBuilder` method."""

    def infer_signature(left: Type, right: Type) -> Signature | None:
        if not isinstance(left, VectorType) and not isinstance(right, VectorType):
            return None
        definition = _define_elementwise((left, right), emit_operation)
        return definition[0] if definition else None

    def emit_operator(
        context: Context, builder: Builder, signature: Signature, args: Arguments
    ) -> Value:
        definition = _define_elementwise(signature.args, emit_operation)
        assert definition is not None  # `infer_signature` has accepted these types
        return definition[1](context, builder, signature, args)

    type_callable(function)(lambda _: infer_signature)
    lower_builtin(function, VectorType, VectorType)(emit_operator)
    lower_builtin(function, VectorType, types.Number)(emit_operator)
    lower_builtin(function, types.Number, VectorType)(emit_operator)


_register_operator(operator.add, ir.IRBuilder.fadd)
_register_operator(operator.sub, ir.IRBuilder.fsub)
_register_operator(operator.mul, ir.IRBuilder.fmul)
_register_operator(operator.truediv, ir.IRBuilder.fdiv)


def emit_fma(builder: Builder, left: Value, right: Value, addend: Value) -> Value:
    return emit_math_call(builder, "fmuladd", left, right, addend)


@intrinsic
def fma(_: object, left: Type, right: Type, addend: Type) -> Definition | None:
    """Return `left * right + addend`, with one rounding if the CPU has a fused multiply-add."""
    return _define_elementwise((left, right, addend), emit_fma)


def _emit_sqrt(builder: Builder, value: Value) -> Value:
    return emit_math_call(builder, "sqrt", value)


@intrinsic
def sqrt(_: object, value: Type) -> Definition | None:
    return _define_elementwise((value,), _emit_sqrt)


def _emit_clip(builder: Builder, value: Value, low: Value, high: Value) -> Value:
    value = builder.select(builder.fcmp_ordered("<", value, low), low, value)
    return builder.select(builder.fcmp_ordered(">", value, high), high, value)


@intrinsic
def clip(_: object, value: Type, low: Type, high: Type) -> Definition | None:
    """Clip `value` to [low, high]. NaN is preserved."""
    return _define_elementwise((value, low, high), _emit_clip)


def _emit_select(
    builder: Builder, value: Value, threshold: Value, if_greater: Value, otherwise: Value
) -> Value:
    return builder.select(builder.fcmp_ordered(">", value, threshold), if_greater, otherwise)


@intrinsic
def select_greater(
    _: object, value: Type, threshold: Type, if_greater: Type, otherwise: Type
) -> Definition | None:
    """Return `np.where(value > threshold, if_greater, otherwise)`."""
    return _define_elementwise((value, threshold, if_greater, otherwise), _emit_select)


def _emit_polynomial(builder: Builder, value: Value, coefficients: Sequence[float]) -> Value:
    """Evaluate a polynomial by Horner's method. `coefficients` starts with the highest degree."""
    result = value.type(coefficients[0])
    for coefficient in coefficients[1:]:
        result = emit_fma(builder, result, value, value.type(coefficient))
    return result


def _emit_exp2(builder: Builder, value: Value) -> Value:
    """Compute 2**round(value) in the exponent bits, times a Taylor series of the remainder."""
    float_type = value.type
    int_type = ir.VectorType(I32, float_type.count)
    value = _emit_clip(builder, value, float_type(-MAX_EXPONENT), float_type(MAX_EXPONENT))
    shifted = builder.fadd(value, float_type(ROUNDING_OFFSET))
    rounded = builder.fsub(shifted, float_type(ROUNDING_OFFSET))
    remainder = builder.fsub(value, rounded)
    power_bits = builder.shl(builder.bitcast(shifted, int_type), int_type(MANTISSA_BITS))
    power = builder.bitcast(power_bits, float_type)
    return builder.fmul(_emit_polynomial(builder, remainder, EXP2_COEFFICIENTS), power)


@intrinsic
def exp2(_: object, vector: Type) -> Definition | None:
    """Return `2**vector`. Numba's `np.exp2` is a scalar library call."""
    return _define_elementwise((vector,), _emit_exp2)


def _emit_log2(builder: Builder, value: Value) -> Value:
    """Compute the exponent, plus a series in s = (mantissa - 1) / (mantissa + 1)."""
    float_type = value.type
    int_type = ir.VectorType(I32, float_type.count)
    bits = builder.bitcast(value, int_type)
    # Subtracting SQRT_HALF_BITS puts the mantissa in [sqrt(1/2), sqrt(2)).
    exponent = builder.ashr(builder.sub(bits, int_type(SQRT_HALF_BITS)), int_type(MANTISSA_BITS))
    mantissa_bits = builder.sub(bits, builder.shl(exponent, int_type(MANTISSA_BITS)))
    mantissa = builder.bitcast(mantissa_bits, float_type)
    one = float_type(1.0)
    ratio = builder.fdiv(builder.fsub(mantissa, one), builder.fadd(mantissa, one))
    series = _emit_polynomial(builder, builder.fmul(ratio, ratio), LOG2_COEFFICIENTS)
    return emit_fma(builder, ratio, series, builder.sitofp(exponent, float_type))


@intrinsic
def log2(_: object, vector: Type) -> Definition | None:
    """Return the base-2 logarithm of `vector`. Only lanes with a positive value are meaningful."""
    return _define_elementwise((vector,), _emit_log2)


@jit_helper
def logistic(vector: Vector) -> Vector:
    """Return `1 / (1 + exp(-vector))`."""
    return 1 / (1 + exp2(vector * -LOG2_E))
