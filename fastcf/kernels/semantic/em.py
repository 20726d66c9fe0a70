"""Passes over all users for TSA and CFUI: the fused E and M step, the likelihood, and top-N lists.

The notation is that of `topics`. An array of `estimates` is (step_count + 1, entry_count) float32:
the tempered p(i|t) of each EM step so far, from which p(t|u) follows, and then the final p(i|t).
"""

import numpy as np

from fastcf.kernels.ranking.selection import (
    Selection,
    get_chunk_range,
    push_nonzero_item,
    sort_heap,
)
from fastcf.kernels.runtime import simd
from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import ParallelKernel, split_by_entries
from fastcf.kernels.runtime.layout import LANES, Floats, Ints
from fastcf.kernels.semantic.topics import (
    MIN_PROBABILITY,
    TopicModel,
    UserBlock,
    UserEntries,
    allocate_block,
    copy_vectors,
    infer_topics,
    run_em_step,
    sum_over_tags,
)

MAX_CHUNKS = 16  # each chunk has its own block, and its own sums for all entries


def _split_blocks(users: UserEntries) -> Ints:
    """Return chunk boundaries, in blocks of 16 users."""
    indptr, _, _ = users.labeled_items
    block_indptr = np.append(indptr[:-1:LANES], indptr[-1])
    return split_by_entries(block_indptr, min(MAX_CHUNKS, len(block_indptr) // 8 + 1))


def _estimate_work(users: UserEntries) -> int:
    _, labeled_items, _ = users.labeled_items
    return 4 * (len(labeled_items) + users.workset.size)


def run_em_pass(
    users: UserEntries, model: TopicModel, tempered_steps: Floats, cached_topics: Floats
) -> Floats:
    """Run the last of `tempered_steps` for all users.

    Args:
        tempered_steps: (step_count, entry_count) float32 values of `p(i|t) ** annealing`.
        cached_topics: (block_count, tag_count * LANES) float32 p(t|u) from the previous pass,
            updated. If it has no rows, the earlier steps are replayed instead.

    Returns:
        (entry_count,) float64 sums over the users of `w * p(t|u,i)`.
    """
    boundaries = _split_blocks(users)
    chunk_count = len(boundaries) - 1
    chunk_sums = np.zeros((chunk_count, tempered_steps.shape[1]), np.float32)
    work = _estimate_work(users)
    _run_em_pass(
        chunk_count, work, boundaries, users, model, tempered_steps, cached_topics, chunk_sums
    )
    return chunk_sums.sum(axis=0, dtype=np.float64) * tempered_steps[-1]


def compute_log_likelihood(
    users: UserEntries, model: TopicModel, estimates: Floats
) -> tuple[float, Floats]:
    """Return the sum of `w * log p(i|u)` where p(i|u) > 0, and p(i|u) of the workset.

    The second result is (user_count, workset_size) float32.
    """
    boundaries = _split_blocks(users)
    chunk_count = len(boundaries) - 1
    chunk_sums = np.zeros(chunk_count)
    probabilities = np.zeros(users.workset.shape, np.float32)
    work = _estimate_work(users)
    _compute_log_likelihood(
        chunk_count, work, boundaries, users, model, estimates, chunk_sums, probabilities
    )
    return float(chunk_sums.sum() * np.log(2)), probabilities


def compute_user_topics(
    rows: Ints, users: UserEntries, model: TopicModel, estimates: Floats
) -> Floats:
    """Return p(t|u) for the 1-D int `rows` of `users`, as (len(rows), tag_count) float32."""
    topics = np.empty((len(rows), model.tag_count), np.float32)
    _compute_user_topics(1, 0, rows, users, model, estimates, topics)
    return topics


def select_by_topics(
    selection: Selection, users: UserEntries, model: TopicModel, estimates: Floats, items: Ints
) -> None:
    """Select each query's workset in its order, and then the `items` with the highest p(i|u).

    Args:
        selection: The output. Its rows index `users`.
        items: 1-D int items to score. An order of decreasing popularity saves heap updates.
    """
    batch_size = len(selection.rows)
    chunk_count = min(64, batch_size // (8 * LANES) + 1)
    _, tags, _ = model.item_tags
    work = batch_size * len(tags) / 64
    _select_by_topics(chunk_count, work, chunk_count, selection, users, model, estimates, items)


@jit_helper
def _assign_block_rows(block: UserBlock, block_index: int, users: UserEntries) -> None:
    for lane in range(LANES):
        row = block_index * LANES + lane
        block.rows[lane] = row if row < len(users.workset) else -1


@ParallelKernel
def _run_em_pass(
    chunk: int,
    boundaries: Ints,
    users: UserEntries,
    model: TopicModel,
    tempered_steps: Floats,
    cached_topics: Floats,
    chunk_sums: Floats,
) -> None:
    """Run `run_em_pass` on a chunk of blocks.

    `cached_topics` and the (chunk_count, entry_count) float32 `chunk_sums` are updated.
    """
    block = allocate_block(model)
    last_step = len(tempered_steps) - 1
    is_cached = len(cached_topics) > 0
    for block_index in range(boundaries[chunk], boundaries[chunk + 1]):
        _assign_block_rows(block, block_index, users)
        replayed_count = 0 if is_cached else last_step
        item_count = infer_topics(block, users, model, tempered_steps[:replayed_count])
        if is_cached and last_step:
            copy_vectors(cached_topics[block_index], block.current)
        run_em_step(block, item_count, model, tempered_steps[last_step], chunk_sums[chunk])
        if is_cached:
            copy_vectors(block.current, cached_topics[block_index])


@ParallelKernel
def _compute_log_likelihood(
    chunk: int,
    boundaries: Ints,
    users: UserEntries,
    model: TopicModel,
    estimates: Floats,
    chunk_sums: Floats,
    probabilities: Floats,
) -> None:
    """Run `compute_log_likelihood` on a chunk of blocks.

    Args:
        chunk_sums: (chunk_count,) float64 log2 likelihoods, updated.
        probabilities: (user_count, workset_size) float32, output.
    """
    block = allocate_block(model)
    step_count = len(estimates) - 1
    final_estimate = estimates[step_count]
    for block_index in range(boundaries[chunk], boundaries[chunk + 1]):
        _assign_block_rows(block, block_index, users)
        log_likelihood = simd.zeros(LANES)
        item_count = infer_topics(block, users, model, estimates[:step_count])
        for index in range(item_count):
            probability = sum_over_tags(model, block.items[index], final_estimate, block.current)
            term = simd.load_vector(block.weights, index * LANES) * simd.log2(probability)
            term = simd.select_greater(probability, MIN_PROBABILITY, term, 0)
            log_likelihood = log_likelihood + term
            simd.store_vector(block.weights, index * LANES, probability)  # reuses the buffer
        chunk_sums[chunk] += simd.reduce_sum(log_likelihood)
        for lane in range(LANES):
            row = block.rows[lane]
            if row >= 0:
                for position, item in enumerate(users.workset[row]):
                    if item >= 0:
                        probabilities[row, position] = block.weights[
                            block.item_offsets[item] + lane
                        ]


@ParallelKernel
def _compute_user_topics(
    _chunk: int,
    rows: Ints,
    users: UserEntries,
    model: TopicModel,
    estimates: Floats,
    topics: Floats,
) -> None:
    """Run `compute_user_topics` as a single chunk. `topics` is the output."""
    block = allocate_block(model)
    for start in range(0, len(rows), LANES):
        for lane in range(LANES):
            block.rows[lane] = rows[start + lane] if start + lane < len(rows) else -1
        infer_topics(block, users, model, estimates[: len(estimates) - 1])
        for lane in range(min(LANES, len(rows) - start)):
            for tag in range(model.tag_count):
                topics[start + lane, tag] = block.current[tag * LANES + lane]


@jit_helper
def _push_workset(selection: Selection, query: int, workset: Ints) -> None:
    """Push one user's `workset` with scores that decrease from 2, and exceed any probability."""
    for position in range(len(workset)):
        score = np.float32(2 - position / len(workset))
        if workset[position] < 0 or score < selection.scores[query, 0]:
            break
        push_nonzero_item(selection, query, np.int64(workset[position]), score)


@jit_helper
def _is_in_workset(workset: Ints, item: int) -> bool:
    is_present = False
    for position in range(len(workset)):  # without an early exit, LLVM vectorizes the loop
        is_present |= workset[position] == item
    return is_present


@ParallelKernel
def _select_by_topics(
    chunk: int,
    chunk_count: int,
    selection: Selection,
    users: UserEntries,
    model: TopicModel,
    estimates: Floats,
    items: Ints,
) -> None:
    """Run `select_by_topics` on a chunk of queries, 16 at a time. `selection` is the output."""
    block = allocate_block(model)
    step_count = len(estimates) - 1
    final_estimate = estimates[step_count]
    thresholds = simd.allocate_stack(LANES)
    lane_scores = simd.allocate_stack(LANES)
    chunk_start, stop = get_chunk_range(chunk, chunk_count, selection)
    for start in range(chunk_start, stop, LANES):
        active_lanes = 0  # a bitmask of the queries whose worksets do not fill their lists
        for lane in range(LANES):
            query = start + lane
            block.rows[lane] = -1
            thresholds[lane] = MIN_PROBABILITY
            if query < stop and selection.is_scored[query]:
                _push_workset(selection, query, users.workset[selection.rows[query]])
                if selection.scores[query, 0] <= 1:
                    block.rows[lane] = selection.rows[query]
                    active_lanes |= 1 << lane
        if active_lanes:
            infer_topics(block, users, model, estimates[:step_count])
            for item in items:
                scores = sum_over_tags(model, item, final_estimate, block.current)
                bitmask = simd.compare_not_less(scores, simd.load_vector(thresholds, 0))
                bitmask &= active_lanes
                simd.store_vector(lane_scores, 0, scores)
                while bitmask:
                    lane = simd.count_trailing_zeros(bitmask)
                    bitmask &= bitmask - 1
                    if not _is_in_workset(users.workset[block.rows[lane]], item):
                        push_nonzero_item(selection, start + lane, item, lane_scores[lane])
                        thresholds[lane] = max(MIN_PROBABILITY, selection.scores[start + lane, 0])
        for query in range(start, min(stop, start + LANES)):
            sort_heap(selection, query)
