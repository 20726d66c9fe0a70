"""Validates the ids of a format without types, such as CSV, and infers whether they are integers."""

from typing import NoReturn

import polars as pl

from fastcf.io.schema.context import ParseContext
from fastcf.io.schema.hints import LISTS_HINT, SPLIT_HINT, format_missing_hint
from fastcf.io.schema.raw_columns import SAMPLE_ROW_COUNT
from fastcf.kernels.runtime.layout import Array
from fastcf.utils.errors import InputError

MISSING_ID = r"(?i)^(nan|n/?a|null|none|-?inf)$"  # fewer than for times, as an id may be any text
SPREADSHEET_ERROR = r"^#(N/A|DIV/0!|REF!|VALUE!|NAME\?|NUM!)$"
MULTILINE_TEXT = r"^([^\[].*)?[\r\n]"  # only a list literal may span lines
SCIENTIFIC_NOTATION = r"^\d[.,]\d+E\+\d\d$"
JSON_OBJECT = r'^\[?\{"\w+":'
INTEGER_OR_MISSING = rf"^-?\d+(\.0+)?$|{MISSING_ID}"
DOT_GROUPED_INTEGER = r"^-?\d{1,3}(\.\d{3})*$"
ID_LIST = r"^\[?[A-Za-z]?\d+([ ,;|]+[A-Za-z]?\d+)*\]?$"
# The pattern of each format of integers, such as 7.0 and 1,234, and that of the characters to remove.
INTEGER_FORMATS = {
    r"^-?\d+[.,]00?$": r"[.,]0+$",
    r"^-?[1-9]\d{0,2}([, ']\d{3})*$|^-?\d+$": "[, ']",
}
MAX_CHARACTERS_SHOWN = 40


def infer_id_values(values: Array, column: pl.Series, role: str, context: ParseContext) -> Array:
    """Return `values` as int64 if all are integers, and otherwise as NFC-normalized text.

    Args:
        values: shape (distinct_count,), the distinct cells of `column` as str objects.
        column: shape (row_count,), used only to locate an invalid cell.
        role: one of `ID_ROLES`.
        context: that of `column`.

    Raises:
        InputError: a cell is not one id, or a spreadsheet has altered it.
    """
    texts = pl.Series(values, dtype=pl.String).str.normalize("NFC")
    if role != "tag":
        texts = _remove_number_format(texts)
    for pattern, reason in _get_invalid_patterns(texts, role, context).items():
        if texts.str.contains(pattern).any():
            _raise_invalid_id(column, pattern, reason, role, context)
    integers = texts.cast(pl.Int64, strict=False)
    if integers.cast(pl.String).equals(texts):
        return integers.to_numpy(writable=True)
    return texts.to_numpy()


def _remove_number_format(texts: pl.Series) -> pl.Series:
    """Return unformatted integers if all `texts` are such as 7.0, 1,234 or full-width digits."""
    if not texts.head(SAMPLE_ROW_COUNT).str.contains(r"^-?\d").all():
        return texts
    normalized = texts.str.normalize("NFKC")
    for format_pattern, removed_pattern in INTEGER_FORMATS.items():
        if normalized.str.contains(format_pattern).all():
            return normalized.str.replace_all(removed_pattern, "")
    return texts


def _get_invalid_patterns(texts: pl.Series, role: str, context: ParseContext) -> dict[str, str]:
    """Return the patterns that no id among the distinct `texts` may match, each with the reason."""
    reasons = {MULTILINE_TEXT: "runs past the end of its line; is a quote left open?"}
    if role == "tag":
        return reasons
    reasons[SCIENTIFIC_NOTATION] = "has lost digits in a spreadsheet; save the column as text"
    reasons[JSON_OBJECT] = "is a record, where one id is needed"
    reasons[SPREADSHEET_ERROR] = "is a spreadsheet's error value"
    is_declared = role in context.options.get_missing_values(context.table_name)
    if not is_declared and texts.str.contains(INTEGER_OR_MISSING).all():
        reasons[MISSING_ID] = "stands for a missing value among numbers"
    if texts.str.contains(DOT_GROUPED_INTEGER).all():
        reasons[r"\."] = "may have a thousands separator; save the column without one"
    if role == "item" and texts.str.contains(ID_LIST).all():
        has_two_columns = context.roles is not None and len(context.roles.labels) == 2
        may_be_lists = context.table_name == "interactions" and has_two_columns
        reasons["[ ,;|]"] = f"is several ids. {LISTS_HINT if may_be_lists else SPLIT_HINT}"
    return reasons


def _raise_invalid_id(
    column: pl.Series, pattern: str, reason: str, role: str, context: ParseContext
) -> NoReturn:
    """Raise `InputError` for the first cell of `column` that matches `pattern`."""
    cells = column.cast(pl.String)
    row = cells.str.contains(pattern).arg_max() or 0
    cell = cells[row] or ""
    message = f"{context.locate_row(row)}: the {role} {cell[:MAX_CHARACTERS_SHOWN]!r} {reason}"
    if pattern == MISSING_ID and role == "user":
        message += format_missing_hint(context.table_name, role)
    if pattern in (MISSING_ID, SPREADSHEET_ERROR):
        message += format_missing_hint(context.table_name, role, cell)
    raise InputError(message)
