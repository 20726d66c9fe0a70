"""Inference in tag-based semantic analysis, for a block of 16 users at a time, one per lane.

u is a user, i an item, and t a tag, which acts as a topic. w is the weight of a user's item: 1 if it
is labeled, or else its workset weight. An array of p(i|t) has one float32 per entry of `item_tags`.

p(t|u) is not stored: it is recomputed from the user's items and p(i|t). An item of several users in
a block is visited once, at a cost proportional to its tag count.
"""

from typing import NamedTuple

import numpy as np

from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.jit import jit_helper, jit_serial
from fastcf.kernels.runtime.layout import LANES, LANES_SQUARED, Csr, Floats, Ints, allocate_scratch
from fastcf.kernels.runtime.simd import Vector, fma, load_vector, select_greater, store_vector

MIN_PROBABILITY = 1e-30


class TopicModel(NamedTuple):
    """The item side of the model, and its hyperparameters.

    Attributes:
        item_tags: (item_count, tag_count) tag counts, normalized so that each row sums to 1.
        tag_count: The number of topics.
        alpha: The weight of the EM estimate of p(t|u). Its initial value has `1 - alpha`.
        annealing: The exponent of tempered EM, which the paper calls lambda.
    """

    item_tags: Csr
    tag_count: int
    alpha: float
    annealing: float


class UserEntries(NamedTuple):
    """The user side of the model.

    Attributes:
        labeled_items: (user_count, item_count). Its values are not read.
        workset: (user_count, workset_size) int32 unlabeled items, padded with -1. The size may be 0.
        workset_weights: (user_count, workset_size) float32.
        user_tags: (user_count, tag_count) initial p(t|u). If it has no rows, equation 2 is used.
    """

    labeled_items: Csr
    workset: Ints
    workset_weights: Floats
    user_tags: Csr


class UserBlock(NamedTuple):
    """Scratch space for 16 users. Each float32 array holds one 16-lane vector per item or tag.

    Attributes:
        rows: (LANES,) int64 user of each lane, or -1.
        item_bitset: (item_count // 64 + 1,) int64. All zeros between calls.
        item_offsets: (item_count,) int64 offset in `weights` of each item in `items`.
        items: (item_count,) int64. It starts with the block's distinct items, in order.
        weights: w, for each of those items.
        initial: The initial p(t|u).
        current: The current p(t|u).
        tempered: `current ** annealing`.
        sums: The sum over items of `w * p(t|u,i) / tempered`.
    """

    rows: Ints
    item_bitset: Ints
    item_offsets: Ints
    items: Ints
    weights: Floats
    initial: Floats
    current: Floats
    tempered: Floats
    sums: Floats


