"""The description of how one record of format 2 maps to format 3."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

from fastcf.utils.records import Record

FieldValues: TypeAlias = dict[str, Any]  # decoded values, by stored name


class RecordMigration(NamedTuple):
    """Covers only the fields that `target` declares itself, since its bases' migrations run first.

    Attributes:
        target: the class that format 3 has for the record.
        renamed_fields: format 3's stored name for each old one that differs.
        added_fields: the values that 0.2.0.dev0 had as constants in its code. These are literals,
            so that retuning a constant leaves the file's answers unchanged.
        convert: any other change, applied last.
    """

    target: type[Record]
    renamed_fields: Mapping[str, str] = MappingProxyType({})
    added_fields: Mapping[str, Any] = MappingProxyType({})
    convert: Callable[[FieldValues], FieldValues] | None = None

    def migrate_fields(self, values: FieldValues) -> FieldValues:
        renamed = {self.renamed_fields.get(name, name): value for name, value in values.items()}
        migrated = {**self.added_fields, **renamed}
        return self.convert(migrated) if self.convert else migrated
