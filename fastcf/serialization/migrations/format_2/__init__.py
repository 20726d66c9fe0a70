"""Reads format 2, which fastcf 0.2.0.dev0 wrote. It stored records by their Python names."""

from typing import Any

from fastcf.kernels.runtime.layout import Array
from fastcf.serialization import schema
from fastcf.serialization.decoder import Decoder
from fastcf.serialization.migrations.format_2 import blend, data, scorers, state
from fastcf.utils.records import Record

MIGRATIONS = data.MIGRATIONS | scorers.MIGRATIONS | blend.MIGRATIONS | state.MIGRATIONS
MIGRATIONS_BY_CLASS = {migration.target: migration for migration in MIGRATIONS.values()}
# The header key of each section of format 3.
SECTION_KEYS = {
    "data": "data",
    "scorer": "scorer",
    "cluster": "remote",
    "removed": "removed",
    "delta": "later",
}


class Format2Decoder(Decoder):
    """Migrates each record's fields before it constructs the record."""

    sparse_keys = ("start", "index", "value")

    def build_record(self, stored_name: str | type, stored_values: dict[str, Any]) -> Any:
        if stored_name in blend.DISSOLVED_RECORDS:
            return stored_values
        if isinstance(stored_name, type) or ":" in stored_name:
            record_class = schema.find_class(Record, stored_name)
        else:
            record_class = MIGRATIONS[stored_name].target
        # A subclass, which may be a user's, also has the fields of its built-in bases.
        for base in reversed(record_class.__mro__):
            if base in MIGRATIONS_BY_CLASS:
                stored_values = MIGRATIONS_BY_CLASS[base].migrate_fields(stored_values)
        return schema.build_record(record_class, stored_values)


def decode_sections(header: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    """Return the migrated value of each section, by its name in format 3."""
    decoder = Format2Decoder(arrays)
    sections = {name: decoder.decode_value(header.get(key)) for name, key in SECTION_KEYS.items()}
    if sections["delta"] and sections["data"].rating_statistics is None:
        sections["delta"] = data.declare_inferred_scale(sections["delta"])
    return sections
