"""Assigns roles to columns that have no names, if their count and content are unambiguous."""

from collections.abc import Collection

from fastcf.io.schema.feedback_column import is_label_column
from fastcf.io.schema.hints import LISTS_HINT
from fastcf.io.schema.patterns import (
    FULL_DATE,
    KEY_AND_VALUE,
    NUMERAL,
    UNIX_TIME,
    are_numerals,
    is_date_with_year,
    is_time,
    is_word,
)
from fastcf.io.schema.profiling import ColumnProfiler
from fastcf.io.schema.role_names import DATA_TABLES, OPTIONAL_ROLES, REQUIRED_ROLES
from fastcf.utils.errors import InputError

MAX_CELLS_SHOWN = 12
MAX_CHARACTERS_SHOWN = 30


class _AmbiguousSchemaError(Exception):
    """The order of the columns does not determine their roles."""


def assign_indices(
    table_name: str,
    column_count: int,
    profiler: ColumnProfiler | None,
    chosen_indices: dict[str, int],
    resolved_roles: Collection[str],
    source: str,
) -> dict[str, int]:
    """Return the column index of each role.

    Args:
        table_name: a key of `REQUIRED_ROLES`.
        column_count: the number of columns.
        profiler: their values, or None for a tuple, whose order is not checked.
        chosen_indices: the indices that `columns=` specifies.
        resolved_roles: the roles that `columns=` maps to a column or to None.
        source: names the table in errors.
    """
    roles = REQUIRED_ROLES[table_name]
    unused = [index for index in range(column_count) if index not in chosen_indices.values()]
    if profiler is not None and column_count > len(roles):
        unused = [
            index
            for index in unused
            if any(profiler.get_sample(index)) or profiler.has_values(index)
        ]
    unassigned_roles = [role for role in roles if role not in chosen_indices]
    if len(unused) < len(unassigned_roles):
        raise InputError(_format_count_error(table_name, len(unused) + len(chosen_indices), source))
    indices = chosen_indices | dict(zip(unassigned_roles, unused, strict=False))
    extra_indices = unused[len(unassigned_roles) :]
    is_time_allowed = "time" in OPTIONAL_ROLES.get(table_name, ()) and "time" not in resolved_roles
    if profiler is None:
        if is_time_allowed and len(extra_indices) == 1:
            return indices | {"time": extra_indices[0]}
        if extra_indices and not resolved_roles:
            raise InputError(
                f"{_format_count_error(table_name, column_count, source)}; "
                "give each role its number from 1, with columns="
            )
        return indices
    try:
        for role in unassigned_roles:
            _validate_content(role, indices[role], profiler)
        return indices | _assign_extra_columns(
            table_name, indices, extra_indices, profiler, resolved_roles, is_time_allowed
        )
    except _AmbiguousSchemaError as error:
        message = _format_ambiguity_error(table_name, column_count, profiler, error)
        raise InputError(f"{source}: {message}") from None


def _format_count_error(table_name: str, column_count: int, source: str) -> str:
    roles = ", ".join(REQUIRED_ROLES[table_name])
    return f"{source}: expected the columns {roles}, but found {column_count}"


def _format_ambiguity_error(
    table_name: str, column_count: int, profiler: ColumnProfiler, cause: Exception
) -> str:
    samples = [profiler.get_sample(index) for index in range(column_count)]
    first_row = [sample[0][:MAX_CHARACTERS_SHOWN] for sample in samples[:MAX_CELLS_SHOWN] if sample]
    choices = ", ".join(f"{role!r}: N" for role in REQUIRED_ROLES[table_name])
    message = (
        f"the columns have no names, and {cause}. The first row is {first_row}. Add a header, or "
        f"give each role its number from 1: columns={{{choices}, ...}}, or --column ROLE=N."
    )
    has_dates = any(any(map(FULL_DATE.fullmatch, sample)) for sample in samples)
    may_be_lists = all(map(are_numerals, samples)) or not all(samples[-1])
    if table_name == "interactions" and may_be_lists and not has_dates:
        return f"{message} {LISTS_HINT}"
    return message


