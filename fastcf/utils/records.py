"""Immutable records: the base of events, scorers and everything else that a model file stores."""

import dataclasses
from typing import Any, ClassVar, dataclass_transform

# Field metadata for a derived value that is passed to the constructor, and never stored.
TRANSIENT = {"is_transient": True}


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
class Record:
    """A subclass is a frozen dataclass, with no decorator.

    A model file identifies a built-in subclass by its `stored_as` class keyword, and a field by its
    "stored_as" metadata, which defaults to the field's name. To rename a field in Python, keep its
    stored name in that metadata. A new field needs a default, which older files then get.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    _stored_name: ClassVar[str | None]

    def __init_subclass__(cls, stored_as: str | None = None) -> None:
        super().__init_subclass__()
        cls._stored_name = stored_as
        cls.__doc__ = cls.__doc__ or cls.__name__  # dataclass would generate one, which is slow
        dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)
        # A user's own `@dataclass(frozen=True)` fails on a class that defines these.
        del cls.__setattr__, cls.__delattr__

    def __setattr__(self, name: str, value: Any) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot assign to {name!r}; use dataclasses.replace")

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in get_field_values(self).items())
        return f"{type(self).__name__}({fields})"

    def __getstate__(self) -> dict[str, Any]:
        return get_field_values(self)  # omits cached properties


def get_stored_fields(record_class: type[Record]) -> list[dataclasses.Field[Any]]:
    """Return the constructor's fields, except the transient ones."""
    fields = dataclasses.fields(record_class)
    return [field for field in fields if field.init and "is_transient" not in field.metadata]


def get_field_values(record: Record) -> dict[str, Any]:
    """Return the value of each stored field, by its Python name."""
    return {field.name: getattr(record, field.name) for field in get_stored_fields(type(record))}
