"""Converts the numbers of a file, whose text may have decimal commas and thousands separators."""

import re

import polars as pl

from fastcf.io.schema.context import ParseContext
from fastcf.io.schema.patterns import BOOLEAN_VALUES, are_numerals
from fastcf.io.schema.raw_columns import SAMPLE_ROW_COUNT
from fastcf.io.schema.role_names import DOUBLE_PRECISION_ROLES
from fastcf.utils.errors import InputError

DOT_GROUPED = r"^-?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$"  # 1.200, or 1.200,50
COMMA_GROUPED = r"^-?[1-9]\d{0,2},\d{3}$"
BOOLEAN_DIGITS = {word: str(value) for word, value in BOOLEAN_VALUES.items()}


def cast_to_float(column: pl.Series, role: str, context: ParseContext) -> pl.Series:
    """Return `column` in the float dtype of `role`, with null for a cell that is not a number.

    Raises:
        InputError: a dot or a comma may be either a decimal mark or a thousands separator.
    """
    dtype = _get_float_dtype(role)
    if column.dtype in (pl.Categorical, pl.Enum):
        column = column.cast(pl.String)
    numbers = column.cast(dtype, strict=False)
    if column.dtype != pl.String:
        return numbers
    if numbers.null_count() > column.null_count() or (
        _may_group_by_dots(role, context.separator) and _has_only_grouping_dots(column)
    ):
        return _normalize_numbers(column, role, context).cast(dtype, strict=False)
    return numbers


def infer_number_dtype(role: str, sample: list[str], separator: str) -> type[pl.DataType] | None:
    """Return the dtype to parse a column of delimited text as, or None if it must be read as text.

    Args:
        role: one of `NUMBER_ROLES`.
        sample: the column's first cells.
        separator: the file's separator.
    """
    if not are_numerals(sample):
        return None
    dotted_cells = [cell for cell in sample if "." in cell]
    has_decimal_point = not all(re.match(DOT_GROUPED, cell) for cell in dotted_cells)
    if has_decimal_point or not _may_group_by_dots(role, separator):
        return _get_float_dtype(role)
    return None if dotted_cells else pl.Int32  # which fails to parse a later 1.200


def _get_float_dtype(role: str) -> type[pl.DataType]:
    return pl.Float64 if role in DOUBLE_PRECISION_ROLES else pl.Float32


def _may_group_by_dots(role: str, separator: str) -> bool:
    """Return whether 1.200 may mean 1200. Locales that write it so do not separate by commas."""
    if role == "weight":
        return separator != ","
    return role == "rating" and separator == ";"


def _normalize_numbers(column: pl.Series, role: str, context: ParseContext) -> pl.Series:
    """Return text with decimal points, no thousands separators, and 1 and 0 for booleans."""
    texts = column.unique().drop_nulls()
    comma_texts = _select_containing(texts, ",")
    if len(comma_texts) and comma_texts.str.contains(COMMA_GROUPED).all():
        row = column.str.contains(COMMA_GROUPED).arg_true()[0]
        raise InputError(
            f"{context.locate_row(row)}: the comma in {column[row]!r} may mark decimals or thousands"
        )
    normalized = texts
    if _has_only_grouping_dots(texts):
        if len(comma_texts) or texts.str.contains(r"\..*\.").any():
            normalized = texts.str.replace_all(".", "", literal=True)
        elif _has_ambiguous_dots(texts, role, context.separator):
            row = column.str.contains(DOT_GROUPED).arg_true()[0]
            raise InputError(
                f"{context.locate_row(row)}: the dot in the {role} {column[row]!r} may mark decimals "
                "or thousands; save the column without a thousands separator, or with other than 3 "
                "decimals"
            )
    normalized = normalized.str.replace(",", ".", literal=True)
    normalized = normalized.str.replace("\N{MINUS SIGN}", "-", literal=True)
    normalized = normalized.str.to_lowercase().replace(BOOLEAN_DIGITS)
    if normalized.equals(texts):
        return column
    return column.replace_strict(texts, normalized, default=None)


def _select_containing(texts: pl.Series, character: str) -> pl.Series:
    return texts.filter(texts.str.contains(character, literal=True))


def _has_only_grouping_dots(texts: pl.Series) -> bool:
    """Return whether any of `texts` has dots, and each of those dots may separate thousands."""
    dotted_texts = _select_containing(texts, ".")
    sample = dotted_texts.head(SAMPLE_ROW_COUNT)  # which usually has a counterexample
    if sample.is_empty() or not sample.str.contains(DOT_GROUPED).all():
        return False
    return dotted_texts.str.contains(DOT_GROUPED).all()


def _has_ambiguous_dots(texts: pl.Series, role: str, separator: str) -> bool:
    """Return whether cells such as 1.200, the only ones of `texts` with dots, may mean 1200."""
    if not _may_group_by_dots(role, separator):
        return False
    dotted_texts = _select_containing(texts, ".")
    has_integers = len(dotted_texts) < len(texts)
    if separator == ";":
        return has_integers or role == "weight"
    # A program that pads decimals with zeros would also write 3 as 3.000.
    return has_integers and dotted_texts.str.ends_with("0").any()
