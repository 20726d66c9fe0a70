"""The scorers of `TSA` and `CFUI`. They store p(i|t), and infer p(t|u) from each query."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy import sparse

from fastcf.kernels.ranking.selection import Selection, create_selection
from fastcf.kernels.runtime.layout import Floats, Ints, Mask, get_csr_arrays
from fastcf.kernels.semantic import em
from fastcf.kernels.semantic.topics import TopicModel, UserEntries
from fastcf.linalg.csr import (
    compute_reciprocal,
    get_row,
    normalize_rows_l1,
    replace_rows,
    replace_values,
    take_rows,
    validate_matrix,
)
from fastcf.models.cfui.workers import (
    Worksets,
    WorksetWorker,
    encode_users,
    sort_items_by_probability,
)
from fastcf.scoring.base import Attributions, Contributions, FusedScorer
from fastcf.scoring.query import Query, VocabularySizes, select_unknown_users
from fastcf.utils.caching import cached_property
from fastcf.utils.validation import validate_codes, validate_field, validate_floats


def build_topics(counts: sparse.csr_array, alpha: float, annealing: float) -> TopicModel:
    """Return the kernels' input for the (item_count, topic_count) tag `counts`."""
    tag_given_item = get_csr_arrays(normalize_rows_l1(counts))
    return TopicModel(tag_given_item, counts.shape[1], float(alpha), float(annealing))


def normalize_by_topic(values: Floats, topics: Ints) -> Floats:
    """Scale the (entry_count,) `values` so that those with the same code in `topics` sum to 1."""
    return values * compute_reciprocal(np.bincount(topics, values))[topics]


class TopicScorer(FusedScorer, stored_as="topic_scorer"):
    """The score of item i for user u is p(i|u), the sum over topics t of p(t|u) p(i|t)."""

    topic_tags: Ints  # (topic_count,) the tag code of each topic
    counts: sparse.csr_array  # (item_count, topic_count)
    # (run_count, step_count, counts.nnz). For each run of EM: the tempered p(i|t) of each step that
    # updated p(t|u), followed by the run's final p(i|t).
    estimates: Floats
    alpha: float
    annealing: float
    is_generalized: bool  # whether p(t|u) starts from the items' tags, and not the user's

    @property
    def item_given_tag(self) -> sparse.csr_array:
        """p(i|t), of shape (item_count, topic_count)."""
        return replace_values(self.counts, self.estimates[-1, -1])

    def compute_tag_given_user(self, query: Query) -> Floats:
        """Return p(t|u), of shape (len(query), topic_count)."""
        rows = np.arange(len(query), dtype=np.int32)
        encoded = self.encode_query(query)
        return em.compute_user_topics(rows, encoded, self.topics, self.estimates[-1])

    def encode_query(self, query: Query) -> UserEntries:
        return encode_users(query, self._initial_tags)

    def select_top_n(self, query: Query, encoded: UserEntries, selection: Selection) -> None:
        em.select_by_topics(selection, encoded, self.topics, self.estimates[-1], self._item_order)

    def explain_score(self, query: Query, item: int) -> Attributions:
        """Attribute p(t|u) p(i|t) to each tag, and split it among the history as equation 2 does."""
        topics, item_probabilities = get_row(self.item_given_tag, item)
        topic_terms = self.compute_tag_given_user(query)[0, topics] * item_probabilities
        history_items = query.positives.indices
        tag_given_item = normalize_rows_l1(self.counts[history_items])[:, topics]
        item_terms = tag_given_item @ (topic_terms * compute_reciprocal(tag_given_item.sum(axis=0)))
        return Attributions(
            Contributions(history_items, item_terms),
            Contributions(self.topic_tags[topics], topic_terms),
        )

    def check_shapes(self, sizes: VocabularySizes) -> None:
        validate_codes("topic_tags", self.topic_tags, (None,), sizes.tags)
        validate_matrix("counts", self.counts, (sizes.items, len(self.topic_tags)))
        validate_floats("estimates", self.estimates, (None, None, self.counts.nnz))
        validate_field(self.estimates.size, "estimates", "nonempty", self.estimates)
        validate_field(0 <= self.alpha <= 1, "alpha", "in [0, 1]", self.alpha)
        validate_field(0 < self.annealing <= 1, "annealing", "in (0, 1]", self.annealing)

    @cached_property
    def topics(self) -> TopicModel:
        return build_topics(self.counts, self.alpha, self.annealing)

    @property
    def _initial_tags(self) -> Ints | None:
        """The tags whose counts in a user's history initialize p(t|u), if any."""
        return None if self.is_generalized else self.topic_tags

    @cached_property
    def _item_order(self) -> Ints:
        return sort_items_by_probability(self.topics, self.estimates[-1])


