"""The vector type, its constructors, and the register width of the target CPU."""

from typing import Any, TypeAlias

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from fastcf.kernels.runtime.codegen import (
    F32,
    I32,
    Arguments,
    Builder,
    Context,
    Definition,
    Signature,
    Type,
    Value,
    emit_shuffle,
)
from fastcf.kernels.runtime.layout import FLOAT_BYTES, HALF_LANES, LANES

Vector: TypeAlias = Any  # for annotations: a value of `VectorType` exists only in compiled code
SUBVECTOR = ir.VectorType(F32, LANES)
HALF_SUBVECTOR = ir.VectorType(F32, HALF_LANES)


def has_cpu_feature(feature: str) -> bool:
    """Return whether the compilation target has an LLVM feature, such as "avx2"."""
    features = numba.config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return f"+{feature}" in features.split(",")


def has_wide_registers() -> bool:
    """Return whether the compilation target has AVX-512's 32 registers of 16 lanes."""
    return has_cpu_feature("avx512f")


REGISTER_LANES = LANES if has_wide_registers() else HALF_LANES
# The column count at which four rows of accumulators fit in registers.
TILE_WIDTH = 64 if has_wide_registers() else 16


class VectorType(types.Type):
    """The Numba type of a vector of `lane_count` float32 values, a multiple of HALF_LANES."""

    def __init__(self, lane_count: int) -> None:
        self.lane_count = lane_count
        super().__init__(f"Vector{lane_count}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    """Represents a vector as an LLVM struct of its subvectors."""

    def __init__(self, model_manager: object, vector_type: VectorType) -> None:
        struct_type = ir.LiteralStructType(get_subvector_types(vector_type.lane_count))
        super().__init__(model_manager, vector_type, struct_type)


def get_subvector_types(lane_count: int) -> list[ir.VectorType]:
    """Return the LLVM types of the subvectors of a vector with `lane_count` lanes."""
    full_count, remaining_lanes = divmod(lane_count, LANES)
    return [SUBVECTOR] * full_count + [HALF_SUBVECTOR] * (remaining_lanes // HALF_LANES)


def get_lane_count(value_type: Type) -> int:
    """Return the width of a vector type, or of one row of a `PackedRows` type."""
    if isinstance(value_type, VectorType):
        return value_type.lane_count
    return int(value_type.dtype.count // FLOAT_BYTES)


def emit_broadcast(builder: Builder, scalar: Value, lane_count: int) -> list[Value]:
    """Return the subvectors of a vector that has `scalar` in each of `lane_count` lanes."""
    undefined = ir.VectorType(scalar.type, HALF_LANES)(ir.Undefined)
    source = builder.insert_element(undefined, scalar, I32(0))
    widths = [subvector_type.count for subvector_type in get_subvector_types(lane_count)]
    subvector_by_width = {
        width: emit_shuffle(builder, source, source, [0] * width) for width in dict.fromkeys(widths)
    }
    return [subvector_by_width[width] for width in widths]


def unpack_operand(
    context: Context, builder: Builder, operand: Value, operand_type: Type, lane_count: int
) -> list[Value]:
    """Return the subvectors of a vector, or of a scalar broadcast to `lane_count` lanes."""
    if isinstance(operand_type, VectorType):
        return list(cgutils.unpack_tuple(builder, operand))
    scalar = context.cast(builder, operand, operand_type, types.float32)
    return emit_broadcast(builder, scalar, lane_count)


@intrinsic(prefer_literal=True)
def zeros(_: object, lane_count: Type) -> Definition | None:
    """Return a vector of zeros. `lane_count` must be a compile-time constant."""
    if not isinstance(lane_count, types.IntegerLiteral):
        return None
    vector_type = VectorType(lane_count.literal_value)
    return vector_type(lane_count), lambda context, *_: context.get_constant_null(vector_type)


@intrinsic
def broadcast_scalar(_: object, template: Type, scalar: Type) -> Definition:
    """Return a vector of copies of `scalar`, as wide as `template`: a vector or `PackedRows`."""
    lane_count = get_lane_count(template)

    def emit_vector(context: Context, builder: Builder, _: Signature, args: Arguments) -> Value:
        return cgutils.pack_struct(builder, emit_broadcast(builder, args[1], lane_count))

    return VectorType(lane_count)(template, types.float32), emit_vector
