"""The format 2 records of the training data."""

from dataclasses import replace

import numpy as np

from fastcf.data.encoded_tables import EncodedTables
from fastcf.data.events import Events
from fastcf.data.rating_statistics import RatingStatistics
from fastcf.data.splits import SplitSettings
from fastcf.data.taggings import Taggings
from fastcf.data.vocabulary import Vocabulary
from fastcf.serialization.migrations.format_2.record_migration import FieldValues, RecordMigration


def declare_inferred_scale(delta: EncodedTables) -> EncodedTables:
    """Declare the scale from which folded ratings derived their threshold, to keep that threshold."""
    statistics = delta.rating_statistics
    if statistics is None or statistics.has_declared_scale:
        return delta
    if statistics.log_offset or statistics.low == statistics.high:
        return delta
    statistics = replace(statistics, has_declared_scale=True)
    return replace(delta, scale=(statistics.low, statistics.high), rating_statistics=statistics)


def _convert_time_error(values: FieldValues) -> FieldValues:
    """Replace `time_problem`, the message of a deferred error, by `untimed_tables`."""
    message = values.pop("time_problem", "")
    untimed_tables = [
        name
        for name in ("ratings", "interactions", "tags")
        if message.startswith(f"the {name} have no time column")
    ]
    return values | {"untimed_tables": untimed_tables}


def _add_positions(values: FieldValues) -> FieldValues:
    """Order events with equal times by item, if the file omits their row positions."""
    if values.get("time") is None or values.get("position") is not None:
        return values
    return values | {"position": np.arange(len(values["item"]), dtype=np.int32)}


MIGRATIONS = {
    "Contents": RecordMigration(
        EncodedTables,
        {
            "loose_tags": "anonymous_tag_counts",
            "grading": "rating_statistics",
            "from_files": "has_inferred_id_types",
            "split": "split_settings",
            "columns": "role_columns",
            "ignored": "ignored_columns",
            "skipped_rows": "skipped_row_count",
        },
        convert=_convert_time_error,
    ),
    "Events": RecordMigration(
        Events, {"start": "indptr", "n_items": "item_count"}, convert=_add_positions
    ),
    "Taggings": RecordMigration(Taggings),
    "Grading": RecordMigration(RatingStatistics, {"declared": "has_declared_scale"}),
    "Split": RecordMigration(
        SplitSettings,
        {
            "train": "train_fraction",
            "per_user": "is_per_user",
            "by_time": "is_by_time",
            "last": "last_count",
        },
    ),
    "Vocabulary": RecordMigration(Vocabulary, {"kind": "entity_type"}),
}
