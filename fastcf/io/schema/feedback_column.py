"""Finds the column of positive and negative feedback in a table of interactions."""

import re
from collections.abc import Collection

from fastcf.io.schema.named_columns import NamedColumns
from fastcf.io.schema.options import TableOptions
from fastcf.io.schema.patterns import is_word, parse_label
from fastcf.io.schema.profiling import ColumnProfiler
from fastcf.io.schema.role_names import normalize_name
from fastcf.utils.errors import InputError

MAX_EVENT_TYPES = 50
MAX_FEEDBACK_VALUES = 3
MAX_FEEDBACK_LENGTH = 19  # characters
EVENT_TYPE = re.compile(
    r"(dis|un)?liked?|view(ed)?|click(ed)?|buy|purchased?|skip(ped)?|add.?to.?cart|thumbs.?(up|down)"
)
# A substring of the name of a feedback column.
FEEDBACK_NAME = re.compile(
    r"thumb|vote|like|sentiment|swipe|opinion|verdict|respon|outcome|recommend"
)
NEGATIVE_VALUE = re.compile(r"(down|bad|neg(ative)?|hated?|reject(ed)?|-|\U0001f44e)(vote)?")
# The name of a column that describes an event's context, and not its outcome.
CONTEXT_NAME = re.compile(
    r"(is|on|user|sales)?(gender|sex|(fe)?male|mobile|device|platform|week(day|end)|holiday"
    r"|promo(tion)?|discount(ed)?|verified(purchase)?|member|premium|newuser|country|region|city"
    r"|channel|source|store|language|currency|browser|os|split|set)(type|id)?"
)
ENTITY_ROLES = {"user", "item", "name", "time"}


def assign_feedback(
    columns: NamedColumns,
    resolved_roles: Collection[str],
    profiler: ColumnProfiler,
    options: TableOptions,
    source: str,
) -> None:
    """Add the event or the weight to `columns.indices`, so that dislikes do not count as positives.

    Raises:
        InputError: a column may hold feedback, and `resolved_roles` has neither of those roles.
    """
    indices = columns.indices
    # A first column with no name is pandas' index.
    unused = [index for index in columns.get_unused_indices() if index or columns.names[0].strip()]
    if "event" not in indices and "event" not in resolved_roles:
        has_named_weight = "weight" in indices and "weight" not in resolved_roles
        if has_named_weight and profiler.has_only_matches(indices["weight"], is_word):
            indices["event"] = indices.pop("weight")  # such as a `label` of like and dislike
        else:
            candidates = [index for index in unused if not _has_unrelated_name(columns, index)]
            event_index = find_event_column(candidates, profiler, options)
            if event_index is not None:
                indices["event"] = event_index
    if "event" in indices or "event" in resolved_roles or "weight" in resolved_roles:
        return
    if "weight" in indices:
        _validate_weight(columns, unused, profiler, source)
        return
    rating_indices = [index for index in unused if "rating" in columns.ranks[index]]
    if rating_indices and is_label_column(profiler, rating_indices[0], allow_words=True):
        indices["weight"] = rating_indices[0]
    else:
        _validate_no_feedback(columns, unused, bool(rating_indices), profiler, source)


def find_event_column(
    candidates: list[int], profiler: ColumnProfiler, options: TableOptions
) -> int | None:
    """Return the candidate with the largest fraction of known event types, or None if none has any."""
    weighted_types = {str(event_type).casefold() for event_type in options.event_weights or ()}

    def may_be_event_type(cell: str) -> bool:
        return cell.casefold() in weighted_types or cell[0] not in "0123456789-[{"

    def compute_known_fraction(index: int) -> float:
        categories = profiler.get_categories(index, may_be_event_type, MAX_EVENT_TYPES)
        names = set(map(str.casefold, categories))
        known_names = [
            name for name in names if name in weighted_types or EVENT_TYPE.fullmatch(name)
        ]
        return len(known_names) / max(1, len(names))

    best_index = max(candidates, key=compute_known_fraction, default=None)
    return best_index if best_index is not None and compute_known_fraction(best_index) else None


