"""Type aliases and LLVM IR helpers for writing Numba intrinsics.

An intrinsic is called at compile time with a typing context and the Numba types of its arguments.
It returns a `Definition`, or None to reject those types. Its docstring describes the run-time call.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from llvmlite import ir
from numba.core import base, cgutils, types, typing

Context: TypeAlias = base.BaseContext
Builder: TypeAlias = ir.IRBuilder
Signature: TypeAlias = typing.Signature
Type: TypeAlias = types.Type
Value: TypeAlias = ir.Value
Arguments: TypeAlias = Sequence[Value]
Emitter: TypeAlias = Callable[[Context, Builder, Signature, Arguments], Value]
Definition: TypeAlias = tuple[Signature, Emitter]

F32 = ir.FloatType()
I32 = ir.IntType(32)
I64 = ir.IntType(64)


def get_element_pointer(
    context: Context, builder: Builder, array_type: Type, array: Value, offset: Value
) -> Value:
    """Return a pointer to `array.flat[offset]`, without a bounds check."""
    data_pointer = context.make_array(array_type)(context, builder, array).data
    return builder.gep(data_pointer, [offset])


def emit_function_call(builder: Builder, name: str, return_type: ir.Type, args: Arguments) -> Value:
    """Declare the LLVM function `name` if necessary, and call it."""
    function_type = ir.FunctionType(return_type, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, args)


def emit_math_call(builder: Builder, name: str, *args: Value) -> Value:
    """Call `llvm.<name>` on float32 scalars or LLVM vectors of one type."""
    value_type = args[0].type
    suffix = f"v{value_type.count}f32" if isinstance(value_type, ir.VectorType) else "f32"
    return emit_function_call(builder, f"llvm.{name}.{suffix}", value_type, args)


def emit_shuffle(builder: Builder, left: Value, right: Value, lanes: Sequence[int]) -> Value:
    """Select `lanes` from the concatenation of the LLVM vectors `left` and `right`."""
    return builder.shuffle_vector(left, right, ir.VectorType(I32, len(lanes))(list(lanes)))
