"""Explicit float32 SIMD vectors for Numba kernels.

A vector consists of 16-lane subvectors and at most one final 8-lane subvector, which LLVM maps to
AVX-512, AVX2 or NEON registers. (LLVM scalarizes one long vector unless its length is a power of
two.) The operators +, -, * and / apply lane by lane, and broadcast a scalar operand.
"""

from fastcf.kernels.runtime.simd.arithmetic import (
    LOG2_E,
    clip,
    exp2,
    fma,
    log2,
    logistic,
    select_greater,
    sqrt,
)
from fastcf.kernels.runtime.simd.memory import (
    allocate_stack,
    load_masked,
    load_row,
    load_vector,
    prefetch_line,
    prefetch_lines,
    prefetch_row,
    prefetch_row_for_write,
    store_masked,
    store_vector,
)
from fastcf.kernels.runtime.simd.reductions import (
    compare_not_less,
    compute_partial_dot,
    count_trailing_zeros,
    reduce_max,
    reduce_rows,
    reduce_sum,
)
from fastcf.kernels.runtime.simd.vector import (
    REGISTER_LANES,
    TILE_WIDTH,
    Vector,
    broadcast_scalar,
    has_wide_registers,
    zeros,
)

__all__ = [
    "LOG2_E",
    "REGISTER_LANES",
    "TILE_WIDTH",
    "Vector",
    "allocate_stack",
    "broadcast_scalar",
    "clip",
    "compare_not_less",
    "compute_partial_dot",
    "count_trailing_zeros",
    "exp2",
    "fma",
    "has_wide_registers",
    "load_masked",
    "load_row",
    "load_vector",
    "log2",
    "logistic",
    "prefetch_line",
    "prefetch_lines",
    "prefetch_row",
    "prefetch_row_for_write",
    "reduce_max",
    "reduce_rows",
    "reduce_sum",
    "select_greater",
    "sqrt",
    "store_masked",
    "store_vector",
    "zeros",
]
