"""The user's options for parsing tables."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from fastcf.io.schema.missing_values import Sentinels
from fastcf.io.schema.role_names import (
    DATA_TABLES,
    DEFAULT_COLUMN_NAMES,
    REQUIRED_ROLES,
    get_table_roles,
)
from fastcf.utils.errors import InputError
from fastcf.utils.rules import FINITE_NUMBER, POSITIVE_INTEGER, Rule, build_choice_rule

ColumnChoice: TypeAlias = str | int | None  # a name, a number from 1, or None for no column
ColumnChoices: TypeAlias = Mapping[str, ColumnChoice] | None
EventWeights: TypeAlias = Mapping[Any, float] | None
MissingValues: TypeAlias = Mapping[str, Collection[Any]] | None

MISSING_VALUE_ROLES = ("user", "item", "rating", "tag", "time", "weight", "name")


def _is_column_choice(value: object) -> bool:
    return isinstance(value, str | None) or POSITIVE_INTEGER.is_valid(value)


def _is_value_list(value: object) -> bool:
    return isinstance(value, list | tuple | set | frozenset)


_COLUMNS_RULE = Rule(
    lambda value: isinstance(value, Mapping) and all(map(_is_column_choice, value.values())),
    "a mapping from roles to names, or to numbers from 1",
).allow_none()
_EVENT_WEIGHTS_RULE = Rule(
    lambda value: isinstance(value, Mapping) and all(map(FINITE_NUMBER.is_valid, value.values())),
    "a mapping from event types to numbers",
).allow_none()
_MISSING_VALUES_RULE = Rule(
    lambda value: isinstance(value, Mapping) and all(map(_is_value_list, value.values())),
    "a mapping from roles to lists of values, such as {'rating': [-1]}",
).allow_none()
_BOOLEAN_RULE = build_choice_rule(True, False)
_TEXT_RULE = Rule(lambda value: isinstance(value, str), "text").allow_none()


@dataclass(frozen=True)
class TableOptions:
    """The arguments of `Dataset` that control how its tables are parsed.

    Attributes:
        numbered_tables: the tables to which a column number without a table prefix may apply.
    """

    columns: ColumnChoices = None
    event_weights: EventWeights = None
    tag_separator: str | None = None
    skip_anonymous: bool = False
    numbered_tables: tuple[str, ...] = tuple(REQUIRED_ROLES)
    missing_values: MissingValues = None
    day_first: bool | None = None

    def __post_init__(self) -> None:
        _COLUMNS_RULE.validate_arguments(columns=self.columns)
        _EVENT_WEIGHTS_RULE.validate_arguments(event_weights=self.event_weights)
        _BOOLEAN_RULE.validate_arguments(skip_anonymous=self.skip_anonymous)
        _TEXT_RULE.validate_arguments(tag_separator=self.tag_separator)
        _MISSING_VALUES_RULE.validate_arguments(missing_values=self.missing_values)
        _validate_keys("columns", self.columns or (), DEFAULT_COLUMN_NAMES)
        _validate_keys("missing_values", self.missing_values or (), MISSING_VALUE_ROLES)

    @property
    def has_literal_ratings(self) -> bool:
        """Whether `missing_values` states, by an empty list, that no rating means "not rated"."""
        values = self.get_missing_values("ratings").get("rating")
        return values is not None and not values

    def get_missing_values(self, table_name: str) -> dict[str, Collection[Any]]:
        """Return a table's `missing_values` by role. A key such as "tags.user" overrides "user"."""
        if not self.missing_values:
            return {}
        values_by_role = {}
        for role in get_table_roles(table_name):
            for key in (role, f"{table_name}.{role}"):
                if key in self.missing_values:
                    values_by_role[role] = self.missing_values[key]
        return values_by_role

    def build_sentinels(self, table_name: str) -> dict[str, Sentinels]:
        """Return the sentinels of each of a table's roles that has any, `skip_anonymous` included."""
        values_by_role = self.get_missing_values(table_name)
        if self.skip_anonymous:
            values_by_role["user"] = [*values_by_role.get("user", ()), None]
        return {
            role: Sentinels.from_values(values) for role, values in values_by_role.items() if values
        }

    def get_column_choices(self, table_name: str, has_names: bool) -> dict[str, ColumnChoice]:
        """Return a table's `columns` by role. A key such as "tags.user" overrides "user"."""
        if not self.columns:
            return {}
        roles = get_table_roles(table_name)
        choices = {
            role: self.columns[role]
            for role in roles
            if role in self.columns
            and self._is_applicable(self.columns[role], role, table_name, has_names)
        }
        for role in roles:
            if f"{table_name}.{role}" in self.columns:
                choices[role] = self.columns[f"{table_name}.{role}"]
        return choices

    def _is_applicable(
        self, choice: ColumnChoice, role: str, table_name: str, has_names: bool
    ) -> bool:
        """Return whether a `choice` without a table prefix applies to the table `table_name`.

        A name applies to every table. A number applies to the first table that has `role`; a user's
        or an item's number also applies to the other user tables that have no column names.
        """
        if isinstance(choice, str | None):
            return True
        candidates = [name for name in self.numbered_tables if role in get_table_roles(name)]
        if role == "weight" and "interactions" in candidates:
            return table_name == "interactions"
        if table_name not in candidates:
            return False
        has_users = "user" in REQUIRED_ROLES[table_name]
        has_same_layout = not has_names and has_users and role in ("user", "item")
        return table_name == candidates[0] or has_same_layout

    def validate_options_used(self, used_roles: Mapping[str, Iterable[str]]) -> None:
        """Raise `InputError` if an entry of `columns`, or `event_weights`, applied to no table.

        A chosen name need only occur in one table, so no single table can detect a misspelling.

        Args:
            used_roles: `RoleAssignment.used_roles`, by table name.
        """
        for key, choice in (self.columns or {}).items():
            prefix, _, role = key.rpartition(".")
            tables = [
                name
                for name in used_roles
                if role in get_table_roles(name) and prefix in ("", name)
            ]
            is_used = any(role in used_roles[name] for name in tables)
            if choice is not None and tables and not is_used:
                raise InputError(
                    f"columns: the {' and the '.join(tables)} have no column {choice!r} for the {role}"
                )
        if self.event_weights and not any("event" in roles for roles in used_roles.values()):
            raise InputError(
                "event_weights needs interactions with a column of event types; "
                + format_column_hint("event")
            )


def _validate_keys(parameter: str, keys: Iterable[str], roles: Collection[str]) -> None:
    """Raise `InputError` unless each key of the mapping `parameter` is a role or "table.role"."""
    for key in keys:
        table_name, _, role = str(key).rpartition(".")
        is_known_table = table_name in REQUIRED_ROLES
        valid_roles = list(roles)
        if is_known_table:
            valid_roles = [name for name in roles if name in get_table_roles(table_name)]
        if role not in valid_roles or (table_name and not is_known_table):
            raise InputError(
                f"{parameter}: {key!r} is not one of {', '.join(valid_roles)}. A role may follow "
                f"one of {', '.join(DATA_TABLES)}, as in 'tags.user'"
            )


def format_column_hint(role: str) -> str:
    """Return the end of an error message: how to specify the column of `role`."""
    return f"give its name, or its number from 1, with columns={{{role!r}: ...}} or --column {role}=..."
