"""The stored settings of tag suggestions."""

from typing import Self

from fastcf.models.blend.retrieval import validate_stored_counts
from fastcf.models.blend.tagging import constants
from fastcf.utils.records import Record


class TaggingSettings(Record, stored_as="tagging_settings"):
    """Each field is the constant of the same name in constants.py, at the time of the fit."""

    candidate_count: int
    popular_candidate_count: int
    popularity_prior_weight: float
    max_tagging_count: int
    compared_post_count: int
    last_decay: float
    recent_decay: float
    age_exponent: float
    min_relative_tag_count: float

    @classmethod
    def from_defaults(cls) -> Self:
        return cls(
            constants.CANDIDATE_COUNT,
            constants.POPULAR_CANDIDATE_COUNT,
            constants.POPULARITY_PRIOR_WEIGHT,
            constants.MAX_TAGGING_COUNT,
            constants.COMPARED_POST_COUNT,
            constants.LAST_DECAY,
            constants.RECENT_DECAY,
            constants.AGE_EXPONENT,
            constants.MIN_RELATIVE_TAG_COUNT,
        )

    def validate_fields(self) -> None:
        validate_stored_counts(self, "candidate_count", "popular_candidate_count")
        validate_stored_counts(self, "max_tagging_count", "compared_post_count")
