"""The tuned constants that a query and its item statistics read, which every scorer stores."""

from typing import Self

from fastcf.data.confidence import ConfidenceSettings
from fastcf.linalg import tfidf, top_k
from fastcf.scoring.recent_popularity import RecentWindowSettings
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_type

# A tag describes an item if its count is at least this fraction of the item's largest tag count.
MIN_RELATIVE_TAG_COUNT = 0.1


class QuerySettings(Record, stored_as="query_settings"):
    """The values at the time of a fit, so that retuning does not change a saved model's answers."""

    confidence: ConfidenceSettings
    recent_window: RecentWindowSettings
    min_document_frequency: int
    min_relative_tag_count: float
    max_row_length: int

    @classmethod
    def from_defaults(cls) -> Self:
        return cls(
            confidence=ConfidenceSettings.from_defaults(),
            recent_window=RecentWindowSettings.from_defaults(),
            min_document_frequency=tfidf.MIN_DOCUMENT_FREQUENCY,
            min_relative_tag_count=MIN_RELATIVE_TAG_COUNT,
            max_row_length=top_k.MAX_ROW_LENGTH,
        )

    def __post_init__(self) -> None:
        validate_type("confidence", self.confidence, ConfidenceSettings)
        validate_type("recent_window", self.recent_window, RecentWindowSettings)