def is_label_column(profiler: ColumnProfiler, index: int, allow_words: bool = False) -> bool:
    """Return whether every value is 1, 0, -1 or a boolean, and at least one is not positive.

    With `allow_words`, other text is ignored, so that an invalid cell cannot hide the labels.
    """

    def is_allowed(cell: str) -> bool:
        return parse_label(cell) is not None or (allow_words and is_word(cell))

    if not profiler.has_only_matches(index, is_allowed):
        return False
    return any(parse_label(cell) in (0, -1) for cell in profiler.get_values(index))


def _validate_weight(
    columns: NamedColumns, unused_indices: list[int], profiler: ColumnProfiler, source: str
) -> None:
    """Raise `InputError` if the weight is a count, and an unused column holds labels."""
    weight_index = columns.indices["weight"]
    for index in unused_indices:
        is_feedback = _has_feedback_name(columns, index) or "rating" in columns.ranks[index]
        if not is_feedback or not is_label_column(profiler, index):
            continue
        if not is_label_column(profiler, weight_index):
            alternative = columns.format_choice("weight", weight_index)
            raise InputError(_format_feedback_error(columns, index, "weight", source, alternative))


def _validate_no_feedback(
    columns: NamedColumns,
    unused_indices: list[int],
    has_ratings: bool,
    profiler: ColumnProfiler,
    source: str,
) -> None:
    """Raise `InputError` if an unused column may hold feedback, as labels or as categories."""
    is_only_column = len(columns.get_named_unused_indices()) <= 1
    for index in unused_indices:
        has_feedback_name = _has_feedback_name(columns, index)
        if is_label_column(profiler, index, allow_words=has_feedback_name):
            is_context = _has_context_name(columns, index) or (
                has_ratings and not has_feedback_name
            )
            if is_only_column or not is_context:
                raise InputError(_format_feedback_error(columns, index, "weight", source))
        elif _has_feedback_categories(columns, index, is_only_column, profiler):
            raise InputError(_format_feedback_error(columns, index, "event", source))


def _has_feedback_name(columns: NamedColumns, index: int) -> bool:
    return bool(FEEDBACK_NAME.search(normalize_name(columns.names[index])))


def _has_context_name(columns: NamedColumns, index: int) -> bool:
    return bool(CONTEXT_NAME.fullmatch(normalize_name(columns.names[index])))


def _has_unrelated_name(columns: NamedColumns, index: int) -> bool:
    """Return whether a column's name implies that it describes an entity or a context."""
    return _has_context_name(columns, index) or not ENTITY_ROLES.isdisjoint(columns.ranks[index])


def _has_feedback_categories(
    columns: NamedColumns, index: int, is_only_column: bool, profiler: ColumnProfiler
) -> bool:
    """Return whether a column has a few categories, such as up and down, that may be feedback."""
    if _has_unrelated_name(columns, index):
        return False
    if _has_feedback_name(columns, index):
        values = profiler.get_categories(
            index, lambda cell: len(cell) <= MAX_FEEDBACK_LENGTH, MAX_FEEDBACK_VALUES
        )
        return len(values) > 1
    if "tag" in columns.ranks[index]:
        return False
    values = profiler.get_categories(index, is_word, MAX_FEEDBACK_VALUES)
    if len(values) > 1 and any(NEGATIVE_VALUE.fullmatch(value.casefold()) for value in values):
        return True
    is_rating = "rating" in columns.ranks[index]
    has_repeats = len(profiler.get_sample(index)) > 2  # any two rows have at most two values
    return len(values) == 2 and has_repeats and (is_only_column or is_rating)


def _format_feedback_error(
    columns: NamedColumns,
    index: int,
    role: str,
    source: str,
    alternative: str = "columns={'weight': None} (--column weight=none)",
) -> str:
    event_option = " and event_weights (--event-weight)" if role == "event" else ""
    return (
        f"{source}: the column {columns.format_label(index)!r} may tell likes from dislikes. If it "
        f"does, pass {columns.format_choice(role, index)}{event_option}; if not, {alternative}"
    )
