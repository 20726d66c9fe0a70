"""The softmax cross-entropy loss of a linear ranker, and its gradient."""

from typing import NamedTuple

import numpy as np

from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import ParallelKernel, split_evenly
from fastcf.kernels.runtime.layout import LANES, Floats, Ints, allocate_scratch
from fastcf.kernels.runtime.simd import LOG2_E, Vector, fma, load_vector, reduce_sum, store_vector

MIN_LOG_PROBABILITY = -80  # to base 2. Lower values would lead to slow subnormal numbers.
# The transforms of a feature value: itself, `sqrt(max(value, 0))`, and that times the candidate's
# centered log popularity.
LINEAR, SQRT, POPULARITY_SQRT = range(3)
TRANSFORM_COUNT = 3


class SoftmaxExamples(NamedTuple):
    """Training examples, each of which is a list of candidates.

    A candidate's score is the sum over features and terms of `weight * term_factor * transform(value)`.

    Attributes:
        feature_values: (example_count, feature_count, candidate_count) float32.
        term_factors: (example_count, feature_count, term_count) float32.
        term_transforms: (term_count,) int: LINEAR, SQRT or POPULARITY_SQRT.
        centered_log_popularity: (example_count, candidate_count) float32.
        candidate_mask: (example_count, candidate_count) float32: 1, or 0 for padding.
        labels: (example_count, candidate_count) float32, positive for a relevant candidate.
    """

    feature_values: Floats
    term_factors: Floats
    term_transforms: Ints
    centered_log_popularity: Floats
    candidate_mask: Floats
    labels: Floats


def compute_softmax_loss(
    examples: SoftmaxExamples, weights: Floats
) -> tuple[float, Floats, Floats]:
    """Compute the loss of `examples` at the (feature_count, term_count) `weights`.

    Returns:
        The summed loss, its (feature_count, term_count) float64 gradient, and the
        (example_count, candidate_count) float32 probabilities.
    """
    boundaries = split_evenly(len(examples.feature_values), 32)
    chunk_count = len(boundaries) - 1
    chunk_losses = np.zeros(chunk_count)
    chunk_gradients = np.zeros((chunk_count, *weights.shape))
    probabilities = np.empty_like(examples.labels)
    _compute_loss(
        chunk_count,
        examples.feature_values.size / 4,
        boundaries,
        examples,
        weights.astype(np.float32),
        chunk_losses,
        chunk_gradients,
        probabilities,
    )
    return float(chunk_losses.sum()), chunk_gradients.sum(axis=0), probabilities


@jit_helper
def _load_padded(array: Floats, row: int, offset: int) -> Vector:
    """Return 16 values at `offset` of a row along the last axis, with zeros past the row's end."""
    length = array.shape[-1]
    return simd.load_masked(array, row * length + offset, length - offset, simd.zeros(LANES))


@ParallelKernel
def _compute_loss(
    chunk: int,
    boundaries: Ints,
    examples: SoftmaxExamples,
    weights: Floats,
    chunk_losses: Floats,
    chunk_gradients: Floats,
    probabilities: Floats,
) -> None:
    """Run `compute_softmax_loss` on a chunk of examples.

    Args:
        weights: (feature_count, term_count) float32.
        chunk_losses: (chunk_count,) float64, updated.
        chunk_gradients: (chunk_count, feature_count, term_count) float64, updated.
        probabilities: (example_count, candidate_count) float32, output.
    """
    feature_values, term_factors, transforms, log_popularity, candidate_mask, labels = examples
    feature_count = feature_values.shape[1]
    candidate_count = feature_values.shape[2]
    zero = simd.zeros(LANES)
    width = -(-candidate_count // LANES) * LANES
    logits = allocate_scratch(width)  # to base 2, and then replaced by their gradients
    sqrt_values = allocate_scratch(feature_count * width)
    by_transform = simd.allocate_stack(TRANSFORM_COUNT)  # one feature's weights, or their gradients
    for example in range(boundaries[chunk], boundaries[chunk + 1]):
        # Compute the logits.
        for offset in range(0, width, LANES):
            mask = _load_padded(candidate_mask, example, offset)
            store_vector(logits, offset, simd.select_greater(mask, 0, zero, -1e30))
        for feature in range(feature_count):
            by_transform[LINEAR] = by_transform[SQRT] = by_transform[POPULARITY_SQRT] = 0
            for term in range(len(transforms)):
                weight = LOG2_E * term_factors[example, feature, term] * weights[feature, term]
                by_transform[transforms[term]] += weight
            for offset in range(0, width, LANES):
                values = _load_padded(feature_values, example * feature_count + feature, offset)
                roots = simd.sqrt(simd.select_greater(values, 0, values, 0))
                store_vector(sqrt_values, feature * width + offset, roots)
                sums = fma(values, by_transform[LINEAR], load_vector(logits, offset))
                popularity = _load_padded(log_popularity, example, offset)
                sqrt_weight = fma(popularity, by_transform[POPULARITY_SQRT], by_transform[SQRT])
                store_vector(logits, offset, fma(roots, sqrt_weight, sums))

        # Compute the probabilities and the loss.
        max_logit = np.float32(-np.inf)
        for offset in range(0, width, LANES):
            max_logit = max(max_logit, simd.reduce_max(load_vector(logits, offset)))
        exp_sums = zero
        label_sums = zero
        for offset in range(0, width, LANES):
            shifted = simd.clip(load_vector(logits, offset) - max_logit, MIN_LOG_PROBABILITY, 0)
            store_vector(logits, offset, shifted)
            exp_sums = exp_sums + simd.exp2(shifted)
            label_sums = label_sums + _load_padded(labels, example, offset)
        log_normalizer = simd.log2(zero + reduce_sum(exp_sums))
        log_likelihood = zero
        for offset in range(0, width, LANES):
            log_probability = load_vector(logits, offset) - log_normalizer
            label = _load_padded(labels, example, offset)
            log_likelihood = fma(label, log_probability, log_likelihood)
            probability = simd.exp2(log_probability)
            out_offset = example * candidate_count + offset
            simd.store_masked(probabilities, out_offset, candidate_count - offset, probability)
            store_vector(logits, offset, probability * reduce_sum(label_sums) - label)
        chunk_losses[chunk] -= reduce_sum(log_likelihood) / LOG2_E

        # Propagate the gradients of the logits to the weights.
        for feature in range(feature_count):
            linear_sums = sqrt_sums = popularity_sums = zero
            for offset in range(0, width, LANES):
                values = _load_padded(feature_values, example * feature_count + feature, offset)
                logit_gradients = load_vector(logits, offset)
                linear_sums = fma(values, logit_gradients, linear_sums)
                products = load_vector(sqrt_values, feature * width + offset) * logit_gradients
                sqrt_sums = sqrt_sums + products
                popularity = _load_padded(log_popularity, example, offset)
                popularity_sums = fma(products, popularity, popularity_sums)
            by_transform[LINEAR] = reduce_sum(linear_sums)
            by_transform[SQRT] = reduce_sum(sqrt_sums)
            by_transform[POPULARITY_SQRT] = reduce_sum(popularity_sums)
            for term in range(len(transforms)):
                gradient = term_factors[example, feature, term] * by_transform[transforms[term]]
                chunk_gradients[chunk, feature, term] += gradient
