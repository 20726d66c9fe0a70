"""The user side of EM, for one shard of a fit or for folded-in users.

Throughout, `estimates` has shape (step_count, entry_count), with one column for each entry of the
item-topic matrix. Its rows are the tempered p(i|t) of each EM step that updated p(t|u), followed by
the final p(i|t).
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.ranking.selection import build_row_lists, create_selection
from fastcf.kernels.runtime.layout import LANES, Floats, Ints, get_csr_arrays
from fastcf.kernels.semantic import em
from fastcf.kernels.semantic.topics import TopicModel, UserEntries
from fastcf.kernels.semantic.workset import reweight_workset, sort_workset
from fastcf.linalg.top_k import find_top_k
from fastcf.scoring.query import Query

NO_TAGS = get_csr_arrays(sparse.csr_array((0, 0)))
# Limit on the cache of p(t|u), which alpha > 0 needs. Above it, each EM pass recomputes p(t|u) from
# the earlier steps, with the same result.
MAX_CACHE_BYTES = 1 << 30


def encode_users(query: Query, initial_tags: Ints | None) -> UserEntries:
    """Return the kernels' input for the users of `query`, with empty worksets.

    Args:
        query: the users' histories.
        initial_tags: each topic's tag code, shape (topic_count,), to initialize p(t|u) from the
            users' tag counts. With None, it is initialized from their items (equation 2).
    """
    user_tags = NO_TAGS if initial_tags is None else get_csr_arrays(query.tags[:, initial_tags])
    workset_shape = len(query), 0
    return UserEntries(
        get_csr_arrays(query.positives),
        np.empty(workset_shape, np.int32),
        np.empty(workset_shape, np.float32),
        user_tags,
    )


def sort_items_by_probability(topics: TopicModel, estimates: Floats) -> Ints:
    """Return the tagged items by descending p(i|t), summed with each topic's item count as weight.

    In this order, the top-N kernel's score threshold rises early and rejects most later items.
    """
    indptr, entry_topics, _ = topics.item_tags
    tagged_items = np.flatnonzero(np.diff(indptr))
    item_counts = np.bincount(entry_topics)
    item_scores = np.add.reduceat(estimates[-1] * item_counts[entry_topics], indptr[tagged_items])
    return tagged_items[find_top_k(item_scores)]


class TopicWorker:
    """The EM state of a batch of users."""

    def __init__(self, query: Query, topics: TopicModel, initial_tags: Ints | None) -> None:
        self.events = query.events
        self.topics = topics
        self.users = encode_users(query, initial_tags)
        # The kernels process LANES users at a time, and cache one row for each such block.
        cache_shape = math.ceil(len(query) / LANES), topics.tag_count * LANES
        if not topics.alpha or 4 * math.prod(cache_shape) > MAX_CACHE_BYTES:
            cache_shape = 0, 0
        self.topic_cache = np.empty(cache_shape, np.float32)

    @classmethod
    def from_shard(
        cls,
        data: Dataset,
        _shard_index: int,
        threshold: float | None,
        topics: TopicModel,
        initial_tags: Ints | None,
    ) -> Self:
        return cls(Query.of(data, threshold), topics, initial_tags)

    def run_em_pass(self, tempered_steps: Floats) -> Floats:
        """Return the sum over users of w_ui p(t|u,i), shape (entry_count,).

        Args:
            tempered_steps: the tempered p(i|t) of each step so far, shape (step_count, entry_count).
        """
        return em.run_em_pass(self.users, self.topics, tempered_steps, self.topic_cache)

    def compute_log_likelihood(self, estimates: Floats) -> float:
        """Return the sum of w_ui log p(i|u), and store p(i|u) of the workset items."""
        log_likelihood, self.probabilities = em.compute_log_likelihood(
            self.users, self.topics, estimates
        )
        return log_likelihood


class Worksets(NamedTuple):
    """Both arrays have shape (user_count, workset_size)."""

    items: Ints  # best first, padded with -1
    relative_weights: Floats  # weights / epsilon, which still define an order if epsilon is 0


class WorksetWorker(TopicWorker):
    """The EM state of a batch of users, with their worksets of unlabeled items."""

    def select_worksets(
        self, estimates: Floats, workset_size: int, item_order: Ints, list_length: int
    ) -> None:
        """Select each user's `workset_size` most probable unseen items, with uniform weights.

        `item_order` is the result of `sort_items_by_probability`.
        """
        user_count = self.events.shape[0]
        selection = create_selection(
            np.arange(user_count, dtype=np.int32),
            np.ones(user_count, bool),
            workset_size,
            build_row_lists(self.events.indptr, self.events.item),
        )
        em.select_by_topics(selection, self.users, self.topics, estimates, item_order)
        self.workset = selection.items
        self.probabilities = selection.scores
        is_item = self.workset >= 0
        item_counts = np.maximum(1, is_item.sum(1, keepdims=True))
        uniform_weights = np.minimum(1, list_length / item_counts).astype(np.float32)
        self.relative_weights = is_item * uniform_weights

    def update_weights(self, list_length: int, epsilon: float, eta: float) -> None:
        """Move the workset weights toward p(i|u) by equation 3, and cap them at `epsilon`."""
        reweight_workset(self.workset, self.relative_weights, self.probabilities, list_length, eta)
        weights = np.float32(epsilon) * self.relative_weights
        self.users = self.users._replace(workset=self.workset, workset_weights=weights)

    def sort_worksets(self) -> Worksets:
        """Sort each workset in place by descending weight and then p(i|u), and return them."""
        sort_workset(self.workset, self.relative_weights, self.probabilities)
        return Worksets(self.workset, self.relative_weights)
