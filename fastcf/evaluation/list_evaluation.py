"""The metrics of top-N lists, from a model or from another system."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.validation import validate_default_threshold
from fastcf.evaluation.held_out_pairs import HeldOutPairs, PartialEvaluation
from fastcf.evaluation.metrics import (
    HIT_METRICS,
    ITEM_METRICS,
    Estimate,
    Hits,
    MetricRequest,
    TrainingItemStatistics,
)
from fastcf.kernels.arrays.columns import find_last_indices
from fastcf.kernels.arrays.sparse import locate_entries
from fastcf.kernels.runtime.layout import Ints, Mask, get_csr_arrays
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.utils.errors import InputError


class TopNLists(NamedTuple):
    """The same lists in two encodings, of shape (users, positions). An empty position is -1."""

    train_items: Ints  # an item that the training data lacks is the training item count
    test_items: Ints  # an item that the test data lacks is -1


def choose_relevance_threshold(threshold: float | None, train: Dataset, test: Dataset) -> float:
    """Return the rating above which a test pair is relevant: `threshold`, or a default.

    The default never depends on the test ratings; otherwise one user's rating would decide what is a
    hit for another. The exception is external lists with no training data, for which `train` is an
    empty copy of `test`.
    """
    if threshold is not None:
        return threshold
    has_test_scale = test.rating_statistics and test.rating_statistics.has_declared_scale
    if has_test_scale and not train.has_explicit_ratings:
        return test.threshold
    rated_data = train if train.n_ratings else test
    validate_default_threshold(rated_data.pairs.data, train.rating_statistics)
    return train.threshold


def evaluate_lists(
    build_lists: Callable[[Ints, int], TopNLists],
    held_out: HeldOutPairs,
    item_statistics: ItemStatistics,
    requests: Sequence[MetricRequest],
    threshold: float,
    exclude_seen: bool,
) -> PartialEvaluation:
    """Evaluate the lists of the test users who have a relevant pair.

    Args:
        build_lists: maps sorted user codes of the test data and a maximum length to their lists.
        item_statistics: those of the training data.
        threshold: a test pair that is rated at or below it is not relevant.
        exclude_seen: whether a test pair that was trained on is not relevant.
    """
    relevant_mask = _compute_relevant_mask(held_out, threshold, exclude_seen)
    users = np.flatnonzero(np.bincount(held_out.pair_users[relevant_mask])).astype(np.int32)
    lists = build_lists(users, max(request.cutoff for request in requests))
    listed_pairs, positions = _locate_listed_pairs(held_out.test, users, lists.test_items)
    statistics = TrainingItemStatistics(
        item_statistics.positive_counts,
        held_out.warm_train_user_count,
        lambda: item_statistics.tag_statistics.normalized_tag_counts,
    )

    def compute_estimates(
        pair_mask: Mask, group_requests: Sequence[MetricRequest]
    ) -> dict[str, Estimate]:
        """Estimate the metrics over the held-out pairs in the (pair_count,) mask."""
        test_user_count = len(held_out.train_user_codes)
        relevant_counts = np.bincount(held_out.pair_users[pair_mask], minlength=test_user_count)
        is_in_group = relevant_counts > 0
        group_indices = is_in_group.cumsum() - 1
        is_hit = pair_mask[listed_pairs]
        hit_users = group_indices[held_out.pair_users[listed_pairs[is_hit]]]
        hit_positions = positions[is_hit]
        group_counts = relevant_counts[is_in_group]
        group_items = lists.train_items[is_in_group[users]]

        estimates = {}
        for request in group_requests:
            if request.metric in HIT_METRICS:
                hits = Hits.from_positions(hit_users, hit_positions, group_counts, request.cutoff)
                estimates[request.key] = HIT_METRICS[request.metric](hits)
            else:
                items = group_items[:, : request.cutoff]
                estimates[request.key] = ITEM_METRICS[request.metric](items, statistics)
        return estimates

    evaluation = held_out.evaluate_groups(relevant_mask, requests, compute_estimates)
    empty_list_count = int(np.count_nonzero(lists.train_items.max(1) < 0))
    if empty_list_count:
        evaluation.counts["users with no list"] = empty_list_count
    return PartialEvaluation(evaluation, int(held_out.seen_mask.sum()) if exclude_seen else 0)


def _compute_relevant_mask(held_out: HeldOutPairs, threshold: float, exclude_seen: bool) -> Mask:
    """Return the mask, of shape (test pairs,), of the pairs that the lists should contain."""
    if exclude_seen and held_out.seen_mask.all():
        raise InputError(
            "the model trained on every test pair, and lists exclude those; test on held-out "
            "pairs or, to count repeats, pass exclude_seen=False (--include-seen)"
        )
    relevant_mask = held_out.test.events.compute_positive_mask(threshold)
    if exclude_seen:
        relevant_mask = relevant_mask & ~held_out.seen_mask
    if not relevant_mask.any():
        raise InputError(
            "the test data has no positive pair: each has a weight of 0 or less, or a rating that "
            f"is not above the threshold {threshold:g}"
        )
    return relevant_mask


def _locate_listed_pairs(test: Dataset, users: Ints, items: Ints) -> tuple[Ints, Ints]:
    """Find the test pairs that occur in the lists. A repeated item counts at its first position.

    Args:
        users: (users,) codes of `test`.
        items: (users, positions) codes of `test`, or -1.

    Returns:
        For each occurrence, by user and then by position: the entry of `test.pairs`, and the position.
    """
    list_length = items.shape[1]
    indptr, indices, _ = get_csr_arrays(test.pairs)
    entries, is_test_pair = locate_entries(
        indptr, indices, users.repeat(list_length), items.ravel()
    )
    # An entry's last occurrence in reversed order is its first occurrence.
    reversed_cells = np.flatnonzero(is_test_pair)[::-1]
    last_indices = find_last_indices(entries[reversed_cells])
    cells = np.sort(reversed_cells[last_indices[last_indices >= 0]])
    return entries[cells], cells % list_length