def _validate_content(role: str, index: int, profiler: ColumnProfiler) -> None:
    """Raise `_AmbiguousSchemaError` if the values of the column at `index` contradict `role`."""
    if role in ("rating", "tag") and profiler.has_only_matches(index, UNIX_TIME.fullmatch):
        raise _AmbiguousSchemaError(f"column {index + 1} looks like times, not {role}s")
    if role != "tag" and profiler.has_only_matches(index, is_date_with_year):
        raise _AmbiguousSchemaError(f"column {index + 1} holds dates, not {role}s")
    if profiler.has_only_matches(index, KEY_AND_VALUE.fullmatch):
        raise _AmbiguousSchemaError(f"column {index + 1} holds pairs of a key and a value")


def _assign_extra_columns(
    table_name: str,
    indices: dict[str, int],
    extra_indices: list[int],
    profiler: ColumnProfiler,
    resolved_roles: Collection[str],
    is_time_allowed: bool,
) -> dict[str, int]:
    """Return the roles of the columns at `extra_indices`, which follow the required columns.

    If `columns=` resolved any role, the columns that it omits are assumed to be omitted on purpose,
    unless they may hold times.
    """
    if not extra_indices or (resolved_roles and not is_time_allowed):
        return {}
    last_index = extra_indices[-1]
    is_single = len(extra_indices) == 1
    may_be_time = is_time_allowed and (is_single or resolved_roles or table_name not in DATA_TABLES)
    if may_be_time and profiler.has_only_matches(last_index, is_time):
        return {"time": last_index}
    if resolved_roles:
        _validate_no_dates(extra_indices, profiler)
        has_feedback = "weight" in resolved_roles or "event" in resolved_roles
        if not is_single or has_feedback or not _is_numeric_column(last_index, profiler):
            return {}
    if profiler.has_empty_cells(last_index):
        raise _AmbiguousSchemaError("their rows differ in length")
    if table_name == "interactions":
        return _assign_interaction_columns(extra_indices, profiler)
    if (
        table_name == "item_tags"
        and is_single
        and _is_catalog(indices["tag"], last_index, profiler)
    ):
        return {"name": indices["tag"], "tag": last_index}
    if table_name == "lists":
        raise _AmbiguousSchemaError("a column after the item may be a position or a score")
    if table_name not in DATA_TABLES:  # a request needs only its ids
        return {}
    if is_time_allowed and is_single and _is_numeric_column(last_index, profiler):
        return {"time": last_index}
    expected = ", ".join(REQUIRED_ROLES[table_name]) + (" and a time" if is_time_allowed else "")
    raise _AmbiguousSchemaError(f"they are more than {expected}")


def _validate_no_dates(indices: list[int], profiler: ColumnProfiler) -> None:
    for index in indices:
        if profiler.has_only_matches(index, is_date_with_year):
            raise _AmbiguousSchemaError(
                f"column {index + 1} may hold the times: give 'time' that number, or None"
            )


def _assign_interaction_columns(
    extra_indices: list[int], profiler: ColumnProfiler
) -> dict[str, int]:
    """Accept a file of ratings as interactions: ignore the rating, and use a time that follows it."""
    index, *following_indices = extra_indices
    if _is_numeric_column(index, profiler) and not is_label_column(profiler, index):
        if len(following_indices) == 1 and profiler.has_only_matches(following_indices[0], is_time):
            return {"time": following_indices[0]}
        if not following_indices and profiler.has_only_matches(index, _is_non_negative):
            return {}
    raise _AmbiguousSchemaError(
        f"column {index + 1} may hold weights, event types or something else"
    )


def _is_non_negative(cell: str) -> bool:
    return not cell.startswith("-")


def _is_numeric_column(index: int, profiler: ColumnProfiler) -> bool:
    return profiler.has_only_matches(index, NUMERAL.fullmatch)


def _is_catalog(title_index: int, tag_index: int, profiler: ColumnProfiler) -> bool:
    """Return whether the columns are titles and lists of tags, as in MovieLens's movies.dat."""
    if _is_numeric_column(title_index, profiler):
        return False
    if not profiler.has_only_matches(tag_index, is_word):
        return False
    return any("|" in cell for cell in profiler.get_values(tag_index))
