"""The stored names of format 3, which are independent of Python's class, field and module names.

Each built-in record declares its stored names; see `Record`. A model is stored by its public name.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from fastcf.serialization.archive import NewerFormatError
from fastcf.serialization.class_names import (
    find_user_class,
    get_qualified_name,
    is_built_in,
    list_subclasses,
)
from fastcf.utils.errors import InputError
from fastcf.utils.records import Record, get_stored_fields

# The types that a stored value may have, for a field with each scalar annotation.
ACCEPTED_SCALAR_TYPES: dict[Any, tuple[type, ...]] = {
    float: (float, int),
    int: (int,),
    bool: (bool,),
    str: (str,),
}


def get_stored_name(stored_class: type) -> str:
    """Return the name under which a file stores a record class or a model class."""
    if not is_built_in(stored_class):
        return get_qualified_name(stored_class)
    if not issubclass(stored_class, Record):
        return stored_class.__name__
    if stored_class._stored_name is None:
        raise InputError(f"a model file cannot store a {stored_class.__name__}")
    return stored_class._stored_name


def get_fields_by_stored_name(record_class: type[Record]) -> dict[str, dataclasses.Field[Any]]:
    fields = get_stored_fields(record_class)
    return {field.metadata.get("stored_as", field.name): field for field in fields}


def list_stored_classes() -> list[type[Record]]:
    """Return the built-in record classes that a file can store."""
    records = list_subclasses(Record)
    return [record for record in records if is_built_in(record) and record._stored_name]


def find_class(base: Any, stored_name: str | type) -> Any:
    """Return the subclass of `base`, which is `Record` or `Model`, that `stored_name` identifies.

    A pickle holds a user's class itself in place of its name.
    """
    if isinstance(stored_name, type):
        return stored_name
    if ":" in stored_name:
        return find_user_class(base, stored_name)
    return _find_built_in_class(base, stored_name)


@functools.cache
def _find_built_in_class(base: Any, stored_name: str) -> type:
    classes = list_stored_classes() if base is Record else list_subclasses(base)
    for stored_class in filter(is_built_in, classes):
        if get_stored_name(stored_class) == stored_name:
            return stored_class
    raise NewerFormatError.from_feature(f"the {base.__name__.lower()} {stored_name!r}")


def build_record(record_class: type[Record], stored_values: Mapping[str, Any]) -> Record:
    """Construct a record from its fields' values, keyed by stored name.

    Scalar annotations are enforced only for built-in classes, since a user's may be inexact.
    """
    fields = get_fields_by_stored_name(record_class)
    if is_built_in(record_class):
        for name, value in stored_values.items():
            if name not in fields:
                record_name = get_stored_name(record_class)
                raise NewerFormatError.from_feature(f"the field {name!r} of {record_name!r}")
            _validate_scalar_type(fields[name], value)
    python_names = {name: field.name for name, field in fields.items()}
    arguments = {python_names.get(name, name): value for name, value in stored_values.items()}
    return record_class(**arguments)


def _validate_scalar_type(field: dataclasses.Field[Any], value: Any) -> None:
    accepted_types = ACCEPTED_SCALAR_TYPES.get(field.type)
    if accepted_types and type(value) not in accepted_types:
        expected = accepted_types[0].__name__
        raise ValueError(f"{field.name} must have type {expected}, got {type(value).__name__}")
