"""Assigns roles to a table's columns: from `columns=`, and otherwise by name or by position."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fastcf.io.schema.feedback_column import assign_feedback, find_event_column
from fastcf.io.schema.named_columns import NamedColumns
from fastcf.io.schema.options import ColumnChoice, TableOptions
from fastcf.io.schema.patterns import NUMERAL, is_word
from fastcf.io.schema.positional_roles import assign_indices
from fastcf.io.schema.profiling import ColumnProfiler
from fastcf.io.schema.required_roles import assign_required_roles
from fastcf.io.schema.role_names import (
    OPTIONAL_ROLES,
    REQUIRED_ROLES,
    TAG_WEIGHT_NAMES,
    normalize_name,
)
from fastcf.io.schema.time_column import find_time_column
from fastcf.utils.errors import InputError

GENERATED_NAME = re.compile(r"(column_)?\d+")  # by pandas or Polars, for a file without a header
MAX_CANDIDATES_SHOWN = 5


class RoleAssignment(NamedTuple):
    """The column of each role of one table."""

    indices: dict[str, int]  # by role
    labels: Sequence[str]  # each column's name, or "column 3"; "" for one with no name and no data
    chosen_roles: frozenset[str] = frozenset()  # those that `columns=` specifies

    @property
    def labels_by_role(self) -> dict[str, str]:
        return {role: self.labels[index] for role, index in self.indices.items()}

    @property
    def ignored_labels(self) -> list[str]:
        used_indices = self.indices.values()
        return [
            label for index, label in enumerate(self.labels) if label and index not in used_indices
        ]

    @property
    def used_roles(self) -> frozenset[str]:
        """The roles that consumed an option: `chosen_roles`, and "event" for `event_weights`."""
        return self.chosen_roles | ({"event"} & self.indices.keys())


def assign_frame_roles(
    table_name: str,
    names: Sequence[str],
    profiler: ColumnProfiler,
    options: TableOptions,
    source: str,
) -> RoleAssignment:
    """Assign roles by name, or by position if pandas or Polars generated all the `names`."""
    if all(map(GENERATED_NAME.fullmatch, names)):
        return assign_roles_by_position(table_name, names, profiler, options, source)
    return assign_roles_by_name(table_name, names, profiler, options, source)


def assign_roles_by_position(
    table_name: str,
    names: Sequence[str],
    profiler: ColumnProfiler | None,
    options: TableOptions,
    source: str,
) -> RoleAssignment:
    """Assign roles in column order, or raise `InputError` if that is ambiguous.

    Args:
        table_name: a key of `REQUIRED_ROLES`.
        names: a blank or generated name for each column, to which only `columns=` refers.
        profiler: the columns' values, or None for a tuple, whose order is not checked.
        options: has `columns` and `event_weights`.
        source: names the table in errors.
    """
    choices = options.get_column_choices(table_name, has_names=False)
    chosen_indices = _find_chosen_indices(choices, names, source)
    if profiler is not None and table_name == "interactions" and "event" not in choices:
        unused = [index for index in range(2, len(names)) if index not in chosen_indices.values()]
        candidates = [
            index for index in unused if all(map(is_word, profiler.get_sample_values(index)))
        ]
        event_index = find_event_column(candidates, profiler, options)
        if event_index is not None and profiler.has_only_matches(event_index, is_word):
            chosen_indices["event"] = event_index
    resolved_roles = _get_resolved_roles(chosen_indices, choices)
    indices = assign_indices(
        table_name, len(names), profiler, chosen_indices, resolved_roles, source
    )
    labels = _build_labels([""] * len(names), indices, profiler)
    return RoleAssignment(indices, labels, frozenset(chosen_indices))


def assign_roles_by_name(
    table_name: str,
    names: Sequence[str],
    profiler: ColumnProfiler,
    options: TableOptions,
    source: str,
) -> RoleAssignment:
    """Assign roles to named columns, or raise `InputError` if two assignments are plausible."""
    choices = options.get_column_choices(table_name, has_names=True)
    chosen_indices = _find_chosen_indices(choices, names, source)
    resolved_roles = _get_resolved_roles(chosen_indices, choices)
    columns = NamedColumns(names, chosen_indices)
    assign_required_roles(table_name, columns, profiler, choices, source)
    for role in OPTIONAL_ROLES.get(table_name, ()):
        if role in resolved_roles:
            continue
        index = _find_optional_role(table_name, role, columns, profiler, source)
        if index is not None:
            columns.indices[role] = index
    if table_name == "interactions":
        assign_feedback(columns, resolved_roles, profiler, options, source)
    if table_name == "lists":
        _validate_list_order(columns, resolved_roles, profiler, source)
    labels = _build_labels(names, columns.indices, profiler)
    return RoleAssignment(columns.indices, labels, frozenset(chosen_indices))


def _find_chosen_indices(
    choices: dict[str, ColumnChoice], names: Sequence[str], source: str
) -> dict[str, int]:
    """Return the column index of each choice. A name that is absent may be another table's."""
    indices: dict[str, int] = {}
    for role, choice in choices.items():
        if choice is None:
            continue
        index = _find_name(choice, names) if isinstance(choice, str) else int(choice) - 1
        if index is None:
            continue
        if index >= len(names):
            raise InputError(f"{source} has {len(names)} columns, so the {role} is not in {choice}")
        if index in indices.values():
            raise InputError(f"{source}: column {index + 1} was chosen for two roles")
        indices[role] = index
    return indices