@jit_serial
def allocate_block(model: TopicModel) -> UserBlock:
    """Return scratch space for `model`. Only `item_bitset` is initialized."""
    item_count = len(model.item_tags[0]) - 1
    return UserBlock(
        rows=np.empty(LANES, np.int64),
        item_bitset=np.zeros(item_count // 64 + 1, np.int64),
        item_offsets=np.empty(item_count, np.int64),
        items=np.empty(item_count, np.int64),
        weights=allocate_scratch(item_count * LANES),
        initial=allocate_scratch(model.tag_count * LANES),
        current=allocate_scratch(model.tag_count * LANES),
        tempered=allocate_scratch(model.tag_count * LANES),
        sums=allocate_scratch(model.tag_count * LANES),
    )


@jit_helper
def copy_vectors(source: Floats, destination: Floats) -> None:
    """Copy the 1-D float32 `source`, whose length is a multiple of LANES, to `destination`."""
    for offset in range(0, len(source), LANES):
        store_vector(destination, offset, load_vector(source, offset))


@jit_helper
def clear_vectors(array: Floats) -> None:
    """Zero the 1-D float32 `array`, whose length is a multiple of LANES."""
    for offset in range(0, len(array), LANES):
        store_vector(array, offset, simd.zeros(LANES))


@jit_helper
def gather_items(block: UserBlock, users: UserEntries) -> int:
    """Write `block.items`, `item_offsets` and `weights` for `block.rows`. Return the item count."""
    indptr, labeled_items, _ = users.labeled_items
    bitset = block.item_bitset
    item_offsets = block.item_offsets
    weights = block.weights
    for row in block.rows:
        if row >= 0:
            for item in labeled_items[indptr[row] : indptr[row + 1]]:
                bitset[np.uint64(item >> 6)] |= 1 << (item & 63)
            for item in users.workset[row]:
                if item >= 0:
                    bitset[np.uint64(item >> 6)] |= 1 << (item & 63)

    count = 0
    for word in range(len(bitset)):
        bitmask = bitset[word]
        bitset[word] = 0
        while bitmask:
            block_item = 64 * word + simd.count_trailing_zeros(bitmask)
            bitmask &= bitmask - 1
            block.items[np.uint64(count)] = block_item
            item_offsets[np.uint64(block_item)] = count * LANES
            store_vector(weights, count * LANES, simd.zeros(LANES))
            count += 1

    for lane in range(LANES):
        row = block.rows[lane]
        if row >= 0:
            for item in labeled_items[indptr[row] : indptr[row + 1]]:
                weights[np.uint64(item_offsets[np.uint64(item)] + lane)] = 1
            for position, item in enumerate(users.workset[row]):
                if item >= 0:
                    weight = users.workset_weights[row, position]
                    weights[np.uint64(item_offsets[np.uint64(item)] + lane)] = weight
    return count


@jit_helper
def scatter_to_tags(
    model: TopicModel, item: int, entry_values: Floats, scale: Vector, tag_vectors: Floats
) -> None:
    """Add `scale * entry_values[item, tag]` to `tag_vectors[tag]`, for each tag of `item`."""
    indptr, tags, _ = model.item_tags
    for entry in range(np.uint64(indptr[item]), np.uint64(indptr[item + 1])):
        offset = tags[entry] * LANES
        total = fma(scale, entry_values[entry], load_vector(tag_vectors, offset))
        store_vector(tag_vectors, offset, total)


@jit_helper
def sum_over_tags(
    model: TopicModel, item: int, entry_values: Floats, tag_vectors: Floats
) -> Vector:
    """Return the sum of `entry_values[item, tag] * tag_vectors[tag]` over the tags of `item`."""
    indptr, tags, _ = model.item_tags
    entry = np.uint64(indptr[item])
    stop = np.uint64(indptr[item + 1])
    one = np.uint64(1)
    even_sum = odd_sum = simd.zeros(LANES)  # two accumulators hide the multiply-add latency
    while entry + one < stop:
        even_vector = load_vector(tag_vectors, tags[entry] * LANES)
        even_sum = fma(even_vector, entry_values[entry], even_sum)
        odd_vector = load_vector(tag_vectors, tags[entry + one] * LANES)
        odd_sum = fma(odd_vector, entry_values[entry + one], odd_sum)
        entry += one + one
    if entry < stop:
        even_sum = fma(load_vector(tag_vectors, tags[entry] * LANES), entry_values[entry], even_sum)
    return even_sum + odd_sum


@jit_helper
def initialize_topics(
    block: UserBlock, item_count: int, users: UserEntries, model: TopicModel
) -> None:
    """Set `block.initial` and `block.current` from `users.user_tags`, or else by equation 2."""
    clear_vectors(block.initial)
    indptr, tags, tag_weights = users.user_tags
    if len(indptr) > 1:
        for lane in range(LANES):
            row = block.rows[lane]
            if row >= 0:
                for entry in range(indptr[row], indptr[row + 1]):
                    block.initial[tags[entry] * LANES + lane] = tag_weights[entry]
    else:
        _, _, tag_fractions = model.item_tags
        for index in range(item_count):
            weight = load_vector(block.weights, index * LANES)
            scatter_to_tags(model, block.items[index], tag_fractions, weight, block.initial)
    total = simd.zeros(LANES)
    for offset in range(0, len(block.initial), LANES):
        total = total + load_vector(block.initial, offset)
    scale = select_greater(total, MIN_PROBABILITY, 1 / total, 0)
    for offset in range(0, len(block.initial), LANES):
        probability = load_vector(block.initial, offset) * scale
        store_vector(block.initial, offset, probability)
        store_vector(block.current, offset, probability)


@jit_helper
def run_em_step(
    block: UserBlock, item_count: int, model: TopicModel, tempered: Floats, entry_sums: Floats
) -> None:
    """Advance `block.current` by one E and M step.

    Args:
        item_count: The result of `gather_items`.
        tempered: (entry_count,) float32 values of `p(i|t) ** annealing`.
        entry_sums: (entry_count,) float32, or empty. Updated with the sum over the block's users of
            `w * p(t|u,i) / tempered`.
    """
    indptr, tags, _ = model.item_tags
    for offset in range(0, len(block.current), LANES):
        probability = load_vector(block.current, offset)
        if model.annealing != 1:
            power = simd.exp2(simd.log2(probability) * model.annealing)
            probability = select_greater(probability, MIN_PROBABILITY, power, 0)
        store_vector(block.tempered, offset, probability)
    if model.alpha:
        clear_vectors(block.sums)
    partial_dots = simd.allocate_stack(LANES_SQUARED)
    for index in range(item_count):
        item = block.items[index]
        normalizer = sum_over_tags(model, item, tempered, block.tempered)
        scale = load_vector(block.weights, index * LANES) / normalizer
        scale = select_greater(normalizer, MIN_PROBABILITY, scale, 0)
        if model.alpha:
            scatter_to_tags(model, item, tempered, scale, block.sums)
        if not len(entry_sums):
            continue
        start = np.int64(indptr[item])
        stop = np.int64(indptr[item + 1])
        while start + LANES <= stop:
            for lane in range(LANES):
                topic = load_vector(block.tempered, tags[np.uint64(start + lane)] * LANES)
                store_vector(partial_dots, lane * LANES, simd.compute_partial_dot(scale, topic))
            totals = load_vector(entry_sums, start) + simd.reduce_rows(partial_dots, 0)
            store_vector(entry_sums, start, totals)
            start += LANES
        for entry in range(np.uint64(start), np.uint64(stop)):
            topic = load_vector(block.tempered, tags[entry] * LANES)
            entry_sums[entry] += simd.reduce_sum(scale * topic)
    if model.alpha:
        _update_topics(block, model.alpha)


@jit_helper
def _update_topics(block: UserBlock, alpha: float) -> None:
    """Set `block.current` to `alpha * estimate + (1 - alpha) * block.initial`: the M step."""
    total = simd.zeros(LANES)
    for offset in range(0, len(block.sums), LANES):
        total = fma(load_vector(block.sums, offset), load_vector(block.tempered, offset), total)
    for offset in range(0, len(block.sums), LANES):
        initial = load_vector(block.initial, offset)
        estimate = load_vector(block.sums, offset) * load_vector(block.tempered, offset) / total
        mixture = fma(estimate, alpha, initial * (1 - alpha))
        store_vector(
            block.current, offset, select_greater(total, MIN_PROBABILITY, mixture, initial)
        )


@jit_serial
def infer_topics(
    block: UserBlock, users: UserEntries, model: TopicModel, tempered_steps: Floats
) -> int:
    """Compute `block.current` for `block.rows`, and return the block's item count.

    Args:
        block: The output, except for its `rows`.
        tempered_steps: (step_count, entry_count) float32 `p(i|t) ** annealing` of each EM step.
    """
    item_count = gather_items(block, users)
    initialize_topics(block, item_count, users, model)
    for step in range(len(tempered_steps)):
        run_em_step(block, item_count, model, tempered_steps[step], block.sums[:0])
    return item_count
