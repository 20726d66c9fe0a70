"""Top-N selection among candidates, by a linear model of their features and square roots."""

import numpy as np

from fastcf.kernels.ranking.candidates import Candidates
from fastcf.kernels.ranking.selection import Selection, push_item, sort_heap
from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.launch import ParallelKernel, split_evenly
from fastcf.kernels.runtime.layout import LANES, Floats, Ints


def select_by_blend(
    selection: Selection,
    candidates: Candidates,
    centered_log_popularity: Floats,
    weights: tuple[Floats, ...],
) -> None:
    """Select each query's best candidates. A candidate's score is the sum over its features of

        linear_weight * value
        + (sqrt_weight + popularity_weight * centered_log_popularity) * sqrt(max(value, 0))

    Args:
        selection: The output.
        candidates: Their candidate_count must be a multiple of LANES.
        centered_log_popularity: (batch_size, candidate_count) float32.
        weights: The linear, sqrt and popularity weights, each (batch_size, feature_count) float32.
    """
    boundaries = split_evenly(len(selection.rows), 64)
    _select_by_blend(
        len(boundaries) - 1,
        candidates.items.size * 2,
        boundaries,
        selection,
        candidates,
        centered_log_popularity,
        *weights,
    )


@ParallelKernel
def _select_by_blend(
    chunk: int,
    boundaries: Ints,
    selection: Selection,
    candidates: Candidates,
    centered_log_popularity: Floats,
    linear_weights: Floats,
    sqrt_weights: Floats,
    popularity_weights: Floats,
) -> None:
    """Run `select_by_blend` on a chunk of queries. `selection` is the output."""
    lane_scores = simd.allocate_stack(LANES)
    zero = simd.zeros(LANES)
    for query in range(boundaries[chunk], boundaries[chunk + 1]):
        items = candidates.items[query]
        for offset in range(0, len(items), LANES):
            scores = zero
            popularity = simd.load_vector(centered_log_popularity[query], offset)
            for feature in range(linear_weights.shape[1]):
                values = simd.load_vector(candidates.feature_values[query, feature], offset)
                sqrt_weight = simd.fma(
                    popularity, popularity_weights[query, feature], sqrt_weights[query, feature]
                )
                scores = simd.fma(values, linear_weights[query, feature], scores)
                sqrt_values = simd.sqrt(simd.select_greater(values, 0, values, 0))
                scores = simd.fma(sqrt_values, sqrt_weight, scores)
            simd.store_vector(lane_scores, 0, scores)
            bitmask = simd.compare_not_less(scores, selection.scores[query, 0])
            while bitmask:
                lane = simd.count_trailing_zeros(bitmask)
                bitmask &= bitmask - 1
                if items[offset + lane] >= 0:
                    push_item(selection, query, np.int64(items[offset + lane]), lane_scores[lane])
        sort_heap(selection, query)
