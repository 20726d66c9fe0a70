"""The encoded tables and metadata of a Dataset."""

from collections.abc import Mapping, Sequence
from typing import Any

from scipy import sparse

from fastcf.data.events import Events
from fastcf.data.rating_statistics import RatingStatistics, Scale
from fastcf.data.splits import SplitSettings
from fastcf.data.taggings import Taggings
from fastcf.data.vocabulary import Vocabulary
from fastcf.linalg.csr import validate_matrix
from fastcf.utils.records import Record
from fastcf.utils.rules import FINITE_NUMBER
from fastcf.utils.validation import validate_field, validate_type


class EncodedTables(Record, stored_as="encoded_tables"):
    """The complete state of a Dataset, in codes. Its matrices are derived from these fields."""

    users: Vocabulary
    items: Vocabulary
    tags: Vocabulary
    events: Events
    taggings: Taggings
    anonymous_tag_counts: sparse.csr_array  # items x tags, from the table `item_tags`
    scale: Scale | None = None
    rating_statistics: RatingStatistics | None = None
    item_names: Mapping[Any, str] | None = None
    tag_names: Mapping[Any, str] | None = None
    has_inferred_id_types: bool = False  # the ids come from files, and adopt a model's id types
    split_settings: SplitSettings | None = None  # of the split that produced this training data
    role_columns: Mapping[str, str] | None = None  # the column name of each "table.role"
    ignored_columns: Sequence[str] = ()  # as "table.column"
    skipped_row_count: int = 0  # rows with a missing user or item id
    time_unit: int = 0  # as `Timestamps.unit`; 0 if unknown
    has_synthetic_times: bool = False  # the times are the line positions of layout="lists"
    untimed_tables: Sequence[str] = ()  # tables that add positives but have no time column
    has_disjoint_item_tags: bool = False  # no item has both item tags and events; `fit` rejects it

    def validate_fields(self) -> None:
        """Raise `ValueError` unless the fields have valid types and are consistent."""
        for vocabulary in (self.users, self.items, self.tags):
            vocabulary.validate_fields()
        user_count = len(self.users)
        item_count = len(self.items)
        tag_count = len(self.tags)
        validate_field(item_count > 0, "the number of items", "at least 1", item_count)
        self.events.validate_fields((user_count, item_count))
        self.taggings.validate_fields(user_count, item_count, tag_count)
        validate_matrix("anonymous_tag_counts", self.anonymous_tag_counts, (item_count, tag_count))
        if self.scale is not None:
            is_numeric = all(map(FINITE_NUMBER.is_valid, self.scale))
            validate_field(
                len(self.scale) == 2 and is_numeric, "scale", "two finite numbers", self.scale
            )
        if self.rating_statistics is not None:
            self.rating_statistics.validate_fields()
        if self.split_settings is not None:
            validate_type("split_settings", self.split_settings, SplitSettings)
        for name in ("item_names", "tag_names", "role_columns"):
            mapping = getattr(self, name)
            if mapping:
                validate_type(name, mapping, dict)
