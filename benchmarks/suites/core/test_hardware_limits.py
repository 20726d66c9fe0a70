"""The kernels against the machine's FMA rate and the bandwidth of its caches."""

import numpy as np

import fastcf
from benchmarks.baselines import THREAD_COUNT
from benchmarks.measurement import measure_seconds
from benchmarks.suites import passes
from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.launch import ParallelKernel
from fastcf.kernels.runtime.layout import allocate_aligned_zeros

ACCUMULATOR_LANES = 192 if simd.has_wide_registers() else 96  # twelve registers
READ_LANES = 64
BUFFER_BYTES = {"L1": 16 << 10, "L2": 256 << 10, "L3": 4 << 20, "memory": 256 << 20}
RANK = 20
VECTOR_LENGTH = 22  # RANK factors and two columns for the biases
PADDED_ROW_BYTES = 96  # 24 float32 values
# The objective reads an item's row and updates its gradient. SGD updates a user's and an item's row.
ROWS_MOVED_PER_RATING = {"objective": 3, "SGD epoch": 4}


@ParallelKernel
def _repeat_multiply_add(chunk, repeat_count, values):
    sums = simd.load_masked(values, 0, ACCUMULATOR_LANES, simd.zeros(ACCUMULATOR_LANES))
    for _ in range(repeat_count):
        sums = simd.fma(sums, values[0], values[1])
    values[ACCUMULATOR_LANES + chunk] = simd.reduce_sum(sums)


@ParallelKernel
def _repeat_read(chunk, repeat_count, buffers):
    buffer = buffers[chunk]
    sums = simd.zeros(READ_LANES)
    for _ in range(repeat_count):
        for offset in range(0, len(buffer), READ_LANES):
            sums = sums + simd.load_masked(buffer, offset, READ_LANES, sums)
    buffer[0] = simd.reduce_sum(sums)


def measure_fma_rate(repeat_count):
    """Return the multiply-adds per second of THREAD_COUNT threads."""
    values = np.zeros(2 * ACCUMULATOR_LANES, np.float32)
    # The first of the four rounds compiles the kernel.
    seconds = measure_seconds(
        lambda: _repeat_multiply_add(THREAD_COUNT, np.inf, repeat_count, values), 4
    )
    return THREAD_COUNT * repeat_count * ACCUMULATOR_LANES / seconds


def measure_bandwidth(buffer_bytes, total_bytes):
    """Return the bytes per second when each thread reads `total_bytes` from its buffer."""
    buffers = allocate_aligned_zeros(THREAD_COUNT, buffer_bytes // 4)
    buffers[:] = 0  # unwritten pages would all map to one physical page
    repeat_count = max(1, total_bytes // buffer_bytes)
    seconds = measure_seconds(lambda: _repeat_read(THREAD_COUNT, np.inf, repeat_count, buffers), 3)
    return THREAD_COUNT * repeat_count * buffer_bytes / seconds


def test_kernel_utilization(record, train_10m, is_short):
    repeat_count = 10**5 if is_short else 10**7
    fma_rate = measure_fma_rate(repeat_count)
    record("FMA rate, G/s", fma_rate / 1e9)
    bandwidths = {}
    for level, buffer_bytes in BUFFER_BYTES.items():
        bandwidths[level] = measure_bandwidth(buffer_bytes, 200 * repeat_count)
        record(f"{level} read, GB/s", bandwidths[level] / 1e9)

    for name, row_count in ROWS_MOVED_PER_RATING.items():
        seconds = measure_seconds(passes.FACTORIZATION_PASSES[name](train_10m, RANK), 3)
        bytes_per_second = train_10m.n_ratings * row_count * PADDED_ROW_BYTES / seconds
        record(f"{name}, fraction of L2 bandwidth", bytes_per_second / bandwidths["L2"])

    # Per rating and side, tiles of 8 registers cover a triangular matrix of VECTOR_LENGTH rows.
    tile_count = 4 if simd.has_wide_registers() else 6
    fma_count = 2 * train_10m.n_ratings * tile_count * 8 * simd.REGISTER_LANES
    seconds = measure_seconds(passes.build_gibbs_sweep(train_10m, RANK), 3)
    record("Gibbs sweep, fraction of FMA rate", fma_count / seconds / fma_rate)

    fma_count = len(train_10m.users) * len(train_10m.items) * VECTOR_LENGTH  # with skipped tiles
    seconds = measure_seconds(fastcf.TagRec().fit(train_10m).recommend, 3)
    record("top 10, fraction of FMA rate", fma_count / seconds / fma_rate)
