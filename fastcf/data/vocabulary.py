"""Maps the ids of users, items or tags to dense int32 codes."""

import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from fastcf.data.ids import (
    IdColumn,
    convert_column_to_text,
    convert_to_text,
    is_text,
    parse_id_column,
)
from fastcf.kernels.arrays.ids import IdHashTable, find_unique_ids
from fastcf.kernels.runtime.layout import Array, Ints
from fastcf.utils.caching import cached_property
from fastcf.utils.errors import InputError
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_array, validate_field

# Text that survives a round trip through int64: no leading zeros, and at most 18 digits.
CANONICAL_INTEGER_PATTERN = re.compile(r"0|-?[1-9][0-9]{0,17}")


class BaseVocabulary(ABC):
    """Distinct ids, either all integers or all text. An id's code is its index in `values`.

    An argument named `ids` is unvalidated input, as for `parse_id_column`. One named `values` is a
    one-dimensional array of integers or of str objects.
    """

    entity_type: str  # "user", "item" or "tag"
    values: Array  # int64, or str objects

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def get_codes(self, values: Array) -> Ints:
        """Return the code of each of `values`, or -1 for an unknown id."""

    @property
    def sample_ids(self) -> Array:
        """An array of at most one id, which shows the type of the ids."""
        return self.values[:1]

    def encode_ids(self, ids: object) -> Ints:
        """Return the code of each of `ids`, or -1 for an unknown id."""
        column = parse_id_column(ids, f"{self.entity_type}s")
        _, codes = self.resolve_values(column.values, column.has_inferred_type)
        return column.decode_values(codes)

    def resolve_ids(self, ids: object) -> tuple[Array, Ints]:
        """Return `ids` in the type that results display, and their codes as in `encode_ids`."""
        column = parse_id_column(ids, f"{self.entity_type}s")
        values, codes = self.resolve_values(column.values, column.has_inferred_type)
        if column.dictionary_indices is None:
            return values, codes
        return values[column.dictionary_indices], column.decode_values(codes)

    def encode_known_ids(self, ids: object) -> Ints:
        """Return the code of each of `ids`, or raise `InputError` for an unknown id."""
        values, codes = self.resolve_ids(ids)
        if (codes < 0).any():
            unknown_id = values[codes < 0].tolist()[0]
            raise InputError(f"the {self.entity_type} {unknown_id!r} is not in the model's data")
        return codes

    def resolve_values(self, values: Array, has_inferred_type: bool) -> tuple[Array, Ints]:
        """Return `values` and their codes, with -1 for an unknown id.

        With `has_inferred_type`, the values are converted to this vocabulary's type if all can be.
        """
        if has_inferred_type and is_text(self.sample_ids):
            values = convert_to_text(values)
        elif has_inferred_type and is_text(values):
            matches = map(CANONICAL_INTEGER_PATTERN.fullmatch, values)
            is_integer = np.array([match is not None for match in matches], bool)
            integers = values[is_integer].astype(np.int64)
            codes = np.full(len(values), -1, np.int32)
            codes[is_integer] = self.get_codes(integers)
            return (integers if is_integer.all() else values), codes
        return values, self.get_codes(values)

    def validate_id_type(self, values: Array) -> None:
        """Raise `InputError` if `values` are text and the known ids are integers, or vice versa."""
        if is_text(values) != is_text(self.sample_ids):
            raise InputError(
                f"the known {self.entity_type} ids are {_describe_id_type(self.sample_ids)}, "
                f"but these are {_describe_id_type(values)}"
            )


class Vocabulary(BaseVocabulary, Record, stored_as="vocabulary"):
    """The ids of a data set's users, items or tags."""

    entity_type: str
    values: Array

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def factorize_columns(
        cls, entity_type: str, columns: Sequence[IdColumn]
    ) -> tuple[Self, list[Ints]]:
        """Return the sorted ids of all `columns`, and each column's (row_count,) codes.

        If any column has text ids, all the ids become text.
        """
        if any(is_text(column.values) for column in columns):
            columns = [convert_column_to_text(column) for column in columns]
            unique_strings = set().union(*(column.values.tolist() for column in columns))
            values = np.array(sorted(unique_strings), object)
        else:
            column_ids = [find_unique_ids(column.values) for column in columns]
            values = find_unique_ids(np.concatenate([np.empty(0, np.int64), *column_ids]))
        vocabulary = cls(entity_type, values)
        codes = [column.decode_values(vocabulary.get_codes(column.values)) for column in columns]
        return vocabulary, codes

    def map_vocabulary(self, other: "Vocabulary", has_inferred_type: bool) -> Ints:
        """Return this vocabulary's code for each id of `other`, or -1, as in `resolve_values`."""
        if other is self:
            return np.arange(len(self), dtype=np.int32)
        _, codes = self.resolve_values(other.values, has_inferred_type)
        return codes

    def get_codes(self, values: Array) -> Ints:
        if not len(values) or not len(self):
            return np.full(len(values), -1, np.int32)
        self.validate_id_type(values)
        if not is_text(values):
            return self._integer_index.find_indices(values)
        codes = map(self._text_index.get, values.tolist(), itertools.repeat(-1))
        return np.fromiter(codes, np.int32, len(values))

    def validate_fields(self) -> None:
        """Raise `ValueError` unless `values` are distinct int64 values or distinct str objects."""
        values = self.values
        name = f"{self.entity_type}_ids"
        if is_text(values):
            validate_array(name, values, (None,), np.object_)
            id_types = set(map(type, values))
            validate_field(id_types <= {str}, f"the type of {name}", "str", id_types)
        else:
            validate_array(name, values, (None,), np.int64)
            if (values[1:] > values[:-1]).all():  # ascending, and therefore distinct
                return
        distinct_count = len(set(values.tolist()))
        label = f"the number of distinct {name}"
        validate_field(distinct_count == len(values), label, str(len(values)), distinct_count)

    @cached_property
    def _integer_index(self) -> IdHashTable:
        return IdHashTable(self.values)

    @cached_property
    def _text_index(self) -> dict[str, int]:
        return dict(zip(self.values.tolist(), itertools.count()))


def _describe_id_type(values: Array) -> str:
    type_name = "text (str)" if is_text(values) else "integers (int)"
    return f"{type_name} such as {values[:1].tolist()[0]!r}"
