"""Ranking features that compare candidates with a user: by vectors, by tags and by item features.

Each function writes consecutive features of `candidates.feature_values`, from `first_feature`. The
values of a padding candidate are unspecified. The candidate_count is a multiple of LANES, and `rows`
is the (batch_size,) int row of each query in the profiles.
"""

import numpy as np

from fastcf.kernels.ranking.candidates import Candidates
from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.launch import ParallelKernel, split_evenly
from fastcf.kernels.runtime.layout import (
    LANES,
    LANES_SQUARED,
    Csr,
    Floats,
    Ints,
    PackedRows,
    view_packed_rows,
)
from fastcf.kernels.runtime.simd import compute_partial_dot, fma, load_row, store_vector

EPSILON = np.float32(1e-20)


def compute_vector_similarities(
    candidates: Candidates,
    first_feature: int,
    rows: Ints,
    profiles: tuple[Csr, ...],
    profile_indices: Ints,
    user_vectors: Floats,
    item_vectors: Floats,
    inverse_norms: Floats,
) -> None:
    """Write `2 + len(profile_indices)` features of each candidate's vector.

    They are its dot product and its cosine with the user's vector, and then, for each profile, its
    cosine with the weighted sum of the unit vectors of the profile's items.

    Args:
        profiles: (row_count, item_count) matrices of one Numba type.
        profile_indices: 1-D int indices into `profiles`.
        user_vectors: (batch_size, width) float32, padded.
        item_vectors: (item_count, width) float32, padded.
        inverse_norms: (item_count,) float32 reciprocals of the norms of `item_vectors`.
    """
    boundaries = split_evenly(len(rows), 32)
    _compute_vector_similarities(
        len(boundaries) - 1,
        candidates.items.size * 4,
        boundaries,
        candidates,
        first_feature,
        rows,
        profiles,
        profile_indices,
        view_packed_rows(user_vectors),
        view_packed_rows(item_vectors),
        inverse_norms,
    )


def compute_tag_similarities(
    candidates: Candidates,
    first_feature: int,
    rows: Ints,
    profiles: tuple[Csr, ...],
    profile_indices: Ints,
    tag_profile_index: int,
    item_tags: Csr,
    tag_count: int,
) -> None:
    """Write one feature per profile: the cosine of a candidate's tags with `profile @ item_tags`.

    Args:
        profiles: (row_count, item_count) matrices of one Numba type.
        profile_indices: 1-D int indices into `profiles`.
        tag_profile_index: The profile that is (row_count, tag_count), and so is used directly.
        item_tags: (item_count, tag_count), with rows of unit norm.
    """
    boundaries = split_evenly(len(rows), 64)
    _compute_tag_similarities(
        len(boundaries) - 1,
        candidates.items.size * 4,
        boundaries,
        candidates,
        first_feature,
        rows,
        profiles,
        profile_indices,
        tag_profile_index,
        item_tags,
        tag_count,
    )


def compute_item_feature_distances(
    candidates: Candidates, first_feature: int, rows: Ints, profile: Csr, item_features: Floats
) -> None:
    """Write two features per item feature: its value, and its distance from the profile's mean.

    The distance is 0 for an empty profile.

    Args:
        profile: (row_count, item_count) weights of the mean.
        item_features: (item_count, item_feature_count) float32.
    """
    boundaries = split_evenly(len(rows), 64)
    _compute_item_feature_distances(
        len(boundaries) - 1,
        candidates.items.size,
        boundaries,
        candidates,
        first_feature,
        rows,
        profile,
        item_features,
    )


@ParallelKernel
def _compute_vector_similarities(
    chunk: int,
    boundaries: Ints,
    candidates: Candidates,
    first_feature: int,
    rows: Ints,
    profiles: tuple[Csr, ...],
    profile_indices: Ints,
    user_vectors: PackedRows,
    item_vectors: PackedRows,
    inverse_norms: Floats,
) -> None:
    """Run `compute_vector_similarities` on a chunk of queries. `candidates` is the output."""
    partial_dots = simd.allocate_stack(LANES_SQUARED)
    item_scales = simd.allocate_stack(LANES)
    for query in range(boundaries[chunk], boundaries[chunk + 1]):
        items = candidates.items[query]
        # Source 0 is the user's vector, and the others are the profiles.
        for source in range(1 + len(profile_indices)):
            vector = load_row(user_vectors, query)
            out = candidates.feature_values[query, first_feature + source :]
            if source > 0:
                indptr, profile_items, weights = profiles[profile_indices[source - 1]]
                vector = simd.broadcast_scalar(vector, np.float32(0))
                for entry in range(indptr[rows[query]], indptr[rows[query] + 1]):
                    profile_item = profile_items[entry]
                    item_vector = load_row(item_vectors, profile_item)
                    vector = fma(item_vector, weights[entry] * inverse_norms[profile_item], vector)
            squared_norm = simd.reduce_sum(compute_partial_dot(vector, vector))
            scale = 1 / simd.sqrt(squared_norm + EPSILON)
            for offset in range(0, len(items), LANES):
                for lane in range(LANES):
                    item = max(items[offset + lane], 0)
                    partial_dot = compute_partial_dot(vector, load_row(item_vectors, item))
                    store_vector(partial_dots, lane * LANES, partial_dot)
                    item_scales[lane] = inverse_norms[item]
                dots = simd.reduce_rows(partial_dots, 0)
                store_vector(out[1], offset, dots * simd.load_vector(item_scales, 0) * scale)
                if source == 0:
                    store_vector(out[0], offset, dots)