def _find_name(name: str, names: Sequence[str]) -> int | None:
    """Return the index of the first exact match in `names`, or else of the first normalized one."""
    if name in names:
        return names.index(name)
    for index, candidate in enumerate(names):
        if candidate and normalize_name(candidate) == normalize_name(name):
            return index
    return None


def _get_resolved_roles(
    chosen_indices: dict[str, int], choices: dict[str, ColumnChoice]
) -> set[str]:
    """Return the roles that `columns=` maps to a column or to None."""
    return chosen_indices.keys() | {role for role, choice in choices.items() if choice is None}


def _find_optional_role(
    table_name: str, role: str, columns: NamedColumns, profiler: ColumnProfiler, source: str
) -> int | None:
    if role == "time":
        return find_time_column(columns, profiler, source)
    candidates = columns.find_candidates(role)
    if role == "weight":
        candidates = [index for index in candidates if _is_weight(table_name, columns, index)]
    if role == "score" and len(candidates) > 1:  # one of them may be the true rating
        return None
    return candidates[0] if candidates else None


def _is_weight(table_name: str, columns: NamedColumns, index: int) -> bool:
    """Return whether a column with a weight's name is the weight, without `columns=`."""
    if "tag" not in REQUIRED_ROLES[table_name]:
        return table_name == "interactions"
    name = normalize_name(columns.names[index]).removesuffix("s")
    is_catalog = "name" in columns.indices
    return name in TAG_WEIGHT_NAMES or (name in ("weight", "count") and not is_catalog)


def _build_labels(
    names: Sequence[str], indices: dict[str, int], profiler: ColumnProfiler | None
) -> list[str]:
    """Return `RoleAssignment.labels`."""
    labels = []
    for index, name in enumerate(names):
        if name.strip():
            labels.append(name)
        elif profiler is None or index in indices.values() or profiler.has_values(index):
            labels.append(f"column {index + 1}")
        else:
            labels.append("")
    return labels


def _validate_list_order(
    columns: NamedColumns, resolved_roles: Collection[str], profiler: ColumnProfiler, source: str
) -> None:
    """Raise `InputError` if there is no position or score, and an unused column is numeric."""
    if {"position", "score"} & {*columns.indices, *resolved_roles}:
        return
    candidates = [
        index
        for index in columns.get_named_unused_indices()
        if profiler.has_only_matches(index, NUMERAL.fullmatch)
    ]
    if candidates:
        names = [repr(columns.names[index]) for index in candidates[:MAX_CANDIDATES_SHOWN]]
        raise InputError(
            f"{source}: does {' or '.join(names)} order the lists? Give the system's position or "
            f"score, never the true rating, as in {columns.format_choice('score', candidates[-1])}; "
            "or, to use the order of the rows, pass columns={'score': None}"
        )
