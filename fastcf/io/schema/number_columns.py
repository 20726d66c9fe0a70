"""Parses the columns of ratings, weights, positions and scores."""

from typing import Any

import numpy as np

from fastcf.data.ids import is_missing
from fastcf.io.schema.context import ParseContext
from fastcf.io.schema.hints import format_missing_hint
from fastcf.io.schema.patterns import BOOLEAN_VALUES
from fastcf.io.schema.raw_columns import RawColumn
from fastcf.io.schema.role_names import DOUBLE_PRECISION_ROLES
from fastcf.kernels.arrays.columns import is_all_finite
from fastcf.kernels.runtime.layout import Floats, as_contiguous_array
from fastcf.utils.errors import InputError


def parse_numbers(column: RawColumn, role: str, context: ParseContext) -> Floats:
    """Return `column` as finite numbers of shape (row_count,), or raise `InputError`.

    The dtype is float64 for `DOUBLE_PRECISION_ROLES`, and float32 for any other `role`.
    """
    if context.is_file:
        from fastcf.io.schema.number_text import cast_to_float  # imports Polars

        values = as_contiguous_array(cast_to_float(column, role, context).to_numpy())
    else:
        dtype = np.float64 if role in DOUBLE_PRECISION_ROLES else np.float32
        try:
            with np.errstate(over="ignore"):
                values = as_contiguous_array(np.atleast_1d(np.asarray(column)), dtype)
        except (TypeError, ValueError):
            values = np.array([_parse_cell(cell) for cell in column], dtype)
    if values.ndim != 1:
        raise InputError(
            f"{context.source}: expected one column of numbers, got the shape {values.shape}"
        )
    if not is_all_finite(values):
        raise InputError(_format_error(column, int(np.isfinite(values).argmin()), role, context))
    return values


def _parse_cell(cell: Any) -> float:
    """Return the value of a number or a boolean, or of its text; NaN for any other cell."""
    try:
        return float(cell)
    except (TypeError, ValueError):
        return BOOLEAN_VALUES.get(str(cell).strip().lower(), np.nan)


def _format_error(column: RawColumn, row: int, role: str, context: ParseContext) -> str:
    cell = column[row] if context.is_file else np.atleast_1d(np.asarray(column)).item(row)
    reason = "is empty" if cell is None else f"{cell!r} is not a finite number"
    hint = format_missing_hint(context.table_name, role, None if is_missing(cell) else cell)
    return f"{context.locate_row(row)}: the {role} {reason}{hint}"