@ParallelKernel
def _compute_tag_similarities(
    chunk: int,
    boundaries: Ints,
    candidates: Candidates,
    first_feature: int,
    rows: Ints,
    profiles: tuple[Csr, ...],
    profile_indices: Ints,
    tag_profile_index: int,
    item_tags: Csr,
    tag_count: int,
) -> None:
    """Run `compute_tag_similarities` on a chunk of queries. `candidates` is the output."""
    tag_indptr, tags, tag_values = item_tags
    tag_sums = np.zeros(tag_count, np.float32)
    nonzero_tags = np.empty(tag_count + 1, np.int32)
    for query in range(boundaries[chunk], boundaries[chunk + 1]):
        for feature in range(len(profile_indices)):
            indptr, columns, weights = profiles[profile_indices[feature]]
            nonzero_count = 0
            for profile_entry in range(indptr[rows[query]], indptr[rows[query] + 1]):
                column = columns[profile_entry]
                if profile_indices[feature] == tag_profile_index:
                    tag_sums[column] = weights[profile_entry]
                    nonzero_tags[nonzero_count] = column
                    nonzero_count += 1
                    continue
                for entry in range(
                    np.uint64(tag_indptr[column]), np.uint64(tag_indptr[column + 1])
                ):
                    # A branch-free append. Each term is positive, so a tag is appended once.
                    tag = np.uint64(tags[entry])
                    nonzero_tags[nonzero_count] = tag
                    nonzero_count += tag_sums[tag] == 0
                    tag_sums[tag] += max(weights[profile_entry] * tag_values[entry], EPSILON)

            squared_norm = EPSILON
            for nonzero_tag in nonzero_tags[:nonzero_count]:
                tag_sum = tag_sums[np.uint64(nonzero_tag)]
                squared_norm = fma(tag_sum, tag_sum, squared_norm)
            scale = 1 / simd.sqrt(squared_norm)
            out = candidates.feature_values[query, first_feature + feature]
            for position in range(len(out)):
                item = max(candidates.items[query, position], 0)
                start = np.uint64(tag_indptr[item])
                stop = np.uint64(tag_indptr[item + int(nonzero_count > 0)])  # empty without tags
                dot = np.float32(0)
                for entry in range(start, stop):
                    dot = fma(tag_values[entry], tag_sums[np.uint64(tags[entry])], dot)
                out[position] = dot * scale
            for nonzero_tag in nonzero_tags[:nonzero_count]:
                tag_sums[np.uint64(nonzero_tag)] = 0


@ParallelKernel
def _compute_item_feature_distances(
    chunk: int,
    boundaries: Ints,
    candidates: Candidates,
    first_feature: int,
    rows: Ints,
    profile: Csr,
    item_features: Floats,
) -> None:
    """Run `compute_item_feature_distances` on a chunk of queries. `candidates` is the output."""
    indptr, items, weights = profile
    for query in range(boundaries[chunk], boundaries[chunk + 1]):
        for column in range(item_features.shape[1]):
            weighted_sum = np.float32(0)
            weight_sum = np.float32(0)
            for entry in range(np.uint64(indptr[rows[query]]), np.uint64(indptr[rows[query] + 1])):
                value = item_features[np.uint64(items[entry]), column]
                weighted_sum = fma(weights[entry], value, weighted_sum)
                weight_sum += weights[entry]
            mean = weighted_sum / max(weight_sum, EPSILON)
            has_mean = weight_sum > 0
            out = candidates.feature_values[query, first_feature + 2 * column :]
            for position in range(out.shape[1]):
                value = item_features[max(candidates.items[query, position], 0), column]
                out[0, position] = value
                out[1, position] = abs(value - mean) * has_mean
