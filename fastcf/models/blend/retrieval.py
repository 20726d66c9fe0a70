"""The stored settings of candidate retrieval."""

from collections.abc import Sequence
from typing import Self

from fastcf.models.blend import constants
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_field

# The largest count that a model file may set. A kernel allocates in proportion to such a count.
MAX_STORED_COUNT = 1 << 20


class Product(Record, stored_as="retrieval_product"):
    """A feature column that is a profile times a similarity matrix."""

    name: str
    profile: int
    matrix_name: str
    retrieval_weight: float  # the retrieval score that its largest value adds

    def validate_fields(self, matrix_names: Sequence[str]) -> None:
        name = f"the matrix of {self.name}"
        validate_field(
            self.matrix_name in matrix_names, name, f"in {matrix_names}", self.matrix_name
        )


class RetrievalSettings(Record, stored_as="retrieval_settings"):
    """Each field is the constant of the same name in constants.py, at the time of the fit."""

    candidate_count: int
    max_exhaustive_item_count: int
    popular_candidate_count: int
    popularity_prior_weight: float
    proposal_count: int
    max_proposal_history_length: int
    proposal_neighbor_limit: int
    walk_source_exponent: float
    walk_target_exponent: float
    cold_similarity_exponent: float

    @classmethod
    def from_defaults(cls) -> Self:
        return cls(
            constants.CANDIDATE_COUNT,
            constants.MAX_EXHAUSTIVE_ITEM_COUNT,
            constants.POPULAR_CANDIDATE_COUNT,
            constants.POPULARITY_PRIOR_WEIGHT,
            constants.PROPOSAL_COUNT,
            constants.MAX_PROPOSAL_HISTORY_LENGTH,
            constants.PROPOSAL_NEIGHBOR_LIMIT,
            constants.WALK_SOURCE_EXPONENT,
            constants.WALK_TARGET_EXPONENT,
            constants.COLD_SIMILARITY_EXPONENT,
        )

    def validate_fields(self) -> None:
        validate_stored_counts(self, "candidate_count", "popular_candidate_count", "proposal_count")


def validate_stored_counts(record: Record, *field_names: str) -> None:
    """Raise ValueError unless each named field of `record` is from 1 to MAX_STORED_COUNT."""
    for name in field_names:
        count = getattr(record, name)
        validate_field(1 <= count <= MAX_STORED_COUNT, name, f"from 1 to {MAX_STORED_COUNT}", count)
