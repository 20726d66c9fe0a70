"""Running sums over the sweeps of a Markov chain."""

from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.launch import ParallelKernel, split_evenly
from fastcf.kernels.runtime.layout import LANES, Floats, Ints


def accumulate_moments(means: Floats, draws: Floats, sums: Floats) -> None:
    """Add `means`, `means ** 2` and `(draws - means) ** 2` to `sums[0]`, `sums[1]` and `sums[2]`.

    Args:
        means, draws: float32 of one shape.
        sums: (3, *means.shape) float32, updated.
    """
    boundaries = split_evenly(means.size, 1 << 14)
    _accumulate_moments(len(boundaries) - 1, means.size / 2, boundaries, means, draws, sums)


@ParallelKernel
def _accumulate_moments(
    chunk: int, boundaries: Ints, means: Floats, draws: Floats, sums: Floats
) -> None:
    """Run `accumulate_moments` on a chunk of `means.flat`. `sums` is updated."""
    zero = simd.zeros(LANES)
    stop = boundaries[chunk + 1]
    for offset in range(boundaries[chunk], stop, LANES):
        count = stop - offset
        mean = simd.load_masked(means, offset, count, zero)
        deviation = simd.load_masked(draws, offset, count, zero) - mean
        terms = (mean, mean * mean, deviation * deviation)
        for moment in range(3):
            sum_offset = moment * means.size + offset
            previous = simd.load_masked(sums, sum_offset, count, zero)
            simd.store_masked(sums, sum_offset, count, previous + terms[moment])
