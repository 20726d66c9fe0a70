"""Encodes users' histories as weighted profiles, the left operands of the similarity features."""

from dataclasses import replace
from enum import IntEnum
from typing import Self

import numpy as np

from fastcf.data.events import Events
from fastcf.kernels.ranking.candidates import unify_csr_types
from fastcf.kernels.runtime.layout import Csr, Floats, get_csr_arrays
from fastcf.linalg.csr import binarize_matrix, filter_entries
from fastcf.linalg.tfidf import compute_tfidf_profiles
from fastcf.models.blend import constants
from fastcf.models.blend.retrieval import validate_stored_counts
from fastcf.models.blend.sequences import build_sequences, compute_recency_profile
from fastcf.scoring.query import Query
from fastcf.utils.records import Record


class Profile(IntEnum):
    """An index into the result of `ProfileEncoder.build_profiles`. Model files store the values."""

    SEEN = 0  # it has indices only, and no weights
    POSITIVE = 1
    RECENT = 2  # without times, RECENT and LAST equal POSITIVE
    LAST = 3
    NEGATIVE = 4  # seen and not positive
    USER_TAGS = 5  # its columns are tags, where the others' are items


ITEM_PROFILES = Profile.POSITIVE, Profile.RECENT, Profile.LAST, Profile.NEGATIVE


class ProfileEncoder(Record, stored_as="blend_profile_encoder"):
    """The settings of the profiles; see RECENT_DECAY in constants.py."""

    uses_times: bool
    recent_decay: float
    recent_max_age: int
    last_decay: float
    last_max_age: int
    orders_ties_by_row: bool = False  # if false, events with equal times form a basket

    @classmethod
    def from_defaults(cls, uses_times: bool) -> Self:
        return cls(
            uses_times,
            constants.RECENT_DECAY,
            constants.RECENT_MAX_AGE,
            constants.LAST_DECAY,
            constants.LAST_MAX_AGE,
        )

    def build_profiles(self, query: Query, idf_weights: Floats) -> tuple[Csr, ...]:
        """Return a CSR matrix with len(query) rows for each `Profile`.

        Args:
            query: the users' histories.
            idf_weights: (tag_count,) weights of the tags.
        """
        events = query.events
        pairs = events.deduplicate_pairs()
        positive = _divide_by_sqrt_length(get_csr_arrays(query.confidences))
        indptr, items, weights = positive
        empty = np.zeros_like(indptr), items[:0], weights[:0]
        seen = pairs.indptr, pairs.item, weights[:0]

        recent = last = positive
        if self.uses_times and events.time is not None:
            recent, last = self._build_recency_profiles(query)

        negative = empty
        if len(items) < len(pairs):
            is_negative = ~events.compute_positive_mask(query.threshold)
            negative_matrix = binarize_matrix(filter_entries(events.pairs, is_negative))
            negative = _divide_by_sqrt_length(get_csr_arrays(negative_matrix))

        user_tags = empty
        if query.tags.nnz:
            user_tags = get_csr_arrays(compute_tfidf_profiles(query.tags, idf_weights))
        return unify_csr_types([seen, positive, recent, last, negative, user_tags])

    def validate_fields(self) -> None:
        validate_stored_counts(self, "recent_max_age", "last_max_age")

    def _build_recency_profiles(self, query: Query) -> tuple[Csr, Csr]:
        events = select_positive_events(query)
        if self.orders_ties_by_row:
            events = replace(events, is_time_inferred=np.ones(len(events), bool))
        sequences = build_sequences(events)
        recent = compute_recency_profile(sequences, self.recent_decay, self.recent_max_age)
        last = compute_recency_profile(sequences, self.last_decay, self.last_max_age)
        return recent, last


def select_positive_events(query: Query) -> Events:
    """Return the events of the positive pairs."""
    events = query.events
    is_positive_pair = events.compute_positive_mask(query.threshold)
    return events.select_rows(events.expand_to_events(is_positive_pair))


def _divide_by_sqrt_length(rows: Csr) -> Csr:
    """Divide each row's weights by the square root of its entry count."""
    indptr, items, weights = rows
    lengths = np.diff(indptr)
    scales = np.maximum(lengths, 1).astype(np.float32) ** -0.5
    return indptr, items, weights * scales.repeat(lengths)