class WorksetScorer(TopicScorer, stored_as="workset_scorer"):
    """An item in the user's workset scores 2 - position / workset_size. Any other scores p(i|u)."""

    workset: Ints  # (user_count, workset_size) the best item first, padded with -1
    workset_fractions: Floats  # the same shape: each item's weight, divided by `epsilon`
    list_length: int
    epsilon: float
    eta: float

    def encode_query(self, query: Query) -> UserEntries:
        workset = take_rows(self.workset, query.users)
        fractions = take_rows(self.workset_fractions, query.users)
        unknown_rows, unknown_query = select_unknown_users(query)
        if len(unknown_rows):
            new_workset, new_fractions = self._fit_worksets(unknown_query)
            workset = replace_rows(workset, unknown_rows, new_workset)
            fractions = replace_rows(fractions, unknown_rows, new_fractions)
        weights = np.float32(self.epsilon) * fractions
        return super().encode_query(query)._replace(workset=workset, workset_weights=weights)

    def needs_history(self, selection: Selection) -> Mask:
        """Return the lists that extend past the workset, which itself contains no seen item."""
        ends_in_workset = selection.scores[:, -1] > 1
        return ~ends_in_workset

    def disable_rank_scores(self, encoded: UserEntries) -> UserEntries:
        shape = len(encoded.workset), 0
        return encoded._replace(
            workset=np.empty(shape, np.int32), workset_weights=np.empty(shape, np.float32)
        )

    def convert_to_rank_scores(
        self, query: Query, encoded: UserEntries, selection: Selection
    ) -> None:
        """Score each item that would enter the workset between the two that it would separate."""
        workset_size = self.workset.shape[1]
        top_items = create_selection(
            selection.rows, selection.is_scored, workset_size, selection.seen_items
        )
        self.select_top_n(query, self.disable_rank_scores(encoded), top_items)
        for scores, top_scores in zip(selection.scores, top_items.scores, strict=True):
            ranks = (-top_scores).searchsorted(-scores)
            enters_workset = (ranks < workset_size) & (scores > 0)
            scores[:] = np.where(enters_workset, 2 - (ranks + 0.5) / workset_size, scores)

    def without_users(self, users: Ints) -> Self:
        workset = self.workset.copy()
        workset[users] = -1
        fractions = self.workset_fractions.copy()
        fractions[users] = 0
        return replace(self, workset=workset, workset_fractions=fractions)

    def check_shapes(self, sizes: VocabularySizes) -> None:
        super().check_shapes(sizes)
        validate_codes("workset", self.workset, (sizes.users, None), sizes.items, low=-1)
        validate_floats("workset_fractions", self.workset_fractions, self.workset.shape)
        validate_field(self.workset.shape[1], "workset", "at least 1 column wide", self.workset)
        validate_field(self.list_length >= 1, "list_length", "at least 1", self.list_length)
        validate_field(0 <= self.epsilon <= 1, "epsilon", "in [0, 1]", self.epsilon)
        validate_field(0 <= self.eta <= 1, "eta", "in [0, 1]", self.eta)

    def _fit_worksets(self, query: Query) -> Worksets:
        """Repeat the fit's rounds for the users of `query`, with the stored p(i|t) of each round."""
        worker = WorksetWorker(query, self.topics, self._initial_tags)
        workset_size = self.workset.shape[1]
        worker.select_worksets(self.estimates[0], workset_size, self._item_order, self.list_length)
        for round_estimates in self.estimates[1:]:
            worker.update_weights(self.list_length, self.epsilon, self.eta)
            worker.compute_log_likelihood(round_estimates)  # also updates the worksets' p(i|u)
        return worker.sort_worksets()
